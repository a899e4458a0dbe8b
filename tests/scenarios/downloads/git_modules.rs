//! Modules from Git.

use bulkhead_tests::GitRepository;

use super::*;
use crate::support::*;

const URL: &str = "https://github.com/acme/modules.git";

/// A repository with the tag `v1`, a later commit on `main`, and the module `sub` that calls its neighbour.
fn repository_for(project: &Project) -> (GitRepository, String) {
    let repository = GitRepository::create();
    let first = repository.commit(&[
        ("main.tf", &module_saying("one")),
        ("modules/sub/main.tf", &calling_source("../inner")),
        ("modules/inner/main.tf", "output \"word\" { value = \"in ${path.module}\" }"),
        (".gitattributes", "modules export-ignore\n"),
    ]);
    repository.git("tag --annotate --message=release v1");
    repository.commit(&[("main.tf", &module_saying("two"))]);
    repository.stand_in_for(URL, project);
    (repository, first)
}

#[test]
fn each_form_of_source_gives_what_opentofu_gets_and_either_tool_keeps_the_others_files() {
    let project = fresh_project("");
    let (repository, first) = repository_for(&project);
    repository.stand_in_for("git@git.test:acme/modules.git", &project);
    repository.stand_in_for("ssh://git@git.test/acme/modules.git", &project);
    for (source, word) in [
        ("github.com/acme/modules".to_owned(), "two"),
        (format!("git::{URL}?ref=v1"), "one"),
        (format!("git::{URL}?ref={first}"), "one"),
        (format!("git::{URL}?ref={}", &first[..8]), "one"),
        ("git@git.test:acme/modules.git?ref=main".to_owned(), "two"),
        ("github.com/acme/modules//modules/sub?ref=v1".to_owned(), "in .terraform/modules/m/modules/inner"),
    ] {
        project.write("main.tf", calling_source(&source));
        project.run("plan").exits(1).reports("bulkhead init");
        project.run("init").exits(0);
        plans_word(&project, word);
        project.tofu("init").exits(0).never_shows("Downloading");
        project.tofu("plan").exits(0).prints(word);

        forget_downloads(&project);
        project.tofu("get").exits(0).prints("Downloading");
        plans_word(&project, word);
    }
}

#[test]
fn a_branch_stays_at_its_locked_commit_until_an_upgrade_succeeds() {
    let project = fresh_project(&calling_source("github.com/acme/modules?ref=main"));
    let (repository, _) = repository_for(&project);
    refuses(&project, "init -lockfile=readonly", "forbids adding it");
    project.run("init").exits(0).prints(&repository.git("rev-parse HEAD"));
    let lock = project.read("bulkhead.lock");

    repository.commit(&[("main.tf", "output \"word\" { value = var.undeclared }")]);
    forget_downloads(&project);
    // Neither a teammate's line ends nor a hook's variables may change what is downloaded.
    project.write("../home/.gitconfig", project.read("../home/.gitconfig") + "[core]\nautocrlf = true\n");
    project.run_with_env("init", &[("GIT_DIR", "/nowhere"), ("GIT_WORK_TREE", "/nowhere")]).exits(0);
    project.run("init -upgrade").exits(1).reports("undeclared");
    assert_eq!(project.read("bulkhead.lock"), lock);
    assert_eq!(project.list(".terraform/modules"), ["m", "modules.json"]);
    plans_word(&project, "two");

    repository.commit(&[("main.tf", &module_saying("three"))]);
    project.run("get").exits(0);
    plans_word(&project, "two");
    project.run("get -update").exits(0);
    plans_word(&project, "three");

    drop(repository);
    for (name, text) in [("main.tf", module_saying("edited")), ("extra.txt", String::new())] {
        project.write(format!(".terraform/modules/m/{name}"), text);
        project.run("plan").exits(1).reports("are not those that bulkhead.lock records");
        project.run("init").exits(0).never_shows("Downloading");
        plans_word(&project, "three");
    }
    project.write("main.tf", "").run("init").exits(0);
    assert!(!project.read("bulkhead.lock").contains("modules"));
}

#[test]
fn nested_modules_are_locked_and_blocks_of_one_source_share_a_download() {
    let project = fresh_project(&calling_source("git::https://git.test/outer"));
    let (_inner, _) = repository_for(&project);
    let outer = GitRepository::create();
    outer.stand_in_for("https://git.test/outer", &project);
    let second_call = "module \"n\" { source = \"github.com/acme/modules//modules/sub\" }";
    outer.commit(&[("main.tf", &calling_source("github.com/acme/modules")), ("n.tf", second_call)]);
    let init = project.run("init").exits(0).prints("Module m.m ").prints("Module m.n ");
    assert_eq!(init.stderr.matches("Downloading").count(), 2, "{init}");
    plans_word(&project, "two");

    outer.commit(&[("n.tf", "module \"n\" { source = \"git::https://git.test/outer\" }")]);
    project.run("init -upgrade").exits(1).reports("this module calls itself");
    outer.commit(&[("n.tf", "module \"n\" { source = \"../m.m\" }")]);
    project.run("init -upgrade").exits(1).reports("leads out of the downloaded module's own files");
}

