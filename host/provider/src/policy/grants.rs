//! What the policy says about one provider, and the hints that name its settings.

use std::path::PathBuf;

use bulkhead_model::{Diagnostic, Span, codes};

use super::{Allow, Limit, Limits};

/// All that the policy says about one provider.
pub struct Grants {
    /// The provider's type name.
    pub name: String,
    /// Where its component comes from.
    pub origin: Origin,
    /// The digest that its component must have, if the policy pins one.
    pub sha256: Option<String>,
    /// What it may reach.
    pub allow: Allow,
    /// How much time and memory it may use.
    pub limits: Limits,
    /// The policy file, as the user would name it.
    pub(super) file: String,
    /// The provider's entry in the policy, if it has one.
    pub(super) entry: Option<Span>,
}

/// Where a provider's component comes from.
pub enum Origin {
    /// The component is part of the program.
    Bundled(&'static [u8]),
    /// The component is the file that `source` names.
    File {
        /// The absolute path of the file.
        path: PathBuf,
        /// The path as the policy writes it.
        written: String,
    },
}

impl Grants {
    /// The hint that gives the line which would grant or raise something.
    pub fn advice(&self, purpose: &str, line: &str) -> String {
        format!("to {purpose}, merge this into [providers.{}] in {}:\n{line}", self.name, self.file)
    }

    /// The hint for a denial: `item` would have to be in the list `allow.KEY`.
    pub fn allowing(&self, key: &str, item: &str) -> String {
        self.advice("allow it", &format!("allow.{key} = [{}]", toml::Value::from(item)))
    }

    /// The error for something that went past a limit, naming the limit and its setting.
    pub fn exceeded(&self, limit: Limit, what: &str) -> Diagnostic {
        let (key, amount) = self.limits.describe(limit);
        Diagnostic::error(format!("{what} is over the limit of {amount}")).hint(self.raising(key)).code(codes::LIMIT)
    }

    /// The hint that names the setting of a limit.
    pub fn raising(&self, key: &str) -> String {
        format!("the setting is `limits.{key}`, under [providers.{}] in {}", self.name, self.file)
    }

    /// Makes an error one about loading this provider.
    pub fn blame(&self, error: Diagnostic) -> Diagnostic {
        self.locate(error.subject(format_args!("provider {:?}", self.name)))
    }

    /// Points an error about this provider at its entry in the policy, if it has one.
    pub fn locate(&self, error: Diagnostic) -> Diagnostic {
        self.entry.iter().fold(error, Diagnostic::at)
    }
}
