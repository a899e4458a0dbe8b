//! Renders plans, state and diagnostics as text for people.
//!
//! Any text that came from a user, a state or a provider is escaped or made printable before it is used. So the only
//! control characters in the result are Bulkhead's own colours and line breaks.

pub mod denials;
mod diagnostics;
mod diff;
pub mod grants;
mod literals;
pub mod plan;
mod secrets;
mod source_structure;
pub mod state;
pub mod style;
pub mod text;

pub use self::diagnostics::{MAX_SNIPPETS, diagnostics, quoted_spans};
pub(crate) use self::diagnostics::{excerpt, path_prefix};
pub use self::secrets::Secrets;
