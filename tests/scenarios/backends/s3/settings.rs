//! What the settings do to requests, and which are refused.

use std::io::Write;
use std::os::unix::process::CommandExt;

use bulkhead_tests::{Authority, Moto, Place, Process, Project, Proxy, Response, S3Place, Server, Signal};
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use serde_json::json;

use super::OUTPUT;
use crate::backends::suite::signals::{hold_reader, make_fifo};
use crate::support::*;

/// A project with MinIO's key in its environment, which moto accepts too.
pub(super) fn project_at(url: &str, settings: &str) -> Project {
    let project = project(OUTPUT).kept_in(&S3Place::fresh());
    project.write("backend.tf", format!("terraform {{\n{}\n}}\n", S3Place::block_for(url, settings)));
    project
}

pub(super) fn moto_with_bucket(name: &str) -> &'static Moto {
    assert_eq!(Moto::shared().send("s3", "us-east-1", &format!("PUT /{name}"), &[], "").0, 200);
    Moto::shared()
}

#[test]
fn an_awkward_key_is_signed_and_is_where_opentofu_looks() {
    let minio = S3Place::server();
    assert_eq!(minio.send("PUT", "/private", "").0, 200);
    let project = project_at(&minio.url(), "bucket = \"private\"\nkey = \"a b/é+&=?#%41<.tfstate\"");
    project.run_with_env(APPLY, &[("TF_WORKSPACE", "blue")]).exits(0);
    project.tofu("init").exits(0);
    project.tofu("workspace select blue").exits(0);
    project.tofu("output word").exits(0).prints("one");

    let wrong = [("AWS_SECRET_ACCESS_KEY", "wrong-canary")];
    project.run_with_env("state list", &wrong).exits(1).reports("SignatureDoesNotMatch").never_shows("canary");
}

#[test]
fn a_missing_bucket_is_not_a_missing_state() {
    let project = project_at(&S3Place::server().url(), "bucket = \"nonesuch\"\nkey = \"k\"");
    for command in ["state list", "plan"] {
        project.run(command).exits(1).reports("s3://nonesuch/k").reports("NoSuchBucket");
    }
}

#[test]
fn every_object_is_stored_as_the_settings_say() {
    const KEY: &str = "4Dm1n4rphuFgawxuzY/bEfvLf6rYK0gIjfaDSLlfXNk=";
    let (moto, proxy) = (moto_with_bucket("headers"), Proxy::start());
    let customer = format!("sse_customer_key = {KEY:?}\nskip_s3_checksum = true");
    for (key, encryption, header, value) in [
        ("plain", "", "x-amz-server-side-encryption", "AES256"),
        ("kms", "kms_key_id = \"alias/it\"", "x-amz-server-side-encryption-aws-kms-key-id", "alias/it"),
        ("customer", &customer, "x-amz-server-side-encryption-customer-key", KEY),
    ] {
        let settings = format!(
            r#"bucket = "headers"
            key = "{key}"
            http_proxy = "http://127.0.0.1:{}"
            acl = "bucket-owner-full-control"
            state_tags = {{ of = "a state" }}
            lock_tags = {{ of = "lock" }}
            encrypt = true
            {encryption}"#,
            proxy.listener().port()
        );
        let project = project_at(&moto.url().replace("127.0.0.1", "s3.test"), &settings);
        project.write("file.tf", ONE_FILE).run(APPLY).exits(0).never_shows(KEY);

        let requests = proxy.take_requests();
        assert!(requests.iter().all(|request| request.path.starts_with("http://headers.s3.test:")));
        let puts: Vec<_> = requests.iter().filter(|request| request.method == "PUT").collect();
        // With no `use_lockfile`, there is a lock all the same.
        assert!([".tflock", ".journal/"].iter().all(|part| puts.iter().any(|put| put.path.contains(part))));
        for put in puts {
            let tags = if put.path.ends_with(".tflock") { "of=lock" } else { "of=a%20state" };
            let sent = [header, "x-amz-acl", "x-amz-tagging"].map(|name| put.header(name));
            assert_eq!(sent, [value, "bucket-owner-full-control", tags].map(Some), "{}", put.path);
            assert_eq!(put.header("x-amz-checksum-sha256").is_none(), key == "customer");
        }
        let mut gets = requests.iter().filter(|request| request.method == "GET" && request.query.is_none());
        assert!(gets.all(|get| get.header(header).is_some() == (key == "customer")));
    }
}

