//! `bulkhead exec`: runs Terraform or OpenTofu under a state lock that ends when the run does, and not before.
//!
//! In this crate, *the tool* is Terraform or OpenTofu, and *the child* is the process that runs it. Bulkhead takes the
//! lock, starts the child with `-lock=false`, and releases the lock once the child is gone. It supervises processes in
//! ways that only Linux offers.
//!
//! | Module | Job |
//! |---|---|
//! | `runner` | Finds the state, locks it, and runs the tool |
//! | `command_line` | Works out what the tool's arguments say about the state and its lock |
//! | [`flags`] | The syntax of Terraform's flags, which Bulkhead's own command line uses too |
//! | `supervisor` | Splits Bulkhead into two processes, so that one can clean up if the other is killed |
//! | `child` | Passes signals on to the child, and kills it when necessary |
//! | `stale_lock` | Releases a lock that the tool took itself and left behind |
//! | `process_tree`, `procfs` | Start, kill and inspect processes |
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

mod child;
mod command_line;
pub mod flags;
mod process_tree;
mod procfs;
mod runner;
mod stale_lock;
mod supervisor;

pub use runner::{Request, run};
