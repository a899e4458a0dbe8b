//! Builds the schema that `describe` returns, from what the derives know.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value as Json, json};

use crate::{Schema, Unsupported};

/// A JSON object.
#[doc(hidden)]
pub type Keys = Map<String, Json>;

/// What a Rust type says about any attribute that has it.
#[doc(hidden)]
pub struct Shape {
    ty: Json,
    /// How its objects are nested, and their block, if they have a schema.
    nested: Option<(&'static str, Keys)>,
    keys: Keys,
}

impl Shape {
    pub fn of(ty: &str) -> Self {
        Self { ty: ty.into(), nested: None, keys: Keys::new() }
    }

    pub fn object<S: Schema>() -> Self {
        let block = S::block();
        let types: Json = attributes(&block).map(|(name, attribute)| (name.clone(), type_of(attribute))).collect();
        Self { ty: json!(["object", types]), nested: Some(("single", block)), keys: Keys::new() }
    }

    /// Sets a key of the attribute.
    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.keys.insert(key.to_owned(), value.into());
        self
    }

    /// A list, set or map of this. Secrecy holds for the whole, and the other keys for each element.
    pub(crate) fn collected(mut self, kind: &'static str) -> Self {
        let mut keys: Keys = self.keys.remove_entry("secret").into_iter().collect();
        self.keys.entry("presence").or_insert("required".into());
        keys.insert("elements".into(), self.keys.into());
        let nested = self.nested.filter(|(nesting, _)| *nesting == "single").map(|(_, block)| (kind, block));
        Self { ty: json!([kind, self.ty]), nested, keys }
    }
}

/// A type that can be written as nested blocks.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as blocks",
    note = "`block` is for a struct that derives `Schema`, or an Option, Vec, BTreeSet or BTreeMap of one"
)]
pub trait Nested {}

#[diagnostic::do_not_recommend]
impl<S: Schema> Nested for S {}
#[diagnostic::do_not_recommend]
impl<S: Schema> Nested for Vec<S> {}
#[diagnostic::do_not_recommend]
impl<S: Schema> Nested for BTreeSet<S> {}
#[diagnostic::do_not_recommend]
impl<S: Schema> Nested for BTreeMap<String, S> {}
#[diagnostic::do_not_recommend]
impl<T: Nested> Nested for Option<T> {}
#[diagnostic::do_not_recommend]
impl<T: Nested> Nested for Unsupported<T> {}

/// True, if it compiles.
#[doc(hidden)]
pub fn is_nested<T: Nested>() -> bool {
    true
}

/// The schema of a field, given its type and what its `#[schema(…)]` says.
#[doc(hidden)]
pub fn attribute(Shape { ty, nested, mut keys }: Shape, is_block: bool, said: Vec<(&str, Json)>) -> Json {
    let is_many_blocks = is_block && nested.as_ref().is_some_and(|(nesting, _)| *nesting != "single");
    keys.extend(said.into_iter().map(|(key, value)| (key.to_owned(), value)));
    let presence = if is_many_blocks || keys.contains_key("default") { "optional" } else { "required" };
    keys.entry("presence").or_insert(presence.into());
    match nested {
        Some((nesting, block)) => {
            keys.insert("nested".into(), json!({ "nesting": nesting, "is_block": is_block, "block": block }))
        }
        None => keys.insert("type".into(), ty),
    };
    keys.into()
}

/// A block with these keys and attributes, and the attributes of the blocks that it flattens.
#[doc(hidden)]
pub fn block(keys: Vec<(&str, Json)>, own: Vec<(&str, Json)>, flattened: Vec<Keys>) -> Keys {
    let mut block: Keys = keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    block.insert("attributes".into(), own.into_iter().collect());
    flattened.into_iter().for_each(|other| merge(&mut block, other));
    block
}

/// The block of a resource or data source: what the user sets, and what the provider computes.
pub(crate) fn with_output<Config: Schema, Output: Schema>() -> Keys {
    let (mut block, mut output) = (Config::block(), Output::block());
    each_attribute(&mut output, make_computed);
    merge(&mut block, output);
    block
}

pub(crate) fn each_attribute(block: &mut Keys, change: impl FnMut(&mut Json)) {
    block.get_mut("attributes").and_then(Json::as_object_mut).into_iter().flat_map(Map::values_mut).for_each(change);
}

fn make_computed(attribute: &mut Json) {
    if attribute["presence"] != "unsupported" {
        attribute["presence"] = "computed".into();
    }
    if let Some(Json::Object(block)) = attribute.pointer_mut("/nested/block") {
        each_attribute(block, make_computed);
    }
}

fn merge(block: &mut Keys, other: Keys) {
    for (key, theirs) in other.into_iter().filter(|(key, _)| key != "description") {
        match (block.get_mut(&key), theirs) {
            (Some(Json::Object(ours)), Json::Object(theirs)) => ours.extend(theirs),
            (Some(Json::Array(ours)), Json::Array(theirs)) => ours.extend(theirs),
            (_, theirs) => _ = block.insert(key, theirs),
        }
    }
}

pub(crate) fn attributes(block: &Keys) -> impl Iterator<Item = (&String, &Json)> {
    block.get("attributes").and_then(Json::as_object).into_iter().flatten()
}

fn type_of(attribute: &Json) -> Json {
    let Some(Json::Object(block)) = attribute.pointer("/nested/block") else { return attribute["type"].clone() };
    let types: Json = attributes(block).map(|(name, inner)| (name.clone(), type_of(inner))).collect();
    let (nesting, object) = (&attribute["nested"]["nesting"], json!(["object", types]));
    if nesting == "single" { object } else { json!([nesting, object]) }
}
