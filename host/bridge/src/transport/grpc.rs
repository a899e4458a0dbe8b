//! gRPC on one connection: which method leads to which handler.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bulkhead_provider::Interrupt;
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::UnixStream;
use tokio_rustls::Accept;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::server::{Grpc, UnaryService};
use tonic_prost::ProstCodec;

use crate::proto::Empty;
use crate::service::Service;

/// The same as Go providers take.
const LARGEST_MESSAGE: usize = 256 << 20;

type Response = http::Response<tonic::body::Body>;

pub(super) struct Router {
    pub(super) service: Service,
    pub(super) interrupt: Interrupt,
    pub(super) shutdown: CancellationToken,
}

impl Router {
    pub(super) async fn serve(self: Arc<Self>, handshake: Accept<UnixStream>) {
        let stream = match handshake.await {
            Ok(stream) => stream,
            Err(error) => return tracing::warn!("refused a client: {error}"),
        };
        let service = service_fn(|request| self.clone().route(request).map(Ok::<_, Infallible>));
        let mut builder = http2::Builder::new(TokioExecutor::new());
        // Terraform bounds its calls by its own parallelism.
        if let Err(error) = builder.max_concurrent_streams(None).serve_connection(TokioIo::new(stream), service).await {
            tracing::debug!("the connection ended: {error}");
        }
    }

    async fn route(self: Arc<Self>, request: http::Request<Incoming>) -> Response {
        macro_rules! call {
            ($handler:ident) => {
                unary(request, |message| async move {
                    let mut exchange = match self.service.begin().await {
                        Ok(exchange) => exchange,
                        Err(refusal) => return refusal,
                    };
                    let outcome = exchange.$handler(message).await;
                    exchange.finish(outcome)
                })
                .await
            };
        }
        let path = request.uri().path().to_owned();
        match path.strip_prefix("/tfplugin6.Provider/").unwrap_or(&path) {
            "GetProviderSchema" => call!(get_schema),
            "GetResourceIdentitySchemas" => call!(get_identity_schemas),
            "ValidateProviderConfig" => call!(validate_provider),
            "ValidateResourceConfig" => call!(validate_resource),
            "ValidateDataResourceConfig" => call!(validate_data),
            "ConfigureProvider" => call!(configure),
            "UpgradeResourceState" => call!(upgrade),
            "UpgradeResourceIdentity" => call!(upgrade_identity),
            "MoveResourceState" => call!(move_in),
            "ReadResource" => call!(read),
            "ReadDataSource" => call!(read_data),
            "ImportResourceState" => call!(import),
            "PlanResourceChange" => call!(plan),
            "ApplyResourceChange" => call!(apply),
            "StopProvider" => acknowledge(request, || self.interrupt.stop()).await,
            "/plugin.GRPCController/Shutdown" => acknowledge(request, || self.shutdown.cancel()).await,
            // An empty answer: there are no functions.
            "GetFunctions" => acknowledge(request, || ()).await,
            _ => Status::unimplemented("Bulkhead's bridge does not have this call").into_http(),
        }
    }
}

async fn acknowledge(request: http::Request<Incoming>, act: impl FnOnce()) -> Response {
    act();
    unary(request, |Empty {}| async { Empty {} }).await
}

async fn unary<Q, R, A>(request: http::Request<Incoming>, handle: impl FnOnce(Q) -> A) -> Response
where
    Q: Message + Default + 'static,
    R: Message + 'static,
    A: Future<Output = R> + Send + 'static,
{
    let mut grpc = Grpc::new(ProstCodec::<R, Q>::default()).max_decoding_message_size(LARGEST_MESSAGE);
    grpc.unary(Once(Some(handle)), request).await
}

/// A service for one request.
struct Once<F>(Option<F>);

impl<Q, A: Future + Send + 'static, F: FnOnce(Q) -> A> UnaryService<Q> for Once<F> {
    type Response = A::Output;
    type Future = BoxFuture<'static, Result<tonic::Response<A::Output>, Status>>;

    fn call(&mut self, request: tonic::Request<Q>) -> Self::Future {
        let answer = self.0.take().map(|handle| AssertUnwindSafe(handle(request.into_inner())).catch_unwind());
        Box::pin(async {
            // A bug of ours costs one call too, and not the process.
            let bug = || Status::internal("Bulkhead itself panicked; this is a bug: please report it");
            answer.ok_or_else(bug)?.await.map(tonic::Response::new).map_err(|_| bug())
        })
    }
}
