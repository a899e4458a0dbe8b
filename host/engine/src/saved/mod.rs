//! Plans that are kept in a file, to be shown and applied by a later run.
//!
//! A saved plan holds what planning found out, and grants nothing. The providers, their settings and grants, and the
//! backend come from the project and the policy of the run that applies it.

mod format;
mod preconditions;
mod resume;
mod value;

use std::time::SystemTime;

use bulkhead_model::{Diagnostic, Diagnostics, Value};
use bulkhead_state::State;
use serde_json::Value as Json;
use serde_json::value::to_raw_value;

use self::format::{PlanFile, PlanJson};
use self::preconditions::PlanPreconditions;
use self::value::AsString;
pub use self::value::Exact;
use crate::{Engine, LockedPlan, Plan, PlanOptions, Variables};

/// A plan that has been read from a file, and not yet compared with a project.
pub struct SavedPlan(PlanFile);

impl LockedPlan {
    /// Returns the contents of a plan file. Sensitive values are in it, in the clear.
    pub fn save(&self) -> Vec<u8> {
        let Self { session, plan, resume_data, .. } = self;
        let options = &resume_data.options;
        let variables = session.inputs.variables.iter();
        let provider_inputs = resume_data.provider_inputs.iter();
        let to_exact = |values: &[Value]| values.iter().cloned().map(Exact).collect();
        let state = self.prior_state();
        let prior_state =
            if state.is_empty() { None } else { Some(String::from_utf8_lossy(&state.to_json()).into_owned()) };
        let file = PlanFile {
            planned_at: session.inputs.phase.planned_at().unwrap_or_else(SystemTime::now),
            preconditions: PlanPreconditions::new(session, plan),
            variables: variables.map(|(name, value)| (name.clone(), Exact(value.clone()))).collect(),
            skip_refresh: options.skip_refresh,
            targets: options.targets.iter().cloned().map(AsString).collect(),
            replace: options.replace.iter().cloned().map(AsString).collect(),
            provider_inputs: provider_inputs.map(|(name, values)| (name.clone(), to_exact(values))).collect(),
            prior_state,
            plan: PlanJson::new(plan),
            configuration: to_raw_value(&session.inputs.providers.describe_configuration(session.engine().tree())).ok(),
        };
        file.to_bytes()
    }

    /// Returns the state that the plan starts from, after moves and before the refresh.
    pub fn prior_state(&self) -> &State {
        &self.session.prior.state
    }
}

impl SavedPlan {
    /// Returns whether a file that begins with these bytes is a plan, either Bulkhead's or Terraform's.
    pub fn is_plan(start: &[u8]) -> bool {
        format::is_plan(start)
    }

    /// Reads a plan file. Errors call the file `name`.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        PlanFile::from_bytes(name, bytes).map(Self)
    }

    /// Returns the time at which the plan was made.
    pub fn made(&self) -> SystemTime {
        self.0.planned_at
    }

    /// Returns whether planning had errors, in which case the plan can be shown but not applied.
    pub fn is_incomplete(&self) -> bool {
        !self.0.plan.errors.is_empty()
    }

    /// Returns the values of the variables that the plan was made with.
    pub fn variables(&self) -> Variables {
        self.0.variables.iter().map(|(name, Exact(value))| (name.clone(), value.clone())).collect()
    }

    /// Returns the options that the plan was made with.
    pub fn options(&self) -> PlanOptions {
        PlanOptions {
            mode: self.0.plan.mode,
            skip_refresh: self.0.skip_refresh,
            targets: self.0.targets.iter().map(|AsString(target)| target.clone()).collect(),
            replace: self.0.replace.iter().map(|AsString(addr)| addr.clone()).collect(),
            for_apply: false,
        }
    }

    /// Returns the state that the plan starts from, after moves and before the refresh.
    pub fn prior_state(&self) -> Result<State, Diagnostic> {
        let Some(json) = &self.0.prior_state else { return Ok(State::default()) };
        State::from_json(json.as_bytes())
            .map_err(|error| Diagnostic::error(format!("the state in the saved plan is damaged: {error}")))
    }
}

impl Engine {
    /// Returns what a saved plan would do. This needs some build of each of the plan's providers, but not the state.
    pub async fn read_saved_plan(&self, saved: &SavedPlan) -> Result<Plan, Diagnostics> {
        let SavedPlan(file) = saved;
        file.preconditions.check_trust(&self.project)?;
        let providers = file.preconditions.load_providers(self).await.map_err(|errors| self.note_interrupt(errors))?;
        Ok(file.plan.to_plan(&providers)?)
    }

    /// Returns the configuration that a saved plan was made from, in Terraform's JSON format.
    ///
    /// If the file does not have it, it is the project's own, and this fails unless that is still the same.
    pub async fn saved_configuration(&self, saved: &SavedPlan) -> Result<Json, Diagnostics> {
        let SavedPlan(file) = saved;
        if let Some(configuration) = &file.configuration {
            let malformed = |_| Diagnostic::error("the configuration in the saved plan is malformed").into();
            return serde_json::from_str(configuration.get()).map_err(malformed);
        }
        file.preconditions.check_configuration(&self.project)?;
        Ok(file.preconditions.load_providers(self).await?.describe_configuration(self.tree()))
    }

    /// Takes the state lock for a saved plan, unless something that the plan depends on has changed.
    /// No object is read again.
    pub async fn resume(&self, saved: SavedPlan) -> Result<LockedPlan, Diagnostics> {
        resume::resume(self, saved).await.map_err(|errors| self.note_interrupt(errors))
    }
}
