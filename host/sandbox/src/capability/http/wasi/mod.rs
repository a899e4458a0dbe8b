//! Outgoing `wasi:http`, as a second way into the [`Exchange`] that `http.send` uses.
//!
//! wasmtime supplies the types. Sending is ours, because wasmtime's runs in a task that the
//! operation does not own. Bodies are kept whole, so that a request can be repeated or redirected.

mod link;
mod translate;

use std::sync::Arc;

use bulkhead_provider::policy::Limit;
use bytes::Bytes;
use futures::FutureExt;
use futures::future::{MaybeDone, RemoteHandle, maybe_done};
use http_body_util::{BodyExt, Full};
pub(crate) use link::add_to_linker;
use tokio::sync::Semaphore;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::Pollable;
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::p2::body::{HostIncomingBody, HyperOutgoingBody};
use wasmtime_wasi_http::p2::types::{HostIncomingResponse, HostOutgoingRequest};
use wasmtime_wasi_http::{FieldMap, RequestOptions};

use super::exchange::Exchange;
use super::hop::Hop;
use crate::activity::Activity;
use crate::error::HostError;
use crate::net::Held;
use crate::net::request::Request;
use crate::operation::Operation;
use crate::store::{RequestSender, StoreData};

/// The resource `future-incoming-response`. Dropping it abandons the request.
struct Awaited(MaybeDone<RemoteHandle<Result<Received, HostError>>>);

struct Received {
    status: u16,
    headers: http::HeaderMap,
    body: Body,
}

/// Bytes that count against the guest for as long as the host has any of them.
struct Body {
    bytes: Vec<u8>,
    _held: Held,
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Awaited {
    async fn ready(&mut self) {
        if let MaybeDone::Future(_) = self.0 {
            (&mut self.0).await;
        }
    }
}

/// What `future-incoming-response.get` gives: nothing yet, the result, or that it has been taken.
type Progress = Option<Result<Result<Resource<HostIncomingResponse>, ErrorCode>, ()>>;

impl StoreData {
    async fn start_request(
        &mut self,
        request: Resource<HostOutgoingRequest>,
        options: Option<Resource<RequestOptions>>,
    ) -> wasmtime::Result<Resource<Awaited>> {
        self.may_start()?;
        let options = options.map(|options| self.table.delete(options)).transpose()?.unwrap_or_default();
        let mut outgoing = self.table.delete(request)?;
        let (body, request) = (outgoing.body.take(), translate::request(&outgoing, &options)?);
        // The user hears of a denial even if the guest never asks what became of its request.
        if let Ok(Err(refusal)) = request.as_ref().map(|request| Hop::new(self.scope(), request, Bytes::new())) {
            self.failed(refusal);
        }
        let sender = self.wasi_http.sender.get_or_insert_with(|| RequestSender::new(&self.operation, &self.activity));
        let errand = self.background_tasks.start(sender.clone().carry(request, body));
        let awaited = self.table.push(Awaited(maybe_done(errand)))?;
        self.activity.give_way().await;
        Ok(awaited)
    }

    fn take_response(&mut self, awaited: &Resource<Awaited>) -> wasmtime::Result<Progress> {
        let awaited = self.table.get_mut(awaited)?;
        if awaited.ready().now_or_never().is_none() {
            return Ok(None);
        }
        let Some(result) = std::pin::Pin::new(&mut awaited.0).take_output() else { return Ok(Some(Err(()))) };
        self.wasi_http.last_failure = result.as_ref().err().cloned();
        let response = match result {
            Ok(Received { status, headers, body }) => {
                let headers = FieldMap::new_immutable(&mut self.wasi_http.hooks, headers);
                let body = Full::new(Bytes::from_owner(body)).map_err(Into::into).boxed_unsync();
                Ok(self.table.push(HostIncomingResponse {
                    status,
                    headers,
                    body: Some(HostIncomingBody::new(body)),
                })?)
            }
            Err(error) => Err(translate::error_code(self.failed(error))),
        };
        Ok(Some(Ok(response)))
    }
}

impl RequestSender {
    fn new(operation: &Operation, activity: &Arc<Activity>) -> Arc<Self> {
        let Operation { scope, call, name, inputs, .. } = operation;
        let sockets = scope.grants().limits.sockets.min(Semaphore::MAX_PERMITS as u64);
        Arc::new(Self {
            operation: Operation::new(scope, call, name, &Vec::from_iter(inputs)),
            activity: activity.clone(),
            sockets: Semaphore::new(sockets as usize),
            requests: Held::default(),
            responses: Held::default(),
        })
    }

    async fn carry(
        self: Arc<Self>,
        request: Result<Request, HostError>,
        body: Option<HyperOutgoingBody>,
    ) -> Result<Received, HostError> {
        // Even a refused request has its body read: clients take a closed stream for a crash.
        let body = self.activity.wait("the provider to finish its request".into(), self.collect(body)).await;
        let (request, body) = (request?, body?);
        let _socket = self.sockets.acquire().await;
        let mut exchange = Exchange::new(&self.operation, &self.activity);
        exchange.held = self.responses.another();
        let response = exchange.run(request, Bytes::from_owner(body)).await?;
        let headers = translate::headers(response.headers)?;
        Ok(Received { status: response.status, headers, body: Body { bytes: response.body, _held: exchange.held } })
    }

    async fn collect(&self, mut body: Option<HyperOutgoingBody>) -> Result<Body, HostError> {
        let (grants, mut bytes, mut held) = (self.operation.scope.grants(), Vec::new(), self.requests.another());
        while let Some(frame) = async { body.as_mut()?.frame().await }.await {
            let frame = frame.map_err(|_| HostError::invalid("the provider did not finish the body of its request"))?;
            let chunk = frame.into_data().map_err(|_| HostError::invalid("cannot send a request with trailers"))?;
            if !held.grow(chunk.len(), grants.limits.value) {
                let others = if held.has_company() { ", with those of others under way," } else { "" };
                return Err(grants.exceeded(Limit::Value, &format!("the body of a request{others}")).into());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Body { bytes, _held: held })
    }
}
