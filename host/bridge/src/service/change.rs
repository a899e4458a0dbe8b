//! Planning a change, and applying it.

use bulkhead_model::{Diagnostic, Mode, Value};
use bulkhead_provider::{Object, Outcome as WriteOutcome, Written};
use prost::Message;

use super::{Exchange, Outcome, object};
use crate::diagnostics::attribute_path;
use crate::proto::{ApplyResponse, ChangeRequest, PlanResponse, Private};
use crate::schema::has_computed_blocks;

impl Exchange<'_> {
    /// Terraform's own proposal is left aside: the host makes one from the schema, as for the engine.
    pub(crate) async fn plan(&mut self, request: ChangeRequest) -> Outcome<PlanResponse> {
        let (schema, configured) = (self.about(Mode::Managed, &request.type_name)?, self.configured()?);
        let prior = Object::new(self.decode(&request.prior)?, Private::unpack(request.private).prior);
        let config = self.decode(&request.config)?;
        if config.is_null() {
            return Ok(PlanResponse { state: self.encode(&Value::NULL), private: prior.private, ..Default::default() });
        }
        let existing = Some(&prior).filter(|prior| !prior.value.is_null());
        let planned = self.take(configured.plan(&self.call, &request.type_name, existing, &object(config)?).await)?;
        let Object { value, private, .. } = planned.object;
        Ok(PlanResponse {
            state: self.encode(&value),
            requires_replace: planned.replace.iter().map(|path| attribute_path(path, schema.block.ty())).collect(),
            private: Private { prior: prior.private, planned: private }.pack(),
            legacy_type_system: has_computed_blocks(&schema.block),
            identity: self.identity(schema, &value),
            diagnostics: Vec::new(),
        })
    }

    pub(crate) async fn apply(&mut self, request: ChangeRequest) -> Outcome<ApplyResponse> {
        let (type_name, private) = (&request.type_name, Private::unpack(request.private));
        let (schema, configured) = (self.about(Mode::Managed, type_name)?, self.configured()?);
        let prior = Object::new(self.decode(&request.prior)?, private.prior);
        let planned = Object::new(self.decode(&request.next)?, private.planned);
        let Written { outcome, diagnostics, .. } = if planned.value.is_null() {
            object(prior.value.clone())?;
            configured.delete(&self.call, type_name, &prior).await
        } else {
            let config = self.decode_object(&request.config)?;
            object(planned.value.clone())?;
            match prior.value.is_null() {
                true => configured.create(&self.call, type_name, &config, &planned).await,
                false => configured.update(&self.call, type_name, &config, &prior, &planned).await,
            }
        };

        // Any error taints a new object, and an interrupt that only cut short a wait must not.
        let is_complete = matches!(outcome, WriteOutcome::Complete(_));
        self.said.extend(diagnostics.into_iter().filter(|said| !(is_complete && said.is_interrupt())));
        let Object { value, private, .. } = match outcome {
            WriteOutcome::Complete(object) | WriteOutcome::Partial(object) => object,
            WriteOutcome::Gone => Object::new(Value::NULL, Vec::new()),
            WriteOutcome::Unknown => prior,
            // Terraform has no state for "perhaps". As tainted it would be deleted, whoever made it.
            WriteOutcome::Intended(object) => {
                self.said.push(may_exist(&object.value));
                prior
            }
        };
        let (state, identity) = (self.encode(&value), self.identity(schema, &value));
        Ok(ApplyResponse {
            state,
            private,
            identity,
            legacy_type_system: has_computed_blocks(&schema.block),
            diagnostics: Vec::new(),
        })
    }
}

/// The protocol hands an apply only the planned private data, even to delete the object that is being
/// replaced. So a plan that changes the data carries both. Terraform never puts a plan's in the state.
impl Private {
    const MARK: &[u8] = b"\0bulkhead-plan\0";

    fn pack(self) -> Vec<u8> {
        if self.prior == self.planned { self.planned } else { [Self::MARK, &self.encode_to_vec()].concat() }
    }

    fn unpack(bytes: Vec<u8>) -> Self {
        let both = bytes.strip_prefix(Self::MARK).and_then(|both| Self::decode(both).ok());
        both.unwrap_or_else(|| Self { prior: bytes.clone(), planned: bytes })
    }
}

fn may_exist(intended: &Value) -> Diagnostic {
    let name =
        ["id", "name"].into_iter().map(|name| intended.field(name)).find(|it| !it.is_null() && !it.has_sensitive());
    let name = name.map_or_else(|| "the object".into(), ToString::to_string);
    Diagnostic::warning(format!("{name} may have been created, and is not in the state"))
        .hint("look for it, and import or delete it if it exists")
}
