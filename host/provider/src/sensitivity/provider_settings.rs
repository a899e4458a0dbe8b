//! Sensitive settings of a `provider` block that turn up again in its objects, as default tags do.

use std::collections::HashSet;

use bulkhead_model::Value;
use bulkhead_model::schema::{Block, Presence};

/// The strings that the user has marked in one `provider` block.
pub struct SensitiveSettings(HashSet<String>);

impl SensitiveSettings {
    /// Credentials are left out: a password that happens to be a name must not make that name sensitive.
    pub fn of(block: &Block, config: &Value) -> Self {
        fn collect(value: &Value, is_inside_mark: bool, found: &mut HashSet<String>) {
            let is_marked = is_inside_mark || value.is_sensitive();
            found.extend(value.as_str().filter(|text| is_marked && !text.is_empty()).map(str::to_owned));
            value.children().for_each(|(_, child)| collect(child, is_marked, found));
        }
        let settings = block.map_attributes(config, &|it, value| if it.sensitive { it.absent() } else { value });
        let mut found = HashSet::new();
        collect(&settings, false, &mut found);
        Self(found)
    }

    /// `object` with a mark on each of those strings that its provider has computed.
    pub fn mark(&self, block: &Block, object: Value) -> Value {
        if self.0.is_empty() {
            return object;
        }
        block.map_attributes(&object, &|it, value| match it.presence {
            Presence::Computed => self.mark_strings(&value),
            _ => value,
        })
    }

    fn mark_strings(&self, value: &Value) -> Value {
        let is_repeat = value.as_str().is_some_and(|text| self.0.contains(text));
        value.map_children(|_, child| self.mark_strings(child)).sensitive_if(is_repeat)
    }
}
