//! What each running operation is doing, for progress lines, deadline errors and interrupts.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use bulkhead_model::{Str, codes};
use bulkhead_provider::{Call, Journal, Running};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout_at};
use tracing::Instrument;

use crate::error::HostError;

/// Time in a queue extends a time limit, but by no more than this many times the limit, so that everything still ends.
const MAX_QUEUEING_PER_LIMIT: u32 = 4;

type Registry = Arc<Mutex<BTreeMap<u64, Arc<Activity>>>>;

/// The operations under way in one sandbox.
#[derive(Default)]
pub(crate) struct Activities {
    next_id: AtomicU64,
    running: Registry,
}

/// Keeps an activity listed until it is dropped.
pub(crate) struct Listed(Arc<Activity>, Registry);

pub(crate) struct Activity {
    pub(crate) id: u64,
    time_limit: Duration,
    subject: Str,
    operation: &'static str,
    is_write: bool,
    journal: Option<Arc<dyn Journal>>,
    /// The journal hears one thing at a time, since it may let a change pass on the strength of an
    /// earlier call. For the same reason, a question that its asker has abandoned stays here for the next.
    journal_turn: tokio::sync::Mutex<Option<BoxFuture<'static, Result<(), String>>>>,
    started: Instant,
    is_cut: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the order in which they began. Only `wasi:http` lets a guest have several.
    waits: BTreeMap<u64, Wait>,
    progress: Option<String>,
    last_error: Option<String>,
    /// The guest is pending only to let others run, or has not been seen to wait.
    yielded: bool,
    polling: bool,
    /// How many host calls may have changed the world.
    writes: usize,
    queueing: Queueing,
}

/// The time that an operation's requests have spent behind the provider's other requests.
#[derive(Default)]
struct Queueing {
    earlier: Duration,
    /// How many requests are in a queue now, and since when there has been one.
    requests: usize,
    since: Option<Instant>,
}

impl Queueing {
    fn total(&self) -> Duration {
        self.earlier + self.since.map(|since| since.elapsed()).unwrap_or_default()
    }
}

struct Wait {
    what: String,
    on_the_wire: bool,
}

impl State {
    /// WASI's clocks are the only thing to wait on that does not announce itself.
    fn waiting_for(&self) -> Option<String> {
        let latest = self.waits.values().next_back().map(|wait| wait.what.clone());
        latest.or_else(|| (!self.yielded && !self.polling).then(|| "its own sleep to end".into()))
    }
}

impl Activities {
    /// Lists the operation called `name`, until the result is dropped.
    pub(crate) fn begin(&self, call: &Call, name: &'static str, is_write: bool, time_limit: Duration) -> Listed {
        let started = Instant::now();
        let activity = Arc::new(Activity {
            id: self.next_id.fetch_add(1, Ordering::Relaxed),
            time_limit,
            subject: call.subject.clone(),
            operation: name,
            is_write,
            journal: call.journal.clone(),
            journal_turn: Default::default(),
            started,
            is_cut: AtomicBool::new(false),
            state: Mutex::new(State { yielded: true, ..State::default() }),
        });
        self.running.lock().insert(activity.id, activity.clone());
        Listed(activity, self.running.clone())
    }

    pub(crate) fn len(&self) -> usize {
        self.running.lock().len()
    }

    pub(crate) fn snapshot(&self) -> Vec<Running> {
        let describe = |activity: &Arc<Activity>| {
            let state = activity.state.lock();
            let mut running =
                Running::new(activity.subject.to_string(), activity.operation, activity.started.elapsed());
            running.waiting_for = state.waiting_for();
            running.progress = state.progress.clone();
            running
        };
        self.running.lock().values().map(describe).collect()
    }
}

impl Deref for Listed {
    type Target = Arc<Activity>;

    fn deref(&self) -> &Arc<Activity> {
        &self.0
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.1.lock().remove(&self.0.id);
    }
}

impl Activity {
    /// Runs a host call that may take a while. `what` completes "waiting for", and holds no secret.
    pub(crate) async fn wait<T>(&self, what: String, work: impl Future<Output = T>) -> T {
        self.await_marked(what, false, work).await
    }

