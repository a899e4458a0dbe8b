//! The cache that keeps native code between runs. An entry is the code followed by a digest of it and of its key.
//!
//! Whoever can write an entry can run code in the host, so the folder must be the user's alone.
//! The cache only saves time: whatever goes wrong with it, the component is compiled again.
//!
//! An entry's modification time says when it was last used. Storing an entry evicts those that are long unused,
//! so a run that compiles nothing does not list the folder.

use std::fs::{self, DirEntry, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bulkhead_sys::permissions::ensure_private_folder;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

/// The time for which an entry stays after its last use.
const MAX_UNUSED_TIME: Duration = Duration::from_hours(30 * 24);

/// The entry for one component, which need not exist yet.
pub(super) struct CacheEntry {
    folder: PathBuf,
    /// The name of the entry's file: the digest of the component, and a hash of the engine's settings.
    key: String,
}

impl CacheEntry {
    /// Finds the entry for the component with this digest, unless `folder` cannot be trusted.
    pub(super) fn new(folder: &Path, engine: &Engine, sha256: &str) -> Option<Self> {
        if let Err(error) = ensure_private_folder(folder) {
            tracing::warn!(folder = %folder.display(), %error, "not using the compile cache");
            return None;
        }
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        Some(Self { folder: folder.to_owned(), key: format!("{sha256}-{:016x}", settings.finish()) })
    }

    /// Returns the cached component, unless the entry is missing or damaged.
    pub(super) fn load(&self, engine: &Engine) -> Option<Component> {
        let path = self.folder.join(&self.key);
        let bytes = fs::read(&path).ok()?;
        let (code, digest) = bytes.split_last_chunk()?;
        if self.digest(code) != *digest {
            tracing::warn!(key = self.key, "rebuilding a damaged entry of the compile cache");
            return None;
        }
        // This fails in a cache that is mounted read-only, where nothing is evicted either.
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        // SAFETY: only this user can write the folder, and the digest shows that these bytes are
        // what `store` wrote for this component and engine.
        #[allow(unsafe_code)]
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    /// Writes the entry, and evicts the entries that are long unused. A failure is only logged.
    pub(super) fn store(&self, component: &Component) {
        if let Err(error) = self.write(component) {
            tracing::warn!(%error, "cannot write to the compile cache");
        }
        if let Err(error) = evict_unused_entries(&self.folder) {
            tracing::warn!(%error, "cannot remove old entries from the compile cache");
        }
    }

    fn write(&self, component: &Component) -> wasmtime::Result<()> {
        let code = component.serialize()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&code)?;
        file.write_all(&self.digest(&code))?;
        file.persist(self.folder.join(&self.key))?;
        Ok(())
    }

    fn digest(&self, code: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(&self.key).chain_update(code).finalize().into()
    }
}

fn evict_unused_entries(folder: &Path) -> io::Result<()> {
    for file in fs::read_dir(folder)? {
        match evict_if_unused(&file?) {
            // Another process has evicted the entry first.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            result => result?,
        }
    }
    Ok(())
}

fn evict_if_unused(file: &DirEntry) -> io::Result<()> {
    // An embedder chooses the folder, and may keep other files in it.
    if !file.file_name().to_str().is_some_and(is_key) {
        return Ok(());
    }
    let last_use = file.metadata()?.modified()?;
    if last_use.elapsed().is_ok_and(|unused_time| unused_time > MAX_UNUSED_TIME) {
        fs::remove_file(file.path())?;
    }
    Ok(())
}

/// Returns whether a file's name has the form that [`CacheEntry::new`] gives to a key.
fn is_key(name: &str) -> bool {
    let is_hex = |text: &str, length: usize| text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.split_once('-').is_some_and(|(component, settings)| is_hex(component, 64) && is_hex(settings, 16))
}
