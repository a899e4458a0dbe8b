//! A cached value, such as a token, that one caller fetches on behalf of all who need it at the same time.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::{Mutex, MutexGuard};

/// A cache for one value, which runs one fetch at a time.
///
/// Callers that wait during a fetch share its result. They share a failure too, so that a server which is down is not
/// tried by each of them in turn. A caller that arrives after the failure fetches again.
///
/// A caller first calls [`lock`](Self::lock), and then [`get_or_fetch`](SharedFetchGuard::get_or_fetch). The steps are
/// separate so that it can report the time that it spends waiting for others.
pub struct SharedFetch<T, E> {
    /// The result of the latest fetch. The lock is held for as long as a fetch runs.
    latest: Mutex<Option<Result<T, E>>>,
    /// The number of fetches that have finished. It changes only while `latest` is locked.
    finished_fetches: AtomicU64,
}

/// The sole right to read or replace the value of a [`SharedFetch`].
pub struct SharedFetchGuard<'a, T, E> {
    latest: MutexGuard<'a, Option<Result<T, E>>>,
    finished_fetches: &'a AtomicU64,
    waited_for_fetch: bool,
}

impl<T, E> Default for SharedFetch<T, E> {
    fn default() -> Self {
        Self { latest: Mutex::new(None), finished_fetches: AtomicU64::new(0) }
    }
}

impl<T, E> SharedFetch<T, E> {
    /// Waits until the callers that came earlier have finished, with any fetch that they make.
    pub async fn lock(&self) -> SharedFetchGuard<'_, T, E> {
        let finished_before = self.finished_fetches.load(Ordering::SeqCst);
        let latest = self.latest.lock().await;
        let waited_for_fetch = self.finished_fetches.load(Ordering::SeqCst) != finished_before;
        SharedFetchGuard { latest, finished_fetches: &self.finished_fetches, waited_for_fetch }
    }
}

impl<T: Clone, E: Clone> SharedFetchGuard<'_, T, E> {
    /// Returns whether another caller's fetch finished while this caller waited for the lock.
    pub fn waited_for_fetch(&self) -> bool {
        self.waited_for_fetch
    }

    /// Returns the cached value if `is_usable` accepts it, or the error of a fetch that this caller waited for.
    /// Otherwise calls `fetch`, and caches and returns its result.
    ///
    /// If the future is dropped during the fetch, the cache stays as it was and the next caller fetches.
    pub async fn get_or_fetch<F>(
        mut self,
        is_usable: impl FnOnce(&T) -> bool,
        fetch: impl FnOnce() -> F,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        match &*self.latest {
            Some(Ok(value)) if is_usable(value) => return Ok(value.clone()),
            Some(Err(error)) if self.waited_for_fetch => return Err(error.clone()),
            _ => {}
        }
        let result = fetch().await;
        *self.latest = Some(result.clone());
        self.finished_fetches.fetch_add(1, Ordering::SeqCst);
        result
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::task::yield_now;

    use super::*;

    type Fetched = Result<u32, &'static str>;
    type Cache = SharedFetch<u32, &'static str>;

    /// Asks `cache` for any value but `refused`. A fetch lets the other callers start to wait, and then gives `result`.
    async fn get(cache: &Cache, refused: Option<u32>, result: Fetched) -> Fetched {
        let fetch = || async move {
            yield_now().await;
            result
        };
        cache.lock().await.get_or_fetch(|value| Some(*value) != refused, fetch).await
    }

    #[tokio::test]
    async fn waiting_callers_and_later_ones_share_a_value() {
        let cache = Cache::default();
        let results = tokio::join!(biased; get(&cache, None, Ok(1)), get(&cache, None, Ok(2)));
        assert_eq!(results, (Ok(1), Ok(1)));
        assert_eq!(get(&cache, None, Ok(3)).await, Ok(1));
    }

    #[tokio::test]
    async fn waiting_callers_share_a_failure_and_a_later_one_fetches_again() {
        let cache = Cache::default();
        let results =
            tokio::join!(biased; get(&cache, None, Err("down")), get(&cache, None, Ok(1)), get(&cache, None, Ok(2)));
        assert_eq!(results, (Err("down"), Err("down"), Err("down")));
        assert_eq!(get(&cache, None, Ok(3)).await, Ok(3));
    }

    #[tokio::test]
    async fn a_value_that_several_callers_refuse_is_replaced_once() {
        let cache = Cache::default();
        assert_eq!(get(&cache, None, Ok(1)).await, Ok(1));
        let results = tokio::join!(biased; get(&cache, Some(1), Ok(2)), get(&cache, Some(1), Ok(3)));
        assert_eq!(results, (Ok(2), Ok(2)));
    }

    #[tokio::test]
    async fn a_caller_can_refuse_a_value_that_it_waited_for() {
        let cache = Cache::default();
        let results = tokio::join!(biased; get(&cache, None, Ok(1)), get(&cache, Some(1), Ok(2)));
        assert_eq!(results, (Ok(1), Ok(2)));
    }

    #[tokio::test]
    async fn a_caller_knows_whether_it_waited_for_a_fetch() {
        let cache = Cache::default();
        let waits = || async { cache.lock().await.waited_for_fetch() };
        assert_eq!(tokio::join!(biased; get(&cache, None, Ok(1)), waits()), (Ok(1), true));
        assert!(!waits().await);
    }

    #[tokio::test]
    async fn a_waiting_caller_fetches_if_the_running_fetch_is_cancelled() {
        let cache = Cache::default();
        assert_eq!(get(&cache, None, Err("down")).await, Err("down"));
        let cancelled = async {
            let guard = cache.lock().await;
            tokio::select! {
                _ = guard.get_or_fetch(|_| true, pending) => unreachable!("the fetch never ends"),
                () = yield_now() => {}
            }
        };
        assert_eq!(tokio::join!(biased; cancelled, get(&cache, None, Ok(1))), ((), Ok(1)));
    }
}
