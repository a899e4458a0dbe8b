//! The [`Context`] of a call, through which a provider reads its configuration and uses the host.

use std::cell::RefCell;
use std::ops::Deref;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::describe::JsonObject;
use crate::draft::points_into;
use crate::host::nanoseconds;
use crate::names::TypeAttributes;
use crate::wit::{cache, lock, operation, types, wasi};
use crate::{Attr, Diagnostics, Error, Lock, Resource, Result, Schema, dispatch, files, http, tcp};

/// The context of one call to the provider, such as a create or a read. It gives access to the host,
/// and dereferences to the provider's configuration.
///
/// Each call runs in a new WebAssembly instance, so nothing in memory outlives it. Calls share data
/// and take turns through [`cached`](Self::cached) and [`lock`](Self::lock).
///
/// A later SDK may add a method here that hides one of the provider's own. A call written as
/// `Acme::region(cx)` always reaches the provider's method.
pub struct Context<P> {
    provider: P,
    /// The attributes of the type that the call is about. This is `None` in a test's `Host::with_context`.
    attributes: Option<TypeAttributes>,
    /// The configuration of the resource or data source. It is empty in read, delete and import.
    pub(crate) config: JsonObject,
    /// JSON Pointers to the parts of `config` that are unknown until apply.
    pub(crate) unknown: Vec<String>,
    /// The attributes that may have lost precision, or a null, when they were decoded.
    approximated: RefCell<Vec<Approximation>>,
    /// The provider's private data for the object.
    private: RefCell<Vec<u8>>,
    pub(crate) warnings: RefCell<Diagnostics>,
}

/// An attribute whose Rust type may not hold its value exactly, such as a long decimal in an `f64` or a null in a
/// `String`.
struct Approximation {
    name: String,
    /// The value that the host sent.
    original: Json,
    /// The value that the Rust field encodes to if the provider does not change it.
    decoded: Json,
}

/// How far a create, update or delete has come, for [`Context::checkpoint`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The name is free, and the object is about to be created.
    Intended,
    /// The object exists, but is not finished. A failure from here on leaves it tainted.
    Exists,
    /// The object is finished and only has to become ready. From here on, an interrupt, the deadline or a
    /// server that stops answering does not taint it.
    Complete,
}

/// The severity of a log line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// A record of each step.
    Trace,
    /// Detail for the provider's author.
    Debug,
    /// Information for the person who runs Bulkhead.
    Info,
    /// A problem that does not fail the call.
    Warn,
}

impl<P> Deref for Context<P> {
    type Target = P;

    fn deref(&self) -> &P {
        &self.provider
    }
}

/// Access to the network and to files. Each of these needs a grant in the policy, `bulkhead.toml`.
impl<P> Context<P> {
    /// Creates an HTTP client for the API at the URL `base`.
    pub fn http(&self, base: &str) -> http::Client {
        http::Client::new(base)
    }

    /// Returns the region that the user's AWS environment variables or profile name, for [`http::Client::sigv4`].
    pub fn aws_region(&self) -> Result<Option<String>> {
        crate::wit::http::aws_region().map_err(Error::from_host)
    }

    /// Opens a TCP connection, or reuses one that an earlier call [handed back](tcp::Connection::hand_back).
    pub fn connect(&self, host: &str, port: u16, tls: Option<&crate::tls::Options>) -> Result<tcp::Connection> {
        tcp::Connection::open(host, port, tls)
    }

    /// Gives access to the files under the directories that the policy grants.
    pub fn files(&self) -> files::Files {
        files::Files(())
    }
}

/// Locks and a cache, which are shared with the provider's other calls.
impl<P> Context<P> {
    /// Acquires the lock `name` exclusively, waiting until no other call of this provider holds it.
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

    /// Acquires the lock `name` in shared mode, waiting until no other call holds it exclusively.
    pub fn lock_shared(&self, name: &str) -> Result<Lock> {
        Lock::acquire(name, lock::Mode::Shared)
    }

