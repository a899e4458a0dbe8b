//! The example on a state of the check's own, driven by the real engine.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use bulkhead_engine::{Action, Applied, Change, Drift, Engine, LockedPlan, PlanMode, PlanOptions, Variables};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Mode, Target, codes};
use bulkhead_state::State;

use super::fault_injector::FaultInjector;
use crate::folder::cannot;

/// A server may take a moment to show a change. It gets these pauses before a provider gets the blame.
const PATIENCE: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(400), Duration::from_millis(1500)];

pub(super) struct Harness {
    pub(super) engine: Engine,
    pub(super) fault_injector: Arc<FaultInjector>,
}

/// What a plan is to reach.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    variables: &'a Variables,
    mode: PlanMode,
    only: Option<&'a InstanceAddr>,
    skip_refresh: bool,
}

impl<'a> Goal<'a> {
    pub(super) fn new(variables: &'a Variables) -> Self {
        Self { variables, mode: PlanMode::Normal, only: None, skip_refresh: false }
    }

    pub(super) fn destroyed(self) -> Self {
        Self { mode: PlanMode::Destroy, ..self }
    }

    pub(super) fn only(self, addr: &'a InstanceAddr) -> Self {
        Self { only: Some(addr), ..self }
    }

    pub(super) fn unrefreshed(self) -> Self {
        Self { skip_refresh: true, ..self }
    }
}

/// What a plan would do to objects, and what its refresh found.
pub(super) struct Preview {
    pub(super) changes: Vec<Change>,
    pub(super) drift: Vec<Drift>,
}

impl Preview {
    fn of(locked: &LockedPlan) -> Self {
        let acts = |change: &&Change| {
            change.addr.resource.mode == Mode::Managed && (change.action != Action::None || change.importing.is_some())
        };
        let plan = locked.plan();
        Self { changes: plan.changes.iter().filter(acts).cloned().collect(), drift: plan.drift.clone() }
    }
}

/// The files of a state and its journal at one moment.
#[derive(Clone)]
pub(super) struct Snapshot(Vec<Option<Vec<u8>>>);

impl Snapshot {
    pub(super) fn of(files: &[PathBuf]) -> Result<Self, Diagnostic> {
        let read = |file: &PathBuf| match fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| cannot("read", file, &error)),
        };
        files.iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl Harness {
    /// Plans, and changes nothing.
    pub(super) async fn preview(&self, goal: Goal<'_>) -> Result<Preview, Diagnostics> {
        let locked = self.plan(goal).await?;
        let (preview, mut diagnostics) = (Preview::of(&locked), locked.plan().diagnostics.clone());
        diagnostics.extend(locked.release().await);
        unless_failed(diagnostics).map(|_| preview)
    }

    /// What is left to do for `goal`, once the server has had time to show that nothing is.
    pub(super) async fn remaining(&self, goal: Goal<'_>) -> Result<Preview, Diagnostics> {
        for pause in PATIENCE {
            match self.preview(goal).await? {
                preview if preview.changes.is_empty() => return Ok(preview),
                _ => tokio::time::sleep(pause).await,
            }
        }
        self.preview(goal).await
    }

    /// Plans and applies. Success comes with the plan's warnings too.
    pub(super) async fn apply(&self, goal: Goal<'_>) -> Result<Applied, Diagnostics> {
        let locked = self.plan(goal).await?;
        let mut diagnostics = locked.plan().diagnostics.clone();
        if diagnostics.has_errors() {
            diagnostics.extend(locked.release().await);
            return Err(errors(diagnostics));
        }
        let mut applied = locked.apply().await;
        diagnostics.extend(applied.diagnostics);
        applied.diagnostics = unless_failed(diagnostics)?;
        Ok(applied)
    }

    /// Applies as much as can be planned.
    pub(super) async fn apply_regardless(&self, goal: Goal<'_>) -> Result<(), Diagnostics> {
        unless_failed(self.plan(goal).await?.apply().await.diagnostics).map(drop)
    }

    async fn plan(&self, goal: Goal<'_>) -> Result<LockedPlan, Diagnostics> {
        self.fault_injector.begin_run()?;
        let Goal { variables, mode, only, skip_refresh } = goal;
        let targets = only.cloned().map(Target::Resource).into_iter().collect();
        let options = PlanOptions { mode, skip_refresh, targets, ..PlanOptions::default() };
        self.engine.plan(variables.clone(), options).await.map_err(errors)
    }

    pub(super) async fn state(&self) -> Result<State, Diagnostic> {
        Ok(self.engine.project().backend().read().await?)
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.engine.project().backend().files()
    }

    pub(super) fn snapshot(&self) -> Result<Snapshot, Diagnostic> {
        Snapshot::of(&self.files())
    }

    /// Takes on a snapshot of either harness.
    pub(super) fn restore(&self, snapshot: &Snapshot) -> Result<(), Diagnostic> {
        self.files().iter().zip(&snapshot.0).try_for_each(|(file, bytes)| {
            let restored = match bytes {
                Some(bytes) => fs::write(file, bytes),
                None if file.exists() => fs::remove_file(file),
                None => Ok(()),
            };
            restored.map_err(|error| cannot("write", file, &error))
        })
    }
}

fn unless_failed(diagnostics: Diagnostics) -> Result<Diagnostics, Diagnostics> {
    if diagnostics.has_errors() { Err(errors(diagnostics)) } else { Ok(diagnostics) }
}

/// The warnings beside an error are mostly about the check's own use of targets.
fn errors(diagnostics: Diagnostics) -> Diagnostics {
    diagnostics.into_iter().filter(|it| it.is_error() || it.code == Some(codes::DENIED)).collect()
}
