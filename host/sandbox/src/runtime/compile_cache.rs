//! The cache that keeps native code between runs. An entry is the code followed by a checksum of it and its key.
//!
//! Whoever can write an entry can run code in the host, so the folder must be the user's alone.
//! The cache only saves time: whatever goes wrong with it, the component is compiled again.
//!
//! An entry's modification time says when it was last used. Storing an entry evicts those that are long unused,
//! so a run that compiles nothing does not list the folder.

use std::fs::{self, DirEntry, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bulkhead_sys::permissions::ensure_private_folder;
use wasmtime::Engine;
use wasmtime::component::Component;

/// The time for which an entry stays after its last use.
const MAX_UNUSED_TIME: Duration = Duration::from_hours(30 * 24);

/// The size from which an entry is mapped and not copied.
/// A Go provider has about 100 MB of code, and runs little of it.
const MIN_MAPPED_BYTES: u64 = 32 << 20;

/// The version of an entry's layout. It is a part of the key, so that releases which share a cache keep their entries.
const LAYOUT_VERSION: u8 = 2;

/// The entry for one component, which need not exist yet.
pub(super) struct CacheEntry {
    folder: PathBuf,
    /// The name of the entry's file: the digest of the component, and a hash of the engine's settings.
    key: String,
    /// The lock that keeps other processes from compiling the same component meanwhile.
    claim: Option<File>,
}

impl CacheEntry {
    /// Finds the entry for the component with this digest, unless `folder` cannot be trusted.
    pub(super) fn new(folder: &Path, engine: &Engine, sha256: &str) -> Option<Self> {
        if let Err(error) = ensure_private_folder(folder) {
            tracing::warn!(folder = %folder.display(), %error, "not using the compile cache");
            return None;
        }
        let mut settings = DefaultHasher::new();
        (LAYOUT_VERSION, engine.precompile_compatibility_hash()).hash(&mut settings);
        Some(Self { folder: folder.to_owned(), key: format!("{sha256}-{:016x}", settings.finish()), claim: None })
    }

    /// Returns the cached component, after a wait for any other process that is compiling it. If the result is `None`,
    /// other processes wait in turn until this entry is dropped.
    pub(super) fn load_or_claim(&mut self, engine: &Engine) -> Option<Component> {
        let path = self.folder.join(&self.key);
        if !path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            // The lock is on the entry's own file, which is empty until the compiled entry takes its place.
            let file = File::options().create(true).append(true).open(&path);
            self.claim = file.ok().filter(|file| file.lock().is_ok());
        }
        self.load(engine)
    }

    /// Returns the cached component, unless the entry is missing or damaged.
    #[allow(unsafe_code)]
    fn load(&self, engine: &Engine) -> Option<Component> {
        let path = self.folder.join(&self.key);
        let file = File::open(&path).ok()?;
        let code_length = file.metadata().ok()?.len().checked_sub(size_of::<u32>() as u64)?;
        if !self.is_intact(&file, code_length).ok()? {
            tracing::warn!(key = self.key, "rebuilding a damaged entry of the compile cache");
            return None;
        }
        // This fails in a cache that is mounted read-only, where nothing is evicted either.
        let _ = file.set_modified(SystemTime::now());

        // Mapping fails in a folder that is mounted `noexec`.
        if code_length >= MIN_MAPPED_BYTES
            // SAFETY: only this user can write the folder, the checksum shows that the file is what `store` wrote
            // for this component and engine, and an entry is replaced but never changed.
            && let Ok(component) = unsafe { Component::deserialize_file(engine, &path) }
        {
            return Some(component);
        }
        let bytes = fs::read(&path).ok()?;
        // SAFETY: the same holds as above.
        unsafe { Component::deserialize(engine, bytes.get(..code_length as usize)?) }.ok()
    }

    /// Returns whether the checksum that follows the code in `file` is right.
    fn is_intact(&self, mut file: &File, code_length: u64) -> io::Result<bool> {
        let mut checksum = self.start_checksum();
        let mut code = BufReader::with_capacity(128 << 10, file.take(code_length));
        while let chunk @ [_, ..] = code.fill_buf()? {
            checksum.update(chunk);
            let length = chunk.len();
            code.consume(length);
        }
        let mut stored = [0; size_of::<u32>()];
        file.read_exact(&mut stored)?;
        Ok(stored == checksum.finalize().to_le_bytes())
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
        let mut checksum = self.start_checksum();
        checksum.update(&code);
        file.write_all(&checksum.finalize().to_le_bytes())?;
        file.persist(self.folder.join(&self.key))?;
        Ok(())
    }

    /// The checksum has to detect only damage, since whoever can write an entry could compute any digest too.
    fn start_checksum(&self) -> crc32fast::Hasher {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(self.key.as_bytes());
        checksum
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
