//! The `lock` interface: fair shared and exclusive locks that refuse to deadlock.
//!
//! A lock is a queue of claims, and a claim is granted once no earlier one conflicts with it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use wasmtime::component::Resource;

use super::{HostError, short};
use crate::bindings::{lock as wit, types};
use crate::operation::Guest;
use crate::sandbox::Counted;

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

impl wit::Host for Guest {
    async fn acquire(
        &mut self,
        name: String,
        mode: wit::Mode,
    ) -> wasmtime::Result<Result<Resource<Claim>, types::Error>> {
        self.may_start()?;
        let name: Arc<str> = short("a lock name", name)?.into();
        let (plugin, owner) = (self.scope().plugin.clone(), self.activity.id);
        // Nobody can be waiting for an operation that holds nothing.
        let may_hold_locks = !self.table.is_empty();
        let (ticket, granted, cycle) = {
            let mut table = plugin.locks.0.lock();
            let (ticket, granted) = table.enqueue(&name, owner, mode == wit::Mode::Exclusive);
            let cycle = may_hold_locks.then(|| table.cycle(owner)).flatten();
            if cycle.is_some() {
                table.release(&name, ticket);
            }
            (ticket, granted, cycle)
        };
        if let Some(mut names) = cycle {
            names.sort();
            let message = format!("waiting for the lock {name:?} would never end: the locks {names:?} form a cycle");
            return self.answer(Err(HostError::new("deadlock", message)));
        }
        let what = self.operation.clean(&format!("the lock {name:?}"));
        let claim = Claim { locks: plugin.locks.clone(), name, ticket, _counted: plugin.host.locks.count() };
        let gone = |_| HostError::new("io", "the wait for the lock was given up");
        let wait = async { self.activity.wait(what, granted).await.map_err(gone) };
        let (target, gist) = (|| claim.name.to_string(), |(): &()| "held".into());
        match self.operation.tapped(&self.activity, ("lock.acquire", false), target, wait, gist).await {
            Ok(()) => Ok(Ok(self.table.push(claim)?)),
            Err(error) => self.answer(Err(error)),
        }
    }
}

impl wit::HostGuard for Guest {
    fn release(&mut self, guard: Resource<Claim>) -> wasmtime::Result<()> {
        self.discard(guard)
    }

    fn drop(&mut self, this: Resource<Claim>) -> wasmtime::Result<()> {
        self.discard(this)
    }
}
