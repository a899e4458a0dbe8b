//! What a provider says about itself: the JSON that its `describe` returns, read and checked.
//!
//! `docs/reference/contract.md` describes the format. Unknown keys are errors, because a key that an older
//! host skipped could be the one that makes a value secret. So a new key raises `FORMAT`.

mod block;
mod environment;
mod key;
mod validate;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::time::Duration;

pub(crate) use block::parse_json;
pub use block::{Attribute, Block, Equivalence, Nested, Nesting, Pattern, Presence, Rules};
pub use key::{Key, ObjectKey};
use serde::Deserialize;

use crate::{Diagnostic, Mode, Path, Step, Str, Value};

/// The newest schema format that this host reads.
const FORMAT: u64 = 2;

/// The schemas of a provider's configuration, resources and data sources.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ProviderSchema {
    /// The version of the schema format.
    pub format: u64,
    /// What the provider calls itself. This grants nothing.
    pub name: String,
    /// The provider's own version.
    #[serde(default)]
    pub version: String,
    /// The `provider` block.
    #[serde(default)]
    pub provider: Block,
    /// The exports that do something for the `provider` block. Only `validate` can.
    #[serde(default)]
    pub implements: BTreeSet<Hook>,
    /// The `resource` types by name.
    #[serde(default)]
    pub resources: BTreeMap<Str, ResourceSchema>,
    /// The `data` types by name.
    #[serde(default)]
    pub data_sources: BTreeMap<Str, ResourceSchema>,
}

/// The schema of one resource type or data source.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ResourceSchema {
    /// Raised when stored state needs `upgrade` to be read.
    #[serde(default)]
    pub version: u64,
    /// The attributes. If the type has timeouts, a `timeouts` block is among them.
    pub block: Block,
    /// What identifies an object to its server.
    pub identity: Option<Identity>,
    /// The attributes that name one real object, so that two records with equal values are the same object.
    pub key: Option<Key>,
    /// Whether an object holds no data of its own, so that replacing it loses nothing.
    #[serde(default)]
    pub disposable: bool,
    /// The exports that do something for this type. The host never calls the others.
    #[serde(default)]
    pub implements: BTreeSet<Hook>,
    /// Whether repeating a create with the same idempotency token makes no second object.
    #[serde(default)]
    pub idempotent_create: bool,
    /// Whether a create changes nothing before its first checkpoint, whatever it sends.
    #[serde(default)]
    pub announces_create: bool,
    /// Default deadlines, such as `"5m"`, under `create`, `read`, `update` and `delete`.
    #[serde(default)]
    timeouts: BTreeMap<Str, String>,
}

/// The attributes that identify an object to its server.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Identity {
    /// Raised when the attributes change.
    #[serde(default)]
    pub version: u64,
    /// Names of top-level attributes.
    pub attributes: Vec<Str>,
}

/// An export that a resource type may do without.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Hook {
    /// Checks a configuration beyond what the schema can say.
    Validate,
    /// Refines the host's plan.
    Plan,
    /// Finds an existing object by its id.
    Import,
    /// Reads state that an older schema version wrote.
    Upgrade,
}

/// Why a provider's schema was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// The provider is newer than this host.
    #[error("its schema has format {0}, and this Bulkhead reads formats up to {FORMAT}")]
    Newer(u64),
    /// The schema is malformed or contradicts itself.
    #[error("its schema is invalid: {0}")]
    Invalid(String),
}

impl ProviderSchema {
    /// Reads what `describe` returned.
    pub fn parse(json: &str) -> Result<Self, SchemaError> {
        #[derive(Deserialize)]
        struct Header {
            format: NonZeroU64,
        }
        let invalid = |error: serde_json::Error| SchemaError::Invalid(error.to_string());
        let format = serde_json::from_str::<Header>(json).map_err(invalid)?.format.get();
        if format > FORMAT {
            return Err(SchemaError::Newer(format));
        }
        let mut schema: Self = serde_json::from_str(json).map_err(invalid)?;
        let hooks = schema.data_sources.values().flat_map(|source| &source.implements);
        if hooks.chain(&schema.implements).any(|hook| *hook != Hook::Validate) {
            return Err(SchemaError::Invalid("a provider or a data source can implement only `validate`".into()));
        }
        if format < 2 && schema.uses_format_2() {
            return Err(SchemaError::Invalid("`key`, `disposable` and `location` need format 2".into()));
        }
        for (name, resource) in schema.resources.iter_mut().chain(&mut schema.data_sources) {
            resource.finish(name).map_err(|problem| SchemaError::Invalid(format!("{name:?}: {problem}")))?;
        }
        Ok(schema)
    }

