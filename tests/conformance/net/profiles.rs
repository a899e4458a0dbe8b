//! Every shape of AWS profile. STS is a mock, since only its requests show whose keys assumed which role.
//!
//! The shapes and their order are those of `resolveCredsFromProfile` in AWS's SDK for Go.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tempfile::TempDir;

use super::sigv4::{key_of, post, signing, with_profiles};
use super::*;

const PRINT_KEYS: &str = r#"echo '{"Version": 1, "AccessKeyId": "COMMAND", "SecretAccessKey": "s"}'"#;
const KEYS: &str = "aws_access_key_id = STATIC\naws_secret_access_key = s\n";

struct Account {
    service: Server,
    sts: Server,
    container: Server,
    home: TempDir,
}

fn role(name: &str) -> String {
    format!("role_arn = arn:aws:iam::123456789012:role/{name}\n")
}

fn parameter(request: &Request, name: &str) -> String {
    let parameters = format!("&{}&{}", request.query.as_deref().unwrap_or_default(), request.body);
    parameters.split(&format!("&{name}=")).nth(1).unwrap().split('&').next().unwrap().to_owned()
}

/// Gives keys whose id ends in the last letter of the role's name.
fn assume(request: &Request) -> Response {
    let (action, letter) = (parameter(request, "Action"), parameter(request, "RoleArn").pop().unwrap());
    let keys = format!(
        "<Credentials><AccessKeyId>ASIAROLE0123456789A{letter}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
         <SessionToken>t</SessionToken><Expiration>2101-01-01T00:00:00Z</Expiration></Credentials>"
    );
    Response::new(200, format!("<{action}Response><{action}Result>{keys}</{action}Result></{action}Response>"))
}

impl Account {
    fn new() -> Self {
        let (sts, container, home) = (Server::start(), Server::start(), tempfile::tempdir().unwrap());
        sts.intercept(|request| Some(assume(request)));
        let keys = json!({
            "AccessKeyId": "CONTAINER", "SecretAccessKey": "s", "Token": "t", "Expiration": "2101-01-01T00:00:00Z"
        });
        container.intercept(move |_| Some(Response::json(200, &keys)));
        Self { service: agreeable(Server::start()), sts, container, home }
    }

    /// Sends a request as the profile `it`, whose settings come first in `profiles`.
    fn send(&self, profiles: &str) -> Ran {
        let setup = with_profiles(signing(&self.service), self.home.path(), &format!("[profile it]\n{profiles}"));
        let setup = setup.block(json!({ "profile": "it" })).env("AWS_ENDPOINT_URL_STS", &self.sts.url());
        let setup = setup.env("AWS_ACCESS_KEY_ID", "VARIABLE").env("AWS_SECRET_ACCESS_KEY", "s");
        let setup = setup.env("PATH", &format!("{}:/usr/bin:/bin", self.home.path().display()));
        let case = setup.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", &self.container.url()).start();
        case.run(Export::Read, &post(&self.service))
    }

    /// The ids of the keys that signed each request to STS, and then the request to the service.
    #[track_caller]
    fn signers(&self, profiles: &str) -> Vec<String> {
        self.send(profiles).succeeds();
        let to_sts = self.sts.take_requests();
        assert!(to_sts.iter().all(|request| parameter(request, "RoleSessionName").starts_with("bulkhead-")));
        let signed = to_sts.into_iter().chain(self.service.take_requests());
        signed.filter(|request| request.header("authorization").is_some()).map(|request| key_of(&request)).collect()
    }
}

#[test]
fn a_profile_of_any_shape_signs_as_the_identity_that_it_names() {
    let (account, a, b) = (Account::new(), role("A"), role("B"));
    let (as_a, as_b) = ("ASIAROLE0123456789AA", "ASIAROLE0123456789AB");
    let (token, cli) = (account.home.path().join("token"), account.home.path().join("aws"));
    fs::write(&token, "id-token").unwrap();
    let expected = "configure export-credentials --format=process --profile=it";
    fs::write(&cli, format!("#!/bin/sh\n[ \"$*\" = '{expected}' ] && {PRINT_KEYS}\n")).unwrap();
    fs::set_permissions(&cli, Permissions::from_mode(0o755)).unwrap();
    let web_identity = format!("web_identity_token_file = {}\n", token.display());
    for (profiles, signers) in [
        (format!("{a}{web_identity}"), &[as_a][..]),
        (format!("{a}credential_source = Environment"), &["VARIABLE", as_a]),
        (format!("{a}credential_source = EcsContainer"), &["CONTAINER", as_a]),
        (format!("{a}source_profile = base\n[profile base]\ncredential_process = {PRINT_KEYS}"), &["COMMAND", as_a]),
        (format!("{a}source_profile = it\n{KEYS}"), &["STATIC", as_a]),
        (
            format!("{a}source_profile = b\n[profile b]\n{b}source_profile = default\n[default]\n{KEYS}"),
            &["STATIC", as_b, as_a],
        ),
        (format!("{a}source_profile = b\n[profile b]\n{b}{web_identity}"), &[as_b, as_a]),
        (format!("{a}source_profile = b\n[profile b]\n{b}source_profile = b\n{KEYS}"), &["STATIC", as_b, as_a]),
        (format!("  region = us-east-1\n  {a}  credential_source = Environment"), &["VARIABLE", as_a]),
        (format!("{a}credential_source = EcsContainer\n{KEYS}"), &["STATIC", as_a]),
        (format!("{a}source_profile = b\n[profile b]\n{b}source_profile = gone\n{KEYS}"), &["STATIC", as_b, as_a]),
        (format!("credential_process = sh -c 'aws {expected}'"), &["COMMAND"]),
        ("login_session = arn:aws:iam::123456789012:user/ann\nregion = us-east-1".into(), &["COMMAND"]),
        (KEYS.replace('\n', " # a comment\r\n"), &["STATIC"]),
        ("region = us-east-1\ncli_pager = less\ns3 =\n  addressing_style = path".into(), &["CONTAINER"]),
    ] {
        assert_eq!(account.signers(&profiles), signers, "{profiles}");
    }
}

