//! Private authorities and client certificates, over HTTP and over TCP.

use std::fs;

use bulkhead_tests::{Authority, Listener, Tls};
use serde_json::{Value as Json, json};

use super::*;

const NAME: &str = "api.example.test";
const LAX: &str = "allow.unverified_tls = true";
const READS_BY_POST: &str = "allow.http_read = ['POST /']";

/// Connects to a server with these settings over HTTP and over TCP, with the guests' TLS `options`.
fn over_both(tls: &Tls, block: &Json, options: &[&str], check: impl Fn(&str, Ran)) {
    let (web, raw) = (agreeable(Server::start_with_tls(tls.clone())), Listener::echo(Some(tls.clone())));
    let (url, address) = (web.url_as(NAME), format!("{NAME}:{}", raw.port()));
    let in_full = options.join(" ").replace("trust", "trust=/ca").replace("identify", "identify=/certificate,/key");
    for (guest, endpoint, input) in [
        ("http_client", url.clone(), format!("POST {url} {in_full}")),
        ("tcp_client", format!("tcp://{address}"), format!("{address},tls,{} say=ok hear=2", options.join(","))),
    ] {
        check(
            &endpoint,
            granting(guest, &[&endpoint])
                .policy(LAX)
                .policy(READS_BY_POST)
                .block(block.clone())
                .start()
                .run(Export::Read, &input),
        );
    }
    web.listener().wait_for_open(0);
    raw.wait_for_open(0);
}

fn works(_: &str, ran: Ran) {
    assert!(ran.succeeds().ends_with(" ok"));
}

#[test]
fn a_private_authority_is_trusted_only_when_given() {
    let authority = Authority::generate();
    let (tls, block) = (authority.server(NAME), json!({ "ca": authority.pem() }));
    over_both(&tls, &block, &["trust"], works);
    over_both(&tls, &block, &[], |endpoint, ran| {
        let error =
            ran.fails("connect", &format!("cannot connect to {endpoint}: invalid peer certificate: UnknownIssuer"));
        assert!(hint(error).starts_with("no trusted authority signed the server's certificate; give its CA"));
    });
    over_both(&tls, &json!({ "ca": Authority::generate().pem() }), &["trust"], |endpoint, ran| {
        ran.fails("connect", &format!("cannot connect to {endpoint}: invalid peer certificate: BadSignature"));
    });
}

#[test]
fn a_certificate_for_another_name_passes_only_without_verification() {
    let authority = Authority::generate();
    let (tls, block) = (authority.server("other.example.test"), json!({ "ca": authority.pem() }));
    over_both(&tls, &block, &["skip-verification"], works);
    over_both(&tls, &block, &["trust"], |endpoint, ran| {
        let cause = format!(
            r#"certificate not valid for name "{NAME}"; certificate is only valid for DnsName("other.example.test")"#
        );
        ran.fails("connect", &format!("cannot connect to {endpoint}: invalid peer certificate: {cause}"));
    });
}

#[test]
fn a_client_certificate_is_presented_when_asked_for() {
    let authority = Authority::generate();
    let (tls, (certificate, key)) = (authority.server_for_own_clients(NAME), authority.client());
    let block = json!({ "ca": authority.pem(), "certificate": certificate, "key": key });
    over_both(&tls, &block, &["trust", "identify"], works);
    over_both(&tls, &block, &["trust"], assert_turned_away);
}

/// The server's alert races its closing of the connection, so the cause varies.
fn assert_turned_away(endpoint: &str, ran: Ran) {
    let error = ran.error();
    assert!(
        error.code == Some("io") && error.summary.starts_with(&format!("the connection to {endpoint} failed: ")),
        "{error}"
    );
}

#[test]
fn skipping_verification_needs_a_grant_and_shares_no_connection() {
    let tls = Authority::generate().server("127.0.0.1");
    let (web, raw) = (agreeable(Server::start_with_tls(tls.clone())), Listener::echo(Some(tls)));
    let (url, address) = (web.url(), format!("127.0.0.1:{}", raw.port()));
    for (guest, endpoint, lax, strict) in [
        ("http_client", url.clone(), format!("GET {url} skip-verification"), format!("GET {url}")),
        (
            "tcp_client",
            format!("tcp://{address}"),
            format!("{address},tls,skip-verification say=a hear=1 hand-back"),
            format!("{address},tls"),
        ),
    ] {
        let case = granting(guest, &[&endpoint]).start();
        let denial = "the policy does not let the provider skip TLS verification";
        assert!(hint(case.run(Export::Read, &lax).fails("denied", denial)).ends_with(LAX));

        let case = granting(guest, &[&endpoint]).policy(LAX).start();
        case.run(Export::Read, &lax).succeeds();
        case.run(Export::Read, &strict)
            .fails("connect", &format!("cannot connect to {endpoint}: invalid peer certificate: UnknownIssuer"));
    }
}

#[test]
fn keys_come_from_files_that_the_guest_cannot_read_and_follow_no_redirect() {
    let authority = Authority::generate();
    let [server, other] =
        [(); 2].map(|()| agreeable(Server::start_with_tls(authority.server_for_own_clients("127.0.0.1"))));
    let block = json!({ "ca": "ca.pem", "certificate": "client.pem", "key": "../client.key" });
    let case = granting("http_client", &[&server.url(), &other.url()]).block(block).start();
    let (certificate, key) = authority.client();
    for (name, text) in [("ca.pem", authority.pem()), ("client.pem", certificate), ("../client.key", key)] {
        fs::write(case.project().join(name), text).unwrap();
    }
    let request = format!("GET {} trust=file:/ca identify=file:/certificate,file:/key", server.url());
    works("", case.run(Export::Read, &request));

    let redirect = Response::new(307, "").header("location", &other.url());
    server.intercept(move |_| Some(redirect.clone()));
    assert_turned_away(&other.url(), case.run(Export::Read, &request));
    assert!(other.take_requests().is_empty());
}

#[test]
fn a_secret_passed_off_as_pem_or_as_a_file_is_not_quoted_to_the_guest() {
    let server = Server::start_with_tls(Authority::generate().server("127.0.0.1"));
    let unreadable = "cannot read the file that `token` names";
    for (token, pem, message) in [
        (CANARY.to_owned(), "/token", "`token` does not give a certificate in PEM form".to_owned()),
        (CANARY.to_owned(), "file:/token", format!("{unreadable}: No such file or directory (os error 2)")),
        (format!("../{CANARY}"), "file:/token", format!("{unreadable}: the policy does not grant it")),
    ] {
        let case = client_of(&server).under_operator().block(json!({ "token": token })).start();
        // The guest gives the message backwards, where no redaction would catch a secret.
        let ran = case.run(Export::Read, &format!("GET {} trust={pem} hide-errors", server.url()));
        assert_eq!(ran.output().chars().rev().collect::<String>(), message);
    }
}
