//! Giving objects the addresses that the configuration has for them now. No I/O.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ptr;
use std::sync::Arc;

use bulkhead_config::{ModuleId, Moved as Statement, Repetition, Tree};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Mode, ModuleAddr, Str, Target};
use bulkhead_state::State;

use crate::Moved;
use crate::edit::{carry_out, instances};
use crate::graph::listing;

/// A state after `moved` blocks, and after the moves that adding or removing `count` implies.
#[derive(Clone)]
pub(crate) struct MovedState {
    pub(crate) state: Arc<State>,
    /// Where each instance that has moved is still stored.
    pub(crate) origins: Arc<HashMap<InstanceAddr, InstanceAddr>>,
}

impl MovedState {
    pub(crate) fn new(tree: &Tree, stored: &Arc<State>, warnings: &mut Diagnostics) -> Self {
        let statements = Statements::of(tree);
        let mut moved = Self { state: stored.clone(), origins: Arc::default() };
        if !statements.0.is_empty() {
            warnings.extend(moved.shift(|addr| statements.destination(tree, addr)).into_iter().map(
                |Moved { from, to }| {
                    Diagnostic::warning(format!("{from} cannot move to {to}, which has an object already"))
                        .hint("to keep it, move one of the two elsewhere with `bulkhead state mv`")
                },
            ));
        }
        // Whoever moves an object has said what its key is to be.
        let stated = moved.origins.clone();
        moved.shift(|addr| implied(tree, addr).filter(|_| !stated.contains_key(addr)));
        moved
    }

    /// A plan for some `targets` would store all the moves, and show only some.
    pub(super) fn check_covered(&self, targets: &[Target]) -> Result<(), Diagnostic> {
        let ends = self.origins.iter().flat_map(|(to, from)| [to, from]).filter(|_| !targets.is_empty());
        let missed: BTreeSet<_> = ends.filter(|addr| !targets.iter().any(|target| target.contains(addr))).collect();
        if missed.is_empty() {
            return Ok(());
        }
        Err(Diagnostic::error("`-target` leaves out the old or new address of objects that have moved")
            .detail(listing(missed.iter().map(ToString::to_string), missed.len()))
            .hint("target these too, or first apply without `-target`"))
    }

    /// Moves each instance to its `destination`, and returns the moves whose way was blocked.
    fn shift(&mut self, destination: impl Fn(&InstanceAddr) -> Option<InstanceAddr>) -> Vec<Moved> {
        let all = instances(&self.state);
        let (mut moves, mut blocked): (Vec<_>, _) = (
            all.iter().filter_map(|from| Some(Moved { to: destination(from)?, from: from.clone() })).collect(),
            Vec::new(),
        );
        // One that has to stay may block another in turn.
        while !moves.is_empty() {
            let leaving: HashSet<_> = moves.iter().map(|moved| moved.from.clone()).collect();
            let mut taken: HashSet<_> = all.iter().filter(|addr| !leaving.contains(addr)).cloned().collect();
            let before = blocked.len();
            blocked.extend(moves.extract_if(.., |moved| !taken.insert(moved.to.clone())));
            if blocked.len() == before {
                carry_out(Arc::make_mut(&mut self.state), &moves);
                let origins = Arc::make_mut(&mut self.origins);
                let arrived: Vec<_> =
                    moves.drain(..).map(|Moved { from, to }| (to, origins.remove(&from).unwrap_or(from))).collect();
                origins.extend(arrived.into_iter().filter(|(to, from)| to != from));
            }
        }
        blocked
    }
}

/// The `moved` blocks of the modules that have any: by module, and then by `from`.
pub(super) struct Statements(HashMap<ModuleId, HashMap<String, usize>>);

impl Statements {
    pub(super) fn of(tree: &Tree) -> Self {
        let index = |all: &[Statement]| all.iter().map(|moved| moved.from.to_string()).zip(0..).collect();
        let modules = tree.modules().filter(|(_, placed)| !placed.module.moved.is_empty());
        Self(modules.map(|(id, placed)| (id, index(&placed.module.moved))).collect())
    }

