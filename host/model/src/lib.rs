//! The data model that every other part of Bulkhead shares: values, types, schemas, addresses and
//! diagnostics, and the pure functions that plan a change and check what a provider returns.
//!
//! Nothing here does I/O.
//!
//! The modules form layers, and none uses a layer that comes later in this list:
//!
//! 1. `number`, `path`, `address`, `diagnostic` and the other modules that need no values.
//! 2. `types` and `value`, and then `convert` and `json`, which convert and encode values.
//! 3. `schema`, in which a provider describes its resources.
//! 4. `sensitivity`, which decides which parts of a value are sensitive.
//! 5. `block_json`, `plan`, `check` and `lifecycle`, which read, plan and check whole objects.
//!
//! This crate is not a public API, but `bulkhead-sandbox` exports some of its types, and those must
//! stay compatible. `#[doc(hidden)]` exempts an item from that promise. It is on the methods that only
//! Bulkhead needs, and on those whose signatures name a type of the `bigdecimal` crate.

mod address;
mod block_json;
pub mod check;
pub mod codes;
mod convert;
mod diagnostic;
pub mod encoding;
pub mod file_names;
mod json;
pub mod lifecycle;
mod mismatch;
mod number;
mod path;
pub mod plan;
mod provider_source;
pub mod schema;
pub mod secret_files;
mod sensitivity;
mod target;
mod text;
mod types;
mod value;

pub use address::{AddressError, InstanceAddr, InstanceKey, Mode, ModuleAddr, ProviderAddr, ResourceAddr};
pub use diagnostic::{Diagnostic, Diagnostics, MissingGrant, Severity, Source, Span};
pub use json::Encoded;
pub use mismatch::Mismatch;
pub use number::{Number, NumberError};
pub use path::{Path, Step};
pub use provider_source::{ProviderSource, is_provider_name};
pub use target::Target;
pub use text::{printable, shell_word};
pub use types::Type;
pub use value::{Fields, Value};

/// An immutable string that is cheap to clone.
pub type Str = std::sync::Arc<str>;
