//! Objects of one type, on their way to a guest and back.

use std::sync::Arc;

use bulkhead_model::schema::{ProviderSchema, ResourceSchema};
use bulkhead_model::{Diagnostic, Encoded, Mismatch, Mode, Value, check};
use bulkhead_provider::policy::Grants;
use bulkhead_provider::sensitivity::{SensitiveStrings, mark_answer};
use bulkhead_provider::{Call, Object};

use crate::bindings::types;
use crate::location::{Location, Stored};

/// What one part of a value is taken to cost when the limit on its size is applied.
const BYTES_PER_PART: u64 = 64;

pub(crate) fn to_wire(Encoded { json, unknown }: Encoded) -> types::Value {
    types::Value { json, unknown }
}

/// Encodes what a guest is given, and decodes what it answers about one object.
#[derive(Clone)]
pub(crate) struct Codec {
    provider: Arc<ProviderSchema>,
    mode: Mode,
    type_name: String,
    most_parts: usize,
    /// What the host knew or planned for the object, with its marks.
    known: Value,
    /// The text that a guest was given for it, if that may well come back as it is.
    echo: Option<String>,
    sensitive: Option<Arc<SensitiveStrings>>,
    /// Where the object is now, and what was stored about that before this call.
    location: Option<(Arc<Location>, Stored)>,
}

impl Codec {
    pub(crate) fn new(
        provider: &Arc<ProviderSchema>,
        grants: &Grants,
        mode: Mode,
        type_name: &str,
        known: &Value,
    ) -> Result<Self, Diagnostic> {
        provider.get(mode, type_name)?;
        let most_parts = (grants.limits.value / BYTES_PER_PART) as usize;
        Ok(Self {
            provider: provider.clone(),
            mode,
            type_name: type_name.into(),
            most_parts,
            known: known.clone(),
            echo: None,
            sensitive: None,
            location: None,
        })
    }

    /// Returns this codec for a managed object, which is marked with the secrets of the `call`'s run and keeps its `location`.
    pub(crate) fn for_managed_object(self, call: &Call, location: Option<(Arc<Location>, Stored)>) -> Self {
        Self { sensitive: call.sensitive.clone(), location, ..self }
    }

    pub(crate) fn schema(&self) -> &ResourceSchema {
        &self.provider.types(self.mode)[&*self.type_name]
    }

    pub(crate) fn known(&self) -> &Value {
        &self.known
    }

    pub(crate) fn type_name(&self) -> String {
        self.type_name.clone()
    }

    pub(crate) fn value(&self, value: &Value) -> types::Value {
        to_wire(Encoded::new(value, self.schema().block.ty()))
    }

    pub(crate) fn object(&self, object: &Object) -> types::Object {
        let private = Stored::read(&object.private).unwrap_or_default().private;
        types::Object { value: self.value(&object.value), private }
    }

    /// Notes the known value as it was `sent`. Most reads answer with just that, which needs no parsing.
    pub(crate) fn expecting(self, sent: &types::Value) -> Self {
        Self { echo: sent.unknown.is_empty().then(|| sent.json.clone()), ..self }
    }

    /// Puts the schema's marks, and those of the known value, on a value.
    pub(crate) fn mark(&self, value: &Value) -> Value {
        mark_answer(&self.schema().block, value, &self.known, self.sensitive.as_deref())
    }

    /// Decodes and tidies an answer, which may have unknown parts.
    pub(crate) fn decode(&self, types::Object { value, private }: types::Object) -> Result<Object, Mismatch> {
        let (types::Value { json, unknown }, known) = (value, self.known.without_sensitivity());
        let value = match unknown.is_empty() && self.echo.as_ref() == Some(&json) {
            true => known.clone(),
            false => Encoded { json, unknown }.decode(self.schema().block.ty(), self.most_parts)?,
        };
        if value.fields().is_none() {
            return Err(Mismatch::new("an object is required"));
        }
        Ok(Object::new(self.tidy(&known, &value), self.with_location(private)))
    }

    /// Decodes an object that exists.
    pub(crate) fn finished(&self, object: types::Object) -> Result<Object, Mismatch> {
        let object = self.decode(object)?;
        check::wholly_known(&object.value)?;
        Ok(object)
    }

    /// Decodes an object whose write is under way or has failed.
    pub(crate) fn unfinished(&self, object: types::Object) -> Result<Object, Mismatch> {
        self.decode(object).map(|object| Object::new(object.value.unknown_as_null(), object.private))
    }

    /// As much of an answer as does decode, over the known value.
    pub(crate) fn salvage(&self, types::Object { value, private }: types::Object) -> Object {
        let encoded = Encoded { json: value.json, unknown: Vec::new() };
        let known = self.known.without_sensitivity();
        let value = encoded.salvage(self.schema().block.ty(), self.most_parts, &known);
        Object::new(self.tidy(&known, &value), self.with_location(private))
    }

    fn with_location(&self, private: Vec<u8>) -> Vec<u8> {
        match &self.location {
            Some((location, earlier)) => location.wrap(earlier, &private),
            None => private,
        }
    }

    /// `known` is the known value without its marks.
    fn tidy(&self, known: &Value, value: &Value) -> Value {
        self.mark(&check::normalize(&self.schema().block, known, value))
    }
}
