//! The host's state for one instance of a provider, and the caps on what that instance can take.

mod background_tasks;
mod checkpoints;
pub(crate) mod go;
mod output;
mod wasi_http;

use std::sync::Arc;

use bulkhead_model::codes;
use bulkhead_provider::policy::{Limit, Limits};
use futures::future::RemoteHandle;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime::{Engine, ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

pub(crate) use self::background_tasks::BackgroundTasks;
use self::checkpoints::Checkpoints;
use self::go::GoState;
use self::output::Output;
pub(crate) use self::wasi_http::RequestSender;
use self::wasi_http::WasiHttpState;
use crate::activity::Activity;
use crate::bindings::types;
use crate::error::{Fault, HostError};
use crate::gauge::{Gauge, GaugeGuard};
use crate::operation::{Operation, Report};
use crate::scope::ConfigScope;

/// The bytes that the arguments of a host call may take beyond one value of the largest size.
const EXTRA_ARGUMENT_BYTES: u64 = 256 << 10;
/// The number of random bytes that a guest may ask for at once. Generating them cannot be interrupted.
pub(crate) const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// The number of memories in one component. Each reserves gigabytes of address space, however small it is.
const MAX_MEMORIES: usize = 8;
/// The number of core instances in one component, and also the number of its tables.
const MAX_INSTANCES: usize = 256;
/// The number of failed host calls that are remembered for the report.
const MAX_HOST_ERRORS: usize = 16;

/// The result of a host call. The outer error ends the guest, and the inner one is returned to it.
pub(crate) type HostCallResult<T> = wasmtime::Result<Result<T, types::Error>>;

/// The data of one wasmtime [`Store`]. Dropping it frees every lock, socket and handle of the guest.
///
/// The modules under `capability` implement the guest's imports on this type. The fields that they can see are those
/// that they have to borrow separately from each other.
pub(crate) struct StoreData {
    pub(crate) operation: Operation,
    pub(crate) activity: Arc<Activity>,
    background_tasks: BackgroundTasks,
    /// The resources to which the guest holds handles.
    pub(crate) table: ResourceTable,
    output: Output,
    /// The TCP connections that the guest holds.
    sockets: Gauge,
    pub(crate) checkpoints: Checkpoints,
    /// The reason why the update that is being planned discards data, if the provider has said that it does.
    discards_data: Option<String>,
    host_errors: Vec<HostError>,
    wasi: WasiCtx,
    wasi_http: WasiHttpState,
    pub(crate) go: GoState,
    /// The total size of the guest's memories and tables.
    allocated_bytes: u64,
}

impl StoreData {
    /// Creates the store for one operation, with the limits of its provider.
    pub(crate) fn new_store(
        engine: &Engine,
        operation: Operation,
        activity: Arc<Activity>,
        background_tasks: BackgroundTasks,
    ) -> Store<Self> {
        let output = Output::new(operation.grants().limits.log);
        Self::new(operation, activity, background_tasks, output, WasiCtx::builder()).into_store(engine)
    }

    /// Creates the store of a Go provider's worker, which has these environment variables, for its first operation.
    pub(crate) fn new_go_store(
        engine: &Engine,
        operation: Operation,
        activity: Arc<Activity>,
        background_tasks: BackgroundTasks,
        env: &[(String, String)],
    ) -> Store<Self> {
        let grants = operation.grants();
        let output = Output::keeping_last(grants.limits.log);
        let mut wasi = WasiCtx::builder();
        wasi.arg(format!("terraform-provider-{}", grants.name)).envs(env);
        Self::new(operation, activity, background_tasks, output, wasi).into_store(engine)
    }

    fn into_store(self, engine: &Engine) -> Store<Self> {
        let limits = *self.limits();
        let mut store = Store::new(engine, self);
        store.limiter(|data| data);
        store.set_hostcall_fuel(limits.value.saturating_add(EXTRA_ARGUMENT_BYTES) as usize);
        // The resource table holds only the handles that the host made. A guest can make its own too.
        store.set_max_component_handles(limits.handles as usize);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| {
            store.data().activity.record_yield();
            // Only Tokio's own yield lets its timers and signals run too.
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }

    fn new(
        operation: Operation,
        activity: Arc<Activity>,
        background_tasks: BackgroundTasks,
        output: Output,
        mut wasi: WasiCtxBuilder,
    ) -> Self {
        let limits = &operation.grants().limits;
        // No directory, variable or argument is granted unless the builder has been given it.
        let wasi = wasi
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .stdout(output.clone())
            .stderr(output.clone())
            .max_random_size(MAX_RANDOM_BYTES)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles as usize);
        Self {
            operation,
            activity,
            background_tasks,
            table,
            output,
            sockets: Gauge::default(),
            checkpoints: Checkpoints::default(),
            discards_data: None,
            host_errors: Vec::new(),
            wasi,
            wasi_http: WasiHttpState::default(),
            go: GoState::default(),
            allocated_bytes: 0,
        }
    }

    /// Prepares a worker's store for its next operation.
    pub(crate) fn begin_operation(&mut self, operation: Operation, activity: Arc<Activity>, tasks: BackgroundTasks) {
        self.operation = operation;
        self.activity = activity;
        self.background_tasks = tasks;
    }

    /// Ends the operation's tasks, logs what the guest printed, and returns what the host observed.
    pub(crate) fn end_operation(&mut self) -> Report {
        self.go.end_operation();
        let placeholder = Operation::new(self.scope(), self.operation.call(), self.operation.kind(), Vec::new());
        let operation = std::mem::replace(&mut self.operation, placeholder);
        let output = self.output.take_text();
        if !output.is_empty() {
            tracing::debug!(target: "bulkhead::guest", "{}", operation.sanitize_for_log(&output));
        }
        Report {
            last_checkpoint: std::mem::take(&mut self.checkpoints).into_latest(),
            discards_data: self.discards_data.take(),
            has_written: self.activity.has_written(),
            host_errors: std::mem::take(&mut self.host_errors),
            last_request_error: self.wasi_http.end_operation(),
            doubt: self.go.doubt.take(),
            output,
            ..Report::new(operation)
        }
    }

    pub(crate) fn scope(&self) -> &Arc<ConfigScope> {
        self.operation.scope()
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.operation.grants().limits
    }

    /// Returns the total size of the guest's memories and tables.
    pub(crate) fn allocated_bytes(&self) -> u64 {
        self.allocated_bytes
    }

    /// Ends the guest if the run has been interrupted. Every host call that starts something calls this first.
    pub(crate) fn check_not_interrupted(&self) -> wasmtime::Result<()> {
        if self.scope().host().interrupt().is_stopped() {
            return Err(Fault::Cancelled.into());
        }
        Ok(())
    }

    /// Converts the result of a host call to what the guest gets, and records a failure for the report.
    pub(crate) fn return_to_guest<T>(&mut self, result: Result<T, HostError>) -> HostCallResult<T> {
        Ok(result.map_err(|error| self.record_error(error)))
    }

    /// Records the `error` of a host call for the report, and returns the part of it that the guest gets.
    pub(crate) fn record_error(&mut self, error: HostError) -> types::Error {
        tracing::debug!(code = error.code, "{}", self.operation.sanitize_for_log(&error.message));
        if !self.host_errors.contains(&error) {
            if self.host_errors.len() == MAX_HOST_ERRORS {
                // Denials are evicted last, so that a guest cannot bury one under other failures.
                let oldest_other = self.host_errors.iter().position(|error| error.code != codes::DENIED);
                self.host_errors.remove(oldest_other.unwrap_or(MAX_HOST_ERRORS - 1));
            }
            self.host_errors.push(error.clone());
        }
        types::Error { code: error.code.to_owned(), message: error.message }
    }

    /// Takes the error with this `message` out of the report.
    pub(crate) fn forget_error(&mut self, message: &str) {
        self.host_errors.retain(|error| error.message != message);
    }

    /// Removes a resource from the table and drops it.
    pub(crate) fn drop_resource<T: 'static>(&mut self, resource: Resource<T>) -> wasmtime::Result<()> {
        self.table.delete(resource)?;
        Ok(())
    }

    /// Counts a line of this many `bytes` against `limits.log`, and ends the guest if it is over that limit.
    pub(crate) fn charge_log_line(&self, bytes: usize) -> wasmtime::Result<()> {
        self.output.charge_line(bytes)
    }

    /// Records the sanitized `reason` why the update that is being planned discards data.
    pub(crate) fn set_discards_data(&mut self, reason: String) {
        self.discards_data = Some(reason);
    }

    /// Returns the number of TCP connections that the guest holds.
    pub(crate) fn open_sockets(&self) -> usize {
        self.sockets.get()
    }

    /// Counts one more TCP connection, for this guest and for the whole sandbox, until the guards are dropped.
    pub(crate) fn count_socket(&self) -> [GaugeGuard; 2] {
        [self.sockets.increment(), self.scope().host().socket_gauge().increment()]
    }

    /// Starts `work` when the guest next waits or yields. Dropping the handle drops the work.
    pub(crate) fn start_background_task<T: Send>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> RemoteHandle<T> {
        self.background_tasks.start(work)
    }

    /// Counts the growth of a memory or a table against `limits.memory`, which all of them share.
    ///
    /// Going over the limit ends the guest, because few languages survive a failed allocation, and none would name the
    /// limit. Growth that is only over the maximum which the component itself declares fails as usual.
    fn allocate(&mut self, bytes: usize, fits_declared_maximum: bool) -> wasmtime::Result<bool> {
        let total = self.allocated_bytes.saturating_add(bytes as u64);
        if total > self.limits().memory {
            return Err(Fault::LimitExceeded(Limit::Memory, "the provider's memory").into());
        }
        if fits_declared_maximum {
            self.allocated_bytes = total;
        }
        Ok(fits_declared_maximum)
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
