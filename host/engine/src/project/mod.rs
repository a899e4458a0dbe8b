//! A project: a directory's configuration, and the backend and the workspace that it selects.

mod credentials;
mod data_dir;
mod directory;
mod foreign;
mod remote_state;
mod settings;
mod terraform_plan;
mod workspaces;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bulkhead_config::{Confinement, Evaluator, FileRules, Module, ProviderMention, RemoteModules, Tree};
use bulkhead_model::file_names::is_configuration;
use bulkhead_model::{Diagnostic, Diagnostics, Value, codes, printable, shell_word};
use bulkhead_net::{Env, process_env};
use bulkhead_provider::audit::Access;
use bulkhead_provider::{Policy, RunLimits};
use bulkhead_state::{Backend, BackendKind, BackendSetup, SeenStates, State, StateError, Workspace};
use serde_json::Value as Json;

use self::data_dir::{BackendCache, DataDir};
pub use self::directory::{project_dir, require_configuration};
pub use self::foreign::ForeignState;
pub(crate) use self::remote_state::remote_state_value;
pub use self::settings::BackendOptions;
use self::settings::DeclaredBackend;
pub(crate) use self::workspaces::{BackendChoice, unknown_workspace_error};

/// A configuration to plan or apply, with its backend. Loading one needs no provider and does not touch the state.
#[derive(Clone)]
pub struct Project {
    pub(crate) tree: Arc<Tree>,
    pub(crate) evaluator: Evaluator,
    pub(crate) limits: RunLimits,
    /// The names of the root module's variables that hold the operator's secrets.
    pub(crate) secret_variables: Vec<String>,
    /// The ways in which the providers that would run do not fit the configuration's requirements.
    pub(crate) unmet_requirements: Diagnostics,
    dir: PathBuf,
    pub(crate) policy: Policy,
    backend: Backend,
    pub(crate) backend_choice: BackendChoice,
    /// Under `init -migrate-state`, the backend that the last `init` chose, if that is another one.
    pub(crate) remembered_backend: Option<BackendChoice>,
    /// Whether the selected workspace has been found fit to use.
    is_workspace_checked: Arc<AtomicBool>,
    /// The backend that the project would have with no `backend` block, if that keeps the state somewhere else.
    default_backend: Option<Backend>,
    workspace: Workspace,
    data_dir: DataDir,
    /// The backend settings that `init` is to remember, if there are any.
    backend_cache: Option<BackendCache>,
    /// Under `init -reconfigure`, the note of which state was last seen, which has to accept the new backend.
    seen_states_to_reset: Option<Arc<SeenStates>>,
    /// The files that hold the backend's credentials.
    credential_files: Vec<PathBuf>,
    /// The backend's settings, apart from any that may be a secret.
    public_settings: BTreeMap<String, Json>,
}

impl Project {
    /// Reads the configuration in `dir`, and works out its backend.
    pub fn load(dir: &Path, policy: &Policy, options: &BackendOptions) -> Result<Self, Diagnostics> {
        Self::load_with_modules(dir, policy, options, policy.lock())
    }

