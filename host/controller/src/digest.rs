//! Short hashes, by which the controller recognises a value without storing it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// Returns a hash of `data`. The hash has no random seed, so replicas can compare their results.
pub(crate) fn digest(data: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(data)
}
