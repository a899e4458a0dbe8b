//! Configurations that change step by step. Where real OpenTofu can judge, it takes the same steps
//! in a directory of its own, and must plan the same, call in the same order and store the same.

use std::fs;

use bulkhead_tests::{Project, Response, Server};
use serde_json::{Value as Json, json};

use crate::support::*;

const REQUIREMENTS: &str = r#"
terraform {
  required_providers {
    local   = { source = "registry.terraform.io/hashicorp/local" }
    restapi = { source = "registry.terraform.io/hashicorp/restapi" }
  }
}
"#;

/// One project and server for Bulkhead, and one for OpenTofu.
struct Twins {
    ours: (Project, Server),
    theirs: (Project, Server),
}

impl Twins {
    fn new() -> Self {
        let [ours, theirs] = [(); 2].map(|()| {
            let (project, server) = rest_project("");
            project.write("versions.tf", REQUIREMENTS).tofu("init").exits(0);
            (project, server)
        });
        Self { ours, theirs }
    }

    /// Has both tools run `command` on `main`, in which `URL` stands for the server. Returns the
    /// headlines of the plan, and the writes that the server got.
    #[track_caller]
    fn step(&self, command: &str, main: &str) -> (Vec<String>, Vec<String>) {
        for (project, server) in [&self.ours, &self.theirs] {
            project.write("main.tf", main.replace("URL", &server.url()));
        }
        let ours = (headlines(&self.ours.0.run(command).exits(0).stdout), writes(&self.ours.1));
        assert_eq!(ours, (headlines(&self.theirs.0.tofu(command).exits(0).stdout), writes(&self.theirs.1)));
        assert_eq!(outline(&self.ours.0), outline(&self.theirs.0));
        if command == APPLY {
            self.ours.0.run(PLAN).exits(0);
        }
        ours
    }

    #[track_caller]
    fn plans(&self, main: &str, expected: &[&str]) {
        assert_eq!(self.step(APPLY, main).0, expected);
    }

    #[track_caller]
    fn sends(&self, main: &str, expected: &[&str]) {
        assert_eq!(self.step(APPLY, main).1, expected);
    }
}

/// What a plan says will happen, such as `local_file.a will be created`, in words that both tools use.
fn headlines(plan: &str) -> Vec<String> {
    let headline = |line: &str| match line.split_once(" has moved to ") {
        Some((_, addr)) => format!("{addr} stays as it is"),
        None => line.split(", because").next().unwrap_or_default().replace("in-place", "in place"),
    };
    let lines = plan.lines().filter_map(|line| line.strip_prefix("  # ")).filter(|line| !line.starts_with('('));
    let mut lines: Vec<_> = lines.map(headline).collect();
    lines.sort();
    lines
}

/// The state without what the providers, rather than the engines, decide.
fn outline(project: &Project) -> Json {
    let state = project.state();
    let resources = state["resources"].as_array().into_iter().flatten().map(|resource| {
        let instances = resource["instances"].as_array().into_iter().flatten();
        let instances =
            instances.map(|it| json!([it["index_key"], it["status"], it["dependencies"], it["attributes"]["id"]]));
        json!([resource["mode"], resource["type"], resource["name"], resource["provider"], instances.collect::<Json>()])
    });
    json!([resources.collect::<Json>(), state["outputs"]])
}

/// An object at `/NAME/NAME`. A new `shape` replaces it, and a new `note` updates it.
fn object(name: &str, shape: u32, note: &str, rest: &str) -> String {
    format!(
        r#"resource "restapi_object" "{name}" {{
             path      = "/{name}"
             force_new = ["shape"]
             data      = jsonencode({{ id = "{name}", shape = "{shape}", note = "{note}" }})
             {rest}
           }}
        "#
    )
}

fn after(name: &str) -> String {
    format!("depends_on = [restapi_object.{name}]")
}

fn file(name: &str, rest: &str) -> String {
    format!("resource \"local_file\" \"{name}\" {{\n{}\n}}\n", rest.replace("; ", "\n"))
}

