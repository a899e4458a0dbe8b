//! A *worker* is an instance of a Go provider. It serves many operations, one at a time, and does not run between them.
//!
//! A Go provider logs in when it is configured, so a new instance for each operation would log in for each resource.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;

use bulkhead_model::Diagnostic;
use bulkhead_protocol::client::{Method, Version};
use bulkhead_provider::Interrupt;
use tracing::Instrument;
use wasmtime::Store;

use super::call::{GRACE_PERIOD, poll_guest};
use super::measured::MeasuredOperation;
use super::{CompiledGoProvider, Runtime, failure};
use crate::activity::Activity;
use crate::bindings::go::GoProvider;
use crate::error::Fault;
use crate::operation::{Operation, Report};
use crate::store::{BackgroundTasks, StoreData};

/// An instance of a Go provider whose `main` is ready to serve.
pub(crate) struct Worker {
    runtime: &'static Runtime,
    store: Store<StoreData>,
    instance: GoProvider,
    version: Version,
    /// The size of the memory at which the worker is retired, before a leak can fail an operation.
    max_bytes: u64,
    /// Whether the worker is in a state in which it can serve another operation.
    is_reusable: bool,
}

impl Worker {
    /// Instantiates a provider with these environment variables.
    pub(crate) async fn start(
        compiled: &CompiledGoProvider,
        operation: Operation,
        env: &[(String, String)],
    ) -> (Result<Self, Diagnostic>, Report) {
        let scope = operation.scope().clone();
        let limits = &scope.grants().limits;
        let measured = MeasuredOperation::begin(compiled.runtime, &operation);
        let (tasks, run_tasks) = BackgroundTasks::new();
        let run_tasks = pin!(run_tasks);
        let activity = measured.activity();
        let mut store = StoreData::new_go_store(compiled.linked.engine(), operation, activity.clone(), tasks, env);

        let run_guest = async {
            store.set_fuel(limits.fuel)?;
            let instance = compiled.linked.instantiate_async(&mut store).await?;
            let number = instance.bulkhead_go_plugin().call_start(&mut store).await?;
            let version =
                Version::from_number(number).ok_or_else(|| wasmtime::format_err!("it serves protocol {number}"));
            Ok((instance, version?))
        };
        let work = supervise(run_guest, run_tasks, activity, scope.host().interrupt());
        let (result, _) = work.instrument(measured.span().clone()).await;
        let (result, report) = measured.finish(&mut store, result, failure::explain_go);
        let max_bytes = store.data().allocated_bytes().midpoint(limits.memory);
        let runtime = compiled.runtime;
        let worker =
            result.map(|(instance, version)| Self { runtime, store, instance, version, max_bytes, is_reusable: true });
        (worker, report)
    }

    pub(crate) fn version(&self) -> Version {
        self.version
    }

    /// Returns whether the last call ended normally, and has left enough memory for another.
    pub(crate) fn is_reusable(&self) -> bool {
        self.is_reusable && self.store.data().allocated_bytes() <= self.max_bytes
    }

    /// Calls a method with an encoded `request`, and returns the encoded response. `advice` is shown if that is slow.
    pub(crate) async fn call(
        &mut self,
        operation: Operation,
        method: Method,
        request: &[u8],
        advice: Option<&'static str>,
    ) -> (Result<Vec<u8>, Diagnostic>, Report) {
        // This stays false if the caller drops this future.
        self.is_reusable = false;
        let scope = operation.scope().clone();
        let measured = MeasuredOperation::begin(self.runtime, &operation);
        let (tasks, run_tasks) = BackgroundTasks::new();
        // The tasks must outlive the guest, since their handles are looked at when the operation ends.
        let run_tasks = pin!(run_tasks);
        let activity = measured.activity();
        activity.set_advice(advice);
        self.store.data_mut().begin_operation(operation, activity.clone(), tasks);

        let run_guest = async {
            self.store.set_fuel(scope.grants().limits.fuel)?;
            self.store.set_epoch_deadline(1);
            self.instance.bulkhead_go_plugin().call_call(&mut self.store, &method.name(self.version), request).await
        };
        let work = supervise(run_guest, run_tasks, activity, scope.host().interrupt());
        let (result, stop_cause) = work.instrument(measured.span().clone()).await;
        self.is_reusable = result.is_ok() && stop_cause.is_none();
        let (result, mut report) = measured.finish(&mut self.store, result, failure::explain_go);
        if self.store.data().go.has_stopped {
            report.stop_reason = stop_cause.map(|fault| failure::explain(&fault.into(), &report));
        }
        let refused =
            |message: String| Diagnostic::error(report.operation.sanitize(&format!("the provider failed: {message}")));
        (result.and_then(|answer| answer.map_err(refused)), report)
    }
}

/// Runs a guest until it returns, its deadline passes or the run is interrupted.
///
/// A guest that has changed something is then asked to stop, and gets a little longer. It has no checkpoints, so only
/// its answer can tell the id of a new object. The second result is the reason for that request.
async fn supervise<T>(
    run_guest: impl Future<Output = wasmtime::Result<T>>,
    run_tasks: impl Future<Output = Infallible>,
    activity: &Activity,
    interrupt: &Interrupt,
) -> (wasmtime::Result<T>, Option<Fault>) {
    let mut work = pin!(async {
        tokio::select! {
            biased;
            never = run_tasks => match never {},
            result = run_guest => result,
        }
    });
    let mut work = poll_fn(|context| poll_guest(work.as_mut(), activity, context));
    let fault = tokio::select! {
        biased;
        () = interrupt.stopped() => Fault::Cancelled,
        () = activity.deadline_passed() => Fault::Deadline(activity.describe()),
        result = &mut work => return (result, None),
    };
    if activity.has_written() {
        activity.request_stop();
        tokio::select! {
            biased;
            () = interrupt.aborted() => {}
            () = tokio::time::sleep(GRACE_PERIOD) => {}
            result = work => {
                if result.is_ok() {
                    return (result, Some(fault));
                }
            }
        }
    }
    (Err(fault.into()), None)
}
