//! The copies that keep a run's results when the backend will not take them, and the way back.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, codes, printable};
use bulkhead_sys::{files, permissions};
use tokio_util::sync::CancellationToken;

use crate::error::location;
use crate::replay::Loaded;
use crate::store::Held;
use crate::{Backend, Lock, LockInfo, LockRequest, State, StateError};

const ERRORED: &str = "errored";

pub(crate) fn write_copy(project: &Path, state: &State) -> Result<PathBuf, StateError> {
    let json = state.to_json();
    let error = match write_aside(project, ERRORED, &json) {
        Ok(path) => return Ok(path),
        Err(error) => error,
    };
    let path = write_aside(&std::env::temp_dir(), ERRORED, &json).map_err(|_| error)?;
    // A link needs no room on a full disk, and shows later runs where the copy is.
    if let Some(link) = names(project, ERRORED).find(|name| name.symlink_metadata().is_err()) {
        files::link_to_file(&std::path::absolute(&path).unwrap_or_else(|_| path.clone()), &link).ok();
    }
    Ok(path)
}

/// `STEM.tfstate`, `STEM-2.tfstate` and so on.
fn names(dir: &Path, stem: &str) -> impl Iterator<Item = PathBuf> {
    (1_u64..).map(move |n| dir.join(if n == 1 { format!("{stem}.tfstate") } else { format!("{stem}-{n}.tfstate") }))
}

/// Writes `json` under the first of the [`names`] that is free.
pub(crate) fn write_aside(dir: &Path, stem: &str, json: &[u8]) -> Result<PathBuf, StateError> {
    let open = |path: PathBuf| match permissions::create_private_file(&path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
        opened => Some((opened, path)),
    };
    let (opened, path) = names(dir, stem).find_map(open).expect("a directory cannot hold every name");
    let mut file = opened.map_err(StateError::io("write", &path))?;
    if let Err(error) = file.write_all(json).and_then(|()| file.sync_all()) {
        // What is left of it must not pass for the copy.
        fs::remove_file(&path).ok();
        return Err(StateError::io("write", &path)(error));
    }
    Ok(path)
}

/// Says what earlier runs have left, and refuses to go on if that would fork the state.
pub(crate) fn review(backend: &Backend, loaded: &Loaded) -> Result<Vec<Diagnostic>, StateError> {
    let (mut warnings, stored) = (Vec::new(), &loaded.stored);
    // The copies of all projects meet in the directory for temporary files, where only a lineage tells them apart.
    let is_stranded = |(_, copy): &(PathBuf, State)| copy.lineage == stored.lineage && copy.serial > stored.serial;
    let is_read_only = !permissions::can_write(&backend.project);
    let stranded = is_read_only.then(|| copies(&std::env::temp_dir()).filter(is_stranded)).into_iter().flatten();
    for (path, copy) in copies(&backend.project).chain(stranded) {
        // A copy with another lineage is another workspace's.
        if copy.lineage != stored.lineage && !(stored.lineage.is_empty() && copy.serial == 1) {
            continue;
        }
        if copy.serial > stored.serial && !copy.is_empty() {
            return Err(StateError::Unrecovered { location: backend.location(), copy: location(&path) });
        }
        let warning = Diagnostic::warning(format!("the state has been written since {} was", location(&path)));
        warnings.push(warning.hint("delete that copy, once the state has all the objects that it lists"));
    }
    if loaded.replayed > 0 {
        let (count, plural) = (loaded.replayed, if loaded.replayed == 1 { "" } else { "s" });
        let summary = format!("an earlier run did not finish; its journal had news of {count} instance{plural}");
        warnings.push(Diagnostic::warning(summary).code(codes::REPLAYED));
    }
    if !loaded.displaced.is_empty() {
        let state = loaded.displaced.clone().succeeding(&State::default());
        let copy = location(&write_aside(&backend.project, "overtaken", &state.to_json())?);
        let lines = state.addresses().map(|addr| match state.get(&addr).and_then(|record| record.id()) {
            Some(id) => format!("{addr}: its id is {id:?}"),
            None => format!("{addr}: its id was never learned"),
        });
        let summary = "a run that did not finish made objects whose addresses another tool has filled since";
        let warning = Diagnostic::warning(summary).detail(printable(&lines.collect::<Vec<_>>().join("\n")));
        let hint = format!("delete each, or `bulkhead import NEW_ADDRESS ID`; {copy} has their attributes");
        warnings.push(warning.hint(hint));
    }
    Ok(warnings)
}

