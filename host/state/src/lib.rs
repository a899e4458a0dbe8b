//! Terraform's state, where it is kept, and the lock that guards it.
//!
//! A [`State`] is format 4 in memory, with every field that Bulkhead does not use carried along. A
//! [`Backend`] reads it, and hands out a [`Lock`], which is the only thing that can write it.

mod backend;
mod error;
mod format;
mod local;
mod lock;
mod record;
mod recovery;
mod state;
mod workspace;

pub use backend::Backend;
pub use error::{FormatError, StateError};
pub use lock::{Lock, LockInfo, LockRequest};
pub use record::Record;
pub use recovery::write_recovery_copy;
pub use state::{Output, Resource, State};
pub use workspace::Workspace;
