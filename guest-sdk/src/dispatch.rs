//! From the component's exports to the author's traits, and back.

use std::marker::PhantomData;

use serde_json::Value as Json;

use crate::__private::bindings::exports::bulkhead::provider::resources::{Block, Guest, Outcome, Planned, State};
use crate::attribute::entries;
use crate::describe::Keys;
use crate::names::Subject;
use crate::registry::{self, DataType, ResourceType, full_name};
use crate::wit::operation;
use crate::wit::types::{Diagnostic, Object, Value};
use crate::{
    Context, DataSource, Diagnostics, Draft, Error, Import, Plan, Provider, Refine, Resource, Result, Schema, Update,
    Upgrade, Validate, write_only,
};

/// The object after a call, or `None` if it is gone.
pub(crate) type Found = Result<Option<Object>>;

pub(crate) fn split<R: Resource>(mut fields: Keys) -> Result<(R, R::Output)> {
    Ok((R::take(&mut fields)?, R::Output::take(&mut fields)?))
}

pub(crate) fn join(config: &impl Schema, output: &impl Schema) -> Keys {
    let mut fields = Keys::new();
    config.put(&mut fields);
    output.put(&mut fields);
    fields
}

pub(crate) fn object(fields: Keys, private: Vec<u8>) -> Object {
    Object { value: Value { json: Json::from(fields).to_string(), unknown: Vec::new() }, private }
}

pub(crate) fn create<R: Resource>(cx: &Context<R::Provider>, mut planned: Keys) -> Found {
    write_only::restore::<R>(&mut planned, &cx.config);
    let mut resource: R = cx.take(&mut planned)?;
    let output = resource.create(cx)?;
    Ok(Some(cx.object(&resource, &output)))
}

pub(crate) fn read<R: Resource>(cx: &Context<R::Provider>, mut current: Keys) -> Found {
    let found = cx.take::<R>(&mut current)?.read(cx, cx.take_output(&mut current)?)?;
    Ok(found.map(|(resource, output)| cx.object(&resource, &output)))
}

pub(crate) fn update<R: Update>(cx: &Context<R::Provider>, prior: Keys, mut planned: Keys) -> Found {
    write_only::restore::<R>(&mut planned, &cx.config);
    let ((prior, output), mut resource) = (split::<R>(prior)?, cx.take::<R>(&mut planned)?);
    let output = resource.update(cx, &prior, output)?;
    Ok(Some(cx.object(&resource, &output)))
}

pub(crate) fn delete<R: Resource>(cx: &Context<R::Provider>, prior: Keys) -> Found {
    let (resource, output) = split::<R>(prior)?;
    resource.delete(cx, &output).map(|()| None)
}

pub(crate) fn import<R: Import>(cx: &Context<R::Provider>, id: &str) -> Found {
    Ok(R::import(cx, id)?.map(|(resource, output)| cx.object(&resource, &output)))
}

pub(crate) fn upgrade<R: Upgrade>(version: u64, mut stored: Keys) -> Found {
    R::upgrade(version, &mut stored)?;
    let (resource, output) = split::<R>(stored.clone())?;
    let mut upgraded = join(&resource, &output);
    keep_nulls(&stored, &mut upgraded);
    Ok(Some(object(upgraded, Vec::new())))
}

/// A `String` reads a null as empty. Where the provider has left it so, this puts the null back.
fn keep_nulls(stored: &Keys, answer: &mut Keys) {
    for (name, json) in answer {
        if *json == "" && stored.get(name).is_none_or(Json::is_null) {
            *json = Json::Null;
        }
    }
}

pub(crate) fn read_data<D: DataSource>(cx: &Context<D::Provider>, mut config: Keys) -> Found {
    let mut source: D = cx.take(&mut config)?;
    let output = source.read(cx)?;
    Ok(Some(cx.object(&source, &output)))
}

pub(crate) fn validate<S: Validate>(config: Value, problems: &mut Diagnostics) -> Result<()> {
    S::validate(&Draft::new(config)?, problems);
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

fn fields(json: &str) -> Result<Keys> {
    entries(serde_json::from_str(json)?)
}

/// Without a hook, a panic in a component is a bare trap.
fn report_panics() {
    #[cfg(target_family = "wasm")]
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|location| format!("\nat {location}")).unwrap_or_default();
        operation::panic(&format!("{}{place}", panic.payload_as_str().unwrap_or("(no message)")));
    }));
}

fn unimplemented(what: &str, type_name: &str) -> Error {
    Error::new(format!("this provider has no {what} for `{type_name}`"))
}

/// The exports of the provider `P`.
#[doc(hidden)]
pub struct Exports<P>(PhantomData<P>);

