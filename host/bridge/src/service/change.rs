//! The calls that plan a change to a resource and apply it.

use bulkhead_model::schema::ResourceSchema;
use bulkhead_model::{Diagnostic, Mode, Value};
use bulkhead_provider::{Action, Answer, Object, Outcome, PlannedWrite, Written};
use prost::Message;

use super::{CallHandler, CallResult, require_object};
use crate::diagnostics::attribute_path;
use crate::schema::has_computed_blocks;
use bulkhead_protocol::proto::{ApplyResponse, ChangeRequest, PlanResponse};

impl CallHandler<'_> {
    /// Plans a change. Terraform's proposed new state is ignored, because the host makes its own from the schema, as it
    /// does for Bulkhead's engine.
    pub(crate) async fn plan_resource_change(&mut self, request: ChangeRequest) -> CallResult<PlanResponse> {
        let schema = self.select_type(Mode::Managed, &request.type_name)?;
        let provider = self.configured_provider()?;
        let prior = Object::new(self.decode(&request.prior_state)?, PlanPrivateData::unpack(request.private).prior);
        let config = self.decode(&request.config)?;
        if config.is_null() {
            if !prior.value.is_null() {
                self.check_grants(&request.type_name, PlannedWrite::Delete { prior: &prior }).await?;
            }
            return Ok(PlanResponse { state: self.encode(&Value::NULL), private: prior.private, ..Default::default() });
        }
        require_object(&config)?;

        let existing = if prior.value.is_null() { None } else { Some(&prior) };
        let answer = provider.plan(&self.call, &request.type_name, existing, &config).await;
        let plan = self.unpack_answer(answer)?;
        let planned = plan.object;
        // For a replacement, Terraform asks again for the plan of the new object.
        let write = match plan.action {
            Action::None => None,
            Action::Create => Some(PlannedWrite::Create { config: &config, planned: &planned }),
            Action::Update => Some(PlannedWrite::Update { config: &config, prior: &prior, planned: &planned }),
            Action::Replace => Some(PlannedWrite::Delete { prior: &prior }),
        };
        if let Some(write) = write {
            self.check_grants(&request.type_name, write).await?;
        }
        Ok(PlanResponse {
            state: self.encode(&planned.value),
            requires_replace: plan.replace.iter().map(|path| attribute_path(path, schema.block.ty())).collect(),
            private: PlanPrivateData { prior: prior.private, planned: planned.private }.pack(),
            legacy_type_system: self.needs_relaxed_checks(schema),
            identity: self.encode_identity(schema, &planned.value),
            diagnostics: Vec::new(),
        })
    }

    /// Returns whether Terraform must relax its checks of an answer. The host has already made those that apply: to a
    /// Go provider it forgives only what Terraform would.
    fn needs_relaxed_checks(&self, schema: &ResourceSchema) -> bool {
        self.provider.schema().is_go_provider || has_computed_blocks(&schema.block)
    }

    /// Fails if the policy is bound to deny a planned `write`.
    async fn check_grants(&mut self, type_name: &str, write: PlannedWrite<'_>) -> CallResult<()> {
        let denials = self.configured_provider()?.check_grants(&self.call, type_name, write).await;
        let value = if denials.has_errors() { None } else { Some(()) };
        self.unpack_answer(Answer { value, diagnostics: denials })
    }

    pub(crate) async fn apply_resource_change(&mut self, request: ChangeRequest) -> CallResult<ApplyResponse> {
        let type_name = &request.type_name;
        let schema = self.select_type(Mode::Managed, type_name)?;
        let provider = self.configured_provider()?;
        let private = PlanPrivateData::unpack(request.private);
        let prior = Object::new(self.decode(&request.prior_state)?, private.prior);
        let planned = Object::new(self.decode(&request.new_state)?, private.planned);

        let written = if planned.value.is_null() {
            require_object(&prior.value)?;
            provider.delete(&self.call, type_name, &prior).await
        } else {
            let config = self.decode_object(&request.config)?;
            require_object(&planned.value)?;
            if prior.value.is_null() {
                provider.create(&self.call, type_name, &config, &planned).await
            } else {
                provider.update(&self.call, type_name, &config, &prior, &planned).await
            }
        };

        let object = self.object_after_write(written, prior);
        Ok(ApplyResponse {
            state: self.encode(&object.value),
            identity: self.encode_identity(schema, &object.value),
            private: object.private,
            legacy_type_system: self.needs_relaxed_checks(schema),
            diagnostics: Vec::new(),
        })
    }

    /// Returns the object that Terraform is to store after a write, and keeps the write's diagnostics for the response.
    fn object_after_write(&mut self, written: Written, prior: Object) -> Object {
        let is_complete = matches!(written.outcome, Outcome::Complete(_));
        for diagnostic in written.diagnostics {
            // Any error taints a new object, and an interrupt that only cut short a wait must not.
            if is_complete && diagnostic.is_interrupt() {
                continue;
            }
            self.diagnostics.push(diagnostic);
        }
        match written.outcome {
            Outcome::Complete(object) | Outcome::Partial(object) => object,
            Outcome::Gone => Object::new(Value::NULL, Vec::new()),
            Outcome::Unknown => prior,
            // Terraform cannot record that an object may exist. It would delete a tainted object, whoever had created
            // it.
            Outcome::Intended(object) => {
                self.diagnostics.push(may_exist_warning(&object.value));
                prior
            }
        }
    }
}

/// The data that the bridge keeps in a plan's `private` bytes.
///
/// The protocol gives an apply only the planned private data, even when it deletes the object that is being replaced.
/// So a plan that changes the private data carries both the prior and the planned data. Terraform never puts a plan's
/// private data in the state.
#[derive(Message)]
struct PlanPrivateData {
    #[prost(bytes = "vec", tag = "1")]
    prior: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    planned: Vec<u8>,
}

impl PlanPrivateData {
    /// The start of private bytes that hold an encoded `PlanPrivateData`, and not just the provider's own data.
    const PREFIX: &[u8] = b"\0bulkhead-plan\0";

    fn pack(self) -> Vec<u8> {
        if self.prior == self.planned { self.planned } else { [Self::PREFIX, &self.encode_to_vec()].concat() }
    }

    fn unpack(bytes: Vec<u8>) -> Self {
        if let Some(encoded) = bytes.strip_prefix(Self::PREFIX)
            && let Ok(data) = Self::decode(encoded)
        {
            return data;
        }
        Self { prior: bytes.clone(), planned: bytes }
    }
}

/// Returns the warning for a create whose result is not known.
fn may_exist_warning(intended: &Value) -> Diagnostic {
    Diagnostic::warning(format!("{} may have been created, and is not in the state", describe_object(intended)))
        .hint("look for it, and import or delete it if it exists")
}

/// Returns the ID or the name of `object` for a message, if it has one that is not sensitive.
fn describe_object(object: &Value) -> String {
    for attribute in ["id", "name"] {
        let value = object.field(attribute);
        if !value.is_null() && !value.has_sensitive() {
            return value.to_string();
        }
    }
    "the object".into()
}
