//! What every `plugin` command has at hand, and how it finds the provider that it is about.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::Diagnostic;
use bulkhead_sandbox::{Builder, Bundled, Interrupt, Policy, Provider};
use bulkhead_views::Output;

use crate::folder::Folder;

/// The surroundings of a `plugin` command.
pub struct Author {
    /// The directory that the command works in, after `-chdir`. Relative arguments start here.
    pub dir: PathBuf,
    /// The file of `-policy`.
    pub policy: Option<PathBuf>,
    /// Where results and progress go.
    pub console: Arc<dyn Output>,
    /// The user's interrupt.
    pub interrupt: Interrupt,
    /// The providers that are part of the program.
    pub bundled: &'static [Bundled],
    /// Sets up a sandbox as the program's other commands do, with those providers.
    pub sandbox_builder: fn(Policy, &Interrupt) -> Builder,
}

/// What a command has found out about a provider. The errors of a failure have been shown already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conclusion {
    /// The provider gave no error.
    Passed,
    /// The provider gave an error, or broke a rule.
    Failed,
}

/// Where the provider that a command is about comes from.
pub(crate) enum Subject {
    Bundled(&'static Bundled),
    File(PathBuf),
}

impl Author {
    /// Loads the component or the bundled provider that `file` names, or else what this folder has built.
    pub(crate) async fn subject(&self, file: Option<&Path>) -> Result<(Provider, Subject), Diagnostic> {
        if let Some(bundled) = self.bundled.iter().find(|it| file.and_then(Path::to_str) == Some(it.name)) {
            return Ok((self.load(bundled.name, None).await?, Subject::Bundled(bundled)));
        }
        let file = match file {
            Some(file) => file.to_owned(),
            None => Folder::find(&self.dir)?.built()?,
        };
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        Ok((self.load(&name, Some(&file)).await?, Subject::File(file)))
    }

    /// Loads a provider only to look at it, so it is granted nothing.
    pub(crate) async fn load(&self, name: &str, file: Option<&Path>) -> Result<Provider, Diagnostic> {
        let policy = Policy::for_one(&self.dir, name, file)?;
        let sandbox = (self.sandbox_builder)(policy, &self.interrupt).track_locations().build()?;
        sandbox.provider(name).await.map_err(|mut error| {
            // It would point into a policy that nobody wrote.
            error.span = None;
            error
        })
    }
}
