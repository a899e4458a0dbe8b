//! Caps on what a guest can take for itself, and on what it can make the host allocate.

use crate::wat::Wat;
use bulkhead_tests::harness::{Case, Export, Ran, detail};

const MEMORY: &str = r#"limits.memory = "8MiB""#;

#[track_caller]
fn assert_over(ran: &Ran, what: &str, amount: &str, key: &str) {
    let error = ran.fails("limit", &format!("{what} is over the limit of {amount}"));
    assert_eq!(error.hint, Some(format!("the setting is `limits.{key}`, under [providers.guest] in bulkhead.toml")));
}

#[test]
fn memory_growth() {
    let case = Case::of("memory_growth").policy(MEMORY).start();
    assert_over(&case.run(Export::Read, "64"), "the provider's memory", "8 MiB", "memory");
    // The allowance is each operation's own.
    for _ in 0..3 {
        assert_eq!(case.run(Export::Read, "5").succeeds(), "5");
    }
}

#[test]
fn table_growth() {
    assert_over(&Wat::guest("table_growth").case().policy(MEMORY).load(), "the provider's memory", "8 MiB", "memory");
}

#[test]
fn table_past_a_slot() {
    Wat::guest("table_past_a_slot").case().load().succeeds();
}

#[test]
fn several_memories() {
    let guest = || Wat::guest("several_memories").case();
    assert_over(&guest().policy(MEMORY).load(), "the provider's memory", "8 MiB", "memory");
    guest().policy(r#"limits.memory = "17MiB""#).load().succeeds();
}

#[test]
fn too_many_memories() {
    let summary = "the provider is too large to instantiate: resource limit exceeded: memory count too high at 12";
    Wat::guest("too_many_memories").case().load().fails("limit", summary);
}

#[test]
fn too_many_instances() {
    let summary = "the provider is too large to instantiate: resource limit exceeded: instance count too high at 257";
    Wat::guest("too_many_instances").repeat(300).case().load().fails("limit", summary);
}

#[test]
fn shared_memory() {
    let ran = Wat::guest("shared_memory").case().load();
    assert!(
        detail(ran.fails("component", "`guest.wasm` is not a valid component")).contains("threads must be enabled")
    );
}

#[test]
fn memory64() {
    let ran = Wat::guest("memory64").case().load();
    assert!(
        detail(ran.fails("component", "`guest.wasm` is not a valid component")).contains("memory64 must be enabled")
    );
}

#[test]
fn own_handles() {
    let ran = Wat::guest("own_handles").case().load();
    assert_over(&ran, "the number of handles that the provider holds", "4096", "handles");
}

mod flood {
    use super::*;

    #[test]
    fn of_handles() {
        let case = Case::of("flood").policy("limits.handles = 100").start();
        for kind in ["requests", "pollables", "locks"] {
            let ran = case.run(Export::Read, &format!("{kind} 200"));
            assert_over(&ran, "the number of handles that the provider holds", "100", "handles");
            case.run(Export::Read, &format!("{kind} 40")).succeeds();
        }
        // What the host keeps behind a handle counts too: here, a timer for each.
        let ran = case.run(Export::Read, "pollables 90");
        assert_over(&ran, "the number of handles that the provider holds", "100", "handles");
        case.run(Export::Read, "released-locks 200").succeeds();
    }

    #[test]
    fn of_output() {
        let case = Case::of("flood").policy(r#"limits.log = "64KiB""#).start();
        for (kind, count) in [("log", 70), ("progress", 70), ("stdout", 70), ("zeroes", 70), ("empty-log", 5000)] {
            let ran = case.run(Export::Read, &format!("{kind} {count}"));
            assert_over(&ran, "the provider's log output", "64 KiB", "log");
            case.run(Export::Read, &format!("{kind} 60")).succeeds();
        }
    }

    #[test]
    fn of_random_bytes() {
        let case = Case::of("flood").start();
        for kind in ["random", "insecure-random"] {
            let ran = case.run(Export::Read, &format!("{kind} 1048577"));
            ran.fails("limit", "the provider asked for more than 1048576 random bytes at once");
            case.run(Export::Read, &format!("{kind} 1024")).succeeds();
        }
    }

    #[test]
    fn of_bytes_in_a_name() {
        let case = Case::of("flood").start();
        let names = [
            ("lock-name", "a lock name"),
            ("cache-key", "a cache key"),
            ("cache-lookup", "a cache key"),
            ("path", "a path"),
        ];
        for (kind, what) in names {
            let ran = case.run(Export::Read, &format!("{kind} 4097"));
            ran.fails("limit", &format!("the provider passed {what} of more than 4096 bytes"));
        }
    }

    #[test]
    fn of_bytes_in_an_argument() {
        let ran = Case::of("flood").policy(r#"limits.value = "1MiB""#).start().run(Export::Read, "cache-entry 2000000");
        assert_over(&ran, "what the provider passed to the host", "1 MiB", "value");
    }

    #[test]
    fn of_checkpoints() {
        let case = Case::of("flood").policy(r#"limits.value = "64KiB""#).start();
        let ran = case.run(Export::Create, "checkpoints 1000");
        assert_over(&ran, "a quarter of the total size of the provider's checkpoints", "64 KiB", "value");
        assert_eq!(case.run(Export::Read, "log 1").succeeds(), "done");
    }

    #[test]
    fn of_denials() {
        let ran = Case::of("flood").start().run(Export::Read, "denials 200");
        assert_eq!(ran.warnings().len(), 16);
        assert_eq!(ran.warnings()[0], ("denied", r#"the policy does not let the provider read "0""#));
    }
}
