//! The SHA-256 digests by which a file or a module's folder is recognised.

use std::fs;
use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// A SHA-256 digest, in lower-case hex. It is safe to use in a path or a URL.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Sha256Digest(String);

impl Sha256Digest {
    /// Returns the digest of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    /// Returns the digest of the names and contents of the files below `folder`, and of the targets of its links.
    ///
    /// Times, permissions and empty folders do not count, so the result is the same on every platform. Nor does `.git`,
    /// so a clone that OpenTofu has made has the same digest as Bulkhead's own copy.
    pub fn of_folder(folder: &Path) -> io::Result<Self> {
        let mut listing = Sha256::new();
        let entries = WalkDir::new(folder).follow_root_links(false).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry?;
            let (kind, contents) = match entry.file_type() {
                file_type if file_type.is_dir() => continue,
                file_type if file_type.is_symlink() => {
                    ("link", with_slashes(&fs::read_link(entry.path())?).into_bytes())
                }
                _ => ("file", read_regular_file(entry.path())?),
            };
            let name = with_slashes(entry.path().strip_prefix(folder).unwrap_or(entry.path()));
            listing.update(format!("{kind} {} {name}\0", Self::of(contents)));
        }
        Ok(Self(hex::encode(listing.finalize())))
    }

    /// Parses a digest as OCI writes it, which is `sha256:HEX`.
    pub fn parse_oci(text: &str) -> Option<Self> {
        Self::try_from(text.strip_prefix("sha256:")?.to_owned()).ok()
    }

    /// Returns the digest as OCI writes it.
    pub fn to_oci(&self) -> String {
        format!("sha256:{self}")
    }

    /// Returns the digest in hex.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn read_regular_file(path: &Path) -> io::Result<Vec<u8>> {
    bulkhead_sys::files::refuse_special_file(path)?;
    fs::read(path)
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

impl TryFrom<String> for Sha256Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.len() != 64 || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err("a SHA-256 digest has 64 hexadecimal digits");
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl fmt::Display for Sha256Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
