//! The calls that the host makes to a Go provider, one for each method of the plugin protocol.

use std::sync::Arc;

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Path, Value};
use bulkhead_protocol::client::{Method, path_from_proto};
use bulkhead_protocol::msgpack;
use bulkhead_protocol::proto::{
    ApplyResponse, ChangeRequest, ClientCapabilities, ConfigureRequest, DataRequest, DiagnosticsResponse, DynamicValue,
    ImportRequest, ImportResponse, PlanResponse, RawState, ReadRequest, ReadResponse, StateResponse, UpgradeRequest,
    ValidateProviderRequest, ValidateProviderResponse, ValidateResourceRequest,
};
use bulkhead_provider::Object;
use prost::Message;

use super::Workers;
use super::responses::{convert_diagnostics, convert_object, convert_outcome, has_errors};
use crate::bindings::resources::{self, Outcome};
use crate::bindings::types;
use crate::codec::Codec;
use crate::operation::{Operation, Report};
use crate::scope::ConfigScope;

/// The version of Terraform that providers are told they run under. It is the first with write-only attributes.
const TERRAFORM_VERSION: &str = "1.11.0";

/// The answer to a call, or the reason why there is none, with what the host observed.
type Reported<T> = (Result<T, Diagnostic>, Report);

/// The arguments of a plan or of a write. A null `prior` means a create, and a null `new` object a delete.
pub(crate) struct Change<'a> {
    pub(crate) config: &'a Value,
    pub(crate) prior: &'a Value,
    /// The proposed object for a plan, and the planned one for a write, with the private data for the provider.
    pub(crate) new: &'a Object,
}

/// A Go provider's plan.
pub(crate) struct Plan {
    /// The planned object, which is `None` for a delete or after an error.
    pub(crate) object: Option<types::Object>,
    /// The private data for the write, which a delete has too.
    pub(crate) private: Vec<u8>,
    /// The paths at which a change forces a replacement.
    pub(crate) requires_replace: Vec<Path>,
    /// Whether the provider is built on SDKv2, whose plans need not match the configuration.
    pub(crate) is_legacy: bool,
    pub(crate) diagnostics: Vec<types::Diagnostic>,
}

fn encode(value: &Value, block: &Block) -> Option<DynamicValue> {
    Some(msgpack::Codec::default().encode(value, block.ty()))
}

impl Change<'_> {
    fn to_request(&self, codec: &Codec) -> ChangeRequest {
        let block = &codec.schema().block;
        ChangeRequest {
            type_name: codec.type_name().to_owned(),
            prior_state: encode(self.prior, block),
            new_state: encode(&self.new.value, block),
            config: encode(self.config, block),
            private: Codec::provider_private(self.new),
        }
    }
}

impl Workers {
    /// Returns the workers for a `provider` block, whose value is `config`.
    pub(crate) fn configured(&self, scope: &Arc<ConfigScope>, block: &Block, config: &Value) -> Self {
        let request = ConfigureRequest { terraform_version: TERRAFORM_VERSION.into(), config: encode(config, block) };
        self.with_configuration(scope, request.encode_to_vec())
    }

    /// Validates the `config` of the block that `subject` names, whose schema is `block`.
    pub(crate) async fn validate(
        &self,
        operation: Operation,
        subject: resources::Block,
        block: &Block,
        config: &Value,
    ) -> Reported<Vec<types::Diagnostic>> {
        let config = encode(config, block);
        let only_diagnostics = |(result, report): Reported<DiagnosticsResponse>| {
            (result.map(|response| convert_diagnostics(response.diagnostics)), report)
        };
        match subject {
            resources::Block::Provider => {
                let request = ValidateProviderRequest { config };
                let (result, report) = self.call(operation, Method::ValidateProviderConfig, request).await;
                (result.map(|response: ValidateProviderResponse| convert_diagnostics(response.diagnostics)), report)
            }
            resources::Block::Managed(type_name) => {
                let capabilities = Some(ClientCapabilities { write_only_attributes_allowed: true });
                let request = ValidateResourceRequest { type_name, config, capabilities };
                only_diagnostics(self.call(operation, Method::ValidateResourceConfig, request).await)
            }
            resources::Block::Data(type_name) => {
                let request = DataRequest { type_name, config };
                only_diagnostics(self.call(operation, Method::ValidateDataResourceConfig, request).await)
            }
        }
    }

