//! The steps that `init`, `plugin add` and `mirror` share, which are the only commands that download.

use std::path::PathBuf;

use bulkhead_devtools::PluginCommands;
use bulkhead_engine::{BackendOptions, Project};
use bulkhead_model::{Diagnostic, Diagnostics, codes};
use bulkhead_packages::{LOCK_FILE_NAME, LockFile, Replacement};
use bulkhead_registry::{Downloader, ModuleInstaller, ProviderInstaller, Selection};
use bulkhead_sandbox::{Interrupt, Policy};

use super::Context;
use crate::progress::downloads::DownloadProgress;

/// Downloads what one project needs, under one policy.
pub(super) struct Installer {
    pub(super) policy: Policy,
    pub(super) downloader: Downloader,
    dir: PathBuf,
    selection: Selection,
    go_builder: PluginCommands,
    interrupt: Interrupt,
}

impl Installer {
    pub(super) fn new(context: &Context, policy: Policy, selection: Selection) -> Result<Self, Diagnostic> {
        let progress = DownloadProgress::new(context.console.clone());
        Ok(Self {
            policy,
            downloader: Downloader::new(move |event| progress.record(event)),
            dir: context.working_dir()?,
            selection,
            go_builder: context.plugin_commands()?,
            interrupt: context.interrupt.clone(),
        })
    }

    /// Loads the project, and installs its modules on the way. They stay only if the returned installer is kept.
    pub(super) async fn load_project(
        &self,
        options: BackendOptions,
    ) -> Result<(Project, ModuleInstaller<'_>), Diagnostics> {
        let mut modules = ModuleInstaller::new(&self.downloader, &self.policy, self.selection);
        let dir = self.dir.clone();
        let policy = self.policy.clone();
        let load = modules.serve(move |remote| Project::load_with_modules(&dir, &policy, &options, remote));
        let project = self.interrupt.unless_stopped(load).await??;
        modules.note_local_modules(project.tree());
        Ok((project, modules))
    }

    /// Returns an installer that has been asked for every provider that the `project` names.
    pub(super) fn providers_of(&self, project: Option<&Project>) -> Result<ProviderInstaller<'_>, Diagnostic> {
        let mut providers = ProviderInstaller::new(&self.downloader, &self.policy, self.selection, &self.go_builder);
        for mention in project.into_iter().flat_map(|project| project.tree().provider_mentions()) {
            providers.require(&mention)?;
        }
        Ok(providers)
    }

    /// Installs `providers`. Returns the policy with the lock file that the project should have, which is not written.
    pub(super) async fn install(
        &self,
        providers: &ProviderInstaller<'_>,
        modules: Option<&ModuleInstaller<'_>>,
    ) -> Result<Policy, Diagnostics> {
        let providers = self.interrupt.unless_stopped(providers.install()).await??;
        let modules = modules.map_or_else(|| self.policy.lock().modules.clone(), ModuleInstaller::locked);
        Ok(self.policy.clone().with_lock(LockFile { providers, modules }))
    }

    /// Keeps the installed `modules`, and writes `lock` if it is new. Returns whether it was written.
    ///
    /// This is the last step of a command, so that one which fails leaves the project as it was.
    pub(super) fn finish(&self, lock: &LockFile, modules: Option<ModuleInstaller<'_>>) -> Result<bool, Diagnostic> {
        if self.interrupt.is_stopped() {
            return Err(Diagnostic::interrupted());
        }
        let unwritable = |error| Diagnostic::error(format!("cannot write {LOCK_FILE_NAME}: {error}")).code(codes::IO);
        let mut new_file = None;
        if lock != self.policy.lock() && self.selection != Selection::OnlyLocked {
            new_file = Some(
                Replacement::prepare(&self.dir.join(LOCK_FILE_NAME), lock.to_text().as_bytes()).map_err(unwritable)?,
            );
        }
        if let Some(modules) = modules {
            modules.keep()?;
        }
        let Some(new_file) = new_file else { return Ok(false) };
        new_file.commit().map_err(unwritable)?;
        Ok(true)
    }
}
