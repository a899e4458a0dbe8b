//! Tests of the configuration language, through the crate's public interface.

mod declarations;
mod decoding;
mod differential;
mod evaluation;
mod files;
mod limits;
mod support;
mod syntax;
mod variables;
