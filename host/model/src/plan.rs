//! Plans a change from the schema alone, so that most providers need no planning code.
//!
//! Values go in and come out without sensitive marks; the caller puts those back.

use crate::schema::{Block, Nested, Nesting, Presence};
use crate::{Path, Step, Value};

/// What the schema says that a configuration will do to an object.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Proposal {
    /// The object after the change. It equals the prior object if there is nothing to do.
    pub planned: Value,
    /// The changed attributes that cannot be changed in place.
    pub replace: Vec<Path>,
    /// `planned` before the host made its computed attributes unknown.
    kept: Value,
}

/// Plans the change from `prior`, which is null for a new object, to `config`.
pub fn propose(block: &Block, prior: &Value, config: &Value) -> Proposal {
    let kept = merge(block, prior, config, Computed::Kept);
    if prior.is_null() || !needs_provider(block, prior, &kept) {
        return Proposal { planned: kept.clone(), replace: Vec::new(), kept };
    }
    let mut replace = Vec::new();
    find_replacements(block, prior, &kept, &Path::default(), &mut replace);
    Proposal { planned: merge(block, prior, config, Computed::Recomputed), replace, kept }
}

impl Proposal {
    /// Finishes a plan that a provider has `refined`, and in which it `asked` that a change at each of some
    /// paths replace the object. It gives the planned object, and the paths that do.
    ///
    /// What the host itself made unknown is no change. So if the provider took back every change that was
    /// proposed, as it does for two spellings of one thing, then nothing is recomputed either.
    pub fn settle(self, prior: &Value, refined: Value, asked: Vec<Path>) -> (Value, Vec<Path>) {
        let is_unchanged = |path: &Path| {
            let [prior, kept, proposed, refined] =
                [prior, &self.kept, &self.planned, &refined].map(|value| value.at(path).unwrap_or(&Value::NULL));
            refined.same(prior) || (refined == proposed && kept.same(prior))
        };
        if !prior.is_null() && refined.children().all(|(step, _)| is_unchanged(&Path::default().join(step))) {
            return (prior.clone(), Vec::new());
        }
        // An attribute that is unknown as a whole may be so by the provider's own word.
        let is_unknown =
            |path: &Path| path.steps().first().and_then(|it| refined.child(it)).is_some_and(Value::is_unknown);
        let paths = self.replace.iter().chain(&asked);
        let mut replace: Vec<_> = paths.filter(|path| is_unknown(path) || !is_unchanged(path)).cloned().collect();
        replace.sort();
        replace.dedup();
        (refined, replace)
    }
}

/// Whether the two objects differ in more than what the host keeps for itself, such as timeouts.
pub fn needs_provider(block: &Block, prior: &Value, planned: &Value) -> bool {
    let mut theirs = block.attributes().iter().filter(|(_, attribute)| !attribute.kept_by_host);
    theirs.any(|(name, _)| !prior.field(name).same(planned.field(name)))
}

/// What becomes of computed attributes that are not `stable`.
#[derive(Clone, Copy, PartialEq)]
enum Computed {
    Kept,
    Recomputed,
}

fn merge(block: &Block, prior: &Value, config: &Value, computed: Computed) -> Value {
    if config.fields().is_none() {
        return config.clone();
    }
    block.build_like(prior, |name, attribute| {
        let (before, wanted) = (prior.fields().and_then(|fields| fields.get(name)), config.field(name));
        if attribute.write_only {
            return Value::Null(attribute.ty.clone());
        }
        let wanted = match (attribute.is_absent(wanted), attribute.presence, before) {
            (false, ..) => wanted,
            (true, Presence::Unsupported, Some(before)) => return before.clone(),
            (true, Presence::Computed | Presence::OptionalComputed, _) => {
                // A stable value that was never set may yet be.
                let survives = |before: &&Value| computed == Computed::Kept || (attribute.stable && !before.is_null());
                return before.filter(survives).cloned().unwrap_or_else(|| Value::Unknown(attribute.ty.clone()));
            }
            (true, ..) => attribute.default.as_ref().unwrap_or(wanted),
        };
        let before = before.unwrap_or(&Value::NULL);
        match &attribute.nested {
            Some(nested) => merge_nested(nested, before, wanted, computed),
            None if !wanted.is_null() && attribute.equivalent(before, wanted) => before.clone(),
            None => wanted.clone(),
        }
    })
}

fn merge_nested(nested: &Nested, prior: &Value, config: &Value, computed: Computed) -> Value {
    nested.map_objects(config, |step, wanted| {
        let before = match (nested.nesting, step) {
            // The elements of a set have no address, so an element's past is one that it equals.
            (Nesting::Set, _) => {
                let mut candidates = prior.elements().into_iter().flatten();
                candidates.find(|before| merge(&nested.block, before, wanted, Computed::Kept).same(before))
            }
            (_, Some(step)) => prior.child(&step),
            (_, None) => Some(prior),
        };
        merge(&nested.block, before.unwrap_or(&Value::NULL), wanted, computed)
    })
}

fn find_replacements(block: &Block, prior: &Value, planned: &Value, path: &Path, found: &mut Vec<Path>) {
    for (name, attribute) in block.attributes() {
        let (before, after) = (prior.field(name), planned.field(name));
        if before.same(after) {
            continue;
        }
        let path = path.join(Step::Attribute(name.clone()));
        match &attribute.nested {
            _ if attribute.replace => found.push(path),
            Some(nested) if after.is_unknown() && nested.block.any(&|inner| inner.replace) => found.push(path),
            Some(Nested { nesting: Nesting::Single, block, .. }) => {
                find_replacements(block, before, after, &path, found)
            }
            Some(Nested { nesting: Nesting::Set, block, .. }) => {
                let forcing = |set: &Value| {
                    let mut parts: Vec<_> = set.children().map(|(_, object)| forcing_part(block, object)).collect();
                    parts.sort();
                    Value::tuple(parts)
                };
                if block.any(&|inner| inner.replace) && !forcing(before).same(&forcing(after)) {
                    found.push(path);
                }
            }
            Some(Nested { block, .. }) => {
                let removed = before.children().filter(|(step, _)| after.child(step).is_none());
                for (step, _) in after.children().chain(removed) {
                    let [before, after] = [before, after].map(|all| all.child(&step).cloned().unwrap_or(Value::NULL));
                    find_replacements(block, &before, &after, &path.join(step), found);
                }
            }
            None => {}
        }
    }
}

/// The part of `object` that cannot change in place.
fn forcing_part(block: &Block, object: &Value) -> Value {
    block.build(|name, attribute| match &attribute.nested {
        _ if attribute.replace => object.field(name).clone(),
        Some(nested) if nested.block.any(&|inner| inner.replace) => {
            let objects = nested.objects(object.field(name));
            Value::tuple(objects.into_iter().map(|(_, inner)| forcing_part(&nested.block, inner)))
        }
        _ => Value::NULL,
    })
}
