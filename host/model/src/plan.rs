//! Plans a change from the schema alone, so that most providers need no planning code.
//!
//! The host *proposes* a plan with [`propose`]. A provider that implements `plan` may then *refine* that proposal, and
//! [`Proposal::settle`] turns its result into the final plan.
//!
//! Values go in and come out without sensitive marks. The caller puts those back.

use crate::schema::{Attribute, Block, Nested, Nesting, Presence};
use crate::{Path, Step, Value};

/// The change that a configuration makes to an object, as far as the schema can tell.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Proposal {
    /// The object after the change. It equals the prior object if there is nothing to do.
    pub planned: Value,
    /// The paths of the changed attributes that force a replacement.
    pub replace: Vec<Path>,
    /// The same object as `planned`, but with the prior values of the computed attributes that the host made unknown.
    with_prior_computed: Value,
}

/// Plans the change from `prior`, which is null for a new object, to `config`.
pub fn propose(block: &Block, prior: &Value, config: &Value) -> Proposal {
    let with_prior_computed = merge(block, prior, config, ComputedValues::KeepPrior);
    if prior.is_null() || !needs_provider(block, prior, &with_prior_computed) {
        return Proposal { planned: with_prior_computed.clone(), replace: Vec::new(), with_prior_computed };
    }
    let mut replace = Vec::new();
    find_replacements(block, prior, &with_prior_computed, &Path::default(), &mut replace);
    let planned = merge(block, prior, config, ComputedValues::MakeUnknown);
    Proposal { planned, replace, with_prior_computed }
}

/// Returns what Terraform's plugin protocol calls the "proposed new state", from which a Go provider plans.
///
/// It is `config` with the prior values of the computed attributes. One that has no prior value is null.
pub fn proposed_new_state(block: &Block, prior: &Value, config: &Value) -> Value {
    merge(block, prior, config, ComputedValues::KeepPriorOrNull)
}

impl Proposal {
    /// Finishes a plan that a provider has `refined`, and returns the planned object and the paths that force its
    /// replacement. `requires_replace` lists the paths at which, according to the provider, a change does that.
    ///
    /// A value that the host itself made unknown does not count as a change. So if the provider has undone every
    /// proposed change, as it does for two spellings of one value, the computed attributes keep their values too.
    pub fn settle(self, prior: &Value, refined: Value, requires_replace: Vec<Path>) -> (Value, Vec<Path>) {
        let is_unchanged = |path: &Path| self.is_unchanged_at(path, prior, &refined);
        if !prior.is_null() && refined.children().all(|(step, _)| is_unchanged(&Path::default().join(step))) {
            return (prior.clone(), Vec::new());
        }
        let mut replace = Vec::new();
        for path in self.replace.iter().chain(&requires_replace) {
            // If a whole attribute is unknown, the provider itself may have made it so, and then it may change.
            if is_in_unknown_attribute(path, &refined) || !is_unchanged(path) {
                replace.push(path.clone());
            }
        }
        replace.sort();
        replace.dedup();
        (refined, replace)
    }

    /// Returns whether `refined` has the prior value at `path`, apart from what the host itself made unknown.
    fn is_unchanged_at(&self, path: &Path, prior: &Value, refined: &Value) -> bool {
        let prior = value_at(prior, path);
        let refined = value_at(refined, path);
        if refined.same(prior) {
            return true;
        }
        let is_as_proposed = refined == value_at(&self.planned, path);
        is_as_proposed && value_at(&self.with_prior_computed, path).same(prior)
    }
}

fn value_at<'a>(object: &'a Value, path: &Path) -> &'a Value {
    object.at(path).unwrap_or(&Value::NULL)
}

/// Returns whether `path` starts with a top-level attribute of `object` that is unknown as a whole.
fn is_in_unknown_attribute(path: &Path, object: &Value) -> bool {
    let Some(first_step) = path.steps().first() else { return false };
    object.child(first_step).is_some_and(Value::is_unknown)
}

/// Returns whether the provider has to be called to get from `prior` to `planned`.
///
/// It does not if the two objects differ only in attributes that the host keeps itself, such as `timeouts`.
pub fn needs_provider(block: &Block, prior: &Value, planned: &Value) -> bool {
    let mut attributes = block.attributes().iter();
    attributes.any(|(name, attribute)| !attribute.kept_by_host && !prior.field(name).same(planned.field(name)))
}

/// What [`merge`] does with the computed attributes that are not `stable`.
#[derive(Clone, Copy, PartialEq)]
enum ComputedValues {
    KeepPrior,
    KeepPriorOrNull,
    MakeUnknown,
}

/// Returns the object that results from applying `config` to `prior`.
fn merge(block: &Block, prior: &Value, config: &Value, computed: ComputedValues) -> Value {
    if config.fields().is_none() {
        return config.clone();
    }
    block.rebuild_object(prior, |name, attribute| {
        let prior_value = prior.fields().and_then(|fields| fields.get(name));
        merge_attribute(attribute, prior_value, config.field(name), computed)
    })
}

