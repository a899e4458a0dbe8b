//! What the controller remembers of an instance between passes, so that one plan alone causes nothing irreversible.
//!
//! A *repair* is a write that puts a drifted object back to its configuration. A change is *destructive* if it deletes
//! an object, replaces an object that may hold data, or is an update that discards data.

use std::time::Duration;

use bulkhead_engine::{Action, Change, Reason, Risk};
use bulkhead_model::Value;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::digest::digest;

/// How many times the controller makes the same repair before it stops competing with whatever undoes it.
const MAX_REPAIRS: u32 = 3;
/// Drift that appears this long after a repair counts as new drift, and not as the repair being undone.
const NEW_DRIFT_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// The history of one instance. It is part of the report, so replicas share it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct History {
    /// The time since which every pass has planned a destructive change.
    #[serde(skip_serializing_if = "Option::is_none")]
    destructive_since: Option<Timestamp>,
    /// Whether the instance has been in sync since the files last changed. If so, only drift can explain a change.
    #[serde(rename = "is_unedited")]
    was_in_sync_since_edit: bool,
    /// Whether a replacement is held back because drift caused it. A later edit of the files does not release it.
    is_held_for_drift: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    repairs: Option<Repairs>,
}

/// A series of writes that all gave an object the same arguments.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Repairs {
    /// A digest of the arguments that were written.
    #[serde(rename = "wanted")]
    after_digest: u64,
    /// A digest of the arguments that the object had before the last write.
    #[serde(rename = "found")]
    before_digest: u64,
    count: u32,
    #[serde(rename = "last")]
    last_written: Timestamp,
    /// Whether a refresh has found the object in sync since the last write.
    #[serde(rename = "has_held")]
    was_found_in_sync: bool,
}

/// Why a change is not made in this pass.
pub(crate) struct Hold {
    pub(crate) reason: String,
    /// When the change can be made, if it only has to wait.
    pub(crate) until: Option<Timestamp>,
}

impl History {
    /// Records that the configuration has changed. The destroy delay starts again, because the previous version of the
    /// files may have been only partly saved.
    pub(crate) fn record_configuration_change(&mut self) {
        self.destructive_since = None;
        self.was_in_sync_since_edit = false;
    }

    /// Records a change in a file that some expression reads.
    pub(crate) fn record_input_file_change(&mut self) {
        self.was_in_sync_since_edit = false;
    }

    /// Lets the controller try again a repair that it has given up.
    pub(crate) fn forget_repairs(&mut self) {
        self.repairs = None;
    }

    /// Records that the object matches the configuration, whether it was found so or has just been changed.
    pub(crate) fn record_in_sync(&mut self) {
        self.destructive_since = None;
        self.was_in_sync_since_edit = true;
        self.is_held_for_drift = false;
    }

    /// Records that `change` was planned under `-allow-destroy`, and returns why it must be held back, if it must.
    /// A destructive change waits for `delay`.
    pub(crate) fn hold_if_destructive(
        &mut self,
        change: &Change,
        risk: &Risk,
        delay: Duration,
        now: Timestamp,
    ) -> Option<Hold> {
        // A tainted object never went into use, and a deposed object has been replaced already.
        if matches!(change.reason, Some(Reason::Tainted | Reason::Deposed)) {
            return None;
        }

        let replaces_data = change.action == Action::Replace && !change.schema.disposable;
        let is_caused_by_drift = self.is_held_for_drift || self.was_in_sync_since_edit || risk.is_from_drift;
        self.is_held_for_drift = replaces_data && is_caused_by_drift;
        if self.is_held_for_drift {
            let reason = "the replacement is caused only by drift, and the object may hold data; \
                          `bulkhead apply` would replace it";
            return Some(Hold { reason: reason.into(), until: None });
        }

        let is_destructive = change.action == Action::Delete || replaces_data || risk.discards_data.is_some();
        if !is_destructive {
            self.destructive_since = None;
            return None;
        }
        let since = match self.destructive_since {
            Some(since) if since <= now => since,
            // A time in the future comes from a wrong clock.
            _ => now,
        };
        self.destructive_since = Some(since);
        let until = since.checked_add(delay).ok()?;
        if until <= now {
            return None;
        }
        let reason = format!("waiting for the -destroy-delay of {delay:?}, in case the files are half-saved");
        Some(Hold { reason, until: Some(until) })
    }

    /// Returns how many times `change` has been made and undone, if that is too often to make it again.
    pub(crate) fn times_undone(&mut self, change: &Change, now: Timestamp) -> Option<u32> {
        let repairs = self.repairs.as_mut()?;
        if change.action == Action::None {
            repairs.was_found_in_sync = true;
            return None;
        }
        if repairs.count >= MAX_REPAIRS && repairs.is_repeated_by(change, now) {
            return Some(repairs.count);
        }
        None
    }

    /// Records that `change` has been made.
    pub(crate) fn record_write(&mut self, change: &Change, now: Timestamp) {
        let count = match &self.repairs {
            Some(repairs) if repairs.is_repeated_by(change, now) => repairs.count + 1,
            _ if change.action == Action::Update => 1,
            _ => 0,
        };
        self.repairs = Some(Repairs {
            after_digest: arguments_digest(change, &change.after),
            before_digest: arguments_digest(change, &change.before),
            count,
            last_written: now,
            was_found_in_sync: false,
        });
    }
}

impl Repairs {
    /// Returns whether `change` would make the same repair again, because something has undone the last repair.
    fn is_repeated_by(&self, change: &Change, now: Timestamp) -> bool {
        if !matches!(change.action, Action::Create | Action::Update) {
            return false;
        }
        if self.after_digest != arguments_digest(change, &change.after) {
            return false;
        }
        // A server's rollback comes some time after the write, and always restores the same arguments.
        let is_rollback = change.action == Action::Update
            && self.before_digest == arguments_digest(change, &change.before)
            && (self.count >= MAX_REPAIRS || now.duration_since(self.last_written) < NEW_DRIFT_AFTER);
        !self.was_found_in_sync || is_rollback
    }
}

/// Returns a digest of the attributes of `object` that only the user sets. `change` supplies the object's schema.
fn arguments_digest(change: &Change, object: &Value) -> u64 {
    digest(&change.arguments_of(object))
}
