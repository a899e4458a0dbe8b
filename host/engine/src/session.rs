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
use crate::walk::Setup;
use crate::{Engine, Variables};

/// All that a command needs once it has the state.
pub(crate) struct Session {
    pub(crate) lock: Lock,
    /// The state that is planned against.
    pub(crate) prior: MovedState,
    pub(crate) setup: Setup,
    warnings: Diagnostics,
}

impl Engine {
    /// Does all that can be slow or can fail without the state. Success can come with warnings.
    pub(crate) async fn prepare(&self) -> Result<(Providers, Diagnostics), Diagnostics> {
        let mut providers = Providers::default();
        providers.load(self, ProviderRequirements::default().used_by(&self.project.tree)).await?;
        let diagnostics = validate(self, providers.clone()).await;
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok((providers, diagnostics)) }
    }

    /// Prepares, and only then takes the lock.
    pub(crate) async fn open(&self, variables: Variables, operation: &'static str) -> Result<Session, Diagnostics> {
        let (tree, (mut providers, mut warnings)) = (&self.project.tree, self.prepare().await?);
        let lock = self.lock(operation).await?;
        warnings.extend(lock.warnings().iter().cloned().chain(self.project.new_workspace(lock.state())));
        // Only a provider that the configuration has dropped is still to be loaded.
        let loaded = providers.load(self, ProviderRequirements::default().stored_in(lock.state())).await;
        let prior = MovedState::new(tree, lock.state(), &mut warnings);
        match loaded.and_then(|()| Graph::new(tree, &prior.state)) {
            Ok(graph) => {
                let (graph, variables, phase) = (Arc::new(graph), Arc::new(variables), Phase::planning());
                Ok(Session {
                    lock,
                    prior,
                    setup: Setup { engine: self.clone(), graph, providers, variables, phase, partial: None },
                    warnings,
                })
            }
            Err(errors) => {
                warnings.extend(errors);
                Err(self.release(lock, warnings).await)
            }
        }
    }
}

impl Session {
    /// The warnings from before the lock, and then `later`. Validation warns once for a whole block,
    /// so the same warning is left out for each of its instances.
    pub(crate) fn with_warnings(&self, later: Diagnostics) -> Diagnostics {
        fn gist(diagnostic: &Diagnostic) -> (&str, Option<(&str, usize)>) {
            (&diagnostic.summary, diagnostic.span.as_ref().map(|span| (&*span.source.name, span.range.start)))
        }
        let given: HashSet<_> = self.warnings.iter().map(gist).collect();
        let new = later.iter().filter(|diagnostic| diagnostic.is_error() || !given.contains(&gist(diagnostic)));
        self.warnings.iter().chain(new).cloned().collect()
    }

    /// Releases the lock, and adds any trouble with that to `diagnostics`.
    pub(crate) async fn close(self, diagnostics: Diagnostics) -> Diagnostics {
        self.setup.engine.release(self.lock, diagnostics).await
    }
}
