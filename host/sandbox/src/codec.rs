//! Converts the objects of one resource type between the host's values and the *wire* form, in which a guest takes
//! and returns them: JSON text, with a list of the parts that are unknown.

use std::sync::Arc;

use bulkhead_model::schema::{ProviderSchema, ResourceSchema};
use bulkhead_model::{Diagnostic, Encoded, Mismatch, Mode, Value, check};
use bulkhead_provider::policy::Grants;
use bulkhead_provider::sensitivity::{OperatorSecrets, SensitiveStrings, mark_answer};
use bulkhead_provider::{Call, Object};

use crate::bindings::types;
use crate::location::{Location, PrivateData};

/// The bytes that each part of a decoded value counts for against `limits.value`.
const BYTES_PER_PART: u64 = 64;

pub(crate) fn to_wire(Encoded { json, unknown }: Encoded) -> types::Value {
    types::Value { json, unknown }
}

/// Encodes what a guest is given about one object, and decodes what it answers.
#[derive(Clone)]
pub(crate) struct Codec {
    provider_schema: Arc<ProviderSchema>,
    mode: Mode,
    type_name: String,
    /// The number of parts that a decoded answer may have.
    max_parts: usize,
    /// The value that the host knew or planned for the object before the call, with its sensitive marks. Answers
    /// are normalized and marked by comparison with it.
    baseline: Value,
    /// The JSON that the guest was given for the baseline, if it is likely to come back unchanged.
    baseline_json: Option<String>,
    sensitive_strings: Option<Arc<SensitiveStrings>>,
    operator_secrets: Option<Arc<OperatorSecrets>>,
    /// Where the provider configuration points, and what the object's private data recorded before this call.
    location: Option<(Arc<Location>, PrivateData)>,
}

impl Codec {
    /// Creates the codec for one object. This fails if the provider has no such type.
    pub(crate) fn new(
        provider_schema: &Arc<ProviderSchema>,
        grants: &Grants,
        mode: Mode,
        type_name: &str,
        baseline: &Value,
    ) -> Result<Self, Diagnostic> {
        provider_schema.get(mode, type_name)?;
        Ok(Self {
            provider_schema: provider_schema.clone(),
            mode,
            type_name: type_name.into(),
            max_parts: (grants.limits.value / BYTES_PER_PART) as usize,
            baseline: baseline.clone(),
            baseline_json: None,
            sensitive_strings: None,
            operator_secrets: None,
            location: None,
        })
    }

    /// Marks the operator's secrets of the `call`'s run, wherever an answer has one.
    pub(crate) fn with_operator_secrets(self, call: &Call) -> Self {
        Self { operator_secrets: call.operator_secrets.clone(), ..self }
    }

    /// Adapts this codec to a managed object, which is marked with the sensitive strings of the `call`'s run, and
    /// records its `location` in its private data.
    pub(crate) fn for_managed_object(self, call: &Call, location: Option<(Arc<Location>, PrivateData)>) -> Self {
        Self { sensitive_strings: call.sensitive.clone(), location, ..self }
    }

    /// Remembers the baseline as it was `sent`. Most reads answer with exactly that text, which then needs no parsing.
    pub(crate) fn with_sent_baseline(self, sent: &types::Value) -> Self {
        let baseline_json = if sent.unknown.is_empty() { Some(sent.json.clone()) } else { None };
        Self { baseline_json, ..self }
    }

    pub(crate) fn schema(&self) -> &ResourceSchema {
        &self.provider_schema.types(self.mode)[&*self.type_name]
    }

    pub(crate) fn type_name(&self) -> &str {
        &self.type_name
    }

    /// Returns the number of parts that a decoded answer may have.
    pub(crate) fn max_parts(&self) -> usize {
        self.max_parts
    }

    /// Returns the value that the host knew or planned for the object before the call.
    pub(crate) fn baseline(&self) -> &Value {
        &self.baseline
    }

    pub(crate) fn encode_value(&self, value: &Value) -> types::Value {
        to_wire(Encoded::new(value, self.schema().block.ty()))
    }

    /// Encodes an object. The guest gets only its own part of the private data.
    pub(crate) fn encode_object(&self, object: &Object) -> types::Object {
        types::Object { value: self.encode_value(&object.value), private: Self::provider_private(object) }
    }

    /// Returns the provider's own part of an object's private data.
    pub(crate) fn provider_private(object: &Object) -> Vec<u8> {
        PrivateData::parse(&object.private).unwrap_or_default().into_provider_bytes()
    }

    /// Puts the sensitive marks of the schema, and those of the baseline, on a value.
    pub(crate) fn mark_sensitive(&self, value: &Value) -> Value {
        let block = &self.schema().block;
        let marked = mark_answer(block, value, &self.baseline, self.sensitive_strings.as_deref());
        match &self.operator_secrets {
            Some(secrets) => secrets.mark(block, &marked),
            None => marked,
        }
    }

    /// Decodes, normalizes and marks an answer, which may have unknown parts.
    pub(crate) fn decode(&self, object: types::Object) -> Result<Object, Mismatch> {
        let types::Value { json, unknown } = object.value;
        let unmarked_baseline = self.baseline.without_sensitivity();
        let is_unchanged = unknown.is_empty() && self.baseline_json.as_ref() == Some(&json);
        let value = if is_unchanged {
            unmarked_baseline.clone()
        } else {
            Encoded { json, unknown }.decode(self.schema().block.ty(), self.max_parts)?
        };
        if value.fields().is_none() {
            return Err(Mismatch::new("an object is required"));
        }
        Ok(self.build_object(&unmarked_baseline, &value, object.private))
    }

    /// Decodes an object that exists, and so must have no unknown parts.
    pub(crate) fn decode_complete(&self, object: types::Object) -> Result<Object, Mismatch> {
        let object = self.decode(object)?;
        check::wholly_known(&object.value)?;
        Ok(object)
    }

    /// Decodes an object whose write is under way or has failed. Its unknown parts become null.
    pub(crate) fn decode_partial(&self, object: types::Object) -> Result<Object, Mismatch> {
        let object = self.decode(object)?;
        Ok(Object::new(object.value.unknown_as_null(), object.private))
    }

    /// Decodes as much of an answer as is valid, and takes the rest from the baseline.
    pub(crate) fn decode_lossy(&self, object: types::Object) -> Object {
        let encoded = Encoded { json: object.value.json, unknown: Vec::new() };
        let unmarked_baseline = self.baseline.without_sensitivity();
        let value = encoded.read_leniently(self.schema().block.ty(), self.max_parts, &unmarked_baseline);
        self.build_object(&unmarked_baseline, &value, object.private)
    }

    /// Normalizes and marks a decoded `value`, and adds the object's location to the provider's `private` bytes.
    fn build_object(&self, unmarked_baseline: &Value, value: &Value, private: Vec<u8>) -> Object {
        let value = self.mark_sensitive(&check::normalize(&self.schema().block, unmarked_baseline, value));
        let private = match &self.location {
            Some((location, prior)) if self.provider_schema.is_go_provider => {
                location.add_to_go_private_data(prior, &private)
            }
            Some((location, prior)) => location.encode_private_data(prior, &private),
            None => private,
        };
        Object::new(value, private)
    }
}
