//! What a request may hold, where a redirect may lead, and how large either side may get.

use serde_json::json;

use super::*;

#[test]
fn nothing_can_be_injected_into_a_request() {
    let server = agreeable(Server::start());
    let block = json!({ "token": format!("{CANARY}\r\nx-injected: 1") });
    let (case, url) = (client_of(&server).block(block).start(), server.url());
    let unfit_secret = "`token` has a line break or control character, so no header can hold it";
    for (method, option, summary) in [
        ("GET", "header=x-a,b\r\nx-injected:1", "the header `x-a` has a line break or control character"),
        ("GET", "header=x-a,b\0", "the header `x-a` has a line break or control character"),
        ("GET", "header=x-a:b\r\nx-injected,1", r#""x-a:b\r\nx-injected" is not a header name"#),
        ("GET", "bearer=/token", unfit_secret),
        ("GET", "secret-header=x-key,/token", unfit_secret),
        ("GET\r\nx-injected:1", "", r#"cannot send a "GET\r\nx-injected:1" request"#),
    ] {
        case.run(Export::Read, &format!("{method} {url} {option}")).fails("invalid", summary);
    }
    assert_eq!(server.listener().connections(), 0);

    case.run(Export::Read, &format!("GET {url}/a\r\nx-injected:1")).succeeds();
    assert_eq!(only_request(&server).header("x-injected"), None);
}

#[test]
fn what_routes_or_frames_a_request_is_the_hosts() {
    let server = agreeable(Server::start());
    let (case, url) = (client_of(&server).block(json!({ "token": CANARY })).start(), server.url());
    for name in ["Host", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade", "TE", "Proxy-Authorization"] {
        let summary = format!("only the host sets the header `{}`", name.to_lowercase());
        for option in [format!("header={name},1"), format!("secret-header={name},/token")] {
            case.run(Export::Read, &format!("GET {url} {option}")).fails("invalid", &summary);
        }
    }
    for method in ["CONNECT", "TRACE", "trace"] {
        case.run(Export::Read, &format!("{method} {url}"))
            .fails("invalid", &format!("cannot send a {method:?} request"));
    }
    for url in ["file:///nowhere".to_owned(), url.replace("http", "tcp"), url.replace("http", "ws")] {
        case.run(Export::Read, &format!("GET {url}"))
            .fails("invalid", "the URL must start with http:// or https:// and a host");
    }
    assert_eq!(server.listener().connections(), 0);
}

#[test]
fn header_flood() {
    let case = granting("header_flood", &[]).start();
    for count_and_size in ["100000 0", "1 1000000"] {
        case.run(Export::Read, count_and_size)
            .fails("limit", "a request's URL and headers are over the limit of 64 KiB");
    }
    assert_eq!(case.run(Export::Read, "50 100").succeeds(), "piled up");
}

#[test]
fn an_endless_body_ends_at_the_limit() {
    let server = Server::start();
    server.intercept(|_| Some(Response::endless()));
    let case = client_of(&server).policy(r#"limits = { value = "1MiB", read_timeout = "10s" }"#).start();
    let ran = case.run(Export::Read, &format!("GET {}", server.url()));
    let error = ran.fails("limit", &format!("the response from {} is over the limit of 1 MiB", server.url()));
    assert_eq!(hint(error), raising("value"));
    server.listener().wait_for_open(0);
    assert_eq!(server.take_requests().len(), 1);
}

#[test]
fn an_oversized_request_is_not_sent() {
    let server = agreeable(Server::start());
    let case = client_of(&server).policy(r#"limits.value = "1MiB""#).start();
    case.run(Export::Create, &format!("POST {} zeroes={}", server.url(), (1 << 20) + 1))
        .fails("limit", "the body of a request is over the limit of 1 MiB");
    assert_eq!(server.listener().connections(), 0);
}

#[test]
fn calls_share_a_connection_that_closes_with_the_sandbox() {
    let server = agreeable(Server::start());
    let case = client_of(&server).start();
    for _ in 0..20 {
        case.run(Export::Read, &format!("GET {}", server.url())).succeeds();
    }
    // A call can begin just before the last one's connection is back in the pool.
    assert!(server.listener().connections() <= 5, "{}", server.listener().connections());
    drop(case);
    server.listener().wait_for_open(0);
}

/// A server that redirects `/from` to `location`.
fn redirecting(status: u16, location: &str) -> Server {
    let (server, redirect) = (Server::start(), Response::new(status, "").header("location", location));
    server.intercept(move |request| Some(if request.path == "/from" { redirect.clone() } else { ok() }));
    server
}

#[test]
fn a_redirect_needs_a_grant_of_its_own() {
    let target = Server::start();
    for status in [301, 302, 303, 307, 308] {
        let server = redirecting(status, &target.url());
        let ran = client_of(&server).start().run(Export::Read, &format!("GET {}/from", server.url()));
        let summary = format!("{} redirected, and the policy does not grant {}", server.url(), target.url());
        assert_eq!(hint(ran.fails("denied", &summary)), allowing(&format!("allow.net = [{:?}]", target.url())));
    }
    assert_eq!(target.listener().connections(), 0);
}

#[test]
fn a_redirect_carries_credentials_to_the_same_origin_only() {
    let target = agreeable(Server::start());
    let (near, far) = (redirecting(307, "/to"), redirecting(307, &target.url()));
    let case = granting("http_client", &[&near.url(), &far.url(), &target.url()]);
    let case = case.block(json!({ "token": CANARY })).start();
    let options = "bearer=/token secret-header=x-key,/token header=cookie,own header=accept,text/plain";
    let carried = |request: &Request| {
        assert_eq!(request.header("accept"), Some("text/plain"));
        ["authorization", "x-key", "cookie"].map(|name| request.header(name).is_some())
    };
    for server in [&near, &far] {
        assert_eq!(case.run(Export::Read, &format!("GET {}/from {options}", server.url())).succeeds(), "200 ok");
    }
    assert_eq!(carried(&near.take_requests()[1]), [true; 3]);
    assert_eq!(carried(&only_request(&target)), [false; 3]);
}

#[test]
fn a_body_follows_a_redirect_to_the_same_origin_only() {
    let target = agreeable(Server::start());
    let (near, far) = (redirecting(307, "/to"), redirecting(307, &target.url()));
    let case = granting("http_client", &[&near.url(), &far.url(), &target.url()]).start();
    let put = |server: &Server| case.run(Export::Update, &format!("PUT {}/from body=sent", server.url()));

    assert_eq!(put(&near).succeeds(), "200 ok");
    assert_eq!(near.take_requests()[1].body, "sent");
    let refusal = "and a request's body is not sent to another origin";
    put(&far).fails("denied", &format!("{} redirected to {}, {refusal}", far.url(), target.url()));
    assert!(target.take_requests().is_empty());
}

#[test]
fn a_redirect_loop_ends() {
    let server = redirecting(302, "/from");
    let ran = client_of(&server).start().run(Export::Read, &format!("GET {}/from", server.url()));
    ran.fails("io", &format!("{} redirected more than 5 times", server.url()));
    assert_eq!(server.take_requests().len(), 6);
}

#[test]
fn a_redirect_does_not_pass_a_write_off_as_done() {
    for status in [301, 302] {
        let server = redirecting(status, "/to");
        let ran = client_of(&server).start().run(Export::Create, &format!("POST {}/from", server.url()));
        assert_eq!(ran.succeeds(), status.to_string());
        assert_eq!(server.take_requests().iter().map(Request::line).collect::<Vec<_>>(), ["POST /from"]);
    }
}

#[test]
fn a_303_after_a_write_leads_to_its_result_but_not_to_a_login_page_or_an_error() {
    let server = Server::start();
    let case = client_of(&server).start();
    let login_page = Response::new(200, "<form>").header("content-type", "text/html; charset=utf-8");
    let mislabelled = Response::new(200, "{}").header("content-type", "text/html");
    for (result, answer) in
        [(ok(), "200 ok"), (mislabelled, "200 {}"), (login_page, "303"), (Response::new(404, "no"), "303")]
    {
        let see_other = Response::new(303, "").header("location", "/to");
        server.intercept(move |request| Some(if request.path == "/from" { &see_other } else { &result }.clone()));
        assert_eq!(case.run(Export::Create, &format!("POST {}/from body=new", server.url())).succeeds(), answer);
        let requests: Vec<_> = server.take_requests().iter().map(|it| format!("{} {}", it.line(), it.body)).collect();
        assert_eq!(requests, ["POST /from new", "GET /to "]);
    }
}

#[test]
fn a_compressed_answer_is_unpacked_within_the_size_limit() {
    let (server, bomb) = (Server::start(), Response::new(200, ".".repeat(2 << 20)).gzipped());
    server.intercept(move |request| {
        Some(match &*request.path {
            "/bomb" => bomb.clone(),
            "/empty" => Response::new(204, "").header("content-encoding", "gzip"),
            _ => ok().gzipped(),
        })
    });
    let (case, url) = (client_of(&server).policy(r#"limits.value = "1MiB""#).start(), server.url());
    assert_eq!(case.run(Export::Read, &format!("GET {url}")).succeeds(), "200 ok");
    assert_eq!(only_request(&server).header("accept-encoding"), Some("gzip"));
    assert_eq!(case.run(Export::Delete, &format!("DELETE {url}/empty")).diagnostics.len(), 0);
    assert_eq!(case.run(Export::Read, &format!("GET {url}/bomb")).error().code, Some("limit"));
}

#[test]
fn only_a_few_endpoints_keep_idle_connections() {
    let server = agreeable(Server::start());
    let case = granting("http_client", &[&server.url_as("*.example.test")]).start();
    let get = |n| case.begin(Export::Read, &format!("GET {}", server.url_as(&format!("n{n}.example.test"))));
    case.watch(|| (0..12).for_each(|n| drop(get(n).end().succeeds())));
    let closing = server.take_requests().iter().filter(|request| request.header("connection") == Some("close")).count();
    assert!((1..=4).contains(&closing), "{closing}");
}
