//! One walk of the graph: what validating, planning and applying have in common.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use bulkhead_config::{Module, Reference, Repetition, Resource};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Value};
use bulkhead_sandbox::{Configured, Provider};
use futures::FutureExt;
use petgraph::graph::DiGraph;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::graph::dag::{self, Status};
use crate::graph::{Block, Graph, Node, NodeId};
use crate::providers::{Providers, Schema};
use crate::site::Site;
use crate::{Engine, Event, Variables, Work};

/// Why some work ended without a result. Whatever there is to say has been reported already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Halt {
    Failed,
    Cancelled,
}

pub(crate) type Attempt<T = ()> = Result<T, Halt>;

/// Configured providers, by node.
pub(crate) type Connections = HashMap<NodeId, Configured>;

/// What a walk starts from. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) engine: Engine,
    pub(crate) graph: Arc<Graph>,
    pub(crate) providers: Providers,
    pub(crate) variables: Arc<Variables>,
}

pub(crate) struct Run {
    pub(crate) setup: Setup,
    pub(crate) reads: Arc<Semaphore>,
    pub(crate) writes: Arc<Semaphore>,
    /// Once this is set, nothing new starts. The interrupt sets it too.
    pub(crate) halt: CancellationToken,
    pub(crate) connections: Mutex<Connections>,
    values: Vec<OnceLock<Value>>,
    reports: Mutex<Vec<(NodeId, InstanceKey, Diagnostic)>>,
}

