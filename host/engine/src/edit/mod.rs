//! Changes to the state alone, which need no provider and touch no object.

mod moves;
mod target;

use std::time::Duration;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Severity, Target};
use bulkhead_state::{Lock, State};

pub use self::moves::Moved;
pub(crate) use self::moves::carry_out;
pub(crate) use self::target::instances;
use self::target::take;
use crate::Engine;

/// How long a write may still take after a second signal.
const LAST_WRITE: Duration = Duration::from_secs(1);

/// What an edit did, or would do.
#[derive(Debug)]
pub struct Edited<T> {
    /// One for each thing that it concerns.
    pub items: Vec<T>,
    /// Warnings, and an error if the lock could not be released afterwards.
    pub diagnostics: Diagnostics,
}

impl Engine {
    /// Forgets the objects and unsettled creates at `targets`.
    pub async fn forget(&self, targets: &[Target], dry_run: bool) -> Result<Edited<InstanceAddr>, Diagnostics> {
        self.edit("state-rm", dry_run, |state| {
            let all = instances(state);
            let unmatched = targets.iter().filter(|target| !all.iter().any(|addr| target.contains(addr)));
            let mut unmatched: Vec<_> = unmatched.map(|target| target.unmatched(&all)).collect();
            if unmatched.len() == targets.len() {
                return Err(unmatched.into_iter().collect());
            }
            let items: Vec<_> = all.into_iter().filter(|addr| targets.iter().any(|it| it.contains(addr))).collect();
            items.iter().for_each(|addr| drop(take(state, addr)));
            unmatched.iter_mut().for_each(|it| it.severity = Severity::Warning);
            Ok(Edited { items, diagnostics: unmatched.into_iter().collect() })
        })
        .await
    }

    /// Gives an instance, a resource or a module another address.
    pub async fn rename(&self, from: &Target, to: &Target, dry_run: bool) -> Result<Edited<Moved>, Diagnostics> {
        self.edit("state-mv", dry_run, |state| {
            Ok(Edited { items: moves::relocate(state, from, to)?, diagnostics: Diagnostics::default() })
        })
        .await
    }

    /// Replaces the state. Unless `force` is set, `state` must follow the stored one.
    pub async fn push(&self, state: State, force: bool) -> Result<(), Diagnostic> {
        let (request, cancel) = (self.lock_request("state-push"), self.interrupt.token());
        let (backend, give_up) = (self.project.backend(), self.after_abort(LAST_WRITE));
        let push = backend.push(state, force, request, &cancel, give_up, |holder| self.waiting_for(holder));
        tokio::select! {
            pushed = push => Ok(pushed?),
            () = self.after_abort(3 * LAST_WRITE) => Err(abandoned()),
        }
    }

    /// Ends the lock with this id, whoever holds it.
    pub async fn force_unlock(&self, id: &str) -> Result<(), Diagnostic> {
        Ok(self.unless_stopped(self.project.backend().force_unlock(id)).await??)
    }

    /// Stores `state`, but after a second signal leaves time to release the lock.
    pub(crate) async fn write(&self, lock: &mut Lock, state: State) -> Result<(), Diagnostic> {
        tokio::select! {
            written = lock.write(state) => Ok(written?),
            () = self.after_abort(LAST_WRITE) => Err(abandoned()),
        }
    }

    async fn edit<T>(
        &self,
        operation: &'static str,
        dry_run: bool,
        change: impl FnOnce(&mut State) -> Result<Edited<T>, Diagnostics>,
    ) -> Result<Edited<T>, Diagnostics> {
        if dry_run {
            return change(&mut self.read_state().await?);
        }
        let mut lock = self.lock(operation).await?;
        let (mut state, mut diagnostics) = (State::clone(lock.state()), lock.warnings().clone());
        let edited = async {
            let edited = change(&mut state)?;
            if self.interrupt.is_stopped() {
                return Err(Diagnostic::interrupted().into());
            }
            self.write(&mut lock, state).await?;
            Ok::<_, Diagnostics>(edited)
        };
        match edited.await {
            Ok(edited) => {
                diagnostics.extend(edited.diagnostics);
                Ok(Edited { items: edited.items, diagnostics: self.release(lock, diagnostics).await })
            }
            Err(errors) => {
                diagnostics.extend(errors);
                Err(self.conclude(self.release(lock, diagnostics).await))
            }
        }
    }
}

fn abandoned() -> Diagnostic {
    Diagnostic::error("interrupted before the backend answered, so the state may or may not have changed")
        .hint("`bulkhead state pull` shows it")
}
