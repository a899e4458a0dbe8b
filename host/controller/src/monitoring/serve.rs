//! The read-only HTTP server of `-listen`.

use std::convert::Infallible;
use std::future;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::Diagnostic;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{ReplicaView, status};

/// Clients cannot use up the descriptors that passes need.
const MAX_CONNECTIONS: usize = 64;
/// How long one client gets, for its request and the answer together.
const PATIENCE: Duration = Duration::from_secs(10);

const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Listens on an address such as `127.0.0.1:9090`.
pub async fn bind(address: &str) -> Result<TcpListener, Diagnostic> {
    TcpListener::bind(address).await.map_err(|error| {
        Diagnostic::error(format!("cannot listen on `{address}`: {error}"))
            .hint("give a host and a free port: 127.0.0.1:9090 for this machine alone, or 0.0.0.0:9090 for any")
    })
}

/// Serves for as long as the process lives, one request on each connection.
pub async fn serve(listener: TcpListener, replica: Arc<ReplicaView>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            // The process has run out of descriptors, most likely.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let replica = replica.clone();
        let service = service_fn(move |request| {
            future::ready(Ok::<_, Infallible>(answer(request.method(), request.uri().path(), &replica)))
        });
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        connections.spawn(timeout(PATIENCE, connection));
    }
}

fn answer(method: &Method, path: &str, replica: &ReplicaView) -> Response<String> {
    let (code, kind, body) = match path {
        _ if ![Method::GET, Method::HEAD].contains(method) => (StatusCode::METHOD_NOT_ALLOWED, TEXT, String::new()),
        "/healthz" => (StatusCode::OK, TEXT, "ok\n".into()),
        "/readyz" => match status::obstacles(replica) {
            none if none.is_empty() => (StatusCode::OK, TEXT, "ok\n".into()),
            obstacles => (StatusCode::SERVICE_UNAVAILABLE, TEXT, obstacles),
        },
        "/status" => (StatusCode::OK, "application/json", format!("{:#}\n", status::document(replica))),
        "/metrics" => (StatusCode::OK, OPEN_METRICS, replica.metrics.encode(&replica.projects)),
        _ => (StatusCode::NOT_FOUND, TEXT, "there are /healthz, /readyz, /status and /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = code;
    for (name, value) in [(CONTENT_TYPE, kind), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (ALLOW, "GET, HEAD")] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
