//! The URLs of AWS's services, and of a bucket's objects. No I/O.

use std::fmt::Display;

use bulkhead_model::Diagnostic;
use bulkhead_net::aws::{EndpointVariant, service_host};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::settings::{self, CustomEndpoint};
use crate::BackendSetup;

/// The characters that a signature of version 4 needs to be percent-encoded.
const ENCODED_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The address of one AWS service.
pub(super) struct Endpoint {
    /// The service's name in signatures and host names, such as `s3`.
    pub(super) service: &'static str,
    /// The URL that the user has set in place of AWS's own, if any.
    custom_url: Option<Url>,
    variant: EndpointVariant,
}

/// Encodes `text` as one segment of a path or one value of a query, in the form that is signed.
pub(super) fn uri_encode(text: &str) -> impl Display {
    utf8_percent_encode(text, ENCODED_CHARACTERS)
}

impl Endpoint {
    pub(super) fn new(service: &'static str, setup: &BackendSetup<'_>) -> Result<Self, Diagnostic> {
        let custom_url = match settings::custom_endpoint(setup, service) {
            Some(endpoint) => Some(parse_custom_url(&endpoint)?),
            None => None,
        };
        let variant = EndpointVariant {
            is_fips: settings::is_enabled_or_env(setup, "use_fips_endpoint", "AWS_USE_FIPS_ENDPOINT"),
            is_dualstack: settings::is_enabled_or_env(setup, "use_dualstack_endpoint", "AWS_USE_DUALSTACK_ENDPOINT"),
        };
        Ok(Self { service, custom_url, variant })
    }

    pub(super) fn url(&self, region: &str) -> Result<Url, Diagnostic> {
        if let Some(url) = &self.custom_url {
            return Ok(url.clone());
        }
        let host = service_host(self.service, region, self.variant)
            .ok_or_else(|| Diagnostic::error(format!("set `endpoints.{}` for dual-stack in {region}", self.service)))?;
        Url::parse(&format!("https://{host}"))
            .map_err(|_| Diagnostic::error(format!("{region:?} is not an AWS region")))
    }
}

/// Parses and checks the URL of a custom endpoint. A URL with no scheme uses HTTPS.
fn parse_custom_url(endpoint: &CustomEndpoint<'_>) -> Result<Url, Diagnostic> {
    let text = endpoint.url;
    let parsed = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("https://{text}")) };
    if let Ok(url) = parsed
        && matches!(url.scheme(), "http" | "https")
        && !url.authority().contains('@')
        && url.query().is_none()
        && url.fragment().is_none()
    {
        return Ok(url);
    }
    Err(Diagnostic::error(format!("{} must be an http or https URL, with no user or query", endpoint.source)))
}

/// Returns the URL of an object on the server at `url`. With an empty `key`, it returns the URL of the bucket.
pub(super) fn object_url(mut url: Url, bucket: &str, key: &str, is_path_style: bool) -> Url {
    let is_bucket_in_host = !is_path_style && try_add_bucket_to_host(&mut url, bucket);
    let mut path = url.path().trim_end_matches('/').to_owned();
    if !is_bucket_in_host {
        path += &format!("/{}", uri_encode(bucket));
    }
    for segment in key.split_terminator('/') {
        path += &format!("/{}", uri_encode(segment));
    }
    url.set_path(&path);
    url
}

/// Puts `bucket` in front of the host name of `url`, and returns whether that was possible.
fn try_add_bucket_to_host(url: &mut Url, bucket: &str) -> bool {
    // No certificate covers a host name with more dots in it.
    let allows_dots = url.scheme() == "http";
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || (c == '.' && allows_dots);
    if !bucket.chars().all(is_allowed) {
        return false;
    }
    let Some(domain) = url.domain() else { return false };
    let host = format!("{bucket}.{domain}");
    url.set_host(Some(&host)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bucket_goes_in_the_host_only_where_it_can() {
        for (server, bucket, key, is_path_style, expected) in [
            ("https://s3.test", "b", "env:/a b/+?#%", false, "https://b.s3.test/env%3A/a%20b/%2B%3F%23%25"),
            ("https://s3.test", "b", "", false, "https://b.s3.test/"),
            ("https://s3.test/base/", "b", "k", true, "https://s3.test/base/b/k"),
            ("https://s3.test", "a.b", "k", false, "https://s3.test/a.b/k"),
            ("https://s3.test", "Old_Name", "", false, "https://s3.test/Old_Name"),
            ("http://127.0.0.1:9000", "b", "k", false, "http://127.0.0.1:9000/b/k"),
        ] {
            assert_eq!(object_url(server.parse().expect("a URL"), bucket, key, is_path_style).as_str(), expected);
        }
    }
}