#[test]
fn no_source_becomes_an_option_of_git_and_no_password_is_shown_or_locked() {
    let project = fresh_project("");
    let (repository, _) = repository_for(&project);
    let marker = project.path("../marker");
    let touch = format!("touch {}", marker.display());
    for (source, cause) in [
        (format!("git::--upload-pack={touch}"), "not the URL of a Git repository"),
        (format!("git::ext::{touch}"), "not the URL of a Git repository"),
        (format!("git::{URL}?ref=--upload-pack={touch}"), "not the name of a branch"),
        (format!("git::{URL}?ref=v9"), "couldn't find remote ref v9"),
        (format!("git::{URL}//../x"), "cannot have `..`"),
        (format!("git::{URL}//missing"), "no directory \"missing\""),
        ("git::https://ada:canary@git.test/missing".to_owned(), "Git cannot get https://git.test/missing"),
        ("modules/queue".to_owned(), "a local module's `source` starts with `./`"),
    ] {
        refuses(project.write("main.tf", calling_source(&source)), "init", cause);
    }
    assert!(!marker.exists());
    refuses(
        project.write("main.tf", calling(&format!("source = \"git::{URL}\"\nversion = \"1.0\""))),
        "init",
        "?ref=TAG",
    );

    repository.stand_in_for("https://ada:canary@git.test/private", &project);
    project.write("main.tf", calling_source("git::https://ada:canary@git.test/private"));
    project.run("init").exits(0).never_shows("canary");
    assert!(!project.read("bulkhead.lock").contains("canary"));
    converge(&project, "two");
}

#[test]
fn under_an_operators_policy_only_listed_sources_are_fetched_and_only_into_the_project() {
    let project = fresh_project(&calling_source("github.com/acme/modules"));
    let (_repository, _) = repository_for(&project);
    let init = format!("init {OPERATOR}");
    project.write("bulkhead.toml", "[modules]\nallow = ['**']\n");
    refuses(project.write("../operator.toml", ""), &init, "allow = [\"github.com/acme/modules\"]");
    refuses(
        project.write("../operator.toml", "[modules]\nallow = ['github.com/acm/*']"),
        &init,
        "does not allow modules",
    );

    project.write("../operator.toml", "[modules]\nallow = ['github.com/acme/*']").write("../outside/m/kept", "");
    std::os::unix::fs::symlink("../../outside", project.path(".terraform/modules")).unwrap();
    project.run(&init).exits(1).reports("the policy does not allow");
    assert_eq!(project.list("../outside/m"), ["kept"]);

    fs::remove_file(project.path(".terraform/modules")).unwrap();
    project.run(&init).exits(0);
    project.run(&format!("plan {OPERATOR}")).exits(0).prints("two");
}

#[test]
fn a_link_never_makes_init_replace_a_folder_of_the_project() {
    let project = fresh_project(&calling_source("github.com/acme/modules"));
    let (_repository, _) = repository_for(&project);
    project.write("../operator.toml", "[modules]\nallow = ['**']").write("m/kept", "").write("modules/m/kept", "");
    std::os::unix::fs::symlink(".", project.path(".terraform")).unwrap();
    project.run(&format!("init {OPERATOR}")).exits(1).reports("symbolic link");

    fs::remove_file(project.path(".terraform")).unwrap();
    std::os::unix::fs::symlink("..", project.write(".terraform/.keep", "").path(".terraform/modules")).unwrap();
    project.run("init").exits(1).reports("is a symbolic link");
    assert_eq!([project.list("m"), project.list("modules/m")], [["kept"], ["kept"]]);
}

#[test]
fn a_lock_file_cannot_lead_elsewhere_than_the_source_says_and_without_one_nothing_loads() {
    let project = fresh_project(&calling_source("github.com/acme/modules"));
    let (repository, first) = repository_for(&project);
    project.write("../operator.toml", "[modules]\nallow = ['**']").run("init").exits(0);
    let second = repository.git("rev-parse HEAD");
    let pinned_source = format!("github.com/acme/modules?ref={first}");
    let other_commit = project.read("bulkhead.lock").replace("github.com/acme/modules", &pinned_source);
    let init = format!("init -lockfile=readonly {OPERATOR}");

    project.write("main.tf", calling_source(&pinned_source));
    refuses(project.write("bulkhead.lock", &other_commit), &init, "another commit or directory");
    let other_files = other_commit.replace(&second, &first);
    refuses(project.write("bulkhead.lock", &other_files), &init, "have changed since they were locked");
    refuses(
        project.write("bulkhead.lock", other_files + "directory = 'modules/sub'"),
        &init,
        "another commit or directory",
    );

    project.write("main.tf", calling_source("github.com/acme/modules"));
    fs::remove_file(project.path("bulkhead.lock")).unwrap();
    project.run("plan").exits(1).reports("is not installed");
}

#[test]
fn opentofu_keeps_a_locked_module_that_a_local_one_calls() {
    let project = fresh_project(&calling_source("./local/"));
    let (repository, _) = repository_for(&project);
    project.write("local/main.tf", calling_source("github.com/acme/modules?ref=main")).run("init").exits(0);
    repository.commit(&[("main.tf", &module_saying("three"))]);
    project.tofu("plan").exits(0).prints("two");
    project.tofu("init").exits(0).never_shows("Downloading");
    plans_word(&project, "two");
}

#[test]
fn a_small_repository_of_huge_files_is_refused_before_they_are_written() {
    let project = fresh_project(&calling_source("github.com/acme/modules"));
    let (repository, _) = repository_for(&project);
    repository.commit(&[("zeros", &"0".repeat(4 << 20))]);
    refuses(
        project.write("bulkhead.toml", "[limits]\nmodule = '64KiB'"),
        "init",
        "the size of the files is over the limit",
    );
}
