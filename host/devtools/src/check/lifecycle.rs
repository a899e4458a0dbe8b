//! The order of a check's steps, and the steps that take the example's objects through their lifecycle with no faults.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_engine::{Action, Change, Variables};
use bulkhead_model::schema::Hook;
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Str, Target, Value};
use bulkhead_views::render::text::{counted, first_few};

use super::example::UPDATE_FILE;
use super::harness::Goal;
use super::report::StepResult;
use super::report::StepStatus::{Passed, Skipped};
use super::snapshot::Snapshot;
use super::{Check, findings};

/// The id with which each instance can be imported.
type ImportIds = BTreeMap<InstanceAddr, String>;

/// The values of the example's outputs, by name.
type Outputs = BTreeMap<Str, Value>;

/// The variables with which the example was last applied, and the outputs that resulted.
struct LastApply<'a> {
    variables: &'a Variables,
    outputs: Outputs,
}

impl Check<'_> {
    /// Runs all steps on the objects that the first plan `creates`.
    ///
    /// Returns `None`, and skips the remaining steps, as soon as one fails that those depend on.
    pub(super) async fn run_steps(&self, creates: &[Change]) -> Option<()> {
        let creates = first_of_each_block(creates, |change| &change.addr);
        let outputs = self.step("create", self.create()).await?;
        let mut last_apply = LastApply { variables: self.initial_variables, outputs };
        self.step("read", self.read()).await?;

        let mut import_ids = ImportIds::new();
        let is_plan_empty = self.step("empty plan", self.empty_plan()).await.is_some();
        if is_plan_empty {
            if let Some(update) = self.step("update", self.update()).await? {
                last_apply = update;
            }
            import_ids = self.step("import", self.import(&creates, &last_apply)).await.unwrap_or_default();
        }

        // Faults say little about a provider that fails without them.
        if !self.has_failed() {
            let addresses: Vec<_> = match self.main.state().await {
                Ok(state) => state.addresses().collect(),
                Err(error) => {
                    self.add_findings(error.into());
                    return None;
                }
            };
            for addr in first_of_each_block(&addresses, |addr| addr) {
                let import_id = import_ids.get(addr).map(String::as_str);
                self.step("failed reads", self.failed_reads(addr, last_apply.variables, import_id)).await;
            }
        }

        let before_delete = self.step("delete", self.delete()).await?;
        self.step("second delete", self.second_delete(&before_delete)).await?;

        if self.has_failed() {
            let skip = async { Ok(((), Skipped("until the other steps pass".into()))) };
            return self.step("failed writes", skip).await;
        }
        for create in creates {
            self.step("failed writes", self.failed_writes(create)).await;
            self.clean_up_side_state().await;
        }
        Some(())
    }

    /// Checks that the example applies.
    async fn create(&self) -> StepResult<Outputs> {
        let applied = self.main.apply(Goal::new(self.initial_variables)).await?;
        self.add_findings(applied.diagnostics);
        Ok((applied.outputs, Passed(counted(applied.counts.add, "object"))))
    }

    /// Checks that a refresh finds every object that was just created.
    async fn read(&self) -> StepResult<()> {
        let preview = self.main.wait_for_empty_plan(Goal::new(self.initial_variables)).await?;
        let gone = preview.drift.iter().filter(|drift| drift.after.is_null());
        fail_if_any(gone.map(|drift| findings::gone_after_write(&drift.addr, "create")).collect())?;
        Ok(((), Passed(String::new())))
    }

    /// Checks that a plan has no changes after the create.
    async fn empty_plan(&self) -> StepResult<()> {
        // The previous step has already waited for the server.
        let preview = self.main.preview(Goal::new(self.initial_variables)).await?;
        fail_if_any(findings::perpetual_diffs(&preview, "create"))?;
        Ok(((), Passed(String::new())))
    }

    /// Checks that the update's variables change something, apply, and leave an empty plan.
    async fn update(&self) -> StepResult<Option<LastApply<'_>>> {
        let Some(variables) = self.update_variables else {
            return Ok((None, Skipped(format!("the example has no {UPDATE_FILE}"))));
        };
        let goal = Goal::new(variables);
        let changes = self.main.preview(goal).await?.changes;
        if changes.is_empty() {
            let error = Diagnostic::error(format!("{UPDATE_FILE} changes no object"));
            return Err(error.hint("in that file, give a new value to a variable that a resource uses").into());
        }
        let applied = self.main.apply(goal).await?;
        let preview = self.main.wait_for_empty_plan(goal).await?;
        fail_if_any(findings::perpetual_diffs(&preview, "update"))?;

        let count = |action| changes.iter().filter(|change| change.action == action).count();
        let summary = format!("{} in place, {} replaced", count(Action::Update), count(Action::Replace));
        Ok((Some(LastApply { variables, outputs: applied.outputs }), Passed(summary)))
    }

    /// Checks that each object can be imported into a state that lacks it, and that a plan then keeps it.
    async fn import(&self, creates: &[&Change], last_apply: &LastApply<'_>) -> StepResult<ImportIds> {
        let state = self.main.state().await?;
        let mut ids = ImportIds::new();
        let mut step_findings = Diagnostics::default();
        for create in creates {
            if !create.schema.implements.contains(&Hook::Import) {
                continue;
            }
            let addr = &create.addr;
            // The update may have removed the instance.
            let Some(record) = state.get(addr) else { continue };
            let Some(id) = import_id_from_outputs(&last_apply.outputs, addr).or_else(|| record.id()) else {
                step_findings.push(findings::no_import_id(addr));
                continue;
            };
            match self.import_into_side_state(addr, last_apply.variables, &id).await {
                Ok(()) => {
                    let preview = self.side.preview(Goal::new(last_apply.variables).target(addr)).await?;
                    let own_changes = preview.changes.iter().filter(|change| change.addr == *addr);
                    step_findings.extend(own_changes.map(findings::change_after_import));
                }
                Err(errors) => step_findings.push(findings::import_fails(addr, &errors)),
            }
            ids.insert(addr.clone(), id);
        }
        if step_findings.has_errors() {
            return Err(step_findings);
        }
        self.add_findings(step_findings);
        if ids.is_empty() {
            return Ok((ids, Skipped("no type in the example can be imported".into())));
        }
        let summary = first_few(ids.keys());
        Ok((ids, Passed(summary)))
    }

    /// Makes the side state a copy of the main state without the instance `addr`, and imports that instance into it.
    pub(super) async fn import_into_side_state(
        &self,
        addr: &InstanceAddr,
        variables: &Variables,
        id: &str,
    ) -> Result<(), Diagnostics> {
        self.side.restore(&self.main.snapshot()?)?;
        self.side.engine.forget(&[Target::Resource(addr.clone())], false).await?;
        self.side.engine.import(variables.clone(), addr, id).await?;
        Ok(())
    }

    /// Checks that a destroy succeeds, and that every object is then gone. Returns the state from before the destroy.
    async fn delete(&self) -> StepResult<Snapshot> {
        let before_delete = self.main.snapshot()?;
        let destroy = Goal::new(self.initial_variables).destroy();
        let deleted_count = self.main.apply(destroy).await?.counts.destroy;
        // The old state is put back, so that a refresh looks for the objects, and the cleanup knows of any that
        // survived.
        self.main.restore(&before_delete)?;
        let survivors = self.main.wait_for_empty_plan(destroy).await?.changes;
        fail_if_any(survivors.iter().map(|change| findings::exists_after_delete(&change.addr)).collect())?;
        Ok((before_delete, Passed(counted(deleted_count, "object"))))
    }

    /// Checks that deleting objects that are already gone succeeds.
    async fn second_delete(&self, before_delete: &Snapshot) -> StepResult<()> {
        self.main.restore(before_delete)?;
        let destroy = Goal::new(self.initial_variables).destroy().without_refresh();
        let Err(diagnostics) = self.main.apply(destroy).await else { return Ok(((), Passed(String::new()))) };
        let mut step_findings = Diagnostics::default();
        for diagnostic in diagnostics {
            let is_failed_delete = diagnostic.is_error() && diagnostic.subject.is_some();
            step_findings.push(if is_failed_delete { findings::second_delete_fails(diagnostic) } else { diagnostic });
        }
        Err(step_findings)
    }
}

/// Returns the id that the example's output `import_ids` gives for `addr`.
fn import_id_from_outputs(outputs: &Outputs, addr: &InstanceAddr) -> Option<String> {
    let id = outputs.get("import_ids")?.field(&addr.to_string()).as_str()?;
    Some(id.to_owned())
}

/// Returns the first instance of each `resource` or `data` block. The others differ too little to be worth testing too.
fn first_of_each_block<T>(instances: &[T], addr_of: impl Fn(&T) -> &InstanceAddr) -> Vec<&T> {
    let mut seen_blocks = BTreeSet::new();
    let mut firsts = Vec::new();
    for instance in instances {
        let addr = addr_of(instance);
        let block = addr.module.without_keys().qualify(&addr.resource);
        if seen_blocks.insert(block) {
            firsts.push(instance);
        }
    }
    firsts
}

fn fail_if_any(findings: Diagnostics) -> Result<(), Diagnostics> {
    if findings.is_empty() { Ok(()) } else { Err(findings) }
}
