//! The addresses of AWS's services, and of a bucket's objects. No I/O.

use std::fmt::Display;

use bulkhead_model::Diagnostic;
use bulkhead_net::aws::{EndpointVariant, service_host};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::settings::Settings;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Where one service is.
pub(super) struct Endpoint {
    pub(super) service: &'static str,
    custom: Option<Url>,
    variant: EndpointVariant,
}

/// Text as one part of a path or query, in the form that is signed.
pub(super) fn escape(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED)
}

impl Endpoint {
    pub(super) fn new(service: &'static str, settings: Settings<'_>) -> Result<Self, Diagnostic> {
        let custom = settings.endpoint(service).map(|(name, text)| {
            let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("https://{text}")) };
            let is_plain = |url: &Url| !url.authority().contains('@') && url.query().or(url.fragment()).is_none();
            url.ok()
                .filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url))
                .ok_or_else(|| Diagnostic::error(format!("{name} must be an http or https URL, with no user or query")))
        });
        Ok(Self {
            service,
            custom: custom.transpose()?,
            variant: EndpointVariant {
                is_fips: settings.is_on("use_fips_endpoint", Some("AWS_USE_FIPS_ENDPOINT")),
                is_dualstack: settings.is_on("use_dualstack_endpoint", Some("AWS_USE_DUALSTACK_ENDPOINT")),
            },
        })
    }

    pub(super) fn url(&self, region: &str) -> Result<Url, Diagnostic> {
        if let Some(url) = &self.custom {
            return Ok(url.clone());
        }
        let host = service_host(self.service, region, self.variant)
            .ok_or_else(|| Diagnostic::error(format!("set `endpoints.{}` for dual-stack in {region}", self.service)))?;
        Url::parse(&format!("https://{host}"))
            .map_err(|_| Diagnostic::error(format!("{region:?} is not an AWS region")))
    }
}

/// The address of an object on the server at `url`, or with an empty `key`, of its bucket.
pub(super) fn object_url(mut url: Url, bucket: &str, key: &str, is_path_style: bool) -> Url {
    // No certificate covers a name with more dots in it.
    let fits =
        |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || (c == '.' && url.scheme() == "http");
    let host =
        url.domain().filter(|_| !is_path_style && bucket.chars().all(fits)).map(|host| format!("{bucket}.{host}"));
    let is_in_host = host.is_some_and(|host| url.set_host(Some(&host)).is_ok());

    let parts = (!is_in_host).then_some(bucket).into_iter().chain(key.split_terminator('/'));
    let path: String = parts.map(|part| format!("/{}", escape(part))).collect();
    url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
    url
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