impl<P: Provider> Exports<P> {
    fn resource(name: &str) -> Result<&'static ResourceType<P>> {
        P::RESOURCES.iter().find(|ty| full_name::<P>(ty.name) == name).ok_or_else(|| unimplemented("resource", name))
    }

    fn data_source(name: &str) -> Result<&'static DataType<P>> {
        P::DATA_SOURCES
            .iter()
            .find(|ty| full_name::<P>(ty.name) == name)
            .ok_or_else(|| unimplemented("data source", name))
    }

    /// The context, unless the provider's configuration is unknown.
    fn context(subject: Option<Subject>, config: Option<&Value>, private: &[u8]) -> Result<Option<Context<P>>> {
        let provider = Draft::<P>::new(operation::provider_config())?;
        if !provider.is_known() {
            return Ok(None);
        }
        // The error's path would be taken for one into the resource.
        let provider = provider.decode().map_err(|error| Error::new(format!("in the `provider` block: {error}")))?;
        let mut cx = Context::new(provider, subject);
        if let Some(config) = config {
            (cx.config, cx.unknown) = (fields(&config.json)?, config.unknown.clone());
        }
        cx.set_private(private.to_vec());
        Ok(Some(cx))
    }

    /// What `call` makes of the context, and its warnings.
    pub(crate) fn within<T>(
        subject: Option<Subject>,
        config: Option<&Value>,
        private: &[u8],
        call: impl FnOnce(&Context<P>) -> Result<T>,
    ) -> (Result<T>, Diagnostics) {
        report_panics();
        match Self::context(subject, config, private) {
            Ok(Some(cx)) => (call(&cx), cx.warnings.take()),
            Ok(None) => (Err(Error::new("the provider's configuration is unknown")), Diagnostics::default()),
            Err(error) => (Err(error), Diagnostics::default()),
        }
    }

    /// Makes a call about the resource type with this name.
    fn run(
        type_name: &str,
        config: Option<&Value>,
        private: &[u8],
        call: impl FnOnce(&ResourceType<P>, &Context<P>) -> Found,
    ) -> Outcome {
        outcome(match Self::resource(type_name) {
            Ok(ty) => Self::within(Some(ty.subject), config, private, |cx| call(ty, cx)),
            Err(error) => (Err(error), Diagnostics::default()),
        })
    }
}

fn outcome((found, mut diagnostics): (Found, Diagnostics)) -> Outcome {
    let state = match found {
        Ok(object) => object.map_or(State::Gone, State::Present),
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
        let mut problems = Diagnostics::default();
        let hook = match &block {
            Block::Provider => Ok(P::VALIDATE),
            Block::Managed(name) => Self::resource(name).map(|ty| ty.validate),
            Block::Data(name) => Self::data_source(name).map(|ty| ty.validate),
        };
        if let Err(error) = hook.and_then(|hook| hook.map_or(Ok(()), |validate| validate(config, &mut problems))) {
            problems.error(error);
        }
        problems.0
    }

    fn plan(type_name: String, config: Value, prior: Option<Object>, proposed: Object) -> Planned {
        report_panics();
        let mut diagnostics = Diagnostics::default();
        let refined = Self::resource(&type_name).and_then(|ty| {
            let cx = Self::context(Some(ty.subject), Some(&config), &proposed.private)?;
            let refine = ty.refine.ok_or_else(|| unimplemented("plan", &type_name))?;
            let refined = refine(cx.as_ref(), prior, proposed.clone(), ty.update.is_some());
            diagnostics = cx.map(|cx| cx.warnings.take()).unwrap_or_default();
            refined
        });
        let (object, replace) = refined.unwrap_or_else(|error| {
            diagnostics.error(error);
            (proposed, Vec::new())
        });
        Planned { object, replace, diagnostics: diagnostics.0 }
    }

    fn create(type_name: String, config: Value, planned: Object) -> Outcome {
        // Only here can an error say that there is no object. Any other call has one to lose.
        let mut is_rejected = false;
        let outcome = Self::run(&type_name, Some(&config), &planned.private, |ty, cx| {
            (ty.create)(cx, fields(&planned.value.json)?).inspect_err(|error| is_rejected = error.is_rejection())
        });
        if is_rejected { Outcome { state: State::Gone, ..outcome } } else { outcome }
    }

    fn read(type_name: String, current: Object) -> Outcome {
        Self::run(&type_name, None, &current.private, |ty, cx| (ty.read)(cx, fields(&current.value.json)?))
    }

    fn update(type_name: String, config: Value, prior: Object, planned: Object) -> Outcome {
        Self::run(&type_name, Some(&config), &planned.private, |ty, cx| {
            let update = ty.update.ok_or_else(|| unimplemented("update", &type_name))?;
            update(cx, fields(&prior.value.json)?, fields(&planned.value.json)?)
        })
    }

    fn delete(type_name: String, prior: Object) -> Outcome {
        Self::run(&type_name, None, &prior.private, |ty, cx| (ty.delete)(cx, fields(&prior.value.json)?))
    }

    fn import(type_name: String, id: String) -> Outcome {
        Self::run(&type_name, None, &[], |ty, cx| {
            ty.import.ok_or_else(|| unimplemented("import", &type_name))?(cx, &id)
        })
    }

    fn upgrade(type_name: String, version: u64, json: String) -> Outcome {
        report_panics();
        let hook =
            Self::resource(&type_name).and_then(|ty| ty.upgrade.ok_or_else(|| unimplemented("upgrade", &type_name)));
        outcome((hook.and_then(|upgrade| upgrade(version, fields(&json)?)), Diagnostics::default()))
    }

    fn read_data(type_name: String, config: Value) -> Outcome {
        outcome(match Self::data_source(&type_name) {
            Ok(ty) => Self::within(Some(ty.subject), Some(&config), &[], |cx| (ty.read)(cx, cx.config.clone())),
            Err(error) => (Err(error), Diagnostics::default()),
        })
    }
}
