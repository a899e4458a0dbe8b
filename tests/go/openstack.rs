//! The real OpenStack provider, against a server on loopback that speaks a little of Keystone's and Neutron's APIs.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bulkhead_tests::{Project, Request, Response, Server};
use serde_json::{Value as Json, json};

use crate::support::*;

const MODULE: &str = "github.com/terraform-provider-openstack/terraform-provider-openstack/v3@v3.4.0";
const CHECKSUM: &str = "h1:Ap8gvameIY5ZM7CMh7fngP/VoIyeupzKX3izoyfp9yg=";

const MAIN: &str = r#"
resource "openstack_networking_network_v2" "it" {
  name           = "backend"
  admin_state_up = true
}
resource "openstack_networking_subnet_v2" "it" {
  network_id = openstack_networking_network_v2.it.id
  cidr       = "10.0.0.0/24"
  gateway_ip = "10.0.0.1"
  allocation_pool {
    start = "10.0.0.10"
    end   = "10.0.0.99"
  }
}
resource "openstack_networking_secgroup_v2" "it" {
  name = "web"
}
resource "openstack_networking_secgroup_rule_v2" "it" {
  security_group_id = openstack_networking_secgroup_v2.it.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 443
  port_range_max    = 443
}
"#;

/// Neutron's objects by their path. Each is wrapped in the name of its kind, as in `{"network": {…}}`.
type Objects = BTreeMap<String, Json>;

fn log_in(request: &Request, url: &str) -> Response {
    if !request.body.contains("password-canary") {
        return Response::json(401, &json!({}));
    }
    let endpoint = json!({ "interface": "public", "region": "RegionOne", "region_id": "RegionOne", "url": url });
    let catalog = json!([{ "type": "network", "name": "neutron", "endpoints": [endpoint] }]);
    let token = json!({ "token": { "expires_at": "2099-01-01T00:00:00Z", "catalog": catalog } });
    Response::json(201, &token).header("x-subject-token", "issued")
}

/// Copies the fields of a request's one object into the stored one.
fn merge(stored: &mut Json, body: &str) {
    let wrapper: BTreeMap<String, BTreeMap<String, Json>> = serde_json::from_str(body).unwrap();
    for (kind, fields) in wrapper {
        fields.into_iter().for_each(|(name, value)| stored[&kind][name] = value);
    }
}

fn serve_neutron(request: &Request, objects: &mut Objects, id: usize) -> Response {
    assert_eq!(request.header("x-auth-token"), Some("issued"));
    match (request.method.as_str(), objects.get_mut(&request.path)) {
        ("POST", _) => {
            let mut created = json!({});
            merge(&mut created, &request.body);
            for object in created.as_object_mut().unwrap().values_mut() {
                object["id"] = id.to_string().into();
                object["status"] = "ACTIVE".into();
            }
            objects.insert(format!("{}/{id}", request.path), created.clone());
            Response::json(201, &created)
        }
        ("GET", Some(object)) => Response::json(200, object),
        ("PUT", Some(object)) => {
            merge(object, &request.body);
            Response::json(200, object)
        }
        ("DELETE", Some(_)) => {
            objects.remove(&request.path);
            Response::new(204, "")
        }
        _ => Response::json(404, &json!({})),
    }
}

#[test]
#[ignore = "building this provider takes minutes; run `tests/run --test go -- --ignored`"]
fn networks_and_security_groups_go_through_their_whole_life() {
    let download: Json =
        serde_json::from_str(&run_go(&sources(), &format!("mod download -json {MODULE}")).stdout).unwrap();
    assert_eq!(download["Sum"], CHECKSUM);
    let module = copy_module(Path::new(download["Dir"].as_str().unwrap()), "openstack");
    plugin_build(&module).exits(0).reports("108 resource types");

    let server = Server::start();
    let objects = Arc::new(Mutex::new(Objects::new()));
    let (url, stored, mut request_count) = (server.url(), objects.clone(), 0);
    server.intercept(move |request| {
        request_count += 1;
        Some(match request.path.as_str() {
            "/v3/auth/tokens" => log_in(request, &url),
            "/" => Response::json(200, &json!({ "versions": [{ "id": "v2.0", "status": "CURRENT" }] })),
            _ => serve_neutron(request, &mut stored.lock().unwrap(), request_count),
        })
    });
    let find = |collection: &str| {
        let objects = objects.lock().unwrap();
        let (path, object) =
            objects.iter().find(|(path, _)| path.starts_with(&format!("/v2.0/{collection}/"))).unwrap();
        (path.clone(), object.clone())
    };

    let project = Project::new(BULKHEAD);
    let settings = format!(
        "auth_url = \"{}/v3\"\nuser_name = \"demo\"\ntenant_id = \"demo\"\ndomain_name = \"Default\"",
        server.url()
    );
    project.write("main.tf", format!("provider \"openstack\" {{\n{settings}\n}}\n{MAIN}"));
    let grants =
        "allow.net_from = [\"auth_url\"]\nallow.env = [\"OS_PASSWORD\"]\nallow.http_read = [\"POST /v3/auth/tokens\"]";
    project.write(
        "bulkhead.toml",
        format!("[providers.openstack]\nsource = {:?}\n{grants}\n", module.join("openstack.wasm")),
    );
    let run =
        |arguments: &str| project.run_with_env(arguments, &[("OS_PASSWORD", "password-canary")]).never_shows("canary");

    run(APPLY).exits(0).prints("4 added");
    run(PLAN).exits(0);
    assert_eq!(find("subnets").1["subnet"]["allocation_pools"], json!([{ "start": "10.0.0.10", "end": "10.0.0.99" }]));

    project.edit("main.tf", "backend", "storage").edit("main.tf", "443", "8443");
    run(APPLY).exits(0).prints("1 added, 1 changed, 1 destroyed");
    assert_eq!(find("networks").1["network"]["name"], "storage");

    let (rule_path, rule) = find("security-group-rules");
    run("state rm openstack_networking_secgroup_rule_v2.it").exits(0);
    let id = rule["security_group_rule"]["id"].as_str().unwrap();
    run(&format!("import openstack_networking_secgroup_rule_v2.it {id}")).exits(0);
    run(PLAN).exits(0);

    objects.lock().unwrap().remove(&rule_path);
    run(APPLY).exits(0).prints("1 added, 0 changed, 0 destroyed");
    run(DESTROY).exits(0).prints("4 destroyed");
    assert!(objects.lock().unwrap().is_empty());
}
