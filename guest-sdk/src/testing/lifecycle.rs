//! Calls the provider's exports in the order, and with the checks, that Bulkhead would.

use bulkhead_model::lifecycle::{self, StoredObject};
use bulkhead_model::schema::{Hook, ResourceSchema};
use bulkhead_model::{Diagnostic, Diagnostics, Encoded, Mode, Path, Value, check, plan};
use serde_json::Value as Json;

use super::state::{self, Call};
use super::{Action, Failure, Host, Object, Planned, values};
use crate::__private::bindings::exports::bulkhead::provider::resources::{Block, Guest, Outcome, State};
use crate::dispatch::Exports;
use crate::registry::full_name;
use crate::wit::types;
use crate::{DataSource, Import, Provider, Resource, Schema, Stage};

/// Calling the provider. Each method that takes a configuration validates it first.
impl<P: Provider> Host<P> {
    /// Plans and creates an object.
    pub fn create<R: Resource<Provider = P>>(&self, config: Json) -> Result<Object<R>, Failure> {
        let (ty, config) = self.validate_config::<R>(Mode::Managed, &config)?;
        let planned = self.plan_change(&ty, None, &config)?;
        self.create_or_update(&ty, None, &config, &planned.object)
    }

    /// Plans a new object, and creates nothing.
    pub fn plan_new<R: Resource<Provider = P>>(&self, config: Json) -> Result<Planned<R>, Failure> {
        let (ty, config) = self.validate_config::<R>(Mode::Managed, &config)?;
        self.plan_change(&ty, None, &config)
    }

    /// Plans the change from `prior` to `config`. It does not [`read`](Self::read) first.
    pub fn plan<R: Resource<Provider = P>>(&self, prior: &Object<R>, config: Json) -> Result<Planned<R>, Failure> {
        let (ty, config) = self.validate_config::<R>(Mode::Managed, &config)?;
        self.plan_change(&ty, Some(prior), &config)
    }

    /// [Plans](Self::plan) a change and makes it: an update, a delete and a create, or nothing.
    pub fn apply<R: Resource<Provider = P>>(&self, prior: &Object<R>, config: Json) -> Result<Object<R>, Failure> {
        let (ty, config) = self.validate_config::<R>(Mode::Managed, &config)?;
        let Planned { action, object } = self.plan_change(&ty, Some(prior), &config)?;
        if action == Action::Replace {
            self.delete(prior)?;
            return self.create_or_update(&ty, None, &config, &object);
        }
        if plan::needs_provider(&ty.schema.block, &prior.value, &object.value) {
            return self.create_or_update(&ty, Some(prior), &config, &object);
        }
        Ok(object)
    }

    /// Reads an object as it is now, or returns `None` if it is gone.
    pub fn read<R: Resource<Provider = P>>(&self, current: &Object<R>) -> Result<Option<Object<R>>, Failure> {
        let ty = self.type_of::<R>(Mode::Managed)?;
        let call = ty.call_settings("read", &[&current.value])?;
        let outcome = self.call(call, || Exports::<P>::read(ty.name.clone(), ty.encode(current)))?;
        self.decode_outcome(&ty, &current.value, outcome)
    }

    /// Deletes an object.
    pub fn delete<R: Resource<Provider = P>>(&self, prior: &Object<R>) -> Result<(), Failure> {
        let ty = self.type_of::<R>(Mode::Managed)?;
        self.state().last_written_type.clone_from(&ty.name);
        let call = ty.call_settings("delete", &[&prior.value])?;
        let outcome = self.call(call, || Exports::<P>::delete(ty.name.clone(), ty.encode(prior)))?;
        self.report_from_provider(outcome.diagnostics, &prior.value)
    }

    /// Imports the object with this id, or returns `None` if there is none.
    pub fn import<R: Import<Provider = P>>(&self, id: &str) -> Result<Option<Object<R>>, Failure> {
        let ty = self.type_of::<R>(Mode::Managed)?;
        let outcome = self.call(Call::read_only(), || Exports::<P>::import(ty.name.clone(), id.to_owned()))?;
        self.decode_outcome(&ty, &Value::NULL, outcome)
    }

    /// Takes an object from a state file's `attributes`, and [upgrades](crate::Upgrade) it if its
    /// schema `version` is an earlier one.
    pub fn load<R: Resource<Provider = P>>(&self, version: u64, attributes: Json) -> Result<Object<R>, Failure> {
        let ty = self.type_of::<R>(Mode::Managed)?;
        let known = match lifecycle::read_stored(ty.schema, version, &attributes).map_err(Failure::new)? {
            StoredObject::Current(value) => return Ok(Object::new(value, Vec::new())),
            StoredObject::NeedsUpgrade(known) => known,
        };
        let upgrade = || Exports::<P>::upgrade(ty.name.clone(), version, attributes.to_string());
        let outcome = self.call(Call::read_only(), upgrade)?;
        self.decode_outcome(&ty, &known, outcome)?.ok_or_else(missing_result)
    }

