//! Applies a journal to its stored state, which gives the current state. No I/O.
//!
//! A *fold* writes the journal's changes into the state file. It first appends a *fold line*, which has the digest of
//! the new file and the creates that are still unsettled, and it removes the earlier lines last. A crash can come
//! between any two of those steps. Another tool, which cannot see the journal, may also have written the state since.
//! The entries that follow a state which has been replaced in that way are called *overtaken*.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_model::InstanceAddr;

use crate::journal::{JournalLine, sha256_hex};
use crate::store::StoreContents;
use crate::{Entry, RecoveryKey, State, StateError, Unsettled};

/// A state file and its journal, parsed and combined.
pub(crate) struct LoadedState {
    /// The state file, with the unsettled creates from the fold line of its last write.
    pub(crate) stored: State,
    /// `stored`, with the rest of the journal applied.
    pub(crate) current: State,
    /// The number of instances that the rest of the journal is about.
    pub(crate) replayed_instances: usize,
    /// The objects that overtaken entries created, and at whose addresses the other tool has recorded other objects.
    pub(crate) displaced: State,
    /// Whether the journal has a line that a fold would remove.
    pub(crate) needs_fold: bool,
}

/// Parses a state file. An empty file counts as no state, because taking a lock may create one.
pub(crate) fn parse_state(json: &[u8], location: &str) -> Result<State, StateError> {
    if json.is_empty() {
        return Ok(State::default());
    }
    State::from_json(json).map_err(|problem| StateError::Format { location: location.into(), problem })
}

impl LoadedState {
    /// Parses `contents` and applies the journal. `location` is for errors.
    pub(crate) fn parse(contents: &StoreContents, location: &str) -> Result<Self, StateError> {
        let stored = parse_state(&contents.state, location)?;
        let lines = JournalLine::decode_all(&contents.journal)
            .map_err(|problem| StateError::Journal { location: location.into(), problem })?;
        if contents.state.is_empty() && !lines.is_empty() {
            return Err(StateError::Missing { location: location.into() });
        }
        let last_fold = last_completed_fold(&lines, &contents.state);
        Ok(Self::replay(stored, &lines, last_fold))
    }

    /// Applies `lines` to `stored`. `last_fold` is the index of the last fold line whose write happened.
    fn replay(mut stored: State, lines: &[JournalLine], last_fold: Option<usize>) -> Self {
        let mut overtaken = Vec::new();
        let mut is_stored_by_last_fold = false;
        // The lines before a completed fold are already in the state that it wrote.
        let mut later_lines = lines;
        if let Some(index) = last_fold {
            let fold_line = &lines[index];
            later_lines = &lines[index + 1..];
            is_stored_by_last_fold = fold_line.follows(&stored);
            if is_stored_by_last_fold {
                stored.apply_all(&fold_line.entries);
            } else {
                overtaken.extend(&fold_line.entries);
            }
        }

        let mut current = stored.clone();
        let mut replayed = BTreeSet::new();
        for line in later_lines {
            if line.is_fold() {
                // If the write that this line announced never happened, the line can be ignored: no run acts on a fold
                // line alone.
                let announces_next_serial =
                    line.lineage == stored.lineage && line.serial.checked_sub(1) == Some(stored.serial);
                let was_never_written = is_stored_by_last_fold || announces_next_serial;
                if !was_never_written {
                    overtaken.extend(&line.entries);
                }
            } else if line.follows(&stored) {
                current.apply_all(&line.entries);
                replayed.extend(line.entries.iter().map(Entry::addr));
            } else {
                overtaken.extend(&line.entries);
            }
        }
        let displaced = recover_overtaken_creates(&mut current, &overtaken);

        // A fold leaves its own line in the journal if that line has unsettled creates.
        let has_unsettled = stored.unsettled().next().is_some();
        let lines_left_by_fold = if is_stored_by_last_fold && has_unsettled { 1 } else { 0 };
        let needs_fold = lines.len() > lines_left_by_fold;
        Self { stored, current, replayed_instances: replayed.len(), displaced, needs_fold }
    }
}

/// Returns the index of the last fold line whose write of the state file is known to have happened.
///
/// The serial does not show that, because another tool may have written the same serial. The write is known to have
/// happened if the line has the digest of `state_file`, or if an ordinary line with the same serial comes next, since
/// such a line is appended only after the write.
fn last_completed_fold(lines: &[JournalLine], state_file: &[u8]) -> Option<usize> {
    if !lines.iter().any(JournalLine::is_fold) {
        return None;
    }
    let state_digest = sha256_hex(state_file);
    for (index, line) in lines.iter().enumerate().rev() {
        let Some(fold_digest) = &line.fold_digest else { continue };
        let is_followed = lines.get(index + 1).is_some_and(|next| !next.is_fold() && next.serial == line.serial);
        if *fold_digest == state_digest || is_followed {
            return Some(index);
        }
    }
    None
}

/// Makes sure that the objects which `overtaken` entries created are not forgotten, and returns the displaced objects.
///
/// Overtaken entries are not replayed, since the other tool may know better. Where `state` has nothing at the address
/// of such an object, the create is added to it as unsettled. Where `state` has another object, the created object is
/// displaced.
fn recover_overtaken_creates(state: &mut State, overtaken: &[&Entry]) -> State {
    let mut displaced = State::default();
    for (addr, entry) in last_entry_of_each_create(overtaken) {
        let (provider, unsettled) = match entry {
            Entry::Unsettled(_, provider, unsettled) if matches!(unsettled.recovery_key, RecoveryKey::Token(_)) => {
                (provider, unsettled.clone())
            }
            // A name that was free then may belong to the other tool's object, under another address.
            Entry::Unsettled(_, provider, Unsettled { record, .. }) | Entry::Object(_, provider, record) => {
                (provider, Unsettled { recovery_key: RecoveryKey::Overtaken, record: record.clone() })
            }
            _ => continue,
        };
        let Some(recorded) = state.get(addr) else {
            state.insert_unsettled(addr, provider, unsettled);
            continue;
        };
        let recorded_id = recorded.id();
        let is_same_object = recorded_id.is_some() && recorded_id == unsettled.record.id();
        if !is_same_object {
            displaced.insert(addr, provider, unsettled.record);
        }
    }
    displaced
}

/// Returns the last entry about each instance whose create starts in `entries`, unless its object was deleted again.
fn last_entry_of_each_create<'a>(entries: &[&'a Entry]) -> BTreeMap<&'a InstanceAddr, &'a Entry> {
    let mut creates = BTreeMap::new();
    for &entry in entries {
        match entry {
            Entry::Unsettled(addr, ..) => {
                creates.insert(addr, entry);
            }
            Entry::Object(addr, ..) => {
                if let Some(last_entry) = creates.get_mut(addr) {
                    *last_entry = entry;
                }
            }
            Entry::Gone(addr) => {
                creates.remove(addr);
            }
            Entry::Changing(_) | Entry::Deposed(..) | Entry::Disposed(..) => {}
        }
    }
    creates
}
