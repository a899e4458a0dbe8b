//! A secret stays out of the guest unless the policy reveals it, and out of all output even then.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value as Json, json};

use super::*;

const REVEAL: &str = r#"allow.reveal = ["token"]"#;

#[test]
fn memory_search() {
    let server = Server::start();
    server.intercept(|request| {
        Some(if request.path == "/token" {
            Response::json(200, &json!({ "access_token": "issued-5d2b8e" }))
        } else {
            ok()
        })
    });
    let block = json!({ "key": CANARY, "headers": { "x-key": "header-4c6e0a" } });
    let setup = || {
        let setup = granting("memory_search", &[&server.url()]).policy(r#"allow.sigv4 = ["sqs"]"#).block(block.clone());
        setup
            .env("AWS_ACCESS_KEY_ID", "AKID")
            .env("AWS_SECRET_ACCESS_KEY", "aws-9e1f")
            .env("AWS_SESSION_TOKEN", "aws-77b0")
    };
    let search = |case: &Case, text: &str| {
        let ran = case.run(Export::Read, &format!("{} {}", server.url(), text.chars().rev().collect::<String>()));
        assert!(!ran.diagnostics.has_errors(), "{}", ran.diagnostics);
        ran.output()
    };

    let (case, mut received) = (setup().start(), Vec::new());
    let basic = BASE64_STANDARD.encode(format!("user:{CANARY}"));
    for secret in [CANARY, "header-4c6e0a", "issued-5d2b8e", "aws-77b0", &basic] {
        assert_eq!(search(&case, secret), "not found", "{secret}");
        received.extend(server.take_requests().into_iter().flat_map(|request| request.headers));
        assert!(received.iter().any(|(_, value)| value.ends_with(secret)), "{secret}");
    }
    // The AWS key signs, and is never sent.
    assert_eq!(search(&case, "aws-9e1f"), "not found");

    let revealing = setup().policy(r#"allow.reveal = ["key"]"#).start();
    assert_eq!([search(&revealing, CANARY), search(&revealing, "header-4c6e0a")], ["found", "not found"]);
}

#[test]
fn reveal_needs_a_grant_of_that_attribute() {
    let block = json!({ "token": CANARY, "headers": { "x/key": "in a map" } });
    let case = granting("secret_leak", &[]).policy(r#"allow.reveal = ["headers"]"#).block(block).start();
    let sealed: Json = case.run(Export::Read, "/ sealed").succeeds().parse().unwrap();
    assert_eq!(sealed, json!({ "token": "/token", "headers": { "x/key": "/headers/x~1key" } }));
    assert_eq!(case.run(Export::Read, "/headers/x~1key").succeeds(), "in a map");

    let ran = case.run(Export::Read, "/token");
    assert_eq!(hint(ran.fails("denied", "the policy does not let the provider read `token`")), allowing(REVEAL));
}

/// Both are one component, so both claim the same name. Only the policy's name counts.
#[test]
fn two_providers_that_claim_one_name_share_no_secret_token_or_grant() {
    let (own, others) = (Server::start(), Server::start());
    for server in [&own, &others] {
        server.intercept(|request| {
            let credentials = request.header("authorization").unwrap_or_default();
            Some(Response::json(200, &json!({ "access_token": credentials.replace(' ', "-") })))
        });
    }
    let case = client_of(&own).block(json!({ "token": "first-canary" })).with_provider("case", "http_client");
    let case = case.policy(&format!("allow.net = {:?}", [own.url(), others.url()])).start();
    let other = case.configure("case", &json!({ "token": "second-canary", "secret_key": "third-canary" }));

    for (provider, canary) in [(&other, "second-canary"), (case.guest(), "first-canary")] {
        let options = format!("secret-header=x-key,/token oauth={}", own.url());
        case.run_on(provider, Export::Read, &format!("GET {} {options}", own.url())).succeeds();
        let [_fetch, request] = own.take_requests().try_into().unwrap();
        let token = format!("Bearer Basic-{}", BASE64_STANDARD.encode(format!("client:{canary}")));
        assert_eq!([request.header("x-key"), request.header("authorization")], [Some(canary), Some(&*token)]);
    }
    case.run(Export::Read, &format!("GET {} bearer=/secret_key", own.url()))
        .fails("invalid", "the provider's configuration has no string at `secret_key`");
    assert_denied(&case.run(Export::Read, &format!("GET {}", others.url())), &others.url());
}

#[test]
fn secret_leak() {
    let case = granting("secret_leak", &[]).policy(REVEAL).policy(r#"limits.write_timeout = "2s""#).logged();
    let case = case.block(json!({ "token": format!("{CANARY} \"&/\n") })).start();
    let redacted = "it is (redacted)!";

    let ran = case.run(Export::Read, "/token error");
    let error = ran.fails("", redacted);
    assert_eq!([detail(error), hint(error)], [redacted; 2]);
    for way in ["url", "split"] {
        case.run(Export::Read, &format!("/token {way}")).fails("", redacted);
    }
    case.run(Export::Read, "/token json").fails("", r#"it is "(redacted)"!"#);

    let ran = case.run(Export::Read, "/token panic");
    assert!(ran.error().code == Some("panic") && ran.error().summary.contains(redacted), "{}", ran.diagnostics);
    let ran = case.run(Export::Create, "/token progress");
    assert!(detail(ran.fails("deadline", "the create did not finish in 2s")).ends_with(redacted));

    for way in ["log", "print"] {
        let before = case.log().matches(redacted).count();
        case.run(Export::Read, &format!("/token {way}")).succeeds();
        assert_eq!(case.log().matches(redacted).count(), before + 1, "{way}");
    }
    assert!(!case.log().contains(CANARY));
}

#[test]
fn an_echoed_credential_that_the_host_derived_is_redacted_too() {
    let server = Server::start();
    server.intercept(|request| {
        let echo = request.header("authorization").unwrap_or_default().replace(' ', "/");
        Some(match &*request.path {
            "/token" => Response::json(200, &json!({ "access_token": "issued-5d2b8e" })),
            "/" => Response::new(307, "").header("location", &format!("/silent/{echo}")),
            _ => ok(),
        })
    });
    let (case, url) = (client_of(&server).policy(r#"limits.read_timeout = "2s""#), server.url());
    let case = case.block(json!({ "token": CANARY })).start();
    for (option, scheme) in [(format!("oauth={url}/token"), "Bearer"), ("basic=ann,/token".into(), "Basic")] {
        let ran = case.run(Export::Read, &format!("GET {url} {option}"));
        let error = ran.fails("deadline", "the read did not finish in 2s");
        assert_eq!(detail(error), format!("It was waiting for an answer to GET {url}/silent/{scheme}/(redacted)."));
    }
}
