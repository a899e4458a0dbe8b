//! LOCK and UNLOCK.
//!
//! Many servers end the lock on any UNLOCK, whatever id it carries. So one is sent only for a lock
//! that is known to be the one meant, and the protocol's only way to ask whose a lock is, is LOCK.

use bulkhead_net::retry::{RetryPolicy, TransientFailure};
use bytes::Bytes;
use http::StatusCode;
use tokio::time::sleep;

use super::server::{Route, Server};
use crate::remote::{Repeat, UNLOCK};
use crate::{LockInfo, StateError};

#[derive(Clone)]
pub(super) struct Locking {
    pub(super) lock: Route,
    pub(super) unlock: Route,
}

/// Whose the lock is, after a request for it.
enum Holder {
    Asker,
    Other(Box<LockInfo>),
    /// The server does not say. `may_be_asker` if an earlier try got no clear answer.
    Unnamed {
        may_be_asker: bool,
    },
}

impl Locking {
    pub(super) async fn acquire(&self, server: &Server, info: &LockInfo) -> Result<(), StateError> {
        let location = server.location.clone();
        match self.ask(server, "lock", info).await? {
            Holder::Asker => Ok(()),
            Holder::Other(holder) => Err(StateError::Locked { location, holder: Some(holder) }),
            Holder::Unnamed { may_be_asker: false } => Err(StateError::Locked { location, holder: None }),
            Holder::Unnamed { may_be_asker: true } => Err(in_doubt(server, "lock", info)),
        }
    }

    /// Ends a lock that we hold. An UNLOCK that may have arrived is repeated only after asking.
    pub(super) async fn release(&self, server: &Server, info: &LockInfo) -> Result<(), StateError> {
        let mut retries = RetryPolicy::UNLOCK.start();
        let mut released = self.end(server, info).await;
        while let Err(StateError::Unanswered { .. }) = released
            && let Some(pause) = retries.next_pause(TransientFailure::UNANSWERED)
        {
            sleep(pause).await;
            released = match self.ask(server, UNLOCK, info).await? {
                Holder::Asker => self.end(server, info).await,
                Holder::Other(_) => Ok(()),
                // Asking again would not tell more.
                Holder::Unnamed { .. } => return Err(in_doubt(server, UNLOCK, info)),
            };
        }
        released
    }

    /// Ends a lock that we may or may not hold.
    pub(super) async fn withdraw(&self, server: &Server, info: &LockInfo) -> Result<(), StateError> {
        match self.ask(server, UNLOCK, info).await? {
            Holder::Asker => self.end(server, info).await,
            Holder::Other(_) => Ok(()),
            Holder::Unnamed { .. } => Err(in_doubt(server, UNLOCK, info)),
        }
    }

    /// Ends the lock with this id. Where the server names no holder, the user's word has to do.
    pub(super) async fn force(&self, server: &Server, id: &str) -> Result<(), StateError> {
        let asker = LockInfo::ours("force-unlock", server.location.clone());
        let cause = match self.ask(server, UNLOCK, &asker).await {
            Ok(Holder::Other(holder)) if holder.id == id => return self.end(server, &holder).await,
            Ok(Holder::Unnamed { .. }) => return self.end(server, &LockInfo { id: id.into(), ..asker }).await,
            Ok(Holder::Other(holder)) => format!("its lock has the ID {}, and is held by {holder}", holder.id),
            Ok(Holder::Asker) => self.release(server, &asker).await.map(|()| "it is not locked".into())?,
            Err(error) => {
                if matches!(error, StateError::Unanswered { .. }) {
                    self.withdraw(server, &asker).await.ok();
                }
                return Err(error);
            }
        };
        Err(StateError::NotForced { location: server.location.clone(), cause })
    }

    /// A LOCK that arrives twice is either granted again, or refused in the asker's own name.
    async fn ask(&self, server: &Server, action: &'static str, info: &LockInfo) -> Result<Holder, StateError> {
        let response = server.send(action, &self.lock, json(info), Repeat::Freely).await?;
        match response.status {
            StatusCode::OK => Ok(Holder::Asker),
            StatusCode::CONFLICT | StatusCode::LOCKED => Ok(match serde_json::from_slice::<LockInfo>(&response.body) {
                Ok(holder) if holder.id == info.id => Holder::Asker,
                Ok(holder) if !holder.id.is_empty() => Holder::Other(Box::new(holder)),
                _ => Holder::Unnamed { may_be_asker: response.follows_doubt },
            }),
            _ => Err(server.unexpected(action, &response)),
        }
    }

    async fn end(&self, server: &Server, info: &LockInfo) -> Result<(), StateError> {
        let response = server.send(UNLOCK, &self.unlock, json(info), Repeat::IfUnheard).await?;
        if response.status.is_success() { Ok(()) } else { Err(server.unexpected(UNLOCK, &response)) }
    }
}

fn json(info: &LockInfo) -> Bytes {
    serde_json::to_vec(info).expect("lock info is all strings").into()
}

fn in_doubt(server: &Server, action: &'static str, info: &LockInfo) -> StateError {
    let cause = format!(
        "it is locked, perhaps by this run, and the server does not say by whom; \
         if no other run is under way, use `bulkhead force-unlock {}`",
        info.id
    );
    StateError::Unanswered { action, location: server.location.clone(), cause }
}
