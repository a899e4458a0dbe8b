//! The TLS settings of a connection: `sslmode`, and the certificates and key that the other `ssl…` parameters name.

use std::fs;

use bulkhead_model::Diagnostic;
use bulkhead_net::tls::{self, Trust};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::{Parameters, invalid_parameter};
use crate::BackendSetup;

/// A value of libpq's `sslmode`. The driver's own [`SslMode`] says only whether TLS is used.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TlsMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl TlsMode {
    /// Returns the mode that `sslmode` asks for. If that is not set, a server that is not on loopback is fully
    /// verified.
    pub(super) fn from_parameters(parameters: &Parameters, is_on_loopback: bool) -> Result<Self, Diagnostic> {
        let choices = [
            ("disable", Self::Disable),
            ("allow", Self::Allow),
            ("prefer", Self::Prefer),
            ("require", Self::Require),
            ("verify-ca", Self::VerifyCa),
            ("verify-full", Self::VerifyFull),
        ];
        let configured = parameters.choice("sslmode", &choices)?;
        if uses_system_authorities(parameters) {
            // Anybody can get a certificate from a public authority, so the name in it must be checked too.
            return match configured {
                None | Some(Self::VerifyFull) => Ok(Self::VerifyFull),
                Some(_) => Err(invalid_parameter("sslmode", "verify-full, since `sslrootcert` is system")),
            };
        }
        let default = if is_on_loopback { Self::Require } else { Self::VerifyFull };
        Ok(configured.unwrap_or(default))
    }

    /// Returns the driver's modes to try, in order.
    pub(super) fn attempts(self) -> &'static [SslMode] {
        match self {
            Self::Disable => &[SslMode::Disable],
            Self::Allow => &[SslMode::Disable, SslMode::Require],
            Self::Prefer => &[SslMode::Require, SslMode::Disable],
            Self::Require | Self::VerifyCa | Self::VerifyFull => &[SslMode::Require],
        }
    }
}

fn uses_system_authorities(parameters: &Parameters) -> bool {
    parameters.get("sslrootcert") == Some("system")
}

/// Returns the driver's TLS connector for `mode`, with the certificates and the key that `parameters` name.
pub(super) fn connector(
    mode: TlsMode,
    parameters: &Parameters,
    setup: &BackendSetup<'_>,
) -> Result<MakeRustlsConnect, Diagnostic> {
    if mode == TlsMode::Disable {
        // The driver takes a connector even if it will not use it.
        let config = tls::config(Trust::Only(Vec::new()), None)?;
        return Ok(MakeRustlsConnect::new(config));
    }

    let authorities = if uses_system_authorities(parameters) {
        None
    } else {
        read_pem(parameters, setup, "sslrootcert", "root.crt", tls::certificates)?
    };
    let trust = match (mode, authorities) {
        (TlsMode::VerifyFull, Some(authorities)) => Trust::Only(authorities),
        (TlsMode::VerifyFull, None) => Trust::System,
        (_, Some(authorities)) => Trust::SignedBy(authorities),
        (TlsMode::VerifyCa, None) => return Err(invalid_parameter("sslrootcert", "set, since `sslmode` is verify-ca")),
        (_, None) => Trust::Anyone,
    };

    let mut identity = None;
    if let Some(chain) = read_pem(parameters, setup, "sslcert", "postgresql.crt", tls::certificates)? {
        let Some(key) = read_pem(parameters, setup, "sslkey", "postgresql.key", tls::private_key)? else {
            return Err(invalid_parameter("sslkey", "set, since there is a certificate"));
        };
        identity = Some((chain, key));
    }

    let mut config = tls::config(trust, identity)?;
    config.alpn_protocols = vec![b"postgresql".into()];
    config.enable_sni = parameters.choice("sslsni", &[("1", true), ("0", false)])?.unwrap_or(true);
    Ok(MakeRustlsConnect::new(config))
}

/// Parses the PEM file that the parameter `name` names, or else `default_file` in `~/.postgresql` if that exists. With
/// `sslinline=true`, the parameter holds the PEM text itself.
fn read_pem<T>(
    parameters: &Parameters,
    setup: &BackendSetup<'_>,
    name: &str,
    default_file: &str,
    parse: fn(&[u8]) -> Option<T>,
) -> Result<Option<T>, Diagnostic> {
    let is_inline = parameters.choice("sslinline", &[("true", true), ("false", false)])?.unwrap_or(false);
    let pem = if is_inline {
        let Some(text) = parameters.get(name) else { return Ok(None) };
        Vec::from(text)
    } else {
        let Some(path) = parameters.file_path(setup, name, &format!(".postgresql/{default_file}")) else {
            return Ok(None);
        };
        fs::read(path).map_err(|error| Diagnostic::error(format!("cannot read the connection's `{name}`: {error}")))?
    };
    match parse(&pem) {
        Some(parsed) => Ok(Some(parsed)),
        None => Err(invalid_parameter(name, "in PEM, and not encrypted")),
    }
}
