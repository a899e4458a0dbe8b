//! Many passes, many traps and many restarts.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use bulkhead_tests::{Churn, Level, Listener};

use super::*;

/// The short form. `tests/bench/reconcile.rs` is the long one.
#[test]
fn restarting_controller() {
    let mut churn = Churn::start(env!("CARGO_BIN_EXE_bulkhead").as_ref(), "-interval=2s -parallelism=64");
    churn.wait_for_queues();
    let levels = [(); 3].map(|()| {
        (0..20).for_each(|_| churn.disturb());
        churn.wait_for_repairs();
        churn.reconciler.level()
    });
    assert!(churn.take_repaired().len() > 50);
    assert!(churn.reconciler.metric("bulkhead_traps_total", "aws") > 10.0);
    assert!(levels[2].resident_kib < levels[0].resident_kib + 16 * 1024, "{levels:#?}");
    churn.finish();
}

#[test]
fn fifty_kills_leave_one_object_for_each_resource() {
    const TICKETS: usize = 150;
    let main = format!("resource \"tickets_ticket\" \"all\" {{\ncount = {TICKETS}\nlabel = count.index\n}}\n");
    let (project, server) = (project(&main), Server::start());
    add_tickets(&project, &server);
    for round in 0..50 {
        // It dies as one of its first creates arrives, which the server then carries out.
        let killer = Arc::new(Mutex::new(None::<Box<dyn Fn() + Send>>));
        let (mut armed, trigger, mut spared) = (killer.lock().unwrap(), killer.clone(), 0..round % 4);
        server.intercept(move |request| {
            let is_fatal = request.method == "POST" && spared.next().is_none();
            trigger.lock().unwrap().iter().filter(|_| is_fatal).for_each(|kill| kill());
            None
        });
        let mut process = project.start(&format!("reconcile {QUICK} -parallelism=2"));
        *armed = Some(Box::new(process.killer()));
        drop(armed);
        assert_eq!(process.finish().code, None);
    }
    server.behave();
    let reconciler = Reconciler::start(&project, QUICK);
    reconciler.wait_for_sync();
    reconciler.stop();

    let (state, made) = (project.state(), server.objects("/tickets"));
    let stored =
        state["resources"][0]["instances"].as_array().unwrap().iter().map(|it| it["attributes"]["id"].as_str());
    assert_eq!(stored.collect::<Option<BTreeSet<_>>>().unwrap(), made.keys().map(String::as_str).collect());
    assert_eq!(made.len(), TICKETS);
}

#[test]
fn a_guest_that_leaks_leaves_the_host_level() {
    let (echo, source) = (Listener::echo(None), required_path("BULKHEAD_TEST_GUESTS").join("leaky.wasm"));
    let provider = format!("provider \"leaky\" {{\nport = {}\n}}\n", echo.port());
    let project = project(&(provider + "resource \"leaky_sieve\" \"all\" {\ncount = 400\nname = count.index\n}\n"));
    let grant = format!("allow.net = [\"tcp://127.0.0.1:{}\"]", echo.port());
    project.write("bulkhead.toml", format!("[providers.leaky]\nsource = {source:?}\n{grant}\n"));
    let reconciler = Reconciler::start(&project, "-interval=300ms -parallelism=8");

    // The lowest of three, since a pass may have begun by the time of one look.
    let level = |passes: usize| {
        let looks = [0, 1, 2].map(|more| (reconciler.wait_for("pass_ended", passes + more), reconciler.level()).1);
        let lowest = |of: fn(&Level) -> usize| looks.iter().map(of).min().unwrap();
        [lowest(|it| it.resident_kib), lowest(|it| it.descriptors), lowest(|it| it.mappings)]
    };
    let (early, late) = (level(4), level(20));
    assert!(reconciler.metric("bulkhead_operation_duration_seconds_count", "read") >= 400.0 * 20.0);
    assert_eq!(reconciler.events("failing"), [Json::Null; 0]);
    // In between, the guest has leaked 6 GiB and 6,400 sockets.
    for (index, slack) in [12 * 1024, 8, 100].into_iter().enumerate() {
        assert!(late[index] <= early[index] + slack, "KiB, descriptors and mappings went from {early:?} to {late:?}");
    }
}