    fn uses_format_2(&self) -> bool {
        self.provider.any(&|attribute| attribute.location)
            || self.resources.values().any(|resource| resource.key.is_some() || resource.disposable)
    }

    /// Makes every attribute that may repeat an input sensitive, whether or not that input is.
    #[doc(hidden)]
    pub fn hide_echoes(&mut self) {
        for resource in self.resources.values_mut().chain(self.data_sources.values_mut()) {
            resource.block.hide_echoes();
        }
    }

    /// All resource types, or all data sources.
    pub fn types(&self, mode: Mode) -> &BTreeMap<Str, ResourceSchema> {
        match mode {
            Mode::Managed => &self.resources,
            Mode::Data => &self.data_sources,
        }
    }

    /// The schema of a type, or an error that says what the provider has instead.
    pub fn get(&self, mode: Mode, type_name: &str) -> Result<&ResourceSchema, Diagnostic> {
        let types = self.types(mode);
        types.get(type_name).ok_or_else(|| {
            let kind = if mode == Mode::Data { "data source" } else { "resource type" };
            let names: Vec<&str> = types.keys().map(|name| &**name).collect();
            let offer = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            Diagnostic::error(format!("the provider has no {kind} `{type_name}`"))
                .detail(format!("Its {kind}s are: {offer}."))
                .suggest(type_name, names)
        })
    }
}

impl ResourceSchema {
    /// The deadline for `operation` (`create`, `read`, `update` or `delete`): the one in the
    /// object's `timeouts` block, or else this type's default.
    pub fn timeout(&self, operation: &str, object: &Value) -> Result<Option<Duration>, Diagnostic> {
        let Some(default) = self.timeouts.get(operation) else { return Ok(None) };
        let text = object.field("timeouts").field(operation).as_str().unwrap_or(default);
        humantime::parse_duration(text).map(Some).map_err(|_| {
            Diagnostic::error("this is not a duration")
                .path(Path::attribute("timeouts").join(Step::Attribute(operation.into())))
                .hint(r#"write it like "90s", "5m" or "1h30m""#)
        })
    }

    /// Everything that is wrong with a configuration, as far as the schema can tell.
    pub fn validate(&self, config: &Value) -> crate::Diagnostics {
        let mut diagnostics = self.block.validate(config);
        diagnostics.extend(self.timeouts.keys().filter_map(|operation| self.timeout(operation, config).err()));
        diagnostics
    }

    /// The identity of an object, if this type has one.
    pub fn identity_of(&self, object: &Value) -> Option<Value> {
        let names = &self.identity.as_ref()?.attributes;
        Some(Value::object(names.iter().map(|name| (name.clone(), object.field(name).without_sensitivity()))))
    }

    fn finish(&mut self, name: &str) -> Result<(), String> {
        block::check_name(name)?;
        if self.block.any(&|attribute| attribute.secret || !attribute.env.is_empty()) {
            let instead = "a resource can have `sensitive` or `write_only` ones";
            return Err(format!("only the provider's own attributes can have `secret` or `env`; {instead}"));
        }
        let mut identifying = self.identity.iter().flat_map(|identity| &identity.attributes);
        if let Some(missing) = identifying.find(|name| !self.block.attributes().contains_key(*name)) {
            return Err(format!("the identity names {missing:?}, which is not an attribute"));
        }
        if self.block.any(&|attribute| attribute.location) {
            return Err("only the provider's own attributes can have `location`".into());
        }
        if let Some(key) = &self.key {
            key.check(&self.block)?;
        }
        for (operation, default) in &self.timeouts {
            if !["create", "read", "update", "delete"].contains(&&**operation) {
                return Err(format!("there is no operation {operation:?} to have a timeout"));
            }
            humantime::parse_duration(default).map_err(|error| format!("timeout {default:?}: {error}"))?;
        }
        if !self.timeouts.is_empty() {
            self.block.add_timeouts(self.timeouts.keys())?;
        }
        Ok(())
    }
}
