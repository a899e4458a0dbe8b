//! The interface `bulkhead:go/host`, through which a Go provider's goroutines send requests and use connections.
//!
//! Each function starts a task that takes the same steps as the `http` or the `tcp` interface, with the same checks.

mod tcp;
mod wait;

use std::time::Duration;

use bulkhead_net::tls::system_authorities;
use bulkhead_provider::policy::Limit;
use bytes::Bytes;

use super::check_name_length;
use super::http::Exchange;
use crate::bindings::go::host as wit;
use crate::error::{Fault, HostError};
use crate::net::request::Request;
use crate::net::{BodyReservation, ClientIdentity, Pem, TlsOptions};
use crate::store::go::TaskOutput;
use crate::store::{HostCallResult, StoreData};

impl wit::Host for StoreData {
    async fn send(
        &mut self,
        method: String,
        url: String,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
        tls: wit::Tls,
    ) -> wasmtime::Result<wit::Task> {
        let tls_bytes = tls.authorities.len() + tls.identity.len();
        let request_body = self.reserve_outgoing_bytes(body.len() + tls_bytes)?;
        let mut request = Request::new(method, url)?;
        for (name, value) in headers {
            request.add_header(name, value)?;
        }
        request.set_tls(convert_tls(tls));
        request.set_single_attempt();

        self.go.expect_answer();
        let sender = self.request_sender();
        self.start_task(async move {
            let _request_body = request_body;
            let _socket = sender.acquire_socket().await;
            let mut exchange = Exchange::new(sender.operation(), sender.activity(), sender.reserve_response_body());
            let response = exchange.run(request, Bytes::from(body)).await?;
            Ok(TaskOutput::Response(response, exchange.into_response_reservation()))
        })
        .await
    }

    async fn connect(&mut self, host: String, port: u16) -> wasmtime::Result<wit::Task> {
        check_name_length("a host name", &host)?;
        self.go.expect_answer();
        let work = tcp::connect(self, host, port);
        self.start_task(work).await
    }

    async fn read(&mut self, connection: wit::Connection) -> wasmtime::Result<wit::Task> {
        let connection = self.go.connection(connection)?;
        if connection.awaits_answer() {
            self.go.expect_answer();
        }
        let work = tcp::read(self.request_sender(), connection);
        self.start_task(work).await
    }

    async fn write(&mut self, connection: wit::Connection, bytes: Vec<u8>) -> wasmtime::Result<wit::Task> {
        let reservation = self.reserve_outgoing_bytes(bytes.len())?;
        let work = tcp::write(self.request_sender(), self.go.connection(connection)?, bytes, reservation);
        self.start_task(work).await
    }

    async fn close(&mut self, connection: wit::Connection) -> wasmtime::Result<()> {
        self.go.close_connection(connection);
        Ok(())
    }

    async fn lock(&mut self) -> wasmtime::Result<wit::Task> {
        let sender = self.request_sender();
        self.start_task(async move {
            // A read changes nothing that a mutex could protect, and readers would only hold each other up.
            if !sender.operation().is_applying() {
                return Ok(TaskOutput::Nothing);
            }
            let lock = sender.operation().scope().writer_lock().lock_owned();
            let guard = sender.activity().wait_in_queue("a mutex that another writer holds".into(), lock).await;
            Ok(TaskOutput::Locked(guard))
        })
        .await
    }

    async fn unlock(&mut self) -> wasmtime::Result<()> {
        self.go.writer_lock = None;
        Ok(())
    }

    async fn abandon(&mut self, task: wit::Task) -> wasmtime::Result<()> {
        self.go.abandon_task(task);
        Ok(())
    }

    async fn report_refusal(&mut self, message: String) -> wasmtime::Result<()> {
        check_name_length("a message", &message)?;
        self.go.doubt = Some(message);
        Ok(())
    }

    async fn wait(&mut self, nanoseconds: u64) -> wasmtime::Result<wit::Event> {
        Ok(self.next_event(Duration::from_nanos(nanoseconds)).await)
    }

    async fn list_directory(&mut self, path: String) -> HostCallResult<Vec<String>> {
        self.list_granted_directory(&path).await
    }

    async fn remove_directory(&mut self, path: String) -> HostCallResult<()> {
        self.remove_granted_directory(&path).await
    }

    async fn rename(&mut self, old_path: String, new_path: String) -> HostCallResult<()> {
        self.rename_granted_file(&old_path, &new_path).await
    }

    async fn system_authorities(&mut self) -> wasmtime::Result<Vec<Vec<u8>>> {
        Ok(system_authorities().iter().map(|certificate| certificate.to_vec()).collect())
    }
}

impl StoreData {
    /// Starts a task, and ends the guest if it has too many whose events it has not waited for.
    async fn start_task(
        &mut self,
        work: impl Future<Output = Result<TaskOutput, HostError>> + Send + 'static,
    ) -> wasmtime::Result<wit::Task> {
        if self.go.task_count() as u64 >= self.limits().handles {
            return Err(Fault::LimitExceeded(Limit::Handles, "the number of the provider's unfinished requests").into());
        }
        let handle = self.start_background_task(work);
        let task = self.go.add_task(handle);
        self.activity.yield_now().await;
        Ok(task)
    }

    /// Counts bytes that are waiting to be sent, and ends the guest if all such bytes together are too many.
    fn reserve_outgoing_bytes(&mut self, bytes: usize) -> wasmtime::Result<BodyReservation> {
        let mut reservation = self.request_sender().reserve_request_body();
        if !reservation.grow(bytes, self.limits().value) {
            return Err(Fault::LimitExceeded(Limit::Value, "what the provider is sending").into());
        }
        Ok(reservation)
    }
}

fn convert_tls(tls: wit::Tls) -> TlsOptions {
    let mut options = TlsOptions::default();
    if !tls.authorities.is_empty() {
        options.set_authorities(Pem::Literal(tls.authorities.into()));
    }
    if !tls.identity.is_empty() {
        let pem = Pem::Literal(tls.identity.into());
        options.set_identity(ClientIdentity { certificate: pem.clone(), key: pem });
    }
    if tls.skips_verification {
        options.skip_verification();
    }
    options
}
