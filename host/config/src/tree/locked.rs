//! Finds the modules that `init` has installed, and checks them against the lock file.

use bulkhead_model::{Diagnostic, Diagnostics, codes};
use bulkhead_packages::{LOCK_FILE_NAME, LockFile, LockedModule, Sha256Digest, without_secrets};

use super::remote::{RemoteCall, RemoteModules};

impl RemoteModules for LockFile {
    fn locate(&self, calls: &[RemoteCall]) -> Result<Vec<Option<String>>, Diagnostics> {
        let mut directories = Vec::new();
        let mut errors = Diagnostics::default();
        for call in calls {
            let locked = self.modules.get(&call.key);
            if let Some(locked) = locked
                && let Err(error) = call.check_locked(locked).and_then(|()| call.check_installed(locked))
            {
                errors.push(error.at(&call.span));
            }
            directories.push(locked.map(|locked| locked.directory.clone()));
        }
        if errors.is_empty() { Ok(directories) } else { Err(errors) }
    }
}

impl RemoteCall {
    /// Returns whether `locked` was chosen for the block's present `source`.
    pub fn has_source_of(&self, locked: &LockedModule) -> bool {
        locked.source == without_secrets(&self.source)
    }

    /// Fails unless `locked` fits the block's `source` and `version`.
    pub fn check_locked(&self, locked: &LockedModule) -> Result<(), Diagnostic> {
        let Self { key, constraint, .. } = self;
        if !self.has_source_of(locked) {
            let summary = format!("{LOCK_FILE_NAME} has another `source` for the module {key:?}");
            return Err(Diagnostic::error(summary).hint("run `bulkhead init`"));
        }
        match &locked.version {
            Some(version) if !constraint.allows(version) => {
                let summary = format!(
                    "{LOCK_FILE_NAME} has the module {key:?} at {version}, which does not meet \"{constraint}\""
                );
                Err(Diagnostic::error(summary).hint("run `bulkhead init -upgrade` to choose a version that does"))
            }
            _ => Ok(()),
        }
    }

    /// Fails unless the files in the package's folder are the `locked` ones.
    pub fn check_installed(&self, locked: &LockedModule) -> Result<(), Diagnostic> {
        let Self { key, package_dir, .. } = self;
        if !package_dir.exists() {
            return Err(Diagnostic::error(format!("the module {key:?} is not installed")).hint("run `bulkhead init`"));
        }
        let summary = match Sha256Digest::of_folder(package_dir) {
            Ok(digest) if digest == locked.sha256 => return Ok(()),
            Ok(_) => format!("the files in {} are not those that {LOCK_FILE_NAME} records", package_dir.display()),
            Err(error) => format!("cannot check the module {key:?}: {error}"),
        };
        Err(Diagnostic::error(summary)
            .hint("run `bulkhead init` to install it again; to edit a module, copy it and give `source` its path")
            .code(codes::DIGEST))
    }
}
