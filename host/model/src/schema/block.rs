//! Blocks and their attributes: the shape of one object, and how the host treats each part of it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::value::revise;
use crate::{Mismatch, Number, Path, Step, Str, Type, Value};

/// The attributes of one object, nested blocks among them.
#[derive(Debug, Deserialize)]
#[serde(try_from = "BlockJson")]
pub struct Block {
    description: String,
    attributes: BTreeMap<Str, Attribute>,
    /// Groups of attributes of which the user must set one, and only one.
    pub exactly_one_of: Vec<Vec<Str>>,
    /// Groups of attributes of which the user may set only one.
    pub at_most_one_of: Vec<Vec<Str>>,
    ty: Type,
}

/// Who sets an attribute.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Presence {
    /// The user must.
    Required,
    /// The user may.
    #[default]
    Optional,
    /// The user may, and otherwise the provider does.
    OptionalComputed,
    /// The provider does.
    Computed,
    /// Nobody, here: an upstream attribute that is refused in configuration and preserved in state.
    Unsupported,
}

/// When two different strings mean the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Equivalence {
    /// They are JSON texts of the same data.
    Json,
    /// They differ only in case.
    IgnoreCase,
}

/// How many objects a nested attribute or block holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nesting {
    /// One, or null.
    Single,
    /// A list.
    List,
    /// A set.
    Set,
    /// A map. As blocks, each has one label.
    Map,
}

/// Objects inside an object, with attributes of their own.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Nested {
    /// How many there are.
    pub nesting: Nesting,
    /// Whether they are written `name { … }` rather than `name = { … }`.
    #[serde(default)]
    pub is_block: bool,
    /// What each one holds.
    pub block: Block,
}

/// One attribute or nested block.
#[derive(Debug, Deserialize)]
#[serde(try_from = "AttributeJson")]
#[non_exhaustive]
pub struct Attribute {
    /// Its type.
    pub ty: Type,
    /// The schema of the objects in it, if they have one.
    pub nested: Option<Nested>,
    /// Who sets it.
    pub presence: Presence,
    /// Its documentation.
    pub description: String,
    /// What to use instead, if it is on its way out.
    pub deprecated: Option<String>,
    /// Its value when the user sets none.
    pub default: Option<Value>,
    /// Variables to fall back on, in order, where the policy allows them.
    pub env: Vec<String>,
    /// Whether it is hidden from output.
    pub sensitive: bool,
    /// Whether its strings stay in the host, where the provider can only name them.
    pub secret: bool,
    /// Whether it says where the provider's objects live, as an endpoint or a region does.
    pub location: bool,
    /// Whether it is sent to the provider but never planned or stored.
    pub write_only: bool,
    /// Whether a change to it replaces the object.
    pub replace: bool,
    /// Whether its computed value survives an update.
    pub stable: bool,
    /// When a different string is no change.
    pub equivalence: Option<Equivalence>,
    /// The attributes beside it whose sensitivity it takes on.
    echoes: Vec<Str>,
    /// The attributes beside it whose sensitive strings make it sensitive, if it contains one.
    quotes: Vec<Str>,
    /// Limits on a configured value.
    pub rules: Rules,
    /// Whether the host keeps this value and ignores what the provider answers for it.
    pub(crate) kept_by_host: bool,
}

/// Limits on a configured value.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Rules {
    /// The only values allowed, if there are any.
    pub one_of: Vec<Value>,
    /// The least for a number, a string's length or a count of items.
    pub min: Option<Number>,
    /// The most for the same.
    pub max: Option<Number>,
    /// What a string must match.
    pub pattern: Option<Pattern>,
    /// Whether a number must be whole.
    pub integer: bool,
    /// What each element of a collection must be.
    pub elements: Option<Box<Attribute>>,
}

/// A regular expression.
#[derive(Debug)]
pub struct Pattern {
    /// As the provider wrote it.
    pub text: String,
    /// Compiled on first use, so that a schema costs no more than its text until it is needed.
    pub(super) regex: OnceLock<Option<Regex>>,
}

impl Block {
    /// Its documentation.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its attributes and nested blocks by name.
    pub fn attributes(&self) -> &BTreeMap<Str, Attribute> {
        &self.attributes
    }

    /// The object type of its values.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The value of a block in which nothing is set.
    pub fn empty(&self) -> Value {
        self.build(|_, attribute| attribute.absent())
    }

    /// Reads a JSON object as a value of this block. What it leaves out is as if a `.tf` file had: an attribute
    /// is null, and a collection of nested blocks is empty.
    pub fn read(&self, json: &Json) -> Result<Value, Mismatch> {
        let or_absent = |attribute: &Attribute, value: Value| if value.is_null() { attribute.absent() } else { value };
        Ok(self.mark_sensitive(&self.map_attributes(&Value::from_json(json, &self.ty)?, &or_absent)))
    }

