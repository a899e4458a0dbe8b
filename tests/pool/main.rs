//! Small components take turns in a pool of memories. No guest can tell, and none waits for a turn.
//!
//! The pool is the whole process's, so these tests have a program of their own and run one at a time.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

use bulkhead_sandbox::{Call, Configured};
use bulkhead_tests::harness::{Case, Export, Ran};
use parking_lot::Mutex;
use serde_json::json;

const TURNS: usize = 16;

static POOL: Mutex<()> = Mutex::new(());

/// What `scene` gives, and how many of its instances had a turn.
fn counted<T>(case: &Case, scene: impl FnOnce() -> T) -> (T, usize) {
    let count = || case.log().matches("instantiating pooled=true").count();
    let before = count();
    (scene(), count() - before)
}

/// Runs `scene` beside `count` held operations, and gives how many of those had a turn.
fn beside_held(case: &Case, healthy: &Configured, count: usize, scene: impl FnOnce()) -> usize {
    let (before, hold) = (case.sandbox.usage().instances, |_| case.begin_held(healthy, "held", "neighbour"));
    let (held, pooled) = counted(case, || (0..count).map(hold).collect::<Vec<_>>());
    assert_eq!(case.sandbox.usage().instances, before + count);
    scene();
    for (create, gate) in held {
        gate.open.cancel();
        assert_eq!(create.end().succeeds(), "hello, neighbour");
    }
    pooled
}

#[test]
fn dirty_memory() {
    let _alone = POOL.lock();
    let setup = Case::of("dirty_memory").with_provider("hog", "memory_growth").policy("limits.memory = '8MiB'");
    let case = setup.logged().start();
    let hog = case.configure("hog", &json!({}));
    let first = case.run(Export::Read, "2").succeeds();
    assert!(first.ends_with("then 0 dirty bytes"), "{first}");
    // A slot keeps its first few pages and wipes them. The rest it gives back.
    for pages in ["2", "9", "9", "64", "64", "2"] {
        let look = || counted(&case, || case.begin(Export::Read, pages).end().succeeds());
        assert_eq!(case.watch(look), (first.clone(), 1));
    }

    // Enough at once that the two providers get each other's slots, which the first leaves by a trap.
    for _ in 0..20 {
        let begin = |provider, input| case.begin_on(provider, Call::new("one"), Export::Read, input);
        for hogging in [(); TURNS].map(|()| begin(&hog, "64")) {
            assert_eq!(hogging.end().error().code, Some("limit"));
        }
        for looking in [(); TURNS].map(|()| begin(case.guest(), "64")) {
            assert_eq!(looking.end().succeeds(), first);
        }
    }
}

#[test]
fn more_operations_run_at_once_than_the_pool_has_slots() {
    let _alone = POOL.lock();
    let case = Case::of("healthy").logged().start();
    // The neighbour has one of the turns.
    assert_eq!(case.watch(|| beside_held(&case, case.guest(), 50, || ())), TURNS - 1);
}

#[test]
fn a_limit_is_the_same_in_a_slot_and_outside() {
    let _alone = POOL.lock();
    let case = Case::of("memory_growth").policy("limits.memory = '8MiB'").logged().start();
    let summary = |ran: Ran| ran.error().summary.clone();
    let grow = || {
        assert_eq!(case.begin(Export::Read, "5").end().succeeds(), "5");
        summary(case.begin(Export::Read, "64").end())
    };
    let (inside, pooled) = counted(&case, grow);
    assert!(inside.contains("8 MiB") && pooled == 2, "{inside}, with {pooled} turns");
    let healthy = case.configure("healthy", &json!({}));
    beside_held(&case, &healthy, TURNS, || assert_eq!(counted(&case, grow), (inside, 0)));
}

#[test]
fn no_ending_keeps_its_turn() {
    let _alone = POOL.lock();
    let setup = Case::of("healthy").with_provider("trap", "trap").with_provider("sleep", "endless_sleep");
    let case = setup.policy("limits.write_timeout = '5ms'").logged().start();
    for (name, input, code) in [("trap", "abort", "trap"), ("sleep", "3600000000000", "deadline")] {
        assert_eq!(case.run_on(&case.configure(name, &json!({})), Export::Create, input).error().code, Some(code));
    }
    case.watch(|| case.begin_held(case.guest(), "dropped", "neighbour").0.abandon());
    assert!(!case.log().contains("pooled=false"));
    assert_eq!(beside_held(&case, case.guest(), TURNS, || ()), TURNS);
}
