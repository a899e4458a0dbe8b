//! Parsing a schema, and validating a configuration against one.

use std::time::Duration;

use bulkhead_model::schema::Block;
use serde_json::{Value as Json, json};

use crate::{block, schema_of, value};

fn problems(block: &Block, config: Json) -> Vec<String> {
    block.validate(&value(block, config)).iter().map(ToString::to_string).collect()
}

#[test]
fn every_broken_rule_is_reported_with_its_path() {
    let block = block(json!({
        "a_name": { "type": "string", "presence": "required" },
        "b_id": { "type": "string", "presence": "computed" },
        "c_old": { "type": "string", "presence": "unsupported" },
        "d_mode": { "type": "string", "one_of": ["x", "y"] },
        "e_code": { "type": "string", "pattern": "^[0-7]+$" },
        "f_json": { "type": "string", "equivalence": "json" },
        "g_rule": { "max": 2, "nested": { "nesting": "list", "is_block": true, "block": { "attributes": {
            "port": { "type": "number", "min": 1, "max": 65535 },
        }}}},
    }));
    let config = json!({
        "b_id": "1", "c_old": "", "d_mode": "z", "e_code": "8", "f_json": "{", "g_rule": [{ "port": 1 }, { "port": 0 }],
    });
    let expected = [
        "a_name: `a_name` is required",
        "b_id: `b_id` is set by the provider and cannot be configured",
        "c_old: `c_old` is not supported by this provider",
        r#"d_mode: `d_mode` must be one of "x", "y""#,
        "e_code: `e_code` must match the pattern ^[0-7]+$",
        "f_json: `f_json` is not valid JSON: EOF while parsing an object at line 1 column 1",
        "g_rule[1].port: `port` must be at least 1",
    ];
    assert_eq!(problems(&block, config), expected);
    assert_eq!(
        problems(&block, json!({ "a_name": "", "g_rule": [{}, {}, {}] })),
        ["g_rule: `g_rule` must have at most 2 items"]
    );
    assert!(problems(&block, json!({ "a_name": "?", "d_mode": "?", "e_code": "?", "g_rule": "?" })).is_empty());
}

#[test]
fn elements_have_rules_of_their_own() {
    let elements = json!({ "presence": "required", "integer": true, "max": 65535 });
    let block = block(json!({ "ports": { "type": ["list", "number"], "elements": elements } }));
    let expected = [
        "ports[1]: `ports` cannot hold null",
        "ports[2]: `ports` must be a whole number",
        "ports[3]: `ports` must be at most 65535",
    ];
    assert_eq!(problems(&block, json!({ "ports": [80, null, 1.5, 70000, "?"] })), expected);
}

#[test]
fn a_set_cannot_hold_a_write_only_attribute() {
    let inner = json!({ "attributes": { "password": { "type": "string", "write_only": true } } });
    let users = |nesting| json!({ "block": { "attributes": { "user": { "nested": { "nesting": nesting, "block": inner } } } } });
    assert!(schema_of(users("list")).is_ok());
    assert!(schema_of(users("set")).unwrap_err().contains("a set cannot hold a write-only attribute"));
}

#[test]
fn an_unknown_value_may_yet_be_the_one_of_its_group() {
    let schema = json!({ "attributes": { "a": { "type": "string" }, "b": { "type": "string" } }, "exactly_one_of": [["a", "b"]] });
    let block: Block = serde_json::from_value(schema).unwrap();
    assert_eq!(problems(&block, json!({})), ["one of `a`, `b` must be set"]);
    assert_eq!(problems(&block, json!({ "a": "", "b": "" })), ["b: `a` and `b` cannot both be set"]);
    assert!(problems(&block, json!({ "a": "?" })).is_empty());
    assert!(problems(&block, json!({ "a": "?", "b": "" })).is_empty());
}

#[test]
fn timeouts_come_from_the_block_or_else_the_schema() {
    let schema = schema_of(json!({ "block": {}, "timeouts": { "create": "5m", "delete": "1m" } })).unwrap();
    let queue = &schema.resources["acme_queue"];
    let config = value(&queue.block, json!({ "timeouts": { "create": "1h30m" } }));
    let timeouts = ["create", "delete", "read"].map(|operation| queue.timeout(operation, &config).unwrap());
    assert_eq!(timeouts, [Some(Duration::from_secs(5400)), Some(Duration::from_secs(60)), None]);
    let config = value(&queue.block, json!({ "timeouts": { "create": "soon" } }));
    assert!(queue.validate(&config).to_string().starts_with("timeouts.create: this is not a duration"));
}

#[test]
fn a_schema_that_contradicts_itself_is_refused() {
    for (attribute, problem) in [
        (json!({}), "either `type` or `nested`"),
        (json!({ "type": "text" }), "is not a type"),
        (json!({ "type": "string", "encrypted": true }), "unknown field `encrypted`"),
        (json!({ "type": ["list", "string"], "elements": { "sensitive": true } }), "unknown field `sensitive`"),
        (json!({ "type": "number", "default": "ten" }), "`default`: number required"),
        (json!({ "type": "string", "default": "", "presence": "required" }), "only an optional attribute"),
        (json!({ "type": "string", "secret": true }), "only the provider's own attributes"),
        (json!({ "type": "string", "write_only": true, "presence": "computed" }), "cannot be computed"),
    ] {
        let error = schema_of(json!({ "block": { "attributes": { "a": attribute } } })).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
    let escape = json!({ "block": { "attributes": { "a\u{1b}[2J": { "type": "string" } } } });
    assert!(schema_of(escape).unwrap_err().contains("is not a valid name"));
}

#[test]
fn what_would_mean_nothing_is_refused() {
    let source = json!({ "acme_queue": { "block": {}, "implements": ["upgrade"] } });
    for (schema, problem) in [
        (json!({ "format": 0, "name": "acme" }), "expected a nonzero"),
        (json!({ "format": 1, "name": "acme", "implements": ["plan"] }), "can implement only `validate`"),
        (json!({ "format": 1, "name": "acme", "data_sources": source }), "can implement only `validate`"),
    ] {
        let error = bulkhead_model::schema::ProviderSchema::parse(&schema.to_string()).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn a_nested_attribute_that_repeats_a_sensitive_neighbour_is_sensitive() {
    let attributes = json!({
        "request": { "type": "string" },
        "response": { "type": "string", "presence": "computed", "echoes": ["request"] },
        "id": { "type": "string", "presence": "computed", "quotes": ["request"] },
    });
    let attributes = json!({ "call": { "nested": { "nesting": "list", "block": { "attributes": attributes } } } });
    let call = json!({ "request": "secret", "response": "other", "id": "id-secret" });
    let plain = block(attributes.clone());
    let object = value(&plain, json!({ "call": [call, call] }));
    let marks =
        |object: bulkhead_model::Value| object.sensitive_paths().iter().map(ToString::to_string).collect::<Vec<_>>();

    let config = object.with_sensitive_paths(&[bulkhead_model::Path::from_pointer("/call/1/request", &object)]);
    assert_eq!(
        marks(plain.mark_with_sensitivity_of(&object, &config)),
        ["call[1].id", "call[1].request", "call[1].response"]
    );

    let mut schema = schema_of(json!({ "block": { "attributes": attributes } })).unwrap();
    schema.hide_echoes();
    let hidden = schema.resources["acme_queue"].block.mark_sensitive(&object);
    assert_eq!(marks(hidden), ["call[0].response", "call[1].response"]);
}
