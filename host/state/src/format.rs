//! Reads and writes state files of format version 4, which is the JSON that Terraform and OpenTofu use.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use bulkhead_model::encoding::{BYTE_ORDER_MARK, wide_encoding};
use bulkhead_model::{InstanceAddr, InstanceKey, Mode, ModuleAddr, ResourceAddr, Str, Type, Value};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value as Json;

use crate::instance_json::{DecodedInstance, InstanceJson};
use crate::record::ExtraFields;
use crate::{Entry, FormatError, Output, Resource, State};

const FORMAT_VERSION: u64 = 4;

/// The `terraform_version` of a new state. It is the last release that Terraform and OpenTofu share.
const TERRAFORM_VERSION: &str = "1.5.7";

/// The fields of any state file that tell whether the rest can be read.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Header {
    version: Option<u64>,
    encrypted_data: Option<IgnoredAny>,
}

/// A whole state file. `Resources` is a `Vec` when reading, and a [`ResourcesView`] when writing.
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
    /// The unsettled creates, where there is no journal to hold them. Other tools ignore this field, and drop it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bulkhead_unsettled: Vec<Entry>,
    /// The ID of the run that wrote the file, on an `http` backend with no lock. That backend adds the field to each
    /// write, so it is named here only to keep it out of `extra_fields`.
    #[serde(default, rename = "bulkhead_claim", skip_serializing)]
    _claim: IgnoredAny,
    #[serde(flatten)]
    extra_fields: ExtraFields,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an output")]
struct OutputJson {
    value: Json,
    #[serde(rename = "type")]
    ty: Type,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    sensitive: bool,
    #[serde(flatten)]
    extra_fields: ExtraFields,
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
    extra_fields: ExtraFields,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ModeJson {
    Data,
    Managed,
}

impl State {
    /// Parses the text of a state file.
    pub fn from_json(json: &[u8]) -> Result<Self, FormatError> {
        check_is_supported(json)?;
        let file: StateJson<Vec<ResourceJson>> = serde_json::from_slice(json)?;
        let mut state = Self {
            terraform_version: file.terraform_version,
            serial: file.serial,
            lineage: file.lineage,
            extra_fields: file.extra_fields,
            ..Self::default()
        };
        for (name, output) in file.outputs.unwrap_or_default() {
            let output = output.decode(&name)?;
            state.outputs.insert(name, output);
        }
        for resource in file.resources.unwrap_or_default() {
            let (addr, resource) = resource.decode()?;
            let duplicate = state.resources.insert((addr.module.clone(), addr.resource.clone()), resource);
            if duplicate.is_some() {
                return Err(FormatError::Duplicate(addr.to_string()));
            }
        }
        state.apply_all(&file.bulkhead_unsettled);
        Ok(state)
    }

    /// Returns the text of a state file, with any unsettled creates in its field `bulkhead_unsettled`.
    pub fn to_json(&self) -> Vec<u8> {
        self.to_json_with_unsettled(self.unsettled_entries())
    }

    /// Returns the text of a state file whose field `bulkhead_unsettled` holds exactly `unsettled`.
    pub(crate) fn to_json_with_unsettled(&self, unsettled: Vec<Entry>) -> Vec<u8> {
        let outputs = self.outputs.iter().map(|(name, output)| (name.clone(), OutputJson::new(output))).collect();
        let terraform_version = self.terraform_version.as_deref().unwrap_or(TERRAFORM_VERSION);
        let file = StateJson {
            version: FORMAT_VERSION,
            terraform_version: Some(terraform_version.into()),
            serial: self.serial,
            lineage: self.lineage.clone(),
            outputs: Some(outputs),
            resources: Some(ResourcesView(self)),
            bulkhead_unsettled: unsettled,
            _claim: IgnoredAny,
            extra_fields: self.extra_fields.clone(),
        };
        let mut json = serde_json::to_vec_pretty(&file).expect("every key is a string, and a Vec accepts any write");
        json.push(b'\n');
        json
    }
}

/// Fails unless `json` is plain UTF-8, is not encrypted, and has the one format version that Bulkhead reads.
fn check_is_supported(json: &[u8]) -> Result<(), FormatError> {
    if json.starts_with(BYTE_ORDER_MARK.as_bytes()) || wide_encoding(json).is_some() {
        return Err(FormatError::Encoding);
    }
    let header: Header = serde_json::from_slice(json)?;
    if header.encrypted_data.is_some() {
        return Err(FormatError::Encrypted);
    }
    match header.version {
        Some(FORMAT_VERSION) => Ok(()),
        Some(other) => Err(FormatError::Version(other)),
        None => Err(FormatError::Invalid("it has no `version`".into())),
    }
}

impl OutputJson {
    fn new(output: &Output) -> Self {
        let ty = output.value.ty();
        Self {
            value: output.value.to_json(&ty),
            ty,
            sensitive: output.value.has_sensitive(),
            extra_fields: output.extra_fields.clone(),
        }
    }

