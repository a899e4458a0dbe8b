//! Network mirrors and OCI mirrors, as real OpenTofu and Terraform install from them.

use bulkhead_tests::{Authority, Finished, Process, Response, Server, Tool};

use super::*;
use crate::support::*;

/// A project for the tools that pins `flaky` 1.2.3 from `registry`. Its policy lists nothing else, which saves time.
fn pinned_project(registry: &Registry) -> Project {
    registry.publish("acme/flaky:1.2.3", &component(b'a'));
    registry.publish("acme/flaky:2.0.0", &component(b'b'));
    let project = client_of(registry, "");
    project.write("versions.tf", requiring("bulkhead.local/wasm/flaky", "1.2.3"));
    project.write("../operator.toml", project.read("bulkhead.toml"));
    project
}

fn mirror(project: &Project, arguments: &str) -> Finished {
    Process::start(&mut project.mirror_command(&format!("mirror {OPERATOR} {arguments}"))).finish()
}

/// Applies with the `printed` settings, as a teammate who has the lock file but has never run `bulkhead init`.
fn installs_and_applies(project: &Project, tool: Tool, printed: &str) {
    // With no `direct`, a mistake here cannot send a tool to a public registry.
    project.write("../printed.tfrc", format!("{}}}\n", &printed[..printed.find("  direct").unwrap()]));
    forget_downloads(project);
    let run = |arguments: &str| {
        let mut command = project.tool_command(tool, arguments);
        Process::start(command.env("TF_CLI_CONFIG_FILE", project.path("../printed.tfrc"))).finish().exits(0)
    };
    run("init").prints("bulkhead.local/wasm/flaky v1.2.3 (verified checksum)");
    run(APPLY).prints("1 added");
    run(DESTROY);
    fs::remove_dir_all(project.path(".terraform")).unwrap();
}

#[test]
fn both_tools_install_an_exact_version_from_a_network_mirror() {
    let registry = Registry::start();
    let project = pinned_project(&registry);
    let authority = Authority::generate();
    let server = Server::start_with_tls(authority.server("127.0.0.1"));
    fs::write(registry.path("ca.pem"), fs::read_to_string(registry.path("ca.pem")).unwrap() + &authority.pem())
        .unwrap();
    let root = project.path("../site");
    server.intercept(move |request| {
        let file = fs::read(root.join(request.path.trim_start_matches("/mirror/"))).ok()?;
        Some(Response::bytes(file).header("content-type", "application/json"))
    });

    let arguments = format!("../site -network={}/mirror", server.url());
    let printed = mirror(&project, &arguments).exits(0).reports("Packaged bulkhead.local/wasm/flaky 1.2.3\n").stdout;
    for tool in [Tool::OpenTofu, Tool::Terraform] {
        installs_and_applies(&project, tool, &printed);
    }

    let archive = project.list("../site/bulkhead.local/wasm/flaky").pop().unwrap();
    project.write(format!("../site/bulkhead.local/wasm/flaky/{archive}"), "from another build");
    mirror(&project, &arguments).exits(1).reports("already has flaky 1.2.3, with other bytes");
    mirror(&project, &format!("{arguments} -replace")).exits(0).reports("Replaced");
}

#[test]
fn opentofu_installs_from_an_oci_mirror() {
    let registry = Registry::start();
    let project = pinned_project(&registry);
    let destination = format!("oci://{}/mirror", registry.host());
    project.write("unsupported.tf", "action \"a\" \"b\" {}");
    mirror(&project, &destination).exits(1).reports("nothing says which version of \"flaky\" to package");
    fs::remove_file(project.path("unsupported.tf")).unwrap();
    let printed = mirror(&project, &destination).exits(0).reports("Packaged").stdout;
    mirror(&project, &destination).exits(0).reports("Kept");
    installs_and_applies(&project, Tool::OpenTofu, &printed);

    // Under an operator's policy, the lock file alone does not vouch for the package.
    let tofu = |arguments: &str| {
        let mut command = project.tool_command(Tool::OpenTofu, arguments);
        command.env("TF_CLI_CONFIG_FILE", project.path("../printed.tfrc"));
        Process::start(command.env("BULKHEAD_POLICY", project.path("../operator.toml"))).finish()
    };
    tofu("init").exits(0);
    tofu("validate").exits(1).reports("has not been");
    project.run(&format!("init {OPERATOR}")).exits(0);
    tofu("validate").exits(0);
}

#[test]
fn the_printed_lines_move_a_state_under_each_tool_whoever_wrote_it() {
    let project = project(ONE_FILE);
    project.write("../operator.toml", "[providers.local]\n");
    let without_state = mirror(&project, "../mirror").exits(0).stdout;
    project.run(APPLY).exits(0);
    let applied = project.read("terraform.tfstate");

    for state in [applied.replace("registry.terraform.io", "registry.opentofu.org"), applied] {
        let with_state = mirror(project.write("terraform.tfstate", &state), "../mirror").exits(0).stdout;
        assert_eq!(with_state.matches("replace-provider").count(), 2, "one line for each tool:\n{with_state}");
        for (tool, program) in [(Tool::OpenTofu, "tofu "), (Tool::Terraform, "terraform ")] {
            for printed in [&with_state, &without_state] {
                project.write("terraform.tfstate", &state);
                for line in printed.lines().filter_map(|line| line.strip_prefix(program)).filter(|line| *line != "{") {
                    project.tool(tool, &line.replace("replace-provider", "replace-provider -auto-approve")).exits(0);
                }
                assert_eq!(project.state()["resources"][0]["provider"], "provider[\"bulkhead.local/wasm/local\"]");
            }
        }
    }
}
