//! `show -json` of a saved plan.

use std::collections::{BTreeMap, HashSet};

use bulkhead_engine::{Action, Change, Drift, Plan, PlanMode, SavedPlan, Stored};
use bulkhead_model::{InstanceAddr, Mode, Path, Step, Str, Value};
use bulkhead_state::State;
use serde_json::{Value as Json, json};

use super::change::{self, actions, instance, listed};
use super::state::{self, Object, provider_of};
use super::{TERRAFORM_VERSION, described, unless_empty, value, with};

/// The `plan` in a `saved` file, which starts from the state `prior` with these `objects`.
pub fn plan(saved: &SavedPlan, plan: &Plan, prior: &State, objects: &[Stored]) -> Json {
    let outputs: Vec<_> = change::outputs(plan, prior).collect();
    let staying = listed(plan).filter(|change| !matches!(change.action, Action::Delete | Action::Forget));
    let planned_values = state::values(
        outputs.iter().filter(|it| it.1 != Action::Delete).map(|(name, .., after)| (*name, planned_output(after))),
        staying.map(|change| (&change.addr.module, object(change, &change.after).entry())),
    );
    let output_changes = outputs.iter().map(|&(name, action, before, after)| (name, output(action, before, after)));
    let variables = saved.variables();
    let variables = variables.iter().map(|(name, it)| (&**name, json!({ "value": value::known(it) })));
    let document = json!({
        "format_version": "1.2",
        "terraform_version": TERRAFORM_VERSION,
        "timestamp": humantime::format_rfc3339_seconds(saved.made()).to_string(),
        "applyable": !saved.is_incomplete() && !plan.is_empty(),
        "complete": !saved.is_incomplete() && saved.options().targets.is_empty(),
        "errored": saved.is_incomplete(),
        "planned_values": planned_values,
    });
    let has_any = |object: &Json| *object != json!({});
    let optional = [
        ("variables", Some(variables.collect()).filter(has_any)),
        ("resource_drift", unless_empty(plan.drift.iter().map(|it| drift(it, prior)))),
        ("resource_changes", unless_empty(listed(plan).map(resource))),
        ("output_changes", Some(output_changes.collect()).filter(has_any)),
        ("prior_state", Some(refreshed(plan, prior, objects)).filter(|state| state.get("values").is_some())),
    ];
    with(document, optional)
}

/// The prior state as planning found it.
fn refreshed(plan: &Plan, prior: &State, objects: &[Stored]) -> Json {
    let gone: HashSet<_> = plan.dropped().iter().collect();
    // A destroy drops all data, but that is its doing and not how it found things.
    let is_current = |Stored { addr, deposed, .. }: &&Stored| {
        deposed.is_some()
            || !gone.contains(addr)
            || (addr.resource.mode == Mode::Data && plan.mode == PlanMode::Destroy)
    };
    let stored = objects.iter().filter(is_current).map(|stored| Object::stored(prior, stored));
    let mut all: BTreeMap<_, _> = stored.map(|object| ((object.addr, object.deposed), object)).collect();
    for change in plan.changes.iter().filter(|change| !change.is_left_alone()) {
        let key = (&change.addr, change.deposed.as_ref());
        if change.before.is_null() {
            all.remove(&key)
        } else {
            all.insert(key, object(change, &change.before))
        };
    }
    state::document(prior, all.into_values())
}

fn object<'a>(Change { addr, deposed, provider, schema, .. }: &'a Change, value: &'a Value) -> Object<'a> {
    Object { addr, deposed: deposed.as_ref(), provider: &provider.source, schema_version: schema.version, value }
}

fn resource(change: &Change) -> Json {
    let difference = with(
        difference(actions(change.action, change.create_before_destroy), &change.before, &change.after),
        [
            ("replace_paths", unless_empty(change.replace.iter().map(path))),
            ("importing", change.importing.as_ref().map(|id| json!({ "id": id }))),
        ],
    );
    let optional = [
        ("previous_address", change.moved_from.as_ref().map(|old| old.to_string().into())),
        ("action_reason", change::reason(change).map(Json::from)),
        ("bulkhead_warnings", unless_empty(change.warnings.iter().map(|warning| warning.as_str().into()))),
    ];
    with(entry(&change.addr, &change.provider.source, change.deposed.as_ref(), difference), optional)
}

fn drift(drift: &Drift, prior: &State) -> Json {
    let difference = difference(actions(change::drift_action(drift), false), &drift.before, &drift.after);
    entry(&drift.addr, provider_of(prior, &drift.addr), None, difference)
}

fn entry(addr: &InstanceAddr, provider: &str, deposed: Option<&Str>, difference: Json) -> Json {
    let module = (!addr.module.is_root()).then(|| addr.module.to_string().into());
    with(instance(addr, provider, ("deposed", deposed)), [("module_address", module), ("change", Some(difference))])
}

fn difference(actions: &[&str], before: &Value, after: &Value) -> Json {
    json!({
        "actions": actions,
        "before": value::known(before),
        "after": value::known(after),
        "after_unknown": if after.is_wholly_known() { json!({}) } else { value::unknown(after) },
        "before_sensitive": value::sensitive(before),
        "after_sensitive": value::sensitive(after),
    })
}

/// An output is sensitive as a whole, and on both sides if on either.
fn output(action: Action, before: &Value, after: &Value) -> Json {
    let is_sensitive = before.has_sensitive() || after.has_sensitive();
    let difference = json!({
        "actions": actions(action, false),
        "before": value::known(before),
        "after_unknown": if after.is_wholly_known() { false.into() } else { value::unknown(after) },
        "before_sensitive": is_sensitive,
        "after_sensitive": is_sensitive,
    });
    with(difference, [("after", (!after.is_unknown()).then(|| value::known(after)))])
}

fn planned_output(value: &Value) -> Json {
    if value.is_wholly_known() { described(value) } else { json!({ "sensitive": value.has_sensitive() }) }
}

fn path(path: &Path) -> Json {
    let steps = path.steps().iter().map(|step| match step {
        Step::Attribute(name) | Step::Key(name) => json!(name),
        Step::Index(index) => json!(index),
    });
    steps.collect()
}
