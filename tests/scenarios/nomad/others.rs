//! Namespaces, variables, plugins, and the example that brings them together.

use super::*;

#[test]
fn a_namespace_is_created_updated_repaired_imported_and_destroyed() {
    let (project, nomad) = cluster(TEAM);
    let team = || nomad.get("namespace/team").unwrap();
    converge(&project, "1 added");
    assert_eq!(team()["Capabilities"]["DisabledTaskDrivers"], json!(["raw_exec"]));
    converge(project.edit("main.tf", "ann", "bob"), "1 changed");
    assert_eq!(team()["Meta"]["owner"], "bob");

    nomad.call("PUT", "namespace/team", &json!({ "Name": "team", "Description": "by hand" }));
    converge(&project, "1 changed");
    assert_eq!((&team()["Description"], &team()["Meta"]["owner"]), (&json!(""), &json!("bob")));

    reimport(&project, "nomad_namespace.team", "team");
    project.run(DESTROY).exits(0);
    assert!(nomad.get("namespace/team").is_none());
}

#[test]
fn a_variable_is_created_updated_repaired_imported_and_destroyed() {
    let (project, nomad) = cluster(LOGIN);
    let items = || nomad.get("var/app/login").unwrap()["Items"].take();
    let overwrite = || drop(nomad.call("PUT", "var/app/login", &json!({ "Items": { "other": "hand-canary" } })));
    converge(&project, "1 added");
    assert_eq!(items(), json!({ "password": "first-canary" }));

    project.edit("main.tf", "first", "second");
    apply_after(&project, overwrite).exits(1).reports("was changed in Nomad").never_shows("canary");
    assert_eq!(items(), json!({ "other": "hand-canary" }));
    converge(&project, "1 changed");
    overwrite();
    converge(&project, "1 changed");
    assert_eq!(items(), json!({ "password": "second-canary" }));
    reimport(&project, "nomad_variable.login", "app/login@default");

    let write_only = "items_wo_version = 1\nitems_wo = jsonencode({ password = \"third-canary\" })";
    converge(project.edit("main.tf", "items = { password = \"second-canary\" }", write_only), "1 changed");
    assert_eq!(items(), json!({ "password": "third-canary" }));
    assert!(!project.read("terraform.tfstate").contains("canary"));
    project.run(DESTROY).exits(0);
    assert!(nomad.get("var/app/login").is_none());
}

#[test]
fn a_plugin_is_looked_up_and_waited_for() {
    let lookup = "data \"nomad_plugin\" \"disks\" {\nplugin_id = \"disks\"\n}\n\
                  output \"healthy\" { value = data.nomad_plugin.disks.nodes_healthy }\n";
    let (project, nomad) = cluster(lookup);
    project.run(PLAN).exits(1).reports("Nomad has no plugin \"disks\"");

    let mut waiting = project.edit("main.tf", "plugin_id", "wait_for_registration = true\nplugin_id").start(APPLY);
    waiting.wait_for("data.nomad_plugin.disks");
    let plugin = "csi_plugin {\nid = \"disks\"\ntype = \"node\"\n}\ndriver =";
    project_at(&nomad.url(), &WEB.replace("driver =", plugin)).run(APPLY).exits(0);
    waiting.finish().exits(0).prints("healthy = 0");

    project.edit("main.tf", "registration", "healthy").write("bulkhead.toml", "[limits]\nread_timeout = \"2s\"\n");
    project.run(PLAN).exits(1).reports("timed out waiting for the plugin \"disks\" to be healthy (0 of 0 controllers");
}

#[test]
fn the_example_does_what_its_readme_says() {
    let (nomad, project) = (Nomad::start(), project(""));
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/nomad");
    for name in ["main.tf", "web.nomad.hcl"] {
        project.write(name, fs::read(example.join(name)).unwrap());
    }
    let run = |arguments| project.run_with_env(arguments, &[("NOMAD_ADDR", &nomad.url())]);
    run(APPLY).exits(0).prints("3 added");
    run(PLAN).exits(0);
    run("plan -var replicas=3").exits(0).reports("group web > Count: 2 -> 3");
    nomad.call("DELETE", "job/web?namespace=shop", &Json::Null);
    run(PLAN).exits(2).reports("Stop: true -> false");
    run(DESTROY).exits(0);
    assert!(nomad.get("namespace/shop").is_none());
}

#[test]
fn a_variable_may_be_under_a_reserved_path_exactly_where_nomad_allows_it() {
    let (project, nomad) = cluster(LOGIN);
    let main = project.read("main.tf");
    for path in ["nomad/sentinel", "nomad/sentinel/a/b", "nomad/jobs/web", "nomad/job-templates", "nomad/other"] {
        let is_allowed = nomad.send("PUT", &format!("var/{path}"), r#"{"Items": {"a": "b"}}"#).0 == 200;
        let validated = project.write("main.tf", main.replace("app/login", path)).run("validate");
        assert_eq!(validated.code == Some(0), is_allowed, "{path}\n{validated}");
    }
}