    /// The attributes of an object of another schema version that still fit. What the host keeps for the
    /// provider, such as timeouts, passes an upgrade this way.
    #[doc(hidden)]
    pub fn salvage(&self, json: &Json) -> Value {
        let read =
            |name: &Str, it: &Attribute| Value::from_json(&json[&**name], &it.ty).unwrap_or_else(|_| it.absent());
        self.mark_sensitive(&self.build(read))
    }

    /// `object` with the sensitive mark wherever this schema asks for one.
    pub fn mark_sensitive(&self, object: &Value) -> Value {
        // Most objects come here several times, and have their marks after the first.
        let is_marked = |((name, value), (own, attribute)): ((&Str, &Value), (&Str, &Attribute))| {
            name == own && attribute.nested.is_none() && (value.is_sensitive() || !attribute.sensitive)
        };
        match object {
            Value::Object(it)
                if it.len() == self.attributes.len() && it.iter().zip(&self.attributes).all(is_marked) =>
            {
                object.clone()
            }
            _ => self.map_attributes(object, &|attribute, value| value.sensitive_if(attribute.sensitive)),
        }
    }

    /// `object` with the schema's marks, those of `like`, and those that follow from the two.
    #[doc(hidden)]
    pub fn mark_like(&self, object: &Value, like: &Value) -> Value {
        let marked = self.mark_sensitive(object).with_sensitivity_of(like);
        let echoes = |attribute: &Attribute| attribute.echoes.iter().any(|source| marked.field(source).has_sensitive());
        let quotes = |name, attribute: &Attribute| {
            let is_in = |text| attribute.quotes.iter().any(|source| is_quoted(marked.field(source), false, text));
            !attribute.quotes.is_empty() && marked.field(name).as_str().is_some_and(is_in)
        };
        let echoing = self.attributes.iter().filter(|&(name, attribute)| echoes(attribute) || quotes(name, attribute));
        marked.with_sensitive_paths(&echoing.map(|(name, _)| Path::attribute(name.clone())).collect::<Vec<_>>())
    }

    /// `object` with a mark on every attribute that may repeat an input, whether or not that input is sensitive.
    #[doc(hidden)]
    pub fn mark_echoes(&self, object: &Value) -> Value {
        self.map_attributes(object, &|attribute, value| value.sensitive_if(attribute.echoes_input()))
    }

    /// `object` with `change` applied to every attribute at any depth, innermost first.
    #[doc(hidden)]
    pub fn map_attributes(&self, object: &Value, change: &impl Fn(&Attribute, Value) -> Value) -> Value {
        if object.fields().is_none() {
            return object.clone();
        }
        let changed = self.build_like(object, |name, attribute| {
            let value = object.field(name);
            let value = match &attribute.nested {
                Some(nested) => nested.map_objects(value, |_, inner| nested.block.map_attributes(inner, change)),
                None => value.clone(),
            };
            change(attribute, value)
        });
        changed.sensitive_if(object.is_sensitive())
    }

    pub(crate) fn build(&self, mut value: impl FnMut(&Str, &Attribute) -> Value) -> Value {
        Value::object(self.attributes.iter().map(|(name, attribute)| (name.clone(), value(name, attribute))))
    }

    /// The same, but sharing with `like` if it comes out the same. Most objects do, at most steps of a plan.
    pub(crate) fn build_like(&self, like: &Value, mut value: impl FnMut(&Str, &Attribute) -> Value) -> Value {
        match like.peel() {
            Value::Object(fields) if fields.keys().eq(self.attributes.keys()) => {
                let mut attributes = self.attributes.values();
                Value::Object(revise(fields, |name, old| {
                    attributes.next().map_or_else(|| old.clone(), |it| value(name, it))
                }))
            }
            _ => self.build(value),
        }
    }

    /// Whether any attribute, at any depth, passes `test`.
    #[doc(hidden)]
    pub fn any(&self, test: &impl Fn(&Attribute) -> bool) -> bool {
        let inside = |attribute: &Attribute| attribute.nested.as_ref().is_some_and(|nested| nested.block.any(test));
        self.attributes.values().any(|attribute| test(attribute) || inside(attribute))
    }

    pub(super) fn hide_echoes(&mut self) {
        for attribute in self.attributes.values_mut().filter(|attribute| attribute.echoes_input()) {
            attribute.sensitive = true;
        }
    }

