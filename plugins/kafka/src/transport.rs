//! Connecting, with the TLS that the `provider` block asks for.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::tls::Pem;
use bulkhead_sdk::{Attr, tcp};

use crate::Kafka;
use crate::broker::Address;

pub(crate) fn connect(cx: &Context<Kafka>, Address { host, port }: &Address) -> Result<tcp::Connection> {
    if !cx.tls_enabled {
        return cx.connect(host, *port, None);
    }
    let authorities = pem(Kafka::CA_CERT, &cx.ca_cert).or_else(|| pem(Kafka::CA_CERT_FILE, &cx.ca_cert_file));
    let certificate =
        pem(Kafka::CLIENT_CERT, &cx.client_cert).or_else(|| pem(Kafka::CLIENT_CERT_FILE, &cx.client_cert_file));
    let key = if cx.client_key.is_some() { Kafka::CLIENT_KEY } else { Kafka::CLIENT_KEY_FILE };
    let connect = |key: Pem| {
        let mut tls = tls::Options::default();
        tls.authorities.clone_from(&authorities);
        tls.identity = certificate.clone().map(|certificate| (certificate, key));
        tls.skip_verification = cx.skip_tls_verify;
        cx.connect(host, *port, Some(&tls))
    };
    // The key is a secret, so only the host can tell whether it is PEM text or a file's name.
    let connected = connect(Pem::text(key)).or_else(|as_text| match as_text.code() {
        Some("invalid") if certificate.is_some() => connect(Pem::file(key)).map_err(|as_file| match as_file.code() {
            Some("io") => as_text.detail(format!("Taken as a file's name: {as_file}")),
            _ => as_file,
        }),
        _ => Err(as_text),
    });
    connected.map_err(|error| match error.code() {
        Some("connect") if error.to_string().contains("handshake") => {
            error.hint("if the broker does not speak TLS on this port, set `tls_enabled = false`")
        }
        _ => error,
    })
}

/// As in the Go provider, each of these attributes holds either PEM text or a file's name.
fn pem(attribute: Attr<Kafka, Option<String>>, value: &Option<String>) -> Option<Pem> {
    let value = value.as_deref().filter(|value| !value.is_empty())?;
    Some(if value.contains("-----BEGIN") { Pem::text(attribute) } else { Pem::file(attribute) })
}
