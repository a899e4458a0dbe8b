//! A crash costs one operation, and leaves nothing behind for the next.

use crate::wat::Wat;
use bulkhead_tests::harness::{Case, Export, SUBJECT, detail};

#[test]
fn panic() {
    let case = Case::of("panic").start();
    for export in Export::ALL {
        let ran = case.run(export, "the hull is breached");
        let error =
            ran.fails("panic", &format!("the provider panicked during {}: the hull is breached", export.name()));
        assert_eq!(error.subject.as_deref(), Some(SUBJECT));
        assert!(detail(error).starts_with("at tests/guests/src/bin/panic.rs:13:5\n"), "{error}");
        assert!(detail(error).contains("Backtrace:\n   0: panic::give_up\n"), "{error}");
        assert_eq!(error.hint.as_deref(), Some(r#"this is a bug in the provider "guest""#));
        case.run(export, "").succeeds();
    }
}

#[test]
fn trap() {
    let ran = Case::of("trap").start().run(Export::Read, "abort");
    let error = ran.fails("trap", "the provider crashed during read: wasm `unreachable` instruction executed");
    assert!(detail(error).starts_with("It printed:\nTraceback: out of luck\nBacktrace:"), "{error}");
}

#[test]
fn an_exit_ends_only_the_guest() {
    Case::of("trap")
        .start()
        .run(Export::Create, "exit")
        .fails("trap", "the provider exited with status 1 during create");
}

#[test]
fn stack_overflow() {
    Wat::guest("stack_overflow").case().load().fails("trap", "the provider overflowed its stack during describe");
}

#[test]
fn an_answer_outside_the_memory_is_a_crash() {
    let ran = Wat::plain().replace("LENGTH", "0x7000_0000").case().load();
    ran.fails("trap", "the provider crashed during describe: string pointer/length out of bounds of memory");
}

#[test]
fn leftovers() {
    let case = Case::of("leftovers").start();
    for input in ["first", "second", "third"] {
        assert_eq!(case.run(Export::Read, input).succeeds(), input);
    }
}
