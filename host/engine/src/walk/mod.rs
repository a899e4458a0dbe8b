//! What validating, planning and applying have in common. Each is a *walk*, which visits every node of the graph once.
//!
//! | Module | Job |
//! |---|---|
//! | `tasks` | Runs visits and provider operations concurrently, within the limits |
//! | `providers` | Finds and configures the provider of a node |
//! | `scopes` | Holds the module instances and the values that the walk has worked out |
//! | `secrets` | Works out which nodes may hold one of the operator's secrets |
//! | `evaluate` | Evaluates the nodes that need no provider, and resolves references |
//! | `eval_context` | Evaluates expressions in one place, and reports diagnostics about that place |
//! | `partial` | Tracks the instances that the caller's hooks leave alone |

mod data_source;
mod eval_context;
mod evaluate;
mod partial;
mod providers;
mod scopes;
mod secrets;
mod tasks;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use bulkhead_config::{Evaluator, Module, Phase, Resource};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, ModuleAddr, Value};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub(crate) use self::eval_context::EvalContext;
pub(crate) use self::evaluate::UnknownExpansion;
pub(crate) use self::partial::PartialWalk;
pub(crate) use self::providers::{ConfiguredProviders, ScopedKey};
use self::scopes::Scopes;
pub(crate) use self::scopes::combine_instances;
use self::secrets::WalkSecrets;
use crate::graph::{Graph, NodeId};
use crate::hooks::WalkResult;
use crate::providers::Providers;
use crate::{Engine, Event, OperationKind, Variables};

/// Everything that a walk starts from. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct WalkInputs {
    pub(crate) engine: Engine,
    pub(crate) graph: Arc<Graph>,
    pub(crate) providers: Providers,
    pub(crate) variables: Arc<Variables>,
    pub(crate) phase: Phase,
    /// This is set if the caller has hooks, which decide what is planned and receive every diagnostic.
    pub(crate) partial: Option<Arc<PartialWalk>>,
}

/// The state of one walk of the graph, which all of its tasks share.
pub(crate) struct Walk {
    pub(crate) inputs: WalkInputs,
    /// The limit on concurrent provider operations that change nothing.
    pub(crate) read_limit: Arc<Semaphore>,
    /// The limit on concurrent creates, updates and deletes. Under `-parallelism`, it is `read_limit` itself.
    pub(crate) write_limit: Arc<Semaphore>,
    /// Once this token is cancelled, nothing new starts. An interrupt cancels it, and so does a failure
    /// to save the state.
    pub(crate) cancellation: CancellationToken,
    pub(crate) configured_providers: Mutex<ConfiguredProviders>,
    pub(crate) scopes: Scopes,
    /// The operator's secrets, if the policy has any for this project.
    pub(crate) secrets: Option<WalkSecrets>,
    /// The number of instances that have been counted against the policy's limit.
    instance_count: AtomicUsize,
    diagnostics: Mutex<Vec<(DiagnosticOrigin, Diagnostic)>>,
}

/// The place that reported a diagnostic. Diagnostics are sorted by it, so that their order does not depend on timing.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct DiagnosticOrigin {
    node: NodeId,
    module: ModuleAddr,
    key: InstanceKey,
}

impl Walk {
    pub(crate) fn new(inputs: WalkInputs) -> Self {
        let semaphore = |permits: usize| Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS)));
        let engine = &inputs.engine;
        let (read_limit, write_limit) = match engine.parallelism {
            Some(parallelism) => {
                let limit = semaphore(parallelism.get());
                (limit.clone(), limit)
            }
            None => (semaphore(engine.project.limits.reads), semaphore(engine.project.limits.writes)),
        };
        let cancellation = match &inputs.partial {
            Some(partial) => partial.cancellation.clone(),
            None => engine.interrupt.token(),
        };
        Self {
            read_limit,
            write_limit,
            cancellation,
            configured_providers: Mutex::default(),
            scopes: Scopes::new(&inputs.graph, &inputs.variables),
            secrets: WalkSecrets::new(&inputs),
            instance_count: AtomicUsize::new(0),
            diagnostics: Mutex::default(),
            inputs,
        }
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.inputs.engine
    }

    pub(crate) fn evaluator(&self) -> &Evaluator {
        &self.engine().project.evaluator
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.inputs.graph
    }

    /// Returns the state of the partial walk, if the caller has hooks.
    pub(crate) fn partial(&self) -> Option<&PartialWalk> {
        self.inputs.partial.as_deref()
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// Returns the module that declares `node`, unless only the state has the node.
    pub(crate) fn module(&self, node: NodeId) -> Option<&Module> {
        let graph = self.graph();
        Some(&graph.tree[graph.module_of(node)?].module)
    }

    /// Returns the `resource` or `data` block of `node`, if it is in the configuration.
    pub(crate) fn declaration(&self, node: NodeId) -> Option<&Resource> {
        let module = self.module(node)?;
        let block = self.graph().block(node)?;
        module.resources.get(&block.addr)
    }

    /// Counts instances against the policy's limit, before they are made. Each declaration in an instance of a module
    /// counts as one instance.
    pub(crate) fn count_instances(&self, count: usize) -> Result<(), Diagnostic> {
        let limit = self.engine().project.limits.instances;
        // The first comparison keeps a huge count from overflowing the total.
        if count > limit || self.instance_count.fetch_add(count, Relaxed) + count > limit {
            let error = Diagnostic::error(format!("the configuration has more than the limit of {limit} instances"));
            return Err(error.hint("raise `limits.instances` in the policy"));
        }
        Ok(())
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        self.engine().emit(event);
    }

    /// Runs `task`, and tells the engine's observer when it starts and ends. The task starts from the object `before`,
    /// and returns the new object.
    pub(crate) async fn with_progress_events(
        &self,
        addr: &InstanceAddr,
        operation: OperationKind,
        before: &Value,
        task: impl Future<Output = WalkResult<Value>>,
    ) -> WalkResult<Value> {
        let started = Instant::now();
        self.emit(Event::Started { addr, work: operation, id: printable_id(before) });
        let result = task.await;
        let elapsed = started.elapsed();
        match &result {
            Ok(after) => self.emit(Event::Finished { addr, work: operation, elapsed, id: printable_id(after) }),
            Err(_) => self.emit(Event::Failed { addr, work: operation, elapsed }),
        }
        result
    }

    /// Gives a diagnostic to the caller's hooks, or else keeps it for the end of the walk.
    fn add_diagnostic(&self, origin: DiagnosticOrigin, diagnostic: Diagnostic) {
        match self.partial() {
            Some(partial) => partial.hooks.report(diagnostic),
            None => self.diagnostics.lock().push((origin, diagnostic)),
        }
    }

    /// Takes the diagnostics that have been reported, in an order that does not depend on timing.
    pub(crate) fn take_diagnostics(&self) -> Diagnostics {
        let mut diagnostics = std::mem::take(&mut *self.diagnostics.lock());
        diagnostics.sort_by(|(left, _), (right, _)| left.cmp(right));
        diagnostics.into_iter().map(|(_, diagnostic)| diagnostic).collect()
    }
}

/// Returns the `id` of `object`, if it has one that is not sensitive.
fn printable_id(object: &Value) -> Option<&str> {
    let id = object.field("id");
    if id.is_sensitive() || object.is_sensitive() { None } else { id.as_str() }
}
