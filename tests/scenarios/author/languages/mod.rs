//! Providers in Python and JavaScript. A debug build takes a minute to compile one, so each language
//! has two: the one that `plugin new` writes, and the example with a probe added.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use bulkhead_tests::{Finished, Nomad, Process, Project, Response, Server, Tool, required_path};
use serde_json::{Value as Json, json};

use crate::support::*;

const BULKHEAD: &str = env!("CARGO_BIN_EXE_bulkhead");

struct Language {
    flag: &'static str,
    tools: &'static str,
    /// Puts the tools in a provider's folder, as the command in the hint `install` would.
    link_tools: &'static str,
    install: &'static str,
    /// Runs the unit tests, and then what that prints.
    unit_tests: [&'static str; 2],
    tracked: &'static str,
}

const PYTHON: Language = Language {
    flag: "python",
    tools: "BULKHEAD_TEST_PYTHON_TOOLS",
    link_tools: "ln -s $TOOLS .venv",
    install: "`python3 -m venv .venv && .venv/bin/pip install componentize-py==",
    unit_tests: ["python -m unittest 2>&1", "Ran 2 tests"],
    tracked: "provider.py pyproject.toml test_provider.py",
};

const JS: Language = Language {
    flag: "js",
    tools: "BULKHEAD_TEST_JS_TOOLS",
    link_tools: "ln -s $TOOLS/node_modules .",
    install: "`npm install`",
    unit_tests: ["npm test", "pass 2"],
    tracked: "package.json provider.js provider.test.js tsconfig.json",
};

/// A project with a compile cache of its own. No two builds are alike, so the shared one would only grow.
struct Bench(Project, &'static Language);

impl Bench {
    fn new(language: &'static Language) -> Self {
        Self(Project::new(BULKHEAD), language)
    }

    /// Runs a script, for longer than other commands get, and behind the tests that count seconds.
    fn shell(&self, script: &str) -> Finished {
        let mut command = self.0.command_under(&["nice", "timeout", "1200", "bash", "-ec", script], "");
        let tools = required_path(self.1.tools);
        let folders = [Path::new(BULKHEAD).with_file_name(""), tools.join("bin"), "/usr/bin".into(), "/bin".into()];
        command.env("PATH", env::join_paths(folders).expect("plain folders")).env("TOOLS", tools);
        let output = self.cached(&mut command).stdin(Stdio::null()).output().expect("a shell");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Finished { code: output.status.code(), stdout, stderr }
    }

    fn run(&self, mut command: Command) -> Finished {
        Process::start(self.cached(&mut command)).finish()
    }

    fn cached<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("XDG_CACHE_HOME", self.0.path("../cache"))
    }
}

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn a_new_provider_works_with_no_edits(language: &'static Language) {
    let bench = Bench::new(language);
    let Bench(project, _) = &bench;
    project.run(&format!("plugin new my-cloud -lang={}", language.flag)).exits(0);
    project.run("-chdir=my-cloud plugin build").exits(1).reports("is not installed").reports(language.install);

    fs::rename(project.path("my-cloud"), project.path("with space")).expect("a folder");
    let inside = |script: &str| bench.shell(&format!("cd 'with space'; {script}"));
    inside(language.link_tools).exits(0);
    inside(language.unit_tests[0]).exits(0).prints(language.unit_tests[1]);
    inside("bulkhead plugin build").exits(0).reports("Built my-cloud.wasm: ").never_shows("warning");
    inside("bulkhead plugin check").exits(0).prints("Passed").never_shows("warning");

    let note = "with space/example/notes/greeting.txt";
    inside(&format!("bulkhead -chdir=example {APPLY}")).exits(0).prints("size = 5");
    assert_eq!(project.read(note), "Hello");
    inside("bulkhead -chdir=example destroy -auto-approve").exits(0);
    assert!(!project.path(note).exists());

    let in_example = |mut command: Command| {
        command.current_dir(project.path("with space/example"));
        bench.run(command).exits(0)
    };
    in_example(project.mirror_command("mirror ../../../mirror"));
    in_example(project.tool_command(Tool::OpenTofu, "init"));
    in_example(project.tool_command(Tool::OpenTofu, &format!("{APPLY} -var-file=update.tfvars"))).prints("1 added");
    assert_eq!(project.read(note), "Hello again");

    // All that these commands left behind is ignored.
    let tracked = inside("git init -q; git add .; git ls-files | grep -vE '^(bulkhead|wit|example)/[^/]*$' | xargs");
    assert_eq!(tracked.exits(0).stdout, format!(".gitignore README.md {}\n", language.tracked));
}

#[test]
fn a_new_python_provider_works_under_bulkhead_and_opentofu() {
    a_new_provider_works_with_no_edits(&PYTHON);
}

#[test]
fn a_new_javascript_provider_works_under_bulkhead_and_opentofu() {
    a_new_provider_works_with_no_edits(&JS);
}

#[test]
fn templates_and_hints_name_the_versions_that_are_tested() {
    let read = |path: &str| fs::read_to_string(in_checkout(path)).expect("a file");
    let pins = |folder: &str| {
        let package: Json = serde_json::from_str(&read(&format!("{folder}/js/package.json"))).expect("JSON");
        let project = read(&format!("{folder}/python/pyproject.toml"));
        (package["devDependencies"].clone(), project.lines().find(|line| line.contains("==")).map(str::to_owned))
    };
    let tested = pins("examples/providers");
    assert_eq!(pins("host/devtools/templates"), tested);
    let pin = tested.1.as_deref().and_then(|line| line.split('"').nth(1)).expect("a version of componentize-py");
    let readmes = ["examples/providers", "host/devtools/templates"].map(|folder| format!("{folder}/python/README.md"));
    for file in ["host/devtools/src/build/python.rs", "docs/guides/python.md", &readmes[0], &readmes[1]] {
        assert!(read(file).contains(pin), "{file} does not name {pin}");
    }
}

/// A built example, and a real Nomad that wants a token.
struct Example {
    bench: Bench,
    name: &'static str,
    nomad: Nomad,
    token: String,
}

impl Example {
    /// `add_probe` is a script that adds the type `NAME_probe`.
    fn build(language: &'static Language, name: &'static str, add_probe: &str) -> Self {
        let bench = Bench::new(language);
        let (source, probes) = (in_checkout("examples/providers"), in_checkout("tests/scenarios/author/languages"));
        let parts = "{bulkhead,wit,provider.*,p[ay]*,example}";
        let copy = format!("cp -rL {:?}/{parts} {probes:?}/probe.* .", source.join(language.flag));
        bench.shell(&format!("{copy}; {add_probe}; {}; bulkhead plugin build", language.link_tools)).exits(0);
        let nomad = Nomad::start_with_acls();
        let created = nomad.call("POST", "acl/token", &json!({ "Type": "management" }));
        Self { bench, name, nomad, token: created["SecretID"].as_str().expect("a token").to_owned() }
    }

