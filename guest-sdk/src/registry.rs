//! The tables of a provider's resource types and data sources, which `#[derive(Provider)]` fills in.
//!
//! Each entry holds function pointers, so that `dispatch` can call a type that it knows only by name. The provider's
//! whole schema is built from the same tables.

use std::marker::PhantomData;

use serde_json::{Value as Json, json};

use crate::describe::{JsonObject, attributes, block_with_output, for_each_attribute};
use crate::dispatch::{self, ObjectResult};
use crate::names::{TypeAttributes, find_duplicate};
use crate::wit::types::{Object, Value};
use crate::{Context, DataSource, Diagnostics, Import, Refine, Resource, Result, Schema, Update, Upgrade, Validate};

/// The struct that holds a `provider` block. [Derive it](macro@crate::Provider): there is no other
/// way to implement it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a struct that derives `Provider`")]
pub trait Provider: Schema + 'static {
    /// The version of the provider's crate.
    #[doc(hidden)]
    const VERSION: &'static str;
    /// The rules that the provider suggests for the policy's `allow.http_read`.
    #[doc(hidden)]
    const HTTP_READ: &'static [&'static str];
    /// The function that validates the `provider` block, if the provider implements `Validate`.
    #[doc(hidden)]
    const VALIDATE: Option<ValidateFn>;
    #[doc(hidden)]
    const RESOURCES: &'static [ResourceType<Self>];
    #[doc(hidden)]
    const DATA_SOURCES: &'static [DataType<Self>];
}

/// The signature of `dispatch::validate`. The aliases below match their functions in `dispatch` in the same way.
#[doc(hidden)]
pub type ValidateFn = fn(Value, &mut Diagnostics) -> Result<()>;
type UpdateFn<P> = fn(&Context<P>, JsonObject, JsonObject) -> ObjectResult;
type ImportFn<P> = fn(&Context<P>, &str) -> ObjectResult;
type RefineFn<P> = fn(Option<&Context<P>>, Option<Object>, Object, bool) -> Result<(Object, Vec<String>)>;
type UpgradeFn = fn(u64, JsonObject) -> ObjectResult;

/// One resource type of the provider `P`. Each optional function is `None` unless the type implements its trait.
#[doc(hidden)]
pub struct ResourceType<P> {
    pub(crate) name: &'static str,
    pub(crate) attributes: TypeAttributes,
    /// An error in the type's definition, which the derive turns into a compile error.
    pub definition_error: Option<&'static str>,
    /// Builds the type's options, such as `timeouts`, and its block.
    schema: fn() -> (JsonObject, JsonObject),
    pub(crate) create: fn(&Context<P>, JsonObject) -> ObjectResult,
    pub(crate) read: fn(&Context<P>, JsonObject) -> ObjectResult,
    pub(crate) delete: fn(&Context<P>, JsonObject) -> ObjectResult,
    pub(crate) update: Option<UpdateFn<P>>,
    pub(crate) import: Option<ImportFn<P>>,
    pub(crate) validate: Option<ValidateFn>,
    pub(crate) refine: Option<RefineFn<P>>,
    pub(crate) upgrade: Option<UpgradeFn>,
}

