//! `plugin inspect` and `plugin docs`.

use std::fs;
use std::path::{Path, PathBuf};

use bulkhead_tests::{Project, Server};

use crate::support::*;

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn component(name: &str) -> Vec<u8> {
    fs::read(in_checkout(&format!("host/cli/providers/{name}.wasm"))).expect("a bundled provider")
}

/// The part of what `inspect` prints that is for bulkhead.toml.
fn entry(project: &Project, file: &str) -> String {
    let printed = project.run(&format!("plugin inspect {file}")).exits(0).stdout;
    printed.split_once("\n\n").expect("facts, and then an entry").1.to_owned()
}

#[test]
fn it_says_what_a_component_is_and_could_use() {
    let project = project("");
    project.write("plugins/theirs.wasm", component("kafka"));
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.set_snapshot_path("../snapshots");
    settings.add_filter(r"\b[0-9a-f]{64}\b", "[DIGEST]");
    settings.add_filter(r"\d{3}\.\d KiB", "[SIZE]");
    settings.bind(|| insta::assert_snapshot!("plugin_inspect", project.run("plugin inspect plugins/theirs.wasm")));

    project.write("local.wasm", component("local"));
    assert!(entry(&project, "local.wasm").ends_with("with.\n# allow.dirs = { \".\" = \"write\" }\n"));
    project.run("plugin inspect aws").exits(0).prints("needs no entry").prints("allow.sigv4 = [\"sqs\"]");
}

#[test]
fn the_entry_loads_the_provider_and_grants_nothing_until_it_is_uncommented() {
    let server = Server::start();
    let project = project("resource \"restapi_object\" \"it\" {\n  path = \"/things\"\n  data = \"{}\"\n}\n");
    let settings = format!("  uri = \"{}\"\n  write_returns_object = true\n", server.url());
    project.write("provider.tf", format!("provider \"restapi\" {{\n{settings}}}\n"));
    project.write("plugins/v2.wasm", component("restapi"));

    let entry = entry(&project, "plugins/v2.wasm");
    project.write("bulkhead.toml", &entry).run(APPLY).exits(1).reports("allow.net");
    assert!(server.take_requests().is_empty());
    project.write("bulkhead.toml", entry.replace("# allow.", "allow.")).run(APPLY).exits(0);
    assert_eq!(server.objects("/things").len(), 1);
}

#[test]
fn the_entry_does_not_say_where_the_authors_folder_is() {
    let project = project("");
    project.write("package.json", r#"{ "name": "local" }"#).write("local.wasm", component("local"));
    project.run("plugin inspect").exits(0).prints("source = \"local.wasm\"");
}

#[test]
fn a_providers_text_reaches_neither_the_policy_nor_the_terminal_nor_the_page() {
    let mut bytes = component("restapi");
    for (from, to) in
        [("REST_API_XSSI_PREFIX", "\"]\nallow.net=[\x1b[2J\r\""), ("A bearer token.", "<script>a|b\x1b[2J")]
    {
        let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).expect("a known string");
        bytes[at..][..from.len()].copy_from_slice(to.as_bytes());
    }
    let project = project("");
    project.write("it.wasm", bytes);
    let entry = entry(&project, "it.wasm");
    assert!(entry.contains(r#""\"]\nallow.net=[\u001b[2J\r\"""#), "{entry}");
    assert_eq!(entry.lines().filter(|line| !line.starts_with('#')).count(), 3, "{entry}");
    project.run("plugin docs it.wasm").exits(0).prints(r"&lt;script>a\|b").never_shows("\x1b");
}

#[test]
fn what_is_not_a_provider_is_named() {
    let project = project("");
    project.write("cut.wasm", &component("local")[..1000]).write("bulkhead.toml", "not read here");
    for (file, complaint) in [
        ("absent.wasm", "cannot read `absent.wasm`"),
        ("main.tf", "`main.tf` is not a WebAssembly component"),
        ("cut.wasm", "`cut.wasm` is not a valid component"),
        ("/", "it is not a regular file"),
    ] {
        for command in ["inspect", "docs"] {
            project.run(&format!("plugin {command} {file}")).exits(1).reports(complaint).never_shows("bulkhead.toml");
        }
    }
}

#[test]
fn the_bundled_providers_references_are_up_to_date() {
    let project = project("");
    for name in ["aws", "kafka", "local", "nomad", "restapi"] {
        let page = format!("docs/reference/providers/schemas/{name}.md");
        let printed = project.run(&format!("plugin docs {name}")).exits(0).stdout;
        let is_current = fs::read_to_string(in_checkout(&page)).is_ok_and(|kept| kept == printed);
        assert!(is_current, "{page} is stale. Run: cargo run -- plugin docs {name} > {page}");
    }
}

#[test]
fn the_reads_that_a_schema_suggests_are_printed_and_not_granted() {
    let (project, server) = (project("resource \"tickets_ticket\" \"it\" {}\n"), Server::start());
    add_tickets(&project, &server);
    let component = bulkhead_tests::harness::built("tickets");
    let entry = entry(&project, component.to_str().expect("a plain path"));
    assert!(entry.contains("\n# allow.http_read = [\"POST /tickets/search\"]\n"), "{entry}");
    project.run("policy show").exits(0).prints("net_from").never_shows("http_read");
}
