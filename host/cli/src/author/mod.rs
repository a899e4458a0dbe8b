//! `bulkhead plugin`: the commands for those who write providers.

mod folder;

use std::path::{Path, PathBuf};

use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_sandbox::{Interrupt, Policy, Provider};

use self::folder::Folder;
use crate::args::Plugin;
use crate::console::Console;
use crate::{Exit, bundled};

/// What each of these commands has at hand.
pub(crate) struct Author {
    /// Where it works, after `-chdir`. Relative arguments start here.
    pub(crate) dir: PathBuf,
    /// The file of `-policy`.
    pub(crate) policy: Option<PathBuf>,
    pub(crate) console: Console,
    pub(crate) interrupt: Interrupt,
}

impl Author {
    pub(crate) async fn run(&self, command: Plugin) -> Result<Exit, Diagnostics> {
        match command {
            Plugin::Inspect { file } => self.console.print(self.load(file.as_deref()).await?.sha256()),
        }
        Ok(Exit::Success)
    }

    /// Loads a component or a bundled provider, or else what this folder has built, only to look at it.
    async fn load(&self, file: Option<&Path>) -> Result<Provider, Diagnostic> {
        let is_bundled = |name: &&str| bundled::PROVIDERS.iter().any(|provider| provider.name == *name);
        let file = match file {
            None => &Folder::find(&self.dir)?.built()?,
            Some(file) => file,
        };
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let source = if file.to_str().filter(is_bundled).is_some() { None } else { Some(file) };
        let policy = Policy::for_one(&self.dir, &stem, source)?;
        bundled::sandbox(policy, &self.interrupt)?.provider(&stem).await
    }
}
