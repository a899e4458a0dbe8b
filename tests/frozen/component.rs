//! The frozen component in today's host, under the frozen policy: what comes of each import, export and key.

use std::time::SystemTime;

use bulkhead_tests::{Authority, Finished, Listener, Project, Response, Server, required_path};
use serde_json::{Value as Json, json};

use super::{parse, thawed};
use crate::support::{APPLY, PLAN, addresses};

const VARIABLES: [(&str, &str); 4] = [
    ("FROZEN_TOKEN", "canary-token"),
    ("AWS_REGION", "eu-north-1"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("TF_LOG", "trace"),
];

fn project(main: &str) -> Project {
    let project = thawed("1.0/policy");
    project.write("main.tf", main);
    project
}

/// A project whose one resource calls all of an `interface`.
fn probe(interface: &str, settings: Json, with: Json) -> Project {
    let probe = json!({ "interface": interface, "with": with });
    let main = json!({ "provider": { "frozen": settings }, "resource": { "frozen_probe": { "it": probe } } });
    let project = thawed("1.0/policy");
    project.write("main.tf.json", main.to_string());
    project
}

/// The only object in the state.
fn instance(project: &Project) -> Json {
    project.state()["resources"][0]["instances"][0].clone()
}

/// What the probe says came of its calls.
fn run(project: &Project) -> (Json, Finished) {
    let finished = project.run_with_env(APPLY, &VARIABLES).exits(0);
    (parse(instance(project)["attributes"]["result"].as_str().unwrap()), finished)
}

fn answering(server: Server) -> Server {
    let mut has_failed = false;
    server.intercept(move |request| {
        Some(match request.path.as_str() {
            "/token" => Response::json(200, &json!({ "access_token": "issued", "token_type": "Bearer" })),
            "/idempotent" if !std::mem::replace(&mut has_failed, true) => Response::new(502, ""),
            _ => Response::new(202, "pong").header("X-Said", "so"),
        })
    });
    server
}

#[test]
fn operation() {
    let settings = json!({ "password": "canary-word", "headers": { "key": "canary-key" }, "authority": "open" });
    let (said, finished) = run(&probe("operation", settings, json!({ "a": "${sensitive(\"canary\")}" })));
    let config = &said["provider-config"];
    assert_eq!(json!([config["token"], config["headers"]]), json!(["/token", { "key": "/headers/key" }]));
    assert_eq!(json!([config["authority"], config["key"]]), json!(["open", null]));
    assert_eq!(said["reveal"], json!(["drow-yranac", "denied"]));
    assert_eq!(said["is-sensitive"], json!([true, false]));
    assert!(said["idempotency-token"][0] != "" && said["idempotency-token"][0] == said["idempotency-token"][1]);
    let seconds_left = said["time-left"].as_u64().unwrap() / 1_000_000_000;
    assert!((300..420).contains(&seconds_left), "the policy gives 7 minutes, not {seconds_left} s");
    for level in ["trace", "debug", "info", "warn"] {
        let line = finished.stderr.lines().find(|line| line.contains(&format!("logged as {level}")));
        assert!(line.is_some_and(|line| line.contains(&level.to_uppercase())), "{finished}");
    }
}

#[test]
fn a_panic_leaves_its_checkpoint() {
    let project = probe("panic", json!({}), json!({}));
    project.run(APPLY).exits(1).reports("as it was asked to").never_shows("the host went on");
    let left = instance(&project);
    assert_eq!(json!([left["status"], left["attributes"]["result"]]), json!(["tainted", "half done"]));
}

#[test]
fn http() {
    let (server, ungranted) = (answering(Server::start()), Server::start());
    let settings = json!({
        "endpoint": server.url(), "password": "canary-word", "headers": { "key": "canary-key" },
        "access_key": "AKIDFROZEN", "secret_key": "canary-secret", "token": "canary-token",
    });
    let (said, _) = run(&probe("http", settings, json!({ "ungranted": ungranted.url() })));
    for method in ["header", "secret-header", "bearer", "basic", "oauth", "sigv4", "idempotent"] {
        assert_eq!(said[method], json!([202, "so", "pong"]), "{method}");
    }
    assert_eq!(said["timeout"], json!(["outcome-unknown", "timeout"]));
    assert_eq!((&said["ungranted"], ungranted.listener().connections()), (&json!(["not-sent", "denied"]), 0));

    let requests = server.take_requests();
    let sent = |path: &str| requests.iter().find(|request| request.path == path).unwrap();
    assert_eq!((sent("/header").line().as_str(), sent("/header").body.as_str()), ("POST /header", "ping"));
    for (path, name, value) in [
        ("/header", "x-plain", "in the open"),
        ("/secret-header", "x-key", "canary-key"),
        ("/bearer", "authorization", "Bearer canary-token"),
        ("/basic", "authorization", "Basic dXNlcjpjYW5hcnktd29yZA=="),
        ("/oauth", "authorization", "Bearer issued"),
    ] {
        assert_eq!(sent(path).header(name), Some(value));
    }
    assert!(sent("/token").body.contains("scope=all"));
    let signature = sent("/sigv4").header("authorization").unwrap();
    assert!(signature.contains("Credential=AKIDFROZEN/") && signature.contains("/eu-north-1/sqs/"), "{signature}");
    assert_eq!(requests.iter().filter(|request| request.path == "/idempotent").count(), 2);
}

#[test]
fn tls() {
    let authority = Authority::generate();
    let (tls, (certificate, key)) = (authority.server_for_own_clients("127.0.0.1"), authority.client());
    let (mutual, echo) = (answering(Server::start_with_tls(tls.clone())), Listener::echo(Some(tls)));
    let stranger = answering(Server::start_with_tls(Authority::generate().server("127.0.0.1")));
    let broker = format!("127.0.0.1:{}", echo.port());
    let settings = json!({ "authority": authority.pem(), "certificate_file": "own.pem", "key": key, "broker": broker });
    let with = json!({ "mutual": mutual.url(), "stranger": stranger.url(), "port": echo.port() });
    let (said, _) = run(probe("tls", settings, with).write("own.pem", certificate));
    let (answer, refusal) = (json!([202, "so", "pong"]), json!(["not-sent", "connect"]));
    assert_eq!(said, json!({ "mutual": answer, "verified": refusal, "unverified": answer, "tcp": "sealed" }));
}

#[test]
fn tcp() {
    let echo = Listener::echo(None);
    let settings = json!({ "broker": format!("127.0.0.1:{}", echo.port()) });
    let (said, _) = run(&probe("tcp", settings, json!({ "port": echo.port() })));
    assert_eq!((said, echo.connections()), (json!([[null, "one"], ["greeted", "two"]]), 1));
}

#[test]
fn lock_and_cache() {
    let said = |interface| run(&probe(interface, json!({}), json!({}))).0;
    assert_eq!(said("lock"), json!({ "shared": ["held", "deadlock"], "exclusive": "deadlock", "dropped": "held" }));
    assert_eq!(said("cache"), json!([null, [1, 2], null]));
}

#[test]
fn files() {
    let project = probe("files", json!({}), json!({}));
    let (said, _) = run(project.write("shelf/book", "a tale"));
    let kept = json!([false, 5, 0o600]);
    let expected =
        json!({ "directory": true, "kept": kept, "removed": "not-found", "read": "a tale", "read-only": "denied" });
    assert_eq!(said, expected);
    assert_eq!([project.read("things/a/b/kept"), project.read("shelf/book")], ["hello", "a tale"]);
}

#[test]
fn wasi() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (start, (said, finished)) = (now(), run(&probe("wasi", json!({}), json!({}))));
    assert!((start..=now()).contains(&said["now"].as_u64().unwrap()), "{said}");
    assert!(said["slept"].as_u64().unwrap() >= 40_000_000, "{said}");
    assert!(said["bytes"][0].as_array().unwrap().len() == 16 && said["bytes"][0] != said["bytes"][1], "{said}");
    assert_ne!(said["numbers"][0], said["numbers"][1]);
    assert_eq!([&said["variables"], &said["arguments"], &said["directories"]], [0; 3]);
    finished.reports("printed to stdout").reports("printed to stderr");
}

