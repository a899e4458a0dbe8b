//! Builds the JSON schemas of attributes and blocks, which the `describe` export returns to the host.
//!
//! The code that the derives generate calls the public functions here.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value as Json, json};

use crate::{Schema, Unsupported};

/// A JSON object.
#[doc(hidden)]
pub type JsonObject = Map<String, Json>;

/// The part of an attribute's schema that follows from its Rust type.
#[doc(hidden)]
pub struct Shape {
    /// The Terraform type, in Terraform's JSON notation for types.
    ty: Json,
    /// The nesting mode (`single`, `list`, `set` or `map`) and the block, if the type holds `Schema` structs.
    nested: Option<(&'static str, JsonObject)>,
    /// Further entries of the attribute's schema, such as `presence` or `min`.
    keys: JsonObject,
}

impl Shape {
    /// Returns the shape of the Terraform type with this name, such as `string`.
    pub fn of(ty: &str) -> Self {
        Self { ty: ty.into(), nested: None, keys: JsonObject::new() }
    }

    /// Returns the shape of a single nested object.
    pub fn object<S: Schema>() -> Self {
        let block = S::block();
        Self { ty: object_type(&block), nested: Some(("single", block)), keys: JsonObject::new() }
    }

    /// Sets one entry of the attribute's schema.
    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.keys.insert(key.to_owned(), value.into());
        self
    }

    /// Returns the shape of a `list`, `set` or `map` whose elements have this shape.
    ///
    /// The entry `secret` applies to the whole collection, and the other entries to each element.
    pub(crate) fn into_collection(self, collection: &'static str) -> Self {
        let mut element_keys = self.keys;
        let mut keys = JsonObject::new();
        if let Some((key, value)) = element_keys.remove_entry("secret") {
            keys.insert(key, value);
        }
        element_keys.entry("presence").or_insert("required".into());
        keys.insert("elements".into(), element_keys.into());

        // A collection of collections has no nesting mode, so only its type describes it.
        let nested = match self.nested {
            Some(("single", block)) => Some((collection, block)),
            _ => None,
        };
        Self { ty: json!([collection, self.ty]), nested, keys }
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

/// Returns true. The derive calls this so that `block` on a type that is not [`Nested`] does not compile.
#[doc(hidden)]
pub fn is_nested<T: Nested>() -> bool {
    true
}

/// Builds the schema of an attribute from the shape of its type and the `options` in its `#[schema(…)]`.
#[doc(hidden)]
pub fn attribute(shape: Shape, is_block: bool, options: Vec<(&str, Json)>) -> Json {
    let Shape { ty, nested, mut keys } = shape;
    for (key, value) in options {
        keys.insert(key.to_owned(), value);
    }

    let is_repeatable_block = is_block && nested.as_ref().is_some_and(|(nesting, _)| *nesting != "single");
    let presence = if is_repeatable_block || keys.contains_key("default") { "optional" } else { "required" };
    keys.entry("presence").or_insert(presence.into());

    if let Some((nesting, block)) = nested {
        keys.insert("nested".into(), json!({ "nesting": nesting, "is_block": is_block, "block": block }));
    } else {
        keys.insert("type".into(), ty);
    }
    keys.into()
}

/// Builds the schema of a block from its `keys`, its `own` attributes, and the blocks that it flattens.
#[doc(hidden)]
pub fn block(keys: Vec<(&str, Json)>, own: Vec<(&str, Json)>, flattened: Vec<JsonObject>) -> JsonObject {
    let mut block: JsonObject = keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    block.insert("attributes".into(), own.into_iter().collect());
    for other in flattened {
        merge(&mut block, other);
    }
    block
}

/// Builds the block of a resource or data source: the attributes that the user sets, and those of the `Output`, which
/// are all computed.
pub(crate) fn block_with_output<Config: Schema, Output: Schema>() -> JsonObject {
    let mut block = Config::block();
    let mut output = Output::block();
    for_each_attribute(&mut output, make_computed);
    merge(&mut block, output);
    block
}

/// Calls `change` on the schema of each top-level attribute of `block`.
pub(crate) fn for_each_attribute(block: &mut JsonObject, change: impl FnMut(&mut Json)) {
    if let Some(Json::Object(attributes)) = block.get_mut("attributes") {
        attributes.values_mut().for_each(change);
    }
}

/// Marks an attribute and all that are nested in it as computed, except for unsupported ones.
fn make_computed(attribute: &mut Json) {
    if attribute["presence"] != "unsupported" {
        attribute["presence"] = "computed".into();
    }
    if let Some(Json::Object(block)) = attribute.pointer_mut("/nested/block") {
        for_each_attribute(block, make_computed);
    }
}

/// Adds the attributes and rules of `other` to `block`, which keeps its own description.
fn merge(block: &mut JsonObject, other: JsonObject) {
    for (key, added) in other {
        if key == "description" {
            continue;
        }
        match (block.get_mut(&key), added) {
            (Some(Json::Object(existing)), Json::Object(added)) => existing.extend(added),
            (Some(Json::Array(existing)), Json::Array(added)) => existing.extend(added),
            (_, added) => {
                block.insert(key, added);
            }
        }
    }
}

/// Returns the name and schema of each top-level attribute of `block`.
pub(crate) fn attributes(block: &JsonObject) -> impl Iterator<Item = (&String, &Json)> {
    block.get("attributes").and_then(Json::as_object).into_iter().flatten()
}

/// Returns the Terraform type of an object that has the attributes of `block`.
fn object_type(block: &JsonObject) -> Json {
    let types: Json = attributes(block).map(|(name, attribute)| (name.clone(), type_of(attribute))).collect();
    json!(["object", types])
}

/// Returns the Terraform type of the attribute with this schema.
fn type_of(attribute: &Json) -> Json {
    let Some(Json::Object(block)) = attribute.pointer("/nested/block") else {
        return attribute["type"].clone();
    };
    let object = object_type(block);
    let nesting = &attribute["nested"]["nesting"];
    if nesting == "single" { object } else { json!([nesting, object]) }
}
