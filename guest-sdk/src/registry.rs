//! A provider's types as tables of functions, which `#[derive(Provider)]` fills in.

use std::marker::PhantomData;

use serde_json::{Value as Json, json};

use crate::describe::{Keys, attributes, each_attribute, with_output};
use crate::dispatch::{self, Found};
use crate::names::{Subject, clash};
use crate::wit::types::{Object, Value};
use crate::{Context, DataSource, Diagnostics, Import, Refine, Resource, Result, Schema, Update, Upgrade, Validate};

/// The struct that holds a `provider` block. [Derive it](macro@crate::Provider): there is no other
/// way to implement it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a struct that derives `Provider`")]
pub trait Provider: Schema + 'static {
    #[doc(hidden)]
    const VERSION: &'static str;
    #[doc(hidden)]
    const VALIDATE: Option<ValidateFn>;
    #[doc(hidden)]
    const RESOURCES: &'static [ResourceType<Self>];
    #[doc(hidden)]
    const DATA_SOURCES: &'static [DataType<Self>];
}

#[doc(hidden)]
pub type ValidateFn = fn(Value, &mut Diagnostics) -> Result<()>;
type UpdateFn<P> = fn(&Context<P>, Keys, Keys) -> Found;
type ImportFn<P> = fn(&Context<P>, &str) -> Found;
type RefineFn<P> = fn(Option<&Context<P>>, Option<Object>, Object, bool) -> Result<(Object, Vec<String>)>;
type UpgradeFn = fn(u64, Keys) -> Found;

#[doc(hidden)]
pub struct ResourceType<P> {
    pub(crate) name: &'static str,
    pub(crate) subject: Subject,
    pub mistake: Option<&'static str>,
    schema: fn() -> (Keys, Keys),
    pub(crate) create: fn(&Context<P>, Keys) -> Found,
    pub(crate) read: fn(&Context<P>, Keys) -> Found,
    pub(crate) delete: fn(&Context<P>, Keys) -> Found,
    pub(crate) update: Option<UpdateFn<P>>,
    pub(crate) import: Option<ImportFn<P>>,
    pub(crate) validate: Option<ValidateFn>,
    pub(crate) refine: Option<RefineFn<P>>,
    pub(crate) upgrade: Option<UpgradeFn>,
}

#[doc(hidden)]
pub struct DataType<P> {
    pub(crate) name: &'static str,
    pub(crate) subject: Subject,
    pub mistake: Option<&'static str>,
    schema: fn() -> (Keys, Keys),
    pub(crate) read: fn(&Context<P>, Keys) -> Found,
    pub(crate) validate: Option<ValidateFn>,
}

impl<P: Provider> ResourceType<P> {
    pub const fn new<R: Resource<Provider = P>>(
        update: Option<UpdateFn<P>>,
        import: Option<ImportFn<P>>,
        validate: Option<ValidateFn>,
        refine: Option<RefineFn<P>>,
        upgrade: Option<UpgradeFn>,
    ) -> Self {
        let (create, read, delete) = (dispatch::create::<R>, dispatch::read::<R>, dispatch::delete::<R>);
        let schema = || (R::options(), with_output::<R, R::Output>());
        let (name, subject) = (R::TYPE_NAME, Subject::of::<R, R::Output>());
        let mistake = if R::STATE_VERSION > 0 && upgrade.is_none() {
            Some("a `version` above 0 needs an `impl Upgrade`, or state of an earlier version could not be read")
        } else {
            mistake::<R, R::Output>()
        };
        Self { name, subject, mistake, schema, create, read, delete, update, import, validate, refine, upgrade }
    }

    fn describe(&self) -> (String, Json) {
        let (options, mut block) = (self.schema)();
        if self.update.is_none() {
            each_attribute(&mut block, |attribute| attribute["replace"] = (attribute["presence"] != "computed").into());
        }
        let hooks = [
            ("validate", self.validate.is_some()),
            ("plan", self.refine.is_some()),
            ("import", self.import.is_some()),
            ("upgrade", self.upgrade.is_some()),
        ];
        describe_type::<P>(self.name, options, block, &hooks)
    }
}

impl<P: Provider> DataType<P> {
    pub const fn new<D: DataSource<Provider = P>>(validate: Option<ValidateFn>) -> Self {
        let schema = || (D::options(), with_output::<D, D::Output>());
        let (name, subject, mistake) = (D::TYPE_NAME, Subject::of::<D, D::Output>(), mistake::<D, D::Output>());
        Self { name, subject, mistake, schema, read: dispatch::read_data::<D>, validate }
    }

