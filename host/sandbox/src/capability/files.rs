//! The `files` interface.
//!
//! A path is first resolved to where it really leads, and that place is matched to a grant. The
//! file is then opened through cap-std, beneath the granted directory, so that a symlink planted in
//! between leads nowhere.

use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use bulkhead_model::{Diagnostic, codes};
use bulkhead_provider::policy::{Access, Limit};
use bulkhead_sys::confined;
use cap_std::fs::{Dir, File};

use super::short;
use crate::activity::Activity;
use crate::bindings::{files as wit, types};
use crate::error::HostError;
use crate::filesystem::{follow, is_saved_plan, walk};
use crate::operation::Operation;
use crate::scope::Scope;
use crate::store::StoreData;

/// A path that a provider may use, beneath the directory that grants it.
pub(crate) struct Place {
    root: PathBuf,
    inside: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    Write,
    /// Acts on a symlink itself, not on what it leads to.
    Remove,
}

impl Place {
    /// Resolves `path` and checks its grant. If it `has_secret`, a denial quotes no part of it.
    fn find(scope: &Scope, path: &str, purpose: Purpose, has_secret: impl FnOnce() -> bool) -> Result<Self, HostError> {
        scope.settings()?;
        let (host, grants) = (&scope.plugin.host, scope.grants());
        let project = host.policy.project();
        let real = match (purpose, Path::new(path).parent().zip(Path::new(path).file_name())) {
            (Purpose::Remove, Some((parent, name))) => follow(project, parent).map(|parent| parent.join(name)),
            _ => follow(project, Path::new(path)),
        };
        let real = real.map_err(|error| failure("find", path, &error))?;

        let (access, verb) = if purpose == Purpose::Read { (Access::Read, "read") } else { (Access::Write, "write") };
        if access == Access::Write && host.protected.covers(&real, project) {
            let denial = HostError::denied(format!("no provider may write {path:?}"));
            return Err(denial.hint("state, policy, configuration, plugins, `.terraform` and `.git` are protected"));
        }
        if access == Access::Read && host.protected.hides(&real, project) {
            return Err(hidden(path));
        }
        // An untrusted project could make a granted directory a symlink to any other.
        let is_trusted = |link: &Path| !host.policy.is_operators() || !link.starts_with(project);
        let granted = grants.allow.dirs.iter().filter(|(_, held)| **held >= access);
        let roots = granted.filter_map(|(dir, _)| walk(project, Path::new(dir), is_trusted).ok());
        // The outermost grant is the likeliest to exist already.
        let root = roots.filter(|root| real.starts_with(root)).min().ok_or_else(|| {
            let denial = HostError::denied(format!("the policy does not let the provider {verb} {path:?}"));
            // The usual hint names a part of the path, which could not be recognised as a secret.
            if has_secret() {
                return denial.hint("to allow it, add its directory to `allow.dirs` in the policy");
            }
            let folder = real.parent().unwrap_or(&real);
            let folder = folder.strip_prefix(project).unwrap_or(folder).to_string_lossy();
            let folder = toml::Value::from(if folder.is_empty() { "." } else { &folder });
            denial.hint(grants.advice("allow it", &format!("allow.dirs = {{ {folder} = \"{verb}\" }}")))
        })?;
        Ok(Self::beneath(root, &real))
    }

    /// A file that the user named for the host to read, such as a TLS key. It needs no grant,
    /// unless the configuration is untrusted and the file is outside the project.
    pub(crate) fn named_by_user(scope: &Scope, path: &str) -> Result<Self, HostError> {
        let policy = &scope.plugin.host.policy;
        let real = follow(policy.project(), Path::new(path)).map_err(|error| failure("find", path, &error))?;
        if policy.is_operators() && !real.starts_with(policy.project()) {
            return Self::find(scope, path, Purpose::Read, || true);
        }
        Ok(Self::beneath(real.parent().unwrap_or(&real).to_owned(), &real))
    }

    fn beneath(root: PathBuf, real: &Path) -> Self {
        Self { inside: Path::new(".").join(real.strip_prefix(&root).unwrap_or(real)), root }
    }

    fn dir(&self) -> io::Result<Dir> {
        Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        confined::open_to_read(&self.dir()?, &self.inside)
    }

    /// Whether there is a file here that does not have these `contents`. It fails if no file can be here.
    fn holds_other_than(&self, contents: &[u8]) -> io::Result<bool> {
        let file = match self.open() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(true),
            opened => opened?,
        };
        let mut present = Vec::new();
        file.take(contents.len() as u64 + 1).read_to_end(&mut present)?;
        Ok(present != contents)
    }
}

fn hidden(path: &str) -> HostError {
    HostError::denied(format!("no provider may read {path:?}")).hint(
        "the state, saved plans, variable files and credentials are hidden from providers\n\
         if a resource manages this file, give it another name, after taking it out of the state with `state rm`",
    )
}

fn failure(verb: &str, path: &str, error: &io::Error) -> HostError {
    let code = if error.kind() == ErrorKind::NotFound { codes::NOT_FOUND } else { codes::IO };
    HostError::new(code, format!("cannot {verb} {path:?}: {error}"))
}

type Answer<T> = wasmtime::Result<Result<T, types::Error>>;

