//! The tasks that open, read and write a Go provider's TCP connections.

use std::future::pending;
use std::sync::Arc;

use bulkhead_provider::audit::{self, Access};
use bulkhead_provider::policy::Limit;

use crate::capability::tcp;
use crate::error::HostError;
use crate::net::{BodyReservation, DuplexConnection};
use crate::operation::HostFunction;
use crate::store::go::TaskOutput;
use crate::store::{RequestSender, StoreData};

type TaskResult = Result<TaskOutput, HostError>;

pub(super) fn connect(store: &mut StoreData, host: String, port: u16) -> impl Future<Output = TaskResult> + use<> {
    let is_at_limit = store.open_sockets() as u64 >= store.limits().sockets;
    let gauge_guards = store.count_socket();
    let sender = store.request_sender();
    async move {
        let operation = sender.operation();
        if is_at_limit {
            return Err(operation.grants().limit_exceeded(Limit::Sockets, "the number of open connections").into());
        }
        wait_forever_if_stopping(&sender).await;
        let work = tcp::connect(operation, sender.activity(), &host, port, None);
        let function = HostFunction { name: "tcp.connect", is_change: false };
        let target = || format!("{host}:{port}");
        let connection = operation.with_tap(sender.activity(), function, target, work, |_| "opened".into()).await?;
        Ok(TaskOutput::Connected(DuplexConnection::new(connection, gauge_guards)))
    }
}

pub(super) async fn read(sender: Arc<RequestSender>, connection: Arc<DuplexConnection>) -> TaskResult {
    let activity = sender.activity();
    let granted = connection.granted();
    let work = activity.wait(format!("an answer from {}", granted.endpoint()), async {
        // The answer to a write is awaited even if the endpoint is found dead.
        if activity.has_written() {
            connection.read().await
        } else {
            tcp::unless_endpoint_dies(granted, connection.read()).await
        }
    });
    let function = HostFunction { name: "tcp.read", is_change: false };
    let target = || granted.endpoint().to_string();
    let summarize = |bytes: &Vec<u8>| format!("{} bytes", bytes.len());
    let bytes = sender.operation().with_tap(activity, function, target, work, summarize).await?;

    let grants = sender.operation().grants();
    let mut reservation = sender.reserve_response_body();
    if !reservation.grow(bytes.len(), grants.limits.value) {
        return Err(grants.limit_exceeded(Limit::Value, "what the provider has received and not looked at").into());
    }
    Ok(TaskOutput::Received(bytes, reservation))
}

pub(super) async fn write(
    sender: Arc<RequestSender>,
    connection: Arc<DuplexConnection>,
    bytes: Vec<u8>,
    _reservation: BodyReservation,
) -> TaskResult {
    let operation = sender.operation();
    let activity = sender.activity();
    let granted = connection.granted();
    let endpoint = granted.endpoint();
    // An earlier operation may have opened the connection, and this one may hold a secret that must not go there.
    tcp::authorize(operation, endpoint, None).inspect_err(|denial| {
        let endpoint = operation.sanitize(&endpoint.to_string());
        operation.audit_denial(denial, || Access::Tcp { endpoint, connection: audit::Connection::default() });
    })?;
    granted.health().check_alive()?;
    activity.authorize_change().await?;
    wait_forever_if_stopping(&sender).await;

    let work = activity.wait_for_write(format!("{endpoint} to accept a request"), connection.write(&bytes));
    let function = HostFunction { name: "tcp.write", is_change: true };
    operation
        .with_tap(activity, function, || endpoint.to_string(), work, |()| format!("{} bytes", bytes.len()))
        .await?;
    Ok(TaskOutput::Nothing)
}

/// Keeps anything new from being sent after an interrupt or the deadline. The guest is told to stop instead.
async fn wait_forever_if_stopping(sender: &RequestSender) {
    if sender.operation().scope().host().interrupt().is_stopped() || sender.activity().stop_request().is_cancelled() {
        pending::<()>().await;
    }
}
