//! Gathers single lines of policy into whole tables, for a user to paste.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bulkhead_model::{Diagnostic, printable};
use toml::{Table, Value};

use super::Policy;
use super::generalize::{ObservedRequest, rules_for};

/// The keys of `allow` whose items are HTTP rules.
const RULE_KEYS: [&str; 2] = ["http", "http_read"];

/// The longest line on which a list is written. A longer list gets a line for each item.
const MAX_LINE_LENGTH: usize = 100;

/// The tables of a policy that is being written, by their names, such as `["providers", "nomad"]`.
#[derive(Default)]
pub(super) struct Draft(BTreeMap<[String; 2], DraftTable>);

/// One table of a [`Draft`].
#[derive(Default)]
pub(super) struct DraftTable {
    keys: Table,
    /// The requests that are to become the rules of each of the [`RULE_KEYS`].
    requests: BTreeMap<&'static str, BTreeSet<ObservedRequest>>,
}

impl Policy {
    /// Returns the tables that would allow everything that `diagnostics` say was denied. Each of their lines also has
    /// what this policy gives the same key already, so that it can replace the policy's line.
    #[doc(hidden)]
    pub fn tables_to_allow(&self, diagnostics: &[Diagnostic]) -> String {
        let mut draft = Draft::default();
        for diagnostic in diagnostics {
            for grant in &diagnostic.missing_grants {
                let address = diagnostic.subject.as_deref().unwrap_or_default();
                draft.table(grant.table.clone()).add_line(address, &grant.line);
            }
        }

        let policy = Value::Table(self.source.text.parse().unwrap_or_default());
        let mut paragraphs = Vec::new();
        for (name, table) in draft.into_tables() {
            let existing = policy.get(&name[0]).and_then(|section| section.get(&name[1])?.get("allow"));
            paragraphs.push(format!("{}\n{}", header(&name), table.into_lines(existing)));
        }
        paragraphs.join("\n")
    }
}

impl Draft {
    pub(super) fn table(&mut self, name: [String; 2]) -> &mut DraftTable {
        self.0.entry(name).or_default()
    }

    pub(super) fn take_table(&mut self, name: &[String; 2]) -> DraftTable {
        self.0.remove(name).unwrap_or_default()
    }

    pub(super) fn into_tables(self) -> impl Iterator<Item = ([String; 2], DraftTable)> {
        self.0.into_iter()
    }
}

impl DraftTable {
    /// Adds a line of TOML, which the resource at `address` needs. Each HTTP rule in it must be for a single request.
    pub(super) fn add_line(&mut self, address: &str, line: &str) {
        let mut keys: Table = line.parse().unwrap_or_default();
        for key in RULE_KEYS {
            let rules = keys.get_mut("allow").and_then(|allow| allow.as_table_mut()?.remove(key));
            for rule in rules.iter().filter_map(Value::as_array).flatten() {
                if let Some((method, url)) = rule.as_str().and_then(|rule| rule.split_once(' ')) {
                    self.add_request(key, address, method, &url.replace("%2A", "*"));
                }
            }
        }
        merge_tables(&mut self.keys, keys);
    }

    /// Adds a request to the rules of `allow.KEY`. Returns whether a rule can allow it.
    pub(super) fn add_request(&mut self, key: &'static str, address: &str, method: &str, url: &str) -> bool {
        let Some(request) = ObservedRequest::new(address, method, url) else { return false };
        self.requests.entry(key).or_default().insert(request);
        true
    }

    /// Merges `value` into `allow.KEY`.
    pub(super) fn allow(&mut self, key: &str, value: impl Into<Value>) {
        self.set("allow", Table::from_iter([(key.to_owned(), value.into())]));
    }

    /// Merges `value` into `key`.
    pub(super) fn set(&mut self, key: &str, value: impl Into<Value>) {
        merge_tables(&mut self.keys, Table::from_iter([(key.to_owned(), value.into())]));
    }

    /// Sets a backend's settings. If the table has another string for one, each segment that differs becomes a
    /// wildcard.
    pub(super) fn merge_settings(&mut self, settings: &BTreeMap<String, serde_json::Value>) {
        for (key, json) in settings {
            let Some(value) = to_toml(json) else { continue };
            let value = match (self.keys.get(key).and_then(Value::as_str), value.as_str()) {
                (Some(pattern), Some(text)) => widen_pattern(pattern, text).into(),
                _ => value,
            };
            self.keys.insert(key.clone(), value);
        }
    }

