//! Endpoints: the scheme, host and port that a connection leads to, and the unit in which the network is granted.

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
    /// Returns the scheme with this name, ignoring case.
    pub fn parse(text: &str) -> Option<Self> {
        [Self::Http, Self::Https, Self::Tcp].into_iter().find(|scheme| scheme.as_str().eq_ignore_ascii_case(text))
    }

    /// Returns the port that a URL with this scheme may leave out.
    pub fn default_port(self) -> Option<u16> {
        match self {
            Self::Http => Some(80),
            Self::Https => Some(443),
            Self::Tcp => None,
        }
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
            Self::Tcp => "tcp",
        }
    }
}

/// A scheme, a host and a port. An endpoint never holds credentials, so it is safe to print.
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
    /// Parses a URL, or a bare `host:port`, which is taken to be TCP.
    pub fn parse(text: &str) -> Option<Self> {
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("tcp://{text}")) };
        Self::from_url(&url.ok()?)
    }

    /// Returns the endpoint that `url` leads to.
    pub fn from_url(url: &Url) -> Option<Self> {
        // Parsing the host again lowers its case and recognises IP addresses, which `Url` does only for HTTP.
        let host = Host::parse(url.host_str()?).ok()?;
        let scheme = Scheme::parse(url.scheme())?;
        let port = url.port_or_known_default()?;
        Self::new(scheme, host, port)
    }

    /// Returns the endpoint with these parts, unless the name of the `host` has a `*` or an empty label.
    ///
    /// For a name with a `*`, the hint of a denial would suggest a pattern that grants many hosts. A name with an
    /// empty label could be mistaken for its parent domain.
    pub fn new(scheme: Scheme, host: Host, port: u16) -> Option<Self> {
        if let Host::Domain(name) = &host
            && (name.contains('*') || name.starts_with('.') || name.contains(".."))
        {
            return None;
        }
        Some(Self { scheme, host, port })
    }
}

/// Formats the endpoint as an entry of `allow.net`.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme.as_str(), self.host)?;
        if self.scheme.default_port() != Some(self.port) {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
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
