//! What each running operation is doing, for progress lines, deadline errors and interrupts.
//!
//! Every host call that may take a while runs through [`Activity::wait`] or one of its variants. So the sandbox always
//! knows what an operation is waiting for, and whether it may have changed anything.

mod deadline;
mod registry;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bulkhead_model::{Str, codes};
use bulkhead_provider::{Call, Journal, Running};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::deadline::QueueTime;
pub(crate) use self::registry::{ActivityRegistry, RegisteredActivity};
use crate::error::HostError;
use crate::operation_kind::OperationKind;

/// The live status of one running operation, which its host calls update and its supervisor reads.
pub(crate) struct Activity {
    id: u64,
    time_limit: Duration,
    subject: Str,
    kind: OperationKind,
    /// Whether the operation is a create, an update or a delete, or the rehearsal of a create.
    is_write: bool,
    journal: Option<Arc<dyn Journal>>,
    /// The lock that lets only one call reach the journal at a time, since the journal may allow a change because of
    /// an earlier call. For the same reason, a `before_change` call whose caller was dropped stays in here, and the
    /// next caller finishes it.
    journal_lock: tokio::sync::Mutex<Option<BoxFuture<'static, Result<(), String>>>>,
    started: Instant,
    is_cancelled: AtomicBool,
    /// This token is cancelled when a Go provider's write has to end soon.
    stop_request: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The host calls that are waiting, in the order in which they began. Only `wasi:http` and Go allow several.
    waits: BTreeMap<u64, Wait>,
    /// The provider's latest progress line.
    progress: Option<String>,
    /// The host's own line, which is shown while the provider has none.
    advice: Option<&'static str>,
    /// The latest failure that the host is retrying.
    last_error: Option<String>,
    /// Whether the guest is pending only to let other tasks run, or has not been polled yet.
    has_yielded: bool,
    /// Whether the guest is being polled at this moment.
    is_being_polled: bool,
    /// The number of host calls that may have changed something.
    write_count: usize,
    queue_time: QueueTime,
}

/// One host call that is waiting.
struct Wait {
    /// The text that completes "waiting for".
    description: String,
    /// Whether the call is a write in flight, which may finish after an interrupt.
    is_write: bool,
}

impl State {
    /// Returns what the operation is waiting for, or `None` if it is computing.
    fn waiting_for(&self) -> Option<String> {
        if let Some(latest) = self.waits.values().next_back() {
            return Some(latest.description.clone());
        }
        if self.has_yielded || self.is_being_polled {
            return None;
        }
        // WASI's clocks are the only thing that a guest can wait for without a `Wait` being recorded.
        Some("its own sleep to end".into())
    }
}

/// Keeps one [`Wait`] recorded until it is dropped.
struct WaitGuard<'a> {
    activity: &'a Activity,
    key: u64,
}

impl<'a> WaitGuard<'a> {
    fn begin(activity: &'a Activity, wait: Wait) -> Self {
        let mut state = activity.state.lock();
        if wait.is_write {
            state.write_count += 1;
        }
        let key = state.waits.keys().next_back().map_or(0, |last| last + 1);
        state.waits.insert(key, wait);
        Self { activity, key }
    }
}

impl Drop for WaitGuard<'_> {
    fn drop(&mut self) {
        self.activity.state.lock().waits.remove(&self.key);
    }
}

impl Activity {
    fn new(id: u64, call: &Call, kind: OperationKind, is_write: bool, time_limit: Duration) -> Self {
        Self {
            id,
            time_limit,
            subject: call.subject.clone(),
            kind,
            is_write,
            journal: call.journal.clone(),
            journal_lock: tokio::sync::Mutex::new(None),
            started: Instant::now(),
            is_cancelled: AtomicBool::new(false),
            stop_request: CancellationToken::new(),
            state: Mutex::new(State { has_yielded: true, ..State::default() }),
        }
    }

