//! The rules that a provider's answers must keep, as pure functions.
//!
//! A mismatch quotes values, so pass them with their sensitive marks on.

use std::collections::BTreeSet;

use crate::schema::{Attribute, Block, Equivalence, Nested, Nesting, Presence, parse_json};
use crate::{Mismatch, Step, Str, Value};

/// Tidies an answer before it is checked or stored. `known` is what the host last knew or planned.
///
/// Write-only attributes become null, what the host keeps for itself comes from `known`, and a
/// value that only spells the known one differently goes back to the known spelling.
pub fn normalize(block: &Block, known: &Value, answer: &Value) -> Value {
    if answer.fields().is_none() {
        return answer.clone();
    }
    block.build_like(known, |name, attribute| {
        let (before, after) = (known.field(name), answer.field(name));
        match &attribute.nested {
            _ if attribute.write_only => Value::Null(attribute.ty.clone()),
            _ if attribute.kept_by_host && before.is_null() => attribute.absent(),
            _ if attribute.kept_by_host => before.clone(),
            Some(_) if after.is_null() => attribute.absent(),
            Some(nested) => nested.map_objects(after, |step, object| {
                let before = match (nested.nesting, step) {
                    (Nesting::Set, _) => {
                        let mut candidates = before.elements().into_iter().flatten();
                        candidates.find(|before| normalize(&nested.block, before, object).same(before))
                    }
                    (_, Some(step)) => before.child(&step),
                    (_, None) => Some(before),
                };
                normalize(&nested.block, before.unwrap_or(&Value::NULL), object)
            }),
            None if !after.is_null() && attribute.equivalent(before, after) => before.clone(),
            // Here a null's type is stored too, and OpenTofu takes another type for a change.
            None if attribute.ty == crate::Type::Dynamic && after.is_null() && before.is_null() => before.clone(),
            None => after.clone(),
        }
    })
}

/// A plan keeps what was configured. It may also keep a configured attribute at its prior value,
/// which is how a provider says that the two mean the same.
pub fn plan_keeps_config(block: &Block, prior: &Value, config: &Value, planned: &Value) -> Result<(), Mismatch> {
    if config.fields().is_none() || planned.fields().is_none() {
        return identical("configured", config, planned);
    }
    block.attributes().iter().try_for_each(|(name, attribute)| {
        let [prior, config, planned] = [prior, config, planned].map(|object| inherit(object, object.field(name)));
        attribute_keeps_config(attribute, &prior, &config, &planned)
            .map_err(|mismatch| mismatch.within(Step::Attribute(name.clone())))
    })
}

fn attribute_keeps_config(
    attribute: &Attribute,
    prior: &Value,
    config: &Value,
    planned: &Value,
) -> Result<(), Mismatch> {
    let is_open = attribute.default.is_some() || !matches!(attribute.presence, Presence::Required | Presence::Optional);
    if attribute.write_only || (is_open && attribute.is_absent(config)) {
        return Ok(());
    }
    if !config.is_null() && config.is_wholly_known() && !prior.is_null() && planned.same(prior) {
        return Ok(());
    }
    match &attribute.nested {
        Some(Nested { nesting: Nesting::Single, block, .. }) => plan_keeps_config(block, prior, config, planned),
        Some(Nested { nesting: Nesting::Set, block, .. }) if config.elements().is_some() => {
            let olds = || prior.elements().into_iter().flatten().chain([&Value::NULL]);
            let fits =
                |wanted: &Value, got: &Value| olds().any(|old| plan_keeps_config(block, old, wanted, got).is_ok());
            sets_correspond(config, planned, fits).then_some(()).ok_or_else(|| differs("configured", config, planned))
        }
        Some(Nested { block, .. }) if same_keys(config, planned) => config.children().try_for_each(|(step, _)| {
            let [prior, config, planned] = [prior, config, planned].map(|all| child(all, &step));
            plan_keeps_config(block, &prior, &config, &planned).map_err(|mismatch| mismatch.within(step))
        }),
        _ => identical("configured", config, planned),
    }
}

/// A result keeps what was planned: it differs only where the plan was unknown. The same holds
/// between the plan that was approved and the one made again at apply.
pub fn keeps_plan(planned: &Value, actual: &Value) -> Result<(), Mismatch> {
    match planned.peel() {
        Value::Unknown(_) => Ok(()),
        _ if planned.same(actual) => Ok(()),
        Value::Set(..) if sets_correspond(planned, actual, |wanted, got| keeps_plan(wanted, got).is_ok()) => Ok(()),
        Value::Set(..) => Err(differs("planned", planned, actual)),
        // The keys inside a sensitive value are sensitive too, so the path stops here.
        _ if planned.is_sensitive() || actual.is_sensitive() => {
            keeps_plan(planned.peel(), actual.peel()).map_err(|_| differs("planned", planned, actual))
        }
        _ if same_keys(planned, actual) => {
            planned.children().zip(actual.children()).try_for_each(|((step, planned), (_, actual))| {
                keeps_plan(planned, actual).map_err(|mismatch| mismatch.within(step))
            })
        }
        _ => Err(differs("planned", planned, actual)),
    }
}

