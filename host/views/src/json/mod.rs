//! Plans, state, progress and diagnostics in Terraform's JSON formats. Nothing here does I/O.
//!
//! A shown plan or state holds sensitive values and marks them, as Terraform's does. Events and
//! diagnostics end up in logs, and hold none.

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

/// The version that Bulkhead gives in a state, for readers that insist on one of Terraform's.
const TERRAFORM_VERSION: &str = "1.5.7";

/// An object with those of the `optional` fields added that have a value.
fn with<const N: usize>(mut object: Json, optional: [(&str, Option<Json>); N]) -> Json {
    for (name, value) in optional {
        if let Some(value) = value {
            object[name] = value;
        }
    }
    object
}

/// An array, unless it would be empty.
fn unless_empty(items: impl IntoIterator<Item = Json>) -> Option<Json> {
    let items: Vec<_> = items.into_iter().collect();
    (!items.is_empty()).then(|| items.into())
}
