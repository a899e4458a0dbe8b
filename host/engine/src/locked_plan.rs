//! A plan that holds the state lock until it is applied or given up.

use bulkhead_model::Diagnostics;

use crate::apply::{self, Applied, Schedule};
use crate::plan::Basis;
use crate::scheduled_plan::ScheduledPlan;
use crate::session::Session;
use crate::walk::ConfiguredProviders;
use crate::{Plan, PlanOptions};

/// A plan, and the state lock that keeps it true. Dropping it frees the lock.
pub struct LockedPlan {
    pub(crate) session: Session,
    pub(crate) plan: Plan,
    pub(crate) schedule: Schedule,
    /// The providers whose configuration was known, and so cannot change.
    pub(crate) connections: ConfiguredProviders,
    pub(crate) basis: Basis,
}

impl LockedPlan {
    /// Plans under the lock that `session` holds, and frees the lock if no plan comes of it.
    pub(crate) async fn new(session: Session, options: PlanOptions) -> Result<Self, Diagnostics> {
        match ScheduledPlan::new(session.setup.clone(), session.prior.clone(), options).await {
            Ok(ScheduledPlan { mut plan, schedule, connections, basis }) => {
                plan.diagnostics = session.with_warnings(plan.diagnostics);
                Ok(Self { session, plan, schedule, connections, basis })
            }
            Err(errors) => {
                let errors = session.with_warnings(errors);
                Err(session.close(errors).await)
            }
        }
    }

    /// What an apply would do.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Frees the lock and changes nothing.
    pub async fn release(self) -> Diagnostics {
        self.session.close(Diagnostics::default()).await
    }

    /// Carries the plan out, saves the state, and frees the lock. Even an empty plan records what
    /// the refresh found. Whatever could not be planned is left alone, with all that it depends on.
    pub async fn apply(self) -> Applied {
        apply::apply(self.session, self.plan, self.schedule, self.connections).await
    }
}
