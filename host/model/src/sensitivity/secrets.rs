//! Takes the secrets out of a `provider` block before the provider sees it.
//!
//! A provider gets a JSON Pointer, such as `/token`, in place of each string of a `secret` attribute. It passes that
//! pointer to the host, which puts the real string into a request.

use crate::schema::Block;
use crate::{Path, Value};

impl Block {
    /// Returns a provider's `config` as the provider sees it: with no sensitive marks, and with each secret string
    /// replaced by its JSON Pointer.
    #[doc(hidden)]
    pub fn seal(&self, config: &Value) -> Value {
        // The marks are reused to say which parts are secret, so the user's own marks have to go first.
        let unmarked = config.without_sensitivity();
        let secrets_marked = self.map_attributes(&unmarked, &|attribute, value| value.sensitive_if(attribute.secret));
        replace_marked_strings(&secrets_marked, &Path::default(), false)
    }
}

/// Replaces each marked string in `value`, which is at `path`, by its JSON Pointer, and removes all marks.
fn replace_marked_strings(value: &Value, path: &Path, is_parent_marked: bool) -> Value {
    let is_marked = is_parent_marked || value.is_sensitive();
    match value.peel() {
        Value::String(_) if is_marked => path.to_pointer().into(),
        other => other.map_children(|step, child| replace_marked_strings(child, &path.join(step), is_marked)),
    }
}
