//! Plans, state, progress and diagnostics in Terraform's JSON formats.
//!
//! The JSON of a plan or a state holds sensitive values and marks them, as Terraform's does. Events and
//! diagnostics end up in logs, so they hold no sensitive values.

mod change;
mod diagnostic;
pub mod events;
mod plan;
mod state;
mod value;

use serde_json::Value as Json;

pub use self::diagnostic::validation;
pub use self::plan::plan;
pub use self::state::state;
pub use self::value::described;

/// The Terraform version that Bulkhead reports, for the readers of these formats that insist on one.
pub const TERRAFORM_VERSION: &str = "1.5.7";

/// Sets the field `name` of `object` to an array or object, unless that is empty. Terraform leaves such fields out.
fn set_unless_empty(object: &mut Json, name: &str, collection: Json) {
    let is_empty = match &collection {
        Json::Array(elements) => elements.is_empty(),
        Json::Object(fields) => fields.is_empty(),
        _ => false,
    };
    if !is_empty {
        object[name] = collection;
    }
}
