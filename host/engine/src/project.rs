//! A directory's configuration, and the backend and workspace that it selects.

use std::path::{Path, PathBuf};

use bulkhead_config::{Evaluator, FileRules, Module, NoScope};
use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Diagnostics, Value};
use bulkhead_sandbox::{Policy, RunLimits};
use bulkhead_state::{Backend, Workspace};
use serde_json::json;

/// What is to be planned or applied. Loading one needs no provider and does not touch the state.
pub struct Project {
    pub(crate) dir: PathBuf,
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
        let [path, workspace_dir] = ["path", "workspace_dir"].map(|name| settings.field(name).as_str());
        let given = |setting: &&str| !setting.is_empty();
        let backend = Backend::local(dir, path.filter(given), workspace_dir.filter(given), &workspace);
        backend.files().iter().try_for_each(|file| rules.check(dir, file))?;
        Ok(Self { dir: dir.to_owned(), module, evaluator, limits, backend, workspace })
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
    if &*block.kind != "local" {
        let refusal = Diagnostic::error(format!("the `{}` backend is not supported yet", block.kind.escape_debug()));
        return Err(refusal.hint("only `local` is").at(span).into());
    }
    let schema = json!({ "attributes": { "path": { "type": "string" }, "workspace_dir": { "type": "string" } } });
    let schema: Block = serde_json::from_value(schema).expect("this is a valid block");
    let settings = evaluator.decode(&block.body, &schema, &NoScope)?;
    policy.check_backend(&block.kind, &settings).map_err(|refusal| refusal.at(span))?;
    Ok(settings)
}
