//! A place outside the checkout where an author works, with `bulkhead` and a Rust toolchain on the PATH.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, ops};

use bulkhead_tests::{Finished, Project, required_path};

const BULKHEAD: &str = env!("CARGO_BIN_EXE_bulkhead");

pub(super) struct Desk {
    project: Project,
    target: PathBuf,
    /// All desks build in one folder, where Cargo tells packages apart only by name and age.
    _turn: File,
}

impl Desk {
    pub(super) fn new() -> Self {
        let target = Path::new(BULKHEAD).with_file_name("test-plugins");
        let turn = fs::create_dir_all(&target).and_then(|()| File::create(target.join("turn"))).expect("a folder");
        turn.lock().expect("a file that can be locked");
        Self { project: Project::new(BULKHEAD), target, _turn: turn }
    }

    /// Runs a script. It gets longer than other commands do, since the first build compiles every dependency.
    pub(super) fn shell(&self, script: &str) -> Finished {
        let mut command = self.command_under(&["timeout", "900", "bash", "-ec", script], "");
        let folders = [Path::new(BULKHEAD).with_file_name(""), required_path("BULKHEAD_TEST_RUST").join("bin")];
        let path = env::join_paths(folders.into_iter().chain(["/usr/bin", "/bin"].map(PathBuf::from)));
        let crates = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
        command.env("PATH", path.expect("plain folders")).env("CARGO_HOME", crates.expect("a home"));
        // The lock file of a new provider names only crates that the workspace has fetched.
        command.env("CARGO_NET_OFFLINE", "true").env("CARGO_TARGET_DIR", &self.target);
        command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
        let output = command.stdin(Stdio::null()).output().expect("a shell");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Finished { code: output.status.code(), stdout, stderr }
    }
}

impl ops::Deref for Desk {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}
