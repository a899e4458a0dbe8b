//! Sensitive settings of a `provider` block that turn up again in its objects, as default tags do.

use std::collections::HashSet;

use bulkhead_model::Value;
use bulkhead_model::schema::{Block, Presence};

/// The strings that the user has marked as sensitive in one `provider` block.
pub struct SensitiveSettings(HashSet<String>);

impl SensitiveSettings {
    /// Collects the marked strings in `config`, the value of a `provider` block.
    ///
    /// Attributes that the schema calls sensitive are credentials, and are left out. A password that happens to equal
    /// a name must not make that name sensitive.
    pub fn from_config(block: &Block, config: &Value) -> Self {
        let without_credentials = block.map_attributes(config, &|attribute, value| {
            if attribute.sensitive { attribute.absent() } else { value }
        });
        let mut strings = HashSet::new();
        collect_marked_strings(&without_credentials, false, &mut strings);
        Self(strings)
    }

    /// Returns `object` with a mark on each string in a computed attribute that equals one of the settings.
    pub fn mark(&self, block: &Block, object: Value) -> Value {
        if self.0.is_empty() {
            return object;
        }
        block.map_attributes(&object, &|attribute, value| match attribute.presence {
            Presence::Computed => self.mark_strings(&value),
            _ => value,
        })
    }

    fn mark_strings(&self, value: &Value) -> Value {
        let equals_a_setting = value.as_str().is_some_and(|text| self.0.contains(text));
        value.map_children(|_, child| self.mark_strings(child)).sensitive_if(equals_a_setting)
    }
}

fn collect_marked_strings(value: &Value, is_inside_mark: bool, strings: &mut HashSet<String>) {
    let is_marked = is_inside_mark || value.is_sensitive();
    if is_marked
        && let Some(text) = value.as_str()
        && !text.is_empty()
    {
        strings.insert(text.to_owned());
    }
    for (_, child) in value.children() {
        collect_marked_strings(child, is_marked, strings);
    }
}
