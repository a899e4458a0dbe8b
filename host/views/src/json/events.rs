//! The events that `-json` prints: one line of JSON for each thing that happens in a plan or an apply.

use std::time::{Duration, SystemTime};

use bulkhead_engine::{Action, Applied, Change, ChangeCounts, Event, OperationKind, Plan};
use bulkhead_model::{Diagnostic, InstanceAddr};
use bulkhead_state::State;
use serde_json::{Value as Json, json};

use super::change::{drift_action, event_action, event_reason, instance_key, listed_changes, planned_outputs};
use super::{TERRAFORM_VERSION, described, diagnostic};
use crate::render::Secrets;
use crate::render::text::duration;

/// Returns the `version` event, which is the first line of the output.
pub fn version() -> String {
    let version = env!("CARGO_PKG_VERSION");
    let fields = json!({ "bulkhead": version, "terraform": TERRAFORM_VERSION, "ui": "1.2" });
    event_line("version", "info", &format!("Bulkhead {version}"), fields)
}

/// Returns one `log` event for each line of a text that is meant for people.
pub fn log(text: &str) -> String {
    text.lines().map(|message| event_line("log", "info", message, json!({}))).collect()
}

/// Returns one `diagnostic` event for each error or warning.
pub fn diagnostics(diagnostics: &[Diagnostic], secrets: &Secrets) -> String {
    let mut lines = String::new();
    for (diagnostic, json) in diagnostics.iter().zip(diagnostic::convert_all(diagnostics, secrets)) {
        let (level, severity) = if diagnostic.is_error() { ("error", "Error") } else { ("warn", "Warning") };
        let message = format!("{severity}: {}", diagnostic.summary);
        lines += &event_line("diagnostic", level, &message, json!({ "diagnostic": json }));
    }
    lines
}

/// Returns the events for the objects that have drifted from the state.
pub fn drift(plan: &Plan) -> String {
    let mut lines = String::new();
    for drift in &plan.drift {
        let action = event_action(drift_action(drift));
        let message = format!("{}: Drift detected ({action})", drift.addr);
        let fields = json!({ "change": { "resource": resource_address(&drift.addr), "action": action } });
        lines += &event_line("resource_drift", "info", &message, fields);
    }
    lines
}

/// Returns the events for the changes that a plan would make.
pub fn changes(plan: &Plan) -> String {
    listed_changes(plan).filter_map(planned_change_event).collect()
}

fn planned_change_event(change: &Change) -> Option<String> {
    let action = match change.action {
        Action::None if change.importing.is_some() => "import",
        Action::None if change.moved_from.is_some() => "move",
        Action::None => return None,
        action => event_action(action),
    };
    let mut fields = json!({ "resource": resource_address(&change.addr), "action": action });
    if let Some(previous) = &change.moved_from {
        fields["previous_resource"] = resource_address(previous);
    }
    if let Some(reason) = event_reason(change) {
        fields["reason"] = reason.into();
    }
    if let Some(id) = &change.importing {
        fields["importing"] = json!({ "id": id });
    }
    let message = format!("{}: Plan to {action}", change.addr);
    Some(event_line("planned_change", "info", &message, json!({ "change": fields })))
}

/// Returns the events for the summary of a plan and for its outputs. A plan with errors has neither.
pub fn planned(plan: &Plan, prior: &State) -> String {
    if plan.diagnostics.has_errors() {
        return String::new();
    }
    let counts = plan.counts();
    let message = format!("Plan: {} to add, {} to change, {} to destroy.", counts.add, counts.change, counts.destroy);
    let mut lines = summary_event("plan", &message, counts);

    let mut outputs = Vec::new();
    for output in planned_outputs(plan, prior) {
        let fields = json!({ "sensitive": output.is_sensitive(), "action": event_action(output.action) });
        outputs.push((output.name, fields));
    }
    if !outputs.is_empty() {
        lines += &outputs_event(outputs);
    }
    lines
}

