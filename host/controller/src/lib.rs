//! Keeps one project's objects equal to its configuration, one pass after another.
//!
//! A *pass* takes the state lock and brings every resource instance as far as it can. It is made of
//! *rounds*. A round is one plan and its apply, of the instances that it could claim. Most passes are a
//! single round, and further ones keep a slow instance from holding up the others.
//!
//! | Module | Job |
//! |---|---|
//! | `controller` | Decides when a pass is due, also among replicas, and takes the lock for it |
//! | `pass` | Starts rounds under that lock, until none is left |
//! | `round` | Answers the engine's hooks during one plan and its apply |
//! | `instance_state` | The state machine of one instance in one pass, with its diagram and invariants |
//! | `claim_table` | Holds that state for all instances, together with the report |
//! | `safeguards` | The rules that refuse or hold back a change, because nobody is watching |
//! | `evidence` | The history of an instance, which decides whether a risky change may be made |
//! | `inputs` | Whether the files that expressions read have settled |
//! | [`monitoring`] | The HTTP server, with its status document and metrics |
//! | `project_reader`, `watch` | Read a project's files as they were at one moment, and notice changes to them |
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

mod claim_table;
mod controller;
mod event;
mod evidence;
mod inputs;
mod instance_state;
pub mod monitoring;
mod options;
mod pass;
mod project_reader;
mod report;
mod round;
mod safeguards;
mod watch;

pub use controller::{Controller, ReportView};
pub use event::ControllerEvent;
pub use options::{ControllerOptions, ReconcileMode};
pub use project_reader::{ProjectReader, Reading};
pub use report::{Condition, Failure, Pass, Report, ResourceStatus};
pub use watch::Stamps;