#[test]
fn wasi_http() {
    let server = answering(Server::start());
    let (said, _) = run(&probe("wasi:http", json!({ "endpoint": server.url() }), json!({})));
    assert_eq!(said, json!([202, "pong"]));
    assert_eq!(server.take_requests()[0].header("authorization"), Some("Bearer canary-token"));
}

fn thing(body: &str) -> String {
    format!("resource \"frozen_thing\" \"it\" {{\n{body}\n}}\n")
}

#[test]
fn a_thing_goes_through_every_export() {
    let project = project(&thing("name = \"a\"\nsize = 5\nphrase = \"sesame\"\nzone = \"North\"\ndocument = \"[1]\""));
    let fields =
        |names: &[&str]| -> Json { names.iter().map(|it| instance(&project)["attributes"][it].clone()).collect() };
    project.run(APPLY).exits(0).prints("\"things/a\"");
    assert_eq!(fields(&["shade", "summary", "phrase"]), json!(["light", "note null, phrase of 6", null]));
    assert_eq!(instance(&project)["private"], "cGxhbm5lZCwgY3JlYXRlZA==", "planned, created");
    project.edit("main.tf", "North", "NORTH").edit("main.tf", "[1]", "[ 1 ]").run(PLAN).exits(0);

    project.edit("main.tf", "size = 5", "size = 6").run(APPLY).exits(0).prints("0 added, 1 changed");
    assert_eq!(fields(&["size", "revision"]), json!([6, 2]));
    project.edit("main.tf", "size = 6", "size = 2").run(APPLY).exits(0).prints("1 added, 0 changed, 1 destroyed");

    project.run("state rm frozen_thing.it").exits(0);
    project.run("import frozen_thing.it things/absent").exits(1);
    project.run("import frozen_thing.it things/a").exits(0);
    assert_eq!(fields(&["size", "revision"]), json!([2, 1]));

    project.edit("terraform.tfstate", "\"schema_version\": 1", "\"schema_version\": 0");
    project.edit("terraform.tfstate", "\"id\":", "\"path\":").run(APPLY).exits(0).prints("0 added");
    assert_eq!((&instance(&project)["schema_version"], fields(&["id"])), (&json!(1), json!(["things/a"])));

    let lookup =
        "data \"frozen_thing\" \"it\" { name = \"a\" }\noutput \"size\" { value = data.frozen_thing.it.size }\n";
    project.write("more.tf", lookup).run(APPLY).exits(0).prints("size = 2");
    project.run("destroy -auto-approve").exits(0);
    assert!(project.list("things").is_empty() && addresses(&project).is_empty());
}

