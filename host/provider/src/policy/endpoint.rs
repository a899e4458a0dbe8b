//! Where a connection leads.

use std::fmt;

use url::{Host, Url};

/// The protocol that an endpoint is reached by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scheme {
    /// HTTP without TLS.
    Http,
    /// HTTP over TLS.
    Https,
    /// A TCP connection, with or without TLS.
    Tcp,
}

impl Scheme {
    const ALL: [(Self, &str); 3] = [(Self::Http, "http"), (Self::Https, "https"), (Self::Tcp, "tcp")];

    /// The scheme with this name, in any case.
    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text)).map(|(scheme, _)| scheme)
    }

    /// The port that a URL may leave out.
    pub fn default_port(self) -> Option<u16> {
        match self {
            Self::Http => Some(80),
            Self::Https => Some(443),
            Self::Tcp => None,
        }
    }
}

/// A scheme, a host and a port. It never holds credentials, so it is safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// The protocol.
    pub scheme: Scheme,
    /// The name or the address of the server.
    pub host: Host,
    /// The port, even if it is the default one.
    pub port: u16,
}

impl Endpoint {
    /// Reads a URL, or a bare `host:port` as TCP.
    pub fn parse(text: &str) -> Option<Self> {
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("tcp://{text}")) };
        Self::of(&url.ok()?)
    }

    /// The endpoint that `url` leads to.
    pub fn of(url: &Url) -> Option<Self> {
        // Parsing again lowers the case and spots addresses, which `Url` does only for HTTP.
        let host = Host::parse(url.host_str()?).ok()?;
        Self::new(Scheme::parse(url.scheme())?, host, url.port_or_known_default()?)
    }

    /// The endpoint with these parts, if `host` can be a host.
    ///
    /// No host's name has a `*`, for which a denial would advise a pattern that grants many, or an empty
    /// label, which would pass for a parent domain.
    pub fn new(scheme: Scheme, host: Host, port: u16) -> Option<Self> {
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
