//! What a guest can ask of the host: one module for each interface that it imports.
//!
//! Each module implements its interface on [`StoreData`], with the check of its grant and its limits.

mod cache;
mod files;
mod go;
mod http;
mod lock;
mod operation;
mod tcp;
mod tls;

use bulkhead_model::{Diagnostic, codes};

pub(crate) use self::http::add_wasi_http_to_linker;
use crate::bindings::types;
use crate::error::Fault;
use crate::store::StoreData;

/// The maximum size of a name, key, path, pointer or note. The host keeps or quotes these, so they must be small.
const MAX_NAME_BYTES: usize = 4096;

/// Ends the guest if `text` is too long for a name. `what` says what the text is, such as "a path".
fn check_name_length(what: &str, text: &str) -> wasmtime::Result<()> {
    if text.len() > MAX_NAME_BYTES {
        let summary = format!("the provider passed {what} of more than {MAX_NAME_BYTES} bytes");
        return Err(Fault::from(Diagnostic::error(summary).code(codes::LIMIT)).into());
    }
    Ok(())
}

impl types::Host for StoreData {}
