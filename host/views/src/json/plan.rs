//! The document that `show -json` prints for a saved plan.

use std::collections::{BTreeMap, HashSet};

use bulkhead_engine::{Action, Change, Drift, Plan, PlanMode, SavedPlan, Stored};
use bulkhead_model::{InstanceAddr, Mode, Path, Step, Value};
use bulkhead_state::State;
use serde_json::{Map, Value as Json, json};

use super::change::{
    PlannedOutput, drift_action, instance_fields, listed_changes, plan_actions, plan_reason, planned_outputs,
};
use super::state::{ResourceObject, provider_of, state_document, values_representation};
use super::value::{known_parts, sensitive_mask, unknown_mask};
use super::{TERRAFORM_VERSION, described, set_unless_empty};

/// Returns the document for the `plan` in the file `saved`.
///
/// The plan starts from the state `prior`, and `objects` are that state's objects, read with their schemas. The values
/// of the `secret_variables` are left out of `variables`.
pub fn plan(
    saved: &SavedPlan,
    plan: &Plan,
    prior: &State,
    objects: &[Stored],
    configuration: Option<Json>,
    secret_variables: &[String],
) -> Json {
    let outputs = planned_outputs(plan, prior);
    let mut document = json!({
        "format_version": "1.2",
        "terraform_version": TERRAFORM_VERSION,
        "timestamp": humantime::format_rfc3339_seconds(saved.made()).to_string(),
        "applyable": !saved.is_incomplete() && !plan.is_empty(),
        "complete": !saved.is_incomplete() && saved.options().targets.is_empty(),
        "errored": saved.is_incomplete(),
        "planned_values": planned_values(plan, &outputs),
    });
    let drift = plan.drift.iter().map(|drift| resource_drift(drift, prior));
    let output_changes = outputs.iter().map(|output| (output.name, output_change(output)));
    set_unless_empty(&mut document, "variables", variables(saved, secret_variables));
    set_unless_empty(&mut document, "resource_drift", drift.collect());
    set_unless_empty(&mut document, "resource_changes", listed_changes(plan).map(resource_change).collect());
    set_unless_empty(&mut document, "output_changes", output_changes.collect());

    if let Some(configuration) = configuration {
        document["configuration"] = configuration;
    }

    let prior_state = refreshed_state(plan, prior, objects);
    if prior_state.get("values").is_some() {
        document["prior_state"] = prior_state;
    }
    document
}

fn variables(saved: &SavedPlan, secret_variables: &[String]) -> Json {
    let shown = |name: &str, value| {
        if secret_variables.iter().any(|secret| secret == name) { Json::Null } else { known_parts(value) }
    };
    saved.variables().iter().map(|(name, value)| (&**name, json!({ "value": shown(name, value) }))).collect()
}

/// Returns the outputs and objects as they will be after the plan is applied.
fn planned_values(plan: &Plan, outputs: &[PlannedOutput]) -> Json {
    let mut output_values = Map::new();
    for output in outputs {
        if output.action != Action::Delete {
            output_values.insert(output.name.into(), planned_output_value(output.after));
        }
    }
    let mut entries = Vec::new();
    for change in listed_changes(plan) {
        if !matches!(change.action, Action::Delete | Action::Forget) {
            entries.push((&change.addr.module, changed_object(change, &change.after).to_json()));
        }
    }
    values_representation(Json::Object(output_values), entries)
}

fn planned_output_value(value: &Value) -> Json {
    if value.is_wholly_known() { described(value) } else { json!({ "sensitive": value.has_sensitive() }) }
}

/// Returns the prior state, with its objects as they were after the plan had refreshed them.
fn refreshed_state(plan: &Plan, prior: &State, stored_objects: &[Stored]) -> Json {
    let dropped: HashSet<_> = plan.dropped().iter().collect();
    let mut objects = BTreeMap::new();
    for stored in stored_objects {
        // A destroy plan drops every data source, but those were still there when it started.
        let is_dropped_by_destroy = stored.addr.resource.mode == Mode::Data && plan.mode == PlanMode::Destroy;
        if stored.deposed.is_some() || !dropped.contains(&stored.addr) || is_dropped_by_destroy {
            objects.insert((&stored.addr, stored.deposed.as_ref()), ResourceObject::from_state(prior, stored));
        }
    }
    for change in plan.changes.iter().filter(|change| !change.is_left_alone()) {
        let key = (&change.addr, change.deposed.as_ref());
        if change.before.is_null() {
            objects.remove(&key);
        } else {
            objects.insert(key, changed_object(change, &change.before));
        }
    }
    state_document(prior, objects.into_values())
}

/// Returns the object that `change` is about, with `value` as its attributes.
fn changed_object<'a>(change: &'a Change, value: &'a Value) -> ResourceObject<'a> {
    ResourceObject {
        addr: &change.addr,
        deposed: change.deposed.as_ref(),
        provider: &change.provider.source,
        schema_version: change.schema.version,
        value,
    }
}

fn resource_change(change: &Change) -> Json {
    let actions = plan_actions(change.action, change.create_before_destroy);
    let mut representation = change_representation(actions, &change.before, &change.after);
    set_unless_empty(&mut representation, "replace_paths", change.replace.iter().map(path_steps).collect());
    if let Some(id) = &change.importing {
        representation["importing"] = json!({ "id": id });
    }

    let mut entry = change_entry(&change.addr, &change.provider.source, representation);
    if let Some(key) = &change.deposed {
        entry["deposed"] = json!(key);
    }
    if let Some(previous) = &change.moved_from {
        entry["previous_address"] = previous.to_string().into();
    }
    if let Some(reason) = plan_reason(change) {
        entry["action_reason"] = reason.into();
    }
    set_unless_empty(&mut entry, "bulkhead_warnings", json!(change.warnings));
    entry
}

fn resource_drift(drift: &Drift, prior: &State) -> Json {
    let actions = plan_actions(drift_action(drift), false);
    let representation = change_representation(actions, &drift.before, &drift.after);
    change_entry(&drift.addr, provider_of(prior, &drift.addr), representation)
}

/// Returns the fields that the entries of `resource_changes` and `resource_drift` share.
fn change_entry(addr: &InstanceAddr, provider: &str, representation: Json) -> Json {
    let mut entry = instance_fields(addr, provider);
    if !addr.module.is_root() {
        entry["module_address"] = addr.module.to_string().into();
    }
    entry["change"] = representation;
    entry
}

/// Returns what Terraform's documentation calls a change representation: the actions, and the object before and after.
fn change_representation(actions: &[&str], before: &Value, after: &Value) -> Json {
    json!({
        "actions": actions,
        "before": known_parts(before),
        "after": known_parts(after),
        "after_unknown": if after.is_wholly_known() { json!({}) } else { unknown_mask(after) },
        "before_sensitive": sensitive_mask(before),
        "after_sensitive": sensitive_mask(after),
    })
}

fn output_change(output: &PlannedOutput) -> Json {
    let is_sensitive = output.is_sensitive();
    let mut representation = json!({
        "actions": plan_actions(output.action, false),
        "before": known_parts(output.before),
        "after_unknown": if output.after.is_wholly_known() { Json::Bool(false) } else { unknown_mask(output.after) },
        "before_sensitive": is_sensitive,
        "after_sensitive": is_sensitive,
    });
    if !output.after.is_unknown() {
        representation["after"] = known_parts(output.after);
    }
    representation
}

fn path_steps(path: &Path) -> Json {
    let steps = path.steps().iter().map(|step| match step {
        Step::Attribute(name) | Step::Key(name) => json!(name),
        Step::Index(index) => json!(index),
    });
    steps.collect()
}
