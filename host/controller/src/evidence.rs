//! What `reconcile` remembers of an instance between passes, so that it does nothing irreversible on one look.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use bulkhead_engine::{Action, Change, Reason, Risk};
use bulkhead_model::Value;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// How often the same repair is made before `reconcile` stops fighting whatever undoes it.
const MAX_REPAIRS: u32 = 3;
/// A repair that has lasted this long was not undone: the object has drifted anew.
const REPAIR_HOLDS_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// The history of one instance. It is part of the report, so replicas share it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Evidence {
    /// Since when every pass has called for a change that destroys something.
    #[serde(skip_serializing_if = "Option::is_none")]
    destructive_since: Option<Timestamp>,
    /// Whether it has been in sync since the files last changed. Any change that it needs then comes from drift.
    is_unedited: bool,
    /// Whether its replacement has been held back as drift. A later edit of the files does not release that.
    is_held_for_drift: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    repairs: Option<Repairs>,
}

/// A row of writes that all put an object back to the same arguments.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Repairs {
    /// Digests of the arguments that were written, and of those that were found before the last write.
    wanted: u64,
    found: u64,
    count: u32,
    last: Timestamp,
    /// Whether a read has found the object as it should be since then.
    has_held: bool,
}

/// Why a change is not made in this pass.
pub(crate) struct Hold {
    pub(crate) reason: String,
    /// When it can be made, if waiting is all that it takes.
    pub(crate) until: Option<Timestamp>,
}

impl Evidence {
    /// Notes that the files have changed. Whatever a half-saved version of them called for must wait anew.
    pub(crate) fn files_changed(&mut self) {
        self.destructive_since = None;
        self.is_unedited = false;
    }

    /// Notes that a file which some expression reads has changed.
    pub(crate) fn input_changed(&mut self) {
        self.is_unedited = false;
    }

    /// Gives a repair that was given up another chance.
    pub(crate) fn forget_repairs(&mut self) {
        self.repairs = None;
    }

    /// Notes that the object is as the configuration says, whether it was found so or has just been made so.
    pub(crate) fn in_sync(&mut self) {
        *self = Self { is_unedited: true, repairs: self.repairs.take(), ..Self::default() };
    }

    /// Whether `change` must wait, under `-allow-destroy`. One that destroys something waits for `delay`.
    pub(crate) fn weigh(&mut self, change: &Change, risk: &Risk, delay: Duration, now: Timestamp) -> Option<Hold> {
        // These objects never went into use, or have been replaced already.
        if matches!(change.reason, Some(Reason::Tainted | Reason::Deposed)) {
            return None;
        }
        let replaces_data = change.action == Action::Replace && !change.schema.disposable;
        self.is_held_for_drift = replaces_data && (self.is_held_for_drift || self.is_unedited || risk.is_from_drift);
        if self.is_held_for_drift {
            let reason = "only drift calls for it, and the object may hold data; `bulkhead apply` would replace it";
            return Some(Hold { reason: reason.into(), until: None });
        }
        if change.action != Action::Delete && !replaces_data && risk.discards_data.is_none() {
            self.destructive_since = None;
            return None;
        }
        // A time in the future comes from a wrong clock.
        let since = self.destructive_since.filter(|since| *since <= now).unwrap_or(now);
        self.destructive_since = Some(since);
        let until = since.checked_add(delay).ok().filter(|until| *until > now)?;
        Some(Hold {
            reason: format!("it must be called for during {delay:?}, in case the files are half-saved"),
            until: Some(until),
        })
    }

    /// How many times `change` has been made and undone, if that is too often to make it again.
    pub(crate) fn times_undone(&mut self, change: &Change, now: Timestamp) -> Option<u32> {
        let repairs = self.repairs.as_mut()?;
        if change.action == Action::None {
            repairs.has_held = true;
            return None;
        }
        (repairs.count >= MAX_REPAIRS && repairs.is_repeated_by(change, now)).then_some(repairs.count)
    }

    /// Notes that `change` has been made.
    pub(crate) fn written(&mut self, change: &Change, now: Timestamp) {
        let count = match &self.repairs {
            Some(repairs) if repairs.is_repeated_by(change, now) => repairs.count + 1,
            _ => u32::from(change.action == Action::Update),
        };
        let wanted = arguments_digest(change, &change.after);
        let found = arguments_digest(change, &change.before);
        self.repairs = Some(Repairs { wanted, found, count, last: now, has_held: false });
    }
}

impl Repairs {
    fn is_repeated_by(&self, change: &Change, now: Timestamp) -> bool {
        if !matches!(change.action, Action::Create | Action::Update)
            || self.wanted != arguments_digest(change, &change.after)
        {
            return false;
        }
        // A rollback comes some time after the write, and always leads back to the same thing.
        let is_rollback = change.action == Action::Update
            && self.found == arguments_digest(change, &change.before)
            && (self.count >= MAX_REPAIRS || now.duration_since(self.last) < REPAIR_HOLDS_AFTER);
        !self.has_held || is_rollback
    }
}

/// A digest of those attributes of `object` that only the user sets. It is of the type of `change`.
fn arguments_digest(change: &Change, object: &Value) -> u64 {
    digest(&change.arguments_of(object))
}

pub(crate) fn digest(data: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(data)
}
