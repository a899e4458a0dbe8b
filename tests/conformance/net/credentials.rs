//! The host applies secrets that the guest only names.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_sandbox::Outcome;
use bulkhead_tests::Gate;
use serde_json::json;

use super::*;

#[test]
fn a_secret_is_sent_as_a_header_a_bearer_token_or_a_password() {
    let server = agreeable(Server::start());
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("ann:{CANARY}")));
    for (token, option, name, value) in [
        (format!("{CANARY}\n"), "secret-header=x-key,/token", "x-key", CANARY),
        (format!("{CANARY}\r\n"), "bearer=/token", "authorization", &format!("Bearer {CANARY}")),
        (CANARY.to_owned(), "basic=ann,/token", "authorization", &basic),
        (format!("ann:{CANARY}"), "basic=/token", "authorization", &basic),
    ] {
        let case = client_of(&server).block(json!({ "token": token })).start();
        case.run(Export::Read, &format!("GET {} {option}", server.url())).succeeds();
        assert_eq!(only_request(&server).header(name), Some(value));
    }
}

#[test]
fn a_secret_that_is_not_set_is_an_error() {
    let server = Server::start();
    let ran = client_of(&server).start().run(Export::Read, &format!("GET {} bearer=/token", server.url()));
    ran.fails("invalid", "the provider's configuration has no string at `token`");
    assert_eq!(server.listener().connections(), 0);
}

/// A server that issues `token-1`, `token-2` and so on.
fn issuer() -> Server {
    let (server, mut issued) = (Server::start(), 0);
    server.intercept(move |_| {
        issued += 1;
        Some(Response::json(200, &json!({ "access_token": format!("token-{issued}"), "expires_in": 3600 })))
    });
    server
}

/// A case that grants both servers, and a request to `api` with a token from `issuer`.
fn with_oauth(api: &Server, issuer: &Server) -> (Case, String) {
    let case = granting("http_client", &[&api.url(), &issuer.url()]).block(json!({ "token": CANARY })).start();
    (case, format!("GET {} oauth={}/token", api.url(), issuer.url()))
}

#[test]
fn many_calls_share_one_oauth_token_until_it_is_turned_down() {
    let (api, issuer) = (Server::start(), issuer());
    let (case, request) = with_oauth(&api, &issuer);
    for wanted in ["Bearer token-1", "Bearer token-2"] {
        api.intercept(move |request| {
            Some(if request.header("authorization") == Some(wanted) { ok() } else { Response::new(401, "") })
        });
        for ran in at_once(&case, 20, &request) {
            assert_eq!(ran.succeeds(), "200 ok");
        }
        let fetch = only_request(&issuer);
        assert_eq!(fetch.body, "grant_type=client_credentials&scope=read+write");
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("client:{CANARY}")));
        assert_eq!(fetch.header("authorization"), Some(&*basic));
    }

    api.intercept(|_| Some(Response::new(401, "")));
    assert_eq!(case.run(Export::Read, &request).succeeds(), "401");
    only_request(&issuer);
}

/// golang.org/x/oauth2 reads a form in `internal/token.go`. GitHub's token endpoint answers with one.
#[test]
fn a_token_may_come_in_a_form_or_after_a_byte_order_mark() {
    for body in ["access_token=a%2Bb&token_type=bearer&expires_in=60\n", "\u{feff}{\"access_token\": \"a+b\"}"] {
        let (api, issuer) = (agreeable(Server::start()), Server::start());
        issuer.intercept(move |_| Some(Response::new(200, body)));
        let (case, request) = with_oauth(&api, &issuer);
        case.run(Export::Read, &request).succeeds();
        assert_eq!(only_request(&api).header("authorization"), Some("Bearer a+b"));
    }
}

#[test]
fn the_token_url_needs_a_grant() {
    let (api, issuer) = (Server::start(), issuer());
    let case = client_of(&api).block(json!({ "token": CANARY })).start();
    assert_denied(&case.run(Export::Read, &format!("GET {} oauth={}", api.url(), issuer.url())), &issuer.url());
    assert_eq!([api.listener().connections(), issuer.listener().connections()], [0, 0]);
}

#[test]
fn a_failure_to_get_a_token_is_shared_and_quotes_no_body() {
    let (api, issuer, gate) = (Server::start(), Server::start(), Gate::default());
    let refusal = Response::json(401, &json!({ "error": "invalid_client", "error_description": CANARY })).after(&gate);
    issuer.intercept(move |_| Some(refusal.clone()));
    let (case, request) = with_oauth(&api, &issuer);
    case.watch(|| {
        let creates = [(); 10].map(|()| case.begin(Export::Create, &request));
        issuer.wait_for("POST /token");
        case.wait_for(creates.len() - 1, |running| running.waiting_for.as_deref() == Some("an OAuth token"));
        gate.open();
        for ran in creates.map(|create| create.end()) {
            ran.fails("io", &format!("{} gave no OAuth token: it answered 401 (invalid_client)", issuer.url()));
            assert_eq!(ran.outcome, Some(Outcome::Gone));
        }
    });
    let [_in_header, in_form] = issuer.take_requests().try_into().unwrap();
    assert!(in_form.body.ends_with(&format!("&client_id=client&client_secret={CANARY}")));
    assert_eq!(api.listener().connections(), 0);
}