    /// Like [`wait`](Self::wait), for a place in a queue of our own making. That time counts against no time limit.
    pub(crate) async fn wait_in_queue<T>(&self, what: String, place: impl Future<Output = T>) -> T {
        struct Queued<'a>(&'a Activity);
        impl Drop for Queued<'_> {
            fn drop(&mut self) {
                let queueing = &mut self.0.state.lock().queueing;
                queueing.requests -= 1;
                if queueing.requests == 0 {
                    *queueing = Queueing { earlier: queueing.total(), ..Queueing::default() };
                }
            }
        }
        let _queued = {
            let queueing = &mut self.state.lock().queueing;
            queueing.requests += 1;
            queueing.since.get_or_insert_with(Instant::now);
            Queued(self)
        };
        self.wait(what, place).await
    }

    /// When the operation must have ended, as things stand.
    pub(crate) fn deadline(&self) -> Instant {
        self.end_of(self.time_limit, self.started, Duration::ZERO)
    }

    /// The end of a `limit` that began at `start`, when the operation had been `queued_before`.
    fn end_of(&self, limit: Duration, start: Instant, queued_before: Duration) -> Instant {
        let queued = self.state.lock().queueing.total().saturating_sub(queued_before);
        start + limit + queued.min(limit * MAX_QUEUEING_PER_LIMIT)
    }

    pub(crate) async fn deadline_passed(&self) {
        loop {
            sleep_until(self.deadline()).await;
            if self.deadline() <= Instant::now() {
                return;
            }
        }
    }

    /// The result of `work`, unless that takes longer than `limit`.
    pub(crate) async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let queued_before = self.state.lock().queueing.total();
        let (start, mut work) = (Instant::now(), pin!(work));
        loop {
            match timeout_at(self.end_of(limit, start, queued_before), work.as_mut()).await {
                Ok(result) => return Some(result),
                Err(_) if self.end_of(limit, start, queued_before) <= Instant::now() => return None,
                Err(_) => {}
            }
        }
    }

    /// Lets the journal have its say before something is sent that may change the world.
    pub(crate) async fn may_change(&self) -> Result<(), HostError> {
        let Some(journal) = self.journal.clone().filter(|_| self.is_write) else { return Ok(()) };
        let ask = async {
            let mut turn = self.journal_turn.lock().await;
            let allowed = turn.get_or_insert_with(|| Box::pin(async move { journal.before_change().await })).await;
            *turn = None;
            allowed
        };
        let allowed = self.wait("the journal".into(), ask).await;
        allowed.map_err(|cause| HostError::new(codes::JOURNAL, format!("nothing more can be changed: {cause}")))
    }

    /// Runs a call to the journal, during which no change is let through.
    pub(crate) async fn in_journal_turn<T>(&self, call: impl Future<Output = T>) -> T {
        let _turn = self.journal_turn.lock().await;
        call.await
    }

    /// Like [`wait`](Self::wait), for a host call that may change the world, or hear of a change.
    /// In a create, update or delete, an interrupt lets it finish.
    pub(crate) async fn wait_for_write<T>(&self, what: String, work: impl Future<Output = T>) -> T {
        self.await_marked(what, self.is_write, work).await
    }

    async fn await_marked<T>(&self, what: String, on_the_wire: bool, work: impl Future<Output = T>) -> T {
        struct Waiting<'a>(&'a Activity, u64);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.state.lock().waits.remove(&self.1);
            }
        }
        let span = tracing::debug_span!("host", waiting_for = what);
        let _waiting = {
            let mut state = self.state.lock();
            let place = state.waits.keys().next_back().map_or(0, |last| last + 1);
            state.waits.insert(place, Wait { what, on_the_wire });
            state.writes += usize::from(on_the_wire);
            Waiting(self, place)
        };
        work.instrument(span).await
    }

    pub(crate) fn set_progress(&self, line: String) {
        self.state.lock().progress = Some(line);
    }

    /// Notes a failure that the host is about to retry, in case the deadline comes first.
    pub(crate) fn set_last_error(&self, failure: Option<String>) {
        self.state.lock().last_error = failure;
    }

    /// Polls the guest, noting whether it comes to rest on a wait or only yields.
    pub(crate) fn poll<T>(&self, poll: impl FnOnce() -> T) -> T {
        {
            let mut state = self.state.lock();
            (state.yielded, state.polling) = (false, true);
        }
        let result = poll();
        self.state.lock().polling = false;
        result
    }

    pub(crate) fn yielding(&self) {
        self.state.lock().yielded = true;
    }

    /// Lets other tasks, the deadline and the interrupt have a turn. Epochs stop a guest only at its
    /// own loops and functions, which it could leave out between costly host calls. So a host call
    /// that takes a large argument must wait, or allocate in the guest, or call this.
    pub(crate) async fn give_way(&self) {
        self.yielding();
        tokio::task::yield_now().await;
    }

    /// Whether a create, update or delete has sent anything that may have changed the world.
    pub(crate) fn has_written(&self) -> bool {
        self.state.lock().writes > 0
    }

    /// Takes back a [`wait_for_write`](Self::wait_for_write) that turned out to have changed nothing.
    pub(crate) fn wrote_nothing(&self) {
        self.state.lock().writes -= usize::from(self.is_write);
    }

    /// Ends this operation alone, from inside one of its host calls.
    pub(crate) async fn cut<T>(&self) -> T {
        self.is_cut.store(true, Ordering::Relaxed);
        std::future::pending().await
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.is_cut.load(Ordering::Relaxed)
    }

    pub(crate) fn deserves_grace(&self) -> bool {
        let state = self.state.lock();
        state.yielded || state.waits.values().any(|wait| wait.on_the_wire)
    }

    /// What the operation is doing, as sentences for an error.
    pub(crate) fn doing(&self) -> String {
        let state = self.state.lock();
        let now = state.waiting_for().map_or("It was computing.".into(), |what| format!("It was waiting for {what}."));
        let last_error = state.last_error.as_ref().map(|failure| format!("The last failure: {failure}"));
        let progress = state.progress.as_ref().map(|line| format!("The provider's last word: {line}"));
        [Some(now), last_error, progress].into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}
