//! Outgoing `wasi:http`, as a second way into the [`Exchange`] that `http.send` uses.
//!
//! wasmtime supplies the types. This module does the sending, because wasmtime would send from a task that the
//! operation does not own. Bodies are kept whole in memory, so that a request can be repeated or redirected.

mod link;
mod translate;

use std::pin::Pin;
use std::sync::Arc;

use bulkhead_provider::policy::Limit;
use bytes::Bytes;
use futures::FutureExt;
use futures::future::{MaybeDone, RemoteHandle, maybe_done};
use http_body_util::{BodyExt, Full};
use wasmtime::component::Resource;
use wasmtime_wasi::p2::Pollable;
use wasmtime_wasi_http::RequestOptions;
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::p2::body::{HostIncomingBody, HyperOutgoingBody};
use wasmtime_wasi_http::p2::types::{HostIncomingResponse, HostOutgoingRequest};

pub(crate) use self::link::add_wasi_http_to_linker;
use super::exchange::Exchange;
use super::hop::Hop;
use crate::error::HostError;
use crate::net::BodyReservation;
use crate::net::request::Request;
use crate::store::{RequestSender, StoreData};

/// The resource `future-incoming-response`. Dropping it abandons the request.
struct FutureResponse(MaybeDone<RemoteHandle<Result<BufferedResponse, HostError>>>);

#[wasmtime_wasi::async_trait]
impl Pollable for FutureResponse {
    async fn ready(&mut self) {
        if let MaybeDone::Future(_) = self.0 {
            (&mut self.0).await;
        }
    }
}

/// A response that has been received in full.
struct BufferedResponse {
    status: u16,
    headers: http::HeaderMap,
    body: BufferedBody,
}

/// The bytes of a body, which count against the guest's limit for as long as the host has any of them.
struct BufferedBody {
    bytes: Vec<u8>,
    _reservation: BodyReservation,
}

impl AsRef<[u8]> for BufferedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The result of `future-incoming-response.get`. It is `None` while the request is in flight, then once
/// `Some(Ok(_))` with the response or the error, and `Some(Err(()))` from then on.
type ResponseState = Option<Result<Result<Resource<HostIncomingResponse>, ErrorCode>, ()>>;

impl StoreData {
    /// Implements `outgoing-handler.handle`, by starting a background task that sends the request.
    async fn start_request(
        &mut self,
        request: Resource<HostOutgoingRequest>,
        options: Option<Resource<RequestOptions>>,
    ) -> wasmtime::Result<Resource<FutureResponse>> {
        self.check_not_interrupted()?;
        let options = match options {
            Some(handle) => self.table.delete(handle)?,
            None => RequestOptions::default(),
        };
        let mut outgoing = self.table.delete(request)?;
        let body = outgoing.body.take();
        let mut request = translate::request_from_wasi(&outgoing, &options)?;
        // The request is checked here too, so that the user learns of a denial even if the guest never asks for the
        // response.
        if let Ok(head) = &request
            && self.operation.dry_run().is_none()
            && let Err(error) = Hop::new(&self.operation, head, Bytes::new())
        {
            self.record_error(error.clone());
            request = Err(error);
        }
        let sender = self.request_sender();
        let task = self.start_background_task(send_request(sender, request, body));
        let future_response = self.table.push(FutureResponse(maybe_done(task)))?;
        self.activity.yield_now().await;
        Ok(future_response)
    }

    /// Implements `future-incoming-response.get`.
    fn take_response(&mut self, handle: &Resource<FutureResponse>) -> wasmtime::Result<ResponseState> {
        let future_response = self.table.get_mut(handle)?;
        if future_response.ready().now_or_never().is_none() {
            return Ok(None);
        }
        let Some(result) = Pin::new(&mut future_response.0).take_output() else { return Ok(Some(Err(()))) };
        self.set_last_request_error(result.as_ref().err().cloned());
        let response = match result {
            Ok(response) => Ok(self.push_response(response)?),
            Err(error) => Err(translate::error_to_wasi(self.record_error(error))),
        };
        Ok(Some(Ok(response)))
    }

    /// Adds a response to the resource table, as an `incoming-response`.
    fn push_response(&mut self, response: BufferedResponse) -> wasmtime::Result<Resource<HostIncomingResponse>> {
        let headers = self.response_fields(response.headers);
        let body = Full::new(Bytes::from_owner(response.body)).map_err(Into::into).boxed_unsync();
        let body = Some(HostIncomingBody::new(body));
        Ok(self.table.push(HostIncomingResponse { status: response.status, headers, body })?)
    }
}

/// Waits for the guest to finish the `body` of a request, and then sends the request, unless it is invalid.
async fn send_request(
    sender: Arc<RequestSender>,
    request: Result<Request, HostError>,
    body: Option<HyperOutgoingBody>,
) -> Result<BufferedResponse, HostError> {
    // Even an invalid request has its body read, because HTTP clients take a closed stream for a crash.
    let body = sender.activity().wait("the provider to finish its request".into(), read_body(&sender, body)).await;
    let request = request?;
    let body = body?;
    let _socket = sender.acquire_socket().await;
    let mut exchange = Exchange::new(sender.operation(), sender.activity(), sender.reserve_response_body());
    let response = exchange.run(request, Bytes::from_owner(body)).await?;
    let headers = translate::headers_to_wasi(response.headers)?;
    let body = BufferedBody { bytes: response.body, _reservation: exchange.into_response_reservation() };
    Ok(BufferedResponse { status: response.status, headers, body })
}

/// Reads everything that the guest writes to the `body` of a request.
async fn read_body(sender: &RequestSender, body: Option<HyperOutgoingBody>) -> Result<BufferedBody, HostError> {
    let grants = sender.operation().grants();
    let mut bytes = Vec::new();
    let mut reservation = sender.reserve_request_body();
    let Some(mut body) = body else { return Ok(BufferedBody { bytes, _reservation: reservation }) };
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| HostError::invalid("the provider did not finish the body of its request"))?;
        let chunk = frame.into_data().map_err(|_| HostError::invalid("cannot send a request with trailers"))?;
        if !reservation.grow(chunk.len(), grants.limits.value) {
            let what = if reservation.shares_total() {
                "the body of a request, together with the bodies of the other requests in flight,"
            } else {
                "the body of a request"
            };
            return Err(grants.limit_exceeded(Limit::Value, what).into());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(BufferedBody { bytes, _reservation: reservation })
}
