//! From a saved plan back to a locked one.
//!
//! Planning leaves providers configured, and the apply goes on with those. Their settings can be
//! secrets, so they are not saved but evaluated again, from the values that planning saw.

use std::sync::Arc;

use bulkhead_config::Phase;
use bulkhead_model::{Diagnostic, Diagnostics};

use super::SavedPlan;
use super::format::PLAN_AGAIN;
use crate::apply::Schedule;
use crate::graph::dag::Status;
use crate::graph::{Kind, NodeId};
use crate::plan::{Basis, for_providers};
use crate::session::Session;
use crate::walk::{ConfiguredProviders, Run, Unknowns};
use crate::{Engine, LockedPlan, Plan, PlanMode};

pub(super) async fn resume(engine: &Engine, saved: SavedPlan) -> Result<LockedPlan, Diagnostics> {
    let SavedPlan(contents) = &saved;
    if let Some(first) = contents.plan.errors.first() {
        let error = Diagnostic::error("the saved plan is incomplete, because planning had errors");
        return Err(error.detail(format!("The first was: {first}")).hint(PLAN_AGAIN).into());
    }
    contents.premises.check_project(&engine.project)?;
    let providers = contents.premises.providers(engine).await?;
    contents.premises.check_providers(&providers)?;
    let plan = contents.plan.restore(&providers)?;
    let inputs = contents.provider_inputs.iter();
    let inputs = inputs.map(|(name, values)| (name.clone(), values.iter().map(|it| it.0.clone()).collect()));
    let basis = Basis { options: saved.options(), inputs: inputs.collect() };

    let mut session = engine.open(saved.variables(), "OperationTypeApply").await?;
    session.setup.phase = Phase::Planning(contents.made);
    let prepared = match contents.premises.check_state(session.lock.state()) {
        Ok(()) => prepare(&session, &plan, &basis).await,
        Err(error) => Err(error.into()),
    };
    match prepared {
        Ok((schedule, connections)) => {
            let plan = Plan { diagnostics: session.with_warnings(Diagnostics::default()), ..plan };
            Ok(LockedPlan { session, plan, schedule, connections, basis })
        }
        Err(errors) => Err(session.close(errors).await),
    }
}

async fn prepare(
    session: &Session,
    plan: &Plan,
    basis: &Basis,
) -> Result<(Schedule, ConfiguredProviders), Diagnostics> {
    let (run, state) = (Arc::new(Run::new(session.setup.clone())), &session.prior.state);
    let (graph, reach) = (run.graph(), basis.options.reach(run.graph(), state));
    let needed = for_providers(graph, &reach);
    let unknowns = if plan.mode == PlanMode::Normal { Unknowns::Refuse } else { Unknowns::Skip };
    let visit = |node: NodeId| {
        let (run, is_needed) = (run.clone(), needed.contains(&node));
        let values = basis.inputs.get(&graph.dag[node].name).cloned();
        async move {
            match &run.graph().dag[node].kind {
                _ if !is_needed => {}
                Kind::Block(_) => run.scopes.publish(node, values.unwrap_or_default()),
                Kind::Provider(_) => run.configure(node).await?,
                Kind::Import(_) => {}
                _ => run.evaluate(node, unknowns)?,
            }
            Ok(())
        }
    };
    let statuses = run.walk(&graph.dag, visit).await;
    if statuses.iter().any(|status| *status != Status::Done) {
        let mut errors = run.diagnostics();
        errors.extend((!errors.has_errors()).then(|| Diagnostic::error("the providers were not configured")));
        return Err(errors);
    }
    let mut connections = std::mem::take(&mut *run.connections.lock());
    connections.retain(|_, connection| connection.is_known());
    Ok((Schedule::new(&run, state, plan, statuses, reach, &connections)?, connections))
}