    /// Returns the value cached under `key`, or else calls `fetch` and caches its result for `lifetime`.
    ///
    /// The calls of one provider configuration share the cache.
    /// If several ask for a key at once, only one of them fetches.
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
        let _fetch_lock = self.lock(&format!("cache:{key}"))?;
        // Another call may have fetched the value while this one waited for the lock.
        if let Some(value) = self.recall(key) {
            return Ok(value);
        }
        let value = fetch()?;
        self.remember(key, lifetime, &value)?;
        Ok(value)
    }

    /// Caches `value` for the other calls of this provider configuration, for at most `lifetime`.
    pub fn remember(&self, key: &str, lifetime: Duration, value: &impl Serialize) -> Result<()> {
        cache::set(key, &serde_json::to_vec(value)?, nanoseconds(lifetime));
        Ok(())
    }

    /// Returns the value that is [`cached`](Self::cached) or [remembered](Self::remember) under `key`, without
    /// waiting for a fetch that is under way.
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_slice(&cache::get(key)?).ok()
    }

    /// Removes the value that is [`cached`](Self::cached) or remembered under `key`, after waiting for any
    /// fetch that is under way.
    pub fn forget(&self, key: &str) -> Result<()> {
        let _fetch_lock = self.lock(&format!("cache:{key}"))?;
        cache::set(key, &[], 0);
        Ok(())
    }
}

