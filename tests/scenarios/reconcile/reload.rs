//! Changes to the configuration, the policy and a component, while it runs.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

#[test]
fn a_change_to_any_input_is_picked_up_long_before_the_next_pass_is_due() {
    let (project, server) = rest_project("variable \"n\" {}\nmodule \"m\" {\nsource = \"./m\"\nn = var.n\n}\n");
    project.write("m/main.tf", format!("variable \"n\" {{}}\n{}", object("things", "a", "var.n")));
    project.write("values/own.vars", "n = 1\n");
    let reconciler = Reconciler::start(&project, "-interval=1h -var-file=values/own.vars");
    let becomes = |wanted: u8| reconciler.wait_until("the change", || size(&server, "/things/a") == wanted);
    becomes(1);
    project.write("values/own.vars", "n = 2\n");
    becomes(2);
    project.edit("m/main.tf", "size = var.n", "size = var.n * 2");
    becomes(4);
    project.write("main_override.tf", "module \"m\" {\nn = 5\n}\n");
    becomes(10);
    fs::remove_file(project.path("main_override.tf")).unwrap();
    becomes(4);
}

#[test]
fn a_broken_change_is_reported_once_and_the_last_good_one_stays_in_force() {
    let good = object("things", "a", "1");
    let (reconciler, project, server) = running(&good, "-allow-destroy");
    let moved = "terraform {\nbackend \"local\" {\npath = \"other.tfstate\"\n}\n}\n";
    let breakages = [
        ("main.tf", "resource {", "main.tf:1"),
        ("main.tf", &good.replace("path", "road"), "road"),
        ("more.tf", "variable \"unset\" {}\n", "unset"),
        ("more.tf", moved, "the state would move"),
        ("bulkhead.toml", "[providers.restapi]\nalow = 1\n", "alow"),
    ];
    for (count, (name, text, error)) in (1..).zip(breakages) {
        project.write(name, text);
        assert_holds(&reconciler.wait_for("load_failed", count)["message"], error);
        assert_repairs(&reconciler, &server, "/things/a");
        let status = reconciler.status()["projects"]["."].take();
        assert_eq!([&status["in_sync"], &status["configuration"]["in_force"]], [false, true]);
        assert_eq!(reconciler.metric("bulkhead_configuration_broken", ""), 1.0);

        project.write(name, if name == "main.tf" { &good } else { "" });
        reconciler.wait_for_sync();
    }
    assert_eq!(reconciler.events("load_failed").len(), breakages.len());
    assert!(writes(&server).iter().all(|line| line == "PUT /things/a"));
}

#[test]
fn a_directory_that_loses_its_files_is_no_order_to_delete_everything() {
    let project = applied(ONE_FILE);
    let reconciler = Reconciler::start(&project, &format!("{QUICK} -allow-destroy"));
    reconciler.wait_for_sync();
    fs::remove_file(project.path("main.tf")).unwrap();
    assert_holds(&reconciler.wait_for("load_failed", 1)["message"], "no .tf files");
    reconciler.wait_for_passes(2);
    assert_eq!(project.read("motd.txt"), "hello");
}

#[test]
fn a_new_grant_and_a_new_component_take_effect() {
    let (project, server) = (project("resource \"tickets_ticket\" \"it\" {\nlabel = \"a\"\n}\n"), Server::start());
    let guest = |name| fs::read(required_path("BULKHEAD_TEST_GUESTS").join(name)).unwrap();
    add_tickets(&project, &server);
    project
        .write("own.wasm", guest("tickets.wasm"))
        .write("bulkhead.toml", "[providers.tickets]\nsource = \"own.wasm\"\n");
    let reconciler = Reconciler::start(&project, "-interval=1h");
    assert_holds(&reconciler.wait_for("failing", 1)["message"], "allow.net");
    assert_eq!(reconciler.metric("bulkhead_denials_total", "tickets"), 1.0);

    project.edit("bulkhead.toml", "source", "allow.net_from = [\"endpoint\"]\nsource");
    reconciler.wait_for_sync();
    assert_eq!(server.objects("/tickets").len(), 1);

    project.write("own.wasm", &guest("tickets.wasm")[..1000]);
    assert_holds(&reconciler.wait_for("load_failed", 1)["message"], "own.wasm");
    // This one is sound, and has no tickets.
    project.write("own.wasm", guest("flaky.wasm"));
    assert_holds(&reconciler.wait_for("load_failed", 2)["message"], "tickets_ticket");
    project.write("own.wasm", guest("tickets.wasm"));
    reconciler.wait_for_sync();
}

#[test]
fn a_link_to_a_whole_checkout_can_be_swapped() {
    let (project, server) = rest_project("");
    let backend = format!("terraform {{\nbackend \"local\" {{\npath = {:?}\n}}\n}}\n", project.path("kept.tfstate"));
    let deploy = |size: &str| {
        project.write(format!("{size}/main.tf"), project.read("provider.tf") + &backend + &object("things", "a", size));
        symlink(size, project.path("next"))
            .and_then(|()| fs::rename(project.path("next"), project.path("live")))
            .unwrap();
    };
    deploy("1");
    let reconciler = Reconciler::start(&project, &format!("{QUICK} live"));
    reconciler.wait_for_sync();
    deploy("2");
    fs::remove_dir_all(project.path("1")).unwrap();
    reconciler.wait_until("the new checkout", || size(&server, "/things/a") == 2);
}
