//! News that a run could not get into the journal, and how much of it still holds later. No I/O.

use std::collections::HashSet;
use std::sync::Arc;

use bulkhead_model::InstanceAddr;

use crate::{Entry, State};

/// Entries that were to follow a state, when the backend failed.
pub struct Unsaved {
    /// All that was known to be durable.
    pub saved: Arc<State>,
    /// What came after, in order. Some of it may have been kept after all.
    pub entries: Vec<Entry>,
}

impl Unsaved {
    /// The entries that bring `stored` up to date. An instance that anybody else has touched since is theirs.
    pub fn missing_from(&self, stored: &State) -> Vec<Entry> {
        if stored.lineage() != self.saved.lineage() {
            return Vec::new();
        }
        let (mut ours, mut untouched, mut missing) = (State::clone(&self.saved), HashSet::new(), Vec::new());
        for entry in self.entries.iter().filter(|entry| !matches!(entry, Entry::Changing(_))) {
            if agree(&ours, stored, entry.addr()) {
                untouched.insert(entry.addr());
            }
            ours.apply(entry);
            missing.extend(untouched.contains(entry.addr()).then(|| entry.clone()));
        }
        // An intention that never became durable was never acted on.
        missing.retain(|entry| !agree(&ours, stored, entry.addr()));
        missing
    }
}

fn agree(a: &State, b: &State, addr: &InstanceAddr) -> bool {
    let view = |state: &State| {
        let unsettled = state.resource(&addr.module, &addr.resource).and_then(|it| it.unsettled.get(&addr.key));
        let record = state.last_known(addr).map(|record| (record.tainted, record.attributes().ok()));
        (unsettled.map(|it| it.clue.clone()), record)
    };
    view(a) == view(b)
}

#[cfg(test)]
mod tests {
    use bulkhead_model::{ProviderAddr, Type};

    use super::*;
    use crate::{Record, RecoveryKey, Unsettled};

    fn place() -> (InstanceAddr, ProviderAddr) {
        ("t_x.a".parse().unwrap(), r#"provider["example.com/test/t"]"#.parse().unwrap())
    }

    fn object(id: &str) -> Entry {
        let mut record = Record::default();
        record.set_value(&id.into(), &Type::String);
        Entry::Object(place().0, place().1, Arc::new(record))
    }

    fn intention(token: &str) -> Entry {
        Entry::Unsettled(
            place().0,
            place().1,
            Unsettled { clue: RecoveryKey::Token(token.into()), record: Arc::default() },
        )
    }

    fn missing(saved: &[Entry], lost: &[Entry], stored: &[Entry]) -> Vec<Entry> {
        let state = |entries: &[Entry]| {
            let mut state = State::default();
            entries.iter().for_each(|entry| state.apply(entry));
            state
        };
        Unsaved { saved: Arc::new(state(saved)), entries: lost.to_vec() }.missing_from(&state(stored))
    }

    #[test]
    fn an_outcome_settles_its_own_create_and_no_other() {
        let (saved, lost) = ([intention("ours")], [object("1")]);
        assert_eq!(missing(&saved, &lost, &saved), lost);
        assert_eq!(missing(&saved, &lost, &lost), []);
        assert_eq!(missing(&saved, &lost, &[intention("theirs")]), []);
        assert_eq!(missing(&saved, &lost, &[object("2")]), []);
        assert_eq!(missing(&saved, &lost, &[]), []);
    }

    #[test]
    fn an_intention_that_was_kept_but_not_acknowledged_is_withdrawn() {
        let lost = [intention("ours"), Entry::Gone(place().0)];
        assert_eq!(missing(&[], &lost, &lost[..1]), lost[1..]);
        assert_eq!(missing(&[], &lost, &[]), []);
    }
}
