//! A record of the states that runs in a project have seen, so that a lost state is not mistaken for a fresh start.
//!
//! A server that answers 404 once, a deleted file and a mistyped location all look like "there is no state yet". Only
//! an earlier run can tell them apart, so each run records what it saw, in a file in the data directory.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bulkhead_model::Mode;
use bulkhead_sys::permissions;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::error::display_path;
use crate::replay::LoadedState;
use crate::store::Store;
use crate::{State, StateError};

const FILE_VERSION: u64 = 1;

/// The record of the states that a project has seen for one workspace.
pub struct SeenStates {
    file: PathBuf,
    /// The location where this run looks for the state.
    location: String,
    /// Whether an `init` has chosen that location, so that a state which is found there can be trusted.
    is_initialised: bool,
    /// The summary that this process last wrote to the file or found in it. It saves reading the file at each commit.
    last_recorded: Mutex<Option<SeenState>>,
}

/// The contents of the file.
#[derive(Default, Serialize, Deserialize)]
struct SeenFile {
    version: u64,
    /// The location that was used last.
    #[serde(rename = "current")]
    last_location: String,
    /// The state that was last seen at each location.
    #[serde(rename = "places")]
    states: BTreeMap<String, SeenState>,
}

/// A summary of one state.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct SeenState {
    lineage: String,
    serial: u64,
    /// Whether any managed resource has an object.
    has_objects: bool,
    /// Whether the user has said, with `init -reconfigure`, that another state may take this one's place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    may_be_replaced: bool,
}

/// Whether a state was read under its lock. If it was not, another run may have recorded a later state in the meantime.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ReadMode {
    Locked,
    Unlocked,
    /// Without the lock, and by a command that must write nothing, not even this record.
    ReadOnly,
}

impl SeenStates {
    /// Returns the record in `file`, for a run whose state is at `location`. `is_initialised` says whether an `init`
    /// has chosen that location.
    pub fn new(file: PathBuf, location: String, is_initialised: bool) -> Self {
        Self { file, location, is_initialised, last_recorded: Mutex::default() }
    }

    /// Records that the user has chosen this run's location on purpose, with whatever state is there. A state that has
    /// lost its objects is still refused afterwards. A file that cannot be read is removed.
    pub fn accept_location(&self) -> Result<(), StateError> {
        let mut contents = match self.read_file() {
            Ok(Some(contents)) => contents,
            Ok(None) => return Ok(()),
            Err(_) => return fs::remove_file(&self.file).map_err(StateError::io("remove", &self.file)),
        };
        if let Some(seen) = contents.states.get_mut(&self.location) {
            seen.may_be_replaced = true;
        }
        contents.last_location.clone_from(&self.location);
        self.write_file(contents).map_err(StateError::io("write", &self.file))
    }

    /// Fails if `loaded` seems to be lost, rolled back, replaced or in the wrong place, and otherwise records it. An
    /// older or different state that has objects and was read without the lock is accepted but not recorded, since
    /// another run may be ahead.
    pub(crate) fn check(&self, loaded: &LoadedState, store: &dyn Store, mode: ReadMode) -> Result<(), StateError> {
        // The journal adds and removes objects without changing the serial. So the state counts as having objects if it
        // has any either before or after the journal is applied.
        let mut found = SeenState::of(&loaded.stored);
        if !found.has_objects {
            found = SeenState::of(&loaded.current);
        }

        let contents = self.read_file()?.unwrap_or_default();
        match contents.states.get(&self.location) {
            Some(seen) if seen.has_objects && !found.is_later_version_of(seen) => {
                if !found.has_objects {
                    let evidence = "an earlier run in this directory found objects in it";
                    return Err(StateError::Lost { location: store.location(), evidence });
                }
                if !seen.may_be_replaced && found != *seen {
                    if mode != ReadMode::Locked {
                        return Ok(());
                    }
                    let difference = if found.lineage == seen.lineage { "is older than" } else { "is not" };
                    return Err(StateError::Replaced { location: store.location(), difference });
                }
            }
            Some(_) => {}
            None => self.check_new_location(&found, &contents, store)?,
        }

        // A location with no state is not worth recording.
        if !found.lineage.is_empty() && mode != ReadMode::ReadOnly {
            // Another process may have changed the file.
            *self.last_recorded.lock() = None;
            self.record_summary(found);
        }
        Ok(())
    }

