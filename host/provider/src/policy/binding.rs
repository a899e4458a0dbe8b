//! *Bindings*, the entries of `allow.send`, which say which endpoints may get a credential.
//!
//! A configuration chooses where its provider connects. With two endpoints granted, an untrusted configuration could
//! send the token of one to the other.

use bulkhead_model::{Diagnostic, codes};

use super::{Endpoint, Grants, HttpRule};

/// The start of a credential's name, if the credential is one of the policy's secret variables.
pub const VARIABLE_PREFIX: &str = "var.";

impl Grants {
    /// Returns whether the policy names the endpoints that may get this `credential`.
    pub fn is_bound(&self, credential: &str) -> bool {
        self.allow.send.contains_key(credential)
    }

    /// Checks that `endpoint` may get this `credential`, which is an environment variable or `var.NAME`.
    pub fn judge_credential(&self, credential: &str, endpoint: &Endpoint) -> Result<(), Diagnostic> {
        let summary = match self.allow.send.get(credential) {
            Some(patterns) if patterns.iter().any(|pattern| pattern.matches(endpoint)) => return Ok(()),
            Some(_) => format!("the policy does not let {credential} be sent to {endpoint}"),
            None if !self.is_from_operator || self.has_one_endpoint() => return Ok(()),
            None => format!("the policy grants several endpoints, and does not say which may get {credential}"),
        };
        let detail = format!("Allow it only if {credential} is meant for {endpoint}.");
        Err(self.binding_denial(summary, credential, endpoint).detail(detail))
    }

    /// Returns a denial that binding `credential` to `endpoint` would lift.
    pub fn binding_denial(&self, summary: String, credential: &str, endpoint: &Endpoint) -> Diagnostic {
        self.denial_for_line(summary, &binding_line(credential, &endpoint.to_string()))
    }

    /// Returns whether all of the provider's network grants are for the same single endpoint.
    fn has_one_endpoint(&self) -> bool {
        let mut patterns = self.allow.net.iter().chain(self.allow.http.iter().filter_map(HttpRule::endpoints));
        let Some(first) = patterns.next() else { return true };
        !first.has_wildcard() && patterns.all(|other| other == first)
    }

    /// Checks that each binding names a granted environment variable, or one of the `secret_variables`. Any other name
    /// is a misspelling, which would leave the real credential unbound.
    pub(super) fn check_bindings(&self, secret_variables: &[String]) -> Result<(), Diagnostic> {
        let mut known = self.allow.env.clone();
        known.extend(secret_variables.iter().map(|name| format!("{VARIABLE_PREFIX}{name}")));
        let Some(unknown) = self.allow.send.keys().find(|name| !known.contains(name)) else { return Ok(()) };

        let error = Diagnostic::error(format!("`allow.send` names {unknown:?}, which the policy does not grant"))
            .hint("name a variable from `allow.env`, or write \"var.NAME\" for one from `secret` under [variables]")
            .suggest(unknown, known.iter().map(String::as_str));
        Err(self.with_provider_subject(error.code(codes::POLICY)))
    }
}

/// Returns the line of policy that binds `credential` to `endpoint`.
pub(crate) fn binding_line(credential: &str, endpoint: &str) -> String {
    let binding = toml::Table::from_iter([(credential.to_owned(), vec![endpoint].into())]);
    format!("allow.send = {}", toml::Value::Table(binding))
}
