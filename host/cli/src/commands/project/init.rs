//! `init`, `get` and `validate`, which change no object.

use std::sync::Arc;

use bulkhead_engine::{BackendOptions, Engine, Project};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_packages::{LOCK_FILE_NAME, LockFile};
use bulkhead_provider::policy::DAMAGED_DOWNLOAD;
use bulkhead_provider::{Policy, Provider};
use bulkhead_registry::Selection;
use bulkhead_state::State;
use bulkhead_views::Output;
use bulkhead_views::render::style::{DIM, GREEN, paint};
use bulkhead_views::render::text::one_line;

use super::{CommandResult, Context, Format, Session, next_step};
use crate::Exit;
use crate::args::Init;
use crate::commands::install::Installer;

impl Session {
    /// Installs the modules and providers, sets the backend up, and validates the configuration.
    pub(super) async fn init(&mut self, args: &Init, policy: Policy, context: &Context) -> CommandResult {
        let installer = Installer::new(context, policy, selection(args))?;
        let (project, modules) = installer.load_project(backend_options(args)).await?;
        self.require_configuration(&project)?;
        if args.backend && (args.migrate_state || args.force_copy) {
            let engine = Engine::new(project.clone(), self.sandbox.clone(), self.interrupt.clone());
            self.migrate_state(&engine.lock_timeout(args.locking.lock_timeout), args).await?;
        }
        let state = if args.backend { Some(self.init_backend(&project).await?) } else { None };

        let mut providers = installer.providers_of(Some(&project))?;
        for stored in state.iter().flat_map(|state| state.resources.values()).filter(|stored| !stored.is_empty()) {
            providers.include(&stored.provider.provider_source())?;
        }
        let mut policy = installer.install(&providers, Some(&modules)).await?;
        let mut checked = self.load_and_check(context, &policy, &project, state.as_ref()).await;
        if checked.as_ref().is_err_and(|errors| errors.iter().any(|error| error.code == Some(DAMAGED_DOWNLOAD))) {
            policy = installer.install(&providers, Some(&modules)).await?;
            checked = self.load_and_check(context, &policy, &project, state.as_ref()).await;
        }
        let loaded = checked?;
        let lock = policy.lock();
        if args.upgrade && args.lockfile.is_some() && lock != installer.policy.lock() {
            let summary = format!("`-upgrade` would change {LOCK_FILE_NAME}, which `-lockfile=readonly` forbids");
            return Err(Diagnostic::error(summary).into());
        }
        let has_new_lock = installer.finish(lock, Some(modules))?;

        self.console.print(&describe_installed(&loaded, lock));
        if has_new_lock {
            self.console.print(&format!("Wrote {LOCK_FILE_NAME}. Commit it, so that everyone runs the same code.\n"));
        }
        if args.backend {
            let next = next_step("Run `bulkhead plan` to see what would change.");
            self.console.print(&format!("{}{next}\n", paint(GREEN.bold(), "Ready.")));
        } else {
            self.print_valid();
        }
        Ok(Exit::Success)
    }

    /// Starts over with the providers that `policy` has locked, and validates the configuration. If there is a `state`,
    /// this loads all providers that it or the configuration names, and returns them.
    async fn load_and_check(
        &mut self,
        context: &Context,
        policy: &Policy,
        project: &Project,
        state: Option<&State>,
    ) -> Result<Vec<Arc<dyn Provider>>, Diagnostics> {
        *self = Self::open(context, policy.clone())?;
        let mut project = project.clone();
        project.check_requirements(policy);
        let engine = self.engine(project)?;
        let mut loaded = Vec::new();
        if let Some(state) = state {
            loaded = self.progress.during("Initializing", engine.load_providers(state)).await?;
        }
        self.check_configuration(&engine).await?;
        Ok(loaded)
    }

    /// Installs and locks the modules, and leaves the providers and the backend alone.
    pub(super) async fn get(&self, update: bool, policy: Policy, context: &Context) -> CommandResult {
        let installer = Installer::new(context, policy, if update { Selection::Newest } else { Selection::Locked })?;
        let (project, modules) = installer.load_project(BackendOptions::Unused).await?;
        self.require_configuration(&project)?;
        let lock = LockFile { modules: modules.locked(), ..installer.policy.lock().clone() };
        installer.finish(&lock, Some(modules))?;
        self.console.print(&describe_installed(&[], &lock));
        Ok(Exit::Success)
    }

    async fn init_backend(&self, project: &Project) -> Result<State, Diagnostic> {
        self.progress.during("Initializing", self.interrupt.unless_stopped(project.init())).await?
    }

    pub(super) async fn validate(&self, engine: &Engine) -> CommandResult {
        self.require_configuration(engine.project())?;
        self.check_configuration(engine).await?;
        if self.format != Format::JsonValidation {
            self.print_valid();
        }
        Ok(Exit::Success)
    }

    async fn check_configuration(&self, engine: &Engine) -> Result<(), Diagnostics> {
        let diagnostics = self.progress.during("Validating", engine.validate()).await;
        self.fail_or_warn(diagnostics).await
    }

    fn print_valid(&self) {
        self.console.print(&format!("{}\n", paint(GREEN.bold(), "The configuration is valid.")));
    }
}

fn selection(args: &Init) -> Selection {
    if args.upgrade {
        Selection::Newest
    } else if args.lockfile.is_some() {
        Selection::OnlyLocked
    } else {
        Selection::Locked
    }
}

fn backend_options(args: &Init) -> BackendOptions {
    if args.backend && (args.migrate_state || args.force_copy) {
        BackendOptions::Migrate { config: args.backend_config.clone() }
    } else if args.backend {
        BackendOptions::Init { config: args.backend_config.clone(), reconfigure: args.reconfigure }
    } else {
        BackendOptions::Unused
    }
}

/// Returns a line for each module in `lock`, and for each of the loaded `providers`.
fn describe_installed(providers: &[Arc<dyn Provider>], lock: &LockFile) -> String {
    let mut lines = String::new();
    for (key, module) in &lock.modules {
        let release = match (&module.version, &module.commit) {
            (Some(version), _) => version.to_string(),
            (None, Some(commit)) => paint(DIM, format!("(commit {commit})")).to_string(),
            (None, None) => paint(DIM, format!("(sha256 {})", module.sha256)).to_string(),
        };
        lines += &format!("Module {} {release}\n", one_line(key));
    }
    for provider in providers {
        let locked = lock.providers.get(provider.name()).filter(|locked| locked.sha256.as_str() == provider.sha256());
        let version = locked.map_or(provider.schema().version.to_string(), |locked| locked.version.to_string());
        let name = one_line(format_args!("{} {version}", provider.name()));
        let digest = paint(DIM, format!("(sha256 {})", provider.sha256()));
        lines += &format!("Provider {} {digest}\n", name.trim_end());
    }
    lines
}
