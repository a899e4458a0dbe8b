//! Records the host calls of one operation, and injects a fault into one of them.
//!
//! The sandbox shows every host call to [`FaultInjector::intercept`] twice: before it is carried out, and after.
//! Because it sees every call, `intercept` also handles the user's first interrupt: it ends each operation at a moment
//! when that is safe.

use std::collections::HashMap;
use std::path::PathBuf;

use bulkhead_model::{Diagnostic, InstanceAddr};
use bulkhead_sandbox::{HostCall, Interrupt, Verdict};
use parking_lot::Mutex;

use super::fault::{CHECKPOINT, Fault, InjectedFault, RecordedCall, Timing};
use super::snapshot::Snapshot;

/// The number of an operation's host calls that get faults. Any further calls are most likely iterations of one loop.
const MAX_CALLS_WITH_FAULTS: usize = 64;

/// Decides what happens to each host call of every provider in the check's sandbox.
pub(super) struct FaultInjector {
    /// The user's interrupt. The sandbox has a separate interrupt, so that it can still run the cleanup after the
    /// user's interrupt is set.
    user_interrupt: Interrupt,
    state: Mutex<InjectorState>,
}

#[derive(Default)]
struct InjectorState {
    /// The operation that is being watched, if any, and what it has done so far.
    watched: Option<(Watch, Recording)>,
    /// How far each create of the current run has come, by the address of its instance.
    creates: HashMap<String, CreateProgress>,
    /// Whether operations go on after the user's first interrupt, as those of the cleanup must.
    ignores_interrupt: bool,
}

/// How far a create has come, and so what would be left if it ended.
#[derive(Clone, Copy, Default, PartialEq)]
enum CreateProgress {
    /// The create has changed nothing yet.
    #[default]
    NothingChanged,
    /// The create may have made an object, but no checkpoint says yet that it exists.
    AtRisk,
    /// A checkpoint has recorded that the object exists.
    Recorded,
}

/// Which operation to watch, and what to do to it.
pub(super) struct Watch {
    /// The address of the instance.
    subject: String,
    operation: &'static str,
    fault: Option<Fault>,
    /// Whether the fault is left out if it would come while a create is at risk.
    skips_fault_at_risk: bool,
    /// The files to take snapshots of during a create. No snapshots are taken if this is empty.
    state_files: Vec<PathBuf>,
}

/// What a watched operation did.
#[derive(Default)]
pub(super) struct Recording {
    pub(super) calls: Vec<RecordedCall>,
    /// The fault that was injected, unless there was none or the operation never came to its call.
    pub(super) injected: Option<InjectedFault>,
    /// The state that a crash would have left at the last moment before a checkpoint recorded the object.
    pub(super) state_before_checkpoint: Option<Result<Snapshot, Diagnostic>>,
    /// The state that a crash would have left just after that checkpoint.
    pub(super) state_after_checkpoint: Option<Result<Snapshot, Diagnostic>>,
}

impl Watch {
    /// Watches `operation`, such as "create", on the instance `addr`, and injects no fault.
    pub(super) fn new(addr: &InstanceAddr, operation: &'static str) -> Self {
        Self { subject: addr.to_string(), operation, fault: None, skips_fault_at_risk: false, state_files: Vec::new() }
    }

    pub(super) fn with_fault(self, fault: Option<Fault>) -> Self {
        Self { fault, ..self }
    }

    /// Sets whether to leave the fault out where it could lose an object for good.
    pub(super) fn skipping_fault_at_risk(self, skips_fault_at_risk: bool) -> Self {
        Self { skips_fault_at_risk, ..self }
    }

    /// Takes the [`Recording`]'s snapshots of the state that is in `state_files`.
    pub(super) fn with_snapshots_of(self, state_files: Vec<PathBuf>) -> Self {
        Self { state_files, ..self }
    }
}

impl FaultInjector {
    pub(super) fn new(user_interrupt: Interrupt) -> Self {
        Self { user_interrupt, state: Mutex::default() }
    }

    /// Prepares for a new plan and its apply. Fails if the user has interrupted, so that the plan does not start.
    pub(super) fn begin_run(&self) -> Result<(), Diagnostic> {
        let mut state = self.state.lock();
        state.creates.clear();
        if self.is_stopping(&state) { Err(Diagnostic::interrupted()) } else { Ok(()) }
    }

    /// Runs `work`, and lets its operations go on even after the user's first interrupt.
    pub(super) async fn despite_interrupt(&self, work: impl Future<Output = ()>) {
        self.state.lock().ignores_interrupt = true;
        work.await;
        self.state.lock().ignores_interrupt = false;
    }

    fn is_stopping(&self, state: &InjectorState) -> bool {
        self.user_interrupt.is_stopped() && !state.ignores_interrupt
    }

