//! Planning one block: matching the instances that it declares with the objects that it has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_config::{Expansion, Repetition, Resource};
use bulkhead_model::{Diagnostic, InstanceKey, Value};

use super::instance::{Prior, Shared};
use super::{Goal, Planner};
use crate::graph::{Block, NodeId};
use crate::run::{Attempt, block_value, locked};
use crate::site::Site;
use crate::{Event, Reason};

impl Planner {
    pub(super) async fn plan_block(self: &Arc<Self>, node: NodeId, block: &Block) -> Attempt {
        let (run, site) = (&self.run, Site::new(&self.run, node));
        let declaration = run.declaration(block);
        let repetition = declaration.map(|declaration| &declaration.repetition);
        let expansion = match repetition {
            Some(repetition) if self.goal == Goal::Converge => Some(site.expand(repetition)?),
            Some(repetition) if !block.is_managed() => match site.try_expand(repetition)? {
                Expansion::Unknown(_) => {
                    run.publish(node, Value::UNKNOWN);
                    return Ok(());
                }
                known => Some(known),
            },
            _ => None,
        };

        let mut priors = self.priors(block, repetition);
        let keys = expansion.as_ref().map(Expansion::keys).unwrap_or_default();
        let mut instances: Vec<_> = keys.into_iter().map(|key| (priors.remove(&key), key)).collect();
        if block.is_managed() {
            instances.extend(priors.into_iter().map(|(key, prior)| (Some(prior), key)));
        } else {
            locked(&self.plan).forgotten.extend(priors.into_values().map(|prior| block.instance(prior.key)));
        }
        let limit = run.setup.engine.project.limits.instances;
        if self.instances.fetch_add(instances.len(), Relaxed) + instances.len() > limit {
            let error = Diagnostic::error(format!("the configuration has more than the limit of {limit} instances"));
            return Err(site.fail(error.hint("raise `limits.instances` in the policy")));
        }

        let waits = declaration.is_some_and(|declaration| !block.is_managed() && self.awaits_changes(declaration));
        let shared =
            Arc::new(Shared { planner: self.clone(), node, schema: run.schema(node, block)?, expansion, waits });
        run.emit(Event::Queued { count: instances.len() });
        let jobs = instances.into_iter().map(|(prior, key)| Box::pin(shared.clone().plan(key, prior)));
        let values = run.spread(&run.reads, jobs).await?;
        if let Some(repetition) = repetition {
            run.publish(node, block_value(repetition, values.into_iter().flatten().collect()));
        }
        Ok(())
    }

    /// A block's records, each under the key that it is to have.
    fn priors(&self, block: &Block, repetition: Option<&Repetition>) -> BTreeMap<InstanceKey, Prior> {
        let Some(stored) = self.state.resource(&block.module, &block.addr) else { return BTreeMap::new() };
        let settled = stored.instances.iter().map(|(key, record)| (key, record, None));
        let unsettled = stored.unsettled.iter().filter(|_| self.goal != Goal::Recall);
        let all = settled.chain(unsettled.map(|(key, it)| (key, &it.record, Some(it.clue.clone()))));
        let mut priors: BTreeMap<_, _> = all
            .map(|(key, record, clue)| (key.clone(), Prior { key: key.clone(), record: record.clone(), clue }))
            .collect();
        if let Some((from, to)) = repetition.filter(|_| block.is_managed()).and_then(implied_move)
            && !priors.contains_key(&to)
            && let Some(prior) = priors.remove(&from)
        {
            priors.insert(to, prior);
        }
        priors
    }

    /// Whether a data source must wait for the apply although its configuration may be known: it
    /// names a managed block that will change, or its `depends_on` leads to one. As in Terraform, a
    /// reference through a local is the way to say that it need not wait.
    fn awaits_changes(&self, declaration: &Resource) -> bool {
        let graph = self.run.graph();
        let named = declaration.references().into_iter().filter_map(|mention| graph.find(mention.reference));
        let explicit = declaration.depends_on.iter().flat_map(|entry| entry.references());
        let explicit = explicit.filter_map(|mention| graph.find(mention.reference));
        self.goal == Goal::Converge
            && named.filter(|node| graph.is_managed(*node)).chain(explicit).any(|node| self.is_pending(node))
    }
}

/// The move that adding or removing `count` implies: the key that an object had, and the one it gets.
pub(crate) fn implied_move(repetition: &Repetition) -> Option<(InstanceKey, InstanceKey)> {
    match repetition {
        Repetition::Single => Some((InstanceKey::Index(0), InstanceKey::Single)),
        Repetition::Count(_) => Some((InstanceKey::Single, InstanceKey::Index(0))),
        Repetition::ForEach(_) => None,
    }
}

/// Whether `key` is one of the instances of `expansion`.
pub(crate) fn has_key(expansion: &Expansion, key: &InstanceKey) -> bool {
    why_surplus(expansion, key).is_none()
}

/// Why `key` is not one of the instances of `expansion`, if it is not.
pub(super) fn why_surplus(expansion: &Expansion, key: &InstanceKey) -> Option<Reason> {
    match (expansion, key) {
        (Expansion::Single, InstanceKey::Single) => None,
        (Expansion::Count(count), InstanceKey::Index(index)) => (index >= count).then_some(Reason::CountIndex),
        (Expansion::ForEach(entries), InstanceKey::Key(key)) => (!entries.contains_key(key)).then_some(Reason::EachKey),
        _ => Some(Reason::WrongRepetition),
    }
}
