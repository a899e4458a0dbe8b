//! Tests of the configuration language, through the crate's public interface.

mod declarations;
mod decoding;
mod differential;
mod evaluation;
mod files;
mod functions;
mod json;
mod limits;
mod overrides;
mod random;
mod support;
mod syntax;
mod variables;
