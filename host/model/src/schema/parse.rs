//! Builds blocks and attributes from the JSON of a provider's schema, and refuses those that contradict themselves.
//!
//! Serde fills the `Raw` types, which mirror the JSON. Converting one to a [`Block`] or an [`Attribute`] checks it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::Value as Json;

use super::block::object_type;
use super::{Attribute, Block, Equivalence, Nested, Nesting, Pattern, Presence, Rules};
use crate::{Number, Str, Type, Value};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "the schema of a block")]
pub(super) struct RawBlock {
    description: String,
    attributes: BTreeMap<Str, Attribute>,
    exactly_one_of: Vec<Vec<Str>>,
    at_most_one_of: Vec<Vec<Str>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "the schema of an attribute")]
pub(super) struct RawAttribute {
    #[serde(rename = "type")]
    ty: Option<Type>,
    nested: Option<Nested>,
    presence: Presence,
    description: String,
    deprecated: Option<String>,
    default: Option<Json>,
    env: Vec<String>,
    sensitive: bool,
    secret: bool,
    location: bool,
    write_only: bool,
    replace: bool,
    stable: bool,
    equivalence: Option<Equivalence>,
    one_of: Vec<Json>,
    min: Option<Json>,
    max: Option<Json>,
    pattern: Option<String>,
    integer: bool,
    elements: Option<Box<RawElement>>,
    echoes: Vec<Str>,
    quotes: Vec<Str>,
}

/// The keys that apply to the elements of a collection. Others, such as `sensitive`, would have no effect there, and
/// so are refused.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "the rules for an element")]
struct RawElement {
    presence: Presence,
    one_of: Vec<Json>,
    min: Option<Json>,
    max: Option<Json>,
    pattern: Option<String>,
    integer: bool,
    elements: Option<Box<Self>>,
}

/// Checks that `name` can be the name of an attribute or of a resource type.
pub(super) fn check_name(name: &str) -> Result<(), String> {
    let has_valid_start = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let has_valid_characters = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if has_valid_start && has_valid_characters { Ok(()) } else { Err(format!("{name:?} is not a valid name")) }
}

impl TryFrom<RawBlock> for Block {
    type Error = String;

    fn try_from(raw: RawBlock) -> Result<Self, String> {
        let RawBlock { description, attributes, exactly_one_of, at_most_one_of } = raw;
        for name in attributes.keys() {
            check_name(name)?;
        }
        let check_references = |names: &[Str]| match names.iter().find(|name| !attributes.contains_key(*name)) {
            Some(missing) => Err(format!("a rule names {missing:?}, which is not an attribute")),
            None => Ok(()),
        };
        for group in exactly_one_of.iter().chain(&at_most_one_of) {
            check_references(group)?;
        }
        for attribute in attributes.values() {
            check_references(&attribute.echoes)?;
            check_references(&attribute.quotes)?;
        }
        Ok(Self { ty: object_type(&attributes), description, attributes, exactly_one_of, at_most_one_of })
    }
}

impl Block {
    /// Adds a nested `timeouts` block, which has an optional string for each of the `operations`.
    pub(super) fn add_timeouts<'a>(&mut self, operations: impl Iterator<Item = &'a Str>) -> Result<(), String> {
        let mut attributes = BTreeMap::new();
        for operation in operations {
            let duration = Attribute::try_from(RawAttribute { ty: Some(Type::String), ..Default::default() })?;
            attributes.insert(operation.clone(), duration);
        }
        let block = Self::try_from(RawBlock { attributes, ..Default::default() })?;
        let nested = Nested { nesting: Nesting::Single, is_block: true, block };
        let mut timeouts = Attribute::try_from(RawAttribute { nested: Some(nested), ..Default::default() })?;
        timeouts.kept_by_host = true;
        if self.attributes.insert("timeouts".into(), timeouts).is_some() {
            return Err("a type with timeouts cannot also have an attribute named `timeouts`".into());
        }
        self.ty = object_type(&self.attributes);
        Ok(())
    }
}

impl TryFrom<RawAttribute> for Attribute {
    type Error = String;

