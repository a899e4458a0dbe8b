//! A fake host, for unit tests that run under plain `cargo test`. It is no part of a component.
//!
//! A [`Host`] calls the provider as Bulkhead does. It validates, plans and checks every answer with
//! Bulkhead's own code, but its servers, files and clock are in memory, and the test controls them.
//!
//! ```
//! use bulkhead_sdk::prelude::*;
//! use bulkhead_sdk::testing::{Action, Host, Reply, json};
//! # #[derive(Provider)]
//! # #[provider(resources(Queue))]
//! # struct Acme { endpoint: String, token: Secret }
//! # #[derive(Schema, serde::Serialize, serde::Deserialize)]
//! # struct Queue { #[schema(default = "west")] region: String }
//! # #[derive(Schema, serde::Deserialize)]
//! # struct Assigned { id: String }
//! # impl Resource for Queue {
//! #     type Provider = Acme;
//! #     type Output = Assigned;
//! #     fn create(&mut self, cx: &Context<Acme>) -> Result<Assigned> {
//! #         cx.http(&cx.endpoint).bearer(&cx.token).post(["queues"]).json(self).send()?.success()?.json()
//! #     }
//! #     fn read(self, cx: &Context<Acme>, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
//! #         let reply = cx.http(&cx.endpoint).get(["queues", &assigned.id]).send()?;
//! #         Ok(reply.found(|reply| reply.text() == "no such queue")?.map(|_| (self, assigned)))
//! #     }
//! #     fn delete(&self, _: &Context<Acme>, _: &Assigned) -> Result<()> { Ok(()) }
//! # }
//!
//! let host = Host::<Acme>::new(json!({ "endpoint": "https://acme.test", "token": "hunter2" }));
//!
//! host.on("POST /queues", Reply::json(201, json!({ "id": "q1" })));
//! let queue = host.create::<Queue>(json!({}))?;
//! assert_eq!(queue["id"], "q1");
//! assert_eq!(host.plan(&queue, json!({ "region": "east" }))?.action(), Action::Replace);
//!
//! let sent = host.take_requests();
//! assert_eq!(sent[0].header("authorization"), Some("Bearer hunter2"));
//! assert_eq!(sent[0].json(), json!({ "region": "west" }));
//!
//! host.on("GET /queues/q1", Reply::text(404, "<h1>nginx</h1>"));
//! assert!(host.read(&queue).is_err(), "a proxy's 404 is no deletion");
//! host.on("GET /queues/q1", Reply::text(404, "no such queue"));
//! assert_eq!(host.read(&queue)?, None);
//! # Ok::<(), Error>(())
//! ```
//!
//! A configuration is JSON. A nested block is an object, or an array of them if there can be several.
//!
//! # Steps
//!
//! What a provider asks of the host is noted as steps. [`Host::take_steps`] returns them in order,
//! and [`Host::fail`] and [`Host::interrupt`] strike at one.
//!
//! | For | Steps |
//! |---|---|
//! | HTTP | `GET /queues?region=west` |
//! | TCP | `connect HOST:PORT`, `send HOST:PORT`, `receive HOST:PORT` |
//! | Files | `inspect PATH`, `read PATH`, `write PATH`, `mkdir PATH`, `remove PATH` |
//! | Locks | `lock NAME`, `lock shared NAME`, `unlock NAME` |
//! | Checkpoints | `checkpoint intended`, `checkpoint exists`, `checkpoint complete` |
//! | Waiting | `sleep 50ms` |
//!
//! # What it leaves out
//!
//! Every endpoint and directory is granted, and no variable is read. Requests are neither retried
//! nor redirected, TLS settings have no effect, and nothing is redacted. Calls run one at a time, with
//! no limit on memory or fuel. `bulkhead plugin check` covers these, in the real sandbox.

mod answer;
mod files;
mod http;
pub(crate) mod imports;
mod lifecycle;
mod tcp;
mod values;
mod world;

use std::cell::{RefCell, RefMut};
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use bulkhead_model::schema::{Hook, ProviderSchema};
use bulkhead_model::{Diagnostic, Mode, Value};
use serde_json::Value as Json;
#[doc(no_inline)]
pub use serde_json::json;

pub use self::answer::{Action, Failure, Object, Planned};
pub use self::http::{Reply, Request};
pub use self::values::UNKNOWN;
use self::world::{Call, Fault, World};
use crate::__private::bindings::exports::bulkhead::provider::resources::{Block, Guest};
use crate::dispatch::Exports;
use crate::wit::types::Severity;
use crate::{Context, Provider, Resource, Stage};

/// One configuration of the provider `P`, and a world for it to work in.
///
/// A panic in the provider is a panic in the test. So is a request that nothing answers, and a
/// [fault](Self::fail) that has not struck by the time that the host is dropped.
pub struct Host<P> {
    schema: ProviderSchema,
    world: Rc<RefCell<World>>,
    provider: PhantomData<P>,
}

