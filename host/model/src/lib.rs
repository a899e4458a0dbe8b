//! The vocabulary that every other part of Bulkhead shares: values, types, schemas, addresses and
//! diagnostics, and the pure functions that plan a change and check a provider's answers.
//!
//! Nothing here does I/O.
//!
//! This crate is no API for others, but `bulkhead-sandbox` exports some of its types, and those must
//! stay compatible. `#[doc(hidden)]` keeps out of that promise what only Bulkhead needs of them, and
//! whatever names a type of bigdecimal.

mod address;
pub mod check;
pub mod codes;
mod convert;
mod diagnostic;
pub mod encoding;
pub mod file_names;
mod json;
pub mod lifecycle;
mod number;
mod path;
pub mod plan;
mod provider_source;
pub mod schema;
mod sensitive;
mod set_order;
mod target;
mod types;
mod value;

pub use address::{AddressError, InstanceAddr, InstanceKey, Mode, ModuleAddr, ProviderAddr, ResourceAddr};
pub use diagnostic::{Diagnostic, Diagnostics, Severity, Source, Span, printable, shell_word};
pub use json::Encoded;
pub use number::{Number, NumberError};
pub use path::{Mismatch, Path, Step};
pub use provider_source::{ProviderSource, is_provider_name};
pub use target::Target;
pub use types::Type;
pub use value::{Fields, Value};

/// Immutable text that is cheap to clone.
pub type Str = std::sync::Arc<str>;
