//! Adds a provider's `source` to a policy, and keeps every other byte of its text.

use bulkhead_model::{Diagnostic, Source};
use bulkhead_packages::ProviderLocation;

use super::Policy;

impl Policy {
    /// Returns this policy with the provider `name` taken from `location`, and the text of that policy.
    #[doc(hidden)]
    pub fn with_source(self, name: &str, location: &ProviderLocation) -> Result<(Self, String), Diagnostic> {
        let source = location.to_string();
        let line = format!("source = {}", toml::Value::from(source.as_str()));
        let table = self.file.providers.get_key_value(name);
        match table.and_then(|(_, table)| table.source.as_ref()) {
            Some(existing) if *existing == source => return Ok((self.clone(), self.source.text.clone())),
            Some(_) => {
                let error = Diagnostic::error(format!("{} has another `source` for {name:?}", self.source.name));
                return Err(error.hint("to replace it, remove that line first"));
            }
            None => {}
        }

        let old_text = &self.source.text;
        let newline = if old_text.contains("\r\n") { "\r\n" } else { "\n" };
        let terminated = if old_text.is_empty() || old_text.ends_with('\n') {
            old_text.clone()
        } else {
            format!("{old_text}{newline}")
        };
        let gap = if old_text.is_empty() { "" } else { newline };
        let mut candidates = vec![format!("{terminated}{gap}[providers.{name}]{newline}{line}{newline}")];
        if let Some((key, _)) = table
            && let Some(line_length) = terminated[key.span().end..].find('\n')
        {
            let (header, rest) = terminated.split_at(key.span().end + line_length + 1);
            candidates.push(format!("{header}{line}{newline}{rest}"));
        }

        // TOML has many ways to write a table, so the parser decides which edit has had the right effect.
        for text in candidates {
            let edited = Source { name: self.source.name.clone(), text: text.clone() };
            if let Ok(policy) = Self::parse(&self.project, &self.path, edited, self.is_operator_policy)
                && policy.file.providers.get(name).is_some_and(|table| table.source.as_ref() == Some(&source))
            {
                return Ok((policy.with_lock(self.lock), text));
            }
        }
        Err(Diagnostic::error(format!("cannot edit the table of {name:?} in {}", self.source.name))
            .hint(format!("add this to it yourself, and run `bulkhead init`:\n{line}")))
    }
}
