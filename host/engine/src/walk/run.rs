//! One walk of the graph: what validating, planning and applying have in common.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use bulkhead_config::{Module, Phase, Resource};
use bulkhead_model::schema::ObjectKey;
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, ModuleAddr, Value};
use bulkhead_provider::policy::check_bundled_source;
use bulkhead_provider::{Configured, Provider};
use futures::FutureExt;
use parking_lot::Mutex;
use petgraph::graph::DiGraph;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::scopes::Scopes;
use crate::graph::dag::{self, Status};
use crate::graph::{Block, Graph, Kind, NodeId};
use crate::hooks::{WalkError, WalkResult};
use crate::providers::{Providers, Schema};
use crate::walk::{EvalContext, PartialWalk};
use crate::{Engine, Event, OperationKind, Variables};

/// Configured providers, by node.
pub(crate) type ConfiguredProviders = HashMap<NodeId, Arc<dyn Configured>>;

/// An object's key, and the first provider configuration with the settings under which it is unique.
pub(crate) type ScopedKey = (NodeId, ObjectKey);

/// What a walk starts from. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) engine: Engine,
    pub(crate) graph: Arc<Graph>,
    pub(crate) providers: Providers,
    pub(crate) variables: Arc<Variables>,
    pub(crate) phase: Phase,
    /// Set if the caller has hooks, which have a say in what is planned, and take all that is reported.
    pub(crate) partial: Option<Arc<PartialWalk>>,
}

pub(crate) struct Run {
    pub(crate) setup: Setup,
    pub(crate) reads: Arc<Semaphore>,
    pub(crate) writes: Arc<Semaphore>,
    /// Once this is set, nothing new starts. The interrupt sets it too.
    pub(crate) halt: CancellationToken,
    pub(crate) connections: Mutex<ConfiguredProviders>,
    pub(crate) scopes: Scopes,
    instances: AtomicUsize,
    reports: Mutex<Vec<(NodeId, ModuleAddr, InstanceKey, Diagnostic)>>,
}

impl Run {
    pub(crate) fn new(setup: Setup) -> Self {
        let permits = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        let (shared, limits) =
            (setup.engine.parallelism.map(|count| permits(count.get())), setup.engine.project.limits);
        Self {
            reads: shared.clone().unwrap_or_else(|| permits(limits.reads)),
            writes: shared.unwrap_or_else(|| permits(limits.writes)),
            halt: setup.partial.as_ref().map_or_else(|| setup.engine.interrupt.token(), |partial| partial.halt.clone()),
            connections: Mutex::default(),
            scopes: Scopes::new(&setup.graph, &setup.variables),
            instances: AtomicUsize::new(0),
            reports: Mutex::default(),
            setup,
        }
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.setup.graph
    }

    pub(crate) fn partial(&self) -> Option<&PartialWalk> {
        self.setup.partial.as_deref()
    }

    /// The module that declares `node`, unless only the state has it.
    pub(crate) fn module(&self, node: NodeId) -> Option<&Module> {
        Some(&self.graph().tree[self.graph().dag[node].module?].module)
    }

    /// What the configuration says about a block, if it still has it.
    pub(crate) fn declaration(&self, node: NodeId) -> Option<&Resource> {
        self.module(node)?.resources.get(&self.graph().block(node)?.addr)
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        self.setup.engine.emit(event);
    }

    /// Counts instances against the limit, before they are made. Each declaration in an instance of a module is one.
    pub(crate) fn spend(&self, count: usize) -> Result<(), Diagnostic> {
        let limit = self.setup.engine.project.limits.instances;
        if count > limit || self.instances.fetch_add(count, Relaxed) + count > limit {
            let error = Diagnostic::error(format!("the configuration has more than the limit of {limit} instances"));
            return Err(error.hint("raise `limits.instances` in the policy"));
        }
        Ok(())
    }

    /// The provider of a provider's node, or of a block.
    pub(crate) fn provider(&self, node: NodeId) -> Result<&Arc<dyn Provider>, Diagnostic> {
        match &self.graph().dag[node].kind {
            Kind::Provider(config) => {
                let provider = self.setup.providers.get(&config.source)?;
                if provider.is_bundled() {
                    check_bundled_source(provider.name(), &config.source)?;
                }
                Ok(provider)
            }
            Kind::Block(block) => self.setup.providers.get(&block.provider_addr.provider_source()),
            _ => Err(Diagnostic::error(format!("{} has no provider", self.graph().dag[node]))),
        }
    }

    pub(crate) fn schema(&self, node: NodeId, block: &Block) -> WalkResult<Schema> {
        let schema = self.provider(node).and_then(|provider| Schema::new(provider, &block.addr));
        schema.map_err(|error| EvalContext::new(self, node).fail(error))
    }

    /// A block's provider. It is missing only if configuring it has failed.
    pub(crate) fn connection(&self, block: &Block) -> WalkResult<Arc<dyn Configured>> {
        self.connections.lock().get(&block.provider).cloned().ok_or(WalkError::Failed)
    }

