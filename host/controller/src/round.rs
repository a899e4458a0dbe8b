//! One plan and its apply, of the instances that no other round has.
//!
//! The engine does the work, and asks the round about each instance through [`Hooks`]. The round claims
//! instances, holds back what the mode forbids, and reports each instance's status as it releases it.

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
use bulkhead_model::{Diagnostic, InstanceAddr, Str, Value};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::claim_table::{ClaimTable, Verdict};
use crate::inputs::Reading;
use crate::instance_state::{Decision, InstanceState, RoundKind, RoundNumber};
use crate::{Condition, ControllerEvent, ReconcileMode, safeguards};

/// How many times its patience a round waits for one instance, at most, while others make progress.
const MAX_PATIENCE: u32 = 10;

/// What sets one round apart from the others of its pass.
#[derive(Clone, Copy)]
pub(crate) struct RoundOptions {
    /// How long one instance may hold up the planning.
    pub(crate) patience: Duration,
    pub(crate) kind: RoundKind,
}

pub(crate) struct Round {
    claim_table: Arc<ClaimTable>,
    number: RoundNumber,
    pub(crate) options: RoundOptions,
    claims: Mutex<BTreeMap<InstanceAddr, Claim>>,
    /// The errors by their subject, until the status of that instance is reported.
    errors: Mutex<HashMap<Option<String>, Vec<Diagnostic>>>,
    /// When the planning of an instance last came to an end by itself.
    last_progress: Mutex<Instant>,
    has_deferred: AtomicBool,
}

/// What a round has found out about an instance that it holds.
#[derive(Default)]
struct Claim {
    /// What references to the instance see, once it has been planned.
    value: Option<Value>,
    /// The action that is held back, and why.
    held: Option<(&'static str, String)>,
    /// How many of the instance's changes are still to be made.
    open_changes: usize,
    trouble: Option<Trouble>,
    was_slow_to_apply: bool,
}

/// Why a round did not get an instance in sync.
#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    /// Planning or applying the instance gave an error.
    Failed,
    /// Planning the instance took too long.
    Deferred,
    /// The apply never got to the instance, which may only have waited for a deferred one.
    Skipped,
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
        if diagnostic.is_error() {
            self.errors.lock().entry(diagnostic.subject.clone()).or_default().push(diagnostic);
        } else {
            self.claim_table.remark(&diagnostic);
        }
    }

    fn admit(&self, addr: &InstanceAddr, must_wait: bool) -> Admission {
        let decision = self.claim_table.admit(self.number, self.options.kind, addr, must_wait);
        if decision == Decision::Claimed {
            self.claims.lock().insert(addr.clone(), Claim::default());
        }
        decision.into()
    }

    /// While other instances still get their answers, the server is only busy, and asking again would make it busier.
    async fn wait_until_slow(&self) {
        let started = Instant::now();
        let patience = self.options.patience;
        let latest = started + patience * (MAX_PATIENCE - 1);
        let end = || (*self.last_progress.lock()).clamp(started, latest) + patience;
        while Instant::now() < end() {
            sleep_until(end()).await;
        }
    }

    fn deferred(&self, addr: &InstanceAddr) {
        self.update_claim(addr, |claim| claim.trouble = Some(Trouble::Deferred));
    }

    fn planned(&self, addr: &InstanceAddr, result: WalkResult<&Value>) {
        *self.last_progress.lock() = Instant::now();
        self.update_claim(addr, |claim| match result {
            Ok(value) => claim.value = Some(value.clone()),
            Err(WalkError::Failed) => claim.trouble = Some(Trouble::Failed),
            Err(WalkError::Cancelled) => {}
        });
    }

    fn read_file(&self, function: &str, arguments: &[Value], found: Option<&Value>) -> Option<Duration> {
        self.claim_table.read_file(Reading::new(function, arguments, found))
    }

    fn check(&self, change: &Change, stored: Option<&StoredObjects>) -> Result<(), Diagnostic> {
        if let Some(stored) = stored {
            safeguards::check_not_piling_up(&self.claim_table, change, stored)?;
        }
        safeguards::check_not_undone(&self.claim_table, change)
    }

    fn holds_back(&self, change: &Change, risk: &Risk) -> bool {
        let Some(reason) = safeguards::reason_to_hold(&self.claim_table, change, risk) else { return false };
        self.update_claim(&change.addr, |claim| claim.held = action(change).map(|action| (action, reason)));
        true
    }

    fn withdrawn(&self, addr: &InstanceAddr, why: Withdrawal) {
        self.update_claim(addr, |claim| match why {
            Withdrawal::Refused => {
                claim.value = None;
                claim.trouble = Some(Trouble::Failed);
            }
            Withdrawal::Blocked => claim.value = None,
            Withdrawal::Duplicates(old) => {
                let reason = format!("it would duplicate {old}; if that was renamed, add a `moved` block");
                claim.held = Some(("create", reason));
                claim.value = Some(Value::UNKNOWN);
            }
        });
    }

    fn applied(&self, change: &Change, step: WalkResult<Option<&Value>>, is_last: bool, elapsed: Duration) {
        let mut claims = self.claims.lock();
        let Some(claim) = claims.get_mut(&change.addr) else { return };
        claim.was_slow_to_apply |= elapsed >= self.claim_table.options.patience();
        match step {
            Ok(value) => claim.value = value.cloned().or(claim.value.take()),
            Err(WalkError::Failed) => claim.trouble = Some(Trouble::Failed),
            Err(WalkError::Cancelled) => return,
        }
        if let Some(action) = action(change).filter(|_| is_last && step.is_ok() && change.action != Action::Read) {
            self.claim_table.tell(ControllerEvent::Changed { addr: &change.addr, action });
            if change.produces() {
                self.claim_table.with_evidence(&change.addr, |evidence| evidence.written(change, Timestamp::now()));
            }
        }
        claim.open_changes -= usize::from(is_last || step.is_err());
        if claim.open_changes == 0
            && let Some(claim) = claims.remove(&change.addr)
        {
            drop(claims);
            self.conclude(&change.addr, claim);
        }
    }
}

