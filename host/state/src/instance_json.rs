//! The JSON form of one object, which is the same in a state file and in the journal.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_model::{InstanceKey, Str};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::Record;
use crate::record::{ExtraFields, RawJson};

/// One element of a resource's `instances` in a state file.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "an instance")]
pub(crate) struct InstanceJson {
    #[serde(default, skip_serializing_if = "Json::is_null")]
    index_key: Json,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed: Option<Str>,
    #[serde(default)]
    schema_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    attributes: Option<RawJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sensitive_attributes: Option<RawJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity_schema_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    private: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dependencies: Option<Arc<[Str]>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    create_before_destroy: bool,
    #[serde(flatten)]
    extra_fields: ExtraFields,
}

/// The contents of an [`InstanceJson`], after they have been checked.
pub(crate) struct DecodedInstance {
    pub(crate) key: InstanceKey,
    /// The object's deposed key, or `None` for a current object.
    pub(crate) deposed_key: Option<Str>,
    pub(crate) record: Record,
}

impl InstanceJson {
    pub(crate) fn new(key: &InstanceKey, deposed_key: Option<&Str>, record: &Record) -> Self {
        let index_key = match key {
            InstanceKey::Single => Json::Null,
            InstanceKey::Index(index) => Json::from(*index),
            InstanceKey::Key(key) => Json::from(&**key),
        };
        let status = if record.tainted { "tainted" } else { "" };
        let private = if record.private.is_empty() { None } else { Some(BASE64_STANDARD.encode(&record.private)) };
        let dependencies = if record.dependencies.is_empty() { None } else { Some(record.dependencies.clone()) };
        Self {
            index_key,
            status: status.into(),
            deposed: deposed_key.cloned(),
            schema_version: record.schema_version,
            attributes: record.attributes.clone(),
            sensitive_attributes: record.sensitive_attributes.clone(),
            identity_schema_version: record.identity_schema_version,
            identity: record.identity.clone(),
            private,
            dependencies,
            create_before_destroy: record.create_before_destroy,
            extra_fields: record.extra_fields.clone(),
        }
    }

    /// Returns whether the instance names a provider of its own, as it does under OpenTofu's `for_each` on providers.
    pub(crate) fn has_own_provider(&self) -> bool {
        self.extra_fields.contains_key("provider")
    }

    /// Checks and decodes the instance. An error describes the field that is not valid.
    pub(crate) fn decode(self) -> Result<DecodedInstance, String> {
        let key = match &self.index_key {
            Json::Null => InstanceKey::Single,
            Json::String(key) => InstanceKey::Key(key.as_str().into()),
            index => InstanceKey::Index(index.as_u64().ok_or("an `index_key` is neither a string nor an index")?),
        };
        let tainted = match self.status.as_str() {
            "" => false,
            "tainted" => true,
            other => return Err(format!("there is no status {other:?}")),
        };
        let private = BASE64_STANDARD.decode(self.private.unwrap_or_default());
        let record = Record {
            tainted,
            schema_version: self.schema_version,
            private: private.map_err(|_| "`private` is not base64")?,
            dependencies: self.dependencies.unwrap_or_default(),
            create_before_destroy: self.create_before_destroy,
            identity: self.identity,
            identity_schema_version: self.identity_schema_version,
            attributes: self.attributes,
            sensitive_attributes: self.sensitive_attributes,
            extra_fields: self.extra_fields,
        };
        let deposed_key = self.deposed.filter(|deposed_key| !deposed_key.is_empty());
        Ok(DecodedInstance { key, deposed_key, record })
    }
}
