//! How a command starts: it loads the providers, validates the configuration, and only then takes the state lock.

use std::collections::HashSet;
use std::sync::Arc;

use bulkhead_config::Phase;
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_state::Lock;

use crate::graph::Graph;
use crate::plan::MovedState;
use crate::providers::{ProviderRequirements, Providers};
use crate::validate::validate;
use crate::walk::WalkInputs;
use crate::{Engine, Variables};

/// The state lock, and everything else that a command needs while it holds the lock.
pub(crate) struct Session {
    pub(crate) lock: Lock,
    /// The state to plan against.
    pub(crate) prior: MovedState,
    pub(crate) inputs: WalkInputs,
    /// The warnings from validating the configuration and from opening the session.
    warnings: Diagnostics,
}

impl Engine {
    /// Loads the configuration's providers and validates the configuration. These are the only steps that can be slow
    /// or can fail without the state. On success, also returns any warnings.
    pub(crate) async fn load_and_validate(&self) -> Result<(Providers, Diagnostics), Diagnostics> {
        let mut diagnostics = self.project.unmet_requirements.clone();
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        let mut providers = Providers::default();
        providers.load(self, ProviderRequirements::default().used_by(self.tree())).await?;
        diagnostics.extend(validate(self, providers.clone()).await);
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok((providers, diagnostics)) }
    }

    /// Validates the configuration, takes the state lock, and builds the graph.
    pub(crate) async fn open_session(
        &self,
        variables: Variables,
        operation: &'static str,
    ) -> Result<Session, Diagnostics> {
        let (mut providers, mut warnings) = self.load_and_validate().await?;
        let lock = self.lock(operation).await?;
        warnings.extend(lock.warnings().iter().cloned());
        if let Some(warning) = self.project.new_workspace_warning(lock.state()) {
            warnings.push(warning);
        }

        // Only a provider that the state has and the configuration lacks is still to be loaded.
        let loaded = providers.load(self, ProviderRequirements::default().stored_in(lock.state())).await;
        let prior = MovedState::new(self.tree(), lock.state(), &mut warnings);
        let graph = match loaded.and_then(|()| Graph::new(self.tree(), &prior.state)) {
            Ok(graph) => graph,
            Err(errors) => {
                warnings.extend(errors);
                return Err(self.release(lock, warnings).await);
            }
        };
        let inputs = WalkInputs {
            engine: self.clone(),
            graph: Arc::new(graph),
            providers,
            variables: Arc::new(variables),
            phase: Phase::planning(),
            partial: None,
        };
        Ok(Session { lock, prior, inputs, warnings })
    }
}

impl Session {
    pub(crate) fn engine(&self) -> &Engine {
        &self.inputs.engine
    }

    /// Returns the session's own warnings, followed by the `later` diagnostics.
    ///
    /// Validation warns once for a whole block, so the same warning is left out for each of the block's instances.
    pub(crate) fn prepend_warnings(&self, later: Diagnostics) -> Diagnostics {
        let known: HashSet<_> = self.warnings.iter().map(summary_and_position).collect();
        let is_new =
            |diagnostic: &&Diagnostic| diagnostic.is_error() || !known.contains(&summary_and_position(diagnostic));
        self.warnings.iter().chain(later.iter().filter(is_new)).cloned().collect()
    }

    /// Releases the lock. Returns `diagnostics`, with an error added if that fails.
    pub(crate) async fn close(self, diagnostics: Diagnostics) -> Diagnostics {
        self.inputs.engine.release(self.lock, diagnostics).await
    }
}

/// Returns what makes two warnings the same: the summary, and the file and offset that they point to.
fn summary_and_position(diagnostic: &Diagnostic) -> (&str, Option<(&str, usize)>) {
    let position = diagnostic.span.as_ref().map(|span| (&*span.source.name, span.range.start));
    (&diagnostic.summary, position)
}
