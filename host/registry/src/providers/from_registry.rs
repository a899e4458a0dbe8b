//! Downloads a provider's component from an OCI registry.

use bulkhead_model::Diagnostic;
use bulkhead_packages::{LockedProvider, Receipt, Repository, Sha256Digest, SignedManifest, Version};
use bulkhead_provider::policy::Download;

use super::{ProviderInstaller, check_size, locked_at, missing_version_error, moved_tag_error};
use crate::downloader::choose_newest;
use crate::oci::{Access, Client, find_release, find_signatures, list_versions};

impl ProviderInstaller<'_> {
    /// Downloads this `version`, or else the newest that fits. The cache gets nothing until every check has passed.
    pub(super) async fn download_from_registry(
        &self,
        download: &Download,
        repository: &Repository,
        version: Option<&Version>,
    ) -> Result<LockedProvider, Diagnostic> {
        let source = repository.to_string();
        let client = Client::connect(&self.downloader.http, repository, Access::Pull).await?;
        let version = match version {
            Some(version) => version.clone(),
            None => choose_newest(&source, list_versions(&client).await?, &download.constraint)?,
        };
        let release =
            find_release(&client, &version).await?.ok_or_else(|| missing_version_error(download, &version))?;
        let sha256 = release.layer.sha256()?;
        let locked = locked_at(download, &version);
        if let Some(locked) = locked
            && locked.sha256 != sha256
        {
            return Err(moved_tag_error(download, &version, &locked.sha256.to_oci(), &sha256.to_oci()));
        }
        check_size(download, release.layer.size)?;

        let mut signatures = Vec::new();
        if !download.keys.is_empty() {
            signatures = find_signatures(&client, &Sha256Digest::of(&release.manifest)).await?;
        }
        let receipt = Receipt::new(Some(SignedManifest { manifest: release.manifest, signatures }));
        let mut provider = LockedProvider { source, version, sha256, signer: None, build: None };
        provider.signer =
            download.find_signer(&provider, &receipt)?.or(locked.and_then(|locked| locked.signer.clone()));

        if !self.has_component(&provider.sha256)? {
            let _underway = self.downloader.announce(&format!("provider {} {}", download.name, provider.version));
            self.store_component(&provider.sha256, &client.blob(&release.layer).await?)?;
        }
        self.store_receipt(download, &provider, &receipt)?;
        Ok(provider)
    }
}
