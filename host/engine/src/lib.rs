//! Makes what exists match a configuration: validates, plans, applies and imports.
//!
//! A [`Project`] is a directory's configuration and its backend. An [`Engine`] turns it into one
//! dependency graph, and walks that graph concurrently, once for each phase. Planning gives a
//! [`LockedPlan`]: a [`Plan`], which is plain data, together with the state lock that keeps it true
//! until it is applied. In every walk, a failure holds back only what depends on it.
//! A [`Controller`] plans and applies over and over.
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

mod apply;
mod edit;
mod engine;
mod eval_context;
mod event;
mod graph;
mod import;
mod plan;
mod project;
mod providers;
mod reconcile;
mod run;
mod saved;
mod scopes;
mod stored;
mod validate;
mod views;

use std::collections::BTreeMap;

pub use apply::{Applied, ChangeStatus, Unfinished};
use bulkhead_model::{Str, Value};
pub use edit::{Edited, Moved};
pub use engine::Engine;
pub use event::{Event, OperationKind};
pub use plan::{Action, Change, ChangeCounts, Drift, LockedPlan, OutputChange, Plan, PlanMode, PlanOptions, Reason};
pub use project::{BackendOptions, ForeignState, Project};
pub use providers::Schema;
pub use reconcile::{
    Condition, Controller, ControllerEvent, ControllerOptions, Failure, Pass, ReconcileMode, Report, ReportView,
    ResourceStatus,
};
// The fuzzer tests the encoding of values through this.
#[doc(hidden)]
pub use saved::Exact;
pub use saved::SavedPlan;
pub use stored::Stored;

/// The values of the root module's variables.
pub type Variables = BTreeMap<Str, Value>;
