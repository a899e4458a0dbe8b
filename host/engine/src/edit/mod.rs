//! The commands that change only the state, such as `state rm` and `state mv`. They need no provider and
//! touch no object.

mod instances;
mod moves;
mod records;

use std::time::Duration;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, ProviderSource, Severity, Target};
use bulkhead_state::{Backend, Lock, State, StateError};

pub(crate) use self::instances::all_instances;
use self::instances::take_instance;
pub use self::moves::Moved;
pub(crate) use self::moves::apply_moves;
use crate::Engine;

/// The time that a write may still take after a second signal.
const WRITE_GRACE_PERIOD: Duration = Duration::from_secs(1);

/// What an edit of the state did or, in a dry run, would do.
#[derive(Debug)]
pub struct Edited<T> {
    /// One item for each instance that the edit affects.
    pub items: Vec<T>,
    /// The warnings, and an error if the lock could not be released afterwards.
    pub diagnostics: Diagnostics,
}

impl Engine {
    /// Removes from the state the objects that `targets` name, and the creates of unknown outcome. This is `state rm`.
    pub async fn forget(&self, targets: &[Target], dry_run: bool) -> Result<Edited<InstanceAddr>, Diagnostics> {
        self.edit("state-rm", dry_run, |state| remove_targets(state, targets)).await
    }

    /// Gives an instance, a resource or a module another address. This is `state mv`.
    pub async fn rename(&self, from: &Target, to: &Target, dry_run: bool) -> Result<Edited<Moved>, Diagnostics> {
        let move_target = |state: &mut State| {
            let moves = moves::move_target(state, from, to)?;
            Ok(Edited { items: moves, diagnostics: Diagnostics::default() })
        };
        self.edit("state-mv", dry_run, move_target).await
    }

    /// Sets whether an object is to be replaced by the next apply. This is `taint` and `untaint`.
    pub async fn set_tainted(
        &self,
        addr: &InstanceAddr,
        is_tainted: bool,
        may_be_missing: bool,
    ) -> Result<Edited<InstanceAddr>, Diagnostics> {
        let operation = if is_tainted { "taint" } else { "untaint" };
        self.edit(operation, false, |state| records::set_tainted(state, addr, is_tainted, may_be_missing)).await
    }

    /// Gives the objects of one provider to another. This is `state replace-provider`.
    pub async fn replace_provider(
        &self,
        from: &ProviderSource,
        to: &ProviderSource,
        dry_run: bool,
    ) -> Result<Edited<InstanceAddr>, Diagnostics> {
        self.edit("state-replace-provider", dry_run, |state| Ok(records::replace_provider(state, from, to))).await
    }

    /// Replaces the stored state with `state`, which must be a successor of it unless `force` is set.
    pub async fn push(&self, state: State, force: bool) -> Result<(), Diagnostic> {
        self.push_to(self.project.backend(), state, force).await
    }

    pub(crate) async fn push_to(&self, backend: &Backend, state: State, force: bool) -> Result<(), Diagnostic> {
        let request = self.lock_request("state-push");
        let cancellation = self.interrupt.token();
        let give_up = self.after_abort(WRITE_GRACE_PERIOD);
        let push =
            backend.push(state, force, request, &cancellation, give_up, |holder| self.emit_waiting_for_lock(holder));
        tokio::select! {
            pushed = push => Ok(pushed?),
            // The push gives up on its write earlier than this, which leaves it time to release the lock.
            () = self.after_abort(3 * WRITE_GRACE_PERIOD) => Err(aborted_write_error()),
        }
    }

    /// Ends the lock with this id, whoever holds it.
    pub async fn force_unlock(&self, id: &str) -> Result<(), Diagnostic> {
        Ok(self.unless_stopped(self.project.backend().force_unlock(id)).await??)
    }

    pub(crate) async fn write_state(&self, lock: &mut Lock, state: State) -> Result<(), Diagnostic> {
        self.unless_aborted(lock.write(state)).await
    }

    /// Runs a `write`. After a second signal, this gives up early enough to leave time for releasing the lock.
    pub(crate) async fn unless_aborted(
        &self,
        write: impl Future<Output = Result<(), StateError>>,
    ) -> Result<(), Diagnostic> {
        tokio::select! {
            written = write => Ok(written?),
            () = self.after_abort(WRITE_GRACE_PERIOD) => Err(aborted_write_error()),
        }
    }

    /// Makes `change` to the state under the lock. A dry run makes it to a copy, and takes no lock.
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
        let mut diagnostics = lock.warnings().clone();
        match self.edit_locked(&mut lock, change).await {
            Ok(edited) => {
                diagnostics.extend(edited.diagnostics);
                Ok(Edited { items: edited.items, diagnostics: self.release(lock, diagnostics).await })
            }
            Err(errors) => {
                diagnostics.extend(errors);
                Err(self.note_interrupt(self.release(lock, diagnostics).await))
            }
        }
    }

    /// Makes `change` to the state that `lock` holds, and stores the result unless there has been an interrupt.
    async fn edit_locked<T>(
        &self,
        lock: &mut Lock,
        change: impl FnOnce(&mut State) -> Result<Edited<T>, Diagnostics>,
    ) -> Result<Edited<T>, Diagnostics> {
        let mut state = State::clone(lock.state());
        let edited = change(&mut state)?;
        if self.interrupt.is_stopped() {
            return Err(Diagnostic::interrupted().into());
        }
        self.write_state(lock, state).await?;
        Ok(edited)
    }
}

/// Removes the instances that `targets` name. A target that names nothing is an error only if all of them do.
fn remove_targets(state: &mut State, targets: &[Target]) -> Result<Edited<InstanceAddr>, Diagnostics> {
    let mut instances = all_instances(state);
    let mut unmatched = Vec::new();
    for target in targets {
        if !instances.iter().any(|addr| target.contains(addr)) {
            unmatched.push(target.unmatched(&instances));
        }
    }
    if unmatched.len() == targets.len() {
        return Err(unmatched.into_iter().collect());
    }
    for diagnostic in &mut unmatched {
        diagnostic.severity = Severity::Warning;
    }
    instances.retain(|addr| targets.iter().any(|target| target.contains(addr)));
    for addr in &instances {
        take_instance(state, addr);
    }
    Ok(Edited { items: instances, diagnostics: unmatched.into_iter().collect() })
}

fn aborted_write_error() -> Diagnostic {
    Diagnostic::error("interrupted before the backend answered, so the state may or may not have changed")
        .hint("`bulkhead state pull` shows the current state")
}
