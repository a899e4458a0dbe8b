//! One signal or two, at each stage of a run: the lock is free, nothing more is sent, and the run fails.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use bulkhead_tests::{Expiry, Finished, Process, Signal, Traffic, Verdict};

use super::{ALL, Fresh, Site};
use crate::support::*;

/// Each stage is tried with one signal, and with two.
pub(crate) const PRESSES: [u8; 2] = [1, 2];

/// Less than a write's grace, and than any timeout.
const PROMPTLY: Duration = Duration::from_millis(4500);

/// A run that `lingers` has something to finish, and says that it has heard.
pub(crate) fn press(process: &Process, presses: u8, lingers: bool) {
    process.signal(Signal::SIGINT);
    if lingers {
        process.wait_for("Stopping.");
    }
    if presses > 1 {
        // Any sooner, and the two would count as one.
        thread::sleep(Duration::from_millis(250));
        process.signal(Signal::SIGTERM);
    }
}

#[track_caller]
pub(crate) fn ends_promptly(mut process: Process) -> Finished {
    let started = Instant::now();
    let finished = process.finish();
    assert!(started.elapsed() < PROMPTLY, "took {:?}\n{finished}", started.elapsed());
    finished.exits(1)
}

pub(crate) fn make_fifo(path: &Path) {
    Process::start(Command::new("mkfifo").arg(path)).finish().exits(0);
}

/// Waits until `process` reads the pipe, which then keeps it waiting until this is dropped.
#[track_caller]
pub(crate) fn hold_reader(process: &mut Process, path: &Path) -> File {
    let mut pipe = None;
    wait_until("the pipe to be read", || {
        assert!(!process.has_ended(), "it never read the pipe\n{}", process.finish());
        pipe = File::options().write(true).custom_flags(nix::libc::O_NONBLOCK).open(path).ok();
        pipe.is_some()
    });
    pipe.expect("the pipe that was waited for")
}

/// Interrupts a run that has nothing to finish.
#[track_caller]
fn stop(site: &Site, process: Process, presses: u8) {
    site.server.take_requests();
    press(&process, presses, false);
    ends_promptly(process).reports("interrupted");
    site.assert_no_request();
}

#[track_caller]
fn assert_untouched(site: &Site) {
    assert_eq!(site.place.relay().map_or(0, |relay| relay.listener().connections()), 0);
    assert!(!site.place.is_locked() && site.place.stored().is_none());
}

