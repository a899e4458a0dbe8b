//! Chooses the broker that gets a request, and fails over when that broker is down or is not the controller.
//!
//! Requests go to a bootstrap server, which under KRaft forwards a change to the controller. Only after a broker has
//! responded "not the controller" do changes go directly to the controller that the cluster advertises. An operation
//! holds one connection at a time, so a plan has no more connections than it has reads in progress.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use super::{Cluster, is_denied, is_unreachable};
use crate::broker::{Address, Broker};
use crate::protocol::metadata::Metadata;

/// The cache key of the index of the bootstrap server that last worked.
const PREFERRED_SERVER_KEY: &str = "bootstrap server";
/// The cache key of the controller's host and port.
const CONTROLLER_KEY: &str = "controller";
/// The cache key that is present while changes must go directly to the controller.
const NEEDS_CONTROLLER_KEY: &str = "needs controller";
/// How long the three entries above stay in the cache.
const ROUTE_TTL: Duration = Duration::from_secs(60);

/// The cache key of the message of a timeout that many operations shared. See [`Cluster::share_timeout`].
const SHARED_TIMEOUT_KEY: &str = "silence";
const SHARED_TIMEOUT_TTL: Duration = Duration::from_secs(10);

/// How many times a query is sent to a broker that keeps dropping the connection.
const MAX_ATTEMPTS: usize = 3;

/// A connection for a request that only the controller can answer.
pub(super) struct ControllerRoute<'a> {
    pub(super) broker: Broker<'a>,
    /// Whether `broker` is the controller itself, rather than a bootstrap server that is expected to forward.
    pub(super) is_direct: bool,
}

impl<'a> Cluster<'a> {
    /// Passes on the result of a fetch that other operations are waiting for. If the fetch timed out, those operations
    /// and the ones that follow fail at once, instead of each waiting for a timeout of its own.
    pub(crate) fn share_timeout<T>(self, fetched: Result<T>) -> Result<T> {
        if let Err(error) = &fetched
            && error.code() == Some("timeout")
        {
            self.cx.remember(SHARED_TIMEOUT_KEY, SHARED_TIMEOUT_TTL, &error.to_string())?;
        }
        fetched
    }

    /// Calls `attempt` with the address of each bootstrap server in turn, until one can be reached. The server that
    /// last worked comes first.
    pub(super) fn try_bootstrap_servers<T>(self, attempt: impl Fn(&Address) -> Result<T>) -> Result<T> {
        if let Some(timeout_message) = self.cx.recall::<String>(SHARED_TIMEOUT_KEY) {
            return Err(Error::new(timeout_message));
        }
        let servers = &self.cx.bootstrap_servers;
        let preferred_index = self.cx.recall(PREFERRED_SERVER_KEY).unwrap_or(0);
        let mut failures = Vec::new();
        for (index, server) in servers.iter().enumerate().cycle().skip(preferred_index) {
            match attempt(&Address::parse(server)?) {
                Ok(value) => {
                    if !failures.is_empty() {
                        self.cx.remember(PREFERRED_SERVER_KEY, ROUTE_TTL, &index)?;
                    }
                    return Ok(value);
                }
                Err(error) if is_unreachable(&error) => failures.push(error),
                Err(error) => return Err(error),
            }
            if failures.len() == servers.len() {
                break;
            }
        }
        Err(combine_failures(failures))
    }

    /// Runs `exchange` on a connection from `open`, and starts again if the connection is lost. The exchange must
    /// therefore change nothing.
    pub(super) fn run_exchange<T>(
        self,
        open: impl Fn() -> Result<Broker<'a>>,
        exchange: impl Fn(&mut Broker) -> Result<T>,
    ) -> Result<T> {
        let attempt = || -> Result<T> {
            let mut broker = open()?;
            let value = exchange(&mut broker)?;
            broker.return_to_pool();
            Ok(value)
        };
        let mut attempts = 0;
        loop {
            attempts += 1;
            match attempt() {
                Err(error) if error.code() == Some("io") => {
                    if attempts == MAX_ATTEMPTS {
                        let hint =
                            "a broker hangs up on a client that lacks the TLS, certificate or SASL login it wants";
                        return Err(error.hint(hint));
                    }
                }
                result => return result,
            }
        }
    }

    /// Opens a connection to a bootstrap server, or to the controller if the cluster is known not to forward requests.
    pub(super) fn open_route_to_controller(self) -> Result<ControllerRoute<'a>> {
        if self.cx.recall::<()>(NEEDS_CONTROLLER_KEY).is_some() {
            return Ok(ControllerRoute { broker: self.open_controller()?, is_direct: true });
        }
        let broker = self.try_bootstrap_servers(|address| Broker::open(self.cx, address))?;
        Ok(ControllerRoute { broker, is_direct: false })
    }

    /// Records that a broker has responded "not the controller", so that the next attempt looks the controller up.
    pub(super) fn reroute_to_controller(self) -> Result<()> {
        self.cx.remember(NEEDS_CONTROLLER_KEY, ROUTE_TTL, &())?;
        self.cx.forget(CONTROLLER_KEY)
    }

    fn open_controller(self) -> Result<Broker<'a>> {
        self.cx.poll_within(self.failover_timeout(), "the controller that the cluster advertises", || {
            let fetch_address = || self.share_timeout(self.find_controller());
            let (host, port) = self.cx.cached(CONTROLLER_KEY, ROUTE_TTL, fetch_address)?;
            match Broker::open(self.cx, &Address { host, port }) {
                Ok(broker) => Ok(Poll::Ready(broker)),
                Err(error) if is_unreachable(&error) => {
                    self.cx.forget(CONTROLLER_KEY)?;
                    Ok(Poll::Retry(error))
                }
                Err(error) if is_denied(&error) => {
                    Err(error.detail("The cluster advertises this address for its controller."))
                }
                Err(error) => Err(error),
            }
        })
    }

    /// Asks a bootstrap server for the controller's host and port.
    fn find_controller(self) -> Result<(String, u16)> {
        let result = self.query_with(|broker| {
            let metadata = match broker.call(&Metadata { topic: None })? {
                Ok(metadata) => metadata,
                Err(error) => return Ok(Err(error)),
            };
            let address = match metadata.brokers.into_iter().find(|node| node.id == metadata.controller_id) {
                Some(controller) => (controller.host, controller.port),
                // No controller is advertised on this listener, so this broker must forward requests or refuse them.
                None => (broker.address.host.clone(), broker.address.port),
            };
            Ok(Ok(address))
        })?;
        Ok(result?)
    }
}

/// Returns the error of the last bootstrap server that was tried, with the earlier errors as its detail.
fn combine_failures(mut failures: Vec<Error>) -> Error {
    let Some(last) = failures.pop() else {
        return Error::new("`bootstrap_servers` is empty");
    };
    if failures.is_empty() {
        return last;
    }
    let earlier: Vec<_> = failures.iter().map(|error| format!("Before that: {error}")).collect();
    last.detail(earlier.join("\n"))
}