    pub(super) fn add_timeouts<'a>(&mut self, operations: impl Iterator<Item = &'a Str>) -> Result<(), String> {
        let duration = || Attribute::try_from(AttributeJson { ty: Some(Type::String), ..Default::default() });
        let attributes = operations.map(|name| Ok((name.clone(), duration()?))).collect::<Result<_, String>>()?;
        let block = BlockJson { attributes, ..Default::default() }.try_into()?;
        let nested = Some(Nested { nesting: Nesting::Single, is_block: true, block });
        let timeouts = Attribute { kept_by_host: true, ..AttributeJson { nested, ..Default::default() }.try_into()? };
        if self.attributes.insert("timeouts".into(), timeouts).is_some() {
            return Err("a type with timeouts cannot also have an attribute named `timeouts`".into());
        }
        self.ty = object_type(&self.attributes);
        Ok(())
    }
}

impl Default for Block {
    fn default() -> Self {
        let (description, attributes, exactly_one_of, at_most_one_of) = Default::default();
        Self { ty: object_type(&attributes), description, attributes, exactly_one_of, at_most_one_of }
    }
}

impl Attribute {
    /// Whether it is written as a nested block.
    pub fn is_block(&self) -> bool {
        self.nested.as_ref().is_some_and(|nested| nested.is_block)
    }

    /// Whether it may repeat what the user has set in another attribute.
    #[doc(hidden)]
    pub fn echoes_input(&self) -> bool {
        !self.echoes.is_empty()
    }

    /// Its value in a configuration that does not mention it: null, or no blocks.
    pub fn absent(&self) -> Value {
        match &self.ty {
            Type::List(element) if self.is_block() => Value::list(Type::clone(element), []),
            Type::Set(element) if self.is_block() => Value::set(Type::clone(element), []),
            Type::Map(element) if self.is_block() => Value::map::<Str>(Type::clone(element), []),
            ty => Value::Null(ty.clone()),
        }
    }

    /// Whether a configuration with this value leaves the attribute out.
    pub fn is_absent(&self, value: &Value) -> bool {
        value.is_null() || (self.is_block() && value.same(&self.absent()))
    }

    /// Whether two values of this attribute mean the same.
    pub(crate) fn equivalent(&self, a: &Value, b: &Value) -> bool {
        if a.same(b) {
            return true;
        }
        match self.equivalence {
            Some(equivalence) => equivalence.canonical(a).same(&equivalence.canonical(b)),
            None => false,
        }
    }
}

impl Equivalence {
    /// A value that is the same for all spellings of `value`. In a collection, each string is rewritten.
    pub(crate) fn canonical(self, value: &Value) -> Value {
        let Some(text) = value.as_str() else {
            return value.peel().map_children(|_, element| self.canonical(element));
        };
        match self {
            Self::IgnoreCase => text.to_lowercase().into(),
            Self::Json => match parse_json(text) {
                Some(data) => data.to_json(&data.ty()).to_string().into(),
                None => text.into(),
            },
        }
    }
}

/// The data in a JSON text.
pub(crate) fn parse_json(text: &str) -> Option<Value> {
    Value::from_untyped_json(&serde_json::from_str(text).ok()?).ok()
}

impl Nested {
    /// The objects in a value of this attribute, each with the step to it unless it stands alone.
    pub(crate) fn objects<'a>(&self, value: &'a Value) -> Vec<(Option<Step>, &'a Value)> {
        match self.nesting {
            Nesting::Single => vec![(None, value)],
            _ => value.children().map(|(step, object)| (Some(step), object)).collect(),
        }
    }

    /// A value of this attribute with each of its objects replaced.
    pub(crate) fn map_objects(&self, value: &Value, mut map: impl FnMut(Option<Step>, &Value) -> Value) -> Value {
        match self.nesting {
            Nesting::Single => map(None, value),
            _ => value.map_children(|step, object| map(Some(step), object)),
        }
    }
}

fn object_type(attributes: &BTreeMap<Str, Attribute>) -> Type {
    Type::object(attributes.iter().map(|(name, attribute)| (name.clone(), attribute.ty.clone())))
}