/// Setting up.
impl<P: Provider> Host<P> {
    /// A host with this `provider` block. Write secrets as they are: the provider does not see them.
    ///
    /// # Panics
    ///
    /// If [`try_new`](Self::try_new) fails.
    #[track_caller]
    pub fn new(config: Json) -> Self {
        match Self::try_new(config) {
            Ok(host) => host,
            Err(failure) => panic!("the provider cannot be configured: {failure}"),
        }
    }

    /// A host, unless Bulkhead would refuse the provider's schema or this `provider` block.
    pub fn try_new(config: Json) -> Result<Self, Failure> {
        let schema = ProviderSchema::parse(&Exports::<P>::describe());
        let schema = schema.map_err(|error| Failure::of(Diagnostic::error(error.to_string())))?;
        let host = Self { schema, world: Rc::default(), provider: PhantomData };
        let block = &host.schema.provider;
        let given = values::configured(block, &config).map_err(Failure::of)?;
        host.note(block.validate(&given))?;

        let given = block.map_attributes(&given, &|attribute, value| match &attribute.default {
            Some(default) if value.is_null() => default.clone(),
            _ => value,
        });
        let sealed = values::encode(block, &block.seal(&given));
        host.world().provider = Some((given.clone(), sealed.clone()));
        if host.schema.implements.contains(&Hook::Validate) {
            let said = host.call(Call::reading(), || Exports::<P>::validate(Block::Provider, sealed))?;
            host.hear(said, &given)?;
        }
        Ok(host)
    }

    /// Lets the provider [reveal](crate::Secret::reveal) this attribute, as `allow.reveal` does.
    pub fn allow_reveal(&self, attribute: &str) {
        self.world().revealed.push(attribute.to_owned());
    }

    /// Runs `code` as if it were a create, to test a function that takes a [`Context`].
    pub fn with_context<T>(&self, code: impl FnOnce(&Context<P>) -> crate::Result<T>) -> Result<T, Failure> {
        self.world().written.clear();
        let (result, warnings) = self.call(Call::writing(), || Exports::<P>::within(None, None, &[], code))?;
        self.hear(warnings.0, &Value::NULL)?;
        result.map_err(|error| Failure::of(values::diagnostic(error.into_diagnostic(Severity::Error), &Value::NULL)))
    }
}

/// Faults and time.
impl<P: Provider> Host<P> {
    /// Fails the next [step](self#steps) that starts with `step`, with this [code](crate::Error::code).
    /// The step has no effect. For a request that the server does act on, see [`Reply::lost`].
    pub fn fail(&self, step: &str, code: &str) {
        self.world().faults.push((step.to_owned(), Fault::Fail(code.to_owned())));
    }

    /// Ends the call just before the next [step](self#steps) that starts with `step`.
    pub fn interrupt(&self, step: &str) {
        self.world().faults.push((step.to_owned(), Fault::Interrupt));
    }

    /// Moves the clock on, as a provider's own sleeps do. Nothing else moves it, and nothing waits.
    pub fn advance(&self, time: Duration) {
        self.world().elapsed += time;
    }

    /// How far the clock has moved. It starts at midnight UTC on 1 January 2030.
    pub fn elapsed(&self) -> Duration {
        self.world().elapsed
    }
}

/// What the provider did.
impl<P: Provider> Host<P> {
    /// The [steps](self#steps) since this was last called.
    pub fn take_steps(&self) -> Vec<String> {
        std::mem::take(&mut self.world().steps)
    }

    /// The warnings since this was last called, each as `attribute: summary` and any further lines.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.world().warnings)
    }

    /// The lines of log and progress since this was last called.
    pub fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.world().log)
    }

    /// The last checkpoint of the latest write, if that was of an `R`: what stays on record if the
    /// write does not finish. A [rejection](crate::Error::rejected) clears [`Stage::Intended`].
    pub fn last_checkpoint<R: Resource<Provider = P>>(&self) -> Option<(Stage, Object<R>)> {
        let (ty, world) = (self.type_of::<R>(Mode::Managed).ok()?, self.world());
        let (stage, object) = world.checkpoint.clone().filter(|_| world.written == ty.name)?;
        Some((stage, ty.decode(&Value::NULL, object).ok()?))
    }

    fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }
}

impl<P> std::fmt::Debug for Host<P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").field("provider", &self.schema.name).finish_non_exhaustive()
    }
}

impl<P> Drop for Host<P> {
    fn drop(&mut self) {
        let world = self.world.borrow();
        if let Some((step, _)) = world.faults.first().filter(|_| !std::thread::panicking()) {
            panic!("the fault at {step:?} never struck; the steps were {:?}", world.steps);
        }
    }
}
