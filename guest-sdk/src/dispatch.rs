//! Connects the component's exports to the traits that a provider's author implements.
//!
//! [`Exports`] receives each call from the host, and looks up the type in the provider's tables (see `registry`).
//! The table leads to one of the generic functions here, which decodes the JSON, calls the author's method, and
//! encodes the result.

use std::marker::PhantomData;

use serde_json::Value as Json;

use crate::__private::bindings::exports::bulkhead::provider::resources::{Block, Guest, Outcome, Planned, State};
use crate::attribute::expect_object;
use crate::describe::JsonObject;
use crate::names::TypeAttributes;
use crate::registry::{self, DataType, ResourceType, full_name};
use crate::wit::operation;
use crate::wit::types::{Diagnostic, Object, Value};
use crate::{
    Context, DataSource, Diagnostics, Draft, Error, Import, Plan, Provider, Refine, Resource, Result, Schema, Update,
    Upgrade, Validate, write_only,
};

/// The result of a call about one object: the object afterwards, or `None` if it is gone.
pub(crate) type ObjectResult = Result<Option<Object>>;

/// Decodes an object's attributes into the resource's struct and its `Output`.
pub(crate) fn split<R: Resource>(mut fields: JsonObject) -> Result<(R, R::Output)> {
    let resource = R::take(&mut fields)?;
    let output = R::Output::take(&mut fields)?;
    Ok((resource, output))
}

/// Encodes a struct and its `Output` as the attributes of one object.
pub(crate) fn join(config: &impl Schema, output: &impl Schema) -> JsonObject {
    let mut fields = JsonObject::new();
    config.put(&mut fields);
    output.put(&mut fields);
    fields
}

/// Wraps an object's attributes, all of which are known, in the type that the host receives.
pub(crate) fn to_host_object(fields: JsonObject, private: Vec<u8>) -> Object {
    Object { value: Value { json: Json::from(fields).to_string(), unknown: Vec::new() }, private }
}

pub(crate) fn create<R: Resource>(cx: &Context<R::Provider>, mut planned: JsonObject) -> ObjectResult {
    write_only::restore::<R>(&mut planned, &cx.config);
    let mut resource: R = cx.decode(&mut planned)?;
    let output = resource.create(cx)?;
    Ok(Some(cx.encode(&resource, &output)))
}

pub(crate) fn read<R: Resource>(cx: &Context<R::Provider>, mut current: JsonObject) -> ObjectResult {
    let resource: R = cx.decode(&mut current)?;
    let output = cx.decode_output(&mut current)?;
    let found = resource.read(cx, output)?;
    Ok(found.map(|(resource, output)| cx.encode(&resource, &output)))
}

pub(crate) fn update<R: Update>(cx: &Context<R::Provider>, prior: JsonObject, mut planned: JsonObject) -> ObjectResult {
    write_only::restore::<R>(&mut planned, &cx.config);
    let (prior, prior_output) = split::<R>(prior)?;
    let mut resource: R = cx.decode(&mut planned)?;
    let output = resource.update(cx, &prior, prior_output)?;
    Ok(Some(cx.encode(&resource, &output)))
}

pub(crate) fn delete<R: Resource>(cx: &Context<R::Provider>, prior: JsonObject) -> ObjectResult {
    let (resource, output) = split::<R>(prior)?;
    resource.delete(cx, &output)?;
    Ok(None)
}

pub(crate) fn import<R: Import>(cx: &Context<R::Provider>, id: &str) -> ObjectResult {
    let found = R::import(cx, id)?;
    Ok(found.map(|(resource, output)| cx.encode(&resource, &output)))
}

pub(crate) fn upgrade<R: Upgrade>(version: u64, mut stored: JsonObject) -> ObjectResult {
    R::upgrade(version, &mut stored)?;
    let (resource, output) = split::<R>(stored.clone())?;
    let mut upgraded = join(&resource, &output);
    keep_nulls(&stored, &mut upgraded);
    Ok(Some(to_host_object(upgraded, Vec::new())))
}

/// Restores the nulls that a `String` field decoded as empty, where the provider has left the field empty.
fn keep_nulls(stored: &JsonObject, upgraded: &mut JsonObject) {
    for (name, json) in upgraded {
        if *json == "" && stored.get(name).is_none_or(Json::is_null) {
            *json = Json::Null;
        }
    }
}

pub(crate) fn read_data<D: DataSource>(cx: &Context<D::Provider>, mut config: JsonObject) -> ObjectResult {
    let mut source: D = cx.decode(&mut config)?;
    let output = source.read(cx)?;
    Ok(Some(cx.encode(&source, &output)))
}

