//! `state mv`, `rm`, `pull` and `push`, and `force-unlock`, with real OpenTofu as the judge.

use bulkhead_tests::{Project, Signal};
use serde_json::{Value as Json, json};

use crate::support::*;

const PROVIDER: &str = "provider[\"terraform.io/builtin/terraform\"]";

/// A state with `a[0..2]`, then `b`, then `c`, a data source, and three modules.
fn state() -> Json {
    let block = |module: &str, mode: &str, name: &str, keys: &[Json], needs: &[&str]| {
        let needs: Vec<_> = needs.iter().map(|name| format!("t_x.{name}")).collect();
        let instance = |key: &Json| {
            let attributes = json!({ "id": format!("{module}/{name}/{key}") });
            json!({ "index_key": key, "schema_version": 0, "attributes": attributes, "dependencies": needs })
        };
        let instances: Vec<_> = keys.iter().map(instance).collect();
        json!({ "module": module, "mode": mode, "type": "t_x", "name": name, "provider": PROVIDER, "instances": instances })
    };
    let single = [Json::Null];
    let resources = [
        block("", "managed", "a", &[0.into(), 1.into()], &[]),
        block("", "managed", "b", &single, &["a"]),
        block("", "managed", "c", &single, &["a", "b"]),
        block("", "data", "d", &single, &[]),
        block("module.m", "managed", "e", &single, &[]),
        block("module.m.module.n", "managed", "f", &single, &[]),
        block("module.k[0]", "managed", "g", &single, &[]),
    ];
    json!({ "version": 4, "terraform_version": "1.6.0", "serial": 5, "lineage": "ours", "resources": resources })
}

fn stocked() -> Project {
    let project = project("");
    project.write("terraform.tfstate", state().to_string());
    project
}

/// Each object's place and id.
fn layout(project: &Project) -> Vec<String> {
    let (state, mut objects) = (project.state(), Vec::new());
    for block in state["resources"].as_array().into_iter().flatten() {
        for it in block["instances"].as_array().into_iter().flatten() {
            let module = block["module"].as_str().unwrap_or_default();
            objects.push(format!("{module} {} {} {}", block["name"], it["index_key"], it["attributes"]["id"]));
        }
    }
    objects.sort();
    objects
}

fn dependencies(project: &Project, name: &str) -> Json {
    let state = project.state();
    let block = state["resources"].as_array().into_iter().flatten().find(|block| block["name"] == name);
    block.expect("a block of that name")["instances"][0]["dependencies"].clone()
}

#[test]
fn moves_and_removals_end_as_they_do_in_opentofu() {
    for command in [
        "mv t_x.a module.new.t_x.z",
        "mv t_x.a t_x.z[0]",
        "mv t_x.a t_x.b",
        "mv t_x.a[0] t_x.z",
        "mv t_x.a[0] t_x.a[1]",
        "mv t_x.a[7] t_x.z",
        "mv t_x.b t_x.b[\"k\"]",
        "mv t_x.b t_x.a",
        "mv t_x.b t_y.b",
        "mv t_x.b data.t_x.b",
        "mv t_x.b module.m",
        "mv module.m module.z[1]",
        "mv module.m module.k[0]",
        "mv module.k module.z",
        "mv module.k[0] module.k[0].module.inner",
        "rm t_x.a[1] data.t_x.d t_x.absent",
        "rm t_x.a module.m",
        "rm module.k",
        "rm t_x.absent",
        "rm -dry-run t_x.a",
    ] {
        let (ours, theirs, command) = (stocked(), stocked(), format!("state {command}"));
        let (done, judged) = (ours.run(&command), theirs.tofu(&command));
        assert_eq!((done.code, layout(&ours)), (judged.code, layout(&theirs)), "{command}\n{done}\n{judged}");
    }
}

#[test]
fn dependencies_follow_a_move_and_never_form_a_cycle() {
    let project = stocked();
    project.run("state mv -dry-run t_x.b t_x.z").exits(0).prints("Would move t_x.b to t_x.z");
    project.run("state mv t_x.b module.z[0].t_x.z").exits(0).prints("Moved t_x.b to module.z[0].t_x.z");
    assert_eq!(dependencies(&project, "c"), json!(["module.z.t_x.z", "t_x.a"]));
    project.run("state mv t_x.a[0] t_x.y").exits(0);
    assert_eq!(dependencies(&project, "z"), json!(["t_x.a", "t_x.y"]));
    project.run("state mv t_x.c t_x.a[0]").exits(0);
    assert_eq!([dependencies(&project, "a"), dependencies(&project, "z")], [json!(["t_x.y"]), json!(["t_x.y"])]);
}

#[test]
fn an_unsettled_create_is_listed_apart_and_can_be_moved_and_removed() {
    let (project, mut state) = (stocked(), state());
    let instance = json!({ "schema_version": 0, "attributes": {} });
    let entry = json!({ "address": "t_x.u", "provider": PROVIDER, "clue": "name", "instance": instance });
    state["bulkhead_unsettled"] = json!([{ "unsettled": entry }]);
    project.write("terraform.tfstate", state.to_string());
    project.run("state mv t_x.b t_x.u").exits(1).reports("already in the state");
    project.run("state mv t_x.u t_x.v").exits(0);
    snapshot("state_list_unsettled", &project.run("state list t_x.v t_x.a").exits(0));
    project.run("state pull").exits(0).prints("t_x.v");
    project.run("state rm t_x.v").exits(0).prints("Removed t_x.v");
    project.run("state list").exits(0).never_shows("t_x.v");
}

#[test]
fn a_push_must_follow_the_stored_state_unless_it_is_forced() {
    let project = project("");
    assert_eq!(project.run("state pull").exits(0).reports("no state").stdout, "");
    let mut push = project.start("state push -");
    push.send(&state().to_string());
    push.close_stdin();
    push.finish().exits(0);
    project.write("old", project.run("state pull").exits(0).stdout);
    project.write("foreign", project.read("old").replace("ours", "theirs"));
    project.run("state rm t_x.c").exits(0);
    project.run("state push old").exits(1).reports("has serial 6");
    project.run("state push foreign").exits(1).reports("another lineage");
    project.run("state push -force -").exits(1).reports("stdin cannot be used");
    project.write("marked", format!("\u{feff}{}", project.read("old")));
    project.run("state push -force marked").exits(1).reports("byte order mark");
    project.run("state push -force old").exits(0);
    assert_eq!((layout(&project), &project.state()["serial"]), (layout(&stocked()), &json!(7)));
}

#[test]
fn each_waits_for_the_lock_and_gives_way_to_a_signal() {
    let project = applied(ONE_FILE);
    let (before, holder) = (project.read("terraform.tfstate"), project.start("destroy"));
    holder.wait_for("Only `yes` approves");
    project.write("other", state().to_string());
    for command in ["rm local_file.motd", "mv local_file.motd local_file.new", "push -force other"] {
        project.run(&format!("state {command}")).exits(1).reports("is locked");
        let mut waiting = project.start(&format!("state {command} -lock-timeout=5m"));
        waiting.wait_for("for apply");
        waiting.signal(Signal::SIGINT);
        waiting.finish().exits(1).reports("interrupted");
    }
    project.run("state rm -lock=false local_file.motd").exits(1).reports("Only the holder of the lock");
    project.run("force-unlock 1").exits(1).reports("not approved");
    let mut asking = project.start("force-unlock 1");
    asking.wait_for("Only `yes` approves");
    asking.signal(Signal::SIGTERM);
    asking.finish().exits(1).reports("interrupted");
    assert_eq!(project.read("terraform.tfstate"), before);
}
