//! Where a connection leads.

use std::fmt;

use url::{Host, Url};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Scheme {
    Http,
    Https,
    Tcp,
}

impl Scheme {
    const ALL: [(Self, &str); 3] = [(Self::Http, "http"), (Self::Https, "https"), (Self::Tcp, "tcp")];

    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text)).map(|(scheme, _)| scheme)
    }

    pub(crate) fn default_port(self) -> Option<u16> {
        match self {
            Self::Http => Some(80),
            Self::Https => Some(443),
            Self::Tcp => None,
        }
    }
}

/// A scheme, a host and a port. It never holds credentials, so it is safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Endpoint {
    pub(crate) scheme: Scheme,
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Endpoint {
    /// Reads a URL, or a bare `host:port` as TCP.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("tcp://{text}")) };
        Self::of(&url.ok()?)
    }

    pub(crate) fn of(url: &Url) -> Option<Self> {
        // Parsing again lowers the case and spots addresses, which `Url` does only for HTTP.
        let host = Host::parse(url.host_str()?).ok()?;
        Self::new(Scheme::parse(url.scheme())?, host, url.port_or_known_default()?)
    }

    /// No host's name has a `*`, for which a denial would advise a pattern that grants many, or an empty
    /// label, which would pass for a parent domain.
    pub(crate) fn new(scheme: Scheme, host: Host, port: u16) -> Option<Self> {
        let is_no_name = |name: &str| name.contains('*') || name.starts_with('.') || name.contains("..");
        (!matches!(&host, Host::Domain(name) if is_no_name(name))).then_some(Self { scheme, host, port })
    }
}

/// As `allow.net` would write it.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", Scheme::ALL[self.scheme as usize].1, self.host)?;
        if self.scheme.default_port() == Some(self.port) { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_a_star_or_an_empty_label_is_no_endpoint() {
        for text in ["https://*.example.com", "https://%2a.example.com", "a*b.example.com:9092", "a..com:9092"] {
            assert_eq!(Endpoint::parse(text), None, "{text}");
        }
    }
}
