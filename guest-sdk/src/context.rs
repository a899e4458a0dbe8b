//! What one call has to work with: its provider's configuration, and the host.

use std::cell::RefCell;
use std::ops::Deref;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::describe::Keys;
use crate::draft::is_within;
use crate::host::nanoseconds;
use crate::names::Subject;
use crate::wit::{cache, lock, operation, types, wasi};
use crate::{Attr, Diagnostics, Error, Lock, Resource, Result, Schema, dispatch, files, http, tcp};

/// One call's view of the world. It dereferences to the provider's configuration.
///
/// The instance ends with the call, and nothing in memory outlives it. What calls must share goes
/// through [`lock`](Self::lock) and [`cached`](Self::cached).
///
/// A later SDK may add a method here that hides one of the provider's own. `Acme::region(cx)` always
/// means the provider's.
pub struct Context<P> {
    provider: P,
    /// There is none in a test's `with_context`.
    subject: Option<Subject>,
    pub(crate) config: Keys,
    /// Pointers to the parts of `config` that only apply will tell.
    pub(crate) unknown: Vec<String>,
    /// The attributes that Rust cannot hold exactly: each as it was given, and as it was read.
    approximated: RefCell<Vec<(String, Json, Json)>>,
    private: RefCell<Vec<u8>>,
    pub(crate) warnings: RefCell<Diagnostics>,
}

/// How far a write has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The name is free, and the object is about to be created.
    Intended,
    /// The object is there, but not finished. A failure from here on leaves it tainted.
    Exists,
    /// The object is finished and only has to settle. From here on, an interrupt, the deadline or a
    /// server that stops answering does not taint it.
    Complete,
}

/// How much a log line matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// Step by step.
    Trace,
    /// For the provider's author.
    Debug,
    /// For the operator.
    Info,
    /// Something is amiss.
    Warn,
}

impl<P> Deref for Context<P> {
    type Target = P;

    fn deref(&self) -> &P {
        &self.provider
    }
}

/// Reaching out. Each of these needs a grant in the operator's policy.
impl<P> Context<P> {
    /// An HTTP client for the API at `base`.
    pub fn http(&self, base: &str) -> http::Client {
        http::Client::new(base)
    }

    /// The region that the user's AWS variables or profile name, for [`http::Client::sigv4`].
    pub fn aws_region(&self) -> Result<Option<String>> {
        crate::wit::http::aws_region().map_err(Error::from_host)
    }

    /// A TCP connection: one that an earlier call handed back, or a new one.
    pub fn connect(&self, host: &str, port: u16, tls: Option<&crate::tls::Options>) -> Result<tcp::Connection> {
        tcp::Connection::open(host, port, tls)
    }

    /// The files under the granted directories.
    pub fn files(&self) -> files::Files {
        files::Files(())
    }
}

/// Working with the provider's other calls.
impl<P> Context<P> {
    /// Waits until no other call of this provider holds the lock `name`.
    ///
    /// ```
    /// # use bulkhead_sdk::prelude::*;
    /// # fn add_rule<P>(cx: &Context<P>, api: http::Client, rule: String) -> Result<()> {
    /// let _firewall = cx.lock("firewall")?; // `let _ = …` would release it at once
    /// let mut rules: Vec<String> = api.get(["rules"]).send()?.success()?.json()?;
    /// rules.push(rule);
    /// api.put(["rules"]).json(&rules).send()?.success()?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn lock(&self, name: &str) -> Result<Lock> {
        Lock::acquire(name, lock::Mode::Exclusive)
    }

    /// Waits until no other call holds the lock `name` exclusively.
    pub fn lock_shared(&self, name: &str) -> Result<Lock> {
        Lock::acquire(name, lock::Mode::Shared)
    }

    /// What `fetch` returns, shared for `lifetime` among the calls of this provider configuration.
    /// However many ask at once, one fetches.
    ///
    /// ```
    /// # use bulkhead_sdk::prelude::*;
    /// # use std::time::Duration;
    /// # fn regions<P>(cx: &Context<P>, api: http::Client) -> Result<Vec<String>> {
    /// cx.cached("regions", Duration::from_secs(60), || api.get(["regions"]).send()?.success()?.json())
    /// # }
    /// ```
    pub fn cached<T>(&self, key: &str, lifetime: Duration, fetch: impl FnOnce() -> Result<T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        if let Some(value) = self.recall(key) {
            return Ok(value);
        }
        let _fetching = self.lock(&format!("cache:{key}"))?;
        if let Some(value) = self.recall(key) {
            return Ok(value);
        }
        let value = fetch()?;
        self.remember(key, lifetime, &value).map(|()| value)
    }

    /// Leaves `value` for the other calls of this provider configuration, for at most `lifetime`.
    pub fn remember(&self, key: &str, lifetime: Duration, value: &impl Serialize) -> Result<()> {
        cache::set(key, &serde_json::to_vec(value)?, nanoseconds(lifetime));
        Ok(())
    }

    /// What is [`cached`](Self::cached) or [remembered](Self::remember) under `key`. It never waits.
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_slice(&cache::get(key)?).ok()
    }

    /// Drops what is [`cached`](Self::cached) or remembered under `key`, after any fetch that is under way.
    pub fn forget(&self, key: &str) -> Result<()> {
        let _fetching = self.lock(&format!("cache:{key}"))?;
        cache::set(key, &[], 0);
        Ok(())
    }
}

