//! The *report*: the status of a project and of each of its resource instances.
//!
//! After each pass, a replica stores the report in the backend, beside the state, where the other replicas read it.

use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_model::{Diagnostic, InstanceAddr};
use bulkhead_views::render::text::counted;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value as Json};

use crate::history::History;
use crate::options::with_jitter;

/// The version of the stored report. Version 1, which is also read, lacks the key `evidence`.
const VERSION: u64 = 2;
/// The longest that a failing resource waits for its next attempt, unless the interval is longer.
const MAX_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// The most characters of an error that the report keeps.
const MAX_MESSAGE_CHARS: usize = 2000;

/// The status of a project and of each of its resource instances.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The last pass that ended, on any replica.
    pub last_pass: Option<PassSummary>,
    /// The errors that belong to no instance.
    pub errors: Vec<String>,
    /// The status of each instance.
    #[serde(serialize_with = "serialize_resources", deserialize_with = "deserialize_resources")]
    pub resources: BTreeMap<InstanceAddr, ResourceStatus>,
}

/// The record of one completed pass over a project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PassSummary {
    /// The replica that ran the pass.
    #[serde(rename = "by")]
    pub replica: String,
    /// When the pass got the state lock.
    pub started: Timestamp,
    /// When the pass ended.
    pub ended: Timestamp,
    /// The serial of the state after the pass.
    pub serial: u64,
}

/// The status of one resource instance.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ResourceStatus {
    /// The status in one word.
    pub condition: Condition,
    /// The action that the instance needs, if that is known: `create`, `update`, `replace`, `delete`, `import`,
    /// `move`, `forget` or `read`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// Why the action is held back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How many attempts in a row have failed.
    pub failures: u32,
    /// The instance's most recent failure, however long ago.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<Failure>,
    /// The end of the instance's backoff. Passes skip the instance until then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_try: Option<Timestamp>,
    /// Digests of the IDs of the objects that have gone missing since an object of this instance was last found.
    #[serde(rename = "lost", skip_serializing_if = "Vec::is_empty")]
    pub(crate) missing_id_digests: Vec<u64>,
    #[serde(rename = "evidence")]
    pub(crate) history: History,
}

/// The status of an instance, in one word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// The instance's object matches the configuration.
    InSync,
    /// The instance is being changed, or its first read is slow.
    Working,
    /// The instance needs a change, and the controller only observes.
    Differs,
    /// The instance needs a change that the controller may not make, or not yet.
    HeldBack,
    /// The last attempt to plan or change the instance failed.
    Failing,
    /// The instance was not tried, because something that it depends on is not in sync.
    #[default]
    Waiting,
}

/// One failed attempt to plan or change an instance.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// When the attempt failed.
    pub at: Timestamp,
    /// The error, with its detail and hint on further lines.
    pub message: String,
}

/// The document that the backend stores.
#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    report: T,
}

impl Report {
    /// Returns how many instances are in `condition`.
    pub fn count(&self, condition: Condition) -> usize {
        self.resources.values().filter(|status| status.condition == condition).count()
    }

    /// Returns whether a pass has ended, with no error and with every instance in sync.
    pub fn is_in_sync(&self) -> bool {
        self.last_pass.is_some() && self.errors.is_empty() && self.count(Condition::InSync) == self.resources.len()
    }

    /// Returns the number of instances in each condition as text, such as `398 in sync, 2 failing`.
    pub fn counts_as_text(&self) -> String {
        let mut parts = Vec::new();
        for condition in Condition::ALL {
            let count = self.count(condition);
            if count == 0 && condition != Condition::InSync {
                continue;
            }
            parts.push(match condition {
                Condition::Differs => format!("{count} differing"),
                _ => format!("{count} {}", condition.name().replace('_', " ")),
            });
        }
        if !self.errors.is_empty() {
            parts.push(counted(self.errors.len(), "other error"));
        }
        parts.join(", ")
    }

    /// Returns the number of instances in each condition as a JSON object.
    pub(crate) fn counts_as_json(&self) -> Map<String, Json> {
        Condition::ALL.into_iter().map(|condition| (condition.name().into(), self.count(condition).into())).collect()
    }

    /// Returns the status of an instance, after adding a default status if the report has none.
    pub(crate) fn status_mut(&mut self, addr: &InstanceAddr) -> &mut ResourceStatus {
        self.resources.entry(addr.clone()).or_default()
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(&Versioned { version: VERSION, report: self }).expect("every key is written as a string")
    }