pub(super) fn check_name(name: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let valid = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && name.chars().all(is_plain);
    if valid { Ok(()) } else { Err(format!("{name:?} is not a valid name")) }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BlockJson {
    description: String,
    attributes: BTreeMap<Str, Attribute>,
    exactly_one_of: Vec<Vec<Str>>,
    at_most_one_of: Vec<Vec<Str>>,
}

/// Whether `text` contains one of the sensitive strings in `value`.
fn is_quoted(value: &Value, inside_sensitive: bool, text: &str) -> bool {
    let is_sensitive = inside_sensitive || value.is_sensitive();
    match value.as_str() {
        Some(own) => is_sensitive && !own.is_empty() && text.contains(own),
        None => value.children().any(|(_, child)| is_quoted(child, is_sensitive, text)),
    }
}

impl TryFrom<BlockJson> for Block {
    type Error = String;

    fn try_from(json: BlockJson) -> Result<Self, String> {
        let BlockJson { description, attributes, exactly_one_of, at_most_one_of } = json;
        attributes.keys().try_for_each(|name| check_name(name))?;
        let echoed = attributes.values().flat_map(|attribute| [&attribute.echoes, &attribute.quotes]);
        let named = exactly_one_of.iter().chain(&at_most_one_of).chain(echoed);
        if let Some(missing) = named.flatten().find(|name| !attributes.contains_key(*name)) {
            return Err(format!("a rule names {missing:?}, which is not an attribute"));
        }
        Ok(Self { ty: object_type(&attributes), description, attributes, exactly_one_of, at_most_one_of })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AttributeJson {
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
    elements: Option<Box<ElementJson>>,
    echoes: Vec<Str>,
    quotes: Vec<Str>,
}

/// The keys that mean something for an element. Another, such as `sensitive`, would have no effect.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ElementJson {
    presence: Presence,
    one_of: Vec<Json>,
    min: Option<Json>,
    max: Option<Json>,
    pattern: Option<String>,
    integer: bool,
    elements: Option<Box<Self>>,
}

impl TryFrom<AttributeJson> for Attribute {
    type Error = String;

    fn try_from(json: AttributeJson) -> Result<Self, String> {
        let ty = match (json.ty, &json.nested) {
            (Some(ty), None) => ty,
            (None, Some(Nested { nesting, block, .. })) => match nesting {
                Nesting::Single => block.ty.clone(),
                Nesting::List => Type::list(block.ty.clone()),
                Nesting::Set => Type::set(block.ty.clone()),
                Nesting::Map => Type::map(block.ty.clone()),
            },
            _ => return Err("an attribute needs either `type` or `nested`".into()),
        };
        let is_computed = matches!(json.presence, Presence::Computed | Presence::OptionalComputed);
        let holds_strings = ty == Type::String || matches!(&ty, Type::Map(of) | Type::List(of) if **of == Type::String);
        let mut in_set = json.nested.iter().filter(|nested| nested.nesting == Nesting::Set);
        let hides_elements = in_set.any(|nested| nested.block.any(&|inner| inner.write_only));
        let contradictions = [
            (hides_elements, "a set cannot hold a write-only attribute, since its elements could not be told apart"),
            (json.default.is_some() && json.presence != Presence::Optional, "only an optional attribute has a default"),
            (json.write_only && (is_computed || json.default.is_some()), "a write-only attribute cannot be computed"),
            (json.secret && !holds_strings, "a secret must be a string, or a list or map of strings"),
        ];
        if let Some((_, problem)) = contradictions.iter().find(|(found, _)| *found) {
            return Err((*problem).into());
        }
        let value = |key, json: &Json, ty| Value::from_json(json, ty).map_err(|error| format!("`{key}`: {error}"));
        let bound = |key, json: Option<Json>| {
            Ok::<_, String>(value(key, &json.unwrap_or_default(), &Type::Number)?.as_number().cloned())
        };
        let elements = match (json.elements, &ty) {
            (None, _) => None,
            (Some(rules), Type::List(of) | Type::Set(of) | Type::Map(of)) => {
                let ElementJson { presence, one_of, min, max, pattern, integer, elements } = *rules;
                let rest = AttributeJson { ty: Some(Type::clone(of)), ..Default::default() };
                let element = AttributeJson { presence, one_of, min, max, pattern, integer, elements, ..rest };
                Some(Box::new(element.try_into()?))
            }
            (Some(_), _) => return Err("only a list, set or map has `elements`".into()),
        };
        let rules = Rules {
            integer: json.integer,
            elements,
            one_of: json.one_of.iter().map(|json| value("one_of", json, &ty)).collect::<Result<_, _>>()?,
            min: bound("min", json.min)?,
            max: bound("max", json.max)?,
            pattern: json.pattern.map(|text| Pattern { text, regex: OnceLock::new() }),
        };
        Ok(Self {
            default: json.default.map(|json| value("default", &json, &ty)).transpose()?,
            sensitive: json.sensitive || json.secret || json.write_only,
            kept_by_host: json.presence == Presence::Unsupported,
            nested: json.nested,
            presence: json.presence,
            description: json.description,
            deprecated: json.deprecated,
            env: json.env,
            secret: json.secret,
            location: json.location,
            write_only: json.write_only,
            replace: json.replace,
            stable: json.stable,
            equivalence: json.equivalence,
            echoes: json.echoes,
            quotes: json.quotes,
            rules,
            ty,
        })
    }
}
