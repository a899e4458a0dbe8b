//! The operations that change nothing: reading an object or a data source, importing, and upgrading stored state.

use std::sync::Arc;

use bulkhead_model::lifecycle::{self, StoredObject};
use bulkhead_model::schema::Hook;
use bulkhead_model::{Diagnostic, Diagnostics, Mode, Value, check, codes};
use bulkhead_provider::{Answer, Call, Object};
use serde_json::Value as Json;

use super::{Configured, Guest, Provider, collect_answer, fail_on_errors};
use crate::bindings::resources::{Outcome, State};
use crate::codec::Codec;
use crate::operation::{Operation, Report};
use crate::operation_kind::OperationKind;
use crate::scope::ConfigScope;

impl Configured {
    /// Reads an object as it is now. The answer is `Some(None)` only if the object is definitely gone.
    pub async fn read(&self, call: &Call, type_name: &str, current: &Object) -> Answer<Option<Object>> {
        collect_answer(call, async |warnings| {
            let mut codec = self.managed_codec(call, type_name, &current.value, Some(current))?;
            let operation = self.prepare_operation(call, OperationKind::Read, &codec, &[&current.value])?;
            let (result, report) = match &self.guest {
                Guest::Go(workers) => Box::pin(workers.read(operation, &codec, current)).await,
                Guest::Wit(compiled) => {
                    let wire_type_name = type_name.to_owned();
                    let wire_current = codec.encode_object(current);
                    codec = codec.with_sent_baseline(&wire_current.value);
                    let run = compiled.run(operation, |guest, store| {
                        Box::pin(async move { guest.call_read(store, &wire_type_name, &wire_current).await })
                    });
                    run.await
                }
            };
            let object = decode_outcome(result, &report, &codec, warnings)?;
            Ok(object.map(|object| self.mark_sensitive_settings(&codec, object)))
        })
        .await
    }

    /// Finds an existing object by its import id, and reads all of it.
    pub async fn import(&self, call: &Call, type_name: &str, id: &str) -> Answer<Object> {
        collect_answer(call, async |warnings| {
            let codec = self.managed_codec(call, type_name, &Value::NULL, None)?;
            if !codec.schema().implements.contains(&Hook::Import) {
                return Err(Diagnostic::error(format!("`{type_name}` cannot be imported")).into());
            }
            let operation = self.prepare_operation(call, OperationKind::Import, &codec, &[])?;
            let (result, report) = match &self.guest {
                Guest::Go(workers) => Box::pin(workers.import(operation, &codec, id)).await,
                Guest::Wit(compiled) => {
                    let wire_type_name = type_name.to_owned();
                    let wire_id = id.to_owned();
                    let run = compiled.run(operation, |guest, store| {
                        Box::pin(async move { guest.call_import(store, &wire_type_name, &wire_id).await })
                    });
                    run.await
                }
            };
            let mut found = decode_outcome(result, &report, &codec, warnings)?;
            // A Go provider's import only parses the id.
            if let (Guest::Go(_), Some(partial)) = (&self.guest, &found) {
                let answer = Box::pin(self.read(call, type_name, partial)).await;
                fail_on_errors(answer.diagnostics, warnings)?;
                found = answer.value.flatten();
            }
            let Some(object) = found else {
                let summary = format!("there is no `{type_name}` with the id {id:?}");
                return Err(Diagnostic::error(summary).code(codes::NOT_FOUND).into());
            };
            Ok(self.mark_sensitive_settings(&codec, object))
        })
        .await
    }

    /// Reads a data source whose configuration is wholly known.
    pub async fn read_data(&self, call: &Call, type_name: &str, config: &Value) -> Answer<Value> {
        collect_answer(call, async |warnings| {
            let block = &self.provider.schema.get(Mode::Data, type_name)?.block;
            let expected = lifecycle::expected_data(block, config);
            let codec = self.provider.codec(call, Mode::Data, type_name, &expected)?;
            let operation = self.prepare_operation(call, OperationKind::Read, &codec, &[config])?;
            let (result, report) = match &self.guest {
                Guest::Go(workers) => Box::pin(workers.read_data(operation, &codec, config)).await,
                Guest::Wit(compiled) => {
                    let wire_type_name = type_name.to_owned();
                    // The guest gets the defaults filled in, as a resource does through its plan.
                    let wire_config = codec.encode_value(&expected.unknown_as_null());
                    let run = compiled.run(operation, |guest, store| {
                        Box::pin(async move { guest.call_read_data(store, &wire_type_name, &wire_config).await })
                    });
                    run.await
                }
            };
            let Some(object) = decode_outcome(result, &report, &codec, warnings)? else {
                let summary = format!("no `{type_name}` matches this configuration");
                return Err(Diagnostic::error(summary).code(codes::NOT_FOUND).into());
            };
            // Terraform does not compare a data source with its configuration, and Go providers rely on that.
            if !self.provider.schema.is_go_provider {
                check::result_matches_plan(&expected, &object.value)
                    .map_err(|mismatch| report.invalid_answer(mismatch))?;
            }
            Ok(self.sensitive_settings.mark(block, object.value))
        })
        .await
    }

