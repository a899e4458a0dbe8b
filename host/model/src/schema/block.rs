//! The schema of a block: its attributes and nested blocks, and the ways to build and visit its values.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Attribute;
use super::parse::RawBlock;
use crate::value::map_fields;
use crate::{Step, Str, Type, Value};

/// The schema of a `resource`, `data` or `provider` block, or of a block that is nested in one.
///
/// A value of a block is an object with one field for each [`Attribute`]. Nested blocks count as attributes.
#[derive(Debug, Deserialize)]
#[serde(try_from = "RawBlock")]
pub struct Block {
    pub(super) description: String,
    pub(super) attributes: BTreeMap<Str, Attribute>,
    /// Groups of attribute names. The configuration must set exactly one attribute of each group.
    pub exactly_one_of: Vec<Vec<Str>>,
    /// Groups of attribute names. The configuration may set at most one attribute of each group.
    pub at_most_one_of: Vec<Vec<Str>>,
    /// The object type that `attributes` imply. It is stored because every call to a provider needs it.
    pub(super) ty: Type,
}

/// The schema of the objects inside a nested block or a nested attribute.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Nested {
    /// Whether there is one object, or a list, set or map of them.
    pub nesting: Nesting,
    /// Whether the objects are written as blocks, `name { … }`, rather than as an argument, `name = { … }`.
    #[serde(default)]
    pub is_block: bool,
    /// The schema of each object.
    pub block: Block,
}

/// How the objects of a nested block or a nested attribute are collected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nesting {
    /// The value is one object, or null.
    Single,
    /// The value is a list of objects.
    List,
    /// The value is a set of objects.
    Set,
    /// The value is a map of objects. If they are written as blocks, each block has its key as a label.
    Map,
}

impl Block {
    /// Returns the block's documentation.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Returns the block's attributes and nested blocks, by name.
    pub fn attributes(&self) -> &BTreeMap<Str, Attribute> {
        &self.attributes
    }

    /// Returns the attributes for editing. The caller must not change their types, which `ty` repeats.
    pub(crate) fn attributes_mut(&mut self) -> impl Iterator<Item = &mut Attribute> {
        self.attributes.values_mut()
    }

    /// Returns the object type that the block's values have.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Returns the value of a block in which nothing is set. Defaults are not filled in.
    pub fn empty(&self) -> Value {
        self.build_object(|_, attribute| attribute.absent())
    }

    /// Returns whether `test` is true for any attribute, at any depth.
    #[doc(hidden)]
    pub fn any(&self, test: &impl Fn(&Attribute) -> bool) -> bool {
        for attribute in self.attributes.values() {
            if test(attribute) {
                return true;
            }
            if let Some(nested) = &attribute.nested
                && nested.block.any(test)
            {
                return true;
            }
        }
        false
    }

    /// Returns `object` with `change` applied to the value of every attribute at any depth, innermost first.
    #[doc(hidden)]
    pub fn map_attributes(&self, object: &Value, change: &impl Fn(&Attribute, Value) -> Value) -> Value {
        if object.fields().is_none() {
            return object.clone();
        }
        let changed = self.rebuild_object(object, |name, attribute| {
            let value = object.field(name);
            let value = match &attribute.nested {
                Some(nested) => nested.map_objects(value, |_, inner| nested.block.map_attributes(inner, change)),
                None => value.clone(),
            };
            change(attribute, value)
        });
        changed.sensitive_if(object.is_sensitive())
    }

    /// Builds a value of this block, by calling `value_of` for each attribute.
    pub(crate) fn build_object(&self, mut value_of: impl FnMut(&Str, &Attribute) -> Value) -> Value {
        Value::object(self.attributes.iter().map(|(name, attribute)| (name.clone(), value_of(name, attribute))))
    }

    /// Builds a value as [`Self::build_object`] does, but shares the memory of `previous` if no attribute
    /// differs from it.
    ///
    /// Most objects come out of most steps of a plan unchanged, so this saves many allocations.
    pub(crate) fn rebuild_object(
        &self,
        previous: &Value,
        mut value_of: impl FnMut(&Str, &Attribute) -> Value,
    ) -> Value {
        let Value::Object(fields) = previous.peel() else { return self.build_object(value_of) };
        if !fields.keys().eq(self.attributes.keys()) {
            return self.build_object(value_of);
        }
        // Both maps have the same keys, so they can be walked side by side with no lookups.
        let mut attributes = self.attributes.values();
        Value::Object(map_fields(fields, |name, old| match attributes.next() {
            Some(attribute) => value_of(name, attribute),
            None => old.clone(),
        }))
    }
}

impl Default for Block {
    fn default() -> Self {
        let attributes = BTreeMap::new();
        Self {
            ty: object_type(&attributes),
            description: String::new(),
            attributes,
            exactly_one_of: Vec::new(),
            at_most_one_of: Vec::new(),
        }
    }
}

/// Returns the type of an object with these `attributes`.
pub(super) fn object_type(attributes: &BTreeMap<Str, Attribute>) -> Type {
    Type::object(attributes.iter().map(|(name, attribute)| (name.clone(), attribute.ty.clone())))
}

impl Nested {
    /// Returns the nested objects in `value`, each with the step that leads to it. A single object needs no step.
    pub(crate) fn objects<'a>(&self, value: &'a Value) -> Vec<(Option<Step>, &'a Value)> {
        match self.nesting {
            Nesting::Single => vec![(None, value)],
            _ => value.children().map(|(step, object)| (Some(step), object)).collect(),
        }
    }

    /// Returns `value` with each of its nested [objects](Self::objects) replaced by the result of `replace`.
    pub(crate) fn map_objects(&self, value: &Value, mut replace: impl FnMut(Option<Step>, &Value) -> Value) -> Value {
        match self.nesting {
            Nesting::Single => replace(None, value),
            _ => value.map_children(|step, object| replace(Some(step), object)),
        }
    }

    /// Finds the object in `earlier`, an earlier value of this attribute, that corresponds to the object at `step`.
    ///
    /// The elements of a set have no stable position, so there the result is the first for which `is_match` is true.
    /// Returns null if no object corresponds.
    pub(crate) fn corresponding_object<'a>(
        &self,
        earlier: &'a Value,
        step: Option<Step>,
        is_match: impl Fn(&Value) -> bool,
    ) -> &'a Value {
        let found = match (self.nesting, step) {
            (Nesting::Set, _) => earlier.elements().unwrap_or_default().iter().find(|element| is_match(element)),
            (_, Some(step)) => earlier.child(&step),
            (_, None) => Some(earlier),
        };
        found.unwrap_or(&Value::NULL)
    }
}
