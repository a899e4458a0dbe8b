//! The progress that the engine reports while it works.

use std::time::Duration;

use bulkhead_model::InstanceAddr;

/// A report of progress, which the engine gives to its observer.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A provider is about to be loaded, which takes a while unless it is in the cache.
    Compiling {
        /// The provider's type name.
        provider: &'a str,
    },
    /// Another process holds the state lock, and the engine will wait for it.
    WaitingForLock {
        /// A description of who holds the lock, and since when.
        holder: &'a str,
    },
    /// More work has become known. This happens as each block expands in a plan, and at the start of an apply.
    Queued {
        /// The number of further [`Event::Started`] events to expect.
        count: usize,
    },
    /// An operation on one instance has begun.
    Started {
        /// The address of the instance.
        addr: &'a InstanceAddr,
        /// The kind of operation.
        work: OperationKind,
        /// The `id` of the object that is to be updated or deleted, unless that is sensitive.
        id: Option<&'a str>,
    },
    /// An operation on one instance has succeeded.
    Finished {
        /// The address of the instance.
        addr: &'a InstanceAddr,
        /// The kind of operation.
        work: OperationKind,
        /// The time that the operation took.
        elapsed: Duration,
        /// The object's `id`, if it has one that is not sensitive.
        id: Option<&'a str>,
    },
    /// An operation on one instance has failed, or was interrupted.
    Failed {
        /// The address of the instance.
        addr: &'a InstanceAddr,
        /// The kind of operation.
        work: OperationKind,
        /// The time for which the operation ran.
        elapsed: Duration,
    },
}

/// The kinds of operation on one instance. A replacement is two operations: a delete and a create.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OperationKind {
    /// Refreshes and plans a resource, or reads a data source during the plan.
    Plan,
    /// Reads a data source that had to wait for the apply.
    Read,
    /// Creates the instance's object.
    Create,
    /// Updates the instance's object.
    Update,
    /// Deletes the instance's object.
    Delete,
    /// Imports an object that already exists.
    Import,
}