    /// The `key` of an object of `block`. Two aliases with the same settings see the same objects.
    pub(crate) fn scoped(&self, block: &Block, key: Option<ObjectKey>) -> Option<ScopedKey> {
        let key = key?;
        let connections = self.connections.lock();
        let own = connections.get(&block.provider);
        let key = match own {
            Some(own) => key.resolving_files(|path| own.locate_file(path)),
            None => key,
        };
        let twins = connections.iter().filter(|(_, other)| own.is_some_and(|own| own.sees_objects_of(other.as_ref())));
        Some((twins.map(|(node, _)| *node).min().unwrap_or(block.provider), key))
    }

    /// Evaluates a provider configuration, whose module has one instance.
    pub(crate) async fn configure(&self, node: NodeId) -> WalkResult {
        let context = EvalContext::within(self, node, 0);
        let provider = context.check(self.provider(node))?;
        let config = context.decode(&provider.schema().provider)?;
        let _permit = self.permit(&self.reads).await?;
        let configured = context.take(provider.configure(&context.call(), &config).await)?;
        self.connections.lock().insert(node, configured);
        Ok(())
    }

    pub(crate) async fn permit(&self, limit: &Arc<Semaphore>) -> WalkResult<OwnedSemaphorePermit> {
        let permit = self.halt.run_until_cancelled(limit.clone().acquire_owned()).await.and_then(Result::ok);
        permit.filter(|_| !self.halt.is_cancelled()).ok_or(WalkError::Cancelled)
    }

    /// Walks `dag`, starting no visit once the run has halted.
    pub(crate) async fn walk<N, E, Visit>(
        self: &Arc<Self>,
        dag: &DiGraph<N, E>,
        visit: impl Fn(NodeId) -> Visit,
    ) -> Vec<Status>
    where
        Visit: Future<Output = WalkResult> + Send + 'static,
    {
        let visit = |node| {
            let (run, visit) = (self.clone(), visit(node));
            async move { !run.halt.is_cancelled() && run.contain(visit).await.is_ok() }
        };
        dag::walk(dag, visit).await
    }

    /// Runs each of `jobs` as a task of its own, as many at once as `limit` allows. All are tried
    /// whichever fail, but only if none does are their results returned, in no particular order.
    pub(crate) async fn spread<T, Job>(
        self: &Arc<Self>,
        limit: &Arc<Semaphore>,
        jobs: impl Iterator<Item = Job>,
    ) -> WalkResult<Vec<T>>
    where
        T: Send + 'static,
        Job: Future<Output = WalkResult<T>> + Send + 'static,
    {
        let (mut running, mut results) = (JoinSet::new(), Vec::new());
        for job in jobs {
            let Ok(permit) = self.permit(limit).await else {
                results.push(Ok(Err(WalkError::Cancelled)));
                break;
            };
            let run = self.clone();
            running.spawn(async move {
                let _permit = permit;
                if run.halt.is_cancelled() { Err(WalkError::Cancelled) } else { run.contain(job).await }
            });
            results.extend(std::iter::from_fn(|| running.try_join_next()));
        }
        while let Some(result) = running.join_next().await {
            results.push(result);
        }
        results.into_iter().map(|result| result.unwrap_or(Err(WalkError::Cancelled))).collect()
    }

    /// Turns a panic into an error, so that a bug of ours cannot cost the record of what was done.
    async fn contain<T>(&self, work: impl Future<Output = WalkResult<T>>) -> WalkResult<T> {
        AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
            let error = Diagnostic::error("Bulkhead itself panicked").hint("this is a bug: please report it");
            self.record(NodeId::end(), ModuleAddr::default(), InstanceKey::Single, error);
            Err(WalkError::Failed)
        })
    }

    /// Tells the observer about `task`, which starts from the object `before` and gives the new one.
    pub(crate) async fn observe(
        &self,
        addr: &InstanceAddr,
        work: OperationKind,
        before: &Value,
        task: impl Future<Output = WalkResult<Value>>,
    ) -> WalkResult<Value> {
        fn id(object: &Value) -> Option<&str> {
            Some(object.field("id")).filter(|id| !id.is_sensitive() && !object.is_sensitive())?.as_str()
        }
        let started = Instant::now();
        self.emit(Event::Started { addr, work, id: id(before) });
        let (result, elapsed) = (task.await, started.elapsed());
        self.emit(match &result {
            Ok(value) => Event::Finished { addr, work, elapsed, id: id(value) },
            Err(_) => Event::Failed { addr, work, elapsed },
        });
        result
    }

    pub(crate) fn record(&self, node: NodeId, module: ModuleAddr, key: InstanceKey, diagnostic: Diagnostic) {
        match self.partial() {
            Some(partial) => partial.hooks.report(diagnostic),
            None => self.reports.lock().push((node, module, key, diagnostic)),
        }
    }

    /// Takes all that has been reported, in an order that does not depend on timing.
    pub(crate) fn diagnostics(&self) -> Diagnostics {
        let mut reports = std::mem::take(&mut *self.reports.lock());
        reports.sort_by(|a, b| (a.0, &a.1, &a.2).cmp(&(b.0, &b.1, &b.2)));
        reports.into_iter().map(|(.., diagnostic)| diagnostic).collect()
    }
}
