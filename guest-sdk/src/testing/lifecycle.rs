//! Calls the provider's exports in the order, and with the checks, that Bulkhead would.

use bulkhead_model::lifecycle::{self, StoredObject};
use bulkhead_model::schema::{Hook, ResourceSchema};
use bulkhead_model::{Diagnostic, Diagnostics, Encoded, Mode, Path, Value, check, plan};
use serde_json::Value as Json;

use super::world::{self, Call};
use super::{Action, Failure, Host, Object, Planned, values};
use crate::__private::bindings::exports::bulkhead::provider::resources::{Block, Guest, Outcome, State};
use crate::dispatch::Exports;
use crate::registry::full_name;
use crate::wit::types;
use crate::{DataSource, Import, Provider, Resource, Schema, Stage};

/// Calling the provider. Whatever takes a configuration validates it first.
impl<P: Provider> Host<P> {
    /// Plans and creates an object.
    pub fn create<R: Resource<Provider = P>>(&self, config: Json) -> Result<Object<R>, Failure> {
        let (ty, config) = self.validated::<R>(Mode::Managed, &config)?;
        self.write(&ty, None, &config, &self.plan_change(&ty, None, &config)?.object)
    }

    /// Plans a new object, and creates nothing.
    pub fn plan_new<R: Resource<Provider = P>>(&self, config: Json) -> Result<Planned<R>, Failure> {
        let (ty, config) = self.validated::<R>(Mode::Managed, &config)?;
        self.plan_change(&ty, None, &config)
    }

    /// Plans the change from `prior` to `config`. It does not [`read`](Self::read) first.
    pub fn plan<R: Resource<Provider = P>>(&self, prior: &Object<R>, config: Json) -> Result<Planned<R>, Failure> {
        let (ty, config) = self.validated::<R>(Mode::Managed, &config)?;
        self.plan_change(&ty, Some(prior), &config)
    }

    /// [Plans](Self::plan) a change and makes it: an update, a delete and a create, or nothing.
    pub fn apply<R: Resource<Provider = P>>(&self, prior: &Object<R>, config: Json) -> Result<Object<R>, Failure> {
        let (ty, config) = self.validated::<R>(Mode::Managed, &config)?;
        let Planned { action, object } = self.plan_change(&ty, Some(prior), &config)?;
        match action {
            Action::Replace => self.delete(prior).and_then(|()| self.write(&ty, None, &config, &object)),
            _ if plan::needs_provider(&ty.schema.block, &prior.value, &object.value) => {
                self.write(&ty, Some(prior), &config, &object)
            }
            _ => Ok(object),
        }
    }

    /// Reads an object as it is now. It is `None` if it is gone.
    pub fn read<R: Resource<Provider = P>>(&self, current: &Object<R>) -> Result<Option<Object<R>>, Failure> {
        let ty = self.type_of::<R>(Mode::Managed)?;
        let call = ty.call("read", &[&current.value])?;
        let outcome = self.call(call, || Exports::<P>::read(ty.name.clone(), ty.encode(current)))?;
        self.found(&ty, &current.value, outcome)
    }

    /// Deletes an object.
    pub fn delete<R: Resource<Provider = P>>(&self, prior: &Object<R>) -> Result<(), Failure> {
        let ty = self.type_of::<R>(Mode::Managed)?;
        self.world().written.clone_from(&ty.name);
        let call = ty.call("delete", &[&prior.value])?;
        let outcome = self.call(call, || Exports::<P>::delete(ty.name.clone(), ty.encode(prior)))?;
        self.hear(outcome.diagnostics, &prior.value)
    }

    /// Imports the object with this id. It is `None` if there is none.
    pub fn import<R: Import<Provider = P>>(&self, id: &str) -> Result<Option<Object<R>>, Failure> {
        let ty = self.type_of::<R>(Mode::Managed)?;
        let outcome = self.call(Call::reading(), || Exports::<P>::import(ty.name.clone(), id.to_owned()))?;
        self.found(&ty, &Value::NULL, outcome)
    }

