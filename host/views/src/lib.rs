//! Shows plans, state and diagnostics: [`render`] makes text for people, and [`json`] makes JSON for programs.
//!
//! Nothing in this crate does I/O. Each function returns what it made, and the caller prints it.

pub mod json;
mod output;
pub mod render;

pub use output::Output;
