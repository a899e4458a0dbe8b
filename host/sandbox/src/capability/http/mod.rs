//! The `http` interface. This file only collects what the guest asks for; `exchange` carries it out.

mod client;
mod credentials;
mod exchange;

mod hop;
mod oauth;
mod sigv4;
mod transfer;
pub(crate) mod wasi;

use std::time::Duration;

use bulkhead_provider::policy::Limit;
use exchange::Exchange;
use wasmtime::component::Resource;

use crate::bindings::{http as wit, types};
use crate::error::Fault;
use crate::net::TlsOptions;
use crate::net::oauth_tokens::OAuthClient;
use crate::net::request::{Credential, Request, Signer};
use crate::store::StoreData;

type This = Resource<Request>;

impl wit::HostRequest for StoreData {
    fn new(&mut self, method: String, url: String) -> wasmtime::Result<This> {
        let size = Request::default().grow([&method, &url])?.size;
        Ok(self.table.push(Request { method, url, size, ..Request::default() })?)
    }

    fn header(&mut self, this: This, name: String, value: String) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.grow([&name, &value])?.headers.push((name, value));
        Ok(())
    }

    fn timeout(&mut self, this: This, nanoseconds: u64) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.timeout = Some(Duration::from_nanos(nanoseconds));
        Ok(())
    }

    fn idempotent(&mut self, this: This) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.idempotent = true;
        Ok(())
    }

    fn tls(&mut self, this: This, options: Resource<TlsOptions>) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.tls = self.table.get(&options)?.clone();
        Ok(())
    }

    fn secret_header(&mut self, this: This, name: String, secret: String) -> wasmtime::Result<()> {
        let request = self.table.get_mut(&this)?.grow([&name, &secret])?;
        request.credentials.push(Credential::Header { name, prefix: String::new(), secret });
        Ok(())
    }

    fn bearer(&mut self, this: This, token: String) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.grow([&token])?.credentials.push(Credential::Bearer { token });
        Ok(())
    }

    fn basic(&mut self, this: This, user: Option<String>, password: String) -> wasmtime::Result<()> {
        let request = self.table.get_mut(&this)?.grow(user.iter().chain([&password]))?;
        request.credentials.push(Credential::Basic { user, password });
        Ok(())
    }

    fn oauth(
        &mut self,
        this: This,
        token_url: String,
        client_id: String,
        client_secret: String,
        parameters: Vec<(String, String)>,
    ) -> wasmtime::Result<()> {
        let texts = parameters.iter().flat_map(|(name, value)| [name, value]);
        let request = self.table.get_mut(&this)?.grow(texts.chain([&token_url, &client_id, &client_secret]))?;
        request.credentials.push(Credential::OAuth(OAuthClient { token_url, client_id, client_secret, parameters }));
        Ok(())
    }

    fn sigv4(&mut self, this: This, service: String, region: String) -> wasmtime::Result<()> {
        let request = self.table.get_mut(&this)?.grow([&service, &region])?;
        request.credentials.push(Credential::SigV4(Signer { service, region }));
        Ok(())
    }

    fn drop(&mut self, this: This) -> wasmtime::Result<()> {
        self.discard(this)
    }
}

impl wit::Host for StoreData {
    async fn aws_region(&mut self) -> wasmtime::Result<Result<Option<String>, types::Error>> {
        let region = self.activity.wait("the AWS profile".into(), sigv4::region(&self.operation.scope)).await;
        Ok(region.map_err(|error| self.failed(error)))
    }

    async fn send(&mut self, request: This, body: Vec<u8>) -> wasmtime::Result<Result<wit::Response, wit::Failure>> {
        self.may_start()?;
        if body.len() as u64 > self.scope().grants().limits.value {
            return Err(Fault::Exceeded(Limit::Value, "the body of a request").into());
        }
        let request = self.table.delete(request)?;
        let mut exchange = Exchange::new(&self.operation, &self.activity);
        let result = exchange.run(request, body.into()).await;
        let failure = if exchange.was_sent() { wit::Failure::OutcomeUnknown } else { wit::Failure::NotSent };
        Ok(result.map_err(|error| failure(self.failed(error))))
    }
}
