//! One plan and its apply, of the instances that no other round has.
//!
//! An instance that is left alone has an unknown value. So all that needs that value waits, and
//! nothing else does.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bulkhead_model::{Diagnostic, InstanceAddr, Str, Value};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::claim_table::{Admission, ClaimTable, Stage, Verdict};
use super::evidence::{Evidence, Risk};
use super::inputs::Reading;
use super::{Condition, ControllerEvent, ControllerOptions, ReconcileMode};
use crate::graph::{Graph, NodeId};
use crate::run::{WalkError, WalkResult};
use crate::{Action, Change, Drift, Plan};

/// How many times its patience a round waits for one instance, at most, while others make progress.
const MAX_PATIENCE: u32 = 10;

/// What sets one round apart from the others of its pass.
#[derive(Clone, Copy)]
pub(super) struct RoundOptions {
    /// How long one instance may hold up the planning.
    pub(super) patience: Duration,
    /// Whether it is only for what was too slow for an earlier round, and what waited for that.
    pub(super) is_follow_up: bool,
}

pub(crate) struct Round {
    claim_table: Arc<ClaimTable>,
    number: u64,
    pub(super) terms: RoundOptions,
    /// The pass's, which is set once nothing more can be recorded.
    pub(crate) halt: CancellationToken,
    /// By block: those that its `replace_triggered_by` names, and the other way round.
    triggers: HashMap<NodeId, Vec<NodeId>>,
    triggered: HashMap<NodeId, Vec<NodeId>>,
    /// By node: whether an instance of it is left alone, and whether that is so of anything that it depends on.
    stalled: Vec<AtomicBool>,
    behind: Vec<AtomicBool>,
    /// The nodes that rest on a file which has not settled, each with the time until it may have.
    unsettled_inputs: Mutex<HashMap<NodeId, Duration>>,
    claims: Mutex<BTreeMap<InstanceAddr, Claim>>,
    /// By subject, until that is judged.
    errors: Mutex<HashMap<Option<String>, Vec<Diagnostic>>>,
    is_void: AtomicBool,
    /// When the planning of an instance last came to an end by itself.
    progress: Mutex<Instant>,
    has_deferred: AtomicBool,
}

/// What a round has found out about an instance that it holds.
#[derive(Default)]
struct Claim {
    /// It has none until it has been planned.
    value: Option<Value>,
    /// The action that it may not have, and why.
    held: Option<(&'static str, String)>,
    /// How many of its changes are still to be made.
    open: usize,
    has_failed: bool,
    is_slow: bool,
    is_deferred: bool,
    needs_retry: bool,
}

impl Round {
    pub(super) fn new(
        claim_table: Arc<ClaimTable>,
        number: u64,
        terms: RoundOptions,
        graph: &Graph,
        halt: CancellationToken,
    ) -> Self {
        let (mut triggers, mut triggered) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (node, block) in graph.blocks() {
            let Some(module) = graph.dag[node].module else { continue };
            let declaration = graph.tree[module].module.resources.get(&block.addr);
            let named = declaration.into_iter().flat_map(|it| &it.lifecycle.replace_triggered_by);
            for trigger in named.flat_map(|it| it.expr.references()).filter_map(|it| graph.find(module, it.reference)) {
                triggers.entry(node).or_default().push(trigger);
                triggered.entry(trigger).or_default().push(node);
            }
        }
        let flags = || graph.dag.node_indices().map(|_| AtomicBool::new(false)).collect();
        let (stalled, behind, (claims, errors, is_void, has_deferred)) = (flags(), flags(), Default::default());
        let progress = Mutex::new(Instant::now());
        Self {
            claim_table,
            number,
            terms,
            halt,
            triggers,
            triggered,
            stalled,
            behind,
            unsettled_inputs: Mutex::default(),
            claims,
            errors,
            is_void,
            progress,
            has_deferred,
        }
    }

    /// Takes whatever the walks report.
    pub(crate) fn note(&self, diagnostic: Diagnostic) {
        match diagnostic.is_error() {
            true => self.errors.lock().entry(diagnostic.subject.clone()).or_default().push(diagnostic),
            false => self.claim_table.remark(&diagnostic),
        }
    }

    /// Must come first in the visit of a node. Says whether it depends on an instance that is left alone.
    pub(crate) fn arrive(&self, graph: &Graph, node: NodeId) -> bool {
        let is_behind = graph.dag.neighbors(node).any(|needed| self.holds_up(needed));
        self.behind[node.index()].store(is_behind, Relaxed);
        let mut unsettled = self.unsettled_inputs.lock();
        if let Some(wait) = graph.dag.neighbors(node).filter_map(|needed| unsettled.get(&needed).copied()).max() {
            unsettled.insert(node, wait);
        }
        is_behind
    }

