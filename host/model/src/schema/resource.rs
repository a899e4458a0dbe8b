//! The schema of one resource type or data source: its block, its identity, its timeouts and its optional operations.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;

use super::parse::check_name;
use super::{Block, Key};
use crate::{Diagnostic, Diagnostics, Path, Step, Str, Value};

/// The operations for which a type can declare a timeout.
const OPERATIONS_WITH_TIMEOUTS: [&str; 4] = ["create", "read", "update", "delete"];

/// The schema of one resource type or data source.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ResourceSchema {
    /// The schema version, which the state records. An object of an older version must be [upgraded](Hook::Upgrade).
    #[serde(default)]
    pub version: u64,
    /// The type's attributes. If the type declares timeouts, the host adds a `timeouts` block to them.
    pub block: Block,
    /// The type's resource identity, if it has one.
    pub identity: Option<Identity>,
    /// The attributes by which the host recognises two resource instances as the same real object.
    pub key: Option<Key>,
    /// Whether an object holds no data of its own, so that replacing it loses nothing.
    #[serde(default)]
    pub disposable: bool,
    /// The optional operations that the provider implements for this type. The host never calls the others.
    #[serde(default)]
    pub implements: BTreeSet<Hook>,
    /// Whether repeating a create with the same idempotency token makes no second object.
    #[serde(default)]
    pub idempotent_create: bool,
    /// Whether a create changes nothing before its first checkpoint, whatever requests it sends until then.
    /// A checkpoint is the provider's report to the host of how far an operation has come.
    #[serde(default)]
    pub announces_create: bool,
    /// The default timeouts, such as `"5m"`, under the keys `create`, `read`, `update` and `delete`.
    #[serde(default)]
    timeouts: BTreeMap<Str, String>,
}

/// A resource identity, in Terraform's sense: the attributes that identify an object to its server.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Identity {
    /// The version of the identity, which the provider raises when it changes `attributes`.
    #[serde(default)]
    pub version: u64,
    /// The names of the top-level attributes that make up the identity.
    pub attributes: Vec<Str>,
}

/// An operation that a provider may choose to implement for a resource type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Hook {
    /// The provider checks a configuration in ways that the schema cannot express.
    Validate,
    /// The provider adjusts the plan that the host has made from the schema.
    Plan,
    /// The provider finds an existing object by its import id.
    Import,
    /// The provider converts an object that was stored under an older schema version.
    Upgrade,
}

impl ResourceSchema {
    /// Returns the timeout of `operation`, which is `create`, `read`, `update` or `delete`.
    ///
    /// The timeout comes from the `timeouts` block of `object`, or else is this type's default. Returns `None` if the
    /// type declares no timeout for the operation, and an error if the configured timeout is not a duration.
    pub fn timeout(&self, operation: &str, object: &Value) -> Result<Option<Duration>, Diagnostic> {
        let Some(default) = self.timeouts.get(operation) else { return Ok(None) };
        let configured = object.field("timeouts").field(operation).as_str();
        match humantime::parse_duration(configured.unwrap_or(default)) {
            Ok(duration) => Ok(Some(duration)),
            Err(_) => Err(Diagnostic::error("this is not a duration")
                .path(Path::attribute("timeouts").join(Step::Attribute(operation.into())))
                .hint(r#"write it like "90s", "5m" or "1h30m""#)),
        }
    }

    /// Checks `config`, including its timeouts, against this schema, and returns every error and warning.
    ///
    /// This does not call the provider, whose own validation may find more.
    pub fn validate(&self, config: &Value) -> Diagnostics {
        let mut diagnostics = self.block.validate(config);
        for operation in self.timeouts.keys() {
            if let Err(error) = self.timeout(operation, config) {
                diagnostics.push(error);
            }
        }
        diagnostics
    }

    /// Returns the identity attributes of `object`, as an object with no sensitive marks, if this type has an identity.
    pub fn identity_of(&self, object: &Value) -> Option<Value> {
        let identity = self.identity.as_ref()?;
        let attributes =
            identity.attributes.iter().map(|name| (name.clone(), object.field(name).without_sensitivity()));
        Some(Value::object(attributes))
    }

    /// Checks the schema of the type called `type_name` once it is deserialized, and adds its `timeouts` block.
    pub(super) fn check_and_complete(&mut self, type_name: &str) -> Result<(), String> {
        check_name(type_name)?;
        if self.block.any(&|attribute| attribute.secret || !attribute.env.is_empty()) {
            return Err("only the provider's own attributes can have `secret` or `env`; \
                        a resource can have `sensitive` or `write_only` ones"
                .into());
        }
        if let Some(identity) = &self.identity {
            for name in &identity.attributes {
                if !self.block.attributes().contains_key(name) {
                    return Err(format!("the identity names {name:?}, which is not an attribute"));
                }
            }
        }
        if self.block.any(&|attribute| attribute.location) {
            return Err("only the provider's own attributes can have `location`".into());
        }
        if let Some(key) = &self.key {
            key.check(&self.block)?;
        }
        for (operation, default) in &self.timeouts {
            if !OPERATIONS_WITH_TIMEOUTS.contains(&operation.as_ref()) {
                return Err(format!("only create, read, update and delete can have a timeout, and not {operation:?}"));
            }
            humantime::parse_duration(default).map_err(|error| format!("timeout {default:?}: {error}"))?;
        }
        if !self.timeouts.is_empty() {
            self.block.add_timeouts(self.timeouts.keys())?;
        }
        Ok(())
    }
}
