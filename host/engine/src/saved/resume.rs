//! Turns a saved plan back into a locked plan, which can be applied.
//!
//! Planning leaves providers configured, and the apply goes on with those. Their settings can be secrets, so they are
//! not saved. They are evaluated again, from the values that planning saw.

use std::collections::BTreeMap;
use std::sync::Arc;

use bulkhead_config::Phase;
use bulkhead_model::{Diagnostic, Diagnostics};

use super::format::PLAN_AGAIN_HINT;
use super::{Exact, SavedPlan};
use crate::apply::Schedule;
use crate::graph::{NodeId, NodeKind, dag};
use crate::plan::{ResumeData, provider_dependencies};
use crate::session::Session;
use crate::walk::{ConfiguredProviders, UnknownExpansion, Walk};
use crate::{Engine, LockedPlan, Plan, PlanMode};

/// Checks that `saved` is not stale, takes the state lock, and configures the plan's providers.
pub(super) async fn resume(engine: &Engine, saved: SavedPlan) -> Result<LockedPlan, Diagnostics> {
    let SavedPlan(file) = &saved;
    if let Some(first_error) = file.plan.errors.first() {
        let error = Diagnostic::error("the saved plan is incomplete, because planning had errors");
        return Err(error.detail(format!("The first was: {first_error}")).hint(PLAN_AGAIN_HINT).into());
    }
    file.preconditions.check_project(&engine.project)?;
    let providers = file.preconditions.load_providers(engine).await?;
    file.preconditions.check_providers(&providers)?;
    let mut plan = file.plan.to_plan(&providers)?;
    let resume_data = read_resume_data(&saved);

    let mut session = engine.open_session(saved.variables(), "OperationTypeApply").await?;
    session.inputs.phase = Phase::Planning(file.planned_at);
    if let Err(error) = file.preconditions.check_state(session.lock.state()) {
        return Err(session.close(error.into()).await);
    }
    match configure_and_schedule(&session, &plan, &resume_data).await {
        Ok((schedule, configured_providers)) => {
            plan.diagnostics = session.prepend_warnings(Diagnostics::default());
            Ok(LockedPlan { session, plan, schedule, configured_providers, resume_data })
        }
        Err(errors) => Err(session.close(errors).await),
    }
}

fn read_resume_data(saved: &SavedPlan) -> ResumeData {
    let mut provider_inputs = BTreeMap::new();
    for (name, values) in &saved.0.provider_inputs {
        provider_inputs.insert(name.clone(), values.iter().map(|Exact(value)| value.clone()).collect());
    }
    ResumeData { options: saved.options(), provider_inputs }
}

/// Configures the providers as the plan's own walk did, and works out the order of the apply.
async fn configure_and_schedule(
    session: &Session,
    plan: &Plan,
    resume_data: &ResumeData,
) -> Result<(Schedule, ConfiguredProviders), Diagnostics> {
    let walk = Arc::new(Walk::new(session.inputs.clone()));
    let graph = walk.graph();
    let state = &session.prior.state;
    let coverage = resume_data.options.coverage(graph, state);
    let needed = provider_dependencies(graph, &coverage);
    let on_unknown = if plan.mode == PlanMode::Normal { UnknownExpansion::Fail } else { UnknownExpansion::Skip };
    let visit = |node: NodeId| {
        let walk = walk.clone();
        let is_needed = needed.contains(&node);
        let saved_values = resume_data.provider_inputs.get(graph.name(node)).cloned();
        async move {
            if !is_needed {
                return Ok(());
            }
            match walk.graph().kind(node) {
                NodeKind::Resource(_) => walk.scopes.publish(node, saved_values.unwrap_or_default()),
                NodeKind::Provider(_) => walk.configure_provider(node).await?,
                NodeKind::Import(_) => {}
                _ => walk.evaluate(node, on_unknown)?,
            }
            Ok(())
        }
    };
    let statuses = walk.visit_all(&graph.dag, visit).await;
    if !dag::all_done(&statuses) {
        let mut diagnostics = walk.take_diagnostics();
        if !diagnostics.has_errors() {
            diagnostics.push(Diagnostic::error("the providers were not configured"));
        }
        return Err(diagnostics);
    }
    let configured_providers = walk.take_known_providers();
    let schedule = Schedule::new(&walk, state, plan, statuses, coverage, &configured_providers)?;
    Ok((schedule, configured_providers))
}
