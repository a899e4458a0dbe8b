//! Components in a registry, in the layout that the CNCF has defined for Wasm: a manifest whose one layer is the file.

use bulkhead_model::{Diagnostic, codes};
use bulkhead_packages::{Repository, Sha256Digest, Version, parse_release_tag};
use serde_json::{Value as Json, json};
use wasmparser::{Parser, Payload};

use super::client::{Access, Client};
use super::manifest::{Descriptor, MANIFEST_TYPE, tag_of};
use crate::downloader::Downloader;

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

/// One version of a component.
pub(crate) struct Release {
    /// The manifest's JSON.
    pub(crate) manifest: String,
    /// The blob that is the component.
    pub(crate) layer: Descriptor,
}

/// The result of a push.
pub struct Pushed {
    /// The digest of the manifest, which is what cosign signs.
    pub manifest: Sha256Digest,
    /// Whether the version is new. If not, the registry had the same bytes already.
    pub is_new: bool,
}

/// Returns the versions that the repository's tags name.
pub(crate) async fn list_versions(client: &Client<'_>) -> Result<Vec<Version>, Diagnostic> {
    Ok(client.tags().await?.iter().filter_map(|tag| parse_release_tag(&tag.replace('_', "+"))).collect())
}

/// Returns the release whose tag is `version`, with or without a `v`.
pub(crate) async fn find_release(client: &Client<'_>, version: &Version) -> Result<Option<Release>, Diagnostic> {
    for tag in [tag_of(version), format!("v{}", tag_of(version))] {
        let Some(manifest) = client.manifest(&tag).await? else { continue };
        return match &manifest.layers[..] {
            [layer] if layer.media_type == LAYER_TYPE => {
                Ok(Some(Release { layer: layer.clone(), manifest: manifest.text }))
            }
            _ => Err(Diagnostic::error(format!("{}:{tag} is not a WebAssembly component", client.repository))
                .detail(format!("Its manifest must have exactly one layer, of the type {LAYER_TYPE}."))),
        };
    }
    Ok(None)
}

/// Publishes `component` as this `version`. Fails if the version exists with other bytes.
pub async fn push_component(
    downloader: &Downloader,
    repository: &Repository,
    version: &Version,
    component: Vec<u8>,
) -> Result<Pushed, Diagnostic> {
    let client = Client::connect(&downloader.http, repository, Access::Push).await?;
    let sha256 = Sha256Digest::of(&component);
    if let Some(existing) = find_release(&client, version).await? {
        let published = existing.layer.sha256()?;
        if published == sha256 {
            return Ok(Pushed { manifest: Sha256Digest::of(existing.manifest), is_new: false });
        }
        return Err(Diagnostic::error(format!("{repository} already has the version {version}, with other bytes"))
            .detail(format!("published: {published}\nthis file: {sha256}"))
            .hint("lock files hold the published digest, so give this build a new version")
            .code(codes::ALREADY_EXISTS));
    }

    let config = json!({
        "created": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [sha256.to_oci()],
        "component": describe_interfaces(&component).map_err(|error| Diagnostic::error(error.to_string()))?,
    });
    let config = client.push_blob(CONFIG_TYPE, config.to_string()).await?;
    let mut layer = client.push_blob(LAYER_TYPE, component).await?;
    let name = repository.path().rsplit('/').next().unwrap_or_default();
    // `oras pull` takes this as the name of the file.
    layer.annotations.insert("org.opencontainers.image.title".to_owned(), format!("{name}.wasm"));
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": config,
        "layers": [layer],
        "annotations": { "org.opencontainers.image.version": version },
    });
    let pushed = client.push_manifest(Some(&tag_of(version)), MANIFEST_TYPE, &manifest).await?;
    Ok(Pushed { manifest: pushed.sha256()?, is_new: true })
}

/// Lists what a component imports and exports. The modules and components inside it do not count.
fn describe_interfaces(component: &[u8]) -> Result<Json, wasmparser::BinaryReaderError> {
    let mut imports = Vec::new();
    let mut exports = Vec::new();
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    imports.push(import?.name.name);
                }
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    exports.push(export?.name.name);
                }
            }
            _ => {}
        }
    }
    Ok(json!({ "imports": imports, "exports": exports }))
}
