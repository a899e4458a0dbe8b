//! Host work that goes on beside a guest.
//!
//! It runs in the operation's own task. A task of its own would end only some time after the
//! operation, and could send something in between that nobody would record.

use std::convert::Infallible;
use std::future::pending;

use futures::channel::mpsc::{self, UnboundedSender};
use futures::future::{BoxFuture, RemoteHandle};
use futures::{FutureExt, StreamExt};

pub(crate) struct BackgroundTasks(UnboundedSender<BoxFuture<'static, ()>>);

impl BackgroundTasks {
    /// With the future that runs them. Dropping that drops them all.
    pub(crate) fn new() -> (Self, impl Future<Output = Infallible>) {
        let (sender, queue) = mpsc::unbounded();
        (Self(sender), queue.for_each_concurrent(None, |errand| errand).then(|()| pending()))
    }

    /// Starts `work` when the guest next waits or yields. Dropping the handle drops the work.
    pub(crate) fn start<T: Send>(&self, work: impl Future<Output = T> + Send + 'static) -> RemoteHandle<T> {
        let (errand, handle) = work.remote_handle();
        // The queue closes only once the guest has run for the last time.
        _ = self.0.unbounded_send(errand.boxed());
        handle
    }
}
