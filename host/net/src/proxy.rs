//! Reads `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` as Terraform does. Loopback is never proxied.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, codes};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Proxy, Url};

use crate::env::{Env, variable_in_either_case};

const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

/// Returns whether the proxy for plain HTTP is itself reached over HTTPS, so that even plain requests need TLS.
pub fn uses_secure_proxy(env: &Env) -> bool {
    variable_in_either_case(env, "http_proxy").is_some_and(|proxy| proxy.starts_with("https:"))
}

/// Returns the proxies that `env` names: at most one for HTTP and one for HTTPS.
pub(crate) fn proxies(env: &Env) -> Result<Vec<Proxy>, Diagnostic> {
    let mut proxies = Vec::new();
    for (scheme, variable_name) in [("http", "http_proxy"), ("https", "https_proxy")] {
        let Some(text) = variable_in_either_case(env, variable_name) else { continue };
        let Some(proxy_url) = parse_proxy_url(text) else {
            let summary = format!("{} is not an HTTP proxy's URL", variable_name.to_uppercase());
            return Err(Diagnostic::error(summary).code(codes::INVALID));
        };
        let no_proxy = NoProxy::parse(variable_in_either_case(env, "no_proxy").unwrap_or_default());
        proxies.push(Proxy::custom(move |url| {
            if url.scheme() == scheme && !no_proxy.covers(url) { Some(proxy_url.clone()) } else { None }
        }));
    }
    Ok(proxies)
}

/// Parses the URL of an HTTP or HTTPS proxy. A URL without a scheme means HTTP.
fn parse_proxy_url(text: &str) -> Option<Url> {
    let parsed = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
    match parsed {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Some(url),
        _ => None,
    }
}

/// The entries of `NO_PROXY`.
struct NoProxy {
    /// The entries by the port that they name, because hyper's matcher knows no ports. The entries under `None` name no
    /// port.
    hosts_by_port: BTreeMap<Option<u16>, Hosts>,
}

/// Hosts that are reached without a proxy.
struct Hosts {
    matcher: Matcher,
    /// The entries that start with a dot, such as `.example.com`. In Go they do not cover `example.com` itself, but in
    /// hyper's matcher they would.
    domain_suffixes: Vec<String>,
}

impl NoProxy {
    fn parse(list: &str) -> Self {
        let mut entries_by_port = BTreeMap::from([(None, vec![LOOPBACK])]);
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let (host, port) = split_port(entry);
            let pattern = match host {
                // The matcher's `*` covers only names, and no IP addresses.
                "*" => "*,0.0.0.0/0,::/0",
                host => host.trim_start_matches('*').trim_matches(['[', ']']),
            };
            entries_by_port.entry(port).or_default().push(pattern);
        }
        let hosts_by_port = entries_by_port.into_iter().map(|(port, entries)| (port, Hosts::new(entries))).collect();
        Self { hosts_by_port }
    }

    /// Returns whether `url` is to be reached without a proxy.
    fn covers(&self, url: &Url) -> bool {
        let Ok(origin) = url.origin().ascii_serialization().parse() else { return false };
        let Some(host) = url.host_str() else { return false };
        for port in [None, url.port_or_known_default()] {
            if let Some(hosts) = self.hosts_by_port.get(&port)
                && hosts.contains(&origin, host)
            {
                return true;
            }
        }
        false
    }
}

impl Hosts {
    fn new(entries: Vec<&str>) -> Self {
        let (suffixes, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.starts_with('.'));
        Self {
            matcher: Matcher::builder().all("http://proxy.invalid").no(others.join(",")).build(),
            domain_suffixes: suffixes.into_iter().map(str::to_lowercase).collect(),
        }
    }

    fn contains(&self, origin: &http::Uri, host: &str) -> bool {
        self.matcher.intercept(origin).is_none() || self.domain_suffixes.iter().any(|suffix| host.ends_with(suffix))
    }
}

/// Splits an entry of `NO_PROXY` into its host and its port. An IPv6 address has a port only if it is in brackets.
fn split_port(entry: &str) -> (&str, Option<u16>) {
    if let Some((host, port)) = entry.rsplit_once(':')
        && (host.ends_with(']') || !host.contains(':'))
        && let Ok(port) = port.parse()
    {
        return (host, Some(port));
    }
    (entry, None)
}

#[test]
fn an_entry_with_a_port_covers_that_port_alone() {
    let no_proxy = NoProxy::parse("api.test:8443, *.corp.test:443, 10.0.0.1:80, [fd00::1]:8080, fd00::2, 10.1.0.0/16");
    let covers = |url: &str| no_proxy.covers(&url.parse().unwrap());
    for url in ["https://api.test:8443/a", "https://a.corp.test", "http://10.0.0.1", "http://[fd00::1]:8080"] {
        assert!(covers(url), "{url}");
    }
    for url in ["http://[fd00::2]:1", "http://10.1.2.3:1", "http://localhost:1", "http://[::1]"] {
        assert!(covers(url), "{url}");
    }
    for url in ["https://api.test", "https://corp.test", "http://a.corp.test", "https://10.0.0.1", "http://[fd00::1]"] {
        assert!(!covers(url), "{url}");
    }
}
