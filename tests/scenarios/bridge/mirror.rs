//! `bulkhead mirror`, and how a package meets the project's policy.

use std::fs;
use std::process::Command;

use bulkhead_tests::{Finished, Process, Project, Server, Tool, required_path};

use crate::support::*;

const TOFU: Tool = Tool::OpenTofu;
const THING: &str = "resource \"flaky_thing\" \"it\" {\n  name = \"it\"\n}\n";
const POLICY: &str = "[providers.flaky]\nsource = \"flaky.wasm\"\n";

/// The same provider, with a custom section of this name at its end.
fn component(mark: u8) -> Vec<u8> {
    let built = fs::read(required_path("BULKHEAD_TEST_GUESTS").join("flaky.wasm")).expect("a test guest");
    [built, vec![0, 2, 1, mark]].concat()
}

fn custom_project() -> Project {
    let project = project(THING);
    project.requiring(&["flaky"]).write("bulkhead.toml", POLICY).write("flaky.wasm", component(b'a'));
    project
}

fn finish(command: &mut Command) -> Finished {
    Process::start(command).finish()
}

#[test]
fn what_it_prints_works_through_a_plugin_cache_and_leaves_other_providers_alone() {
    for tool in [Tool::OpenTofu, Tool::Terraform] {
        let project = custom_project();
        // Without a CLI configuration, both tools would find the Go provider here.
        project.write("../home/.terraform.d/plugins/.keep", "").write("../cache/.keep", "");
        let go = required_path("BULKHEAD_TEST_MIRROR").join("registry.terraform.io");
        finish(Command::new("cp").arg("-rs").arg(go).arg(project.path("../home/.terraform.d/plugins"))).exits(0);

        let printed = finish(project.mirror_command("mirror").arg("../a \"mirror\" ${of")).exits(0).stdout;
        let parts: Vec<_> = printed.split("\n\n").collect();
        let [settings, required, moving] = parts[..] else { panic!("{printed}") };
        assert!(settings.contains("direct {\n    exclude = [\"bulkhead.local/wasm/*\", \"registry."), "{settings}");
        assert!(
            moving
                .contains("tofu state replace-provider registry.opentofu.org/mongey/kafka bulkhead.local/wasm/kafka\n"),
            "{moving}"
        );
        // With no `direct`, a mistake here cannot send a tool to a registry.
        let offline = format!("{}}}\n", &settings[..settings.find("  direct").expect("the last method")]);
        let required: Vec<_> =
            required.lines().filter(|line| !line.contains("source") || line.contains("flaky")).collect();
        project.write("../printed.tfrc", offline).write("providers.tf", required.join("\n"));
        project.edit(
            "providers.tf",
            "    flaky",
            "local = { source = \"registry.terraform.io/hashicorp/local\" }\nflaky",
        );

        let run = |arguments: &str| {
            let mut command = project.tool_command(tool, &format!("-chdir=project {arguments}"));
            command.current_dir(project.path("..")).env("TF_CLI_CONFIG_FILE", project.path("../printed.tfrc"));
            finish(command.env("TF_PLUGIN_CACHE_DIR", project.path("../cache")))
        };
        run("init").exits(0).prints("hashicorp/local v2.9.0");
        assert_eq!(project.list("../cache/bulkhead.local/wasm"), ["flaky"]);
        run(APPLY).exits(0).prints("1 added");

        // A copy, as in a cached or uploaded `.terraform`, needs nothing of the mirror.
        let copy = "cp -rL .terraform copy && rm -r .terraform ../cache/* ../a*mirror* && mv copy .terraform";
        finish(Command::new("sh").args(["-c", copy]).current_dir(project.path(""))).exits(0);
        project.tool(tool, PLAN).exits(0);
    }
}

#[test]
fn a_stale_package_is_refused_until_it_is_packaged_and_installed_again() {
    for tool in [Tool::OpenTofu, Tool::Terraform] {
        let project = custom_project();
        project.mirror().reports(concat!("Packaged bulkhead.local/wasm/flaky ", env!("CARGO_PKG_VERSION"), "+"));
        project.tool(tool, "init").exits(0);
        project.write("flaky.wasm", component(b'b'));
        project.tool(tool, "validate").exits(1).reports("stale").reports("bulkhead mirror");

        let again = project.mirror().reports("Replaced bulkhead.local/wasm/flaky").reports("init -upgrade");
        again.reports("Kept bulkhead.local/wasm/local");
        project.tool(tool, "init -upgrade").exits(0);
        project.tool(tool, APPLY).exits(0).prints("1 added");
    }
}

#[test]
fn without_its_source_a_package_runs_only_if_the_policy_pins_it() {
    let project = custom_project();
    project.mirror();
    assert_eq!(project.list("../mirror/bulkhead.local/wasm"), ["aws", "flaky", "kafka", "local", "nomad", "restapi"]);
    project.tool(TOFU, "init").exits(0);
    fs::remove_file(project.path("flaky.wasm")).unwrap();
    fs::remove_file(project.path("bulkhead.toml")).unwrap();
    let refused = project.tool(TOFU, "validate").exits(1).reports("[providers.flaky]");
    let digest = refused.stderr.split(|c: char| !c.is_ascii_hexdigit()).find(|word| word.len() == 64).unwrap();

    project.write("bulkhead.toml", format!("{POLICY}sha256 = \"{}\"\n", "0".repeat(64)));
    project.tool(TOFU, "validate").exits(1).reports("stale");
    project.write("bulkhead.toml", format!("[providers.flaky]\nsha256 = \"{digest}\"\n"));
    project.tool(TOFU, APPLY).exits(0).prints("1 added");
}