    fn try_from(mut raw: RawAttribute) -> Result<Self, String> {
        let ty = match (raw.ty.take(), &raw.nested) {
            (Some(ty), None) => ty,
            (None, Some(nested)) => nested_type(nested),
            _ => return Err("an attribute needs either `type` or `nested`".into()),
        };
        check_consistency(&raw, &ty)?;
        let elements = match raw.elements {
            Some(element) => Some(Box::new(parse_element(*element, &ty)?)),
            None => None,
        };
        let rules = Rules {
            one_of: raw.one_of.iter().map(|json| parse_value("one_of", json, &ty)).collect::<Result<_, _>>()?,
            min: parse_bound("min", raw.min)?,
            max: parse_bound("max", raw.max)?,
            pattern: raw.pattern.map(Pattern::new),
            integer: raw.integer,
            elements,
        };
        let default = match &raw.default {
            Some(json) => Some(parse_value("default", json, &ty)?),
            None => None,
        };
        Ok(Self {
            ty,
            nested: raw.nested,
            presence: raw.presence,
            description: raw.description,
            deprecated: raw.deprecated,
            default,
            env: raw.env,
            sensitive: raw.sensitive || raw.secret || raw.write_only,
            is_declared_sensitive: raw.sensitive,
            secret: raw.secret,
            location: raw.location,
            write_only: raw.write_only,
            replace: raw.replace,
            stable: raw.stable,
            equivalence: raw.equivalence,
            echoes: raw.echoes,
            quotes: raw.quotes,
            rules,
            kept_by_host: raw.presence == Presence::Unsupported,
            block_form: OnceLock::new(),
        })
    }
}

/// Returns the schema of blocks that make up a value of type `ty`, if that is a list or a set of objects.
pub(super) fn blocks_for_type(ty: &Type) -> Option<Nested> {
    let (nesting, element) = match ty {
        Type::List(element) => (Nesting::List, element),
        Type::Set(element) => (Nesting::Set, element),
        _ => return None,
    };
    let Type::Object(attribute_types) = &**element else { return None };
    let mut attributes = BTreeMap::new();
    for (name, ty) in attribute_types.iter() {
        let attribute = Attribute::try_from(RawAttribute { ty: Some(ty.clone()), ..Default::default() });
        attributes.insert(name.clone(), attribute.ok()?);
    }
    let block = Block::try_from(RawBlock { attributes, ..Default::default() }).ok()?;
    Some(Nested { nesting, is_block: true, block })
}

fn nested_type(nested: &Nested) -> Type {
    let object = nested.block.ty().clone();
    match nested.nesting {
        Nesting::Single => object,
        Nesting::List => Type::list(object),
        Nesting::Set => Type::set(object),
        Nesting::Map => Type::map(object),
    }
}

/// Refuses an attribute of type `ty` whose keys contradict each other.
fn check_consistency(raw: &RawAttribute, ty: &Type) -> Result<(), &'static str> {
    if let Some(nested) = &raw.nested
        && nested.nesting == Nesting::Set
        && nested.block.any(&|inner| inner.write_only)
    {
        return Err("a set cannot hold a write-only attribute, since its elements could not be told apart");
    }
    if raw.default.is_some() && raw.presence != Presence::Optional {
        return Err("only an optional attribute has a default");
    }
    let is_computed = matches!(raw.presence, Presence::Computed | Presence::OptionalComputed);
    if raw.write_only && (is_computed || raw.default.is_some()) {
        return Err("a write-only attribute cannot be computed or have a default");
    }
    let holds_strings = match ty {
        Type::Map(element) | Type::List(element) => **element == Type::String,
        _ => *ty == Type::String,
    };
    if raw.secret && !holds_strings {
        return Err("a secret must be a string, or a list or map of strings");
    }
    Ok(())
}

/// Builds the schema of the elements of an attribute whose type is `collection`.
fn parse_element(raw: RawElement, collection: &Type) -> Result<Attribute, String> {
    let (Type::List(element) | Type::Set(element) | Type::Map(element)) = collection else {
        return Err("only a list, set or map has `elements`".into());
    };
    let RawElement { presence, one_of, min, max, pattern, integer, elements } = raw;
    let ty = Some(Type::clone(element));
    Attribute::try_from(RawAttribute {
        ty,
        presence,
        one_of,
        min,
        max,
        pattern,
        integer,
        elements,
        ..Default::default()
    })
}

/// Reads the value that the schema gives under `key`.
fn parse_value(key: &str, json: &Json, ty: &Type) -> Result<Value, String> {
    Value::from_json(json, ty).map_err(|mismatch| format!("`{key}`: {mismatch}"))
}

fn parse_bound(key: &str, json: Option<Json>) -> Result<Option<Number>, String> {
    let Some(json) = json else { return Ok(None) };
    let bound = parse_value(key, &json, &Type::Number)?;
    Ok(bound.as_number().cloned())
}
