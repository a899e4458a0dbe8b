//! Handles each call of the plugin protocol by calling the provider. This module knows nothing of gRPC.
//!
//! Each handler is a method of [`CallHandler`] that is named after its call.

mod change;
mod read;
mod setup;
mod upgrade;

use std::sync::{Arc, OnceLock};

use bulkhead_model::schema::{Block, ProviderSchema, ResourceSchema};
use bulkhead_model::{Diagnostic, Diagnostics, Mismatch, Mode, Type, Value};
use bulkhead_provider::{Answer, Call, Configured, Provider};
use futures::future::{BoxFuture, Shared};
use tokio::sync::OnceCell;

use crate::{diagnostics, schema};
use bulkhead_protocol::msgpack::Codec;
use bulkhead_protocol::proto::{self, DynamicValue, WithDiagnostics};

type LoadResult = Result<Arc<dyn Provider>, Diagnostic>;
type LoadingProvider = Shared<BoxFuture<'static, LoadResult>>;

/// The provider that this process serves. Terraform starts one process for each `provider` block.
pub(crate) struct Service {
    loading: LoadingProvider,
    loaded: OnceCell<LoadResult>,
    configured: OnceLock<Arc<dyn Configured>>,
}

/// The state of one call from Terraform.
pub(crate) struct CallHandler<'a> {
    service: &'a Service,
    provider: &'a Arc<dyn Provider>,
    codec: Codec,
    call: Call,
    /// The schema of the values in the call. It is the `provider` block's until [`select_type`](Self::select_type).
    block: &'a Block,
    /// The errors and warnings for the response so far.
    diagnostics: Diagnostics,
}

/// The result of a call or of one step in it, or else the errors that end the call.
type CallResult<T> = Result<T, Diagnostics>;

impl Service {
    pub(crate) fn new(loading: LoadingProvider) -> Self {
        Self { loading, loaded: OnceCell::new(), configured: OnceLock::new() }
    }

    /// Begins a call once the provider has loaded. If loading fails, the error is the response to the call.
    pub(crate) async fn begin_call<R: WithDiagnostics>(&self) -> Result<CallHandler<'_>, R> {
        match self.loaded.get_or_init(|| self.loading.clone()).await {
            Ok(provider) => Ok(CallHandler {
                service: self,
                provider,
                codec: Codec::default(),
                call: Call::new(provider.name()),
                block: &provider.schema().provider,
                diagnostics: Diagnostics::default(),
            }),
            Err(error) => {
                let mut response = R::default();
                response.diagnostics_mut().push(diagnostics::to_proto(error, &Block::default()));
                Err(response)
            }
        }
    }
}

impl<'a> CallHandler<'a> {
    /// Returns the response to the call, with all of its errors and warnings.
    pub(crate) fn finish<R: WithDiagnostics>(mut self, result: CallResult<R>) -> R {
        let mut response = match result {
            Ok(response) => response,
            Err(errors) => {
                self.diagnostics.extend(errors);
                R::default()
            }
        };
        for diagnostic in self.diagnostics {
            response.diagnostics_mut().push(diagnostics::to_proto(&diagnostic, self.block));
        }
        response
    }

    fn schema(&self) -> &'a ProviderSchema {
        self.provider.schema()
    }

    /// Makes this a call about one type of resource or data source, and returns the schema of that type.
    fn select_type(&mut self, mode: Mode, type_name: &str) -> CallResult<&'a ResourceSchema> {
        let schema = self.schema().get(mode, type_name)?;
        self.call = Call::new(type_name);
        self.block = &schema.block;
        Ok(schema)
    }

    fn configured_provider(&self) -> CallResult<&'a Arc<dyn Configured>> {
        match self.service.configured.get() {
            Some(configured) => Ok(configured),
            None => Err(Diagnostic::error("the provider has not been configured").into()),
        }
    }

    fn decode(&mut self, encoded: &Option<DynamicValue>) -> CallResult<Value> {
        self.codec.decode(encoded.as_ref(), self.block.ty()).map_err(malformed_value)
    }

    /// Decodes a value that the protocol does not allow to be null or unknown.
    fn decode_object(&mut self, encoded: &Option<DynamicValue>) -> CallResult<Value> {
        let value = self.decode(encoded)?;
        require_object(&value)?;
        Ok(value)
    }

    fn encode(&self, value: &Value) -> Option<DynamicValue> {
        Some(self.codec.encode(value, self.block.ty()))
    }

    /// Encodes the identity of `object`, if its type has an identity and no part of that is unknown or null.
    fn encode_identity(&self, schema: &ResourceSchema, object: &Value) -> Option<proto::Identity> {
        let identity = schema.identity_of(object)?;
        if !identity.is_wholly_known() || identity.any(&Value::is_null) {
            return None;
        }
        let ty = schema::identity_type(schema)?;
        Some(proto::Identity { data: Some(self.codec.encode(&identity, &ty)) })
    }

    /// Returns the value in a provider's answer and keeps its warnings for the response, or fails with its errors.
    fn unpack_answer<T>(&mut self, answer: Answer<T>) -> CallResult<T> {
        let Some(value) = answer.value else { return Err(answer.diagnostics) };
        self.diagnostics.extend(answer.diagnostics);
        Ok(value)
    }
}

fn require_object(value: &Value) -> CallResult<()> {
    if value.fields().is_none() {
        return Err(malformed_value("an object is required".into()));
    }
    Ok(())
}

fn require_identity_type(schema: &ResourceSchema) -> Result<Type, Diagnostic> {
    schema::identity_type(schema).ok_or_else(|| Diagnostic::error("this resource type has no identity"))
}

fn malformed_value(mismatch: Mismatch) -> Diagnostics {
    Diagnostic::error(format!("the provider cannot take this value: {}", mismatch.problem)).path(mismatch.path).into()
}
