//! A fake host, for unit tests that run under plain `cargo test`. It is not compiled into a component.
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
//! Each thing that a provider asks of the host is recorded as a *step*. [`Host::take_steps`] returns
//! the steps in order, and [`Host::fail`] and [`Host::interrupt`] inject a fault at one.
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
//! Every endpoint and directory is granted, and no environment variable is read. Requests are neither
//! retried nor redirected, TLS settings have no effect, and nothing is redacted. Calls run one at a time,
//! with no limit on memory or computation. `bulkhead plugin check` covers these, in the real sandbox.

mod files;
mod http;
pub(crate) mod imports;
mod lifecycle;
mod results;
mod state;
mod tcp;
mod values;

use std::cell::{RefCell, RefMut};
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use bulkhead_model::schema::{Hook, ProviderSchema};
use bulkhead_model::{Diagnostic, Mode, Value};
use serde_json::Value as Json;
#[doc(no_inline)]
pub use serde_json::json;

pub use self::http::{Reply, Request};
pub use self::results::{Action, Failure, Object, Planned};
use self::state::{Call, Fault, HostState, ProviderConfig};
pub use self::values::UNKNOWN;
use crate::__private::bindings::exports::bulkhead::provider::resources::{Block, Guest};
use crate::dispatch::Exports;
use crate::wit::types::Severity;
use crate::{Context, Provider, Resource, Stage};

/// A fake host with one configuration of the provider `P`, and its own servers, files and clock.
///
/// A panic in the provider is a panic in the test. So is a request that has no reply set up, and a
/// [fault](Self::fail) that has not been triggered by the time that the host is dropped.
pub struct Host<P> {
    schema: ProviderSchema,
    state: Rc<RefCell<HostState>>,
    provider: PhantomData<P>,
}

/// Setting up.
impl<P: Provider> Host<P> {
    /// Creates a host with this `provider` block. Write secrets as plain text: the provider does not see them.
    ///
    /// # Panics
    ///
    /// Panics if [`try_new`](Self::try_new) would fail.
    #[track_caller]
    pub fn new(config: Json) -> Self {
        match Self::try_new(config) {
            Ok(host) => host,
            Err(failure) => panic!("the provider cannot be configured: {failure}"),
        }
    }

    /// Creates a host, or fails if Bulkhead would refuse the provider's schema or this `provider` block.
    pub fn try_new(config: Json) -> Result<Self, Failure> {
        let schema = ProviderSchema::parse(&Exports::<P>::describe());
        let schema = schema.map_err(|error| Failure::new(Diagnostic::error(error.to_string())))?;
        let host = Self { schema, state: Rc::default(), provider: PhantomData };
        let block = &host.schema.provider;
        let config = values::parse_config(block, &config).map_err(Failure::new)?;
        host.report(block.validate(&config))?;

        let with_defaults = block.map_attributes(&config, &|attribute, value| match &attribute.default {
            Some(default) if value.is_null() => default.clone(),
            _ => value,
        });
        let sealed = values::encode(block, &block.seal(&with_defaults));
        host.state().provider_config = Some(ProviderConfig { plain: with_defaults.clone(), sealed: sealed.clone() });
        if host.schema.implements.contains(&Hook::Validate) {
            let diagnostics = host.call(Call::read_only(), || Exports::<P>::validate(Block::Provider, sealed))?;
            host.report_from_provider(diagnostics, &with_defaults)?;
        }
        Ok(host)
    }

    /// Lets the provider [reveal](crate::Secret::reveal) this attribute, as `allow.reveal` does.
    pub fn allow_reveal(&self, attribute: &str) {
        self.state().revealable.push(attribute.to_owned());
    }

    /// Runs `code` as if it were a create, to test a function that takes a [`Context`].
    pub fn with_context<T>(&self, code: impl FnOnce(&Context<P>) -> crate::Result<T>) -> Result<T, Failure> {
        self.state().last_written_type.clear();
        let (result, warnings) = self.call(Call::write(), || Exports::<P>::with_context(None, None, &[], code))?;
        self.report_from_provider(warnings.0, &Value::NULL)?;
        result.map_err(|error| {
            let diagnostic = error.into_diagnostic(Severity::Error);
            Failure::new(values::decode_diagnostic(diagnostic, &Value::NULL))
        })
    }
}

/// Faults and time.
impl<P: Provider> Host<P> {
    /// Fails the next [step](self#steps) that starts with `step`, with this [code](crate::Error::code).
    /// The step has no effect. For a request that the server does act on, see [`Reply::lost`].
    pub fn fail(&self, step: &str, code: &str) {
        self.state().faults.push((step.to_owned(), Fault::Fail(code.to_owned())));
    }

    /// Ends the call just before the next [step](self#steps) that starts with `step`.
    pub fn interrupt(&self, step: &str) {
        self.state().faults.push((step.to_owned(), Fault::Interrupt));
    }

    /// Advances the fake clock, as a provider's own sleeps do. Nothing else moves it, and no real time passes.
    pub fn advance(&self, time: Duration) {
        self.state().elapsed += time;
    }

    /// Returns how far the fake clock has advanced. It starts at midnight UTC on 1 January 2030.
    pub fn elapsed(&self) -> Duration {
        self.state().elapsed
    }
}

/// What the provider did.
impl<P: Provider> Host<P> {
    /// Returns the [steps](self#steps) since this was last called.
    pub fn take_steps(&self) -> Vec<String> {
        std::mem::take(&mut self.state().steps)
    }

    /// Returns the warnings since this was last called, each as `attribute: summary` and any further lines.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.state().warnings)
    }

    /// Returns the log and progress lines since this was last called.
    pub fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.state().log)
    }

    /// Returns the last checkpoint of the latest create, update or delete, if that was of an `R`. This is
    /// what the state would keep if the call did not finish.
    ///
    /// A [rejection](crate::Error::rejected) clears a checkpoint at [`Stage::Intended`].
    pub fn last_checkpoint<R: Resource<Provider = P>>(&self) -> Option<(Stage, Object<R>)> {
        let ty = self.type_of::<R>(Mode::Managed).ok()?;
        let state = self.state();
        if state.last_written_type != ty.name {
            return None;
        }
        let (stage, object) = state.checkpoint.clone()?;
        let object = ty.decode(&Value::NULL, object).ok()?;
        Some((stage, object))
    }

    fn state(&self) -> RefMut<'_, HostState> {
        self.state.borrow_mut()
    }
}

impl<P> std::fmt::Debug for Host<P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").field("provider", &self.schema.name).finish_non_exhaustive()
    }
}

impl<P> Drop for Host<P> {
    fn drop(&mut self) {
        let state = self.state.borrow();
        if !std::thread::panicking()
            && let Some((step, _)) = state.faults.first()
        {
            panic!("the fault at {step:?} was never triggered; the steps were {:?}", state.steps);
        }
    }
}
