//! The phase of a run, which decides the values of the functions that depend on time or randomness.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The stage that a run has reached. Once there is a plan, it carries the time at which planning started.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The configuration is being validated, and there is no plan yet.
    Validating,
    /// A plan is being made. `plantimestamp` has a value.
    Planning(SystemTime),
    /// The plan is being applied. `timestamp`, `uuid` and `bcrypt` have values too.
    Applying(SystemTime),
}

impl Phase {
    /// Returns the phase of a plan that starts now. The time is rounded down to a whole second.
    pub fn planning() -> Self {
        let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Self::Planning(UNIX_EPOCH + Duration::from_secs(seconds))
    }

    /// Returns the phase in which this phase's plan is applied. Without a plan, the phase stays as it is.
    pub fn applying(self) -> Self {
        match self.planned_at() {
            Some(time) => Self::Applying(time),
            None => self,
        }
    }

    /// Returns the time at which planning started.
    pub fn planned_at(self) -> Option<SystemTime> {
        match self {
            Self::Validating => None,
            Self::Planning(time) | Self::Applying(time) => Some(time),
        }
    }
}
