//! What AWS under load and other stores do, staged by a proxy in front of moto.

use std::time::{Duration, Instant};

use bulkhead_tests::{Moto, Project, Request, Response, Server};
use serde_json::json;

use super::table::applied_with_table;
use crate::support::*;

/// A project with a change to apply, whose bucket and table have this `name`. `fault` answers first.
fn behind_proxy(name: &str, mut fault: impl FnMut(&Request) -> Option<Response> + Send + 'static) -> (Project, Server) {
    let (project, proxy) = (applied_with_table(name), Server::start());
    proxy.intercept(move |request| Some(fault(request).unwrap_or_else(|| Moto::shared().forward(request))));
    project.write("backend.tf", project.read("backend.tf").replace(&Moto::shared().url(), &proxy.url()));
    project.write("file.tf", ONE_FILE).run("init -reconfigure").exits(0);
    (project, proxy)
}

fn s3_error(status: u16, code: &str) -> Response {
    Response::new(status, format!("<Error><Code>{code}</Code></Error>"))
}

fn over_capacity() -> Response {
    Response::json(400, &json!({ "__type": "com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException" }))
}

fn is_table_call(request: &Request, operation: &str) -> bool {
    request.header("x-amz-target").is_some_and(|target| target.ends_with(operation))
}

/// botocore retries the first three by `retries/standard.py`, and S3's model says to retry the last.
#[test]
fn what_the_clients_of_aws_retry_does_not_stop_an_apply() {
    let mut of_digest = [over_capacity()].into_iter();
    let of_state = [(503, "SlowDown"), (400, "RequestTimeout"), (409, "ConditionalRequestConflict")];
    let mut of_state = of_state.into_iter().map(|(status, code)| s3_error(status, code));
    let (project, _proxy) = behind_proxy("retried", move |request| match &*request.line() {
        "PUT /retried/k" => of_state.next(),
        _ if is_table_call(request, "PutItem") && request.body.contains("-md5") => of_digest.next(),
        _ => None,
    });
    converge(&project, "1 added");
}

#[test]
fn an_unlock_is_tried_more_often_than_a_read() {
    let mut refusals = 0..3;
    let (project, proxy) = behind_proxy("unlocked", move |request| {
        (is_table_call(request, "DeleteItem") && !request.body.contains("-md5") && refusals.next().is_some())
            .then(over_capacity)
    });
    project.edit("backend.tf", "dynamodb_table", "max_retries = 1\ndynamodb_table").run("init -reconfigure").exits(0);
    project.run(APPLY).exits(0);
    let item = json!({ "TableName": "unlocked", "Key": { "LockID": { "S": "unlocked/k" } } }).to_string();
    let headers = [("x-amz-target", "DynamoDB_20120810.GetItem"), ("content-type", "application/x-amz-json-1.0")];
    assert_eq!(Moto::shared().send("dynamodb", "us-east-1", "POST /", &headers, &item), (200, "{}".into()));

    proxy.intercept(|_| Some(s3_error(500, "InternalError")));
    proxy.take_requests();
    project.run("output").exits(1).reports("InternalError");
    assert_eq!(proxy.take_requests().len(), 2);
}

#[test]
fn a_save_outlasts_throttling_that_is_longer_than_a_renewal_may_take() {
    let mut first_line = None;
    let (project, _proxy) = behind_proxy("slowed", move |request| {
        if request.method == "PUT" && request.path.contains(".journal/") {
            first_line.get_or_insert_with(Instant::now);
        }
        let is_throttled = first_line.is_some_and(|time: Instant| time.elapsed() < Duration::from_secs(14));
        (is_throttled && request.path.ends_with(".tflock")).then(|| s3_error(503, "SlowDown"))
    });
    project.run_with_env(APPLY, &[("BULKHEAD_LEASE", "15s")]).exits(0).prints("1 added");
}

/// Ceph's gateway and DigitalOcean Spaces compare the header with the bare hash: slatedb/slatedb#1818.
#[test]
fn a_store_that_wants_its_etags_without_quotes_gets_them_so() {
    let is_quoted = |request: &Request| request.header("if-match").is_some_and(|etag| etag.starts_with('"'));
    let (project, proxy) = behind_proxy("ceph", move |request| {
        if is_quoted(request) {
            return Some(s3_error(412, "PreconditionFailed"));
        }
        let mut quoted = request.clone();
        quoted
            .headers
            .iter_mut()
            .filter(|(name, _)| name == "if-match")
            .for_each(|(_, etag)| *etag = format!("{etag:?}"));
        Some(Moto::shared().forward(&quoted))
    });
    project.run(APPLY).exits(0).prints("1 added");
    assert_eq!(proxy.take_requests().iter().filter(|request| is_quoted(request)).count(), 1);
    project.run(PLAN).exits(0);
}

/// Cloudflare R2's page of limits allows one write a second to a key, and answers 429 to more.
#[test]
fn a_store_that_takes_one_write_a_second_to_a_key_is_waited_for() {
    let mut last_writes = std::collections::HashMap::<String, Instant>::new();
    let (project, _proxy) = behind_proxy("r2-store", move |request| {
        if request.method != "PUT" {
            return None;
        }
        if last_writes.get(&request.path).is_some_and(|last| last.elapsed() < Duration::from_secs(1)) {
            return Some(Response::new(429, ""));
        }
        last_writes.insert(request.path.clone(), Instant::now()).and(None)
    });
    project.run_with_env(APPLY, &[("BULKHEAD_LEASE", "15s")]).exits(0).prints("1 added");
}

/// Backblaze B2 answers so: hashicorp/terraform#37143.
#[test]
fn a_store_with_no_conditional_writes_is_refused_by_name() {
    let (project, _proxy) =
        behind_proxy("b2-store", |request| request.header("if-none-match").map(|_| s3_error(501, "NotImplemented")));
    project.run(APPLY).exits(1).reports("has no conditional writes").reports("Backblaze B2");
    project.run("output").exits(0).prints("one");
}

#[test]
fn an_apply_that_could_save_nothing_claims_to_have_added_nothing() {
    let (project, _proxy) =
        behind_proxy("unsaved", |request| (request.line() == "PUT /unsaved/k").then(|| s3_error(403, "AccessDenied")));
    project.write("file.tf", "resource \"terraform_data\" \"it\" {}\n");
    project
        .run(APPLY)
        .exits(1)
        .reports("s3:PutObject on unsaved/k")
        .reports("nothing was changed")
        .never_shows("1 added");
}
