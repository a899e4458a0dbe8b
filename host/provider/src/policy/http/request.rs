//! An HTTP request as the policy sees it, and the ways in which a request can disguise what it does.

use url::Url;

use crate::policy::Endpoint;

/// The headers with which web frameworks let a client replace the method or the path of its request.
const OVERRIDING_HEADERS: [&str; 6] = [
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-method",
    "x-original-url",
    "x-rewrite-url",
];

/// The query parameters with which web frameworks let a client replace the method of its request.
const OVERRIDING_PARAMETERS: [&str; 4] = ["$httpmethod", "_method", "x-http-method-override", "x-method-override"];

/// A request, exactly as its server will get it.
pub struct HttpRequest<'a> {
    /// The method, in upper case.
    pub method: &'a str,
    /// The URL. Parsing it has resolved its `.` and `..` segments, and it is sent in this form.
    pub url: &'a Url,
    /// The endpoint of the URL.
    pub endpoint: &'a Endpoint,
    /// All headers, including those that the host is going to add.
    pub headers: &'a [Header<'a>],
    /// The kind of login that this request is, if the host itself makes it or knows all of it.
    pub login: Option<Login>,
}

/// A request that only logs in, although its method is POST.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Login {
    /// The host asks an OAuth server for a token.
    OAuthToken,
    /// A provider asks AWS STS whose credentials it has.
    CallerIdentity,
}

/// One header of a request.
pub struct Header<'a> {
    /// The name, in lower case.
    pub name: &'a str,
    /// The value, or `None` if it is a secret, which no rule may depend on.
    pub value: Option<&'a [u8]>,
}

impl Header<'_> {
    /// Returns whether a server could take this header for the one called `name`. CGI does not tell `_` from `-`.
    pub(super) fn is_named(&self, name: &str) -> bool {
        let unify = |byte: u8| if byte == b'_' { b'-' } else { byte };
        self.name.bytes().map(unify).eq(name.bytes().map(unify))
    }
}

impl HttpRequest<'_> {
    /// Returns whether the method is one that HTTP defines as changing nothing.
    pub(super) fn has_safe_method(&self) -> bool {
        matches!(self.method, "GET" | "HEAD" | "OPTIONS")
    }

    /// Describes the part of the request that could make a server do something other than its method and path say.
    pub(super) fn find_override(&self) -> Option<String> {
        let has_header = |name: &str| self.headers.iter().any(|header| header.is_named(name));
        if let Some(name) = OVERRIDING_HEADERS.into_iter().find(|name| has_header(name)) {
            return Some(format!("the header `{name}`"));
        }

        // Some servers also split a query at a semicolon.
        let query = self.url.query()?.replace(';', "&");
        for (name, _) in url::form_urlencoded::parse(query.as_bytes()) {
            // PHP reads a dot in a name as an underscore, and ignores an index after the name.
            let name = name.split('[').next().unwrap_or_default().trim().replace('.', "_").to_ascii_lowercase();
            // AWS takes the action either from this header or from this parameter.
            let is_second_action = name == "action" && has_header("x-amz-target");
            if is_second_action || OVERRIDING_PARAMETERS.contains(&name.as_str()) {
                return Some(format!("the query parameter `{name}`"));
            }
        }
        None
    }
}
