//! The bundled `nomad` provider against a real Nomad server.

use std::collections::BTreeSet;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use bulkhead_tests::{Authority, Finished, Nomad, Project, Response, Server, required_path};
use serde_json::{Value as Json, json};

use crate::support::*;

const DESTROY: &str = "destroy -auto-approve";

const WEB: &str = r#"
resource "nomad_job" "web" {
  jobspec = <<-EOT
    job "web" {
      group "app" {
        count = 2
        task "main" {
          driver = "docker"
          config { image = "web:1" }
        }
      }
    }
  EOT
}
"#;

const TEAM: &str = r#"
resource "nomad_namespace" "team" {
  name = "team"
  meta = { owner = "ann" }
  capabilities {
    disabled_task_drivers = ["raw_exec"]
  }
}
"#;

const LOGIN: &str = r#"
resource "nomad_variable" "login" {
  path  = "app/login"
  items = { password = "first-canary" }
}
"#;

fn project_at(address: &str, main: &str) -> Project {
    let project = project(main);
    project.write("provider.tf", format!("provider \"nomad\" {{\n  address = \"{address}\"\n}}\n"));
    project
}

fn cluster(main: &str) -> (Project, Nomad) {
    let nomad = Nomad::start();
    (project_at(&nomad.url(), main), nomad)
}

/// Applies, and checks that nothing is then left to do.
#[track_caller]
fn converge(project: &Project, summary: &str) {
    project.run(APPLY).exits(0).prints(summary).never_shows("canary");
    project.run(PLAN).exits(0);
}

/// Forgets an object, and checks that importing it leaves nothing to do.
#[track_caller]
fn reimport(project: &Project, address: &str, id: &str) {
    fs::remove_file(project.path("terraform.tfstate")).expect("a state");
    project.run(APPLY).exits(1).reports("already exists").reports(&format!("import it with the id {id:?}"));
    assert!(addresses(project).is_empty());
    project.run(&format!("import {address} {id}")).exits(0);
    project.run(PLAN).exits(0);
}

/// Applies, with something happening between the plan and its approval.
fn apply_after(project: &Project, meanwhile: impl FnOnce()) -> Finished {
    let mut process = project.start("apply");
    process.wait_for("Only `yes` approves");
    meanwhile();
    process.send("yes\n");
    process.finish()
}

fn with_options(options: &str) -> String {
    WEB.replace("  EOT\n", &format!("  EOT\n{options}\n"))
}

fn app(nomad: &Nomad) -> Json {
    nomad.get("job/web").expect("the job")["TaskGroups"][0].take()
}

fn set_count(nomad: &Nomad, count: u32) {
    let mut job = nomad.get("job/web").expect("the job");
    job["TaskGroups"][0]["Count"] = count.into();
    nomad.call("PUT", "jobs", &json!({ "Job": job }));
}

#[test]
fn a_job_is_created_updated_mended_imported_and_stopped() {
    let (project, nomad) = cluster(WEB);
    converge(&project, "1 added");
    assert_eq!(app(&nomad)["Count"], 2);
    let stored = &project.state()["resources"][0]["instances"][0]["attributes"];
    assert_eq!(stored["task_groups"][0]["update_strategy"][0]["healthy_deadline"], "5m0s");

    // Neither what only the server sets nor another spelling is a change.
    nomad.call("PUT", "job/web/stable", &json!({ "JobID": "web", "JobVersion": 0, "Stable": true }));
    project.edit("main.tf", "count = 2", "count = 1 + 1").run(PLAN).exits(0);

    project.edit("main.tf", "web:1", "web:2");
    project.run(PLAN).exits(2).reports("~ group app > task main > Config > image").never_shows("Count");
    converge(&project, "1 changed");
    assert_eq!(app(&nomad)["Tasks"][0]["Config"]["image"], "web:2");

    set_count(&nomad, 5);
    project.run(PLAN).exits(2).reports("~ group app > Count: 5 -> 2");
    converge(&project, "1 changed");
    assert_eq!(app(&nomad)["Count"], 2);

    reimport(&project, "nomad_job.web", "web@default");
    project.run(DESTROY).exits(0);
    assert_eq!(nomad.get("job/web").unwrap()["Stop"], true);

    converge(&project, "1 added");
    nomad.call("DELETE", "job/web?purge=true", &Json::Null);
    project.run(PLAN).exits(2).prints("1 to add");
}

