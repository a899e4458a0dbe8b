//! Gets one commit of a Git repository, with the user's own `git` and so with their logins.
//!
//! Nothing is ever checked out, so no hook, filter or submodule of the repository can run. Each argument that comes
//! from a configuration follows `--`, and cannot start with a dash in any case.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use bulkhead_model::{Diagnostic, printable};
use bulkhead_packages::{Cache, Commit, GitUrl};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::archive::max_tar_bytes;
use crate::http::{TRANSFER_TIMEOUT, too_large_error, too_slow_error};

/// Settings that make the exported files the same on every machine, and that end a stalled transfer.
const SETTINGS: [&str; 6] = [
    "core.autocrlf=false",
    "core.eol=lf",
    "core.attributesFile=",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=30",
    "maintenance.auto=false",
];

/// Attributes that override the repository's own, so that an archive has the same files as a checkout.
const ATTRIBUTES: &str = "* -export-ignore -export-subst -filter\n";

/// The variables by which a Git hook that runs Bulkhead would point these commands at its own repository.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
];

/// The name of a branch, a tag or a commit. It is neither an option nor a refspec.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Reference(String);

impl Reference {
    pub(crate) fn parse(name: &str) -> Result<Self, Diagnostic> {
        let is_forbidden = |character: char| character.is_control() || " ~^:?*[\\".contains(character);
        if name.is_empty() || name.starts_with(['-', '+']) || name.contains(is_forbidden) {
            return Err(Diagnostic::error(format!("{name:?} is not the name of a branch, a tag or a commit")));
        }
        Ok(Self(name.to_owned()))
    }

    pub(crate) fn default_branch() -> Self {
        Self("HEAD".to_owned())
    }

    /// Returns the commit that this names, if it is a full ID.
    pub(crate) fn as_commit(&self) -> Option<Commit> {
        Commit::try_from(self.0.clone()).ok()
    }

    pub(crate) fn commit(commit: &Commit) -> Self {
        Self(commit.to_string())
    }
}

/// A temporary bare repository that fetches from one URL.
pub(crate) struct Remote<'a> {
    url: &'a GitUrl,
    scratch: TempDir,
}

impl<'a> Remote<'a> {
    pub(crate) async fn open(url: &'a GitUrl, cache: &Cache) -> Result<Self, Diagnostic> {
        let remote = Self { url, scratch: cache.scratch_folder()? };
        remote.git(&["init", "--quiet", "--bare", "--template="]).await?;
        let info = remote.git_dir().join("info");
        let written = std::fs::create_dir_all(&info).and_then(|()| std::fs::write(info.join("attributes"), ATTRIBUTES));
        written.map_err(|error| cache.write_error(&error))?;
        Ok(remote)
    }

    fn git_dir(&self) -> PathBuf {
        self.scratch.path().join("repository")
    }

    /// Returns the commit that each tag leads to.
    pub(crate) async fn tags(&self) -> Result<BTreeMap<String, Commit>, Diagnostic> {
        let mut tags = BTreeMap::new();
        for line in self.git(&["ls-remote", "--tags", "--", self.url.argument()]).await?.lines() {
            if let Some((id, name)) = line.split_once("\trefs/tags/")
                && let Ok(commit) = Commit::try_from(id.to_owned())
            {
                // An annotated tag has a second line, which has its commit.
                tags.insert(name.trim_end_matches("^{}").to_owned(), commit);
            }
        }
        Ok(tags)
    }

    /// Fetches the commit that `reference` leads to.
    pub(crate) async fn fetch(&self, Reference(name): &Reference) -> Result<Commit, Diagnostic> {
        let url = self.url.argument();
        let Err(error) = self.git(&["fetch", "--quiet", "--no-tags", "--depth=1", "--", url, name]).await else {
            return self.resolve("FETCH_HEAD").await;
        };
        if !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(error);
        }
        // No server gives out a commit by a short ID, and some do not by a full one. Then it takes the whole history.
        self.git(&["fetch", "--quiet", "--", url, "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"]).await?;
        self.resolve(name).await.map_err(|_| Diagnostic::error(format!("{} has no commit {name}", self.url)))
    }

    async fn resolve(&self, name: &str) -> Result<Commit, Diagnostic> {
        let id = self.git(&["rev-parse", "--verify", &format!("{name}^{{commit}}")]).await?;
        Commit::try_from(id.trim().to_owned()).map_err(Diagnostic::error)
    }

    /// Writes the files of a fetched `commit` to `output`, as a tar archive. A small repository can hold huge files, so
    /// this stops as soon as they are sure to be over `max_bytes`.
    pub(crate) async fn export(&self, commit: &Commit, output: &Path, max_bytes: u64) -> Result<(), Diagnostic> {
        let failure = |error: io::Error| Diagnostic::error(format!("cannot export the files of {}: {error}", self.url));
        let mut command = self.command(&["archive", "--format=tar", &commit.to_string()]);
        let mut git = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(failure)?;
        let mut archive = git.stdout.take().expect("stdout is piped").take(max_tar_bytes(max_bytes));
        let mut file = tokio::fs::File::create(output).await.map_err(failure)?;
        tokio::io::copy(&mut archive, &mut file).await.map_err(failure)?;
        if archive.limit() == 0 {
            return Err(too_large_error("the size of the files", max_bytes));
        }
        self.check_status(git.wait_with_output().await.map_err(failure)?)?;
        Ok(())
    }

    async fn git(&self, arguments: &[&str]) -> Result<String, Diagnostic> {
        self.run(self.command(arguments)).await
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        command.env("GIT_DIR", self.git_dir()).env("GIT_TERMINAL_PROMPT", "0").current_dir(self.scratch.path());
        command.args(arguments).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Runs `command`, and returns what it prints.
    async fn run(&self, mut command: Command) -> Result<String, Diagnostic> {
        match tokio::time::timeout(TRANSFER_TIMEOUT, command.output()).await {
            Ok(Ok(output)) => self.check_status(output),
            Ok(Err(error)) if error.kind() == io::ErrorKind::NotFound => {
                Err(Diagnostic::error(format!("`git` is not installed, and {} needs it", self.url)))
            }
            Ok(Err(error)) => Err(Diagnostic::error(format!("cannot run `git`: {error}"))),
            Err(_) => Err(too_slow_error(&self.url.to_string())),
        }
    }

    /// Returns what Git has printed if it has succeeded, and otherwise an error with its message.
    fn check_status(&self, output: Output) -> Result<String, Diagnostic> {
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let mut message = String::from_utf8_lossy(&output.stderr).into_owned();
        // Git repeats the URL, and sometimes its login. A user's name with no password is often a token.
        let url = self.url.parsed();
        let secret = url.password().unwrap_or(if url.scheme() == "ssh" { "" } else { url.username() });
        if !secret.is_empty() {
            message = message.replace(secret, "***");
        }
        Err(Diagnostic::error(format!("Git cannot get {}", self.url)).detail(printable(message.trim())))
    }
}
