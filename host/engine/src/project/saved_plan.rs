//! The backend that is recorded in a plan which Terraform or OpenTofu has saved.
//!
//! A plan is a zip archive. Its `tfplan` is a protocol buffer, with the backend's settings in MessagePack.

use std::fs;
use std::io::{Cursor, Read};
use std::path::Path;

use bulkhead_model::{Diagnostic, printable};
use prost::Message;
use zip::ZipArchive;

use super::remembered::{Chosen, only_set};

const MAX_PLAN_BYTES: usize = 1 << 30;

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
    let plan = unzip(&archive, "tfplan").ok_or_else(|| {
        unusable("it is encrypted, damaged or not a saved plan").hint("apply an encrypted plan without `bulkhead exec`")
    })?;
    let read = || {
        let Backend { kind, config, workspace } = Plan::decode(&plan[..]).ok()?.backend?;
        let config: Option<_> = rmp_serde::from_slice(&config?.msgpack).ok()?;
        Some((Chosen { kind, config: only_set(config.unwrap_or_default()) }, workspace))
    };
    read().ok_or_else(|| unusable("it names no backend"))
}

/// The contents of one file in a zip archive, unless the archive is damaged or the file is too large.
fn unzip(archive: &[u8], name: &str) -> Option<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(archive)).ok()?;
    let file = archive.by_name(name).ok()?;
    let mut contents = Vec::new();
    let length = file.take(MAX_PLAN_BYTES as u64 + 1).read_to_end(&mut contents).ok()?;
    (length <= MAX_PLAN_BYTES).then_some(contents)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::write::SimpleFileOptions;
    use zip::{CompressionMethod, ZipWriter};

    use super::*;

    fn archive(compression: CompressionMethod) -> Vec<u8> {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        writer.start_file("tfplan", SimpleFileOptions::default().compression_method(compression)).unwrap();
        writer.write_all(b"bucket-a").unwrap();
        writer.finish().unwrap().into_inner()
    }

    #[test]
    fn a_file_is_read_whether_or_not_it_is_compressed() {
        for compression in [CompressionMethod::Stored, CompressionMethod::Deflated] {
            assert_eq!(unzip(&archive(compression), "tfplan").unwrap(), b"bucket-a");
        }
    }

    #[test]
    fn a_damaged_file_does_not_name_another_state() {
        let mut damaged = archive(CompressionMethod::Stored);
        let start = damaged.windows(8).position(|bytes| bytes == b"bucket-a").unwrap();
        damaged[start + 7] = b'b';
        assert_eq!(unzip(&damaged, "tfplan"), None);
    }
}
