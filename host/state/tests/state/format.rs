//! Tests reading and writing state files of format version 4.

use std::sync::Arc;

use bulkhead_model::{InstanceAddr, InstanceKey, Type, Value};
use bulkhead_state::{Record, State};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

const PROVIDER: &str = r#"provider["example.com/acme/queue"]"#;

fn read(json: &Json) -> State {
    State::from_json(json.to_string().as_bytes()).unwrap()
}

fn written(state: &State) -> Json {
    serde_json::from_slice(&state.to_json()).unwrap()
}

/// Returns a state that uses every field of the format, and some fields that Bulkhead does not know.
fn full_state() -> Json {
    let exact: Json = serde_json::from_str("123456789012345678901234567890.125").unwrap();
    json!({
        "version": 4, "terraform_version": "1.15.5", "serial": 7, "lineage": "l",
        "check_results": null, "later": { "exact": exact, "list": [1, -2, "x"] },
        "outputs": { "o": { "value": [exact], "type": ["set", "number"], "sensitive": true, "deprecated": "gone" } },
        "resources": [{
            "module": "module.net[\"eu\"].module.sub[0]", "mode": "managed", "type": "queue", "name": "q",
            "provider": format!("module.net.{PROVIDER}.west"), "each": "map",
            "instances": [{
                "index_key": "k", "status": "tainted", "schema_version": 3, "attributes": { "id": "1", "n": exact },
                "sensitive_attributes": [[{ "type": "get_attr", "value": "id", "later": 1 }]],
                "identity_schema_version": 1, "identity": { "id": "1" }, "private": "AAEC",
                "dependencies": ["queue.a"], "create_before_destroy": true, "later": [exact],
            }, {
                "index_key": "k", "deposed": "00a1b2c3", "schema_version": 0, "attributes_flat": { "id": "0" },
            }],
        }],
    })
}

#[test]
fn every_field_survives_a_rewrite() {
    assert_eq!(written(&read(&full_state())), full_state());
}

#[test]
fn unused_fields_survive_a_change_beside_them() {
    let mut state = read(&full_state());
    let addr = state.addresses().next().unwrap();
    let provider = state.resource(&addr.module, &addr.resource).unwrap().provider.clone();
    let mut record = Record::clone(state.get(&addr).unwrap());
    let value = Value::object([("id", Value::from("2").into_sensitive())]);
    record.set_value(&value, &value.ty());
    state.insert(&addr, &provider, Arc::new(record));
    state.set_output("o".into(), &Value::from(true));

    let mut expected = full_state();
    expected["resources"][0]["instances"][0]["attributes"] = json!({ "id": "2" });
    expected["outputs"]["o"] = json!({ "value": true, "type": "bool", "deprecated": "gone" });
    assert_eq!(written(&state), expected);
}

#[test]
fn a_path_that_cannot_be_followed_marks_what_it_leads_into() {
    let mut json = full_state();
    json["resources"][0]["instances"][0]["sensitive_attributes"] = json!([[
        { "type": "get_attr", "value": "rules" },
        { "type": "index", "value": { "value": { "port": 1 }, "type": ["object", { "port": "number" }] } },
        { "type": "get_attr", "value": "port" },
    ]]);
    let state = read(&json);
    let paths = state.get(&state.addresses().next().unwrap()).unwrap().sensitive_paths().unwrap();
    assert_eq!(paths, [bulkhead_model::Path::attribute("rules")]);
}

fn resource(instances: Json) -> Json {
    json!({ "mode": "managed", "type": "t", "name": "n", "provider": PROVIDER, "instances": instances })
}

