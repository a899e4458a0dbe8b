//! A real OCI registry with TLS and a login, and the real `oras` and `cosign`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;
use tempfile::TempDir;

use crate::project::run;
use crate::{Authority, Finished, Process, Project, required_path};

const USER: &str = "ada";
const PASSWORD: &str = "canary-password";

/// `docker-registry` on a free port, until this is dropped.
pub struct Registry {
    _process: Process,
    dir: TempDir,
    port: u16,
}

impl Registry {
    /// Starts an empty registry.
    pub fn start() -> Self {
        let dir = TempDir::new().expect("a temporary directory");
        let write = |name: &str, text: &str| fs::write(dir.path().join(name), text).expect("a writable directory");
        let authority = Authority::generate();
        let (certificate, key) = authority.identity("127.0.0.1");
        let hash = bcrypt::hash_with_salt(PASSWORD, 4, [7; 16]).expect("a valid cost");
        let settings = json!({
            "version": "0.1",
            "log": { "accesslog": { "disabled": true } },
            "storage": { "filesystem": { "rootdirectory": dir.path().join("data") } },
            "http": { "addr": "127.0.0.1:0", "secret": "none", "tls": { "certificate": "tls.crt", "key": "tls.key" } },
            "auth": { "htpasswd": { "realm": "tests", "path": "htpasswd" } },
        });
        write("ca.pem", &authority.pem());
        write("tls.crt", &certificate);
        write("tls.key", &key);
        write("htpasswd", &format!("{USER}:{hash}\n"));
        write("settings.yml", &settings.to_string());

        let mut command = Command::new("sh");
        command.args(["-c", "exec \"$0\" serve settings.yml 2>&1"]).arg(required_path("BULKHEAD_TEST_REGISTRY"));
        let process = Process::start(command.current_dir(&dir).env_clear());
        process.wait_for(", tls");
        let log = process.stdout();
        let port = log.split("listening on 127.0.0.1:").nth(1).and_then(|rest| rest.split(',').next()?.parse().ok());
        let registry = Self { _process: process, port: port.expect("a port in the log"), dir };
        fs::write(registry.path("config.json"), Self::login(&registry.host())).expect("a writable directory");
        registry
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Such as `127.0.0.1:41234`.
    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The path of a file in the directory in which `oras` and `cosign` run.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The file in which the registry keeps the blob with this digest.
    pub fn blob_path(&self, sha256: &str) -> PathBuf {
        self.path(&format!("data/docker/registry/v2/blobs/sha256/{}/{sha256}/data", &sha256[..2]))
    }

    /// Docker's `config.json`, with this registry's login stored for `host`.
    pub fn login(host: &str) -> String {
        json!({ "auths": { host: { "auth": BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")) } } }).to_string()
    }

    /// Makes `project` trust the registry's certificate, and logs it in.
    pub fn admit(&self, project: Project) -> Project {
        project.write("../home/.docker/config.json", Self::login(&self.host()));
        project.with_variable("SSL_CERT_FILE", &self.path("ca.pem").to_string_lossy())
    }

    /// Runs `oras`, which must succeed. `HOST` in the arguments stands for this registry.
    pub fn oras(&self, arguments: &str) -> Finished {
        self.run_tool("BULKHEAD_TEST_ORAS", arguments)
    }

    /// Runs `cosign` in the same way.
    pub fn cosign(&self, arguments: &str) -> Finished {
        self.run_tool("BULKHEAD_TEST_COSIGN", arguments)
    }

    fn run_tool(&self, variable: &str, arguments: &str) -> Finished {
        let mut command = Command::new(required_path(variable));
        command.args(arguments.replace("HOST", &self.host()).split_whitespace()).current_dir(&self.dir).env_clear();
        command.env("HOME", self.path("")).env("DOCKER_CONFIG", self.path("")).env("COSIGN_PASSWORD", "");
        run(command.env("SSL_CERT_FILE", self.path("ca.pem"))).exits(0)
    }

    /// Publishes `component` as `REPOSITORY:TAG`, with `oras`.
    pub fn publish(&self, reference: &str, component: &[u8]) {
        fs::write(self.path("provider.wasm"), component).expect("a writable directory");
        fs::write(self.path("wasm.json"), r#"{"architecture":"wasm","os":"wasip2"}"#).expect("a writable directory");
        let config = "wasm.json:application/vnd.wasm.config.v0+json";
        self.oras(&format!("push HOST/{reference} --config {config} provider.wasm:application/wasm"));
    }

    /// Makes the key pair `NAME.key` and `NAME.pub`, and returns the public key.
    pub fn generate_key(&self, name: &str) -> String {
        self.cosign(&format!("generate-key-pair --output-key-prefix {name}"));
        fs::read_to_string(self.path(&format!("{name}.pub"))).expect("a public key")
    }

    /// Signs `REPOSITORY:TAG` with the key of this name, as a bundle or else under a tag. No service is contacted.
    pub fn sign(&self, reference: &str, key: &str, as_bundle: bool) {
        let offline = "--use-signing-config=false --tlog-upload=false";
        self.cosign(&format!("sign --yes --key {key}.key {offline} --new-bundle-format={as_bundle} HOST/{reference}"));
    }
}
