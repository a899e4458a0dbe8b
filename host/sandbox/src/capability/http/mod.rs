//! The `http` interface. This file only collects what the guest asks for, and [`exchange`] carries it out.

mod authorize;
mod client;
mod credentials;
mod dry_run;
mod exchange;
mod hop;
mod oauth;
mod sigv4;
mod transfer;
mod wasi;

use std::time::Duration;

use bulkhead_provider::policy::Limit;
use wasmtime::component::Resource;

pub(super) use self::exchange::Exchange;
pub(crate) use self::wasi::add_wasi_http_to_linker;
use crate::bindings::http as wit;
use crate::error::Fault;
use crate::net::oauth_tokens::OAuthClient;
use crate::net::request::{Credential, Request, SigningScope};
use crate::net::{BodyReservation, TlsOptions};
use crate::store::{HostCallResult, StoreData};

impl wit::HostRequest for StoreData {
    fn new(&mut self, method: String, url: String) -> wasmtime::Result<Resource<Request>> {
        let request = Request::new(method, url)?;
        Ok(self.table.push(request)?)
    }

    fn header(&mut self, handle: Resource<Request>, name: String, value: String) -> wasmtime::Result<()> {
        self.table.get_mut(&handle)?.add_header(name, value)
    }

    fn timeout(&mut self, handle: Resource<Request>, nanoseconds: u64) -> wasmtime::Result<()> {
        self.table.get_mut(&handle)?.set_timeout(Duration::from_nanos(nanoseconds));
        Ok(())
    }

    fn idempotent(&mut self, handle: Resource<Request>) -> wasmtime::Result<()> {
        self.table.get_mut(&handle)?.set_idempotent();
        Ok(())
    }

    fn tls(&mut self, handle: Resource<Request>, options: Resource<TlsOptions>) -> wasmtime::Result<()> {
        let options = self.table.get(&options)?.clone();
        self.table.get_mut(&handle)?.set_tls(options);
        Ok(())
    }

    fn secret_header(&mut self, handle: Resource<Request>, name: String, secret: String) -> wasmtime::Result<()> {
        self.table.get_mut(&handle)?.add_credential(Credential::Header { name, prefix: String::new(), secret })
    }

    fn bearer(&mut self, handle: Resource<Request>, token: String) -> wasmtime::Result<()> {
        self.table.get_mut(&handle)?.add_credential(Credential::Bearer { token })
    }

    fn basic(&mut self, handle: Resource<Request>, user: Option<String>, password: String) -> wasmtime::Result<()> {
        self.table.get_mut(&handle)?.add_credential(Credential::Basic { user, password })
    }

    fn oauth(
        &mut self,
        handle: Resource<Request>,
        token_url: String,
        client_id: String,
        client_secret: String,
        parameters: Vec<(String, String)>,
    ) -> wasmtime::Result<()> {
        let client = OAuthClient { token_url, client_id, client_secret, parameters };
        self.table.get_mut(&handle)?.add_credential(Credential::OAuth(client))
    }

    fn sigv4(&mut self, handle: Resource<Request>, service: String, region: String) -> wasmtime::Result<()> {
        self.table.get_mut(&handle)?.add_credential(Credential::SigV4(SigningScope { service, region }))
    }

    fn drop(&mut self, handle: Resource<Request>) -> wasmtime::Result<()> {
        self.drop_resource(handle)
    }
}

impl wit::Host for StoreData {
    async fn aws_region(&mut self) -> HostCallResult<Option<String>> {
        let region = self.activity.wait("the AWS profile".into(), sigv4::region(self.operation.scope())).await;
        self.return_to_guest(region)
    }

    async fn send(
        &mut self,
        handle: Resource<Request>,
        body: Vec<u8>,
    ) -> wasmtime::Result<Result<wit::Response, wit::Failure>> {
        self.check_not_interrupted()?;
        if body.len() as u64 > self.limits().value {
            return Err(Fault::LimitExceeded(Limit::Value, "the body of a request").into());
        }
        let request = self.table.delete(handle)?;
        let mut exchange = Exchange::new(&self.operation, &self.activity, BodyReservation::default());
        let result = exchange.run(request, body.into()).await;
        let may_be_applied = exchange.may_be_applied();
        Ok(result.map_err(|error| {
            let error = self.record_error(error);
            if may_be_applied { wit::Failure::OutcomeUnknown(error) } else { wit::Failure::NotSent(error) }
        }))
    }
}
