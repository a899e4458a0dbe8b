//! What `docs/concepts/safety.md` promises, where Nomad has its own way to break it.

use super::*;

#[test]
fn what_changed_after_the_plan_is_not_deleted() {
    let (project, nomad) = cluster(&[WEB, LOGIN].concat());
    project.run(APPLY).exits(0);
    project.write("main.tf", "output \"a\" { value = 1 }\n");
    let refused = apply_after(&project, || {
        set_count(&nomad, 5);
        nomad.call("PUT", "var/app/login", &json!({ "Items": { "password": "rotated" } }));
    });
    refused.exits(1).prints("0 destroyed").reports("changed");
    assert_eq!(nomad.get("job/web").unwrap()["Stop"], false);
    assert_eq!(nomad.get("var/app/login").unwrap()["Items"]["password"], "rotated");

    project.run(APPLY).exits(0).prints("2 destroyed").never_shows("-canary");
}

#[test]
fn a_finished_job_that_nomad_has_collected_runs_again_only_on_request() {
    // With no client nothing can run, but a job with no instances is finished too.
    let batch = WEB.replace("group \"app\"", "type = \"batch\"\ngroup \"app\"").replace("count = 2", "count = 0");
    let (project, nomad) = cluster(&batch);
    project.run(APPLY).exits(0);
    wait_until("the job to end", || nomad.get("job/web").is_some_and(|job| job["Status"] == "dead"));
    project.run(APPLY).exits(0);
    wait_until("the job to be collected", || {
        nomad.send("PUT", "system/gc", "");
        nomad.get("job/web").is_none()
    });

    project.run(APPLY).exits(0).prints("0 added");
    assert_eq!(nomad.get("job/web"), None);
    project.run("apply -auto-approve -replace=nomad_job.web").exits(0).prints("1 added");
}

#[test]
fn a_saved_plan_shows_what_nomad_will_change() {
    let (project, nomad) = cluster(WEB);
    project.run(APPLY).exits(0);
    set_count(&nomad, 77);
    project.run("plan -out=saved").exits(0);
    for command in ["show saved", "show -json saved"] {
        let shown = project.run(command).exits(0).to_string();
        assert!(shown.contains("Nomad will make these changes to the job") && shown.contains("77"), "{shown}");
    }
}
