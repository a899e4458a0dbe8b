//! Checks a path against the policy, and opens it so that it cannot leave its granted directory.
//!
//! A path is first resolved to where it really leads, and that place is matched to a grant. The
//! file is then opened through cap-std, beneath the granted directory, so that a symlink planted in
//! between leads nowhere.

use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use bulkhead_model::codes;
use bulkhead_provider::policy::Access;
use bulkhead_sys::confined;
use cap_std::fs::{Dir, File, Metadata};

use crate::error::HostError;
use crate::filesystem::{resolve, resolve_trusted};
use crate::scope::ConfigScope;

/// What a path is going to be used for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Read,
    Write,
    CreateDirectories,
    /// A removal, which acts on a symlink itself and not on what it leads to.
    Remove,
}

impl Purpose {
    pub(super) fn is_change(self) -> bool {
        self != Self::Read
    }

    fn required_access(self) -> Access {
        match self {
            Self::Read => Access::Read,
            Self::Write | Self::CreateDirectories | Self::Remove => Access::Write,
        }
    }
}

/// A path that a provider may use, beneath the directory that grants it.
pub(in crate::capability) struct GrantedPath {
    /// The real path of the granted directory.
    root: PathBuf,
    /// The path from the root to the file.
    relative: PathBuf,
}

impl GrantedPath {
    /// Resolves `path`, and checks that it is granted for this `purpose` and is not protected.
    ///
    /// `may_hold_secret` is called only for a denial. If it returns true, the hint quotes no part of the path.
    pub(super) fn check(
        scope: &ConfigScope,
        path: &str,
        purpose: Purpose,
        may_hold_secret: impl FnOnce() -> bool,
    ) -> Result<Self, HostError> {
        scope.known_config()?;
        let project = scope.host().policy().project();
        let real = resolve_for(purpose, project, Path::new(path)).map_err(|error| io_error("find", path, &error))?;

        let access = purpose.required_access();
        let protected_paths = scope.host().protected_paths();
        if access == Access::Write && protected_paths.is_unwritable(&real, project) {
            return Err(unwritable_error(path));
        }
        if access == Access::Read && protected_paths.is_unreadable(&real, project) {
            return Err(unreadable_error(path));
        }
        match find_granted_root(scope, &real, access) {
            Some(root) => Ok(Self::beneath(root, &real)),
            None => Err(not_granted_error(scope, path, &real, purpose, may_hold_secret())),
        }
    }

    /// Resolves the `path` of a file that the user has named for the host to read, such as a TLS key. The file needs a
    /// grant only if an operator's policy is in use and the file is outside the project's repository.
    pub(in crate::capability) fn named_by_user(scope: &ConfigScope, path: &str) -> Result<Self, HostError> {
        let policy = scope.host().policy();
        let real = resolve(policy.project(), Path::new(path)).map_err(|error| io_error("find", path, &error))?;
        if policy.root().is_some_and(|root| !real.starts_with(root)) {
            return Self::check(scope, path, Purpose::Read, || true);
        }
        let folder = real.parent().unwrap_or(&real).to_owned();
        Ok(Self::beneath(folder, &real))
    }

    fn beneath(root: PathBuf, real: &Path) -> Self {
        let relative = Path::new(".").join(real.strip_prefix(&root).unwrap_or(real));
        Self { root, relative }
    }

    /// Returns the real path, relative to the `project` if it is inside the project.
    pub(super) fn display(&self, project: &Path) -> String {
        let real: PathBuf = self.root.join(&self.relative).components().collect();
        let shown = real.strip_prefix(project).unwrap_or(&real).to_string_lossy();
        if shown.is_empty() { ".".to_owned() } else { shown.into_owned() }
    }

