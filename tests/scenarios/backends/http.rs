//! The `http` backend: the suite, its settings, and servers that lose answers.

use std::collections::BTreeSet;

use bulkhead_tests::{Authority, HttpPlace, HttpState, Place, Process, Project, Request, Response, Server};
use serde_json::json;

use crate::support::*;

suite!(HttpPlace);

/// What a server does in place of answering.
type Fault = fn(&HttpState, &Request) -> Response;

fn site() -> (Project, HttpPlace) {
    let place = HttpPlace::fresh();
    (project(ONE_FILE).kept_in(&place), place)
}

fn with_settings(settings: &str) -> Project {
    let project = project(ONE_FILE);
    project.write("backend.tf", format!("terraform {{\n  backend \"http\" {{\n{settings}\n  }}\n}}\n"));
    project
}

/// Lets `fault` deal with the first `count` requests that have this method.
fn disturb(place: &HttpPlace, method: &'static str, mut count: usize, fault: Fault) {
    let state = place.state().clone();
    place.server().intercept(move |request| {
        let is_it = request.method == method && count > 0;
        count -= usize::from(is_it);
        Some(if is_it { fault(&state, request) } else { state.answer(request) })
    });
}

fn lose_the_answer(state: &HttpState, request: &Request) -> Response {
    state.answer(request);
    Response::hang_up()
}

fn lose_the_answer_and_let_another_in(state: &HttpState, _: &Request) -> Response {
    state.set_holder(json!({ "ID": "another" }));
    Response::hang_up()
}

fn count(place: &HttpPlace, method: &str) -> usize {
    place.server().take_requests().iter().filter(|request| request.method == method).count()
}

#[test]
fn every_setting_can_come_from_a_variable_and_requests_match_opentofus() {
    let place = HttpPlace::fresh();
    let project = with_settings("headers = { X-Team = \"platform\" }");
    project.write("main.tf", "output \"a\" {\n  value = 1\n}\n");
    let [state, lock] = ["state?ref=main", "lock"].map(|path| format!("{}/{path}", place.server().url()));
    let variables = [
        ("TF_HTTP_ADDRESS", state.as_str()),
        ("TF_HTTP_UPDATE_METHOD", "PUT"),
        ("TF_HTTP_LOCK_ADDRESS", &lock),
        ("TF_HTTP_LOCK_METHOD", "POST"),
        ("TF_HTTP_UNLOCK_ADDRESS", &lock),
        ("TF_HTTP_UNLOCK_METHOD", "DELETE"),
        ("TF_HTTP_USERNAME", "ci"),
        ("TF_HTTP_PASSWORD", "p:ü"),
    ];
    let shapes = || {
        let shape = |request: &Request| {
            let query = request.query.iter().flat_map(|query| query.split('&'));
            let names: BTreeSet<_> = query.map(|pair| pair.split('=').next()).collect();
            let headers = ["authorization", "x-team", "content-type"].map(|name| request.header(name));
            format!("{} {names:?} {headers:?}", request.line())
        };
        place.server().take_requests().iter().map(shape).collect::<BTreeSet<_>>()
    };
    project.run_with_env(APPLY, &variables).exits(0);
    let ours = shapes();
    project.edit("main.tf", "1", "2");
    for command in ["init", APPLY] {
        Process::start(project.tofu_command(command).envs(variables)).finish().exits(0);
    }
    assert_eq!((ours.len(), ours), (4, shapes()));
}

#[test]
fn with_no_lock_address_it_warns_and_sends_no_lock() {
    let place = HttpPlace::fresh();
    let project = with_settings(&format!("address = \"{}/state\"", place.server().url()));
    project.run(APPLY).exits(0).reports("the state is not locked");
    assert!(place.stored().is_some());
    project.run("force-unlock -force any").exits(1).reports("it has no `lock_address`");
    assert!(place.server().take_requests().iter().all(|request| request.path == "/state" && request.query.is_none()));
}

