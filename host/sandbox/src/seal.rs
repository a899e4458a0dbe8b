//! Keeps secrets out of the guest.

use bulkhead_model::schema::Block;
use bulkhead_model::{Path, Value};

/// A provider's configuration as its guests see it: each secret string is replaced by its pointer.
pub(crate) fn seal(block: &Block, config: &Value) -> Value {
    fn walk(value: &Value, path: &Path, inside_secret: bool) -> Value {
        let is_secret = inside_secret || value.is_sensitive();
        match value.peel() {
            Value::String(_) if is_secret => path.to_pointer().into(),
            bare => bare.map_children(|step, child| walk(child, &path.join(step), is_secret)),
        }
    }
    let bare = config.without_sensitivity();
    walk(
        &block.map_attributes(&bare, &|attribute, value| value.sensitive_if(attribute.secret)),
        &Path::default(),
        false,
    )
}
