//! The `http` interface. This file only collects what the guest asks for; `exchange` carries it out.

mod client;
mod credentials;
mod exchange;
mod held;
mod hop;
mod oauth;
mod sigv4;
mod transfer;
pub(crate) mod wasi;

use std::time::Duration;

use bulkhead_model::Diagnostic;
use bulkhead_provider::policy::Limit;
pub(crate) use client::Clients;
use credentials::Credential;
use exchange::Exchange;
pub(crate) use oauth::Tokens;
use wasmtime::component::Resource;

use crate::bindings::{http as wit, types};
use crate::net::TlsOptions;
use crate::operation::{Fault, Guest};

/// Bytes in a request apart from its body. Few servers take as many.
const LARGEST_HEAD: usize = 64 << 10;
/// What each text in a request costs beyond its bytes, so that empty ones are not free.
const TEXT_COST: usize = 32;

/// The `http.request` resource: the guest's words, not yet checked.
#[derive(Default)]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    credentials: Vec<Credential>,
    tls: TlsOptions,
    timeout: Option<Duration>,
    idempotent: bool,
    size: usize,
}

impl Request {
    /// Counts `texts` towards the size of the request, before the host keeps them.
    fn grow<'a>(&mut self, texts: impl IntoIterator<Item = &'a String>) -> wasmtime::Result<&mut Self> {
        self.size += texts.into_iter().map(|text| text.len() + TEXT_COST).sum::<usize>();
        if self.size > LARGEST_HEAD {
            return Err(head_too_large());
        }
        Ok(self)
    }
}

fn head_too_large() -> wasmtime::Error {
    let summary = format!("a request's URL and headers are over the limit of {} KiB", LARGEST_HEAD >> 10);
    Fault::from(Diagnostic::error(summary).code("limit")).into()
}

type This = Resource<Request>;

impl wit::HostRequest for Guest {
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
        request.credentials.push(Credential::OAuth(oauth::Client { token_url, client_id, client_secret, parameters }));
        Ok(())
    }

    fn sigv4(&mut self, this: This, service: String, region: String) -> wasmtime::Result<()> {
        let request = self.table.get_mut(&this)?.grow([&service, &region])?;
        request.credentials.push(Credential::SigV4(sigv4::Signer { service, region }));
        Ok(())
    }

    fn drop(&mut self, this: This) -> wasmtime::Result<()> {
        self.discard(this)
    }
}

impl wit::Host for Guest {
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
