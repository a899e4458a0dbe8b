//! What the rounds of a pass share: which of them has which instance, and how each instance stands.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::time::{Duration, Instant};

use bulkhead_model::{Diagnostic, InstanceAddr, Value};
use bulkhead_state::State;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::evidence::{Evidence, digest};
use super::inputs::{Inputs, Reading, Stability};
use super::report::describe;
use super::{Condition, ControllerEvent, ControllerOptions, Pass, Report, ResourceStatus};

type Listener = dyn Fn(ControllerEvent<'_>) + Send + Sync;

/// Remarks that are remembered so as not to be repeated. A server can word each error anew.
const MAX_REMARKS: usize = 1000;

pub(super) struct ClaimTable {
    pub(super) options: ControllerOptions,
    listener: Box<Listener>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    report: Report,
    /// By address: the instances that this pass has come to.
    slots: HashMap<String, Slot>,
    /// The number of the round that began last.
    latest: u64,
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

#[derive(Default)]
struct Slot {
    is_claimed: bool,
    /// The latest round when it was last given up. That one and all before it have an outdated record of it.
    freed_during: u64,
    stage: Stage,
    /// What references to it see, if it is in sync.
    value: Option<Value>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Stage {
    #[default]
    Untried,
    /// It was too slow for its round, and is left to a more patient one.
    Deferred,
    Tried,
    /// It was tried, and is too slow to be tried again in this pass. So every pass ends.
    Spent,
}

/// What a round is to do about an instance.
pub(crate) enum Admission {
    /// Plan it. It is that round's until released.
    Claimed,
    /// Leave it alone. It is in sync, with this value.
    Known(Value),
    /// Leave it alone, and all that needs its value.
    Unknown,
}

/// What has come of an instance, for now.
pub(super) enum Verdict<'a> {
    InSync,
    /// It is in neither the configuration nor the state.
    Gone,
    /// It needs this action, and is in this condition meanwhile.
    Needs(&'static str, Condition, Option<String>),
    Failed(&'a [Diagnostic]),
    Waiting,
}

impl ClaimTable {
    pub(super) fn new(options: ControllerOptions, listener: Box<Listener>) -> Self {
        Self { options, listener, inner: Mutex::default() }
    }

    pub(super) fn tell(&self, news: ControllerEvent<'_>) {
        (self.listener)(news);
    }

    pub(super) fn with_report<T>(&self, look: impl FnOnce(&Report) -> T) -> T {
        look(&self.inner.lock().report)
    }

    /// Takes over a stored report, and returns its pass, if that is not the one that is known.
    pub(super) fn adopt(&self, stored: Report) -> Option<Pass> {
        let report = &mut self.inner.lock().report;
        let known = report.last_pass.as_ref();
        // Our own last report may have failed to replace this one.
        let is_outdated = |pass: &Pass| known.is_some_and(|it| it.by == self.options.replica && pass.ended <= it.ended);
        let pass = stored.last_pass.clone().filter(|pass| Some(pass) != known && !is_outdated(pass))?;
        *report = stored;
        Some(pass)
    }

    /// Ends every backoff if `is_revised`, or if the state, which has this `serial`, is not as the last pass left it.
    pub(super) fn begin_pass(&self, serial: u64, is_revised: bool) -> Timestamp {
        {
            let Inner { report, slots, errors, has_new_input, wake_at, .. } = &mut *self.inner.lock();
            if is_revised || report.last_pass.as_ref().is_some_and(|pass| pass.serial != serial) {
                for standing in report.resources.values_mut() {
                    standing.next_try = None;
                    standing.lost.clear();
                    standing.evidence.forget_repairs();
                    if is_revised {
                        standing.evidence.files_changed();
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
    pub(super) fn end_pass(&self, state: &State, started: Timestamp) -> Vec<u8> {
        let Inner { report, slots, remarks, errors, inputs, .. } = &mut *self.inner.lock();
        inputs.end_pass(Instant::now());
        let (slots, ended) = (mem::take(slots), Timestamp::now());
        let mut earlier = mem::take(&mut report.resources);
        report.resources = earlier.extract_if(.., |addr, _| slots.contains_key(addr)).collect();
        let stored = state.addresses().chain(state.unsettled().map(|(addr, ..)| addr)).map(|addr| addr.to_string());
        for addr in stored.filter(|addr| !slots.contains_key(addr)) {
            let standing = earlier.remove(&addr).unwrap_or_default();
            report.resources.insert(addr, ResourceStatus { condition: Condition::Waiting, action: None, ..standing });
        }
        report.errors = mem::take(errors);
        report.last_pass = Some(Pass { by: self.options.replica.clone(), started, ended, serial: state.serial() });
        remarks[1] = mem::take(&mut remarks[0]);
        self.tell(ControllerEvent::PassEnded { report, elapsed: ended.duration_since(started).unsigned_abs() });
        report.encode()
    }

    /// Notes why a pass could not be made, or not to its end.
    pub(super) fn setback(&self, causes: &[Diagnostic]) {
        if let Some(refusal) = causes.iter().find(|cause| cause.code == Some("locked")) {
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
    pub(super) fn remark(&self, diagnostic: &Diagnostic) {
        let (text, Inner { remarks, errors, .. }) = (describe(diagnostic, true), &mut *self.inner.lock());
        if diagnostic.is_error() && errors.len() < MAX_REMARKS && !errors.contains(&text) {
            errors.push(text.clone());
        }
        if !remarks.iter().any(|said| said.contains(&text)) {
            self.tell(ControllerEvent::Remark(diagnostic));
        }
        remarks[0].extend((remarks[0].len() < MAX_REMARKS).then_some(text));
    }

    /// The number of a new round, which must take its copy of the state after this.
    pub(super) fn next_round(&self) -> u64 {
        let inner = &mut *self.inner.lock();
        inner.latest += 1;
        inner.latest
    }

    /// Decides whether the round with this `number` gets an instance. One that `must_wait` is claimed by none.
    pub(super) fn admit(&self, number: u64, is_follow_up: bool, addr: &InstanceAddr, must_wait: bool) -> Admission {
        let (name, Inner { report, slots, .. }) = (addr.to_string(), &mut *self.inner.lock());
        let is_resting =
            report.resources.get(&name).is_some_and(|it| it.is_resting(self.options.interval, Timestamp::now()));
        let slot = slots.entry(name.clone()).or_default();
        let wanted = if is_follow_up { Stage::Deferred } else { Stage::Tried };
        if slot.is_claimed || is_resting {
            Admission::Unknown
        } else if slot.freed_during >= number || ![Stage::Untried, wanted].contains(&slot.stage) {
            slot.value.clone().map_or(Admission::Unknown, Admission::Known)
        } else if must_wait {
            (slot.stage, slot.value) = (Stage::Untried, None);
            let standing = report.resources.entry(name).or_default();
            (standing.condition, standing.action, standing.reason) = (Condition::Waiting, None, None);
            Admission::Unknown
        } else {
            slot.is_claimed = true;
            Admission::Claimed
        }
    }

    /// Gives up a claim. All that its round has to put in the state must be there.
    pub(super) fn release(&self, addr: &InstanceAddr, stage: Stage, value: Option<Value>) {
        let (name, Inner { report, slots, latest, .. }) = (addr.to_string(), &mut *self.inner.lock());
        if stage == Stage::Deferred {
            let first = || ResourceStatus { condition: Condition::Working, ..ResourceStatus::default() };
            report.resources.entry(name.clone()).or_insert_with(first);
        }
        slots.insert(name, Slot { is_claimed: false, freed_during: *latest, stage, value });
    }

    /// Looks at the history of an instance, or adds to it.
    pub(super) fn with_evidence<T>(&self, addr: &InstanceAddr, work: impl FnOnce(&mut Evidence) -> T) -> T {
        work(&mut self.inner.lock().report.resources.entry(addr.to_string()).or_default().evidence)
    }

    /// Notes what an expression has read from a file. If that has not settled, says when to look again.
    pub(super) fn read_file(&self, reading: Reading) -> Option<Duration> {
        let Inner { report, inputs, has_new_input, .. } = &mut *self.inner.lock();
        let Stability::Changing { retry_after, is_new } = inputs.note(reading, Instant::now()) else { return None };
        if is_new && !mem::replace(has_new_input, true) {
            report.resources.values_mut().for_each(|standing| standing.evidence.input_changed());
        }
        Some(retry_after)
    }

    /// Asks for the next pass to come after `wait` at the latest.
    pub(super) fn wake_after(&self, wait: Duration) {
        let time = Instant::now() + wait;
        let wake_at = &mut self.inner.lock().wake_at;
        *wake_at = Some(wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    pub(super) fn wake_at(&self) -> Option<Instant> {
        self.inner.lock().wake_at
    }

    /// Notes that the object with this `id` is gone. Returns how many different ones have been, in a row.
    pub(super) fn record_missing(&self, addr: &InstanceAddr, id: &str) -> usize {
        let (hash, inner) = (digest(&id), &mut *self.inner.lock());
        let lost = &mut inner.report.resources.entry(addr.to_string()).or_default().lost;
        lost.extend((!lost.contains(&hash)).then_some(hash));
        lost.len()
    }

    /// Notes that an instance's object is there.
    pub(super) fn clear_missing(&self, addr: &InstanceAddr) {
        self.inner.lock().report.resources.entry(addr.to_string()).and_modify(|standing| standing.lost.clear());
    }

    /// Notes how an instance stands now, and returns the condition that it was in.
    pub(super) fn judge(&self, addr: &InstanceAddr, verdict: Verdict<'_>) -> Condition {
        let (name, report) = (addr.to_string(), &mut self.inner.lock().report);
        let before = report.resources.remove(&name).unwrap_or_default();
        let mut standing = ResourceStatus { action: None, reason: None, next_try: None, ..before.clone() };
        let is_news = match verdict {
            Verdict::Gone => return before.condition,
            Verdict::InSync => {
                (standing.condition, standing.failures) = (Condition::InSync, 0);
                standing.evidence.in_sync();
                before.failures > 0 || matches!(before.condition, Condition::Differs | Condition::HeldBack)
            }
            Verdict::Needs(action, condition, reason) => {
                (standing.condition, standing.action, standing.reason) = (condition, Some(action.into()), reason);
                standing.failures = if condition == Condition::Working { before.failures } else { 0 };
                condition != Condition::Working && standing != before
            }
            Verdict::Failed(errors) => {
                standing.action = before.action.filter(|_| before.condition == Condition::Working);
                standing.fail(errors, self.options.interval, Timestamp::now());
                true
            }
            Verdict::Waiting => {
                standing.condition = Condition::Waiting;
                false
            }
        };
        if is_news {
            self.tell(ControllerEvent::Stands { addr, standing: &standing });
        }
        report.resources.insert(name, standing);
        before.condition
    }
}
