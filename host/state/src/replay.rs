//! From a stored state and its journal to what is known now. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_model::InstanceAddr;

use crate::journal::{Line, sha256};
use crate::store::Contents;
use crate::{Entry, RecoveryKey, State, StateError, Unsettled};

pub(crate) struct Loaded {
    /// The state file, with the unsettled creates that the journal has carried past its last write.
    pub(crate) stored: State,
    /// The same with the rest of the journal.
    pub(crate) current: State,
    /// How many instances the rest of the journal is about.
    pub(crate) replayed: usize,
    /// Objects that were made before another tool wrote the state, and gave their addresses to others.
    pub(crate) displaced: State,
    /// Whether the journal has a line that a fold would drop.
    pub(crate) needs_fold: bool,
}

/// Taking a lock may create an empty file, so that is no state.
pub(crate) fn parse_state(json: &[u8], location: &str) -> Result<State, StateError> {
    if json.is_empty() {
        return Ok(State::default());
    }
    State::from_json(json).map_err(|problem| StateError::Format { location: location.into(), problem })
}

impl Loaded {
    pub(crate) fn parse(contents: &Contents, location: &str) -> Result<Self, StateError> {
        let mut stored = parse_state(&contents.state, location)?;
        let lines = Line::decode_all(&contents.journal)
            .map_err(|problem| StateError::Journal { location: location.into(), problem })?;
        if contents.state.is_empty() && !lines.is_empty() {
            return Err(StateError::Missing { location: location.into() });
        }

        // Another tool may have written the serial that a fold was about to. A fold is known to have
        // happened by its digest, or by a later line, which is only written once it has.
        let digest = lines.iter().any(|line| line.fold.is_some()).then(|| sha256(&contents.state));
        let happened = |index: &usize| {
            let (line, next) = (&lines[*index], lines.get(index + 1));
            let is_followed = next.is_some_and(|next| next.fold.is_none() && next.serial == line.serial);
            line.fold.is_some() && (line.fold == digest || is_followed)
        };
        let start = (0..lines.len()).rfind(happened);
        let is_current = start.is_some_and(|start| lines[start].follows(&stored));
        let (mut current, mut replayed, mut overtaken) = (stored.clone(), BTreeSet::new(), Vec::new());
        for (index, line) in lines.iter().enumerate().skip(start.unwrap_or(0)) {
            let is_next = line.lineage == stored.lineage && line.serial.checked_sub(1) == Some(stored.serial);
            match (&line.fold, start == Some(index)) {
                (_, true) if is_current => {
                    line.entries.iter().for_each(|entry| stored.apply(entry));
                    current = stored.clone();
                }
                // The write that it announced never came, and nothing was done on its word alone.
                (Some(_), false) if is_current || is_next => {}
                (None, _) if line.follows(&stored) => {
                    line.entries.iter().for_each(|entry| current.apply(entry));
                    replayed.extend(line.entries.iter().map(Entry::addr));
                }
                _ => overtaken.extend(&line.entries),
            }
        }
        let displaced = keep_track(&mut current, &overtaken);
        let needs_fold = lines.len() > usize::from(is_current && stored.unsettled().next().is_some());
        Ok(Self { stored, current, replayed: replayed.len(), displaced, needs_fold })
    }
}

/// Entries about a state that has since been replaced are not replayed, since the other tool may
/// know better. But an object that they created must not be forgotten: where the state has nothing
/// at its address it becomes unsettled, and where that has another object it is returned.
fn keep_track(state: &mut State, overtaken: &[&Entry]) -> State {
    let mut created: BTreeMap<&InstanceAddr, &Entry> = BTreeMap::new();
    for entry in overtaken {
        match entry {
            Entry::Unsettled(addr, ..) => _ = created.insert(addr, entry),
            Entry::Object(addr, ..) => _ = created.entry(addr).and_modify(|last| *last = entry),
            Entry::Gone(addr) => _ = created.remove(addr),
            Entry::Changing(_) | Entry::Deposed(..) | Entry::Disposed(..) => {}
        }
    }
    let mut displaced = State::default();
    for (addr, entry) in created {
        let (provider, unsettled) = match entry {
            Entry::Unsettled(_, provider, Unsettled { clue: clue @ RecoveryKey::Token(_), record }) => {
                (provider, Unsettled { clue: clue.clone(), record: record.clone() })
            }
            // The name may have been free then, and be the other tool's now, under another address.
            Entry::Unsettled(_, provider, Unsettled { record, .. }) | Entry::Object(_, provider, record) => {
                (provider, Unsettled { clue: RecoveryKey::Overtaken, record: record.clone() })
            }
            _ => continue,
        };
        match state.get(addr) {
            None => state.insert_unsettled(addr, provider, unsettled),
            Some(theirs) if theirs.id().is_some() && theirs.id() == unsettled.record.id() => {}
            Some(_) => displaced.insert(addr, provider, unsettled.record),
        }
    }
    displaced
}
