//! Puts Nomad's diff of a job into words, one line for each change.

use bulkhead_sdk::serde_json::Value as Json;

use crate::json::Fields;

const MOST_LINES: usize = 50;

pub(super) fn describe(diff: &Json) -> String {
    let mut lines = Vec::new();
    collect(diff, "", &mut lines);
    if lines.len() > MOST_LINES {
        let rest = lines.split_off(MOST_LINES);
        lines.push(format!("and {} more", rest.len()));
    }
    lines.join("\n")
}

fn collect(diff: &Json, place: &str, lines: &mut Vec<String>) {
    for (key, kind) in [("Fields", ""), ("Objects", ""), ("TaskGroups", "group "), ("Tasks", "task ")] {
        for part in diff.items(key) {
            let name = format!("{place}{kind}{}", part.text("Name"));
            match part["Type"].as_str() {
                Some("Added") => lines.push(format!("+ {name}")),
                Some("Deleted") => lines.push(format!("- {name}")),
                Some("Edited") if key == "Fields" => lines.push(format!("~ {name}{}", values(&name, part))),
                Some("Edited") => collect(part, &format!("{name} > "), lines),
                _ => {}
            }
        }
    }
}

/// A provider cannot tell which parts of a jobspec are sensitive. So only Nomad's own numbers and
/// switches are shown, and nothing from a map such as `Env[…]` or a driver's `Config`.
fn values(name: &str, field: &Json) -> String {
    let (old, new) = (field.text("Old"), field.text("New"));
    let is_plain = |value: &str| value.parse::<i64>().is_ok() || value.parse::<bool>().is_ok();
    let is_free_form = ["[", "Config", "EmbeddedTmpl", "Header"].iter().any(|mark| name.contains(mark));
    if is_plain(&old) && is_plain(&new) && !is_free_form { format!(": {old} -> {new}") } else { String::new() }
}
