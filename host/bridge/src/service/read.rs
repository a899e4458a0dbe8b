//! The calls that only look: upgrades, moves, refresh, import and data sources.

use bulkhead_model::schema::ResourceSchema;
use bulkhead_model::{Diagnostic, Mode, Type, Value};
use bulkhead_provider::Object;
use serde_json::Value as Json;

use super::{Exchange, Outcome, malformed};
use crate::proto::{
    DataRequest, Identity, ImportRequest, ImportResponse, Imported, MoveRequest, MoveResponse, ReadRequest,
    ReadResponse, StateResponse, UpgradeIdentityResponse, UpgradeRequest,
};
use crate::schema::identity_type;

impl Exchange<'_> {
    pub(crate) async fn upgrade(&mut self, request: UpgradeRequest) -> Outcome<StateResponse> {
        let value = self.upgraded(&request).await?;
        Ok(StateResponse { state: self.encode(&value), ..Default::default() })
    }

    /// A `moved` block. The object of a Go namesake is taken as it would be after `state replace-provider`.
    pub(crate) async fn move_in(&mut self, request: MoveRequest) -> Outcome<MoveResponse> {
        let MoveRequest { from_type, version, raw, type_name, private } = request;
        let schema = self.about(Mode::Managed, &type_name)?;
        if from_type != type_name {
            let error = Diagnostic::error(format!("cannot move a `{from_type}` to the type `{type_name}`"));
            return Err(error.hint("use a `removed` block, and import the object or create it again").into());
        }
        let value = self.upgraded(&UpgradeRequest { type_name, version, raw }).await?;
        let (state, identity) = (self.encode(&value), self.identity(schema, &value));
        Ok(MoveResponse { state, private, identity, ..Default::default() })
    }

    async fn upgraded(&mut self, request: &UpgradeRequest) -> Outcome<Value> {
        let ty = self.about(Mode::Managed, &request.type_name)?.block.ty();
        let (stored, version) = (self.stored(request, ty)?, request.version.cast_unsigned());
        self.take(self.provider.upgrade(&self.call, &request.type_name, version, &stored).await)
    }

    /// An identity is only some of the attributes, so the next read puts right whatever this drops.
    pub(crate) async fn upgrade_identity(&mut self, request: UpgradeRequest) -> Outcome<UpgradeIdentityResponse> {
        let ty = required_identity(self.about(Mode::Managed, &request.type_name)?)?;
        let stored = self.stored(&request, &ty)?;
        let Type::Object(types) = &ty else { return Ok(Default::default()) };
        let kept =
            |name: &str, ty: &Type| Value::from_json(&stored[name], ty).unwrap_or_else(|_| Value::Null(ty.clone()));
        let identity = Value::object(types.iter().map(|(name, ty)| (name.clone(), kept(name, ty))));
        let identity = Some(Identity { data: Some(self.codec.encode(&identity, &ty)) });
        Ok(UpgradeIdentityResponse { identity, ..Default::default() })
    }

    fn stored(&mut self, request: &UpgradeRequest, ty: &Type) -> Outcome<Json> {
        match request.raw.as_ref().filter(|raw| !raw.json.is_empty()) {
            Some(raw) => self.codec.parse_json(&raw.json, ty).map_err(malformed),
            None => {
                Err(Diagnostic::error("the stored object is in Terraform 0.11's flat form, which is not supported")
                    .into())
            }
        }
    }

    pub(crate) async fn read(&mut self, request: ReadRequest) -> Outcome<ReadResponse> {
        let (schema, configured) = (self.about(Mode::Managed, &request.type_name)?, self.configured()?);
        let current = Object::new(self.decode_object(&request.current)?, request.private);
        let found = if configured.is_known() {
            self.take(configured.read(&self.call, &request.type_name, &current).await)?
        } else {
            self.said.push(Diagnostic::warning(
                "not refreshed, because the provider's configuration is not known until apply",
            ));
            Some(current)
        };
        let Object { value, private, .. } = found.unwrap_or(Object::new(Value::NULL, Vec::new()));
        Ok(ReadResponse {
            state: self.encode(&value),
            private,
            identity: self.identity(schema, &value),
            ..Default::default()
        })
    }

    pub(crate) async fn import(&mut self, request: ImportRequest) -> Outcome<ImportResponse> {
        let ImportRequest { type_name, id, identity } = request;
        let (schema, configured) = (self.about(Mode::Managed, &type_name)?, self.configured()?);
        let wanted = match identity.and_then(|identity| identity.data).filter(|_| id.is_empty()) {
            Some(wire) => Some(self.codec.decode(Some(&wire), &required_identity(schema)?).map_err(malformed)?),
            None => None,
        };
        // A provider imports by one string, which only an identity of one string can stand for.
        let only_by_id = || Diagnostic::error(format!("`{type_name}` can be imported by `id`, but not by `identity`"));
        let id = wanted.as_ref().map_or(Some(&*id), only_string).ok_or_else(only_by_id)?;
        let Object { value, private, .. } = self.take(configured.import(&self.call, &type_name, id).await)?;
        if wanted.zip(schema.identity_of(&value)).is_some_and(|(wanted, found)| !wanted.same(&found)) {
            return Err(only_by_id().detail("Taken as an id, that leads to an object with another identity.").into());
        }
        let imported =
            Imported { type_name, state: self.encode(&value), private, identity: self.identity(schema, &value) };
        Ok(ImportResponse { imported: vec![imported], ..Default::default() })
    }

    pub(crate) async fn read_data(&mut self, request: DataRequest) -> Outcome<StateResponse> {
        self.about(Mode::Data, &request.type_name)?;
        let (config, configured) = (self.decode_object(&request.config)?, self.configured()?);
        // The engine would put the read off until apply. A provider cannot ask Terraform for that.
        if !configured.is_known() {
            let error = Diagnostic::error("cannot read: the provider's configuration is not known until apply");
            return Err(error
                .hint("give this block a `depends_on` with the resources that the `provider` block uses")
                .into());
        }
        let value = self.take(configured.read_data(&self.call, &request.type_name, &config).await)?;
        Ok(StateResponse { state: self.encode(&value), ..Default::default() })
    }
}

fn required_identity(schema: &ResourceSchema) -> Result<Type, Diagnostic> {
    identity_type(schema).ok_or_else(|| Diagnostic::error("this resource type has no identity"))
}

fn only_string(identity: &Value) -> Option<&str> {
    identity.fields().filter(|parts| parts.len() == 1)?.values().next()?.as_str()
}
