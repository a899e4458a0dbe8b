//! The `cache` interface: bytes shared by the operations of one provider configuration.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::short;
use crate::bindings::cache as wit;
use crate::operation::Guest;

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

impl wit::Host for Guest {
    fn get(&mut self, key: String) -> wasmtime::Result<Option<Vec<u8>>> {
        let key = short("a cache key", key)?;
        let live = |(expiry, bytes): &(Instant, Vec<u8>)| (*expiry > Instant::now()).then(|| bytes.clone());
        let found = self.scope().cache.0.lock().by_key.get(&*key).and_then(live);
        self.operation.tell_tap("cache.get", &key, Ok(if found.is_some() { "hit" } else { "miss" }));
        Ok(found)
    }

    async fn set(&mut self, key: String, bytes: Vec<u8>, lifetime: u64) -> wasmtime::Result<()> {
        let key = short("a cache key", key)?;
        self.activity.give_way().await;
        self.operation.tell_tap("cache.set", &key, Ok(if lifetime > 0 { "kept" } else { "removed" }));
        let mut entries = self.scope().cache.0.lock();
        entries.remove(&key);
        if let Some(expiry) = Instant::now().checked_add(Duration::from_nanos(lifetime)).filter(|_| lifetime > 0) {
            entries.insert(key.into(), bytes, expiry, self.scope().grants().limits.cache);
        }
        Ok(())
    }
}
