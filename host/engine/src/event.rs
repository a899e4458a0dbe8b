//! What the engine says about its progress while it works.

use std::time::Duration;

use bulkhead_model::InstanceAddr;

/// Something that has just happened.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A provider is about to be loaded, which takes a while unless it is in the cache.
    Compiling {
        /// Its type name.
        provider: &'a str,
    },
    /// The state lock is held by somebody else, and the engine will wait.
    WaitingForLock {
        /// Who that is, and since when.
        holder: &'a str,
    },
    /// More work has become known: as each block expands in a plan, and at the start of an apply.
    Queued {
        /// How many more times [`Event::Started`] is to be expected.
        count: usize,
    },
    /// Work on one instance has begun.
    Started {
        /// The instance.
        addr: &'a InstanceAddr,
        /// What is being done to it.
        work: OperationKind,
        /// The `id` of the object that is to be updated or deleted, unless that is sensitive.
        id: Option<&'a str>,
    },
    /// It has succeeded.
    Finished {
        /// The instance.
        addr: &'a InstanceAddr,
        /// What was done to it.
        work: OperationKind,
        /// How long that took.
        elapsed: Duration,
        /// The object's `id`, if it has one that is not sensitive.
        id: Option<&'a str>,
    },
    /// It has failed, or was interrupted.
    Failed {
        /// The instance.
        addr: &'a InstanceAddr,
        /// What was being done to it.
        work: OperationKind,
        /// For how long.
        elapsed: Duration,
    },
}

/// What can be done to one instance. A replacement is a delete and then a create.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OperationKind {
    /// Refreshing and planning it, or reading a data source while planning.
    Plan,
    /// Reading a data source that had to wait for the apply.
    Read,
    /// Creating its object.
    Create,
    /// Updating its object.
    Update,
    /// Deleting its object.
    Delete,
    /// Finding an object that exists already.
    Import,
}
