//! How a caller takes part in planning and applying, one resource instance at a time.
//!
//! A walk with [`Hooks`] is partial: the caller may have an instance left alone, because it is failing,
//! slow or busy elsewhere. Such an instance has an unknown value, so only what needs that value waits.

use std::time::Duration;

use async_trait::async_trait;
use bulkhead_model::{Diagnostic, InstanceAddr, Value};

use crate::Change;

/// The questions that a partial walk asks its caller, and the results that it tells it. Calls come from any thread.
#[async_trait]
pub trait Hooks: Send + Sync {
    /// Says which kinds of change the caller is going to apply.
    fn scope(&self) -> ApplyScope;

    /// Takes each error and warning of the walk. An error's subject names its instance.
    fn report(&self, diagnostic: Diagnostic);

    /// Decides whether the walk plans an instance. It `must_wait` if it needs one that is left alone.
    fn admit(&self, addr: &InstanceAddr, must_wait: bool) -> Admission;

    /// Returns once the planning of an instance, which begins now, has taken too long.
    async fn wait_until_slow(&self);

    /// Hears that the planning of an admitted instance took too long, and was dropped.
    fn deferred(&self, addr: &InstanceAddr);

    /// Hears that the planning of an admitted instance has ended, with the value that references to it see.
    fn planned(&self, addr: &InstanceAddr, result: WalkResult<&Value>);

    /// Hears what a function has read from a file. If the file may still be changing, says how long to wait for it.
    fn read_file(&self, function: &str, arguments: &[Value], found: Option<&Value>) -> Option<Duration>;

    /// Checks the change of an instance that the configuration has. An error fails that instance.
    fn check(&self, change: &Change, stored: Option<&StoredObjects>) -> Result<(), Diagnostic>;

    /// Decides whether a change stays out of the plan.
    fn holds_back(&self, change: &Change, risk: &Risk) -> bool;

    /// Hears that the review of the whole plan has taken the change of an instance out again.
    fn withdrawn(&self, addr: &InstanceAddr, why: Withdrawal);

    /// Hears of one step of a change: the value that a create, update or read gave, or else a delete.
    /// A replacement has two steps.
    fn applied(&self, change: &Change, step: WalkResult<Option<&Value>>, is_last: bool, elapsed: Duration);
}

/// Why some work ended without a result. Any error has been reported already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WalkError {
    /// The work failed, or needed something that did.
    Failed,
    /// The run was interrupted, or can record nothing more.
    Cancelled,
}

/// The result of some work in a walk of the graph.
pub type WalkResult<T = ()> = Result<T, WalkError>;

/// Which kinds of change a caller applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ApplyScope {
    /// The caller only looks at the plan.
    Nothing,
    /// The caller holds back deletes and replacements.
    CreatesAndUpdates,
    /// The caller may apply any change.
    Everything,
}

/// What a walk is to do about an instance.
#[derive(Debug, Clone, PartialEq)]
pub enum Admission {
    /// Plan the instance.
    Admitted,
    /// Leave the instance alone. It is in sync, and has this value.
    Known(Value),
    /// Leave the instance alone, and also all that needs its value.
    Unknown,
}

/// What the state holds for an instance.
#[derive(Debug, Clone)]
pub struct StoredObjects {
    /// The id of the current object, if that is known to have been created.
    pub id: Option<String>,
    /// How many of the instance's deposed objects are tainted.
    pub tainted_deposed: usize,
}

/// What planning has found out about a change, beside the change itself.
#[derive(Debug, Clone, Default)]
pub struct Risk {
    /// Why an update throws data away, if it does.
    pub discards_data: Option<String>,
    /// Whether a replacement is needed only because the object is no longer as the state has it.
    pub is_from_drift: bool,
    /// Whether some `replace_triggered_by` names the instance's block.
    pub is_trigger: bool,
    /// If the change rests on a file that may still be changing: how long to wait for that.
    pub unsettled_input: Option<Duration>,
}

/// Why a change was taken out of a plan.
#[derive(Debug, Clone)]
pub enum Withdrawal {
    /// The change is in error, which has been reported.
    Refused,
    /// The change was planned on top of one that was taken out.
    Blocked,
    /// The change is a create that would duplicate the object of this instance, whose delete is held back.
    Duplicates(InstanceAddr),
}