#[test]
fn a_job_changed_between_plan_and_apply_is_not_overwritten() {
    let (project, nomad) = cluster(WEB);
    project.run(APPLY).exits(0);
    project.edit("main.tf", "web:1", "web:2");
    apply_after(&project, || set_count(&nomad, 7))
        .exits(1)
        .reports("\"web\" was changed in Nomad after it was last read");
    assert_eq!((&app(&nomad)["Count"], &app(&nomad)["Tasks"][0]["Config"]["image"]), (&json!(7), &json!("web:1")));

    // With `preserve_counts` Nomad's plan shows nothing, so here the registration itself must refuse.
    project.write("main.tf", with_options("preserve_counts = true"));
    apply_after(&project, || set_count(&nomad, 8)).exits(1).reports("was changed in Nomad");
    converge(&project, "1 changed");
    assert_eq!(app(&nomad)["Count"], 8);
}

#[test]
fn a_job_in_json_is_replaced_when_its_id_changes_and_purged() {
    let (project, nomad) = cluster(
        r#"
        resource "nomad_job" "report" {
          json             = true
          purge_on_destroy = true
          jobspec = jsonencode({ Job = {
            ID         = "daily"
            Type       = "batch"
            TaskGroups = [{ Name = "g", Tasks = [{ Name = "t", Driver = "exec", Config = { command = "true" } }] }]
          } })
        }
        "#,
    );
    converge(&project, "1 added");
    converge(project.edit("main.tf", "daily", "weekly"), "1 added, 0 changed, 1 destroyed");
    assert!(nomad.get("job/daily").is_none());

    project.edit("main.tf", "weekly", "yearly").edit("main.tf", "json   ", "deregister_on_id_change = false\njson");
    converge(&project, "0 added, 1 changed, 0 destroyed");
    project.run(DESTROY).exits(0);
    assert_eq!(nomad.get("job/weekly").unwrap()["Stop"], false);
    assert!(nomad.get("job/yearly").is_none());
}

#[test]
fn variables_reach_the_jobspec_as_they_were_written() {
    let vars = r#"hcl2 {
      vars = { zones = jsonencode(["a", "b"]), note = "[\"$${x}\\ %%{y}\n" }
    }"#;
    let head = "variable \"zones\" { type = list(string) }\nvariable \"note\" {}\n\
                job \"web\" {\ndatacenters = var.zones\nmeta { note = var.note }";
    let (project, nomad) = cluster(&with_options(vars).replace("job \"web\" {", head));
    converge(&project, "1 added");
    let job = nomad.get("job/web").unwrap();
    assert_eq!((&job["Datacenters"], &job["Meta"]["note"]), (&json!(["a", "b"]), &json!("[\"${x}\\ %{y}\n")));
    reimport(&project, "nomad_job.web", "web@default");

    project.edit("main.tf", "{ zones =", "{ zoens =").run("validate").exits(1).reports("has no variable \"zoens\"");
}

