//! A plan together with the order in which to apply it.

use bulkhead_model::Diagnostics;

use crate::apply::Schedule;
use crate::plan::{Basis, Draft, MovedState, draft};
use crate::walk::{ConfiguredProviders, Setup};
use crate::{Plan, PlanOptions};

/// A plan, and all that it takes to apply it except the state lock.
pub(crate) struct ScheduledPlan {
    pub(crate) plan: Plan,
    pub(crate) schedule: Schedule,
    pub(crate) connections: ConfiguredProviders,
    pub(crate) basis: Basis,
}

impl ScheduledPlan {
    /// Plans against the `prior` state. It fails if there is no order in which the changes could be made.
    pub(crate) async fn new(setup: Setup, prior: MovedState, options: PlanOptions) -> Result<Self, Diagnostics> {
        let state = prior.state.clone();
        let Draft { run, plan, statuses, reach, connections, basis } = draft(setup, prior, options).await?;
        match Schedule::new(&run, &state, &plan, statuses, reach, &connections) {
            Ok(schedule) => Ok(Self { plan, schedule, connections, basis }),
            Err(errors) => Err(plan.diagnostics.into_iter().chain(errors).collect()),
        }
    }
}
