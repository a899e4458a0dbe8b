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

/// The most connections at once, so that clients cannot use up the file descriptors that passes need.
const MAX_CONNECTIONS: usize = 64;
/// How long one client gets, for its request and the response together.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Listens on an address such as `127.0.0.1:9090`.
pub async fn bind(address: &str) -> Result<TcpListener, Diagnostic> {
    TcpListener::bind(address).await.map_err(|error| {
        Diagnostic::error(format!("cannot listen on `{address}`: {error}"))
            .hint("give a host and a free port: 127.0.0.1:9090 for this machine alone, or 0.0.0.0:9090 for any")
    })
}

/// Answers one request on each connection, for as long as the process lives.
pub(crate) async fn serve(listener: TcpListener, replica: Arc<ReplicaView>) {
    let mut connections = JoinSet::new();
    loop {
        // Forget the connections that have ended.
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            // The process has run out of file descriptors, most likely.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let replica = replica.clone();
        let service = service_fn(move |request| {
            let response = respond(request.method(), request.uri().path(), &replica);
            future::ready(Ok::<_, Infallible>(response))
        });
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        connections.spawn(timeout(CONNECTION_TIMEOUT, connection));
    }
}

fn respond(method: &Method, path: &str, replica: &ReplicaView) -> Response<String> {
    if method != Method::GET && method != Method::HEAD {
        return response(StatusCode::METHOD_NOT_ALLOWED, TEXT, "");
    }
    match path {
        "/healthz" => response(StatusCode::OK, TEXT, "ok\n"),
        "/readyz" => {
            let reasons = status::reasons_not_ready(replica);
            if reasons.is_empty() {
                response(StatusCode::OK, TEXT, "ok\n")
            } else {
                response(StatusCode::SERVICE_UNAVAILABLE, TEXT, reasons)
            }
        }
        "/status" => response(StatusCode::OK, "application/json", format!("{:#}\n", status::document(replica))),
        "/metrics" => response(StatusCode::OK, OPEN_METRICS, replica.metrics.encode(&replica.projects)),
        _ => {
            response(StatusCode::NOT_FOUND, TEXT, "not found; the paths are /healthz, /readyz, /status and /metrics\n")
        }
    }
}

fn response(status: StatusCode, content_type: &'static str, body: impl Into<String>) -> Response<String> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}
