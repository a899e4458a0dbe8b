//! One round of a pass: a plan and its apply, for the instances that no other round has claimed.
//!
//! The engine does the work, and consults the round about each instance through [`Hooks`]. The round claims
//! instances, holds back the changes that the mode forbids, and updates each instance's status as it releases it.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use bulkhead_engine::{
    Action, Admission, ApplyScope, Change, Drift, Hooks, Plan, Risk, StoredObjects, WalkError, WalkResult, Withdrawal,
};
use bulkhead_model::{Diagnostic, InstanceAddr, Value};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::claim_table::{ClaimTable, StatusUpdate};
use crate::file_reads::FileRead;
use crate::instance_state::{ClaimDecision, ClaimOutcome, RoundKind, RoundNumber};
use crate::{Condition, ControllerEvent, ReconcileMode, safeguards};

/// While other instances make progress, a round waits for one instance up to this many times its slow threshold.
const MAX_THRESHOLD_FACTOR: u32 = 10;

/// The settings in which the rounds of a pass differ.
#[derive(Clone, Copy)]
pub(crate) struct RoundOptions {
    /// How long the planning of one instance may take before the round defers that instance.
    pub(crate) slow_threshold: Duration,
    pub(crate) kind: RoundKind,
}

pub(crate) struct Round {
    claim_table: Arc<ClaimTable>,
    number: RoundNumber,
    pub(crate) options: RoundOptions,
    claims: Mutex<BTreeMap<InstanceAddr, Claim>>,
    /// The errors that have not been reported yet, by instance. The key `None` has those that name no instance.
    errors: Mutex<HashMap<Option<InstanceAddr>, Vec<Diagnostic>>>,
    /// When the planning of some instance last finished without being deferred.
    last_progress: Mutex<Instant>,
    has_deferred: AtomicBool,
}

/// What a round has found out about an instance that it has claimed.
#[derive(Default)]
struct Claim {
    /// The value that references to the instance see, once the instance has been planned.
    value: Option<Value>,
    held_back: Option<HeldBack>,
    /// How many of the instance's changes are still to be applied.
    pending_changes: usize,
    problem: Option<Problem>,
    was_slow_to_apply: bool,
}

/// A change that was kept out of the plan.
struct HeldBack {
    action: &'static str,
    reason: String,
}

/// Why a round did not bring an instance in sync.
#[derive(Clone, Copy, PartialEq)]
enum Problem {
    /// Planning or applying the instance gave an error.
    Failed,
    /// Planning the instance took too long.
    Deferred,
    /// The apply never reached the instance, which may only have waited for a deferred instance.
    Skipped,
}

impl Claim {
    fn outcome(&self) -> ClaimOutcome {
        match self.problem {
            Some(Problem::Deferred) => ClaimOutcome::Deferred,
            Some(Problem::Skipped) => ClaimOutcome::Skipped,
            Some(Problem::Failed) | None if self.was_slow_to_apply => ClaimOutcome::FinishedSlowly,
            Some(Problem::Failed) | None => ClaimOutcome::Finished,
        }
    }
}

impl HeldBack {
    fn status_update(&self) -> StatusUpdate<'static> {
        let reason = Some(self.reason.clone());
        StatusUpdate::NeedsChange { action: self.action, condition: Condition::HeldBack, reason }
    }
}

#[async_trait]
impl Hooks for Round {
    fn scope(&self) -> ApplyScope {
        match self.claim_table.options.mode {
            ReconcileMode::Observe => ApplyScope::Nothing,
            ReconcileMode::CreateUpdate => ApplyScope::CreatesAndUpdates,
            ReconcileMode::Destroy => ApplyScope::Everything,
        }
    }

    fn report(&self, diagnostic: Diagnostic) {
        if !diagnostic.is_error() {
            self.claim_table.report_diagnostic(&diagnostic);
            return;
        }
        // A subject is text, and can also name a provider or a module. Only this line turns it into an address.
        let addr = diagnostic.subject.as_deref().and_then(|subject| subject.parse().ok());
        self.errors.lock().entry(addr).or_default().push(diagnostic);
    }

    fn admit(&self, addr: &InstanceAddr, must_wait: bool) -> Admission {
        let decision = self.claim_table.try_claim(addr, self.number, self.options.kind, must_wait);
        if decision == ClaimDecision::Claimed {
            self.claims.lock().insert(addr.clone(), Claim::default());
        }
        decision.into()
    }

    /// Each instance that finishes planning moves the deadline. While other instances still get their answers, the
    /// server is only busy, and asking it again would make it busier.
    async fn wait_until_slow(&self) {
        let started = Instant::now();
        let threshold = self.options.slow_threshold;
        let last_extension = started + threshold * (MAX_THRESHOLD_FACTOR - 1);
        loop {
            let last_progress = *self.last_progress.lock();
            let deadline = last_progress.clamp(started, last_extension) + threshold;
            if Instant::now() >= deadline {
                return;
            }
            sleep_until(deadline).await;
        }
    }

    fn deferred(&self, addr: &InstanceAddr) {
        self.update_claim(addr, |claim| claim.problem = Some(Problem::Deferred));
    }

