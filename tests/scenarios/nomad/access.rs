//! Reaching Nomad: tokens, TLS, headers, and answers that are not its own.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};

use bulkhead_tests::{Authority, Listener, Response, required_path};

use super::*;

#[test]
fn a_token_is_checked_and_needs_rights_only_in_the_jobs_namespace() {
    let nomad = Nomad::start_with_acls();
    nomad.call("PUT", "namespace/team", &json!({ "Name": "team" }));
    nomad.call(
        "PUT",
        "acl/policy/team",
        &json!({ "Name": "team", "Rules": "namespace \"team\" { policy = \"write\" }" }),
    );
    let token = nomad.call("PUT", "acl/token", &json!({ "Type": "client", "Policies": ["team"] }));
    let token = token["SecretID"].as_str().unwrap();

    let project = project_at(&nomad.url(), &WEB.replace("group ", "namespace = \"team\"\ngroup "));
    project.run(APPLY).exits(1).reports("403").reports("NOMAD_TOKEN");
    project.run_with_env(APPLY, &[("NOMAD_TOKEN", token)]).exits(0).never_shows(token);
    assert!(nomad.get("job/web?namespace=team").is_some() && !project.read("terraform.tfstate").contains(token));

    project.run_with_env(APPLY, &[("NOMAD_TOKEN", "00000000-0000-0000-0000-000000000000")]).exits(1).reports("403");
    assert_eq!(addresses(&project), ["nomad_job.web"]);
}

#[test]
fn mutual_tls_needs_both_the_authority_and_a_certificate() {
    let authority = Authority::generate();
    let (nomad, (certificate, key)) = (Nomad::start_with_mutual_tls(&authority), authority.client());
    let project = project_at(&nomad.url(), TEAM);
    project.write("ca.pem", authority.pem()).write("cert.pem", certificate).write("key.pem", key);
    project.run(APPLY).exits(1).reports("certificate");
    project.edit("provider.tf", "}", "ca_file = \"ca.pem\"\n}").run(APPLY).exits(1);
    nomad.cli("namespace list").exits(0).never_shows("team");

    converge(project.edit("provider.tf", "}", "cert_file = \"cert.pem\"\nkey_pem = file(\"key.pem\")\n}"), "1 added");
    nomad.cli("namespace list").exits(0).prints("team");

    project
        .edit("provider.tf", "ca_file = \"ca.pem\"", "skip_verify = false")
        .run(PLAN)
        .exits(1)
        .reports("certificate");
    project.edit("provider.tf", "false", "true").run(PLAN).exits(0);
}

#[test]
fn an_unknown_address_opens_no_connection() {
    let fallback = Listener::silent();
    let project = project(&[ONE_FILE, WEB, TEAM, LOGIN].concat());
    let provider = r#"provider "nomad" { address = "http://127.0.0.1:${length(local_file.motd.id)}" }"#;
    let address = format!("http://127.0.0.1:{}", fallback.port());
    project.write("provider.tf", provider).run_with_env(PLAN, &[("NOMAD_ADDR", &address)]).exits(2).prints("4 to add");
    assert_eq!(fallback.connections(), 0);
}

#[test]
fn a_header_that_is_set_twice_is_refused() {
    let (server, header) = (Listener::silent(), "headers {\nname = \"X-Team\"\nvalue = \"east\"\n}\n");
    let project = project_at(&format!("http://127.0.0.1:{}", server.port()), TEAM);
    project.edit("provider.tf", "}", &format!("{header}{}}}", header.to_lowercase()));
    project.run(PLAN).exits(1).reports("the header \"x-team\" is set twice");
}

#[test]
fn no_read_error_is_taken_for_a_deletion() {
    let (project, nomad) = cluster(&[WEB, TEAM, LOGIN].concat());
    project.run(APPLY).exits(0);
    let (state, provider, impostor) =
        (project.forget_locations().state(), project.read("provider.tf"), Server::start());
    let fails_at = |address: &str, cause: &str| {
        let run = project.write("provider.tf", provider.replace(&nomad.url(), address)).run(APPLY).exits(1);
        assert_eq!(project.state(), state);
        run.reports(cause)
    };
    for (status, body, cause) in
        [(404, "Not Found", "check the address"), (500, "No cluster leader", "leader"), (200, "{}", "not answer")]
    {
        impostor.intercept(move |_| Some(Response::new(status, body)));
        assert_eq!(fails_at(&impostor.url(), cause).stderr.matches("error: nomad_").count(), 3);
    }
    let closed = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
    fails_at(&format!("http://{closed}"), "refused");
}

/// The Go provider shared one map of headers among its plans, and a race on it ended them all.
#[test]
fn two_hundred_jobs_plan_with_their_own_headers_and_a_panic_costs_only_one() {
    let nomad = Nomad::start();
    let ((tap, requests), project) = (nomad.tap(), project(""));
    for team in ["east", "west"] {
        let provider = format!(
            r#"provider "nomad" {{
              alias   = "{team}"
              address = "http://127.0.0.1:{}"
              headers {{
                name  = "X-Team"
                value = "key-of-{team}"
              }}
              headers {{
                name  = "X-Gateway"
                value = "open-sesame"
              }}
            }}"#,
            tap.port()
        );
        let jobs = with_options(&format!("count = 100\nprovider = nomad.{team}"))
            .replacen("\"web\"", &format!("\"{team}\""), 1)
            .replace("\"web\"", &format!("\"${{replace(\"{team}-${{count.index}}\", \"west-13\", \"poisoned\")}}\""));
        project.write(format!("{team}.tf"), provider + &jobs);
    }
    project.run("plan -detailed-exitcode -parallelism=200").exits(2).prints("200 to add");
    let requests: Vec<_> = requests.try_iter().collect();
    let plans: BTreeSet<_> =
        requests.iter().map(|request| &request.path).filter(|path| path.ends_with("/plan")).collect();
    assert_eq!(plans.len(), 200);
    for request in &requests {
        let key = if request.body.contains("east-") { "key-of-east" } else { "key-of-west" };
        let custom = request.headers.iter().filter(|(name, _)| name.starts_with("x-"));
        assert_eq!(
            (request.header("x-team"), request.header("x-gateway"), custom.count()),
            (Some(key), Some("open-sesame"), 2)
        );
    }

    let source = required_path("BULKHEAD_TEST_GUESTS").join("nomad_that_panics.wasm");
    let grants = "allow.net_from = ['address']\nallow.http_read = ['POST /v1/jobs/parse', 'PUT /v1/job/*/plan']\n";
    project.write("bulkhead.toml", format!("[providers.nomad]\nsource = {source:?}\n{grants}"));
    let run = project.run("plan -parallelism=200").exits(1).prints("199 to add");
    let run = run.reports("nomad_job.west[13]").reports("this build panics on the poisoned job").reports("refine");
    assert_eq!(run.stderr.matches("error: ").count(), 1, "{run}");

    let bundled = fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("providers/nomad.wasm")).unwrap();
    assert!(bundled.len() < 1_000_000 && !String::from_utf8_lossy(&bundled).contains("poisoned job"));
}
