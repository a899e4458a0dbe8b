//! How far a run has come, which decides the values of the functions that depend on time or chance.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A stage of a run, with the time of its plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// There is no plan yet.
    Validating,
    /// `plantimestamp` has its value.
    Planning(SystemTime),
    /// So do `timestamp`, `uuid` and `bcrypt`.
    Applying(SystemTime),
}

impl Phase {
    /// A plan that starts now, to the second.
    pub fn planning() -> Self {
        Self::Planning(UNIX_EPOCH + Duration::from_secs(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()))
    }

    /// The apply of this phase's plan.
    pub fn applying(self) -> Self {
        self.planned_at().map_or(self, Self::Applying)
    }

    /// When the plan was started.
    pub fn planned_at(self) -> Option<SystemTime> {
        match self {
            Self::Validating => None,
            Self::Planning(time) | Self::Applying(time) => Some(time),
        }
    }
}
