//! Checks that a plan is consistent with the configuration, and that a result is consistent with the plan.
//!
//! These are the rules behind Terraform's errors "Provider produced invalid plan" and "Provider produced inconsistent
//! result after apply".

use std::collections::BTreeSet;

use crate::schema::{Attribute, Block, Nested, Nesting, Presence};
use crate::{Mismatch, Step, Value};

/// The number of characters of a value that a message quotes.
const MAX_QUOTED_CHARS: usize = 200;

/// Checks that the `planned` object has every value that `config` sets.
///
/// A plan may also leave a configured attribute at its `prior` value, which is how a provider says that the two mean
/// the same.
pub fn plan_matches_config(block: &Block, prior: &Value, config: &Value, planned: &Value) -> Result<(), Mismatch> {
    if config.fields().is_none() || planned.fields().is_none() {
        return planned_exactly_as_configured(config, planned);
    }
    for (name, attribute) in block.attributes() {
        let prior = marked_field(prior, name);
        let config = marked_field(config, name);
        let planned = marked_field(planned, name);
        attribute_keeps_config(attribute, &prior, &config, &planned)
            .map_err(|mismatch| mismatch.within(Step::Attribute(name.clone())))?;
    }
    Ok(())
}

fn attribute_keeps_config(
    attribute: &Attribute,
    prior: &Value,
    config: &Value,
    planned: &Value,
) -> Result<(), Mismatch> {
    let only_user_sets_it = matches!(attribute.presence, Presence::Required | Presence::Optional);
    let may_be_filled_in = attribute.default.is_some() || !only_user_sets_it;
    if attribute.write_only || (may_be_filled_in && attribute.is_absent(config)) {
        return Ok(());
    }
    let keeps_prior_value = !config.is_null() && config.is_wholly_known() && !prior.is_null() && planned.same(prior);
    if keeps_prior_value {
        return Ok(());
    }
    match &attribute.nested {
        Some(Nested { nesting: Nesting::Single, block, .. }) => plan_matches_config(block, prior, config, planned),
        Some(Nested { nesting: Nesting::Set, block, .. }) if config.elements().is_some() => {
            nested_set_keeps_config(block, prior, config, planned)
        }
        Some(Nested { block, .. }) if have_same_keys(config, planned) => {
            for (step, _) in config.children() {
                let prior = marked_child(prior, &step);
                let config = marked_child(config, &step);
                let planned = marked_child(planned, &step);
                plan_matches_config(block, &prior, &config, &planned).map_err(|mismatch| mismatch.within(step))?;
            }
            Ok(())
        }
        _ => planned_exactly_as_configured(config, planned),
    }
}

fn nested_set_keeps_config(block: &Block, prior: &Value, config: &Value, planned: &Value) -> Result<(), Mismatch> {
    // The elements of a set have no stable position, so a planned element may come from any prior element, or be new.
    let is_match = |config_object: &Value, planned_object: &Value| {
        let mut prior_objects = prior.elements().unwrap_or_default().iter().chain([&Value::NULL]);
        prior_objects
            .any(|prior_object| plan_matches_config(block, prior_object, config_object, planned_object).is_ok())
    };
    if sets_correspond(config, planned, is_match) { Ok(()) } else { Err(difference("configured", config, planned)) }
}

/// Checks that both values are the same, where an unknown part matches only another unknown part.
fn planned_exactly_as_configured(config: &Value, planned: &Value) -> Result<(), Mismatch> {
    let match_both_ways = result_matches_plan(config, planned).is_ok() && result_matches_plan(planned, config).is_ok();
    if match_both_ways { Ok(()) } else { Err(difference("configured", config, planned)) }
}

/// Checks that `actual` differs from `planned` only where that was unknown.
///
/// This must hold for the result of a create or an update, and for the plan that is made again during an apply.
pub fn result_matches_plan(planned: &Value, actual: &Value) -> Result<(), Mismatch> {
    if planned.is_unknown() || planned.same(actual) {
        return Ok(());
    }
    if let Value::Set(..) = planned.peel() {
        let corresponds =
            sets_correspond(planned, actual, |planned, actual| result_matches_plan(planned, actual).is_ok());
        return if corresponds { Ok(()) } else { Err(difference("planned", planned, actual)) };
    }
    if planned.is_sensitive() || actual.is_sensitive() {
        // The keys inside a sensitive value are sensitive too, so the path of the error stops here.
        return result_matches_plan(planned.peel(), actual.peel()).map_err(|_| difference("planned", planned, actual));
    }
    if !have_same_keys(planned, actual) {
        return Err(difference("planned", planned, actual));
    }
    for ((step, planned_child), (_, actual_child)) in planned.children().zip(actual.children()) {
        result_matches_plan(planned_child, actual_child).map_err(|mismatch| mismatch.within(step))?;
    }
    Ok(())
}

/// Checks that no part of `value` is unknown, which must hold for any object that exists.
pub fn wholly_known(value: &Value) -> Result<(), Mismatch> {
    // The path of the error must not lead into a sensitive value, whose keys are sensitive too.
    if value.is_unknown() || (value.is_sensitive() && !value.is_wholly_known()) {
        return Err(Mismatch::new("the value is still unknown"));
    }
    for (step, child) in value.children() {
        wholly_known(child).map_err(|mismatch| mismatch.within(step))?;
    }
    Ok(())
}

/// Returns whether every element of each set equals or matches some element of the other.
///
/// `actual` may be smaller than `expected`, since elements with unknown parts can turn out to be equal.
fn sets_correspond(expected: &Value, actual: &Value, is_match: impl Fn(&Value, &Value) -> bool) -> bool {
    let (Some(expected), Some(actual)) = (expected.elements(), actual.elements()) else { return false };
    if actual.len() > expected.len() {
        return false;
    }
    let expected_index = BTreeSet::from_iter(expected);
    let actual_index = BTreeSet::from_iter(actual);
    let is_in_actual = |element| actual_index.contains(element) || actual.iter().any(|other| is_match(element, other));
    let is_in_expected =
        |element| expected_index.contains(element) || expected.iter().any(|other| is_match(other, element));
    expected.iter().all(is_in_actual) && actual.iter().all(is_in_expected)
}

/// Returns whether both values are sequences of the same length, or both are maps or objects with the same keys.
fn have_same_keys(a: &Value, b: &Value) -> bool {
    if let (Some(a), Some(b)) = (a.elements(), b.elements()) {
        return a.len() == b.len();
    }
    if let (Some(a), Some(b)) = (a.fields(), b.fields()) {
        return a.keys().eq(b.keys());
    }
    false
}

/// Returns the attribute `name` of `object`, marked as sensitive if the object is.
fn marked_field(object: &Value, name: &str) -> Value {
    object.field(name).clone().sensitive_if(object.is_sensitive())
}

/// Returns the child of `parent` at `step`, or else null, marked as sensitive if the parent is.
fn marked_child(parent: &Value, step: &Step) -> Value {
    let child = parent.child(step).unwrap_or(&Value::NULL);
    child.clone().sensitive_if(parent.is_sensitive())
}

/// Returns the error for a value that is not as expected. `origin` is "configured" or "planned".
fn difference(origin: &str, expected: &Value, actual: &Value) -> Mismatch {
    if expected.has_sensitive() || actual.has_sensitive() {
        return Mismatch::new(format!("the sensitive value differs from what was {origin}"));
    }
    Mismatch::new(format!("{} was {origin}, but it is now {}", abbreviate(expected), abbreviate(actual)))
}

fn abbreviate(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
