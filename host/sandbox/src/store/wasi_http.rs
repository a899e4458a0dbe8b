//! What one instance keeps for its `wasi:http` requests.

use std::sync::Arc;

use tokio::sync::Semaphore;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpHooks};

use crate::activity::Activity;
use crate::error::HostError;
use crate::net::Held;
use crate::net::request::LARGEST_HEAD;
use crate::operation::Operation;

/// One guest's `wasi:http`.
pub(crate) struct WasiHttp {
    pub(crate) types: WasiHttpCtx,
    pub(crate) hooks: Hooks,
    /// Made for the first request. Most guests have none.
    pub(crate) sender: Option<Arc<RequestSender>>,
    /// Why the latest request failed. The guest was told only an error code, so it cannot say.
    pub(crate) last_failure: Option<HostError>,
}

/// Carries one guest's requests, and holds them together to the limits of one.
pub(crate) struct RequestSender {
    pub(crate) operation: Operation,
    pub(crate) activity: Arc<Activity>,
    pub(crate) sockets: Semaphore,
    pub(crate) requests: Held,
    pub(crate) responses: Held,
}

impl Default for WasiHttp {
    fn default() -> Self {
        let mut types = WasiHttpCtx::new();
        types.set_field_size_limit(LARGEST_HEAD);
        Self { types, hooks: Hooks, sender: None, last_failure: None }
    }
}

pub(crate) struct Hooks;

type Ended = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Hooks {
    /// Only the handler that was replaced would call this.
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Ended,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Ended), Error>> + Send> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }

    /// Each body's stream buffers two chunks, which only `limits.handles` counts.
    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        64 << 10
    }
}
