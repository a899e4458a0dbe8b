//! Keeps a lock that expires: renews it in the background, and knows how long it is certainly ours.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bulkhead_model::Diagnostic;
use bulkhead_net::Env;
use bulkhead_net::retry::RetryPolicy;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::StateError;
use crate::store::Pending;

const VARIABLE: &str = "BULKHEAD_LEASE";
const USUAL: Duration = Duration::from_secs(15);
/// However short the lease, a renewal gets this long.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);
const MAX_PATIENCE: Duration = Duration::from_secs(15);

/// How long a lease is to last: what `BULKHEAD_LEASE` says, which must be in `allowed`, or else 15 s.
pub(crate) fn lease_length(env: &Env, allowed: RangeInclusive<Duration>) -> Result<Duration, Diagnostic> {
    let Some(text) = env.get(VARIABLE).filter(|text| !text.is_empty()) else { return Ok(USUAL) };
    humantime::parse_duration(text).ok().filter(|length| allowed.contains(length)).ok_or_else(|| {
        let [least, most] = [allowed.start(), allowed.end()].map(|limit| humantime::format_duration(*limit));
        Diagnostic::error(format!("{VARIABLE} must be a time from {least} to {most}, not {text:?}"))
            .hint("unset it for the usual 15s")
    })
}

/// A time by two clocks, since the steady one stands still while the machine sleeps.
#[derive(Clone, Copy)]
pub(crate) struct Moment(Instant, SystemTime);

impl Moment {
    pub(crate) fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn age(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// A lease that is being kept. Dropping it ends the renewals.
pub(crate) struct Lease {
    terms: Arc<LeaseTerms>,
    keeper: JoinHandle<()>,
}

type Renew = Box<dyn Fn() -> Pending<'static, ()> + Send>;

struct LeaseTerms {
    location: String,
    length: Duration,
    /// Locked for as long as a renewal is on the wire.
    renew: tokio::sync::Mutex<Renew>,
    status: Mutex<LeaseStatus>,
}

struct LeaseStatus {
    /// From before the last granted request was sent: the server's count began later.
    since: Moment,
    /// Why the last renewal failed.
    trouble: Option<String>,
    /// How long the next renewal may take. One request that hangs must not use up the whole lease.
    patience: Duration,
    /// Why the lease is over for good.
    ended: Option<String>,
}

impl Lease {
    /// Keeps a lease of `length` that was granted to a request sent after `asked`.
    ///
    /// `renew` may succeed only if nobody else has held the lock in between, so a late renewal makes a
    /// lapsed lease good again. Its [`StateError::LockLost`] is final; after other errors it is called again.
    pub(crate) fn keep(
        location: String,
        length: Duration,
        asked: Moment,
        renew: impl Fn() -> Pending<'static, ()> + Send + 'static,
    ) -> Self {
        let patience = (length / 4).clamp(LEAST_PATIENCE, MAX_PATIENCE);
        let status = Mutex::new(LeaseStatus { since: asked, trouble: None, patience, ended: None });
        let terms = Arc::new(LeaseTerms { location, length, renew: tokio::sync::Mutex::new(Box::new(renew)), status });
        Self { keeper: tokio::spawn(terms.clone().keep()), terms }
    }

    /// Fails if the lock may be somebody else's by now. It asks no server.
    pub(crate) fn check(&self) -> Result<(), StateError> {
        let status = self.terms.status.lock();
        // The last fifth is left for clocks that drift, and for a request that follows this check.
        let cause = match (&status.ended, &status.trouble) {
            (Some(cause), _) => cause.clone(),
            _ if status.since.age() < self.terms.length * 4 / 5 => return Ok(()),
            (None, Some(trouble)) => format!("its lease could not be renewed ({trouble})"),
            (None, None) => "its lease was not renewed in time".into(),
        };
        Err(self.terms.lost(cause))
    }

    /// Like [`check`](Self::check), but asks the server before it gives a lapsed lease up.
    pub(crate) async fn ensure(&self) -> Result<(), StateError> {
        if self.check().is_err() {
            // What came of it is in the standing.
            self.renew().await.ok();
        }
        self.check()
    }

    /// Renews now, which also finds out whether the lock has been forced.
    pub(crate) async fn renew(&self) -> Result<(), StateError> {
        self.terms.renew().await
    }

    /// The same, but with time for all the retries of a server that throttles.
    pub(crate) async fn renew_patiently(&self) -> Result<(), StateError> {
        self.terms.renew_within(Some(RetryPolicy::STANDARD.time_limit)).await
    }

    /// Ends the lease on our side, for a `cause` that follows "because". The first cause stays.
    pub(crate) fn lose(&self, cause: &str) -> StateError {
        self.terms.lost(self.terms.status.lock().ended.get_or_insert_with(|| cause.into()).clone())
    }

    /// Ends the renewals. It waits for one that is on the wire, which might otherwise overtake the release.
    pub(crate) async fn stop(&self) {
        self.lose("it was released");
        let _idle = self.terms.renew.lock().await;
        self.keeper.abort();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.keeper.abort();
    }
}

impl LeaseTerms {
    async fn keep(self: Arc<Self>) {
        loop {
            let due = (self.length / 3).saturating_sub(self.status.lock().since.age());
            if !due.is_zero() {
                sleep(due).await;
                continue;
            }
            match self.renew().await {
                Ok(()) => {}
                Err(StateError::LockLost { .. }) => return,
                Err(_) => sleep(self.length / 15).await,
            }
        }
    }

    async fn renew(&self) -> Result<(), StateError> {
        self.renew_within(None).await
    }

    async fn renew_within(&self, limit: Option<Duration>) -> Result<(), StateError> {
        let renew = self.renew.lock().await;
        if let Some(cause) = self.status.lock().ended.clone() {
            return Err(self.lost(cause));
        }
        let patience = limit.unwrap_or_else(|| self.status.lock().patience);
        let (asked, renewal) = (Moment::now(), renew());
        let outcome = timeout(patience, renewal).await.unwrap_or_else(|_| {
            // A slow link or credential command would otherwise never get through.
            self.status.lock().patience = MAX_PATIENCE.min(patience * 2);
            let cause = format!("no success in {patience:?}");
            Err(StateError::Unanswered { action: "renew the lock on", location: self.location.clone(), cause })
        });
        let mut status = self.status.lock();
        match &outcome {
            Ok(()) => (status.since, status.trouble) = (asked, None),
            Err(StateError::LockLost { cause, .. }) => _ = status.ended.get_or_insert_with(|| cause.clone()),
            Err(StateError::Refused { cause, .. } | StateError::Unanswered { cause, .. }) => {
                status.trouble = Some(cause.clone());
            }
            Err(error) => status.trouble = Some(error.to_string()),
        }
        outcome
    }

    fn lost(&self, cause: String) -> StateError {
        StateError::LockLost { location: self.location.clone(), cause }
    }
}