    fn run(&self, arguments: &str) -> Finished {
        let variables = format!("NOMAD_ADDR={} NOMAD_TOKEN={}", self.nomad.url(), self.token);
        self.bench.shell(&format!("{variables} bulkhead {arguments}")).never_shows(&self.token)
    }

    /// Passes the check, and then has ten owners write to one object at once, whose entries `stored` counts.
    fn passes_and_loses_no_write(&self, resource: &str, data: &str, stored: impl Fn(&Nomad) -> Option<usize>) {
        let (Bench(project, _), name) = (&self.bench, self.name);
        self.run("plugin check").exits(0).prints("Passed");
        assert_eq!(stored(&self.nomad), None);

        project.write("many/bulkhead.toml", project.read("example/bulkhead.toml"));
        project.write("many/main.tf", format!("{resource}\n{data}"));
        self.run(&format!("-chdir=many {APPLY}")).exits(0).prints("found = 10");
        assert_eq!(stored(&self.nomad), Some(10));
        self.run(&format!("-chdir=many {PLAN}")).exits(0);

        project.write("rival/bulkhead.toml", project.read("example/bulkhead.toml")).write("rival/main.tf", resource);
        self.run(&format!("-chdir=rival {APPLY}")).exits(1).reports("already").reports("hint: import ");
        let without_token = format!("NOMAD_ADDR={} bulkhead -chdir=rival {APPLY}", self.nomad.url());
        self.bench.shell(&without_token).exits(1).reports("the server answered 403");

        self.run("-chdir=many destroy -auto-approve").exits(0);
        assert_eq!(stored(&self.nomad), None, "{name} left something behind");
    }

    /// Creates a probe with these arguments, from nothing, granted `server`.
    fn probe(&self, server: &Server, arguments: &str) -> Finished {
        let (Bench(project, _), name) = (&self.bench, self.name);
        let grant = format!("{}allow.net = [{:?}]\n", project.read("example/bulkhead.toml"), server.url());
        let output = format!("output \"said\" {{ value = {name}_probe.it.said }}");
        _ = fs::remove_dir_all(project.path("probe"));
        project.write("probe/bulkhead.toml", grant);
        project.write("probe/main.tf", format!("resource \"{name}_probe\" \"it\" {{\n{arguments}\n}}\n{output}"));
        self.run(&format!("-chdir=probe {APPLY}"))
    }

