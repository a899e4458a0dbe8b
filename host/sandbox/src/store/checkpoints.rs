//! The checkpoints of one write: the latest, and the total size of all of them.

use bulkhead_provider::policy::Limit;
use bulkhead_provider::{Object, Stage};

use crate::error::Fault;

/// The bytes that a checkpoint counts for beyond its own size, so that empty checkpoints are not free. The overhead is
/// one disk block.
const CHECKPOINT_OVERHEAD: usize = 4096;

/// What the host remembers about the checkpoints that a guest has recorded.
#[derive(Default)]
pub(crate) struct Checkpoints {
    latest: Option<(Stage, Object)>,
    total_bytes: u64,
}

impl Checkpoints {
    /// Counts a checkpoint of this many `bytes`, and fails if all checkpoints together are too large.
    ///
    /// A journal keeps every checkpoint, so their total is bounded. Four times `limits.value`, the `value_limit`,
    /// leaves room for each stage of the largest object.
    pub(crate) fn charge(&mut self, bytes: usize, value_limit: u64) -> Result<(), Fault> {
        self.total_bytes = self.total_bytes.saturating_add((bytes + CHECKPOINT_OVERHEAD) as u64);
        if self.total_bytes / 4 > value_limit {
            return Err(Fault::LimitExceeded(
                Limit::Value,
                "a quarter of the total size of the provider's checkpoints",
            ));
        }
        Ok(())
    }

    /// Returns whether the latest checkpoint says that the object exists.
    pub(crate) fn object_exists(&self) -> bool {
        matches!(self.latest, Some((Stage::Exists | Stage::Complete, _)))
    }

    /// Replaces the latest checkpoint, and returns the stored object.
    pub(crate) fn set_latest(&mut self, stage: Stage, object: Object) -> &Object {
        let (_, object) = self.latest.insert((stage, object));
        object
    }

    pub(super) fn into_latest(self) -> Option<(Stage, Object)> {
        self.latest
    }
}
