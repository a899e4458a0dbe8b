//! What every operation has around it while it runs: an entry in the list of activities, a span and a measurement.

use std::sync::Arc;
use std::time::Instant;

use bulkhead_model::Diagnostic;
use bulkhead_provider::Measurement;
use tracing::Span;
use wasmtime::Store;

use super::engine::{ClockGuard, Runtime};
use super::failure;
use crate::activity::{Activity, RegisteredActivity};
use crate::operation::{Operation, Report};
use crate::store::StoreData;

/// An operation that is under way.
pub(super) struct MeasuredOperation {
    started: Instant,
    span: Span,
    activity: RegisteredActivity,
    _clock_guard: ClockGuard,
}

impl MeasuredOperation {
    /// Starts the deadline of `operation`, and the clock that makes its guest yield.
    pub(super) fn begin(runtime: &Runtime, operation: &Operation) -> Self {
        let kind = operation.kind();
        let activities = operation.scope().host().activities();
        Self {
            started: Instant::now(),
            span: tracing::info_span!("operation", name = kind.as_str(), subject = %operation.call().subject),
            activity: activities.register(
                operation.call(),
                kind,
                operation.is_write(),
                operation.time_limit().duration,
            ),
            _clock_guard: runtime.keep_clock_running(),
        }
    }

    pub(super) fn span(&self) -> &Span {
        &self.span
    }

    pub(super) fn activity(&self) -> &Arc<Activity> {
        &self.activity
    }

    /// Ends the operation in `store`, explains its failure if it has one, and tells the meter.
    pub(super) fn finish<T>(
        &self,
        store: &mut Store<StoreData>,
        result: wasmtime::Result<T>,
        explain: failure::Explain,
    ) -> (Result<T, Diagnostic>, Report) {
        let _entered = self.span.enter();
        let report = store.data_mut().end_operation();
        let result = result.map_err(|error| explain(&error, &report));
        let operation = &report.operation;
        if let Some(meter) = operation.scope().host().meter() {
            let grants = operation.grants();
            let mut measurement = Measurement::new(&grants.name, operation.kind().as_str(), self.started.elapsed());
            measurement.fuel = grants.limits.fuel.saturating_sub(store.get_fuel().unwrap_or_default());
            measurement.memory = store.data().allocated_bytes();
            if let Err(error) = &result {
                measurement.fault = Some(error.code.unwrap_or("refused"));
            }
            measurement.refusals = report.host_errors.iter().map(|error| error.code).collect();
            meter(&measurement);
        }
        (result, report)
    }
}
