//! A directory's configuration, and the backend and workspace that it selects.

mod credentials;
mod directory;
mod foreign;
mod remembered;
mod saved_plan;
mod settings;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_config::{Evaluator, FileRules, Module, Tree};
use bulkhead_model::file_names::is_configuration;
use bulkhead_model::{Diagnostic, Diagnostics, Value, codes, printable, shell_word};
use bulkhead_net::Env;
use bulkhead_provider::{Policy, RunLimits};
use bulkhead_state::{Backend, BackendKind, BackendSetup, MOVE_STATE, SeenStates, State, StateError, Workspace};

pub use self::directory::{project_dir, require_configuration};
pub use self::foreign::ForeignState;
use self::remembered::{BackendCache, DataDir};
pub use self::settings::BackendOptions;
use self::settings::Declared;

/// What is to be planned or applied. Loading one needs no provider and does not touch the state.
pub struct Project {
    pub(crate) tree: Arc<Tree>,
    pub(crate) evaluator: Evaluator,
    pub(crate) limits: RunLimits,
    dir: PathBuf,
    backend: Backend,
    /// Where the state would be with no `backend` block, if that is somewhere else.
    default_backend: Option<Backend>,
    workspace: Workspace,
    data_dir: DataDir,
    /// What `init` is to remember.
    backend_cache: Option<BackendCache>,
    /// The note of which state was last seen, if this run is to choose its backend afresh.
    reconfigured: Option<Arc<SeenStates>>,
    /// The files that hold the backend's credentials.
    credential_files: Vec<PathBuf>,
}

impl Project {
    /// Reads the configuration in `dir`.
    pub fn load(dir: &Path, policy: &Policy, options: &BackendOptions) -> Result<Self, Diagnostics> {
        let limits = policy.run_limits();
        let rules = FileRules { confined: policy.is_operators(), limit: limits.file.try_into().unwrap_or(usize::MAX) };
        let evaluator = Evaluator::new(dir).confined(rules.confined).timeout(limits.expression_timeout);
        let data_dir = DataDir::of(dir);
        data_dir.files().iter().try_for_each(|file| rules.check(dir, file))?;
        let tree = Arc::new(Tree::load(dir, data_dir.path(), rules)?);
        let env = environment();
        let mut project = Self {
            tree,
            evaluator,
            limits,
            dir: dir.into(),
            backend: Backend::unused(dir),
            default_backend: None,
            workspace: Workspace::default(),
            data_dir,
            backend_cache: None,
            reconfigured: None,
            credential_files: Vec::new(),
        };
        if let BackendOptions::Scratch(scratch) = options {
            let setup =
                BackendSetup { settings: &Value::NULL, project: scratch, workspace: &project.workspace, env: &env };
            project.backend = BackendKind::named("local")?.open(setup)?;
            return Ok(project);
        }

        project.workspace = Workspace::selected(dir).map_err(Diagnostic::from)?;
        let tree = project.tree.clone();
        let declared = Declared::read(tree.root(), &project.evaluator)?;
        if *options != BackendOptions::Unused {
            project.open_backend(&declared, policy, options, &env)?;
        }
        Ok(project)
    }

    fn open_backend(
        &mut self,
        declared: &Declared,
        policy: &Policy,
        options: &BackendOptions,
        env: &Env,
    ) -> Result<(), Diagnostics> {
        refuse_encryption(env)?;
        if policy.is_operators() {
            check_operator_chose(&self.workspace, env)?;
        }
        let open = |kind: &BackendKind, settings: &Value| {
            let backend = kind.open(BackendSetup { settings, project: &self.dir, workspace: &self.workspace, env })?;
            backend.files().iter().try_for_each(|file| self.rules().check(&self.dir, file))?;
            Ok::<_, Diagnostic>(backend)
        };
        let (settings, backend_cache) = declared.resolve(&self.dir, &self.data_dir, options, policy)?;
        let backend = open(declared.kind, &settings).map_err(|error| declared.locate(error))?;
        let default = open(BackendKind::named("local")?, &Value::NULL)?;
        // This is the step before the push that moves a state, so it must not fail for want of that.
        let is_reconfiguring = matches!(options, BackendOptions::Init { reconfigure: true, .. });
        if default.files() != backend.files() && !is_reconfiguring {
            self.default_backend = Some(default);
        }
        self.backend = backend;

        let seen_file = self.data_dir.seen_states().join(format!("{}.json", self.workspace()));
        self.rules().check(&self.dir, &seen_file)?;
        let seen = Arc::new(SeenStates::new(seen_file, self.state_place(), self.data_dir.is_initialised()));
        self.backend = self.backend.clone().comparing_with(seen.clone());
        self.reconfigured = is_reconfiguring.then_some(seen);

        self.credential_files = credentials::files(&settings, env);
        self.credential_files.extend(declared.file_with_secrets());
        self.credential_files
            .extend(backend_cache.iter().flat_map(|backend_cache| &backend_cache.files).map(PathBuf::from));
        self.backend_cache = backend_cache;
        Ok(())
    }

    /// The root module.
    pub fn module(&self) -> &Module {
        self.tree.root()
    }

    /// Where the selected workspace's state is kept.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The name of the selected workspace.
    pub fn workspace(&self) -> &str {
        self.workspace.as_str()
    }