#[test]
fn an_apply_waits_for_the_deployment_and_fails_with_it() {
    let (project, nomad) = cluster(&with_options("detach = false"));
    let mut process = project.start(APPLY);
    // With no client to run it, the deployment stays under way until it is failed.
    process.wait_for("waiting for the deployment");
    let deployment = nomad.get("job/web/deployment").unwrap();
    nomad.call(
        "PUT",
        &format!("deployment/fail/{}", deployment["ID"].as_str().unwrap()),
        &json!({ "DeploymentID": deployment["ID"] }),
    );
    process.finish().exits(1).reports("ended as failed");
    assert_eq!(project.state()["resources"][0]["instances"][0]["status"], "tainted");

    // This version needs no deployment, and the failure of the last one is not held against it.
    converge(project.edit("main.tf", "count = 2", "count = 0"), "1 added, 0 changed, 1 destroyed");

    // Nor can a deployment succeed without a client, so that one word of Nomad's answer is replaced.
    let relay = Server::start();
    project.edit("provider.tf", &nomad.url(), &relay.url());
    relay.intercept(move |request| {
        let (status, body) = nomad.send(&request.method, request.path.strip_prefix("/v1/")?, &request.body);
        let is_deployment = request.path.starts_with("/v1/deployment/");
        Some(Response::new(status, if is_deployment { body.replace("\"running\"", "\"successful\"") } else { body }))
    });
    converge(project.edit("main.tf", "count = 0", "count = 1"), "1 changed");
    assert_eq!(project.state()["resources"][0]["instances"][0]["attributes"]["deployment_status"], "successful");
}