#[test]
fn a_profile_that_is_not_understood_is_an_error_and_never_the_machines_identity() {
    let (account, a) = (Account::new(), role("A"));
    for (profiles, problem) in [
        ("region = us-east-1\nfuture_session = x".into(), r#"has no keys, and has "future_session""#),
        ("region = us-east-1\nsso_session = work".into(), r#"has no keys, and has "sso_session""#),
        ("aws_access_key_id =".into(), "is empty"),
        ("aws_access_key_id = HALF".into(), "has only one of"),
        ("source_profile = default".into(), "has `source_profile`, but no `role_arn`"),
        (format!("{a}source_profile = default"), "is a `source_profile`, but has no keys"),
        (format!("{a}source_profile = it"), "is its own `source_profile`, but has no keys"),
        (format!("{a}source_profile = gone"), r#"there is no AWS profile "gone""#),
        (format!("{a}source_profile = b\n[profile b]\n{a}source_profile = it"), "is in a cycle"),
        (format!("{a}credential_source = Moon"), "unknown `credential_source`"),
        (format!("{a}source_profile = it\n{KEYS}mfa_serial = arn"), "has `mfa_serial`"),
        ("login_session = arn".into(), "cannot get AWS credentials"),
        (format!("[unfinished {CANARY}"), "is malformed"),
    ] {
        let ran = account.send(&profiles);
        assert!(
            ran.error().summary.contains(problem) && !format!("{:?}", ran.error()).contains(CANARY),
            "{:?}",
            ran.error()
        );
    }
    assert_eq!([&account.service, &account.container].map(|server| server.listener().connections()), [0, 0]);
}

#[test]
fn an_sso_login_is_for_the_account_of_the_profile_that_counts() {
    let (account, portal) = (Account::new(), Server::start());
    portal.intercept(|request| {
        let id = format!("SSO{}", parameter(request, "account_id"));
        let keys =
            json!({ "accessKeyId": id, "secretAccessKey": "s", "sessionToken": "t", "expiration": 4070908800000_u64 });
        Some(Response::json(200, &json!({ "roleCredentials": keys })))
    });
    // The file's name is the SHA-1 of the session's.
    let cache = account.home.path().join(".aws/sso/cache");
    fs::create_dir_all(&cache).unwrap();
    let token = r#"{"accessToken": "t", "expiresAt": "2099-01-01T00:00:00Z"}"#;
    fs::write(cache.join("11f6ad8ec52a2984abaafd7c3b516503785c2072.json"), token).unwrap();
    let profile =
        |header, id| format!("[{header}]\n  sso_session = x\n  sso_role_name = R\n  sso_account_id = {id} # a note\n");
    let session = "[sso-session x]\nsso_region = us-east-1\nsso_start_url = https://sso.test/start\n";
    let profiles = profile("profile default", 9) + &profile("default", 1) + session;
    let setup = with_profiles(signing(&account.service), account.home.path(), &profiles);
    // The proxy is there so that no request could leave this machine if the variable were ignored.
    let setup = setup.env("AWS_SSO_ENDPOINT", &portal.url()).env("HTTPS_PROXY", &portal.url());
    setup.start().run(Export::Read, &post(&account.service)).succeeds();
    assert_eq!(key_of(&only_request(&account.service)), "SSO9");
}

/// botocore retries both: the first as throttling, and the second by `data/_retry.json`.
#[test]
fn sts_is_asked_again_when_it_throttles_or_cannot_reach_the_identity_provider() {
    let (account, mut codes) = (Account::new(), ["Throttling", "IDPCommunicationError"].into_iter());
    account.sts.intercept(move |request| {
        let error = |code| format!("<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>");
        Some(codes.next().map_or_else(|| assume(request), |code| Response::new(400, error(code))))
    });
    let signers = account.signers(&format!("{}credential_source = Environment", role("A")));
    assert_eq!(signers, ["VARIABLE", "VARIABLE", "VARIABLE", "ASIAROLE0123456789AA"]);
}
