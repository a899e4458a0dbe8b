//! The sticky token that ends a run.

use std::panic;
use std::sync::{Arc, OnceLock};

use bulkhead_model::Diagnostic;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

/// Ends operations early. Once set it stays set, and all clones share it.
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
    /// Nothing new starts, and whatever is computing or waiting ends at once. Only a write that is
    /// already on the wire gets a few seconds to be answered.
    pub fn stop(&self) {
        self.stop.cancel();
        self.wake_guests();
    }

    /// Like [`stop`](Self::stop), but writes are dropped too.
    pub fn abort(&self) {
        self.abort.cancel();
        self.wake_guests();
    }

    /// Whether it has been stopped or aborted.
    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Whether it has been aborted.
    pub fn is_aborted(&self) -> bool {
        self.abort.is_cancelled()
    }

    /// Waits until it is stopped or aborted.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    /// Waits until it is aborted.
    pub async fn aborted(&self) {
        self.abort.cancelled().await;
    }

    /// A token that is cancelled once this is stopped. It is hidden, so that tokio-util is no part of the API.
    #[doc(hidden)]
    pub fn token(&self) -> CancellationToken {
        self.stop.child_token()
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
            done = spawn_blocking(work) => Ok(done.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))),
        }
    }

    /// Calls `wake` after each stop and abort, so that guests which are computing notice it at once.
    /// Only the first function that is given counts.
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
