//! What all downloads of one command share.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, printable};
use bulkhead_net::Env;
use bulkhead_packages::{Cache, Constraint, Version};
use futures::{StreamExt, stream};

use crate::http::Http;
use crate::progress::{Event, Observer, Underway};

/// The number of providers, or of modules, that are downloaded at once.
const PARALLEL_DOWNLOADS: usize = 8;
/// The number of versions that an error lists.
const LISTED_VERSIONS: usize = 5;

/// The connections, the cache and the progress of one command.
pub struct Downloader {
    pub(crate) http: Http,
    /// A user with no home has no cache, which is an error only if there is something to download.
    cache: Result<Cache, Diagnostic>,
    pub(crate) env: Env,
    observer: Observer,
}

/// How `init` chooses the version of a provider or a module.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    /// Keep the version in the lock file, and choose the newest only if there is none.
    Locked,
    /// Choose the newest version that fits.
    Newest,
    /// Keep the version in the lock file, and fail if there is none.
    OnlyLocked,
}

impl Selection {
    /// Returns the entry of the lock file that has to be kept, if any. `source` names the package in an error.
    pub(crate) fn pinned<'a, T>(self, locked: Option<&'a T>, source: &str) -> Result<Option<&'a T>, Diagnostic> {
        match (self, locked) {
            (Self::Newest, _) => Ok(None),
            (Self::OnlyLocked, None) => {
                let summary =
                    format!("bulkhead.lock does not have {source}, and `-lockfile=readonly` forbids adding it");
                Err(Diagnostic::error(summary).hint("run `bulkhead init` without that flag, and commit bulkhead.lock"))
            }
            (Self::Locked | Self::OnlyLocked, _) => Ok(locked),
        }
    }
}

impl Downloader {
    /// Returns a downloader that uses this user's cache, proxies and logins. It reaches no server yet.
    pub fn new(observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        let observer: Observer = Arc::new(observer);
        let env = bulkhead_net::process_env();
        let cache = Cache::of_user().inspect(Cache::remove_abandoned);
        Self { http: Http::new(env.clone(), observer.clone()), cache, env, observer }
    }

    pub(crate) fn cache(&self) -> Result<&Cache, Diagnostic> {
        self.cache.as_ref().map_err(Diagnostic::clone)
    }

    pub(crate) fn announce(&self, description: &str) -> Underway {
        Underway::start(&self.observer, description)
    }
}

/// Runs `downloads`, several at once. Returns their results in order, or else all their errors.
pub(crate) async fn in_parallel<T>(
    downloads: impl IntoIterator<Item = impl Future<Output = Result<T, Diagnostic>>>,
) -> Result<Vec<T>, Diagnostics> {
    let numbered = downloads.into_iter().enumerate().map(|(index, download)| async move { (index, download.await) });
    let mut results: Vec<_> = stream::iter(numbered).buffer_unordered(PARALLEL_DOWNLOADS).collect().await;
    results.sort_by_key(|(index, _)| *index);

    let mut values = Vec::new();
    let mut errors = Diagnostics::default();
    for (_, result) in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() { Ok(values) } else { Err(errors) }
}

/// Runs work that reads or writes many bytes on a thread of its own, so that other downloads go on meanwhile.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// Returns the newest of the `available` versions of `source` that meets `constraint`.
pub(crate) fn choose_newest(
    source: &str,
    mut available: Vec<Version>,
    constraint: &Constraint,
) -> Result<Version, Diagnostic> {
    if let Some(newest) = constraint.newest(&available) {
        return Ok(newest.clone());
    }
    if available.is_empty() {
        return Err(Diagnostic::error(format!("{source} has no tag that is a version, such as 1.2.3")));
    }
    available.sort();
    available.dedup();
    let newest: Vec<String> = available.iter().rev().take(LISTED_VERSIONS).map(Version::to_string).collect();
    let summary = if constraint.is_empty() {
        format!("{source} has only pre-releases")
    } else {
        format!("{source} has no version that meets \"{constraint}\"")
    };
    Err(Diagnostic::error(summary).detail(printable(&format!(
        "Its newest versions are {}. A pre-release counts only if a constraint names it exactly.",
        newest.join(", ")
    ))))
}
