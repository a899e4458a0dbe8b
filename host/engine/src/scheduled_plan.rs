//! A plan together with the order in which to apply it.

use bulkhead_model::Diagnostics;

use crate::apply::Schedule;
use crate::plan::{MovedState, ResumeData, UnscheduledPlan, make_plan};
use crate::walk::{ConfiguredProviders, WalkInputs};
use crate::{Plan, PlanOptions};

/// A plan, and everything that it takes to apply it except the state lock.
pub(crate) struct ScheduledPlan {
    pub(crate) plan: Plan,
    pub(crate) schedule: Schedule,
    /// The providers whose configuration was known during the plan, and so cannot change.
    pub(crate) configured_providers: ConfiguredProviders,
    pub(crate) resume_data: ResumeData,
}

impl ScheduledPlan {
    /// Plans against the `prior` state. Fails if there is no order in which the changes could be made.
    pub(crate) async fn new(inputs: WalkInputs, prior: MovedState, options: PlanOptions) -> Result<Self, Diagnostics> {
        let state = prior.state.clone();
        let UnscheduledPlan { walk, plan, statuses, coverage, configured_providers, resume_data } =
            make_plan(inputs, prior, options).await?;
        match Schedule::new(&walk, &state, &plan, statuses, coverage, &configured_providers) {
            Ok(schedule) => Ok(Self { plan, schedule, configured_providers, resume_data }),
            Err(errors) => Err(plan.diagnostics.into_iter().chain(errors).collect()),
        }
    }
}
