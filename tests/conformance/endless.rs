//! Everything ends: at the deadline, when the fuel runs out, or on an interrupt.

use std::time::{Duration, Instant};

use bulkhead_sandbox::{Call, Outcome};
use futures::StreamExt;

use crate::wat::Wat;
use bulkhead_tests::harness::{Case, Export, Ran, Setup, WORKERS, detail};

const HOUR: &str = "3600000000000";
const SHORT: &str = r#"limits = { read_timeout = "500ms", write_timeout = "600ms", fuel = 9000000000000000000 }"#;
/// How late an ending may come on a busy machine.
const MARGIN: Duration = Duration::from_secs(4);

#[track_caller]
fn assert_deadline(ran: &Ran, export: Export, doing: &str) {
    let (limit, key) = if export.writes() { (600, "write_timeout") } else { (500, "read_timeout") };
    let error = ran.fails("deadline", &format!("the {} did not finish in {limit}ms", export.name()));
    let hint = format!("the setting is `limits.{key}`, under [providers.guest] in bulkhead.toml");
    assert_eq!((detail(error), error.hint.as_ref()), (doing, Some(&hint)));
    let limit = Duration::from_millis(limit);
    assert!((limit..limit + MARGIN).contains(&ran.elapsed), "{:?}", ran.elapsed);
}

/// Runs every export at once.
fn run_all(case: &Case, input: &str, meanwhile: impl FnOnce()) -> [(Export, Ran); 9] {
    case.watch(|| {
        let pending = Export::ALL.map(|export| (export, case.begin(export, input)));
        meanwhile();
        pending.map(|(export, pending)| (export, pending.end()))
    })
}

/// Loading ends at the deadline, counted from when the guest starts to run.
#[track_caller]
fn assert_load_ends(setup: Setup) {
    let case = setup.policy(SHORT).unloaded();
    let (ran, elapsed) = case.watch(|| {
        let sandbox = case.sandbox.clone();
        let loading = case.spawn(async move { sandbox.provider("guest").await.err() });
        case.wait_until(|| loading.has_ended() || case.sandbox.usage().instances == 2);
        let started = Instant::now();
        (Ran::of(loading.end()), started.elapsed())
    });
    assert_eq!(detail(ran.fails("deadline", "the describe did not finish in 500ms")), "It was computing.");
    assert!(elapsed < MARGIN, "{elapsed:?}");
}

#[test]
fn endless_loop() {
    for (export, ran) in run_all(&Case::of("endless_loop").policy(SHORT).start(), "", || ()) {
        assert_deadline(&ran, export, "It was computing.\nThe provider's last progress message: spinning");
    }
}

#[test]
fn fuel_ends_a_loop_long_before_the_deadline() {
    let case = Case::of("endless_loop").policy("limits.fuel = 50000000").start();
    let ran = case.run(Export::Read, "");
    let error = ran.fails("limit", "the provider's computation is over the limit of 50000000 units of fuel");
    assert!(error.hint.as_ref().unwrap().contains("`limits.fuel`"));
    assert_eq!(case.run(Export::Read, "rest").succeeds(), "rested");
}

#[test]
fn endless_start() {
    assert_load_ends(Wat::guest("endless_start").case());
    let ran = Wat::guest("endless_start").case().policy("limits.fuel = 1000").load();
    ran.fails("limit", "the provider's computation is over the limit of 1000 units of fuel");
}

#[test]
fn endless_describe() {
    assert_load_ends(Wat::plain().replace("(; DESCRIBE ;)", "(loop br 0)").case());
}

#[test]
fn endless_tail_calls() {
    assert_load_ends(Wat::guest("endless_tail_calls").case());
}

#[test]
fn memory_fill() {
    assert_load_ends(Wat::guest("memory_fill").case());
    // So many in a row that one turn of the loop would outlast the margin.
    assert_load_ends(Wat::guest("memory_fill").repeat(3000).case());
}

