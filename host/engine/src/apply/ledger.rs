//! The state as an apply changes it, and keeping that saved.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bulkhead_model::Diagnostic;
use bulkhead_sandbox::Object;
use bulkhead_state::{Lock, State, StateError, write_recovery_copy};
use tokio_util::sync::CancellationToken;

use super::{Fate, Schedule};
use crate::run::{Run, locked};
use crate::{Action, Plan, Tally, stored};

/// The least time between two saves.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

/// A save costs in proportion to the whole state. Resting this many times as long as the last one
/// took keeps all of them together to a fixed share of the apply.
const REST_FACTOR: u32 = 20;

pub(super) struct Ledger {
    pub(super) state: State,
    /// By change: what has become of it, unless it is done.
    pub(super) fates: Vec<Option<Fate>>,
    /// By change: whether the object that it found has been deleted.
    pub(super) deleted: Vec<bool>,
    pub(super) tally: Tally,
}

impl Ledger {
    /// Starts from `saved`, with all of the plan that needs no provider: the refresh, moves, data
    /// that has been read, new dependencies of unchanged objects, and outputs that go.
    pub(super) fn new(run: &Run, saved: &State, plan: &Plan, schedule: &Schedule) -> Self {
        let mut state = saved.clone();
        for addr in &plan.forgotten {
            state.remove(addr);
        }
        for output in plan.outputs.iter().filter(|output| output.action == Action::Delete) {
            state.outputs.remove(&output.name);
        }
        for (node, block) in run.graph().blocks() {
            let mut dependencies = None;
            let changes = &plan.changes[schedule.changes[node.index()].clone()];
            for change in changes.iter().filter(|change| !change.before.is_null()) {
                let object = Object { value: change.before.clone(), private: change.private.clone() };
                let mut record = stored::encode(saved.get(change.stored_at()), &change.schema, &object);
                if block.is_managed() && change.action == Action::None {
                    record.dependencies = dependencies.get_or_insert_with(|| run.graph().dependencies(node)).clone();
                    record.create_before_destroy = false;
                }
                state.insert(&change.addr, &block.provider_addr, Arc::new(record));
                if let Some(addr) = &change.moved_from {
                    state.remove(addr);
                }
            }
        }
        let fates = plan.changes.iter().map(|change| (change.action != Action::None).then_some(Fate::NotStarted));
        Self { state, fates: fates.collect(), deleted: vec![false; plan.changes.len()], tally: Tally::default() }
    }
}

/// Saves the ledger now and then until `done` is set, or until a save fails.
pub(super) async fn keep_saved(
    lock: &mut Lock,
    ledger: &Mutex<Ledger>,
    done: &CancellationToken,
) -> Result<(), StateError> {
    let mut rest = SAVE_INTERVAL;
    while done.run_until_cancelled(tokio::time::sleep(rest)).await.is_some() {
        let (started, state) = (Instant::now(), locked(ledger).state.clone());
        lock.write(state).await?;
        rest = SAVE_INTERVAL.max(started.elapsed() * REST_FACTOR);
    }
    Ok(())
}

/// Writes a state that could not be saved somewhere else, and says where.
pub(super) async fn rescue(run: &Run, state: State, saved: &State, cause: StateError) -> (Diagnostic, Option<PathBuf>) {
    let project = &run.setup.engine.project;
    let location = project.backend().location();
    match write_recovery_copy(&project.dir, state, saved).await {
        Ok(path) => {
            let hint = format!("before anything else runs, restore {location} from {}", path.display());
            (Diagnostic::error("the state could not be saved").detail(cause.to_string()).hint(hint), Some(path))
        }
        Err(error) => {
            let error = Diagnostic::error("the state could not be saved, and nor could a recovery copy")
                .detail(format!("{cause}\n{error}"))
                .hint(format!("objects that this run created may be missing from {location}: import them"));
            (error, None)
        }
    }
}
