//! `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, as Terraform reads them. Loopback is never proxied.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, codes};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Proxy, Url};

use crate::Env;
use crate::client::variable;

const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

/// Whether even plain HTTP needs TLS, to reach the proxy.
pub fn uses_secure_proxy(env: &Env) -> bool {
    variable(env, "http_proxy").is_some_and(|proxy| proxy.starts_with("https:"))
}

pub(crate) fn proxies(env: &Env) -> Result<Vec<Proxy>, Diagnostic> {
    let mut proxies = Vec::new();
    for (scheme, name) in [("http", "http_proxy"), ("https", "https_proxy")] {
        let Some(text) = variable(env, name) else { continue };
        let proxy = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
        let proxy = proxy.ok().filter(|proxy| matches!(proxy.scheme(), "http" | "https")).ok_or_else(|| {
            Diagnostic::error(format!("{} is not an HTTP proxy's URL", name.to_uppercase())).code(codes::INVALID)
        })?;
        let no_proxy = NoProxy::parse(variable(env, "no_proxy").unwrap_or_default());
        proxies
            .push(Proxy::custom(move |url| (url.scheme() == scheme && !no_proxy.covers(url)).then(|| proxy.clone())));
    }
    Ok(proxies)
}

/// The entries of `NO_PROXY`, by the port that they name. hyper's matcher knows no ports.
struct NoProxy(BTreeMap<Option<u16>, Hosts>);

struct Hosts {
    matcher: Matcher,
    /// Entries such as `.example.com`. For Go they do not cover `example.com` itself, and for the matcher they would.
    subdomains_of: Vec<String>,
}

impl NoProxy {
    fn parse(list: &str) -> Self {
        let mut hosts_by_port = BTreeMap::from([(None, vec![LOOPBACK])]);
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let (host, port) = split_port(entry);
            hosts_by_port.entry(port).or_default().push(match host {
                // The matcher's `*` covers only names.
                "*" => "*,0.0.0.0/0,::/0",
                host => host.trim_start_matches('*').trim_matches(['[', ']']),
            });
        }
        Self(hosts_by_port.into_iter().map(|(port, hosts)| (port, Hosts::new(hosts))).collect())
    }

    fn covers(&self, url: &Url) -> bool {
        let (Ok(origin), Some(host)) = (url.origin().ascii_serialization().parse(), url.host_str()) else {
            return false;
        };
        let mut for_its_port = [None, url.port_or_known_default()].into_iter().filter_map(|port| self.0.get(&port));
        for_its_port.any(|hosts| {
            hosts.matcher.intercept(&origin).is_none() || hosts.subdomains_of.iter().any(|end| host.ends_with(end))
        })
    }
}

impl Hosts {
    fn new(entries: Vec<&str>) -> Self {
        let (domains, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.starts_with('.'));
        Self {
            matcher: Matcher::builder().all("http://proxy.invalid").no(others.join(",")).build(),
            subdomains_of: domains.into_iter().map(str::to_lowercase).collect(),
        }
    }
}

/// The colons of an IPv6 address are no port, unless brackets set the address apart.
fn split_port(entry: &str) -> (&str, Option<u16>) {
    match entry.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
            port.parse().map_or((entry, None), |port| (host, Some(port)))
        }
        _ => (entry, None),
    }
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
