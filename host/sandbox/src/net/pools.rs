//! A bound on the connections that all providers together keep for later.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Twice as many as reads run at once by default, and well within the usual limit of 1,024 open files.
const MAX_KEPT_CONNECTIONS: usize = 128;

/// The connections that one provider configuration keeps.
pub(crate) trait ConnectionPool: Send + Sync {
    /// How many it may be keeping.
    fn size(&self) -> usize;

    /// Closes those that are idle, and keeps none of those that are in use.
    fn clear(&self);
}

/// The pools that have connections, the most recently used first.
#[derive(Default)]
pub(crate) struct ConnectionPools(Mutex<Vec<Weak<dyn ConnectionPool>>>);

impl ConnectionPools {
    /// Notes that `pool` has been used, and clears the least recently used ones if there are too many connections.
    pub(crate) fn note_use(&self, pool: &Arc<impl ConnectionPool + 'static>) {
        let (mut pools, used) = (self.0.lock(), Arc::downgrade(pool) as Weak<dyn ConnectionPool>);
        pools.retain(|other| !other.ptr_eq(&used));
        pools.insert(0, used);
        let mut total = 0;
        pools.retain(|pool| {
            let Some(pool) = pool.upgrade() else { return false };
            let size = pool.size();
            if size == 0 || total + size > MAX_KEPT_CONNECTIONS {
                pool.clear();
                return false;
            }
            total += size;
            true
        });
    }
}
