//! Makes real objects match a configuration: validates, plans, applies and imports.
//!
//! A [`Project`] is a directory's configuration and its backend. An [`Engine`] turns it into one
//! dependency graph, and walks that graph concurrently, once for each phase. Planning gives a
//! [`LockedPlan`]: a [`Plan`], which is plain data, together with the state lock that keeps it from
//! going stale until it is applied. In every walk, a failure holds back only what depends on it.
//!
//! The engine knows providers only by the traits of `bulkhead-provider`. A caller that decides which
//! instances are planned, as the controller does, gives [`Hooks`] to a [`SharedSession`].
//!
//! This crate is a part of the `bulkhead` binary, and not a public API: any of it may change.

mod apply;
mod changes;
mod commands;
mod edit;
mod engine;
mod event;
mod graph;
mod hooks;
mod import;
mod listing;
mod locked_plan;
mod migration;
mod plan;
mod project;
mod providers;
mod saved;
mod scheduled_plan;
mod session;
mod shared_session;
mod stored;
mod validate;
mod walk;
mod workspaces;

use std::collections::BTreeMap;

pub use apply::{Applied, ChangeStatus, Unfinished};
use bulkhead_model::{Str, Value};
pub use changes::{Action, Change, ChangeCounts, Drift, OutputChange, Plan, PlanMode, Reason, comparable_text};
pub use edit::{Edited, Moved};
pub use engine::Engine;
pub use event::{Event, OperationKind};
pub use hooks::{Admission, ApplyScope, Hooks, Risk, StoredObjects, WalkError, WalkResult, Withdrawal};
pub use locked_plan::LockedPlan;
pub use migration::{Migration, StateCopy};
pub use plan::PlanOptions;
pub use project::{BackendOptions, ForeignState, Project, project_dir, require_configuration};
pub use providers::Schema;
// The fuzzer tests the encoding of values through this type.
#[doc(hidden)]
pub use saved::Exact;
pub use saved::SavedPlan;
pub use shared_session::{PartialPlan, SaveFailure, SharedSession, ValidatedProject};
pub use stored::Stored;

/// The values of the root module's variables.
pub type Variables = BTreeMap<Str, Value>;
