//! The calls that come before any object: schemas, validation and configuration.

use bulkhead_model::schema::Attribute;
use bulkhead_model::{Diagnostic, Mode};

use super::{Exchange, Outcome};
use crate::proto::{
    ConfigureRequest, DataRequest, Empty, IdentitySchemasResponse, SchemaResponse, ValidateProviderRequest,
    ValidateProviderResponse, ValidateResourceRequest, Verdict,
};
use crate::schema;

impl Exchange<'_> {
    pub(crate) async fn get_schema(&mut self, _: Empty) -> Outcome<SchemaResponse> {
        Ok(schema::provider(self.schema())?)
    }

    pub(crate) async fn get_identity_schemas(&mut self, _: Empty) -> Outcome<IdentitySchemasResponse> {
        Ok(IdentitySchemasResponse { schemas: schema::identities(self.schema()), ..Default::default() })
    }

    pub(crate) async fn validate_provider(
        &mut self,
        request: ValidateProviderRequest,
    ) -> Outcome<ValidateProviderResponse> {
        let (block, config) = (&self.schema().provider, self.decode(&request.config)?);
        // Configuring checks again, with the variables that may fill what is missing, and gives the warnings.
        let is_about_given = |found: &Diagnostic| {
            found
                .path
                .as_ref()
                .and_then(|path| config.at(path))
                .is_some_and(|it| !it.is_null() && it.fields().is_none())
        };
        let found = block.validate(&block.mark_sensitive(&config));
        self.said.extend(found.into_iter().filter(|found| found.is_error() && is_about_given(found)));
        Ok(Default::default())
    }

    pub(crate) async fn configure(&mut self, request: ConfigureRequest) -> Outcome<Verdict> {
        let config = self.decode(&request.config)?;
        let config = if config.is_null() { self.schema().provider.empty() } else { config };
        let configured = self.take(self.provider.configure(&self.call, &config).await)?;
        self.service.configured.set(configured).map_err(|_| Diagnostic::error("the provider is configured already"))?;
        Ok(Default::default())
    }

    pub(crate) async fn validate_resource(&mut self, request: ValidateResourceRequest) -> Outcome<Verdict> {
        let block = &self.about(Mode::Managed, &request.type_name)?.block;
        let config = self.decode_object(&request.config)?;
        let without = |attribute: &Attribute, value| if attribute.write_only { attribute.absent() } else { value };
        if !request.capabilities.is_some_and(|client| client.write_only_attributes_allowed)
            && block.map_attributes(&config, &without) != config
        {
            let error = Diagnostic::error("a write-only attribute is set, and this version would store it");
            self.said.push(error.hint("use Terraform or OpenTofu 1.11 or later"));
        }
        self.said.extend(self.provider.validate(&self.call, Mode::Managed, &request.type_name, &config).await);
        Ok(Default::default())
    }

    pub(crate) async fn validate_data(&mut self, request: DataRequest) -> Outcome<Verdict> {
        self.about(Mode::Data, &request.type_name)?;
        let config = self.decode_object(&request.config)?;
        self.said.extend(self.provider.validate(&self.call, Mode::Data, &request.type_name, &config).await);
        Ok(Default::default())
    }
}
