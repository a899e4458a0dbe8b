//! Builds a Go provider's component from a tag of its Git repository.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use async_trait::async_trait;
use bulkhead_model::{Diagnostic, codes};
use bulkhead_packages::{
    Commit, GitUrl, GoBuild, LOCK_FILE_NAME, LockedProvider, Receipt, Sha256Digest, Version, parse_release_tag,
};
use bulkhead_provider::policy::Download;
use tempfile::TempDir;

use super::{ProviderInstaller, check_size, locked_at, missing_version_error, moved_tag_error};
use crate::archive::{self, Format};
use crate::downloader::{Selection, blocking, choose_newest};
use crate::git::{Reference, Remote};

/// The most bytes in the files of a provider's repository.
const MAX_SOURCE_BYTES: u64 = 2 << 30;
const UPGRADE_HINT: &str = "run `bulkhead init -upgrade` to lock what this machine builds";

/// Compiles Go providers to components, and runs none of their code.
#[async_trait]
pub trait GoBuilder: Sync {
    /// Returns the version of the runtime that providers are linked with.
    fn runtime_version(&self) -> String;

    /// Returns the version of Go that would build the `module`, such as `go1.26.3`.
    async fn go_version(&self, module: &Path) -> Result<String, Diagnostic>;

    /// Returns the component of the provider `name`, whose source is the Go `module`.
    async fn build(&self, name: &str, module: &Path) -> Result<Vec<u8>, Diagnostic>;
}

impl ProviderInstaller<'_> {
    /// Builds this `version`, or else the newest that fits. A locked version must come out as the same bytes.
    pub(super) async fn build_from_git(
        &self,
        download: &Download,
        url: &GitUrl,
        version: Option<&Version>,
    ) -> Result<LockedProvider, Diagnostic> {
        let remote = Remote::open(url, self.downloader.cache()?).await?;
        let (version, commit) = choose_commit(download, &remote, version).await?;
        let underway = self.downloader.announce(&format!("the source of provider {} {version}", download.name));
        let scratch = self.export_source(download, &remote, &commit).await?;
        let module = scratch.path().join("source");
        drop(underway);

        let build = GoBuild { commit, go: self.go.go_version(&module).await?, runtime: self.go.runtime_version() };
        let must_reproduce = locked_at(download, &version).filter(|_| self.selection != Selection::Newest);
        if let Some(locked) = must_reproduce.and_then(|locked| locked.build.as_ref()) {
            check_same_tools(locked, &build)?;
        }
        let component = {
            let _turn = self.build_turn.lock().await;
            self.go.build(&download.name, &module).await?
        };
        check_size(download, component.len() as u64)?;
        let sha256 = Sha256Digest::of(&component);
        if let Some(locked) = must_reproduce
            && locked.sha256 != sha256
        {
            return Err(other_bytes_error(&locked.sha256, &sha256));
        }

        let provider =
            LockedProvider { source: download.location.to_string(), version, sha256, signer: None, build: Some(build) };
        self.store_component(&provider.sha256, &component)?;
        self.store_receipt(download, &provider, &Receipt::new(None))?;
        Ok(provider)
    }

    /// Returns a temporary folder whose subfolder `source` has the files of `commit`.
    async fn export_source(
        &self,
        download: &Download,
        remote: &Remote<'_>,
        commit: &Commit,
    ) -> Result<TempDir, Diagnostic> {
        let cache = self.downloader.cache()?;
        let scratch = cache.scratch_folder()?;
        let archive = scratch.path().join("source.tar");
        let module = scratch.path().join("source");
        remote.fetch(&Reference::commit(commit)).await?;
        remote.export(commit, &archive, MAX_SOURCE_BYTES).await?;
        fs::create_dir(&module).map_err(|error| cache.write_error(&error))?;
        blocking(move || archive::unpack(&archive, Format::Tar, &module, MAX_SOURCE_BYTES)).await?;
        if !scratch.path().join("source/go.mod").is_file() {
            return Err(Diagnostic::error(format!(
                "{} is not a Go module: it has no go.mod at its top",
                download.location
            )));
        }
        Ok(scratch)
    }
}

/// Returns this `version`, or else the newest that fits, and the commit that its tag leads to.
async fn choose_commit(
    download: &Download,
    remote: &Remote<'_>,
    version: Option<&Version>,
) -> Result<(Version, Commit), Diagnostic> {
    let tags = remote.tags().await?.into_iter();
    let mut commits: BTreeMap<_, _> =
        tags.filter_map(|(tag, commit)| Some((parse_release_tag(&tag)?, commit))).collect();
    let version = match version {
        Some(version) => version.clone(),
        None => choose_newest(&download.location.to_string(), commits.keys().cloned().collect(), &download.constraint)?,
    };
    let commit = commits.remove(&version).ok_or_else(|| missing_version_error(download, &version))?;
    // A host may serve the commits of strangers' forks too, so the tag decides and not the lock file.
    if let Some(locked) = locked_at(download, &version).and_then(|locked| locked.build.as_ref())
        && locked.commit != commit
    {
        return Err(moved_tag_error(
            download,
            &version,
            &format!("commit {}", locked.commit),
            &format!("commit {commit}"),
        ));
    }
    Ok((version, commit))
}

/// Fails if this machine's tools differ from the `locked` ones, since they could not build the same bytes.
fn check_same_tools(locked: &GoBuild, here: &GoBuild) -> Result<(), Diagnostic> {
    let (tool, locked_version, own_version, remedy) = if locked.runtime != here.runtime {
        ("Bulkhead's Go runtime", &locked.runtime, &here.runtime, "use the release of Bulkhead that locked it")
    } else if locked.go != here.go {
        ("Go", &locked.go, &here.go, "use that version of Go, which GOTOOLCHAIN can select")
    } else {
        return Ok(());
    };
    let summary =
        format!("{LOCK_FILE_NAME} has a build with {tool} {locked_version:?}, and this machine has {own_version:?}");
    Err(Diagnostic::error(summary).hint(format!("{remedy}, or {UPGRADE_HINT}")).code(codes::DIGEST))
}

fn other_bytes_error(locked: &Sha256Digest, built: &Sha256Digest) -> Diagnostic {
    let advice = format!("check whether {LOCK_FILE_NAME} was edited, or whether either machine's Go is patched");
    Diagnostic::error(format!("the build does not have the sha256 that {LOCK_FILE_NAME} records"))
        .detail(format!("locked: {locked}\nbuilt:  {built}\nThe commit, Go and the runtime are the same."))
        .hint(format!("{advice}\n{UPGRADE_HINT}"))
        .code(codes::DIGEST)
}
