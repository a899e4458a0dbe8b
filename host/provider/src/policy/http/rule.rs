//! The entries of `allow.http` and `allow.http_read`, such as `GET,POST https://api.example/things/**`.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::path::{PathPattern, RequestPath};
use super::request::HttpRequest;
use crate::policy::{Pattern, Scheme};

/// A set of HTTP requests: some methods, a path on some endpoints, and any headers that the requests must have.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct HttpRule {
    /// The rule as the policy writes it.
    text: String,
    /// The methods, in upper case, or `None` for any method.
    methods: Option<Vec<String>>,
    /// The endpoints. A rule of `allow.http_read` may leave them out, and then holds for every granted endpoint.
    endpoints: Option<Pattern>,
    path: PathPattern,
    headers: Vec<HeaderCondition>,
}

/// A header that a request must have, as in `x-amz-target:AmazonSQS.Get*`.
#[derive(Debug, Clone)]
struct HeaderCondition {
    /// The name, in lower case.
    name: String,
    /// The whole value or, if `is_prefix`, its start.
    value: String,
    is_prefix: bool,
}

impl HttpRule {
    /// Returns the endpoints that the rule names, if it names any.
    pub fn endpoints(&self) -> Option<&Pattern> {
        self.endpoints.as_ref()
    }

    /// Returns whether the rule covers `request`, whose path is `path`.
    pub(super) fn matches(&self, request: &HttpRequest<'_>, path: &RequestPath) -> bool {
        self.methods.as_ref().is_none_or(|methods| methods.iter().any(|method| method == request.method))
            && self.endpoints.as_ref().is_none_or(|endpoints| endpoints.matches(request.endpoint))
            && self.headers.iter().all(|condition| condition.holds_for(request))
            && self.path.matches(path)
    }
}

impl HeaderCondition {
    /// Returns whether `request` has the header exactly once, with a value that matches. Servers differ in which of
    /// two values they use.
    fn holds_for(&self, request: &HttpRequest<'_>) -> bool {
        let mut values = request.headers.iter().filter(|header| header.is_named(&self.name));
        let (Some(header), None) = (values.next(), values.next()) else { return false };
        let Some(rest) = header.value.and_then(|value| value.strip_prefix(self.value.as_bytes())) else { return false };
        // A `*` matches no comma or space, with which a second value could follow the first.
        let is_one_word = rest.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-/+".contains(byte));
        header.name == self.name && (rest.is_empty() || (self.is_prefix && is_one_word))
    }
}

impl FromStr for HttpRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = |problem: &str| format!("{text:?} is not an HTTP rule: {problem}");
        // People put a space after a comma.
        let compact = text.split(',').map(str::trim).collect::<Vec<_>>().join(",");
        let mut words = compact.split_whitespace();
        let (Some(methods), Some(target)) = (words.next(), words.next()) else {
            return Err(invalid("it needs methods and then a URL, as in \"GET,POST https://api.example/things/**\""));
        };

        let methods = parse_methods(methods).map_err(invalid)?;
        let (endpoints, path) = split_target(target).map_err(|problem| invalid(&problem))?;
        let path = path.parse().map_err(invalid)?;
        let headers = words.map(parse_header_condition).collect::<Result<_, _>>().map_err(invalid)?;
        Ok(Self { text: text.to_owned(), methods, endpoints, path, headers })
    }
}

fn parse_methods(text: &str) -> Result<Option<Vec<String>>, &'static str> {
    if text == "*" {
        return Ok(None);
    }
    let methods: Vec<String> = text.split(',').map(str::to_ascii_uppercase).collect();
    if !methods.iter().all(|method| is_token(method)) {
        return Err("it must start with methods that are separated by commas, or with `*` for any method");
    }
    Ok(Some(methods))
}

/// Splits a URL into its endpoints and its path. A `target` that starts with a slash is only a path.
fn split_target(target: &str) -> Result<(Option<Pattern>, &str), String> {
    if target.starts_with('/') {
        return Ok((None, target));
    }
    let authority_start = target.find("://").map_or(0, |index| index + "://".len());
    let Some(authority_length) = target[authority_start..].find('/') else {
        return Err("it needs a path; write `/**` for every path".to_owned());
    };
    let (origin, path) = target.split_at(authority_start + authority_length);
    let endpoints: Pattern = origin.parse()?;
    if endpoints.scheme() == Scheme::Tcp {
        return Err("its URL must start with https:// or http://".to_owned());
    }
    Ok((Some(endpoints), path))
}

fn parse_header_condition(text: &str) -> Result<HeaderCondition, &'static str> {
    let Some((name, pattern)) = text.split_once(':').filter(|(name, value)| is_token(name) && !value.is_empty()) else {
        return Err("only headers can follow the URL, each as NAME:VALUE with no space");
    };
    let value = pattern.strip_suffix('*').unwrap_or(pattern);
    if value.contains('*') {
        return Err("the value of a header can have a `*` only at its end");
    }
    Ok(HeaderCondition { name: name.to_ascii_lowercase(), value: value.to_owned(), is_prefix: value != pattern })
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_')
}

impl TryFrom<String> for HttpRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for HttpRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
