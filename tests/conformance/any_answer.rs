//! The host checks every answer: its size, its form, and that it keeps the schema and the plan.

use bulkhead_model::Path;
use bulkhead_sandbox::Outcome;
use serde_json::{Value as Json, json};

use bulkhead_tests::harness::{Case, Export, Ran};

const TOO_MUCH: &str = "what the provider passed to the host is over the limit of 2 MiB";

fn start() -> Case {
    Case::of("any_answer").policy(r#"limits.value = "2MiB""#).start()
}

fn answer(case: &Case, export: Export, script: Json) -> Ran {
    case.run(export, &script.to_string())
}

#[track_caller]
fn assert_invalid(ran: &Ran, export: Export, problem: &str) {
    ran.fails("contract", &format!(r#"the provider "guest" gave an invalid answer to {}: {problem}"#, export.name()));
}

/// The exports that answer with an object, which the host goes on to use.
fn with_objects() -> impl Iterator<Item = Export> {
    Export::ALL.into_iter().filter(|export| !matches!(export, Export::Validate | Export::Delete))
}

#[test]
fn a_right_answer_passes() {
    let case = start();
    for export in with_objects() {
        assert_eq!(answer(&case, export, json!({ "set": { "output": "right" } })).succeeds(), "right");
    }
}

#[test]
fn too_many_bytes() {
    let case = start();
    for export in with_objects() {
        answer(&case, export, json!({ "json": ["{}", 1, " ", 3 << 20] })).fails("limit", TOO_MUCH);
    }
}

#[test]
fn too_many_parts_once_decoded() {
    let case = start();
    // Many small parts, and a few that are long when they are written out.
    for (part, count) in [("0,", 100_000), ("1e9999,", 1000)] {
        let ran = answer(&case, Export::Read, json!({ "json": [r#"{"numbers":["#, 1, part, count, "0]}", 1] }));
        ran.fails("limit", "the provider's answer, once decoded, is over the limit of 2 MiB");
    }
}

#[test]
fn aliased_strings() {
    let case = start();
    answer(&case, Export::Read, json!({ "aliases": 100 })).fails("limit", TOO_MUCH);
    answer(&case, Export::Create, json!({ "aliases": 100, "checkpoint": true })).fails("limit", TOO_MUCH);
}

#[test]
fn a_flood_of_diagnostics() {
    let case = start();
    let ran = answer(&case, Export::Validate, json!({ "said": [["warning", "noise", 500], ["error", "signal", 1]] }));
    ran.fails("", "signal");
    assert_eq!(ran.diagnostics.len(), 50);

    answer(&case, Export::Validate, json!({ "said": [["warning", "", 100_000]] })).fails("limit", TOO_MUCH);
    let ran = answer(&case, Export::Read, json!({ "said": [["error", ["é", 100_000], 1]] }));
    ran.fails("", &format!("{}…", "é".repeat(8000)));
}

#[test]
fn malformed() {
    let case = start();
    let answers = [
        (json!({ "json": "{" }), "invalid JSON: EOF while parsing an object at line 1 column 1"),
        (json!({ "json": ["[", 10_000] }), "invalid JSON: recursion limit exceeded at line 1 column 128"),
        (json!({ "json": "null" }), "an object is required"),
        (json!({ "set": { "output": 5 } }), "`output`: string required, but have a number"),
        (json!({ "set": { "extra": true } }), "`extra`: the schema has no such attribute"),
        (json!({ "unknown": ["/input"] }), r#""/input" is marked unknown, but there is no null there"#),
        (
            json!({ "json": r#"{"numbers": [1e999999999]}"# }),
            "`numbers[0]`: the number is out of range: its exponent must be within ±10000",
        ),
    ];
    for (script, problem) in answers {
        for export in with_objects() {
            assert_invalid(&answer(&case, export, script.clone()), export, problem);
        }
    }
}

#[test]
fn only_a_plan_may_leave_something_unknown() {
    let (case, script) = (start(), json!({ "set": { "output": null }, "unknown": ["/output"] }));
    answer(&case, Export::Plan, script.clone()).succeeds();
    for export in with_objects().filter(|export| *export != Export::Plan) {
        assert_invalid(&answer(&case, export, script.clone()), export, "`output`: the value is still unknown");
    }
}

#[test]
fn a_plan_must_keep_the_configuration() {
    let ran = answer(&start(), Export::Plan, json!({ "set": { "numbers": [1] } }));
    assert_invalid(&ran, Export::Plan, "`numbers`: null was configured, but it is now [1]");
    assert_eq!(ran.error().path, Some(Path::attribute("numbers")));
}

#[test]
fn a_result_must_keep_the_plan() {
    let case = start();
    for export in [Export::Create, Export::Update, Export::ReadData] {
        let ran = answer(&case, export, json!({ "set": { "numbers": [1] } }));
        assert_invalid(&ran, export, "`numbers`: null was planned, but it is now [1]");
    }
}

#[test]
fn an_object_that_was_created_is_recorded_whatever_is_wrong_with_it() {
    let case = start();
    let answers = [
        (json!({ "set": { "output": "id-7", "numbers": [1] } }), "id-7"),
        (json!({ "set": { "output": "id-7", "numbers": "none" } }), "id-7"),
        (json!({ "json": "{" }), ""),
    ];
    for (script, id) in answers {
        let ran = answer(&case, Export::Create, script.clone());
        assert_eq!(ran.error().code, Some("contract"));
        let Some(Outcome::Partial(object)) = &ran.outcome else { panic!("{ran:?}") };
        assert_eq!((object.value.field("input").as_str(), &*ran.output()), (Some(&*script.to_string()), id));
        assert!(object.value.is_wholly_known());
    }
}

#[test]
fn silence_is_neither_success_nor_absence() {
    let case = start();
    let say = |export, state: &str| answer(&case, export, json!({ "state": state }));
    assert_invalid(&say(Export::Read, "unknown"), Export::Read, "it has neither a result nor an error");
    assert_invalid(&say(Export::Upgrade, "gone"), Export::Upgrade, "an upgrade cannot drop an object");
    for (export, state) in [(Export::Create, "gone"), (Export::Update, "gone"), (Export::Delete, "present")] {
        assert_invalid(&say(export, state), export, "it neither succeeded nor gave an error");
    }
}

#[test]
fn gone_with_an_error_is_not_gone() {
    let (case, script) = (start(), json!({ "state": "gone", "said": [["error", "forbidden", 1]] }));
    answer(&case, Export::Read, script.clone()).fails("", "forbidden");
    let ran = answer(&case, Export::Delete, script);
    ran.fails("", "forbidden");
    assert_eq!(ran.outcome, Some(Outcome::Unknown));
}

#[test]
fn a_checkpoint_is_checked_like_an_answer() {
    let case = start();
    let ran = answer(&case, Export::Create, json!({ "checkpoint": true, "set": { "output": 5 } }));
    assert_invalid(&ran, Export::Create, "`output`: string required, but have a number");
    let ran = answer(&case, Export::Read, json!({ "checkpoint": true }));
    assert_invalid(&ran, Export::Read, "only create, update and delete have checkpoints");
}