/// Holds the first traffic that `is_it`, and nothing else.
fn hold_once(site: &Site, is_it: impl Fn(Traffic<'_>) -> bool + Send + Sync + 'static) {
    let is_caught = AtomicBool::new(false);
    site.place.relay().expect("a server").rule(move |traffic| {
        let is_first = !is_caught.load(Relaxed) && is_it(traffic) && !is_caught.swap(true, Relaxed);
        if is_first { Verdict::Hold } else { Verdict::Pass }
    });
}

pub(crate) fn a_signal_at_start_up(fresh: Fresh) {
    let site = fresh();
    let variables = site.project.path("slow");
    make_fifo(&variables);
    for presses in PRESSES {
        let mut apply = site.project.start("apply -auto-approve -var-file=slow");
        let _being_read = hold_reader(&mut apply, &variables);
        stop(&site, apply, presses);
        assert_untouched(&site);
    }
}

pub(crate) fn a_signal_while_compiling(fresh: Fresh) {
    let site = fresh();
    for presses in PRESSES {
        let (mut command, cold) = (site.project.command(APPLY), site.project.path("../cold"));
        let apply = Process::start(command.env("XDG_CACHE_HOME", cold).env("TF_LOG", "debug"));
        apply.wait_for("loading a provider");
        stop(&site, apply, presses);
        assert_untouched(&site);
    }
}

pub(crate) fn a_signal_while_waiting_for_the_lock(fresh: Fresh) {
    let site = fresh();
    let mut holder = site.at_the_prompt();
    for presses in PRESSES {
        let waiter = site.project.start("apply -auto-approve -lock-timeout=5m");
        waiter.wait_for("Waiting for the state lock");
        stop(&site, waiter, presses);
        assert!(site.place.is_locked(), "it released the holder's lock");
    }
    holder.send("no\n");
    holder.finish().exits(1);
    site.assert_unlocked();
}

/// The server has granted the lock. After one signal its answer arrives, and after two it never does.
pub(crate) fn a_signal_with_the_lock_request_in_flight(fresh: Fresh) {
    for presses in PRESSES {
        let site = fresh();
        site.project.run(APPLY).exits(0);
        site.assert_unlocked();
        site.server.take_requests();
        let (place, relay) = (site.place.clone(), site.place.relay().expect("a server"));
        hold_once(&site, move |traffic| !traffic.is_request && place.is_locked());
        let apply = site.project.start(APPLY);
        relay.wait_for_catch();
        press(&apply, presses, true);
        if presses == 1 {
            relay.behave();
        }
        ends_promptly(apply).reports("interrupted");
        site.assert_unlocked();
        site.assert_no_request();
        relay.behave();
        site.project.run(PLAN).exits(0);
    }
}

pub(crate) fn a_signal_during_the_refresh(fresh: Fresh) {
    let site = fresh();
    site.project.run(APPLY).exits(0);
    let stored = site.place.stored();
    site.server.silence("/named");
    for presses in PRESSES {
        site.server.take_requests();
        let apply = site.project.start(APPLY);
        site.server.wait_for("GET /named/it");
        stop(&site, apply, presses);
        site.assert_unlocked();
        assert_eq!(site.place.stored(), stored);
    }
}

pub(crate) fn a_signal_at_the_prompt(fresh: Fresh) {
    let site = fresh();
    for presses in PRESSES {
        stop(&site, site.at_the_prompt(), presses);
        site.assert_unlocked();
    }
}

/// After one signal the create is answered, and after two it is left for the next run to find.
pub(crate) fn a_signal_during_the_apply(fresh: Fresh) {
    for presses in PRESSES {
        let site = fresh();
        let (apply, gate) = site.applying_until("POST /named");
        site.server.take_requests();
        press(&apply, presses, true);
        if presses == 1 {
            gate.open();
        }
        let news = if presses == 1 { "2 added" } else { "restapi_object.named (create): pending" };
        ends_promptly(apply).prints(news).prints("restapi_object.last (create): not started");
        site.assert_unlocked();
        site.assert_no_request();
        site.elsewhere().run(APPLY).exits(0).prints("1 added");
        site.assert_one_of_each();
    }
}

/// After one signal the last save goes through, and after two it is given up.
pub(crate) fn a_signal_while_saving(fresh: Fresh) {
    for presses in PRESSES {
        let site = fresh();
        let relay = site.place.relay().expect("a server");
        hold_once(&site, |traffic| traffic.sends("only_in_the_last_save"));
        let apply = site.project.start(APPLY);
        relay.wait_for_catch();
        site.server.take_requests();
        press(&apply, presses, true);
        if presses == 1 {
            relay.behave();
        }
        ends_promptly(apply);
        if site.place.expiry() == Expiry::WithHolder {
            // The end of the connection is queued behind the save.
            relay.behave();
        }
        site.assert_unlocked();
        site.assert_no_request();
        assert_eq!(addresses(&site.elsewhere()), ALL);
        assert!(presses == 2 || site.state()["outputs"]["only_in_the_last_save"].is_object());
    }
}

pub(crate) fn two_signals_during_a_push(fresh: Fresh) {
    let site = fresh();
    let relay = site.place.relay().expect("a server");
    hold_once(&site, |traffic| traffic.sends("only_in_the_push"));
    let push = site.project.write("new", r#"{"version": 4, "lineage": "only_in_the_push"}"#).start("state push new");
    relay.wait_for_catch();
    press(&push, 2, true);
    ends_promptly(push).reports("may or may not have changed");
    if site.place.expiry() == Expiry::WithHolder {
        // The end of the connection is queued behind the write.
        relay.behave();
    }
    site.assert_unlocked();
}