pub(crate) fn validate<S: Validate>(config: Value, diagnostics: &mut Diagnostics) -> Result<()> {
    S::validate(&Draft::new(config)?, diagnostics);
    Ok(())
}

pub(crate) fn refine<R: Refine>(
    cx: Option<&Context<R::Provider>>,
    prior: Option<Object>,
    proposed: Object,
    can_update: bool,
) -> Result<(Object, Vec<String>)> {
    let mut plan = Plan::<R>::new(prior, proposed, can_update)?;
    R::refine(&mut plan, cx)?;
    Ok(plan.finish())
}

fn parse_fields(json: &str) -> Result<JsonObject> {
    expect_object(serde_json::from_str(json)?)
}

/// Installs a panic hook that sends the message to the host. Without it, a panic is a trap with no explanation.
fn report_panics() {
    #[cfg(target_family = "wasm")]
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|location| format!("\nat {location}")).unwrap_or_default();
        operation::panic(&format!("{}{place}", panic.payload_as_str().unwrap_or("(no message)")));
    }));
}

fn not_implemented(what: &str, type_name: &str) -> Error {
    Error::new(format!("this provider has no {what} for `{type_name}`"))
}

/// The exports of the provider `P`.
#[doc(hidden)]
pub struct Exports<P>(PhantomData<P>);

impl<P: Provider> Exports<P> {
    fn find_resource(name: &str) -> Result<&'static ResourceType<P>> {
        P::RESOURCES.iter().find(|ty| full_name::<P>(ty.name) == name).ok_or_else(|| not_implemented("resource", name))
    }

    fn find_data_source(name: &str) -> Result<&'static DataType<P>> {
        P::DATA_SOURCES
            .iter()
            .find(|ty| full_name::<P>(ty.name) == name)
            .ok_or_else(|| not_implemented("data source", name))
    }

    /// Builds the context for a call, or returns `None` if the provider's configuration has unknown values.
    fn context(
        attributes: Option<TypeAttributes>,
        config: Option<&Value>,
        private: &[u8],
    ) -> Result<Option<Context<P>>> {
        let provider = Draft::<P>::new(operation::provider_config())?;
        if !provider.is_known() {
            return Ok(None);
        }
        // A new error is made to drop the path, which the host would take for a path into the resource.
        let provider = provider.decode().map_err(|error| Error::new(format!("in the `provider` block: {error}")))?;
        let mut cx = Context::new(provider, attributes);
        if let Some(config) = config {
            cx.config = parse_fields(&config.json)?;
            cx.unknown = config.unknown.clone();
        }
        cx.set_private(private.to_vec());
        Ok(Some(cx))
    }

    /// Runs `call` with a new context, and returns its result and the warnings that it gave.
    pub(crate) fn with_context<T>(
        attributes: Option<TypeAttributes>,
        config: Option<&Value>,
        private: &[u8],
        call: impl FnOnce(&Context<P>) -> Result<T>,
    ) -> (Result<T>, Diagnostics) {
        report_panics();
        match Self::context(attributes, config, private) {
            Ok(Some(cx)) => {
                let result = call(&cx);
                (result, cx.warnings.take())
            }
            Ok(None) => (Err(Error::new("the provider's configuration is unknown")), Diagnostics::default()),
            Err(error) => (Err(error), Diagnostics::default()),
        }
    }

    /// Runs the block's `Validate` implementation, if it has one.
    fn validate_block(block: &Block, config: Value, diagnostics: &mut Diagnostics) -> Result<()> {
        let validate = match block {
            Block::Provider => P::VALIDATE,
            Block::Managed(name) => Self::find_resource(name)?.validate,
            Block::Data(name) => Self::find_data_source(name)?.validate,
        };
        match validate {
            Some(validate) => validate(config, diagnostics),
            None => Ok(()),
        }
    }

    /// Runs the resource type's `Refine` implementation, and stores the warnings that it gave in `warnings`.
    ///
    /// Returns the planned object, and pointers to the attributes whose change forces a replacement.
    fn refine_plan(
        type_name: &str,
        config: &Value,
        prior: Option<Object>,
        proposed: &Object,
        warnings: &mut Diagnostics,
    ) -> Result<(Object, Vec<String>)> {
        let ty = Self::find_resource(type_name)?;
        let cx = Self::context(Some(ty.attributes), Some(config), &proposed.private)?;
        let refine = ty.refine.ok_or_else(|| not_implemented("plan", type_name))?;
        let can_update = ty.update.is_some();
        let refined = refine(cx.as_ref(), prior, proposed.clone(), can_update);
        if let Some(cx) = cx {
            *warnings = cx.warnings.take();
        }
        refined
    }

    /// Runs the resource type's `Upgrade` implementation on stored attributes.
    fn upgrade_object(type_name: &str, version: u64, json: &str) -> ObjectResult {
        let ty = Self::find_resource(type_name)?;
        let upgrade = ty.upgrade.ok_or_else(|| not_implemented("upgrade", type_name))?;
        upgrade(version, parse_fields(json)?)
    }

    /// Runs `call` with the resource type that has this name and a new context, and reports the result.
    fn call_resource(
        type_name: &str,
        config: Option<&Value>,
        private: &[u8],
        call: impl FnOnce(&ResourceType<P>, &Context<P>) -> ObjectResult,
    ) -> Outcome {
        let (result, warnings) = match Self::find_resource(type_name) {
            Ok(ty) => Self::with_context(Some(ty.attributes), config, private, |cx| call(ty, cx)),
            Err(error) => (Err(error), Diagnostics::default()),
        };
        to_outcome(result, warnings)
    }
}

