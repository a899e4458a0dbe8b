//! A rule grants only its methods and paths, and a plan only reads. Both hold for `http` and for `wasi:http`.

use serde_json::json;

use super::*;

const GUESTS: [&str; 2] = ["http_client", "wasi_http"];

/// A case whose `guest` has these rules, in which `@` stands for the server.
fn ruled(guest: &str, server: &Server, rules: &[&str]) -> Setup {
    granting(guest, &[]).policy(&format!("allow.http = {rules:?}").replace('@', &server.url()))
}

fn seen(server: &Server) -> Vec<String> {
    server.take_requests().iter().map(Request::line).collect()
}

/// Asserts that a request was denied for this reason, and that the server got nothing.
#[track_caller]
fn assert_refused<'a>(ran: &'a Ran, server: &Server, reason: &str) -> &'a Diagnostic {
    let error = ran.error();
    assert!(error.code == Some("denied") && error.summary.contains(&reason.replace('@', &server.url())), "{error}");
    assert_eq!(seen(server), [""; 0]);
    error
}

#[test]
fn a_rule_grants_its_methods_and_paths_and_no_others() {
    let server = agreeable(Server::start());
    for guest in GUESTS {
        let case = ruled(guest, &server, &["GET,POST @/things/**", "DELETE @/things/*"]).start();
        let send = |line: &str| case.run(Export::Create, &line.replace('@', &server.url()));
        for line in ["POST @/things", "GET @/things/1/parts?of=/admin", "DELETE @/things/1"] {
            assert_eq!(send(line).succeeds(), "200 ok");
        }
        assert_eq!(seen(&server), ["POST /things", "GET /things/1/parts", "DELETE /things/1"]);

        for line in ["PUT @/things/1", "DELETE @/things", "DELETE @/things/", "GET @/things2", "GET @/"] {
            let ran = send(line);
            let error = assert_refused(&ran, &server, &format!("the policy does not grant {line}"));
            assert_eq!(hint(error), allowing(&format!("allow.http = [{line:?}]").replace('@', &server.url())));
        }
    }
}

#[test]
fn dot_segments_do_not_lead_out_of_a_rule() {
    let server = agreeable(Server::start());
    for guest in GUESTS {
        let case = ruled(guest, &server, &["GET @/things/**"]).start();
        let get = |path: &str| case.run(Export::Read, &format!("GET {}{path}", server.url()));
        for path in ["/things/../admin", "/things/%2e%2E/admin", "/things/1/.%2e/../admin", "/things\\..\\admin"] {
            assert_refused(&get(path), &server, "does not grant GET @/admin");
        }
        for path in ["/things/..;/admin", "/things/%252e%252e/admin", "/things/..%20/admin"] {
            let ran = get(path);
            assert!(!hint(assert_refused(&ran, &server, "does not grant")).contains("allow.http"));
        }

        // What is judged is what is sent.
        assert_eq!(get("/admin/../things/./1").succeeds(), "200 ok");
        assert_eq!(seen(&server), ["GET /things/1"]);
    }
}

#[test]
fn an_encoded_slash_passes_only_where_it_cannot_matter() {
    let server = agreeable(Server::start());
    for guest in GUESTS {
        let case = ruled(guest, &server, &["GET @/one/*", "GET @/any/**", "GET @/projects/team%2Fapp"]).start();
        let get = |path: &str| case.run(Export::Read, &format!("GET {}{path}", server.url()));
        for path in ["/one/a%2Fb", "/one/a%5cb", "/one/a%252Fb", "/any/..%2Fadmin", "/any%2Fa", "/projects/team/app"] {
            assert_refused(&get(path), &server, &format!("does not grant GET @{path}"));
        }
        for path in ["/any/a%2Fb", "/projects/team%2fapp"] {
            assert_eq!(get(path).succeeds(), "200 ok");
        }
        assert_eq!(seen(&server).len(), 2);
    }
}

#[test]
fn case_matters_in_a_path_and_not_in_a_method_or_a_host() {
    let server = agreeable(Server::start());
    let origin = server.url_as("api.example.test");
    for guest in GUESTS {
        let case = ruled(guest, &server, &[&format!("get {}/Things", origin.to_uppercase())]).start();
        assert_eq!(
            case.run(Export::Read, &format!("gEt {}/Things", server.url_as("API.example.test"))).succeeds(),
            "200 ok"
        );
        assert_eq!(seen(&server), ["GET /Things"]);
        assert_refused(&case.run(Export::Read, &format!("GET {origin}/things")), &server, "does not grant GET");
        assert_refused(&case.run(Export::Create, &format!("delete {origin}/Things")), &server, "does not grant DELETE");
    }
}

