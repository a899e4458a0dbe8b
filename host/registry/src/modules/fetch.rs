//! Downloads a module's package as one archive. Blocks that call the same package share its download.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, codes};
use bulkhead_packages::{Commit, Constraint, GitUrl, LockedModule, Sha256Digest, Version, is_loopback};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::OnceCell;
use url::Url;

use super::protocol::{ModuleRegistry, follow_pointer};
use super::source::{ModuleSource, Package, RegistryAddress};
use crate::archive::Format;
use crate::downloader::{Downloader, choose_newest};
use crate::git::{Reference, Remote};
use crate::http::{Request, shown};

/// The most registries and web pages that may point onwards before a package is reached.
const MAX_POINTERS: usize = 5;

/// Downloads packages, each at most once.
pub(super) struct Fetcher<'a> {
    downloader: &'a Downloader,
    max_bytes: u64,
    /// Whether a server may point to this machine, which an operator's policy does not let it.
    trusts_pointers: bool,
    registries: SharedResults<String, Arc<ModuleRegistry>>,
    archives: SharedResults<Package, Arc<Archive>>,
}

/// A downloaded package, which is removed when this is dropped.
pub(super) struct Archive {
    scratch: TempDir,
    pub(super) format: Format,
    pub(super) commit: Option<Commit>,
}

/// The package that a source has led to.
pub(super) struct Fetched {
    pub(super) archive: Arc<Archive>,
    /// The version, if the source is in a registry.
    pub(super) version: Option<Version>,
    /// The steps from the top of the archive to the module.
    pub(super) subdirectory: Vec<String>,
}

impl Archive {
    pub(super) fn path(&self) -> PathBuf {
        self.scratch.path().join("archive")
    }
}

impl<'a> Fetcher<'a> {
    pub(super) fn new(downloader: &'a Downloader, max_bytes: u64, trusts_pointers: bool) -> Self {
        Self {
            downloader,
            max_bytes,
            trusts_pointers,
            registries: SharedResults::new(),
            archives: SharedResults::new(),
        }
    }

    /// Downloads the `pinned` version and commit of a module, or else the newest that meets `constraint`.
    pub(super) async fn fetch(
        &self,
        source: &ModuleSource,
        constraint: &Constraint,
        pinned: Option<&LockedModule>,
    ) -> Result<Fetched, Diagnostic> {
        let mut package = source.package.clone();
        let mut subdirectory = source.subdirectory.clone();
        let mut version = None;
        for _ in 0..=MAX_POINTERS {
            let location = match &package {
                Package::Registry(address) => {
                    let pinned_version = pinned.and_then(|pinned| pinned.version.as_ref());
                    let (chosen, location) = self.ask_registry(address, constraint, pinned_version).await?;
                    version = Some(chosen);
                    location
                }
                Package::Pointer(page) => follow_pointer(&self.downloader.http, page).await?,
                Package::Git { url, reference } => {
                    let pinned_commit = pinned.and_then(|pinned| pinned.commit.as_ref());
                    let reference = pinned_commit.map_or(reference.clone(), Reference::commit);
                    let exact = Package::Git { url: url.clone(), reference: reference.clone() };
                    let archive = self.archives.get(exact, self.download_commit(url, &reference)).await?;
                    return Ok(Fetched { archive, version, subdirectory });
                }
                Package::Archive { url, format, checksum } => {
                    let download = self.download_archive(url, *format, checksum.as_ref());
                    let archive = self.archives.get(package.clone(), download).await?;
                    return Ok(Fetched { archive, version, subdirectory });
                }
            };
            let next = self.parse_location(&package, &location)?;
            package = next.package;
            subdirectory.splice(0..0, next.subdirectory);
        }
        Err(Diagnostic::error(format!("the module's source points onwards more than {MAX_POINTERS} times")))
    }

