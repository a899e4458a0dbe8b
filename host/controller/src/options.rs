//! How a controller works, and how far it may go.

use std::time::Duration;

/// How far a controller may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReconcileMode {
    /// The controller only reports.
    Observe,
    /// The controller creates and updates, and holds back deletes and replacements.
    CreateUpdate,
    /// The controller deletes and replaces too, where an edit of the files calls for that.
    Destroy,
}

/// How a controller works.
#[derive(Debug, Clone)]
pub struct ControllerOptions {
    /// The rest between the end of one pass and the start of the next.
    pub interval: Duration,
    /// Which kinds of change the controller makes.
    pub mode: ReconcileMode,
    /// How long a change that destroys something must be called for before it is made.
    pub destroy_delay: Duration,
    /// What other replicas are to call this one.
    pub replica: String,
}

impl ControllerOptions {
    /// How long an operation may take before the others go on without it.
    pub fn patience(&self) -> Duration {
        self.interval.clamp(Duration::from_secs(1), Duration::from_secs(10))
    }
}

/// Gives `time`, less a random part of at most this `share`. That is all that divides the passes among replicas.
pub(crate) fn spread(time: Duration, share: f64) -> Duration {
    time.mul_f64(1.0 - share * fastrand::f64())
}
