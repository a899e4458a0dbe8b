//! One pass: rounds of planning and applying, under one lock and into one journal.
//!
//! Most passes are a single round. What is slow to plan is dropped, and tried again in a more
//! patient round of its own. While anything is slow, the rest gets a new round at each interval.
//! A delete or a trigger has to be planned together with its dependents. If one of those was dropped,
//! it gets a last round with them, once all others have ended.

use std::sync::Arc;
use std::time::Duration;

use bulkhead_config::Phase;
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_state::{Entry, Lock, State, StateError, Unsaved};
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::claim_table::ClaimTable;
use super::round::{Round, RoundOptions};
use super::{ReconcileMode, Revision};
use crate::PlanOptions;
use crate::apply::{Applier, StateWriter};
use crate::graph::{Graph, listing};
use crate::plan::{Draft, MovedState, draft};
use crate::providers::{ProviderRequirements, Providers};
use crate::run::Setup;

/// How many times as patient a follow-up is as the round before it.
const ESCALATION: u32 = 4;

struct Pass<'a> {
    claim_table: &'a Arc<ClaimTable>,
    revision: &'a Revision,
    providers: Providers,
    state_writer: Arc<StateWriter>,
    halt: CancellationToken,
}

/// What has just become of a round.
enum Step {
    Planned {
        round: Arc<Round>,
        has_deferred: bool,
        applier: Option<Arc<Applier>>,
    },
    /// If some of its work is owed another round, this has the patience for that.
    Applied {
        owed: Option<Duration>,
    },
    Failed(Diagnostics),
}