    /// Parses the `location` that the server of `referrer` has named.
    fn parse_location(&self, referrer: &Package, location: &str) -> Result<ModuleSource, Diagnostic> {
        let refusal = |place: &str| Diagnostic::error(format!("{} points to {place}", referrer.host_and_path()));
        let source = ModuleSource::parse(location)?;
        let Some(source) = source.filter(|source| !matches!(source.package, Package::Registry(_))) else {
            return Err(refusal("a kind of source that Bulkhead cannot download"));
        };
        if !self.trusts_pointers && is_on_this_machine(&source.package) && !is_on_this_machine(referrer) {
            return Err(refusal("this machine, which the policy does not allow").code(codes::DENIED));
        }
        Ok(source)
    }

    /// Returns the `pinned` version, or else the newest that meets `constraint`, and its location.
    async fn ask_registry(
        &self,
        address: &RegistryAddress,
        constraint: &Constraint,
        pinned: Option<&Version>,
    ) -> Result<(Version, String), Diagnostic> {
        let http = &self.downloader.http;
        let discover = async { ModuleRegistry::discover(self.downloader, &address.host).await.map(Arc::new) };
        let registry = self.registries.get(address.host.clone(), discover).await?;
        let spellings = registry.versions(http, address).await?;
        let version = match pinned {
            Some(version) => version.clone(),
            None => choose_newest(&address.to_string(), spellings.keys().cloned().collect(), constraint)?,
        };
        let Some(spelling) = spellings.get(&version) else {
            return Err(Diagnostic::error(format!("{address} no longer has the version {version}"))
                .hint("run `bulkhead init -upgrade` to choose another"));
        };
        Ok((version, registry.location(http, address, spelling).await?))
    }

    async fn download_commit(&self, url: &GitUrl, reference: &Reference) -> Result<Arc<Archive>, Diagnostic> {
        let _underway = self.downloader.announce(&url.to_string());
        let cache = self.downloader.cache()?;
        let remote = Remote::open(url, cache).await?;
        let commit = remote.fetch(reference).await?;
        let archive = Archive { scratch: cache.scratch_folder()?, format: Format::Tar, commit: Some(commit.clone()) };
        remote.export(&commit, &archive.path(), self.max_bytes).await?;
        Ok(Arc::new(archive))
    }

    async fn download_archive(
        &self,
        url: &Url,
        format: Format,
        checksum: Option<&Sha256Digest>,
    ) -> Result<Arc<Archive>, Diagnostic> {
        let _underway = self.downloader.announce(&shown(url));
        let cache = self.downloader.cache()?;
        let mut response = self.downloader.http.send(Request::get(url.clone())).await?.require_success().await?;
        let archive = Archive { scratch: cache.scratch_folder()?, format, commit: None };
        let mut file = File::create_new(archive.path()).map_err(|error| cache.write_error(&error))?;
        response.copy_to(&mut file, self.max_bytes).await?;
        if let Some(checksum) = checksum {
            check_checksum(&archive.path(), checksum)?;
        }
        Ok(Arc::new(archive))
    }
}

fn check_checksum(archive: &Path, expected: &Sha256Digest) -> Result<(), Diagnostic> {
    let bytes = fs::read(archive).map_err(|error| Diagnostic::error(format!("cannot read a download: {error}")))?;
    let actual = Sha256Digest::of(bytes);
    if actual == *expected {
        return Ok(());
    }
    Err(Diagnostic::error("the archive does not have the `checksum` in its URL")
        .detail(format!("wanted:   {expected}\nreceived: {actual}"))
        .code(codes::DIGEST))
}

fn is_on_this_machine(package: &Package) -> bool {
    let location = package.host_and_path();
    location.starts_with('/') || Url::parse(&format!("https://{location}")).is_ok_and(|url| is_loopback(&url))
}

/// The results of work that several callers may ask for at once, and that only the first of them does.
struct SharedResults<K, V>(Mutex<HashMap<K, Arc<SharedResult<V>>>>);

type SharedResult<V> = OnceCell<Result<V, Diagnostic>>;

impl<K: Eq + Hash, V: Clone> SharedResults<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    async fn get(&self, key: K, work: impl Future<Output = Result<V, Diagnostic>>) -> Result<V, Diagnostic> {
        let cell = self.0.lock().entry(key).or_default().clone();
        cell.get_or_init(|| work).await.clone()
    }
}
