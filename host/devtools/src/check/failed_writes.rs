//! The step "failed writes", which interrupts and fails each host call of a create, an update and a delete.
//!
//! After each fault, the object must be in the state or never have been made, and one more apply must finish the work.
//!
//! A create needs special care while it is *at risk*, which is from its first change until a checkpoint records that
//! the object exists. A fault in that period could leave an object that the check cannot find and delete. So the step
//! first simulates a crash there, and injects real faults in that period only if the provider recovers from it.

use bulkhead_engine::Change;
use bulkhead_model::{Diagnostics, InstanceAddr, codes};
use bulkhead_views::render::text::{counted, one_line};

use super::fault::{Fault, RecordedCall, Timing};
use super::fault_injector::{Recording, Watch};
use super::harness::Goal;
use super::report::StepResult;
use super::report::StepStatus::Passed;
use super::snapshot::Snapshot;
use super::{Check, findings};

/// The writes of one instance, which are run again and again with different faults.
struct WriteTrials<'a> {
    check: &'a Check<'a>,
    /// The change that creates the instance in the example's first plan.
    planned_create: &'a Change,
    /// A state that has an earlier object of this instance. If the user chooses the names of such objects, a refresh of
    /// this state also finds an object that was created later.
    state_with_object: Snapshot,
    /// The recording of a create with no fault.
    baseline_create: &'a Recording,
    /// Whether the next apply finds the object again after a create has ended while it was at risk.
    is_recoverable: bool,
}

impl Check<'_> {
    /// Runs the step for the instance that `planned_create` creates.
    pub(super) async fn failed_writes(&self, planned_create: &Change) -> StepResult<()> {
        let addr = &planned_create.addr;
        let create_goal = Goal::new(self.initial_variables).target(addr);
        let update_goal = self.update_variables.map(|variables| Goal::new(variables).target(addr));
        let delete_goal = create_goal.destroy();

        // A create with no fault shows which host calls it makes, and gives the states that a crash would have left.
        self.main.apply(delete_goal).await?;
        let watch = Watch::new(addr, "create").with_snapshots_of(self.main.state_files());
        let baseline_create = self.record_baseline(watch, create_goal).await?;
        let state_with_object = self.main.snapshot()?;
        self.check_first_checkpoint(addr, &baseline_create).await?;
        self.side.restore(&state_with_object)?;
        *self.side_only_instance.lock() = Some(addr.clone());
        let is_recoverable = self.recovers_from_crash(planned_create, &baseline_create).await?;
        self.side.restore(&state_with_object)?;

        // The crash test may have deleted the object, which the update and the delete need.
        self.main.apply(create_goal).await?;
        let update_faults = match update_goal {
            Some(goal) => self.record_baseline(Watch::new(addr, "update"), goal).await?.possible_faults(),
            None => Vec::new(),
        };
        let delete_faults = self.record_baseline(Watch::new(addr, "delete"), delete_goal).await?.possible_faults();
        let mut create_faults = baseline_create.possible_faults();
        if !is_recoverable {
            let could_lose_object =
                |fault: &Fault| fault.timing == Timing::After && baseline_create.calls[fault.call_index].is_at_risk;
            create_faults.retain(|fault| !could_lose_object(fault));
        }

        // Each cycle creates, updates and deletes the object, with the next fault of each operation that has one left.
        let trials = WriteTrials {
            check: self,
            planned_create,
            state_with_object,
            baseline_create: &baseline_create,
            is_recoverable,
        };
        let cycle_count = create_faults.len().max(update_faults.len()).max(delete_faults.len());
        let mut fault_count = 0;
        for cycle in 0..cycle_count {
            fault_count += trials.run("create", create_goal, create_faults.get(cycle).copied()).await?;
            if let Some(goal) = update_goal
                && let Some(&fault) = update_faults.get(cycle)
            {
                fault_count += trials.run("update", goal, Some(fault)).await?;
            }
            fault_count += trials.run("delete", delete_goal, delete_faults.get(cycle).copied()).await?;
        }
        Ok(((), Passed(format!("{}: {}", one_line(addr), counted(fault_count, "fault")))))
    }

    /// Applies `goal` with no fault, and returns a recording of the operation that `watch` names.
    async fn record_baseline(&self, watch: Watch, goal: Goal<'_>) -> Result<Recording, Diagnostics> {
        let (result, recording) = self.fault_injector.record(watch, self.main.apply(goal)).await;
        result?;
        Ok(recording)
    }

    /// Checks that `read` finds the object from the first checkpoint that recorded it. A fault may leave nothing more.
    async fn check_first_checkpoint(&self, addr: &InstanceAddr, create: &Recording) -> Result<(), Diagnostics> {
        let Some(snapshot) = create.state_after_checkpoint.clone() else { return Ok(()) };
        self.side.restore(&snapshot?)?;
        // A plan to destroy has a change only if its refresh finds the object.
        match self.side.preview(Goal::new(self.initial_variables).target(addr).destroy()).await {
            Ok(preview) if !preview.changes.is_empty() => Ok(()),
            Ok(_) => Err(findings::useless_checkpoint(addr, None).into()),
            Err(errors) => Err(findings::useless_checkpoint(addr, Some(&errors)).into()),
        }
    }

    /// Returns whether the next apply finds the object if Bulkhead crashes just before a checkpoint records it.
    ///
    /// A real crash could leave an object that nobody can name. So the `create` was allowed to finish in the main
    /// state, and the next apply runs on the side state, from a snapshot of that moment.
    async fn recovers_from_crash(&self, planned_create: &Change, create: &Recording) -> Result<bool, Diagnostics> {
        let (Some(snapshot), Some(index)) = (create.state_before_checkpoint.clone(), create.creating_call_index())
        else {
            // The create is never at risk.
            return Ok(true);
        };
        let creating_call = &create.calls[index];
        let addr = &planned_create.addr;
        let goal = Goal::new(self.initial_variables).target(addr);

        self.side.restore(&snapshot?)?;
        let recovery = self.side.apply(goal).await;
        if self.side.state().await?.get(addr).is_none() {
            // The side state still has a create with no known result, which the cleanup would take for a second object.
            self.side.restore(&self.main.snapshot()?)?;
        }
        if let Err(errors) = recovery {
            if !findings::has_code(&errors, codes::UNSETTLED) {
                return Err(findings::lost_in_crash(planned_create, creating_call, Some(&errors)).into());
            }
            // Only a person could tell whether the object exists. This uncertainty is an error only if the provider
            // could have avoided it.
            let id = self.main.state().await?.get(addr).and_then(|record| record.id());
            let has_checkpoints = !planned_create.schema.is_from_go_provider();
            if has_checkpoints && let Some((change, next_call)) = find_missed_checkpoint(create, id.as_deref()) {
                return Err(findings::late_checkpoint(addr, change, next_call).into());
            }
            let mut warning = findings::unrecoverable_create(addr, creating_call);
            warning.hint.take_if(|_| !has_checkpoints);
            self.add_findings(warning.into());
            return Ok(false);
        }

        // If the recovery found the same object, then deleting it through the side state deletes the main state's too.
        self.side.apply(goal.destroy()).await?;
        if !self.main.has_reached(goal.destroy()).await? {
            return Err(findings::lost_in_crash(planned_create, creating_call, None).into());
        }
        Ok(true)
    }
}

