//! `bulkhead plugin`: the commands for those who write providers.

mod build;
mod call;
mod check;
mod docs;
mod embedded;
mod folder;
mod inspect;
mod js;
mod new;
mod python;
mod rust;
mod tool;

use std::path::{Path, PathBuf};

use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_sandbox::{Bundled, Interrupt, Policy, Provider};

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

/// Where the provider that a command is about comes from.
enum Subject {
    Bundled(&'static Bundled),
    File(PathBuf),
}

impl Author {
    pub(crate) async fn run(&self, command: Plugin) -> Result<Exit, Diagnostics> {
        match command {
            Plugin::New { name, lang } => self.scaffold(&name, lang)?,
            Plugin::Build { target } => self.build(target.as_deref()).await?,
            Plugin::Inspect { file } => self.inspect(file.as_deref()).await?,
            Plugin::Call(args) => return self.call(args).await,
            Plugin::Check(args) => return self.check(args).await,
            Plugin::Docs { file } => self.docs(file.as_deref()).await?,
        }
        Ok(Exit::Success)
    }

    /// Loads the component or the bundled provider that `file` names, or else what this folder has built.
    async fn subject(&self, file: Option<&Path>) -> Result<(Provider, Subject), Diagnostic> {
        if let Some(bundled) = bundled::PROVIDERS.iter().find(|it| file.and_then(Path::to_str) == Some(it.name)) {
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
    async fn load(&self, name: &str, file: Option<&Path>) -> Result<Provider, Diagnostic> {
        let sandbox = bundled::sandbox(Policy::for_one(&self.dir, name, file)?, &self.interrupt)?;
        sandbox.provider(name).await.map_err(|mut error| {
            // It would point into a policy that nobody wrote.
            error.span = None;
            error
        })
    }
}