/// Plans one attribute. `prior` is `None` if there is no prior object.
fn merge_attribute(attribute: &Attribute, prior: Option<&Value>, config: &Value, computed: ComputedValues) -> Value {
    if attribute.write_only {
        return Value::Null(attribute.ty.clone());
    }
    let mut desired = config;
    if attribute.is_absent(config) {
        match (attribute.presence, prior) {
            (Presence::Unsupported, Some(prior)) => return prior.clone(),
            (Presence::Computed | Presence::OptionalComputed, _) => return plan_computed(attribute, prior, computed),
            _ => desired = attribute.default.as_ref().unwrap_or(config),
        }
    }
    let prior = prior.unwrap_or(&Value::NULL);
    match &attribute.nested {
        Some(nested) => merge_nested(nested, prior, desired, computed),
        None if !desired.is_null() && attribute.equivalent(prior, desired) => prior.clone(),
        None => desired.clone(),
    }
}

/// Plans an attribute that the configuration leaves to the provider.
fn plan_computed(attribute: &Attribute, prior: Option<&Value>, computed: ComputedValues) -> Value {
    let null = || Value::Null(attribute.ty.clone());
    match prior {
        Some(prior) if computed == ComputedValues::KeepPriorOrNull => {
            if has_configured_part(attribute, prior) {
                null()
            } else {
                prior.clone()
            }
        }
        None if computed == ComputedValues::KeepPriorOrNull => null(),
        Some(prior) if computed == ComputedValues::KeepPrior => prior.clone(),
        // A stable attribute that is still null may get its value in this update, so it becomes unknown.
        Some(prior) if attribute.stable && !prior.is_null() => prior.clone(),
        _ => Value::Unknown(attribute.ty.clone()),
    }
}

/// Returns whether the `prior` value of an optional nested attribute has a part that only a user can have set. Leaving
/// such an attribute out of the configuration is a change, although the provider may compute it.
fn has_configured_part(attribute: &Attribute, prior: &Value) -> bool {
    let Some(nested) = attribute.nested.as_ref().filter(|_| attribute.presence != Presence::Computed) else {
        return false;
    };
    nested.objects(prior).into_iter().any(|(_, object)| {
        nested.block.attributes().iter().any(|(name, inner)| match inner.presence {
            Presence::Required | Presence::Optional => !object.field(name).is_null(),
            _ => has_configured_part(inner, object.field(name)),
        })
    })
}

fn merge_nested(nested: &Nested, prior: &Value, config: &Value, computed: ComputedValues) -> Value {
    nested.map_objects(config, |step, config_object| {
        // In a set, the corresponding prior object is an element that this configuration would leave unchanged.
        let prior_object = nested.corresponding_object(prior, step, |candidate| {
            merge(&nested.block, candidate, config_object, ComputedValues::KeepPrior).same(candidate)
        });
        merge(&nested.block, prior_object, config_object, computed)
    })
}

/// Adds to `found` the path of each changed attribute that forces a replacement. Both objects are at `path`.
fn find_replacements(block: &Block, prior: &Value, planned: &Value, path: &Path, found: &mut Vec<Path>) {
    for (name, attribute) in block.attributes() {
        let before = prior.field(name);
        let after = planned.field(name);
        if before.same(after) {
            continue;
        }
        let attribute_path = path.join(Step::Attribute(name.clone()));
        if attribute.replace {
            found.push(attribute_path);
        } else if let Some(nested) = &attribute.nested {
            find_nested_replacements(nested, before, after, attribute_path, found);
        }
    }
}

fn find_nested_replacements(nested: &Nested, before: &Value, after: &Value, path: Path, found: &mut Vec<Path>) {
    let block = &nested.block;
    if after.is_unknown() && can_force_replacement(block) {
        found.push(path);
        return;
    }
    match nested.nesting {
        Nesting::Single => find_replacements(block, before, after, &path, found),
        // The elements of a set cannot be paired up, so the set is compared as a whole.
        Nesting::Set => {
            if can_force_replacement(block) && !immutable_parts(block, before).same(&immutable_parts(block, after)) {
                found.push(path);
            }
        }
        Nesting::List | Nesting::Map => {
            let removed = before.children().filter(|(step, _)| after.child(step).is_none());
            for (step, _) in after.children().chain(removed) {
                let object_before = before.child(&step).unwrap_or(&Value::NULL);
                let object_after = after.child(&step).unwrap_or(&Value::NULL);
                find_replacements(block, object_before, object_after, &path.join(step), found);
            }
        }
    }
}

fn can_force_replacement(block: &Block) -> bool {
    block.any(&|attribute| attribute.replace)
}

/// Returns the [`immutable_part`] of each object in `set`, as a sorted tuple.
fn immutable_parts(block: &Block, set: &Value) -> Value {
    let mut parts: Vec<_> = set.children().map(|(_, object)| immutable_part(block, object)).collect();
    parts.sort();
    Value::tuple(parts)
}

/// Returns `object` with only the attributes that cannot change in place, and null for all others.
fn immutable_part(block: &Block, object: &Value) -> Value {
    block.build_object(|name, attribute| {
        if attribute.replace {
            return object.field(name).clone();
        }
        match &attribute.nested {
            Some(nested) if can_force_replacement(&nested.block) => {
                let objects = nested.objects(object.field(name));
                Value::tuple(objects.into_iter().map(|(_, inner)| immutable_part(&nested.block, inner)))
            }
            _ => Value::NULL,
        }
    })
}