/// Nothing is unknown in an object that exists.
pub fn wholly_known(value: &Value) -> Result<(), Mismatch> {
    if value.is_unknown() || (value.is_sensitive() && !value.is_wholly_known()) {
        return Err(Mismatch::new("the value is still unknown"));
    }
    value.children().try_for_each(|(step, child)| wholly_known(child).map_err(|mismatch| mismatch.within(step)))
}

/// Whether every element on each side has a partner on the other. Sizes may differ, since elements
/// with unknown parts can turn out to be one.
fn sets_correspond(wanted: &Value, got: &Value, fits: impl Fn(&Value, &Value) -> bool) -> bool {
    let Some((wanted, got)) = wanted.elements().zip(got.elements()) else { return false };
    let [in_wanted, in_got] = [wanted, got].map(BTreeSet::from_iter);
    got.len() <= wanted.len()
        && wanted.iter().all(|wanted| in_got.contains(wanted) || got.iter().any(|got| fits(wanted, got)))
        && got.iter().all(|got| in_wanted.contains(got) || wanted.iter().any(|wanted| fits(wanted, got)))
}

fn same_keys(a: &Value, b: &Value) -> bool {
    match (a.elements().zip(b.elements()), a.fields().zip(b.fields())) {
        (Some((a, b)), _) => a.len() == b.len(),
        (_, Some((a, b))) => a.keys().eq(b.keys()),
        _ => false,
    }
}

fn child(parent: &Value, step: &Step) -> Value {
    inherit(parent, parent.child(step).unwrap_or(&Value::NULL))
}

fn inherit(parent: &Value, part: &Value) -> Value {
    part.clone().sensitive_if(parent.is_sensitive())
}

/// Equality in which an unknown matches only an unknown.
fn identical(promise: &str, wanted: &Value, got: &Value) -> Result<(), Mismatch> {
    let both_ways = keeps_plan(wanted, got).is_ok() && keeps_plan(got, wanted).is_ok();
    if both_ways { Ok(()) } else { Err(differs(promise, wanted, got)) }
}

fn differs(promise: &str, wanted: &Value, got: &Value) -> Mismatch {
    if wanted.has_sensitive() || got.has_sensitive() {
        return Mismatch::new(format!("the sensitive value differs from what was {promise}"));
    }
    Mismatch::new(format!("{} was {promise}, but it is now {}", brief(wanted), brief(got)))
}

fn brief(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// The name of an argument in which an object that was `found` by name is not the one that was `intended`.
///
/// What the user left out does not count, and nor do the keys that a server has added to a JSON document.
pub fn differing_argument<'a>(block: &'a Block, intended: &Value, found: &Value) -> Option<&'a Str> {
    for (name, attribute) in block.attributes() {
        let (wanted, actual) = (intended.field(name), found.field(name));
        if attribute.presence == Presence::Computed || attribute.equivalent(wanted, actual) {
            continue;
        }
        let is_json = attribute.equivalence == Some(Equivalence::Json);
        let documents = [wanted, actual].map(|value| value.as_str().filter(|_| is_json).and_then(parse_json));
        let matches = match documents {
            [Some(wanted), Some(actual)] => is_part_of(&wanted, &actual),
            _ => is_part_of(wanted, actual),
        };
        if !matches {
            return Some(name);
        }
    }
    None
}

/// Whether `whole` has everything that `part` has, where a null in `part` stands for anything.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part.peel(), whole.peel()) {
        (Value::Null(_), _) => true,
        (Value::Object(fields), Value::Object(_)) => fields.iter().all(|(name, it)| is_part_of(it, whole.field(name))),
        (Value::List(_, parts), Value::List(_, wholes)) | (Value::Tuple(parts), Value::Tuple(wholes)) => {
            parts.len() == wholes.len() && parts.iter().zip(wholes.iter()).all(|(part, whole)| is_part_of(part, whole))
        }
        (Value::Set(_, parts), Value::Set(_, wholes)) => {
            parts.len() == wholes.len() && parts.iter().all(|part| wholes.iter().any(|whole| is_part_of(part, whole)))
        }
        _ => part.same(whole),
    }
}

/// The name of a secret that only the provider sets, and that `object` lacks.
///
/// A server may show such a secret only in its answer to the create. If that answer was lost, so is the secret.
pub fn missing_secret<'a>(block: &'a Block, object: &Value) -> Option<&'a Str> {
    for (name, attribute) in block.attributes() {
        let is_secret = attribute.sensitive && attribute.presence == Presence::Computed && !attribute.echoes_input();
        let value = object.field(name);
        if is_secret && (value.is_null() || value.as_str() == Some("")) {
            return Some(name);
        }
    }
    None
}
