//! Marks the attributes of an object that its schema makes sensitive.
//!
//! A schema has three ways to do that:
//!
//! - An attribute with `sensitive` is always sensitive.
//! - An attribute with `echoes` may repeat the values of the attributes that it lists, as a response may repeat a
//!   request. It is sensitive whenever one of those is.
//! - A string attribute with `quotes` may contain text from the attributes that it lists, as an id may contain a name.
//!   It is sensitive only when it does contain one of their sensitive strings.

use crate::schema::{Attribute, Block, ProviderSchema};
use crate::{Path, Step, Value};

impl Block {
    /// Returns `object` with a sensitive mark on every attribute that this schema declares sensitive, at any depth.
    pub fn mark_sensitive(&self, object: &Value) -> Value {
        // Most objects pass through here several times, and need no work after the first.
        if self.is_marked_already(object) {
            return object.clone();
        }
        self.map_attributes(object, &|attribute, value| value.sensitive_if(attribute.sensitive))
    }

    /// Returns whether `object` has exactly this block's attributes, with the marks that they need.
    ///
    /// This is only a quick test, and is false for any block with nested objects.
    fn is_marked_already(&self, object: &Value) -> bool {
        let Value::Object(fields) = object else { return false };
        if fields.len() != self.attributes().len() {
            return false;
        }
        fields.iter().zip(self.attributes()).all(|((field_name, value), (attribute_name, attribute))| {
            field_name == attribute_name && attribute.nested.is_none() && (value.is_sensitive() || !attribute.sensitive)
        })
    }

    /// Returns `object` with the marks that this schema declares, the marks that `like` has, and a mark on each
    /// attribute that `echoes` or `quotes` one of those sensitive values.
    #[doc(hidden)]
    pub fn mark_with_sensitivity_of(&self, object: &Value, like: &Value) -> Value {
        let marked = self.mark_sensitive(object).with_sensitivity_of(like);
        let mut derived_marks = Vec::new();
        self.find_derived_marks(&marked, &Path::default(), &mut derived_marks);
        marked.with_sensitive_paths(&derived_marks)
    }

    /// Adds to `found` the attributes of `object`, at any depth, that echo or quote a sensitive attribute beside them.
    fn find_derived_marks(&self, object: &Value, path: &Path, found: &mut Vec<Path>) {
        for (name, attribute) in self.attributes() {
            let attribute_path = || path.join(Step::Attribute(name.clone()));
            if echoes_sensitive_value(attribute, object) || quotes_sensitive_string(name, attribute, object) {
                found.push(attribute_path());
            }
            let Some(nested) = &attribute.nested else { continue };
            for (step, nested_object) in nested.objects(object.field(name)) {
                if nested_object.has_sensitive() {
                    let nested_path = match step {
                        Some(step) => attribute_path().join(step),
                        None => attribute_path(),
                    };
                    nested.block.find_derived_marks(nested_object, &nested_path, found);
                }
            }
        }
    }

    /// Returns a stored `object` without the marks on nulls that are sensitive only because they are write-only.
    #[doc(hidden)]
    pub fn unmark_write_only(&self, object: &Value) -> Value {
        self.map_attributes(object, &|attribute, value| {
            let is_needless = attribute.write_only && !attribute.is_declared_sensitive && value.is_null();
            if is_needless { value.without_sensitivity() } else { value }
        })
    }

    /// Makes every attribute that `echoes` another always sensitive, at any depth.
    fn hide_echoes(&mut self) {
        for attribute in self.attributes_mut() {
            if attribute.echoes_input() {
                attribute.sensitive = true;
            }
            if let Some(nested) = &mut attribute.nested {
                nested.block.hide_echoes();
            }
        }
    }

    /// Returns `object` with a mark on every attribute that `echoes` another, whether or not the echoed attribute is
    /// sensitive.
    #[doc(hidden)]
    pub fn mark_echoes(&self, object: &Value) -> Value {
        self.map_attributes(object, &|attribute, value| value.sensitive_if(attribute.echoes_input()))
    }
}

impl Attribute {
    /// Returns whether this attribute may repeat a value that the user has set in another attribute.
    #[doc(hidden)]
    pub fn echoes_input(&self) -> bool {
        !self.echoes.is_empty()
    }
}

impl ProviderSchema {
    /// Changes the schema so that every attribute that `echoes` another is always sensitive.
    #[doc(hidden)]
    pub fn hide_echoes(&mut self) {
        for resource in self.resources.values_mut().chain(self.data_sources.values_mut()) {
            resource.block.hide_echoes();
        }
    }
}

/// Returns whether one of the attributes of `object` that `attribute` echoes has a sensitive part.
fn echoes_sensitive_value(attribute: &Attribute, object: &Value) -> bool {
    attribute.echoes.iter().any(|source| object.field(source).has_sensitive())
}

/// Returns whether the attribute `name` of `object` contains a sensitive string from one of those that it quotes.
fn quotes_sensitive_string(name: &str, attribute: &Attribute, object: &Value) -> bool {
    if attribute.quotes.is_empty() {
        return false;
    }
    let Some(text) = object.field(name).as_str() else { return false };
    attribute.quotes.iter().any(|source| contains_sensitive_string(text, object.field(source), false))
}

/// Returns whether `text` contains one of the sensitive strings in `source`.
fn contains_sensitive_string(text: &str, source: &Value, is_parent_sensitive: bool) -> bool {
    let is_sensitive = is_parent_sensitive || source.is_sensitive();
    match source.as_str() {
        Some(string) => is_sensitive && !string.is_empty() && text.contains(string),
        None => source.children().any(|(_, child)| contains_sensitive_string(text, child, is_sensitive)),
    }
}
