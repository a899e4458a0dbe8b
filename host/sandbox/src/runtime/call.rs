//! Runs one operation in a fresh instance, raced against its deadline and the interrupt.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::{Duration, Instant};

use bulkhead_model::Diagnostic;
use bulkhead_provider::{Interrupt, Measurement};
use futures::future::BoxFuture;
use tracing::Instrument;
use wasmtime::Store;

use super::failure;
use crate::activity::Activity;
use crate::bindings::resources;
use crate::error::Fault;
use crate::operation::{Operation, Report};
use crate::runtime::Compiled;
use crate::store::{BackgroundTasks, StoreData};

/// How long a write that is on the wire may still take after an interrupt.
const GRACE: Duration = Duration::from_secs(5);

impl Compiled {
    /// Instantiates the provider, lets `invoke` call one export, and drops the instance.
    pub(crate) async fn run<T, F>(&self, operation: Operation, invoke: F) -> (Result<T, Diagnostic>, Report)
    where
        F: for<'a> FnOnce(&'a resources::Guest, &'a mut Store<StoreData>) -> BoxFuture<'a, wasmtime::Result<T>>,
    {
        let (plugin, started) = (operation.scope.plugin.clone(), Instant::now());
        let span = tracing::info_span!("operation", name = operation.name, subject = %operation.call.subject);
        let activity = plugin.host.activities.begin(
            &operation.call,
            operation.name,
            operation.write.is_some(),
            operation.time_limit().0,
        );
        let _ticking = self.runtime.ticking();
        let (background_tasks, running_tasks) = BackgroundTasks::new();
        let (code, turn) = self.place();
        tracing::trace!(parent: &span, pooled = turn.is_some(), instances = plugin.host.activities.len(), "instantiating");
        let mut store = StoreData::store(code.engine(), operation, activity.clone(), background_tasks);

        let guest = async {
            store.set_fuel(plugin.grants.limits.fuel)?;
            let instance = code.instantiate_async(&mut store).await?;
            invoke(instance.bulkhead_provider_resources(), &mut store).await
        };
        // Background tasks go first, so that a guest hears an answer in the turn in which it comes.
        let work = async {
            tokio::select! {
                biased;
                never = running_tasks => match never {},
                result = guest => result,
            }
        };
        let ended = supervise(pin!(work), &activity, &plugin.host.interrupt).instrument(span.clone()).await;

        let _entered = span.enter();
        let (fuel_left, memory) = (store.get_fuel().unwrap_or_default(), store.data().memory);
        let report = store.into_data().finish();
        let ended = ended.map_err(|error| failure::explain(&error, &report));
        if let Some(meter) = &plugin.host.meter {
            let mut measurement = Measurement::new(&plugin.grants.name, report.operation.name, started.elapsed());
            measurement.fuel = plugin.grants.limits.fuel.saturating_sub(fuel_left);
            measurement.memory = memory;
            measurement.fault = ended.as_ref().err().map(|error| error.code.unwrap_or("refused"));
            measurement.refusals = report.errors.iter().map(|error| error.code).collect();
            meter(&measurement);
        }
        (ended, report)
    }
}

/// Epochs make a computing guest yield to this function, and a waiting one is pending anyway. So
/// in either state, returning from here is what ends it.
async fn supervise<T>(
    mut work: Pin<&mut impl Future<Output = wasmtime::Result<T>>>,
    activity: &Activity,
    interrupt: &Interrupt,
) -> wasmtime::Result<T> {
    let mut advance = |cx: &mut std::task::Context| match activity.poll(|| work.as_mut().poll(cx)) {
        Poll::Pending if activity.is_cut() => Poll::Ready(Err(Fault::Cancelled.into())),
        poll => poll,
    };
    tokio::select! {
        biased;
        () = interrupt.stopped() => {}
        () = activity.deadline_passed() => return Err(Fault::Deadline(activity.doing()).into()),
        result = poll_fn(&mut advance) => return result,
    }
    if !activity.has_written() {
        return Err(Fault::Cancelled.into());
    }
    // The guest may hear the answer to its write and report it. Any other wait ends it.
    let finish = poll_fn(|cx| match advance(cx) {
        Poll::Pending if !activity.deserves_grace() => Poll::Ready(Err(Fault::Cancelled.into())),
        poll => poll,
    });
    tokio::select! {
        biased;
        () = interrupt.aborted() => Err(Fault::Cancelled.into()),
        () = tokio::time::sleep(GRACE) => Err(Fault::Cancelled.into()),
        result = finish => result,
    }
}