#[test]
fn a_request_cannot_override_its_method_or_its_path() {
    let server = agreeable(Server::start());
    let overrides = [
        " header=X-HTTP-Method-Override,DELETE",
        " header=x-http-method,DELETE",
        " header=X_Method_Override,DELETE",
        " header=X-Original-URL,/admin",
        "?_method=DELETE",
        "?a=1&%5Fmethod=DELETE",
    ];
    for guest in GUESTS {
        let under_rule = ruled(guest, &server, &["GET,POST @/things"]).start();
        let under_origin = granting(guest, &[&server.url()]).start();
        for rest in overrides {
            let request = |method| format!("{method} {}/things{rest}", server.url());
            let reason = "which can make a server do something else";
            assert_refused(&under_rule.run(Export::Create, &request("POST")), &server, reason);
            assert_refused(&under_origin.run(Export::Read, &request("GET")), &server, reason);
            assert_eq!(under_origin.run(Export::Create, &request("POST")).succeeds(), "200 ok");
            server.take_requests();
        }
    }

    let case = client_of(&server).block(json!({ "token": "DELETE" })).start();
    let hidden = format!("GET {} secret-header=X-HTTP-Method-Override,/token", server.url());
    assert_refused(&case.run(Export::Read, &hidden), &server, "the header `x-http-method-override`");
}

#[test]
fn each_redirect_is_judged_by_the_rules() {
    let server = Server::start();
    server.intercept(|request| {
        let Some((status, location)) = request.query.as_deref().and_then(|query| query.split_once('=')) else {
            return Some(ok());
        };
        Some(Response::new(status.parse().unwrap(), "").header("location", location))
    });
    for guest in GUESTS {
        let case = ruled(guest, &server, &["GET,POST @/things/**", "GET @/results/*"]);
        let case = case.policy("allow.http_read = ['POST /things/search']").start();
        let send = |export, line: &str| case.run(export, &line.replace('@', &server.url()));

        assert_eq!(send(Export::Create, "POST @/things?303=/results/1").succeeds(), "200 ok");
        assert_eq!(seen(&server), ["POST /things", "GET /results/1"]);
        for (export, line, reason) in [
            (Export::Read, "GET @/things?302=/admin", "does not grant GET @/admin"),
            (Export::Read, "GET @/things?302=/things/..%2Fadmin", "does not grant GET @/things/..%2Fadmin"),
            (Export::Create, "POST @/things?307=/results/1", "does not grant POST @/results/1"),
            (Export::Read, "POST @/things/search?307=/things/1", "POST @/things/1 may change something"),
        ] {
            let ran = send(export, line);
            assert_eq!(seen(&server).len(), 1);
            assert_refused(&ran, &server, reason);
        }
    }
}

#[test]
fn only_a_create_an_update_or_a_delete_may_send_a_change() {
    let server = agreeable(Server::start());
    for guest in GUESTS {
        let case = granting(guest, &[&server.url()]).start();
        let send = |export, method: &str| case.run(export, &format!("{method} {}/things idempotent", server.url()));
        for export in [Export::Plan, Export::Read, Export::Import, Export::ReadData] {
            for method in ["POST", "PUT", "PATCH", "DELETE", "PURGE"] {
                let ran = send(export, method);
                let error = assert_refused(&ran, &server, &format!("{method} @/things may change something"));
                assert_eq!(hint(error), allowing(&format!("allow.http_read = [\"{method} {}/things\"]", server.url())));
            }
            for method in ["GET", "OPTIONS"] {
                assert_eq!(send(export, method).succeeds(), "200 ok");
            }
            server.take_requests();
        }
        for export in [Export::Create, Export::Update, Export::Delete] {
            send(export, "DELETE").succeeds();
        }
        assert_eq!(seen(&server), ["DELETE /things"; 3]);
    }
}

#[test]
fn http_read_lets_a_plan_send_what_it_lists_and_grants_no_endpoint() {
    let (server, other) = (agreeable(Server::start()), Server::start());
    let case = client_of(&server).policy("allow.http_read = ['POST /search', 'POST / x-action:Get*']").start();
    let post = |rest: &str| case.run(Export::Read, &format!("POST {}{rest}", server.url()));
    for rest in ["/search", "/ header=x-action,GetThing"] {
        assert_eq!(post(rest).succeeds(), "200 ok");
    }
    server.take_requests();
    for rest in
        ["/search/save", "/", "/ header=x-action,DeleteThing", "/ header=x-action,GetThing header=x-action,Delete"]
    {
        assert_refused(&post(rest), &server, "may change something");
    }
    assert_denied(&case.run(Export::Read, &format!("POST {}/search", other.url())), &other.url());
}

#[test]
fn a_token_call_counts_as_a_read_and_still_needs_a_rule() {
    let server = Server::start();
    server.intercept(|_| Some(Response::json(200, &json!({ "access_token": "fetched-token" }))));
    let get = |token_path: &str| format!("GET {0}/things oauth={0}{token_path}", server.url());
    let with_rules = |rules: &[&str]| ruled("http_client", &server, rules).block(json!({ "token": CANARY }));

    let ran = with_rules(&["GET @/things"]).start().run(Export::Read, &get("/token"));
    assert_refused(&ran, &server, "does not grant POST @/token");

    let case = with_rules(&["GET,POST @/**"]).under_operator().start();
    assert_refused(&case.run(Export::Read, &get("/jobs/stop")), &server, "POST @/jobs/stop may change something");
    case.run(Export::Read, &get("/token")).succeeds();
    assert_eq!(seen(&server), ["POST /token", "GET /things"]);
}