    /// Does the same as [`Self::load`], but gets the remote modules from `remote`, which may download them.
    pub fn load_with_modules(
        dir: &Path,
        policy: &Policy,
        options: &BackendOptions,
        remote: &dyn RemoteModules,
    ) -> Result<Self, Diagnostics> {
        let limits = policy.run_limits();
        let confinement = policy.root().map(|root| Arc::new(Confinement::new(policy.project(), root)));
        let evaluator = Evaluator::new(dir).confined(confinement.clone()).timeout(limits.expression_timeout);
        let rules = FileRules { confinement, limit: limits.file.try_into().unwrap_or(usize::MAX) };
        let data_dir = DataDir::for_project(dir);
        for file in data_dir.files() {
            rules.check(dir, &file)?;
        }
        let mut tree = Tree::load(dir, data_dir.path(), rules, remote)?;
        tree.mark_sensitive_variables(policy.secret_variables());
        let tree = Arc::new(tree);
        let env = process_env();
        let mut project = Self {
            tree: tree.clone(),
            evaluator,
            limits,
            secret_variables: policy.secret_variables().to_vec(),
            unmet_requirements: Diagnostics::default(),
            public_settings: BTreeMap::new(),
            dir: dir.into(),
            policy: policy.clone(),
            backend: Backend::unused(dir),
            backend_choice: BackendChoice::default_local()?,
            remembered_backend: None,
            is_workspace_checked: Arc::default(),
            default_backend: None,
            workspace: Workspace::default(),
            data_dir,
            backend_cache: None,
            seen_states_to_reset: None,
            credential_files: Vec::new(),
        };
        project.check_requirements(policy);
        if let BackendOptions::Scratch(scratch_dir) = options {
            let setup =
                BackendSetup { settings: &Value::NULL, project: scratch_dir, workspace: &project.workspace, env: &env };
            project.backend = BackendKind::named("local")?.open(setup)?;
            return Ok(project);
        }

        project.workspace = Workspace::selected(dir).map_err(Diagnostic::from)?;
        let declared = DeclaredBackend::read(tree.root(), &project.evaluator)?;
        if *options != BackendOptions::Unused {
            project.set_up_backend(&declared, policy, options, &env)?;
        }
        Ok(project)
    }

    /// Compares the providers that the configuration requires with those that would run under `policy`. Whatever does
    /// not fit is reported when the configuration is validated.
    pub fn check_requirements(&mut self, policy: &Policy) {
        self.unmet_requirements = Diagnostics::default();
        let mut summaries = BTreeSet::new();
        for ProviderMention { address, constraint, span } in self.tree.provider_mentions() {
            if let Err(unmet) = policy.check_requirement(&address, &constraint)
                && summaries.insert(unmet.summary.clone())
            {
                self.unmet_requirements.push(if unmet.span.is_some() { unmet } else { unmet.at(&span) });
            }
        }
    }

    /// Returns the tree of all the project's modules.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Works out the backend's settings, and fills in the fields that depend on them.
    fn set_up_backend(
        &mut self,
        declared: &DeclaredBackend,
        policy: &Policy,
        options: &BackendOptions,
        env: &Env,
    ) -> Result<(), Diagnostics> {
        refuse_encryption(env)?;
        if policy.is_operator_policy() {
            check_operator_chose_workspace(&self.workspace, env)?;
        }
        let (settings, backend_cache) = declared.resolve(&self.dir, &self.data_dir, options, policy)?;
        self.backend_choice = BackendChoice { kind: declared.kind, settings: settings.clone() };
        let opened = self.open_watched_backend(&self.backend_choice, &self.workspace);
        let (backend, seen_states) = opened.map_err(|error| declared.add_span(error))?;
        let default_backend = self.open_backend(&BackendChoice::default_local()?, &self.workspace)?;
        if matches!(options, BackendOptions::Migrate { .. }) {
            self.remembered_backend = declared.remembered_if_different(&self.data_dir, &settings, policy)?;
        }
        // `init -reconfigure` comes before the `state push` that moves a local state, so it must not fail because that
        // state has not been moved yet.
        let is_reconfiguring = matches!(options, BackendOptions::Init { reconfigure: true, .. });
        if default_backend.files() != backend.files() && !is_reconfiguring {
            self.default_backend = Some(default_backend);
        }
        self.backend = backend;
        if is_reconfiguring {
            self.seen_states_to_reset = Some(seen_states);
        }

        self.public_settings = declared.public_settings(&settings);
        self.credential_files = credentials::files(&settings, env);
        if let Some(file) = declared.file_with_secrets() {
            self.credential_files.push(file);
        }
        if let Some(backend_cache) = &backend_cache {
            self.credential_files.extend(backend_cache.files.iter().map(PathBuf::from));
        }
        self.backend_cache = backend_cache;
        Ok(())
    }

