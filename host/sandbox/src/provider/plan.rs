//! Planning. The host proposes a change from the schema, and a provider that implements `plan` then refines it.

use bulkhead_model::schema::{Block, Hook};
use bulkhead_model::{Diagnostic, Diagnostics, Mode, Value, lifecycle, plan};
use bulkhead_provider::sensitivity::mark_plan;
use bulkhead_provider::{Action, Answer, Call, Object, Planned};

use super::{Configured, Guest, collect_answer, fail_on_errors};
use crate::operation::Operation;
use crate::operation_kind::OperationKind;

/// The number of attributes that a provider can name as forcing a replacement.
const MAX_REPLACE_PATHS: usize = 1000;

impl Configured {
    /// Plans the change from `prior`, or from nothing, to a `config` that has been validated.
    pub async fn plan(&self, call: &Call, type_name: &str, prior: Option<&Object>, config: &Value) -> Answer<Planned> {
        collect_answer(call, async |warnings| {
            let mut planned = self.plan_as_update(call, type_name, prior, config, warnings).await?;
            let prior_value = prior.map(|prior| &prior.value);
            planned.action = lifecycle::choose_action(prior_value, &planned.object.value, &planned.replace);
            if planned.action == Action::Replace {
                // The warnings about this configuration have been given once already.
                let mut repeated_warnings = Diagnostics::default();
                let replacement = self.plan_as_update(call, type_name, None, config, &mut repeated_warnings).await?;
                planned.object = replacement.object;
            }
            if planned.action != Action::Update {
                planned.discards_data = None;
            }
            if let Some(reason) = &planned.discards_data {
                warnings.push(Diagnostic::warning(format!("the update discards data, because {reason}")));
            }
            Ok(planned)
        })
        .await
    }

    /// Plans as if the change were an update, and leaves the choice of the real action to the caller.
    async fn plan_as_update(
        &self,
        call: &Call,
        type_name: &str,
        prior: Option<&Object>,
        config: &Value,
        warnings: &mut Diagnostics,
    ) -> Result<Planned, Diagnostics> {
        let compiled = match &self.guest {
            Guest::Wit(compiled) => compiled,
            Guest::Go(workers) => {
                return Box::pin(self.plan_in_go(workers, call, type_name, prior, config, warnings)).await;
            }
        };
        let schema = self.provider.schema.get(Mode::Managed, type_name)?;
        let block = &schema.block;
        let mark = |value: &Value| self.mark_planned(call, block, value, config);
        let unmarked_prior = prior.map_or(Value::NULL, |prior| prior.value.without_sensitivity());
        let proposal = plan::propose(block, &unmarked_prior, &config.without_sensitivity());
        let private = prior.map(|prior| prior.private.clone()).unwrap_or_default();
        let proposed = Object::new(mark(&proposal.planned), private);
        // This also checks the object's location, so it comes first even if the guest is not called.
        let codec = self.managed_codec(call, type_name, &proposed.value, prior)?;
        if !schema.implements.contains(&Hook::Plan) {
            let mut update = Planned::new(Action::Update, proposed);
            update.replace = proposal.replace;
            return Ok(update);
        }

        let marked_config = mark(config);
        let marked_prior = prior.map_or(Value::NULL, |prior| mark(&prior.value));
        let type_name = type_name.to_owned();
        let wire_config = codec.encode_value(&marked_config);
        let wire_prior = prior.map(|prior| codec.encode_object(prior));
        let wire_proposed = codec.encode_object(&proposed);
        let inputs = vec![marked_config.clone(), marked_prior.clone()];
        let operation = Operation::new(&self.scope, call, OperationKind::Plan, inputs);
        let run = compiled.run(operation, |guest, store| {
            Box::pin(async move {
                guest.call_plan(store, &type_name, &wire_config, wire_prior.as_ref(), &wire_proposed).await
            })
        });
        let (result, report) = run.await;

        let answer = result.map_err(|error| report.finish_diagnostics(error.into()))?;
        let diagnostics = report.convert_diagnostics(answer.diagnostics, &marked_config);
        fail_on_errors(report.finish_diagnostics(diagnostics), warnings)?;
        let refined = codec.decode(answer.object).map_err(|mismatch| report.invalid_answer(mismatch))?;
        let replace_pointers =
            answer.replace.iter().take(MAX_REPLACE_PATHS).map(|pointer| report.operation.sanitize(pointer));
        let accepted = lifecycle::accept_refinement(
            block,
            &marked_prior,
            &marked_config,
            proposal,
            &refined.value,
            replace_pointers,
        );
        let (planned, replace) = accepted.map_err(|mismatch| report.invalid_answer(mismatch))?;

        let mut update = Planned::new(Action::Update, Object::new(mark(&planned), refined.private));
        update.replace = replace;
        update.discards_data = report.discards_data;
        Ok(update)
    }

    /// Marks the sensitive parts of a `value` that is being planned from `config`.
    pub(super) fn mark_planned(&self, call: &Call, block: &Block, value: &Value, config: &Value) -> Value {
        let marked = mark_plan(block, value, config, &self.sensitive_settings, call.sensitive.as_deref());
        match &call.operator_secrets {
            Some(secrets) => secrets.mark(block, &marked),
            None => marked,
        }
    }
}
