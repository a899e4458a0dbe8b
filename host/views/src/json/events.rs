//! The lines of `-json`: one object for each thing that happens in a plan or an apply.

use std::time::SystemTime;

use bulkhead_engine::{Action, Applied, Change, ChangeCounts, Event, OperationKind, Plan};
use bulkhead_model::{Diagnostic, InstanceAddr};
use bulkhead_state::State;
use serde_json::{Value as Json, json};

use super::change::{self, event_action};
use super::{TERRAFORM_VERSION, described, diagnostic, with};
use crate::render::Secrets;
use crate::render::text::duration;

fn line(kind: &str, level: &str, message: &str, mut fields: Json) -> String {
    fields["@level"] = level.into();
    fields["@message"] = message.into();
    fields["@module"] = "terraform.ui".into();
    fields["@timestamp"] = humantime::format_rfc3339_micros(SystemTime::now()).to_string().into();
    fields["type"] = kind.into();
    format!("{fields}\n")
}

/// The `version` event, which is the first line of the output.
pub fn version() -> String {
    let own = env!("CARGO_PKG_VERSION");
    let versions = json!({ "bulkhead": own, "terraform": TERRAFORM_VERSION, "ui": "1.2" });
    line("version", "info", &format!("Bulkhead {own}"), versions)
}

/// One `log` event for each line of a text that is meant for people.
pub fn log(text: &str) -> String {
    text.lines().map(|message| line("log", "info", message, json!({}))).collect()
}

/// One `diagnostic` event for each error or warning.
pub fn diagnostics(diagnostics: &[Diagnostic], secrets: &Secrets) -> String {
    let lines = diagnostics.iter().zip(diagnostic::all(diagnostics, secrets)).map(|(diagnostic, json)| {
        let (level, word) = if diagnostic.is_error() { ("error", "Error") } else { ("warn", "Warning") };
        line("diagnostic", level, &format!("{word}: {}", diagnostic.summary), json!({ "diagnostic": json }))
    });
    lines.collect()
}

/// The events for objects that have drifted from the state.
pub fn drift(plan: &Plan) -> String {
    let lines = plan.drift.iter().map(|drift| {
        let action = event_action(change::drift_action(drift));
        let fields = json!({ "change": { "resource": resource(&drift.addr), "action": action } });
        line("resource_drift", "info", &format!("{}: Drift detected ({action})", drift.addr), fields)
    });
    lines.collect()
}

/// The events for the changes that a plan would make.
pub fn changes(plan: &Plan) -> String {
    change::listed(plan).filter_map(planned_change).collect()
}

fn planned_change(change: &Change) -> Option<String> {
    let action = match change.action {
        Action::None if change.importing.is_some() => "import",
        Action::None => change.moved_from.as_ref().map(|_| "move")?,
        action => event_action(action),
    };
    let optional = [
        ("previous_resource", change.moved_from.as_ref().map(resource)),
        ("reason", change::event_reason(change).map(Json::from)),
        ("importing", change.importing.as_ref().map(|id| json!({ "id": id }))),
    ];
    let fields = json!({ "change": with(json!({ "resource": resource(&change.addr), "action": action }), optional) });
    Some(line("planned_change", "info", &format!("{}: Plan to {action}", change.addr), fields))
}

/// The events for the summary of a plan and for its outputs. A plan with errors has neither.
pub fn planned(plan: &Plan, prior: &State) -> String {
    if plan.diagnostics.has_errors() {
        return String::new();
    }
    let counts @ ChangeCounts { add, change, destroy, .. } = plan.counts();
    let message = format!("Plan: {add} to add, {change} to change, {destroy} to destroy.");
    let entries: Vec<_> = change::outputs(plan, prior)
        .map(|(name, action, before, after)| {
            let is_sensitive = before.has_sensitive() || after.has_sensitive();
            (name, json!({ "sensitive": is_sensitive, "action": event_action(action) }))
        })
        .collect();
    summary("plan", &message, counts) + &if entries.is_empty() { String::new() } else { outputs(entries) }
}

/// The events for the summary of an apply and its outputs, or else for what it left undone.
pub fn applied(applied: &Applied, destroying: bool) -> String {
    if applied.diagnostics.has_errors() {
        return applied.unfinished.iter().map(|it| log(&format!("{}: Unfinished: {}", it.addr, it.status))).collect();
    }
    let ChangeCounts { add, change, destroy, .. } = applied.counts;
    if destroying {
        return summary("destroy", &format!("Destroy complete! Resources: {destroy} destroyed."), applied.counts);
    }
    let entries = applied.outputs.iter().map(|(name, value)| {
        let hidden = || json!({ "sensitive": true, "type": value.ty() });
        (&**name, if value.has_sensitive() { hidden() } else { described(value) })
    });
    let message = format!("Apply complete! Resources: {add} added, {change} changed, {destroy} destroyed.");
    summary("apply", &message, applied.counts) + &outputs(entries.collect())
}

fn summary(
    operation: &str,
    message: &str,
    ChangeCounts { add, change, destroy, import, forget }: ChangeCounts,
) -> String {
    let changes = json!({
        "add": add, "change": change, "import": import, "remove": destroy, "forget": forget, "operation": operation,
    });
    line("change_summary", "info", message, json!({ "changes": changes }))
}

fn outputs(entries: Vec<(&str, Json)>) -> String {
    line("outputs", "info", &format!("Outputs: {}", entries.len()), json!({ "outputs": Json::from_iter(entries) }))
}

/// The event for the start or the end of the work on one instance.
pub fn progress(event: Event<'_>) -> Option<String> {
    let (kind, addr, work, elapsed, id) = match event {
        Event::WaitingForLock { holder } => return Some(log(&format!("Waiting for the state lock, held by {holder}"))),
        Event::Started { addr, work, id } => ("apply_start", addr, work, None, id),
        Event::Finished { addr, work, elapsed, id } => ("apply_complete", addr, work, Some(elapsed), id),
        Event::Failed { addr, work, elapsed } => ("apply_errored", addr, work, Some(elapsed), None),
        Event::Compiling { .. } | Event::Queued { .. } => return None,
    };
    let (action, verb, noun) = match work {
        OperationKind::Plan | OperationKind::Import => return None,
        OperationKind::Read => ("read", "Reading", "Read"),
        OperationKind::Create => ("create", "Creating", "Creation"),
        OperationKind::Update => ("update", "Modifying", "Modifications"),
        OperationKind::Delete => ("delete", "Destroying", "Destruction"),
    };
    let news = elapsed.map_or_else(
        || format!("{verb}..."),
        |elapsed| format!("{noun} {} after {}", kind.trim_start_matches("apply_"), duration(elapsed)),
    );
    let optional = [
        ("elapsed_seconds", elapsed.map(|elapsed| elapsed.as_secs().into())),
        ("id_key", id.map(|_| "id".into())),
        ("id_value", id.map(Json::from)),
    ];
    let hook = with(json!({ "resource": resource(addr), "action": action }), optional);
    Some(line(kind, "info", &format!("{addr}: {news}"), json!({ "hook": hook })))
}

fn resource(addr @ InstanceAddr { module, resource, key }: &InstanceAddr) -> Json {
    json!({
        "addr": addr.to_string(),
        "module": module.to_string(),
        "resource": format!("{resource}{key}"),
        "implied_provider": resource.type_name.split('_').next(),
        "resource_type": resource.type_name,
        "resource_name": resource.name,
        "resource_key": change::key(key),
    })
}
