//! Runs one call in a fresh instance, raced against its deadline and the interrupt.

mod activity;
mod background_tasks;
mod failure;
mod guest;
mod report;
mod tap;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::{Duration, Instant};

pub(crate) use activity::{Activities, Activity};
use background_tasks::BackgroundTasks;
use bulkhead_model::{Diagnostic, Value};
use bulkhead_provider::{Call, Interrupt, Measurement};
pub(crate) use failure::Fault;
use futures::future::BoxFuture;
pub(crate) use guest::Guest;
pub(crate) use report::Report;
pub(crate) use tap::Tap;
pub use tap::{HostCall, Verdict};
use tracing::Instrument;
use wasmtime::Store;

use crate::bindings::resources;
use crate::provider::{Codec, Rehearsal};
use crate::redact::Secrets;
use crate::scope::Scope;

/// How long a write that is on the wire may still take after an interrupt.
const GRACE: Duration = Duration::from_secs(5);

/// One call to a provider, before it runs.
pub(crate) struct Operation {
    pub(crate) scope: Arc<Scope>,
    pub(crate) call: Call,
    /// The export's name.
    pub(crate) name: &'static str,
    /// The deadline that the resource asks for. It can only shorten the policy's.
    pub(crate) timeout: Option<Duration>,
    /// The values that the guest is given, whose sensitive parts must not be printed.
    pub(crate) inputs: Vec<Value>,
    /// Those parts, gathered when something is first printed.
    pub(crate) secrets: OnceLock<Secrets>,
    /// Set for create, update and delete: how to read the objects in their checkpoints.
    pub(crate) write: Option<Codec>,
    /// Set for a create that is run only as far as its first change.
    pub(crate) rehearsal: Option<Arc<Rehearsal>>,
}

impl Operation {
    pub(crate) fn new(scope: &Arc<Scope>, call: &Call, name: &'static str, inputs: &[&Value]) -> Self {
        let inputs = inputs.iter().copied().cloned().collect();
        Self {
            scope: scope.clone(),
            call: call.clone(),
            name,
            timeout: None,
            inputs,
            secrets: OnceLock::new(),
            write: None,
            rehearsal: None,
        }
    }

    /// Instantiates the provider, lets `invoke` call one export, and drops the instance.
    pub(crate) async fn run<T, F>(self, invoke: F) -> (Result<T, Diagnostic>, Report)
    where
        F: for<'a> FnOnce(&'a resources::Guest, &'a mut Store<Guest>) -> BoxFuture<'a, wasmtime::Result<T>>,
    {
        let (plugin, started) = (self.scope.plugin.clone(), Instant::now());
        let span = tracing::info_span!("operation", name = self.name, subject = %self.call.subject);
        let activity = plugin.host.activities.begin(&self);
        let _ticking = plugin.host.runtime.ticking();
        let (background_tasks, running_tasks) = BackgroundTasks::new();
        let (code, turn) = plugin.code.place();
        tracing::trace!(parent: &span, pooled = turn.is_some(), instances = plugin.host.activities.len(), "instantiating");
        let mut store = Guest::store(code.engine(), self, activity.clone(), background_tasks);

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

    /// The deadline in force, and the policy's key for it unless the resource set a shorter one.
    fn time_limit(&self) -> (Duration, Option<&'static str>) {
        let limits = &self.scope.grants().limits;
        let (limit, key) = match self.write {
            Some(_) if self.rehearsal.is_none() => (limits.write_timeout, "write_timeout"),
            _ => (limits.read_timeout, "read_timeout"),
        };
        self.timeout.filter(|timeout| *timeout < limit).map_or((limit, Some(key)), |timeout| (timeout, None))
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