#[test]
fn a_namespace_is_created_updated_mended_imported_and_destroyed() {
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
fn a_variable_is_created_updated_mended_imported_and_destroyed() {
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

    project.edit("main.tf", "registration", "healthy").write("bulkhead.toml", "[limits]\nread_timeout = \"4s\"\n");
    project.run(PLAN).exits(1).reports("timed out waiting for the plugin \"disks\" to be healthy");
}

#[test]
fn a_token_is_checked_and_needs_rights_only_in_the_jobs_namespace() {
    let nomad = Nomad::start_with_acls();
    nomad.call("PUT", "namespace/team", &json!({ "Name": "team" }));
    nomad.call(
        "PUT",
        "acl/policy/team",
        &json!({ "Name": "team", "Rules": "namespace \"team\" { policy = \"write\" }" }),
    );
    let token = nomad.call("PUT", "acl/token", &json!({ "Type": "client", "Policies": ["team"] }));
    let token = token["SecretID"].as_str().unwrap();

    let project = project_at(&nomad.url(), &WEB.replace("group ", "namespace = \"team\"\ngroup "));
    project.run(APPLY).exits(1).reports("403").reports("NOMAD_TOKEN");
    project.run_with_env(APPLY, &[("NOMAD_TOKEN", token)]).exits(0).never_shows(token);
    assert!(nomad.get("job/web?namespace=team").is_some() && !project.read("terraform.tfstate").contains(token));

    project.run_with_env(APPLY, &[("NOMAD_TOKEN", "00000000-0000-0000-0000-000000000000")]).exits(1).reports("403");
    assert_eq!(addresses(&project), ["nomad_job.web"]);
}

#[test]
fn mutual_tls_needs_both_the_authority_and_a_certificate() {
    let authority = Authority::generate();
    let (nomad, (certificate, key)) = (Nomad::start_with_mutual_tls(&authority), authority.client());
    let project = project_at(&nomad.url(), TEAM);
    project.write("ca.pem", authority.pem()).write("cert.pem", certificate).write("key.pem", key);
    project.run(APPLY).exits(1).reports("certificate");
    project.edit("provider.tf", "}", "ca_file = \"ca.pem\"\n}").run(APPLY).exits(1);
    nomad.cli("namespace list").exits(0).never_shows("team");

    converge(project.edit("provider.tf", "}", "cert_file = \"cert.pem\"\nkey_pem = file(\"key.pem\")\n}"), "1 added");
    nomad.cli("namespace list").exits(0).prints("team");
}

#[test]
fn an_invalid_jobspec_is_named_at_plan() {
    let (project, nomad) = cluster("");
    for (from, to, cause) in [("count = 2", "cuont = 2", "cuont"), ("count = 2", "count = -1", "negative")] {
        let plan = project.write("main.tf", WEB.replace(from, to)).run(PLAN).exits(1);
        plan.reports("the jobspec is invalid").reports(cause).reports("main.tf:3");
    }
    project.write("main.tf", with_options("json = true")).run("validate").exits(1).reports("the jobspec is invalid");
    project
        .write("main.tf", with_options("preserve_resources = true"))
        .run("validate")
        .exits(1)
        .reports("not supported");
    project.write("main.tf", WEB.replace("group ", "namespace = \"absent\"\ngroup "));
    project.run(APPLY).exits(1).reports("Nomad has no namespace \"absent\"");
    assert!(addresses(&project).is_empty() && nomad.get("jobs?namespace=*") == Some(json!([])));
}

#[test]
fn no_read_error_is_taken_for_a_deletion() {
    let (project, nomad) = cluster(&[WEB, TEAM, LOGIN].concat());
    project.run(APPLY).exits(0);
    let (state, provider, impostor) = (project.state(), project.read("provider.tf"), Server::start());
    let fails_at = |address: &str, cause: &str| {
        let run = project.write("provider.tf", provider.replace(&nomad.url(), address)).run(APPLY).exits(1);
        assert_eq!(project.state(), state);
        run.reports(cause)
    };
    for (status, body, cause) in
        [(404, "Not Found", "404"), (500, "No cluster leader", "leader"), (200, "{}", "not answer")]
    {
        impostor.intercept(move |_| Some(Response::new(status, body)));
        assert_eq!(fails_at(&impostor.url(), cause).stderr.matches("error: nomad_").count(), 3);
    }
    let closed = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
    fails_at(&format!("http://{closed}"), "refused");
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

/// The Go provider shared one map of headers among its plans, and a race on it ended them all.
#[test]
fn two_hundred_jobs_plan_with_their_own_headers_and_a_panic_costs_only_one() {
    let nomad = Nomad::start();
    let ((tap, requests), project) = (nomad.tap(), project(""));
    for team in ["east", "west"] {
        let provider = format!(
            r#"provider "nomad" {{
              alias   = "{team}"
              address = "http://127.0.0.1:{}"
              headers {{
                name  = "X-Team"
                value = "key-of-{team}"
              }}
              headers {{
                name  = "X-Gateway"
                value = "open-sesame"
              }}
            }}"#,
            tap.port()
        );
        let jobs = with_options(&format!("count = 100\nprovider = nomad.{team}"))
            .replacen("\"web\"", &format!("\"{team}\""), 1)
            .replace("\"web\"", &format!("\"${{replace(\"{team}-${{count.index}}\", \"west-13\", \"poisoned\")}}\""));
        project.write(format!("{team}.tf"), provider + &jobs);
    }
    project.run("plan -detailed-exitcode -parallelism=200").exits(2).prints("200 to add");
    let requests: Vec<_> = requests.try_iter().collect();
    let plans: BTreeSet<_> =
        requests.iter().map(|request| &request.path).filter(|path| path.ends_with("/plan")).collect();
    assert_eq!(plans.len(), 200);
    for request in &requests {
        let key = if request.body.contains("east-") { "key-of-east" } else { "key-of-west" };
        let custom = request.headers.iter().filter(|(name, _)| name.starts_with("x-"));
        assert_eq!(
            (request.header("x-team"), request.header("x-gateway"), custom.count()),
            (Some(key), Some("open-sesame"), 2)
        );
    }

    let source = required_path("BULKHEAD_TEST_GUESTS").join("nomad_that_panics.wasm");
    project.write("bulkhead.toml", format!("[providers.nomad]\nsource = {source:?}\nallow.net_from = [\"address\"]\n"));
    let run = project.run("plan -parallelism=200").exits(1).prints("199 to add");
    let run = run.reports("nomad_job.west[13]").reports("this build panics on the poisoned job").reports("refine");
    assert_eq!(run.stderr.matches("error: ").count(), 1, "{run}");

    let bundled = fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("providers/nomad.wasm")).unwrap();
    assert!(bundled.len() < 1_000_000 && !String::from_utf8_lossy(&bundled).contains("poisoned job"));
}
