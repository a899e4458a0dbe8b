//! A bound on the idle connections that all providers together keep for reuse.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// The number of connections that are kept. This is twice the number of reads that run at once by default, and well
/// within the usual limit of 1,024 open files.
const MAX_KEPT_CONNECTIONS: usize = 128;

/// The connections that one provider configuration keeps.
pub(super) trait ConnectionPool: Send + Sync {
    /// Returns the number of connections that the pool may be keeping.
    fn size(&self) -> usize;

    /// Closes the connections that are idle, and keeps none of those that are in use.
    fn clear(&self);
}

/// The pools that have connections, the most recently used first.
#[derive(Default)]
pub(crate) struct ConnectionPools(Mutex<Vec<Weak<dyn ConnectionPool>>>);

impl ConnectionPools {
    /// Records that `pool` has been used, and clears the least recently used pools if there are too many connections.
    pub(super) fn record_use(&self, pool: &Arc<impl ConnectionPool + 'static>) {
        let mut pools = self.0.lock();
        let used = Arc::downgrade(pool) as Weak<dyn ConnectionPool>;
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
