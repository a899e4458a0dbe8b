//! Certificates from the usual `openssl` recipes, on OpenSSL's own server, in both versions of TLS.

use bulkhead_tests::Openssl;
use serde_json::json;

use super::*;

const TRUST: &str = "trust=/ca";
const INSECURE: &str = "skip-verification";

/// Fetches from a `server` (the name of its certificate, and its options) while trusting the certificate `ca`.
fn fetch(server: (&str, &str), ca: &str, client: (&str, &str), options: &str, check: impl Fn(Ran)) {
    let openssl = Openssl::shared();
    let (ca, certificate, key) = (openssl.pem(&format!("{ca}.crt")), openssl.pem(client.0), openssl.pem(client.1));
    let servers = ["-tls1_2", "-tls1_3"].map(|version| openssl.serve(server.0, &format!("{} {version}", server.1)));
    let case = granting("http_client", &["https://127.0.0.1:*"]).policy("allow.unverified_tls = true");
    let case = case.block(json!({ "ca": ca, "certificate": certificate, "key": key })).start();
    for server in servers {
        check(case.run(Export::Read, &format!("GET {}/state {options}", server.url())));
    }
}

const V1_CLIENT: (&str, &str) = ("v1.crt", "v1.key");

fn works(ran: Ran) {
    assert!(ran.succeeds().contains("served"));
}

#[test]
fn a_server_certificate_that_go_accepts_is_accepted() {
    for (server, ca, options) in [
        (("self-signed", ""), "self-signed", TRUST),
        (("marked", ""), "ca", TRUST),
        (("long-serial", ""), "long-serial", TRUST),
        (("v1", ""), "ca", INSECURE),
        (("p521", ""), "p521-ca", TRUST),
        (("sha512", ""), "p256-ca", TRUST),
        (("self-signed", "-curves P-521"), "self-signed", TRUST),
    ] {
        fetch(server, ca, V1_CLIENT, options, works);
    }
}

#[test]
fn a_client_certificate_may_be_of_version_1_or_on_p521() {
    let (server, identify) = (("ordinary", "-Verify 1 -verify_return_error"), "trust=/ca identify=/certificate,/key");
    for client in [V1_CLIENT, ("p521.crt", "p521.key"), ("p521.crt", "p521-traditional.key")] {
        fetch(server, "ca", client, identify, works);
    }
    fetch(server, "ca", ("v1.crt", "ca.key"), identify, |ran| assert!(ran.error().summary.contains("KeyMismatch")));
}

#[test]
fn a_strangers_certificate_a_wrong_name_and_an_expired_one_fail_with_a_hint() {
    const STRANGER: &str = "no trusted authority signed";
    for (server, ca, advice) in [
        ("self-signed", "ca", STRANGER),
        ("marked", "impostor-ca", STRANGER),
        ("marked-outside-limits", "limited-ca", STRANGER),
        ("p521", "ca", STRANGER),
        ("under-no-authority", "no-authority", STRANGER),
        ("under-expired-ca", "expired-ca", STRANGER),
        ("ordinary", "impostor-ca", "another CA of the same name"),
        ("for-clients", "ca", "serverAuth"),
        ("for-clients", "for-clients", "serverAuth"),
        ("v1", "impostor-ca", STRANGER),
        ("other-name", "ca", "subjectAltName"),
        ("self-signed-other-name", "self-signed-other-name", "subjectAltName"),
        ("v1", "ca", "the common name does not count"),
        ("expired", "ca", "renew"),
        ("expired", "expired", "renew"),
        ("v1-expired", "ca", "renew"),
    ] {
        fetch((server, ""), ca, V1_CLIENT, TRUST, |ran| {
            let error = ran.error();
            assert!(error.code == Some("connect") && hint(error).contains(advice), "{server} under {ca}: {error:?}");
        });
    }
}