    /// Writes the table's lines. Those under `allow` include what the `existing` grants have for the same key.
    pub(super) fn into_lines(mut self, existing: Option<&Value>) -> String {
        for (key, requests) in std::mem::take(&mut self.requests) {
            self.allow(key, rules_for(requests));
        }
        let allow = self.keys.remove("allow");

        let mut lines: String = self.keys.iter().map(|(key, value)| line(&quote_key(key), value)).collect();
        for (key, added) in allow.iter().filter_map(Value::as_table).flatten() {
            let mut value = existing.and_then(|allow| allow.get(key)).unwrap_or(added).clone();
            merge(&mut value, added.clone());
            if let Value::Table(dirs) = &mut value
                && key == "dirs"
            {
                remove_covered_dirs(dirs);
            }
            lines += &line(&format!("allow.{}", quote_key(key)), &value);
        }
        lines
    }
}

/// Returns the line that starts a table.
pub(super) fn header([section, name]: &[String; 2]) -> String {
    format!("[{section}.{}]", quote_key(name))
}

fn line(key: &str, value: &Value) -> String {
    let line = format!("{key} = {}\n", inline(value));
    match value {
        Value::Array(items) if line.len() > MAX_LINE_LENGTH => {
            let items: String = items.iter().map(|item| format!("    {},\n", inline(item))).collect();
            format!("{key} = [\n{items}]\n")
        }
        _ => line,
    }
}

/// Writes a value on one line, so that no string in it can escape from a comment.
fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quote(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Table(table) => {
            let entries = table.iter().map(|(key, value)| format!("{} = {}", quote_key(key), inline(value)));
            format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

fn quote(text: &str) -> String {
    printable(&serde_json::Value::from(text).to_string()).into_owned()
}

fn quote_key(key: &str) -> String {
    let is_bare = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare { key.to_owned() } else { quote(key) }
}

fn merge_tables(table: &mut Table, added: Table) {
    for (key, value) in added {
        merge(table.entry(key).or_insert_with(|| value.clone()), value);
    }
}

/// Makes `value` allow what `added` does too.
fn merge(value: &mut Value, added: Value) {
    match (value, added) {
        (Value::Table(table), Value::Table(added)) => merge_tables(table, added),
        (Value::Array(items), Value::Array(added)) => {
            let mut known: BTreeSet<_> = items.iter().map(inline).collect();
            items.extend(added.into_iter().filter(|item| known.insert(inline(item))));
        }
        // Access to write includes access to read.
        (Value::String(access), _) if access == "write" => {}
        (value, added) => *value = added,
    }
}

/// Removes each directory that is below another one with at least the same access.
fn remove_covered_dirs(dirs: &mut Table) {
    let all = dirs.clone();
    dirs.retain(|dir, access| {
        let mut parents = Path::new(dir).ancestors().skip(1).filter_map(Path::to_str);
        let is_covered = parents.any(|parent| {
            let parent = if parent.is_empty() { "." } else { parent };
            parent != dir && all.get(parent).is_some_and(|outer| outer == access || outer.as_str() == Some("write"))
        });
        dir.contains("..") || !is_covered
    });
}

/// Returns a pattern for a backend's setting that matches both `pattern` and `text`. The two keep the segments that
/// they start with, and the segments and the extension that they end with.
fn widen_pattern(pattern: &str, text: &str) -> String {
    if pattern == text {
        return pattern.to_owned();
    }
    let common_start = pattern.bytes().zip(text.bytes()).take_while(|(left, right)| left == right).count();
    let start = pattern.as_bytes()[..common_start].iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
    let (pattern_rest, text_rest) = (&pattern[start..], &text[start..]);

    let mut endings = pattern_rest.match_indices(['/', '.']).map(|(index, _)| &pattern_rest[index..]);
    let end = endings.find(|ending| text_rest.ends_with(ending)).unwrap_or_default();
    let differing = [pattern_rest, text_rest].map(|rest| &rest[..rest.len() - end.len()]);
    let wildcard = if differing.iter().any(|part| part.contains('/') || part.contains("**")) { "**" } else { "*" };
    format!("{}{wildcard}{end}", &pattern[..start])
}

/// Converts a setting of a backend. TOML has no null.
fn to_toml(json: &serde_json::Value) -> Option<Value> {
    use serde_json::Value as Json;
    Some(match json {
        Json::Null => return None,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_i64()?.into(),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::Array(items.iter().filter_map(to_toml).collect()),
        Json::Object(fields) => {
            Value::Table(fields.iter().filter_map(|(name, field)| Some((name.clone(), to_toml(field)?))).collect())
        }
    })
}
