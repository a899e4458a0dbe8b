//! The `files` interface, with which a guest reads and writes files in the directories that it is granted.

mod granted_path;

use std::io::{self, ErrorKind};

use bulkhead_model::secret_files::{is_saved_plan, is_state};
use bulkhead_model::{Diagnostic, codes};
use bulkhead_provider::audit::{Access, FileAction, Outcome};
use bulkhead_provider::policy::Limit;
use bulkhead_sys::confined;

pub(super) use self::granted_path::GrantedPath;
use self::granted_path::{Purpose, io_error, not_granted_summary, unreadable_error};
use super::check_name_length;
use crate::activity::Activity;
use crate::bindings::files as wit;
use crate::error::HostError;

use crate::operation::{HostFunction, Operation, Rehearsal};
use crate::store::{HostCallResult, StoreData};

/// One function of the `files` interface.
#[derive(Clone, Copy)]
struct FileFunction {
    /// The name under which the tap sees the function.
    name: &'static str,
    /// The word that follows "cannot" in the function's errors.
    verb: &'static str,
    action: FileAction,
    purpose: Purpose,
}

const INSPECT: FileFunction =
    FileFunction { name: "files.inspect", verb: "inspect", action: FileAction::Inspect, purpose: Purpose::Read };
const READ: FileFunction =
    FileFunction { name: "files.read", verb: "read", action: FileAction::Read, purpose: Purpose::Read };
const WRITE: FileFunction =
    FileFunction { name: "files.write", verb: "write", action: FileAction::Write, purpose: Purpose::Write };
const CREATE_DIRECTORIES: FileFunction = FileFunction {
    name: "files.create-directories",
    verb: "create",
    action: FileAction::CreateDirectories,
    purpose: Purpose::CreateDirectories,
};
const REMOVE: FileFunction =
    FileFunction { name: "files.remove", verb: "remove", action: FileAction::Remove, purpose: Purpose::Remove };
const LIST_DIRECTORY: FileFunction =
    FileFunction { name: "files.list-directory", verb: "list", action: FileAction::Read, purpose: Purpose::Read };
/// The new name in a rename. As in a removal, a symlink there is replaced and not followed.
const RENAME_TO: FileFunction =
    FileFunction { name: "files.rename", verb: "write", action: FileAction::Write, purpose: Purpose::Remove };

impl wit::Host for StoreData {
    async fn inspect(&mut self, path: String) -> HostCallResult<wit::Metadata> {
        let inspect = |file: GrantedPath| {
            let metadata = file.metadata()?;
            Ok(wit::Metadata {
                is_directory: metadata.is_dir(),
                size: metadata.len(),
                mode: confined::mode_of(&metadata),
            })
        };
        self.call_file_function(INSPECT, &path, inspect).await
    }

    async fn read(&mut self, path: String) -> HostCallResult<Vec<u8>> {
        let max_bytes = self.limits().value;
        let is_untrusted = self.scope().host().policy().is_operator_policy();
        match self.call_file_function(READ, &path, move |file| file.read(max_bytes)).await? {
            Ok(contents) if is_saved_plan(&contents) || (is_untrusted && is_state(&contents)) => {
                let denial = unreadable_error(&path);
                let access = || Access::File { action: READ.action, path: self.operation.sanitize(&path) };
                self.operation.audit_denial(&denial, access);
                self.return_to_guest(Err(denial))
            }
            result => Ok(result),
        }
    }

    async fn write(&mut self, path: String, contents: Vec<u8>, mode: u32) -> HostCallResult<()> {
        if let Some(rehearsal) = self.operation.rehearsal().cloned()
            && !rehearsal.is_dry_run()
        {
            return self
                .rehearse_change(&rehearsal, WRITE, &path, move |file| file.has_other_contents(&contents))
                .await;
        }
        self.call_file_function(WRITE, &path, move |file| file.write(&contents, mode)).await
    }

    async fn create_directories(&mut self, path: String, mode: u32) -> HostCallResult<()> {
        self.call_file_function(CREATE_DIRECTORIES, &path, move |folder| folder.create_directories(mode)).await
    }

    async fn remove(&mut self, path: String) -> HostCallResult<()> {
        self.call_file_function(REMOVE, &path, |file| file.remove()).await
    }
}

impl StoreData {
    /// Returns the names in a directory, for a Go provider.
    pub(super) async fn list_granted_directory(&mut self, path: &str) -> HostCallResult<Vec<String>> {
        let max_bytes = self.limits().value;
        self.call_file_function(LIST_DIRECTORY, path, move |folder| folder.list(max_bytes)).await
    }

    /// Removes an empty directory, for a Go provider.
    pub(super) async fn remove_granted_directory(&mut self, path: &str) -> HostCallResult<()> {
        self.call_file_function(REMOVE, path, |folder| folder.remove_directory()).await
    }

    /// Renames a regular file, for a Go provider.
    pub(super) async fn rename_granted_file(&mut self, old_path: &str, new_path: &str) -> HostCallResult<()> {
        // A file that the provider may not read must not become readable under another name.
        if let Err(error) = self.call_file_function(INSPECT, old_path, |_| Ok(())).await? {
            return Ok(Err(error));
        }
        match self.call_file_function(REMOVE, old_path, Ok).await? {
            Ok(source) => self.call_file_function(RENAME_TO, new_path, move |target| source.rename_to(&target)).await,
            Err(error) => Ok(Err(error)),
        }
    }