/// One data source of the provider `P`.
#[doc(hidden)]
pub struct DataType<P> {
    pub(crate) name: &'static str,
    pub(crate) attributes: TypeAttributes,
    /// An error in the type's definition, which the derive turns into a compile error.
    pub definition_error: Option<&'static str>,
    /// Builds the type's options, such as `timeouts`, and its block.
    schema: fn() -> (JsonObject, JsonObject),
    pub(crate) read: fn(&Context<P>, JsonObject) -> ObjectResult,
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
        let definition_error = if R::STATE_VERSION > 0 && upgrade.is_none() {
            Some("a `version` above 0 needs an `impl Upgrade`, or state of an earlier version could not be read")
        } else {
            find_definition_error::<R, R::Output>()
        };
        Self {
            name: R::TYPE_NAME,
            attributes: TypeAttributes::of::<R, R::Output>(),
            definition_error,
            schema: || (R::options(), block_with_output::<R, R::Output>()),
            create: dispatch::create::<R>,
            read: dispatch::read::<R>,
            delete: dispatch::delete::<R>,
            update,
            import,
            validate,
            refine,
            upgrade,
        }
    }

    fn describe(&self) -> (String, Json) {
        let (options, mut block) = (self.schema)();
        if self.update.is_none() {
            // Without `Update`, a change to anything that the user can set replaces the object.
            for_each_attribute(&mut block, |attribute| {
                let is_configurable = attribute["presence"] != "computed";
                attribute["replace"] = is_configurable.into();
            });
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
        Self {
            name: D::TYPE_NAME,
            attributes: TypeAttributes::of::<D, D::Output>(),
            definition_error: find_definition_error::<D, D::Output>(),
            schema: || (D::options(), block_with_output::<D, D::Output>()),
            read: dispatch::read_data::<D>,
            validate,
        }
    }

    fn describe(&self) -> (String, Json) {
        let (options, block) = (self.schema)();
        describe_type::<P>(self.name, options, block, &[("validate", self.validate.is_some())])
    }
}

/// Returns the first error that comes from using these structs as a type's configuration and its `Output`.
const fn find_definition_error<Config: Schema, Output: Schema>() -> Option<&'static str> {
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
    find_duplicate(Config::NAMES, Output::NAMES)
}

/// Returns the full name and the schema of a resource type or data source.
fn describe_type<P: Provider>(
    name: &str,
    mut options: JsonObject,
    block: JsonObject,
    hooks: &[(&str, bool)],
) -> (String, Json) {
    options.insert("block".into(), block.into());
    options.insert("implements".into(), implemented(hooks));
    (full_name::<P>(name), options.into())
}

/// Lists the optional exports, among `hooks`, that the host should call for a type.
fn implemented(hooks: &[(&str, bool)]) -> Json {
    hooks.iter().filter(|(_, present)| *present).map(|(hook, _)| *hook).collect()
}

/// Returns a type's name in configuration. A `name` that starts with `_` is appended to the provider's name.
pub(crate) fn full_name<P: Provider>(name: &str) -> String {
    let provider = if name.starts_with('_') { P::TYPE_NAME.trim_start_matches('_') } else { "" };
    format!("{provider}{name}")
}

/// Builds the provider's whole schema, which the `describe` export returns.
pub(crate) fn describe<P: Provider>() -> Json {
    let provider = P::block();
    let resources: Json = P::RESOURCES.iter().map(ResourceType::describe).collect();
    let mut schema = json!({ "format": lowest_format(&provider, &resources),
        "name": P::TYPE_NAME.trim_start_matches('_'),
        "version": P::VERSION,
        "provider": provider,
        "implements": implemented(&[("validate", P::VALIDATE.is_some())]),
        "resources": resources,
        "data_sources": P::DATA_SOURCES.iter().map(DataType::describe).collect::<Json>(),
    });
    if !P::HTTP_READ.is_empty() {
        schema["format"] = 3.into();
        schema["http_read"] = P::HTTP_READ.into();
    }
    schema
}

/// Returns the oldest schema format that has every key of the provider's types, so that older hosts can load it.
fn lowest_format(provider: &JsonObject, resources: &Json) -> u64 {
    let mut types = resources.as_object().into_iter().flat_map(JsonObject::values);
    let uses_format_2_key = types.any(|ty| ty.get("key").is_some() || ty.get("disposable").is_some());
    if uses_format_2_key || has_location(provider) { 2 } else { 1 }
}

/// Returns whether any attribute of `block`, at any depth, is marked `location`.
fn has_location(block: &JsonObject) -> bool {
    attributes(block).any(|(_, attribute)| {
        attribute["location"] == true || attribute["nested"]["block"].as_object().is_some_and(has_location)
    })
}

/// Detects which optional traits `T` implements, so that its author need not list them as well.
///
/// Rust prefers an inherent constant to a trait's. So `Probe::<T, P>::IMPORT` is the function below if `T`
/// meets its bound, and otherwise the `None` in [`Absent`].
#[doc(hidden)]
pub struct Probe<T, P>(PhantomData<(T, P)>);

/// The constants that a [`Probe`] falls back on for the traits that its type does not implement.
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
