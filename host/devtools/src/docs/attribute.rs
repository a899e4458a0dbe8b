//! Writes the cells of an attribute's row in the reference: its type, its default and its description.

use bulkhead_model::schema::{Attribute, Equivalence, Nesting, Presence};
use bulkhead_model::{Number, Type, Value};
use bulkhead_views::render::text::quoted;

use super::markdown::{code, code_list, prose, word_list};

/// Returns the cell for the column "Type".
pub(super) fn type_cell(attribute: &Attribute) -> String {
    match &attribute.nested {
        Some(nested) if nested.is_block => match nested.nesting {
            Nesting::Single => "block".to_owned(),
            Nesting::List | Nesting::Set => "blocks".to_owned(),
            Nesting::Map => "labelled blocks".to_owned(),
        },
        None if attribute.rules.integer => "whole number".to_owned(),
        _ => attribute.ty.to_string(),
    }
}

/// Returns the cell for the column "Default", which says what happens if a configuration leaves the attribute out.
pub(super) fn default_cell(attribute: &Attribute) -> String {
    let mut fallbacks: Vec<String> = attribute.env.iter().map(|name| code(format_args!("${name}"))).collect();
    match (attribute.presence, &attribute.default) {
        (_, Some(_)) if attribute.sensitive => fallbacks.push("Not shown".to_owned()),
        (_, Some(value)) => fallbacks.push(code(literal(value))),
        (Presence::Required, None) => fallbacks.push("**Required**".to_owned()),
        (Presence::OptionalComputed, None) => fallbacks.push("Computed".to_owned()),
        _ => {}
    }
    fallbacks.join(", else ")
}

/// Returns the cell for the column "Description": the provider's text, and a sentence for each other fact in
/// the schema.
pub(super) fn description_cell(attribute: &Attribute) -> String {
    let mut sentences = Vec::new();
    let description = with_full_stop(prose(&attribute.description));
    if !description.is_empty() {
        sentences.push(description);
    }
    let requirements = requirements(attribute);
    if !requirements.is_empty() {
        sentences.push(format!("It must {}.", word_list(&requirements, "and")));
    }
    if attribute.secret {
        sentences.push("Secret: reading it takes `allow.reveal`.".to_owned());
    } else if attribute.write_only {
        sentences.push("Write-only: it is never planned or stored.".to_owned());
    } else if attribute.sensitive {
        sentences.push("Sensitive.".to_owned());
    }
    match attribute.equivalence {
        Some(Equivalence::Json) => sentences.push("Compared as JSON.".to_owned()),
        Some(Equivalence::IgnoreCase) => sentences.push("Compared without regard to case.".to_owned()),
        _ => {}
    }
    if attribute.replace && attribute.presence != Presence::Computed {
        sentences.push("A change replaces the object.".to_owned());
    }
    if let Some(advice) = &attribute.deprecated {
        sentences.push(format!("**Deprecated:** {}", with_full_stop(prose(advice))));
    }
    sentences.join(" ")
}

/// Returns the rules for a configured value, each in words that follow "It must".
fn requirements(attribute: &Attribute) -> Vec<String> {
    let mut phrases = Vec::new();
    if attribute.presence == Presence::Computed {
        return phrases;
    }
    let rules = &attribute.rules;
    if !rules.one_of.is_empty() {
        phrases.push(format!("be {}", code_list(rules.one_of.iter().map(literal), "or")));
    }
    if let Some(phrase) = size_requirement(attribute) {
        phrases.push(phrase);
    }
    if let Some(pattern) = &rules.pattern {
        phrases.push(format!("match {}", code(&pattern.text)));
    }
    if let Some(element) = &rules.elements {
        for phrase in requirements(element) {
            phrases.push(format!("hold items that each {phrase}").replace("each be ", "are each "));
        }
    }
    phrases
}

/// Returns the rules `min` and `max` in words such as "have at least 1 character".
fn size_requirement(attribute: &Attribute) -> Option<String> {
    let (verb, unit) = match attribute.ty {
        Type::Number => ("be", ""),
        Type::String => ("have", " character"),
        _ => ("have", " item"),
    };
    let with_unit = |bound: &Number| {
        let plural = if unit.is_empty() || *bound == Number::from(1) { "" } else { "s" };
        format!("{bound}{unit}{plural}")
    };
    let min = attribute.rules.min.as_ref().filter(|min| !is_integer_type_limit(min));
    let max = attribute.rules.max.as_ref().filter(|max| !is_integer_type_limit(max));
    match (min, max) {
        (Some(min), Some(max)) => Some(format!("{verb} {min} to {}", with_unit(max))),
        (Some(min), None) => Some(format!("{verb} at least {}", with_unit(min))),
        (None, Some(max)) => Some(format!("{verb} at most {}", with_unit(max))),
        (None, None) => None,
    }
}

/// Returns whether `bound` is only the limit of a 32-bit or 64-bit integer type, which is not worth documenting.
fn is_integer_type_limit(bound: &Number) -> bool {
    let limits = [i32::MIN.into(), i32::MAX.into(), u32::MAX.into(), i64::MIN.into(), i64::MAX.into(), u64::MAX.into()];
    bound.to_string().parse::<i128>().is_ok_and(|bound| limits.contains(&bound))
}

/// Returns `value` as it would be written in a configuration.
fn literal(value: &Value) -> String {
    match value.as_str() {
        Some(text) => quoted(text),
        None => value.to_string(),
    }
}

/// Adds a full stop to `text` if it ends in a word or a code span.
fn with_full_stop(mut text: String) -> String {
    if text.ends_with(|c: char| c.is_alphanumeric() || c == '`') {
        text.push('.');
    }
    text
}
