//! Judges an HTTP request against a provider's grants.
//!
//! [`Grants::judge_http`] is a pure function, and the only one that decides. The sandbox calls it for every request,
//! redirect and token call, whichever interface the provider uses.

mod path;
mod request;
mod rule;
#[cfg(test)]
mod tests;

use bulkhead_model::Diagnostic;

use self::path::RequestPath;
pub(super) use self::path::{is_plain_segment, split as split_path};
pub use self::request::{Header, HttpRequest, Login};
pub use self::rule::HttpRule;
use super::{ConfiguredEndpoints, Grants, merge_denials};

/// What the operation that makes a request is allowed to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// The operation may only read, as every operation of a plan does.
    Read,
    /// The operation is a create, an update or a delete.
    Change,
}

/// What the policy knows about the effect of a request that it allows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    /// The request only reads, because its method is GET, HEAD or OPTIONS. A server may not keep to that.
    SafeMethod,
    /// The request only reads, because it is a login, or in the list that a bundled provider brings.
    KnownRead,
    /// The request only reads, because this rule of the policy's `allow.http_read` says so.
    ListedRead(String),
    /// The request may change something.
    Change,
}

impl Grants {
    /// Decides whether the provider may send `request` from an operation with this `intent`. `configured` has the
    /// endpoints that the provider's block grants. A denial names every grant that is missing.
    pub fn judge_http(
        &self,
        configured: &ConfiguredEndpoints,
        request: &HttpRequest<'_>,
        intent: Intent,
    ) -> Result<Effect, Diagnostic> {
        let path = RequestPath::new(request.url.path());
        let overriding_part = request.find_override();
        let mut denials = Vec::new();

        if !self.grants_whole_endpoint(configured, request.endpoint) {
            if self.allow.http.is_empty() {
                denials.push(self.endpoint_denial(request.endpoint));
            } else if let Some(part) = &overriding_part {
                return Err(self.override_denial(request, part));
            } else if !self.allow.http.iter().any(|rule| rule.matches(request, &path)) {
                denials.push(self.rule_denial(request, &path));
            }
        }

        let effect = if overriding_part.is_some() { Effect::Change } else { self.effect_of(request, &path) };
        if effect == Effect::Change && intent == Intent::Read {
            denials.push(match &overriding_part {
                Some(part) => self.override_denial(request, part),
                None => self.read_only_denial(request, &path),
            });
        }
        merge_denials(denials).map(|()| effect)
    }

    fn effect_of(&self, request: &HttpRequest<'_>, path: &RequestPath) -> Effect {
        if request.has_safe_method() {
            return Effect::SafeMethod;
        }
        // An untrusted configuration chooses the URL of a token call, and could aim it at any action of the API.
        let is_login = request.login.is_some() && (!self.is_from_operator || looks_like_login(request, path));
        if is_login || self.bundled_reads.iter().any(|rule| rule.matches(request, path)) {
            return Effect::KnownRead;
        }
        match self.allow.http_read.iter().find(|rule| rule.matches(request, path)) {
            Some(rule) => Effect::ListedRead(rule.to_string()),
            None => Effect::Change,
        }
    }

    fn rule_denial(&self, request: &HttpRequest<'_>, path: &RequestPath) -> Diagnostic {
        let rule = narrowest_rule(request);
        let summary = format!("the policy does not grant {rule}");
        if path.may_climb() {
            return Self::denial(summary)
                .hint("a server could read this path as leading elsewhere, so no rule allows it");
        }
        let denial = self.denial_for_item(summary, "http", &rule);
        if path.is_plain() {
            return denial;
        }
        denial.detail("Servers disagree about the segments of this path, so a `*` does not match every one of them.")
    }

    fn read_only_denial(&self, request: &HttpRequest<'_>, path: &RequestPath) -> Diagnostic {
        let rule = narrowest_rule(request);
        let summary = format!("{rule} may change something, and only a create, an update or a delete may do that");
        if path.may_climb() {
            return Self::denial(summary);
        }
        self.denial_for_item(summary, "http_read", &rule)
            .detail("Allow it only if this request changes nothing, because every plan could then send it.")
    }

    fn override_denial(&self, request: &HttpRequest<'_>, part: &str) -> Diagnostic {
        Self::denial(format!("{} has {part}, which can make a server do something else", narrowest_rule(request)))
            .hint("only a create, an update or a delete may send that, and only to an endpoint under `allow.net`")
    }
}

/// Returns whether `request` goes where its kind of login usually does: to a token endpoint, or to the root of AWS STS.
fn looks_like_login(request: &HttpRequest<'_>, path: &RequestPath) -> bool {
    let last_segment = split_path(request.url.path()).last().map(str::to_ascii_lowercase);
    match last_segment {
        Some(segment) => path.is_plain() && segment.ends_with("token"),
        None => request.login == Some(Login::CallerIdentity),
    }
}

/// Returns the rule that matches only the method, the endpoint and the path of `request`.
fn narrowest_rule(request: &HttpRequest<'_>) -> String {
    format!("{} {}{}", request.method, request.endpoint, request.url.path().replace('*', "%2A"))
}
