//! An interrupt and a failure at each host call, and whether the next apply makes each good.

use bulkhead_engine::{Change, Variables};
use bulkhead_model::{Diagnostics, InstanceAddr, Mode, codes};
use bulkhead_sandbox::Verdict;
use bulkhead_views::render::text::{counted, one_line};

use super::Went::Passed;
use super::fault_injector::{Call, Fault, Seen, Watch};
use super::harness::{Goal, Snapshot};
use super::{Check, Step, findings};

/// Faults in the writes of one instance.
struct Trials<'a> {
    check: &'a Check<'a>,
    object: &'a Change,
    /// A state with an earlier object of this instance. If users name such objects, it finds a later one too.
    earlier: Snapshot,
    /// The create, as it went with no fault.
    rehearsal: &'a Seen,
    /// Whether an object is found again after its create has ended without a word of it.
    is_recoverable: bool,
}

impl Check<'_> {
    /// Fails each host call of the operations that only look. An interrupt there has nothing to leave behind.
    pub(super) async fn failed_reads(
        &self,
        addr: &InstanceAddr,
        variables: &Variables,
        id: Option<&String>,
    ) -> Step<()> {
        let (mut count, is_search) = (0, |operation| operation == "import" || addr.resource.mode == Mode::Data);
        for operation in ["read", "plan"].into_iter().chain(id.map(|_| "import")) {
            let look = async |fault| {
                let work = async {
                    match id.filter(|_| operation == "import") {
                        Some(id) => self.import_aside(addr, variables, id).await.map(|()| Vec::new()),
                        None => self.main.preview(Goal::new(variables).only(addr)).await.map(|it| it.changes),
                    }
                };
                self.fault_injector.watching(Watch::new(addr, operation).with(fault), work).await
            };
            let (rehearsed, rehearsal) = look(None).await;
            rehearsed?;
            for fault in rehearsal.faults().filter(|fault| fault.verdict == Verdict::Fail) {
                let (result, Seen { injected: Some(injected_fault), .. }) = look(Some(fault)).await else { continue };
                count += 1;
                let finding = match result.map(|changes| changes.into_iter().find(|change| change.addr == *addr)) {
                    Err(errors) if has_crashed(&errors) => findings::crashes(addr, operation, &injected_fault, &errors),
                    Err(errors)
                        if is_search(operation) && errors.iter().any(|it| it.code == Some(codes::NOT_FOUND)) =>
                    {
                        findings::doubt_is_gone(addr, operation, &injected_fault)
                    }
                    Ok(Some(change)) if change.before.is_null() => {
                        findings::doubt_is_gone(addr, operation, &injected_fault)
                    }
                    // A plan that cannot ask may well assume a change.
                    Ok(Some(_)) if operation == "read" => findings::swallows(addr, operation, &injected_fault),
                    _ => continue,
                };
                return Err(finding.into());
            }
        }
        Ok(((), Passed(format!("{}: {}", one_line(addr), counted(count, "fault")))))
    }

    /// Takes one instance through its life again and again, with another fault in each write.
    pub(super) async fn failed_writes(&self, object: &Change) -> Step<()> {
        let addr = &object.addr;
        let made = Goal::new(self.base).only(addr);
        let (updated, deleted) = (self.update.map(|it| Goal::new(it).only(addr)), made.destroyed());
        let rehearse = async |watch, goal| {
            let (applied, seen) = self.fault_injector.watching(watch, self.main.apply(goal)).await;
            applied.map(|_| seen)
        };

        self.main.apply(deleted).await?;
        let create = rehearse(Watch::new(addr, "create").copying(self.main.files()), made).await?;
        let earlier = self.main.snapshot()?;
        self.checkpoint(addr, &create).await?;
        self.side.restore(&earlier)?;
        *self.aside.lock() = Some(addr.clone());
        let is_recoverable = self.crash(object, &create).await?;
        self.side.restore(&earlier)?;

        self.main.apply(made).await?;
        let update = match updated {
            Some(goal) => rehearse(Watch::new(addr, "update"), goal).await?,
            None => Seen::default(),
        };
        let delete = rehearse(Watch::new(addr, "delete"), deleted).await?;

        let trials = Trials { check: self, object, earlier, rehearsal: &create, is_recoverable };
        let is_safe = |fault: &Fault| is_recoverable || !(fault.is_late && create.calls[fault.index].is_exposed);
        let (mut creates, mut updates, mut deletes) =
            (create.faults().filter(is_safe), update.faults(), delete.faults());
        let mut count = 0;
        while let round @ ([Some(_), ..] | [_, Some(_), _] | [.., Some(_)]) =
            [creates.next(), updates.next(), deletes.next()]
        {
            count += trials.run("create", made, round[0]).await?;
            if let Some((goal, fault)) = updated.zip(round[1]) {
                count += trials.run("update", goal, Some(fault)).await?;
            }
            count += trials.run("delete", deleted, round[2]).await?;
        }
        Ok(((), Passed(format!("{}: {}", one_line(addr), counted(count, "fault")))))
    }

    /// Checks that the first checkpoint of an object is enough to find it, before a fault leaves nothing else.
    async fn checkpoint(&self, addr: &InstanceAddr, create: &Seen) -> Result<(), Diagnostics> {
        let Some(recorded) = create.recorded.clone() else { return Ok(()) };
        self.side.restore(&recorded?)?;
        match self.side.preview(Goal::new(self.base).only(addr).destroyed()).await {
            Ok(preview) if !preview.changes.is_empty() => Ok(()),
            looked => Err(findings::useless_checkpoint(addr, looked.err().as_ref()).into()),
        }
    }

    /// Says whether an object is found again if the run dies just before it is on record.
    ///
    /// Such a run could leave an object that nobody can name. So the create was let finish, and the
    /// recovery starts from a copy of the journal as it was at that moment.
    async fn crash(&self, object: &Change, create: &Seen) -> Result<bool, Diagnostics> {
        let Some((crash, making)) = create.crash.clone().zip(create.making()) else { return Ok(true) };
        let (addr, making) = (&object.addr, &create.calls[making]);
        let goal = Goal::new(self.base).only(addr);
        self.side.restore(&crash?)?;
        let recovered = self.side.apply(goal).await;
        if self.side.state().await?.get(addr).is_none() {
            // The cleanup must not take the copy's open question for a second object.
            self.side.restore(&self.main.snapshot()?)?;
        }
        match recovered {
            Ok(_) => {}
            Err(errors) if findings::is_unsettled(&errors) => {
                let id = self.main.state().await?.get(addr).and_then(|record| record.id());
                if let Some([made, next]) = needless_exposure(create, id.as_deref()) {
                    return Err(findings::late_checkpoint(addr, made, next).into());
                }
                self.note(findings::unprotected(addr, making).into());
                return Ok(false);
            }
            Err(errors) => return Err(findings::lost_in_crash(object, making, Some(&errors)).into()),
        }
        self.side.apply(goal.destroyed()).await?;
        match self.main.remaining(goal.destroyed()).await?.changes.is_empty() {
            true => Ok(true),
            false => Err(findings::lost_in_crash(object, making, None).into()),
        }
    }
}