    /// Carries out one call of a `function`: it checks `path`, and then runs `action` on it.
    async fn call_file_function<T: Send + 'static>(
        &mut self,
        function: FileFunction,
        path: &str,
        action: impl FnOnce(GrantedPath) -> io::Result<T> + Send + 'static,
    ) -> HostCallResult<T> {
        self.check_not_interrupted()?;
        let is_change = function.purpose.is_change();
        if is_change && let Some(rehearsal) = self.operation.rehearsal().cloned() {
            return self.rehearse_change(&rehearsal, function, path, |_| Ok(false)).await;
        }
        check_name_length("a path", path)?;
        let work = access_file(&self.operation, &self.activity, function, path, action);
        let host_function = HostFunction { name: function.name, is_change };
        let target = || path.to_owned();
        let result = self.operation.with_tap(&self.activity, host_function, target, work, |_| "done".into()).await;
        if is_change {
            self.forget_denied_read(path);
        }
        self.return_to_guest(result)
    }

    /// Checks the grant for a change without making it, and ends the `rehearsal` if the change is granted.
    ///
    /// `would_overwrite` says whether the user should be warned that a file's contents will be lost. It may only read.
    async fn rehearse_change<T>(
        &mut self,
        rehearsal: &Rehearsal,
        function: FileFunction,
        path: &str,
        would_overwrite: impl FnOnce(GrantedPath) -> io::Result<bool> + Send + 'static,
    ) -> HostCallResult<T> {
        check_name_length("a path", path)?;
        rehearsal.note_file_change();
        match access_file(&self.operation, &self.activity, function, path, would_overwrite).await {
            Ok(true) => {
                let summary = format!("the file {path:?} exists already, and its contents will be replaced");
                rehearsal.warn(Diagnostic::warning(self.operation.sanitize(&summary)));
            }
            Ok(false) => {}
            Err(error) => {
                self.forget_denied_read(path);
                return self.return_to_guest(Err(error));
            }
        }
        rehearsal.finish().await
    }

    /// Drops the denial of a look at `path` before a change to it. The grant for the change covers that look, whose own
    /// hint would name the whole directory above a new directory.
    fn forget_denied_read(&mut self, path: &str) {
        self.forget_error(&not_granted_summary("read", path));
    }
}

/// Checks `path` and runs `action` on it. Both happen on a thread that may block, since a disk can hang like a server.
async fn access_file<T: Send + 'static>(
    operation: &Operation,
    activity: &Activity,
    function: FileFunction,
    path: &str,
    action: impl FnOnce(GrantedPath) -> io::Result<T> + Send + 'static,
) -> Result<T, HostError> {
    operation.end_dry_run_at_placeholder(path).await;
    let FileFunction { verb, purpose, .. } = function;
    if purpose.is_change() {
        if !operation.is_write() {
            let kind = operation.kind();
            let denial = HostError::denied(format!("cannot {verb} {path:?}: files are read-only during {kind}"));
            operation
                .audit_denial(&denial, || Access::File { action: function.action, path: operation.sanitize(path) });
            return Err(denial);
        }
        if operation.rehearsal().is_none() {
            activity.authorize_change().await?;
        }
    }

    let task = {
        let operation = operation.detached_copy();
        let path = path.to_owned();
        tokio::task::spawn_blocking(move || check_and_run(&operation, function, &path, action))
    };
    let joined = if purpose.is_change() {
        activity.wait_for_write("the disk".into(), task).await
    } else {
        activity.wait("the disk".into(), task).await
    };
    let result = joined.unwrap_or_else(|error| Err(io_error(verb, path, &error.into())));

    let was_refused = result.as_ref().is_err_and(|error| matches!(error.code, codes::DENIED | codes::AUDIT));
    if purpose.is_change() && was_refused {
        activity.retract_write();
    }
    result
}

/// Does the blocking part of [`access_file`].
fn check_and_run<T>(
    operation: &Operation,
    function: FileFunction,
    path: &str,
    action: impl FnOnce(GrantedPath) -> io::Result<T>,
) -> Result<T, HostError> {
    let scope = operation.scope();
    let may_hold_secret = || operation.sanitize(path) != path;
    let check = || {
        operation.check_no_secret_in(path, "the path of a file")?;
        GrantedPath::check(scope, path, function.purpose, may_hold_secret)
    };
    let granted = check().inspect_err(|denial| {
        operation.audit_denial(denial, || Access::File { action: function.action, path: operation.sanitize(path) });
    })?;

    // A rehearsal changes no file. At most it reads the file that its write would replace.
    let logged_action = match operation.rehearsal() {
        Some(rehearsal) if function.action == FileAction::Write && !rehearsal.is_dry_run() => Some(FileAction::Read),
        Some(_) if function.purpose.is_change() => None,
        _ => Some(function.action),
    };
    // Resolving a path can change a secret in it, so that it would no longer be recognised.
    let real_path = || {
        let project = scope.host().policy().project();
        if may_hold_secret() { "(redacted)".to_owned() } else { operation.sanitize(&granted.display(project)) }
    };
    let audited = logged_action.map(|action| operation.audit(|| Access::File { action, path: real_path() }));
    let audited = audited.transpose()?;

    let result = action(granted).map_err(|error| match error.kind() {
        ErrorKind::FileTooLarge => {
            operation.grants().limit_exceeded(Limit::Value, &format!("the file {path:?}")).into()
        }
        _ => io_error(function.verb, path, &error),
    });
    if let Some(audited) = audited {
        audited.finish(&result, |_| Outcome::Done);
    }
    result
}