    /// Takes an object from a state file's `attributes`, and [upgrades](crate::Upgrade) it if its
    /// schema `version` is an earlier one.
    pub fn load<R: Resource<Provider = P>>(&self, version: u64, attributes: Json) -> Result<Object<R>, Failure> {
        let ty = self.type_of::<R>(Mode::Managed)?;
        let kept = match lifecycle::read_stored(ty.schema, version, &attributes).map_err(Failure::of)? {
            StoredObject::Current(value) => return Ok(Object::new(value, Vec::new())),
            StoredObject::NeedsUpgrade(kept) => kept,
        };
        let upgrade = || Exports::<P>::upgrade(ty.name.clone(), version, attributes.to_string());
        self.found(&ty, &kept, self.call(Call::reading(), upgrade)?)?.ok_or_else(no_object)
    }

    /// Reads a data source.
    pub fn read_data<D: DataSource<Provider = P>>(&self, config: Json) -> Result<Object<D>, Failure> {
        let (ty, config) = self.validated::<D>(Mode::Data, &config)?;
        must_be_known(&config)?;
        let expected = lifecycle::expected_data(&ty.schema.block, &config).without_sensitivity();
        let given = values::encode(&ty.schema.block, &expected.unknown_as_null());
        let outcome = self.call(ty.call("read", &[&config])?, || Exports::<P>::read_data(ty.name.clone(), given))?;
        self.kept(&ty, &expected, outcome)
    }
}

impl<P: Provider> Host<P> {
    pub(super) fn call<T>(&self, call: Call, export: impl FnOnce() -> T) -> Result<T, Failure> {
        world::run(&self.world, call, export)
    }

    pub(super) fn type_of<S: Schema>(&self, mode: Mode) -> Result<Type<'_>, Failure> {
        let name = full_name::<P>(S::TYPE_NAME);
        Ok(Type { schema: self.schema.get(mode, &name).map_err(Failure::of)?, name })
    }

    /// Keeps the warnings, and fails with the errors.
    pub(super) fn note(&self, diagnostics: Diagnostics) -> Result<(), Failure> {
        let (errors, warnings): (Diagnostics, Diagnostics) = diagnostics.into_iter().partition(Diagnostic::is_error);
        self.world().warnings.extend(warnings.iter().map(ToString::to_string));
        Failure::if_any(errors)
    }

    /// Notes what the provider said about `value`.
    pub(super) fn hear(&self, said: Vec<types::Diagnostic>, value: &Value) -> Result<(), Failure> {
        self.note(said.into_iter().map(|said| values::diagnostic(said, value)).collect())
    }

    fn validated<S: Schema>(&self, mode: Mode, json: &Json) -> Result<(Type<'_>, Value), Failure> {
        let ty = self.type_of::<S>(mode)?;
        let config = values::configured(&ty.schema.block, json).map_err(Failure::of)?;
        self.note(ty.schema.validate(&config))?;
        if ty.schema.implements.contains(&Hook::Validate) {
            let block = if mode == Mode::Data { Block::Data(ty.name.clone()) } else { Block::Managed(ty.name.clone()) };
            let validate = || Exports::<P>::validate(block, values::encode(&ty.schema.block, &config));
            self.hear(self.call(Call::reading(), validate)?, &config)?;
        }
        Ok((ty, config))
    }

    fn plan_change<R>(&self, ty: &Type, prior: Option<&Object<R>>, config: &Value) -> Result<Planned<R>, Failure> {
        let (mut object, replace) = self.plan_once(ty, prior, config)?;
        let action = lifecycle::choose_action(prior.map(|prior| &prior.value), &object.value, &replace);
        if action == Action::Replace {
            // The warnings about this configuration have been given once already.
            let warned = self.world().warnings.len();
            (object, _) = self.plan_once(ty, None, config)?;
            self.world().warnings.truncate(warned);
        }
        Ok(Planned { action, object })
    }

    /// Returns the planned object, and the changed attributes that cannot be updated in place.
    fn plan_once<R>(
        &self,
        ty: &Type,
        prior: Option<&Object<R>>,
        config: &Value,
    ) -> Result<(Object<R>, Vec<Path>), Failure> {
        let (block, before) = (&ty.schema.block, prior.map_or(&Value::NULL, |prior| &prior.value));
        let proposal = plan::propose(block, before, config);
        let proposed =
            Object::new(proposal.planned.clone(), prior.map(|prior| prior.private.clone()).unwrap_or_default());
        if !ty.schema.implements.contains(&Hook::Plan) {
            return Ok((proposed, proposal.replace));
        }

        let answer = self.call(ty.call("plan", &[config, before])?, || {
            let prior = prior.map(|prior| ty.encode(prior));
            Exports::<P>::plan(ty.name.clone(), values::encode(block, config), prior, ty.encode(&proposed))
        })?;
        self.hear(answer.diagnostics, config)?;
        let refined: Object<R> = ty.decode(&proposed.value, answer.object)?;
        let (planned, replace) =
            lifecycle::accept_refinement(block, before, config, proposal, &refined.value, answer.replace.into_iter())
                .map_err(Failure::broken)?;
        Ok((Object::new(planned, refined.private), replace))
    }

    /// Creates the object that was `planned`, or updates `prior` to it.
    fn write<R>(
        &self,
        ty: &Type,
        prior: Option<&Object<R>>,
        config: &Value,
        planned: &Object<R>,
    ) -> Result<Object<R>, Failure> {
        must_be_known(config)?;
        self.world().written.clone_from(&ty.name);
        let (name, given, wanted) = (ty.name.clone(), values::encode(&ty.schema.block, config), ty.encode(planned));
        let outcome = match prior {
            None => {
                self.call(ty.call("create", &[&planned.value, config])?, || Exports::<P>::create(name, given, wanted))
            }
            Some(prior) => {
                let call = ty.call("update", &[&planned.value, config, &prior.value])?;
                self.call(call, || Exports::<P>::update(name, given, ty.encode(prior), wanted))
            }
        }?;
        if matches!(outcome.state, State::Gone) {
            self.world().checkpoint.take_if(|(stage, _)| *stage == Stage::Intended);
        }
        self.kept(ty, &planned.value, outcome)
    }

    /// The object in an answer, which must be as `planned`.
    fn kept<S>(&self, ty: &Type, planned: &Value, outcome: Outcome) -> Result<Object<S>, Failure> {
        let object = self.found(ty, planned, outcome)?.ok_or_else(no_object)?;
        check::keeps_plan(planned, &object.value).map_err(Failure::broken).map(|()| object)
    }

    fn found<S>(&self, ty: &Type, known: &Value, outcome: Outcome) -> Result<Option<Object<S>>, Failure> {
        self.hear(outcome.diagnostics, known)?;
        match outcome.state {
            State::Present(object) => ty.decode(known, object).map(Some),
            State::Gone => Ok(None),
            State::Unknown => Err(no_object()),
        }
    }
}

