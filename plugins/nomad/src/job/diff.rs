//! Puts Nomad's diff of a job into words, one line for each change.

use bulkhead_sdk::serde_json::Value as Json;

use crate::json::Fields;

const MAX_LINES: usize = 50;
const MAX_VALUE_CHARS: usize = 80;
/// Parts of the names of fields that hold arbitrary text: maps such as `Env[…]`, a driver's settings, and templates.
const FREE_FORM: [&str; 4] = ["[", "Config", "EmbeddedTmpl", "Header"];

/// Describes the changes, or returns `None` if there are none. Without `with_values`, only the fields are named.
pub(super) fn describe(diff: &Json, with_values: bool) -> Option<String> {
    let mut lines = Vec::new();
    describe_into(diff, "", with_values, &mut lines);
    if lines.len() > MAX_LINES {
        let rest = lines.split_off(MAX_LINES);
        lines.push(format!("and {} more", rest.len()));
    }
    if lines.is_empty() { None } else { Some(lines.join("\n")) }
}

/// Appends a line for each change in `diff`. `prefix` names the enclosing group, task or block.
fn describe_into(diff: &Json, prefix: &str, with_values: bool, lines: &mut Vec<String>) {
    for (key, kind) in [("Fields", ""), ("Objects", ""), ("TaskGroups", "group "), ("Tasks", "task ")] {
        for part in diff.items(key) {
            let name = format!("{prefix}{kind}{}", part.text("Name"));
            let shows_value = key == "Fields" && with_values && is_safe_to_show(&name);
            let value = |side| format_value(&part.text(side));
            match part["Type"].as_str() {
                Some("Added") if shows_value => lines.push(format!("+ {name}: {}", value("New"))),
                Some("Edited") if shows_value => lines.push(format!("~ {name}: {} -> {}", value("Old"), value("New"))),
                Some("Added") => lines.push(format!("+ {name}")),
                Some("Deleted") => lines.push(format!("- {name}")),
                Some("Edited") if key == "Fields" => lines.push(format!("~ {name}")),
                Some("Edited") => {
                    let before = lines.len();
                    describe_into(part, &format!("{name} > "), with_values, lines);
                    if lines.len() == before && !has_scaling_edit(part) {
                        lines.push(format!("~ {name}"));
                    }
                    if part.texts("Annotations").iter().any(|note| note == "forces create/destroy update") {
                        lines.push(format!("! {name} will be restarted"));
                    }
                }
                _ => {}
            }
        }
    }
}

/// Returns whether `part` is or has an edited scaling policy. Nomad reports a new job's scaling policy as edited, and
/// therefore its group, even when none of its settings differ.
fn has_scaling_edit(part: &Json) -> bool {
    let is_scaling = |object: &Json| object["Name"] == "Scaling" && object["Type"] == "Edited";
    is_scaling(part) || part.items("Objects").iter().any(is_scaling)
}

/// Returns whether a field's value may be shown. Someone may have put a secret in a free-form field of the live job
/// by hand, and nothing marks that as sensitive.
fn is_safe_to_show(name: &str) -> bool {
    name.ends_with("Config > image") || !FREE_FORM.iter().any(|mark| name.contains(mark))
}

/// Formats a number or a bool as it is, and any other text in quotes, on one line and truncated.
fn format_value(value: &str) -> String {
    if value.parse::<i64>().is_ok() || value.parse::<bool>().is_ok() {
        return value.to_owned();
    }
    match value.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{:?}…", &value[..end]),
        None => format!("{value:?}"),
    }
}
