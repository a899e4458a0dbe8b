//! The lines of the journal, whose format docs/internals/journal.md describes.
//!
//! The journal is a log of the changes that the state file does not have yet. Each line is one commit: a checksum, a
//! space, and JSON. A line names the state that it follows, so lines can be stored as separate objects, and a stray
//! line is never applied to the wrong state.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Entry, State};

const JOURNAL_VERSION: u64 = 1;
/// The number of hex digits of the JSON's SHA-256 that start a line.
const CHECKSUM_LENGTH: usize = 16;

/// One commit of the journal.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JournalLine {
    version: u64,
    /// The lineage of the state that the entries follow.
    pub(crate) lineage: String,
    /// The serial of the state that the entries follow.
    pub(crate) serial: u64,
    /// The SHA-256 of the text of that state. It is set only on a *fold line*, which is appended just before that state
    /// is written. If the write happened, the state has the changes of all earlier lines, except for the unsettled
    /// creates, which are the entries of the fold line.
    #[serde(rename = "fold", default, skip_serializing_if = "Option::is_none")]
    pub(crate) fold_digest: Option<String>,
    pub(crate) entries: Vec<Entry>,
}

/// The one field that a line has in every version of the format.
#[derive(Deserialize)]
struct Header {
    version: u64,
}

impl JournalLine {
    /// Returns a line whose `entries` follow `state`.
    pub(crate) fn new(state: &State, fold_digest: Option<String>, entries: Vec<Entry>) -> Self {
        Self { version: JOURNAL_VERSION, lineage: state.lineage.clone(), serial: state.serial, fold_digest, entries }
    }

    /// Returns whether the line names the lineage and the serial of `state`.
    pub(crate) fn follows(&self, state: &State) -> bool {
        self.lineage == state.lineage && self.serial == state.serial
    }

    pub(crate) fn is_fold(&self) -> bool {
        self.fold_digest.is_some()
    }

    /// Returns the line as it is stored, with its checksum and its newline.
    pub(crate) fn encode(&self) -> Bytes {
        let mut json = serde_json::to_vec(self).expect("every key is a string, and a Vec accepts any write");
        // Attributes keep the layout that they were read with, line breaks included. Replacing those is safe, because
        // JSON has no line break inside a string.
        for byte in &mut json {
            if matches!(byte, b'\n' | b'\r') {
                *byte = b' ';
            }
        }
        let digest = sha256_hex(&json);
        let checksum = &digest.as_bytes()[..CHECKSUM_LENGTH];
        [checksum, b" ", &json, b"\n"].concat().into()
    }

    /// Decodes a whole journal, [except for a torn last line](without_torn_line). An error describes the damage.
    pub(crate) fn decode_all(journal: &[u8]) -> Result<Vec<Self>, String> {
        let lines = split_lines(without_torn_line(journal));
        lines.enumerate().map(|(index, line)| Self::decode(line, index + 1)).collect()
    }

    fn decode(line: &[u8], line_number: usize) -> Result<Self, String> {
        let Some(json) = verified_json(line) else { return Err(format!("line {line_number} is damaged")) };
        let invalid = |error| format!("line {line_number} is invalid: {error}");
        let Header { version } = serde_json::from_slice(json).map_err(invalid)?;
        if version != JOURNAL_VERSION {
            return Err(format!(
                "it has version {version}, and this Bulkhead reads {JOURNAL_VERSION}; \
                 run `bulkhead plan` once with the release that wrote it"
            ));
        }
        serde_json::from_slice(json).map_err(invalid)
    }
}

/// Splits a journal into lines, each of which keeps its newline.
fn split_lines(journal: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    journal.split_inclusive(|byte| *byte == b'\n')
}

/// Returns the JSON of `line`, if the line is complete and its checksum matches.
fn verified_json(line: &[u8]) -> Option<&[u8]> {
    let line = line.strip_suffix(b"\n")?;
    let (checksum, rest) = line.split_at_checked(CHECKSUM_LENGTH)?;
    let json = rest.strip_prefix(b" ")?;
    if sha256_hex(json).as_bytes().starts_with(checksum) { Some(json) } else { None }
}

/// Returns whether `line` is complete and its checksum matches.
pub(crate) fn is_intact(line: &[u8]) -> bool {
    verified_json(line).is_some()
}

/// Returns `journal` without its last line if that line is *torn*, which means that it was only partly written.
///
/// A crash leaves a line with no newline, and a power cut may leave a line with a run of zeros. The write of such a
/// line never succeeded, so nothing depends on it. Any other last line stays, because a run has acted on it. A torn
/// line that follows a damaged line also stays, since it is not clear what happened to that journal.
pub(crate) fn without_torn_line(journal: &[u8]) -> &[u8] {
    let Some(last_line) = split_lines(journal).next_back() else { return journal };
    let is_torn = !last_line.ends_with(b"\n") || last_line.contains(&0);
    let earlier_lines = &journal[..journal.len() - last_line.len()];
    if is_torn && split_lines(earlier_lines).all(is_intact) { earlier_lines } else { journal }
}

pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
