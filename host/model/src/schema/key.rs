//! Tells whether two records, or a record and a plan, are about one real object.

use serde::Deserialize;

use super::{Block, Hook, Presence, ResourceSchema};
use crate::{Str, Value};

/// The attributes that name one real object on its server.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Key {
    /// Top-level attributes that are compared as they are.
    #[serde(default)]
    pub attributes: Vec<Str>,
    /// Top-level strings that are compared as paths, in which `.` and surplus slashes do not count.
    #[serde(default)]
    pub paths: Vec<Str>,
    /// A name that several resource types share if they manage the same kind of object.
    pub space: Option<Str>,
}

/// The key of one object. Equal keys under one provider configuration mean one real object.
///
/// It may hold sensitive values without their marks, so it cannot be printed.
#[doc(hidden)]
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectKey {
    space: Str,
    values: Vec<Value>,
    names_files: bool,
}

impl ObjectKey {
    /// The same key, in which each path of a file has been put through `resolve`.
    pub fn resolving_files(mut self, resolve: impl Fn(&str) -> String) -> Self {
        for value in self.values.iter_mut().filter(|_| self.names_files) {
            *value = value.as_str().map_or_else(|| value.clone(), |path| resolve(path).into());
        }
        self
    }

    /// Whether this names a file in a directory whose path is that of the file `other`.
    pub fn is_below(&self, other: &Self) -> bool {
        let mut paths =
            self.values.iter().zip(&other.values).filter_map(|(own, other)| own.as_str().zip(other.as_str()));
        self.names_files && self != other && paths.any(|(own, other)| std::path::Path::new(own).starts_with(other))
    }
}

impl Key {
    /// A key of nothing but paths is taken to name files.
    #[doc(hidden)]
    pub fn names_files(&self) -> bool {
        self.attributes.is_empty()
    }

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
    /// The name that this type shares with the others whose objects can have the same keys.
    #[doc(hidden)]
    pub fn key_space<'a>(&'a self, type_name: &'a Str) -> &'a Str {
        self.key.as_ref().and_then(|key| key.space.as_ref()).unwrap_or(type_name)
    }

    /// The key of `object`, unless it is partly unknown or the type has none.
    #[doc(hidden)]
    pub fn key_of(&self, type_name: &Str, object: &Value) -> Option<ObjectKey> {
        let field = |name: &Str| object.field(name).without_sensitivity();
        let values: Vec<Value> = match (&self.key, &self.identity) {
            (Some(key), _) => {
                let paths = key.paths.iter().map(|name| normalize_path(field(name), key.names_files()));
                key.attributes.iter().map(field).chain(paths).collect()
            }
            (None, Some(identity)) => identity.attributes.iter().map(field).collect(),
            (None, None) => self.presumed_key(object)?.map(field).collect(),
        };
        if values.iter().all(Value::is_null) || !values.iter().all(Value::is_wholly_known) {
            return None;
        }
        let names_files = self.key.as_ref().is_some_and(Key::names_files);
        Some(ObjectKey { space: self.key_space(type_name).clone(), values, names_files })
    }

    /// The key of a type that declares none. An `id` may be unique only under some parent, so the
    /// required attributes that cannot change in place count as well.
    fn presumed_key(&self, object: &Value) -> Option<impl Iterator<Item = &Str>> {
        if !self.implements.contains(&Hook::Import) || object.field("id").is_null() {
            return None;
        }
        let naming = self.block.attributes().iter().filter(|(name, attribute)| {
            &***name == "id" || (attribute.replace && attribute.presence == Presence::Required)
        });
        Some(naming.map(|(name, _)| name))
    }
}

/// Only in the path of a file does a slash at the start count.
fn normalize_path(path: Value, is_file: bool) -> Value {
    let Some(text) = path.as_str() else { return path };
    let mut segments = Vec::new();
    for segment in text.split('/') {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    let root = if is_file && text.starts_with('/') { "/" } else { "" };
    format!("{root}{}", segments.join("/")).into()
}
