//! The parts that the JSON of plans, state and events share: instances, outputs, actions and reasons.

use bulkhead_engine::{Action, Change, Drift, Plan, PlanMode, Reason};
use bulkhead_model::{InstanceAddr, InstanceKey, Mode, Value};
use bulkhead_state::State;
use serde_json::{Value as Json, json};

/// An output of the root module, with the action that a plan takes on it.
pub(super) struct PlannedOutput<'a> {
    pub(super) name: &'a str,
    pub(super) action: Action,
    pub(super) before: &'a Value,
    pub(super) after: &'a Value,
}

impl PlannedOutput<'_> {
    /// Returns whether the output is sensitive. It is so as a whole, and both before and after, if any part of it is.
    pub(super) fn is_sensitive(&self) -> bool {
        self.before.has_sensitive() || self.after.has_sensitive()
    }
}

/// Returns the fields that say which instance an entry of a plan or a state is about.
pub(super) fn instance_fields(addr: &InstanceAddr, provider: &str) -> Json {
    let mut fields = json!({
        "address": addr.to_string(),
        "mode": if addr.resource.mode == Mode::Data { "data" } else { "managed" },
        "type": addr.resource.type_name,
        "name": addr.resource.name,
        "provider_name": provider,
    });
    if let Some(key) = instance_key(&addr.key) {
        fields["index"] = key;
    }
    fields
}

/// Returns the `count` index or `for_each` key of an instance, if it has one.
pub(super) fn instance_key(key: &InstanceKey) -> Option<Json> {
    match key {
        InstanceKey::Single => None,
        InstanceKey::Index(index) => Some(json!(index)),
        InstanceKey::Key(key) => Some(json!(key)),
    }
}

/// Returns the changes that Terraform would list. A data source that has been read is part of the prior state instead.
pub(super) fn listed_changes(plan: &Plan) -> impl Iterator<Item = &Change> {
    plan.changes.iter().filter(move |change| {
        let is_data_already_read = change.addr.resource.mode == Mode::Data && change.action == Action::None;
        plan.mode != PlanMode::RefreshOnly && !is_data_already_read && !change.is_left_alone()
    })
}

/// Returns every output: first those in the `prior` state that `plan` does not change, and then those that it does.
pub(super) fn planned_outputs<'a>(plan: &'a Plan, prior: &'a State) -> Vec<PlannedOutput<'a>> {
    let mut outputs = Vec::new();
    for (name, stored) in &prior.outputs {
        let is_changed = plan.outputs.binary_search_by(|change| change.name.cmp(name)).is_ok();
        if !is_changed {
            outputs.push(PlannedOutput { name, action: Action::None, before: &stored.value, after: &stored.value });
        }
    }
    for change in &plan.outputs {
        outputs.push(PlannedOutput {
            name: &change.name,
            action: change.action,
            before: &change.before,
            after: &change.after,
        });
    }
    outputs
}

/// Returns the action that describes what has happened to a drifted object.
pub(super) fn drift_action(drift: &Drift) -> Action {
    if drift.after.is_null() { Action::Delete } else { Action::Update }
}

/// Returns the list that stands for `action` in the JSON of a plan.
pub(super) fn plan_actions(action: Action, create_before_destroy: bool) -> &'static [&'static str] {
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

/// Returns the name of `action` in an event.
pub(super) fn event_action(action: Action) -> &'static str {
    match action {
        Action::None => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::Replace => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
    }
}

/// Returns the name of the reason for `change` in the JSON of a plan, if Terraform has a name for it.
pub(super) fn plan_reason(change: &Change) -> Option<&'static str> {
    let name = match change.reason? {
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
    };
    Some(name)
}

/// Returns the name of the reason for `change` in an event, if Terraform has a name for it.
pub(super) fn event_reason(change: &Change) -> Option<&'static str> {
    match change.reason? {
        Reason::Tainted => Some("tainted"),
        Reason::CannotUpdate => Some("cannot_update"),
        Reason::Requested => Some("requested"),
        Reason::Triggered => Some("replace_triggered_by"),
        _ => plan_reason(change),
    }
}
