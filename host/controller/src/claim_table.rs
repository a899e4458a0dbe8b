//! What the rounds of a pass share: which of them has which instance, and the status of each instance.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::time::Duration;

use bulkhead_model::{Diagnostic, InstanceAddr, Value, codes};
use bulkhead_state::State;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::evidence::{Evidence, digest};
use crate::inputs::{Inputs, Reading, Stability};
use crate::instance_state::{Decision, InstanceState, RoundKind, RoundNumber, Slot};
use crate::report::describe;
use crate::{Condition, ControllerEvent, ControllerOptions, Pass, Report, ResourceStatus};

type Listener = dyn Fn(ControllerEvent<'_>) + Send + Sync;

/// Remarks that are remembered so as not to be repeated. A server can word each error anew.
const MAX_REMARKS: usize = 1000;

pub(crate) struct ClaimTable {
    pub(crate) options: ControllerOptions,
    listener: Box<Listener>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    report: Report,
    /// The instances that this pass has come to.
    slots: HashMap<InstanceAddr, Slot>,
    /// The number of the round that began last.
    latest: RoundNumber,
    /// The remarks of this pass, and of the one before.
    remarks: [HashSet<String>; 2],
    /// The errors among those of this pass.
    errors: Vec<String>,
    inputs: Inputs,
    /// Whether this pass has found any of those changed.
    has_new_input: bool,
    /// When something that this pass has put off can go ahead.
    wake_at: Option<Instant>,
}

/// What has come of an instance, for now.
pub(crate) enum Verdict<'a> {
    InSync,
    /// It is in neither the configuration nor the state.
    Gone,
    /// It needs this action, and is in this condition meanwhile.
    Needs(&'static str, Condition, Option<String>),
    Failed(&'a [Diagnostic]),
    Waiting,
}

impl ClaimTable {
    pub(crate) fn new(options: ControllerOptions, listener: Box<Listener>) -> Self {
        Self { options, listener, inner: Mutex::default() }
    }

    pub(crate) fn tell(&self, event: ControllerEvent<'_>) {
        (self.listener)(event);
    }

    pub(crate) fn with_report<T>(&self, look: impl FnOnce(&Report) -> T) -> T {
        look(&self.inner.lock().report)
    }

    /// Takes over a stored report, and returns its pass, if that is not the one that is known.
    pub(crate) fn adopt(&self, stored: Report) -> Option<Pass> {
        let report = &mut self.inner.lock().report;
        let known = report.last_pass.as_ref();
        // Our own last report may have failed to replace this one.
        let is_outdated = |pass: &Pass| known.is_some_and(|it| it.by == self.options.replica && pass.ended <= it.ended);
        let pass = stored.last_pass.clone().filter(|pass| Some(pass) != known && !is_outdated(pass))?;
        *report = stored;
        Some(pass)
    }

    /// Ends every backoff if `is_revised`, or if the state, which has this `serial`, is not as the last pass left it.
    pub(crate) fn begin_pass(&self, serial: u64, is_revised: bool) -> Timestamp {
        {
            let Inner { report, slots, errors, has_new_input, wake_at, .. } = &mut *self.inner.lock();
            if is_revised || report.last_pass.as_ref().is_some_and(|pass| pass.serial != serial) {
                for status in report.resources.values_mut() {
                    status.next_try = None;
                    status.lost.clear();
                    status.evidence.forget_repairs();
                    if is_revised {
                        status.evidence.files_changed();
                    }
                }
            }
            *has_new_input = false;
            *wake_at = None;
            slots.clear();
            errors.clear();
        }
        self.tell(ControllerEvent::PassBegan);
        Timestamp::now()
    }

    /// Completes the report, and returns it in the form that is stored.
    pub(crate) fn end_pass(&self, state: &State, started: Timestamp) -> Vec<u8> {
        let Inner { report, slots, remarks, errors, inputs, .. } = &mut *self.inner.lock();
        inputs.end_pass(Instant::now());
        let reached: HashSet<String> = mem::take(slots).keys().map(ToString::to_string).collect();
        let ended = Timestamp::now();
        let mut earlier = mem::take(&mut report.resources);
        report.resources = earlier.extract_if(.., |addr, _| reached.contains(addr)).collect();
        let stored = state.addresses().chain(state.unsettled().map(|(addr, ..)| addr)).map(|addr| addr.to_string());
        for addr in stored.filter(|addr| !reached.contains(addr)) {
            let status = earlier.remove(&addr).unwrap_or_default();
            report.resources.insert(addr, ResourceStatus { condition: Condition::Waiting, action: None, ..status });
        }
        report.errors = mem::take(errors);
        report.last_pass = Some(Pass { by: self.options.replica.clone(), started, ended, serial: state.serial() });
        remarks[1] = mem::take(&mut remarks[0]);
        self.tell(ControllerEvent::PassEnded { report, elapsed: ended.duration_since(started).unsigned_abs() });
        report.encode()
    }

    /// Notes why a pass could not be made, or not to its end.
    pub(crate) fn note_failed_pass(&self, causes: &[Diagnostic]) {
        if let Some(refusal) = causes.iter().find(|cause| cause.code == Some(codes::LOCKED)) {
            return self.tell(ControllerEvent::Locked(refusal));
        }
        let causes: Vec<_> = causes.iter().filter(|cause| !cause.is_interrupt()).collect();
        if causes.is_empty() {
            return;
        }
        causes.iter().for_each(|cause| self.remark(cause));
        let Inner { report, errors, .. } = &mut *self.inner.lock();
        report.errors = mem::take(errors);
        self.tell(ControllerEvent::PassFailed);
    }

    /// Passes on a warning, or an error that is not one resource's, unless that has been said lately.
    pub(crate) fn remark(&self, diagnostic: &Diagnostic) {
        let (text, Inner { remarks, errors, .. }) = (describe(diagnostic, true), &mut *self.inner.lock());
        if diagnostic.is_error() && errors.len() < MAX_REMARKS && !errors.contains(&text) {
            errors.push(text.clone());
        }
        if !remarks.iter().any(|said| said.contains(&text)) {
            self.tell(ControllerEvent::Diagnostic(diagnostic));
        }
        remarks[0].extend((remarks[0].len() < MAX_REMARKS).then_some(text));
    }

    /// The number of a new round, which must take its copy of the state after this.
    pub(crate) fn next_round(&self) -> RoundNumber {
        let mut inner = self.inner.lock();
        inner.latest = inner.latest.next();
        inner.latest
    }

    /// Decides whether a round gets an instance. None gets one that is backing off after a failure.
    pub(crate) fn admit(&self, round: RoundNumber, kind: RoundKind, addr: &InstanceAddr, must_wait: bool) -> Decision {
        let name = addr.to_string();
        let Inner { report, slots, .. } = &mut *self.inner.lock();
        let slot = slots.entry(addr.clone()).or_default();
        if let Some(status) = report.resources.get(&name)
            && status.is_backing_off(self.options.interval, Timestamp::now())
        {
            return Decision::NotYours(None);
        }
        let decision = slot.admit(round, kind, must_wait);
        if decision == Decision::Waits {
            let status = report.resources.entry(name).or_default();
            status.condition = Condition::Waiting;
            status.action = None;
            status.reason = None;
        }
        decision
    }

    /// Gives up a claim. All that its round has to put in the state must be there.
    pub(crate) fn release(&self, addr: &InstanceAddr, state: InstanceState, value: Option<Value>) {
        let Inner { report, slots, latest, .. } = &mut *self.inner.lock();
        if state == InstanceState::Deferred {
            let first_status = || ResourceStatus { condition: Condition::Working, ..ResourceStatus::default() };
            report.resources.entry(addr.to_string()).or_insert_with(first_status);
        }
        slots.entry(addr.clone()).or_default().release(state, value, *latest);
    }

    /// Looks at the history of an instance, or adds to it.
    pub(crate) fn with_evidence<T>(&self, addr: &InstanceAddr, work: impl FnOnce(&mut Evidence) -> T) -> T {
        work(&mut self.inner.lock().report.resources.entry(addr.to_string()).or_default().evidence)
    }

    /// Notes what an expression has read from a file. If that has not settled, says when to look again.
    pub(crate) fn read_file(&self, reading: Reading) -> Option<Duration> {
        let Inner { report, inputs, has_new_input, .. } = &mut *self.inner.lock();
        let Stability::Changing { retry_after, is_new } = inputs.note(reading, Instant::now()) else { return None };
        if is_new && !mem::replace(has_new_input, true) {
            report.resources.values_mut().for_each(|status| status.evidence.input_changed());
        }
        Some(retry_after)
    }

    /// Asks for the next pass to come after `wait` at the latest.
    pub(crate) fn wake_after(&self, wait: Duration) {
        let time = Instant::now() + wait;
        let wake_at = &mut self.inner.lock().wake_at;
        *wake_at = Some(wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    pub(crate) fn wake_at(&self) -> Option<Instant> {
        self.inner.lock().wake_at
    }

    /// Notes that the object with this `id` is gone. Returns how many different ones have been, in a row.
    pub(crate) fn record_missing(&self, addr: &InstanceAddr, id: &str) -> usize {
        let (hash, inner) = (digest(&id), &mut *self.inner.lock());
        let lost = &mut inner.report.resources.entry(addr.to_string()).or_default().lost;
        lost.extend((!lost.contains(&hash)).then_some(hash));
        lost.len()
    }

    /// Notes that an instance's object is there.
    pub(crate) fn clear_missing(&self, addr: &InstanceAddr) {
        self.inner.lock().report.resources.entry(addr.to_string()).and_modify(|status| status.lost.clear());
    }

    /// Notes the current status of an instance, and returns the condition that it was in.
    pub(crate) fn judge(&self, addr: &InstanceAddr, verdict: Verdict<'_>) -> Condition {
        let (name, report) = (addr.to_string(), &mut self.inner.lock().report);
        let before = report.resources.remove(&name).unwrap_or_default();
        let mut status = ResourceStatus { action: None, reason: None, next_try: None, ..before.clone() };
        let is_worth_an_event = match verdict {
            Verdict::Gone => return before.condition,
            Verdict::InSync => {
                (status.condition, status.failures) = (Condition::InSync, 0);
                status.evidence.in_sync();
                before.failures > 0 || matches!(before.condition, Condition::Differs | Condition::HeldBack)
            }
            Verdict::Needs(action, condition, reason) => {
                (status.condition, status.action, status.reason) = (condition, Some(action.into()), reason);
                status.failures = if condition == Condition::Working { before.failures } else { 0 };
                condition != Condition::Working && status != before
            }
            Verdict::Failed(errors) => {
                status.action = before.action.filter(|_| before.condition == Condition::Working);
                status.fail(errors, self.options.interval, Timestamp::now());
                true
            }
            Verdict::Waiting => {
                status.condition = Condition::Waiting;
                false
            }
        };
        if is_worth_an_event {
            self.tell(ControllerEvent::StatusChanged { addr, status: &status });
        }
        report.resources.insert(name, status);
        before.condition
    }
}
