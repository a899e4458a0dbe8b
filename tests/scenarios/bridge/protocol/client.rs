//! Starts a provider as Terraform does, and talks gRPC to it byte by byte.

use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bulkhead_tests::{Process, Tool};
use p521::ecdsa::signature::Signer as _;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::{CertifiedKey, Signer, SigningKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, SignatureAlgorithm, SignatureScheme};
use tokio::net::UnixStream;
use tokio_rustls::TlsConnector;

use super::Hosted;

/// Certificates like Terraform's: self-signed authorities, for the keys `P521(1)` and `P521(2)`.
pub(super) const TERRAFORMS: &str = include_str!("p521-1.pem");
pub(super) const ANOTHER: &str = include_str!("p521-2.pem");

type Failure = Box<dyn std::error::Error>;

/// The key whose bytes are a 1 and then this byte.
#[derive(Debug, Clone, Copy)]
pub(super) struct P521(pub(super) u8);

impl SigningKey for P521 {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&self.scheme()).then(|| Box::new(*self) as _)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521 {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let key = p521::ecdsa::SigningKey::from_slice(&[&[1][..], &[self.0; 65]].concat()).unwrap();
        let signature: p521::ecdsa::Signature = key.sign(message);
        Ok(signature.to_der().as_bytes().into())
    }

    fn scheme(&self) -> SignatureScheme {
        SignatureScheme::ECDSA_NISTP521_SHA512
    }
}

pub(super) fn presenting(pem: &str, key: Arc<dyn SigningKey>) -> Option<CertifiedKey> {
    Some(CertifiedKey::new(vec![CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()], key))
}

/// A running provider, whose one type is `case_subject`.
pub(super) struct Plugin {
    pub(super) process: Process,
    pub(super) socket: PathBuf,
    certificate: CertificateDer<'static>,
    _hosted: Hosted,
}

impl Plugin {
    pub(super) fn command() -> (Command, Hosted) {
        let hosted = Hosted::new(Tool::OpenTofu, "healthy", "");
        let (mut command, bulkhead) = (Command::new(&hosted.plugin), hosted.project.command(""));
        command.env_clear().envs(bulkhead.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(hosted.project.path("")).envs([
            ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"),
            ("PLUGIN_PROTOCOL_VERSIONS", "5,6"),
            ("PLUGIN_CLIENT_CERT", TERRAFORMS),
        ]);
        (command, hosted)
    }

    pub(super) fn start() -> Self {
        let ((mut command, hosted), (stdout, writer)) = (Self::command(), io::pipe().unwrap());
        let process = Process::start_with_stdout(&mut command, writer);
        drop(command);
        let line = BufReader::new(stdout).lines().next().expect("a handshake").unwrap();
        let ["1", "6", "unix", socket, "grpc", certificate] = line.split('|').collect::<Vec<_>>()[..] else {
            panic!("{line} is no handshake");
        };
        let certificate = BASE64_STANDARD_NO_PAD.decode(certificate).unwrap().into();
        Self { process, socket: socket.into(), certificate, _hosted: hosted }
    }

    pub(super) async fn connect(&self) -> Client {
        self.connect_as(presenting(TERRAFORMS, Arc::new(P521(1)))).await.unwrap()
    }

    /// In TLS 1.3 a client hears of its refusal only when it reads, so this makes a first call.
    pub(super) async fn connect_as(&self, identity: Option<CertifiedKey>) -> Result<Client, Failure> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone())?;
        let builder = ClientConfig::builder_with_provider(bulkhead_net::tls::crypto());
        let builder = builder.with_safe_default_protocol_versions()?.with_root_certificates(roots);
        let config = match identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        };
        let stream = UnixStream::connect(&self.socket).await?;
        let stream = TlsConnector::from(Arc::new(config)).connect("localhost".try_into()?, stream).await?;
        let (sender, connection) = h2::client::Builder::new().handshake(stream).await?;
        tokio::spawn(connection);
        let client = Client(sender);
        let schema = client.send("/tfplugin6.Provider/GetProviderSchema", frame(b"")).await?;
        assert!(schema.contains("case_subject"), "{schema}");
        Ok(client)
    }
}

impl Drop for Plugin {
    /// The process is about to be killed, and cannot do this itself.
    fn drop(&mut self) {
        self.socket.parent().map(std::fs::remove_dir_all);
    }
}

pub(super) struct Client(h2::client::SendRequest<io::Cursor<Vec<u8>>>);

impl Client {
    pub(super) async fn call(&self, method: &str, message: &[u8]) -> String {
        self.send(&format!("/tfplugin6.Provider/{method}"), frame(message)).await.unwrap()
    }

    /// Gives `status N: ` and the answer's message as text, which is enough to find a diagnostic in it.
    pub(super) async fn send(&self, path: &str, body: Vec<u8>) -> Result<String, Failure> {
        let request =
            http::Request::post(format!("https://localhost{path}")).header("content-type", "application/grpc");
        let (response, mut stream) = self.0.clone().ready().await?.send_request(request.body(())?, false)?;
        // The server may have answered already.
        stream.send_data(io::Cursor::new(body), true).ok();
        let ((head, mut body), mut answer) = (response.await?.into_parts(), Vec::new());
        let mut status = head.headers.get("grpc-status").cloned();
        if status.is_none() {
            while let Some(data) = body.data().await {
                answer.extend(data?);
            }
            status = body.trailers().await?.and_then(|mut trailers| trailers.remove("grpc-status"));
        }
        let message = String::from_utf8_lossy(answer.get(5..).unwrap_or_default());
        Ok(format!("status {}: {message}", status.ok_or("no status")?.to_str()?))
    }
}

pub(super) fn frame(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

/// A protobuf field that holds a few bytes.
pub(super) fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    assert!(bytes.len() < 128);
    [&[number << 3 | 2, bytes.len() as u8], bytes].concat()
}
