//! Planning: the host's proposal from the schema, and the provider's refinement if it has one.

use bulkhead_model::schema::Hook;
use bulkhead_model::{Diagnostics, Mode, Path, Value, check, plan};

use super::{Answer, Codec, Configured, Object, note};
use crate::operation::{Call, Operation};

/// Bounds the list of attributes that a provider says force a replacement.
const MOST_REPLACE_PATHS: usize = 1000;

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
}

impl Configured {
    /// Plans the change from `prior`, or from nothing, to a `config` that has been validated.
    pub async fn plan(&self, call: &Call, type_name: &str, prior: Option<&Object>, config: &Value) -> Answer<Planned> {
        Answer::gather(call, async |warnings| {
            let (object, replace) = self.plan_once(call, type_name, prior, config, warnings).await?;
            Ok(match prior {
                None => Planned { action: Action::Create, object, replace: Vec::new() },
                Some(prior) if prior.value.same(&object.value) => Planned { action: Action::None, object, replace },
                Some(_) if replace.is_empty() => Planned { action: Action::Update, object, replace },
                Some(_) => {
                    // The warnings about this configuration have been given once already.
                    let (object, _) =
                        self.plan_once(call, type_name, None, config, &mut Diagnostics::default()).await?;
                    Planned { action: Action::Replace, object, replace }
                }
            })
        })
        .await
    }

    async fn plan_once(
        &self,
        call: &Call,
        type_name: &str,
        prior: Option<&Object>,
        config: &Value,
        warnings: &mut Diagnostics,
    ) -> Result<(Object, Vec<Path>), Diagnostics> {
        let schema = self.provider.schema.get(Mode::Managed, type_name)?;
        let block = &schema.block;
        let before = prior.map_or(Value::NULL, |prior| prior.value.without_sensitivity());
        let wanted = config.without_sensitivity();
        let proposal = plan::propose(block, &before, &wanted);
        let mark = |value: &Value| self.repeats.mark(block, block.mark_like(value, config));
        let proposed = Object {
            value: mark(&proposal.planned),
            private: prior.map(|prior| prior.private.clone()).unwrap_or_default(),
        };
        if !schema.implements.contains(&Hook::Plan) {
            return Ok((proposed, proposal.replace));
        }

        let codec = Codec::new(&self.provider, Mode::Managed, type_name, &proposed.value)?;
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

        let asked = answer.replace.iter().take(MOST_REPLACE_PATHS);
        let asked = asked.map(|pointer| Path::from_pointer(&report.clean(pointer), &refined.value)).collect();
        let (planned, replace) = proposal.settle(&before, refined.value.without_sensitivity(), asked);
        Ok((Object { value: mark(&planned), ..refined }, replace))
    }
}
