//! Packages in the layout of OpenTofu's `oci_mirror`: an index for each version, with a manifest for each platform.

use bulkhead_model::Diagnostic;
use bulkhead_packages::{Repository, Version};
use serde_json::{Value as Json, json};

use super::client::{Access, Client};
use super::manifest::{Descriptor, INDEX_TYPE, MANIFEST_TYPE, tag_of};
use crate::downloader::Downloader;

const PROVIDER_TYPE: &str = "application/vnd.opentofu.provider";
const TARGET_TYPE: &str = "application/vnd.opentofu.provider-target";
const ARCHIVE_TYPE: &str = "archive/zip";
const EMPTY_CONFIG_TYPE: &str = "application/vnd.oci.empty.v1+json";
const EMPTY_CONFIG: &str = "{}";

/// The archive of one version for one platform, which is about to be added to a mirror.
pub struct MirrorPush<'a> {
    client: Client<'a>,
    tag: String,
    zip: Vec<u8>,
    manifest: Json,
    /// The index's entry for `manifest`.
    target: Descriptor,
    /// The entries that the version's index has now.
    published: Vec<Descriptor>,
}

impl<'a> MirrorPush<'a> {
    /// Looks at what the repository has for this `version`. A `platform` is a name such as `linux_amd64`.
    pub async fn prepare(
        downloader: &'a Downloader,
        repository: &'a Repository,
        version: &Version,
        platform: &str,
        zip: Vec<u8>,
    ) -> Result<Self, Diagnostic> {
        let client = Client::connect(&downloader.http, repository, Access::Push).await?;
        let tag = tag_of(version);
        let index = client.manifest(&tag).await?.unwrap_or_default();
        if !index.layers.is_empty() {
            return Err(Diagnostic::error(format!("{repository}:{tag} exists, and is not a package for OpenTofu"))
                .hint("keep the mirror in other repositories than the providers' components"));
        }

        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "artifactType": TARGET_TYPE,
            "config": Descriptor::of(EMPTY_CONFIG_TYPE, EMPTY_CONFIG.as_bytes()),
            "layers": [Descriptor::of(ARCHIVE_TYPE, &zip)],
        });
        let mut target = Descriptor::of(MANIFEST_TYPE, manifest.to_string().as_bytes());
        let (os, architecture) = platform.split_once('_').unwrap_or_default();
        target.others.insert("artifactType".to_owned(), TARGET_TYPE.into());
        target.others.insert("platform".to_owned(), json!({ "os": os, "architecture": architecture }));
        Ok(Self { client, tag, zip, manifest, target, published: index.manifests })
    }

    /// Returns whether the archive that the mirror has for this platform is the same, or `None` if it has none.
    pub fn published_is_same(&self) -> Option<bool> {
        let published = self.published.iter().find(|other| self.is_for_same_platform(other))?;
        Some(published.sha256().ok() == self.target.sha256().ok())
    }

    fn is_for_same_platform(&self, other: &Descriptor) -> bool {
        other.others.get("platform") == self.target.others.get("platform")
    }

    /// Publishes the archive. Those of other platforms stay.
    pub async fn upload(self) -> Result<(), Diagnostic> {
        let mut targets = self.published.clone();
        targets.retain(|other| !self.is_for_same_platform(other));
        targets.push(self.target);
        let index =
            json!({ "schemaVersion": 2, "mediaType": INDEX_TYPE, "artifactType": PROVIDER_TYPE, "manifests": targets });

        self.client.push_blob(EMPTY_CONFIG_TYPE, EMPTY_CONFIG).await?;
        self.client.push_blob(ARCHIVE_TYPE, self.zip).await?;
        self.client.push_manifest(None, MANIFEST_TYPE, &self.manifest).await?;
        self.client.push_manifest(Some(&self.tag), INDEX_TYPE, &index).await?;
        Ok(())
    }
}