fn no_object() -> Failure {
    Failure::broken("it has neither a result nor an error")
}

fn must_be_known(config: &Value) -> Result<(), Failure> {
    let refuse = |path| Failure::of(Diagnostic::error("only a plan can take an unknown value").path(path));
    check::wholly_known(config).map_err(|mismatch| refuse(mismatch.path))
}

/// One resource type or data source.
pub(super) struct Type<'a> {
    pub(super) name: String,
    schema: &'a ResourceSchema,
}

impl Type<'_> {
    /// The first of `inputs` has the `timeouts` block.
    fn call(&self, operation: &str, inputs: &[&Value]) -> Result<Call, Failure> {
        let call = if matches!(operation, "read" | "plan") { Call::reading() } else { Call::writing() };
        let timeout = self.schema.timeout(operation, inputs[0]).map_err(Failure::of)?;
        Ok(Call {
            timeout: timeout.map_or(call.timeout, |asked| asked.min(call.timeout)),
            inputs: inputs.iter().map(|input| self.schema.block.mark_sensitive(input)).collect(),
            ..call
        })
    }

    fn encode<S>(&self, object: &Object<S>) -> types::Object {
        types::Object { value: values::encode(&self.schema.block, &object.value), private: object.private.clone() }
    }

    /// An answer, tidied against what was `known` or planned.
    pub(super) fn decode<S>(&self, known: &Value, object: types::Object) -> Result<Object<S>, Failure> {
        let (block, types::Value { json, unknown }) = (&self.schema.block, object.value);
        let value = Encoded { json, unknown }.decode(block.ty(), usize::MAX).map_err(Failure::broken)?;
        Ok(Object::new(check::normalize(block, known, &value), object.private))
    }
}
