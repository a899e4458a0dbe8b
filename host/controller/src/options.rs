//! The settings of a controller, and the timing that follows from them.

use std::time::Duration;

/// Which kinds of change a controller may make.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReconcileMode {
    /// The controller only reports.
    Observe,
    /// The controller creates and updates, and holds back deletes and replacements.
    CreateUpdate,
    /// The controller also deletes and replaces, where an edit of the configuration requires that.
    Destroy,
}

/// The settings of a controller.
#[derive(Debug, Clone)]
pub struct ControllerOptions {
    /// The time between the end of one pass and the start of the next.
    pub interval: Duration,
    /// Which kinds of change the controller makes.
    pub mode: ReconcileMode,
    /// How long a destructive change must have been in every plan before the controller makes it.
    pub destroy_delay: Duration,
    /// The name by which other replicas know this one.
    pub replica: String,
}

impl ControllerOptions {
    /// Returns how long an operation may take before the other instances go ahead without it.
    pub(crate) fn slow_threshold(&self) -> Duration {
        self.interval.clamp(Duration::from_secs(1), Duration::from_secs(10))
    }
}

/// Shortens `time` by a random fraction of at most `max_fraction`.
///
/// Jitter is the only thing that spreads a project's passes among its replicas.
pub(crate) fn with_jitter(time: Duration, max_fraction: f64) -> Duration {
    time.mul_f64(1.0 - max_fraction * fastrand::f64())
}
