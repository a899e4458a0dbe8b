//! The controller behind `bulkhead reconcile`. It plans and applies repeatedly, to keep objects as configured.
//!
//! A *replica* is one `reconcile` process. It runs a [`Controller`] for each of its projects, and several replicas
//! can share a project. A controller works in *passes*. A pass takes the state lock, and brings as many resource
//! instances as possible in sync with the configuration. A pass consists of *rounds*. A round is one plan and its
//! apply, for the instances that it could *claim*, which means reserve for itself. Most passes have a single round.
//! Further rounds keep a slow instance from delaying the others.
//!
//! | Module | Job |
//! |---|---|
//! | `replica` | Runs a task for each project, which drives its controller and reloads its files |
//! | `controller` | Decides when a pass is due, also among replicas, and takes the lock for it |
//! | `pass` | Starts rounds under that lock, until no work is left |
//! | `round` | Answers the engine's hooks during one plan and its apply |
//! | `instance_state` | The state machine of one instance in one pass, with its diagram and invariants |
//! | `claim_table` | Holds that state for all instances, together with the report |
//! | `report` | The status of every instance, which operators see and replicas share |
//! | `safeguards` | The rules that refuse or hold back a change, because no person reviews the plans |
//! | `history` | What earlier passes saw of an instance, which decides whether a risky change may be made |
//! | `file_reads` | Tracks whether the files that expressions read have stopped changing |
//! | `project_reader`, `watch` | Read a project's files as they were at one moment, and detect changes to them |
//! | [`log`] | The entries of the log, and the queue that takes them to whoever prints them |
//! | [`monitoring`] | The HTTP server, with its status document and metrics |
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

mod claim_table;
mod controller;
mod digest;
mod event;
mod file_reads;
mod history;
mod instance_state;
pub mod log;
pub mod monitoring;
mod options;
mod pass;
mod project_reader;
mod replica;
mod report;
mod round;
mod safeguards;
mod watch;

pub use controller::{Controller, ReportView};
pub use event::ControllerEvent;
pub use options::{ControllerOptions, ReconcileMode};
pub use project_reader::ProjectReader;
pub use replica::{NewLoader, Replica, ReplicaOptions, ReplicaOutcome};
pub use report::{Condition, Failure, PassSummary, Report, ResourceStatus};
