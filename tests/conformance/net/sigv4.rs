//! The host finds AWS keys by the standard chain, and signs with them for granted services.

use std::fs;
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::*;

/// No case may ask the real metadata service.
pub(super) fn signing(server: &Server) -> Setup {
    client_of(server)
        .policy("allow.sigv4 = ['sqs']\nallow.http_read = ['POST /**']")
        .env("AWS_EC2_METADATA_DISABLED", "true")
}

fn with_keys_in_variables(setup: Setup) -> Setup {
    setup.env("AWS_ACCESS_KEY_ID", "FROM-ENV").env("AWS_SECRET_ACCESS_KEY", CANARY)
}

/// A home folder with an AWS configuration file.
pub(super) fn with_profiles(setup: Setup, home: &Path, profiles: &str) -> Setup {
    fs::create_dir_all(home.join(".aws")).unwrap();
    fs::write(home.join(".aws/config"), profiles).unwrap();
    setup.env("HOME", home.to_str().unwrap()).env("PATH", "/usr/bin:/bin")
}

pub(super) fn post(server: &Server) -> String {
    format!("POST {} sigv4=sqs,us-east-1", server.url())
}

pub(super) fn key_of(request: &Request) -> String {
    let credential = request.header("authorization").unwrap().strip_prefix("AWS4-HMAC-SHA256 Credential=");
    credential.unwrap().split('/').next().unwrap().to_owned()
}

#[track_caller]
fn signs_as(setup: Setup, server: &Server, key: &str) {
    setup.start().run(Export::Read, &post(server)).succeeds();
    assert_eq!(key_of(&only_request(server)), key);
}

#[test]
fn the_chain_goes_from_the_block_to_variables_to_profiles() {
    let (server, home) = (agreeable(Server::start()), tempfile::tempdir().unwrap());
    let keys = |name| format!("aws_access_key_id = {name}\naws_secret_access_key = {CANARY}\n");
    let profiles = format!("[default]\n{}[profile prod]\n{}", keys("DEFAULT"), keys("PROD"));
    let at_home = || with_profiles(signing(&server), home.path(), &profiles);
    signs_as(at_home(), &server, "DEFAULT");
    signs_as(at_home().env("AWS_PROFILE", "prod"), &server, "PROD");
    signs_as(with_keys_in_variables(at_home()), &server, "FROM-ENV");
    signs_as(at_home().env("AWS_ACCESS_KEY", "OLD-NAME").env("AWS_SECRET_KEY", CANARY), &server, "OLD-NAME");
    signs_as(at_home().env("AWS_DEFAULT_PROFILE", "prod"), &server, "PROD");
    signs_as(with_keys_in_variables(at_home()).block(json!({ "profile": "prod" })), &server, "PROD");
    let block = json!({ "access_key": "BLOCK", "secret_key": CANARY, "profile": "prod" });
    signs_as(with_keys_in_variables(at_home()).block(block), &server, "BLOCK");
}

#[test]
fn a_credential_command_runs_once_and_outside_the_terminals_process_group() {
    let (server, home) = (agreeable(Server::start()), tempfile::tempdir().unwrap());
    let (script, runs) = (home.path().join("keys.sh"), home.path().join("runs"));
    let keys = json!({ "Version": 1, "AccessKeyId": "COMMAND", "SecretAccessKey": CANARY });
    fs::write(&script, format!("echo $(cut -d' ' -f5 /proc/$$/stat) >> {runs:?}; echo '{keys}'")).unwrap();
    let profiles = format!("[default]\ncredential_process = sh {}\n", script.display());
    let case = with_profiles(signing(&server), home.path(), &profiles).start();
    at_once(&case, 20, &post(&server)).iter().for_each(|ran| _ = ran.succeeds());
    assert!(server.take_requests().iter().all(|request| key_of(request) == "COMMAND"));
    let runs = fs::read_to_string(runs).unwrap();
    let [group] = runs.split_whitespace().collect::<Vec<_>>().try_into().unwrap();
    assert_ne!(group, nix::unistd::getpgrp().to_string());
}

#[test]
fn a_credential_command_and_its_children_end_with_the_operation() {
    let (server, home) = (Server::start(), tempfile::tempdir().unwrap());
    let child = home.path().join("child");
    let profiles = format!("[default]\ncredential_process = sleep 600 & echo $! >{child:?}; wait\n");
    let case = with_profiles(signing(&server), home.path(), &profiles).start();
    let read = case.begin(Export::Read, &post(&server));
    bulkhead_tests::wait_until("the command", || fs::read_to_string(&child).is_ok_and(|id| id.ends_with('\n')));
    case.interrupt.stop();
    read.end().fails("cancelled", "interrupted");
    let command_line = format!("/proc/{}/cmdline", fs::read_to_string(&child).unwrap().trim());
    bulkhead_tests::wait_until("its child to end", || fs::read(&command_line).unwrap_or_default().is_empty());
}

