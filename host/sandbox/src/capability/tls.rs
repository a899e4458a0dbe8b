//! The `tls` interface. A guest names the user's certificates and keys, and only the host reads them.

use std::io::Read;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Path, codes};
use bulkhead_net::tls::{self, Trust};
use bulkhead_provider::policy::Grants;
use rustls::ClientConfig;
use wasmtime::component::Resource;

use super::check_name_length;
use super::files::GrantedPath;
use crate::bindings::tls as wit;
use crate::error::HostError;
use crate::net::{ClientIdentity, Pem, TlsOptions};
use crate::scope::ConfigScope;
use crate::store::StoreData;

/// The number of bytes that are read of a file with certificates or a key.
const MAX_PEM_FILE_BYTES: u64 = 4 << 20;

impl wit::Host for StoreData {}

impl wit::HostOptions for StoreData {
    fn new(&mut self) -> wasmtime::Result<Resource<TlsOptions>> {
        Ok(self.table.push(TlsOptions::default())?)
    }

    fn trust(&mut self, handle: Resource<TlsOptions>, authorities: wit::Pem) -> wasmtime::Result<()> {
        let authorities = convert_pem(authorities)?;
        self.table.get_mut(&handle)?.set_authorities(authorities);
        Ok(())
    }

    fn identify(&mut self, handle: Resource<TlsOptions>, certificate: wit::Pem, key: wit::Pem) -> wasmtime::Result<()> {
        let identity = ClientIdentity { certificate: convert_pem(certificate)?, key: convert_pem(key)? };
        self.table.get_mut(&handle)?.set_identity(identity);
        Ok(())
    }

    fn skip_verification(&mut self, handle: Resource<TlsOptions>) -> wasmtime::Result<()> {
        self.table.get_mut(&handle)?.skip_verification();
        Ok(())
    }

    fn drop(&mut self, handle: Resource<TlsOptions>) -> wasmtime::Result<()> {
        self.drop_resource(handle)
    }
}

/// Converts a guest's reference to a certificate or a key, and ends the guest if its pointer is too long.
fn convert_pem(pem: wit::Pem) -> wasmtime::Result<Pem> {
    let (wit::Pem::Text(pointer) | wit::Pem::File(pointer)) = &pem;
    check_name_length("a pointer", pointer)?;
    match pem {
        wit::Pem::Text(pointer) => Ok(Pem::Text(pointer)),
        wit::Pem::File(pointer) => Ok(Pem::File(pointer)),
    }
}

/// Returns the rustls configuration for a guest's `options`, if the policy grants them.
pub(super) fn tls_config(scope: &ConfigScope, options: &TlsOptions) -> Result<Arc<ClientConfig>, HostError> {
    scope.tls_configs().get_or_build(options, || build_config(scope, options))
}

/// Fails if `options` skip the verification of the server's certificate, and the policy does not grant that.
pub(super) fn check_verification(grants: &Grants, options: &TlsOptions) -> Result<(), Diagnostic> {
    if options.skips_verification() && !grants.allow.unverified_tls {
        let summary = "the policy does not let the provider skip TLS verification";
        return Err(grants.denial_for_line(summary, "allow.unverified_tls = true"));
    }
    Ok(())
}

fn build_config(scope: &ConfigScope, options: &TlsOptions) -> Result<ClientConfig, HostError> {
    check_verification(scope.grants(), options)?;

    let load_certificates = |pem| load_pem(scope, pem, "a certificate", tls::certificates);
    let trust = if options.skips_verification() {
        Trust::Anyone
    } else if let Some(authorities) = options.authorities() {
        Trust::Only(load_certificates(authorities)?)
    } else {
        Trust::System
    };
    let identity = match options.identity() {
        Some(ClientIdentity { certificate, key }) => {
            let chain = load_certificates(certificate)?;
            let key = load_pem(scope, key, "an unencrypted private key", tls::private_key)?;
            Some((chain, key))
        }
        None => None,
    };
    Ok(tls::config(trust, identity)?)
}

/// Reads and parses the text that `pem` refers to, which should be `expected`, such as "a certificate".
///
/// Errors name the attribute and never quote its text, which may be a key.
fn load_pem<T>(
    scope: &ConfigScope,
    pem: &Pem,
    expected: &str,
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Result<T, HostError> {
    let (parsed, origin) = match pem {
        Pem::Text(pointer) => {
            let (text, attribute) = scope.config_string(pointer)?;
            (parse(text.as_bytes()), format!("`{attribute}`"))
        }
        Pem::File(pointer) => {
            let (file_path, attribute) = scope.config_string(pointer)?;
            (parse(&read_pem_file(scope, file_path, &attribute)?), format!("`{attribute}`"))
        }
        Pem::Literal(text) => (parse(text.as_bytes()), "the provider".to_owned()),
    };
    parsed.ok_or_else(|| HostError::invalid(format!("{origin} does not give {expected} in PEM form")))
}

/// Reads the file at `file_path`, which is the value of `attribute`.
///
/// A guest can pass off any secret as the path of a file, so no message may quote the path.
fn read_pem_file(scope: &ConfigScope, file_path: &str, attribute: &Path) -> Result<Vec<u8>, HostError> {
    let message = |cause: &str| format!("cannot read the file that `{attribute}` names: {cause}");
    let granted = GrantedPath::named_by_user(scope, file_path).map_err(|error| match error.code {
        codes::DENIED => HostError::denied(message("the policy does not grant it"))
            .hint(scope.grants().hint_to_allow(r#"allow.dirs = { "ITS/FOLDER" = "read" }"#)),
        code => HostError::new(code, message("its path is invalid")),
    })?;
    let unreadable = |error: std::io::Error| HostError::new(codes::IO, message(&error.to_string()));
    let file = granted.open_to_read().map_err(unreadable)?;
    let mut contents = Vec::new();
    file.take(MAX_PEM_FILE_BYTES).read_to_end(&mut contents).map_err(unreadable)?;
    Ok(contents)
}
