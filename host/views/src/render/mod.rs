//! From plans, state and diagnostics to text. Nothing here does I/O.
//!
//! Whatever came from a user, a state or a provider is escaped or made printable on its way in, so
//! the only control characters in the result are our own colours and line breaks.

mod diagnostics;
mod diff;
mod literals;
pub mod plan;
mod secrets;
pub mod state;
pub mod style;
pub mod text;

pub(crate) use self::diagnostics::excerpt;
pub use self::diagnostics::{MAX_SNIPPETS, diagnostics, quoted_spans};
pub use self::secrets::Secrets;
