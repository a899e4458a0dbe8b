//! The data that the rounds of a pass share: which instances are claimed, and the status of each instance.
//!
//! A *claim* is one round's exclusive right to plan and change an instance. [`crate::instance_state`] has the rules.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::time::Duration;

use bulkhead_model::{Diagnostic, InstanceAddr, Value, codes};
use bulkhead_state::State;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::digest::digest;
use crate::file_reads::{FileRead, FileReads, Stability};
use crate::history::History;
use crate::instance_state::{ClaimDecision, ClaimOutcome, RoundKind, RoundNumber, Slot};
use crate::{Condition, ControllerEvent, ControllerOptions, PassSummary, Report, ResourceStatus};

type Listener = dyn Fn(ControllerEvent<'_>) + Send + Sync;

/// The most diagnostics that a pass remembers. A limit is needed because a server can word each error differently.
const MAX_REMEMBERED_DIAGNOSTICS: usize = 1000;

/// The claims and the report of one project, which any thread can use.
pub(crate) struct ClaimTable {
    pub(crate) options: ControllerOptions,
    listener: Box<Listener>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    report: Report,
    /// The instances that this pass has reached.
    slots: HashMap<InstanceAddr, Slot>,
    /// The number of the round that began last.
    latest_round: RoundNumber,
    /// The text of this pass's diagnostics, which is kept so that the listener gets each only once.
    diagnostics_of_this_pass: HashSet<String>,
    /// The text of the previous pass's diagnostics, which the listener does not get again either.
    diagnostics_of_previous_pass: HashSet<String>,
    /// The errors of this pass that belong to no instance.
    project_errors: Vec<String>,
    file_reads: FileReads,
    /// Whether this pass has found a change in a file that an expression reads.
    has_seen_changed_file: bool,
    /// The earliest time at which a change that this pass has postponed can be made.
    requeue_at: Option<Instant>,
}

/// What a round has found out about an instance.
pub(crate) enum StatusUpdate<'a> {
    /// The object matches the configuration.
    InSync,
    /// The instance is in neither the configuration nor the state.
    Removed,
    /// The instance needs `action`, and is in `condition` until that is done.
    NeedsChange { action: &'static str, condition: Condition, reason: Option<String> },
    /// Planning or applying the instance gave these errors.
    Failed(&'a [Diagnostic]),
    /// The instance depends on another that is not in sync.
    Waiting,
}

impl ClaimTable {
    pub(crate) fn new(options: ControllerOptions, listener: Box<Listener>) -> Self {
        Self { options, listener, inner: Mutex::default() }
    }

    /// Sends an event to the controller's listener.
    pub(crate) fn emit(&self, event: ControllerEvent<'_>) {
        (self.listener)(event);
    }

    pub(crate) fn with_report<T>(&self, read: impl FnOnce(&Report) -> T) -> T {
        read(&self.inner.lock().report)
    }

    /// Replaces the report with the `stored` report from the backend, if `stored` describes a pass which this replica
    /// does not know. Returns that pass.
    pub(crate) fn adopt_report(&self, stored: Report) -> Option<PassSummary> {
        let mut inner = self.inner.lock();
        let stored_pass = stored.last_pass.clone()?;
        if let Some(known_pass) = &inner.report.last_pass {
            // The stored report is older than ours if this replica could not save its last one.
            let is_outdated = known_pass.replica == self.options.replica && stored_pass.ended <= known_pass.ended;
            if stored_pass == *known_pass || is_outdated {
                return None;
            }
        }
        inner.report = stored;
        Some(stored_pass)
    }

    /// Starts a pass on the state with this `serial`, and returns the time.
    ///
    /// A new configuration, or somebody else's change to the state, may be what a failing resource was waiting for.
    /// So either of them ends every backoff.
    pub(crate) fn begin_pass(&self, serial: u64, has_new_configuration: bool) -> Timestamp {
        let mut inner = self.inner.lock();
        let has_new_state = inner.report.last_pass.as_ref().is_some_and(|pass| pass.serial != serial);
        if has_new_configuration || has_new_state {
            for status in inner.report.resources.values_mut() {
                status.next_try = None;
                status.missing_id_digests.clear();
                status.history.forget_repairs();
                if has_new_configuration {
                    status.history.record_configuration_change();
                }
            }
        }
        inner.has_seen_changed_file = false;
        inner.requeue_at = None;
        inner.slots.clear();
        inner.project_errors.clear();
        drop(inner);

        self.emit(ControllerEvent::PassBegan);
        Timestamp::now()
    }

    /// Completes the report, and returns it in the form that the backend stores.
    pub(crate) fn end_pass(&self, state: &State, started: Timestamp) -> Vec<u8> {
        let mut inner = self.inner.lock();
        inner.file_reads.end_pass(Instant::now());
        inner.diagnostics_of_previous_pass = mem::take(&mut inner.diagnostics_of_this_pass);
        inner.report.errors = mem::take(&mut inner.project_errors);
        let reached = mem::take(&mut inner.slots);
        let ended = Timestamp::now();

        // The report lists the instances that this pass reached. Any other instance in the state is waiting.
        let report = &mut inner.report;
        let mut previous = mem::take(&mut report.resources);
        report.resources = previous.extract_if(.., |addr, _| reached.contains_key(addr)).collect();
        let unsettled = state.unsettled().map(|(addr, ..)| addr);
        for addr in state.addresses().chain(unsettled) {
            if !reached.contains_key(&addr) {
                let status = previous.remove(&addr).unwrap_or_default();
                report.resources.insert(addr, ResourceStatus { condition: Condition::Waiting, action: None, ..status });
            }
        }

        let replica = self.options.replica.clone();
        report.last_pass = Some(PassSummary { replica, started, ended, serial: state.serial() });
        self.emit(ControllerEvent::PassEnded { report, elapsed: ended.duration_since(started).unsigned_abs() });
        report.encode()
    }

    /// Records why a pass could not begin, or could not finish.
    pub(crate) fn record_failed_pass(&self, causes: &[Diagnostic]) {
        if let Some(lock_error) = causes.iter().find(|cause| cause.code == Some(codes::LOCKED)) {
            self.emit(ControllerEvent::Locked(lock_error));
            return;
        }
        if causes.iter().all(Diagnostic::is_interrupt) {
            return;
        }
        for cause in causes {
            if !cause.is_interrupt() {
                self.report_diagnostic(cause);
            }
        }
        let mut inner = self.inner.lock();
        inner.report.errors = mem::take(&mut inner.project_errors);
        self.emit(ControllerEvent::PassFailed);
    }

    /// Reports a warning, or an error that belongs to no instance. The listener does not get a diagnostic that came
    /// up earlier in this pass or in the previous one.
    pub(crate) fn report_diagnostic(&self, diagnostic: &Diagnostic) {
        // The text quotes no source line, which could hold a secret.
        let text = diagnostic.to_string();
        let mut inner = self.inner.lock();
        let errors = &mut inner.project_errors;
        if diagnostic.is_error() && errors.len() < MAX_REMEMBERED_DIAGNOSTICS && !errors.contains(&text) {
            errors.push(text.clone());
        }
        let is_repeated =
            inner.diagnostics_of_this_pass.contains(&text) || inner.diagnostics_of_previous_pass.contains(&text);
        if !is_repeated {
            self.emit(ControllerEvent::Diagnostic(diagnostic));
        }
        if inner.diagnostics_of_this_pass.len() < MAX_REMEMBERED_DIAGNOSTICS {
            inner.diagnostics_of_this_pass.insert(text);
        }
    }

    /// Returns the number of a new round. The round must take its copy of the state after this call.
    pub(crate) fn next_round(&self) -> RoundNumber {
        let mut inner = self.inner.lock();
        inner.latest_round = inner.latest_round.next();
        inner.latest_round
    }

    /// Claims an instance for a round, if possible. No round gets an instance that is backing off after a failure.
    pub(crate) fn try_claim(
        &self,
        addr: &InstanceAddr,
        round: RoundNumber,
        kind: RoundKind,
        must_wait: bool,
    ) -> ClaimDecision {
        let mut inner = self.inner.lock();
        let Inner { report, slots, .. } = &mut *inner;
        let slot = slots.entry(addr.clone()).or_default();
        if let Some(status) = report.resources.get(addr)
            && status.is_backing_off(self.options.interval, Timestamp::now())
        {
            return ClaimDecision::Unavailable(None);
        }
        let decision = slot.try_claim(round, kind, must_wait);
        if decision == ClaimDecision::MustWait {
            let status = report.status_mut(addr);
            status.condition = Condition::Waiting;
            status.action = None;
            status.reason = None;
        }
        decision
    }

    /// Ends the claim of a round of this `kind`. The round must have put its results for the instance in the state.
    pub(crate) fn release(&self, addr: &InstanceAddr, kind: RoundKind, outcome: ClaimOutcome, value: Option<Value>) {
        let mut inner = self.inner.lock();
        let Inner { report, slots, latest_round, .. } = &mut *inner;
        if outcome == ClaimOutcome::Deferred && !report.resources.contains_key(addr) {
            report.status_mut(addr).condition = Condition::Working;
        }
        slots.entry(addr.clone()).or_default().release(kind, outcome, value, *latest_round);
    }

    /// Lets `update` read and change the history of an instance.
    pub(crate) fn with_history<T>(&self, addr: &InstanceAddr, update: impl FnOnce(&mut History) -> T) -> T {
        let mut inner = self.inner.lock();
        update(&mut inner.report.status_mut(addr).history)
    }

    /// Records what an expression has read from a file. If the file may still be changing, returns how long to wait.
    pub(crate) fn record_file_read(&self, read: FileRead) -> Option<Duration> {
        let mut inner = self.inner.lock();
        let Stability::Changing { retry_after, is_new_change } = inner.file_reads.record(read, Instant::now()) else {
            return None;
        };
        if is_new_change && !inner.has_seen_changed_file {
            inner.has_seen_changed_file = true;
            for status in inner.report.resources.values_mut() {
                status.history.record_input_file_change();
            }
        }
        Some(retry_after)
    }

    /// Asks for the next pass to begin after `wait` at the latest.
    pub(crate) fn requeue_after(&self, wait: Duration) {
        let time = Instant::now() + wait;
        let mut inner = self.inner.lock();
        if inner.requeue_at.is_none_or(|requested| time < requested) {
            inner.requeue_at = Some(time);
        }
    }

    /// Returns the earliest time that this pass has asked for with [`Self::requeue_after`].
    pub(crate) fn requeue_at(&self) -> Option<Instant> {
        self.inner.lock().requeue_at
    }

    /// Records that the object with this `id` was not found. Returns how many different objects of the instance have
    /// been missing in a row.
    pub(crate) fn record_missing(&self, addr: &InstanceAddr, id: &str) -> usize {
        let id_digest = digest(&id);
        let mut inner = self.inner.lock();
        let missing = &mut inner.report.status_mut(addr).missing_id_digests;
        if !missing.contains(&id_digest) {
            missing.push(id_digest);
        }
        missing.len()
    }

    /// Records that the object of an instance was found.
    pub(crate) fn clear_missing(&self, addr: &InstanceAddr) {
        if let Some(status) = self.inner.lock().report.resources.get_mut(addr) {
            status.missing_id_digests.clear();
        }
    }

    /// Updates the status of an instance in the report, and returns its previous condition.
    pub(crate) fn update_status(&self, addr: &InstanceAddr, update: StatusUpdate<'_>) -> Condition {
        let mut inner = self.inner.lock();
        let previous = inner.report.resources.remove(addr).unwrap_or_default();
        let mut status = ResourceStatus { action: None, reason: None, next_try: None, ..previous.clone() };
        let needs_event = match update {
            StatusUpdate::Removed => return previous.condition,
            StatusUpdate::InSync => {
                status.condition = Condition::InSync;
                status.failures = 0;
                status.history.record_in_sync();
                previous.failures > 0 || matches!(previous.condition, Condition::Differs | Condition::HeldBack)
            }
            StatusUpdate::NeedsChange { action, condition, reason } => {
                status.condition = condition;
                status.action = Some(action.into());
                status.reason = reason;
                if condition != Condition::Working {
                    status.failures = 0;
                }
                condition != Condition::Working && status != previous
            }
            StatusUpdate::Failed(errors) => {
                if previous.condition == Condition::Working {
                    status.action = previous.action;
                }
                status.record_failure(errors, self.options.interval, Timestamp::now());
                true
            }
            StatusUpdate::Waiting => {
                status.condition = Condition::Waiting;
                false
            }
        };
        if needs_event {
            self.emit(ControllerEvent::StatusChanged { addr, status: &status });
        }
        inner.report.resources.insert(addr.clone(), status);
        previous.condition
    }
}
