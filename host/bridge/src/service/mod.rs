//! What each call of the protocol does. The transport knows nothing of providers, and this
//! nothing of gRPC.

mod change;
mod check;
mod read;

use std::sync::{Arc, OnceLock};

use bulkhead_model::schema::{Block, ProviderSchema, ResourceSchema};
use bulkhead_model::{Diagnostic, Diagnostics, Mismatch, Mode, Value};
use bulkhead_provider::{Answer, Call, Configured, Provider};
use futures::future::{BoxFuture, Shared};
use tokio::sync::OnceCell;

use crate::msgpack::Codec;
use crate::proto::{self, DynamicValue, Reply};
use crate::{diagnostics, schema};

type Loading = Shared<BoxFuture<'static, Result<Arc<dyn Provider>, Diagnostic>>>;

/// The provider of this process. Terraform starts one process for each `provider` block.
pub(crate) struct Service {
    loading: Loading,
    loaded: OnceCell<Result<Arc<dyn Provider>, Diagnostic>>,
    configured: OnceLock<Arc<dyn Configured>>,
}

/// One call: its provider, the block that it is about, and what there is to say so far.
pub(crate) struct Exchange<'a> {
    service: &'a Service,
    provider: &'a Arc<dyn Provider>,
    codec: Codec,
    call: Call,
    block: &'a Block,
    said: Diagnostics,
}

/// A call's response, or the errors that it ends with.
type Outcome<T> = Result<T, Diagnostics>;

impl Service {
    pub(crate) fn new(loading: Loading) -> Self {
        Self { loading, loaded: OnceCell::new(), configured: OnceLock::new() }
    }

    /// Begins a call, once the provider has loaded. If it does not, this gives the call's response.
    pub(crate) async fn begin<R: Reply>(&self) -> Result<Exchange<'_>, R> {
        match self.loaded.get_or_init(|| self.loading.clone()).await {
            Ok(provider) => {
                let (call, block) = (Call::new(provider.name()), &provider.schema().provider);
                Ok(Exchange {
                    service: self,
                    provider,
                    codec: Codec::default(),
                    call,
                    block,
                    said: Diagnostics::default(),
                })
            }
            Err(error) => Err(reply(R::default(), error.clone().into(), &Block::default())),
        }
    }
}

fn reply<R: Reply>(mut response: R, said: Diagnostics, block: &Block) -> R {
    response.diagnostics().extend(said.into_iter().map(|ours| diagnostics::diagnostic(ours, block)));
    response
}

impl<'a> Exchange<'a> {
    /// The response, with all that was said.
    pub(crate) fn finish<R: Reply>(mut self, outcome: Outcome<R>) -> R {
        let response = outcome.map_err(|errors| self.said.extend(errors)).unwrap_or_default();
        reply(response, self.said, self.block)
    }

    fn schema(&self) -> &'a ProviderSchema {
        self.provider.schema()
    }

    /// Makes this a call about a resource or data source.
    fn about(&mut self, mode: Mode, type_name: &str) -> Outcome<&'a ResourceSchema> {
        let schema = self.schema().get(mode, type_name)?;
        (self.call, self.block) = (Call::new(type_name), &schema.block);
        Ok(schema)
    }

    fn configured(&self) -> Outcome<&'a Arc<dyn Configured>> {
        Ok(self.service.configured.get().ok_or_else(|| Diagnostic::error("the provider has not been configured"))?)
    }

    fn decode(&mut self, wire: &Option<DynamicValue>) -> Outcome<Value> {
        self.codec.decode(wire.as_ref(), self.block.ty()).map_err(malformed)
    }

    /// Like [`decode`](Self::decode), where the protocol leaves no room for null or unknown.
    fn decode_object(&mut self, wire: &Option<DynamicValue>) -> Outcome<Value> {
        object(self.decode(wire)?)
    }

    fn encode(&self, value: &Value) -> Option<DynamicValue> {
        Some(self.codec.encode(value, self.block.ty()))
    }

    /// An object's identity, if its type has one and all of that is known.
    fn identity(&self, schema: &ResourceSchema, object: &Value) -> Option<proto::Identity> {
        let identity = schema.identity_of(object).filter(|it| it.is_wholly_known() && !it.any(&Value::is_null))?;
        Some(proto::Identity { data: Some(self.codec.encode(&identity, &schema::identity_type(schema)?)) })
    }

    fn take<T>(&mut self, answer: Answer<T>) -> Outcome<T> {
        let Some(value) = answer.value else { return Err(answer.diagnostics) };
        self.said.extend(answer.diagnostics);
        Ok(value)
    }
}

fn object(value: Value) -> Outcome<Value> {
    if value.fields().is_some() { Ok(value) } else { Err(malformed("an object is required".into())) }
}

fn malformed(mismatch: Mismatch) -> Diagnostics {
    Diagnostic::error(format!("the provider cannot take this value: {}", mismatch.problem)).path(mismatch.path).into()
}
