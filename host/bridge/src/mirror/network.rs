//! Writes a network mirror, which is a folder of static files for any HTTPS server to serve.
//!
//! Each provider has a folder `HOST/NAMESPACE/NAME`. In it, `index.json` lists the versions, and `VERSION.json` lists
//! the archive of each platform.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use bulkhead_model::Diagnostic;
use bulkhead_packages::{Sha256Digest, replace_file};
use bulkhead_sys::files::create_and_lock_dir;
use serde_json::{Map, Value as Json, json};

use super::NAMESPACE;
use super::package::{Change, Package, platform, write_error};

/// A network mirror that this process has locked, so that no other writes to it.
pub struct NetworkMirror {
    providers_dir: PathBuf,
    _lock: File,
}

impl NetworkMirror {
    /// Creates the mirror at `root` unless it exists, and locks it.
    pub fn open(root: &Path) -> Result<Self, Diagnostic> {
        let providers_dir = root.join(NAMESPACE);
        let lock = create_and_lock_dir(&providers_dir).map_err(|error| write_error(root, error))?;
        Ok(Self { providers_dir, _lock: lock })
    }

    /// Returns what [`Self::publish`] would change.
    pub fn compare(&self, package: &Package, zip: &[u8]) -> Change {
        match fs::read(self.providers_dir.join(&package.name).join(archive_name(package))) {
            Ok(published) if published == zip => Change::None,
            Ok(_) => Change::Replaced,
            Err(_) => Change::Added,
        }
    }

    /// Adds the archive of `package` for this platform. Other versions and platforms stay.
    pub fn publish(&self, package: &Package, zip: &[u8]) -> Result<(), Diagnostic> {
        let dir = self.providers_dir.join(&package.name);
        let archive = json!({ "url": archive_name(package), "hashes": [format!("zh:{}", Sha256Digest::of(zip))] });
        // Each file is in place before the one that leads to it.
        let write = || {
            fs::create_dir_all(&dir)?;
            replace_file(&dir.join(archive_name(package)), zip)?;
            add_to_list(&dir.join(format!("{}.json", package.version)), "archives", platform(), archive)?;
            add_to_list(&dir.join("index.json"), "versions", package.version.to_string(), json!({}))
        };
        write().map_err(|error| write_error(&dir, error))
    }
}

fn archive_name(package: &Package) -> String {
    format!("{}_{}_{}.zip", package.program_file_name(), package.version, platform())
}

/// Sets `key` in the object `list` of the JSON `file`, which is created if it does not exist.
fn add_to_list(file: &Path, list: &str, key: String, value: Json) -> io::Result<()> {
    let mut document: Map<String, Json> = match fs::read(file) {
        Ok(text) => serde_json::from_slice(&text)?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Map::new(),
        Err(error) => return Err(error),
    };
    let entries = document.entry(list).or_insert(json!({})).as_object_mut();
    entries.ok_or_else(|| io::Error::other(format!("{} is not a mirror's list", file.display())))?.insert(key, value);
    replace_file(file, &serde_json::to_vec_pretty(&document)?)
}
