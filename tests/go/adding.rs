//! `plugin add`, and the `init` of a teammate who has only its lock file.

use std::process::Command;
use std::{env, fs};

use bulkhead_tests::{Finished, GitRepository, Project, Server, required_path};

use crate::support::*;

const URL: &str = "https://github.com/acme/terraform-provider-things";

/// A new project that requires the provider, in a home of its own.
fn new_project(repository: &GitRepository) -> Project {
    let project = Project::new(BULKHEAD).with_own_downloads();
    let requirement = "things = { source = \"Acme/things\", version = \"~> 1.0\" }";
    project
        .write("main.tf", format!("terraform {{\n  required_providers {{\n    {requirement}\n  }}\n}}\n{ONE_THING}"));
    repository.stand_in_for(URL, &project);
    project
}

/// Runs a command that may build. It has the caller's settings for Go, which say where that gets its modules.
fn run_with_go(project: &Project, arguments: &str) -> Finished {
    let _turn = BUILD_TURN.lock();
    let mut command = project.command_under(&["timeout", "--signal=KILL", "1500"], arguments);
    let is_for_go =
        |name: &str| name.starts_with("GO") || name.starts_with("SSL_") || name.to_lowercase().ends_with("_proxy");
    command.envs(env::vars().filter(|(name, _)| is_for_go(name)));
    run_to_end(command.env("PATH", format!("{}:/usr/bin:/bin", required_path("BULKHEAD_TEST_GO").display())))
}

#[test]
fn add_its_grants_and_apply_are_all_that_it_takes_and_a_teammate_gets_the_same_bytes() {
    // The other builds come first, so that this one finds its dependencies in Go's cache.
    let _built = KINDS.map(Kind::component);
    let repository = GitRepository::create();
    run_to_end(Command::new("cp").arg("-r").arg(sources().join(".")).arg(repository.path())).exits(0);
    for other_program in ["cmd/framework", "cmd/mux"] {
        fs::remove_dir_all(repository.path().join(other_program)).unwrap();
    }
    let marker = repository.path().join("ran");
    let commit =
        repository.commit(&[("cmd/sdk/generate.go", &format!("package main\n\n//go:generate touch {marker:?}\n"))]);
    repository.git("tag v1.0.0");
    repository.git("tag --annotate --message=release v1.4.0");
    repository.commit(&[("cmd/sdk/main.go", "broken")]);
    repository.git("tag v2.0.0");

    let (project, server) = (new_project(&repository), Server::start());
    project.write("provider.tf", format!("provider \"things\" {{\n  endpoint = {:?}\n}}\n", server.url()));
    project.write("bulkhead.toml", "# Ours\r\n[providers.local] # bundled");
    project.run("plan").exits(1).reports("run `bulkhead plugin add acme/things`");
    run_with_go(&project, "plugin add acme/things").exits(0).prints("Added things 1.4.0");
    let policy =
        format!("# Ours\r\n[providers.local] # bundled\r\n\r\n[providers.things]\r\nsource = \"git::{URL}\"\r\n");
    assert_eq!(project.read("bulkhead.toml"), policy);
    let lock = project.read("bulkhead.lock");
    assert!(lock.contains(&commit) && lock.contains("go = \"go1.") && !marker.exists(), "{lock}");

    project.run(APPLY).exits(1).reports("[providers.things]");
    project.write("bulkhead.toml", format!("{policy}allow.net_from = [\"endpoint\"]\n"));
    project.run(APPLY).exits(0).prints("1 added");
    project.run("init").exits(0).never_shows("Compiling");

    let teammate = new_project(&repository);
    teammate.write("provider.tf", project.read("provider.tf")).write("bulkhead.toml", &policy);
    for (locked, other, named) in
        [("go = \"go1.", "go = \"go0.", "with Go \"go0."), ("runtime = \"", "runtime = \"0", "Go runtime \"0")]
    {
        teammate.write("bulkhead.lock", lock.replace(locked, other));
        run_with_go(&teammate, "init").exits(1).reports(named).reports("init -upgrade").never_shows("Compiling");
    }
    run_with_go(&teammate, "init -upgrade").exits(0);
    assert_eq!(teammate.read("bulkhead.lock"), lock);
    fs::remove_dir_all(teammate.downloads()).unwrap();
    run_with_go(&teammate, "init -lockfile=readonly").exits(0).reports("Compiling").prints("things 1.4.0");

    fs::remove_dir_all(teammate.downloads()).unwrap();
    repository.git("tag --force v1.4.0");
    run_with_go(&teammate, "init").exits(1).reports("has moved since it was locked");
}

#[test]
fn an_add_that_fails_changes_no_file() {
    let repository = GitRepository::create();
    repository.commit(&[]);
    let project = new_project(&repository);
    repository.stand_in_for("git@git.test:fork", &project);
    let fails = |arguments: &str, cause: &str| {
        project.run(&format!("plugin add {arguments}")).exits(1).reports(cause).never_shows("canary");
        assert_eq!(project.list(""), ["main.tf"]);
    };
    fails("things", "NAMESPACE/TYPE");
    fails("example.com/acme/things", "give the repository's URL");
    fails("acme/things https://ada:canary@git.test/fork", "the URL has a login");
    fails("acme/things", "has no tag that is a version");
    repository.git("tag v2.0.0");
    fails("acme/things", "has no version that meets \"~> 1.0\"");
    repository.git("tag v1.0.0");
    fails("acme/things git@git.test:fork", "it has no go.mod");
}
