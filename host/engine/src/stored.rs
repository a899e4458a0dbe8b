//! Between the state's records and the values that providers and people work with.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Mode, Path, ResourceAddr, Step, Str, Value};
use bulkhead_provider::sensitivity::{SharedAttributes, StoredMarks, mark_stored};
use bulkhead_provider::{Answer, Call, Object};
use bulkhead_state::{Record, State};

use crate::providers::{ProviderRequirements, Providers};
use crate::{Engine, Schema};

/// An object in the state, read with its provider's schema.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Stored {
    /// Its instance.
    pub addr: InstanceAddr,
    /// Its name, if it has been replaced but not yet deleted.
    pub deposed: Option<Str>,
    /// Whether the next apply will replace it.
    pub tainted: bool,
    /// Its attributes, with their sensitive marks.
    pub value: Value,
    /// The schema that they follow.
    pub schema: Schema,
}

/// Reads a record as an object of today's schema, with the marks of both.
pub(crate) async fn decode(call: &Call, addr: &ResourceAddr, schema: &Schema, record: &Record) -> Answer<Object> {
    let unusable = |problem: String| {
        let error = Diagnostic::error(format!("its record in the state cannot be used: {problem}"));
        Answer { value: None, diagnostics: error.into() }
    };
    let (attributes, sensitive) = match record.attributes().and_then(|json| Ok((json, record.sensitive_paths()?))) {
        Ok(contents) => contents,
        Err(error) => return unusable(error.to_string()),
    };
    let Answer { value, diagnostics } = if addr.mode == Mode::Managed {
        schema.provider.upgrade(call, &addr.type_name, record.schema_version, &attributes).await
    } else {
        match Value::from_stored_json(&attributes, schema.block.ty()) {
            Ok(value) => Answer { value: Some(schema.block.mark_sensitive(&value)), diagnostics: Default::default() },
            Err(mismatch) => return unusable(mismatch.to_string()),
        }
    };
    let object = |value: Value| {
        let value = mark_stored(&schema.block, &value, &sensitive);
        Object::new(value, record.private.clone())
    };
    Answer { value: value.map(object), diagnostics }
}

/// `earlier`, or a new record, brought up to date with `object`.
pub(crate) fn encode(earlier: Option<&Arc<Record>>, schema: &Schema, object: &Object) -> Record {
    let mut record = earlier.map(|record| Record::clone(record)).unwrap_or_default();
    record.set_value(&as_opentofu_marks_it(schema, &object.value), schema.block.ty());
    record.schema_version = schema.version;
    record.private.clone_from(&object.private);
    if let Some((identity, value)) = schema.identity.as_ref().zip(schema.identity_of(&object.value)) {
        record.identity = Some(value.to_json(&value.ty()));
        record.identity_schema_version = Some(identity.version);
    }
    record
}

/// OpenTofu does not mark the `output` of `terraform_data`, and plans an update if the state does. That mark follows from
/// the one on `input`, so [`decode`] puts it back.
fn as_opentofu_marks_it(schema: &Schema, object: &Value) -> Value {
    if &*schema.type_name != "terraform_data" || !object.field("input").has_sensitive() {
        return object.clone();
    }
    let output = Step::Attribute("output".into());
    object.map_children(|step, value| if step == output { value.without_sensitivity() } else { value.clone() })
}

/// Every object in `state`, or those of `only` one instance.
pub(crate) async fn show(
    engine: &Engine,
    state: &State,
    only: Option<&InstanceAddr>,
) -> Result<Vec<Stored>, Diagnostics> {
    let shared = shared_attributes(state);
    let narrowed = only.map(|addr| narrow(state, addr)).transpose()?;
    let state = narrowed.as_ref().unwrap_or(state);
    let mut providers = Providers::default();
    providers.load(engine, ProviderRequirements::default().stored_in(state)).await?;

    let (mut shown, mut errors) = (Vec::new(), Diagnostics::default());
    for ((module, resource), stored) in state.resources.iter().filter(|(_, stored)| !stored.is_empty()) {
        let schema = Schema::new(providers.get(&stored.provider.provider_source())?, resource);
        let schema = schema.map_err(|error| error.subject(resource))?;
        let current = stored.instances.iter().map(|(key, record)| (key.clone(), None, record));
        let deposed = stored.deposed.iter().map(|((key, name), record)| (key.clone(), Some(name.clone()), record));
        for (key, deposed, record) in current.chain(deposed).collect::<Vec<_>>() {
            let addr = InstanceAddr { module: module.clone(), resource: resource.clone(), key };
            match decode(&Call::new(&addr), resource, &schema, record).await {
                Answer { value: Some(Object { value, .. }), .. } => {
                    let value = shared.mark(schema.provider.name(), &schema.type_name, &schema.block, &value);
                    shown.push(Stored { addr, deposed, tainted: record.tainted, value, schema: schema.clone() });
                }
                Answer { diagnostics, .. } => errors.extend(diagnostics.into_iter().map(|error| error.subject(&addr))),
            }
        }
    }
    shown.sort_by(|a, b| a.addr.cmp(&b.addr));
    if errors.is_empty() { Ok(shown) } else { Err(errors) }
}

/// A state with nothing but the objects of one instance, so that no other provider is needed.
fn narrow(state: &State, addr: &InstanceAddr) -> Result<State, Diagnostic> {
    let mut narrowed = State::default();
    if let Some(mut stored) = state.resource(&addr.module, &addr.resource).cloned() {
        stored.instances.retain(|key, _| *key == addr.key);
        stored.deposed.retain(|(key, _), _| *key == addr.key);
        narrowed.resources.insert((addr.module.clone(), addr.resource.clone()), stored);
    }
    if !narrowed.is_empty() {
        return Ok(narrowed);
    }
    let known: Vec<String> = state.addresses().map(|addr| addr.to_string()).collect();
    let error = Diagnostic::error(format!("the state has no {addr}")).hint("`bulkhead state list` shows what it has");
    Err(error.suggest(&addr.to_string(), known.iter().map(String::as_str)))
}

/// A record in the state, as a source of sensitive marks for other resources.
pub(crate) struct RecordMarks(Arc<Record>);

impl StoredMarks for RecordMarks {
    fn id(&self) -> Option<String> {
        self.0.id()
    }

    fn sensitive_paths(&self) -> Vec<Path> {
        self.0.sensitive_paths().unwrap_or_default()
    }
}

/// Indexes the objects in `state`, to find the attributes that several resources share.
pub(crate) fn shared_attributes(state: &State) -> SharedAttributes<RecordMarks> {
    let mut shared = SharedAttributes::default();
    for ((_, resource), stored) in &state.resources {
        shared.add(stored.provider.type_name(), &resource.type_name, stored.records().cloned().map(RecordMarks));
    }
    shared
}