    /// Reads a data source.
    pub fn read_data<D: DataSource<Provider = P>>(&self, config: Json) -> Result<Object<D>, Failure> {
        let (ty, config) = self.validate_config::<D>(Mode::Data, &config)?;
        require_known(&config)?;
        let expected = lifecycle::expected_data(&ty.schema.block, &config).without_sensitivity();
        let encoded = values::encode(&ty.schema.block, &expected.unknown_as_null());
        let call = ty.call_settings("read", &[&config])?;
        let outcome = self.call(call, || Exports::<P>::read_data(ty.name.clone(), encoded))?;
        self.decode_planned_outcome(&ty, &expected, outcome)
    }
}

impl<P: Provider> Host<P> {
    /// Runs `export` as one call to the provider.
    pub(super) fn call<T>(&self, call: Call, export: impl FnOnce() -> T) -> Result<T, Failure> {
        state::run(&self.state, call, export)
    }

    /// Looks up the resource type or data source whose struct is `S`.
    pub(super) fn type_of<S: Schema>(&self, mode: Mode) -> Result<TypeSchema<'_>, Failure> {
        let name = full_name::<P>(S::TYPE_NAME);
        let schema = self.schema.get(mode, &name).map_err(Failure::new)?;
        Ok(TypeSchema { name, schema })
    }

    /// Records the warnings for `take_warnings`, and fails if there are any errors.
    pub(super) fn report(&self, diagnostics: Diagnostics) -> Result<(), Failure> {
        let (errors, warnings): (Diagnostics, Diagnostics) = diagnostics.into_iter().partition(Diagnostic::is_error);
        self.state().warnings.extend(warnings.iter().map(ToString::to_string));
        Failure::if_any(errors)
    }

    /// Reports the provider's own diagnostics, whose paths point into `value`.
    pub(super) fn report_from_provider(
        &self,
        diagnostics: Vec<types::Diagnostic>,
        value: &Value,
    ) -> Result<(), Failure> {
        let decoded = diagnostics.into_iter().map(|diagnostic| values::decode_diagnostic(diagnostic, value));
        self.report(decoded.collect())
    }

    /// Parses a configuration, and validates it against the schema and then with the provider's `Validate`.
    fn validate_config<S: Schema>(&self, mode: Mode, json: &Json) -> Result<(TypeSchema<'_>, Value), Failure> {
        let ty = self.type_of::<S>(mode)?;
        let config = values::parse_config(&ty.schema.block, json).map_err(Failure::new)?;
        self.report(ty.schema.validate(&config))?;
        if ty.schema.implements.contains(&Hook::Validate) {
            let block = if mode == Mode::Data { Block::Data(ty.name.clone()) } else { Block::Managed(ty.name.clone()) };
            let validate = || Exports::<P>::validate(block, values::encode(&ty.schema.block, &config));
            let diagnostics = self.call(Call::read_only(), validate)?;
            self.report_from_provider(diagnostics, &config)?;
        }
        Ok((ty, config))
    }

    /// Plans the change from `prior` to `config`. A replacement is planned a second time, as a new object.
    fn plan_change<R>(
        &self,
        ty: &TypeSchema,
        prior: Option<&Object<R>>,
        config: &Value,
    ) -> Result<Planned<R>, Failure> {
        let (mut object, replace) = self.plan_once(ty, prior, config)?;
        let action = lifecycle::choose_action(prior.map(|prior| &prior.value), &object.value, &replace);
        if action == Action::Replace {
            // The warnings about this configuration have been given once already.
            let warning_count = self.state().warnings.len();
            (object, _) = self.plan_once(ty, None, config)?;
            self.state().warnings.truncate(warning_count);
        }
        Ok(Planned { action, object })
    }

    /// Returns the planned object, and the changed attributes that cannot be updated in place.
    fn plan_once<R>(
        &self,
        ty: &TypeSchema,
        prior: Option<&Object<R>>,
        config: &Value,
    ) -> Result<(Object<R>, Vec<Path>), Failure> {
        let block = &ty.schema.block;
        let before = prior.map_or(&Value::NULL, |prior| &prior.value);
        let private = prior.map(|prior| prior.private.clone()).unwrap_or_default();
        let proposal = plan::propose(block, before, config);
        let proposed = Object::new(proposal.planned.clone(), private);
        if !ty.schema.implements.contains(&Hook::Plan) {
            return Ok((proposed, proposal.replace));
        }

        let call = ty.call_settings("plan", &[config, before])?;
        let answer = self.call(call, || {
            let prior = prior.map(|prior| ty.encode(prior));
            Exports::<P>::plan(ty.name.clone(), values::encode(block, config), prior, ty.encode(&proposed))
        })?;
        self.report_from_provider(answer.diagnostics, config)?;
        let refined: Object<R> = ty.decode(&proposed.value, answer.object)?;
        let (planned, replace) =
            lifecycle::accept_refinement(block, before, config, proposal, &refined.value, answer.replace.into_iter())
                .map_err(Failure::contract_violation)?;
        Ok((Object::new(planned, refined.private), replace))
    }

    /// Creates the object that was `planned`, or updates `prior` to it.
    fn create_or_update<R>(
        &self,
        ty: &TypeSchema,
        prior: Option<&Object<R>>,
        config: &Value,
        planned: &Object<R>,
    ) -> Result<Object<R>, Failure> {
        require_known(config)?;
        self.state().last_written_type.clone_from(&ty.name);
        let name = ty.name.clone();
        let encoded_config = values::encode(&ty.schema.block, config);
        let encoded_plan = ty.encode(planned);
        let outcome = match prior {
            None => {
                let call = ty.call_settings("create", &[&planned.value, config])?;
                self.call(call, || Exports::<P>::create(name, encoded_config, encoded_plan))?
            }
            Some(prior) => {
                let call = ty.call_settings("update", &[&planned.value, config, &prior.value])?;
                self.call(call, || Exports::<P>::update(name, encoded_config, ty.encode(prior), encoded_plan))?
            }
        };
        // A rejected create made nothing, so the host forgets that one was intended.
        if matches!(outcome.state, State::Gone) {
            self.state().checkpoint.take_if(|(stage, _)| *stage == Stage::Intended);
        }
        self.decode_planned_outcome(ty, &planned.value, outcome)
    }

    /// Returns the object in the provider's answer, and fails unless it has every known value of `planned`.
    fn decode_planned_outcome<S>(
        &self,
        ty: &TypeSchema,
        planned: &Value,
        outcome: Outcome,
    ) -> Result<Object<S>, Failure> {
        let object = self.decode_outcome(ty, planned, outcome)?.ok_or_else(missing_result)?;
        check::result_matches_plan(planned, &object.value).map_err(Failure::contract_violation)?;
        Ok(object)
    }

    /// Reports the diagnostics in the provider's answer, and returns its object, or `None` if that is gone.
    fn decode_outcome<S>(
        &self,
        ty: &TypeSchema,
        known: &Value,
        outcome: Outcome,
    ) -> Result<Option<Object<S>>, Failure> {
        self.report_from_provider(outcome.diagnostics, known)?;
        match outcome.state {
            State::Present(object) => ty.decode(known, object).map(Some),
            State::Gone => Ok(None),
            State::Unknown => Err(missing_result()),
        }
    }
}

