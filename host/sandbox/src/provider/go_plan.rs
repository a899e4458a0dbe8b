//! Planning with a Go provider, which makes its own plans. The host checks them as Terraform does.

use bulkhead_model::{Diagnostics, Mode, Path, Value, check, plan};
use bulkhead_provider::{Action, Call, Object, Planned};

use super::{Configured, fail_on_errors};
use crate::go::{Change, Workers};
use crate::operation::Operation;
use crate::operation_kind::OperationKind;

impl Configured {
    /// Plans as if the change were an update, and leaves the choice of the real action to the caller.
    pub(super) async fn plan_in_go(
        &self,
        workers: &Workers,
        call: &Call,
        type_name: &str,
        prior: Option<&Object>,
        config: &Value,
        warnings: &mut Diagnostics,
    ) -> Result<Planned, Diagnostics> {
        let block = &self.provider.schema.get(Mode::Managed, type_name)?.block;
        let mark = |value: &Value| self.mark_planned(call, block, value, config);
        let prior_value = prior.map_or(Value::NULL, |prior| prior.value.without_sensitivity());
        let proposed_value = plan::proposed_new_state(block, &prior_value, &config.without_sensitivity());
        let private = prior.map(|prior| prior.private.clone()).unwrap_or_default();
        let proposed = Object::new(mark(&proposed_value), private);
        let codec = self.managed_codec(call, type_name, &proposed.value, prior)?;

        let marked_config = mark(config);
        let marked_prior = prior.map_or(Value::NULL, |prior| mark(&prior.value));
        let inputs = vec![marked_config.clone(), marked_prior.clone()];
        let operation = Operation::new(&self.scope, call, OperationKind::Plan, inputs);
        let change = Change { config, prior: &prior_value, new: &proposed };
        let (result, report) = workers.plan(operation, &codec, change).await;
        let answer = result.map_err(|error| report.finish_diagnostics(error.into()))?;
        let diagnostics = report.convert_diagnostics(answer.diagnostics, &marked_config);
        fail_on_errors(report.finish_diagnostics(diagnostics), warnings)?;

        let object = answer.object.ok_or_else(|| report.invalid_answer("it planned no object"))?;
        let planned = codec.decode(object).map_err(|mismatch| report.invalid_answer(mismatch))?;
        if !answer.is_legacy {
            check::plan_matches_config(block, &marked_prior, &marked_config, &planned.value)
                .map_err(|mismatch| report.invalid_answer(mismatch))?;
        }
        let planned_value = planned.value.without_sensitivity();
        let mut update = Planned::new(Action::Update, Object::new(mark(&planned_value), planned.private));
        if prior.is_some() {
            update.replace = changed_paths(answer.requires_replace, &prior_value, &planned_value);
        }
        Ok(update)
    }

    /// Lets the provider plan the delete of `prior`, which it may refuse. Returns the private data for the delete.
    pub(super) async fn plan_delete_in_go(
        &self,
        workers: &Workers,
        call: &Call,
        type_name: &str,
        prior: &Object,
    ) -> (Vec<u8>, Diagnostics) {
        if !workers.plans_deletes() {
            return (prior.private.clone(), Diagnostics::default());
        }
        let codec = match self.managed_codec(call, type_name, &prior.value, Some(prior)) {
            Ok(codec) => codec,
            Err(error) => return (Vec::new(), call.with_subject(error)),
        };
        let inputs = vec![codec.mark_sensitive(&prior.value)];
        let operation = Operation::new(&self.scope, call, OperationKind::Plan, inputs);
        let nothing = Object::new(Value::NULL, prior.private.clone());
        let change = Change { config: &Value::NULL, prior: &prior.value, new: &nothing };
        let (result, report) = workers.plan(operation, &codec, change).await;
        let (private, diagnostics) = match result {
            Ok(answer) => (answer.private, report.convert_diagnostics(answer.diagnostics, &prior.value)),
            Err(error) => (Vec::new(), error.into()),
        };
        (private, report.finish_diagnostics(diagnostics))
    }
}

/// Keeps those `paths` at which the value changes. SDKv2 also lists attributes that stay as they are.
fn changed_paths(mut paths: Vec<Path>, prior: &Value, planned: &Value) -> Vec<Path> {
    paths.retain(|path| {
        let before = prior.at(path).unwrap_or(&Value::NULL);
        let after = planned.at(path).unwrap_or(&Value::NULL);
        let is_inside_unknown = (0..path.steps().len()).any(|length| {
            let parent: Path = path.steps()[..length].iter().cloned().collect();
            planned.at(&parent).is_some_and(Value::is_unknown)
        });
        is_inside_unknown || !before.same(after)
    });
    paths.sort();
    paths.dedup();
    paths
}