#[test]
fn unbroken_host_calls() {
    assert_load_ends(Wat::guest("unbroken_host_calls").repeat(3000).case());
}

#[test]
fn endless_sleep() {
    let case = Case::of("endless_sleep").policy(SHORT).start();
    for nanoseconds in [HOUR, &u64::MAX.to_string()] {
        for (export, ran) in run_all(&case, nanoseconds, || ()) {
            assert_deadline(&ran, export, "It was waiting for its own sleep to end.");
        }
    }
    assert_eq!(case.run(Export::Read, "1000000").succeeds(), "awake");
}

#[test]
fn an_interrupt_ends_a_sleep_in_every_export() {
    let case = Case::of("endless_sleep").start();
    let interrupt = || {
        case.wait_for(9, |running| running.waiting_for.as_deref() == Some("its own sleep to end"));
        case.interrupt.stop();
    };
    for (_, ran) in run_all(&case, HOUR, interrupt) {
        ran.fails("cancelled", "interrupted");
    }
}

#[test]
fn spinning_guests_starve_neither_a_read_nor_the_interrupt() {
    let case = Case::of("endless_loop").policy("limits.fuel = 9000000000000000000").start();
    let ended = case.watch(|| {
        let spinners: Vec<_> = (0..8 * WORKERS).map(|_| case.begin(Export::Create, "")).collect();
        case.wait_for(spinners.len(), |running| running.progress.is_some());
        assert_eq!(case.begin(Export::Read, "rest").end().succeeds(), "rested");
        // As a signal handler would: from a task, after a wait that needs the runtime's driver.
        let interrupt = case.interrupt.clone();
        let signal = async move {
            tokio::time::sleep(Duration::from_millis(1)).await;
            interrupt.stop();
        };
        case.spawn(signal).end();
        spinners.into_iter().map(|spinner| spinner.end()).collect::<Vec<_>>()
    });
    for ran in ended {
        ran.fails("cancelled", "interrupted");
        assert_eq!(ran.outcome, Some(Outcome::Gone));
    }
}

#[test]
fn timers_stay_prompt_beside_spinning_guests() {
    let case = Case::of("endless_loop").policy("limits.fuel = 9000000000000000000").start();
    let mut naps = case.watch(|| {
        let spinners: Vec<_> = (0..=WORKERS).map(|_| case.begin(Export::Read, "")).collect();
        case.wait_for(spinners.len(), |running| running.progress.is_some());
        let nap = || async {
            let started = Instant::now();
            tokio::time::sleep(Duration::from_millis(1)).await;
            started.elapsed()
        };
        let naps = case.spawn(async move { futures::stream::iter(0..40).then(|_| nap()).collect::<Vec<_>>().await });
        let naps = naps.end();
        spinners.into_iter().for_each(|spinner| spinner.abandon());
        naps
    });
    // Unless a guest yields to Tokio itself, a worker looks at timers and signals only after dozens
    // of slices, and every other nap takes over 100 ms. A busy machine slows only a few that much.
    naps.sort();
    assert!(naps[26] < Duration::from_millis(80), "{naps:?}");
}

#[test]
fn nothing_starts_after_an_interrupt() {
    // A guest that got to run would answer with its panic.
    let case = Case::of("panic").start();
    let ended = case.watch(|| {
        case.interrupt.stop();
        Export::ALL.map(|export| case.begin(export, "it started").end())
    });
    for ran in ended {
        ran.fails("cancelled", "interrupted");
    }
}

#[test]
fn dropping_an_operation_frees_what_it_held() {
    let case = Case::of("locks").start();
    case.watch(|| {
        let (holder, _gate) = case.begin_held(case.guest(), "holder", "exclusive a, pause");
        holder.abandon();
        case.begin_on(case.guest(), Call::new("next"), Export::Create, "exclusive a").end().succeeds();
    });
}
