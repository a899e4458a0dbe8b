//! Planning a change from the schema alone.

use bulkhead_model::Value;
use bulkhead_model::plan::propose;
use bulkhead_model::schema::Block;
use serde_json::{Value as Json, json};

use crate::{block, value};

fn queue() -> Block {
    block(json!({
        "name": { "type": "string", "presence": "required", "replace": true },
        "size": { "type": "number", "default": 10 },
        "policy": { "type": "string", "equivalence": "json" },
        "zone": { "type": "string", "presence": "optional_computed", "stable": true },
        "password": { "type": "string", "write_only": true },
        "legacy": { "type": "string", "presence": "unsupported" },
        "id": { "type": "string", "presence": "computed", "stable": true },
        "etag": { "type": "string", "presence": "computed" },
    }))
}

fn stored() -> Json {
    json!({ "name": "q", "size": 10, "policy": r#"{"a":1,"b":2}"#, "zone": "z", "legacy": "old", "id": "1", "etag": "e" })
}

/// Returns the planned value and the paths that force a replacement.
fn plan(block: &Block, prior: Json, config: Json) -> (Value, Vec<String>) {
    let proposal = propose(block, &value(block, prior), &value(block, config));
    (proposal.planned, proposal.replace.iter().map(ToString::to_string).collect())
}

#[test]
fn a_new_object_gets_defaults_and_unknowns_but_no_write_only_value() {
    let (planned, replace) = plan(&queue(), Json::Null, json!({ "name": "q", "password": "p" }));
    assert_eq!(planned, value(&queue(), json!({ "name": "q", "size": 10, "zone": "?", "id": "?", "etag": "?" })));
    assert!(replace.is_empty());
}

#[test]
fn another_spelling_of_the_same_json_is_no_change() {
    let config = json!({ "name": "q", "policy": r#"{ "b": 2.0, "a": 1 }"#, "password": "new" });
    assert_eq!(plan(&queue(), stored(), config), (value(&queue(), stored()), vec![]));
}

#[test]
fn an_update_recomputes_only_what_is_not_stable() {
    let expected = json!({ "name": "q", "size": 20, "zone": "z", "legacy": "old", "id": "1", "etag": "?" });
    assert_eq!(plan(&queue(), stored(), json!({ "name": "q", "size": 20 })), (value(&queue(), expected), vec![]));
}

#[test]
fn an_update_may_fill_in_a_stable_value_that_was_null() {
    let (planned, _) =
        plan(&queue(), json!({ "name": "q", "size": 10, "id": "1" }), json!({ "name": "q", "size": 20 }));
    assert!(planned.field("zone").is_unknown());
}

#[test]
fn a_changed_or_unknown_value_forces_replacement() {
    for name in ["other", "?"] {
        assert_eq!(plan(&queue(), stored(), json!({ "name": name })).1, ["name"]);
    }
}

#[test]
fn a_provider_that_takes_back_the_only_change_leaves_nothing_to_do() {
    let queue = queue();
    let mut config = stored();
    config.as_object_mut().unwrap().retain(|name, _| name == "name");
    config["policy"] = "{}".into();
    let prior = value(&queue, stored());
    let config = value(&queue, config);
    let proposal = propose(&queue, &prior, &config);
    let mut refined = stored();
    refined["etag"] = "?".into();
    let refined = value(&queue, refined);
    assert_eq!(proposal.settle(&prior, refined.clone(), vec![]).0, prior);
    // With no change proposed, the unknown is the provider's own, and asks for an update.
    let unchanged = value(&queue, json!({ "name": "q", "policy": stored()["policy"] }));
    assert_eq!(propose(&queue, &prior, &unchanged).settle(&prior, refined.clone(), vec![]).0, refined);
}

fn rules(nesting: &str) -> Block {
    block(json!({ "rule": { "nested": { "nesting": nesting, "is_block": true, "block": { "attributes": {
        "port": { "type": "number", "presence": "required", "replace": true },
        "note": { "type": "string" },
        "id": { "type": "string", "presence": "computed", "stable": true },
    }}}}}))
}

#[test]
fn nested_blocks_keep_their_computed_values() {
    let prior = json!({ "rule": [{ "port": 80, "id": "z" }, { "port": 443, "id": "a" }] });
    for nesting in ["list", "set"] {
        let config = json!({ "rule": [{ "port": 80 }, { "port": 443 }] });
        assert_eq!(plan(&rules(nesting), prior.clone(), config), (value(&rules(nesting), prior.clone()), vec![]));
    }
}

#[test]
fn only_the_forcing_part_of_a_nested_block_replaces() {
    let prior = json!({ "rule": [{ "port": 80, "id": "a" }] });
    for (nesting, path) in [("list", "rule[0].port"), ("set", "rule")] {
        let replaced = |rule: Json| plan(&rules(nesting), prior.clone(), json!({ "rule": rule })).1;
        assert!(replaced(json!([{ "port": 80, "note": "n" }])).is_empty());
        assert_eq!(replaced(json!([{ "port": 81 }])), [path]);
        assert_eq!(replaced(json!([])), [path]);
        assert_eq!(replaced(json!("?")), ["rule"]);
    }
}