#[test]
fn replacements_unwind_and_rebuild_around_what_stays() {
    let twins = Twins::new();
    let chain = |[a, b, c]: [u32; 3], note: &str| {
        object("a", a, "", "") + &object("b", b, note, &after("a")) + &object("c", c, "", &after("b"))
    };
    twins.sends(&chain([1, 1, 1], ""), &["POST /a", "POST /b", "POST /c"]);
    twins.sends(&chain([2, 2, 2], ""), &["DELETE /c/c", "DELETE /b/b", "DELETE /a/a", "POST /a", "POST /b", "POST /c"]);
    twins.sends(&chain([3, 2, 3], ""), &["DELETE /c/c", "DELETE /a/a", "POST /a", "POST /c"]);
    twins.sends(&chain([4, 2, 4], "new"), &["DELETE /c/c", "DELETE /a/a", "POST /a", "PUT /b/b", "POST /c"]);
}

#[test]
fn updates_wait_for_the_deletes_on_either_side() {
    let twins = Twins::new();
    let all = object("a", 1, "", "") + &object("b", 1, "", &after("a")) + &object("c", 1, "", &after("b"));
    twins.sends(&all, &["POST /a", "POST /b", "POST /c"]);
    let without_b = object("a", 1, "new", "") + &object("c", 1, "new", &after("a"));
    twins.sends(&without_b, &["DELETE /b/b", "PUT /a/a", "PUT /c/c"]);
}

#[test]
fn a_dependency_that_is_turned_round_is_stored_without_a_write() {
    let twins = Twins::new();
    twins.sends(&(object("a", 1, "", "") + &object("b", 1, "", &after("a"))), &["POST /a", "POST /b"]);
    twins.sends(&(object("a", 1, "", &after("b")) + &object("b", 1, "", "")), &[]);
    twins.sends("", &["DELETE /a/a", "DELETE /b/b"]);
}