    /// The blocks that move `addr`, and where to. What is said of a part comes before what is said of the whole.
    pub(super) fn about<'a>(&self, tree: &'a Tree, addr: &InstanceAddr) -> Vec<(&'a Statement, InstanceAddr)> {
        let (mut found, mut module) = (Vec::new(), Some(ModuleId::ROOT));
        for depth in 0..=addr.module.0.len() {
            let Some(id) = module else { break };
            let (outer, inner) = addr.module.0.split_at(depth);
            if let Some(index) = self.0.get(&id) {
                for (precision, name) in names(inner, addr) {
                    let moved = index.get(&name.to_string()).map(|at| &tree[id].module.moved[*at]);
                    found.extend(moved.and_then(|it| Some((depth + precision, it, step(outer, inner, it, addr)?))));
                }
            }
            module = inner.first().and_then(|(name, _)| tree[id].children.get(name).copied());
        }
        found.sort_by_key(|(precision, ..)| std::cmp::Reverse(*precision));
        found.into_iter().map(|(_, moved, to)| (moved, to)).collect()
    }

    /// Where a chain of blocks leads. Each applies once, so one that moves a module into itself ends.
    fn destination(&self, tree: &Tree, addr: &InstanceAddr) -> Option<InstanceAddr> {
        let (mut here, mut used) = (addr.clone(), HashSet::new());
        while let Some((_, next)) = self.about(tree, &here).into_iter().find(|(it, _)| used.insert(ptr::from_ref(*it)))
        {
            here = next;
        }
        Some(here).filter(|here| here != addr)
    }
}

type Calls = [(Str, InstanceKey)];

/// All that a `from` could say to mean `addr`, which is `inner` below it, each with the number of its steps.
fn names(inner: &Calls, addr: &InstanceAddr) -> Vec<(usize, Target)> {
    let mut names = Vec::new();
    for key in [&addr.key, &InstanceKey::Single] {
        let (module, resource) = (ModuleAddr(inner.to_vec()), addr.resource.clone());
        names.push((inner.len() + 1, Target::Resource(InstanceAddr { module, resource, key: key.clone() })));
    }
    for (depth, (name, own)) in inner.iter().enumerate() {
        for key in [own, &InstanceKey::Single] {
            let module = ModuleAddr([&inner[..depth], &[(name.clone(), key.clone())]].concat());
            names.push((depth + 1, Target::Module(module)));
        }
    }
    names
}

/// Where one block, which stands in the module instance `outer`, moves `addr`.
fn step(outer: &Calls, inner: &Calls, moved: &Statement, addr: &InstanceAddr) -> Option<InstanceAddr> {
    let Statement { from, to, .. } = moved;
    // With no key at either end, all instances move and keep their keys.
    let is_whole = (from.key(), to.key()) == (&InstanceKey::Single, &InstanceKey::Single);
    let new_key =
        |key: &InstanceKey| if is_whole { Some(key.clone()) } else { (key == from.key()).then(|| to.key().clone()) };
    match (from, to) {
        (Target::Resource(from), Target::Resource(to)) if from.resource == addr.resource && from.module.0 == inner => {
            Some(InstanceAddr {
                module: ModuleAddr([outer, &to.module.0].concat()),
                resource: to.resource.clone(),
                key: new_key(&addr.key)?,
            })
        }
        (Target::Module(from), Target::Module(to)) => {
            let (((name, _), above), ((new_name, _), new_above)) = from.0.split_last().zip(to.0.split_last())?;
            let ((_, key), below) = inner.strip_prefix(above)?.split_first().filter(|((own, _), _)| own == name)?;
            let module = ModuleAddr([outer, new_above, &[(new_name.clone(), new_key(key)?)], below].concat());
            Some(InstanceAddr { module, ..addr.clone() })
        }
        _ => None,
    }
}

fn implied(tree: &Tree, addr: &InstanceAddr) -> Option<InstanceAddr> {
    let fit = |repetition: &Repetition, key: &InstanceKey| match (repetition, key) {
        (Repetition::Single, InstanceKey::Index(0)) => InstanceKey::Single,
        (Repetition::Count(_), InstanceKey::Single) => InstanceKey::Index(0),
        _ => key.clone(),
    };
    let resource = tree[tree.find(&addr.module)?]
        .module
        .resources
        .get(&addr.resource)
        .filter(|_| addr.resource.mode == Mode::Managed)?;
    let mut moved = InstanceAddr { key: fit(&resource.repetition, &addr.key), ..addr.clone() };
    for ((_, key), call) in
        moved.module.0.iter_mut().rev().zip(tree.ancestry(tree.find(&addr.module)?).filter_map(|id| tree.call(id)))
    {
        *key = fit(&call.repetition, key);
    }
    Some(moved).filter(|moved| moved != addr)
}
