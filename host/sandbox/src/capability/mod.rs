//! What a guest can ask of the host: one module for each interface that it imports.

pub(crate) mod cache;
pub(crate) mod files;
pub(crate) mod http;
pub(crate) mod lock;
mod operation;
pub(crate) mod output;
pub(crate) mod protected;
pub(crate) mod tcp;

use bulkhead_model::Diagnostic;

use crate::bindings::types;
use crate::operation::{Fault, Guest};

/// Bytes in a name, key, path or note. The host keeps or quotes these, so they must be small.
const LONGEST_NAME: usize = 4096;

/// Why a host call failed. The guest gets the code and the message; the hint is for the user alone.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct HostError {
    pub(crate) code: &'static str,
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
}

impl HostError {
    pub(crate) fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None }
    }

    pub(crate) fn denied(message: impl Into<String>) -> Self {
        Self::new("denied", message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new("invalid", message)
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl From<Diagnostic> for HostError {
    fn from(error: Diagnostic) -> Self {
        Self { code: error.code.unwrap_or("io"), message: error.summary, hint: error.hint }
    }
}

/// Lets through a name of ordinary length, and ends a guest that passes any other.
pub(crate) fn short(what: &str, text: String) -> wasmtime::Result<String> {
    if text.len() > LONGEST_NAME {
        let summary = format!("the provider passed {what} of more than {LONGEST_NAME} bytes");
        return Err(Fault::from(Diagnostic::error(summary).code("limit")).into());
    }
    Ok(text)
}

impl types::Host for Guest {}