#[test]
fn objects_move_when_count_comes_and_goes() {
    let twins = Twins::new();
    let with =
        |repetition: &str, suffix: &str| file("f", &format!(r#"{repetition}; filename = "f{suffix}"; content = "x""#));
    let counted = |count: u32| with(&format!("count = {count}"), "${count.index}");
    twins.plans(&with("", "0"), &["local_file.f will be created"]);
    twins.plans(&counted(2), &["local_file.f[0] stays as it is", "local_file.f[1] will be created"]);
    twins.plans(&with("", "0"), &["local_file.f stays as it is", "local_file.f[1] will be destroyed"]);
    twins.plans(&with("count = 1", "new"), &["local_file.f[0] must be replaced"]);
    let keyed = with(r#"for_each = toset(["k"])"#, "${each.key}");
    twins.plans(&keyed, &[r#"local_file.f["k"] will be created"#, "local_file.f[0] will be destroyed"]);
    twins.plans(&counted(0), &[r#"local_file.f["k"] will be destroyed"#]);
}

#[test]
fn data_sources_wait_for_what_is_unknown_or_about_to_change() {
    let twins = Twins::new();
    let main = |text: &str| {
        file("a", &format!(r#"filename = "a"; content = "{text}""#))
            + &file(
                "copy",
                r#"for_each = { k = data.local_file.direct.content }; filename = "b"; content = each.value"#,
            )
            + r#"
              locals { fixed = local_file.a.filename == "a" ? "versions.tf" : "" }
              data "local_file" "direct" { filename = local_file.a.filename }
              data "local_file" "through_local" { filename = local.fixed }
              data "local_file" "unknown" { filename = data.local_file.direct.id == "" ? "" : "a" }
              output "text" { value = local_file.copy["k"].content }
            "#
    };
    let [direct, unknown] =
        ["direct", "unknown"].map(|name| format!("data.local_file.{name} will be read during apply"));
    twins.plans(
        &main("1"),
        &[&direct, &unknown, "local_file.a will be created", r#"local_file.copy["k"] will be created"#],
    );
    twins.plans(&main("1"), &[]);
    twins.plans(
        &main("2"),
        &[&direct, &unknown, "local_file.a must be replaced", r#"local_file.copy["k"] must be replaced"#],
    );
    assert_eq!(twins.ours.0.read("b"), "2");
    twins.step("destroy -auto-approve", &main("2"));
}

#[test]
fn a_tainted_object_is_replaced_and_a_new_mark_only_recorded() {
    let twins = Twins::new();
    let with = |content: &str| file("f", &format!(r#"filename = "f"; file_permission = "0600"; content = {content}"#));
    twins.plans(&with(r#""x""#), &["local_file.f will be created"]);
    twins.plans(&with(r#"sensitive("x")"#), &["local_file.f will be updated in place"]);
    twins.ours.0.tofu(PLAN).exits(0);
    twins.plans(&with(r#""x""#), &["local_file.f will be updated in place"]);
    for (project, _) in [&twins.ours, &twins.theirs] {
        project.tofu("taint local_file.f").exits(0);
    }
    twins.ours.0.run(PLAN).exits(2).prints("tainted").prints("must be replaced");
    twins.ours.0.run(APPLY).exits(0).prints("1 added, 0 changed, 1 destroyed");
    twins.ours.0.tofu(PLAN).exits(0);
}

#[test]
fn a_provider_may_be_configured_from_a_resource() {
    let (project, server) = rest_project("");
    let main = |revision: u32, objects: &str| {
        let provider = format!(
            r#"provider "restapi" {{
                 alias = "late"
                 uri   = local_file.seed.id == "" ? "" : "{}"
               }}
            "#,
            server.url()
        );
        project.write(
            "main.tf",
            provider + &file("seed", &format!(r#"filename = "s"; content = "{revision}""#)) + objects,
        );
    };
    let [a, b] = ["a", "b"].map(|name| object(name, 1, "", "provider = restapi.late"));
    main(1, &(a.clone() + &b));
    project.run(PLAN).exits(2).prints("3 to add");
    assert!(server.take_requests().is_empty());
    project.run(APPLY).exits(0);
    assert_eq!(writes(&server).len(), 2);

    main(2, &a);
    project.run(APPLY).exits(0).reports("not refreshed");
    assert_eq!(writes(&server), ["DELETE /b/b"]);

    project.write("main.tf", "").run(PLAN).exits(1).reports("no longer configured");
    main(3, &a);
    fs::remove_file(project.path("s")).unwrap();
    project.run("destroy -auto-approve").exits(0);
    assert_eq!(writes(&server), ["DELETE /a/a"]);
    assert!(addresses(&project).is_empty());
}

#[test]
fn a_delete_that_fails_keeps_what_it_needs_and_nothing_else() {
    let main = |shape: u32| {
        let pair = format!(
            r#"resource "restapi_object" "pair" {{
                 count     = 2
                 path      = "/pair"
                 force_new = ["shape"]
                 data      = jsonencode({{ id = "n${{count.index}}", shape = "{shape}" }})
               }}
            "#
        );
        pair + &object("a", shape, "", "") + &object("b", shape, "", &after("a"))
    };
    let (project, server) = rest_project(&main(1));
    project.run(APPLY).exits(0);
    server.take_requests();
    let refused = ["DELETE /b/b", "DELETE /pair/n0"];
    server.intercept(move |request| refused.contains(&&*request.line()).then(|| Response::new(403, "")));

    project.write("main.tf", main(2)).run(APPLY).exits(1).reports("restapi_object.b").reports("restapi_object.pair[0]");
    let mut sent = writes(&server);
    sent.sort();
    assert_eq!(sent, ["DELETE /b/b", "DELETE /pair/n0", "DELETE /pair/n1", "POST /pair"]);
    assert_eq!(addresses(&project).len(), 4);
    server.behave();
    project.run(APPLY).exits(0).prints("3 added, 0 changed, 3 destroyed");
}

#[test]
fn a_change_that_departs_from_the_approved_plan_is_not_made() {
    let project = project(&file("f", r#"filename = "f"; content = file("source")"#));
    let mut process = project.write("source", "approved").start("apply");
    process.wait_for("Apply these changes?");
    project.write("source", "swapped");
    process.send("yes\n");
    process.finish().exits(1).reports("no longer the one that was planned");
    assert!(!project.path("f").exists());
}

#[test]
fn a_state_that_cannot_be_saved_leaves_a_recovery_copy() {
    let (project, server) = rest_project(&(object("a", 1, "", "") + &object("b", 1, "", &after("a"))));
    let state = project.path("terraform.tfstate");
    server.intercept(move |request| {
        if request.line() == "POST /b" {
            fs::remove_file(&state).unwrap();
        }
        None
    });
    let stderr = project.run(APPLY).exits(1).stderr;
    assert!(stderr.trim_end().ends_with("errored.tfstate"), "{stderr}");
    fs::rename(project.path("errored.tfstate"), project.path("terraform.tfstate")).unwrap();
    project.run(PLAN).exits(0);
}

#[test]
fn a_chain_of_ten_thousand_locals_is_evaluated() {
    let links: String = (0..10_000).map(|n| format!("l{} = local.l{n}\n", n + 1)).collect();
    let project = project(&format!("locals {{\nl0 = \"far\"\n{links}}}\noutput \"end\" {{ value = local.l10000 }}"));
    project.run(PLAN).exits(2).prints("\"far\"");
}