#[test]
fn the_account_is_checked_after_the_role_is_assumed() {
    let role = r#"assume_role = { role_arn = "arn:aws:iam::111122223333:role/states" }"#;
    let url = moto_with_bucket("accounts").url();
    let plan =
        |settings: &str| project_at(&url, &format!("bucket = \"accounts\"\nkey = \"k\"\n{settings}")).run("plan");
    plan(r#"allowed_account_ids = ["123456789012"]"#).exits(0);
    plan(&format!("{role}\nallowed_account_ids = [\"123456789012\"]")).exits(1).reports("account \"111122223333\"");
    plan(r#"forbidden_account_ids = ["123456789012"]"#).exits(1).reports("`forbidden_account_ids` rules out");
}

#[test]
fn tls_is_checked_and_only_no_such_key_means_no_state() {
    let authority = Authority::generate();
    let server = Server::start_with_tls(authority.server("127.0.0.1"));
    let list = |settings: &str| {
        let project = project_at(&server.url(), &format!("bucket = \"b\"\nkey = \"k\"\nmax_retries = 1\n{settings}"));
        project.write("ca.pem", authority.pem()).run("state list").exits(1)
    };
    let answer = |status, region: &'static str| {
        server.intercept(move |request| match request.query {
            Some(_) => {
                Some(Response::new(200, "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"))
            }
            None => Some(Response::new(status, "").header("x-amz-bucket-region", region)),
        });
    };
    list("").reports("certificate");
    answer(404, "us-east-1");
    list("insecure = true").reports("404 Not Found");
    answer(301, "eu-west-1");
    list("custom_ca_bundle = \"ca.pem\"").reports("the bucket is in eu-west-1");
    answer(500, "us-east-1");
    server.take_requests();
    list("insecure = true").reports("500 Internal Server Error");
    assert_eq!(server.take_requests().iter().filter(|request| request.path == "/b/k").count(), 2);
}

#[test]
fn unusable_settings_are_refused_by_name_before_any_request() {
    let server = Server::start();
    for (settings, complaint) in [
        ("key = \"a/../b\"", "not a usable `key`"),
        ("key = \"k\"\nworkspace_key_prefix = \"/a\"", "not a usable `workspace_key_prefix`"),
        ("key = \"k\"\nrole_arn = \"a\"", "does not support `role_arn`"),
        ("key = \"k\"\nretry_mode = \"adaptive\"", "does not support `retry_mode`"),
        ("key = \"k\"\nkms_key_id = \"a\"", "without `encrypt = true`"),
        ("key = \"k\"\nencrypt = true\nsse_customer_key = \"canary\"", "must be 32 bytes"),
        ("key = \"k\"\nacl = \"a\\r\\nb: c\"", "`acl` has characters"),
        ("key = \"k\"\ntoken = \"canary\"", "`token` has no effect without `access_key`"),
        ("key = \"k\"\nmax_retries = -1", "`max_retries` must be"),
        ("key = \"k\"\ncustom_ca_bundle = \"main.tf\"", "none in PEM form"),
    ] {
        let project = project_at(&server.url(), &format!("bucket = \"b\"\n{settings}"));
        project.run("plan").exits(1).reports(complaint).never_shows("canary");
    }
    let project = project_at(&server.url(), "bucket = \"b\"\nkey = \"k\"");
    project.run_with_env("plan", &[("BULKHEAD_LEASE", "0s")]).exits(1).reports("BULKHEAD_LEASE must be");
    assert_eq!(server.listener().connections(), 0);
}

/// Its keys are always about to expire, so the save needs it again.
#[test]
fn the_terminals_ctrl_c_does_not_reach_a_credential_command() {
    let (place, key) = (S3Place::fresh(), S3Place::server().key());
    let project = project(OUTPUT).kept_in(&place);
    let keys = json!({ "Version": 1, "AccessKeyId": key.id, "SecretAccessKey": key.secret, "Expiration": "SOON" });
    project.write("keys.json", keys.to_string()).write("aws", "[default]\ncredential_process = sh keys.sh\n");
    let script = r#"if mv slow taken; then read -r word <taken; echo "$word" >survived; fi
        sed "s/SOON/$(date -u -d '100 seconds' +%FT%TZ)/" keys.json"#;
    project.write("keys.sh", script);

    let mut command = project.command("apply");
    command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    let mut apply = Process::start(command.env("AWS_CONFIG_FILE", "aws").env("BULKHEAD_LEASE", "10m").process_group(0));
    apply.wait_for("Only `yes` approves");
    make_fifo(&project.path("slow"));
    apply.send("yes\n");
    let mut pipe = hold_reader(&mut apply, &project.path("taken"));
    killpg(Pid::from_raw(apply.id().cast_signed()), Signal::SIGINT).expect("the group that this test started");
    apply.wait_for("Stopping.");
    pipe.write_all(b"yes\n").expect("a command that still reads");
    apply.finish().exits(1);
    assert_eq!(project.read("survived"), "yes\n");
    assert!(place.stored().is_some() && !place.is_locked());
}
