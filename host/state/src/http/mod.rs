//! The `http` backend: a state at a URL, with a lock that the server keeps until it is told otherwise.

mod claim;
mod locking;
mod server;
mod settings;

use std::sync::{Arc, OnceLock};

use bulkhead_model::Diagnostic;
use bulkhead_net::retry::TransientFailure;
use bytes::Bytes;
use http::StatusCode;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep};

use self::claim::Claim;
use self::locking::Locking;
use self::server::{Route, Server};
use crate::remote::Repeat;
use crate::store::{Contents, Held, Pending, Store, blocking};
use crate::{BackendKind, LockInfo, StateError};

pub(crate) const KIND: BackendKind =
    BackendKind { name: "http", schema: settings::schema, open: |setup| Ok(Arc::new(settings::open(setup)?)) };

#[derive(Clone)]
struct Http {
    server: Arc<Server>,
    /// How the state is written. It is read at the same URL.
    update: Route,
    locking: Option<Locking>,
}

struct Holding {
    store: Http,
    info: LockInfo,
    /// Stands in for the lock if the server has none.
    claim: Option<Claim>,
    /// Set once it is known that another run has the state, to how that showed.
    lost: OnceLock<String>,
}

impl Store for Http {
    fn location(&self) -> String {
        self.server.location.clone()
    }

    fn has_journal(&self) -> bool {
        false
    }

    fn read(&self) -> Pending<'_, Contents> {
        Box::pin(async {
            Ok(Contents { state: self.server.get(&self.update.url).await?.into(), ..Contents::default() })
        })
    }

    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> Pending<'a, Box<dyn Held>> {
        Box::pin(async move {
            if let Some(locking) = &self.locking {
                locking.acquire(&self.server, info).await?;
            }
            let claim = self.locking.is_none().then(|| Claim::new(&info.id));
            Ok(Box::new(Holding { store: self.clone(), info: info.clone(), claim, lost: OnceLock::new() })
                as Box<dyn Held>)
        })
    }

    fn force_unlock<'a>(&'a self, id: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            let Some(locking) = &self.locking else {
                return Err(StateError::NotForced {
                    location: self.location(),
                    cause: "it has no `lock_address`".into(),
                });
            };
            locking.force(&self.server, id).await
        })
    }

    fn withdraw<'a>(&'a self, info: &'a LockInfo) -> Pending<'a, ()> {
        Box::pin(async move {
            let Some(locking) = &self.locking else { return Ok(()) };
            locking.withdraw(&self.server, info).await
        })
    }
}

impl Holding {
    async fn upload(&self, state: Bytes) -> Result<(), StateError> {
        let Http { server, update, locking } = &self.store;
        let mut route = update.clone();
        if locking.is_some() {
            route.url.query_pairs_mut().append_pair("ID", &self.info.id);
        }
        let response = server.send("write", &route, state, Repeat::IfUnheard).await?;
        match response.status {
            StatusCode::OK | StatusCode::CREATED | StatusCode::NO_CONTENT => Ok(()),
            StatusCode::CONFLICT | StatusCode::LOCKED if locking.is_some() => {
                self.lost.get_or_init(|| format!("the server answered a write with {}", response.status));
                self.check()
            }
            _ => Err(server.unexpected("write", &response)),
        }
    }

    /// Writes `state`, and again if a write whose answer was lost turns out not to have arrived.
    async fn store(&self, state: Bytes) -> Result<(), StateError> {
        let mut retries = self.store.server.retries.start();
        loop {
            let doubt = match self.upload(state.clone()).await {
                Err(doubt @ StateError::Unanswered { .. }) => doubt,
                settled => return settled,
            };
            match (self.is_stored(state.clone()).await, retries.next_pause(TransientFailure::UNANSWERED)) {
                (Ok(true), _) => return Ok(()),
                (Ok(false), Some(pause)) => sleep(pause).await,
                _ => return Err(doubt),
            }
            if let Some(claim) = &self.claim {
                self.check_stored(|stored| claim.holds(stored)).await?;
            }
        }
    }

    async fn store_claiming(&self, claim: &Claim, state: &[u8]) -> Result<(), StateError> {
        let started = Instant::now();
        self.check_stored(|stored| claim.holds(stored)).await?;
        self.store(claim.sign(state)).await?;
        if !claim.is_confirmed() {
            sleep(claim::wait_after(started.elapsed())).await;
            self.check_stored(|stored| claim.is_signed(stored)).await?;
            claim.confirm();
        }
        Ok(())
    }

    /// Reads the state, and gives this run up for good unless that `is_ours`.
    async fn check_stored(&self, is_ours: impl Fn(&Bytes) -> bool) -> Result<(), StateError> {
        if !is_ours(&self.store.server.get(&self.store.update.url).await?) {
            self.lost.get_or_init(|| "another run has written the state, and there is no `lock_address`".into());
        }
        self.check()
    }

    /// A server that keeps JSON as data gives it back in a layout of its own.
    async fn is_stored(&self, state: Bytes) -> Result<bool, StateError> {
        let stored = self.store.server.get(&self.store.update.url).await?;
        let data = |json: &[u8]| serde_json::from_slice::<Json>(json).ok();
        Ok(blocking(move || stored == state || data(&stored) == data(&state)).await)
    }
}

impl Held for Holding {
    fn check(&self) -> Result<(), StateError> {
        let lost = |cause: &String| Err(StateError::LockLost { location: self.store.location(), cause: cause.clone() });
        self.lost.get().map_or(Ok(()), lost)
    }

    fn read(&self) -> Pending<'_, Contents> {
        Box::pin(async {
            let mut contents = self.store.read().await?;
            if let Some(claim) = &self.claim {
                claim.has_read(contents.state.clone().into());
                let warning = Diagnostic::warning("the state is not locked, because the backend has no `lock_address`");
                contents
                    .warnings
                    .push(warning.hint("of two runs at once, the one that is overtaken stops part of the way"));
            }
            Ok(contents)
        })
    }

    fn write(&self, state: Bytes) -> Pending<'_, ()> {
        Box::pin(async move {
            self.check()?;
            match &self.claim {
                Some(claim) => self.store_claiming(claim, &state).await,
                None => self.store(state).await,
            }
        })
    }

    fn append(&self, _: Bytes) -> Pending<'_, ()> {
        let cause = "the `http` backend has no place for one".into();
        Box::pin(async {
            Err(StateError::Refused { action: "keep a journal of", location: self.store.location(), cause })
        })
    }

    fn trim(&self, _: Option<Bytes>) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async {
            match &self.store.locking {
                None => Ok(()),
                Some(locking) if self.lost.get().is_some() => locking.withdraw(&self.store.server, &self.info).await,
                Some(locking) => locking.release(&self.store.server, &self.info).await,
            }
        })
    }
}
