//! Serves gRPC on one connection, and routes each method to its handler.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bulkhead_provider::Interrupt;
use bulkhead_sys::local_socket::Stream;
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio_rustls::Accept;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::server::{Grpc, UnaryService};
use tonic_prost::ProstCodec;

use crate::service::Service;
use bulkhead_protocol::proto::Empty;

/// The size of the largest request. Go providers have the same limit.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

type HttpRequest = http::Request<Incoming>;
type HttpResponse = http::Response<tonic::body::Body>;

/// The state that all connections share.
pub(super) struct Router {
    pub(super) service: Service,
    /// The interrupt that `StopProvider` sets.
    pub(super) interrupt: Interrupt,
    /// The token that `Shutdown` cancels.
    pub(super) shutdown: CancellationToken,
}

impl Router {
    /// Finishes the TLS handshake of a new connection, and serves that connection until it ends.
    pub(super) async fn serve_connection(self: Arc<Self>, handshake: Accept<Stream>) {
        let stream = match handshake.await {
            Ok(stream) => stream,
            Err(error) => {
                tracing::warn!("refused a client: {error}");
                return;
            }
        };
        let service = service_fn(|request| self.clone().route(request).map(Ok::<_, Infallible>));
        let mut builder = http2::Builder::new(TokioExecutor::new());
        // Terraform bounds its calls by its own parallelism.
        builder.max_concurrent_streams(None);
        if let Err(error) = builder.serve_connection(TokioIo::new(stream), service).await {
            tracing::debug!("the connection ended: {error}");
        }
    }

    async fn route(self: Arc<Self>, request: HttpRequest) -> HttpResponse {
        // Serves the request with the `CallHandler` method of this name.
        macro_rules! handle_with {
            ($method:ident) => {
                serve_unary(request, |message| async move {
                    let mut handler = match self.service.begin_call().await {
                        Ok(handler) => handler,
                        Err(error_response) => return error_response,
                    };
                    let result = handler.$method(message).await;
                    handler.finish(result)
                })
                .await
            };
        }
        let path = request.uri().path().to_owned();
        match path.strip_prefix("/tfplugin6.Provider/").unwrap_or(&path) {
            "GetProviderSchema" => handle_with!(get_provider_schema),
            "GetResourceIdentitySchemas" => handle_with!(get_resource_identity_schemas),
            "ValidateProviderConfig" => handle_with!(validate_provider_config),
            "ValidateResourceConfig" => handle_with!(validate_resource_config),
            "ValidateDataResourceConfig" => handle_with!(validate_data_resource_config),
            "ConfigureProvider" => handle_with!(configure_provider),
            "UpgradeResourceState" => handle_with!(upgrade_resource_state),
            "UpgradeResourceIdentity" => handle_with!(upgrade_resource_identity),
            "MoveResourceState" => handle_with!(move_resource_state),
            "ReadResource" => handle_with!(read_resource),
            "ReadDataSource" => handle_with!(read_data_source),
            "ImportResourceState" => handle_with!(import_resource_state),
            "PlanResourceChange" => handle_with!(plan_resource_change),
            "ApplyResourceChange" => handle_with!(apply_resource_change),
            "StopProvider" => {
                self.interrupt.stop();
                respond_empty(request).await
            }
            "/plugin.GRPCController/Shutdown" => {
                self.shutdown.cancel();
                respond_empty(request).await
            }
            // An empty response says that the provider has no functions.
            "GetFunctions" => respond_empty(request).await,
            _ => Status::unimplemented("Bulkhead does not implement this call of the plugin protocol").into_http(),
        }
    }
}

async fn respond_empty(request: HttpRequest) -> HttpResponse {
    serve_unary(request, |Empty {}| async { Empty {} }).await
}

/// Decodes the one message in `request`, passes it to `handler`, and encodes the message that this returns.
async fn serve_unary<Request, Response, F>(request: HttpRequest, handler: impl FnOnce(Request) -> F) -> HttpResponse
where
    Request: Message + Default + 'static,
    Response: Message + 'static,
    F: Future<Output = Response> + Send + 'static,
{
    let codec = ProstCodec::<Response, Request>::default();
    let mut grpc = Grpc::new(codec).max_decoding_message_size(MAX_MESSAGE_BYTES);
    grpc.unary(SingleCallService { handler: Some(handler) }, request).await
}

/// A tonic service that handles one request.
struct SingleCallService<Handler> {
    handler: Option<Handler>,
}

impl<Request, Handler, F> UnaryService<Request> for SingleCallService<Handler>
where
    Handler: FnOnce(Request) -> F,
    F: Future + Send + 'static,
{
    type Response = F::Output;
    type Future = BoxFuture<'static, Result<tonic::Response<F::Output>, Status>>;

    fn call(&mut self, request: tonic::Request<Request>) -> Self::Future {
        let handling = self.handler.take().map(|handler| handler(request.into_inner()));
        Box::pin(async {
            let Some(handling) = handling else { return Err(internal_error()) };
            // A panic in Bulkhead fails only this call, as a provider's trap does, and the process goes on.
            match AssertUnwindSafe(handling).catch_unwind().await {
                Ok(response) => Ok(tonic::Response::new(response)),
                Err(_panic) => Err(internal_error()),
            }
        })
    }
}

fn internal_error() -> Status {
    Status::internal("Bulkhead itself panicked; this is a bug: please report it")
}