    pub(crate) async fn upgrade(
        &self,
        operation: Operation,
        codec: &Codec,
        version: u64,
        json: String,
    ) -> Reported<Outcome> {
        let raw_state = Some(RawState { json: json.into_bytes() });
        let request = UpgradeRequest { type_name: codec.type_name().to_owned(), version: version as i64, raw_state };
        self.call_for_state(operation, codec, Method::UpgradeResourceState, request).await
    }

    pub(crate) async fn read_data(&self, operation: Operation, codec: &Codec, config: &Value) -> Reported<Outcome> {
        let request =
            DataRequest { type_name: codec.type_name().to_owned(), config: encode(config, &codec.schema().block) };
        self.call_for_state(operation, codec, Method::ReadDataSource, request).await
    }

    async fn call_for_state(
        &self,
        operation: Operation,
        codec: &Codec,
        method: Method,
        request: impl Message,
    ) -> Reported<Outcome> {
        let (result, report) = self.call(operation, method, request).await;
        let convert =
            |StateResponse { state, diagnostics }| convert_outcome(codec, &report, state, Vec::new(), diagnostics);
        (result.and_then(convert), report)
    }

    pub(crate) async fn read(&self, operation: Operation, codec: &Codec, current: &Object) -> Reported<Outcome> {
        let request = ReadRequest {
            type_name: codec.type_name().to_owned(),
            current_state: encode(&current.value, &codec.schema().block),
            private: Codec::provider_private(current),
        };
        let (result, report) = self.call(operation, Method::ReadResource, request).await;
        let convert = |ReadResponse { state, private, diagnostics, .. }| {
            convert_outcome(codec, &report, state, private, diagnostics)
        };
        (result.and_then(convert), report)
    }

    /// Returns as much of an object as its import id tells. The caller has to read the rest.
    pub(crate) async fn import(&self, operation: Operation, codec: &Codec, id: &str) -> Reported<Outcome> {
        let request = ImportRequest { type_name: codec.type_name().to_owned(), id: id.to_owned(), identity: None };
        let (result, report) = self.call(operation, Method::ImportResourceState, request).await;
        let convert = |ImportResponse { mut imported, diagnostics }| {
            // A few old importers add related objects of other types, which need imports of their own.
            imported.retain(|resource| resource.type_name == codec.type_name());
            if imported.len() > 1 {
                return Err(Diagnostic::error(format!(
                    "the id stands for {} objects, and only one can be imported",
                    imported.len()
                )));
            }
            let resource = imported.pop().unwrap_or_default();
            convert_outcome(codec, &report, resource.state, resource.private, diagnostics)
        };
        (result.and_then(convert), report)
    }

    /// Returns whether the provider wants to plan deletes too, which lets it refuse one.
    pub(crate) fn plans_deletes(&self) -> bool {
        self.capabilities.plan_destroy
    }

    pub(crate) async fn plan(&self, operation: Operation, codec: &Codec, change: Change<'_>) -> Reported<Plan> {
        let (result, report) = self.call(operation, Method::PlanResourceChange, change.to_request(codec)).await;
        let convert = |response: PlanResponse| {
            let state = response.state.filter(|_| !has_errors(&response.diagnostics));
            let object = convert_object(codec, state.as_ref(), response.private.clone());
            Ok(Plan {
                object: object.map_err(|mismatch| report.invalid_answer(mismatch))?,
                requires_replace: response.requires_replace.into_iter().map(path_from_proto).collect(),
                private: response.private,
                is_legacy: response.legacy_type_system,
                diagnostics: convert_diagnostics(response.diagnostics),
            })
        };
        (result.and_then(convert), report)
    }

    /// Creates, updates or deletes an object.
    pub(crate) async fn apply(&self, operation: Operation, codec: &Codec, change: Change<'_>) -> Reported<Outcome> {
        let (result, mut report) = self.call(operation, Method::ApplyResourceChange, change.to_request(codec)).await;
        let result = result.and_then(|response: ApplyResponse| {
            report.may_differ_from_plan = response.legacy_type_system;
            convert_outcome(codec, &report, response.state, response.private, response.diagnostics)
        });
        (result, report)
    }
}