    pub(crate) fn is_behind(&self, node: NodeId) -> bool {
        self.behind[node.index()].load(Relaxed)
    }

    pub(crate) fn is_stalled(&self, node: NodeId) -> bool {
        self.stalled[node.index()].load(Relaxed)
    }

    /// Whether `node` has an instance that is left alone, or depends on one.
    pub(crate) fn holds_up(&self, node: NodeId) -> bool {
        self.is_stalled(node) || self.is_behind(node)
    }

    pub(crate) fn stall(&self, node: NodeId) {
        self.stalled[node.index()].store(true, Relaxed);
    }

    /// The blocks whose changes would have this round replace the objects of `node`.
    pub(crate) fn triggers(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let replaces = self.claim_table.options.mode != ReconcileMode::CreateUpdate;
        self.triggers.get(&node).filter(|_| replaces).into_iter().flatten().copied()
    }

    /// Whether a change to `node` should replace something that is left alone, or that `is_unplanned`.
    /// Once it was made, no later round could tell that the replacement is still owed.
    pub(crate) fn would_lose_trigger(&self, node: NodeId, is_unplanned: impl Fn(NodeId) -> bool) -> bool {
        self.triggered.get(&node).into_iter().flatten().any(|&it| self.is_stalled(it) || is_unplanned(it))
    }

    /// Notes that the object with this `id` is gone. Returns how many different ones have been, in a row.
    pub(crate) fn record_missing(&self, addr: &InstanceAddr, id: &str) -> usize {
        self.claim_table.record_missing(addr, id)
    }

    /// Notes that an instance's object is there.
    pub(crate) fn clear_missing(&self, addr: &InstanceAddr) {
        self.claim_table.clear_missing(addr);
    }

    /// Says that the configuration is wrong about its moves, which must then not be stored.
    pub(crate) fn invalidate(&self) {
        self.is_void.store(true, Relaxed);
    }

    pub(super) fn is_void(&self) -> bool {
        self.is_void.load(Relaxed)
    }

    pub(crate) fn admit(&self, addr: &InstanceAddr, must_wait: bool) -> Admission {
        let admission = self.claim_table.admit(self.number, self.terms.is_follow_up, addr, must_wait);
        if matches!(admission, Admission::Claimed) {
            self.claims.lock().insert(addr.clone(), Claim::default());
        }
        admission
    }

    /// Plans a claimed instance through `task`, and gives up on that if it is slow and `can_be_deferred`.
    /// Returns its value, unless it is to be left alone.
    pub(crate) async fn attempt(
        &self,
        addr: &InstanceAddr,
        can_be_deferred: bool,
        task: impl Future<Output = WalkResult<Value>>,
    ) -> WalkResult<Option<Value>> {
        let outcome = tokio::select! {
            biased;
            outcome = task => Some(outcome),
            () = self.wait_until_slow(), if can_be_deferred => None,
        };
        outcome.iter().for_each(|_| *self.progress.lock() = Instant::now());
        let mut claims = self.claims.lock();
        let claim = claims.get_mut(addr).ok_or(WalkError::Failed)?;
        match outcome {
            Some(Ok(value)) => claim.value = Some(value),
            Some(Err(WalkError::Failed)) => claim.has_failed = true,
            Some(Err(WalkError::Cancelled)) => return Err(WalkError::Cancelled),
            None => claim.is_deferred = true,
        }
        Ok(claim.value.clone())
    }

    /// Waits until work that begins now is holding the round up. While other instances still get
    /// their answers, the server is only busy, and asking again would make it busier.
    async fn wait_until_slow(&self) {
        let (started, patience) = (Instant::now(), self.terms.patience);
        let latest = started + patience * (MAX_PATIENCE - 1);
        let end = || (*self.progress.lock()).clamp(started, latest) + patience;
        while Instant::now() < end() {
            sleep_until(end()).await;
        }
    }

    /// Whether it changes anything at all.
    pub(crate) fn acts(&self) -> bool {
        self.claim_table.options.mode != ReconcileMode::Observe
    }

    pub(crate) fn may_destroy(&self) -> bool {
        self.claim_table.options.mode == ReconcileMode::Destroy
    }

