//! State format 4: the JSON that Terraform and OpenTofu read and write.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_model::encoding::{BYTE_ORDER_MARK, wide_encoding};
use bulkhead_model::{InstanceAddr, InstanceKey, Mode, ModuleAddr, ResourceAddr, Str, Type, Value};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value as Json;

use crate::record::Text;
use crate::state::Extra;
use crate::{Entry, FormatError, Output, Record, Resource, State};

const VERSION: u64 = 4;

/// What a new state claims as its writer: the last release that Terraform and OpenTofu share.
const TERRAFORM_VERSION: &str = "1.5.7";

/// Enough of any state file to tell whether the rest can be read.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Header {
    version: Option<u64>,
    encrypted_data: Option<IgnoredAny>,
}

/// `Resources` is a list when reading, and a view of the state when writing.
#[derive(Serialize, Deserialize)]
struct StateJson<Resources> {
    version: u64,
    terraform_version: Option<String>,
    #[serde(default)]
    serial: u64,
    #[serde(default)]
    lineage: String,
    outputs: Option<BTreeMap<Str, OutputJson>>,
    resources: Option<Resources>,
    /// Only where there is no journal to hold them. Other tools ignore this, and drop it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bulkhead_unsettled: Vec<Entry>,
    /// Which run wrote it, on a backend with no lock. That backend adds it, so it is never carried along.
    #[serde(default, rename = "bulkhead_claim", skip_serializing)]
    _claim: IgnoredAny,
    #[serde(flatten)]
    extra: Extra,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an output")]
struct OutputJson {
    value: Json,
    #[serde(rename = "type")]
    ty: Type,
    #[serde(default, skip_serializing_if = "is_false")]
    sensitive: bool,
    #[serde(flatten)]
    extra: Extra,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a resource")]
struct ResourceJson {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    module: String,
    mode: ModeJson,
    #[serde(rename = "type")]
    type_name: Str,
    name: Str,
    provider: Option<String>,
    instances: Option<Vec<InstanceJson>>,
    #[serde(flatten)]
    extra: Extra,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ModeJson {
    Data,
    Managed,
}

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
    attributes: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sensitive_attributes: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity_schema_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    private: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dependencies: Option<Arc<[Str]>>,
    #[serde(default, skip_serializing_if = "is_false")]
    create_before_destroy: bool,
    #[serde(flatten)]
    extra: Extra,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl State {
    /// Reads a state file.
    pub fn from_json(json: &[u8]) -> Result<Self, FormatError> {
        if json.starts_with(BYTE_ORDER_MARK.as_bytes()) || wide_encoding(json).is_some() {
            return Err(FormatError::Encoding);
        }
        match serde_json::from_slice(json)? {
            Header { encrypted_data: Some(_), .. } => return Err(FormatError::Encrypted),
            Header { version: Some(VERSION), .. } => {}
            Header { version: Some(other), .. } => return Err(FormatError::Version(other)),
            Header { version: None, .. } => return Err(FormatError::Invalid("it has no `version`".into())),
        }
        let file: StateJson<Vec<ResourceJson>> = serde_json::from_slice(json)?;
        let StateJson { terraform_version, serial, lineage, extra, .. } = file;
        let mut state = Self { terraform_version, serial, lineage, extra, ..Self::default() };
        for (name, output) in file.outputs.unwrap_or_default() {
            let value = Value::from_json(&output.value, &output.ty)
                .map_err(|mismatch| FormatError::Invalid(format!("output {name:?}: {}", mismatch.problem)))?;
            state.outputs.insert(name, Output { value: value.sensitive_if(output.sensitive), extra: output.extra });
        }
        for resource in file.resources.unwrap_or_default() {
            let (addr, resource) = resource.read()?;
            if state.resources.insert((addr.module.clone(), addr.resource.clone()), resource).is_some() {
                return Err(FormatError::Duplicate(addr.to_string()));
            }
        }
        file.bulkhead_unsettled.iter().for_each(|entry| state.apply(entry));
        Ok(state)
    }

    /// The text of a state file.
    pub fn to_json(&self) -> Vec<u8> {
        self.to_json_with(self.unsettled_entries())
    }

    pub(crate) fn to_json_with(&self, bulkhead_unsettled: Vec<Entry>) -> Vec<u8> {
        let outputs = self.outputs.iter().map(|(name, Output { value, extra })| {
            let (ty, sensitive) = (value.ty(), value.has_sensitive());
            (name.clone(), OutputJson { value: value.to_json(&ty), ty, sensitive, extra: extra.clone() })
        });
        let file = StateJson {
            version: VERSION,
            terraform_version: Some(self.terraform_version.as_deref().unwrap_or(TERRAFORM_VERSION).into()),
            serial: self.serial,
            lineage: self.lineage.clone(),
            outputs: Some(outputs.collect()),
            resources: Some(ResourcesOf(self)),
            bulkhead_unsettled,
            _claim: IgnoredAny,
            extra: self.extra.clone(),
        };
        let mut json = serde_json::to_vec_pretty(&file).expect("every key is a string, and memory takes any write");
        json.push(b'\n');
        json
    }
}

/// Writes the resources one at a time, so that no second copy of the whole state is made.
struct ResourcesOf<'a>(&'a State);

impl Serialize for ResourcesOf<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_only_unsettled = |it: &Resource| it.instances.is_empty() && it.deposed.is_empty() && !it.is_empty();
        let resources = self.0.resources.iter().filter(|(_, resource)| !is_only_unsettled(resource));
        serializer.collect_seq(resources.map(|((module, addr), resource)| ResourceJson::new(module, addr, resource)))
    }
}

