//! Checking, normalizing and salvaging the objects that a provider returns.

use bulkhead_model::check::{normalize, plan_matches_config, result_matches_plan, wholly_known};
use bulkhead_model::schema::Block;
use bulkhead_model::{Encoded, Mismatch};
use serde_json::{Value as Json, json};

use crate::{block, value};

fn thing() -> Block {
    block(json!({
        "name": { "type": "string", "equivalence": "ignore_case" },
        "token": { "type": "string", "sensitive": true },
        "once": { "type": "string", "write_only": true },
        "legacy": { "type": "number", "presence": "unsupported" },
        "tags": { "type": ["set", "string"] },
        "id": { "type": "string", "presence": "computed" },
    }))
}

fn marked(json: Json) -> bulkhead_model::Value {
    thing().mark_sensitive(&value(&thing(), json))
}

fn describe(result: Result<(), Mismatch>) -> String {
    match result {
        Ok(()) => "ok".into(),
        Err(mismatch) => mismatch.to_string(),
    }
}

#[test]
fn a_plan_keeps_the_configuration_or_the_prior_value() {
    let check = |config, planned| {
        describe(plan_matches_config(&thing(), &marked(json!({ "name": "old" })), &marked(config), &marked(planned)))
    };
    assert_eq!(check(json!({ "name": "a" }), json!({ "name": "a", "id": "?" })), "ok");
    assert_eq!(check(json!({ "name": "a" }), json!({ "name": "old" })), "ok");
    assert_eq!(
        check(json!({ "name": "a" }), json!({ "name": "b" })),
        r#"`name`: "a" was configured, but it is now "b""#
    );
    assert_eq!(check(json!({}), json!({ "name": "old" })), r#"`name`: null was configured, but it is now "old""#);
    assert!(check(json!({ "name": "?" }), json!({ "name": "old" })).starts_with("`name`"));
    assert!(check(json!({ "name": "a" }), json!({ "name": "?" })).starts_with("`name`"));
}

#[test]
fn a_result_differs_from_the_plan_only_where_that_was_unknown() {
    let check = |planned, actual| describe(result_matches_plan(&marked(planned), &marked(actual)));
    assert_eq!(check(json!({ "id": "?", "tags": ["a", "?"] }), json!({ "id": "1", "tags": ["0", "a"] })), "ok");
    assert_eq!(check(json!({ "tags": ["a", "?"] }), json!({ "tags": ["a"] })), "ok");
    assert!(check(json!({ "tags": ["a", "?"] }), json!({ "tags": ["b", "c"] })).starts_with("`tags`"));
    assert!(check(json!({ "tags": ["?"] }), json!({ "tags": ["b", "c"] })).starts_with("`tags`"));
    assert_eq!(
        check(json!({ "token": "one" }), json!({ "token": "two" })),
        "`token`: the sensitive value differs from what was planned"
    );
    assert_eq!(describe(wholly_known(&marked(json!({ "id": "?" })))), "`id`: the value is still unknown");
}

#[test]
fn an_answer_is_normalized_before_it_is_stored() {
    let known = value(&thing(), json!({ "name": "Q", "legacy": 1 }));
    let answer = json!({ "name": "q", "once": "secret", "legacy": 2 });
    assert_eq!(normalize(&thing(), &known, &value(&thing(), answer)), known);
}

#[test]
fn what_fits_of_a_bad_answer_is_salvaged() {
    let answer = Encoded { json: json!({ "id": "7", "name": 5, "extra": true }).to_string(), unknown: vec![] };
    assert_eq!(answer.decode(thing().ty(), 100).unwrap_err().to_string(), "`extra`: the schema has no such attribute");
    let planned = value(&thing(), json!({ "id": "?", "name": "q", "tags": "?" }));
    assert_eq!(answer.read_leniently(thing().ty(), 100, &planned), value(&thing(), json!({ "id": "7", "name": "q" })));
}