    /// Runs `work` under `watch`, and returns its result with a recording of the watched operation.
    pub(super) async fn record<T>(&self, watch: Watch, work: impl Future<Output = T>) -> (T, Recording) {
        self.state.lock().watched = Some((watch, Recording::default()));
        let result = work.await;
        let watched = self.state.lock().watched.take();
        let recording = watched.map(|(_, recording)| recording).unwrap_or_default();
        (result, recording)
    }

    /// Decides what happens to a host call, which has been carried out if it has an answer.
    pub(super) fn intercept(&self, call: &HostCall<'_>) -> Verdict {
        if call.function.starts_with("cache.") || call.function == "operation.reveal" {
            return Verdict::Proceed;
        }
        let mut state = self.state.lock();
        let progress = if call.operation == "create" {
            let progress = state.creates.entry(call.subject.to_owned()).or_default();
            *progress = progress.after(call);
            *progress
        } else {
            CreateProgress::NothingChanged
        };
        if self.is_stopping(&state) {
            // A create that is at risk must reach its checkpoint, or the cleanup could not delete its object.
            let may_end = call.answer.is_none() && call.function != CHECKPOINT && progress != CreateProgress::AtRisk;
            return if may_end { Verdict::Interrupt } else { Verdict::Proceed };
        }
        match &mut state.watched {
            Some((watch, recording)) if watch.subject == call.subject && watch.operation == call.operation => {
                recording.observe(watch, call, progress)
            }
            _ => Verdict::Proceed,
        }
    }
}

impl CreateProgress {
    /// Returns how far a create has come once it has made `call`.
    fn after(self, call: &HostCall<'_>) -> Self {
        // An `intended` checkpoint only says that the object is about to be created.
        if call.function == CHECKPOINT && call.target != "intended" {
            return Self::Recorded;
        }
        if self == Self::NothingChanged && call.is_change && call.answer.is_some() {
            return Self::AtRisk;
        }
        self
    }
}

impl Recording {
    /// Records a host call of the watched operation, and injects the fault of `watch` if this is its moment.
    fn observe(&mut self, watch: &Watch, call: &HostCall<'_>, progress: CreateProgress) -> Verdict {
        let timing = if call.answer.is_some() { Timing::After } else { Timing::Before };
        let is_at_risk = progress == CreateProgress::AtRisk;
        let index = self.add_call(RecordedCall {
            function: call.function,
            target: call.target.to_owned(),
            is_change: call.is_change,
            is_at_risk,
            is_finished: timing == Timing::After,
        });
        if timing == Timing::After && !watch.state_files.is_empty() {
            self.take_snapshot(&watch.state_files, progress);
        }

        let Some(fault) = watch.fault else { return Verdict::Proceed };
        let is_due = fault.call_index == index && fault.timing == timing;
        if !is_due || (is_at_risk && watch.skips_fault_at_risk) {
            return Verdict::Proceed;
        }
        self.calls[index].is_finished = true;
        self.injected = Some(InjectedFault { fault, call: self.calls[index].clone() });
        fault.verdict
    }

    /// Adds a call that is starting, or updates the entry of a call that has finished. Returns its index.
    fn add_call(&mut self, call: RecordedCall) -> usize {
        // Through `wasi:http`, several requests can be under way at once, so the entry need not be the last.
        let is_its_start = |earlier: &RecordedCall| {
            !earlier.is_finished && earlier.function == call.function && earlier.target == call.target
        };
        if call.is_finished
            && let Some(index) = self.calls.iter().position(is_its_start)
        {
            self.calls[index] = call;
            return index;
        }
        self.calls.push(call);
        self.calls.len() - 1
    }

    /// Keeps the last state in which the create was at risk, and the first in which its object was recorded.
    fn take_snapshot(&mut self, state_files: &[PathBuf], progress: CreateProgress) {
        match progress {
            CreateProgress::AtRisk => self.state_before_checkpoint = Some(Snapshot::read(state_files)),
            CreateProgress::Recorded if self.state_after_checkpoint.is_none() => {
                self.state_after_checkpoint = Some(Snapshot::read(state_files));
            }
            CreateProgress::Recorded | CreateProgress::NothingChanged => {}
        }
    }

    /// Returns every fault that can be injected into an operation that makes the recorded calls.
    pub(super) fn possible_faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (call_index, call) in self.calls.iter().take(MAX_CALLS_WITH_FAULTS).enumerate() {
            for &(verdict, timing) in call.possible_faults() {
                faults.push(Fault { call_index, verdict, timing });
            }
        }
        faults
    }

    /// Returns the index of the call after which a create's object must exist: its last change while it was at risk.
    pub(super) fn creating_call_index(&self) -> Option<usize> {
        self.calls.iter().rposition(|call| call.is_at_risk && call.is_change)
    }
}