fn missing_result() -> Failure {
    Failure::contract_violation("it has neither a result nor an error")
}

fn require_known(config: &Value) -> Result<(), Failure> {
    check::wholly_known(config).map_err(|mismatch| {
        Failure::new(Diagnostic::error("only a plan can take an unknown value").path(mismatch.path))
    })
}

/// The name and schema of one resource type or data source.
pub(super) struct TypeSchema<'a> {
    pub(super) name: String,
    schema: &'a ResourceSchema,
}

impl TypeSchema<'_> {
    /// Returns the settings for a call of `operation` with these `inputs`. The first input holds the `timeouts`
    /// block, which can only shorten the default timeout.
    fn call_settings(&self, operation: &str, inputs: &[&Value]) -> Result<Call, Failure> {
        let mut call = if matches!(operation, "read" | "plan") { Call::read_only() } else { Call::write() };
        if let Some(timeout) = self.schema.timeout(operation, inputs[0]).map_err(Failure::new)? {
            call.timeout = call.timeout.min(timeout);
        }
        call.inputs = inputs.iter().map(|input| self.schema.block.mark_sensitive(input)).collect();
        Ok(call)
    }

    fn encode<S>(&self, object: &Object<S>) -> types::Object {
        types::Object { value: values::encode(&self.schema.block, &object.value), private: object.private.clone() }
    }

    /// Decodes an object from the provider, and normalizes it against the prior or planned value, `known`.
    pub(super) fn decode<S>(&self, known: &Value, object: types::Object) -> Result<Object<S>, Failure> {
        let block = &self.schema.block;
        let types::Value { json, unknown } = object.value;
        let value = Encoded { json, unknown }.decode(block.ty(), usize::MAX).map_err(Failure::contract_violation)?;
        Ok(Object::new(check::normalize(block, known, &value), object.private))
    }
}
