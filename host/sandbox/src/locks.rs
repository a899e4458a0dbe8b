//! Fair shared and exclusive locks that refuse to deadlock.
//!
//! A lock is a queue of claims, and a claim is granted once no earlier one conflicts with it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::gauge::Counted;

type OperationId = u64;

/// The locks of one provider.
#[derive(Default)]
pub(crate) struct Locks(Mutex<Table>);

#[derive(Default)]
struct Table {
    queues: HashMap<Arc<str>, Vec<Entry>>,
    /// The one claim that each waiting operation has outstanding.
    waiting: HashMap<OperationId, (Arc<str>, u64)>,
    next_ticket: u64,
}

struct Entry {
    ticket: u64,
    owner: OperationId,
    exclusive: bool,
    /// Taken when the claim is granted.
    wake: Option<oneshot::Sender<()>>,
}

/// The `lock.guard` resource: a place in a queue, which is given up on drop.
pub struct Claim {
    locks: Arc<Locks>,
    name: Arc<str>,
    ticket: u64,
    _counted: Counted,
}

impl Table {
    fn enqueue(&mut self, name: &Arc<str>, owner: OperationId, exclusive: bool) -> (u64, oneshot::Receiver<()>) {
        let (ticket, (wake, granted)) = (self.next_ticket, oneshot::channel());
        self.next_ticket += 1;
        self.queues.entry(name.clone()).or_default().push(Entry { ticket, owner, exclusive, wake: Some(wake) });
        self.waiting.insert(owner, (name.clone(), ticket));
        self.grant(name);
        (ticket, granted)
    }

    fn release(&mut self, name: &str, ticket: u64) {
        let Some(queue) = self.queues.get_mut(name) else { return };
        let Ok(position) = queue.binary_search_by_key(&ticket, |entry| entry.ticket) else { return };
        let entry = queue.remove(position);
        if queue.is_empty() {
            self.queues.remove(name);
        }
        if entry.wake.is_some() {
            self.waiting.remove(&entry.owner);
        }
        self.grant(name);
    }

    fn grant(&mut self, name: &str) {
        let Some(queue) = self.queues.get_mut(name) else { return };
        let holders = queue.iter().take_while(|entry| !entry.exclusive).count().max(1);
        for entry in queue.iter_mut().take(holders) {
            if let Some(wake) = entry.wake.take() {
                self.waiting.remove(&entry.owner);
                let _ = wake.send(());
            }
        }
    }

    /// The locks along a chain of waits that leads from `start` back to itself.
    fn cycle(&self, start: OperationId) -> Option<Vec<Arc<str>>> {
        let (mut seen, mut chains) = (HashSet::new(), vec![(start, Vec::new())]);
        while let Some((operation, mut chain)) = chains.pop() {
            let Some((name, ticket)) = self.waiting.get(&operation) else { continue };
            let queue = self.queues.get(name)?;
            let (earlier, [claim, ..]) = queue.split_at(queue.partition_point(|entry| entry.ticket < *ticket)) else {
                continue;
            };
            if chain.last() != Some(name) {
                chain.push(name.clone());
            }
            for blocker in earlier.iter().filter(|entry| entry.exclusive || claim.exclusive) {
                if blocker.owner == start {
                    return Some(chain);
                }
                if seen.insert(blocker.owner) {
                    chains.push((blocker.owner, chain.clone()));
                }
            }
        }
        None
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.locks.0.lock().release(&self.name, self.ticket);
    }
}

impl Locks {
    /// Queues a claim on the lock called `name`, and returns it with the channel that says when it is granted.
    ///
    /// If the wait could never end, the error lists the locks that form the cycle.
    pub(crate) fn claim(
        self: &Arc<Self>,
        request: LockRequest,
        counted: Counted,
    ) -> Result<(Claim, oneshot::Receiver<()>), Vec<Arc<str>>> {
        let LockRequest { name, owner, is_exclusive, may_hold_others } = request;
        let mut table = self.0.lock();
        let (ticket, granted) = table.enqueue(&name, owner, is_exclusive);
        // Nobody can be waiting for an operation that holds nothing.
        if may_hold_others && let Some(mut cycle) = table.cycle(owner) {
            table.release(&name, ticket);
            cycle.sort();
            return Err(cycle);
        }
        Ok((Claim { locks: self.clone(), name, ticket, _counted: counted }, granted))
    }
}

/// What an operation asks for when it claims a lock.
pub(crate) struct LockRequest {
    pub(crate) name: Arc<str>,
    pub(crate) owner: OperationId,
    pub(crate) is_exclusive: bool,
    /// Whether the operation may hold other locks already.
    pub(crate) may_hold_others: bool,
}
