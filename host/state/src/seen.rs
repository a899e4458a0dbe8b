//! What a project's directory has seen of its state, so that a lost state is not taken for a fresh start.
//!
//! A server that answers 404 once, a deleted file and a mistyped location all look like "there is no
//! state yet". Only an earlier run can tell them apart, so each run leaves a note in the data directory.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use bulkhead_model::Mode;
use bulkhead_sys::permissions;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::error::location;
use crate::replay::Loaded;
use crate::store::Store;
use crate::{State, StateError};

const VERSION: u64 = 1;

/// The note on one workspace.
pub struct SeenStates {
    file: PathBuf,
    /// Where this run looks for the state.
    place: String,
    /// Whether an `init` has chosen that place, and so vouches for a state that is found there.
    is_initialised: bool,
    /// What this process last wrote or confirmed, which saves reading the file at each commit.
    noted: Mutex<Option<Seen>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Note {
    version: u64,
    /// The place that was used last.
    current: String,
    places: BTreeMap<String, Seen>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Seen {
    lineage: String,
    serial: u64,
    has_objects: bool,
    /// Whether the user has said that another state may be here now.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    may_be_replaced: bool,
}

/// Whether a state was read under its lock. Without that, a run may have gone past it since.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    Locked,
    Unlocked,
}

impl SeenStates {
    /// The note in `file`, for a run whose state is at `place`.
    pub fn new(file: PathBuf, place: String, is_initialised: bool) -> Self {
        Self { file, place, is_initialised, noted: Mutex::default() }
    }

    /// Takes this run's place as chosen on purpose, with the state that is there. A lost state stays lost.
    pub fn accept_place(&self) -> Result<(), StateError> {
        match self.read() {
            Ok(None) => Ok(()),
            Ok(Some(mut note)) => {
                note.places.entry(self.place.clone()).and_modify(|seen| seen.may_be_replaced = true);
                self.write(Note { current: self.place.clone(), ..note }).map_err(StateError::io("write", &self.file))
            }
            Err(_) => fs::remove_file(&self.file).map_err(StateError::io("remove", &self.file)),
        }
    }

    /// Fails if what is `loaded` cannot be the successor of what was seen before, and otherwise notes it.
    pub(crate) fn check(&self, loaded: &Loaded, store: &dyn Store, reading: Reading) -> Result<(), StateError> {
        // A journal adds and removes objects under the stored state's serial.
        let has_objects = Seen::of(&loaded.stored).has_objects;
        let found = Seen::of(if has_objects { &loaded.stored } else { &loaded.current });
        let note = self.read()?.unwrap_or_default();
        let lost = |evidence| Err(StateError::Lost { location: store.location(), evidence });
        match note.places.get(&self.place) {
            Some(seen) if seen.has_objects && !found.has_objects && !found.follows(seen) => {
                return lost("an earlier run in this directory found objects in it");
            }
            None if found.lineage.is_empty() && store.backup_has_objects()? => return lost("its backup has objects"),
            Some(seen) if seen.has_objects && !seen.may_be_replaced && !found.follows(seen) && found != *seen => {
                let difference = if found.lineage == seen.lineage { "is older than" } else { "is not" };
                let replaced = StateError::Replaced { location: store.location(), difference };
                return if reading == Reading::Locked { Err(replaced) } else { Ok(()) };
            }
            Some(_) => {}
            None => {
                let last = note.places.get(&note.current).filter(|last| last.has_objects);
                let is_chosen = self.is_initialised && found.has_objects;
                if last.is_some_and(|last| last.lineage != found.lineage) && !is_chosen {
                    return Err(StateError::Elsewhere { location: store.location(), earlier: note.current });
                }
            }
        }
        // A place with no state says nothing, and another process may have changed the file.
        if !found.lineage.is_empty() {
            self.noted.lock().take();
            self.keep(found);
        }
        Ok(())
    }

    /// Notes `state`. A directory that cannot be written goes without.
    pub(crate) fn note(&self, state: &State) {
        self.keep(Seen::of(state));
    }

    fn keep(&self, found: Seen) {
        let mut noted = self.noted.lock();
        if noted.as_ref() == Some(&found) {
            return;
        }
        let mut note = self.read().ok().flatten().unwrap_or_default();
        let is_known = note.current == self.place && note.places.get(&self.place) == Some(&found);
        note.current.clone_from(&self.place);
        note.places.insert(self.place.clone(), found.clone());
        if is_known || self.write(note).is_ok() {
            *noted = Some(found);
        }
    }

    fn read(&self) -> Result<Option<Note>, StateError> {
        let unusable = |problem| StateError::SeenUnusable { file: location(&self.file), problem };
        if !self.file.is_file() {
            return Ok(None);
        }
        let json = fs::read(&self.file).map_err(StateError::io("read", &self.file))?;
        let json: serde_json::Value = serde_json::from_slice(&json).map_err(|_| unusable("is damaged"))?;
        if json["version"].as_u64().is_some_and(|version| version > VERSION) {
            return Err(unusable("was written by a newer Bulkhead"));
        }
        serde_json::from_value(json).map(Some).map_err(|_| unusable("is damaged"))
    }

    fn write(&self, note: Note) -> io::Result<()> {
        let draft = self.file.with_extension(uuid::Uuid::new_v4().to_string());
        let replace = || {
            self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = permissions::create_private_file(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(&Note { version: VERSION, ..note })?)?;
            file.sync_all()?;
            fs::rename(&draft, &self.file)
        };
        replace().inspect_err(|_| _ = fs::remove_file(&draft))
    }
}

impl Seen {
    fn of(state: &State) -> Self {
        let mut resources = state.resources.iter();
        let has_objects = resources.any(|((_, addr), resource)| addr.mode == Mode::Managed && !resource.is_empty());
        Self { lineage: state.lineage.clone(), serial: state.serial, has_objects, may_be_replaced: false }
    }

    fn follows(&self, earlier: &Self) -> bool {
        self.lineage == earlier.lineage && self.serial > earlier.serial
    }
}
