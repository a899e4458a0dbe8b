//! The `cache` interface: bytes shared by the operations of one provider configuration.

use std::time::Duration;

use super::short;
use crate::bindings::cache as wit;
use crate::store::StoreData;

impl wit::Host for StoreData {
    fn get(&mut self, key: String) -> wasmtime::Result<Option<Vec<u8>>> {
        let key = short("a cache key", key)?;
        let found = self.scope().cache.get(&key);
        self.operation.tell_tap("cache.get", &key, Ok(if found.is_some() { "hit" } else { "miss" }));
        Ok(found)
    }

    async fn set(&mut self, key: String, bytes: Vec<u8>, lifetime: u64) -> wasmtime::Result<()> {
        let key = short("a cache key", key)?;
        self.activity.give_way().await;
        self.operation.tell_tap("cache.set", &key, Ok(if lifetime > 0 { "kept" } else { "removed" }));
        let capacity = self.scope().grants().limits.cache;
        self.scope().cache.set(key, bytes, Duration::from_nanos(lifetime), capacity);
        Ok(())
    }
}
