//! Applying: a second walk that makes the planned changes, and records each as it happens.
//!
//! | Module | Job |
//! |---|---|
//! | `schedule` | Gathers what the apply needs to know about each block |
//! | `order` | Puts the steps of the apply in order |
//! | `state_only` | Makes the changes that need no provider, before the walk |
//! | `applier` | Walks the steps |
//! | `instance` | Applies the change of one instance |
//! | `change_journal` | Turns the stages of one create, update or delete into journal entries |
//! | `state_writer` | Makes those entries durable, and writes the state |
//! | `progress` | Tracks how far each change has got |

mod applier;
mod change_journal;
mod instance;
mod order;
mod progress;
mod schedule;
mod state_only;
mod state_writer;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, Str, Value};
use bulkhead_state::State;
use futures::FutureExt;
use tokio_util::sync::CancellationToken;

pub(crate) use self::applier::Applier;
pub use self::progress::{ChangeStatus, Unfinished};
pub(crate) use self::schedule::Schedule;
pub(crate) use self::state_writer::{SaveError, StateWriter};
use crate::session::Session;
use crate::walk::ConfiguredProviders;
use crate::{ChangeCounts, Plan};

/// The result of an apply.
#[derive(Debug)]
#[non_exhaustive]
pub struct Applied {
    /// The number of objects that the apply affected.
    pub counts: ChangeCounts,
    /// The planned changes that the apply did not complete, in order of address.
    pub unfinished: Vec<Unfinished>,
    /// The outputs as the state has them after the apply.
    pub outputs: BTreeMap<Str, Value>,
    /// The errors and warnings. There is an error whenever anything is unfinished. If the state could not be saved, the
    /// last error says so.
    pub diagnostics: Diagnostics,
    /// Whether an interrupt cut the apply short.
    pub interrupted: bool,
    /// The file to which the state was written instead, if it could not be saved.
    pub recovery: Option<PathBuf>,
}

/// Carries out `plan`, saves the state whatever has happened, and releases the session's lock.
pub(crate) async fn apply(
    mut session: Session,
    plan: Plan,
    schedule: Schedule,
    configured_providers: ConfiguredProviders,
) -> Applied {
    let engine = session.engine().clone();
    let prior = &session.prior.state;
    let state_writer = Arc::new(StateWriter::new(State::clone(prior), session.lock.watch(), engine.interrupt.token()));
    let applier = Applier::new(session.inputs.clone(), plan, schedule, configured_providers, state_writer.clone());
    state_writer.rebase(|state| applier.apply_state_only_changes(prior, state));

    let done = CancellationToken::new();
    let walk = applier.run().inspect(|_| done.cancel());
    let (all_steps_done, saved) = tokio::join!(walk, state_writer.run(&mut session.lock, &done, &engine));

    let (mut counts, unfinished) = applier.results();
    let state = state_writer.with_state(std::mem::take);
    let marked = |output: &Value| engine.operator_secrets.mark_output(output);
    let outputs = state.outputs.iter().map(|(name, output)| (name.clone(), marked(&output.value))).collect();
    let plan_errors = applier.plan.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
    let mut diagnostics: Diagnostics = plan_errors.cloned().collect();
    diagnostics.extend(applier.walk.take_diagnostics());

    let mut save_error = None;
    let mut recovery = None;
    if let Err(cause) = saved {
        if state_writer.has_saved_nothing() {
            // A change that exists only in the state, such as one to a `terraform_data`, is lost with the state.
            counts = ChangeCounts::default();
        }
        let (error, recovery_copy) = state_writer.handle_save_error(&session.lock, state, cause).await;
        save_error = Some(error);
        recovery = recovery_copy;
    } else if let Some(cause) = state_writer.failure() {
        let error = Diagnostic::error("the apply was stopped, because the state could not be saved")
            .detail(cause)
            .hint("everything that was done has since been saved: apply again to do the rest");
        diagnostics.push(error);
    }

    let mut diagnostics = session.close(diagnostics).await;
    let is_complete = all_steps_done && unfinished.is_empty();
    let interrupted = !is_complete && engine.interrupt.is_stopped();
    if interrupted {
        diagnostics = engine.note_interrupt(diagnostics);
    }
    if let Some(error) = save_error {
        diagnostics.push(error);
    }
    if !unfinished.is_empty() && !diagnostics.has_errors() {
        diagnostics
            .push(Diagnostic::error("some changes were not applied, because other resources could not be planned"));
    }
    Applied { counts, unfinished, outputs, diagnostics, interrupted, recovery }
}