    /// Returns the number that identifies the operation within its sandbox.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    fn snapshot(&self) -> Running {
        let state = self.state.lock();
        let mut running = Running::new(self.subject.to_string(), self.kind.as_str(), self.started.elapsed());
        running.waiting_for = state.waiting_for();
        running.progress = state.progress.clone().or_else(|| state.advice.map(str::to_owned));
        running
    }

    /// Runs a host call that may take a while. The `description` completes "waiting for", and must hold no secret.
    pub(crate) async fn wait<T>(&self, description: String, work: impl Future<Output = T>) -> T {
        self.record_wait(Wait { description, is_write: false }, work).await
    }

    /// Runs a host call that may change something, or may bring the answer to a change, as [`wait`](Self::wait) does.
    /// In a create, update or delete, the call may finish after an interrupt.
    pub(crate) async fn wait_for_write<T>(&self, description: String, work: impl Future<Output = T>) -> T {
        self.record_wait(Wait { description, is_write: self.is_write }, work).await
    }

    async fn record_wait<T>(&self, wait: Wait, work: impl Future<Output = T>) -> T {
        let span = tracing::debug_span!("host", waiting_for = wait.description);
        let _waiting = WaitGuard::begin(self, wait);
        work.instrument(span).await
    }

    /// Returns whether a create, update or delete has sent anything that may have made a change.
    pub(crate) fn has_written(&self) -> bool {
        self.state.lock().write_count > 0
    }

    /// Stops counting a [`wait_for_write`](Self::wait_for_write) that turned out to have changed nothing.
    pub(crate) fn retract_write(&self) {
        if self.is_write {
            self.state.lock().write_count -= 1;
        }
    }

    /// Asks the journal whether a request or a file write that may change something can go ahead.
    pub(crate) async fn authorize_change(&self) -> Result<(), HostError> {
        if !self.is_write {
            return Ok(());
        }
        let Some(journal) = self.journal.clone() else { return Ok(()) };
        let ask_journal = async {
            let mut pending_call = self.journal_lock.lock().await;
            let call = pending_call.get_or_insert_with(|| Box::pin(async move { journal.before_change().await }));
            let result = call.await;
            *pending_call = None;
            result
        };
        let result = self.wait("the journal".into(), ask_journal).await;
        result.map_err(|cause| HostError::new(codes::JOURNAL, format!("nothing more can be changed: {cause}")))
    }

    /// Runs a `call` to the journal. No change is authorized until it has finished.
    pub(crate) async fn with_journal_lock<T>(&self, call: impl Future<Output = T>) -> T {
        let _guard = self.journal_lock.lock().await;
        call.await
    }

    pub(crate) fn set_progress(&self, line: String) {
        self.state.lock().progress = Some(line);
    }

    pub(crate) fn set_advice(&self, advice: Option<&'static str>) {
        self.state.lock().advice = advice;
    }

    /// Records a failure that the host is about to retry, so that it can be reported if the deadline comes first.
    pub(crate) fn set_last_error(&self, failure: Option<String>) {
        self.state.lock().last_error = failure;
    }

    /// Calls `poll` to poll the guest, and tracks whether the guest then waits for something or has only yielded.
    pub(crate) fn track_poll<T>(&self, poll: impl FnOnce() -> T) -> T {
        {
            let mut state = self.state.lock();
            state.has_yielded = false;
            state.is_being_polled = true;
        }
        let result = poll();
        self.state.lock().is_being_polled = false;
        result
    }

    /// Records that the guest is about to yield, and is not waiting for anything.
    pub(crate) fn record_yield(&self) {
        self.state.lock().has_yielded = true;
    }

    /// Lets other tasks, the deadline and the interrupt have a turn.
    ///
    /// Epochs stop a guest only at its own loops and functions, which it could leave out between costly host calls.
    /// So a host call that takes a large argument must wait, or allocate in the guest, or call this.
    pub(crate) async fn yield_now(&self) {
        self.record_yield();
        tokio::task::yield_now().await;
    }

    /// Ends this operation alone, from inside one of its host calls. The returned future never completes.
    pub(crate) async fn cancel<T>(&self) -> T {
        self.is_cancelled.store(true, Ordering::Relaxed);
        std::future::pending().await
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    /// Asks a Go provider to return what it knows of its object. From then on, nothing new is sent for it.
    pub(crate) fn request_stop(&self) {
        self.stop_request.cancel();
    }

    pub(crate) fn stop_request(&self) -> &CancellationToken {
        &self.stop_request
    }

    /// Returns whether a request that may change something has not been answered yet.
    pub(crate) fn has_write_in_flight(&self) -> bool {
        self.state.lock().waits.values().any(|wait| wait.is_write)
    }

    /// Returns whether the guest is computing or has a write in flight. After an interrupt, any other wait ends it.
    pub(crate) fn may_continue_after_interrupt(&self) -> bool {
        let has_yielded = self.state.lock().has_yielded;
        has_yielded || self.has_write_in_flight()
    }

    /// Describes what the operation is doing, as sentences for the detail of an error.
    pub(crate) fn describe(&self) -> String {
        let state = self.state.lock();
        let mut lines = Vec::new();
        match state.waiting_for() {
            Some(description) => lines.push(format!("It was waiting for {description}.")),
            None => lines.push("It was computing.".to_owned()),
        }
        if let Some(failure) = &state.last_error {
            lines.push(format!("The last failure: {failure}"));
        }
        if let Some(line) = &state.progress {
            lines.push(format!("The provider's last progress message: {line}"));
        }
        lines.join("\n")
    }
}
