//! The state that one instance keeps for the requests that run beside it: those of `wasi:http` and of Go.

use std::sync::Arc;

use tokio::sync::{AcquireError, Semaphore, SemaphorePermit};
use wasmtime_wasi_http::{
    Error, FieldMap, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::StoreData;
use crate::activity::Activity;
use crate::error::HostError;
use crate::net::BodyReservation;
use crate::net::request::MAX_HEAD_BYTES;
use crate::operation::Operation;

/// The `wasi:http` state of one guest.
pub(super) struct WasiHttpState {
    context: WasiHttpCtx,
    hooks: Hooks,
    /// The sender, which is created for the first request. Most guests never need one.
    sender: Option<Arc<RequestSender>>,
    /// The error of the latest request, if it failed.
    last_error: Option<HostError>,
}

impl WasiHttpState {
    /// Forgets the current operation, and returns the error of its latest request.
    pub(super) fn end_operation(&mut self) -> Option<HostError> {
        self.sender = None;
        self.last_error.take()
    }
}

impl Default for WasiHttpState {
    fn default() -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEAD_BYTES);
        Self { context, hooks: Hooks, sender: None, last_error: None }
    }
}

impl StoreData {
    /// Returns the sender that all background requests of this operation share.
    pub(crate) fn request_sender(&mut self) -> Arc<RequestSender> {
        let new_sender = || Arc::new(RequestSender::new(&self.operation, &self.activity));
        self.wasi_http.sender.get_or_insert_with(new_sender).clone()
    }

    /// Records how the latest background request ended: with this `error`, or with none.
    pub(crate) fn set_last_request_error(&mut self, error: Option<HostError>) {
        self.wasi_http.last_error = error;
    }

    /// Converts the `headers` of a response to the `fields` resource of `wasi:http`.
    pub(crate) fn response_fields(&mut self, headers: http::HeaderMap) -> FieldMap {
        FieldMap::new_immutable(&mut self.wasi_http.hooks, headers)
    }
}

impl WasiHttpView for StoreData {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.wasi_http.context, hooks: &mut self.wasi_http.hooks, table: &mut self.table }
    }
}

/// What the background tasks that send one guest's requests have in common.
///
/// The requests share the operation's limits, so several concurrent requests can use no more than a single request
/// could.
pub(crate) struct RequestSender {
    operation: Operation,
    activity: Arc<Activity>,
    /// The permits for `limits.sockets` requests at once.
    sockets: Semaphore,
    request_bodies: BodyReservation,
    response_bodies: BodyReservation,
}

impl RequestSender {
    fn new(operation: &Operation, activity: &Arc<Activity>) -> Self {
        let max_sockets = operation.grants().limits.sockets.min(Semaphore::MAX_PERMITS as u64);
        Self {
            operation: operation.detached_copy(),
            activity: activity.clone(),
            sockets: Semaphore::new(max_sockets as usize),
            request_bodies: BodyReservation::default(),
            response_bodies: BodyReservation::default(),
        }
    }

    pub(crate) fn operation(&self) -> &Operation {
        &self.operation
    }

    pub(crate) fn activity(&self) -> &Activity {
        &self.activity
    }

    /// Waits until the guest has fewer than `limits.sockets` requests in flight.
    pub(crate) async fn acquire_socket(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        self.sockets.acquire().await
    }

    /// Returns an empty reservation that counts towards the total of the guest's request bodies.
    pub(crate) fn reserve_request_body(&self) -> BodyReservation {
        self.request_bodies.sibling()
    }

    /// Returns an empty reservation that counts towards the total of the guest's response bodies.
    pub(crate) fn reserve_response_body(&self) -> BodyReservation {
        self.response_bodies.sibling()
    }
}

/// The hooks that wasmtime's `wasi:http` requires.
struct Hooks;

/// A future that says how the transfer of a body ended.
type BodyCompletion = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Hooks {
    /// Denies the request. Only wasmtime's own outgoing handler would call this, and the linker replaces that handler.
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: BodyCompletion,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, BodyCompletion), Error>> + Send> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }

    /// Keeps chunks small, because each body's stream buffers two of them, which only `limits.handles` bounds.
    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        64 << 10
    }
}
