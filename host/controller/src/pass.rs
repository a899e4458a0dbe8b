//! One pass: rounds of planning and applying, under one lock and into one journal.
//!
//! Most passes are a single round. What is slow to plan is dropped, and tried again in a more
//! patient round of its own. While anything is slow, the rest gets a new round at each interval.
//! A delete or a trigger has to be planned together with its dependents. If one of those was dropped,
//! it gets a last round with them, once all others have ended.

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

/// How many times as patient a follow-up is as the round before it.
const ESCALATION: u32 = 4;

struct Pass<'a> {
    claim_table: &'a Arc<ClaimTable>,
    engine: &'a Engine,
    session: &'a SharedSession,
}

/// What has just become of a round.
enum Step {
    Planned {
        round: Arc<Round>,
        plan: PartialPlan,
        has_deferred: bool,
    },
    /// If some of the round's work needs a last round, `last_round` is the patience for that.
    Applied {
        last_round: Option<Duration>,
    },
    Failed(Diagnostics),
}

/// Makes a pass. If the backend fails, what it does not have is left in `unsaved`.
pub(crate) async fn run(
    claim_table: &Arc<ClaimTable>,
    project: &ValidatedProject,
    lock: &mut Lock,
    unsaved: &mut Option<Unsaved>,
) -> Result<(), Diagnostics> {
    let (session, warnings) = SharedSession::open(project, lock).await?;
    for warning in warnings.iter() {
        claim_table.remark(warning);
    }
    let pass = Pass { claim_table, engine: project.engine(), session: &session };
    let (mut errors, saved) = session.record(lock, pass.rounds()).await;
    if let Err(failure) = saved {
        let error =
            Diagnostic::error("the pass was cut short, because the state could not be saved").detail(failure.detail);
        errors.push(if failure.has_recovered { error } else { error.hint("the next pass carries on from here") });
        *unsaved = failure.unsaved;
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

impl Pass<'_> {
    /// Runs rounds until none is left. Returns the errors that kept a round from having a plan at all.
    async fn rounds(&self) -> Diagnostics {
        let options = &self.claim_table.options;
        let regular = RoundOptions { patience: options.patience(), kind: RoundKind::Regular };
        let follow_up = |patience| RoundOptions { patience, kind: RoundKind::FollowUp };
        let mut running = FuturesUnordered::from_iter([self.plan(regular)]);
        let mut next_regular_round: Option<Instant> = None;
        let mut last_round: Option<Duration> = None;
        let mut errors = Diagnostics::default();
        loop {
            let step = tokio::select! {
                step = running.next() => step,
                () = sleep_until(next_regular_round.unwrap_or_else(Instant::now)), if next_regular_round.is_some() => {
                    if self.is_stuck() {
                        next_regular_round = None;
                        running.push(self.plan(regular));
                    } else {
                        next_regular_round = Some(Instant::now() + regular.patience / 4);
                    }
                    continue;
                }
            };
            match step {
                None => match last_round.take() {
                    Some(patience) if !self.session.is_halted() => running.push(self.plan(follow_up(patience))),
                    _ => return errors,
                },
                Some(Step::Applied { last_round: patience }) => last_round = last_round.max(patience),
                Some(Step::Failed(causes)) => errors.extend(causes),
                Some(Step::Planned { round, plan, has_deferred }) => {
                    if round.options.kind == RoundKind::Regular {
                        next_regular_round = Some(Instant::now() + options.interval);
                    }
                    let more_patience = round.options.patience.saturating_mul(ESCALATION);
                    if has_deferred {
                        running.push(self.plan(follow_up(more_patience)));
                    }
                    running.push(Box::pin(async move {
                        if options.mode != ReconcileMode::Observe {
                            plan.apply().await;
                        }
                        Step::Applied { last_round: round.close().then_some(more_patience) }
                    }));
                }
            }
        }
    }

    /// Whether one operation is holding the pass up. A round that is long only because it has much to do is not.
    fn is_stuck(&self) -> bool {
        let patience = self.claim_table.options.patience();
        let has_slow_operation = self.engine.running().first().is_some_and(|oldest| oldest.elapsed >= patience);
        has_slow_operation && !self.session.is_halted()
    }

    fn plan(&self, options: RoundOptions) -> BoxFuture<'_, Step> {
        Box::pin(async move {
            let round = Arc::new(Round::new(self.claim_table.clone(), options));
            let plan = match self.session.plan(round.clone()).await {
                Ok(plan) => plan,
                Err(errors) => {
                    round.close();
                    return Step::Failed(errors);
                }
            };
            for diagnostic in plan.plan().diagnostics.iter() {
                self.claim_table.remark(diagnostic);
            }
            let has_deferred = round.take_plan(plan.plan());
            Step::Planned { round, plan, has_deferred }
        })
    }
}