    /// Notes what a function has read from a file while `node` was evaluated.
    pub(crate) fn read_file(&self, node: NodeId, function: &str, arguments: &[Value], found: Option<&Value>) {
        if let Some(wait) = self.claim_table.read_file(Reading::new(function, arguments, found)) {
            let mut unsettled = self.unsettled_inputs.lock();
            let longest = unsettled.entry(node).or_default();
            *longest = wait.max(*longest);
        }
    }

    /// How many times `change` has been made and undone, if that is too often to make it again.
    pub(crate) fn times_undone(&self, change: &Change) -> Option<u32> {
        self.claim_table.with_evidence(&change.addr, |evidence| evidence.times_undone(change, Timestamp::now()))
    }

    /// Says whether `change`, of an instance of `node`, has to stay out of the plan.
    pub(crate) fn holds_back(&self, node: NodeId, change: &Change, risk: &Risk) -> bool {
        let Some(reason) = self.reason_to_hold(node, change, risk) else { return false };
        let held = action(change).map(|action| (action, reason));
        self.claims.lock().entry(change.addr.clone()).and_modify(|claim| claim.held = held);
        true
    }

    fn reason_to_hold(&self, node: NodeId, change: &Change, risk: &Risk) -> Option<String> {
        let ControllerOptions { mode, destroy_delay, .. } = self.claim_table.options;
        if mode == ReconcileMode::Observe || matches!(change.action, Action::None | Action::Read | Action::Forget) {
            return None;
        }
        if let Some(wait) = self.unsettled_inputs.lock().get(&node) {
            self.claim_table.with_evidence(&change.addr, Evidence::files_changed);
            self.claim_table.wake_after(*wait);
            return Some("a file that it reads has only just changed".into());
        }
        if mode == ReconcileMode::Destroy {
            let now = Timestamp::now();
            let hold = self.claim_table.with_evidence(&change.addr, |it| it.weigh(change, risk, destroy_delay, now))?;
            if let Some(until) = hold.until {
                self.claim_table.wake_after(until.duration_since(now).unsigned_abs());
            }
            return Some(hold.reason);
        }
        match (change.action, &risk.discards_data) {
            (Action::Delete | Action::Replace, _) => Some(change.reason.map(|it| it.to_string()).unwrap_or_default()),
            (_, Some(reason)) => Some(format!("it discards data: {reason}")),
            // No later pass could tell that the replacement is still owed.
            (Action::Update, _) if self.triggered.contains_key(&node) => Some("a replace_triggered_by names it".into()),
            _ => None,
        }
    }

    /// Notes that the review of the plan has found an error in an instance that was planned.
    pub(crate) fn fail(&self, addr: &InstanceAddr) {
        self.put_off(addr);
        self.claims.lock().entry(addr.clone()).and_modify(|claim| claim.has_failed = true);
    }

    /// Notes that the change of an instance has been taken out of the plan, and waits for another.
    pub(crate) fn put_off(&self, addr: &InstanceAddr) {
        self.claims.lock().entry(addr.clone()).and_modify(|claim| claim.value = None);
    }

    /// Notes that the create of an instance has been taken out of the plan, for this reason.
    pub(crate) fn hold_create(&self, addr: &InstanceAddr, reason: String) {
        if let Some(claim) = self.claims.lock().get_mut(addr) {
            claim.held = Some(("create", reason));
            claim.value = Some(Value::UNKNOWN);
        }
    }

    /// Takes out of `plan` what is left of the instances whose planning was cut short.
    pub(crate) fn prune(&self, plan: &mut Plan) {
        let claims = self.claims.lock();
        plan.forgotten.retain(|addr| claims.get(addr).is_none_or(|claim| claim.value.is_some()));
        plan.changes.retain(|it| it.deposed.is_none() || claims.get(&it.addr).is_some_and(|it| it.value.is_some()));
    }