    /// Marks the parts of `object` that repeat a sensitive setting of the `provider` block.
    fn mark_sensitive_settings(&self, codec: &Codec, object: Object) -> Object {
        Object::new(self.sensitive_settings.mark(&codec.schema().block, object.value), object.private)
    }
}

impl Provider {
    /// Reads the stored `attributes` of an object, written under schema `version`, as a value of the current schema.
    /// The provider is called only if that version is older than the current version.
    pub async fn upgrade(&self, call: &Call, type_name: &str, version: u64, attributes: &Json) -> Answer<Value> {
        self.upgrade_in(&self.unconfigured, &self.guest, call, type_name, version, attributes).await
    }

    /// Upgrades an object with the `guest` of this `scope`, which is either this provider's or a configuration's.
    pub(super) async fn upgrade_in(
        &self,
        scope: &Arc<ConfigScope>,
        guest: &Guest,
        call: &Call,
        type_name: &str,
        version: u64,
        attributes: &Json,
    ) -> Answer<Value> {
        collect_answer(call, async |warnings| {
            let schema = self.schema.get(Mode::Managed, type_name)?;
            let block = &schema.block;
            let is_go_provider = self.schema.is_go_provider;
            let baseline = match lifecycle::read_stored(schema, version, attributes) {
                // A block that was added to the schema since is null here, which Go's SDKs do not expect.
                Ok(StoredObject::Current(value)) if is_go_provider => {
                    return Ok(block.mark_sensitive(&check::normalize(block, &value, &value)));
                }
                Ok(StoredObject::Current(value)) => return Ok(block.mark_sensitive(&value)),
                Ok(StoredObject::NeedsUpgrade(value)) => value,
                // Go providers change an attribute from a string to a number, say, without a new version.
                Err(_) if is_go_provider && version == schema.version => block.read_leniently(attributes),
                Err(error) => return Err(error.into()),
            };
            let json = attributes.to_string();
            let codec = self.codec(call, Mode::Managed, type_name, &baseline)?;
            let operation = Operation::new(scope, call, OperationKind::Upgrade, vec![baseline]);
            let (result, report) = match guest {
                Guest::Go(workers) => Box::pin(workers.upgrade(operation, &codec, version, json)).await,
                Guest::Wit(compiled) => {
                    let wire_type_name = type_name.to_owned();
                    let run = compiled.run(operation, |guest, store| {
                        Box::pin(async move { guest.call_upgrade(store, &wire_type_name, version, &json).await })
                    });
                    run.await
                }
            };
            match decode_outcome(result, &report, &codec, warnings)? {
                Some(upgraded) => Ok(upgraded.value),
                None => Err(report.invalid_answer("an upgrade cannot drop an object").into()),
            }
        })
        .await
    }
}

/// Returns the object that a guest's answer describes, or `None` if the object is definitely gone.
fn decode_outcome(
    result: Result<Outcome, Diagnostic>,
    report: &Report,
    codec: &Codec,
    warnings: &mut Diagnostics,
) -> Result<Option<Object>, Diagnostics> {
    let outcome = result.map_err(|error| report.finish_diagnostics(error.into()))?;
    let diagnostics = report.convert_diagnostics(outcome.diagnostics, codec.baseline());
    fail_on_errors(report.finish_diagnostics(diagnostics), warnings)?;
    match outcome.state {
        State::Present(object) => match codec.decode_complete(object) {
            Ok(object) => Ok(Some(object)),
            Err(mismatch) => Err(report.invalid_answer(mismatch).into()),
        },
        State::Gone => Ok(None),
        State::Unknown => Err(report.invalid_answer("it has neither a result nor an error").into()),
    }
}