    /// What the policy says about the project's files.
    pub fn rules(&self) -> FileRules {
        self.module().rules
    }

    /// Where the state is, in words that stay the same when the project is moved.
    pub(crate) fn state_place(&self) -> String {
        match self.backend.files().first() {
            Some(file) => file.strip_prefix(&self.dir).unwrap_or(file).display().to_string(),
            None => self.backend.location(),
        }
    }

    /// The files that hold the state, decide where it is, or give access to it.
    pub(crate) fn state_files(&self) -> impl Iterator<Item = PathBuf> {
        let remembered = self.data_dir.files().into_iter().chain([self.data_dir.seen_states()]);
        self.backend.files().into_iter().chain(remembered).chain(self.credential_files.clone())
    }

    /// The directories that its modules were read from.
    pub fn module_dirs(&self) -> BTreeSet<PathBuf> {
        self.tree.modules().map(|(_, placed)| self.dir.join(&*placed.dir)).collect()
    }

    /// The files outside those that decide what loading it gives, whether or not they exist.
    pub fn setting_files(&self) -> impl Iterator<Item = PathBuf> {
        self.data_dir.files().into_iter().chain([self.data_dir.path().join("modules/modules.json")])
    }

    /// What modules are read from, where the name alone does not keep providers away from it.
    pub(crate) fn module_files(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.module_dirs().into_iter().filter_map(|dir| dir.read_dir().ok()).flatten().flatten();
        let links = entries.filter(move |entry| {
            entry.file_type().is_ok_and(|kind| kind.is_symlink())
                && is_configuration(&entry.file_name().to_string_lossy())
        });
        links.map(|link| link.path()).chain([self.data_dir.path().join("modules")])
    }

    /// Sets the backend up, and remembers its settings once they have proved to reach it.
    pub(crate) async fn init_backend(&self) -> Result<(), Diagnostic> {
        if let Some(seen) = &self.reconfigured {
            seen.accept_place()?;
        }
        let Some(backend_cache) = &self.backend_cache else { return Ok(()) };
        self.backend.prepare().await?;
        match self.backend.read_outputs().await {
            // Repairing a damaged state takes `state push`, and that takes the settings.
            Ok(_)
            | Err(
                StateError::Format { .. }
                | StateError::Emptied { .. }
                | StateError::Journal { .. }
                | StateError::Missing { .. }
                | StateError::Lost { .. },
            ) => self.data_dir.remember(backend_cache),
            Err(error) => Err(error.into()),
        }
    }

    /// Refuses an empty `state` that only looks like a fresh start, since the real one is still in
    /// the project's directory.
    pub(crate) async fn check_not_left_behind(&self, state: &State) -> Result<(), Diagnostic> {
        let Some(default) = self.default_backend.as_ref().filter(|_| state.is_empty()) else { return Ok(()) };
        // One that cannot be read may well have objects.
        if default.read().await.is_ok_and(|left| left.is_empty() || left.lineage() == state.lineage()) {
            return Ok(());
        }
        let (left, here) = (default.location(), self.backend.location());
        let file = &default.files()[0];
        let has_journal = file.with_extension("tfstate.journal").exists();
        // `state push` looks for its file in the project, wherever the command is typed.
        let file = file.strip_prefix(&self.dir).unwrap_or(file).to_string_lossy();
        let way = if has_journal {
            MOVE_STATE.into()
        } else {
            format!("to move it: bulkhead state push {}", shell_word(&file))
        };
        let summary = format!("the state in {here} is empty, but {left} is not");
        Err(Diagnostic::error(printable(&summary))
            .detail("Going on would create every object a second time.")
            .hint(printable(&format!("{way}\nto start afresh: move {left} out of the project"))))
    }

    /// OpenTofu makes a workspace when it is first used, and so does Bulkhead. But it may be a typing error.
    pub fn new_workspace(&self, state: &State) -> Option<Diagnostic> {
        (self.workspace != Workspace::default() && state.serial() == 0).then(|| {
            Diagnostic::warning(format!("the workspace `{}` has no state yet, so it starts empty", self.workspace()))
                .hint("if another was meant, check TF_WORKSPACE and .terraform/environment")
        })
    }
}

/// A pull request can bring its own `.terraform/environment`, and with it reach another state on the permitted backend.
fn check_operator_chose(workspace: &Workspace, env: &Env) -> Result<(), Diagnostic> {
    let name = workspace.as_str();
    if *workspace == Workspace::default() || env.get("TF_WORKSPACE").is_some_and(|chosen| chosen == name) {
        return Ok(());
    }
    Err(Diagnostic::error(format!(
        "the project selects the workspace `{name}`, which it cannot under an operator's policy"
    ))
    .hint("name the workspace in TF_WORKSPACE, or delete .terraform/environment")
    .code(codes::DENIED))
}

fn environment() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// Writing a state or a plan in the clear would go against what the user asked for.
fn refuse_encryption(env: &Env) -> Result<(), Diagnostic> {
    if env.get("TF_ENCRYPTION").is_none_or(|text| text.trim().is_empty()) {
        return Ok(());
    }
    Err(Diagnostic::error("TF_ENCRYPTION is set, and Bulkhead cannot encrypt a state or a plan")
        .hint("run OpenTofu under Bulkhead's lock with `bulkhead exec -- tofu …`, or unset the variable"))
}
