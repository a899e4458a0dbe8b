//! Terraform's state, where it is kept, and the lock that guards it.
//!
//! A [`State`] is format 4 in memory, with every field that Bulkhead does not use carried along. A
//! [`Backend`] reads it, and hands out a [`Lock`], which is the only thing that can write it:
//! whole, or one [`Entry`] of the journal at a time.
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

mod azurerm;
mod backend;
mod error;
mod format;
mod guard;
mod http;
mod journal;
mod kind;
mod local;
mod lock;
mod lock_info;
mod pg;
mod record;
mod recovery;
mod remote;
mod replay;
mod s3;
mod seen;
mod state;
mod store;
mod unsaved;
mod unused;
mod workspace;

pub use backend::Backend;
pub use error::{FormatError, MOVE_STATE, StateError};
pub use guard::Guard;
pub use journal::Entry;
pub use kind::{BackendKind, BackendSetup};
pub use lock::{Lock, LockRequest, LockWatch};
pub use lock_info::LockInfo;
pub use record::Record;
pub use seen::SeenStates;
pub use state::{Output, RecoveryKey, Resource, State, Unsettled};
pub use unsaved::Unsaved;
pub use workspace::Workspace;
