//! What must be the same in the states that the two tools write.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

const COMPARED: [&str; 5] =
    ["status", "create_before_destroy", "dependencies", "sensitive_attributes", "schema_version"];

#[derive(Default)]
pub(super) struct Snapshot {
    facts: BTreeMap<String, String>,
    /// Pairs of blocks, of which the first depends on the second.
    dependencies: BTreeSet<(String, String)>,
}

impl Snapshot {
    pub(super) fn of(text: &str) -> Self {
        let mut snapshot = Self::default();
        let state: Json = if text.is_empty() { Json::Null } else { serde_json::from_str(text).expect("a state") };
        for (name, output) in state["outputs"].as_object().into_iter().flatten() {
            snapshot.note(format!("output.{name}"), output);
        }
        for resource in items(&state["resources"]) {
            let mode = (resource["mode"] == "data").then_some("data");
            let parts = [resource["module"].as_str(), mode, resource["type"].as_str(), resource["name"].as_str()];
            let block = parts.into_iter().flatten().collect::<Vec<_>>().join(".");
            for object in items(&resource["instances"]) {
                let deposed = if object["deposed"].is_null() { "" } else { " (deposed)" };
                let addr = format!("{block}[{}]{deposed}", object["index_key"]);
                snapshot.note(format!("{addr} provider"), &resource["provider"]);
                // OpenTofu drops the flag of a deposed object, which is deleted last in any case.
                let fields = COMPARED.iter().filter(|field| deposed.is_empty() || **field != "create_before_destroy");
                fields.for_each(|field| snapshot.note(format!("{addr} {field}"), &object[field]));
                for (name, value) in object["attributes"].as_object().into_iter().flatten() {
                    snapshot.note(format!("{addr}.{name}"), value);
                }
                let needed = items(&object["dependencies"]).filter_map(Json::as_str);
                snapshot.dependencies.extend(needed.map(|needed| (without_keys(&block), needed.to_owned())));
            }
        }
        snapshot
    }

    fn note(&mut self, name: String, value: &Json) {
        // The ids of `terraform_data` are random.
        let is_uuid = |word: &str| word.len() == 36 && word.matches('-').count() == 4;
        if !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()) {
            let text = value.to_string();
            let words: Vec<_> = text.split('"').map(|word| if is_uuid(word) { "UUID" } else { word }).collect();
            self.facts.insert(name, words.join("\""));
        }
    }

    /// Whether the instance `a` depends on `b`. Instances of one module have nothing to do with each other.
    pub(super) fn needs(&self, a: &str, b: &str) -> bool {
        let parting = a.split('.').zip(b.split('.')).find(|(a, b)| a != b);
        parting.is_some_and(|(a, b)| without_keys(a) != without_keys(b))
            && self.dependencies.contains(&(without_keys(a), without_keys(b)))
    }

    pub(super) fn differences_from(&self, judge: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.facts.keys().chain(judge.facts.keys()).collect();
        let line = |name: &String| {
            let [ours, theirs] = [self, judge].map(|it| it.facts.get(name).map_or("nothing", String::as_str));
            (ours != theirs).then(|| format!("{name} is {ours}, not {theirs}"))
        };
        names.into_iter().filter_map(line).collect()
    }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn without_keys(addr: &str) -> String {
    addr.split(['[', ']']).step_by(2).collect()
}