    /// What both helpers do alike. `bug` is what an index out of range gives.
    fn helper_works(&self, bug: [&str; 2]) {
        let (Bench(project, _), server, other) = (&self.bench, Server::start(), Server::start());
        let send = |to: &Server| format!("action = \"send\"\nurl = \"{}/things\"", to.url());
        let rest = "password = \"hunter2\"\nrules = [{}, { port = 443 }]";
        self.probe(&server, &format!("{}\n{rest}", send(&server))).exits(0).prints("said = \"1\"");
        assert_eq!(server.object("/things/1"), Some(json!({ "id": "1", "password": "hunter2", "ports": [80, 443] })));
        assert!(!project.read("probe/terraform.tfstate").contains("hunter2"));

        project.edit("probe/terraform.tfstate", "\"schema_version\": 1", "\"schema_version\": 0");
        self.run(&format!("-chdir=probe {APPLY}")).exits(0).prints("said = \"upgraded from 0\"");

        let allowing = format!("allow.net = [{:?}, {:?}]", server.url(), other.url());
        self.probe(&server, &send(&other)).exits(1).reports("the policy does not grant").reports(&allowing);
        assert_eq!(other.listener().connections(), 0);
        self.probe(&server, "action = \"relock\"").exits(0).prints("said = \"twice\"");
        self.probe(&server, "action = \"bug\"").exits(1).reports(bug[0]).reports(bug[1]).never_shows("crashed");
    }
}

const TEN: &str = "count = 10\nkey = \"key${count.index}\"\nvalue = \"é ${count.index}\"";

#[test]
fn the_python_example_manages_a_real_nomad() {
    let add_probe = "from probe import Probe\nprovider.resources |= {'nomadvars_probe': Probe}";
    // The steps of docs/guides/python.md for an existing client, with the WIT that wasmtime's crate has.
    let crates = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let add_wasi = format!(
        "version=$(grep -A1 'name = .wasmtime-wasi-http.$' {:?} | grep -oE '[0-9.]+')
        cp -r {:?}/registry/src/*/wasmtime-wasi-http-$version/wit/deps wit
        sed -i 's|import files;|& import wasi:http/outgoing-handler@0.2.12;|' wit/world.wit
        echo 'from wit_world.imports.types import OutgoingRequest' >>provider.py",
        in_checkout("Cargo.lock"),
        crates.expect("a home"),
    );
    let example = Example::build(&PYTHON, "nomadvars", &format!("echo \"{add_probe}\" >>provider.py; {add_wasi}"));
    example.passes_and_loses_no_write(
        &format!("resource \"nomadvars_item\" \"all\" {{\npath = \"shop/web\"\n{TEN}\n}}"),
        r#"data "nomadvars_keys" "all" {
             path       = "shop/web"
             depends_on = [nomadvars_item.all]
           }
           output "found" { value = length(data.nomadvars_keys.all.keys) }"#,
        |nomad| Some(nomad.get("var/shop/web")?["Items"].as_object()?.len()),
    );
    example.helper_works(["IndexError: list index out of range", "probe.py:"]);
}

#[test]
fn the_javascript_example_manages_a_real_nomad_through_fetch() {
    let add_probe =
        r#"sed -i 's|resources: {|& nomadmeta_probe: probe,|; 1i import probe from "./probe.js";' provider.js"#;
    let example = Example::build(&JS, "nomadmeta", add_probe);
    example.passes_and_loses_no_write(
        &format!("resource \"nomadmeta_entry\" \"all\" {{\n{TEN}\n}}"),
        r#"data "nomadmeta_entries" "all" { depends_on = [nomadmeta_entry.all] }
           output "found" { value = length(data.nomadmeta_entries.all.entries) }"#,
        |nomad| Some(nomad.get("namespace/default")?["Meta"].as_object()?.len()).filter(|count| *count > 0),
    );
    example.helper_works(["TypeError: ", "bug@"]);

    let server = Server::start();
    server.intercept(|_| Some(Response::new(200, "ok")));
    for (action, said) in [("abort", "AbortError"), ("many", "240")] {
        let arguments = format!("action = {action:?}\nurl = {:?}", server.url());
        example.probe(&server, &arguments).exits(0).prints(&format!("said = {said:?}"));
    }
}