/// Information about the current call, and ways to report on it.
impl<P> Context<P> {
    /// Records how far a create, update or delete has come, with as much of the object as a later
    /// `read` or `delete` needs. If the call then fails, panics or is interrupted, the state keeps this object.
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
        operation::checkpoint(stage, &self.encode(resource, output));
    }

    /// Returns a token for servers that recognise a repeated request. A resource that sends it can be marked
    /// `#[schema(idempotent_create)]`.
    pub fn idempotency_token(&self) -> String {
        operation::idempotency_token()
    }

    /// Returns whether the user set this attribute, even to an unknown value, rather than leaving it to
    /// its default or to the server. The answer is available during plan, create and update.
    #[track_caller]
    pub fn is_configured<S: Schema, T>(&self, attribute: Attr<S, T>) -> bool {
        let name = self.checked_name(attribute);
        if self.unknown.iter().any(|pointer| points_into(pointer, name)) {
            return true;
        }
        let is_repeatable = || {
            let nested = &S::block()["attributes"][name]["nested"];
            nested["is_block"] == true && nested["nesting"] != "single"
        };
        match self.config.get(name) {
            None | Some(Json::Null) => false,
            // Repeatable blocks that are left out are an empty collection.
            Some(Json::Array(items)) if items.is_empty() => !is_repeatable(),
            Some(Json::Object(entries)) if entries.is_empty() => !is_repeatable(),
            Some(_) => true,
        }
    }

    /// Returns whether any part of this attribute is sensitive, now or in the prior object. The host hides
    /// whole sensitive strings in errors and logs, but cannot recognise a piece of one.
    #[track_caller]
    pub fn is_sensitive<S: Schema, T>(&self, attribute: Attr<S, T>) -> bool {
        operation::is_sensitive(self.checked_name(attribute))
    }

    /// Returns the provider's private data for this object, which is stored in the state and never shown.
    pub fn private(&self) -> Vec<u8> {
        self.private.borrow().clone()
    }

    /// Replaces the provider's private data for this object. While planning, use
    /// [`Plan::set_private`](crate::Plan::set_private) instead.
    pub fn set_private(&self, bytes: Vec<u8>) {
        self.private.replace(bytes);
    }

    /// Tells the user of a problem that does not fail the call.
    pub fn warn(&self, warning: Error) {
        self.warnings.borrow_mut().warn(warning);
    }

    /// Reports what a slow call is doing. The latest line is shown beside the resource.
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

    pub(crate) fn new(provider: P, attributes: Option<TypeAttributes>) -> Self {
        Self {
            provider,
            attributes,
            config: JsonObject::new(),
            unknown: Vec::new(),
            approximated: RefCell::default(),
            private: RefCell::default(),
            warnings: RefCell::default(),
        }
    }

    /// Returns the attribute's name, and panics if it does not belong to the type that the call is about.
    #[track_caller]
    fn checked_name<S: Schema, T>(&self, attribute: Attr<S, T>) -> &'static str {
        match self.attributes {
            Some(attributes) => attributes.checked_name(attribute),
            None => attribute.name(),
        }
    }

    /// Removes the attributes of `S` from `fields` and decodes them. Any number that decoding rounds is
    /// recorded, so that [`encode`](Self::encode) can restore it.
    pub(crate) fn decode<S: Schema>(&self, fields: &mut JsonObject) -> Result<S> {
        let originals: JsonObject = fields
            .iter()
            .filter(|(_, json)| may_round(json))
            .map(|(name, json)| (name.clone(), json.clone()))
            .collect();
        let value = S::take(fields)?;
        if originals.is_empty() {
            return Ok(value);
        }

        let mut round_tripped = dispatch::join(&value, &());
        for (name, original) in originals {
            if let Some(decoded) = round_tripped.remove(&name)
                && decoded != original
            {
                self.approximated.borrow_mut().push(Approximation { name, original, decoded });
            }
        }
        Ok(value)
    }

    /// Decodes an `Output` as [`decode`](Self::decode) does, and also records its nulls. A `String` decodes a null
    /// as empty, and is encoded as null again if it is still empty.
    pub(crate) fn decode_output<S: Schema>(&self, fields: &mut JsonObject) -> Result<S> {
        for (name, json) in fields.iter() {
            if json.is_null() {
                let approximation = Approximation { name: name.clone(), original: Json::Null, decoded: Json::from("") };
                self.approximated.borrow_mut().push(approximation);
            }
        }
        self.decode(fields)
    }

    /// Encodes the object to return to the host.
    ///
    /// An attribute that the provider did not change is returned exactly as it arrived. Otherwise a
    /// number such as 1/3, rounded by an `f64`, would differ from the plan.
    pub(crate) fn encode(&self, config: &impl Schema, output: &impl Schema) -> types::Object {
        let mut fields = dispatch::join(config, output);
        for Approximation { name, original, decoded } in self.approximated.borrow().iter() {
            if let Some(json) = fields.get_mut(name)
                && json == decoded
            {
                json.clone_from(original);
            }
        }
        dispatch::to_host_object(fields, self.private())
    }
}

/// Returns whether `json` has a number that an `f64` might not hold exactly.
fn may_round(json: &Json) -> bool {
    match json {
        Json::Number(number) => match number.as_i64() {
            Some(integer) => integer.unsigned_abs() > 1 << f64::MANTISSA_DIGITS,
            None => true,
        },
        Json::Array(items) => items.iter().any(may_round),
        Json::Object(entries) => entries.values().any(may_round),
        _ => false,
    }
}

/// Clocks and random bytes, which `std` lacks on `wasm32-unknown-unknown`.
impl<P> Context<P> {
    /// Returns the time that remains until the host ends this call.
    pub fn time_left(&self) -> Duration {
        Duration::from_nanos(operation::time_left())
    }

    /// Returns the current date and time.
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + wasi::since_epoch()
    }

    /// Reads a clock for measuring how long something takes. Unlike [`now`](Self::now), it never jumps.
    pub fn monotonic(&self) -> Duration {
        wasi::monotonic()
    }

    /// Waits for `duration`. If an interrupt or the deadline comes first, the call ends here.
    pub fn sleep(&self, duration: Duration) {
        wasi::sleep(duration);
    }

    /// Returns `count` random bytes, which are suitable for keys and nonces.
    pub fn random(&self, count: usize) -> Vec<u8> {
        wasi::random(count)
    }
}
