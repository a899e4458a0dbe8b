//! Who is served, and what a client that is not Terraform can do to the process.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use bulkhead_tests::{Process, Signal};
use rustls::crypto::ring::sign::any_supported_type;

use super::client::*;

const NOTHING_TO_SAY: &str = "status 0: ";
/// `{ input = "you", output = null }`
const SUBJECT: &[u8] = b"\x82\xa5input\xa3you\xa6output\xc0";

/// A request with a type's name, and a value as its second field.
fn about(type_name: &str, msgpack: &[u8]) -> Vec<u8> {
    [field(1, type_name.as_bytes()), field(2, &field(1, msgpack))].concat()
}

#[track_caller]
fn assert_has(answer: &str, text: &str) {
    assert!(answer.contains(text), "{answer:?} lacks {text:?}");
}

#[tokio::test]
async fn only_the_holder_of_terraforms_key_is_served() {
    let plugin = Plugin::start();
    let other = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let p256 = any_supported_type(&other.signing_key.into()).unwrap();
    let strangers = [
        ("no certificate", None),
        ("another P-256 certificate", presenting(&other.cert.pem(), p256.clone())),
        ("another P-521 certificate", presenting(ANOTHER, Arc::new(P521(2)))),
        ("Terraform's certificate and a P-256 key", presenting(TERRAFORMS, p256)),
        ("Terraform's certificate and another P-521 key", presenting(TERRAFORMS, Arc::new(P521(2)))),
    ];
    for (who, identity) in strangers {
        assert!(plugin.connect_as(identity).await.is_err(), "a client with {who} was served");
    }
    plugin.connect().await;
    assert_eq!(plugin.socket.parent().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn it_does_not_start_without_a_certificate_or_protocol_6() {
    let cases = [
        ("PLUGIN_CLIENT_CERT", None, "unset TF_DISABLE_PLUGIN_TLS"),
        ("PLUGIN_CLIENT_CERT", Some("nonsense"), "not a certificate"),
        ("PLUGIN_PROTOCOL_VERSIONS", Some("4,5"), "needs plugin protocol 6"),
    ];
    for (variable, value, reason) in cases {
        let (mut command, _hosted) = Plugin::command();
        command.env_remove(variable).envs(value.map(|value| (variable, value)));
        Process::start(&mut command).finish().exits(1).prints(reason);
    }
}

#[tokio::test]
async fn malformed_messages_and_values_get_an_error_and_the_process_goes_on() {
    let plugin = Plugin::start();
    let client = plugin.connect().await;
    assert_has(&client.call("ReadDataSource", &about("case_subject", SUBJECT)).await, "has not been configured");
    assert_eq!(client.call("ConfigureProvider", b"").await, NOTHING_TO_SAY);

    let bodies = [
        (Vec::new(), 13),
        (vec![0, 0], 13),
        (vec![0, 0, 0, 0, 9, 1], 13),
        (vec![7, 0, 0, 0, 0], 13),
        (vec![0, 0xff, 0xff, 0xff, 0xff], 11),
        (frame(b"\xff\xff\xff"), 13),
        (frame(&field(1, b"\xff")), 13),
    ];
    for (body, status) in bodies {
        let answer = client.send("/tfplugin6.Provider/ReadResource", body.clone()).await.unwrap();
        assert_eq!(answer, format!("status {status}: "), "{body:?}");
    }
    assert_eq!(client.call("OpenEphemeralResource", b"").await, "status 12: ");

    let values: [(&[u8], &str); 4] = [
        (b"\xc1", "object required"),
        (&SUBJECT[..9], "cut short"),
        (b"\x82\xa5input\x01\xa6output\xc0", "string required"),
        (b"\xc0", "an object is required"),
    ];
    for method in ["ValidateResourceConfig", "ReadResource", "ReadDataSource", "ApplyResourceChange"] {
        assert_has(&client.call(method, &about("case_subjcet", SUBJECT)).await, "`case_subjcet`");
        for (value, problem) in values {
            assert_has(&client.call(method, &about("case_subject", value)).await, problem);
        }
    }
    let upgrade = |raw: &[u8]| [field(1, b"case_subject"), field(3, raw)].concat();
    assert_has(&client.call("UpgradeResourceState", &upgrade(&field(1, b"{"))).await, "invalid JSON");
    assert_has(&client.call("UpgradeResourceState", &upgrade(b"")).await, "flat form");
    assert_has(&client.call("UpgradeResourceIdentity", &upgrade(&field(1, b"{}"))).await, "has no identity");

    assert_has(&client.call("ReadDataSource", &about("case_subject", SUBJECT)).await, "hello, you");
}

#[tokio::test]
async fn stop_is_sticky_and_shutdown_ends_the_process() {
    let mut plugin = Plugin::start();
    let (client, read) = (plugin.connect().await, about("case_subject", SUBJECT));
    assert_eq!(client.call("ConfigureProvider", b"").await, NOTHING_TO_SAY);
    assert_has(&client.call("ReadDataSource", &read).await, "hello, you");

    assert_eq!(client.call("StopProvider", b"").await, NOTHING_TO_SAY);
    plugin.process.signal(Signal::SIGINT);
    for _ in 0..3 {
        assert_has(&client.call("ReadDataSource", &read).await, "interrupted");
    }

    assert_eq!(client.send("/plugin.GRPCController/Shutdown", frame(b"")).await.unwrap(), NOTHING_TO_SAY);
    plugin.process.finish().exits(0);
    assert!(!plugin.socket.parent().unwrap().exists());
}
