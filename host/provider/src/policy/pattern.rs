//! The entries of `allow.net`, which are endpoints that may have wildcards.

use std::str::FromStr;

use bulkhead_net::aws::is_partition_domain;
use serde::Deserialize;
use url::Host;

use super::{Endpoint, Scheme};

/// A set of endpoints, such as `https://api.example.com` or `tcp://*.kafka.internal:9092`.
///
/// A `*` stands for exactly one label of a name, or for any port. It never matches an IP address.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    scheme: Scheme,
    host: Host,
    /// The port, or `None` for any port.
    port: Option<u16>,
}

impl Pattern {
    pub(super) fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// Returns whether the pattern grants more than one endpoint.
    pub(super) fn has_wildcard(&self) -> bool {
        self.port.is_none() || matches!(&self.host, Host::Domain(name) if name.contains('*'))
    }

    /// Returns whether the pattern grants `endpoint`.
    pub fn matches(&self, endpoint: &Endpoint) -> bool {
        let host_matches = match (&self.host, &endpoint.host) {
            (Host::Domain(pattern), Host::Domain(name)) => name_matches(pattern, name),
            (pattern, host) => pattern == host,
        };
        host_matches && self.scheme == endpoint.scheme && self.port.is_none_or(|port| port == endpoint.port)
    }
}

fn name_matches(pattern: &str, name: &str) -> bool {
    if pattern.split('.').count() != name.split('.').count() {
        return false;
    }
    if has_wildcard_for_aws_region(pattern) && !name.split('.').nth(1).is_some_and(is_aws_region) {
        return false;
    }
    let mut label_pairs = pattern.split('.').zip(name.split('.'));
    label_pairs.all(|(expected, label)| expected == label || (expected == "*" && !label.is_empty()))
}

/// Returns whether a pattern is like `sqs.*.amazonaws.com`.
///
/// Such a wildcard must match only a region. If it matched `s3`, it would lead to a bucket that anyone can name `sqs`.
fn has_wildcard_for_aws_region(pattern: &str) -> bool {
    let Some((service, domain)) = pattern.split_once(".*.") else { return false };
    !service.contains(['.', '*']) && is_partition_domain(domain)
}

/// Returns whether a label is words and then a number, as `us-gov-west-1` is, and `s3-us-west-2` is not.
fn is_aws_region(label: &str) -> bool {
    let Some((words, number)) = label.rsplit_once('-') else { return false };
    let has_only_letters = words.chars().all(|character| character.is_ascii_lowercase() || character == '-');
    words.contains('-') && has_only_letters && number.parse::<u8>().is_ok()
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = |problem: &str| format!("{text:?} is not an endpoint: {problem}");
        let (scheme, authority) = text.split_once("://").unwrap_or_default();
        let scheme = Scheme::parse(scheme).ok_or_else(|| invalid("it must start with https://, http:// or tcp://"))?;
        let authority = authority.strip_suffix('/').unwrap_or(authority);
        if authority.contains(['/', '?', '#', '@']) {
            return Err(invalid(
                "it cannot have a path, a query or a user; to grant only some paths, use `allow.http`",
            ));
        }
        let (host, port) = split_port(authority);
        let port = match port {
            Some("*") => None,
            Some(port) => Some(port.parse().map_err(|_| invalid("its port is invalid"))?),
            None => Some(scheme.default_port().ok_or_else(|| invalid("it needs a port"))?),
        };
        let host = Host::parse(host).map_err(|error| invalid(&error.to_string()))?;
        if let Host::Domain(name) = &host
            && has_misplaced_wildcard(name)
        {
            return Err(invalid("a `*` must be a whole label, and not the last one"));
        }
        Ok(Self { scheme, host, port })
    }
}

/// Splits `host:port` into its parts. The colons inside the brackets of an IPv6 address do not count.
fn split_port(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, Some(port)),
        _ => (authority, None),
    }
}

fn has_misplaced_wildcard(name: &str) -> bool {
    name.ends_with('*') || name.split('.').any(|label| label != "*" && label.contains('*'))
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grants(pattern: &str, endpoint: &str) -> bool {
        Endpoint::parse(endpoint).is_some_and(|endpoint| pattern.parse::<Pattern>().unwrap().matches(&endpoint))
    }

    #[test]
    fn scheme_host_and_port_must_all_match() {
        assert!(grants("https://API.example.com/", "https://api.example.com:443/v1?x"));
        assert!(grants("http://[::1]:*", "http://[0::1]:8080"));
        assert!(grants("tcp://kafka:9092", "kafka:9092"));
        for other in ["http://api.example.com:443", "https://api.example.com:444", "tcp://api.example.com:443"] {
            assert!(!grants("https://api.example.com", other), "{other}");
        }
        for lookalike in ["api.example.com.evil.test", "api.example.com@evil.test", "evil.test/api.example.com"] {
            assert!(!grants("https://api.example.com", &format!("https://{lookalike}")), "{lookalike}");
        }
    }

    #[test]
    fn a_star_is_one_label_of_a_name() {
        assert!(grants("https://sqs.*.amazonaws.com", "https://sqs.eu-west-1.amazonaws.com"));
        for other in ["https://example.com", "https://a.b.example.com", "https://.example.com", "https://aexample.com"]
        {
            assert!(!grants("https://*.example.com", other), "{other}");
        }
    }

    #[test]
    fn a_star_in_the_place_of_an_aws_region_never_leads_to_a_bucket() {
        for label in ["s3", "s3-us-west-2", "s3-accelerate", "s3-external-1", "s3-website-us-east-1", "compute-1"] {
            assert!(!grants("https://sqs.*.amazonaws.com", &format!("https://sqs.{label}.amazonaws.com")), "{label}");
        }
        assert!(grants("https://sts.*.amazonaws.com", "https://sts.us-gov-west-1.amazonaws.com"));
        assert!(grants("https://sqs.*.amazonaws.eu", "https://sqs.eusc-de-east-1.amazonaws.eu"));
        assert!(grants("https://*.s3.amazonaws.com", "https://logs.s3.amazonaws.com"));
    }

    #[test]
    fn vague_patterns_are_refused() {
        for text in ["example.com", "https://*", "https://a*.com", "http://*.*.169.254", "tcp://kafka", "https://a/v1"]
        {
            assert!(text.parse::<Pattern>().is_err(), "{text}");
        }
    }
}
