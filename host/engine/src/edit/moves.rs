//! Terraform's rules for `state mv`. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, ResourceAddr, Str, Target, printable};
use bulkhead_state::{Record, Resource, State};

use super::target::{instances, take};

/// An instance that has a new address.
#[derive(Debug)]
pub struct Moved {
    /// Where it was.
    pub from: InstanceAddr,
    /// Where it is.
    pub to: InstanceAddr,
}

pub(super) fn relocate(state: &mut State, from: &Target, to: &Target) -> Result<Vec<Moved>, Diagnostic> {
    let all = instances(state);
    let moves = match (from, to) {
        (Target::Module(from), Target::Module(to)) => of_module(&all, from, to),
        (Target::Resource(from), Target::Resource(to)) => of_resource(&all, from, to),
        (Target::Module(_), _) => Err("a module can only move to a module's address".into()),
        (Target::Resource(from), _) => Err(format!("name the resource too, as in `{to}.{}`", from.resource)),
    };
    let moves = moves.map_err(|why| Diagnostic::error(printable(&format!("cannot move {from} to {to}: {why}"))))?;
    if moves.is_empty() {
        return Err(from.unmatched(&all));
    }
    carry_out(state, &moves);
    Ok(moves)
}

pub(crate) fn carry_out(state: &mut State, moves: &[Moved]) {
    // All leave before any arrives, since a module can move into itself.
    let taken: Vec<_> = moves.iter().filter_map(|moved| Some((take(state, &moved.from)?, &moved.to))).collect();
    taken.into_iter().for_each(|(instance, to)| put(state, instance, to));
    follow(state, moves);
}

fn of_module(all: &[InstanceAddr], from: &ModuleAddr, to: &ModuleAddr) -> Result<Vec<Moved>, String> {
    let moved = |addr: &InstanceAddr| {
        let module = ModuleAddr([&to.0, addr.module.0.strip_prefix(&from.0[..])?].concat());
        Some(Moved { from: addr.clone(), to: InstanceAddr { module, ..addr.clone() } })
    };
    let (moves, used): (Vec<_>, BTreeSet<_>) =
        (all.iter().filter_map(moved).collect(), all.iter().map(|addr| &addr.module).collect());
    match moves.iter().find(|moved| used.contains(&moved.to.module)) {
        Some(clash) => Err(format!("{} is already in the state", clash.to.module)),
        None => Ok(moves),
    }
}

fn of_resource(all: &[InstanceAddr], from: &InstanceAddr, to: &InstanceAddr) -> Result<Vec<Moved>, String> {
    if from.resource.mode != to.resource.mode {
        return Err("a resource cannot become a data source, or the other way round".into());
    }
    if from.resource.type_name != to.resource.type_name {
        return Err("the types differ".into());
    }
    let of = |block: &InstanceAddr| {
        let block = Target::Resource(block.clone());
        all.iter().filter(move |addr| block.contains(addr))
    };
    let sources: Vec<_> = of(from).cloned().collect();
    match () {
        () if sources.is_empty() => Ok(Vec::new()),
        // An address with no key is an instance if there is such a one, and otherwise the whole resource.
        () if sources.contains(from) && all.contains(to) => Err(format!("{to} is already in the state")),
        () if sources.contains(from) => Ok(vec![Moved { from: from.clone(), to: to.clone() }]),
        () if to.key != InstanceKey::Single => Err("a whole resource cannot become one instance".into()),
        () if of(to).next().is_some() => Err(format!("{to} is already in the state")),
        () => {
            let moved = |from: InstanceAddr| Moved { to: InstanceAddr { key: from.key.clone(), ..to.clone() }, from };
            Ok(sources.into_iter().map(moved).collect())
        }
    }
}

/// A block that is already there keeps its provider.
fn put(state: &mut State, instance: Resource, addr: &InstanceAddr) {
    let block = (addr.module.clone(), addr.resource.clone());
    let resource = state.resources.entry(block).or_insert_with(|| instance.emptied());
    resource.instances.extend(instance.instances.into_values().map(|it| (addr.key.clone(), it)));
    resource.unsettled.extend(instance.unsettled.into_values().map(|it| (addr.key.clone(), it)));
    resource.deposed.extend(instance.deposed.into_iter().map(|((_, name), it)| ((addr.key.clone(), name), it)));
}

/// How dependencies name a block: with no keys.
fn block_name(module: &ModuleAddr, resource: &ResourceAddr) -> Str {
    module.without_keys().qualify(resource).into()
}

/// Makes stored dependencies name the new blocks, so that a destroy straight after keeps its order.
fn follow(state: &mut State, moves: &[Moved]) {
    let name = |addr: &InstanceAddr| block_name(&addr.module, &addr.resource);
    let renamed: BTreeMap<_, _> = moves.iter().map(|moved| (name(&moved.from), name(&moved.to))).collect();
    let present: BTreeSet<_> = state.resources.keys().map(|(module, resource)| block_name(module, resource)).collect();
    let mut edges = BTreeSet::new();
    rewrite(state, |own, needs| {
        let kept = needs.iter().filter(|need| !renamed.contains_key(*need) || present.contains(*need));
        let needs: BTreeSet<_> = kept.chain(needs.iter().filter_map(|need| renamed.get(need))).cloned().collect();
        edges.extend(needs.iter().map(|need| (own.clone(), need.clone())));
        needs
    });
    // An instance that joins another block can leave two blocks needing each other, or one itself.
    let arrived: BTreeSet<_> = renamed.values().collect();
    rewrite(state, |own, needs| {
        let is_circular = |need: &Str| {
            (arrived.contains(own) || arrived.contains(need)) && edges.contains(&(need.clone(), own.clone()))
        };
        needs.iter().filter(|need| !is_circular(need)).cloned().collect()
    });
}

/// Gives each record the dependencies that `change` makes of its block's name and its present ones.
fn rewrite(state: &mut State, mut change: impl FnMut(&Str, &[Str]) -> BTreeSet<Str>) {
    for ((module, addr), resource) in &mut state.resources {
        let own = block_name(module, addr);
        let unsettled = resource.unsettled.values_mut().map(|it| &mut it.record);
        for record in resource.instances.values_mut().chain(resource.deposed.values_mut()).chain(unsettled) {
            let needs = change(&own, &record.dependencies);
            if !needs.iter().eq(record.dependencies.iter()) {
                Arc::<Record>::make_mut(record).dependencies = needs.into_iter().collect();
            }
        }
    }
}
