//! What a guest can ask of the host: one module for each interface that it imports.

mod cache;
mod files;
pub(crate) mod http;
mod lock;
mod operation;
mod tcp;
mod tls;

use bulkhead_model::{Diagnostic, codes};

use crate::bindings::types;
use crate::error::Fault;
use crate::store::StoreData;

/// Bytes in a name, key, path or note. The host keeps or quotes these, so they must be small.
const LONGEST_NAME: usize = 4096;

/// Lets through a name of ordinary length, and ends a guest that passes any other.
pub(crate) fn short(what: &str, text: String) -> wasmtime::Result<String> {
    if text.len() > LONGEST_NAME {
        let summary = format!("the provider passed {what} of more than {LONGEST_NAME} bytes");
        return Err(Fault::from(Diagnostic::error(summary).code(codes::LIMIT)).into());
    }
    Ok(text)
}

impl types::Host for StoreData {}
