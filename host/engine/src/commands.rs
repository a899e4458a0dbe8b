//! The engine's commands that need providers. The commands that only change the state are in `edit`.

use std::sync::Arc;

use bulkhead_model::{Diagnostics, InstanceAddr};
use bulkhead_provider::Provider;
use bulkhead_state::State;

use crate::providers::{ProviderRequirements, Providers};
use crate::{Engine, LockedPlan, PlanOptions, Stored, Variables, import, stored};

impl Engine {
    /// Compiles every provider that the configuration or the `state` names, and returns them in order of name.
    pub async fn load_providers(&self, state: &State) -> Result<Vec<Arc<dyn Provider>>, Diagnostics> {
        let tree = self.tree();
        let requirements = ProviderRequirements::default().required_by(tree).used_by(tree).stored_in(state);
        let mut providers = Providers::default();
        providers.load(self, requirements).await.map_err(|errors| self.note_interrupt(errors))?;
        Ok(providers.into_vec())
    }

    /// Describes the configuration in Terraform's JSON format. A provider that cannot be loaded is no error, and
    /// its blocks are described without their arguments.
    pub async fn describe_configuration(&self) -> serde_json::Value {
        let mut providers = Providers::default();
        providers.load(self, ProviderRequirements::default().used_by(self.tree())).await.ok();
        providers.describe_configuration(self.tree())
    }

    /// Checks the configuration, without the state or the values of variables.
    pub async fn validate(&self) -> Diagnostics {
        let diagnostics = match self.load_and_validate().await {
            Ok((_providers, warnings)) => warnings,
            Err(errors) => errors,
        };
        self.note_interrupt(diagnostics)
    }

    /// Takes the state lock, refreshes and plans.
    ///
    /// An error means that there is no plan and no lock. The failure of a single resource is not such an error: the
    /// plan is made without that resource and its dependents, and has the failure among its diagnostics.
    pub async fn plan(&self, variables: Variables, options: PlanOptions) -> Result<LockedPlan, Diagnostics> {
        let operation = if options.for_apply { "OperationTypeApply" } else { "OperationTypePlan" };
        let session = self.open_session(variables, operation).await.map_err(|errors| self.note_interrupt(errors))?;
        LockedPlan::new(session, options).await.map_err(|errors| self.note_interrupt(errors))
    }

    /// Records the existing object `id` as the instance `addr`. On success, returns any warnings.
    pub async fn import(
        &self,
        variables: Variables,
        addr: &InstanceAddr,
        id: &str,
    ) -> Result<Diagnostics, Diagnostics> {
        let mut session = self.open_session(variables, "import").await.map_err(|errors| self.note_interrupt(errors))?;
        let (is_imported, diagnostics) = import::import(&mut session, addr, id).await;
        let diagnostics = session.prepend_warnings(diagnostics);
        let diagnostics = session.close(diagnostics).await;
        if is_imported && !diagnostics.has_errors() { Ok(diagnostics) } else { Err(self.note_interrupt(diagnostics)) }
    }

    /// Returns the objects in `state` in order of address, or `only` those of one instance.
    pub async fn show(&self, state: &State, only: Option<&InstanceAddr>) -> Result<Vec<Stored>, Diagnostics> {
        stored::show(self, state, only).await.map_err(|errors| self.note_interrupt(errors))
    }
}
