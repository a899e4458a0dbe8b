//! The files that keep a run's results when they cannot go in the state, and the warnings about what earlier runs left.
//!
//! A *recovery copy*, `errored.tfstate`, is a whole state that the backend did not accept. `overtaken.tfstate` has
//! results of a crashed run that could not be recovered, because another tool wrote the state after the crash.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bulkhead_model::{Diagnostic, codes, printable};
use bulkhead_sys::{files, permissions};

use crate::error::display_path;
use crate::replay::LoadedState;
use crate::{State, StateError};

const RECOVERY_COPY_STEM: &str = "errored";
const OVERTAKEN_COPY_STEM: &str = "overtaken";

/// Writes `state` to a new recovery copy in `project` or, if that fails, in the directory for temporary files.
pub(crate) fn write_recovery_copy(project: &Path, state: &State) -> Result<PathBuf, StateError> {
    let json = state.to_json();
    let project_error = match write_new_file(project, RECOVERY_COPY_STEM, &json) {
        Ok(path) => return Ok(path),
        Err(error) => error,
    };
    let Ok(path) = write_new_file(&std::env::temp_dir(), RECOVERY_COPY_STEM, &json) else { return Err(project_error) };
    // A link needs no room on a full disk, and shows later runs where the copy is.
    if let Some(link) = numbered_paths(project, RECOVERY_COPY_STEM).find(|link| link.symlink_metadata().is_err()) {
        let target = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
        files::link_to_file(&target, &link).ok();
    }
    Ok(path)
}

/// Writes `json` to `overtaken.tfstate` in `dir`, or to a numbered name if that file exists.
pub(crate) fn write_overtaken_copy(dir: &Path, json: &[u8]) -> Result<PathBuf, StateError> {
    write_new_file(dir, OVERTAKEN_COPY_STEM, json)
}

/// Returns the paths `STEM.tfstate`, `STEM-2.tfstate` and so on in `dir`, without end.
fn numbered_paths(dir: &Path, stem: &str) -> impl Iterator<Item = PathBuf> {
    (1_u64..).map(move |number| match number {
        1 => dir.join(format!("{stem}.tfstate")),
        _ => dir.join(format!("{stem}-{number}.tfstate")),
    })
}

/// Writes `json` to the first of the [`numbered_paths`] that does not exist yet, and returns that path.
fn write_new_file(dir: &Path, stem: &str, json: &[u8]) -> Result<PathBuf, StateError> {
    for path in numbered_paths(dir, stem) {
        let mut file = match permissions::create_private_file(&path) {
            Ok(file) => file,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
            Err(error) => return Err(StateError::io("write", &path)(error)),
        };
        if let Err(error) = file.write_all(json).and_then(|()| file.sync_all()) {
            // A partly written file must not be mistaken for the copy.
            fs::remove_file(&path).ok();
            return Err(StateError::io("write", &path)(error));
        }
        return Ok(path);
    }
    unreachable!("a directory cannot hold every name")
}

/// Returns warnings about what earlier runs have left. Fails if a recovery copy is newer than the stored state, since
/// continuing would fork the state's history.
pub(crate) fn check_earlier_runs(
    project: &Path,
    location: &str,
    loaded: &LoadedState,
) -> Result<Vec<Diagnostic>, StateError> {
    let mut warnings = check_recovery_copies(project, location, &loaded.stored)?;
    if loaded.replayed_instances > 0 {
        warnings.push(replayed_warning(loaded.replayed_instances));
    }
    if !loaded.displaced.is_empty() {
        warnings.push(save_displaced_objects(project, &loaded.displaced)?);
    }
    Ok(warnings)
}

