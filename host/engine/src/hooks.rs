//! How a caller takes part in planning and applying, one resource instance at a time.
//!
//! A walk of the graph with [`Hooks`] is *partial*: the caller *admits* the instances that are to be planned, and has
//! the others *left alone*, because they are failing, slow or busy elsewhere. An instance that is left alone has an
//! unknown value unless the caller supplies one, so only what needs that value waits.

use std::time::Duration;

use async_trait::async_trait;
use bulkhead_model::{Diagnostic, InstanceAddr, Value};

use crate::Change;

/// The decisions that a partial walk leaves to its caller, and the results that it reports. Calls come from any thread.
#[async_trait]
pub trait Hooks: Send + Sync {
    /// Returns which kinds of change the caller is going to apply.
    fn scope(&self) -> ApplyScope;

    /// Receives each error and warning of the walk. An error's subject names its instance.
    fn report(&self, diagnostic: Diagnostic);

    /// Decides whether the walk plans an instance. `must_wait` is true if the instance needs another instance that is
    /// left alone.
    fn admit(&self, addr: &InstanceAddr, must_wait: bool) -> Admission;

    /// Returns once the planning of an instance, which begins with this call, has taken too long.
    async fn wait_until_slow(&self);

    /// Is called when the planning of an admitted instance has taken too long, and has been dropped.
    fn deferred(&self, addr: &InstanceAddr);

    /// Is called when the planning of an admitted instance has ended, with the value that references to it see.
    fn planned(&self, addr: &InstanceAddr, result: WalkResult<&Value>);

    /// Is called with what a function has read from a file. If the file may still be changing, returns how long to
    /// wait for it.
    fn read_file(&self, function: &str, arguments: &[Value], found: Option<&Value>) -> Option<Duration>;

    /// Checks the change of an instance that is in the configuration. An error fails that instance.
    fn check(&self, change: &Change, stored: Option<&StoredObjects>) -> Result<(), Diagnostic>;

    /// Decides whether a change stays out of the plan.
    fn holds_back(&self, change: &Change, risk: &Risk) -> bool;

    /// Is called when the checks of the whole plan have taken the change of an instance out of it.
    fn withdrawn(&self, addr: &InstanceAddr, why: Withdrawal);

    /// Is called after each step of a change. A replacement has two steps, and any other change has one.
    ///
    /// A `step` that has succeeded has the value that a create, update or read gave, or `None` for a delete.
    fn applied(&self, change: &Change, step: WalkResult<Option<&Value>>, is_last: bool, elapsed: Duration);
}

/// The reason why some work in a walk ended without a result. Any diagnostic has been reported already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WalkError {
    /// The work failed, or needed something that did.
    Failed,
    /// The run was interrupted, or the state cannot be saved.
    Cancelled,
}

/// The result of some work in a walk of the graph.
pub type WalkResult<T = ()> = Result<T, WalkError>;

/// The kinds of change that a caller applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ApplyScope {
    /// The caller only looks at the plan.
    Nothing,
    /// The caller holds back deletes and replacements.
    CreatesAndUpdates,
    /// The caller may apply any change.
    Everything,
}

/// The caller's decision on whether a walk plans an instance.
#[derive(Debug, Clone, PartialEq)]
pub enum Admission {
    /// The walk plans the instance.
    Admitted,
    /// The walk leaves the instance alone. The instance is in sync, and has this value.
    Known(Value),
    /// The walk leaves the instance alone, and also everything that needs its value.
    Unknown,
}

/// A summary of what the state holds for an instance.
#[derive(Debug, Clone)]
pub struct StoredObjects {
    /// The id of the current object, if that is known to have been created.
    pub id: Option<String>,
    /// The number of the instance's deposed objects that are tainted.
    pub tainted_deposed: usize,
}

/// What planning has found out about a change that may make the caller hold it back.
#[derive(Debug, Clone, Default)]
pub struct Risk {
    /// The reason why an update throws data away, if it does.
    pub discards_data: Option<String>,
    /// Whether a replacement is needed only because the object has drifted from the state.
    pub is_from_drift: bool,
    /// Whether some `replace_triggered_by` names the instance's block.
    pub is_trigger: bool,
    /// The time to wait, if the change depends on a file that may still be changing.
    pub file_wait: Option<Duration>,
}

/// The reason why a change was taken out of a plan.
#[derive(Debug, Clone)]
pub enum Withdrawal {
    /// The change has an error, which has been reported.
    Refused,
    /// The change depends on another change that was taken out.
    Blocked,
    /// The change is a create that would duplicate the object of this instance, whose delete is held back.
    Duplicates(InstanceAddr),
}
