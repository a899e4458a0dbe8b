//! Workspaces, moving them to another backend, and reading a state with no lock.

use super::*;

pub(crate) fn workspaces_are_shared_with_opentofu_and_a_typo_creates_nothing(fresh: Fresh) {
    let site = fresh();
    let project = &site.project;
    if !site.place.has_workspaces() {
        project.run("workspace list").exits(0).prints("* default\n");
        project.run("workspace new staging").exits(1).reports("has no workspaces");
        return;
    }
    project.run("workspace new staging").exits(0);
    project.run(APPLY).exits(0).never_shows("no state yet");
    project.run("workspace new staging").exits(1).reports("already exists");
    site.server.take_requests();
    for arguments in [APPLY, "output", "state list"] {
        let typo = project.run_with_env(arguments, &[("TF_WORKSPACE", "stagnig")]).exits(1);
        typo.reports("did you mean `staging`?").reports("bulkhead workspace new stagnig");
    }
    project.run("workspace select stagnig").exits(1).reports("there is no workspace");
    project.run_with_env("workspace select default", &[("TF_WORKSPACE", "staging")]).exits(1).reports("TF_WORKSPACE");
    site.assert_no_request();

    // OpenTofu needs no provider for its part, so it gets a directory with only the backend.
    let theirs = crate::support::project("").kept_in(&*site.place);
    theirs.tofu("init -input=false").exits(0);
    theirs.tofu("workspace new theirs").exits(0);
    project.run("workspace select -or-create theirs").exits(0).prints("Switched");
    let lists_agree =
        || assert_eq!(project.run("workspace list").exits(0).stdout, theirs.tofu("workspace list").stdout);
    lists_agree();
    assert_eq!(project.run("workspace show").exits(0).stdout, "theirs\n");

    project.run("workspace delete theirs").exits(1).reports("is the selected workspace");
    project.run("workspace delete default").exits(1).reports("cannot be deleted");
    project.run("workspace delete staging").exits(1).reports("still has restapi_object");
    project.run("workspace delete -force staging").exits(0);
    lists_agree();
    project.run("workspace list").never_shows("staging");
    project.run("workspace select -or-create staging").exits(0).prints("Created");
    assert!(addresses(project).is_empty());
}

pub(crate) fn every_workspace_moves_to_the_backend_and_back(fresh: Fresh) {
    let site = fresh();
    let project = &site.project;
    let block = project.read("backend.tf");
    project.write("backend.tf", "").run(APPLY).exits(0);
    let mut workspaces = vec!["default"];
    if site.place.has_workspaces() {
        project.run("workspace new empty").exits(0);
        project.run("workspace new copy").exits(0);
        project.run("state push terraform.tfstate").exits(0);
        project.run("workspace select default").exits(0);
        workspaces.push("copy");
    }
    let plans_empty = || {
        for workspace in &workspaces {
            project.run_with_env(PLAN, &[("TF_WORKSPACE", workspace)]).exits(0);
        }
    };

    project.write("backend.tf", &block);
    project.run("init -migrate-state").exits(1).reports("-force-copy").prints("terraform.tfstate will be copied to");
    project.run("plan").exits(1);
    let local_state = project.state();
    project.run("init -migrate-state -force-copy").exits(0).prints("Copied");
    assert_eq!(site.state()["lineage"], local_state["lineage"]);
    plans_empty();

    // A state that is in the way is never overwritten.
    let other_block =
        "terraform {\n  backend \"local\" {\n    path = \"back\"\n    workspace_dir = \"back.d\"\n  }\n}\n";
    let in_the_way = local_state.to_string().replace("restapi_object", "restapi_other");
    project.write("backend.tf", other_block).write("back", in_the_way);
    project.run("init -force-copy").exits(1).reports("has another state");
    project.run("plan").exits(1).reports("init -migrate-state");
    std::fs::remove_file(project.path("back")).expect("a file");
    project.run("init -force-copy").exits(0);
    plans_empty();
    assert_eq!(project.list("back.d").len(), if site.place.has_workspaces() { 2 } else { 0 });
    site.assert_unlocked();
}

pub(crate) fn a_plan_with_no_lock_runs_beside_an_apply_and_writes_nothing(fresh: Fresh) {
    let site = fresh();
    site.project.run("init").exits(0);
    let mut holder = site.at_the_prompt();
    let reader = site.elsewhere();
    let observe = || (reader.list(""), site.place.stored());
    let before = observe();
    reader.run("plan -lock=false -detailed-exitcode").exits(2);
    assert_eq!(observe(), before);
    assert!(site.place.is_locked());

    holder.send("yes\n");
    holder.finish().exits(0);
    let before = observe();
    reader.run("plan -lock=false -detailed-exitcode").exits(0);
    assert_eq!(observe(), before);
    reader.run("plan -lock=false -destroy -out=saved").exits(0);
    reader.run("apply saved").exits(0).prints("destroyed");
}

pub(crate) fn another_project_reads_the_outputs_with_no_lock(fresh: Fresh) {
    let site = fresh();
    let block = site.place.block();
    let (header, settings) = block.split_once('{').expect("a block");
    let kind = header.trim().trim_start_matches("backend ");
    let reader = project(&format!(
        "data \"terraform_remote_state\" \"other\" {{\nbackend = {kind}\nconfig = {{{settings}\n}}\n\
         output \"all\" {{ value = data.terraform_remote_state.other.outputs.word }}"
    ));
    let reader = site.place.variables().iter().fold(reader, |reader, (name, value)| reader.with_variable(name, value));
    site.project.write("word.tf", "output \"word\" { value = \"hello\" }").run("init").exits(0);
    reader.run("plan").exits(1).reports("there is no state in");

    site.project.run(APPLY).exits(0);
    site.project.edit("word.tf", "hello", "goodbye");
    let _holder = site.at_the_prompt();
    reader.run(APPLY).exits(0).prints("all = \"hello\"");
}
