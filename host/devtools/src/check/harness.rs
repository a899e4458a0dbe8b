//! Plans and applies the example with the real engine, on one of the check's two states.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_engine::{Action, Applied, Change, Drift, Engine, LockedPlan, PlanMode, PlanOptions, Variables};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Mode, Target, codes};
use bulkhead_state::State;

use super::fault_injector::FaultInjector;
use super::snapshot::Snapshot;

/// The delays between attempts to get an empty plan. A server may take a moment to show a change.
const RETRY_DELAYS: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(400), Duration::from_millis(1500)];

/// An engine for the example and one state.
pub(super) struct Harness {
    pub(super) engine: Engine,
    pub(super) fault_injector: Arc<FaultInjector>,
}

/// What to plan: the values of the variables, and the equivalents of `-destroy`, `-target` and `-refresh=false`.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    variables: &'a Variables,
    mode: PlanMode,
    target: Option<&'a InstanceAddr>,
    skip_refresh: bool,
}

impl<'a> Goal<'a> {
    /// Returns the goal of a normal plan of the whole example.
    pub(super) fn new(variables: &'a Variables) -> Self {
        Self { variables, mode: PlanMode::Normal, target: None, skip_refresh: false }
    }

    pub(super) fn destroy(self) -> Self {
        Self { mode: PlanMode::Destroy, ..self }
    }

    pub(super) fn target(self, addr: &'a InstanceAddr) -> Self {
        Self { target: Some(addr), ..self }
    }

    pub(super) fn without_refresh(self) -> Self {
        Self { skip_refresh: true, ..self }
    }
}

/// The parts of a plan that the check looks at.
pub(super) struct Preview {
    /// The changes that would create, update, replace, delete or import a managed resource.
    pub(super) changes: Vec<Change>,
    /// The differences that the refresh found between the state and the real objects.
    pub(super) drift: Vec<Drift>,
}

impl Preview {
    fn from_plan(locked: &LockedPlan) -> Self {
        let affects_object = |change: &&Change| {
            change.addr.resource.mode == Mode::Managed && (change.action != Action::None || change.importing.is_some())
        };
        let plan = locked.plan();
        Self { changes: plan.changes.iter().filter(affects_object).cloned().collect(), drift: plan.drift.clone() }
    }
}

impl Harness {
    /// Plans for `goal`, and changes nothing.
    pub(super) async fn preview(&self, goal: Goal<'_>) -> Result<Preview, Diagnostics> {
        let locked = self.plan(goal).await?;
        let preview = Preview::from_plan(&locked);
        let mut diagnostics = locked.plan().diagnostics.clone();
        diagnostics.extend(locked.release().await);
        fail_on_errors(diagnostics)?;
        Ok(preview)
    }

    /// Plans for `goal` until the plan is empty, or the server has had enough time. Returns the last plan.
    pub(super) async fn wait_for_empty_plan(&self, goal: Goal<'_>) -> Result<Preview, Diagnostics> {
        for delay in RETRY_DELAYS {
            let preview = self.preview(goal).await?;
            if preview.changes.is_empty() {
                return Ok(preview);
            }
            tokio::time::sleep(delay).await;
        }
        self.preview(goal).await
    }

    /// Returns whether a plan for `goal` is empty, once the server has had time to show all changes.
    pub(super) async fn has_reached(&self, goal: Goal<'_>) -> Result<bool, Diagnostics> {
        Ok(self.wait_for_empty_plan(goal).await?.changes.is_empty())
    }

    /// Plans and applies. On success, the result has the warnings of both the plan and the apply.
    pub(super) async fn apply(&self, goal: Goal<'_>) -> Result<Applied, Diagnostics> {
        let locked = self.plan(goal).await?;
        let mut diagnostics = locked.plan().diagnostics.clone();
        if diagnostics.has_errors() {
            diagnostics.extend(locked.release().await);
            return Err(errors_and_denials(diagnostics));
        }
        let mut applied = locked.apply().await;
        diagnostics.extend(applied.diagnostics);
        applied.diagnostics = fail_on_errors(diagnostics)?;
        Ok(applied)
    }

    /// Plans, and applies whatever could be planned, even if the plan has errors.
    pub(super) async fn apply_despite_plan_errors(&self, goal: Goal<'_>) -> Result<(), Diagnostics> {
        let applied = self.plan(goal).await?.apply().await;
        fail_on_errors(applied.diagnostics)?;
        Ok(())
    }

    async fn plan(&self, goal: Goal<'_>) -> Result<LockedPlan, Diagnostics> {
        self.fault_injector.begin_run()?;
        let Goal { variables, mode, target, skip_refresh } = goal;
        let targets = match target {
            Some(addr) => vec![Target::Resource(addr.clone())],
            None => Vec::new(),
        };
        let options = PlanOptions { mode, skip_refresh, targets, ..PlanOptions::default() };
        self.engine.plan(variables.clone(), options).await.map_err(errors_and_denials)
    }

    pub(super) async fn state(&self) -> Result<State, Diagnostic> {
        Ok(self.engine.project().backend().read().await?)
    }

    /// Returns the paths of the files that hold the state and its journal.
    pub(super) fn state_files(&self) -> Vec<PathBuf> {
        self.engine.project().backend().files()
    }

    pub(super) fn snapshot(&self) -> Result<Snapshot, Diagnostic> {
        Snapshot::read(&self.state_files())
    }

    /// Replaces the state by `snapshot`, which may come from either harness.
    pub(super) fn restore(&self, snapshot: &Snapshot) -> Result<(), Diagnostic> {
        snapshot.write(&self.state_files())
    }
}

/// Returns `diagnostics` as they are if they are all warnings, and otherwise fails with the errors.
fn fail_on_errors(diagnostics: Diagnostics) -> Result<Diagnostics, Diagnostics> {
    if diagnostics.has_errors() { Err(errors_and_denials(diagnostics)) } else { Ok(diagnostics) }
}

/// Keeps the errors, and the warnings that the policy denied something. Other warnings beside an error are mostly about
/// the check's own use of targets.
fn errors_and_denials(diagnostics: Diagnostics) -> Diagnostics {
    diagnostics
        .into_iter()
        .filter(|diagnostic| diagnostic.is_error() || diagnostic.code == Some(codes::DENIED))
        .collect()
}
