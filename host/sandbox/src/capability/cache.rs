//! The `cache` interface, with which the operations of one provider configuration share bytes.

use std::time::Duration;

use super::check_name_length;
use crate::bindings::cache as wit;
use crate::store::StoreData;

impl wit::Host for StoreData {
    fn get(&mut self, key: String) -> wasmtime::Result<Option<Vec<u8>>> {
        check_name_length("a cache key", &key)?;
        let bytes = self.scope().cache().get(&key);
        let summary = if bytes.is_some() { "hit" } else { "miss" };
        self.operation.notify_tap("cache.get", &key, Ok(summary));
        Ok(bytes)
    }

    async fn set(&mut self, key: String, bytes: Vec<u8>, lifetime_nanos: u64) -> wasmtime::Result<()> {
        check_name_length("a cache key", &key)?;
        self.activity.yield_now().await;
        let summary = if lifetime_nanos > 0 { "kept" } else { "removed" };
        self.operation.notify_tap("cache.set", &key, Ok(summary));
        // A dry run may have been given answers that no server gave, which no other operation must learn.
        if self.operation.dry_run().is_none() {
            self.scope().cache().set(key, bytes, Duration::from_nanos(lifetime_nanos), self.limits().cache);
        }
        Ok(())
    }
}
