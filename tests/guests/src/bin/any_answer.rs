//! Answers whatever the input tells it to, without the SDK. The input is JSON with these keys:
//!
//! - `state`: `gone` or `unknown`, instead of an object;
//! - `set`: attributes to lay over the object that the call was given;
//! - `json`: the object's whole text instead;
//! - `unknown`: the pointers to mark;
//! - `said`: diagnostics, each `[severity, summary, copies]`;
//! - `aliases`: that many pointers, which are all the same mebibyte of memory;
//! - `checkpoint`: first pass the object as a checkpoint.
//!
//! In place of any text, `["a", 3, "b", 1]` stands for `"aaab"`.

use bulkhead_sdk::serde_json::{self, Value as Json, json};
use bulkhead_test_guests::resources::{Block, Guest, Outcome, Planned, State};
use bulkhead_test_guests::wit::operation;
use bulkhead_test_guests::wit::types::{Diagnostic, Object, Severity, Value};

fn main() {
    // Only a component can have the exports, so on other targets nothing else names them.
    let _ = AnyAnswer::describe;
}

struct AnyAnswer;

#[cfg(target_family = "wasm")]
bulkhead_sdk::__private::bindings::export!(AnyAnswer);

fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn count(json: &Json) -> usize {
    json.as_u64().unwrap_or_default() as usize
}

fn text(json: &Json) -> String {
    let repeated = || items(json).chunks(2).map(|part| text(&part[0]).repeat(count(&part[1]))).collect();
    json.as_str().map_or_else(repeated, str::to_owned)
}

fn alias(text: &'static str) -> String {
    // SAFETY: none of these is written to or freed, because the host ends the call as it reads them.
    #[allow(unsafe_code)]
    unsafe {
        String::from_raw_parts(text.as_ptr().cast_mut(), text.len(), text.len())
    }
}

fn answer(given: &str) -> Outcome {
    let mut attributes: Json = serde_json::from_str(given).expect("the host passes JSON");
    let script: Json = serde_json::from_str(&text(&attributes["input"])).expect("the input is JSON");
    for (name, value) in script["set"].as_object().into_iter().flatten() {
        attributes[name] = value.clone();
    }
    let json = script.get("json").map_or_else(|| attributes.to_string(), text);
    let mut unknown: Vec<String> = items(&script["unknown"]).iter().map(text).collect();
    if let Some(aliases) = script.get("aliases") {
        let mebibyte = &*"x".repeat(1 << 20).leak();
        unknown.extend((0..count(aliases)).map(|_| alias(mebibyte)));
    }
    let object = Object { value: Value { json, unknown }, private: Vec::new() };
    if script["checkpoint"] == true {
        operation::checkpoint(operation::Stage::Exists, &object);
    }
    let state = match script["state"].as_str() {
        Some("gone") => State::Gone,
        Some("unknown") => State::Unknown,
        _ => State::Present(object),
    };
    let said = items(&script["said"]).iter().flat_map(|said| {
        let severity = if said[0] == "error" { Severity::Error } else { Severity::Warning };
        vec![Diagnostic { severity, summary: text(&said[1]), detail: None, path: None, hint: None }; count(&said[2])]
    });
    Outcome { state, diagnostics: said.collect() }
}

impl Guest for AnyAnswer {
    fn describe() -> String {
        let block = json!({ "attributes": {
            "input": { "type": "string", "presence": "required" },
            "output": { "type": "string", "presence": "computed" },
            "numbers": { "type": ["list", "number"] },
        }});
        let resource = json!({ "version": 1, "block": block, "implements": ["validate", "plan", "import", "upgrade"] });
        json!({
            "format": 1,
            "name": "case",
            "resources": { "case_subject": resource },
            "data_sources": { "case_subject": { "block": block } },
        })
        .to_string()
    }

    fn validate(_: Block, config: Value) -> Vec<Diagnostic> {
        answer(&config.json).diagnostics
    }

    fn plan(_: String, _: Value, _: Option<Object>, proposed: Object) -> Planned {
        let Outcome { state, diagnostics } = answer(&proposed.value.json);
        Planned {
            object: if let State::Present(object) = state { object } else { proposed },
            replace: vec![],
            diagnostics,
        }
    }

    fn create(_: String, _: Value, planned: Object) -> Outcome {
        answer(&planned.value.json)
    }

    fn read(_: String, current: Object) -> Outcome {
        answer(&current.value.json)
    }

    fn update(_: String, _: Value, _: Object, planned: Object) -> Outcome {
        answer(&planned.value.json)
    }

    fn delete(_: String, prior: Object) -> Outcome {
        answer(&prior.value.json)
    }

    fn import(_: String, id: String) -> Outcome {
        answer(&json!({ "input": id }).to_string())
    }

    fn upgrade(_: String, _: u64, json: String) -> Outcome {
        answer(&json)
    }

    fn read_data(_: String, config: Value) -> Outcome {
        answer(&config.json)
    }
}
