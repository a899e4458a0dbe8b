//! A provider reaches the endpoints that the policy grants, and looks up no other name.

use bulkhead_model::{Type, Value};
use bulkhead_sandbox::Call;
use bulkhead_tests::Listener;
use serde_json::json;

use super::*;

#[test]
fn another_host_port_or_scheme_is_denied() {
    let (granted, other) = (agreeable(Server::start()), Server::start());
    let case =
        client_of(&granted).with_provider("tcp", "tcp_client").policy(&format!("allow.net = [{:?}]", granted.url()));
    let case = case.start();
    for url in [other.url(), granted.url_as("api.example.test"), granted.url().replace("http", "https")] {
        let ran = case.run(Export::Read, &format!("GET {url}/things"));
        assert_denied(&ran, &url);
        assert_eq!(detail(ran.error()), "not sent");
    }
    let disguised = other.url().replace("//", &format!("//127.0.0.1:{}@", granted.listener().port()));
    assert_denied(&case.run(Export::Read, &format!("GET {disguised}")), &other.url());

    let address = format!("127.0.0.1:{}", granted.listener().port());
    case.run_on(&case.configure("tcp", &json!({})), Export::Read, &address)
        .fails("denied", &format!("the policy does not grant tcp://{address}"));

    assert_eq!([granted.listener().connections(), other.listener().connections()], [0, 0]);
    assert_eq!(case.run(Export::Read, &format!("GET {}", granted.url())).succeeds(), "200 ok");
}

#[test]
fn a_denial_is_reported_though_the_guest_hides_it() {
    let (server, case) = (Server::start(), granting("http_client", &[]).start());
    let ran = case.run(Export::Read, &format!("GET {} hide-errors", server.url()));
    assert!(!ran.diagnostics.has_errors());
    assert_eq!(ran.warnings(), [("denied", &*format!("the policy does not grant {}", server.url()))]);
    assert_eq!(hint(&ran.diagnostics[0]), allowing(&format!("allow.net = [{:?}]", server.url())));
}

#[test]
fn a_wildcard_is_one_label_and_no_other_name_is_looked_up() {
    let (server, names) = (agreeable(Server::start()), Arc::<Names>::default());
    let case = granting("http_client", &["http://*.example.test:*"]).resolver(names.clone()).start();
    for host in ["example.test", "data.api.example.test", "api.example.test.other.test", "apiexample.test", "127.0.0.1"]
    {
        assert_denied(&case.run(Export::Read, &format!("GET {}", server.url_as(host))), &server.url_as(host));
    }
    assert_eq!((names.asked().len(), server.listener().connections()), (0, 0));

    assert_eq!(case.run(Export::Read, &format!("GET {}", server.url_as("API.example.test"))).succeeds(), "200 ok");
    assert_eq!(names.asked(), ["api.example.test"]);
}

#[test]
fn over_tcp_too_only_a_granted_name_is_looked_up_and_only_once() {
    let (server, names) = (Listener::echo(None), Arc::<Names>::default());
    let [bootstrap, broker] = ["bootstrap", "broker"].map(|name| format!("{name}.example.test:{}", server.port()));
    let case = granting("tcp_client", &[&format!("tcp://{bootstrap}")]).resolver(names.clone()).start();
    assert_denied(&case.run(Export::Read, &broker), &format!("tcp://{broker}"));
    assert_eq!(case.run(Export::Read, &format!("{bootstrap} say=hi hear=2")).succeeds(), "new hi");
    assert_eq!((names.asked(), server.connections()), (vec!["bootstrap.example.test".to_owned()], 1));
}

#[test]
fn net_from_grants_what_the_user_set_and_nothing_more() {
    let (server, other) = (agreeable(Server::start()), Server::start());
    let setup = || granting("http_client", &[]).policy(r#"allow.net_from = ["endpoint", "fallback"]"#);
    let get = format!("GET {}", server.url());

    let case = setup().block(json!({ "endpoint": format!("{}/v1", server.url()) })).start();
    assert_eq!(case.run(Export::Read, &get).succeeds(), "200 ok");
    assert_denied(&case.run(Export::Read, &format!("GET {}", other.url())), &other.url());
    assert_denied(&case.run(Export::Read, "GET http://default.test"), "http://default.test");
    let alias = case.configure("guest", &json!({ "endpoint": other.url() }));
    assert_denied(&case.run_on(&alias, Export::Read, &get), &server.url());

    let from_variable = || setup().env("CASE_ENDPOINT", &server.url());
    assert_denied(&from_variable().start().run(Export::Read, &get), &server.url());
    let case = from_variable().policy(r#"allow.env = ["CASE_ENDPOINT"]"#).start();
    assert_eq!(case.run(Export::Read, &get).succeeds(), "200 ok");

    let unlisted = granting("http_client", &[]).block(json!({ "endpoint": server.url() })).start();
    assert_denied(&unlisted.run(Export::Read, &get), &server.url());
}

#[test]
fn an_unknown_configuration_opens_no_connection() {
    let server = Server::start();
    let (case, get) = (client_of(&server).start(), format!("GET {}", server.url()));
    let provider = case.provider("guest");
    let empty = provider.schema().provider.empty();
    let block = Value::object(empty.fields().unwrap().iter().map(|(name, value)| {
        (name.clone(), if &**name == "endpoint" { Value::Unknown(Type::String) } else { value.clone() })
    }));
    let unknown = case.block_on(provider.configure(&Call::new("guest"), &block)).into_result().unwrap();

    let reason = "the provider's configuration is not known until apply";
    case.run_on(&unknown, Export::Plan, &get).fails("denied", reason);
    case.run_on(&unknown, Export::Read, &get).fails("unknown-configuration", &format!("cannot read: {reason}"));
    assert_eq!(server.listener().connections(), 0);
}

#[test]
fn validate_and_upgrade_reach_nothing() {
    let server = Server::start();
    let case = client_of(&server).start();
    for export in [Export::Validate, Export::Upgrade] {
        case.run(export, &format!("GET {}", server.url()))
            .fails("denied", "nothing is granted during describe, validate and upgrade");
    }
    assert_eq!(server.listener().connections(), 0);
}
