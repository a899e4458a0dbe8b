//! Stand-ins for Azure on loopback: Azurite, and a private cloud around it that real OpenTofu accepts.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde_json::json;

use crate::aws::Daemon;
use crate::{Authority, Proxy, Request, Response, Server, required_path};

/// Microsoft's emulator of the blob service, with one account. It checks keys and signatures.
pub struct Azurite(Daemon);

/// What Azurite answered.
#[derive(Debug)]
pub struct BlobAnswer {
    /// The status code.
    pub status: u16,
    /// The body.
    pub body: String,
    headers: Vec<(String, String)>,
}

impl Azurite {
    /// The account's name.
    pub const ACCOUNT: &str = "bulkhead";
    /// Its key.
    pub const KEY: &str = "bm90IGEgcmVhbCBzdG9yYWdlIGtleQ==";
    const VERSION: &str = "2019-07-07";

    /// The server that the tests of one binary share. Keep apart on it by container.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Azurite> = LazyLock::new(|| Azurite::start(&[]));
        &SHARED
    }

    /// A server of one's own, with these further arguments.
    pub fn start(arguments: &[&str]) -> Self {
        Azurite(Daemon::start(&required_path("BULKHEAD_TEST_NODE"), "successfully listens", |command, port| {
            command.arg(required_path("BULKHEAD_TEST_AZURITE"));
            command.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string(), "--blobKeepAliveTimeout", "60"]);
            command.args(["--inMemoryPersistence", "--disableTelemetry", "--silent"]).args(arguments);
            command.env("AZURITE_ACCOUNTS", format!("{}:{}", Azurite::ACCOUNT, Azurite::KEY));
        }))
    }

    /// Its port on `127.0.0.1`.
    pub fn port(&self) -> u16 {
        self.0.port
    }

    /// A shared access signature for the account, with permissions such as `rl`.
    pub fn sas(permissions: &str) -> String {
        let (account, version, expiry) = (Self::ACCOUNT, Self::VERSION, "2099-01-01T00:00:00Z");
        let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(Self::KEY).expect("base64"));
        let terms = format!("{account}\n{permissions}\nb\nsco\n\n{expiry}\n\n\n{version}\n");
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, terms.as_bytes()));
        let signature = signature.replace('+', "%2B").replace('/', "%2F").replace('=', "%3D");
        format!("sv={version}&ss=b&srt=sco&sp={permissions}&se={expiry}&sig={signature}")
    }

    /// Sends a request for a `target` such as `container/blob?comp=lease`, with every permission.
    pub fn send(&self, method: &str, target: &str, headers: &[(&str, &str)], body: &[u8]) -> BlobAnswer {
        let (joint, length) = (if target.contains('?') { '&' } else { '?' }, body.len().to_string());
        let own = [("host", "127.0.0.1"), ("x-ms-version", Self::VERSION), ("content-length", &length)];
        let line = format!("{method} /{}/{target}{joint}{}", Self::ACCOUNT, Self::sas("rwdlac"));
        self.exchange(&line, headers.iter().chain(&own).copied(), body)
    }

    /// Passes on a request that came for the account's own host name. Azurite takes tokens only
    /// over TLS of its own, so [the one for storage](AzureCloud::token) is exchanged for a signature.
    fn forward(&self, request: &Request) -> Response {
        let mut query: Vec<_> = request.query.iter().cloned().collect();
        let bearer = format!("Bearer {}", AzureCloud::token("https://storage.azure.com"));
        let has_token = request.header("authorization") == Some(&bearer);
        query.extend(has_token.then(|| Self::sas("rwdlac")));
        let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let headers = headers.filter(|(name, _)| *name != "connection" && !(has_token && *name == "authorization"));
        let line = format!("{} {}?{}", request.method, request.path, query.join("&"));
        let answer = self.exchange(line.trim_end_matches('?'), headers, request.body.as_bytes());
        let headers =
            answer.headers.iter().filter(|(name, _)| !matches!(name.as_str(), "connection" | "content-length"));
        headers.fold(Response::new(answer.status, &answer.body), |response, (name, value)| response.header(name, value))
    }

    /// One request in HTTP/1.0, whose answer is never chunked.
    fn exchange<'a>(&self, line: &str, headers: impl Iterator<Item = (&'a str, &'a str)>, body: &[u8]) -> BlobAnswer {
        let head: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let answer = || -> io::Result<Vec<u8>> {
            let (mut server, mut answer) = (TcpStream::connect((Ipv4Addr::LOCALHOST, self.port()))?, Vec::new());
            server.write_all(&[format!("{line} HTTP/1.0\r\n{head}\r\n").as_bytes(), body].concat())?;
            server.read_to_end(&mut answer).map(|_| answer)
        };
        let answer = String::from_utf8_lossy(&answer().expect("an answer from Azurite")).into_owned();
        let (head, body) = answer.split_once("\r\n\r\n").expect("an answer in HTTP");
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        BlobAnswer {
            status: head.split(' ').nth(1).and_then(|status| status.parse().ok()).expect("a status"),
            headers: headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect(),
            body: body.to_owned(),
        }
    }
}

impl BlobAnswer {
    /// The header with this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Asserts that it is a success.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.status < 300, "{self:?}");
        self
    }
}

/// A cloud for `metadata_host` to name, whose blobs are in Azurite.
///
/// Terraform and OpenTofu reach blobs only at `https://ACCOUNT.blob.SUFFIX`. So the cloud's suffix is
/// a name that does not exist, with a port, and a proxy takes it to a TLS server in front of Azurite.
pub struct AzureCloud {
    /// The metadata service, Entra and Resource Manager. It answers other paths from its own objects.
    pub services: Server,
    blobs: Server,
    proxy: Proxy,
    authority: tempfile::NamedTempFile,
}

impl AzureCloud {
    /// What tokens for its Resource Manager are issued for.
    pub const AUDIENCE: &str = "https://management.azure.test";

    /// Starts one.
    pub fn start() -> Self {
        let (authority, file) = (Authority::generate(), tempfile::NamedTempFile::new().expect("a temporary file"));
        std::fs::write(&file, authority.pem()).expect("a writable temporary file");
        let blobs = Server::start_with_tls(authority.server(&format!("{}.blob.azure.test", Azurite::ACCOUNT)));
        blobs.intercept(|request| Some(Azurite::shared().forward(request)));

        let services = Server::start_with_tls(authority.server("127.0.0.1"));
        let description = json!({
            "name": "Test",
            "resourceManager": services.url(),
            "authentication": { "loginEndpoint": services.url(), "audiences": [Self::AUDIENCE] },
            "suffixes": { "storage": format!("azure.test:{}", blobs.listener().port()) },
        });
        services.put("/metadata/endpoints", description);
        Self { services, blobs, proxy: Proxy::start(), authority: file }
    }

    /// The token that is good for a resource.
    pub fn token(resource: &str) -> String {
        format!("token-for-{}", resource.trim_start_matches("https://"))
    }

    /// The account's blob endpoint.
    pub fn blob_endpoint(&self) -> String {
        self.blobs.url_as(&format!("{}.blob.azure.test", Azurite::ACCOUNT))
    }

    /// The environment that points a tool at it, and keeps it on loopback.
    pub fn variables(&self) -> Vec<(String, String)> {
        vec![
            ("ARM_METADATA_HOST".into(), format!("127.0.0.1:{}", self.services.listener().port())),
            ("HTTPS_PROXY".into(), format!("http://127.0.0.1:{}", self.proxy.listener().port())),
            ("SSL_CERT_FILE".into(), self.authority.path().display().to_string()),
        ]
    }
}