impl Round {
    /// Begins a round. The engine must take its copy of the state after this.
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

    fn update_claim(&self, addr: &InstanceAddr, update: impl FnOnce(&mut Claim)) {
        if let Some(claim) = self.claims.lock().get_mut(addr) {
            update(claim);
        }
    }

    /// Reports the status that `plan` gives each instance, and releases those that it will not change.
    /// Says whether any instance was deferred.
    pub(crate) fn take_plan(&self, plan: &Plan) -> bool {
        let observes = self.claim_table.options.mode == ReconcileMode::Observe;
        let mut needs: HashMap<&InstanceAddr, Vec<&Change>> = HashMap::new();
        for change in plan.changes.iter().filter(|change| action(change).is_some()) {
            needs.entry(&change.addr).or_default().push(change);
        }
        let claims = mem::take(&mut *self.claims.lock());
        let mut has_deferred = false;
        for (addr, mut claim) in claims {
            let changes = needs.remove(&addr).unwrap_or_default();
            let needed = changes.first().and_then(|change| action(change));
            claim.open_changes = changes.iter().filter(|change| is_work(change) && !observes).count();
            has_deferred |= claim.trouble == Some(Trouble::Deferred);
            if !observes {
                let done = changes.iter().filter(|change| !is_work(change)).filter_map(|change| action(change));
                done.for_each(|action| self.claim_table.tell(ControllerEvent::Changed { addr: &addr, action }));
            }
            let verdict = match (needed, &claim.held) {
                _ if claim.value.is_none() => None,
                (Some(action), _) if observes => Some(Verdict::Needs(action, Condition::Differs, None)),
                (Some(action), _) if claim.open_changes > 0 => Some(Verdict::Needs(action, Condition::Working, None)),
                (_, Some((action, reason))) => Some(Verdict::Needs(action, Condition::HeldBack, Some(reason.clone()))),
                _ => None,
            };
            let Some(verdict) = verdict else {
                self.conclude(&addr, claim);
                continue;
            };
            // Where nothing is stored, every pass finds the same drift again.
            if !matches!(self.claim_table.judge(&addr, verdict), Condition::Differs | Condition::HeldBack)
                && let Ok(at) = plan.drift.binary_search_by(|drift| drift.addr.cmp(&addr))
            {
                self.claim_table
                    .tell(ControllerEvent::Drifted { addr: &addr, attributes: &attributes(&plan.drift[at]) });
            }
            match claim.open_changes {
                0 => {
                    self.claim_table.release(&addr, self.state_after(&claim), claim.value.filter(|it| !it.is_unknown()))
                }
                _ => drop(self.claims.lock().insert(addr, claim)),
            }
        }
        self.has_deferred.store(has_deferred, Relaxed);
        has_deferred
    }