    /// Judges every instance by `plan`, and releases those that it will not change. Says whether any was deferred.
    pub(super) fn planned(&self, plan: &Plan) -> bool {
        let observes = self.claim_table.options.mode == ReconcileMode::Observe;
        let mut needs: HashMap<&InstanceAddr, Vec<&Change>> = HashMap::new();
        for change in plan.changes.iter().filter(|change| action(change).is_some()) {
            needs.entry(&change.addr).or_default().push(change);
        }
        let (claims, mut has_deferred) = (mem::take(&mut *self.claims.lock()), false);
        for (addr, mut claim) in claims {
            let changes = needs.remove(&addr).unwrap_or_default();
            let needed = changes.first().and_then(|change| action(change));
            claim.open = changes.iter().filter(|change| is_work(change) && !observes).count();
            has_deferred |= claim.is_deferred;
            if !observes {
                let done = changes.iter().filter(|change| !is_work(change)).filter_map(|change| action(change));
                done.for_each(|action| self.claim_table.tell(ControllerEvent::Changed { addr: &addr, action }));
            }
            let verdict = match (needed, &claim.held) {
                _ if claim.value.is_none() => None,
                (Some(action), _) if observes => Some(Verdict::Needs(action, Condition::Differs, None)),
                (Some(action), _) if claim.open > 0 => Some(Verdict::Needs(action, Condition::Working, None)),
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
            match claim.open {
                0 => self.claim_table.release(&addr, self.stage(&claim), claim.value.filter(|it| !it.is_unknown())),
                _ => drop(self.claims.lock().insert(addr, claim)),
            }
        }
        self.has_deferred.store(has_deferred, Relaxed);
        has_deferred
    }

    /// Notes one step of `change`: the value that a create, update or read gave, or else a delete.
    pub(crate) fn applied(&self, change: &Change, step: WalkResult<Option<&Value>>, is_last: bool, elapsed: Duration) {
        let mut claims = self.claims.lock();
        let Some(claim) = claims.get_mut(&change.addr) else { return };
        claim.is_slow |= elapsed >= self.claim_table.options.patience();
        match step {
            Ok(value) => claim.value = value.cloned().or(claim.value.take()),
            Err(WalkError::Failed) => claim.has_failed = true,
            Err(WalkError::Cancelled) => return,
        }
        if let Some(action) = action(change).filter(|_| is_last && step.is_ok() && change.action != Action::Read) {
            self.claim_table.tell(ControllerEvent::Changed { addr: &change.addr, action });
            if change.produces() {
                self.claim_table.with_evidence(&change.addr, |evidence| evidence.written(change, Timestamp::now()));
            }
        }
        claim.open -= usize::from(is_last || step.is_err());
        if claim.open == 0
            && let Some(claim) = claims.remove(&change.addr)
        {
            drop(claims);
            self.conclude(&change.addr, claim);
        }
    }

    /// Releases what the apply never got to, and passes on the errors that are nobody's.
    /// Says whether any of that is owed another round, since it may only have waited for what was deferred.
    pub(super) fn close(&self) -> bool {
        let (claims, mut any_is_owed) = (mem::take(&mut *self.claims.lock()), false);
        for (addr, claim) in claims {
            let needs_retry = self.has_deferred.load(Relaxed) && !claim.has_failed;
            any_is_owed |= needs_retry;
            self.conclude(&addr, Claim { value: None, is_deferred: false, needs_retry, ..claim });
        }
        let mut errors: Vec<_> = mem::take(&mut *self.errors.lock()).into_iter().collect();
        errors.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        errors.iter().flat_map(|(_, errors)| errors).for_each(|error| self.claim_table.remark(error));
        any_is_owed
    }

    fn conclude(&self, addr: &InstanceAddr, claim: Claim) {
        let errors = claim.has_failed.then(|| self.errors.lock().remove(&Some(addr.to_string()))).flatten();
        let stage = self.stage(&claim);
        let value = claim.value.filter(|_| !claim.has_failed);
        let verdict = match (&errors, claim.held, &value) {
            _ if claim.is_deferred => None,
            (Some(errors), ..) => Some(Verdict::Failed(errors)),
            (_, _, None) => Some(Verdict::Waiting),
            (_, Some((action, reason)), _) => Some(Verdict::Needs(action, Condition::HeldBack, Some(reason))),
            (_, _, Some(value)) => Some(if value.is_null() { Verdict::Gone } else { Verdict::InSync }),
        };
        verdict.into_iter().for_each(|verdict| _ = self.claim_table.judge(addr, verdict));
        self.claim_table.release(addr, stage, value);
    }

    fn stage(&self, claim: &Claim) -> Stage {
        match claim {
            Claim { is_deferred: true, .. } => Stage::Deferred,
            Claim { needs_retry: true, .. } => Stage::Untried,
            Claim { is_slow, .. } if *is_slow || self.terms.is_follow_up => Stage::Spent,
            _ => Stage::Tried,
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

/// Whether it takes a provider. Any other change is made as its plan is taken into the state.
fn is_work(change: &Change) -> bool {
    !matches!(change.action, Action::None | Action::Forget)
}

fn attributes(Drift { before, after, .. }: &Drift) -> Vec<Str> {
    let changed = after.fields().into_iter().flatten().filter(|(name, value)| !before.field(name).same(value));
    changed.map(|(name, _)| name.clone()).collect()
}
