//! A real Nomad server on loopback. It has no client, so it runs nothing and probes nothing.

use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;

use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::{Authority, Finished, Listener, Process, Request, required_path};

/// A cluster of one server, which stops when this is dropped.
pub struct Nomad {
    _agent: Process,
    home: TempDir,
    port: u16,
    scheme: &'static str,
    token: String,
}

impl Nomad {
    /// A server that lets anyone do anything.
    pub fn start() -> Self {
        Self::launch(home(), "http", "")
    }

    /// A server that checks ACL tokens. This handle's own calls have the management token.
    pub fn start_with_acls() -> Self {
        let mut nomad = Self::launch(home(), "http", "acl { enabled = true }");
        nomad.token = nomad.call("POST", "acl/bootstrap", &json!({}))["SecretID"].as_str().expect("a token").to_owned();
        nomad
    }

    /// A server that speaks TLS, and only to this authority's clients. Check it with [`cli`](Self::cli).
    pub fn start_with_mutual_tls(authority: &Authority) -> Self {
        let (home, (certificate, key)) = (home(), authority.identity("127.0.0.1"));
        for (name, pem) in [("ca.pem", authority.pem()), ("cert.pem", certificate), ("key.pem", key)] {
            fs::write(home.path().join(name), pem).expect("a writable temporary directory");
        }
        let tls = r#"tls {
          http                = true
          verify_https_client = true
          ca_file             = "ca.pem"
          cert_file           = "cert.pem"
          key_file            = "key.pem"
        }"#;
        Self::launch(home, "https", tls)
    }

    fn launch(home: TempDir, scheme: &'static str, settings: &str) -> Self {
        let sockets = [(); 3].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port on loopback"));
        let [http, rpc, serf] = sockets.map(|socket| socket.local_addr().expect("a bound address").port());
        let data = home.path().join("data");
        let config = format!(
            r#"
            data_dir             = {data:?}
            bind_addr            = "127.0.0.1"
            disable_update_check = true
            ports {{ http = {http}, rpc = {rpc}, serf = {serf} }}
            advertise {{ http = "127.0.0.1", rpc = "127.0.0.1", serf = "127.0.0.1" }}
            server {{ enabled = true, bootstrap_expect = 1 }}
            consul {{ auto_advertise = false, server_auto_join = false, client_auto_join = false }}
            limits {{ http_max_conns_per_client = 0 }}
            {settings}
            "#
        );
        fs::write(home.path().join("agent.hcl"), config).expect("a writable temporary directory");
        let agent = Process::start(command(&home).args(["agent", "-config=agent.hcl"]));
        // The last thing that a new leader does. Variables cannot be written before it.
        agent.wait_for("initialized keyring");
        Self { _agent: agent, home, port: http, scheme, token: String::new() }
    }

    /// Its address.
    pub fn url(&self) -> String {
        format!("{}://127.0.0.1:{}", self.scheme, self.port)
    }

    /// The object at this path below `/v1/`, or nothing if there is none.
    pub fn get(&self, path: &str) -> Option<Json> {
        let (status, body) = self.send("GET", path, "");
        assert!(matches!(status, 200 | 404), "GET {path}: {status} {body}");
        (status == 200).then(|| serde_json::from_str(&body).expect("JSON"))
    }

    /// Sends a request that must succeed to this path below `/v1/`.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Json) -> Json {
        let (status, body) = self.send(method, path, &body.to_string());
        assert!(matches!(status, 200 | 204), "{method} {path}: {status} {body}");
        serde_json::from_str(&body).unwrap_or_default()
    }

    /// Runs Nomad's own command line against the server, with the certificate of the server.
    pub fn cli(&self, arguments: &str) -> Finished {
        let files = [("NOMAD_CACERT", "ca.pem"), ("NOMAD_CLIENT_CERT", "cert.pem"), ("NOMAD_CLIENT_KEY", "key.pem")];
        let mut command = command(&self.home);
        Process::start(command.args(arguments.split_whitespace()).env("NOMAD_ADDR", self.url()).envs(files)).finish()
    }

    /// A listener that passes requests on to the server, many at once, and a copy of each request.
    pub fn tap(&self) -> (Listener, mpsc::Receiver<Request>) {
        let (port, (copies, received)) = (self.port, mpsc::channel());
        let listener = Listener::start(None, move |stream| {
            let mut client = BufReader::new(stream.socket());
            while let Some(request) = Request::read(&mut client)? {
                drop(copies.send(request.clone()));
                let target = format!("{}?{}", request.path, request.query.as_deref().unwrap_or_default());
                let token = request.header("x-nomad-token").unwrap_or_default();
                let (status, body) = exchange(port, &request.method, &target, token, &request.body)?;
                let response = format!("HTTP/1.1 {status} -\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                client.get_mut().write_all(response.as_bytes())?;
            }
            Ok(())
        });
        (listener, received)
    }

    /// The status and body with which it answers a request to this path below `/v1/`.
    pub fn send(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        exchange(self.port, method, &format!("/v1/{path}"), &self.token, body).expect("an answer from Nomad")
    }
}

fn home() -> TempDir {
    TempDir::new().expect("a temporary directory")
}

fn command(home: &TempDir) -> Command {
    let mut command = Command::new(required_path("BULKHEAD_TEST_NOMAD"));
    command.current_dir(home.path()).env_clear().env("HOME", home.path()).env("PATH", "/usr/bin:/bin");
    command
}

/// One request in HTTP/1.0, whose answer is never chunked.
fn exchange(port: u16, method: &str, target: &str, token: &str, body: &str) -> io::Result<(u16, String)> {
    let (mut server, mut answer) = (TcpStream::connect((Ipv4Addr::LOCALHOST, port))?, String::new());
    let head = format!("{method} {target} HTTP/1.0\r\nx-nomad-token: {token}\r\ncontent-length: {}", body.len());
    server.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    server.read_to_string(&mut answer)?;
    let status = answer.split(' ').nth(1).and_then(|status| status.parse().ok());
    let body = answer.split_once("\r\n\r\n").map(|(_, body)| body.to_owned());
    status.zip(body).ok_or_else(|| io::Error::other(format!("not HTTP: {answer}")))
}
