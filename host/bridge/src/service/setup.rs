//! The calls that come before any object is read or changed: schemas, validation and configuration.

use bulkhead_model::schema::{Attribute, Block};
use bulkhead_model::{Diagnostic, Mode, Value};

use super::{CallHandler, CallResult};
use crate::schema;
use bulkhead_protocol::proto::{
    ConfigureRequest, DataRequest, DiagnosticsResponse, Empty, IdentitySchemasResponse, SchemaResponse,
    ValidateProviderRequest, ValidateProviderResponse, ValidateResourceRequest,
};

impl CallHandler<'_> {
    pub(crate) async fn get_provider_schema(&mut self, _: Empty) -> CallResult<SchemaResponse> {
        Ok(schema::provider_schema(self.schema())?)
    }

    pub(crate) async fn get_resource_identity_schemas(&mut self, _: Empty) -> CallResult<IdentitySchemasResponse> {
        Ok(IdentitySchemasResponse { schemas: schema::identity_schemas(self.schema()), ..Default::default() })
    }

    /// Reports only the errors in arguments that are set. Configuring the provider validates again, with the
    /// environment variables that may fill in missing arguments, and reports the warnings too.
    pub(crate) async fn validate_provider_config(
        &mut self,
        request: ValidateProviderRequest,
    ) -> CallResult<ValidateProviderResponse> {
        let block = &self.schema().provider;
        let config = self.decode(&request.config)?;
        for diagnostic in block.validate(&block.mark_sensitive(&config)) {
            if diagnostic.is_error() && is_about_set_argument(&diagnostic, &config) {
                self.diagnostics.push(diagnostic);
            }
        }
        Ok(ValidateProviderResponse::default())
    }

    pub(crate) async fn configure_provider(&mut self, request: ConfigureRequest) -> CallResult<DiagnosticsResponse> {
        let mut config = self.decode(&request.config)?;
        if config.is_null() {
            config = self.schema().provider.empty();
        }
        let answer = self.provider.configure(&self.call, &config).await;
        let configured = self.unpack_answer(answer)?;
        if self.service.configured.set(configured).is_err() {
            return Err(Diagnostic::error("the provider is configured already").into());
        }
        Ok(DiagnosticsResponse::default())
    }

    pub(crate) async fn validate_resource_config(
        &mut self,
        request: ValidateResourceRequest,
    ) -> CallResult<DiagnosticsResponse> {
        let schema = self.select_type(Mode::Managed, &request.type_name)?;
        let config = self.decode_object(&request.config)?;
        let supports_write_only = request.capabilities.is_some_and(|client| client.write_only_attributes_allowed);
        if !supports_write_only && sets_write_only_attribute(&schema.block, &config) {
            let summary = "a write-only attribute is set, and this version of Terraform or OpenTofu would store it";
            self.diagnostics.push(Diagnostic::error(summary).hint("use Terraform or OpenTofu 1.11 or later"));
        }
        self.diagnostics.extend(self.provider.validate(&self.call, Mode::Managed, &request.type_name, &config).await);
        Ok(DiagnosticsResponse::default())
    }

    pub(crate) async fn validate_data_resource_config(
        &mut self,
        request: DataRequest,
    ) -> CallResult<DiagnosticsResponse> {
        self.select_type(Mode::Data, &request.type_name)?;
        let config = self.decode_object(&request.config)?;
        self.diagnostics.extend(self.provider.validate(&self.call, Mode::Data, &request.type_name, &config).await);
        Ok(DiagnosticsResponse::default())
    }
}

/// Returns whether `diagnostic` points at a value that `config` sets, other than a block, an object or a map.
fn is_about_set_argument(diagnostic: &Diagnostic, config: &Value) -> bool {
    let Some(path) = &diagnostic.path else { return false };
    let Some(value) = config.at(path) else { return false };
    !value.is_null() && value.fields().is_none()
}

fn sets_write_only_attribute(block: &Block, config: &Value) -> bool {
    let clear_write_only = |attribute: &Attribute, value| if attribute.write_only { attribute.absent() } else { value };
    block.map_attributes(config, &clear_write_only) != *config
}
