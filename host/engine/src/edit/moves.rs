//! Moves instances within a state, by Terraform's rules for `state mv`. This does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, ResourceAddr, Str, Target, printable};
use bulkhead_state::{Record, State};

use super::instances::{all_instances, put_instance, take_instance};

/// The move of one instance to a new address.
#[derive(Debug)]
pub struct Moved {
    /// The old address.
    pub from: InstanceAddr,
    /// The new address.
    pub to: InstanceAddr,
}

/// Moves the instance, resource or module at `from` to `to`, and returns the move of each instance.
pub(super) fn move_target(state: &mut State, from: &Target, to: &Target) -> Result<Vec<Moved>, Diagnostic> {
    let instances = all_instances(state);
    let moves = match (from, to) {
        (Target::Module(from), Target::Module(to)) => module_moves(&instances, from, to),
        (Target::Resource(from), Target::Resource(to)) => resource_moves(&instances, from, to),
        (Target::Module(_), _) => Err("a module can only move to a module's address".into()),
        (Target::Resource(from), _) => Err(format!("name the resource too, as in `{to}.{}`", from.resource)),
    };
    let moves =
        moves.map_err(|reason| Diagnostic::error(printable(&format!("cannot move {from} to {to}: {reason}"))))?;
    if moves.is_empty() {
        return Err(from.unmatched(&instances));
    }
    apply_moves(state, &moves);
    Ok(moves)
}

/// Makes `moves` in `state`, and updates the stored dependencies to match.
pub(crate) fn apply_moves(state: &mut State, moves: &[Moved]) {
    // All instances are taken out before any is put back, since a module can move into itself.
    let mut taken = Vec::new();
    for Moved { from, to } in moves {
        if let Some(instance) = take_instance(state, from) {
            taken.push((instance, to));
        }
    }
    for (instance, to) in taken {
        put_instance(state, instance, to);
    }
    update_dependencies(state, moves);
}

/// Returns the moves of the `instances` in the module `from` and below it, or the reason why they cannot be made.
fn module_moves(instances: &[InstanceAddr], from: &ModuleAddr, to: &ModuleAddr) -> Result<Vec<Moved>, String> {
    let occupied_modules: BTreeSet<_> = instances.iter().map(|addr| &addr.module).collect();
    let mut moves = Vec::new();
    for addr in instances {
        let Some(inner_steps) = addr.module.0.strip_prefix(&from.0[..]) else { continue };
        let module = ModuleAddr([&to.0, inner_steps].concat());
        if occupied_modules.contains(&module) {
            return Err(format!("{module} is already in the state"));
        }
        moves.push(Moved { from: addr.clone(), to: InstanceAddr { module, ..addr.clone() } });
    }
    Ok(moves)
}

/// Returns the moves of the `instances` that `from` names, or the reason why they cannot be made.
fn resource_moves(instances: &[InstanceAddr], from: &InstanceAddr, to: &InstanceAddr) -> Result<Vec<Moved>, String> {
    if from.resource.mode != to.resource.mode {
        return Err("a resource cannot become a data source, or the other way round".into());
    }
    if from.resource.type_name != to.resource.type_name {
        return Err("the types differ".into());
    }
    let source = Target::Resource(from.clone());
    let sources: Vec<_> = instances.iter().filter(|addr| source.contains(addr)).cloned().collect();
    if sources.is_empty() {
        return Ok(Vec::new());
    }

    // An address with no key means an instance if the state has an instance with no key, and otherwise the whole
    // resource.
    if sources.contains(from) {
        if instances.contains(to) {
            return Err(format!("{to} is already in the state"));
        }
        return Ok(vec![Moved { from: from.clone(), to: to.clone() }]);
    }
    if to.key != InstanceKey::Single {
        return Err("a whole resource cannot become one instance".into());
    }
    let destination = Target::Resource(to.clone());
    if instances.iter().any(|addr| destination.contains(addr)) {
        return Err(format!("{to} is already in the state"));
    }
    let keeping_key = |from: InstanceAddr| Moved { to: InstanceAddr { key: from.key.clone(), ..to.clone() }, from };
    Ok(sources.into_iter().map(keeping_key).collect())
}

/// Returns the name that a block has in stored dependencies, which is its address with no keys.
fn block_name(module: &ModuleAddr, resource: &ResourceAddr) -> Str {
    module.without_keys().qualify(resource).into()
}

/// Makes the stored dependencies name the new blocks, so that a destroy straight after `moves` keeps its order.
fn update_dependencies(state: &mut State, moves: &[Moved]) {
    let name_of = |addr: &InstanceAddr| block_name(&addr.module, &addr.resource);
    let new_names: BTreeMap<_, _> = moves.iter().map(|moved| (name_of(&moved.from), name_of(&moved.to))).collect();
    let existing_blocks: BTreeSet<_> =
        state.resources.keys().map(|(module, resource)| block_name(module, resource)).collect();

    // Each edge pairs a block with a block that it depends on.
    let mut edges = BTreeSet::new();
    rewrite_dependencies(state, |block, dependencies| {
        let mut updated = BTreeSet::new();
        for dependency in dependencies {
            let new_name = new_names.get(dependency);
            if let Some(new_name) = new_name {
                updated.insert(new_name.clone());
            }
            // The old name stays too if only some of its block's instances have moved.
            if new_name.is_none() || existing_blocks.contains(dependency) {
                updated.insert(dependency.clone());
            }
        }
        edges.extend(updated.iter().map(|dependency| (block.clone(), dependency.clone())));
        updated
    });

    // An instance that joins another block can leave two blocks depending on each other, or one on itself.
    let destinations: BTreeSet<_> = new_names.values().collect();
    rewrite_dependencies(state, |block, dependencies| {
        let is_circular = |dependency: &Str| {
            let involves_move = destinations.contains(block) || destinations.contains(dependency);
            involves_move && edges.contains(&(dependency.clone(), block.clone()))
        };
        dependencies.iter().filter(|dependency| !is_circular(dependency)).cloned().collect()
    });
}

/// Replaces the dependencies of each record. `rewrite` gets the name of the record's block, and its
/// current dependencies.
fn rewrite_dependencies(state: &mut State, mut rewrite: impl FnMut(&Str, &[Str]) -> BTreeSet<Str>) {
    for ((module, addr), resource) in &mut state.resources {
        let block = block_name(module, addr);
        let unsettled = resource.unsettled.values_mut().map(|unsettled| &mut unsettled.record);
        for record in resource.instances.values_mut().chain(resource.deposed.values_mut()).chain(unsettled) {
            let dependencies = rewrite(&block, &record.dependencies);
            if !dependencies.iter().eq(record.dependencies.iter()) {
                Arc::<Record>::make_mut(record).dependencies = dependencies.into_iter().collect();
            }
        }
    }
}
