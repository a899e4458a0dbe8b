//! Converts between the state's records and the values that providers and people work with.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Mode, Path, ResourceAddr, Step, Str, Value};
use bulkhead_provider::sensitivity::{SharedAttributes, StoredMarks, mark_stored};
use bulkhead_provider::{Answer, Call, Configured, Object};
use bulkhead_state::{Record, State};

use crate::providers::{ProviderRequirements, Providers};
use crate::{Engine, Schema};

/// An object in the state, read with its provider's schema.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Stored {
    /// The address of the object's instance.
    pub addr: InstanceAddr,
    /// The deposed key, if the object has been replaced but not yet deleted.
    pub deposed: Option<Str>,
    /// Whether the next apply will replace the object.
    pub tainted: bool,
    /// The object's attributes, with their sensitive marks.
    pub value: Value,
    /// The schema that the attributes follow.
    pub schema: Schema,
}

/// Reads a record as an object of the current schema. What the record or the schema calls sensitive is marked.
///
/// `configured` is the object's provider, if it has been configured.
pub(crate) async fn decode(
    call: &Call,
    addr: &ResourceAddr,
    schema: &Schema,
    record: &Record,
    configured: Option<&dyn Configured>,
) -> Answer<Object> {
    let attributes = match record.attributes() {
        Ok(attributes) => attributes,
        Err(error) => return unusable_record(error),
    };
    let sensitive_paths = match record.sensitive_paths() {
        Ok(paths) => paths,
        Err(error) => return unusable_record(error),
    };
    let Answer { value, diagnostics } = if addr.mode == Mode::Managed {
        let version = record.schema_version;
        if let Some(configured) = configured
            && let Some(answer) = configured.upgrade(call, &addr.type_name, version, &attributes).await
        {
            answer
        } else {
            schema.provider.upgrade(call, &addr.type_name, version, &attributes).await
        }
    } else {
        match Value::from_stored_json(&attributes, schema.block.ty()) {
            Ok(value) => Answer { value: Some(schema.block.mark_sensitive(&value)), diagnostics: Default::default() },
            Err(mismatch) => return unusable_record(mismatch),
        }
    };
    let object = value.map(|value| {
        let mut marked = mark_stored(&schema.block, &value, &sensitive_paths);
        // The run that stored the object may not have known that a value is a secret.
        if let Some(secrets) = &call.operator_secrets {
            marked = secrets.mark(&schema.block, &marked);
        }
        Object::new(marked, record.private.clone())
    });
    Answer { value: object, diagnostics }
}

fn unusable_record(problem: impl std::fmt::Display) -> Answer<Object> {
    let error = Diagnostic::error(format!("its record in the state cannot be used: {problem}"));
    Answer { value: None, diagnostics: error.into() }
}

/// Returns the record for `object`. It keeps everything else that the `previous` record has, if there is one.
pub(crate) fn encode(previous: Option<&Arc<Record>>, schema: &Schema, object: &Object) -> Record {
    let mut record = match previous {
        Some(previous) => Record::clone(previous),
        None => Record::default(),
    };
    let mut value = unmark_terraform_data_output(schema, &object.value);
    // OpenTofu would plan an update to remove those marks, if it ran the provider's native build.
    if schema.is_from_go_provider() {
        value = schema.block.unmark_write_only(&value);
    }
    record.set_value(&value, schema.block.ty());
    record.schema_version = schema.version;
    record.private.clone_from(&object.private);
    if let Some(identity_schema) = &schema.identity
        && let Some(identity) = schema.identity_of(&object.value)
    {
        record.identity = Some(identity.to_json(&identity.ty()));
        record.identity_schema_version = Some(identity_schema.version);
    }
    record
}

/// Removes the sensitive mark from the `output` of a `terraform_data`, and returns any other object as it is.
///
/// OpenTofu does not mark that attribute, and plans an update if the state does. The mark follows from the mark on
/// `input`, so [`decode`] puts it back.
fn unmark_terraform_data_output(schema: &Schema, object: &Value) -> Value {
    if &*schema.type_name != "terraform_data" || !object.field("input").has_sensitive() {
        return object.clone();
    }
    let output = Step::Attribute("output".into());
    object.map_children(|step, value| if step == output { value.without_sensitivity() } else { value.clone() })
}

/// Decodes every object in `state`, or `only` those of one instance.
pub(crate) async fn show(
    engine: &Engine,
    state: &State,
    only: Option<&InstanceAddr>,
) -> Result<Vec<Stored>, Diagnostics> {
    let shared_attributes = shared_attributes(state);
    let state = match only {
        Some(addr) => &state_of_instance(state, addr)?,
        None => state,
    };
    let mut providers = Providers::default();
    providers.load(engine, ProviderRequirements::default().stored_in(state)).await?;

    let operator_secrets = (!engine.project.secret_variables.is_empty()).then(|| engine.operator_secrets.clone());
    let mut objects = Vec::new();
    let mut errors = Diagnostics::default();
    for ((module, resource), stored) in &state.resources {
        if stored.is_empty() {
            continue;
        }
        let provider = providers.get(&stored.provider.provider_source())?;
        let schema = Schema::new(provider, resource).map_err(|error| error.subject(resource))?;
        let current = stored.instances.iter().map(|(key, record)| (key.clone(), None, record));
        let deposed = stored.deposed.iter().map(|((key, name), record)| (key.clone(), Some(name.clone()), record));
        let records: Vec<_> = current.chain(deposed).collect();

        for (key, deposed, record) in records {
            let addr = InstanceAddr { module: module.clone(), resource: resource.clone(), key };
            let call = Call::new(&addr).with_operator_secrets(operator_secrets.clone());
            let decoded = decode(&call, resource, &schema, record, None).await;
            let Some(object) = decoded.value else {
                errors.extend(decoded.diagnostics.into_iter().map(|error| error.subject(&addr)));
                continue;
            };
            let value = shared_attributes.mark(provider.name(), &schema.type_name, &schema.block, &object.value);
            objects.push(Stored { addr, deposed, tainted: record.tainted, value, schema: schema.clone() });
        }
    }
    objects.sort_by(|left, right| left.addr.cmp(&right.addr));
    if errors.is_empty() { Ok(objects) } else { Err(errors) }
}

/// Returns a state with only the objects of one instance, so that no other provider has to be loaded.
fn state_of_instance(state: &State, addr: &InstanceAddr) -> Result<State, Diagnostic> {
    let mut filtered = State::default();
    if let Some(mut stored) = state.resource(&addr.module, &addr.resource).cloned() {
        stored.instances.retain(|key, _| *key == addr.key);
        stored.deposed.retain(|(key, _), _| *key == addr.key);
        filtered.resources.insert((addr.module.clone(), addr.resource.clone()), stored);
    }
    if !filtered.is_empty() {
        return Ok(filtered);
    }
    let candidates: Vec<String> = state.addresses().map(|addr| addr.to_string()).collect();
    let error = Diagnostic::error(format!("the state has no {addr}")).hint("`bulkhead state list` shows what it has");
    Err(error.suggest(&addr.to_string(), candidates.iter().map(String::as_str)))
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
