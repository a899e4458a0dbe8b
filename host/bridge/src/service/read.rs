//! The calls that read real objects and change nothing: refresh, import and data sources.

use bulkhead_model::{Diagnostic, Mode, Value};
use bulkhead_provider::Object;

use super::{CallHandler, CallResult, malformed_value, require_identity_type};
use bulkhead_protocol::proto::{
    DataRequest, Identity, ImportRequest, ImportResponse, ImportedResource, ReadRequest, ReadResponse, StateResponse,
};

impl CallHandler<'_> {
    pub(crate) async fn read_resource(&mut self, request: ReadRequest) -> CallResult<ReadResponse> {
        let schema = self.select_type(Mode::Managed, &request.type_name)?;
        let provider = self.configured_provider()?;
        let current = Object::new(self.decode_object(&request.current_state)?, request.private);
        let refreshed = if provider.is_known() {
            let answer = provider.read(&self.call, &request.type_name, &current).await;
            self.unpack_answer(answer)?.unwrap_or(Object::new(Value::NULL, Vec::new()))
        } else {
            let summary = "not refreshed, because the provider's configuration is not known until apply";
            self.diagnostics.push(Diagnostic::warning(summary));
            current
        };
        Ok(ReadResponse {
            state: self.encode(&refreshed.value),
            identity: self.encode_identity(schema, &refreshed.value),
            private: refreshed.private,
            ..Default::default()
        })
    }

    /// Imports an object by its ID or by its identity. A provider imports by one string, so an identity works only
    /// if it consists of one string that is also the object's ID.
    pub(crate) async fn import_resource_state(&mut self, request: ImportRequest) -> CallResult<ImportResponse> {
        let ImportRequest { type_name, id, identity } = request;
        let schema = self.select_type(Mode::Managed, &type_name)?;
        let provider = self.configured_provider()?;
        let requested_identity = match identity {
            Some(Identity { data: Some(encoded) }) if id.is_empty() => {
                let identity_type = require_identity_type(schema)?;
                Some(self.codec.decode(Some(&encoded), &identity_type).map_err(malformed_value)?)
            }
            _ => None,
        };
        let id = match &requested_identity {
            Some(identity) => single_string(identity).ok_or_else(|| identity_not_importable(&type_name))?,
            None => &id,
        };

        let answer = provider.import(&self.call, &type_name, id).await;
        let object = self.unpack_answer(answer)?;
        if let Some(requested) = &requested_identity
            && let Some(found) = schema.identity_of(&object.value)
            && !requested.same(&found)
        {
            let detail = "The identity's value was tried as an `id`, and led to an object with a different identity.";
            return Err(identity_not_importable(&type_name).detail(detail).into());
        }
        let imported = ImportedResource {
            type_name,
            state: self.encode(&object.value),
            identity: self.encode_identity(schema, &object.value),
            private: object.private,
        };
        Ok(ImportResponse { imported: vec![imported], ..Default::default() })
    }

    pub(crate) async fn read_data_source(&mut self, request: DataRequest) -> CallResult<StateResponse> {
        self.select_type(Mode::Data, &request.type_name)?;
        let config = self.decode_object(&request.config)?;
        let provider = self.configured_provider()?;
        // Bulkhead's engine would defer the read until apply, but a provider cannot ask Terraform to do that.
        if !provider.is_known() {
            let error = Diagnostic::error("cannot read: the provider's configuration is not known until apply");
            let hint = "give this block a `depends_on` with the resources that the `provider` block uses";
            return Err(error.hint(hint).into());
        }
        let answer = provider.read_data(&self.call, &request.type_name, &config).await;
        let value = self.unpack_answer(answer)?;
        Ok(StateResponse { state: self.encode(&value), ..Default::default() })
    }
}

/// Returns the value of an identity that consists of exactly one string.
fn single_string(identity: &Value) -> Option<&str> {
    let attributes = identity.fields()?;
    if attributes.len() != 1 {
        return None;
    }
    attributes.values().next()?.as_str()
}

fn identity_not_importable(type_name: &str) -> Diagnostic {
    Diagnostic::error(format!("`{type_name}` can be imported by `id`, but not by `identity`"))
}
