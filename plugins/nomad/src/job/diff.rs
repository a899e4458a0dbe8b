//! Puts Nomad's diff of a job into words, one line for each change.

use bulkhead_sdk::serde_json::Value as Json;

use crate::json::Fields;

const MAX_LINES: usize = 50;
const LONGEST_VALUE: usize = 80;
/// Marks of the fields that hold whatever their author likes: maps such as `Env[…]`, a driver's settings, templates.
const FREE_FORM: [&str; 4] = ["[", "Config", "EmbeddedTmpl", "Header"];

/// The changes, if there are any. Without `with_values`, it says only where they are.
pub(super) fn describe(diff: &Json, with_values: bool) -> Option<String> {
    let mut lines = Vec::new();
    collect(diff, "", with_values, &mut lines);
    if lines.len() > MAX_LINES {
        let rest = lines.split_off(MAX_LINES);
        lines.push(format!("and {} more", rest.len()));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn collect(diff: &Json, place: &str, with_values: bool, lines: &mut Vec<String>) {
    for (key, kind) in [("Fields", ""), ("Objects", ""), ("TaskGroups", "group "), ("Tasks", "task ")] {
        for part in diff.items(key) {
            let name = format!("{place}{kind}{}", part.text("Name"));
            let shown = key == "Fields" && with_values && is_safe(&name);
            let value = |side| brief(&part.text(side));
            match part["Type"].as_str() {
                Some("Added") if shown => lines.push(format!("+ {name}: {}", value("New"))),
                Some("Edited") if shown => lines.push(format!("~ {name}: {} -> {}", value("Old"), value("New"))),
                Some("Added") => lines.push(format!("+ {name}")),
                Some("Deleted") => lines.push(format!("- {name}")),
                Some("Edited") if key == "Fields" => lines.push(format!("~ {name}")),
                Some("Edited") => {
                    let before = lines.len();
                    collect(part, &format!("{name} > "), with_values, lines);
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

/// Nomad calls a new job's scaling policy edited, and so its group, even when none of its settings differ.
fn has_scaling_edit(part: &Json) -> bool {
    let is_scaling = |object: &Json| object["Name"] == "Scaling" && object["Type"] == "Edited";
    is_scaling(part) || part.items("Objects").iter().any(is_scaling)
}

/// Someone may have put a secret in the live job by hand, which nothing marks as one.
fn is_safe(name: &str) -> bool {
    name.ends_with("Config > image") || !FREE_FORM.iter().any(|mark| name.contains(mark))
}

/// A number or a switch as it is, and any other text in quotes, on one line.
fn brief(value: &str) -> String {
    match value.char_indices().nth(LONGEST_VALUE) {
        _ if value.parse::<i64>().is_ok() || value.parse::<bool>().is_ok() => value.to_owned(),
        Some((end, _)) => format!("{:?}…", &value[..end]),
        None => format!("{value:?}"),
    }
}
