//! Implements the traits of `bulkhead-provider`, by which the engine and the bridge use the sandbox's providers.
//!
//! Each method calls the inherent method of the same name, which embedders use without a trait.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use bulkhead_model::schema::ProviderSchema;
use bulkhead_model::{Diagnostics, Mode, Value};
use bulkhead_provider::policy::Intent;
use bulkhead_provider::{Answer, Call, Object, Planned, PlannedWrite, Written};
use serde_json::Value as Json;
use tokio::sync::Semaphore;

use super::{Configured, Guest, Provider};

#[doc(hidden)]
#[async_trait]
impl bulkhead_provider::Provider for Provider {
    fn name(&self) -> &str {
        Self::name(self)
    }

    fn sha256(&self) -> &str {
        Self::sha256(self)
    }

    fn is_bundled(&self) -> bool {
        Self::is_bundled(self)
    }

    fn holds_operator_credentials(&self) -> bool {
        Self::holds_operator_credentials(self)
    }

    fn schema(&self) -> &ProviderSchema {
        Self::schema(self)
    }

    async fn validate(&self, call: &Call, mode: Mode, type_name: &str, config: &Value) -> Diagnostics {
        Self::validate(self, call, mode, type_name, config).await
    }

    async fn upgrade(&self, call: &Call, type_name: &str, version: u64, attributes: &Json) -> Answer<Value> {
        Self::upgrade(self, call, type_name, version, attributes).await
    }

    async fn configure(&self, call: &Call, config: &Value) -> Answer<Arc<dyn bulkhead_provider::Configured>> {
        let answer = Self::configure(self, call, config).await;
        answer.map(|configured| Arc::new(configured) as Arc<dyn bulkhead_provider::Configured>)
    }
}

#[doc(hidden)]
#[async_trait]
impl bulkhead_provider::Configured for Configured {
    fn is_known(&self) -> bool {
        Self::is_known(self)
    }

    fn queue(&self, intent: Intent) -> Option<Arc<Semaphore>> {
        match &self.guest {
            Guest::Wit(_) => None,
            Guest::Go(workers) => Some(workers.queue(intent)),
        }
    }

    fn locate_file(&self, path: &str) -> String {
        Self::locate_file(self, path)
    }

    fn sees_objects_of(&self, other: &dyn bulkhead_provider::Configured) -> bool {
        let other: &dyn Any = other;
        other.downcast_ref().is_some_and(|other| Self::sees_objects_of(self, other))
    }

    async fn upgrade(&self, call: &Call, type_name: &str, version: u64, attributes: &Json) -> Option<Answer<Value>> {
        let Guest::Go(_) = self.guest else { return None };
        Some(self.provider.upgrade_in(&self.scope, &self.guest, call, type_name, version, attributes).await)
    }

    async fn plan(&self, call: &Call, type_name: &str, prior: Option<&Object>, config: &Value) -> Answer<Planned> {
        Self::plan(self, call, type_name, prior, config).await
    }

    async fn read(&self, call: &Call, type_name: &str, current: &Object) -> Answer<Option<Object>> {
        Self::read(self, call, type_name, current).await
    }

    async fn import(&self, call: &Call, type_name: &str, id: &str) -> Answer<Object> {
        Self::import(self, call, type_name, id).await
    }

    async fn read_data(&self, call: &Call, type_name: &str, config: &Value) -> Answer<Value> {
        Self::read_data(self, call, type_name, config).await
    }

    async fn rehearse_create(&self, call: &Call, type_name: &str, config: &Value, planned: &Object) -> Diagnostics {
        Self::rehearse_create(self, call, type_name, config, planned).await
    }

    async fn check_grants(&self, call: &Call, type_name: &str, write: PlannedWrite<'_>) -> Diagnostics {
        Self::check_grants(self, call, type_name, write).await
    }

    async fn create(&self, call: &Call, type_name: &str, config: &Value, planned: &Object) -> Written {
        Self::create(self, call, type_name, config, planned).await
    }

    async fn update(&self, call: &Call, type_name: &str, config: &Value, prior: &Object, planned: &Object) -> Written {
        Self::update(self, call, type_name, config, prior, planned).await
    }

    async fn delete(&self, call: &Call, type_name: &str, prior: &Object) -> Written {
        Self::delete(self, call, type_name, prior).await
    }
}
