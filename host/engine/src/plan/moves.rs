//! Giving objects the addresses that the configuration has for them now. No I/O.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bulkhead_config::{Moved as Statement, Repetition, Tree};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Mode, ModuleAddr, Target};
use bulkhead_state::State;

use crate::Moved;
use crate::edit::{carry_out, instances};

/// A state after `moved` blocks, and after the moves that adding or removing `count` implies.
#[derive(Clone)]
pub(crate) struct Rearranged {
    pub(crate) state: Arc<State>,
    /// Where each instance that has moved is still stored.
    pub(crate) origins: Arc<HashMap<InstanceAddr, InstanceAddr>>,
}

impl Rearranged {
    pub(crate) fn new(tree: &Tree, stored: &Arc<State>, warnings: &mut Diagnostics) -> Self {
        let mut statements: Vec<_> = tree
            .modules()
            .flat_map(|(_, placed)| placed.module.moved.iter().map(|moved| (&placed.path, moved)))
            .collect();
        // What is said of a part comes before what is said of the whole.
        statements.sort_by_key(|(path, moved)| {
            std::cmp::Reverse(
                path.0.len() + moved.from.module().0.len() + usize::from(matches!(moved.from, Target::Resource(_))),
            )
        });
        let mut moved = Self { state: stored.clone(), origins: Arc::default() };
        if !statements.is_empty() {
            warnings.extend(moved.shift(|addr| stated(&statements, addr)).into_iter().map(|Moved { from, to }| {
                Diagnostic::warning(format!("{from} cannot move to {to}, which has an object already"))
                    .hint("to keep it, move one of the two elsewhere with `bulkhead state mv`")
            }));
        }
        moved.shift(|addr| implied(tree, addr));
        moved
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

/// Where a chain of `moved` blocks leads. Each applies once, so one that moves a module into itself ends.
fn stated(statements: &[(&ModuleAddr, &Statement)], addr: &InstanceAddr) -> Option<InstanceAddr> {
    let (mut here, mut used) = (addr.clone(), Vec::new());
    while let Some((index, next)) = statements.iter().enumerate().find_map(|(index, (path, moved))| {
        step(path, moved, &here).filter(|_| !used.contains(&index)).map(|next| (index, next))
    }) {
        used.push(index);
        here = next;
    }
    Some(here).filter(|here| here != addr)
}

/// Where one block, which stands in the module at `path`, moves `addr`.
fn step(path: &ModuleAddr, Statement { from, to, .. }: &Statement, addr: &InstanceAddr) -> Option<InstanceAddr> {
    let (outer, inner) = addr.module.0.split_at_checked(path.0.len())?;
    outer.iter().zip(&path.0).all(|(own, wanted)| own.0 == wanted.0).then_some(())?;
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
