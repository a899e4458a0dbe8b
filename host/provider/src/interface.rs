//! The three traits that every kind of provider implements.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bulkhead_model::schema::ProviderSchema;
use bulkhead_model::{Diagnostic, Diagnostics, Mode, ProviderSource, Value};
use serde_json::Value as Json;
use tokio::sync::Semaphore;

use crate::policy::Intent;
use crate::{Answer, Call, Object, Planned, Running, Written};

/// Loads the providers of one project, and controls what they have in common.
#[async_trait]
pub trait Loader: Send + Sync {
    /// Returns the provider with this source address. Only the first call for a provider may be slow.
    async fn load(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic>;

    /// Keeps every provider from writing this file, or below this folder, whatever it was granted.
    fn protect(&self, path: &Path);

    /// Keeps every provider from reading this file too, since it holds secrets.
    fn hide(&self, path: &Path);

    /// Lists the operations that are under way, oldest first.
    fn running(&self) -> Vec<Running>;
}

/// A loaded provider that has no configuration yet. It reaches no server and no file.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Returns the provider's type name, as the policy writes it.
    fn name(&self) -> &str;

    /// Returns the SHA-256 of the provider's code, in hex.
    fn sha256(&self) -> &str;

    /// Returns whether the provider came with the host, rather than from a `source` in the policy.
    fn is_bundled(&self) -> bool;

    /// Returns whether an operator's policy gives the provider a credential, which its results could repeat.
    fn holds_operator_credentials(&self) -> bool {
        false
    }

    /// Returns the schemas of the `provider` block, the resource types and the data sources.
    fn schema(&self) -> &ProviderSchema;

    /// Checks the configuration of a resource or data source, as far as it is known.
    async fn validate(&self, call: &Call, mode: Mode, type_name: &str, config: &Value) -> Diagnostics;

    /// Reads the stored `attributes` of an object, written under schema `version`, as a value of the current schema.
    async fn upgrade(&self, call: &Call, type_name: &str, version: u64, attributes: &Json) -> Answer<Value>;

    /// Configures the provider with a value of its `provider` block, which may have unknown parts.
    async fn configure(&self, call: &Call, config: &Value) -> Answer<Arc<dyn Configured>>;
}

/// A provider with one `provider` block.
///
/// Values go in and come out with their sensitive marks, and calls may run concurrently. The implementation
/// checks each result against the schema and the plan, so that callers can trust it. It also ends each call
/// at its deadline or on an interrupt. A caller must not drop a write, since that would lose its outcome.
#[async_trait]
pub trait Configured: Any + Send + Sync {
    /// Returns whether the whole `provider` block is known. Until it is, only [`plan`](Self::plan) works.
    fn is_known(&self) -> bool;

    /// Returns the semaphore that limits this provider's reads or its changes, if it can serve only a few at once.
    ///
    /// Taking a permit is optional. A caller takes one before any that other providers need too, so that a queue for
    /// this provider does not hold those up.
    fn queue(&self, _intent: Intent) -> Option<Arc<Semaphore>> {
        None
    }

    /// Returns the canonical absolute path of the file that this provider would reach by `path`.
    fn locate_file(&self, path: &str) -> String;

    /// Returns whether `other` is the same provider, with the same location and the same credentials.
    fn sees_objects_of(&self, other: &dyn Configured) -> bool;

    /// Does what [`Provider::upgrade`] does, if this provider needs its configuration for that. Otherwise it returns
    /// `None`. Some upgrades of Go providers ask their server.
    async fn upgrade(
        &self,
        _call: &Call,
        _type_name: &str,
        _version: u64,
        _attributes: &Json,
    ) -> Option<Answer<Value>> {
        None
    }

    /// Plans the change from `prior`, or from nothing, to a `config` that has been validated.
    async fn plan(&self, call: &Call, type_name: &str, prior: Option<&Object>, config: &Value) -> Answer<Planned>;

    /// Reads an object as it is now. The answer is `Some(None)` only if the object is definitely gone.
    async fn read(&self, call: &Call, type_name: &str, current: &Object) -> Answer<Option<Object>>;

    /// Finds an existing object by its import id, and reads all of it.
    async fn import(&self, call: &Call, type_name: &str, id: &str) -> Answer<Object>;

    /// Reads a data source whose configuration is wholly known.
    async fn read_data(&self, call: &Call, type_name: &str, config: &Value) -> Answer<Value>;

    /// Returns the errors that a create would report before its first change. This call changes nothing.
    async fn rehearse_create(&self, call: &Call, type_name: &str, config: &Value, planned: &Object) -> Diagnostics;

    /// Returns the denials that a planned `write` would meet before or at its first change. This call changes nothing.
    ///
    /// A provider that plans its deletes adds its own errors and warnings about one.
    async fn check_grants(&self, _call: &Call, _type_name: &str, _write: PlannedWrite<'_>) -> Diagnostics {
        Diagnostics::default()
    }

    /// Creates the object that was `planned` from `config`.
    ///
    /// Every write calls [`Journal::before_change`](crate::Journal::before_change) before each change that it makes.
    async fn create(&self, call: &Call, type_name: &str, config: &Value, planned: &Object) -> Written;

    /// Changes `prior` in place, to the object that was `planned` from `config`.
    async fn update(&self, call: &Call, type_name: &str, config: &Value, prior: &Object, planned: &Object) -> Written;

    /// Deletes an object.
    async fn delete(&self, call: &Call, type_name: &str, prior: &Object) -> Written;
}

/// A create, an update or a delete that a plan holds, with the arguments that the write will get.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the fields are the arguments of the method of `Configured` with the same name")]
pub enum PlannedWrite<'a> {
    Create { config: &'a Value, planned: &'a Object },
    Update { config: &'a Value, prior: &'a Object, planned: &'a Object },
    Delete { prior: &'a Object },
}
