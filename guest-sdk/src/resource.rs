//! The traits that a provider's author implements.

use serde_json::{Map, Value as Json};

use crate::{Context, Diagnostics, Draft, Plan, Provider, Result, Schema};

/// A resource type. `Self` holds the attributes that the user configures.
///
/// The type is named after the provider and the struct, as `acme_queue`, unless
/// `#[schema(name = …)]` says otherwise. [The crate's documentation](crate) has a complete example.
#[diagnostic::on_unimplemented(message = "`{Self}` has no `impl Resource`")]
pub trait Resource: Schema {
    /// The provider whose configuration the calls get.
    type Provider: Provider;
    /// The attributes that only the provider sets, or `()`.
    type Output: Schema;

    /// Creates the object. Fields marked `computed` that the user left out are `None`: fill them in.
    ///
    /// If this takes more than one step, call [`Context::checkpoint`] between them, so that an
    /// interrupt or a failure leaves the object recorded in the state.
    fn create(&mut self, cx: &Context<Self::Provider>) -> Result<Self::Output>;

    /// Reads the object as it is now, given how it was last seen. Return `None` only if the server
    /// says that it is gone. In any doubt return an error, or the next apply will create a second object.
    fn read(self, cx: &Context<Self::Provider>, output: Self::Output) -> Result<Option<(Self, Self::Output)>>;

    /// Deletes the object. Return `Ok` if it is already gone.
    fn delete(&self, cx: &Context<Self::Provider>, output: &Self::Output) -> Result<()>;
}

/// Lets a resource change in place. Without this, every change replaces it.
pub trait Update: Resource {
    /// Changes the object from `prior` to `self`, and returns its new output. As in `create`, fill
    /// in the `computed` fields that are `None`. Those that are also `stable` have their prior value.
    fn update(&mut self, cx: &Context<Self::Provider>, prior: &Self, output: Self::Output) -> Result<Self::Output>;
}

/// Lets `import` take over an existing object.
pub trait Import: Resource {
    /// Reads the object with the id that the user gave, or returns `None` if there is none.
    fn import(cx: &Context<Self::Provider>, id: &str) -> Result<Option<(Self, Self::Output)>>;
}

/// Checks the configuration of a resource, data source or provider beyond what `#[schema(…)]` can.
///
/// Prefer the schema's rules where they suffice: the host applies those without a call.
///
/// ```
/// # use bulkhead_sdk::prelude::*;
/// #[derive(Schema)]
/// struct Pool {
///     least: u32,
///     most: u32,
/// }
///
/// impl Validate for Pool {
///     fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
///         if config.get(Self::LEAST).zip(config.get(Self::MOST)).is_some_and(|(least, most)| least > most) {
///             problems.error(Self::MOST.error("`most` cannot be below `least`"));
///         }
///     }
/// }
/// ```
pub trait Validate: Schema {
    /// Reports what is wrong with `config`. What is unknown now is checked again at apply.
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics);
}

/// Refines the plan that the host makes from the schema.
///
/// ```
/// # use bulkhead_sdk::prelude::*;
/// # #[derive(Provider)]
/// # #[provider(resources(Disk))]
/// # struct Acme {}
/// # impl Resource for Disk {
/// #     type Provider = Acme;
/// #     type Output = ();
/// #     fn create(&mut self, _: &Context<Acme>) -> Result<()> { Ok(()) }
/// #     fn read(self, _: &Context<Acme>, (): ()) -> Result<Option<(Self, ())>> { Ok(None) }
/// #     fn delete(&self, _: &Context<Acme>, (): &()) -> Result<()> { Ok(()) }
/// # }
/// #[derive(Schema)]
/// struct Disk {
///     gigabytes: u32,
/// }
///
/// impl Refine for Disk {
///     /// A disk grows in place, but cannot shrink.
///     fn refine(plan: &mut Plan<Self>, _: Option<&Context<Acme>>) -> Result<()> {
///         let Some((prior, _)) = plan.prior() else { return Ok(()) };
///         if plan.get(Self::GIGABYTES).is_none_or(|gigabytes| gigabytes < prior.gigabytes) {
///             plan.replace(Self::GIGABYTES);
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait Refine: Resource {
    /// Changes `plan`. `cx` is `None` while the provider's own configuration is unknown.
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Self::Provider>>) -> Result<()>;
}

/// Reads state that was written under an earlier `#[schema(version = …)]`.
///
/// ```
/// # use bulkhead_sdk::prelude::*;
/// # #[derive(Provider)]
/// # #[provider(resources(Disk))]
/// # struct Acme {}
/// # impl Resource for Disk {
/// #     type Provider = Acme;
/// #     type Output = ();
/// #     fn create(&mut self, _: &Context<Acme>) -> Result<()> { Ok(()) }
/// #     fn read(self, _: &Context<Acme>, (): ()) -> Result<Option<(Self, ())>> { Ok(None) }
/// #     fn delete(&self, _: &Context<Acme>, (): &()) -> Result<()> { Ok(()) }
/// # }
/// use bulkhead_sdk::serde_json::{Map, Value};
///
/// #[derive(Schema)]
/// #[schema(version = 1)]
/// struct Disk {
///     gigabytes: u32,
/// }
///
/// impl Upgrade for Disk {
///     fn upgrade(_version: u64, attributes: &mut Map<String, Value>) -> Result<()> {
///         let size = attributes.remove("size").unwrap_or_default();
///         attributes.insert("gigabytes".into(), size);
///         Ok(())
///     }
/// }
/// ```
pub trait Upgrade: Resource {
    /// Rewrites the `attributes` that were stored under `version`, so that they fit the current struct.
    fn upgrade(version: u64, attributes: &mut Map<String, Json>) -> Result<()>;
}

/// A data source. `Self` holds the attributes that the user configures.
///
/// ```
/// # use bulkhead_sdk::prelude::*;
/// #[derive(Provider)]
/// #[provider(data_sources(Region))]
/// struct Acme {
///     endpoint: String,
/// }
///
/// #[derive(Schema)]
/// struct Region {
///     name: String,
/// }
///
/// #[derive(Schema, serde::Deserialize)]
/// struct Zones {
///     zones: Vec<String>,
/// }
///
/// impl DataSource for Region {
///     type Provider = Acme;
///     type Output = Zones;
///
///     fn read(&mut self, cx: &Context<Acme>) -> Result<Zones> {
///         cx.http(&cx.endpoint).get(["regions", &self.name]).send()?.success()?.json()
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` has no `impl DataSource`")]
pub trait DataSource: Schema {
    /// The provider whose configuration the call gets.
    type Provider: Provider;
    /// The attributes that only the provider sets.
    type Output: Schema;

    /// Reads the data source. Fields marked `computed` that the user left out are `None`: fill them in.
    fn read(&mut self, cx: &Context<Self::Provider>) -> Result<Self::Output>;
}
