//! Planning: the host's proposal from the schema, and the provider's refinement if it has one.

use bulkhead_model::schema::Hook;
use bulkhead_model::{Diagnostic, Diagnostics, Mode, Value, lifecycle, plan};
use bulkhead_provider::sensitivity::mark_answer;
use bulkhead_provider::{Action, Answer, Call, Object, Planned};

use super::{Configured, gather, note};
use crate::operation::Operation;

/// Bounds the list of attributes that a provider says force a replacement.
const MAX_REPLACE_PATHS: usize = 1000;

impl Configured {
    /// Plans the change from `prior`, or from nothing, to a `config` that has been validated.
    pub async fn plan(&self, call: &Call, type_name: &str, prior: Option<&Object>, config: &Value) -> Answer<Planned> {
        gather(call, async |warnings| {
            let mut planned = self.plan_once(call, type_name, prior, config, warnings).await?;
            planned.action =
                lifecycle::choose_action(prior.map(|prior| &prior.value), &planned.object.value, &planned.replace);
            if planned.action == Action::Replace {
                // The warnings about this configuration have been given once already.
                planned.object =
                    self.plan_once(call, type_name, None, config, &mut Diagnostics::default()).await?.object;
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

    /// Plans as if the change were an update, and leaves the action to the caller.
    async fn plan_once(
        &self,
        call: &Call,
        type_name: &str,
        prior: Option<&Object>,
        config: &Value,
        warnings: &mut Diagnostics,
    ) -> Result<Planned, Diagnostics> {
        let schema = self.provider.schema.get(Mode::Managed, type_name)?;
        let block = &schema.block;
        let before = prior.map_or(Value::NULL, |prior| prior.value.without_sensitivity());
        let wanted = config.without_sensitivity();
        let proposal = plan::propose(block, &before, &wanted);
        let mark = |value: &Value| {
            self.sensitive_settings.mark(block, mark_answer(block, value, config, call.sensitive.as_deref()))
        };
        let private = prior.map(|prior| prior.private.clone()).unwrap_or_default();
        let proposed = Object::new(mark(&proposal.planned), private);
        let codec = self.codec(call, type_name, &proposed.value, prior)?;
        if !schema.implements.contains(&Hook::Plan) {
            let mut update = Planned::new(Action::Update, proposed);
            update.replace = proposal.replace;
            return Ok(update);
        }

        let (config, stored) = (mark(config), prior.map_or(Value::NULL, |prior| mark(&prior.value)));
        let (name, wire_config) = (codec.type_name(), codec.value(&config));
        let (wire_prior, wire_proposed) = (prior.map(|prior| codec.object(prior)), codec.object(&proposed));
        let (answer, report) = self
            .provider
            .code
            .run(Operation::new(&self.scope, call, "plan", &[&config, &stored]), |guest, store| {
                Box::pin(async move {
                    guest.call_plan(store, &name, &wire_config, wire_prior.as_ref(), &wire_proposed).await
                })
            })
            .await;
        let answer = answer.map_err(|error| report.conclude(error.into()))?;
        note(warnings, report.conclude(report.diagnostics(answer.diagnostics, &config)))?;
        let refined = codec.decode(answer.object).map_err(|mismatch| report.violation(mismatch))?;
        let replace_pointers = answer.replace.iter().take(MAX_REPLACE_PATHS).map(|pointer| report.clean(pointer));
        let (planned, replace) =
            lifecycle::accept_refinement(block, &stored, &config, proposal, &refined.value, replace_pointers)
                .map_err(|mismatch| report.violation(mismatch))?;
        let mut update = Planned::new(Action::Update, Object::new(mark(&planned), refined.private));
        update.replace = replace;
        update.discards_data = report.discards_data;
        Ok(update)
    }
}
