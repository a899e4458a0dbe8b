//! Starts and configures the workers of one `provider` block, and runs each operation on one of them.

use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::{Diagnostic, Diagnostics, Path, Value};
use bulkhead_protocol::client::{Method, schema_json};
use bulkhead_protocol::proto::{DiagnosticsResponse, ServerCapabilities};
use bulkhead_provider::Call;
use bulkhead_provider::policy::{Intent, Limit};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::environment::worker_environment;
use super::pool::{Lease, Pool};
use super::responses::convert_diagnostics;
use crate::operation::{Operation, Report};
use crate::operation_kind::OperationKind;
use crate::runtime::{CompiledGoProvider, Worker};
use crate::scope::ConfigScope;

/// The number of workers that may read at once. It equals Terraform's default parallelism.
const MAX_READERS: usize = 10;
/// How long a failure to configure is repeated to other operations, so that a wrong password locks no account.
const FAILURE_LIFETIME: Duration = Duration::from_secs(60);
/// The progress line of a slow write, if there is only one writer.
const ONE_WRITER_ADVICE: &str = "any other change by this provider waits; `limits.writers` allows several at once";

/// The workers of a Go provider: either those of one `provider` block, or those that are granted nothing.
pub(crate) struct Workers {
    compiled: Arc<CompiledGoProvider>,
    scope: Arc<ConfigScope>,
    pub(super) capabilities: ServerCapabilities,
    /// The encoded request with which each worker is configured, if there is a `provider` block.
    configure_request: Option<Vec<u8>>,
    pool: Pool<Worker>,
    /// The time and the diagnostics of the latest failure to start a worker.
    failure: Mutex<Option<(Instant, Diagnostics)>>,
    read_queue: Arc<Semaphore>,
    write_queue: Arc<Semaphore>,
}

impl Workers {
    /// Starts the first worker of a provider, and returns the JSON of its schema. `scope` has no `provider` block.
    pub(crate) async fn describe(
        compiled: Arc<CompiledGoProvider>,
        scope: &Arc<ConfigScope>,
        call: &Call,
    ) -> Result<(Self, String), Diagnostic> {
        let mut workers = Self::new(compiled, scope, ServerCapabilities::default(), None);
        let operation = || Operation::new(scope, call, OperationKind::Describe, Vec::new());
        let mut worker = workers.instantiate(operation()).await.0?;
        let (result, report) = worker.call(operation(), Method::GetProviderSchema, &[], None).await;
        let bytes = result?;
        let grants = scope.grants();
        if bytes.len() as u64 > grants.limits.value / 4 {
            return Err(grants.limit_exceeded(Limit::Value, "the provider's schema, once parsed,"));
        }
        let mut response = worker.version().decode_schema(&bytes).map_err(|problem| report.invalid_answer(problem))?;
        let diagnostics = convert_diagnostics(std::mem::take(&mut response.diagnostics));
        if let Some(error) =
            report.convert_diagnostics(diagnostics, &Value::NULL).into_iter().find(Diagnostic::is_error)
        {
            return Err(error);
        }
        workers.capabilities = response.capabilities.unwrap_or_default();
        let json = schema_json(&grants.name, response).map_err(|problem| report.invalid_answer(problem))?;
        workers.pool.lease(false).await.worker = Some(worker);
        workers.pool.note_started();
        Ok((workers, json))
    }

    /// Returns the workers for the `provider` block of `scope`. None is started until an operation needs it.
    pub(super) fn with_configuration(&self, scope: &Arc<ConfigScope>, request: Vec<u8>) -> Self {
        Self::new(self.compiled.clone(), scope, self.capabilities, Some(request))
    }

    fn new(
        compiled: Arc<CompiledGoProvider>,
        scope: &Arc<ConfigScope>,
        capabilities: ServerCapabilities,
        configure_request: Option<Vec<u8>>,
    ) -> Self {
        let max_writers = scope.grants().limits.writers.min(u32::MAX.into()) as usize;
        Self {
            compiled,
            scope: scope.clone(),
            capabilities,
            configure_request,
            pool: Pool::new(MAX_READERS, max_writers),
            failure: Mutex::default(),
            // An instance is also validated, on a worker that is granted nothing, so twice as many keep all busy.
            read_queue: Arc::new(Semaphore::new(2 * MAX_READERS)),
            write_queue: Arc::new(Semaphore::new(max_writers)),
        }
    }

    pub(crate) fn compiled(&self) -> &CompiledGoProvider {
        &self.compiled
    }

    /// Returns the semaphore with a permit for each resource instance that these workers can deal with at once.
    pub(crate) fn queue(&self, intent: Intent) -> Arc<Semaphore> {
        if intent == Intent::Change { self.write_queue.clone() } else { self.read_queue.clone() }
    }