    /// Checks the state that was `found` at a location where no run in this project has seen a state before.
    fn check_new_location(&self, found: &SeenState, contents: &SeenFile, store: &dyn Store) -> Result<(), StateError> {
        if found.lineage.is_empty() && store.backup_has_objects()? {
            return Err(StateError::Lost { location: store.location(), evidence: "its backup has objects" });
        }
        let Some(last_used) = contents.states.get(&contents.last_location) else { return Ok(()) };
        let abandons_objects = last_used.has_objects && last_used.lineage != found.lineage;
        let is_chosen_by_init = self.is_initialised && found.has_objects;
        if abandons_objects && !is_chosen_by_init {
            return Err(StateError::Elsewhere { location: store.location(), earlier: contents.last_location.clone() });
        }
        Ok(())
    }

    /// Records `state` as the latest one seen. If the file cannot be written, nothing is recorded.
    pub(crate) fn record(&self, state: &State) {
        self.record_summary(SeenState::of(state));
    }

    fn record_summary(&self, summary: SeenState) {
        let mut last_recorded = self.last_recorded.lock();
        if last_recorded.as_ref() == Some(&summary) {
            return;
        }
        let mut contents = match self.read_file() {
            Ok(Some(contents)) => contents,
            Ok(None) | Err(_) => SeenFile::default(),
        };
        let is_up_to_date =
            contents.last_location == self.location && contents.states.get(&self.location) == Some(&summary);
        contents.last_location.clone_from(&self.location);
        contents.states.insert(self.location.clone(), summary.clone());
        if is_up_to_date || self.write_file(contents).is_ok() {
            *last_recorded = Some(summary);
        }
    }

    fn read_file(&self) -> Result<Option<SeenFile>, StateError> {
        if !self.file.is_file() {
            return Ok(None);
        }
        let unusable = |problem| StateError::SeenUnusable { file: display_path(&self.file), problem };
        let text = fs::read(&self.file).map_err(StateError::io("read", &self.file))?;
        let json: serde_json::Value = serde_json::from_slice(&text).map_err(|_| unusable("is damaged"))?;
        if json["version"].as_u64().is_some_and(|version| version > FILE_VERSION) {
            return Err(unusable("was written by a newer Bulkhead"));
        }
        let contents = serde_json::from_value(json).map_err(|_| unusable("is damaged"))?;
        Ok(Some(contents))
    }

    /// Replaces the file atomically.
    fn write_file(&self, mut contents: SeenFile) -> io::Result<()> {
        contents.version = FILE_VERSION;
        let temp_path = self.file.with_extension(uuid::Uuid::new_v4().to_string());
        let result = self.write_and_rename(&temp_path, &contents);
        if result.is_err() {
            fs::remove_file(&temp_path).ok();
        }
        result
    }

    fn write_and_rename(&self, temp_path: &Path, contents: &SeenFile) -> io::Result<()> {
        if let Some(dir) = self.file.parent() {
            fs::create_dir_all(dir)?;
        }
        let mut temp_file = permissions::create_private_file(temp_path)?;
        temp_file.write_all(&serde_json::to_vec_pretty(contents)?)?;
        temp_file.sync_all()?;
        fs::rename(temp_path, &self.file)
    }
}

impl SeenState {
    fn of(state: &State) -> Self {
        let has_objects =
            state.resources.iter().any(|((_, addr), resource)| addr.mode == Mode::Managed && !resource.is_empty());
        Self { lineage: state.lineage.clone(), serial: state.serial, has_objects, may_be_replaced: false }
    }

    fn is_later_version_of(&self, earlier: &Self) -> bool {
        self.lineage == earlier.lineage && self.serial > earlier.serial
    }
}
