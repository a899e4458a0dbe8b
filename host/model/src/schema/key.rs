//! Recognises when two resource instances, in the state or in a plan, refer to the same real object.
//!
//! Each object has a *key*, which is made of the values that name it on its server. The engine compares keys so that it
//! never deletes an object that another instance still manages.

use std::path::Path;

use serde::Deserialize;

use super::{Block, Hook, Presence, ResourceSchema};
use crate::{Str, Value};

/// The attributes that together name one real object on its server.
///
/// Two resource instances whose values for all of these are equal refer to the same object.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Key {
    /// The names of top-level attributes whose values are compared exactly.
    #[serde(default)]
    pub attributes: Vec<Str>,
    /// The names of top-level strings that are compared as paths: `.` and extra slashes are ignored, and `..`
    /// is resolved.
    #[serde(default)]
    pub paths: Vec<Str>,
    /// A name that several resource types share if they manage the same kind of object, so that their keys are compared
    /// with each other. It defaults to the name of the type.
    pub space: Option<Str>,
}

/// The key of one object. Under one provider configuration, equal keys mean the same real object.
///
/// A key may hold sensitive values without their marks, so it implements neither `Debug` nor `Display`.
#[doc(hidden)]
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectKey {
    space: Str,
    values: Vec<Value>,
    names_files: bool,
}

impl ObjectKey {
    /// Replaces each path in the key by the result of `resolve`, if the key names files.
    pub fn resolving_files(mut self, resolve: impl Fn(&str) -> String) -> Self {
        if self.names_files {
            for value in &mut self.values {
                if let Some(path) = value.as_str() {
                    *value = resolve(path).into();
                }
            }
        }
        self
    }

    /// Returns whether this key names a file below the path that `other` names, as `a/b` is below `a`.
    pub fn is_below(&self, other: &Self) -> bool {
        if !self.names_files || self == other {
            return false;
        }
        self.values.iter().zip(&other.values).any(|(value, other_value)| match (value.as_str(), other_value.as_str()) {
            (Some(path), Some(other_path)) => Path::new(path).starts_with(other_path),
            _ => false,
        })
    }
}

impl Key {
    /// Returns whether the key names local files, which is assumed of any key that has only `paths`.
    #[doc(hidden)]
    pub fn names_files(&self) -> bool {
        self.attributes.is_empty()
    }

    /// Checks that the key is not empty, and names only attributes of `block`.
    pub(super) fn check(&self, block: &Block) -> Result<(), String> {
        if self.attributes.is_empty() && self.paths.is_empty() {
            return Err("the key names no attribute".into());
        }
        for name in self.attributes.iter().chain(&self.paths) {
            if !block.attributes().contains_key(name) {
                return Err(format!("the key names {name:?}, which is not an attribute"));
            }
        }
        Ok(())
    }
}

impl ResourceSchema {
    /// Returns the [`Key::space`] of this type, which is called `type_name`.
    #[doc(hidden)]
    pub fn key_space<'a>(&'a self, type_name: &'a Str) -> &'a Str {
        match &self.key {
            Some(Key { space: Some(space), .. }) => space,
            _ => type_name,
        }
    }

    /// Returns the key of `object`, or `None` if the type has no key, or the key is all null or partly unknown.
    ///
    /// A type that declares no key uses its identity. With neither, a type that can be imported uses its `id`.
    #[doc(hidden)]
    pub fn key_of(&self, type_name: &Str, object: &Value) -> Option<ObjectKey> {
        let value_of = |name: &Str| object.field(name).without_sensitivity();
        let values: Vec<Value> = match (&self.key, &self.identity) {
            (Some(key), _) => {
                let paths = key.paths.iter().map(|name| normalize_path(value_of(name), key.names_files()));
                key.attributes.iter().map(value_of).chain(paths).collect()
            }
            (None, Some(identity)) => identity.attributes.iter().map(value_of).collect(),
            (None, None) => self.implied_key_attributes(object)?.map(value_of).collect(),
        };
        if values.iter().all(Value::is_null) || !values.iter().all(Value::is_wholly_known) {
            return None;
        }
        let names_files = self.key.as_ref().is_some_and(Key::names_files);
        Some(ObjectKey { space: self.key_space(type_name).clone(), values, names_files })
    }

    /// Returns the names of the attributes that make up the key of a type that declares neither a key nor an identity.
    ///
    /// An `id` may be unique only under some parent, so the required attributes that force a replacement count as well.
    fn implied_key_attributes(&self, object: &Value) -> Option<impl Iterator<Item = &Str>> {
        if !self.implements.contains(&Hook::Import) || object.field("id").is_null() {
            return None;
        }
        let key_attributes = self.block.attributes().iter().filter(|&(name, attribute)| {
            &**name == "id" || (attribute.replace && attribute.presence == Presence::Required)
        });
        Some(key_attributes.map(|(name, _)| name))
    }
}

/// Removes `.` and extra slashes from a path, and resolves `..`. A leading slash is kept only in the path of a file.
fn normalize_path(path: Value, is_file: bool) -> Value {
    let Some(text) = path.as_str() else { return path };
    let mut segments = Vec::new();
    for segment in text.split('/') {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => {
                segments.pop();
            }
            _ => segments.push(segment),
        }
    }
    let root = if is_file && text.starts_with('/') { "/" } else { "" };
    format!("{root}{}", segments.join("/")).into()
}
