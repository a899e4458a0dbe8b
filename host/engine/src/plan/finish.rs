//! Completes a plan after its walk: adds what has no node in the graph, sorts everything, and reports the addresses
//! that the user gave and that matched nothing.

use bulkhead_model::{Diagnostic, InstanceAddr, Mode, Target, Value};

use super::{Coverage, Planner, coverage};
use crate::changes::find_change;
use crate::graph::dag::{self, VisitStatus};
use crate::{OutputChange, Plan, PlanMode};

impl Planner {
    /// Takes the plan that the walk has gathered, and completes it.
    pub(super) fn finish(&self, statuses: &[VisitStatus]) -> Plan {
        let mut plan = std::mem::take(&mut *self.plan.lock());
        plan.mode = self.options.mode;
        if self.options.targets.is_empty() {
            self.remove_stale_data_and_outputs(&mut plan);
        }
        for (node, _) in self.graph().blocks() {
            if self.coverage_of(node) != Coverage::Skipped && statuses[node.index()] == VisitStatus::Blocked {
                plan.blocked.push(self.graph().name(node).clone());
            }
        }

        plan.blocked.sort_unstable();
        plan.changes.sort_unstable_by(|left, right| (&left.addr, &left.deposed).cmp(&(&right.addr, &right.deposed)));
        plan.drift.sort_unstable_by(|left, right| left.addr.cmp(&right.addr));
        plan.outputs.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        // The run that stored an output may not have known that it holds a secret.
        for change in &mut plan.outputs {
            change.before = self.walk.engine().operator_secrets.mark_output(&change.before);
        }

        mark_sensitive_drift(&mut plan);
        if self.is_normal_mode() {
            remove_unmanaged_drift(&mut plan);
        }
        plan
    }

    /// Plans to remove from the state the data sources and outputs that are not in the configuration. A destroy
    /// removes all of them.
    fn remove_stale_data_and_outputs(&self, plan: &mut Plan) {
        let graph = self.graph();
        let state = &self.prior.state;
        let is_destroy = self.options.mode == PlanMode::Destroy;
        for addr in state.addresses() {
            if addr.resource.mode == Mode::Data && (is_destroy || graph.find_block_of(&addr).is_none()) {
                plan.dropped.push(addr);
            }
        }
        for (name, output) in &state.outputs {
            let is_removed = is_destroy || !graph.tree.root().outputs.contains_key(name);
            if is_removed && let Some(change) = OutputChange::between(name, &output.value, &Value::NULL) {
                plan.outputs.push(change);
            }
        }
    }

    /// Returns a diagnostic for each address in an `import` block, `-replace` or `-target` that had no effect, which is
    /// most likely a mistake. If there are targets, the last diagnostic warns that the plan may be incomplete.
    pub(super) fn unmatched_addresses(&self, plan: &Plan, statuses: &[VisitStatus]) -> Vec<Diagnostic> {
        let options = &self.options;
        let mut diagnostics = Vec::new();
        if options.targets.is_empty() && plan.blocked.is_empty() {
            for (addr, import) in self.pending_imports.lock().iter() {
                let error = Diagnostic::error(format!("the configuration has no {addr} to import to"));
                diagnostics.push(error.at(&import.span));
            }
        }
        for addr in &options.replace {
            if !planned_addresses(plan).any(|planned| planned == addr) {
                let summary = format!("`-replace` names {addr}, which is not an instance in this plan");
                let hint = "an instance of a block with `count` or `for_each` needs its key";
                diagnostics.push(Diagnostic::warning(summary).hint(hint));
            }
        }
        let is_complete = dag::all_done(statuses);
        diagnostics.extend(options.targets.iter().filter_map(|target| self.check_target(target, plan, is_complete)));
        if !options.targets.is_empty() {
            diagnostics.push(Diagnostic::warning(
                "`-target` is in effect, so the plan may leave out changes that the configuration calls for",
            ));
        }
        diagnostics
    }

    /// Returns a warning if `target` names no block or, in a plan that `is_complete`, no instance.
    fn check_target(&self, target: &Target, plan: &Plan, is_complete: bool) -> Option<Diagnostic> {
        let graph = self.graph();
        let coverages = graph.blocks().map(|(_, block)| coverage::of_block(graph, block, std::slice::from_ref(target)));
        match coverages.max() {
            None | Some(Coverage::Skipped) => {
                let summary = format!("`-target` names {target}, which is in neither the configuration nor the state");
                Some(Diagnostic::warning(summary))
            }
            Some(Coverage::Targeted) if is_complete => {
                if planned_addresses(plan).chain(&plan.dropped).any(|addr| target.contains(addr)) {
                    return None;
                }
                let warning = Diagnostic::warning(format!("`-target` names {target}, which has no instance"));
                Some(warning.hint("check its keys: a module with `count` or `for_each` needs one too"))
            }
            Some(_) => None,
        }
    }
}

/// Returns the addresses of the instances that were planned, and not left alone.
fn planned_addresses(plan: &Plan) -> impl Iterator<Item = &InstanceAddr> {
    plan.changes.iter().filter(|change| !change.is_left_alone()).map(|change| &change.addr)
}

/// Gives each drift the sensitive marks of its instance's planned value. What the refresh found may be the very value
/// that the configuration marks as sensitive.
fn mark_sensitive_drift(plan: &mut Plan) {
    for change in plan.changes.iter().filter(|change| change.after.has_sensitive()) {
        if let Ok(index) = plan.drift.binary_search_by(|drift| drift.addr.cmp(&change.addr)) {
            let drift = &mut plan.drift[index];
            drift.before = drift.before.with_sensitivity_of(&change.after);
            drift.after = drift.after.with_sensitivity_of(&change.after);
        }
    }
}

/// Removes the drift that is only in arguments which the resource does not manage.
fn remove_unmanaged_drift(plan: &mut Plan) {
    let changes = &plan.changes;
    plan.drift.retain(|drift| match find_change(changes, &drift.addr) {
        Some(index) => !drift.is_in_unmanaged_arguments(&changes[index]),
        None => true,
    });
}
