//! The cache is bounded, forgetful, and private to one provider configuration.

use serde_json::json;

use bulkhead_tests::harness::{Case, Export};

fn get(case: &Case, key: &str) -> String {
    case.run(Export::Read, &format!("get {key}")).succeeds()
}

fn set(case: &Case, key: &str, bytes: usize, milliseconds: u64) {
    case.run(Export::Read, &format!("set {key} {bytes} {milliseconds}")).succeeds();
}

#[test]
fn an_entry_lasts_as_long_as_it_was_told_to() {
    let case = Case::of("cache").start();
    set(&case, "long", 3, u64::MAX);
    set(&case, "short", 3, 1);
    case.wait_until(|| get(&case, "short") == "nothing");
    assert_eq!(get(&case, "long"), "3 bytes");
    set(&case, "long", 3, 0);
    assert_eq!(get(&case, "long"), "nothing");
}

#[test]
fn a_full_cache_evicts_what_would_expire_first() {
    let case = Case::of("cache").policy(r#"limits.cache = "100KiB""#).start();
    for (key, hours) in [("a", 2), ("b", 1), ("c", 3)] {
        set(&case, key, 40_000, hours * 3_600_000);
    }
    set(&case, "huge", 200_000, 3_600_000);
    assert_eq!(
        ["a", "b", "c", "huge"].map(|key| get(&case, key)),
        ["40000 bytes", "nothing", "40000 bytes", "nothing"]
    );
}

#[test]
fn empty_entries_are_not_free() {
    let case = Case::of("cache").policy(r#"limits.cache = "1KiB""#).start();
    (0..20).for_each(|key| set(&case, &key.to_string(), 0, 3_600_000));
    assert_eq!([get(&case, "0"), get(&case, "19")], ["nothing", "0 bytes"]);
}

#[test]
fn no_other_provider_or_configuration_sees_it() {
    let case = Case::of("cache").with_provider("twin", "cache").start();
    set(&case, "token", 3, 3_600_000);
    for name in ["guest", "twin"] {
        assert_eq!(case.run_on(&case.configure(name, &json!({})), Export::Read, "get token").succeeds(), "nothing");
    }
    assert_eq!(get(&case, "token"), "3 bytes");
}

#[test]
fn five_hundred_callers_make_one_fetch() {
    let case = Case::of("cache").start();
    case.watch(|| {
        let (first, gate) = case.begin_held(case.guest(), "first", "fetch first");
        let others: Vec<_> = (1..500).map(|_| case.begin(Export::Create, "fetch another")).collect();
        case.wait_for(others.len(), |running| running.waiting_for.as_deref() == Some(r#"the lock "cache:listing""#));
        gate.open.cancel();
        for caller in others.into_iter().chain([first]) {
            assert_eq!(caller.end().succeeds(), "fetched by first");
        }
    });
}