/// Returns the events for the summary of an apply and its outputs. After errors, they list the unfinished changes
/// instead.
pub fn applied(applied: &Applied, destroying: bool) -> String {
    if applied.diagnostics.has_errors() {
        let unfinished = applied.unfinished.iter();
        return unfinished.map(|change| log(&format!("{}: Unfinished: {}", change.addr, change.status))).collect();
    }
    let ChangeCounts { add, change, destroy, .. } = applied.counts;
    if destroying {
        return summary_event("destroy", &format!("Destroy complete! Resources: {destroy} destroyed."), applied.counts);
    }
    let message = format!("Apply complete! Resources: {add} added, {change} changed, {destroy} destroyed.");
    let summary = summary_event("apply", &message, applied.counts);

    let mut outputs = Vec::new();
    for (name, value) in &applied.outputs {
        let fields =
            if value.has_sensitive() { json!({ "sensitive": true, "type": value.ty() }) } else { described(value) };
        outputs.push((&**name, fields));
    }
    summary + &outputs_event(outputs)
}

fn summary_event(operation: &str, message: &str, counts: ChangeCounts) -> String {
    let ChangeCounts { add, change, destroy, import, forget } = counts;
    let changes = json!({
        "add": add, "change": change, "import": import, "remove": destroy, "forget": forget, "operation": operation,
    });
    event_line("change_summary", "info", message, json!({ "changes": changes }))
}

fn outputs_event(outputs: Vec<(&str, Json)>) -> String {
    let message = format!("Outputs: {}", outputs.len());
    event_line("outputs", "info", &message, json!({ "outputs": Json::from_iter(outputs) }))
}

/// Returns the line for one of the engine's progress events, or `None` if Terraform has no such event.
pub fn progress(event: Event<'_>) -> Option<String> {
    match event {
        Event::WaitingForLock { holder } => Some(log(&format!("Waiting for the state lock, held by {holder}"))),
        Event::Started { addr, work, id } => operation_event(addr, work, Stage::Started, id),
        Event::Finished { addr, work, elapsed, id } => operation_event(addr, work, Stage::Complete(elapsed), id),
        Event::Failed { addr, work, elapsed } => operation_event(addr, work, Stage::Errored(elapsed), None),
        Event::Compiling { .. } | Event::Queued { .. } => None,
    }
}

/// The stage that an operation has reached, with the time that it took if it has ended.
enum Stage {
    Started,
    Complete(Duration),
    Errored(Duration),
}

/// Returns the event for the start or the end of an operation on the instance at `addr`, whose object has this `id`.
fn operation_event(addr: &InstanceAddr, kind: OperationKind, stage: Stage, id: Option<&str>) -> Option<String> {
    let (action, verb, noun) = match kind {
        OperationKind::Plan | OperationKind::Import => return None,
        OperationKind::Read => ("read", "Reading", "Read"),
        OperationKind::Create => ("create", "Creating", "Creation"),
        OperationKind::Update => ("update", "Modifying", "Modifications"),
        OperationKind::Delete => ("delete", "Destroying", "Destruction"),
    };
    let (event_type, message) = match stage {
        Stage::Started => ("apply_start", format!("{addr}: {verb}...")),
        Stage::Complete(elapsed) => ("apply_complete", format!("{addr}: {noun} complete after {}", duration(elapsed))),
        Stage::Errored(elapsed) => ("apply_errored", format!("{addr}: {noun} errored after {}", duration(elapsed))),
    };
    let mut hook = json!({ "resource": resource_address(addr), "action": action });
    if let Stage::Complete(elapsed) | Stage::Errored(elapsed) = stage {
        hook["elapsed_seconds"] = elapsed.as_secs().into();
    }
    if let Some(id) = id {
        hook["id_key"] = "id".into();
        hook["id_value"] = id.into();
    }
    Some(event_line(event_type, "info", &message, json!({ "hook": hook })))
}

/// Returns the object by which an event names a resource instance.
fn resource_address(addr: &InstanceAddr) -> Json {
    let InstanceAddr { module, resource, key } = addr;
    json!({
        "addr": addr.to_string(),
        "module": module.to_string(),
        "resource": format!("{resource}{key}"),
        "implied_provider": resource.type_name.split('_').next(),
        "resource_type": resource.type_name,
        "resource_name": resource.name,
        "resource_key": instance_key(key),
    })
}

/// Returns the line of an event that has its own `fields`, and those that every event has.
fn event_line(event_type: &str, level: &str, message: &str, mut fields: Json) -> String {
    fields["@level"] = level.into();
    fields["@message"] = message.into();
    fields["@module"] = "terraform.ui".into();
    fields["@timestamp"] = humantime::format_rfc3339_micros(SystemTime::now()).to_string().into();
    fields["type"] = event_type.into();
    format!("{fields}\n")
}
