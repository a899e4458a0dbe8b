//! Native code kept between runs. An entry is the code followed by a digest of it and of its key.
//!
//! Whoever can write an entry can run code in the host, so the folder must be the user's alone.
//! The cache only saves time: whatever goes wrong with it, the component is compiled again.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

/// The place of one component in the cache.
pub(crate) struct Entry {
    folder: PathBuf,
    key: String,
}

impl Entry {
    /// Finds the entry for the component with this digest, unless `folder` cannot be trusted.
    pub(crate) fn new(folder: &Path, engine: &Engine, sha256: &str) -> Option<Self> {
        if let Err(error) = make_private(folder) {
            tracing::warn!(folder = %folder.display(), %error, "not using the compile cache");
            return None;
        }
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        Some(Self { folder: folder.to_owned(), key: format!("{sha256}-{:016x}", settings.finish()) })
    }

    pub(crate) fn load(&self, engine: &Engine) -> Option<Component> {
        let bytes = fs::read(self.folder.join(&self.key)).ok()?;
        let (code, digest) = bytes.split_last_chunk()?;
        if self.digest(code) != *digest {
            tracing::warn!(key = self.key, "rebuilding a damaged entry of the compile cache");
            return None;
        }
        // SAFETY: only this user can write the folder, and the digest shows that these bytes are
        // what `store` wrote for this component and engine.
        #[allow(unsafe_code)]
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    pub(crate) fn store(&self, component: &Component) {
        let write = || -> wasmtime::Result<()> {
            let code = component.serialize()?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&code)?;
            file.write_all(&self.digest(&code))?;
            file.persist(self.folder.join(&self.key))?;
            Ok(())
        };
        if let Err(error) = write() {
            tracing::warn!(%error, "cannot write to the compile cache");
        }
    }

    fn digest(&self, code: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(&self.key).chain_update(code).finalize().into()
    }
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let metadata = fs::metadata(folder)?;
    if metadata.uid() != nix::unistd::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can write to it"));
    }
    Ok(())
}
