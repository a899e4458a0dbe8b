//! The `tls` interface. A guest names the user's certificates and keys; only the host reads them.

use std::io::Read;
use std::sync::Arc;

use bulkhead_model::codes;
use bulkhead_net::tls::{self, Trust};
use rustls::ClientConfig;
use wasmtime::component::Resource;

use crate::bindings::tls as wit;
use crate::capability::files::Place;
use crate::capability::short;
use crate::error::HostError;
use crate::net::{Pem, TlsOptions};
use crate::scope::Scope;
use crate::store::StoreData;

/// More distinct settings than any provider configuration has use for.
const MAX_CONFIGS: usize = 32;
const LARGEST_PEM: u64 = 4 << 20;

impl Scope {
    pub(crate) fn tls_config(&self, options: &TlsOptions) -> Result<Arc<ClientConfig>, HostError> {
        let mut configs = self.tls.0.lock();
        if let Some(config) = configs.get(options) {
            return Ok(config.clone());
        }
        if configs.len() >= MAX_CONFIGS {
            return Err(HostError::new(
                codes::LIMIT,
                format!("a provider can use {MAX_CONFIGS} different TLS settings"),
            ));
        }
        let config = Arc::new(self.build_tls(options)?);
        configs.insert(options.clone(), config.clone());
        Ok(config)
    }

    fn build_tls(&self, options: &TlsOptions) -> Result<ClientConfig, HostError> {
        if options.skip_verification && !self.grants().allow.unverified_tls {
            let denial = HostError::denied("the policy does not let the provider skip TLS verification");
            return Err(denial.hint(self.grants().advice("allow it", "allow.unverified_tls = true")));
        }
        let certificates = |pem| self.parse_pem(pem, "a certificate", tls::certificates);
        let key = |pem| self.parse_pem(pem, "an unencrypted private key", tls::private_key);
        let trust = match &options.authorities {
            _ if options.skip_verification => Trust::Anyone,
            None => Trust::System,
            Some(pem) => Trust::Only(certificates(pem)?),
        };
        let identity = match &options.identity {
            Some((chain, its_key)) => Some((certificates(chain)?, key(its_key)?)),
            None => None,
        };
        Ok(tls::config(trust, identity)?)
    }

    /// Errors name the attribute and never its text, which may be a key.
    fn parse_pem<T>(&self, pem: &Pem, kind: &str, parse: impl Fn(&[u8]) -> Option<T>) -> Result<T, HostError> {
        let (text, path) = self.given(&pem.pointer)?;
        let mut contents = Vec::new();
        if pem.is_file {
            // A guest can pass off any secret as a file's name, so no message may quote the name.
            let unreadable = |cause: &str| format!("cannot read the file that `{path}` names: {cause}");
            let place = Place::named_by_user(self, text).map_err(|error| match error.code {
                codes::DENIED => HostError::denied(unreadable("the policy does not grant it"))
                    .hint(self.grants().advice("allow it", r#"allow.dirs = { "ITS/FOLDER" = "read" }"#)),
                code => HostError::new(code, unreadable("its path is invalid")),
            })?;
            let read = place.open().and_then(|file| file.take(LARGEST_PEM).read_to_end(&mut contents));
            read.map_err(|error| HostError::new(codes::IO, unreadable(&error.to_string())))?;
        }
        parse(if pem.is_file { &contents } else { text.as_bytes() })
            .ok_or_else(|| HostError::invalid(format!("`{path}` does not give {kind} in PEM form")))
    }
}

impl TryFrom<wit::Pem> for Pem {
    type Error = wasmtime::Error;

    fn try_from(pem: wit::Pem) -> wasmtime::Result<Self> {
        let is_file = matches!(pem, wit::Pem::File(_));
        let (wit::Pem::Text(pointer) | wit::Pem::File(pointer)) = pem;
        Ok(Self { pointer: short("a pointer", pointer)?, is_file })
    }
}

impl wit::Host for StoreData {}

impl wit::HostOptions for StoreData {
    fn new(&mut self) -> wasmtime::Result<Resource<TlsOptions>> {
        Ok(self.table.push(TlsOptions::default())?)
    }

    fn trust(&mut self, this: Resource<TlsOptions>, authorities: wit::Pem) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.authorities = Some(authorities.try_into()?);
        Ok(())
    }

    fn identify(&mut self, this: Resource<TlsOptions>, certificate: wit::Pem, key: wit::Pem) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.identity = Some((certificate.try_into()?, key.try_into()?));
        Ok(())
    }

    fn skip_verification(&mut self, this: Resource<TlsOptions>) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.skip_verification = true;
        Ok(())
    }

    fn drop(&mut self, this: Resource<TlsOptions>) -> wasmtime::Result<()> {
        self.discard(this)
    }
}