#[test]
fn a_source_that_fails_is_not_passed_over_for_another_identity() {
    let (server, container, home) = (Server::start(), Server::start(), tempfile::tempdir().unwrap());
    let profiles = "[default]\ncredential_process = sh -c \"echo the vault is sealed >&2; exit 3\"\n";
    let setup = || {
        with_profiles(signing(&server), home.path(), profiles)
            .env("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container.url())
    };
    let ran = setup().start().run(Export::Read, &post(&server));
    assert!(hint(ran.fails("denied", "cannot get AWS credentials")).contains("the vault is sealed"));
    let ran = setup().env("AWS_PROFILE", "prdo").start().run(Export::Read, &post(&server));
    ran.fails("denied", r#"there is no AWS profile "prdo""#);
    assert_eq!([server.listener().connections(), container.listener().connections()], [0, 0]);
}

#[test]
fn a_containers_keys_are_fetched_again_when_they_expire() {
    let (server, container) = (agreeable(Server::start()), Server::start());
    let mut expiries = [("OLD", "2001-01-01T00:00:00Z"), ("NEW", "2101-01-01T00:00:00Z")].into_iter();
    container.intercept(move |_| {
        let (key, expiry) = expiries.next()?;
        let keys = json!({ "AccessKeyId": key, "SecretAccessKey": CANARY, "Token": "session", "Expiration": expiry });
        Some(Response::json(200, &keys))
    });
    let case = signing(&server).env("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container.url()).start();
    (0..3).for_each(|_| _ = case.run(Export::Read, &post(&server)));
    assert_eq!(server.take_requests().iter().map(key_of).filter(|key| key == "NEW").count(), 2);
    assert_eq!(container.take_requests().len(), 2);
}

#[test]
fn a_role_is_assumed_unless_the_configuration_is_untrusted() {
    let (server, sts) = (agreeable(Server::start()), Server::start());
    sts.intercept(|_| {
        let keys = "<AccessKeyId>ASIAROLE0123456789AB</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>\
            <SessionToken>session</SessionToken><Expiration>2101-01-01T00:00:00Z</Expiration>";
        let result = format!("<AssumeRoleResult><Credentials>{keys}</Credentials></AssumeRoleResult>");
        Some(Response::new(200, format!("<AssumeRoleResponse>{result}</AssumeRoleResponse>")))
    });
    let role = json!({ "assume_role": { "role_arn": "arn:aws:iam::123456789012:role/deploy", "external_id": "x-1" } });
    let setup = || with_keys_in_variables(signing(&server)).env("AWS_ENDPOINT_URL_STS", &sts.url());
    signs_as(setup().block(role.clone()), &server, "ASIAROLE0123456789AB");
    let asked = only_request(&sts);
    assert_eq!(key_of(&asked), "FROM-ENV");
    assert!(format!("{asked:?}").contains("ExternalId=x-1"));

    for (name, block) in [("assume_role", role), ("profile", json!({ "profile": "admin" }))] {
        let ran = setup().under_operator().block(block).start().run(Export::Read, &post(&server));
        ran.fails("denied", &format!("an operator's policy does not let the configuration set `{name}`"));
    }
    assert!(server.take_requests().is_empty() && sts.take_requests().is_empty());
}

#[test]
fn without_keys_nothing_is_sent() {
    let server = Server::start();
    let ran = signing(&server).start().run(Export::Read, &post(&server));
    assert!(hint(ran.fails("denied", "there are no AWS credentials")).contains("AWS_ACCESS_KEY_ID"));
    let ran = signing(&server).block(json!({ "access_key": "HALF" })).start().run(Export::Read, &post(&server));
    ran.fails("invalid", "`access_key` and `secret_key` go together, and only one is set");
    assert_eq!(server.listener().connections(), 0);
}

fn signing_for_sqs(server: &Server) -> Case {
    let block = json!({ "access_key": "AKIDEXAMPLE", "secret_key": CANARY, "token": "session" });
    signing(server).block(block).start()
}

#[test]
fn sigv4_signs_only_for_a_granted_service() {
    let server = Server::start();
    let case = signing_for_sqs(&server);
    let ran = case.run(Export::Read, &format!("POST {} sigv4=iam,us-east-1", server.url()));
    let error = ran.fails("denied", r#"the policy does not grant signing for the AWS service "iam""#);
    assert_eq!(hint(error), allowing(r#"allow.sigv4 = ["iam"]"#));
    case.run(Export::Read, &format!("POST {} sigv4=sqs,us-east-1/iam", server.url()))
        .fails("invalid", r#""us-east-1/iam" is not an AWS region"#);
    assert_eq!(server.listener().connections(), 0);
}

/// The test works the signature out from what the server received, without the host's signer.
#[test]
fn a_sigv4_signature_is_valid() {
    let server = agreeable(Server::start());
    let options = "sigv4=sqs,eu-west-1 header=x-amz-target,Send body=hello";
    signing_for_sqs(&server).run(Export::Read, &format!("POST {}/queue?b=2&a=1 {options}", server.url())).succeeds();
    let request = only_request(&server);
    assert_eq!(request.header("x-amz-security-token"), Some("session"));

    let hash = |text: &str| hex::encode(Sha256::digest(text));
    let (signed, time) = (
        "host;x-amz-content-sha256;x-amz-date;x-amz-security-token;x-amz-target",
        request.header("x-amz-date").unwrap(),
    );
    let headers: String = signed.split(';').map(|name| format!("{name}:{}\n", request.header(name).unwrap())).collect();
    let canonical = format!("POST\n/queue\na=1&b=2\n{headers}\n{signed}\n{}", hash(&request.body));
    let scope = format!("{}/eu-west-1/sqs/aws4_request", &time[..8]);
    let key = scope.split('/').fold(format!("AWS4{CANARY}").into_bytes(), |key, part| hmac(&key, part));
    let signature = hex::encode(hmac(&key, &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hash(&canonical))));
    let expected =
        format!("AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/{scope}, SignedHeaders={signed}, Signature={signature}");
    assert_eq!(request.header("authorization"), Some(&*expected));
}

/// HMAC-SHA256 (RFC 2104), for a key of at most one block.
fn hmac(key: &[u8], message: &str) -> Vec<u8> {
    let padded = |pad: u8| (0..64).map(|index| key.get(index).unwrap_or(&0) ^ pad).collect::<Vec<_>>();
    let inner = Sha256::new().chain_update(padded(0x36)).chain_update(message).finalize();
    Sha256::new().chain_update(padded(0x5c)).chain_update(inner).finalize().to_vec()
}
