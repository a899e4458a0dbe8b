//! One attribute, in the words of the reference.

use bulkhead_model::schema::{Attribute, Equivalence, Nesting, Presence};
use bulkhead_model::{Number, Type, Value};
use bulkhead_views::render::text::quoted;

use super::markdown::{code, codes, list, prose};

/// Its type.
pub(super) fn kind(attribute: &Attribute) -> String {
    let Some(nested) = &attribute.nested else {
        return if attribute.rules.integer { "whole number".to_owned() } else { attribute.ty.to_string() };
    };
    let words = match (nested.is_block, nested.nesting) {
        (true, Nesting::Single) => "block",
        (true, Nesting::List | Nesting::Set) => "blocks",
        (true, Nesting::Map) => "labelled blocks",
        (false, _) => return attribute.ty.to_string(),
    };
    words.to_owned()
}

/// What holds when a configuration leaves it out.
pub(super) fn default(attribute: &Attribute) -> String {
    let last = match (attribute.presence, &attribute.default) {
        (_, Some(_)) if attribute.sensitive => Some("Not shown".to_owned()),
        (_, Some(value)) => Some(code(literal(value))),
        (Presence::Required, _) => Some("**Required**".to_owned()),
        (Presence::OptionalComputed, _) => Some("Computed".to_owned()),
        _ => None,
    };
    let variables = attribute.env.iter().map(|name| code(format_args!("${name}")));
    variables.chain(last).collect::<Vec<_>>().join(", else ")
}

/// Its description, and a sentence for each other thing that the schema says.
pub(super) fn about(attribute: &Attribute) -> String {
    let equivalence = attribute.equivalence;
    let secrecy = match attribute {
        Attribute { secret: true, .. } => "Secret: reading it takes `allow.reveal`.",
        Attribute { write_only: true, .. } => "Write-only: it is never planned or stored.",
        _ => "Sensitive.",
    };
    let traits = [
        (attribute.sensitive, secrecy),
        (equivalence == Some(Equivalence::Json), "Compared as JSON."),
        (equivalence == Some(Equivalence::IgnoreCase), "Compared without regard to case."),
        (attribute.replace && attribute.presence != Presence::Computed, "A change replaces the object."),
    ];
    let deprecation = attribute.deprecated.iter().map(|advice| format!("**Deprecated:** {}", sentence(&prose(advice))));
    let traits = traits.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned());
    let limits = Some(list(limits(attribute), "and")).filter(|limits| !limits.is_empty());
    let limits = limits.map(|limits| format!("It must {limits}."));
    let sentences =
        [sentence(&prose(&attribute.description))].into_iter().chain(limits).chain(traits).chain(deprecation);
    sentences.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The rules on a configured value, each to follow "must".
fn limits(attribute: &Attribute) -> Vec<String> {
    if attribute.presence == Presence::Computed {
        return Vec::new();
    }
    let rules = &attribute.rules;
    let (verb, unit) = match attribute.ty {
        Type::Number => ("be", ""),
        Type::String => ("have", " character"),
        _ => ("have", " item"),
    };
    let amount = |bound: &Number| {
        format!("{bound}{unit}{}", if unit.is_empty() || *bound == Number::from(1) { "" } else { "s" })
    };
    let size = match [&rules.min, &rules.max].map(|bound| bound.as_ref().filter(|bound| !is_of_a_machine(bound))) {
        [Some(min), Some(max)] => Some(format!("{verb} {min} to {}", amount(max))),
        [Some(min), None] => Some(format!("{verb} at least {}", amount(min))),
        [None, Some(max)] => Some(format!("{verb} at most {}", amount(max))),
        [None, None] => None,
    };
    let choices = (!rules.one_of.is_empty()).then(|| format!("be {}", codes(rules.one_of.iter().map(literal), "or")));
    let pattern = rules.pattern.as_ref().map(|pattern| format!("match {}", code(&pattern.text)));
    let elements = rules.elements.iter().flat_map(|element| limits(element));
    let elements = elements.map(|limit| format!("hold items that each {limit}").replace("each be ", "are each "));
    [choices, size, pattern].into_iter().flatten().chain(elements).collect()
}

/// Whether a bound is only the end of a 32-bit or 64-bit integer, which nobody needs to be told.
fn is_of_a_machine(bound: &Number) -> bool {
    let ends = [i32::MIN.into(), i32::MAX.into(), u32::MAX.into(), i64::MIN.into(), i64::MAX.into(), u64::MAX.into()];
    bound.to_string().parse::<i128>().is_ok_and(|bound| ends.contains(&bound))
}

/// A value as a configuration would have it.
fn literal(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), quoted)
}

fn sentence(text: &str) -> String {
    let is_open = text.ends_with(|c: char| c.is_alphanumeric() || c == '`');
    format!("{text}{}", if is_open { "." } else { "" })
}
