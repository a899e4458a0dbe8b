//! Reads a JSON object as the value of a block, with the sensitive marks that the block's schema declares.

use serde_json::Value as Json;

use crate::schema::Block;
use crate::{Mismatch, Value};

impl Block {
    /// Reads a JSON object as a value of this block, and marks its sensitive attributes.
    ///
    /// Whatever the JSON leaves out gets the value that it would have if a `.tf` file left it out: an attribute
    /// is null, and a collection of nested blocks is empty. Fails if the JSON does not fit the block's type.
    pub fn read(&self, json: &Json) -> Result<Value, Mismatch> {
        let object = Value::from_json(json, self.ty())?;
        let completed =
            self.map_attributes(&object, &|attribute, value| if value.is_null() { attribute.absent() } else { value });
        Ok(self.mark_sensitive(&completed))
    }

    /// Reads those attributes of an object that fit this block, and treats all others as unset.
    ///
    /// This is for an object that was stored under another schema version. It is how the attributes that the host
    /// keeps for the provider, such as `timeouts`, survive an upgrade.
    #[doc(hidden)]
    pub fn read_leniently(&self, json: &Json) -> Value {
        let object = self.build_object(|name, attribute| {
            Value::from_json(&json[&**name], &attribute.ty).unwrap_or_else(|_| attribute.absent())
        });
        self.mark_sensitive(&object)
    }
}
