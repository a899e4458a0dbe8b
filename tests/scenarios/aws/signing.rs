//! Signature Version 4, against servers that check it.

use bulkhead_tests::{Minio, Moto, required_path};

use super::*;

#[test]
fn sqs_accepts_the_right_key_and_a_wrong_one_is_explained() {
    let moto = Moto::start();
    let key = moto.check_signatures("sqs:*");
    let project = project_at(&moto.url(), "", &ORDERS.replace("gold", "gold é"));
    project.run(APPLY).exits(1).reports("InvalidClientTokenId").reports("does not know the access key");

    project.edit("provider.tf", "fake-key-id", &key.id);
    let run = project.run(APPLY).exits(1).reports("SignatureDoesNotMatch");
    run.reports("check `secret_key`").never_shows("canary");
    assert!(addresses(&project).is_empty());

    project.edit("provider.tf", "fake-secret-canary", &key.secret);
    project.run_with_env(APPLY, &[("TF_LOG", "trace")]).exits(0).prints("1 added").never_shows(&key.secret);
    project.run(PLAN).exits(0);

    project.edit("provider.tf", &key.secret, "fake-secret-canary");
    project.run(APPLY).exits(1).reports("SignatureDoesNotMatch").never_shows("has been deleted");
    assert_eq!(addresses(&project), ["aws_sqs_queue.orders"]);
}

#[test]
fn minio_accepts_the_right_key_and_no_other() {
    let minio = Minio::start();
    let (url, key, guest) = (minio.url(), minio.key(), required_path("BULKHEAD_TEST_GUESTS").join("http_client.wasm"));
    assert_eq!(minio.send("PUT", "/bucket", "").0, 200);
    let path = "/bucket/a%20b/%C3%A9";
    let project = project(&format!(
        r#"
        provider "case" {{
          access_key = "{}"
          secret_key = "wrong"
        }}
        # The guest tries its request in validation too, where nothing is granted: hence `hide-errors`.
        data "case_subject" "put" {{ input = "PUT {url}{path} body=signed sigv4=s3,us-east-1 hide-errors" }}
        output "answer" {{ value = data.case_subject.put.output }}
        "#,
        key.id
    ));
    let grants = format!("allow.net = [{url:?}]\nallow.sigv4 = [\"s3\"]\nallow.http_read = [\"PUT /bucket/**\"]\n");
    project.write("bulkhead.toml", format!("[providers.case]\nsource = {guest:?}\n{grants}"));
    let apply = || project.run_with_env(APPLY, &[("AWS_EC2_METADATA_DISABLED", "true")]).exits(0);

    apply().prints("403").prints("SignatureDoesNotMatch");
    assert_eq!(minio.send("GET", path, "").0, 404);
    project.edit("main.tf", "wrong", &key.secret);
    apply().prints("\"200\"");
    assert_eq!(minio.send("GET", path, ""), (200, "signed".to_owned()));
}
