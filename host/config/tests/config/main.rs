//! Tests of the configuration language, through the crate's public interface.

mod declarations;
mod decoding;
mod differential;
mod evaluation;
mod files;
mod json;
mod functions;
mod limits;
mod random;
mod overrides;
mod support;
mod syntax;
mod variables;
