//! Reads the entries of an audit log.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use bulkhead_model::encoding::{wide_encoding, without_byte_order_mark};
use bulkhead_model::{Diagnostic, Diagnostics, codes};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Entry, VERSION};

/// The length of the longest line that is read. Bulkhead writes none that is nearly as long.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// The part of a line of any version that tells what kind of line it is.
#[derive(Deserialize)]
struct LineHeader {
    version: u64,
    #[serde(rename = "id")]
    _id: IgnoredAny,
    outcome: Option<IgnoredAny>,
}

/// Calls `visit` with each entry of the log at `path`. Returns a warning for each line that was cut short.
pub fn read_log(path: &Path, mut visit: impl FnMut(Entry)) -> Result<Diagnostics, Diagnostic> {
    let name = path.display();
    let error = |summary: String| Diagnostic::error(summary).code(codes::AUDIT);
    let unreadable = |cause| error(format!("cannot read the audit log `{name}`: {cause}"));
    let mut reader = BufReader::new(File::open(path).map_err(unreadable)?);
    if let Some(encoding) = wide_encoding(reader.fill_buf().map_err(unreadable)?) {
        return Err(error(format!("the audit log `{name}` is {encoding}")).hint("save it as UTF-8"));
    }

    let mut warnings = Diagnostics::default();
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        match reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).map_err(unreadable)? as u64 {
            0 => break,
            MAX_LINE_BYTES => return Err(error(format!("{name}:{number}: the line is over the limit of 1 MiB"))),
            _ => {}
        }
        let line = String::from_utf8_lossy(&bytes);
        match parse_line(without_byte_order_mark(&line).trim()) {
            Ok(Some(entry)) => visit(entry),
            Ok(None) => {}
            Err(LineError::CutShort) => {
                warnings.push(Diagnostic::warning(format!("{name}:{number}: the line was cut short, and is skipped")));
            }
            Err(LineError::Invalid(problem)) => return Err(error(format!("{name}:{number}: {problem}"))),
        }
    }
    Ok(warnings)
}

enum LineError {
    /// The line is the start of one, which a full disk leaves behind. Its request was never sent.
    CutShort,
    Invalid(String),
}

/// Returns the entry on a line, or `None` if the line is blank or gives an outcome.
fn parse_line(line: &str) -> Result<Option<Entry>, LineError> {
    if line.is_empty() {
        return Ok(None);
    }
    // Serde's own messages quote values, and the file may be one with secrets that was named by mistake.
    let invalid = |error: serde_json::Error| {
        if error.is_eof() && line.starts_with("{\"v") {
            LineError::CutShort
        } else {
            LineError::Invalid("this is not a line of an audit log".to_owned())
        }
    };

    let header: LineHeader = serde_json::from_str(line).map_err(invalid)?;
    if header.version != VERSION {
        let problem = format!("the line has version {}, and this Bulkhead reads {VERSION}", header.version);
        return Err(LineError::Invalid(problem));
    }
    if header.outcome.is_some() {
        return Ok(None);
    }
    serde_json::from_str(line).map(Some).map_err(invalid)
}
