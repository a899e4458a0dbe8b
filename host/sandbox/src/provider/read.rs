//! The calls that only look: read, import, data sources, and upgrading stored state.

use bulkhead_model::lifecycle::{self, StoredObject};
use bulkhead_model::schema::Hook;
use bulkhead_model::{Diagnostic, Diagnostics, Mode, Value, check, codes};
use bulkhead_provider::{Answer, Call, Object};
use serde_json::Value as Json;

use super::{Configured, Provider, gather, note};
use crate::bindings::resources::{Outcome, State};
use crate::codec::Codec;
use crate::operation::{Operation, Report};

/// The object that an answer describes, or none if it is definitely gone.
fn found(
    (outcome, report): &mut (Result<Outcome, Diagnostic>, Report),
    codec: &Codec,
    warnings: &mut Diagnostics,
) -> Result<Option<Object>, Diagnostics> {
    let outcome = outcome.as_mut().map_err(|error| report.conclude(error.clone().into()))?;
    let said = std::mem::take(&mut outcome.diagnostics);
    note(warnings, report.conclude(report.diagnostics(said, codec.known())))?;
    match std::mem::replace(&mut outcome.state, State::Unknown) {
        State::Present(object) => Ok(Some(codec.finished(object).map_err(|mismatch| report.violation(mismatch))?)),
        State::Gone => Ok(None),
        State::Unknown => Err(report.violation("it has neither a result nor an error").into()),
    }
}

impl Configured {
    /// Reads an object as it is now. The answer is `Some(None)` only if it is definitely gone.
    pub async fn read(&self, call: &Call, type_name: &str, current: &Object) -> Answer<Option<Object>> {
        gather(call, async |warnings| {
            let codec = self.codec(call, type_name, &current.value, Some(current))?;
            let (name, wire) = (codec.type_name(), codec.object(current));
            let codec = codec.expecting(&wire.value);
            let operation = self.prepare(call, "read", &codec, &[&current.value])?;
            let ran = self
                .provider
                .code
                .run(operation, |guest, store| Box::pin(async move { guest.call_read(store, &name, &wire).await }));
            Ok(found(&mut ran.await, &codec, warnings)?.map(|object| self.with_sensitive_settings(&codec, object)))
        })
        .await
    }

    /// Finds an existing object by its import id, and reads all of it.
    pub async fn import(&self, call: &Call, type_name: &str, id: &str) -> Answer<Object> {
        gather(call, async |warnings| {
            let codec = self.codec(call, type_name, &Value::NULL, None)?;
            if !codec.schema().implements.contains(&Hook::Import) {
                return Err(Diagnostic::error(format!("`{type_name}` cannot be imported")).into());
            }
            let (name, wire) = (codec.type_name(), id.to_owned());
            let operation = self.prepare(call, "import", &codec, &[])?;
            let ran = self
                .provider
                .code
                .run(operation, |guest, store| Box::pin(async move { guest.call_import(store, &name, &wire).await }));
            let missing =
                || Diagnostic::error(format!("there is no `{type_name}` with the id {id:?}")).code(codes::NOT_FOUND);
            Ok(self.with_sensitive_settings(&codec, found(&mut ran.await, &codec, warnings)?.ok_or_else(missing)?))
        })
        .await
    }

    /// Reads a data source whose configuration is wholly known.
    pub async fn read_data(&self, call: &Call, type_name: &str, config: &Value) -> Answer<Value> {
        gather(call, async |warnings| {
            let block = &self.provider.schema.get(Mode::Data, type_name)?.block;
            let expected = lifecycle::expected_data(block, config);
            let codec = self.provider.codec(Mode::Data, type_name, &expected)?;
            // The guest gets the defaults filled in, as a resource does through its plan.
            let (name, wire) = (codec.type_name(), codec.value(&expected.unknown_as_null()));
            let operation = self.prepare(call, "read", &codec, &[config])?;
            let mut ran = self
                .provider
                .code
                .run(operation, |guest, store| Box::pin(async move { guest.call_read_data(store, &name, &wire).await }))
                .await;
            let missing =
                || Diagnostic::error(format!("no `{type_name}` matches this configuration")).code(codes::NOT_FOUND);
            let value = found(&mut ran, &codec, warnings)?.ok_or_else(missing)?.value;
            check::keeps_plan(&expected, &value).map_err(|mismatch| ran.1.violation(mismatch))?;
            Ok(self.sensitive_settings.mark(block, value))
        })
        .await
    }

    fn with_sensitive_settings(&self, codec: &Codec, object: Object) -> Object {
        Object::new(self.sensitive_settings.mark(&codec.schema().block, object.value), object.private)
    }
}

impl Provider {
    /// Reads the stored `attributes` of an object, written under schema `version`, as a value of
    /// today's schema. The provider is called only if that version is an older one.
    pub async fn upgrade(&self, call: &Call, type_name: &str, version: u64, attributes: &Json) -> Answer<Value> {
        gather(call, async |warnings| {
            let schema = self.schema.get(Mode::Managed, type_name)?;
            let kept = match lifecycle::read_stored(schema, version, attributes)? {
                StoredObject::Current(value) => return Ok(schema.block.mark_sensitive(&value)),
                StoredObject::NeedsUpgrade(kept) => kept,
            };
            let json = attributes.to_string();
            let codec = self.codec(Mode::Managed, type_name, &kept)?;
            let name = codec.type_name();
            let mut ran = self
                .code
                .run(Operation::new(&self.bare, call, "upgrade", &[&kept]), |guest, store| {
                    Box::pin(async move { guest.call_upgrade(store, &name, version, &json).await })
                })
                .await;
            let upgraded = found(&mut ran, &codec, warnings)?;
            Ok(upgraded.ok_or_else(|| ran.1.violation("an upgrade cannot drop an object"))?.value)
        })
        .await
    }
}