/// The recovery copies in `project`, Terraform's among them.
fn copies(project: &Path) -> impl Iterator<Item = (PathBuf, State)> + use<> {
    let is_copy = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let number = name.strip_prefix(ERRORED).and_then(|rest| rest.strip_suffix(".tfstate"));
        number.is_some_and(|number| number.chars().all(|c| c == '-' || c.is_ascii_digit()))
            && (entry.file_type().is_ok_and(|kind| kind.is_file()) || permissions::is_own_file(&entry.path()))
    };
    let mut paths: Vec<_> =
        fs::read_dir(project).into_iter().flatten().flatten().filter(is_copy).map(|it| it.path()).collect();
    paths.sort();
    paths.into_iter().filter_map(|path| State::from_json(&fs::read(&path).ok()?).ok().map(|state| (path, state)))
}

impl Backend {
    /// Replaces the stored state and its journal with `state`. Unless `force` is set, that must be
    /// a later state of the same lineage.
    ///
    /// Once `cancel` is set, no write starts. One that has started is waited for until `give_up`
    /// ends, and the lock is released in any case.
    pub async fn push(
        &self,
        state: State,
        force: bool,
        request: LockRequest,
        cancel: &CancellationToken,
        give_up: impl Future<Output = ()>,
        waiting: impl FnOnce(Option<&LockInfo>),
    ) -> Result<(), StateError> {
        let held = self.acquire(request, cancel, waiting).await?;
        let pushed = tokio::select! {
            pushed = self.overwrite(held.clone(), state, force, cancel) => pushed,
            () = give_up => {
                let cause = "interrupted before the backend answered, so the state may or may not have changed".into();
                Err(StateError::Unanswered { action: "write", location: self.location(), cause })
            }
        };
        let released = held.release().await;
        pushed.and(released)
    }

    async fn overwrite(
        &self,
        held: Arc<dyn Held>,
        state: State,
        force: bool,
        cancel: &CancellationToken,
    ) -> Result<(), StateError> {
        let contents = match cancel.run_until_cancelled(held.read()).await.ok_or(StateError::Cancelled)? {
            Err(StateError::Emptied { .. } | StateError::Format { .. }) if force => Default::default(),
            Err(StateError::Journal { .. }) if force => held.trim(None).await.map(|()| Default::default())?,
            read => read?,
        };
        let stored = match Loaded::parse(&contents, &self.location()) {
            Ok(loaded) => loaded.stored,
            Err(_) if force => {
                held.trim(None).await?;
                // If only the journal is damaged, there is still a serial to follow.
                State::from_json(&contents.state).unwrap_or_default()
            }
            Err(error) => return Err(error),
        };
        let fork = |why: String| Err(StateError::Fork { location: self.location(), why });
        match () {
            () if force || stored.lineage.is_empty() => {}
            // Terraform's `init` leaves an empty state, and so does the first lock on `pg`.
            () if stored.lineage != state.lineage && stored.is_empty() && contents.journal.is_empty() => {}
            () if stored.lineage != state.lineage => return fork("has another lineage".into()),
            () if stored.serial == state.serial && stored.same_contents(&state) => return Ok(()),
            () if stored.serial >= state.serial => {
                return fork(format!("has serial {} where that has {}", stored.serial, state.serial));
            }
            () => {}
        }
        // The serial never goes back, or a plan that was saved meanwhile would look current.
        let serial = stored.serial.max(state.serial.saturating_sub(1));
        let follows = State { lineage: state.lineage.clone(), serial, ..State::default() };
        Lock::overwriting(self.clone(), held, follows, !contents.journal.is_empty()).write(state).await
    }
}
