//! The parts of OCI's manifests that Bulkhead reads and writes.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, printable};
use bulkhead_packages::{Sha256Digest, Version};
use serde::{Deserialize, Serialize};

pub(super) const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub(super) const INDEX_TYPE: &str = "application/vnd.oci.image.index.v1+json";

/// A manifest, which has `layers`, or an index, which has `manifests`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    pub(super) layers: Vec<Descriptor>,
    pub(super) manifests: Vec<Descriptor>,
    /// The JSON that the registry sent, whose digest is what a signature names.
    #[serde(skip)]
    pub(super) text: String,
}

/// A reference to a blob or a manifest.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    pub(super) media_type: String,
    digest: String,
    pub(crate) size: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) annotations: BTreeMap<String, String>,
    /// The other fields, such as `platform`.
    #[serde(flatten)]
    pub(super) others: serde_json::Map<String, serde_json::Value>,
}

impl Descriptor {
    pub(super) fn of(media_type: &str, contents: &[u8]) -> Self {
        Self {
            media_type: media_type.to_owned(),
            digest: Sha256Digest::of(contents).to_oci(),
            size: contents.len() as u64,
            annotations: BTreeMap::new(),
            others: serde_json::Map::new(),
        }
    }

    pub(crate) fn sha256(&self) -> Result<Sha256Digest, Diagnostic> {
        let invalid =
            || Diagnostic::error(printable(&format!("a manifest's digest {:.80} is not SHA-256", self.digest)));
        Sha256Digest::parse_oci(&self.digest).ok_or_else(invalid)
    }
}

/// Returns the tag for `version`. A tag cannot have `+`, so by convention it has `_` there.
pub(super) fn tag_of(version: &Version) -> String {
    version.to_string().replace('+', "_")
}
