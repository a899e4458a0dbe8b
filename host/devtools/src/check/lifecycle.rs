//! The life of the example's objects, with nothing in their way.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_engine::{Action, Change, Variables};
use bulkhead_model::schema::Hook;
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Str, Target, Value};
use bulkhead_views::render::text::{counted, first_few};

use super::Went::{Passed, Skipped};
use super::harness::{Goal, Snapshot};
use super::{Check, Step, UPDATE_FILE, findings};

/// The ids under which objects can be imported.
type ImportIds = BTreeMap<InstanceAddr, String>;

impl Check<'_> {
    /// Goes through all steps, as far as each leaves the next one a chance.
    pub(super) async fn run(&self, objects: &[Change]) -> Option<()> {
        let objects = one_of_each_block(objects, |object| &object.addr);
        let (mut variables, mut ids) = (self.base, ImportIds::new());
        let mut outputs = self.step("create", self.create()).await?;
        self.step("read", self.read()).await?;
        if self.step("empty plan", self.empty_plan()).await.is_some() {
            if let Some(updated) = self.step("update", self.update()).await? {
                (variables, outputs) = updated;
            }
            ids = self.step("import", self.import(&objects, variables, &outputs)).await.unwrap_or_default();
        }
        // Faults say little about a provider that fails without them.
        if !self.has_failed() {
            let stored: Vec<_> = self.main.state().await.map_err(|it| self.note(it.into())).ok()?.addresses().collect();
            for addr in one_of_each_block(&stored, |addr| addr) {
                self.step("failed reads", self.failed_reads(addr, variables, ids.get(addr))).await;
            }
        }
        let before = self.step("delete", self.delete()).await?;
        self.step("second delete", self.second_delete(&before)).await?;
        if self.has_failed() {
            return self.step("failed writes", async { Ok(((), Skipped("until the rest passes".into()))) }).await;
        }
        for object in objects {
            self.step("failed writes", self.failed_writes(object)).await;
            self.clear_side().await;
        }
        Some(())
    }

    async fn create(&self) -> Step<BTreeMap<Str, Value>> {
        let applied = self.main.apply(Goal::new(self.base)).await?;
        self.note(applied.diagnostics);
        Ok((applied.outputs, Passed(counted(applied.counts.add, "object"))))
    }

    async fn read(&self) -> Step<()> {
        let preview = self.main.remaining(Goal::new(self.base)).await?;
        let gone = preview.drift.iter().filter(|drift| drift.after.is_null());
        none_of(gone.map(|drift| findings::vanished(&drift.addr, "create")).collect())?;
        Ok(((), Passed(String::new())))
    }

    async fn empty_plan(&self) -> Step<()> {
        // The server has had its time in the step before.
        none_of(findings::perpetual_diffs(&self.main.preview(Goal::new(self.base)).await?, "create"))?;
        Ok(((), Passed(String::new())))
    }

    async fn update(&self) -> Step<Option<(&Variables, BTreeMap<Str, Value>)>> {
        let Some(variables) = self.update else {
            return Ok((None, Skipped(format!("the example has no {UPDATE_FILE}"))));
        };
        let changes = self.main.preview(Goal::new(variables)).await?.changes;
        if changes.is_empty() {
            let error = Diagnostic::error(format!("{UPDATE_FILE} changes no object"));
            return Err(error.hint("set a variable that a resource uses, to another value than it has").into());
        }
        let applied = self.main.apply(Goal::new(variables)).await?;
        none_of(findings::perpetual_diffs(&self.main.remaining(Goal::new(variables)).await?, "update"))?;
        let count = |action| changes.iter().filter(|change| change.action == action).count();
        let summary = format!("{} in place, {} replaced", count(Action::Update), count(Action::Replace));
        Ok((Some((variables, applied.outputs)), Passed(summary)))
    }

    async fn import(
        &self,
        objects: &[&Change],
        variables: &Variables,
        outputs: &BTreeMap<Str, Value>,
    ) -> Step<ImportIds> {
        let (state, mut ids, mut found) = (self.main.state().await?, ImportIds::new(), Diagnostics::default());
        let importable = objects.iter().filter(|object| object.schema.implements.contains(&Hook::Import));
        // The update may have taken an instance away.
        for (addr, record) in importable.filter_map(|object| Some((&object.addr, state.get(&object.addr)?))) {
            let named = outputs.get("import_ids").and_then(|ids| ids.field(&addr.to_string()).as_str());
            let Some(id) = named.map(str::to_owned).or_else(|| record.id()) else {
                found.push(findings::no_import_id(addr));
                continue;
            };
            match self.import_aside(addr, variables, &id).await {
                Err(errors) => found.push(findings::not_imported(addr, &errors)),
                Ok(()) => {
                    let changes = self.side.preview(Goal::new(variables).only(addr)).await?.changes;
                    found.extend(changes.iter().filter(|change| change.addr == *addr).map(findings::import_differs));
                }
            }
            ids.insert(addr.clone(), id);
        }
        if found.has_errors() {
            return Err(found);
        }
        self.note(found);
        if ids.is_empty() {
            return Ok((ids, Skipped("no type in the example can be imported".into())));
        }
        let summary = first_few(ids.keys());
        Ok((ids, Passed(summary)))
    }

    /// Imports an object into a copy of the state that lacks it.
    pub(super) async fn import_aside(
        &self,
        addr: &InstanceAddr,
        variables: &Variables,
        id: &str,
    ) -> Result<(), Diagnostics> {
        self.side.restore(&self.main.snapshot()?)?;
        self.side.engine.forget(&[Target::Resource(addr.clone())], false).await?;
        self.side.engine.import(variables.clone(), addr, id).await.map(drop)
    }

    async fn delete(&self) -> Step<Snapshot> {
        let (before, goal) = (self.main.snapshot()?, Goal::new(self.base).destroyed());
        let deleted = self.main.apply(goal).await?.counts.destroy;
        // The record goes back, so that whatever has survived is still there for the cleanup.
        self.main.restore(&before)?;
        none_of(self.main.remaining(goal).await?.changes.iter().map(|it| findings::survives(&it.addr)).collect())?;
        Ok((before, Passed(counted(deleted, "object"))))
    }

    async fn second_delete(&self, before: &Snapshot) -> Step<()> {
        self.main.restore(before)?;
        let deleted = self.main.apply(Goal::new(self.base).destroyed().unrefreshed()).await;
        let explain =
            |it: Diagnostic| if it.is_error() && it.subject.is_some() { findings::second_delete(it) } else { it };
        deleted.map_err(|errors| errors.into_iter().map(explain).collect::<Diagnostics>())?;
        Ok(((), Passed(String::new())))
    }
}

/// The instances of a block differ too little to be worth the trials of each.
fn one_of_each_block<T>(instances: &[T], addr: impl Fn(&T) -> &InstanceAddr) -> Vec<&T> {
    let mut blocks = BTreeSet::new();
    instances.iter().filter(|it| blocks.insert(addr(it).module.without_keys().qualify(&addr(it).resource))).collect()
}

fn none_of(findings: Diagnostics) -> Result<(), Diagnostics> {
    if findings.is_empty() { Ok(()) } else { Err(findings) }
}