    /// Returns the root module.
    pub fn module(&self) -> &Module {
        self.tree.root()
    }

    /// Returns the backend that keeps the selected workspace's state.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// Returns the name of the selected workspace.
    pub fn workspace(&self) -> &str {
        self.workspace.as_str()
    }

    /// Returns the policy's rules on which files the project may read.
    pub fn rules(&self) -> &FileRules {
        &self.module().rules
    }

    /// Returns whether the project runs under an operator's policy, and so is not trusted.
    pub(crate) fn is_untrusted(&self) -> bool {
        self.rules().confinement.is_some()
    }

    /// Returns the names of the root module's variables that hold the operator's secrets.
    pub fn secret_variables(&self) -> &[String] {
        &self.secret_variables
    }

    /// Describes what the project needs from a policy, for the audit log.
    pub fn describe_for_audit(&self) -> Access {
        Access::Project {
            backend: self.module().backend.as_ref().map(|block| block.kind.to_string()),
            settings: self.public_settings.clone(),
            secret_variables: self.secret_variables.clone(),
        }
    }

    /// Describes where the state is, in a way that stays the same when the project's directory is moved.
    pub(crate) fn state_location(&self) -> String {
        self.location_of(&self.backend)
    }

    fn location_of(&self, backend: &Backend) -> String {
        match backend.files().first() {
            Some(file) => file.strip_prefix(&self.dir).unwrap_or(file).display().to_string(),
            None => backend.location(),
        }
    }

    /// Returns the files that hold the state, decide where it is, or give access to it.
    pub(crate) fn state_files(&self) -> Vec<PathBuf> {
        let mut files = self.backend.files();
        files.extend(self.data_dir.files());
        files.push(self.data_dir.seen_states_dir());
        files.extend(self.credential_files.iter().cloned());
        files
    }

    /// Returns the directories that the project's modules were read from.
    pub fn module_dirs(&self) -> BTreeSet<PathBuf> {
        self.tree.modules().map(|(_, module_node)| self.dir.join(&*module_node.dir)).collect()
    }

    /// Returns the files outside [`Self::module_dirs`] that affect how the project loads, whether or not they exist.
    pub fn setting_files(&self) -> impl Iterator<Item = PathBuf> {
        self.data_dir.files().into_iter().chain([self.data_dir.path().join("modules/modules.json")])
    }

    /// Returns the paths that modules are read from, where a file's name alone does not keep providers from writing it:
    /// the configuration files that are symbolic links, and the directory of installed modules.
    pub(crate) fn module_files(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for dir in self.module_dirs() {
            let Ok(entries) = dir.read_dir() else { continue };
            for entry in entries.flatten() {
                let is_link = entry.file_type().is_ok_and(|file_type| file_type.is_symlink());
                if is_link && is_configuration(&entry.file_name().to_string_lossy()) {
                    paths.push(entry.path());
                }
            }
        }
        paths.push(self.data_dir.path().join("modules"));
        paths
    }

    /// Sets the backend up, and returns the state without taking its lock.
    pub async fn init(&self) -> Result<State, Diagnostic> {
        self.init_backend().await?;
        self.read_outputs().await
    }

    /// Reads the state's outputs, without taking its lock.
    pub(crate) async fn read_outputs(&self) -> Result<State, Diagnostic> {
        let state = self.backend.read_outputs().await?;
        self.check_no_local_state_left(&state).await?;
        Ok(state)
    }