    /// Releases what the apply never got to, and passes on the errors that belong to no instance.
    /// Says whether any of that needs another round, since it may only have waited for what was deferred.
    pub(crate) fn close(&self) -> bool {
        let claims = mem::take(&mut *self.claims.lock());
        let mut needs_another_round = false;
        for (addr, claim) in claims {
            let trouble = match claim.trouble {
                Some(Trouble::Failed) => Some(Trouble::Failed),
                _ if self.has_deferred.load(Relaxed) => Some(Trouble::Skipped),
                _ => None,
            };
            needs_another_round |= trouble == Some(Trouble::Skipped);
            self.conclude(&addr, Claim { value: None, trouble, ..claim });
        }
        let mut errors: Vec<_> = mem::take(&mut *self.errors.lock()).into_iter().collect();
        errors.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for error in errors.iter().flat_map(|(_, errors)| errors) {
            self.claim_table.remark(error);
        }
        needs_another_round
    }

    /// Reports the last status of an instance in this round, and releases it.
    fn conclude(&self, addr: &InstanceAddr, mut claim: Claim) {
        let state = self.state_after(&claim);
        let mut errors = None;
        if claim.trouble == Some(Trouble::Failed) {
            errors = self.errors.lock().remove(&Some(addr.to_string()));
            claim.value = None;
        }
        if state != InstanceState::Deferred {
            let verdict = match (&errors, claim.held, &claim.value) {
                (Some(errors), ..) => Verdict::Failed(errors),
                (_, _, None) => Verdict::Waiting,
                (_, Some((action, reason)), _) => Verdict::Needs(action, Condition::HeldBack, Some(reason)),
                (_, _, Some(value)) if value.is_null() => Verdict::Gone,
                (_, _, Some(_)) => Verdict::InSync,
            };
            self.claim_table.judge(addr, verdict);
        }
        self.claim_table.release(addr, state, claim.value);
    }

    /// The state in which the round releases an instance.
    fn state_after(&self, claim: &Claim) -> InstanceState {
        match claim.trouble {
            Some(Trouble::Deferred) => InstanceState::Deferred,
            Some(Trouble::Skipped) => InstanceState::Untried,
            _ if claim.was_slow_to_apply || self.options.kind == RoundKind::FollowUp => InstanceState::Spent,
            _ => InstanceState::Tried,
        }
    }
}

/// What `change` comes to, in a word.
fn action(change: &Change) -> Option<&'static str> {
    match change.action {
        Action::Create => Some("create"),
        Action::Read => Some("read"),
        Action::Update => Some("update"),
        Action::Replace => Some("replace"),
        Action::Delete => Some("delete"),
        Action::Forget => Some("forget"),
        Action::None if change.importing.is_some() => Some("import"),
        Action::None => change.moved_from.as_ref().map(|_| "move"),
    }
}

/// Whether a change needs a provider. Any other change is made as its plan is taken into the state.
fn is_work(change: &Change) -> bool {
    !matches!(change.action, Action::None | Action::Forget)
}

fn attributes(Drift { before, after, .. }: &Drift) -> Vec<Str> {
    let changed = after.fields().into_iter().flatten().filter(|(name, value)| !before.field(name).same(value));
    changed.map(|(name, _)| name.clone()).collect()
}
