//! From plans, state and diagnostics to text. Nothing here does I/O.
//!
//! Whatever came from a user, a state or a provider is escaped or made printable on its way in, so
//! the only control characters in the result are our own colours and line breaks.

mod diagnostics;
mod diff;
mod literals;
pub(crate) mod plan;
mod secrets;
pub(crate) mod state;
pub(crate) mod style;
pub(crate) mod text;

pub(crate) use self::diagnostics::{MAX_SNIPPETS, diagnostics, excerpt, quoted_spans};
pub(crate) use self::secrets::Secrets;
