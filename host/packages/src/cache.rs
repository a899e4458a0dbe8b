//! The downloads that all of a user's projects share.
//!
//! | Folder | Contents |
//! |---|---|
//! | `components` | Each provider's component, named by its digest |
//! | `receipts` | A [`Receipt`] for each source and version that a component came from |
//! | `modules` | The archive of each module |
//! | `partial` | Work in progress |
//!
//! A file is written in `partial` and then renamed, so concurrent runs need no lock, and a kill leaves no part of a
//! file where it would be used. Whatever is read is checked, and `init` downloads a damaged file again.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use bulkhead_model::{Diagnostic, codes};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::digest::Sha256Digest;
use crate::lock_file::LockedProvider;
use crate::signature::SignedManifest;

const RECEIPT_VERSION: u64 = 1;
/// The age at which work in progress must have been left by a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The folder of downloads, which need not exist yet.
#[derive(Debug, Clone)]
pub struct Cache {
    root: PathBuf,
}

/// The proof that `init` got a component from a certain source, under a certain version.
///
/// A lock file is no such proof, since a change can edit it. It could then name any component in the cache, and have it
/// run with another provider's grants.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    version: u64,
    /// The component's manifest and signatures, if it came from a registry.
    pub signed_manifest: Option<SignedManifest>,
}

impl Receipt {
    /// Returns a receipt in the current format.
    pub fn new(signed_manifest: Option<SignedManifest>) -> Self {
        Self { version: RECEIPT_VERSION, signed_manifest }
    }
}

impl Cache {
    /// Returns the cache of the user who runs this process.
    pub fn of_user() -> Result<Self, Diagnostic> {
        match bulkhead_sys::folders::user_cache() {
            Some(folder) => Ok(Self { root: folder.join("downloads") }),
            None => Err(Diagnostic::error("there is no folder for downloads").hint("set HOME or XDG_CACHE_HOME")),
        }
    }

    /// Returns the folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the place of the component with this digest.
    pub fn component_path(&self, sha256: &Sha256Digest) -> PathBuf {
        self.root.join(format!("components/{sha256}.wasm"))
    }

    /// Returns the place of a module's archive. `identity` must say both where it came from and what it holds.
    pub fn module_path(&self, identity: &str) -> PathBuf {
        self.root.join("modules").join(Sha256Digest::of(identity).as_str())
    }

    /// Returns the receipt of a provider. One that is damaged, or is from another release, counts as missing.
    pub fn receipt(&self, provider: &LockedProvider) -> Option<Receipt> {
        let receipt: Receipt = serde_json::from_slice(&fs::read(self.receipt_path(provider)).ok()?).ok()?;
        if receipt.version == RECEIPT_VERSION { Some(receipt) } else { None }
    }

    /// Stores the receipt of a provider whose component has been stored.
    pub fn store_receipt(&self, provider: &LockedProvider, receipt: &Receipt) -> Result<(), Diagnostic> {
        let json = serde_json::to_vec(receipt).expect("a receipt has only strings and numbers");
        self.store(&self.receipt_path(provider), |file| fs::write(file, json))
    }

    fn receipt_path(&self, provider: &LockedProvider) -> PathBuf {
        let LockedProvider { source, version, sha256, .. } = provider;
        let commit = provider.build.as_ref().map(|build| build.commit.to_string()).unwrap_or_default();
        let key = Sha256Digest::of(format!("{sha256} {version} {commit} {source}"));
        self.root.join(format!("receipts/{key}.json"))
    }

    /// Stores a file at `path` in the cache. `write` must create the file at the temporary path that it is given.
    pub fn store(&self, path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), Diagnostic> {
        let scratch = self.scratch_folder()?;
        let temporary = scratch.path().join("file");
        write(&temporary)
            .and_then(|()| fs::create_dir_all(path.parent().unwrap_or(&self.root)))
            .and_then(|()| fs::rename(&temporary, path))
            .map_err(|error| self.write_error(&error))
    }

    /// Returns a new folder for work in progress, which is removed when it is dropped.
    pub fn scratch_folder(&self) -> Result<TempDir, Diagnostic> {
        let partial = self.root.join("partial");
        // Modules and providers may be private, so other users of the machine cannot enter the folder.
        bulkhead_sys::permissions::ensure_private_folder(&self.root)
            .and_then(|()| fs::create_dir_all(&partial))
            .and_then(|()| TempDir::new_in(&partial))
            .map_err(|error| self.write_error(&error))
    }

    /// Removes what killed runs have left in progress. What cannot be removed only takes up space.
    pub fn remove_abandoned(&self) {
        for entry in self.root.join("partial").read_dir().into_iter().flatten().flatten() {
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
    }

    /// Returns the error for a failed write to the cache.
    pub fn write_error(&self, error: &io::Error) -> Diagnostic {
        Diagnostic::error(format!("cannot write to {}: {error}", self.root.display()))
            .hint("set XDG_CACHE_HOME to keep downloads in another folder")
            .code(codes::IO)
    }
}
