//! Host work that goes on while the guest runs, such as its `wasi:http` requests.
//!
//! The work runs in the operation's own Tokio task. A spawned task would end only some time after the
//! operation, and could send something in between that nobody would record.

use std::convert::Infallible;
use std::future::pending;

use futures::channel::mpsc::{self, UnboundedSender};
use futures::future::{BoxFuture, RemoteHandle};
use futures::{FutureExt, StreamExt};

/// The queue to which one operation adds its background tasks.
pub(crate) struct BackgroundTasks(UnboundedSender<BoxFuture<'static, ()>>);

impl BackgroundTasks {
    /// Returns the queue, and the future that runs its tasks. Dropping that future drops all the tasks.
    pub(crate) fn new() -> (Self, impl Future<Output = Infallible>) {
        let (sender, receiver) = mpsc::unbounded();
        let run_tasks = receiver.for_each_concurrent(None, |task| task);
        (Self(sender), run_tasks.then(|()| pending()))
    }

    /// Starts `work` when the guest next waits or yields. Dropping the handle drops the work.
    pub(super) fn start<T: Send>(&self, work: impl Future<Output = T> + Send + 'static) -> RemoteHandle<T> {
        let (task, handle) = work.remote_handle();
        // Sending cannot fail: the queue closes only once the operation has ended.
        let _ = self.0.unbounded_send(task.boxed());
        handle
    }
}
