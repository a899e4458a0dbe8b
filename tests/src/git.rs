//! A local Git repository that stands in for one on a host.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::Project;
use crate::project::run;

/// A repository with a work tree, until this is dropped.
pub struct GitRepository(TempDir);

impl GitRepository {
    /// Makes a repository with no commit, on the branch `main`.
    pub fn create() -> Self {
        let repository = Self(TempDir::new().expect("a temporary directory"));
        repository.git("init --quiet --initial-branch=main");
        repository
    }

    /// Its work tree.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Runs `git`, which must succeed, and returns what it prints.
    pub fn git(&self, arguments: &str) -> String {
        let mut command = Command::new("git");
        command
            .args(["-c", "user.name=Tests", "-c", "user.email=tests@example.com"])
            .args(arguments.split_whitespace());
        command.current_dir(self.path()).env_clear().env("PATH", "/usr/bin:/bin");
        run(&mut command).exits(0).stdout.trim().to_owned()
    }

    /// Writes these files, commits the whole work tree, and returns the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, text) in files {
            let path = self.path().join(name);
            fs::create_dir_all(path.parent().expect("a folder")).and_then(|()| fs::write(path, text)).expect("room");
        }
        self.git("add --all");
        self.git("commit --quiet --allow-empty --message=change");
        self.git("rev-parse HEAD")
    }

    /// Makes Git use this repository for `url` in all commands of `project`. No other URL can be reached.
    pub fn stand_in_for(&self, url: &str, project: &Project) {
        let file = project.path("../home/.gitconfig");
        let only_local = "[protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n";
        let settings = fs::read_to_string(&file).unwrap_or(only_local.to_owned());
        project.write(file, format!("{settings}[url \"file://{}\"]\ninsteadOf = {url}\n", self.path().display()));
    }
}
