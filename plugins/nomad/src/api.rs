//! Nomad's HTTP API, reached in the way that the `provider` block asks for.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json};

use crate::Nomad;

pub(crate) const DEFAULT_NAMESPACE: &str = "default";

/// A client for Nomad's API, which adds its namespace and region to every request.
pub(crate) struct Api<'a> {
    pub(crate) cx: &'a Context<Nomad>,
    client: http::Client,
    namespace: Option<String>,
    region: Option<String>,
}

impl<'a> Api<'a> {
    pub(crate) fn new(cx: &'a Context<Nomad>) -> Self {
        let mut client = cx.http(&cx.address).tls(tls_options(cx));
        for header in &cx.headers {
            client = client.secret_header(&header.name, &header.value);
        }
        if let Some(token) = &cx.secret_id {
            client = client.secret_header("x-nomad-token", token);
        }
        if let Some(credentials) = &cx.http_auth {
            client = client.basic(None, credentials);
        }
        Self { cx, client, namespace: None, region: cx.region().map(str::to_owned) }
    }

    pub(crate) fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self }
    }

    /// Uses `region` unless one is already set. As in Nomad's own client, the provider's region wins over a job's.
    pub(crate) fn or_in_region(self, region: Option<&str>) -> Self {
        Self { region: self.region.or(region.map(str::to_owned)), ..self }
    }

    pub(crate) fn request(&self, method: &str, path: &[&str]) -> http::Request {
        let mut request = self.client.request(method, ["v1"].iter().chain(path).copied());
        for (name, value) in [("namespace", &self.namespace), ("region", &self.region)] {
            if let Some(value) = value {
                request = request.query(name, value);
            }
        }
        request
    }

    pub(crate) fn get(&self, path: &[&str]) -> Result<Json> {
        success(self.request("GET", path).send()?)?.json()
    }

    /// Returns the object at `path`, or `None` if Nomad itself says that there is no such `kind` of object.
    /// A bare 404 comes from a proxy or a wrong address, and proves nothing.
    pub(crate) fn find(&self, kind: &str, path: &[&str]) -> Result<Option<Json>> {
        self.parse_object(kind, self.request("GET", path).send()?)
    }

    fn parse_object(&self, kind: &str, response: http::Response) -> Result<Option<Json>> {
        let Some(response) = check_permitted(response)?.found(|response| says_not_found(response, kind))? else {
            return Ok(None);
        };
        // The body is not quoted, since it may hold a variable's items.
        match serde_json::from_slice::<Json>(response.body()) {
            Ok(object) if object["ModifyIndex"].is_u64() => Ok(Some(object)),
            _ => Err(Error::new(format!("{} did not answer with a Nomad {kind}", self.cx.address))),
        }
    }

    /// Polls `path` until `check` is ready, passing it what [`find`](Self::find) would return. A leader election or an
    /// agent's restart does not end the wait, since a failed wait taints a job that is running well.
    pub(crate) fn watch<T>(
        &self,
        what: &str,
        (kind, path): (&str, &[&str]),
        mut check: impl FnMut(Option<Json>) -> Result<Poll<T>>,
    ) -> Result<T> {
        self.cx.poll(what, || match self.request("GET", path).send() {
            Ok(response) if response.status() >= 500 => Ok(Poll::Retry(response.error(&response.status().to_string()))),
            Ok(response) => check(self.parse_object(kind, response)?),
            Err(error) if matches!(error.code(), Some("connect" | "timeout" | "io")) => Ok(Poll::Retry(error)),
            Err(error) => Err(error),
        })
    }
}

/// Fails unless `response` is a success that comes from Nomad's API.
pub(crate) fn success(response: http::Response) -> Result<http::Response> {
    let response = check_permitted(response)?.success()?;
    if response.header("content-type").is_some_and(|kind| kind.starts_with("text/html")) {
        return Err(response.error("with a web page").hint("this is not Nomad's API: check `address`, and any proxy"));
    }
    Ok(response)
}

fn check_permitted(response: http::Response) -> Result<http::Response> {
    if response.status() == 403 {
        return Err(response.error("403").hint("set `secret_id` or NOMAD_TOKEN to an ACL token that may do this"));
    }
    Ok(response)
}

pub(crate) fn says_not_found(response: &http::Response, kind: &str) -> bool {
    response.text().trim().to_lowercase().ends_with(&format!("{kind} not found"))
}

/// Returns the error for a create that would take over an object that someone else made.
pub(crate) fn already_exists_error(kind: &str, id: &str) -> Error {
    let error = Error::new(format!("the {kind} {id:?} already exists"));
    error.hint(format!("to manage it here, import it with the id {id:?}"))
}

/// Returns the error for a check-and-set that failed.
pub(crate) fn conflict_error(kind: &str, id: &str) -> Error {
    let error = Error::new(format!("the {kind} {id:?} was changed in Nomad after it was last read"));
    error.hint("nothing was overwritten or deleted: plan again to see the change")
}

/// Splits an id such as `web@default` into the name and the namespace.
pub(crate) fn split_id(id: &str) -> Result<(&str, &str)> {
    match id.rsplit_once('@') {
        Some((name, namespace)) if !name.is_empty() && !namespace.is_empty() => Ok((name, namespace)),
        _ => {
            let error = Error::new(format!("the id {id:?} is not of the form NAME@NAMESPACE"));
            Err(error.hint("an example is \"web@default\""))
        }
    }
}

fn tls_options(config: &Nomad) -> tls::Options {
    let is_set = |value: &Option<String>| value.as_ref().is_some_and(|value| !value.is_empty());
    let file = |value, attribute| if is_set(value) { Some(tls::Pem::file(attribute)) } else { None };
    let text = |value, attribute| if is_set(value) { Some(tls::Pem::text(attribute)) } else { None };
    let certificate = text(&config.cert_pem, Nomad::CERT_PEM).or(file(&config.cert_file, Nomad::CERT_FILE));
    let key = config.key_pem.as_ref().map(tls::Pem::from).or(file(&config.key_file, Nomad::KEY_FILE));

    let mut options = tls::Options::default();
    options.authorities = text(&config.ca_pem, Nomad::CA_PEM).or(file(&config.ca_file, Nomad::CA_FILE));
    if let (Some(certificate), Some(key)) = (certificate, key) {
        options.identity = Some((certificate, key));
    }
    options.skip_verification = config.skip_verify;
    options
}
