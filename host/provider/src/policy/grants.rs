//! What the policy says about one provider, and the errors and hints that name its settings.

use std::path::PathBuf;

use bulkhead_model::{Diagnostic, Span, codes};

use super::{Allow, Limit, Limits};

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
}

impl Grants {
    /// Returns the hint for a denial that adding `line` to the provider's table would lift.
    pub fn hint_to_allow(&self, line: &str) -> String {
        format!("to allow it, merge this into [providers.{}] in {}:\n{line}", self.name, self.policy_file)
    }

    /// Returns the hint for a denial that adding `item` to the list `allow.KEY` would lift.
    pub fn hint_to_allow_item(&self, key: &str, item: &str) -> String {
        self.hint_to_allow(&format!("allow.{key} = [{}]", toml::Value::from(item)))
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
