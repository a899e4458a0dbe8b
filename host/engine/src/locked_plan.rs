//! A plan that holds the state lock until it is applied or given up.

use bulkhead_model::Diagnostics;

use crate::apply::{self, Applied, Schedule};
use crate::plan::ResumeData;
use crate::scheduled_plan::ScheduledPlan;
use crate::session::Session;
use crate::walk::ConfiguredProviders;
use crate::{Plan, PlanOptions};

/// A plan, and the state lock that keeps it from going stale. Dropping it releases the lock.
pub struct LockedPlan {
    pub(crate) session: Session,
    pub(crate) plan: Plan,
    pub(crate) schedule: Schedule,
    /// The providers whose configuration was known during the plan, and so cannot change.
    pub(crate) configured_providers: ConfiguredProviders,
    pub(crate) resume_data: ResumeData,
}

impl LockedPlan {
    /// Plans under the lock that `session` holds, and releases the lock if that fails.
    pub(crate) async fn new(session: Session, options: PlanOptions) -> Result<Self, Diagnostics> {
        match ScheduledPlan::new(session.inputs.clone(), session.prior.clone(), options).await {
            Ok(ScheduledPlan { mut plan, schedule, configured_providers, resume_data }) => {
                plan.diagnostics = session.prepend_warnings(plan.diagnostics);
                Ok(Self { session, plan, schedule, configured_providers, resume_data })
            }
            Err(errors) => {
                let errors = session.prepend_warnings(errors);
                Err(session.close(errors).await)
            }
        }
    }

    /// Returns what an apply would do.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Releases the lock and changes nothing.
    pub async fn release(self) -> Diagnostics {
        self.session.close(Diagnostics::default()).await
    }

    /// Carries out the plan, saves the state, and releases the lock.
    ///
    /// Even an empty plan records what the refresh found. A resource that could not be planned is not touched, and
    /// nothing that it depends on is deleted.
    pub async fn apply(self) -> Applied {
        apply::apply(self.session, self.plan, self.schedule, self.configured_providers).await
    }
}
