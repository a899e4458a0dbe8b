//! Checks every grant that one request needs, and describes the request for the audit log.

use bulkhead_model::Diagnostic;
use bulkhead_provider::audit::{Access, Connection};
use bulkhead_provider::policy::{Effect, Endpoint, Header, HttpRequest, Intent, Login, Scheme, merge_denials};
use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, USER_AGENT};
use url::Url;

use crate::capability::tls::check_verification;
use crate::error::HostError;
use crate::net::request::Credential;
use crate::net::{GrantedEndpoint, TlsOptions};
use crate::operation::Operation;

/// A request to one URL, before or after it has been checked.
#[derive(Clone)]
pub(super) struct Outgoing {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    pub(super) tls: TlsOptions,
    /// The credentials that the host is to attach.
    pub(super) credentials: Vec<Credential>,
    /// If this is the host's own request for an OAuth token, the JSON pointer of the client's secret.
    pub(super) oauth_secret: Option<String>,
}

/// The proof that the policy allows one request, and what it found out about the request.
#[derive(Clone)]
pub(super) struct Authorization {
    pub(super) granted: GrantedEndpoint,
    pub(super) effect: Effect,
    /// The names of the credentials that the server may get.
    credentials: Vec<String>,
}

impl Outgoing {
    /// Checks this request against the policy, and records a denial in the audit log. `url_as_given` is the text that
    /// the URL was parsed from.
    pub(super) fn authorize(&self, operation: &Operation, url_as_given: &str) -> Result<Authorization, HostError> {
        let Some(endpoint) = Endpoint::from_url(&self.url).filter(|endpoint| endpoint.scheme != Scheme::Tcp) else {
            return Err(HostError::invalid("the URL must start with http:// or https:// and a host"));
        };
        let audit_denial = |denial: &HostError, url: String| {
            operation.audit_denial(denial, || self.access(operation, url, Vec::new(), None));
        };

        // This comes first, because every other denial quotes the URL.
        if let Err(denial) = operation.check_no_secret_in_url(url_as_given) {
            let denial = denial.into();
            audit_denial(&denial, "(redacted)".to_owned());
            return Err(denial);
        }
        let result = self.check_grants(operation, &endpoint);
        result.inspect_err(|denial| audit_denial(denial, self.printable_url(operation, &endpoint)))
    }

    /// Checks every grant that the request needs. A denial names all that are missing.
    fn check_grants(&self, operation: &Operation, endpoint: &Endpoint) -> Result<Authorization, HostError> {
        let attached = self.credentials.iter().filter_map(Credential::secret_pointer);
        let pointers = attached.chain(self.oauth_secret.as_deref()).chain(self.tls.key_pointer());
        let mut credentials = operation.block_credentials(pointers)?;
        if self.oauth_secret.is_none() {
            credentials.extend(operation.input_variables().iter().cloned());
        }

        let judged = self.judge(operation, endpoint);
        let mut denials = Vec::from_iter(judged.as_ref().err().cloned());
        denials.extend(self.check_signing(operation).err());
        if self.skips_verification() {
            denials.extend(check_verification(operation.grants(), &self.tls).err());
        }
        denials.extend(operation.credential_denials(&credentials, endpoint));
        if matches!(judged, Ok((_, Effect::SafeMethod | Effect::KnownRead | Effect::ListedRead(_)))) {
            denials.extend(self.check_body_of_read(operation, endpoint).err());
        }
        merge_denials(denials)?;

        let (granted, effect) = judged?;
        Ok(Authorization { granted, effect, credentials: Vec::from_iter(credentials) })
    }

    /// Asks the policy about the request as its server will see it, with the headers that the host is going to add.
    fn judge(&self, operation: &Operation, endpoint: &Endpoint) -> Result<(GrantedEndpoint, Effect), Diagnostic> {
        let secret_names: Vec<String> = self.credentials.iter().map(Credential::header_name).collect();
        let plain =
            self.headers.iter().map(|(name, value)| Header { name: name.as_str(), value: Some(value.as_bytes()) });
        let headers: Vec<_> = plain.chain(secret_names.iter().map(|name| Header { name, value: None })).collect();

        let login = match self.oauth_secret {
            Some(_) => Some(Login::OAuthToken),
            None => self.is_caller_identity().then_some(Login::CallerIdentity),
        };
        let request = HttpRequest { method: self.method.as_str(), url: &self.url, endpoint, headers: &headers, login };
        // A token that a write could get and a read could not would make for plans that pass and then fail for good.
        let intent = if self.oauth_secret.is_some() { Intent::Read } else { operation.intent() };
        operation.scope().judge_http(&request, intent)
    }