impl StoreData {
    /// Carries out a `function`, which errors call `verb`.
    async fn with_place<T: Send + 'static>(
        &mut self,
        (function, verb): (&'static str, &'static str),
        purpose: Purpose,
        path: String,
        act: impl FnOnce(Place) -> io::Result<T> + Send + 'static,
    ) -> Answer<T> {
        self.may_start()?;
        if purpose != Purpose::Read && self.operation.rehearsal.is_some() {
            return self.rehearse_change(verb, purpose, path, |_| Ok(false)).await;
        }
        let (path, operation, activity) = (short("a path", path)?, &self.operation, &self.activity);
        let (work, is_change) = (access(operation, activity, verb, purpose, &path, act), purpose != Purpose::Read);
        let result = operation.tapped(activity, (function, is_change), || path.clone(), work, |_| "done".into()).await;
        self.answer(result)
    }

    /// Checks the grant for a change, and ends the rehearsal if it holds. `overwrites` may only read.
    async fn rehearse_change<T>(
        &mut self,
        verb: &'static str,
        purpose: Purpose,
        path: String,
        overwrites: impl FnOnce(Place) -> io::Result<bool> + Send + 'static,
    ) -> Answer<T> {
        let (path, operation) = (short("a path", path)?, &self.operation);
        let rehearsal = operation.rehearsal.clone().ok_or_else(|| wasmtime::format_err!("this is no rehearsal"))?;
        match access(operation, &self.activity, verb, purpose, &path, overwrites).await {
            Ok(true) => {
                let summary = format!("the file {path:?} exists already, and its contents will be replaced");
                rehearsal.warn(Diagnostic::warning(operation.clean(&summary)));
            }
            Ok(false) => {}
            Err(error) => return self.answer(Err(error)),
        }
        rehearsal.finish().await
    }
}

/// Checks `path` and acts on it, on a thread that may block: a disk can hang like a server.
async fn access<T: Send + 'static>(
    operation: &Operation,
    activity: &Activity,
    verb: &'static str,
    purpose: Purpose,
    path: &str,
    act: impl FnOnce(Place) -> io::Result<T> + Send + 'static,
) -> Result<T, HostError> {
    if purpose != Purpose::Read {
        if operation.write.is_none() {
            let name = operation.name;
            return Err(HostError::denied(format!("cannot {verb} {path:?}: files are read-only during {name}")));
        }
        if operation.rehearsal.is_none() {
            activity.may_change().await?;
        }
    }
    let scope = operation.scope.clone();
    let owned = path.to_owned();
    let cleaner = operation.text_cleaner();
    let work = tokio::task::spawn_blocking(move || {
        act(Place::find(&scope, &owned, purpose, || cleaner.clean(&owned) != owned)?).map_err(|error| {
            match error.kind() {
                ErrorKind::FileTooLarge => scope.grants().exceeded(Limit::Value, &format!("the file {owned:?}")).into(),
                _ => failure(verb, &owned, &error),
            }
        })
    });
    let result = match purpose {
        Purpose::Read => activity.wait("the disk".into(), work).await,
        Purpose::Write | Purpose::Remove => activity.wait_for_write("the disk".into(), work).await,
    };
    let result = result.unwrap_or_else(|error| Err(failure(verb, path, &error.into())));
    if purpose != Purpose::Read && result.as_ref().is_err_and(|error| error.code == codes::DENIED) {
        activity.wrote_nothing();
    }
    result
}

impl wit::Host for StoreData {
    async fn inspect(&mut self, path: String) -> Answer<wit::Metadata> {
        let inspect = |place: Place| {
            let found = place.dir()?.metadata(&place.inside)?;
            Ok(wit::Metadata { is_directory: found.is_dir(), size: found.len(), mode: confined::mode_of(&found) })
        };
        self.with_place(("files.inspect", "inspect"), Purpose::Read, path, inspect).await
    }

    async fn read(&mut self, path: String) -> Answer<Vec<u8>> {
        let most = self.scope().grants().limits.value;
        let read = move |place: Place| {
            let mut contents = Vec::new();
            place.open()?.take(most.saturating_add(1)).read_to_end(&mut contents)?;
            if contents.len() as u64 > most { Err(ErrorKind::FileTooLarge.into()) } else { Ok(contents) }
        };
        match self.with_place(("files.read", "read"), Purpose::Read, path.clone(), read).await? {
            Ok(contents) if is_saved_plan(&contents) => self.answer(Err(hidden(&path))),
            answer => Ok(answer),
        }
    }

    async fn write(&mut self, path: String, contents: Vec<u8>, mode: u32) -> Answer<()> {
        if self.operation.rehearsal.is_some() {
            let overwrites = move |place: Place| place.holds_other_than(&contents);
            return self.rehearse_change("write", Purpose::Write, path, overwrites).await;
        }
        let write = move |place: Place| {
            let mut file = confined::open_to_write(&place.dir()?, &place.inside, mode)?;
            // ext4 answers a truncation by writing the file out as soon as it is closed.
            if file.metadata()?.len() > 0 {
                file.set_len(0)?;
            }
            file.write_all(&contents)
        };
        self.with_place(("files.write", "write"), Purpose::Write, path, write).await
    }

    async fn create_directories(&mut self, path: String, mode: u32) -> Answer<()> {
        let create = move |place: Place| {
            // A granted directory need not exist yet.
            confined::create_root(&place.root, mode)?;
            confined::create_directories(&place.dir()?, &place.inside, mode)
        };
        self.with_place(("files.create-directories", "create"), Purpose::Write, path, create).await
    }

    async fn remove(&mut self, path: String) -> Answer<()> {
        self.with_place(("files.remove", "remove"), Purpose::Remove, path, |place| {
            place.dir()?.remove_file(&place.inside)
        })
        .await
    }
}
