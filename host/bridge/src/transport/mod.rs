//! The life of a plugin process: go-plugin's handshake, its socket, and its end.

mod grpc;
mod tls;

use std::env;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bulkhead_model::Diagnostic;
use bulkhead_provider::{Interrupt, Provider};
use bulkhead_sys::permissions::private_folder;
use bulkhead_sys::process::parent_id;
use futures::FutureExt;
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::grpc::Router;
use crate::service::Service;

/// Terraform sets this to tell a plugin that it is not being run by hand. It is no secret.
const COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
const PROTOCOL: &str = "6";
/// Linux's signal on a parent's death follows the thread that started us, which Go may end at any time.
const PARENT_CHECK: Duration = Duration::from_millis(250);
/// How long the answer to Shutdown gets to reach its caller.
const FAREWELL: Duration = Duration::from_millis(500);
/// What fits in a socket's address, less the names that we add.
const LONGEST_SOCKET_DIR: usize = 80;

/// Whether Terraform or OpenTofu started this process as a plugin.
pub fn is_launched_as_plugin() -> bool {
    env::var_os(COOKIE.0).is_some_and(|cookie| cookie == COOKIE.1)
}

/// Serves `provider` to the parent process, until that says Shutdown or dies. Stop sets `interrupt`.
///
/// The handshake does not wait for the provider to load. If it does not, every call says why.
pub async fn serve(
    provider: impl Future<Output = Result<Arc<dyn Provider>, Diagnostic>> + Send + 'static,
    interrupt: Interrupt,
) -> Result<(), Diagnostic> {
    let parent = parent_id();
    let offered = env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_default();
    if !offered.split(',').any(|version| version == PROTOCOL) {
        return Err(Diagnostic::error("this provider needs plugin protocol 6, which came with Terraform 1.0"));
    }
    let client = env::var("PLUGIN_CLIENT_CERT").map_err(|_| {
        Diagnostic::error("this provider serves only a client with a certificate, so unset TF_DISABLE_PLUGIN_TLS")
    })?;
    let provider = provider.boxed().shared();
    tokio::spawn(provider.clone());
    let (acceptor, certificate) = tls::acceptor(&client)?;

    let failed = |error| Diagnostic::error(format!("cannot listen for Terraform: {error}"));
    let dir = private_dir().map_err(failed)?;
    let socket = dir.path().join("socket");
    let listener = UnixListener::bind(&socket).map_err(failed)?;
    let certificate = BASE64_STANDARD_NO_PAD.encode(certificate);
    writeln!(io::stdout(), "1|{PROTOCOL}|unix|{}|grpc|{certificate}", socket.display()).map_err(failed)?;

    let shutdown = CancellationToken::new();
    let router = Arc::new(Router { service: Service::new(provider), interrupt, shutdown: shutdown.clone() });
    let mut connections = JoinSet::new();
    let accept = async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => _ = connections.spawn(router.clone().serve(acceptor.accept(stream))),
                // Descriptors may have run out for the moment.
                Err(_) => sleep(PARENT_CHECK).await,
            }
            while connections.try_join_next().is_some() {}
        }
    };
    let orphaned = async {
        while parent_id() == parent {
            sleep(PARENT_CHECK).await;
        }
    };
    tokio::select! {
        () = accept => {}
        () = orphaned => {}
        () = shutdown.cancelled() => {}
    }
    router.interrupt.abort();
    drop(dir);
    timeout(FAREWELL, connections.join_all()).await.ok();
    Ok(())
}

fn private_dir() -> io::Result<TempDir> {
    let usual = env::var_os("PLUGIN_UNIX_SOCKET_DIR").map_or_else(env::temp_dir, Into::into);
    let fits = usual.is_absolute()
        && usual.to_str().is_some_and(|dir| dir.len() <= LONGEST_SOCKET_DIR && !dir.contains(['|', '\n']));
    let mut builder = tempfile::Builder::new();
    builder.prefix("bulkhead-").permissions(private_folder());
    builder.tempdir_in(if fits { usual } else { "/tmp".into() })
}
