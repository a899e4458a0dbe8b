//! Planning: the host's proposal from the schema, and the provider's refinement if it has one.

use bulkhead_model::schema::Hook;
use bulkhead_model::{Diagnostic, Diagnostics, Mode, Path, Value, check, plan};

use super::{Answer, Configured, Object, note};
use crate::operation::{Call, Operation};

/// Bounds the list of attributes that a provider says force a replacement.
const MAX_REPLACE_PATHS: usize = 1000;

/// What has to be done to an object. There will be no further cases: whoever applies a plan must handle each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Nothing.
    None,
    /// It is new.
    Create,
    /// It changes in place.
    Update,
    /// It has to be deleted and created again.
    Replace,
}

/// The plan for one object.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Planned {
    /// What has to be done.
    pub action: Action,
    /// The object afterwards. For a replacement, this is the new one.
    pub object: Object,
    /// The changed attributes that force the replacement.
    pub replace: Vec<Path>,
    /// Why an update throws data away, if the provider says that it does. It completes "because".
    pub discards_data: Option<String>,
}

impl Configured {
    /// Plans the change from `prior`, or from nothing, to a `config` that has been validated.
    pub async fn plan(&self, call: &Call, type_name: &str, prior: Option<&Object>, config: &Value) -> Answer<Planned> {
        Answer::gather(call, async |warnings| {
            let planned = self.plan_once(call, type_name, prior, config, warnings).await?;
            let Some(prior) = prior else {
                return Ok(Planned { action: Action::Create, discards_data: None, ..planned });
            };
            if prior.value.same(&planned.object.value) {
                return Ok(Planned { action: Action::None, discards_data: None, ..planned });
            }
            if planned.replace.is_empty() {
                if let Some(reason) = &planned.discards_data {
                    warnings.push(Diagnostic::warning(format!("the update discards data, because {reason}")));
                }
                return Ok(planned);
            }
            // The warnings about this configuration have been given once already.
            let new = self.plan_once(call, type_name, None, config, &mut Diagnostics::default()).await?;
            Ok(Planned { action: Action::Replace, object: new.object, replace: planned.replace, discards_data: None })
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
        let proposed = Object {
            value: mark(&proposal.planned),
            private: prior.map(|prior| prior.private.clone()).unwrap_or_default(),
        };
        let codec = self.codec(call, type_name, &proposed.value, prior)?;
        if !schema.implements.contains(&Hook::Plan) {
            let replace = proposal.replace;
            return Ok(Planned { action: Action::Update, object: proposed, replace, discards_data: None });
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
        let object = Object { value: mark(&planned), ..refined };
        Ok(Planned { action: Action::Update, object, replace, discards_data: report.discards_data })
    }
}
