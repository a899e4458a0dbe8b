//! Small components take turns in a pool of memories. No guest can tell, and none waits for a turn.

use crate::harness::{Case, Export};
use crate::wat::Wat;

#[test]
fn dirty_memory() {
    let case = Case::of("dirty_memory").start();
    let first = case.run(Export::Read, "2").succeeds();
    assert!(first.ends_with("then 0 dirty bytes"), "{first}");
    // A slot keeps its first few pages and wipes them. The rest it gives back.
    for pages in ["2", "9", "9", "64", "64", "2"] {
        assert_eq!(case.run(Export::Read, pages).succeeds(), first);
    }
}

#[test]
fn more_operations_run_at_once_than_the_pool_has_slots() {
    let case = Case::of("healthy").start();
    case.watch(|| {
        let held: Vec<_> = (0..50).map(|_| case.begin_held(case.guest(), "held", "neighbour")).collect();
        assert_eq!(case.sandbox.usage().instances, 51);
        for (create, gate) in held {
            gate.open.cancel();
            assert_eq!(create.end().succeeds(), "hello, neighbour");
        }
    });
}

#[test]
fn table_past_a_slot() {
    Wat::guest("table_past_a_slot").case().load().succeeds();
}