/// Fails if a recovery copy of `stored` is newer than it, and returns a warning for each copy that is not.
pub(crate) fn check_recovery_copies(
    project: &Path,
    location: &str,
    stored: &State,
) -> Result<Vec<Diagnostic>, StateError> {
    let mut warnings = Vec::new();
    for (path, copy) in read_recovery_copies(project) {
        // A copy with another lineage is another workspace's, unless it was to be the first state of this workspace.
        let is_first_state = stored.lineage.is_empty() && copy.serial == 1;
        if copy.lineage == stored.lineage || is_first_state {
            warnings.push(check_recovery_copy(&path, &copy, location, stored)?);
        }
    }
    // A read-only project cannot even have a link to its copy in the directory for temporary files. That directory has
    // the copies of all projects, and only the lineage tells them apart.
    if !permissions::can_write(project) {
        for (path, copy) in read_recovery_copies(&std::env::temp_dir()) {
            if copy.lineage == stored.lineage && copy.serial > stored.serial {
                warnings.push(check_recovery_copy(&path, &copy, location, stored)?);
            }
        }
    }
    Ok(warnings)
}

/// Fails if the `copy` at `path` has results that `stored` lacks. Otherwise returns a warning that it is out of date.
fn check_recovery_copy(path: &Path, copy: &State, location: &str, stored: &State) -> Result<Diagnostic, StateError> {
    let path = display_path(path);
    if copy.serial > stored.serial && !copy.is_empty() {
        return Err(StateError::Unrecovered { location: location.into(), copy: path });
    }
    let warning = Diagnostic::warning(format!("the state has been written since {path} was saved"));
    Ok(warning.hint("delete that copy, once the state has all the objects that it lists"))
}

fn replayed_warning(instances: usize) -> Diagnostic {
    let plural = if instances == 1 { "" } else { "s" };
    let summary = format!("an earlier run did not finish; recovered {instances} resource{plural} from the journal");
    Diagnostic::warning(summary).code(codes::REPLAYED)
}

/// Writes the [displaced](LoadedState::displaced) objects to `overtaken.tfstate`, and returns a warning about them.
fn save_displaced_objects(project: &Path, displaced: &State) -> Result<Diagnostic, StateError> {
    let state = displaced.clone().into_successor_of(&State::default());
    let copy = display_path(&write_overtaken_copy(project, &state.to_json())?);
    let mut lines = Vec::new();
    for addr in state.addresses() {
        match state.get(&addr).and_then(|record| record.id()) {
            Some(id) => lines.push(format!("{addr}: its id is {id:?}")),
            None => lines.push(format!("{addr}: its id is not known")),
        }
    }
    let summary = "a run that did not finish created objects that are not in the state, \
                   because another tool has since recorded other objects at their addresses";
    Ok(Diagnostic::warning(summary)
        .detail(printable(&lines.join("\n")))
        .hint(format!("delete each, or `bulkhead import NEW_ADDRESS ID`; {copy} has their attributes")))
}

/// Reads the recovery copies in `dir` one at a time, in order of name. Copies that Terraform wrote are included, and
/// copies that cannot be read are skipped.
fn read_recovery_copies(dir: &Path) -> impl Iterator<Item = (PathBuf, State)> + use<> {
    let mut paths = Vec::new();
    if let Ok(entries) = fs::read_dir(dir) {
        for entry in entries.flatten() {
            if is_recovery_copy(&entry) {
                paths.push(entry.path());
            }
        }
    }
    paths.sort();
    paths.into_iter().filter_map(|path| {
        let json = fs::read(&path).ok()?;
        let state = State::from_json(&json).ok()?;
        Some((path, state))
    })
}

/// Returns whether `entry` has the name of a recovery copy, and is a regular file or a link to a file of this user.
fn is_recovery_copy(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    let name = name.to_string_lossy();
    let Some(rest) = name.strip_prefix(RECOVERY_COPY_STEM) else { return false };
    let Some(number) = rest.strip_suffix(".tfstate") else { return false };
    if !number.chars().all(|c| c == '-' || c.is_ascii_digit()) {
        return false;
    }
    entry.file_type().is_ok_and(|file_type| file_type.is_file()) || permissions::is_own_file(&entry.path())
}
