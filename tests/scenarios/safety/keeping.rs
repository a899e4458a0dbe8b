//! An object that is being kept is not deleted.

use super::*;

#[test]
fn an_object_that_another_resource_imports_is_only_forgotten() {
    let (project, server) = applied_on_server(&named("old", "a", ""));
    let import = "import {\n  to = restapi_object.new\n  id = \"/things/a\"\n}\n";
    let alias = project.read("provider.tf").replace('}', "alias = \"patient\"\ntimeout = 30\n}");
    project
        .write("main.tf", named("new", "a", "provider = restapi.patient") + import + &alias)
        .run(APPLY)
        .exits(0)
        .prints("0 destroyed");
    assert_eq!((addresses(&project), ids(&server)), (vec!["restapi_object.new".into()], vec!["a".into()]));

    project.run(DESTROY).exits(0);
    assert!(ids(&server).is_empty());
}

#[test]
fn an_object_that_two_resources_have_is_not_replaced() {
    let (project, server) = applied_on_server(&named("one", "a", ""));
    project.write("two.tf", named("two", "a", "")).run("import restapi_object.two /things/a").exits(0);
    let refused = project.run("apply -auto-approve -replace=restapi_object.one").exits(1);
    refused.reports("replacing it would delete the object that restapi_object.two also manages");
    assert_eq!(writes(&server), [""; 0]);
}

#[test]
fn a_file_that_its_successor_has_overwritten_stays() {
    let project = applied(&ONE_FILE.replace("}", "lifecycle { create_before_destroy = true }\n}"));
    converge(project.edit("main.tf", "hello", "goodbye").edit("main.tf", "motd.txt", "./motd.txt"), "1 added");
    assert_eq!(project.read("motd.txt"), "goodbye");

    converge(project.edit("main.tf", "./motd.txt", "${path.cwd}/motd.txt"), "1 added");
    assert_eq!(project.read("motd.txt"), "goodbye");

    converge(project.edit("main.tf", "${path.cwd}/motd.txt", "other.txt"), "1 added");
    assert!(!project.path("motd.txt").exists());
}

#[test]
fn a_file_that_passes_to_a_renamed_block_stays() {
    let project = applied(ONE_FILE);
    converge(project.edit("main.tf", "\"motd\"", "\"greeting\""), "1 added");
    assert_eq!(project.read("motd.txt"), "hello");
}

#[test]
fn a_target_spares_what_an_untargeted_resource_depends_on() {
    let user = "resource \"terraform_data\" \"user\" { input = terraform_data.base.id }\n";
    let project = applied(&format!("resource \"terraform_data\" \"base\" {{}}\n{user}"));
    let replace = project.run("apply -auto-approve -replace=terraform_data.base -target=terraform_data.base");
    replace.exits(1).reports("would delete the object that terraform_data.user still refers to");

    project.write("main.tf", "output \"a\" { value = 1 }\n");
    let spared = project.run("apply -auto-approve -target=terraform_data.base").exits(0);
    spared.reports("it is not deleted, because terraform_data.user depends on it and is not targeted");
    assert_eq!(addresses(&project).len(), 2);
    project.run("apply -auto-approve -target=terraform_data.base -target=terraform_data.user").exits(0);
    assert!(addresses(&project).is_empty());
}

#[test]
fn a_replacement_whose_name_is_taken_keeps_the_old_object() {
    let (project, server) = applied_on_server(&named("it", "a", ""));
    server.put("/things/b", json!({ "id": "b", "owner": "another team" }));
    let awaited = named("it", "b", "depends_on = [terraform_data.new]") + "resource \"terraform_data\" \"new\" {}\n";
    let refused = project.write("main.tf", awaited).run(APPLY).exits(1);
    refused.reports("an object with the id \"b\" already exists").reports("so the old one is kept");
    assert_eq!(writes(&server), [""; 0]);

    converge(project.write("main.tf", named("it", "c", "")), "1 added, 0 changed, 1 destroyed");
    assert_eq!(ids(&server), ["b", "c"]);
}

#[test]
fn a_replacement_whose_path_is_denied_keeps_the_old_file() {
    let project = applied(ONE_FILE);
    project.edit("main.tf", "motd.txt", "../outside.txt").run(APPLY).exits(1).reports("so the old one is kept");
    assert_eq!(project.read("motd.txt"), "hello");
}

#[test]
fn skip_destroy_in_a_stored_state_is_honoured() {
    let (project, server) = applied_on_server(&named("it", "a", ""));
    let mut state = project.state();
    state["resources"][0]["instances"][0]["skip_destroy"] = json!(true);
    project.write("terraform.tfstate", state.to_string());

    project.run("apply -auto-approve -replace=restapi_object.it").exits(1).reports("the state says `skip_destroy`");
    project.run(DESTROY).exits(0);
    assert_eq!((addresses(&project).len(), writes(&server).len()), (0, 0));
}

#[test]
fn a_file_that_changed_after_the_plan_is_not_deleted() {
    let project = applied(ONE_FILE);
    project.run("plan -destroy -out=saved").exits(0);
    project.write("motd.txt", "edited").run("apply saved").exits(1).reports("was changed after it was last read");
    assert_eq!(project.read("motd.txt"), "edited");
}

#[test]
fn a_misspelt_moved_block_does_not_cost_the_object() {
    let (project, server) = applied_on_server(&named("database", "a", ""));
    let moved = "moved {\n  from = restapi_object.databse\n  to = restapi_object.primary\n}\n";
    let refused = project.write("main.tf", named("primary", "a", "") + moved).run(APPLY).exits(1);
    refused.reports("a `moved` block says restapi_object.databse and not restapi_object.database");

    converge(project.edit("main.tf", "databse", "database"), "0 added");
    assert_eq!(writes(&server), [""; 0]);
}

#[test]
fn a_misspelt_module_does_not_cost_its_objects() {
    let project = project("module \"store\" { source = \"./store\" }\n");
    project.write("store/main.tf", ONE_FILE).run(APPLY).exits(0);
    let removed = "removed {\n  from = module.stroe\n  lifecycle { destroy = false }\n}\n";
    project.write("main.tf", removed).run(APPLY).exits(1).reports("says module.stroe and not module.store");
    project.edit("main.tf", "stroe", "store").run(APPLY).exits(0);
    assert_eq!(project.read("motd.txt"), "hello");
}

#[test]
fn a_removed_block_for_one_object_does_not_save_another_with_a_like_name() {
    let (project, server) = applied_on_server(&(named("cache", "a", "") + &named("caches", "b", "")));
    let removed = "removed {\n  from = restapi_object.cache\n  lifecycle { destroy = false }\n}\n";
    project.write("main.tf", removed).run(APPLY).exits(0);
    assert_eq!(ids(&server), ["a"]);
}

#[test]
fn a_mistyped_collection_does_not_cost_the_object() {
    let (project, server) = applied_on_server(UNNAMED);
    server.put("/others/theirs", json!({ "id": "theirs" }));
    project.edit("main.tf", "/things", "/thnigs").run(APPLY).exits(1).reports("there may be no such collection");
    assert_eq!(writes(&server), [""; 0]);
    converge(project.edit("main.tf", "/thnigs", "/others"), "1 added, 0 changed, 1 destroyed");
}

#[test]
fn a_file_can_make_way_for_a_directory_of_its_name() {
    let project = applied(ONE_FILE);
    converge(project.edit("main.tf", "motd.txt", "motd.txt/today"), "1 added, 0 changed, 1 destroyed");
}
