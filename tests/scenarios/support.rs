//! Projects that several scenarios start from, and snapshots of whole commands.

pub(crate) use bulkhead_tests::wait_until;
use bulkhead_tests::{Finished, Process, Project, Server, Signal, required_path};

pub(crate) const APPLY: &str = "apply -auto-approve";
pub(crate) const DESTROY: &str = "destroy -auto-approve";
pub(crate) const PLAN: &str = "plan -detailed-exitcode";

pub(crate) const ONE_FILE: &str = r#"
resource "local_file" "motd" {
  filename = "motd.txt"
  content  = "hello"
}
"#;

/// An object whose id the server chooses, so that each create makes another.
pub(crate) const UNNAMED: &str = r#"
resource "restapi_object" "it" {
  path                    = "/things"
  data                    = "{}"
  ignore_server_additions = true
}
"#;

/// A project with this `main.tf`.
pub(crate) fn project(main: &str) -> Project {
    let project = Project::new(env!("CARGO_BIN_EXE_bulkhead"));
    project.write("main.tf", main.trim_start());
    project
}

/// The same, already applied.
pub(crate) fn applied(main: &str) -> Project {
    let project = project(main);
    project.run(APPLY).exits(0);
    project
}

/// A project whose `restapi` provider talks to a new server.
pub(crate) fn rest_project(main: &str) -> (Project, Server) {
    let (project, server) = (project(main), Server::start());
    let settings = format!("  uri                  = \"{}\"\n  write_returns_object = true\n", server.url());
    project.write("provider.tf", format!("provider \"restapi\" {{\n{settings}}}\n"));
    (project, server)
}

/// A project with the provider that misbehaves on request, under these `limits`.
pub(crate) fn flaky_project(main: &str, limits: &str) -> (Project, Server) {
    let (project, server) = (project(main), Server::start());
    let source = required_path("BULKHEAD_TEST_GUESTS").join("flaky.wasm");
    let policy = format!("[providers.flaky]\nsource = {source:?}\nallow.net_from = [\"endpoint\"]\n");
    project.write("bulkhead.toml", format!("{policy}limits = {{ {limits} }}\n"));
    project.write("provider.tf", format!("provider \"flaky\" {{\n  endpoint = \"{}\"\n}}\n", server.url()));
    (project, server)
}

/// Adds the provider whose creates can be repeated with a token.
pub(crate) fn add_tickets(project: &Project, server: &Server) {
    let source = required_path("BULKHEAD_TEST_GUESTS").join("tickets.wasm");
    project
        .write("bulkhead.toml", format!("[providers.tickets]\nsource = {source:?}\nallow.net_from = [\"endpoint\"]\n"));
    project.write("tickets.tf", format!("provider \"tickets\" {{\n  endpoint = \"{}\"\n}}\n", server.url()));
}

/// Applies, and checks that nothing is then left to do. Every secret of a test has `canary` in it.
#[track_caller]
pub(crate) fn converge(project: &Project, summary: &str) {
    project.run(APPLY).exits(0).prints(summary).never_shows("canary");
    project.run(PLAN).exits(0);
}

/// Forgets an object, and checks that it is not taken over, but that importing it leaves nothing to do.
#[track_caller]
pub(crate) fn reimport(project: &Project, address: &str, id: &str) {
    project.forget_state();
    project.run(APPLY).exits(1).reports("already exists").reports(&format!("import it with the id {id:?}"));
    assert!(addresses(project).is_empty());
    project.run(&format!("import {address} {id}")).exits(0);
    project.run(PLAN).exits(0);
}

/// Ends a run with SIGKILL.
#[track_caller]
pub(crate) fn kill(mut process: Process) {
    process.signal(Signal::SIGKILL);
    let finished = process.finish();
    assert_eq!(finished.code, None, "it had ended by itself\n{finished}");
}

/// The addresses in the state.
pub(crate) fn addresses(project: &Project) -> Vec<String> {
    project.run("state list").exits(0).stdout.lines().map(str::to_owned).collect()
}

/// The requests since the last look that could change something, such as `POST /things`.
pub(crate) fn writes(server: &Server) -> Vec<String> {
    server.take_requests().iter().filter(|request| request.method != "GET").map(|request| request.line()).collect()
}

/// Compares a command's exit code, stdout and stderr with `snapshots/NAME.snap`.
#[track_caller]
pub(crate) fn snapshot(name: &str, finished: &Finished) {
    let mut settings = insta::Settings::new();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.add_filter(r"127\.0\.0\.1:\d+", "[SERVER]");
    settings.add_filter(r"/\S*/\.tmp\w+/project", "[PROJECT]");
    settings.add_filter(r" (in|after|took) (\d+ms|[\d.]+s)\b", " $1 [TIME]");
    // A busy machine can make any command slow enough to say so.
    settings.add_filter(r"(?m)^[A-Z]\w+ing for \d\w+: .*\n", "");
    settings.bind(|| insta::assert_snapshot!(name, finished));
}
