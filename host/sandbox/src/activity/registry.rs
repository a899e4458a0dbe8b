//! The list of the operations that are running in one sandbox.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bulkhead_provider::{Call, Running};
use parking_lot::Mutex;

use super::Activity;
use crate::operation_kind::OperationKind;

type ActivitiesById = Arc<Mutex<BTreeMap<u64, Arc<Activity>>>>;

/// The activities of the operations that are running in one sandbox.
#[derive(Default)]
pub(crate) struct ActivityRegistry {
    next_id: AtomicU64,
    running: ActivitiesById,
}

/// An activity that stays in its registry until this guard is dropped.
pub(crate) struct RegisteredActivity {
    activity: Arc<Activity>,
    running: ActivitiesById,
}

impl ActivityRegistry {
    /// Starts the activity of an operation. `is_write` says whether the operation may make changes.
    pub(crate) fn register(
        &self,
        call: &Call,
        kind: OperationKind,
        is_write: bool,
        time_limit: Duration,
    ) -> RegisteredActivity {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let activity = Arc::new(Activity::new(id, call, kind, is_write, time_limit));
        self.running.lock().insert(id, activity.clone());
        RegisteredActivity { activity, running: self.running.clone() }
    }

    /// Returns the number of operations that are running.
    pub(crate) fn len(&self) -> usize {
        self.running.lock().len()
    }

    /// Describes the operations that are running, oldest first.
    pub(crate) fn snapshot(&self) -> Vec<Running> {
        self.running.lock().values().map(|activity| activity.snapshot()).collect()
    }
}

impl Deref for RegisteredActivity {
    type Target = Arc<Activity>;

    fn deref(&self) -> &Arc<Activity> {
        &self.activity
    }
}

impl Drop for RegisteredActivity {
    fn drop(&mut self) {
        self.running.lock().remove(&self.activity.id());
    }
}
