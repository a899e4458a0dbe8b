//! Fair shared and exclusive locks that refuse to deadlock.
//!
//! A lock is a queue of requests, and a request is granted once no earlier one conflicts with it. A request stays in
//! the queue for as long as its operation waits for the lock or holds it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::gauge::GaugeGuard;

type OperationId = u64;
/// The number that identifies a request. Tickets rise, so each queue is sorted by them.
type Ticket = u64;

/// The locks of one provider.
#[derive(Default)]
pub(crate) struct Locks(Mutex<LockTable>);

/// An operation's request for a lock.
pub(crate) struct LockRequest {
    pub(crate) name: Arc<str>,
    pub(crate) owner: OperationId,
    pub(crate) is_exclusive: bool,
    /// Whether the operation may hold other locks already.
    pub(crate) may_hold_others: bool,
}

/// The `lock.guard` resource: a place in a lock's queue. Dropping it releases the lock, or gives up the wait for it.
pub struct LockGuard {
    locks: Arc<Locks>,
    name: Arc<str>,
    ticket: Ticket,
    _gauge_guard: GaugeGuard,
}

#[derive(Default)]
struct LockTable {
    /// The queue of each lock, by the lock's name.
    queues: HashMap<Arc<str>, Vec<QueueEntry>>,
    /// The one request that each waiting operation has outstanding.
    waiting: HashMap<OperationId, (Arc<str>, Ticket)>,
    next_ticket: Ticket,
}

struct QueueEntry {
    ticket: Ticket,
    owner: OperationId,
    is_exclusive: bool,
    /// The channel that tells the owner when it has the lock. It is `None` once the request has been granted.
    notify_granted: Option<oneshot::Sender<()>>,
}

impl Locks {
    /// Queues a request, and returns its guard with the channel that says when the lock is granted.
    ///
    /// If the wait could never end, the error lists the locks that form the cycle.
    pub(crate) fn request(
        self: &Arc<Self>,
        request: LockRequest,
        gauge_guard: GaugeGuard,
    ) -> Result<(LockGuard, oneshot::Receiver<()>), Vec<Arc<str>>> {
        let LockRequest { name, owner, is_exclusive, may_hold_others } = request;
        let mut table = self.0.lock();
        let (ticket, granted) = table.enqueue(&name, owner, is_exclusive);
        // Nobody can be waiting for an operation that holds nothing.
        if may_hold_others && let Some(mut cycle) = table.find_cycle(owner) {
            table.release(&name, ticket);
            cycle.sort();
            return Err(cycle);
        }
        Ok((LockGuard { locks: self.clone(), name, ticket, _gauge_guard: gauge_guard }, granted))
    }
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        self.locks.0.lock().release(&self.name, self.ticket);
    }
}

impl LockTable {
    fn enqueue(&mut self, name: &Arc<str>, owner: OperationId, is_exclusive: bool) -> (Ticket, oneshot::Receiver<()>) {
        let ticket = self.next_ticket;
        self.next_ticket += 1;
        let (sender, granted) = oneshot::channel();
        let entry = QueueEntry { ticket, owner, is_exclusive, notify_granted: Some(sender) };
        self.queues.entry(name.clone()).or_default().push(entry);
        self.waiting.insert(owner, (name.clone(), ticket));
        self.grant_next(name);
        (ticket, granted)
    }

    fn release(&mut self, name: &str, ticket: Ticket) {
        let Some(queue) = self.queues.get_mut(name) else { return };
        let Ok(position) = queue.binary_search_by_key(&ticket, |entry| entry.ticket) else { return };
        let entry = queue.remove(position);
        if queue.is_empty() {
            self.queues.remove(name);
        }
        if entry.notify_granted.is_some() {
            self.waiting.remove(&entry.owner);
        }
        self.grant_next(name);
    }

    /// Grants the lock to the head of its queue: either one exclusive request, or all shared requests before the first
    /// exclusive request.
    fn grant_next(&mut self, name: &str) {
        let Some(queue) = self.queues.get_mut(name) else { return };
        let leading_shared = queue.iter().take_while(|entry| !entry.is_exclusive).count();
        for entry in queue.iter_mut().take(leading_shared.max(1)) {
            if let Some(sender) = entry.notify_granted.take() {
                self.waiting.remove(&entry.owner);
                let _ = sender.send(());
            }
        }
    }

    /// Returns the names of the locks along a chain of waits that leads from `start` back to itself, if there is one.
    fn find_cycle(&self, start: OperationId) -> Option<Vec<Arc<str>>> {
        let mut visited = HashSet::new();
        // Each operation that is still to be visited comes with the chain of locks that leads to it.
        let mut to_visit = vec![(start, Vec::new())];
        while let Some((operation, mut chain)) = to_visit.pop() {
            let Some((name, ticket)) = self.waiting.get(&operation) else { continue };
            let queue = self.queues.get(name)?;
            let position = queue.partition_point(|entry| entry.ticket < *ticket);
            let Some(request) = queue.get(position) else { continue };
            if chain.last() != Some(name) {
                chain.push(name.clone());
            }
            let blockers = queue[..position].iter().filter(|earlier| earlier.is_exclusive || request.is_exclusive);
            for blocker in blockers {
                if blocker.owner == start {
                    return Some(chain);
                }
                if visited.insert(blocker.owner) {
                    to_visit.push((blocker.owner, chain.clone()));
                }
            }
        }
        None
    }
}
