//! The sticky token that ends a run.

use tokio_util::sync::CancellationToken;

/// Ends operations early. Once set it stays set, and all clones share it.
#[derive(Debug, Clone)]
pub struct Interrupt {
    stop: CancellationToken,
    abort: CancellationToken,
}

impl Default for Interrupt {
    fn default() -> Self {
        let abort = CancellationToken::new();
        Self { stop: abort.child_token(), abort }
    }
}

impl Interrupt {
    /// Nothing new starts, and whatever is computing or waiting ends at once. Only a write that is
    /// already on the wire gets a few seconds to be answered.
    pub fn stop(&self) {
        self.stop.cancel();
        crate::runtime::tick();
    }

    /// Like [`stop`](Self::stop), but writes are dropped too.
    pub fn abort(&self) {
        self.abort.cancel();
        crate::runtime::tick();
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
}
