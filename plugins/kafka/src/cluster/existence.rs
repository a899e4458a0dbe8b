//! Looks an object up, and confirms with other brokers that it is absent before reporting so.
//!
//! Brokers learn of a change at different times. When two disagree, there is no telling which one is behind: the
//! object may be new, or just deleted. So neither is believed until they agree.

use bulkhead_sdk::prelude::*;

use super::{Cluster, is_denied, is_unreachable};
use crate::broker::{Address, Broker};
use crate::protocol::BrokerResult;
use crate::protocol::metadata::Metadata;

/// The number of brokers that must confirm that an object is absent. One is not enough, because a bootstrap server's
/// name may lead to the very broker that is asked to confirm.
const REQUIRED_CONFIRMATIONS: usize = 2;

impl Cluster<'_> {
    /// Returns what `lookup` finds on a bootstrap server. It returns `None` only if other brokers find nothing either.
    pub(crate) fn find<T>(self, lookup: impl Fn(&mut Broker) -> Result<BrokerResult<Option<T>>>) -> Result<Option<T>> {
        self.cx.poll_within(self.timeout(), "the brokers to agree on whether it exists", || {
            if let Some(found) = self.query_with(&lookup)?? {
                return Ok(Poll::Ready(Some(found)));
            }
            let event = "another broker to confirm that it is absent";
            let broker_with_object =
                self.cx.poll_within(self.failover_timeout(), event, || self.find_broker_with_object(&lookup))?;
            match broker_with_object {
                Some(address) => Ok(Poll::Pending(format!("{address} has it, and the bootstrap server does not"))),
                None => Ok(Poll::Ready(None)),
            }
        })
    }

    /// Runs `lookup` on the brokers in the order of their ids, until [`REQUIRED_CONFIRMATIONS`] of them have found
    /// nothing. Returns the address of the first broker that finds the object, or asks for a retry if too few respond.
    fn find_broker_with_object<T>(
        self,
        lookup: impl Fn(&mut Broker) -> Result<BrokerResult<Option<T>>>,
    ) -> Result<Poll<Option<Address>>> {
        let mut nodes = self.query(&Metadata { topic: None })??.brokers;
        nodes.sort_by_key(|node| node.id);
        // The only broker of a cluster has responded already.
        let mut missing_confirmations = if nodes.len() == 1 { 0 } else { REQUIRED_CONFIRMATIONS };
        let mut failures = Vec::new();
        for node in nodes {
            if missing_confirmations == 0 {
                break;
            }
            let address = Address { host: node.host, port: node.port };
            match self.run_exchange(|| Broker::open(self.cx, &address), &lookup) {
                Ok(Ok(Some(_))) => return Ok(Poll::Ready(Some(address))),
                Ok(Ok(None)) => missing_confirmations -= 1,
                Ok(Err(broker_error)) if broker_error.is_transient() => failures.push(broker_error.into()),
                Ok(Err(broker_error)) => return Err(broker_error.into()),
                Err(error) if is_unreachable(&error) || is_denied(&error) => failures.push(error),
                Err(error) => return Err(error),
            }
        }
        if missing_confirmations == 0 {
            return Ok(Poll::Ready(None));
        }
        match failures.into_iter().next() {
            None => Ok(Poll::Ready(None)),
            Some(error) if is_denied(&error) => {
                Err(error
                    .detail("The cluster advertises this address for a broker, which must confirm that it is absent."))
            }
            Some(error) => Ok(Poll::Retry(error)),
        }
    }
}
