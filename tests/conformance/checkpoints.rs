//! What is known of an object, and what is on record, when its write goes wrong.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bulkhead_sandbox::{Call, Journal, Object, Outcome, Running, Stage};
use futures::future::BoxFuture;

use bulkhead_tests::harness::{Case, Export, Ran, SUBJECT};

const MAY_EXIST: (&str, &str) =
    ("outcome-unknown", "the create failed after a request was sent, so the object may exist");

/// Remembers each checkpoint, and fails at one stage.
#[derive(Default)]
struct Notebook {
    stages: Mutex<Vec<Stage>>,
    fails_at: Option<Stage>,
}

impl Journal for Notebook {
    fn record<'a>(&'a self, stage: Stage, _: &'a Object) -> BoxFuture<'a, Result<(), String>> {
        self.stages.lock().unwrap().push(stage);
        Box::pin(async move { if self.fails_at == Some(stage) { Err("the disk is full".into()) } else { Ok(()) } })
    }
}

fn start() -> Case {
    Case::of("checkpoints").policy(r#"allow.dirs = { "." = "write" }"#).start()
}

fn run(case: &Case, journal: &Arc<Notebook>, export: Export, steps: &str) -> Ran {
    case.watch(|| case.begin_on(case.guest(), Call::new(SUBJECT).journal(journal.clone()), export, steps).end())
}

/// The kind of outcome, and the step whose object it holds.
fn outcome(ran: &Ran) -> String {
    match ran.outcome.as_ref().unwrap() {
        Outcome::Complete(_) => format!("complete: {}", ran.output()),
        Outcome::Partial(_) => format!("partial: {}", ran.output()),
        Outcome::Intended(_) => format!("intended: {}", ran.output()),
        Outcome::Gone => "gone".into(),
        Outcome::Unknown => "unknown".into(),
    }
}

fn is_asleep(running: &Running) -> bool {
    running.waiting_for.as_deref() == Some("its own sleep to end")
}

#[test]
fn a_complete_object_is_not_tainted_by_a_wait_that_outlasts_the_deadline() {
    let case = Case::of("checkpoints").policy(r#"limits.write_timeout = "2s""#).start();
    for (steps, expected) in [("complete, sleep", "complete: complete"), ("exists, sleep", "partial: exists")] {
        let ran = case.run(Export::Create, steps);
        ran.fails("deadline", "the create did not finish in 2s");
        assert_eq!(outcome(&ran), expected);
    }
}

#[test]
fn a_failed_write_leaves_its_last_checkpoint() {
    let case = start();
    let writes = [
        (Export::Create, "fail", "gone"),
        (Export::Create, "intended, fail", "gone"),
        (Export::Create, "intended, write ../outside, fail", "gone"),
        (Export::Create, "intended, write a, reject", "gone"),
        (Export::Create, "intended, write a, fail", "intended: intended"),
        (Export::Create, "write a, fail", "unknown"),
        (Export::Create, "intended, write a, exists, panic", "partial: exists"),
        (Export::Create, "exists 1, exists 2, reject", "partial: exists 2"),
        (Export::Create, "exists, intended, fail", "partial: exists"),
        (Export::Create, "complete, fail", "partial: complete"),
        (Export::Update, "write a, reject", "unknown"),
        (Export::Update, "exists, panic", "partial: exists"),
        (Export::Delete, "write a, reject", "unknown"),
        (Export::Delete, "write a, panic", "unknown"),
        (Export::Delete, "complete, fail", "partial: complete"),
    ];
    for (export, steps, expected) in writes {
        // A journal makes checkpoints durable, and changes nothing else.
        for ran in [case.run(export, steps), run(&case, &Arc::default(), export, steps)] {
            match steps.rsplit(' ').next().unwrap() {
                _ if steps.contains("..") => {
                    ran.fails("denied", r#"the policy does not let the provider write "../outside""#)
                }
                "fail" => ran.fails("", "it failed"),
                "reject" => ran.fails("", "it was rejected"),
                _ => ran.fails("panic", &format!("the provider panicked during {}: panic", export.name())),
            };
            assert_eq!(outcome(&ran), expected, "{export:?}: {steps}");
            assert_eq!(ran.warnings().contains(&MAY_EXIST), export == Export::Create && expected == "unknown");
        }
    }
}

#[test]
fn the_journal_gets_each_checkpoint_in_order() {
    let journal = Arc::default();
    let ran = run(&start(), &journal, Export::Create, "intended, write a, exists, complete");
    assert_eq!((&*ran.succeeds(), &*outcome(&ran)), ("finished", "complete: finished"));
    assert_eq!(*journal.stages.lock().unwrap(), [Stage::Intended, Stage::Exists, Stage::Complete]);
}

#[test]
fn the_guest_waits_until_its_checkpoint_is_durable() {
    let case = start();
    case.watch(|| {
        let (create, gate) = case.begin_held(case.guest(), SUBJECT, "intended, write a");
        case.begin(Export::Create, "write b").end().succeeds();
        assert!(!case.project().join("a").exists());
        gate.open.cancel();
        create.end().succeeds();
    });
    assert!(case.project().join("a").exists());
}

#[test]
fn nothing_is_made_off_the_record_when_the_journal_fails() {
    let case = start();
    for (stage, expected) in [(Stage::Intended, "gone"), (Stage::Exists, "partial: exists")] {
        let journal = Arc::new(Notebook { fails_at: Some(stage), ..Notebook::default() });
        let ran = run(&case, &journal, Export::Create, "intended, write a, exists, write b");
        ran.fails("journal", "cannot record a checkpoint: the disk is full");
        assert_eq!(outcome(&ran), expected);
        assert_eq!(["a", "b"].map(|file| case.project().join(file).exists()), [stage == Stage::Exists, false]);
    }
}

#[test]
fn an_interrupt_taints_only_what_is_unfinished() {
    let case = start();
    let writes = [
        (Export::Create, "intended, sleep", "gone"),
        (Export::Create, "intended, write a, sleep", "intended: intended"),
        (Export::Create, "write b, exists, sleep", "partial: exists"),
        (Export::Create, "write c, complete, sleep", "complete: complete"),
        (Export::Update, "write d, complete, sleep", "complete: complete"),
        (Export::Delete, "write e, complete, sleep", "partial: complete"),
    ];
    let (ended, waited) = case.watch(|| {
        let pending = writes.map(|(export, steps, _)| case.begin(export, steps));
        case.wait_for(writes.len(), is_asleep);
        let interrupted = Instant::now();
        case.interrupt.stop();
        (pending.map(|write| write.end()), interrupted.elapsed())
    });
    assert!(waited < Duration::from_secs(4), "a sleep gets no grace: {waited:?}");
    for (ran, (_, steps, expected)) in ended.iter().zip(writes) {
        ran.fails("cancelled", "interrupted");
        assert_eq!(outcome(ran), expected, "{steps}");
    }
}

#[test]
fn a_write_that_is_let_finish_starts_nothing_new() {
    let case = start();
    let writes = ["exists", "exists, write a", "exists, lock a", "exists, intended"];
    let [finished, others @ ..] = case.watch(|| {
        let held = writes.map(|steps| case.begin_held(case.guest(), SUBJECT, steps));
        case.interrupt.stop();
        held.map(|(write, gate)| {
            gate.open.cancel();
            write.end()
        })
    });
    assert_eq!(finished.succeeds(), "finished");
    for ran in others {
        ran.fails("cancelled", "interrupted");
        assert_eq!(outcome(&ran), "partial: exists");
    }
    assert!(!case.project().join("a").exists());
}

// Nothing healthy runs beside this test or the next, in which every operation is meant to end.
#[test]
fn the_grace_of_a_write_runs_out() {
    let case = start();
    let (waiting, _closed) = case.begin_held(case.guest(), SUBJECT, "exists");
    let (spinning, gate) = case.begin_held(case.guest(), SUBJECT, "exists, spin");
    let interrupted = Instant::now();
    case.interrupt.stop();
    gate.open.cancel();
    for ran in [waiting.end(), spinning.end()] {
        ran.fails("cancelled", "interrupted");
        assert_eq!(outcome(&ran), "partial: exists");
    }
    assert!((5..10).contains(&interrupted.elapsed().as_secs()), "{:?}", interrupted.elapsed());
    case.assert_idle();
}

#[test]
fn an_abort_gives_no_grace() {
    let case = start();
    let (write, _closed) = case.begin_held(case.guest(), SUBJECT, "exists");
    let interrupted = Instant::now();
    case.interrupt.abort();
    write.end().fails("cancelled", "interrupted");
    assert!(interrupted.elapsed() < Duration::from_secs(4), "{:?}", interrupted.elapsed());
    case.assert_idle();
}
