//! Reads a project's policy, configuration and variables as they all were at one moment.

use std::env;
use std::path::PathBuf;

use bulkhead_config::{Inputs, VariableArg};
use bulkhead_engine::{BackendOptions, Project, Variables, require_configuration};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_provider::Policy;

use crate::watch::{Stamps, Watched};

/// A first reading only finds out which files there are to watch.
const MAX_READINGS: usize = 4;

/// Reads one project, again and again. Its methods block.
#[derive(Clone)]
pub struct ProjectReader {
    dir: PathBuf,
    policy: Option<PathBuf>,
    variables: Vec<VariableArg>,
}

/// A project that has been read, and not yet validated.
pub struct Reading {
    /// The configuration and its backend.
    pub project: Project,
    /// The policy that the project runs under.
    pub policy: Policy,
    /// The values of the root module's variables.
    pub variables: Variables,
    /// The warnings about the variables that were given.
    pub warnings: Diagnostics,
}

impl ProjectReader {
    /// A reader of the project in `dir`, under the operator's `policy` if there is one.
    pub fn new(dir: PathBuf, policy: Option<PathBuf>, variables: Vec<VariableArg>) -> Self {
        Self { dir, policy, variables }
    }

    /// The files that `-var-file` names.
    pub fn variable_files(&self) -> impl Iterator<Item = PathBuf> {
        self.variables.iter().filter_map(|argument| match argument {
            VariableArg::File(file) => Some(self.dir.join(file)),
            VariableArg::Var(_) => None,
        })
    }

    /// Watches what is known to matter before anything has been read.
    pub fn unread(&self) -> Stamps {
        let files = self.variable_files().chain([self.policy.clone().unwrap_or(self.dir.join("bulkhead.toml"))]);
        Stamps::of(Watched { dirs: [self.dir.clone()].into(), files: files.collect() })
    }

    /// Reads the project, and returns the stamps of what it read. They cover all that the `earlier` ones did.
    pub fn read(&self, earlier: Stamps) -> (Stamps, Result<Reading, Diagnostics>) {
        let mut before = earlier.again();
        for _ in 0..MAX_READINGS {
            let mut watched = before.watched().clone();
            let (reading, after) = (self.read_once(&mut watched), Stamps::of(watched));
            if after == before {
                return (after, reading);
            }
            before = after;
        }
        (before, Err(Diagnostic::error("the files kept changing while they were read").into()))
    }

    /// Adds to `watched` each file that it learns of.
    fn read_once(&self, watched: &mut Watched) -> Result<Reading, Diagnostics> {
        let mut named = self.variable_files().chain(self.policy.clone());
        if let Some(pipe) = named.find(|file| file.metadata().is_ok_and(|it| !it.is_file())) {
            let error = Diagnostic::error(format!("{} is not a regular file", pipe.display()));
            return Err(error.detail("`reconcile` reads it again after each change.").into());
        }
        let policy = Policy::choose(self.policy.as_deref(), &self.dir)?;
        watched.files.extend(policy.own_files());
        let project = Project::load(&self.dir, &policy, &BackendOptions::Remembered)?;
        watched.dirs.extend(project.module_dirs());
        watched.files.extend(project.setting_files());
        require_configuration(&project, &self.dir)?;
        let inputs = Inputs::gather(project.module(), &self.dir, env::vars_os(), &self.variables)?;
        let warnings = inputs.warnings().iter().cloned().collect();
        Ok(Reading { variables: inputs.values(project.module())?, project, policy, warnings })
    }
}
