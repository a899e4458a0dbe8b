//! Finds cosign's signatures of a manifest, in both places where cosign keeps them. They are not checked here.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_model::Diagnostic;
use bulkhead_packages::{Sha256Digest, Signature};
use serde_json::Value as Json;

use super::client::Client;
use super::manifest::{Descriptor, Manifest};

const BUNDLE_TYPE_PREFIX: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
/// The most referrers, or layers of one manifest, that are looked at. The last are the newest.
const MAX_CANDIDATES: usize = 100;
/// The most bytes in a signature. Anything larger is something else, such as a signed list of dependencies.
const MAX_SIGNATURE_BYTES: u64 = 64 << 10;

pub(crate) async fn find_signatures(
    client: &Client<'_>,
    manifest: &Sha256Digest,
) -> Result<Vec<Signature>, Diagnostic> {
    let mut signatures = find_in_bundles(client, manifest).await?;
    signatures.extend(find_under_tag(client, manifest).await?);
    Ok(signatures)
}

async fn find_in_bundles(client: &Client<'_>, manifest: &Sha256Digest) -> Result<Vec<Signature>, Diagnostic> {
    let mut signatures = Vec::new();
    // A referrer's `artifactType` cannot be relied on, so only its layer tells whether it is a bundle.
    for referrer in client.referrers(manifest).await?.iter().rev().take(MAX_CANDIDATES) {
        let Some(referrer) = client.manifest(&referrer.sha256()?.to_oci()).await? else { continue };
        let Some(layer) = small_layers(&referrer).find(|layer| layer.media_type.starts_with(BUNDLE_TYPE_PREFIX)) else {
            continue;
        };
        let bundle: Json = serde_json::from_slice(&client.blob(layer).await?).unwrap_or_default();
        let envelope = &bundle["dsseEnvelope"];
        if let Some(payload) = envelope["payload"].as_str()
            && let Some(signature) = envelope["signatures"][0]["sig"].as_str()
        {
            signatures.push(Signature::Bundle { payload: payload.to_owned(), signature: signature.to_owned() });
        }
    }
    Ok(signatures)
}

async fn find_under_tag(client: &Client<'_>, manifest: &Sha256Digest) -> Result<Vec<Signature>, Diagnostic> {
    let mut signatures = Vec::new();
    let holder = client.manifest(&format!("sha256-{manifest}.sig")).await?.unwrap_or_default();
    for layer in small_layers(&holder) {
        if let Some(signature) = layer.annotations.get(SIGNATURE_ANNOTATION) {
            let payload = BASE64_STANDARD.encode(client.blob(layer).await?);
            signatures.push(Signature::Tag { payload, signature: signature.clone() });
        }
    }
    Ok(signatures)
}

fn small_layers(manifest: &Manifest) -> impl Iterator<Item = &Descriptor> {
    manifest.layers.iter().rev().filter(|layer| layer.size <= MAX_SIGNATURE_BYTES).take(MAX_CANDIDATES)
}
