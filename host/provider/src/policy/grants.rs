//! What the policy says about one provider, and the errors and hints that name its settings.

use std::path::PathBuf;

use bulkhead_model::{Diagnostic, Span, codes};

use super::{Allow, ConfiguredEndpoints, Download, Endpoint, HttpRule, Limit, Limits};

/// Everything that the policy says about one provider.
pub struct Grants {
    /// The provider's type name.
    pub name: String,
    /// Where the provider's component comes from.
    pub origin: ComponentOrigin,
    /// The digest that the component must have, if the policy pins one.
    pub sha256: Option<String>,
    /// What the provider may reach.
    pub allow: Allow,
    /// How much time and memory the provider may use.
    pub limits: Limits,
    /// The requests that a bundled provider knows to change nothing. They hold under any policy.
    pub(super) bundled_reads: Vec<HttpRule>,
    /// Whether the policy is an operator's.
    pub(super) is_from_operator: bool,
    /// The name of the policy file, as the user would write it.
    pub(super) policy_file: String,
    /// The position of the provider's table in the policy, if it has one.
    pub(super) table_span: Option<Span>,
}

/// Where a provider's component comes from.
pub enum ComponentOrigin {
    /// The component is built into the program.
    Bundled(&'static [u8]),
    /// The component is the file that `source` names in the policy.
    File {
        /// The absolute path of the file.
        path: PathBuf,
        /// The path as the policy writes it.
        source: String,
    },
    /// The component is one that `init` downloads or builds.
    Downloaded(Box<Download>),
}

impl Grants {
    /// Returns whether the provider may send anything at all to `endpoint`. `configured` has the endpoints that the
    /// provider's block grants.
    pub fn grants_whole_endpoint(&self, configured: &ConfiguredEndpoints, endpoint: &Endpoint) -> bool {
        configured.grant(endpoint) || self.allow.net.iter().any(|pattern| pattern.matches(endpoint))
    }

    /// Returns whether the provider may send at least some requests to `endpoint`.
    pub fn grants_part_of_endpoint(&self, configured: &ConfiguredEndpoints, endpoint: &Endpoint) -> bool {
        let mut ruled_endpoints = self.allow.http.iter().filter_map(HttpRule::endpoints);
        self.grants_whole_endpoint(configured, endpoint) || ruled_endpoints.any(|pattern| pattern.matches(endpoint))
    }

    /// Returns the denial for an endpoint that the provider may not reach at all.
    pub fn endpoint_denial(&self, endpoint: &Endpoint) -> Diagnostic {
        self.denial_for_item(format!("the policy does not grant {endpoint}"), "net", &endpoint.to_string())
    }

    /// Returns a denial that no line of policy would lift.
    pub(super) fn denial(summary: String) -> Diagnostic {
        Diagnostic::error(summary).code(codes::DENIED)
    }

    /// Returns a denial that adding `line` to the provider's table would lift.
    pub fn denial_for_line(&self, summary: impl Into<String>, line: &str) -> Diagnostic {
        Self::denial(summary.into()).hint(self.hint_to_allow(line)).missing_grant(["providers", &self.name], line)
    }

    /// Returns a denial that adding `item` to the list `allow.KEY` would lift.
    pub fn denial_for_item(&self, summary: impl Into<String>, key: &str, item: &str) -> Diagnostic {
        self.denial_for_line(summary, &format!("allow.{key} = [{}]", toml::Value::from(item)))
    }

    /// Returns the hint that tells the user to add `line` to the provider's table.
    pub fn hint_to_allow(&self, line: &str) -> String {
        format!("to allow it, merge this into [providers.{}] in {}:\n{line}", self.name, self.policy_file)
    }

    /// Returns the hint that tells the user where to raise the limit `limits.KEY`.
    pub fn hint_to_raise_limit(&self, key: &str) -> String {
        format!("the setting is `limits.{key}`, under [providers.{}] in {}", self.name, self.policy_file)
    }

    /// Returns the error that says that `what` is over a limit, with the limit's amount and its setting.
    pub fn limit_exceeded(&self, limit: Limit, what: &str) -> Diagnostic {
        let amount = self.limits.format_amount(limit);
        Diagnostic::error(format!("{what} is over the limit of {amount}"))
            .hint(self.hint_to_raise_limit(limit.key()))
            .code(codes::LIMIT)
    }

    /// Makes this provider the subject of `error`, and points the error at its table in the policy, if it has one.
    pub fn with_provider_subject(&self, error: Diagnostic) -> Diagnostic {
        let error = error.subject(format_args!("provider {:?}", self.name));
        match &self.table_span {
            Some(span) => error.at(span),
            None => error,
        }
    }
}

/// Fails with the first of `denials`, if there is one. It gets the missing grants of them all, so that the user can
/// add those at once.
pub fn merge_denials(denials: impl IntoIterator<Item = Diagnostic>) -> Result<(), Diagnostic> {
    let mut denials = denials.into_iter();
    let Some(mut first) = denials.next() else { return Ok(()) };
    for other in denials {
        // No line of policy would allow the request, so none is suggested.
        if first.missing_grants.is_empty() {
            break;
        }
        if other.missing_grants.is_empty() {
            return Err(other);
        }
        for grant in other.missing_grants {
            first.hint.get_or_insert_default().extend(["\n", &grant.line]);
            first.missing_grants.push(grant);
        }
    }
    Err(first)
}
