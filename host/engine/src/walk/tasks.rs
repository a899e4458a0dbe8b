//! Runs the work of a walk concurrently, within its limits, until the walk is cancelled.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, InstanceKey, ModuleAddr};
use bulkhead_provider::policy::Intent;
use futures::FutureExt;
use petgraph::graph::DiGraph;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;

use super::{DiagnosticOrigin, Walk};
use crate::graph::dag::{self, VisitStatus};
use crate::graph::{NodeId, NodeKind};
use crate::hooks::{WalkError, WalkResult};

impl Walk {
    /// Waits for a permit from `limit`, unless the walk is cancelled first.
    pub(crate) async fn acquire_permit(&self, limit: &Arc<Semaphore>) -> WalkResult<OwnedSemaphorePermit> {
        match self.cancellation.run_until_cancelled(limit.clone().acquire_owned()).await {
            Some(Ok(permit)) if !self.is_cancelled() => Ok(permit),
            _ => Err(WalkError::Cancelled),
        }
    }

    /// Visits each node of `dag` after those that it waits for, and returns the status of each node.
    /// No visit starts once the walk is cancelled.
    pub(crate) async fn visit_all<N, E, Visit>(
        self: &Arc<Self>,
        dag: &DiGraph<N, E>,
        visit: impl Fn(NodeId) -> Visit,
    ) -> Vec<VisitStatus>
    where
        Visit: Future<Output = WalkResult> + Send + 'static,
    {
        let guarded_visit = |node| {
            let walk = self.clone();
            let visit = visit(node);
            async move { !walk.is_cancelled() && walk.catch_panic(visit).await.is_ok() }
        };
        dag::walk(dag, guarded_visit).await
    }

    /// Waits until the provider of `node` can serve one more job, and then until the whole run can.
    async fn acquire_job_permits(&self, node: NodeId, intent: Intent) -> WalkResult<Vec<OwnedSemaphorePermit>> {
        let provider_queue = match self.graph().kind(node) {
            NodeKind::Resource(block) => {
                self.configured_provider(block).ok().and_then(|provider| provider.queue(intent))
            }
            _ => None,
        };
        let run_limit = if intent == Intent::Change { &self.write_limit } else { &self.read_limit };
        let mut permits = Vec::new();
        for limit in provider_queue.iter().chain([run_limit]) {
            permits.push(self.acquire_permit(limit).await?);
        }
        Ok(permits)
    }

    /// Runs each of the `jobs` of the block `node` as a task of its own, as many at once as the limits allow.
    ///
    /// A job that fails does not stop the others. The results are returned, in no particular order, only if every job
    /// has succeeded.
    pub(crate) async fn run_concurrently<T, Job>(
        self: &Arc<Self>,
        node: NodeId,
        intent: Intent,
        jobs: impl Iterator<Item = Job>,
    ) -> WalkResult<Vec<T>>
    where
        T: Send + 'static,
        Job: Future<Output = WalkResult<T>> + Send + 'static,
    {
        let mut running = JoinSet::new();
        let mut results = Vec::new();
        for job in jobs {
            let Ok(permits) = self.acquire_job_permits(node, intent).await else {
                results.push(Err(WalkError::Cancelled));
                break;
            };
            let walk = self.clone();
            running.spawn(async move {
                let _permits = permits;
                if walk.is_cancelled() { Err(WalkError::Cancelled) } else { walk.catch_panic(job).await }
            });
            while let Some(joined) = running.try_join_next() {
                results.push(joined.unwrap_or(Err(WalkError::Cancelled)));
            }
        }
        while let Some(joined) = running.join_next().await {
            results.push(joined.unwrap_or(Err(WalkError::Cancelled)));
        }
        results.into_iter().collect()
    }

    /// Turns a panic in `work` into an error, so that the state is still saved after a bug in Bulkhead.
    async fn catch_panic<T>(&self, work: impl Future<Output = WalkResult<T>>) -> WalkResult<T> {
        match AssertUnwindSafe(work).catch_unwind().await {
            Ok(result) => result,
            Err(_) => {
                // This origin sorts after that of every real node.
                let origin =
                    DiagnosticOrigin { node: NodeId::end(), module: ModuleAddr::default(), key: InstanceKey::Single };
                let error = Diagnostic::error("Bulkhead itself panicked").hint("this is a bug: please report it");
                self.add_diagnostic(origin, error);
                Err(WalkError::Failed)
            }
        }
    }
}
