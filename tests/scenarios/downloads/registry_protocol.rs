//! What public registries do and `docker-registry` does not: tokens, paged lists, redirects and the referrers API.

use bulkhead_tests::{Request, Response, Server};
use serde_json::json;

use super::*;

const TOKEN: &str = "Bearer canary-token";

/// A registry that gives out tokens, has its tags on two pages, and keeps its blobs at `storage_url`.
fn public_registry(storage_url: String) -> (Server, Project) {
    let server = Server::start();
    let url = server.url();
    let host = url.trim_start_matches("http://").to_owned();
    let layer = json!({
        "mediaType": "application/wasm",
        "digest": format!("sha256:{}", sha256(component(b'a'))),
        "size": component(b'a').len(),
    });
    server.intercept(move |request| {
        if request.path == "/token" {
            return Some(Response::json(200, &json!({ "access_token": TOKEN.trim_start_matches("Bearer ") })));
        }
        if request.header("authorization") != Some(TOKEN) {
            let challenge =
                format!("Bearer realm=\"{url}/token\",service=\"a, b\",scope=\"repository:acme/flaky:pull\"");
            return Some(Response::new(401, "").header("www-authenticate", &challenge));
        }
        Some(match (request.path.trim_start_matches("/v2/acme/flaky/"), request.query.as_deref()) {
            ("tags/list", None) => Response::json(200, &json!({ "tags": ["1.0.0", "latest"] }))
                .header("link", "</v2/acme/flaky/tags/list?last=latest&n=2>; rel=\"next\""),
            ("tags/list", Some("last=latest&n=2")) => Response::json(200, &json!({ "tags": ["v1.1.0_7"] })),
            ("manifests/v1.1.0_7", _) => Response::json(200, &json!({ "layers": [layer] })),
            (path, _) if path.starts_with("blobs/") => {
                Response::new(307, "").header("location", &format!("{storage_url}/blob?signature=canary"))
            }
            _ => Response::new(404, ""),
        })
    });
    let project = project_using(&host, "");
    project.write("../home/.docker/config.json", Registry::login(&host));
    (server, project)
}

fn token_requests(server: &Server) -> Vec<Request> {
    server.take_requests().into_iter().filter(|request| request.path == "/token").collect()
}

#[test]
fn a_token_is_fetched_once_and_never_follows_a_blob_to_another_server() {
    let storage = Server::start();
    storage.intercept(|_| Some(Response::bytes(component(b'a'))));
    let (server, project) = public_registry(storage.url());
    project.run("init").exits(0).prints("flaky 1.1.0+7").never_shows("canary");

    let [request] = &token_requests(&server)[..] else { panic!("one token should do") };
    assert_eq!(request.query.as_deref(), Some("scope=repository%3Aacme%2Fflaky%3Apull&service=a%2C+b"));
    assert!(request.header("authorization").unwrap().starts_with("Basic "));
    let [download] = &storage.take_requests()[..] else { panic!("one download should do") };
    assert_eq!(download.header("authorization"), None);

    let host = server.url().replace("http://", "");
    project.write("../home/.docker/config.json", json!({ "auths": { host: { "identitytoken": "a&b" } } }).to_string());
    project.run("init -upgrade").exits(0);
    assert!(
        token_requests(&server)[0].body.ends_with("grant_type=refresh_token&client_id=bulkhead&refresh_token=a%26b")
    );

    fs::remove_file(project.path("../home/.docker/config.json")).unwrap();
    project.run("init -upgrade").exits(0);
    assert_eq!(token_requests(&server)[0].header("authorization"), None);
}

#[test]
fn the_server_of_a_blob_can_neither_ask_for_the_login_nor_send_without_end() {
    let storage = Server::start();
    let (_server, project) = public_registry(storage.url());
    let challenge = format!("Bearer realm=\"{}/token\"", storage.url());
    storage.intercept(move |_| Some(Response::new(401, "").header("www-authenticate", &challenge)));
    refuses(&project, "init", "/blob answered 401");
    assert!(storage.take_requests().iter().all(|request| request.header("authorization").is_none()));

    storage.intercept(|_| Some(Response::endless()));
    refuses(&project, "init", "longer than its manifest says");
    storage.intercept(|_| Some(Response::new(302, "").header("location", "/again")));
    refuses(&project, "init", "redirects more than 10 times");
}

#[test]
fn a_bundle_is_found_through_the_referrers_api() {
    let registry = Registry::start();
    registry.publish("acme/flaky:1.0.0", &component(b'a'));
    let key = registry.generate_key("ours");
    registry.sign("acme/flaky:1.0.0", "ours", true);
    let digest = registry.oras("resolve HOST/acme/flaky:1.0.0").stdout.trim().to_owned();
    let index = registry.oras(&format!("manifest fetch HOST/acme/flaky:{}", digest.replace(':', "-"))).stdout;

    // This serves the real registry's blobs, and has the list of referrers under the API and not under a tag.
    let mock = Server::start();
    let blobs = registry.path("data/docker/registry/v2/blobs/sha256");
    mock.intercept(move |request| {
        let path = request.path.replace("manifests/1.0.0", &format!("manifests/{digest}"));
        Some(match path.trim_start_matches("/v2/acme/flaky/").split_once("/sha256:") {
            Some(("referrers", _)) => Response::new(200, index.clone()),
            Some((_, sha256)) => Response::bytes(fs::read(blobs.join(&sha256[..2]).join(sha256).join("data")).unwrap()),
            None if path.ends_with("tags/list") => Response::json(200, &json!({ "tags": ["1.0.0"] })),
            None => Response::new(404, ""),
        })
    });
    let project = project_using(mock.url().trim_start_matches("http://"), "");
    project.write("ours.pub", key).write("bulkhead.toml", project.read("bulkhead.toml") + "keys = ['ours.pub']\n");
    project.run("init").exits(0);
    assert!(project.read("bulkhead.lock").contains("signer = "));
}
