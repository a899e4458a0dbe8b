//! The cache in which the operations of one provider configuration keep bytes for each other.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The bytes that an entry counts for beyond its key and its value, so that empty entries are not free.
const ENTRY_OVERHEAD: u64 = 128;

/// A map from keys to bytes, with a bounded size and entries that expire.
#[derive(Default)]
pub(crate) struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_key: HashMap<Arc<str>, Entry>,
    by_expiry: BTreeSet<(Instant, Arc<str>)>,
    /// The sum of the [`entry_size`] of all entries.
    size: u64,
}

struct Entry {
    expiry: Instant,
    bytes: Vec<u8>,
}

impl Cache {
    /// Returns the bytes under `key`, unless they have expired.
    pub(crate) fn get(&self, key: &str) -> Option<Vec<u8>> {
        let entries = self.0.lock();
        let entry = entries.by_key.get(key)?;
        if entry.expiry > Instant::now() { Some(entry.bytes.clone()) } else { None }
    }

    /// Keeps `bytes` for their `lifetime`, in a cache of at most `capacity` bytes. A lifetime of zero removes the key.
    pub(crate) fn set(&self, key: String, bytes: Vec<u8>, lifetime: Duration, capacity: u64) {
        let mut entries = self.0.lock();
        entries.remove(&key);
        if !lifetime.is_zero()
            && let Some(expiry) = Instant::now().checked_add(lifetime)
        {
            entries.insert(key.into(), Entry { expiry, bytes }, capacity);
        }
    }
}

impl Entries {
    fn remove(&mut self, key: &str) {
        if let Some((key, entry)) = self.by_key.remove_entry(key) {
            self.size -= entry_size(&key, &entry);
            self.by_expiry.remove(&(entry.expiry, key));
        }
    }

    /// Adds an entry, unless it is larger than the whole `capacity`. This evicts the entries that have expired, and
    /// makes room by evicting those that would expire soonest.
    fn insert(&mut self, key: Arc<str>, entry: Entry, capacity: u64) {
        let size = entry_size(&key, &entry);
        let Some(room_for_others) = capacity.checked_sub(size) else { return };
        while let Some((soonest_expiry, soonest_key)) = self.by_expiry.first().cloned()
            && (self.size > room_for_others || soonest_expiry <= Instant::now())
        {
            self.remove(&soonest_key);
        }
        self.size += size;
        self.by_expiry.insert((entry.expiry, key.clone()));
        self.by_key.insert(key, entry);
    }
}

fn entry_size(key: &str, entry: &Entry) -> u64 {
    (key.len() + entry.bytes.len()) as u64 + ENTRY_OVERHEAD
}