impl ResourceJson {
    fn new(module: &ModuleAddr, addr: &ResourceAddr, resource: &Resource) -> Self {
        let current = resource.instances.iter().map(|(key, record)| InstanceJson::new(key, None, record));
        let deposed = resource.deposed.iter().map(|((key, name), record)| InstanceJson::new(key, Some(name), record));
        Self {
            module: module.to_string(),
            mode: if addr.mode == Mode::Data { ModeJson::Data } else { ModeJson::Managed },
            type_name: addr.type_name.clone(),
            name: addr.name.clone(),
            provider: Some(resource.provider.to_string()),
            instances: Some(current.chain(deposed).collect()),
            extra: resource.extra.clone(),
        }
    }

    fn read(self) -> Result<(InstanceAddr, Resource), FormatError> {
        let mode = if matches!(self.mode, ModeJson::Data) { Mode::Data } else { Mode::Managed };
        let block = ResourceAddr { mode, type_name: self.type_name, name: self.name };
        let module = self.module.parse().map_err(|error| invalid(&block, error))?;
        let addr = InstanceAddr { module, resource: block, key: InstanceKey::Single };
        // The journal names it by this text, and must be able to read that back.
        if addr.to_string().parse().as_ref() != Ok(&addr) {
            return Err(FormatError::Invalid(format!("{:?} is not the address of a resource", addr.to_string())));
        }
        let instances = self.instances.unwrap_or_default();
        if instances.iter().any(|instance| instance.extra.contains_key("provider")) {
            return Err(FormatError::ProviderPerInstance(addr.to_string()));
        }
        let provider = self.provider.ok_or_else(|| invalid(&addr, "it has no `provider`"))?;
        let provider = provider.parse().map_err(|error| invalid(&addr, error))?;
        let mut resource = Resource { extra: self.extra, ..Resource::new(provider) };
        for instance in instances {
            let (key, deposed, record) = instance.read().map_err(|problem| invalid(&addr, problem))?;
            let earlier = match deposed {
                Some(name) => resource.deposed.insert((key.clone(), name), Arc::new(record)),
                None => resource.instances.insert(key.clone(), Arc::new(record)),
            };
            if earlier.is_some() {
                return Err(FormatError::Duplicate(InstanceAddr { key, ..addr }.to_string()));
            }
        }
        Ok((addr, resource))
    }
}

fn invalid(subject: &impl ToString, problem: impl std::fmt::Display) -> FormatError {
    FormatError::Invalid(format!("{}: {problem}", subject.to_string()))
}

impl InstanceJson {
    pub(crate) fn new(key: &InstanceKey, deposed: Option<&Str>, record: &Record) -> Self {
        Self {
            index_key: match key {
                InstanceKey::Single => Json::Null,
                InstanceKey::Index(index) => Json::from(*index),
                InstanceKey::Key(key) => Json::from(&**key),
            },
            status: if record.tainted { "tainted" } else { "" }.into(),
            deposed: deposed.cloned(),
            schema_version: record.schema_version,
            attributes: record.attributes.clone(),
            sensitive_attributes: record.sensitive_attributes.clone(),
            identity_schema_version: record.identity_schema_version,
            identity: record.identity.clone(),
            private: (!record.private.is_empty()).then(|| BASE64_STANDARD.encode(&record.private)),
            dependencies: (!record.dependencies.is_empty()).then(|| record.dependencies.clone()),
            create_before_destroy: record.create_before_destroy,
            extra: record.extra.clone(),
        }
    }

    /// Gives the instance's key, the object's name if it is deposed, and the object.
    pub(crate) fn read(self) -> Result<(InstanceKey, Option<Str>, Record), String> {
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
            extra: self.extra,
        };
        Ok((key, self.deposed.filter(|name| !name.is_empty()), record))
    }
}
