//! Write a Bulkhead provider in Rust.
//!
//! A provider is a struct for its `provider` block and a struct for each resource. Every attribute
//! is declared once, as a field. The *host*, which is Bulkhead itself, plans from those declarations,
//! so a provider's code meets unknown values only if it implements [`Validate`] or [`Refine`].
//!
//! ```
//! use bulkhead_sdk::prelude::*;
//! use serde::{Deserialize, Serialize};
//!
//! /// Acme's queue service.
//! #[derive(Provider)]
//! #[provider(resources(Queue))]
//! struct Acme {
//!     /// Where the API lives.
//!     endpoint: String,
//!     /// An API token. The host attaches it; this code cannot read it.
//!     #[schema(env = "ACME_TOKEN")]
//!     token: Secret,
//! }
//!
//! /// A message queue.
//! #[derive(Schema, Serialize, Deserialize)]
//! struct Queue {
//!     /// Free text shown to operators.
//!     note: Option<String>,
//!     /// Where the queue runs.
//!     #[schema(default = "west", replace)]
//!     region: String,
//! }
//!
//! #[derive(Schema, Deserialize)]
//! struct Assigned {
//!     /// Chosen by the server.
//!     #[schema(stable)]
//!     id: String,
//! }
//!
//! fn api(cx: &Context<Acme>) -> http::Client {
//!     cx.http(&cx.endpoint).bearer(&cx.token)
//! }
//!
//! /// A proxy can answer 404 too, so only Acme's own message means that the queue is gone.
//! fn is_gone(reply: &http::Response) -> bool {
//!     reply.text().contains("no such queue")
//! }
//!
//! impl Resource for Queue {
//!     type Provider = Acme;
//!     type Output = Assigned;
//!
//!     fn create(&mut self, cx: &Context<Acme>) -> Result<Assigned> {
//!         let reply = api(cx).post(["queues"]).json(self).send()?;
//!         if reply.status() == 422 {
//!             return Err(Self::REGION.error("unknown region").hint("try `west`"));
//!         }
//!         reply.success()?.json()
//!     }
//!
//!     fn read(self, cx: &Context<Acme>, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
//!         Self::import(cx, &assigned.id)
//!     }
//!
//!     fn delete(&self, cx: &Context<Acme>, assigned: &Assigned) -> Result<()> {
//!         api(cx).delete(["queues", &assigned.id]).send()?.found(is_gone).map(drop)
//!     }
//! }
//!
//! impl Update for Queue {
//!     fn update(&mut self, cx: &Context<Acme>, _prior: &Self, assigned: Assigned) -> Result<Assigned> {
//!         api(cx).put(["queues", &assigned.id]).json(self).send()?.success()?.json()
//!     }
//! }
//!
//! impl Import for Queue {
//!     fn import(cx: &Context<Acme>, id: &str) -> Result<Option<(Self, Assigned)>> {
//!         let Some(reply) = api(cx).get(["queues", id]).send()?.found(is_gone)? else { return Ok(None) };
//!         Ok(Some((reply.json()?, reply.json()?)))
//!     }
//! }
//! ```
//!
//! A resource only has to implement [`Resource`]. Each further ability is one more trait, with
//! nothing to register: [`Update`], [`Import`], [`Validate`], [`Refine`] and [`Upgrade`].
//! [`macro@Schema`] lists the options that a field can have, and [`Context`] what the host offers.
//!
//! `bulkhead plugin build` compiles the provider to a WebAssembly component, and [`testing`] has a
//! fake host for `cargo test`.

mod attr;
mod attribute;
mod context;
mod describe;
mod dispatch;
mod draft;
mod error;
mod host;
mod kind;
mod names;
mod poll;
mod registry;
mod resource;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
#[cfg(target_family = "wasm")]
mod wit;
mod write_only;

pub use attr::Attr;
pub use attribute::{Attribute, Dynamic, Schema, Secret, Unsupported};
pub use bulkhead_sdk_derive::Provider;
/// ```
/// # use bulkhead_sdk::prelude::*;
/// /// A pool of machines.
/// #[derive(Schema)]
/// #[schema(timeouts(create = "10m"))]
/// struct Pool {
///     /// Its name, which cannot change.
///     #[schema(replace, pattern = "^[a-z-]+$")]
///     name: String,
///     #[schema(default = Tier::Basic)]
///     tier: Tier,
///     #[schema(block, max = 8)]
///     port: Vec<Port>,
/// }
///
/// #[derive(Schema)]
/// enum Tier {
///     Basic,
///     HighMemory,
/// }
///
/// #[derive(Schema)]
/// struct Port {
///     number: u16,
/// }
///
/// assert_eq!(Pool::TIER.name(), "tier");
/// ```
///
pub use bulkhead_sdk_derive::Schema;
pub use context::{Context, Level, Stage};
pub use draft::{Draft, Plan};
pub use error::{Diagnostics, Error, Result};
pub use host::{Lock, files, http, tcp, tls};
pub use poll::Poll;
pub use registry::Provider;
pub use resource::{DataSource, Import, Refine, Resource, Update, Upgrade, Validate};
/// The JSON library that the SDK uses, with its `arbitrary_precision` feature on.
pub use serde_json;

/// The types, traits and macros that nearly every provider uses.
pub mod prelude {
    pub use crate::{
        Context, DataSource, Diagnostics, Draft, Error, Import, Plan, Poll, Provider, Refine, Resource, Result, Schema,
        Secret, Stage, Unsupported, Update, Upgrade, Validate, http, tls,
    };
}

/// Items for the code that the derives generate, and for the sandbox's tests, whose providers do
/// what the SDK would not allow. Nothing in this module is stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::attribute::{read_field, read_object, read_variant, write_object};
    pub use crate::describe::{JsonObject, Nested, Shape, attribute, block, is_nested};
    pub use crate::dispatch::Exports;
    pub use crate::kind::Kind;
    pub use crate::names::{Names, find_duplicate};
    pub use crate::registry::{Absent, DataType, Probe, ResourceType, ValidateFn};
    pub use bindings::exports::bulkhead::provider::resources::Guest;

    #[allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks, clippy::unwrap_used, reason = "generated")]
    pub mod bindings {
        wit_bindgen::generate!({
            path: "../wit",
            world: "provider",
            pub_export_macro: true,
            export_macro_name: "export",
            default_bindings_module: "::bulkhead_sdk::__private::bindings",
        });
    }
}

// In a native build, the SDK calls the fake host in place of the component's imports.
#[cfg(not(target_family = "wasm"))]
use testing::imports as wit;
