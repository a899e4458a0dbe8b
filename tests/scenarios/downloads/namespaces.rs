//! Policies that map a whole namespace to a registry.

use super::*;
use crate::support::*;

fn mapping(registry: &Registry, namespace: &str) -> String {
    format!("[namespaces.{namespace:?}]\nsource = \"oci://{}/{}\"\n", registry.host(), namespace.replace('/', "-"))
}

#[test]
fn a_provider_needs_no_table_of_its_own() {
    let registry = Registry::start();
    registry.publish("acme/flaky:1.0.0", &component(b'a'));
    registry.publish("example.com-acme/flaky:2.0.0", &component(b'b'));
    let project = client_of(&registry, "");
    project.write("bulkhead.toml", "").run("plan").exits(1).reports("run `bulkhead plugin add acme/flaky`");

    let policy = ["acme", "example.com/acme", "hashicorp"].map(|namespace| mapping(&registry, namespace)).concat();
    project.write("bulkhead.toml", policy).write("file.tf", ONE_FILE);
    project.run("plan").exits(1).reports("run `bulkhead init`");
    project.run("policy show").exits(0).prints("acme/flaky) has not been downloaded");
    project.run("init").exits(0).prints("flaky 1.0.0");
    assert!(!project.read("bulkhead.lock").contains("local"), "a bundled provider stays bundled");
    project.run("policy show").exits(0).prints("acme/flaky, 1.0.0, no signature required");
    converge(&project, "2 added");

    project.write("versions.tf", requiring("example.com/acme/flaky", ""));
    project.run("plan").exits(1).reports("bulkhead.lock has no version of");
    project.run("init").exits(0).prints("flaky 2.0.0");
    project.write("call.tf", "module \"m\" { source = \"./m\" }").write("m/main.tf", requiring("acme/flaky", ""));
    refuses(&project, "init", "two different providers called \"flaky\"");
}

#[test]
fn a_change_can_neither_escape_a_namespaces_keys_nor_take_a_namesakes_grants() {
    let registry = Registry::start();
    registry.publish("acme/flaky:1.0.0", &component(b'a'));
    registry.publish("community/flaky:1.0.0", &component(b'b'));
    let project = client_of(&registry, "");
    project.write("../ours.pub", registry.generate_key("ours"));
    let namespaces = format!("{}keys = ['ours.pub']\n{}", mapping(&registry, "acme"), mapping(&registry, "community"));
    let with_table =
        |table: &str| project.write("../operator.toml", format!("{namespaces}[providers.flaky]\n{table}\n"));
    let init = format!("init {OPERATOR}");

    refuses(project.write("../operator.toml", &namespaces), &init, "has no signature");
    refuses(with_table("source = 'oci://127.0.0.1:1/flaky'"), &init, "its `source` is outside that namespace");

    project.write("versions.tf", requiring("community/flaky", ""));
    refuses(with_table(&format!("source = 'oci://{}/acme/flaky'", registry.host())), &init, "has no signature");
    refuses(with_table("allow.env = ['TOKEN']"), &init, "does not say which \"flaky\" its table is for");

    let twin = mapping(&registry, "acme").replacen("acme", "twin", 1) + "keys = ['other.pub']";
    refuses(with_table(&format!("namespace = 'acme'\n{twin}")), &init, "and different `keys`");

    registry.sign("acme/flaky:1.0.0", "ours", true);
    with_table("namespace = 'acme'").run(&init).exits(0).prints(&sha256(component(b'a')));
    project.run(&format!("plan {OPERATOR}")).exits(0);
}
