//! At full verbosity, a provider's credentials appear in no output.

use bulkhead_tests::{Finished, Project, Response, Server, required_path};

use crate::support::*;

const ONE_OBJECT: &str = "resource \"restapi_object\" \"a\" {\n  path = \"/things\"\n  data = \"{}\"\n}\n";

fn apply_verbosely(project: &Project) -> Finished {
    project.run_with_env(APPLY, &[("TF_LOG", "trace"), ("REST_API_DEBUG", "true")]).never_shows("canary")
}

/// Makes `server` refuse each request, and quote it in the answer.
fn quote_requests(server: &Server) {
    server.intercept(|request| Some(Response::new(401, format!("refused: {request:?}"))));
}

#[test]
fn a_token_that_ends_in_a_newline_is_sent_without_it_and_never_shown() {
    let (project, server) = rest_project(ONE_OBJECT);
    project.write("token.txt", "canary-1234\n").edit("provider.tf", "}", "  bearer_token = file(\"token.txt\")\n}");
    quote_requests(&server);
    apply_verbosely(&project).exits(1).reports("Bearer (redacted)");
    assert_eq!(server.take_requests()[0].header("authorization"), Some("Bearer canary-1234"));
}

#[test]
fn a_token_inside_a_url_is_never_shown() {
    let (project, server) = rest_project(ONE_OBJECT);
    let url = server.url().replace("//", "//ann:canary-password@") + "?key=canary-key";
    project.edit("provider.tf", &server.url(), &url);
    quote_requests(&server);
    // The password travels in Base64.
    apply_verbosely(&project).exits(1).reports("key=(redacted)").never_shows("YW5uOmNhbmFyeS1wYXNzd29yZA");
    let request = server.take_requests().remove(0);
    assert_eq!(request.header("authorization"), Some("Basic YW5uOmNhbmFyeS1wYXNzd29yZA=="));
    assert_eq!(request.query.as_deref(), Some("key=canary-key"));

    server.intercept(|_| Some(Response::hang_up()));
    apply_verbosely(&project).exits(1).reports(&format!("the connection to {} failed", server.url()));
}

#[test]
fn a_token_in_a_panic_is_never_shown() {
    let project = project(
        r#"
        provider "case" { token = "canary-1234" }
        data "case_subject" "a" { input = "/token panic" }
        "#,
    );
    let source = required_path("BULKHEAD_TEST_GUESTS").join("secret_leak.wasm");
    project.write("bulkhead.toml", format!("[providers.case]\nsource = {source:?}\nallow.reveal = [\"token\"]\n"));
    apply_verbosely(&project).exits(1).reports("panicked").reports("it is (redacted)!");
}
