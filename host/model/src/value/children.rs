//! Visits and replaces the children of a value, which are the elements, entries or attributes directly inside it.

use std::sync::Arc;

use super::{Fields, Value};
use crate::{Path, Step, Str};

impl Value {
    /// Returns the element, entry or attribute that `step` leads to, if there is one.
    pub fn child(&self, step: &Step) -> Option<&Self> {
        match step {
            Step::Attribute(name) | Step::Key(name) => self.fields()?.get(name),
            Step::Index(index) => self.elements()?.get(*index),
        }
    }

    /// Returns the part of this value that `path` leads to, if there is one.
    pub fn at(&self, path: &Path) -> Option<&Self> {
        let mut current = self;
        for step in path.steps() {
            current = current.child(step)?;
        }
        Some(current)
    }

    /// Returns the elements, entries or attributes directly inside this value, each with the step that leads to it.
    pub fn children(&self) -> impl Iterator<Item = (Step, &Self)> {
        let step_to_field = if matches!(self.peel(), Self::Map(..)) { Step::Key } else { Step::Attribute };
        let elements = self.elements().unwrap_or_default().iter().enumerate();
        let elements = elements.map(|(index, value)| (Step::Index(index), value));
        let fields = self.fields().into_iter().flatten();
        let fields = fields.map(move |(name, value)| (step_to_field(name.clone()), value));
        // A value has either elements or fields, never both.
        elements.chain(fields)
    }

    /// Returns this value with each of its [children](Self::children) replaced by the result of `replace`.
    ///
    /// A replacement must have the same type as the child. If this value is sensitive, so is the result.
    pub fn map_children(&self, mut replace: impl FnMut(Step, &Self) -> Self) -> Self {
        if let Self::Sensitive(inner) = self {
            return inner.map_unmarked_children(&mut replace).into_sensitive();
        }
        self.map_unmarked_children(&mut replace)
    }

    /// Does the work of [`Self::map_children`] for a value that is not marked as sensitive itself.
    fn map_unmarked_children(&self, replace: &mut dyn FnMut(Step, &Self) -> Self) -> Self {
        if let Self::Object(attributes) = self {
            return Self::Object(map_fields(attributes, |name, value| replace(Step::Attribute(name.clone()), value)));
        }
        let values = self.children().map(|(step, value)| replace(step, value));
        match self {
            Self::List(element, _) => Self::list(element.clone(), values),
            Self::Set(element, _) => Self::set(element.clone(), values),
            Self::Map(element, entries) => Self::map(element.clone(), entries.keys().cloned().zip(values)),
            Self::Tuple(_) => Self::tuple(values),
            leaf => leaf.clone(),
        }
    }

    /// Returns whether `test` is true for this value or for anything inside it, at any depth.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        if test(self) {
            return true;
        }
        match self {
            Self::List(_, values) | Self::Set(_, values) | Self::Tuple(values) => {
                values.iter().any(|value| value.any(test))
            }
            Self::Map(_, fields) | Self::Object(fields) => fields.values().any(|value| value.any(test)),
            Self::Sensitive(inner) => inner.any(test),
            _ => false,
        }
    }

    /// Returns whether this value is a clone of `other`.
    ///
    /// Collections are compared by pointer, so the test is cheap, but may be false for two equal values.
    fn is_clone_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Sensitive(a), Self::Sensitive(b)) => a.is_clone_of(b),
            (Self::Tuple(a), Self::Tuple(b)) => Arc::ptr_eq(a, b),
            (Self::Object(a), Self::Object(b)) => Arc::ptr_eq(a, b),
            (Self::Map(a_type, a), Self::Map(b_type, b)) => Arc::ptr_eq(a, b) && a_type == b_type,
            (Self::List(a_type, a), Self::List(b_type, b)) | (Self::Set(a_type, a), Self::Set(b_type, b)) => {
                Arc::ptr_eq(a, b) && a_type == b_type
            }
            // Equal numbers can differ in their precision.
            (Self::Number(a), Self::Number(b)) => a.is_clone_of(b),
            (a, b) => a == b,
        }
    }
}

/// Returns `fields` with each value replaced by the result of `replace`, which is called in the order of the names.
///
/// The map is copied only if some value changes. Otherwise the result shares it with `fields`.
pub(crate) fn map_fields(fields: &Arc<Fields>, mut replace: impl FnMut(&Str, &Value) -> Value) -> Arc<Fields> {
    let mut mapped = fields.clone();
    for (name, old) in fields.iter() {
        let new = replace(name, old);
        if !new.is_clone_of(old)
            && let Some(slot) = Arc::make_mut(&mut mapped).get_mut(name)
        {
            *slot = new;
        }
    }
    mapped
}
