//! The held lock of the `http` backend, and the writes that are made under it.

use std::sync::OnceLock;

use bulkhead_model::Diagnostic;
use bulkhead_net::retry::TransientFailure;
use bytes::Bytes;
use http::StatusCode;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep};

use super::HttpStore;
use super::claim::{Claim, confirmation_delay};
use crate::remote::Retry;
use crate::store::{HeldLock, Store, StoreContents, StoreFuture, run_blocking};
use crate::{LockInfo, StateError};

/// The server's lock while this run holds it, or else this run's [claim](super::claim) on the state.
pub(super) struct HttpLock {
    store: HttpStore,
    info: LockInfo,
    /// The claim that takes the place of the lock if there is no `lock_address`.
    claim: Option<Claim>,
    /// The evidence that another run has taken the state over, once there is any.
    lost_cause: OnceLock<String>,
}

impl HttpLock {
    pub(super) async fn acquire(store: &HttpStore, info: &LockInfo) -> Result<Self, StateError> {
        let claim = match &store.lock_routes {
            Some(lock_routes) => {
                lock_routes.acquire(&store.server, info).await?;
                None
            }
            None => Some(Claim::new(&info.id)),
        };
        Ok(Self { store: store.clone(), info: info.clone(), claim, lost_cause: OnceLock::new() })
    }

    /// Sends one write of `state`.
    async fn upload(&self, state: Bytes) -> Result<(), StateError> {
        let server = &self.store.server;
        let has_lock = self.store.lock_routes.is_some();
        let mut route = self.store.update_route.clone();
        if has_lock {
            route.url.query_pairs_mut().append_pair("ID", &self.info.id);
        }
        let response = server.send("write", &route, state, Retry::IfNotApplied).await?;
        match response.status {
            StatusCode::OK | StatusCode::CREATED | StatusCode::NO_CONTENT => Ok(()),
            StatusCode::CONFLICT | StatusCode::LOCKED if has_lock => {
                Err(self.mark_lost(format!("the server answered a write with {}", response.status)))
            }
            _ => Err(server.unexpected_response("write", &response)),
        }
    }

    /// Writes `state`. If the response is lost and the write turns out not to have arrived, it is sent again.
    async fn upload_with_retries(&self, state: Bytes) -> Result<(), StateError> {
        let mut retries = self.store.server.retry_policy.start();
        loop {
            let unanswered = match self.upload(state.clone()).await {
                Err(error @ StateError::Unanswered { .. }) => error,
                result => return result,
            };
            match self.is_stored(state.clone()).await {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(_) => return Err(unanswered),
            }
            let Some(pause) = retries.next_pause(TransientFailure::UNANSWERED) else { return Err(unanswered) };
            sleep(pause).await;
            if let Some(claim) = &self.claim {
                self.check_stored_state(|stored| claim.is_unchallenged(stored)).await?;
            }
        }
    }

    /// Writes `state` with `claim` in it, unless another run has written the state.
    async fn upload_with_claim(&self, claim: &Claim, state: &[u8]) -> Result<(), StateError> {
        let started = Instant::now();
        self.check_stored_state(|stored| claim.is_unchallenged(stored)).await?;
        self.upload_with_retries(claim.add_to(state)).await?;
        if !claim.is_confirmed() {
            sleep(confirmation_delay(started.elapsed())).await;
            self.check_stored_state(|stored| claim.is_in(stored)).await?;
            claim.confirm();
        }
        Ok(())
    }

    /// Reads the stored state, and marks the lock as lost for good unless `is_expected` accepts that state.
    async fn check_stored_state(&self, is_expected: impl Fn(&Bytes) -> bool) -> Result<(), StateError> {
        let stored = self.store.get_state().await?;
        if !is_expected(&stored) {
            return Err(self.mark_lost("another run has written the state, and there is no `lock_address`".into()));
        }
        self.check()
    }

    /// Returns whether the server has `state`. They are compared as JSON, because a server that stores JSON as data
    /// gives it back in a layout of its own.
    async fn is_stored(&self, state: Bytes) -> Result<bool, StateError> {
        let stored = self.store.get_state().await?;
        let parse = |json: &[u8]| serde_json::from_slice::<Json>(json).ok();
        Ok(run_blocking(move || stored == state || parse(&stored) == parse(&state)).await)
    }

    /// Marks the lock as lost for good, and returns the error that says so. If it is already lost, the first cause
    /// stays.
    fn mark_lost(&self, cause: String) -> StateError {
        self.lost_error(self.lost_cause.get_or_init(|| cause))
    }

    fn lost_error(&self, cause: &str) -> StateError {
        StateError::LockLost { location: self.store.location(), cause: cause.into() }
    }
}

impl HeldLock for HttpLock {
    fn check(&self) -> Result<(), StateError> {
        match self.lost_cause.get() {
            Some(cause) => Err(self.lost_error(cause)),
            None => Ok(()),
        }
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(async {
            let mut contents = self.store.read().await?;
            if let Some(claim) = &self.claim {
                claim.set_initial_state(contents.state.clone().into());
                let warning = Diagnostic::warning("the state is not locked, because the backend has no `lock_address`")
                    .hint("if two runs write the state at the same time, one of them fails part of the way through");
                contents.warnings.push(warning);
            }
            Ok(contents)
        })
    }

    fn write(&self, state: Bytes) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            self.check()?;
            match &self.claim {
                Some(claim) => self.upload_with_claim(claim, &state).await,
                None => self.upload_with_retries(state).await,
            }
        })
    }

    fn append_to_journal(&self, _line: Bytes) -> StoreFuture<'_, ()> {
        Box::pin(async {
            let cause = "the `http` backend has no place for one".into();
            Err(StateError::Refused { action: "keep a journal of", location: self.store.location(), cause })
        })
    }

    fn trim_journal(&self, _line_to_keep: Option<Bytes>) -> StoreFuture<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    fn release(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            let Some(lock_routes) = &self.store.lock_routes else { return Ok(()) };
            if self.lost_cause.get().is_some() {
                lock_routes.release_if_held(&self.store.server, &self.info).await
            } else {
                lock_routes.release(&self.store.server, &self.info).await
            }
        })
    }
}