    fn planned(&self, addr: &InstanceAddr, result: WalkResult<&Value>) {
        *self.last_progress.lock() = Instant::now();
        self.update_claim(addr, |claim| match result {
            Ok(value) => claim.value = Some(value.clone()),
            Err(WalkError::Failed) => claim.problem = Some(Problem::Failed),
            Err(WalkError::Cancelled) => {}
        });
    }

    fn read_file(&self, function: &str, arguments: &[Value], found: Option<&Value>) -> Option<Duration> {
        self.claim_table.record_file_read(FileRead::new(function, arguments, found))
    }

    fn check(&self, change: &Change, stored: Option<&StoredObjects>) -> Result<(), Diagnostic> {
        if let Some(stored) = stored {
            safeguards::check_objects_do_not_accumulate(&self.claim_table, change, stored)?;
        }
        safeguards::check_not_undone(&self.claim_table, change)
    }

    fn holds_back(&self, change: &Change, risk: &Risk) -> bool {
        let Some(reason) = safeguards::reason_to_hold_back(&self.claim_table, change, risk) else { return false };
        let held_back = action_name(change).map(|action| HeldBack { action, reason });
        self.update_claim(&change.addr, |claim| claim.held_back = held_back);
        true
    }

    fn withdrawn(&self, addr: &InstanceAddr, why: Withdrawal) {
        self.update_claim(addr, |claim| match why {
            Withdrawal::Refused => {
                claim.value = None;
                claim.problem = Some(Problem::Failed);
            }
            Withdrawal::Blocked => claim.value = None,
            Withdrawal::Duplicates(old) => {
                let reason = format!("it would duplicate {old}; if that was renamed, add a `moved` block");
                claim.held_back = Some(HeldBack { action: "create", reason });
                claim.value = Some(Value::UNKNOWN);
            }
        });
    }

    fn applied(&self, change: &Change, step: WalkResult<Option<&Value>>, is_last: bool, elapsed: Duration) {
        let mut claims = self.claims.lock();
        let Some(claim) = claims.get_mut(&change.addr) else { return };
        if elapsed >= self.claim_table.options.slow_threshold() {
            claim.was_slow_to_apply = true;
        }
        match step {
            Ok(new_value) => {
                if let Some(value) = new_value {
                    claim.value = Some(value.clone());
                }
                if is_last {
                    self.record_applied_change(change);
                    claim.pending_changes -= 1;
                }
            }
            Err(WalkError::Failed) => {
                claim.problem = Some(Problem::Failed);
                claim.pending_changes -= 1;
            }
            Err(WalkError::Cancelled) => return,
        }
        if claim.pending_changes == 0
            && let Some(claim) = claims.remove(&change.addr)
        {
            drop(claims);
            self.finish_instance(&change.addr, claim);
        }
    }
}

impl Round {
    /// Begins a round. The engine must take its copy of the state after this call.
    pub(crate) fn new(claim_table: Arc<ClaimTable>, options: RoundOptions) -> Self {
        Self {
            number: claim_table.next_round(),
            claim_table,
            options,
            claims: Mutex::default(),
            errors: Mutex::default(),
            last_progress: Mutex::new(Instant::now()),
            has_deferred: AtomicBool::new(false),
        }
    }

    /// Reports the status that `plan` gives each instance, and releases the instances that the apply will not change.
    /// Returns whether any instance was deferred.
    pub(crate) fn finish_planning(&self, plan: &Plan) -> bool {
        let mut changes_by_instance: HashMap<&InstanceAddr, Vec<&Change>> = HashMap::new();
        for change in &plan.changes {
            if action_name(change).is_some() {
                changes_by_instance.entry(&change.addr).or_default().push(change);
            }
        }
        let claims = mem::take(&mut *self.claims.lock());
        let has_deferred = claims.values().any(|claim| claim.problem == Some(Problem::Deferred));
        for (addr, claim) in claims {
            let changes = changes_by_instance.remove(&addr).unwrap_or_default();
            self.finish_planning_instance(addr, claim, &changes, &plan.drift);
        }
        self.has_deferred.store(has_deferred, Relaxed);
        has_deferred
    }

    /// Releases the instances that the apply never reached, and reports the errors that belong to no instance. Returns
    /// whether those instances need another round, because they may only have waited for a deferred instance.
    pub(crate) fn finish(&self) -> bool {
        let claims = mem::take(&mut *self.claims.lock());
        let mut needs_another_round = false;
        for (addr, mut claim) in claims {
            claim.value = None;
            claim.problem = match claim.problem {
                Some(Problem::Failed) => Some(Problem::Failed),
                _ if self.has_deferred.load(Relaxed) => Some(Problem::Skipped),
                _ => None,
            };
            needs_another_round |= claim.problem == Some(Problem::Skipped);
            self.finish_instance(&addr, claim);
        }

        let unreported = mem::take(&mut *self.errors.lock());
        let mut errors: Vec<_> = unreported.into_values().flatten().collect();
        errors.sort_by(|left, right| left.subject.cmp(&right.subject));
        for error in &errors {
            self.claim_table.report_diagnostic(error);
        }
        needs_another_round
    }