#[test]
fn a_lock_whose_answer_is_lost_is_used_or_withdrawn() {
    let (project, place) = site();
    disturb(&place, "LOCK", 1, lose_the_answer);
    project.run("plan").exits(0);
    assert!(!place.is_locked());

    disturb(&place, "LOCK", 1, lose_the_answer);
    project.run_with_env("plan", &[("TF_HTTP_RETRY_MAX", "0")]).exits(1).reports("cannot lock");
    assert!(!place.is_locked());
}

#[test]
fn a_withdrawal_never_ends_anothers_lock() {
    let (project, place) = site();
    disturb(&place, "LOCK", 1, lose_the_answer_and_let_another_in);
    project.run_with_env("plan", &[("TF_HTTP_RETRY_MAX", "0")]).exits(1).reports("cannot lock");
    assert_eq!((count(&place, "UNLOCK"), place.is_locked()), (0, true));
}

#[test]
fn where_the_server_names_no_holder_only_the_user_ends_a_doubtful_lock() {
    let (project, place) = site();
    let state = place.state().clone();
    place.server().intercept(move |request| {
        Some(match request.method.as_str() {
            "LOCK" if state.holder().is_some() => Response::new(409, ""),
            "LOCK" => lose_the_answer(&state, request),
            _ => state.answer(request),
        })
    });
    let refused = project.run("plan").exits(1);
    let command = format!("force-unlock {}", place.state().holder().expect("a lock")["ID"].as_str().expect("an id"));
    refused.reports(&command);
    assert_eq!(count(&place, "UNLOCK"), 0);
    project.run(&command.replace(' ', " -force ")).exits(0);
    assert!(!place.is_locked());
}

#[test]
fn an_unlock_is_repeated_only_while_the_lock_is_still_ours() {
    let (project, place) = site();
    disturb(&place, "UNLOCK", 1, |_, _| Response::new(502, ""));
    project.run("plan").exits(0);
    assert_eq!((count(&place, "UNLOCK"), place.is_locked()), (2, false));

    disturb(&place, "UNLOCK", 1, lose_the_answer_and_let_another_in);
    project.run("plan").exits(0);
    assert_eq!((count(&place, "UNLOCK"), place.is_locked()), (1, true));
}

#[test]
fn a_write_is_repeated_only_if_it_did_not_arrive() {
    let (project, place) = site();
    project.run(APPLY).exits(0);
    let state = place.stored();
    let cases: [(Fault, _); 2] = [(lose_the_answer, 1), (|_, _| Response::new(503, ""), 2)];
    for (fault, posts) in cases {
        place.store(state.as_deref());
        place.server().take_requests();
        disturb(&place, "POST", 1, fault);
        project.run("state rm local_file.motd").exits(0);
        assert_eq!((count(&place, "POST"), addresses(&project).len()), (posts, 0));
    }
}

#[test]
fn a_holder_whose_lock_was_forced_stops_and_leaves_the_next_ones_alone() {
    let (project, place) = site();
    let mut apply = project.start("apply");
    apply.wait_for("Only `yes` approves");
    place.state().set_holder(json!({ "ID": "another" }));
    apply.send("yes\n");
    apply.finish().exits(1).reports("was lost, because the server answered a write with 409");
    assert!(place.is_locked() && place.stored().is_none() && !project.path("motd.txt").exists());
}

#[test]
fn only_a_definite_answer_is_a_state_or_the_lack_of_one() {
    let (project, place) = site();
    let corrupt = Response::new(200, "{}").header("content-md5", "AAAAAAAAAAAAAAAAAAAAAA==");
    for (response, tries, complaint) in [
        (Response::new(401, ""), 1, "check `username`"),
        (Response::new(403, "no entry"), 1, "403 Forbidden: no entry"),
        (Response::new(500, ""), 3, "500"),
        (Response::new(302, "").header("location", "/elsewhere"), 1, "redirects are not followed"),
        (corrupt, 1, "does not match its Content-MD5"),
    ] {
        place.server().intercept(move |_| Some(response.clone()));
        project.run("state list").exits(1).reports(complaint);
        assert_eq!(count(&place, "GET"), tries, "{complaint}");
    }
    place.server().intercept(|_| Some(Response::new(204, "")));
    assert_eq!(addresses(&project), [""; 0]);
}