/// Locks a mutex even after a panic, so that what was done before it can still be saved.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Run {
    pub(crate) fn new(setup: Setup) -> Self {
        let permits = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        let (shared, limits) =
            (setup.engine.parallelism.map(|count| permits(count.get())), setup.engine.project.limits);
        Self {
            reads: shared.clone().unwrap_or_else(|| permits(limits.reads)),
            writes: shared.unwrap_or_else(|| permits(limits.writes)),
            halt: setup.engine.interrupt.token().child_token(),
            connections: Mutex::default(),
            values: vec![OnceLock::new(); setup.graph.dag.node_count()],
            reports: Mutex::default(),
            setup,
        }
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.setup.graph
    }

    pub(crate) fn module(&self) -> &Module {
        &self.setup.engine.project.module
    }

    /// What the configuration says about a block, if it still has it.
    pub(crate) fn declaration(&self, block: &Block) -> Option<&Resource> {
        self.module().resources.get(&block.addr)
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        self.setup.engine.emit(event);
    }

    /// Gives a node the value that references to it will see.
    pub(crate) fn publish(&self, node: NodeId, value: Value) {
        self.values[node.index()].get_or_init(|| value);
    }

    /// The value of something that is the same for every instance.
    pub(crate) fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        match reference {
            Reference::PathModule | Reference::PathRoot => Ok(".".into()),
            Reference::PathCwd => match std::env::current_dir() {
                Ok(dir) => Ok(dir.to_string_lossy().into_owned().into()),
                Err(error) => Err(Diagnostic::error(format!("cannot find the working directory: {error}"))),
            },
            Reference::Workspace => Ok(self.setup.engine.project.workspace().into()),
            _ => {
                let value = self.graph().find(reference).and_then(|node| self.values[node.index()].get());
                value.cloned().ok_or_else(|| Diagnostic::error(format!("`{reference}` has no value here")))
            }
        }
    }

    /// The provider of a provider's node, or of a block.
    pub(crate) fn provider(&self, node: NodeId) -> Result<&Provider, Diagnostic> {
        match &self.graph().dag[node] {
            Node::Provider(config) => self.setup.providers.get(&config.source.type_name),
            Node::Block(block) => self.setup.providers.get(block.provider_addr.type_name()),
            other => Err(Diagnostic::error(format!("{other} has no provider"))),
        }
    }

    pub(crate) fn schema(&self, node: NodeId, block: &Block) -> Attempt<Schema> {
        let schema = self.provider(node).and_then(|provider| Schema::new(provider, &block.addr));
        schema.map_err(|error| Site::new(self, node).fail(error))
    }

    /// A block's provider. It is missing only if configuring it has failed.
    pub(crate) fn connection(&self, block: &Block) -> Attempt<Configured> {
        locked(&self.connections).get(&block.provider).cloned().ok_or(Halt::Failed)
    }

    /// Evaluates a variable, a local or a provider configuration.
    pub(crate) async fn evaluate(&self, node: NodeId) -> Attempt {
        let (site, evaluator) = (Site::new(self, node), &self.setup.engine.project.evaluator);
        match &self.graph().dag[node] {
            Node::Variable(name) => {
                let missing = || site.fail(Diagnostic::error(format!("the variable `{name}` has no value")));
                self.publish(node, self.setup.variables.get(name).cloned().ok_or_else(missing)?);
                site.check(evaluator.validate_variable(&self.module().variables[name], &site))?;
            }
            Node::Local(name) => {
                self.publish(node, site.check(evaluator.evaluate(&self.module().locals[name].value, &site))?)
            }
            Node::Provider(_) => {
                let provider = site.check(self.provider(node))?;
                let config = site.decode(&provider.schema().provider)?;
                let _permit = self.permit(&self.reads).await?;
                let configured = site.take(Box::pin(provider.configure(&site.call(), &config)).await)?;
                locked(&self.connections).insert(node, configured);
            }
            Node::Output(_) | Node::Block(_) => {}
        }
        Ok(())
    }

    /// Evaluates the root output `name`.
    pub(crate) fn output(&self, node: NodeId, name: &str) -> Attempt<Value> {
        let site = Site::new(self, node);
        site.check(self.setup.engine.project.evaluator.output(&self.module().outputs[name], &site))
    }

    pub(crate) async fn permit(&self, limit: &Arc<Semaphore>) -> Attempt<OwnedSemaphorePermit> {
        let permit = self.halt.run_until_cancelled(limit.clone().acquire_owned()).await.and_then(Result::ok);
        permit.filter(|_| !self.halt.is_cancelled()).ok_or(Halt::Cancelled)
    }

    /// Walks `dag`, starting no visit once the run has halted.
    pub(crate) async fn walk<N, E, Visit>(
        self: &Arc<Self>,
        dag: &DiGraph<N, E>,
        visit: impl Fn(NodeId) -> Visit,
    ) -> Vec<Status>
    where
        Visit: Future<Output = Attempt> + Send + 'static,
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
    ) -> Attempt<Vec<T>>
    where
        T: Send + 'static,
        Job: Future<Output = Attempt<T>> + Send + 'static,
    {
        let (mut running, mut results) = (JoinSet::new(), Vec::new());
        for job in jobs {
            let Ok(permit) = self.permit(limit).await else {
                results.push(Ok(Err(Halt::Cancelled)));
                break;
            };
            let run = self.clone();
            running.spawn(async move {
                let _permit = permit;
                if run.halt.is_cancelled() { Err(Halt::Cancelled) } else { run.contain(job).await }
            });
            results.extend(std::iter::from_fn(|| running.try_join_next()));
        }
        while let Some(result) = running.join_next().await {
            results.push(result);
        }
        results.into_iter().map(|result| result.unwrap_or(Err(Halt::Cancelled))).collect()
    }

    /// Turns a panic into an error, so that a bug of ours cannot cost the record of what was done.
    async fn contain<T>(&self, work: impl Future<Output = Attempt<T>>) -> Attempt<T> {
        AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
            let error = Diagnostic::error("Bulkhead itself panicked").hint("this is a bug: please report it");
            self.record(NodeId::end(), InstanceKey::Single, error);
            Err(Halt::Failed)
        })
    }

    /// Tells the observer about `task`, which gives the instance's new value.
    pub(crate) async fn observe(
        &self,
        addr: &InstanceAddr,
        work: Work,
        task: impl Future<Output = Attempt<Value>>,
    ) -> Attempt<Value> {
        let started = Instant::now();
        self.emit(Event::Started { addr, work });
        let (result, elapsed) = (task.await, started.elapsed());
        self.emit(match &result {
            Ok(value) => {
                let id = Some(value.field("id")).filter(|id| !id.is_sensitive() && !value.is_sensitive());
                Event::Finished { addr, work, elapsed, id: id.and_then(Value::as_str) }
            }
            Err(_) => Event::Failed { addr, work, elapsed },
        });
        result
    }

    pub(crate) fn record(&self, node: NodeId, key: InstanceKey, diagnostic: Diagnostic) {
        locked(&self.reports).push((node, key, diagnostic));
    }

    /// Takes all that has been reported, in an order that does not depend on timing.
    pub(crate) fn diagnostics(&self) -> Diagnostics {
        let mut reports = std::mem::take(&mut *locked(&self.reports));
        reports.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        reports.into_iter().map(|(.., diagnostic)| diagnostic).collect()
    }
}

/// The value of a whole block, from those of its instances. It is unknown if one is missing.
pub(crate) fn block_value(repetition: &Repetition, mut instances: Vec<(InstanceKey, Value)>) -> Value {
    instances.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let instances = instances.into_iter();
    let value = match repetition {
        Repetition::Single => instances.take(1).find(|(key, _)| *key == InstanceKey::Single).map(|(_, value)| value),
        Repetition::Count(_) => {
            let indexed = instances.filter(|(key, _)| matches!(key, InstanceKey::Index(_))).zip(0..);
            let in_place = indexed.map(|((key, value), index)| (key == InstanceKey::Index(index)).then_some(value));
            in_place.collect::<Option<Vec<_>>>().map(Value::tuple)
        }
        Repetition::ForEach(_) => Some(Value::object(instances.filter_map(|(key, value)| match key {
            InstanceKey::Key(key) => Some((key, value)),
            _ => None,
        }))),
    };
    value.unwrap_or(Value::UNKNOWN)
}
