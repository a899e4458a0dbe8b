//! Values, numbers and addresses, and their encodings.

use bulkhead_model::{
    Encoded, InstanceAddr, InstanceKey, Number, NumberError, Path, ProviderAddr, Type, Value, printable,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn number(text: &str) -> Number {
    text.parse().unwrap()
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        "-?[0-9]{1,40}(\\.[0-9]{1,30})?".prop_map(|text| number(&text).into()),
        ".{0,8}".prop_map(Value::from),
        prop::sample::select(vec![Type::Dynamic, Type::String, Type::list(Type::Number)])
            .prop_flat_map(|ty| prop::sample::select(vec![Value::Null(ty.clone()), Value::Unknown(ty)])),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        let alike = |value: &Value| [value.clone(), Value::Unknown(value.ty()), Value::Null(value.ty())];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::tuple),
            prop::collection::btree_map("[a-z/~]{0,3}", inner.clone(), 0..4).prop_map(Value::object),
            inner.clone().prop_map(move |value| Value::list(value.ty(), alike(&value))),
            inner.clone().prop_map(move |value| Value::set(value.ty(), alike(&value))),
            inner.prop_map(move |value| Value::map(value.ty(), ["a/b", "~", ""].into_iter().zip(alike(&value)))),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_value_survives_the_trip_to_a_guest(value in any_value()) {
        for ty in [value.ty(), Type::Dynamic] {
            prop_assert_eq!(&Encoded::new(&value, &ty).decode(&ty, 100_000).unwrap(), &value);
        }
    }

    #[test]
    fn any_key_survives_in_an_address(key in "[a\"\\\\${%}\\].\n\u{1b}é]{0,8}") {
        let addr = InstanceAddr { key: InstanceKey::Key(key.into()), .."module.m[1].data.t.n".parse().unwrap() };
        prop_assert_eq!(addr.to_string().parse::<InstanceAddr>().unwrap(), addr);
    }
}

#[test]
fn arithmetic_is_exact_past_the_range_of_floats() {
    assert_eq!(number("0.1").checked_add(&number("0.2")).unwrap().to_string(), "0.3");
    assert_eq!(number("9223372036854775807").checked_add(&1.into()).unwrap().to_string(), "9223372036854775808");
    assert_eq!(Number::from(i64::MIN).checked_div(&(-1).into()).unwrap().to_string(), "9223372036854775808");
    let third = number("1").checked_div(&number("3")).unwrap();
    assert_eq!(third.to_string(), format!("0.{}5", "3".repeat(154)));
    assert_eq!(number(&third.to_string()), third);
    assert_eq!(third.checked_mul(&3.into()), Ok(1.into()));
    assert_eq!(number("1.50e2"), 150.into());
}

#[test]
fn numbers_that_would_exhaust_memory_are_refused() {
    for text in ["1e10001", "1e-10001", "1e99999999999999999999", &"9".repeat(30_000)] {
        assert_eq!(text.parse::<Number>(), Err(NumberError::Range));
    }
    assert_eq!(number("1e9000").checked_mul(&number("1e9000")), Err(NumberError::Range));
    for text in ["", ".", "1e", "0x10", "1_000", " 1", "NaN", "--1"] {
        assert_eq!(text.parse::<Number>(), Err(NumberError::Syntax), "{text:?}");
    }
}

#[test]
fn a_sensitive_value_shows_in_no_message() {
    let secret = Value::object([("hunter2", Value::from("hunter2"))]).into_sensitive();
    let holder = Value::object([("login", secret)]);
    let error = holder.convert(&Type::map(Type::map(Type::Number))).unwrap_err();
    assert!(!format!("{holder} {holder:?} {error}").contains("hunter2"));
    assert_eq!(holder.sensitive_paths(), [Path::attribute("login")]);
    assert_eq!(holder.without_sensitivity().with_sensitivity_of(&holder), holder);
}

#[test]
fn a_set_keeps_unknowns_apart_and_hides_a_sensitive_element() {
    let unknown = Value::Unknown(Type::String);
    let set = Value::set(Type::String, ["b".into(), unknown.clone(), "b".into(), unknown, "a".into()]);
    assert_eq!(set.to_string(), r#"["a", "b", (known after apply), (known after apply)]"#);
    assert!(Value::set(Type::String, ["a".into(), Value::from("b").into_sensitive()]).is_sensitive());
}

#[test]
fn a_small_text_cannot_decode_into_a_huge_value() {
    let wide = Type::list(Type::object((0..100).map(|n| (format!("a{n}"), Type::String))));
    let decode = |json: &str, ty| Encoded { json: json.into(), unknown: vec![] }.decode(ty, 250);
    assert!(decode("[{},{}]", &wide).is_ok());
    assert!(decode("[{},{},{}]", &wide).unwrap_err().is_too_large());
    assert!(decode("[1e9999,1e9999]", &Type::list(Type::Number)).unwrap_err().is_too_large());
}

#[test]
fn addresses_read_as_terraform_writes_them() {
    let text = r#"module.a["x"].provider["example.com/acme/queue"].west"#;
    let provider: ProviderAddr = text.parse().unwrap();
    assert_eq!((provider.type_name(), provider.to_string()), ("queue", text.into()));
    for text in ["t.नमस्ते", "module.ไม้.t.a", "t.col·lecció[0]"] {
        assert_eq!(text.parse::<InstanceAddr>().unwrap().to_string(), text);
    }
    for text in ["", "a", "a.b.c", "a[0].b", "a.b[", "a.b[x]", "a.b[\"x]", "data.a", "module.m", "a.b[0][1]"] {
        assert!(text.parse::<InstanceAddr>().is_err(), "{text:?}");
    }
}

#[test]
fn printable_text_cannot_steer_a_terminal() {
    assert_eq!(printable("a\x1b[2J\u{9b}\u{202e}\r\n\tb"), "a\u{fffd}[2J\u{fffd}\u{fffd}\n\tb");
}
