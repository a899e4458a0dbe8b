//! A directory's configuration, and the backend and workspace that it selects.

use std::path::Path;

use bulkhead_config::{Evaluator, FileRules, Module, NoScope};
use bulkhead_model::{Diagnostic, Diagnostics, Value};
use bulkhead_sandbox::{Policy, RunLimits};
use bulkhead_state::{Backend, BackendKind, BackendSetup, Workspace};

/// What is to be planned or applied. Loading one needs no provider and does not touch the state.
pub struct Project {
    pub(crate) module: Module,
    pub(crate) evaluator: Evaluator,
    pub(crate) limits: RunLimits,
    backend: Backend,
    workspace: Workspace,
}

impl Project {
    /// Reads the configuration in `dir`.
    pub fn load(dir: &Path, policy: &Policy) -> Result<Self, Diagnostics> {
        let limits = policy.run_limits();
        let rules = FileRules { confined: policy.is_operators(), limit: limits.file.try_into().unwrap_or(usize::MAX) };
        let module = Module::load_under(dir, rules)?;
        let evaluator = Evaluator::new(dir).confined(rules.confined);
        rules.check(dir, &Workspace::file(dir))?;
        let workspace = Workspace::selected(dir).map_err(Diagnostic::from)?;
        let settings = match &module.backend {
            Some(block) => backend_settings(block, &evaluator, policy)?,
            None => policy.check_default_backend().map(|()| Value::NULL)?,
        };
        let kind = BackendKind::named(module.backend.as_ref().map_or("local", |block| &block.kind))?;
        let env = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let backend =
            kind.open(BackendSetup { settings: &settings, project: dir, workspace: &workspace, env: &env })?;
        backend.files().iter().try_for_each(|file| rules.check(dir, file))?;
        Ok(Self { module, evaluator, limits, backend, workspace })
    }

    /// The root module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Where the selected workspace's state is kept.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The name of the selected workspace.
    pub fn workspace(&self) -> &str {
        self.workspace.as_str()
    }
}

fn backend_settings(
    block: &bulkhead_config::Backend,
    evaluator: &Evaluator,
    policy: &Policy,
) -> Result<Value, Diagnostics> {
    let span = block.body.span();
    let schema = BackendKind::named(&block.kind).map_err(|refusal| refusal.at(span))?.schema();
    let settings = evaluator.decode(&block.body, &schema, &NoScope)?;
    policy.check_backend(&block.kind, &settings).map_err(|refusal| refusal.at(span))?;
    Ok(settings)
}
