//! The calls that only look: upgrades, refresh, import and data sources.

use bulkhead_model::schema::ResourceSchema;
use bulkhead_model::{Diagnostic, Mode, Type, Value};
use bulkhead_sandbox::Object;
use serde_json::Value as Json;

use super::{Exchange, Outcome, malformed};
use crate::proto::{
    DataRequest, Identity, ImportRequest, ImportResponse, Imported, ReadRequest, ReadResponse, StateResponse,
    UpgradeIdentityResponse, UpgradeRequest,
};
use crate::schema::identity_type;

impl Exchange<'_> {
    pub(crate) async fn upgrade(&mut self, request: UpgradeRequest) -> Outcome<StateResponse> {
        self.about(Mode::Managed, &request.type_name)?;
        let (stored, version) = (self.stored(&request)?, request.version.cast_unsigned());
        let value = self.take(self.provider.upgrade(&self.call, &request.type_name, version, &stored).await)?;
        Ok(StateResponse { state: self.encode(&value), ..Default::default() })
    }

    /// An identity is only some of the attributes, so the next read puts right whatever this drops.
    pub(crate) async fn upgrade_identity(&mut self, request: UpgradeRequest) -> Outcome<UpgradeIdentityResponse> {
        let ty = required_identity(self.about(Mode::Managed, &request.type_name)?)?;
        let stored = self.stored(&request)?;
        let Type::Object(types) = &ty else { return Ok(Default::default()) };
        let kept =
            |name: &str, ty: &Type| Value::from_json(&stored[name], ty).unwrap_or_else(|_| Value::Null(ty.clone()));
        let identity = Value::object(types.iter().map(|(name, ty)| (name.clone(), kept(name, ty))));
        let identity = Some(Identity { data: Some(self.codec.encode(&identity, &ty)) });
        Ok(UpgradeIdentityResponse { identity, ..Default::default() })
    }

    fn stored(&mut self, request: &UpgradeRequest) -> Outcome<Json> {
        match request.raw.as_ref().filter(|raw| !raw.json.is_empty()) {
            Some(raw) => self.codec.parse_json(&raw.json).map_err(malformed),
            None => {
                Err(Diagnostic::error("the stored object is in Terraform 0.11's flat form, which is not supported")
                    .into())
            }
        }
    }

    pub(crate) async fn read(&mut self, request: ReadRequest) -> Outcome<ReadResponse> {
        let (schema, configured) = (self.about(Mode::Managed, &request.type_name)?, self.configured()?);
        let current = Object { value: self.decode_object(&request.current)?, private: request.private };
        let found = if configured.is_known() {
            self.take(configured.read(&self.call, &request.type_name, &current).await)?
        } else {
            self.said.push(Diagnostic::warning(
                "not refreshed, because the provider's configuration is not known until apply",
            ));
            Some(current)
        };
        let Object { value, private } = found.unwrap_or(Object { value: Value::NULL, private: Vec::new() });
        Ok(ReadResponse {
            state: self.encode(&value),
            private,
            identity: self.identity(schema, &value),
            ..Default::default()
        })
    }

    pub(crate) async fn import(&mut self, request: ImportRequest) -> Outcome<ImportResponse> {
        let ImportRequest { type_name, mut id, identity } = request;
        let (schema, configured) = (self.about(Mode::Managed, &type_name)?, self.configured()?);
        if let Some(identity) = identity.and_then(|identity| identity.data).filter(|_| id.is_empty()) {
            let identity = self.codec.decode(Some(&identity), &required_identity(schema)?).map_err(malformed)?;
            // A provider imports by one string, which only an identity of one string can stand for.
            let parts: Vec<_> = identity.children().map(|(_, part)| part.as_str()).collect();
            let [Some(only)] = parts[..] else {
                return Err(
                    Diagnostic::error(format!("`{type_name}` can be imported by `id`, but not by `identity`")).into()
                );
            };
            id = only.to_owned();
        }
        let Object { value, private } = self.take(configured.import(&self.call, &type_name, &id).await)?;
        let imported =
            Imported { type_name, state: self.encode(&value), private, identity: self.identity(schema, &value) };
        Ok(ImportResponse { imported: vec![imported], ..Default::default() })
    }

    pub(crate) async fn read_data(&mut self, request: DataRequest) -> Outcome<StateResponse> {
        self.about(Mode::Data, &request.type_name)?;
        let config = self.decode_object(&request.config)?;
        let value = self.take(self.configured()?.read_data(&self.call, &request.type_name, &config).await)?;
        Ok(StateResponse { state: self.encode(&value), ..Default::default() })
    }
}

fn required_identity(schema: &ResourceSchema) -> Result<Type, Diagnostic> {
    identity_type(schema).ok_or_else(|| Diagnostic::error("this resource type has no identity"))
}