#[test]
fn the_provider_validates_each_kind_of_block() {
    let others = "provider \"frozen\" { broker = \"odd\" }\ndata \"frozen_thing\" \"it\" { name = \"odd\" }\n";
    let project = project(&(thing("name = \"wrong\"\nnote = data.frozen_thing.it.size") + others));
    let finished = project.run("validate").exits(1).reports("choose another").reports("[\"/note\"]");
    let finished = finished.reports("resource frozen_thing has a poor name").reports("name = \"wrong\"");
    finished.reports("provider has a poor broker").reports("data frozen_thing has a poor name");
    project.edit("main.tf", "wrong", "right").run("validate").exits(0);
}

#[test]
fn the_rules_in_its_schema_hold() {
    let broken = [
        "name = \"A\"",
        "size = 0",
        "size = 101",
        "size = 1.5",
        "shade = \"pink\"",
        "upstream = \"set\"",
        "revision = 1",
        "ports = [null]",
        "ports = [65536]",
        "old = true\nextra = 1",
    ];
    let block = |(index, line): (usize, &&str)| {
        let name = if line.starts_with("name") { "" } else { "name = \"a\"" };
        thing(&format!("{name}\n{line}")).replace("\"it\"", &format!("\"n{index}\""))
    };
    let main = String::from_iter(broken.iter().enumerate().map(block)) + "data \"frozen_thing\" \"neither\" {}\n";
    let finished = project(&main).run("validate -json").exits(1).prints("use `extra`");
    assert_eq!(parse(&finished.stdout)["error_count"], broken.len() + 1, "{finished}");
}

#[test]
fn the_policy_still_limits_and_pins() {
    let project = project(&thing("count = 21\nname = \"a${count.index}\""));
    project.run("plan").exits(1).reports("limits.instances");
    project.write("main.tf", "#".repeat(17_000)).run("plan").exits(1).reports("limits.config_file");
    project.write("main.tf", thing("name = \"a\"")).run("plan").exits(0);
    project.edit("backend.tf", "terraform.tfstate", "other.tfstate").run("plan").exits(1).reports("[backend.local]");
    project.edit("backend.tf", "other.tfstate", "terraform.tfstate");
    project.write("frozen.wasm", "another").run("plan").exits(1).reports("sha256");
}

/// The frozen source, built by today's SDK. Its own tests run it on the fake host.
#[test]
fn the_sdk_program_works_as_a_component() {
    let (server, source) = (Server::start(), required_path("BULKHEAD_TEST_GUESTS").join("frozen_sdk.wasm"));
    let provider = format!("provider \"farm\" {{ endpoint = \"{}\" }}\n", server.url());
    let project = crate::support::project(&(provider + "resource \"farm_barn\" \"it\" { name = \"red\" }\n"));
    let grants = "allow = { net_from = [\"endpoint\"], env = [\"FARM_TOKEN\"] }";
    project.write("bulkhead.toml", format!("[providers.farm]\nsource = {source:?}\n{grants}\n"));
    let run = |arguments| project.run_with_env(arguments, &[("FARM_TOKEN", "canary")]).exits(0);
    run(APPLY).reports("thatch burns");
    assert_eq!(server.object("/barns/red").unwrap()["stalls"], 4);
    assert_eq!(server.take_requests()[0].header("authorization"), Some("Bearer canary"));
    run(PLAN);
    run("destroy -auto-approve");
    assert!(server.objects("/barns").is_empty());
}
