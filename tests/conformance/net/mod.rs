//! The network, and the secrets that travel over it. Every server is the test's own, on loopback.

mod audit;
mod certificates;
mod credentials;
mod grants;
mod http_client;
mod load;
mod profiles;
mod proxies;
mod retries;
mod rules;
mod secrets;
mod sigv4;
mod stalls;
mod tcp_client;
mod tls;
mod wasi_http;

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Mutex};

use bulkhead_model::Diagnostic;
use bulkhead_sandbox::Resolver;
use bulkhead_tests::{Request, Response, Server};
use futures::future::BoxFuture;

use bulkhead_tests::harness::{Case, Export, Ran, Setup};

const CANARY: &str = "canary-7f3a9c1e";

/// Gives loopback for names under `.example.test`, knows no others, and remembers what it was asked.
#[derive(Default)]
struct Names(Mutex<Vec<String>>);

impl Names {
    fn asked(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

impl Resolver for Names {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        self.0.lock().unwrap().push(name.to_owned());
        let found = name.ends_with(".example.test").then(|| vec![Ipv4Addr::LOCALHOST.into()]);
        Box::pin(async { found.ok_or_else(|| io::Error::other("no such name")) })
    }
}

/// A case about `guest` that grants these endpoints, and never asks the system about a name.
fn granting(guest: &str, endpoints: &[&str]) -> Setup {
    Case::of(guest).policy(&format!("allow.net = {endpoints:?}")).resolver(Arc::new(Names::default()))
}

/// The usual case: `http_client`, granted one server.
fn client_of(server: &Server) -> Setup {
    granting("http_client", &[&server.url()])
}

/// `server`, answering every request with `200 ok`.
fn agreeable(server: Server) -> Server {
    server.intercept(|_| Some(ok()));
    server
}

fn ok() -> Response {
    Response::new(200, "ok")
}

/// Runs `count` reads at once, watched.
fn at_once(case: &Case, count: usize, input: &str) -> Vec<Ran> {
    case.watch(|| {
        let reads: Vec<_> = (0..count).map(|_| case.begin(Export::Read, input)).collect();
        reads.into_iter().map(|read| read.end()).collect()
    })
}

#[track_caller]
fn only_request(server: &Server) -> Request {
    let [request] = server.take_requests().try_into().unwrap();
    request
}

fn detail(error: &Diagnostic) -> &str {
    error.detail.as_deref().unwrap_or_default()
}

fn hint(error: &Diagnostic) -> &str {
    error.hint.as_deref().unwrap_or_default()
}

/// The hint that gives this line of policy.
fn allowing(line: &str) -> String {
    format!("to allow it, merge this into [providers.guest] in bulkhead.toml:\n{line}")
}

/// The hint that names the setting of this limit.
fn raising(key: &str) -> String {
    format!("the setting is `limits.{key}`, under [providers.guest] in bulkhead.toml")
}

/// Asserts that `endpoint` was denied, with the line that would allow it.
#[track_caller]
fn assert_denied(ran: &Ran, endpoint: &str) {
    let error = ran.fails("denied", &format!("the policy does not grant {endpoint}"));
    assert_eq!(hint(error), allowing(&format!("allow.net = [{endpoint:?}]")));
}