#[test]
fn secrets_stay_out_of_errors_even_if_the_server_quotes_them() {
    let server = Server::start();
    server.intercept(|request| Some(Response::new(403, format!("{:?} {:?}", request.query, request.header("x-key")))));
    let address = server.url_as("user:canary1@127.0.0.1");
    let project =
        with_settings(&format!("address = \"{address}/state?token=canary2\"\nheaders = {{ X-Key = \"canary3\" }}"));
    project.run("plan").exits(1).reports(&format!("{}/state:", server.url())).reports("token=").never_shows("canary");
}

#[test]
fn a_private_authority_and_a_client_certificate_are_used() {
    let authority = Authority::generate();
    let server = Server::start_with_tls(authority.server_for_own_clients("127.0.0.1"));
    HttpState::default().serve_on(&server);
    let project = with_settings(&format!("address = \"{}/state\"\nretry_max = 0", server.url()));
    let (root, (certificate, key)) = (authority.pem(), authority.client());
    let all = [
        ("TF_HTTP_CLIENT_CA_CERTIFICATE_PEM", root.as_str()),
        ("TF_HTTP_CLIENT_CERTIFICATE_PEM", &certificate),
        ("TF_HTTP_CLIENT_PRIVATE_KEY_PEM", &key),
    ];
    project.run_with_env("state list", &all).exits(0);
    project.run_with_env("state list", &all[..1]).exits(1).reports("cannot read");
    project.run_with_env("state list", &all[..2]).exits(1).reports("go together");
    project.run_with_env("state list", &all[1..]).exits(1).reports("certificate");
    project.edit("backend.tf", "retry_max = 0", "skip_cert_verification = true");
    project.run_with_env("state list", &all[1..]).exits(0);
}

#[test]
fn bad_settings_are_refused_by_name_before_any_request() {
    let server = Server::start();
    for (settings, complaint) in [
        ("lock_address = \"file:///canary\"", "`lock_address` is not an HTTP or HTTPS URL"),
        (&format!("lock_address = \"{}\"", server.url()), "but not `unlock_address`"),
        ("update_method = \"PO ST\"", "`update_method` must be an HTTP method"),
        ("headers = { Content-MD5 = \"canary\" }", "is reserved"),
        ("headers = { X-Key = \"canary\\r\\nX-Other: 1\" }", "has a control character"),
        ("username = \"ci\"\nheaders = { Authorization = \"canary\" }", "cannot both be set"),
        ("password = \"canary\"", "without `username`"),
        ("client_ca_certificate_pem = \"ca.pem\"", "is not valid PEM"),
        ("retry_max = -1", "retry_max"),
    ] {
        let project = with_settings(&format!("address = \"{}\"\n{settings}", server.url()));
        project.run("plan").exits(1).reports(complaint).never_shows("canary");
    }
    assert_eq!(server.listener().connections(), 0);
}

#[test]
fn a_state_may_come_compressed() {
    let (project, place) = site();
    let state = place.state().clone();
    place.server().intercept(move |request| Some(state.answer(request).gzipped()));
    converge(&project, "1 added");
}

#[test]
fn a_self_signed_certificate_is_trusted_when_given_and_otherwise_refused_with_a_hint() {
    let openssl = bulkhead_tests::Openssl::shared();
    let server = openssl.serve("self-signed", "");
    let project = with_settings(&format!("address = \"{}/state\"", server.url()));
    project.run("state pull").exits(1).reports("give its CA, or the certificate if it is self-signed");
    let trusted = [("TF_HTTP_CLIENT_CA_CERTIFICATE_PEM", &*openssl.pem("self-signed.crt"))];
    project.run_with_env("state pull", &trusted).exits(0).prints("served");
}
