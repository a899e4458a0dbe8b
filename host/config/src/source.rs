//! From the bytes of a file to its text, and from text to the language's strings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Source, Str};
use unicode_normalization::UnicodeNormalization;

use crate::limits;

/// Reads the file at `path`, which diagnostics will call `name`.
pub(crate) fn read(path: &Path, name: String) -> Result<Arc<Source>, Diagnostic> {
    match read_up_to(path, limits::FILE_BYTES) {
        Ok(bytes) => decode(bytes, name),
        Err(error) => Err(Diagnostic::error(format!("cannot read {name}: {error}"))),
    }
}

/// Reads one byte more than `limit` at most, so that the caller can tell that it was passed.
pub(crate) fn read_up_to(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Checks a file's size and encoding, and drops its byte order mark.
pub(crate) fn decode(mut bytes: Vec<u8>, name: String) -> Result<Arc<Source>, Diagnostic> {
    const HINT: &str = "save the file as UTF-8";
    if bytes.len() > limits::FILE_BYTES {
        let summary = format!("{name} is larger than the limit of {} MiB for one file", limits::FILE_BYTES >> 20);
        return Err(Diagnostic::error(summary).hint("split it into several files"));
    }
    let wide = match bytes[..] {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("UTF-32"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => {
            Some("UTF-16")
        }
        _ => None,
    };
    if let Some(encoding) = wide {
        return Err(Diagnostic::error(format!("{name} is encoded as {encoding}")).hint(HINT));
    }
    if bytes.starts_with("\u{feff}".as_bytes()) {
        bytes.drain(..'\u{feff}'.len_utf8());
    }
    match String::from_utf8(bytes) {
        Ok(text) => Ok(Arc::new(Source { name, text })),
        Err(error) => {
            // No span: the line might be a secret in a variable file.
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.iter().filter(|byte| **byte == b'\n').count() + 1;
            Err(Diagnostic::error(format!("{name}:{line} is not valid UTF-8")).hint(HINT))
        }
    }
}

/// `text` in Unicode's composed form (NFC), which every string of the language has.
pub(crate) fn normalize(text: &str) -> Str {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}
