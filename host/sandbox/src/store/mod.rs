//! The host's state for one instance, and the caps on what that instance can take.

mod background_tasks;
mod output;
mod wasi_http;

use std::sync::Arc;

use bulkhead_model::codes;
use bulkhead_provider::policy::Limit;
use bulkhead_provider::{Object, Stage};
use wasmtime::component::{Resource, ResourceTable};
use wasmtime::{Engine, ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

pub(crate) use self::background_tasks::BackgroundTasks;
use self::output::Output;
pub(crate) use self::wasi_http::RequestSender;
use self::wasi_http::WasiHttp;
use crate::activity::Activity;
use crate::bindings::types;
use crate::error::{Fault, HostError};
use crate::gauge::Gauge;
use crate::operation::{Operation, Report};
use crate::scope::Scope;

/// Room for the other arguments beside one value of the largest size.
const ARGUMENT_SLACK: u64 = 256 << 10;
/// Making random bytes cannot be interrupted, so one request for them is kept short.
pub(crate) const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// Each memory reserves gigabytes of address space, however small it is.
const MAX_MEMORIES: usize = 8;
const MAX_INSTANCES: usize = 256;
const MAX_ERRORS: usize = 16;

/// The data of one store. Dropping it frees every lock, socket and handle of the guest.
pub(crate) struct StoreData {
    pub(crate) operation: Operation,
    pub(crate) activity: Arc<Activity>,
    pub(crate) background_tasks: BackgroundTasks,
    pub(crate) table: ResourceTable,
    pub(crate) output: Output,
    pub(crate) sockets: Gauge,
    pub(crate) checkpoint: Option<(Stage, Object)>,
    /// What all checkpoints so far have cost.
    pub(crate) checkpointed: u64,
    /// Why the update that is being planned throws data away, if the provider has said that it does.
    pub(crate) discards_data: Option<String>,
    errors: Vec<HostError>,
    wasi: WasiCtx,
    pub(crate) wasi_http: WasiHttp,
    pub(crate) memory: u64,
}

impl StoreData {
    pub(crate) fn store(
        engine: &Engine,
        operation: Operation,
        activity: Arc<Activity>,
        background_tasks: BackgroundTasks,
    ) -> Store<Self> {
        let limits = operation.scope.grants().limits;
        let output = Output::new(limits.log);
        // No directory, variable or argument is granted unless it is named here.
        let wasi = WasiCtx::builder()
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .stdout(output.clone())
            .stderr(output.clone())
            .max_random_size(MAX_RANDOM_BYTES)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles as usize);
        let (sockets, checkpoint, checkpointed, errors, wasi_http, memory) = Default::default();

        let guest = Self {
            operation,
            activity,
            background_tasks,
            table,
            output,
            sockets,
            checkpoint,
            checkpointed,
            discards_data: None,
            errors,
            wasi,
            wasi_http,
            memory,
        };
        let mut store = Store::new(engine, guest);
        store.limiter(|guest| guest);
        store.set_hostcall_fuel(limits.value.saturating_add(ARGUMENT_SLACK) as usize);
        // The table holds only the handles that the host made. A guest can make its own too.
        store.set_max_component_handles(limits.handles as usize);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| {
            store.data().activity.yielding();
            // Only Tokio's own yield lets its timers and signals run too.
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }

    pub(crate) fn finish(self) -> Report {
        let printed = self.output.printed();
        let Self { operation, activity, checkpoint, discards_data, errors, wasi_http, .. } = self;
        if !printed.is_empty() {
            tracing::debug!(target: "bulkhead::guest", "{}", operation.for_log(&printed));
        }
        Report {
            operation,
            checkpoint,
            discards_data,
            has_written: activity.has_written(),
            errors,
            untold: wasi_http.last_failure,
            printed,
        }
    }

    pub(crate) fn scope(&self) -> &Arc<Scope> {
        &self.operation.scope
    }

    /// Ends the guest if the run has been interrupted. Whatever starts something calls this first.
    pub(crate) fn may_start(&self) -> wasmtime::Result<()> {
        if self.scope().plugin.host.interrupt.is_stopped() { Err(Fault::Cancelled.into()) } else { Ok(()) }
    }

    /// Hands the result of a host call to the guest, and remembers a failure for the report.
    pub(crate) fn answer<T>(&mut self, result: Result<T, HostError>) -> wasmtime::Result<Result<T, types::Error>> {
        Ok(result.map_err(|error| self.failed(error)))
    }

    pub(crate) fn failed(&mut self, error: HostError) -> types::Error {
        tracing::debug!(code = error.code, "{}", self.operation.for_log(&error.message));
        if !self.errors.contains(&error) {
            // Denials stay, so that a guest cannot bury one under other failures.
            let expendable = self.errors.iter().position(|error| error.code != codes::DENIED);
            if self.errors.len() == MAX_ERRORS {
                self.errors.remove(expendable.unwrap_or(MAX_ERRORS - 1));
            }
            self.errors.push(error.clone());
        }
        types::Error { code: error.code.to_owned(), message: error.message }
    }

    pub(crate) fn discard<T: 'static>(&mut self, resource: Resource<T>) -> wasmtime::Result<()> {
        self.table.delete(resource)?;
        Ok(())
    }

    /// Memories and tables all draw on one allowance. Going past it ends the guest, because few
    /// languages survive a failed allocation, and none would name the limit.
    fn allocate(&mut self, bytes: usize, fits_maximum: bool) -> wasmtime::Result<bool> {
        let total = self.memory.saturating_add(bytes as u64);
        if total > self.scope().grants().limits.memory {
            return Err(Fault::Exceeded(Limit::Memory, "the provider's memory").into());
        }
        if fits_maximum {
            self.memory = total;
        }
        Ok(fits_maximum)
    }
}

impl ResourceLimiter for StoreData {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.allocate(desired.saturating_sub(current), maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        let bytes = desired.saturating_sub(current).saturating_mul(size_of::<usize>());
        self.allocate(bytes, maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_INSTANCES
    }
}

impl WasiView for StoreData {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}
