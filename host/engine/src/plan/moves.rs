//! Moves the objects in a copy of the state to the addresses that the configuration has for them. This does no I/O.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ptr;
use std::sync::Arc;

use bulkhead_config::{ModuleId, Moved as MovedBlock, Repetition, Tree};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Mode, ModuleAddr, Str, Target};
use bulkhead_state::State;

use crate::Moved;
use crate::edit::{all_instances, apply_moves};
use crate::listing::truncated_list;

/// A state after the `moved` blocks, and after the moves that adding or removing `count` implies.
#[derive(Clone)]
pub(crate) struct MovedState {
    pub(crate) state: Arc<State>,
    /// For each instance that has moved, the address under which the backend still has it.
    pub(crate) previous_addresses: Arc<HashMap<InstanceAddr, InstanceAddr>>,
}

impl MovedState {
    /// Makes the moves in a copy of the `stored` state, and adds a warning for each `moved` block that is blocked.
    pub(crate) fn new(tree: &Tree, stored: &Arc<State>, warnings: &mut Diagnostics) -> Self {
        let moved_blocks = MovedBlocks::new(tree);
        let mut moved_state = Self::without_moves(stored.clone());
        if !moved_blocks.is_empty() {
            let blocked = moved_state.move_instances(|addr| moved_blocks.destination(tree, addr));
            for Moved { from, to } in blocked {
                let warning = Diagnostic::warning(format!("{from} cannot move to {to}, which has an object already"));
                warnings.push(warning.hint("to keep it, move one of the two elsewhere with `bulkhead state mv`"));
            }
        }
        // A `moved` block says what the key of its object is to be, so no implied move follows it.
        let explicitly_moved = moved_state.previous_addresses.clone();
        moved_state.move_instances(|addr| {
            if explicitly_moved.contains_key(addr) { None } else { implied_destination(tree, addr) }
        });
        moved_state
    }

    /// Returns `state` as it is.
    pub(crate) fn without_moves(state: Arc<State>) -> Self {
        Self { state, previous_addresses: Arc::default() }
    }

    /// Fails unless `targets` cover both addresses of every move. The apply would store all the moves, although the
    /// plan showed only some.
    pub(super) fn check_targets_cover_moves(&self, targets: &[Target]) -> Result<(), Diagnostic> {
        if targets.is_empty() {
            return Ok(());
        }
        let addresses = self.previous_addresses.iter().flat_map(|(to, from)| [to, from]);
        let uncovered: BTreeSet<_> =
            addresses.filter(|addr| !targets.iter().any(|target| target.contains(addr))).collect();
        if uncovered.is_empty() {
            return Ok(());
        }
        Err(Diagnostic::error("`-target` leaves out the old or new address of objects that have moved")
            .detail(truncated_list(uncovered.iter().map(ToString::to_string)))
            .hint("target these too, or first apply without `-target`"))
    }

    /// Moves each instance to its `destination`, if it has one. Returns the moves whose destination was taken.
    fn move_instances(&mut self, destination: impl Fn(&InstanceAddr) -> Option<InstanceAddr>) -> Vec<Moved> {
        let instances = all_instances(&self.state);
        let mut moves = Vec::new();
        for from in &instances {
            if let Some(to) = destination(from) {
                moves.push(Moved { from: from.clone(), to });
            }
        }
        let blocked = remove_blocked_moves(&mut moves, &instances);
        if !moves.is_empty() {
            apply_moves(Arc::make_mut(&mut self.state), &moves);
            self.note_previous_addresses(moves);
        }
        blocked
    }

    fn note_previous_addresses(&mut self, moves: Vec<Moved>) {
        let previous_addresses = Arc::make_mut(&mut self.previous_addresses);
        // All the old entries are removed first, since one instance may move to the address that another leaves.
        let mut entries = Vec::new();
        for Moved { from, to } in moves {
            let stored_addr = previous_addresses.remove(&from).unwrap_or(from);
            if stored_addr != to {
                entries.push((to, stored_addr));
            }
        }
        previous_addresses.extend(entries);
    }
}

/// Takes out of `moves` those whose destination is taken, by one of the `instances` that stays or by an earlier move.
fn remove_blocked_moves(moves: &mut Vec<Moved>, instances: &[InstanceAddr]) -> Vec<Moved> {
    let mut blocked = Vec::new();
    // An instance that has to stay may block another move in turn.
    while !moves.is_empty() {
        let leaving: HashSet<_> = moves.iter().map(|moved| moved.from.clone()).collect();
        let mut taken: HashSet<_> = instances.iter().filter(|addr| !leaving.contains(addr)).cloned().collect();
        let newly_blocked: Vec<_> = moves.extract_if(.., |moved| !taken.insert(moved.to.clone())).collect();
        if newly_blocked.is_empty() {
            break;
        }
        blocked.extend(newly_blocked);
    }
    blocked
}

/// An index of the `moved` blocks. For each module that has any, it maps a block's `from` to the block's position.
pub(super) struct MovedBlocks(HashMap<ModuleId, HashMap<String, usize>>);

/// A part of a module address: the name and the instance key of each `module` block in it.
type ModuleSteps = [(Str, InstanceKey)];

