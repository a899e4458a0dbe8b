//! Reads the backend that is recorded in a plan which Terraform or OpenTofu has saved.
//!
//! Such a plan is a zip archive. Its file `tfplan` is a protocol buffer, with the backend's settings in MessagePack.
//! The messages here have only the fields that are needed.

use std::fs;
use std::io::{Cursor, Read};
use std::path::Path;

use bulkhead_model::{Diagnostic, printable};
use prost::Message;
use zip::ZipArchive;

use super::data_dir::{BackendConfig, Settings, without_unset};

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
    config: Option<DynamicValue>,
    #[prost(string, tag = "3")]
    workspace: String,
}

#[derive(Message)]
struct DynamicValue {
    #[prost(bytes = "vec", tag = "1")]
    msgpack: Vec<u8>,
}

/// Returns the backend and the workspace that the plan at `path` was made for.
pub(super) fn read_backend(path: &Path) -> Result<(BackendConfig, String), Diagnostic> {
    let unusable = |reason: &str| {
        Diagnostic::error(printable(&format!("cannot tell which state the plan {} is for: {reason}", path.display())))
    };
    let archive = fs::read(path).map_err(|error| unusable(&error.to_string()))?;
    let Some(plan) = unzip(&archive, "tfplan") else {
        let error = unusable("it is encrypted, damaged or not a saved plan");
        return Err(error.hint("apply an encrypted plan without `bulkhead exec`"));
    };
    decode_backend(&plan).ok_or_else(|| unusable("it names no backend"))
}

/// Returns the backend and the workspace in the contents of a `tfplan` file.
fn decode_backend(tfplan: &[u8]) -> Option<(BackendConfig, String)> {
    let plan = Plan::decode(tfplan).ok()?;
    let Backend { kind, config, workspace } = plan.backend?;
    let settings: Option<Settings> = rmp_serde::from_slice(&config?.msgpack).ok()?;
    Some((BackendConfig { kind, config: without_unset(settings.unwrap_or_default()) }, workspace))
}

/// Returns the contents of one file in a zip archive, unless the archive is damaged or the file is too large.
fn unzip(archive: &[u8], name: &str) -> Option<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(archive)).ok()?;
    let file = archive.by_name(name).ok()?;
    let mut contents = Vec::new();
    let length = file.take(MAX_PLAN_BYTES as u64 + 1).read_to_end(&mut contents).ok()?;
    if length <= MAX_PLAN_BYTES { Some(contents) } else { None }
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