/// Converts a call's result and warnings to the type that the host receives.
fn to_outcome(result: ObjectResult, mut diagnostics: Diagnostics) -> Outcome {
    let state = match result {
        Ok(Some(object)) => State::Present(object),
        Ok(None) => State::Gone,
        Err(error) => {
            diagnostics.error(error);
            State::Unknown
        }
    };
    Outcome { state, diagnostics: diagnostics.0 }
}

impl<P: Provider> Guest for Exports<P> {
    fn describe() -> String {
        report_panics();
        registry::describe::<P>().to_string()
    }

    fn validate(block: Block, config: Value) -> Vec<Diagnostic> {
        report_panics();
        let mut diagnostics = Diagnostics::default();
        if let Err(error) = Self::validate_block(&block, config, &mut diagnostics) {
            diagnostics.error(error);
        }
        diagnostics.0
    }

    fn plan(type_name: String, config: Value, prior: Option<Object>, proposed: Object) -> Planned {
        report_panics();
        let mut diagnostics = Diagnostics::default();
        let (object, replace) = match Self::refine_plan(&type_name, &config, prior, &proposed, &mut diagnostics) {
            Ok(refined) => refined,
            Err(error) => {
                diagnostics.error(error);
                (proposed, Vec::new())
            }
        };
        Planned { object, replace, diagnostics: diagnostics.0 }
    }

    fn create(type_name: String, config: Value, planned: Object) -> Outcome {
        // Only a create's error can mean that there is no object. In any other call, the host would then
        // forget an object that exists.
        let mut is_rejected = false;
        let mut outcome = Self::call_resource(&type_name, Some(&config), &planned.private, |ty, cx| {
            let result = (ty.create)(cx, parse_fields(&planned.value.json)?);
            is_rejected = result.as_ref().is_err_and(Error::is_rejection);
            result
        });
        if is_rejected {
            outcome.state = State::Gone;
        }
        outcome
    }

    fn read(type_name: String, current: Object) -> Outcome {
        Self::call_resource(&type_name, None, &current.private, |ty, cx| {
            (ty.read)(cx, parse_fields(&current.value.json)?)
        })
    }

    fn update(type_name: String, config: Value, prior: Object, planned: Object) -> Outcome {
        Self::call_resource(&type_name, Some(&config), &planned.private, |ty, cx| {
            let update = ty.update.ok_or_else(|| not_implemented("update", &type_name))?;
            update(cx, parse_fields(&prior.value.json)?, parse_fields(&planned.value.json)?)
        })
    }

    fn delete(type_name: String, prior: Object) -> Outcome {
        Self::call_resource(&type_name, None, &prior.private, |ty, cx| {
            (ty.delete)(cx, parse_fields(&prior.value.json)?)
        })
    }

    fn import(type_name: String, id: String) -> Outcome {
        Self::call_resource(&type_name, None, &[], |ty, cx| {
            let import = ty.import.ok_or_else(|| not_implemented("import", &type_name))?;
            import(cx, &id)
        })
    }

    fn upgrade(type_name: String, version: u64, json: String) -> Outcome {
        report_panics();
        let result = Self::upgrade_object(&type_name, version, &json);
        to_outcome(result, Diagnostics::default())
    }

    fn read_data(type_name: String, config: Value) -> Outcome {
        let (result, warnings) = match Self::find_data_source(&type_name) {
            Ok(ty) => {
                Self::with_context(Some(ty.attributes), Some(&config), &[], |cx| (ty.read)(cx, cx.config.clone()))
            }
            Err(error) => (Err(error), Diagnostics::default()),
        };
        to_outcome(result, warnings)
    }
}
