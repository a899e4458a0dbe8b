//! Chooses a version of each provider, and puts its component in the cache.

mod from_git;
mod from_registry;

use std::collections::BTreeMap;
use std::fs;

use bulkhead_config::ProviderMention;
use bulkhead_model::{Diagnostic, Diagnostics, ProviderSource, codes};
use bulkhead_packages::{Constraint, LOCK_FILE_NAME, LockedProvider, ProviderLocation, Receipt, Sha256Digest, Version};
use bulkhead_provider::Policy;
use bulkhead_provider::policy::Download;

pub use self::from_git::GoBuilder;
use crate::downloader::{Downloader, Selection, in_parallel};

/// Installs the providers of one project.
pub struct ProviderInstaller<'a> {
    downloader: &'a Downloader,
    policy: &'a Policy,
    selection: Selection,
    go: &'a dyn GoBuilder,
    /// Builds take turns, since each uses every core.
    build_turn: tokio::sync::Mutex<()>,
    /// The providers that have been asked for, by their type names. `None` stands for one that is not downloaded.
    wanted: BTreeMap<String, Option<Download>>,
}

impl<'a> ProviderInstaller<'a> {
    /// Returns an installer that has not been asked for any provider yet.
    pub fn new(downloader: &'a Downloader, policy: &'a Policy, selection: Selection, go: &'a dyn GoBuilder) -> Self {
        Self { downloader, policy, selection, go, build_turn: tokio::sync::Mutex::default(), wanted: BTreeMap::new() }
    }

    /// Asks for a provider that the configuration names, in a version that meets this mention's constraint too.
    pub fn require(&mut self, mention: &ProviderMention) -> Result<(), Diagnostic> {
        let ProviderMention { address, constraint, span } = mention;
        let name = &address.type_name;
        let download = self.policy.download_for(address)?;
        let location = download.as_ref().map(|download| download.location.clone());
        let wanted = self.wanted.entry(name.to_string()).or_insert(download);
        if wanted.as_ref().map(|wanted| &wanted.location) != location.as_ref() {
            return Err(Diagnostic::error(format!("the configuration uses two different providers called {name:?}"))
                .hint("give every module's `required_providers` the same `source` for it")
                .at(span));
        }
        if let Some(wanted) = wanted {
            wanted.constraint.add(&Constraint::parse(constraint).map_err(|cause| Diagnostic::error(cause).at(span))?);
        }
        Ok(())
    }

    /// Asks for a provider that the configuration need not name, such as one in the state.
    pub fn include(&mut self, address: &ProviderSource) -> Result<(), Diagnostic> {
        if !self.wanted.contains_key(&*address.type_name) {
            self.wanted.insert(address.type_name.to_string(), self.policy.download_for(address)?);
        }
        Ok(())
    }

    /// Installs the providers that have been asked for, and returns all that the lock file should have.
    ///
    /// A provider that nobody has asked for keeps its entry while the policy has it, since the state of another
    /// workspace may need it.
    pub async fn install(&self) -> Result<BTreeMap<String, LockedProvider>, Diagnostics> {
        let mut entries = self.policy.lock().providers.clone();
        entries.retain(|name, _| {
            match self.policy.download_named(name) {
                Ok(Some(download)) => download.locked.is_some() && !self.wanted.contains_key(name),
                // An operator's policy may lack a provider that the project's own has.
                _ => self.policy.is_operator_policy(),
            }
        });
        let installs = self.wanted.values().flatten().map(|download| async move {
            let subject = format!("provider {:?}", download.name);
            Ok((download.name.clone(), self.install_one(download).await.map_err(|error| error.subject(subject))?))
        });
        entries.extend(in_parallel(installs).await?);
        Ok(entries)
    }

    async fn install_one(&self, download: &Download) -> Result<LockedProvider, Diagnostic> {
        let pinned = self.selection.pinned(download.locked.as_ref(), &download.location.to_string())?;
        if let Some(pinned) = pinned {
            download.check_version(pinned, &download.constraint)?;
        }
        if let Some(pinned) = pinned
            && let Some(receipt) = self.downloader.cache()?.receipt(pinned)
            && let Ok(signer) = download.find_signer(pinned, &receipt)
            && self.has_component(&pinned.sha256)?
        {
            return Ok(LockedProvider { signer: signer.or(pinned.signer.clone()), ..pinned.clone() });
        }
        let version = pinned.map(|pinned| &pinned.version);
        match &download.location {
            ProviderLocation::Registry(repository) => self.download_from_registry(download, repository, version).await,
            ProviderLocation::Git(url) => self.build_from_git(download, url, version).await,
        }
    }

    /// Returns whether the cache has the component with this digest. Whoever loads it checks that it is undamaged.
    fn has_component(&self, sha256: &Sha256Digest) -> Result<bool, Diagnostic> {
        Ok(self.downloader.cache()?.component_path(sha256).exists())
    }

    fn store_component(&self, sha256: &Sha256Digest, component: &[u8]) -> Result<(), Diagnostic> {
        let cache = self.downloader.cache()?;
        cache.store(&cache.component_path(sha256), |file| fs::write(file, component))
    }

    /// Stores the receipt for a provider. One with no signatures does not replace one that another project needs.
    fn store_receipt(
        &self,
        download: &Download,
        provider: &LockedProvider,
        receipt: &Receipt,
    ) -> Result<(), Diagnostic> {
        let cache = self.downloader.cache()?;
        if download.keys.is_empty() && cache.receipt(provider).is_some() {
            Ok(())
        } else {
            cache.store_receipt(provider, receipt)
        }
    }
}

/// Returns the lock file's entry for a provider, if it is for this very `version`.
fn locked_at<'a>(download: &'a Download, version: &Version) -> Option<&'a LockedProvider> {
    download.locked.as_ref().filter(|locked| locked.version == *version)
}

/// Returns the error for a version whose tag now leads to something other than what was locked.
fn moved_tag_error(download: &Download, version: &Version, locked: &str, now: &str) -> Diagnostic {
    Diagnostic::error(format!("the tag {version} of {} has moved since it was locked", download.location))
        .detail(format!("locked: {locked}\nnow:    {now}"))
        .hint(format!(
            "a release should never change, so ask its publisher why this one has\n\
             to accept the change, remove [providers.{}] from {LOCK_FILE_NAME} and run `bulkhead init`",
            download.name
        ))
        .code(codes::DIGEST)
}

fn missing_version_error(download: &Download, version: &Version) -> Diagnostic {
    Diagnostic::error(format!("{} has no version {version}", download.location))
        .hint("if it has been withdrawn, run `bulkhead init -upgrade` to choose another")
        .code(codes::NOT_FOUND)
}

fn check_size(download: &Download, size: u64) -> Result<(), Diagnostic> {
    if size <= download.max_bytes {
        return Ok(());
    }
    Err(crate::http::too_large_error("the component", download.max_bytes)
        .hint(format!("the setting is `limits.component`, under [providers.{}] in the policy", download.name)))
}