#[test]
fn what_cannot_be_used_is_refused_with_its_cause() {
    let with_resources = |resources: Json| json!({ "version": 4, "resources": resources }).to_string();
    let with_instances = |instances: Json| with_resources(json!([resource(instances)]));
    let cases = [
        (r#"{"version": 4, "resou"#.to_owned(), "not valid JSON"),
        (" \n".into(), "not valid JSON"),
        (format!(r#"{{"version": 4, "x": {}"#, "[".repeat(100_000)), "not valid JSON"),
        (format!(r#"{{"version": 4, "x": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000)), "recursion limit"),
        ("7".into(), "expected a JSON object"),
        ("{}".into(), "no `version`"),
        (r#"{"version": 3, "modules": []}"#.into(), "format version 3"),
        (r#"{"version": 5, "resources": 1}"#.into(), "format version 5"),
        (r#"{"serial": 1, "encrypted_data": "eA==", "encryption_version": "v0"}"#.into(), "encrypted"),
        (r#"{"version": 4, "resources": [], "resources": []}"#.into(), "duplicate field"),
        (r#"{"version": 4, "outputs": {"o": {"value": 1, "type": "string"}}}"#.into(), r#"output "o""#),
        (with_resources(json!([resource(json!([])), resource(json!([]))])), "lists t.n twice"),
        (with_resources(json!([{ "mode": "managed", "type": "t", "name": "n" }])), "t.n: it has no `provider`"),
        (with_resources(json!([{ "mode": "managed", "type": "t", "name": "a b" }])), r#""t.a b" is not the address"#),
        (with_resources(json!([{ "mode": "managed", "type": "t", "name": "a[0]" }])), r#""t.a[0]" is not the address"#),
        (with_instances(json!([{ "index_key": 1 }, { "index_key": 1 }])), "lists t.n[1] twice"),
        (with_instances(json!([{ "index_key": -1 }])), "`index_key`"),
        (with_instances(json!([{ "status": "odd" }])), r#"no status "odd""#),
        (with_instances(json!([{ "private": "?" }])), "not base64"),
        (with_instances(json!([{ "provider": PROVIDER }])), "`for_each` on providers"),
    ];
    for (json, cause) in cases {
        let error = State::from_json(json.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error:?} should mention {cause:?}");
    }
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
        Just(Value::NULL),
        Just(Value::Null(Type::String)),
        vec(any::<i64>().prop_map(Value::from), 0..3).prop_map(|numbers| Value::set(Type::Number, numbers)),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let marked = (inner, any::<bool>()).prop_map(|(value, mark)| value.sensitive_if(mark));
        let secret = any::<String>().prop_map(|text| Value::from(text).into_sensitive());
        prop_oneof![
            vec(marked.clone(), 0..3).prop_map(Value::tuple),
            btree_map(any::<String>(), marked, 0..3).prop_map(Value::object),
            btree_map(any::<String>(), secret, 0..3).prop_map(|entries| Value::map(Type::String, entries)),
        ]
    })
}

fn addr() -> impl Strategy<Value = InstanceAddr> {
    let key = prop_oneof![
        Just(InstanceKey::Single),
        any::<u64>().prop_map(InstanceKey::Index),
        any::<String>().prop_map(|key| InstanceKey::Key(key.into())),
    ];
    (r#"(module\.m(\[0\]|\["a b"\])?\.)?(data\.)?t\.[ab]"#, key)
        .prop_map(|(block, key)| InstanceAddr { key, ..block.parse().unwrap() })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_is_read_back(
        objects in btree_map(addr(), (value(), any::<(bool, u64, Vec<u8>)>(), vec("t\\.[a-z]", 0..3)), 0..5),
        outputs in btree_map("[a-z]{1,3}", value(), 0..3),
    ) {
        let mut state = State::default();
        for (addr, (value, (tainted, version, private), dependencies)) in objects.clone() {
            let mut record = Record::default();
            record.tainted = tainted;
            record.schema_version = version;
            record.private = private;
            record.dependencies = dependencies.into_iter().map(Into::into).collect();
            let object = Value::object([("v", value)]);
            record.set_value(&object, &object.ty());
            state.insert(&addr, &PROVIDER.parse().unwrap(), Arc::new(record));
        }
        for (name, value) in outputs {
            state.set_output(name.into(), &value);
        }

        let read_back = State::from_json(&state.to_json()).unwrap();
        prop_assert_eq!((&read_back.resources, &read_back.outputs), (&state.resources, &state.outputs));
        prop_assert!(read_back.addresses().eq(objects.keys().cloned()));
        for (addr, (value, ..)) in objects {
            let record = read_back.get(&addr).unwrap();
            let object = Value::object([("v", value)]);
            let decoded = Value::from_json(&record.attributes().unwrap(), &object.ty()).unwrap();
            prop_assert!(decoded.same(&object));
            prop_assert_eq!(record.sensitive_paths().unwrap(), object.all_sensitive_paths());
        }
    }
}
