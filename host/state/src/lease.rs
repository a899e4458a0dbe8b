//! A *lease*, which is a lock that expires unless its holder keeps renewing it.
//!
//! [`Lease`] renews the lock in the background, and knows for how long this process is certain to hold it.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bulkhead_model::Diagnostic;
use bulkhead_net::retry::RetryPolicy;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::store::StoreFuture;
use crate::{BackendSetup, StateError};

const DURATION_VARIABLE: &str = "BULKHEAD_LEASE";
const DEFAULT_DURATION: Duration = Duration::from_secs(15);
/// The time that a renewal may take, however short the lease is.
const MIN_RENEWAL_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_RENEWAL_TIMEOUT: Duration = Duration::from_secs(15);

/// Returns how long a lease lasts: the value of `BULKHEAD_LEASE`, which must be in `allowed`, or else 15 seconds.
pub(crate) fn lease_duration(
    setup: &BackendSetup<'_>,
    allowed: RangeInclusive<Duration>,
) -> Result<Duration, Diagnostic> {
    let Some(text) = setup.env_var(DURATION_VARIABLE) else { return Ok(DEFAULT_DURATION) };
    if let Ok(duration) = humantime::parse_duration(text)
        && allowed.contains(&duration)
    {
        return Ok(duration);
    }
    let min = humantime::format_duration(*allowed.start());
    let max = humantime::format_duration(*allowed.end());
    Err(Diagnostic::error(format!("{DURATION_VARIABLE} must be a time from {min} to {max}, not {text:?}"))
        .hint("unset it to use the default of 15s"))
}

/// A point in time, read from two clocks, because the monotonic clock stands still while the machine sleeps.
#[derive(Clone, Copy)]
pub(crate) struct Timestamp {
    monotonic: Instant,
    wall_clock: SystemTime,
}

impl Timestamp {
    pub(crate) fn now() -> Self {
        Self { monotonic: Instant::now(), wall_clock: SystemTime::now() }
    }

    /// Returns the time that has passed, by whichever clock shows more.
    fn elapsed(self) -> Duration {
        self.monotonic.elapsed().max(self.wall_clock.elapsed().unwrap_or_default())
    }
}

/// A lease that is being renewed. Dropping it ends the renewals.
pub(crate) struct Lease {
    shared: Arc<SharedLease>,
    renewal_task: JoinHandle<()>,
}

/// A backend's function that asks its server to renew the lease.
type RenewFn = Box<dyn Fn() -> StoreFuture<'static, ()> + Send>;

/// The part of a [`Lease`] that its renewal task shares.
struct SharedLease {
    /// The location of the state, for errors.
    location: String,
    duration: Duration,
    /// The function that renews the lease. Its mutex is held for as long as a renewal is in flight.
    send_renewal: tokio::sync::Mutex<RenewFn>,
    status: Mutex<LeaseStatus>,
}

struct LeaseStatus {
    /// A time just before the last successful request was sent. The server started its own count later than this.
    renewed_at: Timestamp,
    /// The cause of the last renewal's failure, if it failed.
    last_error: Option<String>,
    /// The time that the next renewal may take. One request that hangs must not use up the whole lease.
    renewal_timeout: Duration,
    /// The reason why the lease is lost for good, once it is.
    lost_cause: Option<String>,
}

impl Lease {
    /// Starts to renew a lease of `duration`, which was granted to a request that was sent after `requested_at`.
    ///
    /// `send_renewal` must succeed only if nobody else has held the lock in between, because a late renewal makes an
    /// expired lease valid again. If it fails with [`StateError::LockLost`], the lease is lost for good. After any
    /// other error it is called again.
    pub(crate) fn start(
        location: String,
        duration: Duration,
        requested_at: Timestamp,
        send_renewal: impl Fn() -> StoreFuture<'static, ()> + Send + 'static,
    ) -> Self {
        let status = LeaseStatus {
            renewed_at: requested_at,
            last_error: None,
            renewal_timeout: (duration / 4).clamp(MIN_RENEWAL_TIMEOUT, MAX_RENEWAL_TIMEOUT),
            lost_cause: None,
        };
        let shared = Arc::new(SharedLease {
            location,
            duration,
            send_renewal: tokio::sync::Mutex::new(Box::new(send_renewal)),
            status: Mutex::new(status),
        });
        let renewal_task = tokio::spawn(shared.clone().renew_until_lost());
        Self { shared, renewal_task }
    }

