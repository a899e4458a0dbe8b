//! The parts of an open backend that both a [`Backend`](crate::Backend) and its [`Lock`](crate::Lock) need.

use std::path::Path;
use std::sync::Arc;

use crate::replay::LoadedState;
use crate::seen::ReadMode;
use crate::store::Store;
use crate::{SeenStates, State, StateError};

/// A store, together with the project that uses it. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct BackendContext {
    pub(crate) store: Arc<dyn Store>,
    /// The project's directory, where a state is saved if the store does not accept it.
    pub(crate) project: Arc<Path>,
    /// The record of the states that earlier runs in the project have seen, if this run compares with it.
    pub(crate) seen: Option<Arc<SeenStates>>,
}

impl BackendContext {
    /// Fails if `loaded` shows that the state which earlier runs saw has been lost or replaced. This call blocks.
    pub(crate) fn check_against_seen(&self, loaded: &LoadedState, mode: ReadMode) -> Result<(), StateError> {
        match &self.seen {
            Some(seen) => seen.check(loaded, &*self.store, mode),
            None => Ok(()),
        }
    }

    /// Records `state` as the latest one that the project has seen.
    pub(crate) fn record_seen(&self, state: &State) {
        if let Some(seen) = &self.seen {
            seen.record(state);
        }
    }
}