/// Makes a pass. If the backend fails, what it does not have is left in `unsaved`.
pub(super) async fn run(
    claim_table: &Arc<ClaimTable>,
    revision: &Revision,
    lock: &mut Lock,
    unsaved: &mut Option<Unsaved>,
) -> Result<(), Diagnostics> {
    let (engine, mut providers) = (&revision.engine, revision.providers.clone());
    providers.load(engine, ProviderRequirements::default().stored_in(lock.state())).await?;
    let (halt, done, mut warnings) = (engine.interrupt.token(), CancellationToken::new(), Diagnostics::default());
    let moved = MovedState::new(&engine.project.tree, lock.state(), &mut warnings);
    warnings.iter().for_each(|warning| claim_table.remark(warning));

    let state_writer = Arc::new(StateWriter::new(State::clone(lock.state()), lock.watch(), halt.clone()));
    let pass = Pass { claim_table, revision, providers, state_writer: state_writer.clone(), halt };
    let rounds = pass.rounds(moved).inspect(|_| done.cancel());
    let (mut errors, saved) = tokio::join!(rounds, state_writer.save(lock, &done, engine));
    match saved {
        Ok(()) => errors.extend(state_writer.failure().map(|cause| Diagnostic::error(CUT_SHORT).detail(cause))),
        Err(cause) => {
            let entries = state_writer.unrecorded();
            errors.push(not_saved(cause, &entries));
            *unsaved = (!entries.is_empty()).then(|| Unsaved { saved: lock.state().clone(), entries });
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

const CUT_SHORT: &str = "the pass was cut short, because the state could not be saved";

/// The ids are given in case this process does not live to record them.
fn not_saved(cause: Option<StateError>, entries: &[Entry]) -> Diagnostic {
    let cause = cause.map_or("The backend did not answer in time.".into(), |cause| cause.to_string());
    let objects = entries.iter().filter_map(|entry| match entry {
        Entry::Object(addr, _, record) => Some(format!("Not recorded yet: {addr} [id={}]", record.id()?)),
        _ => None,
    });
    let objects: Vec<_> = objects.collect();
    let detail = format!("{cause}\n{}", listing(objects.iter().cloned(), objects.len()));
    Diagnostic::error(CUT_SHORT).detail(detail.trim_end()).hint("the next pass carries on from here")
}

impl Pass<'_> {
    /// Returns what kept a round from having a plan at all.
    async fn rounds(&self, moved: MovedState) -> Diagnostics {
        let (interval, patience) = (self.claim_table.options.interval, self.claim_table.options.patience());
        let usual = RoundOptions { patience, is_follow_up: false };
        let mut running = FuturesUnordered::from_iter([self.plan(usual, Some(moved))]);
        let (mut due, mut owed, mut errors) = (None, None, Diagnostics::default());
        loop {
            let step = tokio::select! {
                step = running.next() => step,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    // A round that is long only because it has much to do needs no company.
                    let oldest = self.revision.engine.loader.running().into_iter().next();
                    let is_stuck = oldest.is_some_and(|it| it.elapsed >= patience) && !self.halt.is_cancelled();
                    due = (!is_stuck).then(|| Instant::now() + patience / 4);
                    running.extend(is_stuck.then(|| self.plan(usual, None)));
                    continue;
                }
            };
            match step {
                None => match owed.take().filter(|_| !self.halt.is_cancelled()) {
                    Some(patience) => running.push(self.plan(RoundOptions { patience, is_follow_up: true }, None)),
                    None => return errors,
                },
                Some(Step::Applied { owed: more }) => owed = owed.max(more),
                Some(Step::Failed(causes)) => errors.extend(causes),
                Some(Step::Planned { round, has_deferred, applier }) => {
                    if !round.terms.is_follow_up {
                        due = Some(Instant::now() + interval);
                    }
                    let patience = round.terms.patience.saturating_mul(ESCALATION);
                    running
                        .extend(has_deferred.then(|| self.plan(RoundOptions { patience, is_follow_up: true }, None)));
                    running.push(Box::pin(async move {
                        if let Some(applier) = applier {
                            applier.walk().await;
                        }
                        Step::Applied { owed: round.close().then_some(patience) }
                    }));
                }
            }
        }
    }

    /// The first round plans against the `moved` state, and the others against what the rounds have made of it.
    fn plan(&self, terms: RoundOptions, moved: Option<MovedState>) -> BoxFuture<'_, Step> {
        Box::pin(async move { self.try_plan(terms, moved).await.unwrap_or_else(Step::Failed) })
    }

    async fn try_plan(&self, terms: RoundOptions, moved: Option<MovedState>) -> Result<Step, Diagnostics> {
        let (Revision { engine, variables, .. }, number) = (self.revision, self.claim_table.next_round());
        let acts = self.claim_table.options.mode != ReconcileMode::Observe;
        let prior = moved.unwrap_or_else(|| {
            let state = Arc::new(self.state_writer.with_state(|state| state.clone()));
            match acts {
                // A move that has become possible since waits for the next pass: other rounds are writing.
                true => MovedState { state, origins: Arc::default() },
                false => MovedState::new(&engine.project.tree, &state, &mut Diagnostics::default()),
            }
        });
        let graph = Arc::new(Graph::new(&engine.project.tree, &prior.state)?);
        let round = Arc::new(Round::new(self.claim_table.clone(), number, terms, &graph, self.halt.clone()));
        let (engine, providers, variables) = (engine.clone(), self.providers.clone(), variables.clone());
        let setup = Setup { engine, graph, providers, variables, phase: Phase::planning(), round: Some(round.clone()) };

        let drafted = draft(setup.clone(), prior.clone(), PlanOptions::default()).await;
        let Draft { plan, schedule, connections, .. } = drafted.inspect_err(|_| _ = round.close())?;
        plan.diagnostics.iter().for_each(|diagnostic| self.claim_table.remark(diagnostic));
        if round.is_void() && !prior.origins.is_empty() {
            round.close();
            return Err(Diagnostic::error("nothing is changed while a `moved` block is in error").into());
        }
        let applier = Applier::new(setup, plan, schedule, connections, self.state_writer.clone());
        if acts {
            // Only the first round has moves, and it is alone.
            self.state_writer.rebase(|state| {
                if !prior.origins.is_empty() {
                    state.clone_from(&prior.state);
                }
                applier.open(&prior.state, state);
            });
        }
        let has_deferred = round.planned(applier.plan());
        Ok(Step::Planned { round, has_deferred, applier: acts.then_some(applier) })
    }
}