    fn decode(self, name: &str) -> Result<Output, FormatError> {
        let value = Value::from_json(&self.value, &self.ty)
            .map_err(|mismatch| FormatError::Invalid(format!("output {name:?}: {}", mismatch.problem)))?;
        Ok(Output { value: value.sensitive_if(self.sensitive), extra_fields: self.extra_fields })
    }
}

/// Serializes a state's resources one at a time, so that no second copy of the whole state is made.
struct ResourcesView<'a>(&'a State);

impl Serialize for ResourcesView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let resources = self.0.resources.iter().filter(|(_, resource)| !has_only_unsettled_creates(resource));
        serializer.collect_seq(resources.map(|((module, addr), resource)| ResourceJson::new(module, addr, resource)))
    }
}

fn has_only_unsettled_creates(resource: &Resource) -> bool {
    resource.instances.is_empty() && resource.deposed.is_empty() && !resource.unsettled.is_empty()
}

impl ResourceJson {
    fn new(module: &ModuleAddr, addr: &ResourceAddr, resource: &Resource) -> Self {
        let mut instances = Vec::with_capacity(resource.instances.len() + resource.deposed.len());
        for (key, record) in &resource.instances {
            instances.push(InstanceJson::new(key, None, record));
        }
        for ((key, deposed_key), record) in &resource.deposed {
            instances.push(InstanceJson::new(key, Some(deposed_key), record));
        }
        Self {
            module: module.to_string(),
            mode: if addr.mode == Mode::Data { ModeJson::Data } else { ModeJson::Managed },
            type_name: addr.type_name.clone(),
            name: addr.name.clone(),
            provider: Some(resource.provider.to_string()),
            instances: Some(instances),
            extra_fields: resource.extra_fields.clone(),
        }
    }

    /// Checks and decodes the resource. Returns it with its address, which has no instance key.
    fn decode(self) -> Result<(InstanceAddr, Resource), FormatError> {
        let mode = match self.mode {
            ModeJson::Data => Mode::Data,
            ModeJson::Managed => Mode::Managed,
        };
        let resource_addr = ResourceAddr { mode, type_name: self.type_name, name: self.name };
        let module = self.module.parse().map_err(|error| invalid_resource(&resource_addr, error))?;
        let addr = InstanceAddr { module, resource: resource_addr, key: InstanceKey::Single };
        // The journal stores an address as text, and must be able to parse that text back.
        let addr_text = addr.to_string();
        if addr_text.parse().as_ref() != Ok(&addr) {
            return Err(FormatError::Invalid(format!("{addr_text:?} is not the address of a resource")));
        }

        let instances = self.instances.unwrap_or_default();
        if instances.iter().any(InstanceJson::has_own_provider) {
            return Err(FormatError::ProviderPerInstance(addr_text));
        }
        let provider = self.provider.ok_or_else(|| invalid_resource(&addr, "it has no `provider`"))?;
        let provider = provider.parse().map_err(|error| invalid_resource(&addr, error))?;

        let mut resource = Resource { extra_fields: self.extra_fields, ..Resource::new(provider) };
        for instance in instances {
            let DecodedInstance { key, deposed_key, record } =
                instance.decode().map_err(|problem| invalid_resource(&addr, problem))?;
            let duplicate = match deposed_key {
                Some(deposed_key) => resource.deposed.insert((key.clone(), deposed_key), Arc::new(record)),
                None => resource.instances.insert(key.clone(), Arc::new(record)),
            };
            if duplicate.is_some() {
                return Err(FormatError::Duplicate(InstanceAddr { key, ..addr }.to_string()));
            }
        }
        Ok((addr, resource))
    }
}

fn invalid_resource(addr: &impl Display, problem: impl Display) -> FormatError {
    FormatError::Invalid(format!("{addr}: {problem}"))
}
