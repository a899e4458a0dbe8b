//! The cancellation token that ends a run early, as on Ctrl-C.

use std::panic;
use std::sync::{Arc, OnceLock};

use bulkhead_model::Diagnostic;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

/// A signal that ends operations early. Once set it stays set, and all clones share it.
#[derive(Debug, Clone)]
pub struct Interrupt {
    stop: CancellationToken,
    abort: CancellationToken,
    wake_guests: Arc<OnceLock<fn()>>,
}

impl Default for Interrupt {
    fn default() -> Self {
        let abort = CancellationToken::new();
        Self { stop: abort.child_token(), abort, wake_guests: Arc::default() }
    }
}

impl Interrupt {
    /// Stops the run. Nothing new starts, and whatever is computing or waiting ends at once. Only a write that has
    /// already been sent gets a few seconds to be answered.
    pub fn stop(&self) {
        self.stop.cancel();
        self.wake_guests();
    }

    /// Aborts the run. This does what [`stop`](Self::stop) does, and also drops the writes that have been sent.
    pub fn abort(&self) {
        self.abort.cancel();
        self.wake_guests();
    }

    /// Returns whether the run has been stopped or aborted.
    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Returns whether the run has been aborted.
    pub fn is_aborted(&self) -> bool {
        self.abort.is_cancelled()
    }

    /// Waits until the run is stopped or aborted.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    /// Waits until the run is aborted.
    pub async fn aborted(&self) {
        self.abort.cancelled().await;
    }

    /// Returns a token that is cancelled once the run is stopped.
    ///
    /// This method is hidden so that tokio-util is not part of the public API.
    #[doc(hidden)]
    pub fn token(&self) -> CancellationToken {
        self.stop.child_token()
    }

    /// Runs `work`, and drops it on an interrupt.
    #[doc(hidden)]
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Diagnostic> {
        tokio::select! {
            biased;
            () = self.stopped() => Err(Diagnostic::interrupted()),
            result = work => Ok(result),
        }
    }

    /// Does blocking work on another thread, and stops waiting for that thread on an interrupt.
    #[doc(hidden)]
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Diagnostic> {
        tokio::select! {
            biased;
            () = self.stopped() => Err(Diagnostic::interrupted()),
            joined = spawn_blocking(work) => match joined {
                Ok(result) => Ok(result),
                Err(error) => panic::resume_unwind(error.into_panic()),
            },
        }
    }

    /// Calls `wake` after each stop and abort, so that guests which are computing notice it at once.
    /// If a function has been set already, this call has no effect.
    #[doc(hidden)]
    pub fn wake_guests_with(&self, wake: fn()) {
        self.wake_guests.get_or_init(|| wake);
    }

    fn wake_guests(&self) {
        if let Some(wake) = self.wake_guests.get() {
            wake();
        }
    }
}
