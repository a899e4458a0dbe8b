//! The calls that bring what Terraform has stored up to the provider's current schema.

use bulkhead_model::{Diagnostic, Mode, Type, Value};
use serde_json::Value as Json;

use super::{CallHandler, CallResult, malformed_value, require_identity_type};
use bulkhead_protocol::proto::{
    Identity, MoveRequest, MoveResponse, StateResponse, UpgradeIdentityResponse, UpgradeRequest,
};

impl CallHandler<'_> {
    pub(crate) async fn upgrade_resource_state(&mut self, request: UpgradeRequest) -> CallResult<StateResponse> {
        let value = self.upgrade_object(&request).await?;
        Ok(StateResponse { state: self.encode(&value), ..Default::default() })
    }

    /// Handles a `moved` block that takes an object over from another provider, such as the Go provider of the same
    /// name. The object is upgraded as it would be after `state replace-provider`, so its type must keep its name.
    pub(crate) async fn move_resource_state(&mut self, request: MoveRequest) -> CallResult<MoveResponse> {
        let MoveRequest { source_type_name, version, raw_state, type_name, private } = request;
        let schema = self.select_type(Mode::Managed, &type_name)?;
        if source_type_name != type_name {
            let error = Diagnostic::error(format!("cannot move a `{source_type_name}` to the type `{type_name}`"));
            return Err(error.hint("use a `removed` block, and import the object or create it again").into());
        }
        let value = self.upgrade_object(&UpgradeRequest { type_name, version, raw_state }).await?;
        Ok(MoveResponse {
            state: self.encode(&value),
            private,
            identity: self.encode_identity(schema, &value),
            ..Default::default()
        })
    }

    /// Keeps the attributes of a stored identity that still fit, and makes the others null. An identity is only a
    /// copy of some of the object's attributes, so the next read restores them.
    pub(crate) async fn upgrade_resource_identity(
        &mut self,
        request: UpgradeRequest,
    ) -> CallResult<UpgradeIdentityResponse> {
        let schema = self.select_type(Mode::Managed, &request.type_name)?;
        let identity_type = require_identity_type(schema)?;
        let stored = self.parse_raw_state(&request, &identity_type)?;
        let Type::Object(attribute_types) = &identity_type else { return Ok(UpgradeIdentityResponse::default()) };

        let mut attributes = Vec::new();
        for (name, ty) in attribute_types.iter() {
            let value = Value::from_json(&stored[&**name], ty).unwrap_or_else(|_| Value::Null(ty.clone()));
            attributes.push((name.clone(), value));
        }
        let data = self.codec.encode(&Value::object(attributes), &identity_type);
        Ok(UpgradeIdentityResponse { identity: Some(Identity { data: Some(data) }), ..Default::default() })
    }

    async fn upgrade_object(&mut self, request: &UpgradeRequest) -> CallResult<Value> {
        let schema = self.select_type(Mode::Managed, &request.type_name)?;
        let stored = self.parse_raw_state(request, schema.block.ty())?;
        let version = request.version.cast_unsigned();
        if let Ok(configured) = self.configured_provider()
            && let Some(answer) = configured.upgrade(&self.call, &request.type_name, version, &stored).await
        {
            return self.unpack_answer(answer);
        }
        let answer = self.provider.upgrade(&self.call, &request.type_name, version, &stored).await;
        self.unpack_answer(answer)
    }

    fn parse_raw_state(&mut self, request: &UpgradeRequest, ty: &Type) -> CallResult<Json> {
        if let Some(raw_state) = &request.raw_state
            && !raw_state.json.is_empty()
        {
            return self.codec.parse_json(&raw_state.json, ty).map_err(malformed_value);
        }
        Err(Diagnostic::error("the stored object is in Terraform 0.11's flat form, which is not supported").into())
    }
}
