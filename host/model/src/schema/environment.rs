//! Reads an attribute that the configuration leaves unset from the environment variables that its schema names.

use std::collections::BTreeMap;

use super::Attribute;
use crate::{Diagnostic, Value};

#[doc(hidden)]
impl Attribute {
    /// Returns the name and the text of each of the attribute's environment variables that is set in `env` and not
    /// empty, in order of precedence.
    pub fn variables_in<'a>(
        &'a self,
        env: &'a BTreeMap<String, String>,
    ) -> impl Iterator<Item = (&'a String, &'a String)> {
        self.env.iter().filter_map(|name| env.get_key_value(name)).filter(|(_, text)| !text.is_empty())
    }

    /// Converts the `text` of the environment variable called `name` to the attribute's type.
    pub fn parse_variable(&self, name: &str, text: &str) -> Result<Value, Diagnostic> {
        let converted = Value::from(text).convert(&self.ty);
        converted.map_err(|mismatch| Diagnostic::error(format!("{name} is invalid: {mismatch}")))
    }
}