/// Finds a call that `create` made while it was still at risk, although it could have made a checkpoint by then.
///
/// It could if the object had been created already, or if the call has the object's `id` in its path. Returns the last
/// change before that call, and the call.
fn find_missed_checkpoint<'a>(create: &'a Recording, id: Option<&str>) -> Option<(&'a RecordedCall, &'a RecordedCall)> {
    let creating_index = create.creating_call_index()?;
    let mentions_id = |call: &RecordedCall| match id {
        Some(id) => call.target.split('/').skip(1).any(|segment| segment == id),
        None => false,
    };
    // The first call at risk is the change itself, and a `tcp.read` only receives the response to an earlier write.
    let calls_at_risk =
        create.calls.iter().enumerate().filter(|(_, call)| call.is_at_risk && call.function != "tcp.read");
    for (index, call) in calls_at_risk.skip(1) {
        if index > creating_index || mentions_id(call) {
            let last_change = create.calls[..index].iter().rfind(|earlier| earlier.is_change)?;
            return Some((last_change, call));
        }
    }
    None
}

impl WriteTrials<'_> {
    /// Applies `goal` with `fault` in `operation`, applies again if that failed, and checks that the goal is reached.
    ///
    /// Returns the number of faults that were injected. The number is 0 if there is no `fault`, or its call never came.
    async fn run(&self, operation: &'static str, goal: Goal<'_>, fault: Option<Fault>) -> Result<usize, Diagnostics> {
        let Check { main, side, fault_injector, .. } = self.check;
        let addr = &self.planned_create.addr;
        let verifying_harness = if operation == "delete" {
            // The main state forgets an object that it believes deleted, so only a copy can look for it afterwards.
            side.restore(&main.snapshot()?)?;
            side
        } else {
            side.restore(&self.state_with_object)?;
            main
        };

        let watch = Watch::new(addr, operation).with_fault(fault).skipping_fault_at_risk(!self.is_recoverable);
        let (first_apply, recording) = fault_injector.record(watch, main.apply(goal)).await;
        let Some(injected) = &recording.injected else {
            first_apply?;
            return Ok(0);
        };

        if let Err(errors) = &first_apply {
            if findings::has_crashed(errors) {
                return Err(findings::crashes(addr, operation, injected, errors).into());
            }
            if operation == "create" && self.has_left_untracked_object(goal, injected.fault, &recording).await? {
                return Err(findings::untracked_object(addr, injected).into());
            }
            if let Err(errors) = main.apply(goal).await {
                return Err(findings::not_finished_by_next_apply(addr, operation, injected, Some(&errors)).into());
            }
        }
        if verifying_harness.has_reached(goal).await? {
            return Ok(1);
        }
        match first_apply {
            Ok(_) => Err(findings::failure_ignored(addr, operation, injected).into()),
            Err(_) => Err(findings::not_finished_by_next_apply(addr, operation, injected, None).into()),
        }
    }

    /// Returns whether a `create` that failed has made an object of which the main state has no trace.
    async fn has_left_untracked_object(
        &self,
        goal: Goal<'_>,
        fault: Fault,
        create: &Recording,
    ) -> Result<bool, Diagnostics> {
        let Check { main, side, .. } = self.check;
        let addr = &self.planned_create.addr;
        if create.creating_call_index().is_none() || main.state().await?.last_known(addr).is_some() {
            return Ok(false);
        }
        // The side state has an earlier object, so its refresh finds a new object that has the same name.
        if !side.has_reached(goal.destroy()).await? {
            return Ok(true);
        }
        // An object that the server named cannot be looked for once its idempotency token is lost. But it must exist if
        // the call that creates it was carried out, and no later call could have undone that.
        let was_created = self.baseline_create.creating_call_index().is_some_and(|index| fault.comes_after(index));
        let may_be_undone = create.calls.iter().skip(fault.call_index + 1).any(|call| call.is_change);
        let is_lost = self.planned_create.schema.idempotent_create && was_created && !may_be_undone;
        if is_lost {
            self.check.leftovers.lock().push(format!("{}, whose id was never learned", one_line(addr)));
        }
        Ok(is_lost)
    }
}