/// The call itself.
impl<P> Context<P> {
    /// Records how far a create, update or delete has come, with as much of the object as a later
    /// `read` or `delete` needs. If the call then fails, panics or is interrupted, this is stored.
    ///
    /// ```
    /// # use bulkhead_sdk::prelude::*;
    /// # #[derive(Schema, serde::Deserialize)]
    /// # struct Assigned { id: String }
    /// # fn create<R: Resource<Output = Assigned>>(queue: &R, cx: &Context<R::Provider>, api: http::Client) -> Result<()> {
    /// let assigned: Assigned = api.post(["queues"]).send()?.success()?.json()?;
    /// cx.checkpoint(Stage::Exists, queue, &assigned);
    /// api.post(["queues", &assigned.id, "open"]).send()?.success()?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn checkpoint<R: Resource<Provider = P>>(&self, stage: Stage, resource: &R, output: &R::Output) {
        let stage = match stage {
            Stage::Intended => operation::Stage::Intended,
            Stage::Exists => operation::Stage::Exists,
            Stage::Complete => operation::Stage::Complete,
        };
        operation::checkpoint(stage, &self.object(resource, output));
    }

    /// A token for servers that recognise a repeated request. With it, a resource can be marked
    /// `#[schema(idempotent_create)]`.
    pub fn idempotency_token(&self) -> String {
        operation::idempotency_token()
    }

    /// Whether the user set this attribute, if only to something unknown, rather than its default
    /// or the server. It is known during plan, create and update.
    #[track_caller]
    pub fn is_configured<S: Schema, T>(&self, attribute: Attr<S, T>) -> bool {
        let name = self.name(attribute);
        let is_repeatable = || {
            let nested = &S::block()["attributes"][name]["nested"];
            nested["is_block"] == true && nested["nesting"] != "single"
        };
        match self.config.get(name) {
            _ if self.unknown.iter().any(|pointer| is_within(pointer, name)) => true,
            None | Some(Json::Null) => false,
            // Repeatable blocks that are left out are an empty collection.
            Some(Json::Array(items)) if items.is_empty() => !is_repeatable(),
            Some(Json::Object(entries)) if entries.is_empty() => !is_repeatable(),
            Some(_) => true,
        }
    }

    /// Whether any part of this attribute is sensitive, now or in the prior object. The host hides
    /// whole sensitive strings in errors and logs, but cannot recognise a piece of one.
    #[track_caller]
    pub fn is_sensitive<S: Schema, T>(&self, attribute: Attr<S, T>) -> bool {
        operation::is_sensitive(self.name(attribute))
    }

    /// The provider's own notes on this object. They are stored with it, and never shown.
    pub fn private(&self) -> Vec<u8> {
        self.private.borrow().clone()
    }

    /// Replaces the provider's own notes on this object. A plan has [its own](crate::Plan::set_private).
    pub fn set_private(&self, bytes: Vec<u8>) {
        self.private.replace(bytes);
    }

    /// Tells the user of a problem that does not fail the call.
    pub fn warn(&self, warning: Error) {
        self.warnings.borrow_mut().warn(warning);
    }

    /// Says what a slow call is doing. The latest line is shown beside the resource.
    pub fn progress(&self, line: &str) {
        operation::progress(line);
    }

    /// Writes to the log that `TF_LOG` turns on.
    pub fn log(&self, level: Level, message: &str) {
        let level = match level {
            Level::Trace => operation::Level::Trace,
            Level::Debug => operation::Level::Debug,
            Level::Info => operation::Level::Info,
            Level::Warn => operation::Level::Warn,
        };
        operation::log(level, message);
    }

    pub(crate) fn new(provider: P, subject: Option<Subject>) -> Self {
        let (config, unknown, approximated, private, warnings) = Default::default();
        Self { provider, subject, config, unknown, approximated, private, warnings }
    }

    #[track_caller]
    fn name<S: Schema, T>(&self, attribute: Attr<S, T>) -> &'static str {
        match self.subject {
            Some(subject) => subject.name(attribute),
            None => attribute.name(),
        }
    }

    /// Takes a struct's attributes out of the object that the call is about.
    pub(crate) fn take<S: Schema>(&self, fields: &mut Keys) -> Result<S> {
        let at_risk: Keys = fields
            .iter()
            .filter(|(_, json)| may_round(json))
            .map(|(name, json)| (name.clone(), json.clone()))
            .collect();
        let value = S::take(fields)?;
        if !at_risk.is_empty() {
            let mut read = dispatch::join(&value, &());
            let rounded = at_risk.into_iter().filter_map(|(name, given)| {
                let read = read.remove(&name).filter(|read| *read != given)?;
                Some((name, given, read))
            });
            self.approximated.borrow_mut().extend(rounded);
        }
        Ok(value)
    }

    /// The same for an `Output`. A `String` reads a null as empty, and goes back as null if it stays so.
    pub(crate) fn take_output<S: Schema>(&self, fields: &mut Keys) -> Result<S> {
        let nulls = fields.iter().filter(|(_, json)| json.is_null());
        self.approximated.borrow_mut().extend(nulls.map(|(name, _)| (name.clone(), Json::Null, Json::from(""))));
        self.take(fields)
    }

    /// The answer about that object. An attribute that the provider left alone goes back as it came:
    /// a third in an `f64` would otherwise break the plan.
    pub(crate) fn object(&self, config: &impl Schema, output: &impl Schema) -> types::Object {
        let mut fields = dispatch::join(config, output);
        for (name, given, read) in self.approximated.borrow().iter() {
            if let Some(json) = fields.get_mut(name).filter(|json| *json == read) {
                json.clone_from(given);
            }
        }
        dispatch::object(fields, self.private())
    }
}

/// Whether `json` has a number that an `f64` might not hold exactly.
fn may_round(json: &Json) -> bool {
    match json {
        Json::Number(number) => number.as_i64().is_none_or(|whole| whole.unsigned_abs() > 1 << f64::MANTISSA_DIGITS),
        Json::Array(items) => items.iter().any(may_round),
        Json::Object(entries) => entries.values().any(may_round),
        _ => false,
    }
}

/// Time and chance, which `std` lacks on `wasm32-unknown-unknown`.
impl<P> Context<P> {
    /// How long until the host ends this call.
    pub fn time_left(&self) -> Duration {
        Duration::from_nanos(operation::time_left())
    }

    /// The time of day.
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + wasi::since_epoch()
    }

    /// A clock for measuring how long something takes. Unlike [`now`](Self::now), it never jumps.
    pub fn monotonic(&self) -> Duration {
        wasi::monotonic()
    }

    /// Waits. An interrupt or the deadline ends the call here.
    pub fn sleep(&self, duration: Duration) {
        wasi::sleep(duration);
    }

    /// Random bytes, fit for keys and nonces.
    pub fn random(&self, count: usize) -> Vec<u8> {
        wasi::random(count)
    }
}
