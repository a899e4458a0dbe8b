//! The context that all `plugin` commands share, and how they find and load the provider that they work on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::Diagnostic;
use bulkhead_sandbox::{Builder, Bundled, Interrupt, Policy, Provider};
use bulkhead_views::Output;

use crate::folder::ProviderFolder;

/// The context in which a provider's author runs a `plugin` command. Each command is a method of this type.
pub struct PluginCommands {
    /// The working directory, after `-chdir`. Relative paths in arguments are resolved against it.
    pub dir: PathBuf,
    /// The policy file that was given with `-policy`.
    pub policy: Option<PathBuf>,
    /// The output to which results and progress are written.
    pub console: Arc<dyn Output>,
    /// The interrupt that is set when the user presses Ctrl-C or sends a signal.
    pub interrupt: Interrupt,
    /// The providers that are built into the `bulkhead` binary.
    pub bundled: &'static [Bundled],
    /// The function that sets up a sandbox with the bundled providers, as the binary's other commands do.
    pub sandbox_builder: fn(Policy, &Interrupt) -> Builder,
}

/// The result of a command that tests a provider. If it failed, the errors have been shown already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conclusion {
    /// The provider returned no error.
    Passed,
    /// The provider returned an error, or broke a rule.
    Failed,
}

/// Where a loaded provider came from.
pub(crate) enum ProviderOrigin {
    Bundled(&'static Bundled),
    File(PathBuf),
}

impl PluginCommands {
    /// Loads the provider that a command's `FILE` argument names, which is a bundled provider or a component.
    ///
    /// Without that argument, loads the component that was built in the current provider's folder.
    pub(crate) async fn load_argument(&self, file: Option<&Path>) -> Result<(Provider, ProviderOrigin), Diagnostic> {
        if let Some(name) = file.and_then(Path::to_str)
            && let Some(bundled) = self.bundled.iter().find(|bundled| bundled.name == name)
        {
            let provider = self.load_without_grants(bundled.name, None).await?;
            return Ok((provider, ProviderOrigin::Bundled(bundled)));
        }
        let file = match file {
            Some(file) => file.to_owned(),
            None => ProviderFolder::find(&self.dir)?.require_component()?,
        };
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let provider = self.load_without_grants(&name, Some(&file)).await?;
        Ok((provider, ProviderOrigin::File(file)))
    }

    /// Loads a provider only to look at its schema and imports, so the provider is granted nothing.
    pub(crate) async fn load_without_grants(&self, name: &str, file: Option<&Path>) -> Result<Provider, Diagnostic> {
        let policy = Policy::for_one(&self.dir, name, file)?;
        let sandbox = (self.sandbox_builder)(policy, &self.interrupt).track_locations().build()?;
        sandbox.provider(name).await.map_err(|mut error| {
            // The span would point into the generated policy, which the user has never seen.
            error.span = None;
            error
        })
    }
}
