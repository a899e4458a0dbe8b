//! Plans that are kept in a file, to be looked at and applied by a later run.
//!
//! A saved plan holds what planning found out, and no authority: providers, their settings and
//! grants, and the backend come from the project and the policy of the run that applies it.

mod format;
mod preconditions;
mod resume;
mod value;

use std::time::SystemTime;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr};
use bulkhead_state::State;

use self::format::{Contents, KeptPlan};
use self::preconditions::PlanPreconditions;
pub use self::value::Exact;
use self::value::Text;
use crate::{Engine, LockedPlan, Plan, PlanOptions, Variables};

/// A plan that has been read from a file, and not yet compared with a project.
pub struct SavedPlan(Contents);

impl LockedPlan {
    /// The contents of a plan file. Sensitive values are in it, in the clear.
    pub fn save(&self) -> Vec<u8> {
        let Self { session, plan, basis, .. } = self;
        let (PlanOptions { skip_refresh, targets, replace, .. }, prior) = (&basis.options, &session.prior.state);
        let exact = |values: &[_]| values.iter().cloned().map(Exact).collect();
        let contents = Contents {
            made: session.setup.phase.planned_at().unwrap_or_else(SystemTime::now),
            premises: PlanPreconditions::of(session, plan),
            variables: session.setup.variables.iter().map(|(name, it)| (name.clone(), Exact(it.clone()))).collect(),
            skip_refresh: *skip_refresh,
            targets: targets.iter().cloned().map(Text).collect(),
            replace: replace.iter().cloned().map(Text).collect(),
            provider_inputs: basis.inputs.iter().map(|(name, values)| (name.clone(), exact(values))).collect(),
            prior: (!prior.is_empty()).then(|| String::from_utf8_lossy(&prior.to_json()).into_owned()),
            plan: KeptPlan::of(plan),
        };
        contents.write()
    }

    /// The state that the plan starts from, after moves and before the refresh.
    pub fn prior_state(&self) -> &State {
        &self.session.prior.state
    }
}

impl Plan {
    /// The records that it drops with no call to a provider: objects that are gone, and data no longer read.
    pub fn dropped(&self) -> &[InstanceAddr] {
        &self.forgotten
    }
}

impl SavedPlan {
    /// Whether a file that begins with these bytes is a plan, of Bulkhead's or of Terraform's.
    pub fn is_plan(start: &[u8]) -> bool {
        format::is_plan(start)
    }

    /// Reads a plan file. `name` is for errors.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        Contents::read(name, bytes).map(Self)
    }

    /// When it was made.
    pub fn made(&self) -> SystemTime {
        self.0.made
    }

    /// Whether planning had errors, in which case it can be shown but not applied.
    pub fn is_incomplete(&self) -> bool {
        !self.0.plan.errors.is_empty()
    }

    /// The values that it was made with.
    pub fn variables(&self) -> Variables {
        self.0.variables.iter().map(|(name, Exact(value))| (name.clone(), value.clone())).collect()
    }

    /// The options that it was made with.
    pub fn options(&self) -> PlanOptions {
        PlanOptions {
            mode: self.0.plan.mode,
            skip_refresh: self.0.skip_refresh,
            targets: self.0.targets.iter().map(|Text(target)| target.clone()).collect(),
            replace: self.0.replace.iter().map(|Text(addr)| addr.clone()).collect(),
            for_apply: false,
        }
    }

    /// The state that it starts from, after moves and before the refresh.
    pub fn prior_state(&self) -> Result<State, Diagnostic> {
        let state = self.0.prior.as_ref().map_or_else(|| Ok(State::default()), |it| State::from_json(it.as_bytes()));
        state.map_err(|error| Diagnostic::error(format!("the state in the saved plan is damaged: {error}")))
    }
}

impl Engine {
    /// What a saved plan would do. This needs some build of its providers, but not the state.
    pub async fn examine(&self, saved: &SavedPlan) -> Result<Plan, Diagnostics> {
        let providers = saved.0.premises.providers(self).await.map_err(|errors| self.conclude(errors))?;
        Ok(saved.0.plan.restore(&providers)?)
    }

    /// Takes the state lock for a saved plan, unless something that the plan rests on has changed.
    /// No object is read again.
    pub async fn resume(&self, saved: SavedPlan) -> Result<LockedPlan, Diagnostics> {
        resume::resume(self, saved).await.map_err(|errors| self.conclude(errors))
    }
}
