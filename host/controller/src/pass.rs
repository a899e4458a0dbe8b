//! One pass: rounds of planning and applying, which share one state lock and one journal.
//!
//! Most passes have a single round. There are three reasons for more:
//!
//! - An instance that is slow to plan is *deferred*: its round goes on without it, and a follow-up round tries it
//!   again with more time.
//! - While any operation is slow, the other instances get a new regular round at each interval.
//! - A delete, or a change that `replace_triggered_by` names, must be planned together with its dependents. If one of
//!   those was deferred, they all get a final round once every other round has ended.

use std::future;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_engine::{Engine, PartialPlan, SharedSession, ValidatedProject};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_state::{Lock, Unsaved};
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep_until};

use crate::ReconcileMode;
use crate::claim_table::ClaimTable;
use crate::instance_state::RoundKind;
use crate::round::{Round, RoundOptions};

/// The slow threshold of a follow-up round is this many times that of the round before it.
const FOLLOW_UP_THRESHOLD_FACTOR: u32 = 4;

struct Pass<'a> {
    claim_table: &'a Arc<ClaimTable>,
    engine: &'a Engine,
    session: &'a SharedSession,
}

/// The result of a round's plan or of its apply.
enum RoundEvent {
    Planned {
        round: Arc<Round>,
        plan: PartialPlan,
        has_deferred: bool,
    },
    PlanningFailed(Diagnostics),
    Applied {
        /// The slow threshold for a final round, if some of this round's instances need one.
        final_round_threshold: Option<Duration>,
    },
}

/// Runs a pass. If the backend fails, the changes that it lacks are left in `unsaved`.
pub(crate) async fn run(
    claim_table: &Arc<ClaimTable>,
    project: &ValidatedProject,
    lock: &mut Lock,
    unsaved: &mut Option<Unsaved>,
) -> Result<(), Diagnostics> {
    let (session, warnings) = SharedSession::open(project, lock).await?;
    for warning in warnings.iter() {
        claim_table.report_diagnostic(warning);
    }
    let pass = Pass { claim_table, engine: project.engine(), session: &session };
    let (mut errors, save_result) = session.record(lock, pass.run_rounds()).await;
    if let Err(failure) = save_result {
        let mut error =
            Diagnostic::error("the pass was cut short, because the state could not be saved").detail(failure.detail);
        if !failure.has_recovered {
            error = error.hint("the next pass carries on from here");
        }
        errors.push(error);
        *unsaved = failure.unsaved;
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

impl Pass<'_> {
    /// Runs rounds until no work is left. Returns the errors that kept a round from having a plan at all.
    async fn run_rounds(&self) -> Diagnostics {
        let options = &self.claim_table.options;
        let regular = RoundOptions { slow_threshold: options.slow_threshold(), kind: RoundKind::Regular };
        let mut running = FuturesUnordered::from_iter([self.plan(regular)]);
        let mut next_regular_round: Option<Instant> = None;
        let mut final_round_threshold: Option<Duration> = None;
        let mut errors = Diagnostics::default();
        loop {
            let event = tokio::select! {
                event = running.next() => event,
                () = sleep_until_if_set(next_regular_round) => {
                    if self.is_held_up_by_slow_operation() {
                        next_regular_round = None;
                        running.push(self.plan(regular));
                    } else {
                        next_regular_round = Some(Instant::now() + regular.slow_threshold / 4);
                    }
                    continue;
                }
            };
            match event {
                Some(RoundEvent::Planned { round, plan, has_deferred }) => {
                    if round.options.kind == RoundKind::Regular {
                        next_regular_round = Some(Instant::now() + options.interval);
                    }
                    if has_deferred {
                        running.push(self.plan_follow_up(follow_up_threshold(&round)));
                    }
                    running.push(self.apply(round, plan));
                }
                Some(RoundEvent::PlanningFailed(causes)) => errors.extend(causes),
                Some(RoundEvent::Applied { final_round_threshold: requested }) => {
                    final_round_threshold = final_round_threshold.max(requested);
                }
                // Every round has ended.
                None => match final_round_threshold.take() {
                    Some(threshold) if !self.session.is_cancelled() => running.push(self.plan_follow_up(threshold)),
                    _ => return errors,
                },
            }
        }
    }

    /// Returns whether a single operation is delaying the pass. A round that only has much to do does not count.
    fn is_held_up_by_slow_operation(&self) -> bool {
        let threshold = self.claim_table.options.slow_threshold();
        let has_slow_operation = self.engine.running().first().is_some_and(|oldest| oldest.elapsed >= threshold);
        has_slow_operation && !self.session.is_cancelled()
    }

    /// Begins a round, and makes its plan.
    fn plan(&self, options: RoundOptions) -> BoxFuture<'_, RoundEvent> {
        Box::pin(async move {
            let round = Arc::new(Round::new(self.claim_table.clone(), options));
            let plan = match self.session.plan(round.clone()).await {
                Ok(plan) => plan,
                Err(errors) => {
                    round.finish();
                    return RoundEvent::PlanningFailed(errors);
                }
            };
            for diagnostic in plan.plan().diagnostics.iter() {
                self.claim_table.report_diagnostic(diagnostic);
            }
            let has_deferred = round.finish_planning(plan.plan());
            RoundEvent::Planned { round, plan, has_deferred }
        })
    }

    fn plan_follow_up(&self, slow_threshold: Duration) -> BoxFuture<'_, RoundEvent> {
        self.plan(RoundOptions { slow_threshold, kind: RoundKind::FollowUp })
    }

    /// Applies a round's plan, unless the controller only observes, and ends the round.
    fn apply(&self, round: Arc<Round>, plan: PartialPlan) -> BoxFuture<'_, RoundEvent> {
        Box::pin(async move {
            if self.claim_table.options.mode != ReconcileMode::Observe {
                plan.apply().await;
            }
            let needs_final_round = round.finish();
            let final_round_threshold = if needs_final_round { Some(follow_up_threshold(&round)) } else { None };
            RoundEvent::Applied { final_round_threshold }
        })
    }
}

fn follow_up_threshold(round: &Round) -> Duration {
    round.options.slow_threshold.saturating_mul(FOLLOW_UP_THRESHOLD_FACTOR)
}

/// Sleeps until `deadline`, or for ever if there is none.
async fn sleep_until_if_set(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => future::pending().await,
    }
}
