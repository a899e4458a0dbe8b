//! Runs one operation in a fresh instance, raced against its deadline and the interrupt.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bulkhead_provider::Interrupt;
use futures::future::BoxFuture;
use tracing::Instrument;
use wasmtime::Store;

use super::measured::MeasuredOperation;
use super::{CompiledProvider, failure};
use crate::activity::Activity;
use crate::bindings::resources;
use crate::error::Fault;
use crate::operation::{Operation, Report};
use crate::store::{BackgroundTasks, StoreData};

/// The time that a write in flight may still take after an interrupt.
pub(super) const GRACE_PERIOD: Duration = Duration::from_secs(5);

impl CompiledProvider {
    /// Instantiates the provider, lets `invoke` call one export, and drops the instance.
    ///
    /// The result is the guest's answer, or the reason why it gave none. There is a report either way.
    pub(crate) async fn run<T, F>(&self, operation: Operation, invoke: F) -> (Result<T, Diagnostic>, Report)
    where
        F: for<'a> FnOnce(&'a resources::Guest, &'a mut Store<StoreData>) -> BoxFuture<'a, wasmtime::Result<T>>,
    {
        let provider = operation.scope().provider().clone();
        let host = provider.host();
        let grants = provider.grants();
        let measured = MeasuredOperation::begin(self.runtime(), &operation);
        let span = measured.span();
        let activity = measured.activity();
        let (background_tasks, run_background_tasks) = BackgroundTasks::new();
        // The permit is declared before the store, so that it is dropped after it.
        let (instance_pre, pool_permit) = self.choose_engine();
        let pooled = pool_permit.is_some();
        tracing::trace!(parent: span, pooled, instances = host.activities().len(), "instantiating");
        let mut store = StoreData::new_store(instance_pre.engine(), operation, activity.clone(), background_tasks);

        let run_guest = async {
            store.set_fuel(grants.limits.fuel)?;
            let instance = instance_pre.instantiate_async(&mut store).await?;
            invoke(instance.bulkhead_provider_resources(), &mut store).await
        };
        // Background tasks are polled first, so that a guest gets a response in the same poll in which it arrives.
        let work = async {
            tokio::select! {
                biased;
                never = run_background_tasks => match never {},
                result = run_guest => result,
            }
        };
        let result = supervise(pin!(work), activity, host.interrupt()).instrument(span.clone()).await;
        measured.finish(&mut store, result, failure::explain)
    }
}

/// Polls a guest's `work` once, and ends it if the tap has cancelled its operation.
pub(super) fn poll_guest<T>(
    work: Pin<&mut impl Future<Output = wasmtime::Result<T>>>,
    activity: &Activity,
    context: &mut Context,
) -> Poll<wasmtime::Result<T>> {
    match activity.track_poll(|| work.poll(context)) {
        Poll::Pending if activity.is_cancelled() => Poll::Ready(Err(Fault::Cancelled.into())),
        poll => poll,
    }
}

/// Polls `work` until it ends, its deadline passes or the run is interrupted.
///
/// Epochs make a computing guest yield to this function, and a waiting guest is pending anyway. So in either state,
/// returning from here is what ends the guest.
async fn supervise<T>(
    mut work: Pin<&mut impl Future<Output = wasmtime::Result<T>>>,
    activity: &Activity,
    interrupt: &Interrupt,
) -> wasmtime::Result<T> {
    let mut poll_work = |context: &mut Context| poll_guest(work.as_mut(), activity, context);
    tokio::select! {
        biased;
        () = interrupt.stopped() => {}
        () = activity.deadline_passed() => return Err(Fault::Deadline(activity.describe()).into()),
        result = poll_fn(&mut poll_work) => return result,
    }

    // The run has been interrupted. A guest that has written may wait for the answer to its write and report it.
    // Any other wait ends it.
    if !activity.has_written() {
        return Err(Fault::Cancelled.into());
    }
    let finish_write = poll_fn(|context| match poll_work(context) {
        Poll::Pending if !activity.may_continue_after_interrupt() => Poll::Ready(Err(Fault::Cancelled.into())),
        poll => poll,
    });
    tokio::select! {
        biased;
        () = interrupt.aborted() => Err(Fault::Cancelled.into()),
        () = tokio::time::sleep(GRACE_PERIOD) => Err(Fault::Cancelled.into()),
        result = finish_write => result,
    }
}
