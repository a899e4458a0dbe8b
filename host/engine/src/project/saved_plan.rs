//! The backend that is recorded in a plan which Terraform or OpenTofu has saved.
//!
//! A plan is a zip archive. Its `tfplan` is a protocol buffer, with the backend's settings in MessagePack.

use std::fs;
use std::io::Read;
use std::path::Path;

use bulkhead_model::{Diagnostic, printable};
use flate2::bufread::DeflateDecoder;
use prost::Message;

use super::remembered::{Chosen, only_set};

const LARGEST: usize = 1 << 30;

#[derive(Message)]
struct Plan {
    #[prost(message, optional, tag = "13")]
    backend: Option<Backend>,
}

#[derive(Message)]
struct Backend {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(message, optional, tag = "2")]
    config: Option<Encoded>,
    #[prost(string, tag = "3")]
    workspace: String,
}

#[derive(Message)]
struct Encoded {
    #[prost(bytes = "vec", tag = "1")]
    msgpack: Vec<u8>,
}

/// The backend and the workspace that the plan was made for.
pub(super) fn backend(path: &Path) -> Result<(Chosen, String), Diagnostic> {
    let unusable = |why: &str| {
        Diagnostic::error(printable(&format!("cannot tell which state the plan {} is for: {why}", path.display())))
    };
    let archive = fs::read(path).map_err(|error| unusable(&error.to_string()))?;
    let plan = member(&archive, b"tfplan").ok_or_else(|| {
        unusable("it is encrypted, damaged or not a saved plan").hint("apply an encrypted plan without `bulkhead exec`")
    })?;
    let read = || {
        let Backend { kind, config, workspace } = Plan::decode(&plan[..]).ok()?.backend?;
        let config: Option<_> = rmp_serde::from_slice(&config?.msgpack).ok()?;
        Some((Chosen { kind, config: only_set(config.unwrap_or_default()) }, workspace))
    };
    read().ok_or_else(|| unusable("it names no backend"))
}

/// The contents of one deflated file in a zip archive. The zip crate would bring several others, for this alone.
fn member(archive: &[u8], name: &[u8]) -> Option<Vec<u8>> {
    let bytes = |at: usize, length: usize| archive.get(at..at.checked_add(length)?);
    let number = |at, length| Some(bytes(at, length)?.iter().rfold(0, |sum, byte| sum << 8 | usize::from(*byte)));
    let end = archive.windows(4).rposition(|signature| signature == b"PK\x05\x06")?;
    let mut entry = number(end + 16, 4)?;
    while bytes(entry, 4)? == b"PK\x01\x02" {
        let name_length = number(entry + 28, 2)?;
        if bytes(entry + 46, name_length)? == name {
            let header = number(entry + 42, 4)?;
            let start = header + 30 + number(header + 26, 2)? + number(header + 28, 2)?;
            let (packed, mut plain) = (bytes(start, number(entry + 20, 4)?)?, Vec::new());
            let length = DeflateDecoder::new(packed).take(LARGEST as u64 + 1).read_to_end(&mut plain).ok()?;
            return (length <= LARGEST).then_some(plain);
        }
        entry += 46 + name_length + number(entry + 30, 2)? + number(entry + 32, 2)?;
    }
    None
}
