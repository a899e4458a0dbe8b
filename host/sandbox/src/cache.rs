//! The bytes that the operations of one provider configuration keep for each other.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// What an entry costs beyond its key and bytes, so that empty ones are not free.
const ENTRY_COST: u64 = 128;

#[derive(Default)]
pub(crate) struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_key: HashMap<Arc<str>, (Instant, Vec<u8>)>,
    by_expiry: BTreeSet<(Instant, Arc<str>)>,
    size: u64,
}

fn cost(key: &str, bytes: &[u8]) -> u64 {
    (key.len() + bytes.len()) as u64 + ENTRY_COST
}

impl Entries {
    fn remove(&mut self, key: &str) {
        if let Some((key, (expiry, bytes))) = self.by_key.remove_entry(key) {
            self.size -= cost(&key, &bytes);
            self.by_expiry.remove(&(expiry, key));
        }
    }

    /// Makes room by evicting whatever would expire soonest.
    fn insert(&mut self, key: Arc<str>, bytes: Vec<u8>, expiry: Instant, capacity: u64) {
        let Some(room) = capacity.checked_sub(cost(&key, &bytes)) else { return };
        while let Some((soonest, victim)) = self.by_expiry.first().cloned()
            && (self.size > room || soonest <= Instant::now())
        {
            self.remove(&victim);
        }
        self.size += cost(&key, &bytes);
        self.by_expiry.insert((expiry, key.clone()));
        self.by_key.insert(key, (expiry, bytes));
    }
}

impl Cache {
    /// Returns the bytes under `key`, unless they have expired.
    pub(crate) fn get(&self, key: &str) -> Option<Vec<u8>> {
        let entries = self.0.lock();
        let (expiry, bytes) = entries.by_key.get(key)?;
        (*expiry > Instant::now()).then(|| bytes.clone())
    }

    /// Keeps `bytes` for their `lifetime`, in a cache of at most `capacity` bytes. A lifetime of zero removes the key.
    pub(crate) fn set(&self, key: String, bytes: Vec<u8>, lifetime: Duration, capacity: u64) {
        let mut entries = self.0.lock();
        entries.remove(&key);
        if !lifetime.is_zero()
            && let Some(expiry) = Instant::now().checked_add(lifetime)
        {
            entries.insert(key.into(), bytes, expiry, capacity);
        }
    }
}