#[test]
fn a_package_carries_no_grants() {
    let (project, server) = (custom_project(), Server::start());
    project.write("bulkhead.toml", format!("{POLICY}allow.net = [{:?}]\n", server.url())).mirror();
    project.write("provider.tf", format!("provider \"flaky\" {{ endpoint = {:?} }}", server.url()));
    project.write("bulkhead.toml", POLICY).edit("main.tf", "}", "on_create = \"wait\"\n}");
    project.tool(TOFU, "init").exits(0);
    project.tool(TOFU, APPLY).exits(1).reports("allow.net");
    assert!(server.take_requests().is_empty());
}

#[test]
fn packaging_again_does_not_disturb_a_running_provider() {
    let (project, server) =
        rest_project("resource \"restapi_object\" \"it\" {\npath = \"/things\"\ndata = \"{}\"\n}\n");
    project.requiring(&["restapi"]).mirror();
    project.tool(TOFU, "init").exits(0);
    let answer = server.delay("POST /things");
    let mut apply = Process::start(&mut project.tool_command(TOFU, APPLY));
    server.wait_for("POST /things");

    project.mirror().reports("Kept bulkhead.local/wasm/restapi").never_shows("upgrade");
    let upgraded = fs::read(project.mirror_command("").get_program()).unwrap();
    project.write("../upgraded", [&upgraded[..], b"a later build"].concat());
    // A copy made by another process: no child of this one can have it open for writing.
    finish(Command::new("install").arg(project.path("../upgraded")).arg(project.path("../bulkhead"))).exits(0);
    let mut later = Command::new(project.path("../bulkhead"));
    later.env_clear().env("HOME", project.path("../home")).args(["mirror", "../mirror"]).current_dir(project.path(""));
    finish(&mut later).exits(0).reports("Replaced bulkhead.local/wasm/restapi");

    answer.open();
    apply.finish().exits(0).prints("1 added");
    project.tool(TOFU, "init -upgrade").exits(0);
    project.tool(TOFU, PLAN).exits(0);
}

#[test]
fn what_cannot_be_packaged_is_named_and_nothing_is_written() {
    let project = custom_project();
    project.write("text.wasm", "not Wasm");
    for (policy, cause) in [
        (format!("{POLICY}sha256 = \"00\""), "does not have the sha256"),
        (POLICY.replace("flaky.wasm", "gone.wasm"), "cannot read `gone.wasm`"),
        (POLICY.replace("flaky.wasm", "text.wasm"), "is not a WebAssembly component"),
        (POLICY.replace(".flaky]", ".\"../up\"]"), "would not accept \"../up\""),
        ("[providers.acme]".into(), "there is no provider \"acme\""),
    ] {
        project.write("bulkhead.toml", policy).run("mirror out").exits(1).reports(cause);
        assert!(!project.path("out").exists());
    }
    project.write("none.toml", "").run("mirror -policy=none.toml out").exits(1).reports("lists no providers");
    project.write("bulkhead.toml", "").run("mirror main.tf").exits(1).reports("cannot write the mirror at");
}

#[test]
fn an_operators_policy_decides_what_is_packaged_and_granted() {
    let project = project(ONE_FILE);
    project.requiring(&["local"]).write("../operator.toml", "[providers.local]\n");
    finish(&mut project.mirror_command("mirror -policy=../operator.toml ../mirror")).exits(0);
    assert_eq!(project.list("../mirror/bulkhead.local/wasm"), ["local"]);
    project.tool(TOFU, "init").exits(0);

    project.write("operator.toml", "[providers.local]\nallow.dirs = { \".\" = \"write\" }\n");
    let apply = |policy: &std::path::Path| {
        let mut command = project.tool_command(TOFU, "-chdir=project apply -auto-approve");
        finish(command.current_dir(project.path("..")).env("BULKHEAD_POLICY", policy))
    };
    apply("operator.toml".as_ref()).exits(1).reports("relative path");
    apply(&project.path("../operator.toml")).exits(1).reports("allow.dirs");
    assert!(!project.path("motd.txt").exists());
}

#[test]
fn no_provider_can_write_to_a_mirror_or_to_the_tools_own_files() {
    let project = project(
        r#"
        resource "local_file" "it" {
          for_each = toset(["mirror/bulkhead.local/wasm/new", "terraform.d/plugins/new", "data/new", "fine/new"])
          filename = each.key
          content  = "native code"
        }
        "#,
    );
    project.requiring(&["local"]);
    let run = |arguments| finish(project.tool_command(TOFU, arguments).env("TF_DATA_DIR", "data"));
    run("init").exits(0);
    let refused = run(APPLY).exits(1).reports("protected");
    assert_eq!(refused.stderr.matches("Error: ").count(), 3, "{refused}");
    run("apply -auto-approve -target=local_file.it[\"fine/new\"]").exits(0);
    let written = ["mirror/bulkhead.local/wasm", "terraform.d/plugins", "data", "fine"];
    assert_eq!(written.map(|dir| project.path(dir).join("new").exists()), [false, false, false, true]);
}

#[test]
fn the_log_reaches_the_tools_own_at_its_level() {
    let project = project(ONE_FILE);
    project.requiring(&["local"]).tool(TOFU, "init").exits(0);
    let mut apply = project.tool_command(TOFU, APPLY);
    finish(apply.env("TF_LOG_PROVIDER", "info").env("TF_LOG_PATH", project.path("log"))).exits(0);
    let log = project.read("log");
    let ours: Vec<_> = log.lines().filter(|line| line.contains("bulkhead_sandbox")).collect();
    assert!(ours.iter().any(|line| line.contains("create") && line.contains("local_file")), "{log}");
    assert!(ours.iter().all(|line| line.contains("[INFO]  provider.terraform-provider-local")), "{log}");
}