    /// Waits for a worker, and then runs `operation` as one call of `method`. Its deadline starts only then.
    pub(super) async fn call<Response: Message + Default>(
        &self,
        operation: Operation,
        method: Method,
        request: impl Message,
    ) -> (Result<Response, Diagnostic>, Report) {
        let (lease, mut worker, worker_diagnostics) = match self.find_worker(&operation).await {
            Ok(found) => found,
            Err(diagnostics) => {
                let mut diagnostics = Vec::from_iter(diagnostics);
                let first_error = diagnostics.iter().position(Diagnostic::is_error);
                let error = first_error.map_or_else(Diagnostic::interrupted, |index| diagnostics.remove(index));
                return (
                    Err(error),
                    Report { worker_diagnostics: diagnostics.into_iter().collect(), ..Report::new(operation) },
                );
            }
        };
        let is_only_writer = operation.is_applying() && operation.grants().limits.writers == 1;
        let advice = is_only_writer.then_some(ONE_WRITER_ADVICE);
        let (result, report) = worker.call(operation, method, &request.encode_to_vec(), advice).await;
        if let Some(mut lease) = lease {
            lease.worker = worker.is_reusable().then_some(worker);
        }
        let decode = |bytes: Vec<u8>| method.decode_response(&bytes).map_err(|problem| report.invalid_answer(problem));
        (result.and_then(decode), Report { worker_diagnostics, ..report })
    }

    /// Returns a worker for `operation`, with its lease on a place in the pool, and any warnings from starting it.
    async fn find_worker(
        &self,
        operation: &Operation,
    ) -> Result<(Option<Lease<'_, Worker>>, Worker, Diagnostics), Diagnostics> {
        // A dry run ends in the middle of a call, which no worker survives. So it gets one of its own.
        if operation.rehearsal().is_some() {
            let (worker, warnings) = Box::pin(self.start(operation.call())).await?;
            return Ok((None, worker, warnings));
        }
        loop {
            let mut lease = tokio::select! {
                biased;
                () = self.scope.host().interrupt().stopped() => return Err(Diagnostic::interrupted().into()),
                lease = self.pool.lease(operation.is_applying()) => lease,
            };
            if let Some(worker) = lease.worker.take() {
                return Ok((Some(lease), worker, Diagnostics::default()));
            }
            match Box::pin(self.start_unless_failed(operation.call())).await {
                Ok((worker, warnings)) => {
                    self.pool.note_started();
                    return Ok((Some(lease), worker, warnings));
                }
                Err(_) if self.pool.note_failed_start() => {}
                Err(errors) => return Err(errors),
            }
        }
    }

    /// Starts a worker, unless that has failed a moment ago.
    async fn start_unless_failed(&self, call: &Call) -> Result<(Worker, Diagnostics), Diagnostics> {
        if let Some((time, errors)) = &*self.failure.lock()
            && time.elapsed() < FAILURE_LIFETIME
        {
            return Err(errors.clone());
        }
        self.start(call).await.inspect_err(|errors| *self.failure.lock() = Some((Instant::now(), errors.clone())))
    }

    /// Starts a worker and configures it. These are operations of their own, which only read, whatever comes next.
    async fn start(&self, call: &Call) -> Result<(Worker, Diagnostics), Diagnostics> {
        let operation = || Operation::new(&self.scope, call, OperationKind::Configure, Vec::new());
        let (result, report) = self.instantiate(operation()).await;
        let mut worker = result.map_err(|error| report.finish_diagnostics(error.into()))?;
        // Older SDKs set themselves up while they answer this.
        if !self.capabilities.get_provider_schema_optional {
            worker.call(operation(), Method::GetProviderSchema, &[], None).await.0?;
        }
        let Some(request) = &self.configure_request else { return Ok((worker, Diagnostics::default())) };

        let method = Method::ConfigureProvider;
        let (result, report) = worker.call(operation(), method, request, None).await;
        let response = result.and_then(|bytes| {
            method.decode_response::<DiagnosticsResponse>(&bytes).map_err(|problem| report.invalid_answer(problem))
        });
        let diagnostics = match response {
            Ok(response) => report.convert_diagnostics(convert_diagnostics(response.diagnostics), &Value::NULL),
            Err(error) => error.into(),
        };
        // A path would lead into the `provider` block, and the diagnostics are shown with a resource.
        let diagnostics = diagnostics.into_iter().map(|diagnostic| diagnostic.path(Path::default())).collect();
        let diagnostics = report.finish_diagnostics(diagnostics);
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok((worker, diagnostics)) }
    }

    async fn instantiate(&self, operation: Operation) -> (Result<Worker, Diagnostic>, Report) {
        let env = worker_environment(self.scope.provider());
        Worker::start(&self.compiled, operation, &env).await
    }
}