    /// Fails if another run may hold the lock. This does not contact the server.
    pub(crate) fn check(&self) -> Result<(), StateError> {
        let status = self.shared.status.lock();
        if let Some(cause) = &status.lost_cause {
            return Err(self.shared.lost_error(cause.clone()));
        }
        // The last fifth of the lease is a margin for clocks that drift, and for the request that follows this check.
        if status.renewed_at.elapsed() < self.shared.duration * 4 / 5 {
            return Ok(());
        }
        let cause = match &status.last_error {
            Some(error) => format!("its lease could not be renewed ({error})"),
            None => "its lease was not renewed in time".into(),
        };
        Err(self.shared.lost_error(cause))
    }

    /// Checks the lease as [`check`](Self::check) does, but first tries to renew it if it has expired.
    pub(crate) async fn ensure_held(&self) -> Result<(), StateError> {
        if self.check().is_err() {
            // The result is recorded in the status, where the second check finds it.
            self.renew().await.ok();
        }
        self.check()
    }

    /// Renews the lease at once, which also finds out whether it has been ended with `force-unlock`.
    pub(crate) async fn renew(&self) -> Result<(), StateError> {
        self.shared.renew(None).await
    }

    /// Renews the lease at once, and allows time for all the retries that a throttling server needs.
    pub(crate) async fn renew_with_long_timeout(&self) -> Result<(), StateError> {
        self.shared.renew(Some(RetryPolicy::STANDARD.time_limit)).await
    }

    /// Marks the lease as lost for good, without telling the server, and returns the error that says so.
    ///
    /// `cause` is a clause that follows "because". If the lease is already lost, its first cause stays.
    pub(crate) fn mark_lost(&self, cause: &str) -> StateError {
        let mut status = self.shared.status.lock();
        let first_cause = status.lost_cause.get_or_insert_with(|| cause.into());
        self.shared.lost_error(first_cause.clone())
    }

    /// Ends the renewals. It waits for a renewal in flight, which might otherwise reach the server after the release.
    pub(crate) async fn stop_renewing(&self) {
        self.mark_lost("it was released");
        let _no_renewal_in_flight = self.shared.send_renewal.lock().await;
        self.renewal_task.abort();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewal_task.abort();
    }
}

impl SharedLease {
    /// Renews the lease each time that a third of it has passed, and sooner after a failure.
    async fn renew_until_lost(self: Arc<Self>) {
        loop {
            let since_renewal = self.status.lock().renewed_at.elapsed();
            let until_due = (self.duration / 3).saturating_sub(since_renewal);
            if !until_due.is_zero() {
                sleep(until_due).await;
                continue;
            }
            match self.renew(None).await {
                Ok(()) => {}
                Err(StateError::LockLost { .. }) => return,
                Err(_) => sleep(self.duration / 15).await,
            }
        }
    }

    /// Sends one renewal and records its result. `time_limit` overrides [`LeaseStatus::renewal_timeout`].
    async fn renew(&self, time_limit: Option<Duration>) -> Result<(), StateError> {
        let send_renewal = self.send_renewal.lock().await;
        if let Some(cause) = self.status.lock().lost_cause.clone() {
            return Err(self.lost_error(cause));
        }
        let time_limit = time_limit.unwrap_or_else(|| self.status.lock().renewal_timeout);
        let requested_at = Timestamp::now();
        let renewal = send_renewal();
        let result = match timeout(time_limit, renewal).await {
            Ok(result) => result,
            Err(_) => {
                // Without more time, a slow link or a slow credential command would never get through.
                self.status.lock().renewal_timeout = MAX_RENEWAL_TIMEOUT.min(time_limit * 2);
                let cause = format!("timed out after {time_limit:?}");
                Err(StateError::Unanswered { action: "renew the lock on", location: self.location.clone(), cause })
            }
        };
        self.status.lock().record_renewal(requested_at, &result);
        result
    }

    fn lost_error(&self, cause: String) -> StateError {
        StateError::LockLost { location: self.location.clone(), cause }
    }
}

impl LeaseStatus {
    fn record_renewal(&mut self, requested_at: Timestamp, result: &Result<(), StateError>) {
        match result {
            Ok(()) => {
                self.renewed_at = requested_at;
                self.last_error = None;
            }
            Err(StateError::LockLost { cause, .. }) => {
                if self.lost_cause.is_none() {
                    self.lost_cause = Some(cause.clone());
                }
            }
            Err(StateError::Refused { cause, .. } | StateError::Unanswered { cause, .. }) => {
                self.last_error = Some(cause.clone());
            }
            Err(error) => self.last_error = Some(error.to_string()),
        }
    }
}
