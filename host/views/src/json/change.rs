//! Terraform's words for instances, actions and reasons.

use bulkhead_engine::{Action, Change, Drift, OutputChange, Plan, PlanMode, Reason};
use bulkhead_model::{InstanceAddr, InstanceKey, Mode, Str, Value};
use bulkhead_state::State;
use serde_json::{Value as Json, json};

use super::with;

/// The fields that say which instance an entry of a plan or a state is about.
pub(super) fn instance(addr: &InstanceAddr, provider: &str, deposed: (&str, Option<&Str>)) -> Json {
    let entry = json!({
        "address": addr.to_string(),
        "mode": if addr.resource.mode == Mode::Data { "data" } else { "managed" },
        "type": addr.resource.type_name,
        "name": addr.resource.name,
        "provider_name": provider,
    });
    with(entry, [("index", key(&addr.key)), (deposed.0, deposed.1.map(|name| json!(name)))])
}

pub(super) fn key(key: &InstanceKey) -> Option<Json> {
    match key {
        InstanceKey::Single => None,
        InstanceKey::Index(index) => Some(json!(index)),
        InstanceKey::Key(key) => Some(json!(key)),
    }
}

/// The changes that Terraform lists. A data source that has been read is part of the prior state instead.
pub(super) fn listed(plan: &Plan) -> impl Iterator<Item = &Change> {
    let is_read = |change: &Change| change.addr.resource.mode == Mode::Data && change.action == Action::None;
    plan.changes
        .iter()
        .filter(move |change| plan.mode != PlanMode::RefreshOnly && !is_read(change) && !change.is_left_alone())
}

/// Every output that a plan knows of: its name, its action, and its value before and after.
pub(super) fn outputs<'a>(
    plan: &'a Plan,
    prior: &'a State,
) -> impl Iterator<Item = (&'a str, Action, &'a Value, &'a Value)> {
    let stays = |name: &Str| plan.outputs.binary_search_by(|change| change.name.cmp(name)).is_err();
    let staying = stored_outputs(prior)
        .filter(move |(name, _)| stays(name))
        .map(|(name, value)| (&**name, Action::None, value, value));
    let changing =
        plan.outputs.iter().map(|OutputChange { name, action, before, after, .. }| (&**name, *action, before, after));
    staying.chain(changing)
}

pub(super) fn stored_outputs(state: &State) -> impl Iterator<Item = (&Str, &Value)> {
    state.outputs.iter().map(|(name, output)| (name, &output.value))
}

pub(super) fn drift_action(drift: &Drift) -> Action {
    if drift.after.is_null() { Action::Delete } else { Action::Update }
}

/// An action as a plan spells it.
pub(super) fn actions(action: Action, create_before_destroy: bool) -> &'static [&'static str] {
    match action {
        Action::None => &["no-op"],
        Action::Create => &["create"],
        Action::Read => &["read"],
        Action::Update => &["update"],
        Action::Replace if create_before_destroy => &["create", "delete"],
        Action::Replace => &["delete", "create"],
        Action::Delete => &["delete"],
        Action::Forget => &["forget"],
    }
}

/// The same as an event spells it.
pub(super) fn event_action(action: Action) -> &'static str {
    match action {
        Action::None => "noop",
        Action::Replace => "replace",
        Action::Forget => "remove",
        _ => actions(action, false)[0],
    }
}

/// The reason for a change, if Terraform has a word for it.
pub(super) fn reason(change: &Change) -> Option<&'static str> {
    Some(match change.reason? {
        Reason::Tainted => "replace_because_tainted",
        Reason::CannotUpdate => "replace_because_cannot_update",
        Reason::Requested => "replace_by_request",
        Reason::Triggered => "replace_by_triggers",
        Reason::Deposed | Reason::StillInUse | Reason::SkipDestroy => return None,
        Reason::NoModule => "delete_because_no_module",
        Reason::NotInConfiguration if change.moved_from.is_some() => "delete_because_no_move_target",
        Reason::NotInConfiguration => "delete_because_no_resource_config",
        Reason::CountIndex => "delete_because_count_index",
        Reason::EachKey => "delete_because_each_key",
        Reason::WrongRepetition => "delete_because_wrong_repetition",
        Reason::ConfigUnknown => "read_because_config_unknown",
        Reason::DependencyPending => "read_because_dependency_pending",
    })
}

/// The same as an event spells it.
pub(super) fn event_reason(change: &Change) -> Option<&'static str> {
    match change.reason? {
        Reason::Tainted => Some("tainted"),
        Reason::CannotUpdate => Some("cannot_update"),
        Reason::Requested => Some("requested"),
        Reason::Triggered => Some("replace_triggered_by"),
        _ => reason(change),
    }
}