    /// Sets the backend up, and remembers its settings once they have proved to reach it.
    async fn init_backend(&self) -> Result<(), Diagnostic> {
        if let Some(seen_states) = &self.seen_states_to_reset {
            seen_states.accept_location()?;
        }
        let Some(backend_cache) = &self.backend_cache else { return Ok(()) };
        self.backend.prepare().await?;
        match self.backend.read_outputs().await {
            // The settings are remembered for a damaged state too, because `state push` needs them to repair it.
            Ok(_)
            | Err(
                StateError::Format { .. }
                | StateError::Emptied { .. }
                | StateError::Journal { .. }
                | StateError::Missing { .. }
                | StateError::Lost { .. },
            ) => self.data_dir.write_backend_cache(backend_cache),
            Err(error) => Err(error.into()),
        }
    }

    /// Refuses an empty `state` that only looks like a fresh start, because the real state is still a local file in the
    /// project's directory.
    pub(crate) async fn check_no_local_state_left(&self, state: &State) -> Result<(), Diagnostic> {
        let Some(default_backend) = &self.default_backend else { return Ok(()) };
        if !state.is_empty() {
            return Ok(());
        }
        // A local state that cannot be read may well have objects.
        if let Ok(local_state) = default_backend.read().await
            && (local_state.is_empty() || local_state.lineage() == state.lineage())
        {
            return Ok(());
        }
        Err(self.local_state_left_error(default_backend))
    }

    fn local_state_left_error(&self, default_backend: &Backend) -> Diagnostic {
        let file = &default_backend.files()[0];
        let has_journal = file.with_extension("tfstate.journal").exists();
        let how_to_move = if has_journal {
            "to move it: bulkhead init -migrate-state".to_owned()
        } else {
            // `state push` looks for its file in the project, wherever the command is typed.
            let relative_file = file.strip_prefix(&self.dir).unwrap_or(file).to_string_lossy();
            format!("to move it: bulkhead state push {}", shell_word(&relative_file))
        };
        let local_location = default_backend.location();
        let summary = format!("the state in {} is empty, but {local_location} is not", self.backend.location());
        Diagnostic::error(printable(&summary))
            .detail("Going on would create every object a second time.")
            .hint(printable(&format!("{how_to_move}\nto start afresh: move {local_location} out of the project")))
    }

    /// Returns a warning if the selected workspace has no state yet. On a backend with no state at all, a workspace
    /// is created when it is first used, but its name may be a typing error.
    pub fn new_workspace_warning(&self, state: &State) -> Option<Diagnostic> {
        if self.workspace == Workspace::default() || state.serial() != 0 {
            return None;
        }
        let summary = format!("the workspace `{}` has no state yet, so it starts empty", self.workspace());
        Some(
            Diagnostic::warning(summary)
                .hint("if you meant another workspace, check TF_WORKSPACE and .terraform/environment"),
        )
    }
}

/// Refuses a workspace that the project's own files have selected. A pull request could bring its own
/// `.terraform/environment`, and with it reach another state on the backend that the operator's policy permits.
fn check_operator_chose_workspace(workspace: &Workspace, env: &Env) -> Result<(), Diagnostic> {
    let name = workspace.as_str();
    if *workspace == Workspace::default() || env.get("TF_WORKSPACE").is_some_and(|chosen| chosen == name) {
        return Ok(());
    }
    let summary = format!("the project selects the workspace `{name}`, which it cannot do under an operator's policy");
    Err(Diagnostic::error(summary)
        .hint("name the workspace in TF_WORKSPACE, or delete .terraform/environment")
        .code(codes::DENIED))
}

/// Refuses to go on if OpenTofu's encryption is configured. Writing a state or a plan in the clear would go against
/// what the user asked for.
fn refuse_encryption(env: &Env) -> Result<(), Diagnostic> {
    if env.get("TF_ENCRYPTION").is_none_or(|text| text.trim().is_empty()) {
        return Ok(());
    }
    Err(Diagnostic::error("TF_ENCRYPTION is set, and Bulkhead cannot encrypt a state or a plan")
        .hint("run OpenTofu under Bulkhead's lock with `bulkhead exec -- tofu …`, or unset the variable"))
}