    fn open_root(&self) -> io::Result<Dir> {
        Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())
    }

    pub(in crate::capability) fn open_to_read(&self) -> io::Result<File> {
        confined::open_to_read(&self.open_root()?, &self.relative)
    }

    pub(super) fn metadata(&self) -> io::Result<Metadata> {
        self.open_root()?.metadata(&self.relative)
    }

    /// Reads the whole file, and fails with [`ErrorKind::FileTooLarge`] if it has more than `max_bytes`.
    pub(super) fn read(&self, max_bytes: u64) -> io::Result<Vec<u8>> {
        let mut contents = Vec::new();
        self.open_to_read()?.take(max_bytes.saturating_add(1)).read_to_end(&mut contents)?;
        if contents.len() as u64 > max_bytes {
            return Err(ErrorKind::FileTooLarge.into());
        }
        Ok(contents)
    }

    pub(super) fn write(&self, contents: &[u8], mode: u32) -> io::Result<()> {
        let mut file = confined::open_to_write(&self.open_root()?, &self.relative, mode)?;
        // An empty file is not truncated, because ext4 then writes the file out as soon as it is closed.
        if file.metadata()?.len() > 0 {
            file.set_len(0)?;
        }
        file.write_all(contents)
    }

    pub(super) fn create_directories(&self, mode: u32) -> io::Result<()> {
        // A granted directory need not exist yet.
        confined::create_root(&self.root, mode)?;
        confined::create_directories(&self.open_root()?, &self.relative, mode)
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        self.open_root()?.remove_file(&self.relative)
    }

    /// Renames this file. A directory could hold protected files, and a symlink would lead elsewhere, so neither moves.
    pub(super) fn rename_to(&self, target: &Self) -> io::Result<()> {
        let root = self.open_root()?;
        if !root.symlink_metadata(&self.relative)?.is_file() {
            return Err(io::Error::other("only a regular file can be renamed"));
        }
        root.rename(&self.relative, &target.open_root()?, &target.relative)
    }

    pub(super) fn remove_directory(&self) -> io::Result<()> {
        self.open_root()?.remove_dir(&self.relative)
    }

    /// Returns the names in this directory, and fails with [`ErrorKind::FileTooLarge`] if they take over `max_bytes`.
    pub(super) fn list(&self, max_bytes: u64) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        let mut total_bytes = 0;
        for entry in self.open_root()?.read_dir(&self.relative)? {
            let name = entry?.file_name().into_string().map_err(|_| io::Error::other("a name in it is not UTF-8"))?;
            total_bytes += (name.len() + size_of::<String>()) as u64;
            if total_bytes > max_bytes {
                return Err(ErrorKind::FileTooLarge.into());
            }
            names.push(name);
        }
        Ok(names)
    }

    /// Returns whether there is a file here that has other `contents`, or that cannot be read. A missing file gives
    /// `false`. An error is returned if no file could be written here, as when a parent is not a directory.
    pub(super) fn has_other_contents(&self, contents: &[u8]) -> io::Result<bool> {
        let file = match self.open_to_read() {
            Ok(file) => file,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(true),
            Err(error) => return Err(error),
        };
        let mut existing = Vec::new();
        file.take(contents.len() as u64 + 1).read_to_end(&mut existing)?;
        Ok(existing != contents)
    }
}

/// Returns the real path of `path`. For a removal, a symlink in its last part is not followed.
fn resolve_for(purpose: Purpose, project: &Path, path: &Path) -> io::Result<PathBuf> {
    if purpose == Purpose::Remove
        && let Some(parent) = path.parent()
        && let Some(name) = path.file_name()
    {
        return Ok(resolve(project, parent)?.join(name));
    }
    resolve(project, path)
}

/// Returns the real path of the outermost directory that contains `real` and is granted with this `access`. The
/// outermost one is the likeliest to exist already.
fn find_granted_root(scope: &ConfigScope, real: &Path, access: Access) -> Option<PathBuf> {
    let policy = scope.host().policy();
    let project = policy.project();
    // An untrusted project could make a granted directory a symlink to any other.
    let is_trusted_link = |link: &Path| !policy.is_untrusted_path(link);
    let mut roots = Vec::new();
    for (dir, granted_access) in &scope.grants().allow.dirs {
        if *granted_access >= access
            && let Ok(root) = resolve_trusted(project, Path::new(dir), is_trusted_link)
            && real.starts_with(&root)
        {
            roots.push(root);
        }
    }
    roots.into_iter().min()
}

pub(super) fn not_granted_summary(verb: &str, path: &str) -> String {
    format!("the policy does not let the provider {verb} {path:?}")
}

fn not_granted_error(
    scope: &ConfigScope,
    path: &str,
    real: &Path,
    purpose: Purpose,
    may_hold_secret: bool,
) -> HostError {
    let verb = match purpose.required_access() {
        Access::Read => "read",
        Access::Write => "write",
    };
    let summary = not_granted_summary(verb, path);
    // The usual hint quotes a part of the path, which redaction would not recognise as a secret.
    if may_hold_secret {
        return HostError::denied(summary).hint("to allow it, add its directory to `allow.dirs` in the policy");
    }
    let folder = if purpose == Purpose::CreateDirectories { real } else { real.parent().unwrap_or(real) };
    let folder = folder.strip_prefix(scope.host().policy().project()).unwrap_or(folder).to_string_lossy();
    let quoted_folder = toml::Value::from(if folder.is_empty() { "." } else { &folder });
    scope.grants().denial_for_line(summary, &format!("allow.dirs = {{ {quoted_folder} = \"{verb}\" }}")).into()
}

fn unwritable_error(path: &str) -> HostError {
    HostError::denied(format!("no provider may write {path:?}"))
        .hint("state, policy, configuration, plugins, `.terraform` and `.git` are protected")
}

/// Returns the denial for a file that holds secrets, and that no grant makes readable.
pub(super) fn unreadable_error(path: &str) -> HostError {
    HostError::denied(format!("no provider may read {path:?}")).hint(
        "the state, saved plans, variable files and credentials are hidden from providers\n\
         if a resource manages this file, give it another name, after taking it out of the state with `state rm`",
    )
}

/// Converts an `error` of the file system. `verb` says what was being done to `path`.
pub(super) fn io_error(verb: &str, path: &str, error: &io::Error) -> HostError {
    let code = if error.kind() == ErrorKind::NotFound { codes::NOT_FOUND } else { codes::IO };
    HostError::new(code, format!("cannot {verb} {path:?}: {error}"))
}
