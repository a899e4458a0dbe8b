//! The life of a plugin process: the handshake, accepting connections, and shutting down.
//!
//! The rules are those of go-plugin, the library with which Terraform starts its providers. The plugin listens on a
//! local socket, and prints one line that tells Terraform how to connect.

mod grpc;
mod tls;

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bulkhead_model::Diagnostic;
use bulkhead_provider::{Interrupt, Provider};
use bulkhead_sys::local_socket::{Listener, NETWORK};
use bulkhead_sys::process::parent_id;
use futures::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use self::grpc::Router;
use crate::service::Service;

/// The variable that Terraform sets to tell a plugin that it is not being run by hand. Its value is no secret.
const MAGIC_COOKIE_VARIABLE: &str = "TF_PLUGIN_MAGIC_COOKIE";
const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const PROTOCOL_VERSION: &str = "6";

const PARENT_POLL_INTERVAL: Duration = Duration::from_millis(250);
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(250);
/// The time that open connections get to finish, so that the response to `Shutdown` reaches Terraform.
const SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_millis(500);

/// Returns whether Terraform or OpenTofu started this process as a plugin.
pub fn is_launched_as_plugin() -> bool {
    env::var_os(MAGIC_COOKIE_VARIABLE).is_some_and(|cookie| cookie == MAGIC_COOKIE)
}

/// Serves `provider` to the parent process, until the parent calls `Shutdown` or exits. A call of `StopProvider` sets
/// `interrupt`.
///
/// The handshake does not wait for the provider to load. If loading fails, every call reports that error.
pub async fn serve(
    provider: impl Future<Output = Result<Arc<dyn Provider>, Diagnostic>> + Send + 'static,
    interrupt: Interrupt,
) -> Result<(), Diagnostic> {
    let parent = parent_id();
    check_protocol_version()?;
    let client_certificate = env::var("PLUGIN_CLIENT_CERT").map_err(|_| {
        Diagnostic::error("this provider requires mutual TLS with Terraform, so unset TF_DISABLE_PLUGIN_TLS")
    })?;
    let provider = provider.boxed().shared();
    tokio::spawn(provider.clone());
    let (acceptor, server_certificate) = tls::acceptor(&client_certificate)?;

    let listen_error = |error| Diagnostic::error(format!("cannot listen for Terraform: {error}"));
    let listener = Listener::bind(preferred_socket_dir().as_deref()).map_err(listen_error)?;
    print_handshake(&listener, &server_certificate).map_err(listen_error)?;

    let router = Arc::new(Router { service: Service::new(provider), interrupt, shutdown: CancellationToken::new() });
    let mut connections = JoinSet::new();
    tokio::select! {
        () = accept_connections(&listener, &acceptor, &router, &mut connections) => {}
        () = wait_for_parent_to_exit(parent) => {}
        () = router.shutdown.cancelled() => {}
    }
    router.interrupt.abort();
    drop(listener);
    timeout(SHUTDOWN_GRACE_PERIOD, connections.join_all()).await.ok();
    Ok(())
}

fn check_protocol_version() -> Result<(), Diagnostic> {
    let offered_versions = env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_default();
    if !offered_versions.split(',').any(|version| version == PROTOCOL_VERSION) {
        return Err(Diagnostic::error("this provider needs plugin protocol 6, which came with Terraform 1.0"));
    }
    Ok(())
}

/// Returns the directory that the environment names for the socket, unless its path would corrupt the handshake line.
fn preferred_socket_dir() -> Option<PathBuf> {
    let dir = match env::var_os("PLUGIN_UNIX_SOCKET_DIR") {
        Some(dir) => PathBuf::from(dir),
        None => env::temp_dir(),
    };
    if dir.to_str()?.contains(['|', '\n']) { None } else { Some(dir) }
}

/// Prints the line that tells Terraform where to connect, and which certificate to expect there.
fn print_handshake(listener: &Listener, certificate: &[u8]) -> io::Result<()> {
    let address = listener.address();
    let certificate = BASE64_STANDARD_NO_PAD.encode(certificate);
    writeln!(io::stdout(), "1|{PROTOCOL_VERSION}|{NETWORK}|{address}|grpc|{certificate}")
}

/// Serves each new connection in a task of `connections`. This never returns.
async fn accept_connections(
    listener: &Listener,
    acceptor: &TlsAcceptor,
    router: &Arc<Router>,
    connections: &mut JoinSet<()>,
) {
    loop {
        match listener.accept().await {
            Ok(stream) => {
                connections.spawn(router.clone().serve_connection(acceptor.accept(stream)));
            }
            // The process may have run out of file descriptors for the moment.
            Err(_) => sleep(ACCEPT_RETRY_PAUSE).await,
        }
        // This frees the tasks of connections that have ended.
        while connections.try_join_next().is_some() {}
    }
}

/// Polls until the process `parent` is no longer this one's parent.
///
/// Linux can send a signal when a parent dies, but it does so when the thread that started the child ends, and Go may
/// end that thread at any time.
async fn wait_for_parent_to_exit(parent: u32) {
    while parent_id() == parent {
        sleep(PARENT_POLL_INTERVAL).await;
    }
}