    /// Checks the grant for each AWS service that the request is to be signed for. Each needs its own, because one key
    /// opens them all, and an endpoint alone does not say which is meant.
    fn check_signing(&self, operation: &Operation) -> Result<(), Diagnostic> {
        let grants = operation.grants();
        if self.is_caller_identity() && !grants.allow.sigv4.is_empty() {
            return Ok(());
        }
        match self.signed_services().find(|service| !grants.allow.sigv4.contains(service)) {
            Some(service) => {
                let summary = format!("the policy does not grant signing for the AWS service {service:?}");
                Err(grants.denial_for_item(summary, "sigv4", service))
            }
            None => Ok(()),
        }
    }

    /// Keeps a plan from sending a secret variable in a body, unless the policy binds that variable. A server that
    /// evaluates what it is sent, as Nomad does a jobspec, would tell an untrusted configuration about the secret.
    fn check_body_of_read(&self, operation: &Operation, endpoint: &Endpoint) -> Result<(), Diagnostic> {
        if self.body.is_empty() || operation.is_applying() || self.oauth_secret.is_some() {
            return Ok(());
        }
        let grants = operation.grants();
        let Some(name) = operation.input_variables().iter().find(|name| !grants.is_bound(name)) else { return Ok(()) };
        let summary = format!("the policy does not let a plan send {name} to {endpoint} in the body of a request");
        let caution = "If that server evaluates what it is sent, a change can use its answers to learn the secret.";
        Err(grants.binding_denial(summary, name, endpoint).detail(caution))
    }

    fn signed_services(&self) -> impl Iterator<Item = &String> {
        self.credentials.iter().filter_map(|credential| match credential {
            Credential::SigV4(scope) => Some(&scope.service),
            _ => None,
        })
    }

    /// Returns whether this is exactly STS's `GetCallerIdentity`, which gives an account's id and no keys. A provider
    /// needs the id to tell an object that is gone from an object that the keys cannot see.
    fn is_caller_identity(&self) -> bool {
        matches!(&self.credentials[..], [Credential::SigV4(scope)] if scope.service == "sts")
            && self.method == Method::POST
            && self.url.query().is_none()
            && self.body == "Action=GetCallerIdentity&Version=2011-06-15"
            && self.headers.keys().all(|name| [CONTENT_TYPE, USER_AGENT].contains(name))
    }

    fn skips_verification(&self) -> bool {
        self.tls.skips_verification() && self.url.scheme() == "https"
    }

    /// Returns the name of the method, without any secret. A guest can give any word as a method.
    pub(super) fn printable_method(&self, operation: &Operation) -> String {
        let is_standard = self.method.is_idempotent() || matches!(self.method, Method::POST | Method::PATCH);
        if is_standard { self.method.to_string() } else { operation.sanitize(self.method.as_str()) }
    }

    /// Returns the endpoint and the path, without any secret. The query is left out, because it may hold a credential
    /// that the host does not recognise as one.
    pub(super) fn printable_url(&self, operation: &Operation, endpoint: &Endpoint) -> String {
        let url = operation.sanitize(&format!("{endpoint}{}", self.url.path()));
        // A secret that is a whole path takes the first slash with it.
        match url.strip_prefix(&format!("{endpoint}(")) {
            Some(rest) => format!("{endpoint}/({rest}"),
            None => url,
        }
    }

    /// Describes this request for the audit log, given its `authorization` and its printable `url`.
    pub(super) fn allowed_access(&self, operation: &Operation, url: String, authorization: &Authorization) -> Access {
        let http_read = match &authorization.effect {
            Effect::ListedRead(rule) if !operation.is_applying() => Some(rule.clone()),
            _ => None,
        };
        self.access(operation, url, authorization.credentials.clone(), http_read)
    }

    fn access(
        &self,
        operation: &Operation,
        url: String,
        credentials: Vec<String>,
        http_read: Option<String>,
    ) -> Access {
        let service = self.signed_services().next().filter(|_| !self.is_caller_identity());
        Access::Http {
            method: self.printable_method(operation),
            url,
            sigv4: service.map(|service| operation.sanitize(service)),
            http_read,
            connection: Connection { credentials, unverified_tls: self.skips_verification() },
        }
    }
}
