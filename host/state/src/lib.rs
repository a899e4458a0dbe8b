//! Terraform's state, the backends that store it, and the lock that guards it.
//!
//! A [`State`] is a state file of format version 4, in memory. It keeps the fields that Bulkhead does not use, so that
//! they are written back. A [`Backend`] reads the state and hands out a [`Lock`], which is the only thing that can
//! write it.
//!
//! A lock writes either the whole state, or one [`Entry`] of the *journal*. The journal is a log beside the state, to
//! which each change is appended as it happens, so that a crash loses nothing. To *fold* the journal is to write its
//! entries into the state and then empty it.
//!
//! The modules form layers. A module uses only its own layer and those listed before it.
//!
//! | Layer | Modules |
//! |---|---|
//! | Data | `lock_info`, `error`, `record`, `state` |
//! | Changes and stored formats | `instance_json`, `entry`, `format`, `journal`, `unsaved` |
//! | What a backend implements, and is given | `store`, `workspace`, `setup` |
//! | Checks on a state that has been read | `replay`, `seen`, `recovery` |
//! | Code that several backends share | `lease`, `remote` |
//! | The backends, none of which uses another | `local`, `azurerm`, `http`, `pg`, `s3` |
//! | What other crates call | `context`, `lock`, `backend`, `guard`, `push`, `unused`, `kind` |
//!
//! This crate is a part of the `bulkhead` binary and has no stable API.

mod azurerm;
mod backend;
mod context;
mod entry;
mod error;
mod format;
mod guard;
mod http;
mod instance_json;
mod journal;
mod kind;
mod lease;
mod local;
mod lock;
mod lock_info;
mod pg;
mod push;
mod record;
mod recovery;
mod remote;
mod replay;
mod s3;
mod seen;
mod setup;
mod state;
mod store;
mod unlocked;
mod unsaved;
mod unused;
mod workspace;

pub use backend::Backend;
pub use entry::Entry;
pub use error::{FormatError, StateError};
pub use guard::Guard;
pub use kind::BackendKind;
pub use lock::{Lock, LockRequest, LockWatch};
pub use lock_info::LockInfo;
pub use record::Record;
pub use seen::SeenStates;
pub use setup::BackendSetup;
pub use state::{Output, RecoveryKey, Resource, State, Unsettled};
pub use unsaved::Unsaved;
pub use workspace::Workspace;
