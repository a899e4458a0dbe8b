//! The status of a project, and the form in which replicas leave that for each other.

use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_model::Diagnostic;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::evidence::Evidence;
use crate::options::spread;

/// Version 1 has no `evidence`.
const VERSION: u64 = 2;
/// The longest that a failing resource waits for its next try, unless the interval is longer.
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// Characters kept of an error.
const LONGEST_MESSAGE: usize = 2000;

/// The status of a project and of each of its resource instances.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The last pass that ended, on any replica.
    pub last_pass: Option<Pass>,
    /// The errors that are not one resource's.
    pub errors: Vec<String>,
    /// The status of each instance, by its address.
    pub resources: BTreeMap<String, ResourceStatus>,
}

/// One pass over a project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pass {
    /// The replica that made it.
    pub by: String,
    /// When it had the lock.
    pub started: Timestamp,
    /// When it was done.
    pub ended: Timestamp,
    /// The serial of the state that it left.
    pub serial: u64,
}

/// The status of one resource instance.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ResourceStatus {
    /// The status in one word.
    pub condition: Condition,
    /// What it needs, if that is known: `create`, `update`, `replace`, `delete`, `import`, `move`, `forget` or `read`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// Why that is held back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How many tries in a row have failed.
    pub failures: u32,
    /// The last of all its failures, however long ago.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<Failure>,
    /// Until when passes leave it alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_try: Option<Timestamp>,
    /// Hashes of the ids that it has had and lost, since an object of it was last found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) lost: Vec<u64>,
    pub(crate) evidence: Evidence,
}

/// The status of an instance, in one word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// Its object is as the configuration says.
    InSync,
    /// It is being changed, or is slow to be read for the first time.
    Working,
    /// It needs a change, and the controller only observes.
    Differs,
    /// It needs a change that the controller may not make, or not yet.
    HeldBack,
    /// Its last try failed.
    Failing,
    /// It was not tried, because something that it depends on is not in sync.
    #[default]
    Waiting,
}

/// One failed try.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// When the try failed.
    pub at: Timestamp,
    /// The error, with its detail and hint on further lines.
    pub message: String,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    report: T,
}

impl Report {
    /// How many instances are in `condition`.
    pub fn count(&self, condition: Condition) -> usize {
        self.resources.values().filter(|status| status.condition == condition).count()
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(&Versioned { version: VERSION, report: self }).expect("every key is a string")
    }

    /// One that cannot be read costs only a pass, which replaces it.
    pub(crate) fn decode(stored: &[u8]) -> Option<Self> {
        let Versioned { version, report } = serde_json::from_slice(stored).ok()?;
        (1..=VERSION).contains(&version).then_some(report)
    }
}

impl Condition {
    /// Every condition.
    pub const ALL: [Self; 6] =
        [Self::InSync, Self::Working, Self::Differs, Self::HeldBack, Self::Failing, Self::Waiting];

    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::InSync => "in_sync",
            Self::Working => "working",
            Self::Differs => "differs",
            Self::HeldBack => "held_back",
            Self::Failing => "failing",
            Self::Waiting => "waiting",
        }
    }
}

impl ResourceStatus {
    /// Notes one more failure. The first is tried again in the next pass, and each later one waits twice as long.
    pub(crate) fn fail(&mut self, errors: &[Diagnostic], interval: Duration, now: Timestamp) {
        let backoff = interval.saturating_mul(2_u32.saturating_pow(self.failures)).min(longest_backoff(interval));
        let message = errors.iter().map(|error| describe(error, false)).collect::<Vec<_>>().join("\n");
        self.next_try = now.checked_add(spread(backoff.mul_f64(0.9), 0.5)).ok();
        self.last_error = Some(Failure { at: now, message: message.chars().take(LONGEST_MESSAGE).collect() });
        (self.condition, self.failures) = (Condition::Failing, self.failures.saturating_add(1));
    }

    /// Whether it is still to be left alone. A time that no backoff could give comes from a wrong clock.
    pub(crate) fn is_backing_off(&self, interval: Duration, now: Timestamp) -> bool {
        let left = self.next_try.and_then(|next| Duration::try_from(next.duration_since(now)).ok());
        left.is_some_and(|left| left <= longest_backoff(interval))
    }
}

fn longest_backoff(interval: Duration) -> Duration {
    LONGEST_BACKOFF.max(interval)
}

/// An error as plain text. It has no line of the source, which could hold a secret.
pub(crate) fn describe(error: &Diagnostic, with_subject: bool) -> String {
    let mut error = error.clone();
    error.subject.take_if(|_| !with_subject);
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_secs(30);

    #[test]
    fn the_wait_doubles_up_to_a_limit_and_differs_between_resources() {
        fastrand::seed(1);
        let (now, mut status, mut waits) = (Timestamp::UNIX_EPOCH, ResourceStatus::default(), Vec::new());
        for most in [30, 60, 120, 240, 480].into_iter().chain([900; 40]) {
            status.fail(&[Diagnostic::error("no")], INTERVAL, now);
            let wait = status.next_try.unwrap().as_second();
            assert!((most * 44 / 100..most).contains(&wait), "{wait} s is not just under {most} s");
            waits.push(wait);
        }
        waits.dedup();
        assert!(waits.len() > 40);
    }

    #[test]
    fn a_wrong_clock_cannot_rest_a_resource_for_long() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let status = ResourceStatus { next_try: Some(at(1000)), ..ResourceStatus::default() };
        assert_eq!([0, 500, 1001].map(|now| status.is_backing_off(INTERVAL, at(now))), [false, true, false]);
    }

    #[test]
    fn a_newer_version_is_not_read() {
        let stored = String::from_utf8(Report::default().encode()).unwrap();
        assert!(Report::decode(stored.as_bytes()).is_some());
        assert!(Report::decode(stored.replace(r#""version":2"#, r#""version":3"#).as_bytes()).is_none());
        assert!(Report::decode(b"{").is_none());
    }
}
