//! Tests the encoding against samples from go-cty, in round trips, and with malformed input.

use bulkhead_model::{Mismatch, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::*;
use crate::proto::DynamicValue;

fn ty(json: Json) -> Type {
    serde_json::from_value(json).expect("a type")
}

fn number(text: &str) -> Value {
    Value::Number(text.parse().expect("a number"))
}

fn encoded(bytes: &[u8]) -> DynamicValue {
    DynamicValue { msgpack: bytes.into(), json: Vec::new() }
}

fn decode(bytes: &[u8], ty: &Type) -> Result<Value, Mismatch> {
    Codec::default().decode(Some(&encoded(bytes)), ty)
}

/// The bytes come from OpenTofu's saved plans, which use the same encoding.
#[test]
fn values_are_read_and_written_as_cty_writes_them() {
    let strings = [Value::from("a"), Value::Unknown(Type::String), Value::Unknown(Type::String)];
    let samples: [(&[u8], Json, Value); 15] = [
        (b"\xc3", json!("bool"), true.into()),
        (b"\xa2\xc3\xa9", json!("string"), "é".into()),
        (b"\xc0", json!("string"), Value::Null(Type::String)),
        (b"\xff", json!("number"), (-1).into()),
        (b"\xcd\x01\x00", json!("number"), 256.into()),
        (b"\xd3\x80\0\0\0\0\0\0\0", json!("number"), i64::MIN.into()),
        (b"\xa30.1", json!("number"), number("0.1")),
        (b"\xb91208925819614629174706176", json!("number"), number("1208925819614629174706176")),
        (b"\x93\xa1a\xd4\0\0\xd4\0\0", json!(["set", "string"]), Value::set(Type::String, strings)),
        (b"\x81\xa1k\x01", json!(["map", "number"]), Value::map(Type::Number, [("k", 1.into())])),
        (b"\xc0", json!("dynamic"), Value::NULL),
        (b"\xd4\0\0", json!("dynamic"), Value::UNKNOWN),
        (b"\x92\xc4\x08\"string\"\xc0", json!("dynamic"), Value::Null(Type::String)),
        (b"\x92\xc4\x0f[\"list\",\"bool\"]\x91\xc2", json!("dynamic"), Value::list(Type::Bool, [false.into()])),
        (
            b"\x92\xc4\x25[\"object\",{\"a\":\"dynamic\",\"b\":\"bool\"}]\x82\xa1a\xc0\xa1b\xc3",
            json!("dynamic"),
            Value::object([("a", Value::NULL), ("b", true.into())]),
        ),
    ];
    for (bytes, type_json, value) in samples {
        let ty = ty(type_json);
        assert_eq!(decode(bytes, &ty).as_ref(), Ok(&value));
        assert_eq!(Codec::default().encode(&value, &ty).msgpack, bytes, "{value}");
    }
}

#[test]
fn floats_and_refined_unknowns_are_read() {
    let float = |float: f64| decode(&[&[0xcb][..], &float.to_be_bytes()].concat(), &Type::Number);
    assert_eq!(float(0.5), Ok(number("0.5")));
    assert_eq!(float(2_f64.sqrt()), Ok(number("1.4142135623730951")));
    // Older versions of cty send this as a float.
    assert_eq!(float(2_f64.powi(80)), Ok(number("1208925819614629174706176")));
    assert_eq!(float(f64::INFINITY), Err("only finite numbers are supported".into()));
    assert_eq!(decode(b"\xc7\x07\x0c\x82\x01\xc2\x02\xa2ab", &Type::String), Ok(Value::Unknown(Type::String)));
}

#[test]
fn a_rounded_number_goes_back_as_it_came_and_its_neighbour_does_too() {
    let nearly_one = format!("0.{}", "9".repeat(155));
    let bytes = [&b"\x92\xd9\x9d"[..], nearly_one.as_bytes(), b"\x01"].concat();
    let stored = DynamicValue { json: format!("[{nearly_one},1]").into(), ..Default::default() };
    let ty = Type::list(Type::Number);
    let ones = Value::list(Type::Number, [1.into(), 1.into()]);
    for sent in [encoded(&bytes), stored] {
        let mut codec = Codec::default();
        assert_eq!(codec.decode(Some(&sent), &ty).as_ref(), Ok(&ones));
        assert_eq!(codec.encode(&ones, &ty).msgpack, bytes);
        // The configuration is read after the prior state, and wins.
        assert_eq!(codec.decode(Some(&encoded(b"\x92\x01\x01")), &ty).as_ref(), Ok(&ones));
        assert_eq!(codec.encode(&ones, &ty).msgpack, b"\x92\x01\x01");
    }
}

#[test]
fn malformed_values_say_what_is_wrong() {
    let deep = b"\x92\xc4\x15[\"tuple\",[\"dynamic\"]]\x91".repeat(100_000);
    let object = json!(["object", { "a": "bool", "b": "bool" }]);
    let cases: [(&[u8], Json, &str); 11] = [
        (b"\xdd\xff\xff\xff\xff", json!(["list", "bool"]), "cut short"),
        (b"\xdb\xff\xff\xff\xff", json!("string"), "cut short"),
        (b"\xa1\xff", json!("string"), "not UTF-8"),
        (b"\x01", json!("string"), "string required"),
        (b"\xc3\xc3", json!("bool"), "bytes after"),
        (b"\xab1e999999999", json!("number"), "out of range"),
        (b"\x82\xa1a\xc3\xa1a\xc3", object.clone(), "2 parts required, but have 1"),
        (b"\x81\xa1c\xc3", object, "no such part"),
        (b"\xc3", json!("dynamic"), "must come with its type"),
        (b"\x92\xc4\x09\"dynamic\"\xc0", json!("dynamic"), "no valid type"),
        (&deep, json!("dynamic"), "nested more than 128 deep"),
    ];
    for (bytes, type_json, problem) in cases {
        let error = decode(bytes, &ty(type_json)).expect_err(problem).to_string();
        assert!(error.contains(problem), "{error}");
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "-?[0-9]{1,70}(\\.[0-9]{1,70})?".prop_map(|text| number(&text)),
        ".{0,40}".prop_map(Value::from),
        prop::sample::select(vec![Type::Dynamic, Type::String, Type::list(Type::Number)])
            .prop_flat_map(|ty| prop::sample::select(vec![Value::Null(ty.clone()), Value::Unknown(ty)])),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        let same_type_values = |value: &Value| [value.clone(), Value::Unknown(value.ty()), Value::Null(value.ty())];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..20).prop_map(Value::tuple),
            prop::collection::btree_map(".{0,3}", inner.clone(), 0..4).prop_map(Value::object),
            inner.clone().prop_map(move |value| Value::list(value.ty(), same_type_values(&value))),
            inner.clone().prop_map(move |value| Value::set(value.ty(), same_type_values(&value))),
            inner.prop_map(move |value| Value::map(
                value.ty(),
                ["é", "b", ""].into_iter().zip(same_type_values(&value))
            )),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_value_survives_the_round_trip(value in any_value()) {
        for ty in [value.ty(), Type::Dynamic] {
            prop_assert_eq!(decode(&Codec::default().encode(&value, &ty).msgpack, &ty), Ok(value.clone()));
        }
    }

    #[test]
    fn a_value_that_is_cut_short_is_an_error(value in any_value(), at: prop::sample::Index) {
        let ty = Type::list(Type::Dynamic);
        let bytes = Codec::default().encode(&Value::list(value.ty(), [value]), &ty).msgpack;
        prop_assert!(decode(&bytes[..1 + at.index(bytes.len() - 1)], &ty).is_err());
    }

    /// Random bytes seldom get past the first check, so the test also damages valid encodings.
    #[test]
    fn any_bytes_are_an_error_or_a_value_that_can_be_sent_back(
        value in any_value(),
        noise in prop::collection::vec(any::<u8>(), 1..64),
        at: prop::sample::Index,
    ) {
        for ty in [value.ty(), Type::Dynamic] {
            let mut damaged = Codec::default().encode(&value, &ty).msgpack;
            *at.get_mut(&mut damaged) = noise[0];
            for value in [&noise, &damaged].into_iter().flat_map(|bytes| decode(bytes, &ty)) {
                prop_assert_eq!(decode(&Codec::default().encode(&value, &ty).msgpack, &ty), Ok(value));
            }
        }
    }
}
