//! Deletes all the objects that the check has created, and lists those that could not be deleted.

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Mode};
use bulkhead_state::{RecoveryKey, State};
use bulkhead_views::render::text::{one_line, quoted};

use super::Check;
use super::harness::{Goal, Harness};

impl Check<'_> {
    pub(super) async fn clean_up(&self) {
        self.clean_up_side_state().await;
        self.fault_injector.despite_interrupt(self.destroy_or_list(&self.main, None)).await;
    }

    /// Deletes the object that only the side state may know of. Its other objects are in the main state too.
    pub(super) async fn clean_up_side_state(&self) {
        let addr = self.side_only_instance.lock().take();
        if let Some(addr) = addr {
            self.fault_injector.despite_interrupt(self.destroy_or_list(&self.side, Some(&addr))).await;
        }
    }

    /// Deletes the objects in the state of `harness`, or only `target`. Objects that remain are listed as leftovers.
    async fn destroy_or_list(&self, harness: &Harness, target: Option<&InstanceAddr>) {
        let Err(errors) = self.destroy(harness, target).await else { return };
        self.add_findings(errors.into_iter().filter(|error| !error.is_interrupt()).collect());
        match harness.state().await {
            Ok(state) => self.list_leftovers(&state, |addr| target.is_none_or(|target| target == addr)),
            Err(_) => self.leftovers.lock().push("any objects in the check's state, which cannot be read".into()),
        }
    }

    async fn destroy(&self, harness: &Harness, target: Option<&InstanceAddr>) -> Result<(), Diagnostics> {
        let state = harness.state().await?;
        if state.resources.is_empty() {
            return Ok(());
        }
        // If a create with an idempotency token has no known result, only repeating it reveals the object.
        for (addr, .., unsettled) in state.unsettled() {
            if matches!(unsettled.recovery_key, RecoveryKey::Token(_)) {
                let _ = harness.apply(Goal::new(self.initial_variables).target(&addr)).await;
            }
        }
        let before_destroy = harness.snapshot()?;
        let state = harness.state().await?;
        let mut goal = Goal::new(self.initial_variables).destroy();
        if let Some(addr) = target {
            goal = goal.target(addr);
        }
        // The provider may be faulty. The first attempt does not refresh, in case its read wrongly says that an object
        // is gone. The second does, in case its delete fails for an object that really is gone.
        if harness.apply_despite_plan_errors(goal.without_refresh()).await.is_err() {
            harness.apply_despite_plan_errors(goal).await?;
        }
        // A delete may also have done nothing, so the objects are looked for once more.
        harness.restore(&before_destroy)?;
        if let Ok(preview) = harness.wait_for_empty_plan(goal).await {
            self.list_leftovers(&state, |addr| preview.changes.iter().any(|survivor| survivor.addr == *addr));
        }
        Ok(())
    }

    /// Lists as a leftover each object in `state`, and each create with no known result, for which `is_left` is true.
    fn list_leftovers(&self, state: &State, is_left: impl Fn(&InstanceAddr) -> bool) {
        for addr in state.addresses() {
            if addr.resource.mode == Mode::Managed && is_left(&addr) {
                self.leftovers.lock().push(describe_object(state, &addr));
            }
        }
        for (addr, ..) in state.unsettled() {
            if is_left(&addr) {
                self.leftovers.lock().push(format!("{}, if its create went through", describe_object(state, &addr)));
            }
        }
    }

    /// Returns the error that lists the objects that are left, if there are any.
    pub(super) fn leftovers_error(&self) -> Option<Diagnostic> {
        let mut leftovers = self.leftovers.lock().clone();
        if leftovers.is_empty() {
            return None;
        }
        leftovers.sort();
        leftovers.dedup();
        let summary = if self.author.interrupt.is_aborted() {
            "the cleanup was interrupted, so these objects may still exist"
        } else {
            "the check could not remove all that it made"
        };
        Some(Diagnostic::error(summary).detail(leftovers.join("\n")))
    }
}

/// Returns the address of an object, with its id if `state` has one.
fn describe_object(state: &State, addr: &InstanceAddr) -> String {
    match state.last_known(addr).and_then(|record| record.id()) {
        Some(id) => format!("{} with the id {}", one_line(addr), quoted(&id)),
        None => one_line(addr),
    }
}