    /// Reads a stored report. An unreadable report is no error: it only costs one extra pass, which replaces it.
    pub(crate) fn decode(stored: &[u8]) -> Option<Self> {
        let Versioned { version, report } = serde_json::from_slice(stored).ok()?;
        if (1..=VERSION).contains(&version) { Some(report) } else { None }
    }
}

fn serialize_resources<S: Serializer>(
    resources: &BTreeMap<InstanceAddr, ResourceStatus>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(resources.iter().map(|(addr, status)| (addr.to_string(), status)))
}

/// Reads the status of each instance. A key that is no address cannot match any instance, so it is left out.
fn deserialize_resources<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<InstanceAddr, ResourceStatus>, D::Error> {
    let mut resources = BTreeMap::new();
    for (key, status) in BTreeMap::<String, ResourceStatus>::deserialize(deserializer)? {
        if let Ok(addr) = key.parse() {
            resources.insert(addr, status);
        }
    }
    Ok(resources)
}

impl Condition {
    /// Every condition.
    pub const ALL: [Self; 6] =
        [Self::InSync, Self::Working, Self::Differs, Self::HeldBack, Self::Failing, Self::Waiting];

    /// Returns the condition's name in JSON and in metrics.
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
    /// Records one more failure. The first is retried in the next pass, and each later one doubles the backoff.
    pub(crate) fn record_failure(&mut self, errors: &[Diagnostic], interval: Duration, now: Timestamp) {
        let backoff = interval.saturating_mul(2_u32.saturating_pow(self.failures)).min(max_backoff(interval));
        // Jitter can shorten an interval by a tenth, and the first backoff must be over by then.
        self.next_try = now.checked_add(with_jitter(backoff.mul_f64(0.9), 0.5)).ok();

        let messages: Vec<_> = errors.iter().map(text_without_subject).collect();
        let message = messages.join("\n").chars().take(MAX_MESSAGE_CHARS).collect();
        self.last_error = Some(Failure { at: now, message });
        self.condition = Condition::Failing;
        self.failures = self.failures.saturating_add(1);
    }

    /// Returns whether passes must still skip the instance.
    pub(crate) fn is_backing_off(&self, interval: Duration, now: Timestamp) -> bool {
        let Some(next_try) = self.next_try else { return false };
        // The conversion fails if the time has passed.
        let Ok(remaining) = Duration::try_from(next_try.duration_since(now)) else { return false };
        // A wait that no backoff could give comes from a wrong clock.
        remaining <= max_backoff(interval)
    }
}

fn max_backoff(interval: Duration) -> Duration {
    MAX_BACKOFF.max(interval)
}

/// Returns an error as plain text, without its address. The text quotes no source line, which could hold a secret.
fn text_without_subject(error: &Diagnostic) -> String {
    let mut error = error.clone();
    error.subject = None;
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_secs(30);

    #[test]
    fn the_wait_doubles_up_to_a_limit_and_differs_between_resources() {
        fastrand::seed(1);
        let mut status = ResourceStatus::default();
        let mut waits = Vec::new();
        for limit in [30, 60, 120, 240, 480].into_iter().chain([900; 40]) {
            status.record_failure(&[Diagnostic::error("no")], INTERVAL, Timestamp::UNIX_EPOCH);
            let wait = status.next_try.unwrap().as_second();
            assert!((limit * 44 / 100..limit).contains(&wait), "{wait} s is not just under {limit} s");
            waits.push(wait);
        }
        waits.dedup();
        assert!(waits.len() > 40);
    }

    #[test]
    fn a_wrong_clock_cannot_cause_a_long_backoff() {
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

    #[test]
    fn a_stored_report_is_written_back_with_the_same_keys() {
        let time = "2027-01-02T16:05:56Z";
        let repairs = serde_json::json!({ "wanted": 1, "found": 2, "count": 3, "last": time, "has_held": true });
        let stored = serde_json::json!({
            "version": 2,
            "report": {
                "last_pass": { "by": "host:1", "started": time, "ended": time, "serial": 2 },
                "errors": [],
                "resources": {
                    "module.m[0].a_b.c[\"key\"]": {
                        "condition": "in_sync",
                        "failures": 0,
                        "lost": [4],
                        "evidence": { "is_unedited": true, "is_held_for_drift": true, "repairs": repairs },
                    },
                },
            },
        });
        let report = Report::decode(stored.to_string().as_bytes()).unwrap();
        assert_eq!(serde_json::from_slice::<Json>(&report.encode()).unwrap(), stored);
    }
}
