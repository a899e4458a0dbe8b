//! The LOCK and UNLOCK requests of the `http` backend.
//!
//! Many servers end the lock on any UNLOCK, whatever ID it carries. So an UNLOCK is sent only for a lock that is known
//! to be the intended one. The protocol's only way to ask who holds the lock is to send a LOCK.

use bulkhead_net::retry::{RetryPolicy, TransientFailure};
use bytes::Bytes;
use http::StatusCode;
use tokio::time::sleep;

use super::server::{Route, Server};
use crate::remote::{Retry, UNLOCK_ACTION};
use crate::{LockInfo, StateError};

/// The routes by which the state is locked and unlocked.
#[derive(Clone)]
pub(super) struct LockRoutes {
    pub(super) lock: Route,
    pub(super) unlock: Route,
}

/// The holder of the lock, as the response to a LOCK shows it.
enum Holder {
    /// The lock has the ID that the request carried.
    Requester,
    /// Another run holds the lock.
    Other(Box<LockInfo>),
    /// The state is locked, and the server does not say by whom.
    Unknown {
        /// Whether an earlier attempt of the same request got no clear response, and so may have taken the lock.
        may_be_requester: bool,
    },
}

impl LockRoutes {
    /// Takes the lock, or fails with [`StateError::Locked`].
    pub(super) async fn acquire(&self, server: &Server, info: &LockInfo) -> Result<(), StateError> {
        let location = server.location.clone();
        match self.send_lock(server, "lock", info).await? {
            Holder::Requester => Ok(()),
            Holder::Other(holder) => Err(StateError::Locked { location, holder: Some(holder) }),
            Holder::Unknown { may_be_requester: false } => Err(StateError::Locked { location, holder: None }),
            Holder::Unknown { may_be_requester: true } => Err(unknown_holder_error(server, "lock", info)),
        }
    }

    /// Releases a lock that this run holds. An UNLOCK that may have arrived is repeated only after checking the holder.
    pub(super) async fn release(&self, server: &Server, info: &LockInfo) -> Result<(), StateError> {
        let mut retries = RetryPolicy::UNLOCK.start();
        let mut result = self.send_unlock(server, info).await;
        while let Err(StateError::Unanswered { .. }) = result
            && let Some(pause) = retries.next_pause(TransientFailure::UNANSWERED)
        {
            sleep(pause).await;
            result = match self.send_lock(server, UNLOCK_ACTION, info).await? {
                Holder::Requester => self.send_unlock(server, info).await,
                Holder::Other(_) => Ok(()),
                // Asking again would not reveal more.
                Holder::Unknown { .. } => return Err(unknown_holder_error(server, UNLOCK_ACTION, info)),
            };
        }
        result
    }

    /// Releases a lock that this run may or may not hold.
    pub(super) async fn release_if_held(&self, server: &Server, info: &LockInfo) -> Result<(), StateError> {
        match self.send_lock(server, UNLOCK_ACTION, info).await? {
            Holder::Requester => self.send_unlock(server, info).await,
            Holder::Other(_) => Ok(()),
            Holder::Unknown { .. } => Err(unknown_holder_error(server, UNLOCK_ACTION, info)),
        }
    }

    /// Ends the lock with this ID. If the server does not name the holder, the ID that the user gave is trusted.
    pub(super) async fn force_unlock(&self, server: &Server, id: &str) -> Result<(), StateError> {
        let probe = LockInfo::for_this_process("force-unlock", server.location.clone());
        let holder = match self.send_lock(server, UNLOCK_ACTION, &probe).await {
            Ok(holder) => holder,
            Err(error) => {
                if matches!(error, StateError::Unanswered { .. }) {
                    self.release_if_held(server, &probe).await.ok();
                }
                return Err(error);
            }
        };
        let cause = match holder {
            Holder::Other(holder) if holder.id == id => return self.send_unlock(server, &holder).await,
            Holder::Unknown { .. } => return self.send_unlock(server, &LockInfo { id: id.into(), ..probe }).await,
            Holder::Other(holder) => format!("its lock has the ID {}, and is held by {holder}", holder.id),
            Holder::Requester => {
                self.release(server, &probe).await?;
                "it is not locked".into()
            }
        };
        Err(StateError::ForceUnlockFailed { location: server.location.clone(), cause })
    }

    /// Sends a LOCK. It is safe to repeat: a second LOCK is granted again, or refused in the requester's own name.
    async fn send_lock(&self, server: &Server, action: &'static str, info: &LockInfo) -> Result<Holder, StateError> {
        let response = server.send(action, &self.lock, request_body(info), Retry::Idempotent).await?;
        match response.status {
            StatusCode::OK => Ok(Holder::Requester),
            StatusCode::CONFLICT | StatusCode::LOCKED => match serde_json::from_slice::<LockInfo>(&response.body) {
                Ok(holder) if holder.id == info.id => Ok(Holder::Requester),
                Ok(holder) if !holder.id.is_empty() => Ok(Holder::Other(Box::new(holder))),
                _ => Ok(Holder::Unknown { may_be_requester: response.earlier_attempt_may_be_applied }),
            },
            _ => Err(server.unexpected_response(action, &response)),
        }
    }

    async fn send_unlock(&self, server: &Server, info: &LockInfo) -> Result<(), StateError> {
        let response = server.send(UNLOCK_ACTION, &self.unlock, request_body(info), Retry::IfNotApplied).await?;
        if !response.status.is_success() {
            return Err(server.unexpected_response(UNLOCK_ACTION, &response));
        }
        Ok(())
    }
}

fn request_body(info: &LockInfo) -> Bytes {
    serde_json::to_vec(info).expect("lock info is all strings").into()
}

fn unknown_holder_error(server: &Server, action: &'static str, info: &LockInfo) -> StateError {
    let cause = format!(
        "it is locked, perhaps by this run, and the server does not say by whom; \
         if no other run is under way, use `bulkhead force-unlock {}`",
        info.id
    );
    StateError::Unanswered { action, location: server.location.clone(), cause }
}
