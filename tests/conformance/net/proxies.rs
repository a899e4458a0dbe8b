//! The user's proxy carries requests, and grants nothing.

use bulkhead_tests::{Authority, Proxy};
use serde_json::json;

use super::*;

fn url_of(proxy: &Proxy) -> String {
    format!("http://user:{CANARY}@127.0.0.1:{}", proxy.listener().port())
}

#[test]
fn through_a_proxy_the_grant_still_applies_to_the_target() {
    let (authority, proxy, names) = (Authority::generate(), Proxy::start(), Arc::<Names>::default());
    let (plain, secure) = (Server::start(), Server::start_with_tls(authority.server("api.example.test")));
    for (server, variable, method) in
        [(agreeable(plain), "http_proxy", "GET"), (agreeable(secure), "HTTPS_PROXY", "CONNECT")]
    {
        let (granted, other) = (server.url_as("api.example.test"), server.url_as("other.example.test"));
        let case = granting("http_client", &[&granted]).env(variable, &url_of(&proxy)).resolver(names.clone());
        let case = case.block(json!({ "ca": authority.pem() })).start();
        for denied in [other, format!("http://127.0.0.1:{}", proxy.listener().port())] {
            assert_denied(&case.run(Export::Read, &format!("GET {denied} trust=/ca")), &denied);
        }
        assert_eq!(case.run(Export::Read, &format!("GET {granted} trust=/ca")).succeeds(), "200 ok");

        let [relayed] = proxy.take_requests().try_into().unwrap();
        assert!(relayed.method == method && relayed.path.contains("api.example.test"), "{relayed:?}");
        assert!(relayed.header("proxy-authorization").is_some());
        assert_eq!(only_request(&server).header("proxy-authorization"), None);
    }
    assert!(names.asked().is_empty());
    proxy.listener().wait_for_open(0);
}

#[test]
fn no_proxy_and_loopback_go_direct() {
    let (server, proxy) = (agreeable(Server::start()), Proxy::start());
    let with_port = format!("api.example.test:{}", server.listener().port());
    for (no_proxy, host, relayed) in [
        (&*with_port, "api.example.test", 0),
        ("api.example.test:1", "api.example.test", 1),
        ("other.test, api.example.test", "api.example.test", 0),
        ("example.test", "api.example.test", 0),
        ("*.example.test", "api.example.test", 0),
        ("*", "api.example.test", 0),
        ("", "127.0.0.1", 0),
        ("", "api.example.test", 1),
        ("pi.example.test,", "api.example.test", 1),
    ] {
        let url = server.url_as(host);
        let case = granting("http_client", &[&url]).env("HTTP_PROXY", &url_of(&proxy)).env("NO_PROXY", no_proxy);
        assert_eq!(case.start().run(Export::Read, &format!("GET {url}")).succeeds(), "200 ok");
        assert_eq!(proxy.take_requests().len(), relayed, "{host} with {no_proxy:?}");
    }
}

#[test]
fn an_unusable_proxy_is_neither_bypassed_nor_quoted() {
    let server = Server::start();
    let url = server.url_as("api.example.test");
    let case =
        granting("http_client", &[&url]).env("HTTP_PROXY", &format!("socks5://user:{CANARY}@proxy.test")).start();
    case.run(Export::Read, &format!("GET {url}")).fails("invalid", "HTTP_PROXY is not an HTTP proxy's URL");
    assert_eq!(server.listener().connections(), 0);
}
