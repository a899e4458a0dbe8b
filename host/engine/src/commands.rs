//! The engine's commands that need providers. Those that only change the state are in `edit`.

use std::sync::Arc;

use bulkhead_model::{Diagnostics, InstanceAddr};
use bulkhead_provider::Provider;
use bulkhead_state::State;

use crate::providers::{ProviderRequirements, Providers};
use crate::{Engine, LockedPlan, PlanOptions, Stored, Variables, import, stored};

impl Engine {
    /// Sets up the backend and remembers its settings.
    /// Then compiles every provider that the configuration or the state names, and lists them by name.
    pub async fn init(&self) -> Result<Vec<Arc<dyn Provider>>, Diagnostics> {
        self.unless_stopped(self.project.init_backend()).await??;
        let (tree, state) = (&self.project.tree, self.read_outputs().await?);
        let mut providers = Providers::default();
        let loaded = providers
            .load(self, ProviderRequirements::default().required_by(tree).used_by(tree).stored_in(&state))
            .await;
        loaded.map(|()| providers.into_vec()).map_err(|errors| self.conclude(errors))
    }

    /// Checks the configuration, without the state or the values of variables.
    pub async fn validate(&self) -> Diagnostics {
        self.conclude(self.prepare().await.map_or_else(|errors| errors, |(_, warnings)| warnings))
    }

    /// Takes the state lock, refreshes and plans.
    ///
    /// An error means that there is no plan and no lock. A resource that fails alone does not
    /// cause one: the plan is made without it and its dependents, and has the error.
    pub async fn plan(&self, variables: Variables, options: PlanOptions) -> Result<LockedPlan, Diagnostics> {
        let operation = if options.for_apply { "OperationTypeApply" } else { "OperationTypePlan" };
        let session = self.open(variables, operation).await.map_err(|errors| self.conclude(errors))?;
        LockedPlan::new(session, options).await.map_err(|errors| self.conclude(errors))
    }

    /// Records the existing object `id` as the instance `addr`. Success can come with warnings.
    pub async fn import(
        &self,
        variables: Variables,
        addr: &InstanceAddr,
        id: &str,
    ) -> Result<Diagnostics, Diagnostics> {
        let mut session = self.open(variables, "import").await.map_err(|errors| self.conclude(errors))?;
        let (imported, diagnostics) = import::import(&mut session, addr, id).await;
        let diagnostics = session.with_warnings(diagnostics);
        let diagnostics = session.close(diagnostics).await;
        if imported && !diagnostics.has_errors() { Ok(diagnostics) } else { Err(self.conclude(diagnostics)) }
    }

    /// The objects in `state`, or those of `only` one instance, in order of address.
    pub async fn show(&self, state: &State, only: Option<&InstanceAddr>) -> Result<Vec<Stored>, Diagnostics> {
        stored::show(self, state, only).await.map_err(|errors| self.conclude(errors))
    }
}