    fn describe(&self) -> (String, Json) {
        let (options, block) = (self.schema)();
        describe_type::<P>(self.name, options, block, &[("validate", self.validate.is_some())])
    }
}

/// What is wrong with a type's two structs together. The derive makes it a compile error.
const fn mistake<Config: Schema, Output: Schema>() -> Option<&'static str> {
    if Config::IS_FOR_PROVIDER || Output::IS_FOR_PROVIDER {
        return Some(
            "only the provider can have a `Secret`, `env` or `location`; here, mark a String `sensitive` or `write_only`",
        );
    }
    if Config::MISTAKE_IN_CONFIG.is_some() {
        return Config::MISTAKE_IN_CONFIG;
    }
    if Output::MISTAKE_IN_OUTPUT.is_some() {
        return Output::MISTAKE_IN_OUTPUT;
    }
    clash(Config::NAMES, Output::NAMES)
}

fn describe_type<P: Provider>(name: &str, mut options: Keys, block: Keys, hooks: &[(&str, bool)]) -> (String, Json) {
    options.extend([("block".into(), block.into()), ("implements".into(), implemented(hooks))]);
    (full_name::<P>(name), options.into())
}

fn implemented(hooks: &[(&str, bool)]) -> Json {
    hooks.iter().filter(|(_, present)| *present).map(|(hook, _)| *hook).collect()
}

/// A name that starts with `_` follows the provider's own.
pub(crate) fn full_name<P: Provider>(name: &str) -> String {
    let provider = if name.starts_with('_') { P::TYPE_NAME.trim_start_matches('_') } else { "" };
    format!("{provider}{name}")
}

pub(crate) fn describe<P: Provider>() -> Json {
    let provider = P::block();
    let resources: Json = P::RESOURCES.iter().map(ResourceType::describe).collect();
    json!({
        "format": lowest_format(&provider, &resources),
        "name": P::TYPE_NAME.trim_start_matches('_'),
        "version": P::VERSION,
        "provider": provider,
        "implements": implemented(&[("validate", P::VALIDATE.is_some())]),
        "resources": resources,
        "data_sources": P::DATA_SOURCES.iter().map(DataType::describe).collect::<Json>(),
    })
}

/// The oldest schema format that has every key which the provider uses.
fn lowest_format(provider: &Keys, resources: &Json) -> u64 {
    let mut types = resources.as_object().into_iter().flat_map(Keys::values);
    let has_new_key = types.any(|ty| ty.get("key").is_some() || ty.get("disposable").is_some());
    if has_new_key || has_location(provider) { 2 } else { 1 }
}

fn has_location(block: &Keys) -> bool {
    attributes(block).any(|(_, attribute)| {
        attribute["location"] == true || attribute["nested"]["block"].as_object().is_some_and(has_location)
    })
}

/// Finds out which optional traits `T` implements, so that its author need not say so twice.
///
/// An inherent constant wins over a trait's. So `Probe::<T>::IMPORT` is the function below if `T`
/// meets its bound, and otherwise the `None` in [`Absent`].
#[doc(hidden)]
pub struct Probe<T, P>(PhantomData<(T, P)>);

#[doc(hidden)]
pub trait Absent<P> {
    const UPDATE: Option<UpdateFn<P>> = None;
    const IMPORT: Option<ImportFn<P>> = None;
    const VALIDATE: Option<ValidateFn> = None;
    const REFINE: Option<RefineFn<P>> = None;
    const UPGRADE: Option<UpgradeFn> = None;
}

impl<T, P> Absent<P> for Probe<T, P> {}

impl<R: Update<Provider = P>, P> Probe<R, P> {
    pub const UPDATE: Option<UpdateFn<P>> = Some(dispatch::update::<R>);
}

impl<R: Import<Provider = P>, P> Probe<R, P> {
    pub const IMPORT: Option<ImportFn<P>> = Some(dispatch::import::<R>);
}

impl<S: Validate, P> Probe<S, P> {
    pub const VALIDATE: Option<ValidateFn> = Some(dispatch::validate::<S>);
}

impl<R: Refine<Provider = P>, P> Probe<R, P> {
    pub const REFINE: Option<RefineFn<P>> = Some(dispatch::refine::<R>);
}

impl<R: Upgrade, P> Probe<R, P> {
    pub const UPGRADE: Option<UpgradeFn> = Some(dispatch::upgrade::<R>);
}
