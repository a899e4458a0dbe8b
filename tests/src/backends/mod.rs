//! Places to keep a state in, one kind for each backend, all with the same face for the one suite.

mod azurerm;
mod http;
mod local;
mod pg;
mod s3;

use std::time::Duration;

pub use self::azurerm::AzurermPlace;
pub use self::http::{HttpPlace, HttpState};
pub use self::local::LocalPlace;
pub use self::pg::{PgPlace, Postgres, Psql};
pub use self::s3::S3Place;
use crate::Relay;

/// A fresh place for one state, on a server that the tests share.
///
/// Commands reach it through its [relay](Self::relay). The methods that look at it or change it go
/// straight to the server, so they work whatever the relay is doing, and mean the default workspace.
pub trait Place: Send + Sync + 'static {
    /// A place that no other test uses, with no state in it yet.
    fn fresh() -> Self
    where
        Self: Sized;

    /// The `backend "KIND" { … }` block, for both Bulkhead and OpenTofu.
    fn block(&self) -> String;

    /// The environment that both tools need: credentials, and a short lease.
    fn variables(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// What ends the lock of a holder that was killed.
    fn expiry(&self) -> Expiry;

    /// How long a holder that is alive but silent keeps the lock, unless that is for good.
    fn patience(&self) -> Option<Duration> {
        if let Expiry::Lease(lease) = self.expiry() { Some(lease) } else { None }
    }

    /// Whether the backend has workspaces.
    fn has_workspaces(&self) -> bool {
        true
    }

    /// Whether it keeps a journal beside the state.
    fn has_journal(&self) -> bool {
        true
    }

    /// The relay in front of the server, which is this place's alone. A file has none.
    fn relay(&self) -> Option<&Relay>;

    /// Whether OpenTofu would find the state locked now. This must not take the lock to find out.
    fn is_locked(&self) -> bool;

    /// The state file as it is stored. An empty one counts as none.
    fn stored(&self) -> Option<Vec<u8>>;

    /// Overwrites the state file by hand, or deletes it, and leaves the journal. It is not locked.
    fn store(&self, state: Option<&[u8]>);

    /// Makes every write fail from now on, or ends that.
    fn set_failing(&self, is_failing: bool) {
        let relay = self.relay().expect("a place with no relay has its own way to fail");
        if is_failing { relay.cut_everything() } else { relay.behave() }
    }
}

/// What ends a lock whose holder is dead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expiry {
    /// The operating system or the server sees it go.
    WithHolder,
    /// A lease of this length runs out.
    Lease(Duration),
    /// Only `force-unlock`.
    Never,
}
