//! Named locks: who may hold one together, and that no wait for one lasts for ever.

use bulkhead_sandbox::Call;
use serde_json::json;

use bulkhead_tests::harness::{Case, Export, Pending, detail};

/// Begins an operation, and sees it come to wait for the lock `name`.
fn queue<'a>(case: &'a Case, subject: &str, steps: &str, name: &str) -> Pending<'a> {
    let pending = case.begin_on(case.guest(), Call::new(subject), Export::Create, steps);
    assert_waits(case, &pending, subject, name);
    pending
}

fn assert_waits(case: &Case, pending: &Pending, subject: &str, name: &str) {
    let lock = Some(format!("the lock {name:?}"));
    let waits = || case.sandbox.running().iter().any(|it| it.subject == subject && it.waiting_for == lock);
    case.wait_until(|| pending.has_ended() || waits());
    // Even a lock that is free is waited for, for an instant. Another operation takes longer.
    case.begin(Export::Read, "release").end().succeeds();
    assert!(waits(), "{subject} did not have to wait");
}

#[test]
fn a_lock_held_at_a_trap_goes_to_the_next_in_line() {
    let case = Case::of("locks").start();
    case.watch(|| {
        let (holder, gate) = case.begin_held(case.guest(), "holder", "exclusive a, pause, crash");
        let next = queue(&case, "next", "exclusive a", "a");
        gate.open.cancel();
        holder.end().fails("panic", "the provider panicked during create: crash");
        next.end().succeeds();
    });
}

#[test]
fn readers_share_and_cannot_starve_a_writer() {
    let case = Case::of("locks").start();
    case.watch(|| {
        let [first, second] = ["first", "second"].map(|name| case.begin_held(case.guest(), name, "shared a, pause"));
        let writer = queue(&case, "writer", "exclusive a", "a");
        let latecomer = queue(&case, "latecomer", "shared a", "a");
        case.begin(Export::Create, "exclusive b").end().succeeds();
        for (reader, gate) in [first, second] {
            assert_waits(&case, &writer, "writer", "a");
            gate.open.cancel();
            reader.end().succeeds();
        }
        writer.end().succeeds();
        latecomer.end().succeeds();
    });
}

#[test]
fn a_cycle_fails_one_waiter_at_once() {
    let case = Case::of("locks").start();
    case.watch(|| {
        let hold =
            |held, wanted| case.begin_held(case.guest(), held, &format!("exclusive {held}, pause, shared {wanted}"));
        let [a, b, c] = [hold("a", "b"), hold("b", "c"), hold("c", "a")];
        for ((waiter, gate), subject, wanted) in [(&a, "a", "b"), (&b, "b", "c")] {
            gate.open.cancel();
            assert_waits(&case, waiter, subject, wanted);
        }
        c.1.open.cancel();
        c.0.end()
            .fails("deadlock", r#"waiting for the lock "a" would never end: the locks ["a", "b", "c"] form a cycle"#);
        a.0.end().succeeds();
        b.0.end().succeeds();
    });
}

#[test]
fn waiting_for_oneself_is_a_cycle() {
    let case = Case::of("locks").start();
    for steps in ["exclusive a, exclusive a", "shared a, exclusive a", "exclusive a, shared a"] {
        let ran = case.run(Export::Read, steps);
        ran.fails("deadlock", r#"waiting for the lock "a" would never end: the locks ["a"] form a cycle"#);
    }
    case.run(Export::Read, "shared a, shared a, release, exclusive a").succeeds();
}

#[test]
fn a_wait_counts_against_the_deadline() {
    let case = Case::of("locks").policy(r#"limits.read_timeout = "500ms""#).start();
    case.watch(|| {
        let (holder, gate) = case.begin_held(case.guest(), "holder", "shared a, pause");
        let ran = case.begin(Export::Read, "exclusive a").end();
        assert_eq!(
            detail(ran.fails("deadline", "the read did not finish in 500ms")),
            r#"It was waiting for the lock "a"."#
        );
        // Its place in the queue went with it.
        case.begin(Export::Create, "shared a").end().succeeds();
        gate.open.cancel();
        holder.end().succeeds();
    });
}

#[test]
fn an_interrupt_ends_a_wait() {
    let case = Case::of("locks").start();
    case.watch(|| {
        let (holder, gate) = case.begin_held(case.guest(), "holder", "exclusive a, pause");
        let waiter = queue(&case, "waiter", "exclusive a", "a");
        case.interrupt.stop();
        waiter.end().fails("cancelled", "interrupted");
        gate.open.cancel();
        holder.end().succeeds();
    });
}

#[test]
fn locks_span_configurations_but_not_providers() {
    let case = Case::of("locks").with_provider("twin", "locks").start();
    let (alias, twin) = (case.configure("guest", &json!({})), case.configure("twin", &json!({})));
    case.watch(|| {
        let (holder, gate) = case.begin_held(&alias, "holder", "exclusive a, pause");
        case.begin_on(&twin, Call::new("twin"), Export::Create, "exclusive a").end().succeeds();
        let waiter = queue(&case, "waiter", "exclusive a", "a");
        gate.open.cancel();
        holder.end().succeeds();
        waiter.end().succeeds();
    });
}
