//! Planning: the host's proposal from the schema, and the provider's refinement if it has one.

use bulkhead_model::schema::Hook;
use bulkhead_model::{Diagnostic, Diagnostics, Mode, Path, Value, check, plan};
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
            match prior {
                None => planned.action = Action::Create,
                Some(prior) if prior.value.same(&planned.object.value) => planned.action = Action::None,
                Some(_) if planned.replace.is_empty() => {
                    if let Some(reason) = &planned.discards_data {
                        warnings.push(Diagnostic::warning(format!("the update discards data, because {reason}")));
                    }
                    return Ok(planned);
                }
                Some(_) => {
                    // The warnings about this configuration have been given once already.
                    let new = self.plan_once(call, type_name, None, config, &mut Diagnostics::default()).await?;
                    planned.action = Action::Replace;
                    planned.object = new.object;
                }
            }
            planned.discards_data = None;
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
            let marked = self.sensitive_echoes.mark(block, block.mark_like(value, config));
            match &call.sensitive {
                Some(sensitive) => sensitive.mark_repeated(block, marked),
                None => marked,
            }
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
        let (answer, report) = Operation::new(&self.scope, call, "plan", &[&config, &stored])
            .run(|guest, store| {
                Box::pin(async move {
                    guest.call_plan(store, &name, &wire_config, wire_prior.as_ref(), &wire_proposed).await
                })
            })
            .await;
        let answer = answer.map_err(|error| report.conclude(error.into()))?;
        note(warnings, report.conclude(report.diagnostics(answer.diagnostics, &config)))?;
        let refined = codec.decode(answer.object).map_err(|mismatch| report.violation(mismatch))?;
        check::plan_keeps_config(block, &stored, &config, &refined.value)
            .map_err(|mismatch| report.violation(mismatch))?;

        let asked = answer.replace.iter().take(MAX_REPLACE_PATHS);
        let asked = asked.map(|pointer| Path::from_pointer(&report.clean(pointer), &refined.value)).collect();
        let (planned, replace) = proposal.settle(&before, refined.value.without_sensitivity(), asked);
        let mut update = Planned::new(Action::Update, Object::new(mark(&planned), refined.private));
        update.replace = replace;
        update.discards_data = report.discards_data;
        Ok(update)
    }
}
