//! Planning a change, and applying it.

use bulkhead_model::{Diagnostic, Mode, Value};
use bulkhead_sandbox::{self as sandbox, Object, Written};

use super::{Exchange, Outcome};
use crate::diagnostics::attribute_path;
use crate::proto::{ApplyResponse, ChangeRequest, PlanResponse};
use crate::schema::has_computed_blocks;

impl Exchange<'_> {
    /// Terraform's own proposal is left aside: the host makes one from the schema, as for the engine.
    pub(crate) async fn plan(&mut self, request: ChangeRequest) -> Outcome<PlanResponse> {
        let (schema, configured) = (self.about(Mode::Managed, &request.type_name)?, self.configured()?);
        let prior = Object { value: self.decode(&request.prior)?, private: request.private };
        if self.decode(&request.config)?.is_null() {
            return Ok(PlanResponse { state: self.encode(&Value::NULL), private: prior.private, ..Default::default() });
        }
        let (config, prior) =
            (self.decode_object(&request.config)?, Some(&prior).filter(|prior| !prior.value.is_null()));
        let planned = self.take(configured.plan(&self.call, &request.type_name, prior, &config).await)?;
        let Object { value, private } = planned.object;
        Ok(PlanResponse {
            state: self.encode(&value),
            requires_replace: planned.replace.iter().map(|path| attribute_path(path, &self.ty)).collect(),
            private,
            legacy_type_system: has_computed_blocks(&schema.block),
            identity: self.identity(schema, &value),
            diagnostics: Vec::new(),
        })
    }

    pub(crate) async fn apply(&mut self, request: ChangeRequest) -> Outcome<ApplyResponse> {
        let (type_name, private) = (&request.type_name, request.private);
        let (schema, configured) = (self.about(Mode::Managed, type_name)?, self.configured()?);
        // The protocol has one `private`: the planned one, which is the prior one unless the provider's plan changed it.
        let prior = Object { value: self.decode(&request.prior)?, private: private.clone() };
        let planned = Object { value: self.decode(&request.next)?, private };
        let Written { outcome, diagnostics } = if planned.value.is_null() {
            self.decode_object(&request.prior)?;
            configured.delete(&self.call, type_name, &prior).await
        } else {
            let config = self.decode_object(&request.config)?;
            match prior.value.is_null() {
                true => configured.create(&self.call, type_name, &config, &planned).await,
                false => configured.update(&self.call, type_name, &config, &prior, &planned).await,
            }
        };

        // Any error taints a new object, and an interrupt that only cut short a wait must not.
        let is_complete = matches!(outcome, sandbox::Outcome::Complete(_));
        self.said.extend(diagnostics.into_iter().filter(|said| !(is_complete && said.is_interrupt())));
        let Object { value, private } = match outcome {
            sandbox::Outcome::Complete(object) | sandbox::Outcome::Partial(object) => object,
            sandbox::Outcome::Gone => Object { value: Value::NULL, private: Vec::new() },
            sandbox::Outcome::Unknown => prior,
            // Terraform has no state for "perhaps". As tainted it would be deleted, whoever made it.
            sandbox::Outcome::Intended(object) => {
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

fn may_exist(intended: &Value) -> Diagnostic {
    let name =
        ["id", "name"].into_iter().map(|name| intended.field(name)).find(|it| !it.is_null() && !it.has_sensitive());
    let name = name.map_or_else(|| "the object".into(), ToString::to_string);
    Diagnostic::warning(format!("{name} may have been created, and is not in the state"))
        .hint("look for it, and import or delete it if it exists")
}
