//! The commands that take any provider take Go providers too.

use bulkhead_tests::{Reconciler, Tool};
use serde_json::json;

use crate::support::*;

#[test]
fn opentofu_and_terraform_run_them_through_the_bridge() {
    for (kind, tool) in [(Kind::Sdk, Tool::Terraform), (Kind::Framework, Tool::OpenTofu), (Kind::Mux, Tool::OpenTofu)] {
        let main = ONE_THING.replace('}', "  password_wo = \"canary\"\n  rule { port = 80 }\n}");
        let (project, server) = project(kind, &main, "");
        project.requiring(&["things"]).mirror();
        project.tool(tool, "init").exits(0);
        project.tool(tool, APPLY).exits(0);
        assert_eq!(server.object("/things/1").unwrap()["password"], "canary");
        project.edit("main.tf", "first", "second").write("fault.tf", probe("resource", "it", "panic", "oops"));
        project.tool(tool, APPLY).exits(1).reports("the provider panicked during create: oops");
        project.write("fault.tf", "").tool(tool, PLAN).exits(0);
        project.tool(tool, DESTROY).exits(0);
        assert!(server.objects("/things").is_empty());
    }
}

#[test]
fn reconcile_repairs_drift() {
    let (project, server) = project(Kind::Mux, ONE_THING, "");
    let reconciler = Reconciler::start(&project, "-interval=1s");
    reconciler.wait_for_sync();
    server.edit("/things/1", |thing| thing["size"] = 5.into());
    reconciler.wait_until("the size is repaired", || server.object("/things/1").unwrap()["size"] == 1);
    reconciler.stop();
}

#[test]
fn they_can_be_inspected_documented_and_called() {
    let (project, server) = project(Kind::Mux, "", "");
    let component = Kind::Mux.component().display();
    let inspected = project.run(&format!("plugin inspect {component}")).exits(0);
    inspected.prints("for Go providers").prints("things_careless").prints(r#"# allow.net_from = ["endpoint"]"#);
    project.run(&format!("plugin docs {component}")).exits(0).prints("`things_thing`").prints("`password_wo`");
    let input = json!({ "provider": { "endpoint": server.url() }, "config": { "name": "called" } });
    project.run(&format!("plugin call create things_thing {input}")).exits(0).prints("called");
    assert_eq!(server.objects("/things").len(), 1);
}

#[test]
fn they_pass_the_conformance_check() {
    for kind in KINDS {
        let main = ONE_THING.replace('}', "  size = var.size\n}\nvariable \"size\" { default = 1 }");
        let (project, server) = project(kind, &main, "");
        project.write("update.tfvars", "size = 2\n");
        project.run("plugin check .").exits(0).prints("Passed").prints("ok    failed writes").never_shows(": 0 faults");
        assert!(server.objects("/things").is_empty());
    }
}
