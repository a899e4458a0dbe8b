//! Real OpenTofu and Terraform, with Bulkhead's providers in a mirror beside the Go ones.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, UNIX_EPOCH};

use tempfile::TempDir;

use crate::project::run;
use crate::{Finished, Project, required_path};

/// A program that starts providers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    /// `tofu`.
    OpenTofu,
    /// `terraform`.
    Terraform,
}

impl Tool {
    /// Its executable.
    pub fn path(self) -> PathBuf {
        required_path(match self {
            Self::OpenTofu => "BULKHEAD_TEST_TOFU",
            Self::Terraform => "BULKHEAD_TEST_TERRAFORM",
        })
    }
}

impl Project {
    /// Writes `providers.tf`, which takes these providers from Bulkhead's mirror.
    pub fn requiring(&self, names: &[&str]) -> &Self {
        let entries = names.iter().map(|name| format!("    {name} = {{ source = \"bulkhead.local/wasm/{name}\" }}\n"));
        self.write(
            "providers.tf",
            format!("terraform {{\n  required_providers {{\n{}  }}\n}}\n", String::from_iter(entries)),
        )
    }

    /// Runs `bulkhead mirror` into `../mirror`, which the tools then use in place of the shared one.
    pub fn mirror(&self) -> Finished {
        run(&mut self.mirror_command("mirror ../mirror")).exits(0)
    }

    /// A command of the stripped `bulkhead`, which is much cheaper to package.
    pub fn mirror_command(&self, arguments: &str) -> Command {
        self.cached_command(&self.shared().join("bulkhead"), arguments)
    }

    /// Runs a tool to its end.
    pub fn tool(&self, tool: Tool, arguments: &str) -> Finished {
        run(&mut self.tool_command(tool, arguments))
    }

    /// A command of a tool. It finds Bulkhead's providers and the Go ones in mirrors, and looks nowhere else.
    pub fn tool_command(&self, tool: Tool, arguments: &str) -> Command {
        let ours = self.path("../mirror").canonicalize().unwrap_or_else(|_| self.shared().join("mirror"));
        let mirrors = [ours, required_path("BULKHEAD_TEST_MIRROR")];
        let methods = mirrors.map(|path| format!("  filesystem_mirror {{ path = {path:?} }}\n")).concat();
        let settings = self.path("../home/mirrors.tfrc");
        self.write(&settings, format!("provider_installation {{\n{methods}}}\n"));
        let mut command = self.cached_command(&tool.path(), arguments);
        command.env("TF_CLI_CONFIG_FILE", settings).env("CHECKPOINT_DISABLE", "1").env("TF_CLI_ARGS", "-no-color");
        command
    }

    /// A folder with a stripped binary and its mirror, made once for each build. The tools hash
    /// every provider on every command, and most of a debug binary is symbols.
    fn shared(&self) -> &'static Path {
        static SHARED: OnceLock<PathBuf> = OnceLock::new();
        SHARED.get_or_init(|| {
            let built = self.binary().metadata().and_then(|file| file.modified()).expect("a built binary");
            let all = self.binary().with_file_name("test-mirrors");
            let dir = all.join(built.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string());
            if !dir.exists() {
                remove_old(&all);
                let staged = fs::create_dir_all(&all).and_then(|()| TempDir::new_in(&all)).expect("a writable folder");
                let stripped = staged.path().join("bulkhead");
                run(Command::new("strip").arg("-o").arg(&stripped).arg(self.binary())).exits(0);
                run(self.cached_command(&stripped, "mirror mirror").current_dir(&staged)).exits(0);
                // Another run of the tests may have got there first.
                assert!(fs::rename(&staged, &dir).is_ok() || dir.exists(), "cannot create {}", dir.display());
            }
            dir
        })
    }
}

/// Removes the mirrors of earlier builds, once no run can still be using them.
fn remove_old(all: &Path) {
    for entry in all.read_dir().into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|dir| dir.modified()).ok().and_then(|made| made.elapsed().ok());
        if age > Some(Duration::from_secs(3600)) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}
