//! A provider's schema, which describes its `provider` block, its resource types and its data sources.
//!
//! A provider returns its schema as JSON from its `describe` function, and [`ProviderSchema::parse`] reads it.
//! `docs/reference/contract.md` describes the format. An unknown key is an error, because a key that an older
//! host skipped could be the one that makes a value secret. So each new key comes with a new format version.

mod attribute;
mod block;
mod environment;
mod key;
mod names;
mod parse;
mod resource;
mod validate;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;

pub use attribute::{Attribute, Equivalence, Pattern, Presence, Rules};
pub use block::{Block, Nested, Nesting};
pub use key::{Key, ObjectKey};
#[doc(hidden)]
pub use names::{may_name_credential, names_location};
pub use resource::{Hook, Identity, ResourceSchema};
use serde::Deserialize;

use crate::{Diagnostic, Mode, Str};

/// The newest schema format that this host reads.
const FORMAT: u64 = 3;

/// The schemas of a provider's configuration, resource types and data sources.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ProviderSchema {
    /// The version of the JSON format in which the provider wrote this schema.
    pub format: u64,
    /// The name that the provider gives itself. It has no effect on what the provider is allowed to do.
    pub name: String,
    /// The provider's own version, which is empty if it states none.
    #[serde(default)]
    pub version: String,
    /// The schema of the `provider` block.
    #[serde(default)]
    pub provider: Block,
    /// The optional operations that the provider implements for its `provider` block. Only [`Hook::Validate`]
    /// is allowed.
    #[serde(default)]
    pub implements: BTreeSet<Hook>,
    /// The requests that change nothing although their method is not GET, according to the provider. They are only a
    /// suggestion for the policy's `allow.http_read`, and allow nothing.
    #[serde(default)]
    pub http_read: Vec<String>,
    /// The schemas of the resource types, by name.
    #[serde(default)]
    pub resources: BTreeMap<Str, ResourceSchema>,
    /// The schemas of the data sources, by name.
    #[serde(default)]
    pub data_sources: BTreeMap<Str, ResourceSchema>,
    /// Whether this is the schema of a Terraform provider in Go, which does its own planning.
    #[serde(skip)]
    pub is_go_provider: bool,
}

/// The reason why a provider's schema was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// The schema has the given format version, which is newer than this host can read.
    #[error("its schema has format {0}, and this Bulkhead reads formats up to {FORMAT}")]
    Newer(u64),
    /// The schema is malformed or contradicts itself.
    #[error("its schema is invalid: {0}")]
    Invalid(String),
}

impl ProviderSchema {
    /// Parses and checks the JSON that a provider's `describe` function returned.
    pub fn parse(json: &str) -> Result<Self, SchemaError> {
        #[derive(Deserialize)]
        struct Header {
            format: NonZeroU64,
        }
        let invalid = |error: serde_json::Error| SchemaError::Invalid(error.to_string());
        // The format is read first, so that a newer schema is reported as such, and not for its unknown keys.
        let header: Header = serde_json::from_str(json).map_err(invalid)?;
        let format = header.format.get();
        if format > FORMAT {
            return Err(SchemaError::Newer(format));
        }
        let mut schema: Self = serde_json::from_str(json).map_err(invalid)?;
        if schema.has_misplaced_hook() {
            return Err(SchemaError::Invalid("a provider or a data source can implement only `validate`".into()));
        }
        if format < 2 && schema.uses_format_2() {
            return Err(SchemaError::Invalid("`key`, `disposable` and `location` need format 2".into()));
        }
        if format < 3 && !schema.http_read.is_empty() {
            return Err(SchemaError::Invalid("`http_read` needs format 3".into()));
        }
        for (name, resource) in schema.resources.iter_mut().chain(&mut schema.data_sources) {
            resource
                .check_and_complete(name)
                .map_err(|problem| SchemaError::Invalid(format!("{name:?}: {problem}")))?;
        }
        Ok(schema)
    }

    /// Returns whether the `provider` block or a data source lists an operation that only a resource type can have.
    fn has_misplaced_hook(&self) -> bool {
        let data_source_hooks = self.data_sources.values().flat_map(|data_source| &data_source.implements);
        data_source_hooks.chain(&self.implements).any(|hook| *hook != Hook::Validate)
    }

    fn uses_format_2(&self) -> bool {
        self.provider.any(&|attribute| attribute.location)
            || self.resources.values().any(|resource| resource.key.is_some() || resource.disposable)
    }

    /// Returns the schemas of all resource types or of all data sources, depending on `mode`.
    pub fn types(&self, mode: Mode) -> &BTreeMap<Str, ResourceSchema> {
        match mode {
            Mode::Managed => &self.resources,
            Mode::Data => &self.data_sources,
        }
    }

    /// Returns the schema of the resource type or data source called `type_name`.
    ///
    /// If the provider has no such type, the error lists those that it has.
    pub fn get(&self, mode: Mode, type_name: &str) -> Result<&ResourceSchema, Diagnostic> {
        let types = self.types(mode);
        if let Some(schema) = types.get(type_name) {
            return Ok(schema);
        }
        let kind = if mode == Mode::Data { "data source" } else { "resource type" };
        let names: Vec<&str> = types.keys().map(|name| &**name).collect();
        let available = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Err(Diagnostic::error(format!("the provider has no {kind} `{type_name}`"))
            .detail(format!("Its {kind}s are: {available}."))
            .suggest(type_name, names))
    }
}
