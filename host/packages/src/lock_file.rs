//! `bulkhead.lock`, which records the exact providers and modules that `init` has chosen for a project.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use bulkhead_model::encoding::without_byte_order_mark;
use bulkhead_model::{Diagnostic, Source, Span, codes};
use bulkhead_sys::files::open_regular_file;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::digest::Sha256Digest;
use crate::version::Version;

/// The name of the lock file, which is beside the root module's `.tf` files.
pub const LOCK_FILE_NAME: &str = "bulkhead.lock";

const FORMAT_VERSION: u64 = 1;
const MAX_BYTES: u64 = 16 << 20;
const HEADER: &str = "# `bulkhead init` writes this file. Commit it, so that everyone runs the same code.\n";
const REPAIR_HINT: &str = "restore the file from version control, or delete it and run `bulkhead init` to choose anew";

/// The contents of a lock file. The default locks nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LockFile {
    /// The downloaded providers, by their type names.
    pub providers: BTreeMap<String, LockedProvider>,
    /// The downloaded modules, by the labels of the `module` blocks that lead to each, with dots between them.
    pub modules: BTreeMap<String, LockedModule>,
}

/// One version of a provider.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedProvider {
    /// The place that it came from.
    pub source: String,
    /// The version that its tag names.
    pub version: Version,
    /// The digest of the component.
    pub sha256: Sha256Digest,
    /// The fingerprint of the key that signed it. This is a record for reviewers: only the policy says whom to trust.
    pub signer: Option<Sha256Digest>,
    /// What the component was built from, if it is a Go provider that was built from its source.
    pub build: Option<GoBuild>,
}

/// All that decides the bytes of a Go provider's component.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GoBuild {
    /// The commit that the version's tag led to.
    pub commit: Commit,
    /// The version of Go, such as `go1.26.3`.
    pub go: String,
    /// The version of the runtime that Bulkhead links a Go provider with.
    pub runtime: String,
}

/// The files of one `module` block.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedModule {
    /// The block's `source`, without any secret.
    pub source: String,
    /// The version, if the module is from a registry.
    pub version: Option<Version>,
    /// The commit, if the files are from a Git repository.
    pub commit: Option<Commit>,
    /// The module's folder within the repository or the archive, unless it is at the top.
    #[serde(default, skip_serializing_if = "String::is_empty", deserialize_with = "deserialize_subdirectory")]
    pub directory: String,
    /// The digest of all files in the repository or the archive.
    pub sha256: Sha256Digest,
}

/// The full ID of a Git commit.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Commit(String);

#[derive(Deserialize)]
struct VersionHeader {
    version: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    version: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    providers: BTreeMap<String, LockedProvider>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    modules: BTreeMap<String, LockedModule>,
}

impl LockFile {
    /// Reads the lock file of the `project`. A project that has none locks nothing.
    pub fn read(project: &Path) -> Result<Self, Diagnostic> {
        match read_text(&project.join(LOCK_FILE_NAME)) {
            Ok(text) => Self::parse(without_byte_order_mark(&text)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(unreadable(error)),
        }
    }

    /// Parses a lock file. The version is checked first, so that a newer file is not refused for its unknown keys.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        if text.lines().any(|line| line.starts_with("<<<<<<<")) {
            return Err(unreadable("it has a merge conflict").hint("keep either side, and then run `bulkhead init`"));
        }
        let VersionHeader { version } = parse_toml(text)?;
        if version != FORMAT_VERSION {
            let cause = format!("it has version {version}, and this Bulkhead reads {FORMAT_VERSION}");
            return Err(unreadable(cause).hint("upgrade Bulkhead"));
        }
        let Document { providers, modules, .. } = parse_toml(text)?;
        Ok(Self { providers, modules })
    }

    /// Returns the text of the file, which is the same on every platform.
    pub fn to_text(&self) -> String {
        let document =
            Document { version: FORMAT_VERSION, providers: self.providers.clone(), modules: self.modules.clone() };
        format!("{HEADER}{}", toml::to_string(&document).expect("the document has only strings and tables"))
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    // Errors quote the file, so a link could make them show any secret on the machine.
    if path.is_symlink() {
        return Err(io::Error::other("it is a symbolic link"));
    }
    let mut file = open_regular_file(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(io::Error::other("it is over the limit of 16 MiB"));
    }
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    Ok(text)
}

fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, Diagnostic> {
    toml::from_str(text).map_err(|error| {
        let source = Arc::new(Source { name: LOCK_FILE_NAME.into(), text: text.to_owned() });
        unreadable(error.message().trim()).at(&Span { source, range: error.span().unwrap_or_default() })
    })
}

fn unreadable(cause: impl fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("cannot read {LOCK_FILE_NAME}: {cause}")).hint(REPAIR_HINT).code(codes::INVALID)
}

fn deserialize_subdirectory<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let directory = String::deserialize(deserializer)?;
    if directory.split(['/', '\\']).any(|segment| matches!(segment, "" | ".." | ".git")) {
        return Err(serde::de::Error::custom("a module's `directory` must be below the top of its files"));
    }
    Ok(directory)
}

impl TryFrom<String> for Commit {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if !matches!(text.len(), 40 | 64) || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err("a commit has 40 or 64 hexadecimal digits");
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
