//! Opens TCP connections, with the TLS settings of the `provider` block.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::tls::Pem;
use bulkhead_sdk::{Attr, tcp};

use crate::Kafka;
use crate::broker::Address;

/// Returns a connection to `address`, which the host takes from its pool if it has one there.
pub(crate) fn connect(cx: &Context<Kafka>, address: &Address) -> Result<tcp::Connection> {
    if !cx.tls_enabled {
        return cx.connect(&address.host, address.port, None);
    }
    connect_with_tls(cx, address).map_err(|error| match error.code() {
        Some("connect") if error.to_string().contains("handshake") => {
            error.hint("if the broker does not speak TLS on this port, set `tls_enabled = false`")
        }
        _ => error,
    })
}

fn connect_with_tls(cx: &Context<Kafka>, address: &Address) -> Result<tcp::Connection> {
    let authorities =
        pem_source(Kafka::CA_CERT, &cx.ca_cert).or_else(|| pem_source(Kafka::CA_CERT_FILE, &cx.ca_cert_file));
    let certificate = pem_source(Kafka::CLIENT_CERT, &cx.client_cert)
        .or_else(|| pem_source(Kafka::CLIENT_CERT_FILE, &cx.client_cert_file));
    let key_attribute = if cx.client_key.is_some() { Kafka::CLIENT_KEY } else { Kafka::CLIENT_KEY_FILE };
    let connect_with_key = |key: Pem| {
        let mut options = tls::Options::default();
        options.authorities.clone_from(&authorities);
        options.identity = certificate.clone().map(|certificate| (certificate, key));
        options.skip_verification = cx.skip_tls_verify;
        cx.connect(&address.host, address.port, Some(&options))
    };

    // The key is a secret, which the provider cannot read. Only the host can tell whether it is PEM text or a file's
    // name, so both are tried.
    let error_as_text = match connect_with_key(Pem::text(key_attribute)) {
        Err(error) if error.code() == Some("invalid") && certificate.is_some() => error,
        result => return result,
    };
    match connect_with_key(Pem::file(key_attribute)) {
        Err(error_as_file) if error_as_file.code() == Some("io") => {
            Err(error_as_text.detail(format!("Taken as a file's name: {error_as_file}")))
        }
        result => result,
    }
}

/// Says where the host finds the PEM data of `attribute`, or returns `None` if the attribute is unset or empty. As in
/// Mongey's provider, the attribute holds either PEM text or a file's name.
fn pem_source(attribute: Attr<Kafka, Option<String>>, value: &Option<String>) -> Option<Pem> {
    match value.as_deref() {
        None | Some("") => None,
        Some(text) if text.contains("-----BEGIN") => Some(Pem::text(attribute)),
        Some(_) => Some(Pem::file(attribute)),
    }
}