/// A change, and a later call that the create made without a checkpoint although it knew the object by then.
fn needless_exposure<'a>(create: &'a Seen, id: Option<&str>) -> Option<[&'a Call; 2]> {
    let making = create.making()?;
    let names_it = |call: &Call| id.is_some_and(|id| call.target.split('/').skip(1).any(|segment| segment == id));
    let exposed = create.calls.iter().enumerate().filter(|(_, call)| call.is_exposed && call.function != "tcp.read");
    let (next, _) = exposed.skip(1).find(|(index, call)| *index > making || names_it(call))?;
    Some([create.calls[..next].iter().rfind(|call| call.is_change)?, &create.calls[next]])
}

fn has_crashed(errors: &Diagnostics) -> bool {
    errors.iter().any(|error| matches!(error.code, Some(codes::PANIC | codes::TRAP | codes::CONTRACT)))
}

impl Trials<'_> {
    /// Reaches `goal` in spite of a fault in `operation`, and counts the fault if it came to that.
    async fn run(&self, operation: &'static str, goal: Goal<'_>, fault: Option<Fault>) -> Result<usize, Diagnostics> {
        let (Check { main, side, fault_injector, .. }, addr) = (self.check, &self.object.addr);
        // The main state forgets an object that it takes for deleted, so only a copy can look for it.
        let witness = if operation == "delete" { side } else { main };
        side.restore(&if operation == "delete" { main.snapshot()? } else { self.earlier.clone() })?;
        let watch = Watch::new(addr, operation).with(fault).sparing_exposed(!self.is_recoverable);
        let (applied, seen) = fault_injector.watching(watch, main.apply(goal)).await;
        let Some(injected_fault) = &seen.injected else { return applied.map(|_| 0) };

        if let Err(errors) = &applied {
            let crash = has_crashed(errors).then(|| findings::crashes(addr, operation, injected_fault, errors));
            crash.map_or(Ok(()), Err)?;
            if operation == "create" && self.is_dropped(goal, injected_fault.fault, &seen).await? {
                return Err(findings::dropped(addr, injected_fault).into());
            }
            main.apply(goal).await.map_err(|errors| findings::stuck(addr, operation, injected_fault, Some(&errors)))?;
        }
        match (witness.remaining(goal).await?.changes.is_empty(), applied) {
            (true, _) => Ok(1),
            (false, Ok(_)) => Err(findings::swallows(addr, operation, injected_fault).into()),
            (false, Err(_)) => Err(findings::stuck(addr, operation, injected_fault, None).into()),
        }
    }

    /// Whether a create that failed has made an object of which the state has no trace.
    async fn is_dropped(&self, goal: Goal<'_>, fault: Fault, seen: &Seen) -> Result<bool, Diagnostics> {
        let (Check { main, side, .. }, addr) = (self.check, &self.object.addr);
        if seen.making().is_none() || main.state().await?.last_known(addr).is_some() {
            return Ok(false);
        }
        if !side.remaining(goal.destroyed()).await?.changes.is_empty() {
            return Ok(true);
        }
        // With its token gone, an object that the server named cannot be looked for. But it was made, and not undone.
        let was_made = self.rehearsal.making().is_some_and(|making| (fault.index, fault.is_late) >= (making, true));
        let is_undone = seen.calls.iter().skip(fault.index + 1).any(|call| call.is_change);
        let is_lost = self.object.schema.idempotent_create && was_made && !is_undone;
        if is_lost {
            self.check.left.lock().push(format!("{}, whose id was never learned", one_line(addr)));
        }
        Ok(is_lost)
    }
}