impl MovedBlocks {
    pub(super) fn new(tree: &Tree) -> Self {
        let mut by_module = HashMap::new();
        for (id, module_node) in tree.modules() {
            let blocks = &module_node.module.moved;
            if !blocks.is_empty() {
                let positions = blocks.iter().enumerate().map(|(position, block)| (block.from.to_string(), position));
                by_module.insert(id, positions.collect());
            }
        }
        Self(by_module)
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the blocks that move `addr`, each with the address that it moves it to. A block that names something
    /// more specific comes first, so one about a resource comes before one about its module.
    pub(super) fn matching<'a>(&self, tree: &'a Tree, addr: &InstanceAddr) -> Vec<(&'a MovedBlock, InstanceAddr)> {
        let mut matches = Vec::new();
        let mut module = ModuleId::ROOT;
        // A block can be in any module on the way from the root to the instance.
        for depth in 0..=addr.module.0.len() {
            let (outer, inner) = addr.module.0.split_at(depth);
            if let Some(positions) = self.0.get(&module) {
                for (step_count, from) in possible_sources(inner, addr) {
                    let Some(position) = positions.get(&from.to_string()) else { continue };
                    let block = &tree[module].module.moved[*position];
                    if let Some(to) = destination_by_block(outer, inner, block, addr) {
                        matches.push((depth + step_count, block, to));
                    }
                }
            }
            let Some((call_name, _)) = inner.first() else { break };
            let Some(child) = tree[module].children.get(call_name) else { break };
            module = *child;
        }
        matches.sort_by_key(|(specificity, ..)| Reverse(*specificity));
        matches.into_iter().map(|(_, block, to)| (block, to)).collect()
    }

    /// Returns where a chain of `moved` blocks takes `addr`, if it takes it anywhere else. Each block applies only
    /// once, so the chain ends even if a block moves a module into itself.
    fn destination(&self, tree: &Tree, addr: &InstanceAddr) -> Option<InstanceAddr> {
        let mut current = addr.clone();
        let mut used_blocks = HashSet::new();
        loop {
            let mut matches = self.matching(tree, &current).into_iter();
            let Some((block, next)) = matches.find(|(block, _)| !used_blocks.contains(&ptr::from_ref(*block))) else {
                break;
            };
            used_blocks.insert(ptr::from_ref(block));
            current = next;
        }
        if current == *addr { None } else { Some(current) }
    }
}

/// Returns every `from` that would match `addr`, each with its number of steps. `inner` is the path from the module
/// with the `moved` block to the module of `addr`.
fn possible_sources(inner: &ModuleSteps, addr: &InstanceAddr) -> Vec<(usize, Target)> {
    let mut sources = Vec::new();
    for key in [&addr.key, &InstanceKey::Single] {
        let relative_addr =
            InstanceAddr { module: ModuleAddr(inner.to_vec()), resource: addr.resource.clone(), key: key.clone() };
        sources.push((inner.len() + 1, Target::Resource(relative_addr)));
    }
    for (depth, (name, module_key)) in inner.iter().enumerate() {
        for key in [module_key, &InstanceKey::Single] {
            let module = ModuleAddr([&inner[..depth], &[(name.clone(), key.clone())]].concat());
            sources.push((depth + 1, Target::Module(module)));
        }
    }
    sources
}

/// Returns where one `moved` block takes `addr`, if it applies to it. The block is in the module instance `outer`, and
/// `inner` is the rest of the module address of `addr`.
fn destination_by_block(
    outer: &ModuleSteps,
    inner: &ModuleSteps,
    block: &MovedBlock,
    addr: &InstanceAddr,
) -> Option<InstanceAddr> {
    match (&block.from, &block.to) {
        (Target::Resource(from), Target::Resource(to)) if from.resource == addr.resource && from.module.0 == inner => {
            Some(InstanceAddr {
                module: ModuleAddr([outer, &to.module.0].concat()),
                resource: to.resource.clone(),
                key: moved_key(block, &addr.key)?,
            })
        }
        (Target::Module(from), Target::Module(to)) => {
            let ((old_name, _), old_parents) = from.0.split_last()?;
            let ((new_name, _), new_parents) = to.0.split_last()?;
            let ((name, key), children) = inner.strip_prefix(old_parents)?.split_first()?;
            if name != old_name {
                return None;
            }
            let new_step = (new_name.clone(), moved_key(block, key)?);
            let module = ModuleAddr([outer, new_parents, &[new_step], children].concat());
            Some(InstanceAddr { module, ..addr.clone() })
        }
        _ => None,
    }
}

/// Returns the key that `block` gives to the instance with `key`, or `None` if the block is about another instance.
fn moved_key(block: &MovedBlock, key: &InstanceKey) -> Option<InstanceKey> {
    let from_key = block.from.key();
    let to_key = block.to.key();
    if *from_key == InstanceKey::Single && *to_key == InstanceKey::Single {
        // With no key at either end, all instances move and keep their keys.
        Some(key.clone())
    } else if key == from_key {
        Some(to_key.clone())
    } else {
        None
    }
}

/// Returns where a managed instance moves because `count` was added to or removed from its block, or from an enclosing
/// `module` block.
fn implied_destination(tree: &Tree, addr: &InstanceAddr) -> Option<InstanceAddr> {
    if addr.resource.mode != Mode::Managed {
        return None;
    }
    let module = tree.find(&addr.module)?;
    let resource = tree[module].module.resources.get(&addr.resource)?;
    let mut moved = InstanceAddr { key: implied_key(&resource.repetition, &addr.key), ..addr.clone() };
    let calls_from_innermost = tree.ancestry(module).filter_map(|id| tree.call(id));
    for ((_, key), call) in moved.module.0.iter_mut().rev().zip(calls_from_innermost) {
        *key = implied_key(&call.repetition, key);
    }
    if moved == *addr { None } else { Some(moved) }
}

/// Turns no key into `[0]` for a block with `count`, and `[0]` into no key for a block with one instance.
fn implied_key(repetition: &Repetition, key: &InstanceKey) -> InstanceKey {
    match (repetition, key) {
        (Repetition::Single, InstanceKey::Index(0)) => InstanceKey::Single,
        (Repetition::Count(_), InstanceKey::Single) => InstanceKey::Index(0),
        _ => key.clone(),
    }
}
