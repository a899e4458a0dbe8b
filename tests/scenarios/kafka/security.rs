//! TLS, client certificates and SASL, each checked by the broker.

use bulkhead_tests::{Authority, KafkaFault};

use super::*;

const TRUST: &str = r#"ca_cert = "ca.pem""#;

fn trusting(main: &str) -> (Project, &'static Kafka) {
    let (project, kafka) = (project(main), Kafka::shared());
    project.write("ca.pem", kafka.authority.pem());
    (project, kafka)
}

fn login(user: &str, password: &str, mechanism: &str) -> String {
    format!("sasl_username = {user:?}\nsasl_password = {password:?}\nsasl_mechanism = {mechanism:?}")
}

#[test]
fn each_mechanism_logs_in_with_the_right_password_only() {
    for (user, mechanism) in [("plain", "plain"), ("scram", "scram-sha256"), ("scram", "scram-sha512")] {
        let (project, kafka) = trusting(&topic(&format!("login-{mechanism}")));
        let with = |password| {
            connect(&project, &[kafka.ports.sasl_tls], &format!("{TRUST}\n{}", login(user, password, mechanism)))
        };
        converge(with(Kafka::PASSWORD), "1 added");
        let refused = with("wrong-canary").run(PLAN).exits(1).never_shows("canary").never_shows("to add");
        refused.reports("refused the login: authentication failed").reports("`sasl_password`");
    }
}

#[test]
fn a_wrong_password_is_not_tried_for_every_resource() {
    let (project, kafka) = trusting(&Kafka::estate(40, 0));
    let tap = KafkaTap::start(kafka.ports.sasl);
    connect(&project, &[tap.port()], &format!("{NO_TLS}\n{}", login("plain", "wrong-canary", "plain")));
    project.run(&format!("{APPLY} -parallelism=2")).exits(1).reports("refused the login");
    assert!((1..=10).contains(&count(&tap.take_calls(), KafkaApi::SaslAuthenticate)));
}

#[test]
fn a_login_is_reused_until_it_expires() {
    /// The answer ends with the login's lifetime in milliseconds, and no tagged fields.
    fn shorten(answer: &mut Vec<u8>) {
        answer.truncate(answer.len() - 2);
        answer.extend([1, 0]);
    }
    let (project, kafka) = trusting(&topic("brief"));
    let tap = KafkaTap::start(kafka.ports.sasl);
    connect(&project, &[tap.port()], &format!("{NO_TLS}\n{}", login("plain", Kafka::PASSWORD, "plain")));
    project.run(APPLY).exits(0);
    assert_eq!(count(&tap.take_calls(), KafkaApi::SaslAuthenticate), 1);

    tap.intercept(|call| call.is(KafkaApi::SaslAuthenticate).then_some(KafkaFault::Edit(shorten)));
    project.run(DESTROY).exits(0);
    // For the read, the delete and the wait.
    assert!(count(&tap.take_calls(), KafkaApi::SaslAuthenticate) >= 3);
}

#[test]
fn a_broker_that_does_not_know_the_password_is_not_trusted() {
    #[allow(clippy::ptr_arg, reason = "other edits change the length")]
    fn forge(answer: &mut Vec<u8>) {
        // The last message is 46 bytes of signature, and its compact length is one more.
        let start = answer.windows(3).position(|bytes| bytes == b"\x2fv=").filter(|start| *start < 12);
        start.inspect(|start| answer[start + 3..start + 11].fill(b'A'));
    }
    let (project, kafka) = trusting(&topic("forged"));
    let tap = KafkaTap::start(kafka.ports.sasl);
    tap.intercept(|call| call.is(KafkaApi::SaslAuthenticate).then_some(KafkaFault::Edit(forge)));
    connect(&project, &[tap.port()], &format!("{NO_TLS}\n{}", login("scram", Kafka::PASSWORD, "scram-sha256")));
    project.run(APPLY).exits(1).reports("did not prove that it knows the password");
    assert_eq!(count(&tap.take_calls(), KafkaApi::Metadata), 0);
}

#[test]
fn a_user_without_rights_sees_errors_and_no_deletions() {
    let (project, kafka) = direct(&(topic("private") + &acl("private")));
    converge(&project, "2 added");
    connect(&project, &[kafka.ports.sasl], NO_TLS).run(APPLY).exits(1).reports("SASL login");
    let guest = [("KAFKA_SASL_USERNAME", "guest"), ("KAFKA_SASL_PASSWORD", Kafka::PASSWORD)];
    let refused = project.run_with_env(APPLY, &guest).exits(1).never_shows("to add");
    refused.reports("not authorized for the topic").reports("not authorized for the cluster");
    let refused = project.run_with_env(&format!("{DESTROY} -refresh=false"), &guest).exits(1);
    refused.reports("deleting Delete").never_shows("reading a topic");
    assert_eq!(addresses(&project).len(), 2);
}

#[test]
fn a_login_that_cannot_be_made_is_not_left_out() {
    let (project, kafka) = direct(&topic("anonymous"));
    let with = |user, password| {
        connect(&project, &kafka.ports.open, &format!("{NO_TLS}\n{}", login(user, password, "plain"))).run(APPLY)
    };
    with("", "canary").exits(1).reports("`sasl_username` is empty").never_shows("canary");
    with("plain", "canary").exits(1).reports("does not expect SASL").reports("SASL listener").never_shows("detail:");
    with("", "").exits(0).prints("1 added");
}

#[test]
fn both_sides_check_certificates() {
    let (project, kafka) = trusting(&topic("mutual"));
    let with = |settings: &str| connect(&project, &[kafka.ports.mutual_tls], settings);
    let present = |(certificate, key)| _ = project.write("cert.pem", certificate).write("key.pem", key);
    let (files, texts) = (
        "client_cert = \"cert.pem\"\nclient_key = \"key.pem\"",
        "client_cert = file(\"cert.pem\")\nclient_key = file(\"key.pem\")\nca_cert = file(\"ca.pem\")",
    );
    present(kafka.authority.client());
    converge(with(&format!("{TRUST}\n{files}")), "1 added");
    with(texts).run(PLAN).exits(0);
    with(files).run(PLAN).exits(1).reports("UnknownIssuer");
    with(&format!("skip_tls_verify = true\n{files}")).run(PLAN).exits(0);
    with(TRUST).run(PLAN).exits(1).reports("lacks the TLS, certificate");
    present(Authority::generate().client());
    with(texts).run(PLAN).exits(1).reports("lacks the TLS, certificate");
    project.write("key.pem", "no key, but a canary");
    with(texts).run(PLAN).exits(1).reports("`client_key` does not give").never_shows("canary");

    with(NO_TLS).run(PLAN).exits(1).reports("TLS");
    connect(&project, &kafka.ports.open[..1], "").run(PLAN).exits(1).reports("`tls_enabled = false`");
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let project = project(&topic("never"));
    for (settings, problem) in [
        (r#"sasl_mechanism = "aws-iam""#, r#"mechanism "aws-iam" is not supported"#),
        (r#"sasl_aws_region = "eu-west-1""#, "`sasl_aws_region`"),
        (r#"sasl_username = "alone""#, "needs a `sasl_password`"),
        (r#"client_cert = "cert.pem""#, "needs a `client_key`"),
    ] {
        connect(&project, &[closed_port()], settings).run(PLAN).exits(1).reports(problem);
    }
    project.write("provider.tf", r#"provider "kafka" { bootstrap_servers = ["a:1,b:2"] }"#);
    project.run(PLAN).exits(1).reports("`bootstrap_servers`").reports("is not a host and a port");
}
