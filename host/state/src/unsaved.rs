//! The changes that a run could not write to the journal, and which of them can still be saved later. No I/O.

use std::collections::HashSet;
use std::sync::Arc;

use bulkhead_model::InstanceAddr;

use crate::{Entry, RecoveryKey, State};

/// The journal entries that a run still had to save when the backend failed.
pub struct Unsaved {
    /// The last state that was known to be durable.
    pub saved: Arc<State>,
    /// The entries that follow `saved`, in order. The backend may have stored some of them after all.
    pub entries: Vec<Entry>,
}

impl Unsaved {
    /// Returns the entries that bring `stored` up to date. An instance that another run has changed in the meantime is
    /// left as that run wrote it.
    pub fn missing_from(&self, stored: &State) -> Vec<Entry> {
        if stored.lineage() != self.saved.lineage() {
            return Vec::new();
        }
        let mut ours = State::clone(&self.saved);
        // These are the instances that `stored` has just as this run had them at some point.
        let mut unchanged_by_others = HashSet::new();
        let mut missing = Vec::new();
        for entry in &self.entries {
            if matches!(entry, Entry::Changing(_)) {
                continue;
            }
            if is_same_instance(&ours, stored, entry.addr()) {
                unchanged_by_others.insert(entry.addr());
            }
            ours.apply(entry);
            if unchanged_by_others.contains(entry.addr()) {
                missing.push(entry.clone());
            }
        }
        // An instance that ends up as it is stored needs no entries. For example, a create is never sent if the entry
        // that announces it did not become durable.
        missing.retain(|entry| !is_same_instance(&ours, stored, entry.addr()));
        missing
    }
}

/// Returns whether two states have the same object or the same unsettled create at `addr`, or both have neither.
fn is_same_instance(left: &State, right: &State, addr: &InstanceAddr) -> bool {
    recovery_key(left, addr) == recovery_key(right, addr) && object_summary(left, addr) == object_summary(right, addr)
}

fn recovery_key<'a>(state: &'a State, addr: &InstanceAddr) -> Option<&'a RecoveryKey> {
    let resource = state.resource(&addr.module, &addr.resource)?;
    let unsettled = resource.unsettled.get(&addr.key)?;
    Some(&unsettled.recovery_key)
}

/// Returns whether the object at `addr` is tainted, and its attributes.
fn object_summary(state: &State, addr: &InstanceAddr) -> Option<(bool, Option<serde_json::Value>)> {
    let record = state.last_known(addr)?;
    Some((record.tainted, record.attributes().ok()))
}

#[cfg(test)]
mod tests {
    use bulkhead_model::{ProviderAddr, Type};

    use super::*;
    use crate::{Record, Unsettled};

    fn addr() -> InstanceAddr {
        "t_x.a".parse().unwrap()
    }

    fn provider() -> ProviderAddr {
        r#"provider["example.com/test/t"]"#.parse().unwrap()
    }

    fn object(id: &str) -> Entry {
        let mut record = Record::default();
        record.set_value(&id.into(), &Type::String);
        Entry::Object(addr(), provider(), Arc::new(record))
    }

    fn unsettled(token: &str) -> Entry {
        let unsettled = Unsettled { recovery_key: RecoveryKey::Token(token.into()), record: Arc::default() };
        Entry::Unsettled(addr(), provider(), unsettled)
    }

    fn state_with(entries: &[Entry]) -> State {
        let mut state = State::default();
        state.apply_all(entries);
        state
    }

    fn missing(saved: &[Entry], unsaved: &[Entry], stored: &[Entry]) -> Vec<Entry> {
        let unsaved = Unsaved { saved: Arc::new(state_with(saved)), entries: unsaved.to_vec() };
        unsaved.missing_from(&state_with(stored))
    }

    #[test]
    fn a_result_settles_its_own_create_and_no_other() {
        let saved = [unsettled("ours")];
        let unsaved = [object("1")];
        assert_eq!(missing(&saved, &unsaved, &saved), unsaved);
        assert_eq!(missing(&saved, &unsaved, &unsaved), []);
        assert_eq!(missing(&saved, &unsaved, &[unsettled("theirs")]), []);
        assert_eq!(missing(&saved, &unsaved, &[object("2")]), []);
        assert_eq!(missing(&saved, &unsaved, &[]), []);
    }

    #[test]
    fn an_unsettled_create_that_was_stored_but_not_acknowledged_is_removed() {
        let unsaved = [unsettled("ours"), Entry::Gone(addr())];
        assert_eq!(missing(&[], &unsaved, &unsaved[..1]), unsaved[1..]);
        assert_eq!(missing(&[], &unsaved, &[]), []);
    }
}
