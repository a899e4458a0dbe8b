//! A credential goes only to the endpoints that it is meant for.

use super::*;

const TOKEN: [(&str, &str); 1] = [("REST_API_BEARER", "canary-token")];

fn two_origins(real: &Server, other: &Server, rest: &str) -> String {
    let net = [real.url(), other.url()];
    format!("[providers.restapi]\nallow.net = {net:?}\nallow.env = ['REST_API_BEARER']\n{rest}")
}

#[test]
fn with_two_origins_a_granted_credential_needs_the_binding_that_the_error_prints() {
    let ((project, real), other) = (rest_project(THING), Server::start());
    let apply = || project.run_with_env(&under_policy(APPLY), &TOKEN).never_shows("canary");
    project.write("../policy.toml", two_origins(&real, &other, ""));
    let denied = apply().exits(1).reports("does not say which may get REST_API_BEARER");
    assert_eq!(real.listener().connections(), 0);

    project.write("../policy.toml", two_origins(&real, &other, block_to_paste(&denied).lines().last().unwrap()));
    apply().exits(0);
    assert_eq!(real.take_requests()[0].header("authorization"), Some("Bearer canary-token"));

    project.forget_state().edit("provider.tf", &real.url(), &other.url());
    apply().exits(1).reports(&format!("does not let REST_API_BEARER be sent to {}", other.url()));
    assert_eq!(other.listener().connections(), 0);
}

#[test]
fn a_wildcard_is_more_than_one_origin() {
    let policy = "[providers.restapi]\nallow.net = ['http://127.0.0.1:*']\nallow.env = ['REST_API_BEARER']\n";
    let (project, _server) = operated(THING, policy);
    project.run_with_env(&under_policy("plan"), &TOKEN).exits(1).reports("allow.send");
    project.run(&under_policy("plan")).exits(0);
}

#[test]
fn a_secret_variable_is_bound_in_the_same_way_in_a_header_and_in_a_body() {
    let in_header = ("provider.tf", "uri", "headers = { x = base64encode(var.key) }\n  uri");
    let in_body = ("main.tf", "\"a\" }", "\"a\", key = var.key }");
    for (file, from, to) in [in_header, in_body] {
        let ((project, real), other) = (rest_project(&format!("variable \"key\" {{}}\n{THING}")), Server::start());
        let policy = |to: &Server| {
            two_origins(
                &real,
                &other,
                &format!("allow.send.'var.key' = [{:?}]\n[variables]\nsecret = ['key']", to.url()),
            )
        };
        let apply = || project.run(&under_policy("apply -auto-approve -var key=canary-key")).never_shows("canary");

        project.edit(file, from, to).write("../policy.toml", policy(&other));
        apply().exits(1).reports(&format!("does not let var.key be sent to {}", real.url()));
        assert_eq!(real.listener().connections(), 0);
        project.write("../policy.toml", policy(&real));
        apply().exits(0);
    }
}

#[test]
fn a_binding_holds_in_a_projects_own_policy_and_must_name_a_granted_variable() {
    let (project, _server) = rest_project(THING);
    project.write("bulkhead.toml", "[providers.restapi]\nallow.send.REST_API_BEARER = ['https://api.test']\n");
    project.run_with_env("plan", &TOKEN).exits(1).reports("does not let REST_API_BEARER be sent to");
    project.edit("bulkhead.toml", "BEARER", "BAERER").run("plan").exits(1).reports("did you mean `REST_API_BEARER`?");
}

#[test]
fn a_change_cannot_choose_where_the_operators_web_identity_is_sent() {
    let own = Server::start();
    let provider = format!(
        "provider \"aws\" {{\n region = \"eu-west-1\"\n sts_endpoint = {0:?}\n sqs_endpoint = {0:?}\n}}",
        own.url()
    );
    let project = project(&format!("{provider}\ndata \"aws_sqs_queue\" \"it\" {{ name = \"it\" }}\n"));
    set_policy(&project, &own, "[providers.aws]\nallow.net = ['@']\nallow.sigv4 = ['sqs']\n");
    let token_file = project.write("../token", "canary").path("../token");
    let identity = [
        ("AWS_WEB_IDENTITY_TOKEN_FILE", token_file.to_str().unwrap()),
        ("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/ci"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];
    project.run_with_env(&under_policy("plan"), &identity).exits(1).reports("let the configuration set `sts_endpoint`");
    assert_eq!(own.listener().connections(), 0);
}