    fn update_claim(&self, addr: &InstanceAddr, update: impl FnOnce(&mut Claim)) {
        if let Some(claim) = self.claims.lock().get_mut(addr) {
            update(claim);
        }
    }

    fn only_observes(&self) -> bool {
        self.claim_table.options.mode == ReconcileMode::Observe
    }

    /// Reports the status of one planned instance. The round keeps the claim only if it has `changes` to apply.
    fn finish_planning_instance(&self, addr: InstanceAddr, mut claim: Claim, changes: &[&Change], drift: &[Drift]) {
        if !self.only_observes() {
            for change in changes {
                if needs_provider(change) {
                    claim.pending_changes += 1;
                } else if let Some(action) = action_name(change) {
                    self.claim_table.emit(ControllerEvent::Changed { addr: &addr, action });
                }
            }
        }

        let Some(update) = self.status_if_change_is_needed(&claim, changes) else {
            self.finish_instance(&addr, claim);
            return;
        };
        let previous_condition = self.claim_table.update_status(&addr, update);
        // Drift that is not repaired is not stored either, so every pass finds it again.
        let is_drift_known = matches!(previous_condition, Condition::Differs | Condition::HeldBack);
        if !is_drift_known && let Ok(index) = drift.binary_search_by(|drift| drift.addr.cmp(&addr)) {
            self.report_drift(&drift[index]);
        }

        if claim.pending_changes > 0 {
            self.claims.lock().insert(addr, claim);
            return;
        }
        let outcome = claim.outcome();
        let known_value = claim.value.filter(|value| !value.is_unknown());
        self.claim_table.release(&addr, self.options.kind, outcome, known_value);
    }

    /// Returns the status of an instance that was planned successfully, and that needs a change which is not made yet.
    fn status_if_change_is_needed(&self, claim: &Claim, changes: &[&Change]) -> Option<StatusUpdate<'static>> {
        // An instance that has no value could not be planned.
        claim.value.as_ref()?;
        if let Some(change) = changes.first()
            && let Some(action) = action_name(change)
        {
            if self.only_observes() {
                return Some(StatusUpdate::NeedsChange { action, condition: Condition::Differs, reason: None });
            }
            if claim.pending_changes > 0 {
                return Some(StatusUpdate::NeedsChange { action, condition: Condition::Working, reason: None });
            }
        }
        claim.held_back.as_ref().map(HeldBack::status_update)
    }

    fn report_drift(&self, drift: &Drift) {
        let mut attributes = Vec::new();
        for (name, value) in drift.after.fields().into_iter().flatten() {
            if !drift.before.field(name).same(value) {
                attributes.push(name.clone());
            }
        }
        self.claim_table.emit(ControllerEvent::Drifted { addr: &drift.addr, attributes: &attributes });
    }

    /// Reports a change whose last step has succeeded, and adds it to the instance's history. A read is no change.
    fn record_applied_change(&self, change: &Change) {
        if change.action == Action::Read {
            return;
        }
        let Some(action) = action_name(change) else { return };
        self.claim_table.emit(ControllerEvent::Changed { addr: &change.addr, action });
        if change.produces() {
            self.claim_table.with_history(&change.addr, |history| history.record_write(change, Timestamp::now()));
        }
    }

    /// Reports the last status of an instance in this round, and releases the instance.
    fn finish_instance(&self, addr: &InstanceAddr, mut claim: Claim) {
        let outcome = claim.outcome();
        let mut errors = None;
        if claim.problem == Some(Problem::Failed) {
            errors = self.errors.lock().remove(&Some(addr.clone()));
            claim.value = None;
        }
        // A deferred instance keeps its status until a follow-up round has planned it.
        if outcome != ClaimOutcome::Deferred {
            let update = match (&errors, &claim.value, &claim.held_back) {
                (Some(errors), _, _) => StatusUpdate::Failed(errors),
                (None, None, _) => StatusUpdate::Waiting,
                (None, Some(_), Some(held_back)) => held_back.status_update(),
                (None, Some(value), None) if value.is_null() => StatusUpdate::Removed,
                (None, Some(_), None) => StatusUpdate::InSync,
            };
            self.claim_table.update_status(addr, update);
        }
        self.claim_table.release(addr, self.options.kind, outcome, claim.value);
    }
}

/// Returns the word for `change` in the report, the log and the metrics. Returns `None` if nothing changes.
fn action_name(change: &Change) -> Option<&'static str> {
    match change.action {
        Action::Create => Some("create"),
        Action::Read => Some("read"),
        Action::Update => Some("update"),
        Action::Replace => Some("replace"),
        Action::Delete => Some("delete"),
        Action::Forget => Some("forget"),
        Action::None if change.importing.is_some() => Some("import"),
        Action::None if change.moved_from.is_some() => Some("move"),
        Action::None => None,
    }
}

/// Returns whether applying `change` calls a provider. The engine puts any other change in the state while it plans.
fn needs_provider(change: &Change) -> bool {
    !matches!(change.action, Action::None | Action::Forget)
}
