//! `nomad_job`: its life, its plans and its waits.

use bulkhead_tests::Response;

use super::*;

#[test]
fn a_job_is_created_updated_repaired_imported_and_stopped() {
    // Nomad's diff calls a new scaling policy edited, though nothing in it is.
    let (project, nomad) = cluster(&WEB.replace("count = 2", "count = 2\nscaling { max = 9 }"));
    converge(&project, "1 added");
    assert_eq!(app(&nomad)["Count"], 2);
    let stored = &project.state()["resources"][0]["instances"][0]["attributes"];
    assert_eq!(stored["task_groups"][0]["update_strategy"][0]["healthy_deadline"], "5m0s");

    // Neither what only the server sets nor another spelling is a change.
    nomad.call("PUT", "job/web/stable", &json!({ "JobID": "web", "JobVersion": 0, "Stable": true }));
    project.edit("main.tf", "count = 2", "count = 1 + 1").run(PLAN).exits(0);

    // Nor is an option that only the provider reads any reason to register the job again.
    let evaluations = || nomad.get("job/web/evaluations").unwrap().as_array().unwrap().len();
    let before = evaluations();
    project.edit("main.tf", "  EOT", "  EOT\npurge_on_destroy = false").run(APPLY).exits(0).prints("1 changed");
    assert_eq!(evaluations(), before);
    project.edit("main.tf", "purge_on_destroy = false", "");

    project.edit("main.tf", "web:1", "web:2");
    let plan = project.run(PLAN).exits(2).reports(r#"~ group app > task main > Config > image: "web:1" -> "web:2""#);
    plan.reports("! group app > task main will be restarted").never_shows("Count");
    converge(&project, "1 changed");
    assert_eq!(app(&nomad)["Tasks"][0]["Config"]["image"], "web:2");

    set_count(&nomad, 5);
    let apply = project.run(APPLY).exits(0).prints("1 changed");
    assert_eq!(apply.stderr.matches("~ group app > Count: 5 -> 2").count(), 1, "{apply}");
    project.run(PLAN).exits(0);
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

    // Nomad reads keys in any case, so this job must not end up in the default namespace.
    project.edit("main.tf", "Type ", "namespace = \"absent\"\ntype ");
    project.run(APPLY).exits(1).reports("Nomad has no namespace \"absent\"");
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

    sensitive_values_never_show(&nomad);
}

/// Part of the test above, whose server it shares.
fn sensitive_values_never_show(nomad: &Nomad) {
    let vars = r#"hcl2 {
      vars = { word = sensitive("first-canary"), size = sensitive(731) }
    }"#;
    let job = "variable \"word\" {}\nvariable \"size\" {}\njob \"hush\" {\ndatacenters = [var.word]";
    let group = "count = var.size\nmeta { word = var.word }\nservice { name = \"fine\" }";
    let main = with_options(vars).replace("job \"web\" {", job).replace("count = 2", group);
    let project = project_at(&nomad.url(), &format!("{main}output \"id\" {{ value = nomad_job.web.id }}\n"));
    let run = |arguments, code| project.run(arguments).exits(code).never_shows("canary").never_shows("CANARY");
    // An id that holds nothing sensitive can still be an output.
    run(APPLY, 0).prints("id = \"hush\"");

    project.edit("main.tf", "first", "second").edit("main.tf", "(731)", "(732)");
    run(PLAN, 2).reports("~ group app > Count\n").never_shows("-> 732").never_shows("= 731");

    // Nomad's complaint quotes a value that the host could not recognise.
    project.edit("main.tf", "\"fine\"", "\"_$${upper(var.word)}\"");
    run(PLAN, 1).reports("the jobspec is invalid").reports("Service name must be valid");

    project
        .write("main.tf", main.replace("\"hush\"", "\"named\"").replace("datacenters = [var.word]", "id = var.word"));
    run(APPLY, 0).prints("1 added");
    run("show", 0);

    let whole = WEB.replace("<<-EOT", "sensitive(<<-EOT").replace("  EOT\n", "  EOT\n)\n");
    project.write("main.tf", whole.replace("count = 2", "count = some_canary(2)"));
    run(PLAN, 1).reports("Call to unknown function");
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
    project.forget_locations().edit("provider.tf", &nomad.url(), &relay.url());
    let mut elections = 1..=2;
    relay.intercept(move |request| {
        let is_deployment = request.path.starts_with("/v1/deployment/");
        // An election on the way must not end the wait.
        if is_deployment && elections.next().is_some() {
            return Some(Response::new(500, "No cluster leader"));
        }
        let (status, body) = nomad.send(&request.method, request.path.strip_prefix("/v1/")?, &request.body);
        Some(Response::new(status, if is_deployment { body.replace("\"running\"", "\"successful\"") } else { body }))
    });
    converge(project.edit("main.tf", "count = 0", "count = 1"), "1 changed");
    assert_eq!(project.state()["resources"][0]["instances"][0]["attributes"]["deployment_status"], "successful");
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
