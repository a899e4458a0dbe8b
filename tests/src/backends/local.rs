//! A state file outside any project, so that several can share it as they would a server.

use std::fs::{self, File};
use std::path::PathBuf;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use tempfile::TempDir;

use super::{Expiry, Place};
use crate::Relay;

/// A place for the `local` backend.
pub struct LocalPlace(TempDir);

impl LocalPlace {
    /// The state file's path with this suffix, such as `.journal`.
    pub fn path(&self, suffix: &str) -> PathBuf {
        self.0.path().join(format!("terraform.tfstate{suffix}"))
    }
}

impl Place for LocalPlace {
    fn fresh() -> Self {
        Self(TempDir::new().expect("a temporary directory"))
    }

    fn block(&self) -> String {
        format!("backend \"local\" {{\n  path = {:?}\n  workspace_dir = {:?}\n}}", self.path(""), self.path(".d"))
    }

    fn expiry(&self) -> Expiry {
        Expiry::WithHolder
    }

    fn relay(&self) -> Option<&Relay> {
        None
    }

    fn is_locked(&self) -> bool {
        let Ok(file) = File::open(self.path("")) else { return false };
        let mut lock = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
        fcntl(&file, FcntlArg::F_OFD_GETLK(&mut lock)).expect("a file that can be locked");
        i32::from(lock.l_type) != libc::F_UNLCK
    }

    fn stored(&self) -> Option<Vec<u8>> {
        fs::read(self.path("")).ok().filter(|state| !state.is_empty())
    }

    fn store(&self, state: Option<&[u8]>) {
        let path = self.path("");
        state.map_or_else(|| fs::remove_file(&path), |state| fs::write(&path, state)).expect("a writable state file");
    }

    /// Permissions would not stop root, but a directory in the journal's place stops everyone.
    fn set_failing(&self, is_failing: bool) {
        let (journal, aside) = (self.path(".journal"), self.path(".aside"));
        let done = if is_failing {
            fs::rename(&journal, &aside).and_then(|()| fs::create_dir(&journal))
        } else {
            fs::remove_dir(&journal).and_then(|()| fs::rename(&aside, &journal))
        };
        done.expect("a journal, since a change is under way");
    }
}
