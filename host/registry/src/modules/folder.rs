//! Changes the project's folder of modules in a way that can be undone until the whole `init` has succeeded.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use bulkhead_model::{Diagnostic, codes};
use bulkhead_packages::replace_file;
use bulkhead_sys::files::create_and_lock_dir;
use parking_lot::Mutex;
use serde_json::{Value as Json, json};

/// The subfolder for packages that are being unpacked, and for those that they have replaced. No module has this name.
const PARTIAL_FOLDER: &str = ".bulkhead-partial";

/// `.terraform/modules`, locked against any other `init`. Dropping this puts back whatever it has replaced.
pub(super) struct ModulesFolder {
    path: PathBuf,
    next_scratch_number: AtomicUsize,
    /// Each package that has been put in place, and where the one that it replaced is kept.
    replaced: Mutex<Vec<(PathBuf, PathBuf)>>,
    _lock: File,
}

impl ModulesFolder {
    /// Creates the folder unless it exists, waits for its lock, and removes what a killed run has left.
    pub(super) fn open(path: &Path) -> Result<Self, Diagnostic> {
        let open = || {
            let lock = create_and_lock_dir(path)?;
            // This removes a symbolic link of that name too, and does not follow it.
            fs::remove_dir_all(path.join(PARTIAL_FOLDER)).ok();
            fs::create_dir(path.join(PARTIAL_FOLDER))?;
            Ok(lock)
        };
        let lock = open().map_err(|error| write_error(path, &error))?;
        Ok(Self {
            path: path.to_owned(),
            next_scratch_number: AtomicUsize::new(0),
            replaced: Mutex::default(),
            _lock: lock,
        })
    }

    /// Returns a new empty folder, in which to unpack a package.
    pub(super) fn scratch_folder(&self) -> Result<PathBuf, Diagnostic> {
        let path = self.unused_path();
        fs::create_dir(&path).map_err(|error| write_error(&self.path, &error))?;
        Ok(path)
    }

    fn unused_path(&self) -> PathBuf {
        self.path.join(PARTIAL_FOLDER).join(self.next_scratch_number.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// Moves an `unpacked` package to `package_dir`, and sets aside whatever was there.
    pub(super) fn put_in_place(&self, unpacked: &Path, package_dir: &Path) -> Result<(), Diagnostic> {
        let backup = self.unused_path();
        match fs::rename(package_dir, &backup) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(write_error(package_dir, &error)),
            _ => self.replaced.lock().push((package_dir.to_owned(), backup)),
        }
        fs::rename(unpacked, package_dir).map_err(|error| write_error(package_dir, &error))
    }

    /// Keeps the new packages, and records their `entries` in the list by which OpenTofu and Terraform know that they
    /// need not download them.
    pub(super) fn keep(self, mut entries: BTreeMap<String, Json>) -> Result<(), Diagnostic> {
        let file = self.path.join("modules.json");
        let old_text =
            if file.is_symlink() || !file.is_file() { Vec::new() } else { fs::read(&file).unwrap_or_default() };
        let old: Json = serde_json::from_slice(&old_text).unwrap_or_default();
        for entry in old["Modules"].as_array().into_iter().flatten() {
            entries.entry(entry["Key"].as_str().unwrap_or_default().to_owned()).or_insert_with(|| entry.clone());
        }
        let new = json!({ "Modules": Vec::from_iter(entries.into_values()) });
        if new != old {
            replace_file(&file, new.to_string().as_bytes()).map_err(|error| write_error(&file, &error))?;
        }
        self.replaced.lock().clear();
        Ok(())
    }
}

impl Drop for ModulesFolder {
    /// If a step fails here, the package does not match the lock file. Then no command loads it, and `init` repairs it.
    fn drop(&mut self) {
        for (package_dir, backup) in self.replaced.get_mut().drain(..) {
            fs::remove_dir_all(&package_dir).ok();
            fs::rename(backup, package_dir).ok();
        }
        fs::remove_dir_all(self.path.join(PARTIAL_FOLDER)).ok();
    }
}

fn write_error(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write {}: {error}", path.display())).code(codes::IO)
}
