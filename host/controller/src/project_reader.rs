//! Reads a project's policy, configuration and variables as they all were at one moment.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_config::{Inputs, VariableArg};
use bulkhead_engine::{BackendOptions, Project, Variables, project_dir, require_configuration};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_provider::Policy;

use crate::watch::{FileStamps, WatchList};

/// How often the files are read before the reader gives up. The first attempt may only learn which files to watch.
const MAX_ATTEMPTS: usize = 4;

/// Reads the files of one project, as often as needed. Its methods block.
#[derive(Clone)]
pub struct ProjectReader {
    /// The project's name in logs and metrics, which is its directory as the user typed it.
    pub(crate) name: Arc<str>,
    dir: PathBuf,
    operator_policy: Option<PathBuf>,
    variables: Vec<VariableArg>,
}

/// A project that has been read, and not yet validated.
pub(crate) struct ProjectSnapshot {
    /// The configuration and its backend.
    pub(crate) project: Project,
    /// The policy that the project runs under.
    pub(crate) policy: Policy,
    /// The values of the root module's variables.
    pub(crate) variables: Variables,
    /// The warnings about the variables that were given.
    pub(crate) warnings: Diagnostics,
}

impl ProjectReader {
    /// Returns a reader for each of `dirs`, which are relative to `base`. Fails if a directory is named twice.
    ///
    /// Every project runs under `operator_policy`, if there is one, and gets the `variables`.
    pub fn for_directories(
        base: &Path,
        dirs: &[PathBuf],
        operator_policy: Option<&Path>,
        variables: &[VariableArg],
    ) -> Result<Vec<Self>, Diagnostic> {
        let mut readers = Vec::new();
        let mut names_by_real_path = HashMap::new();
        for typed in dirs {
            let name: Arc<str> = typed.to_string_lossy().into();
            let dir = project_dir(&base.join(typed))?;
            let real_path = dir.canonicalize().unwrap_or_else(|_| dir.clone());
            if let Some(other) = names_by_real_path.insert(real_path, name.clone()) {
                return Err(Diagnostic::error(format!("`{other}` and `{name}` are the same directory")));
            }
            let operator_policy = operator_policy.map(Path::to_owned);
            readers.push(Self { name, dir, operator_policy, variables: variables.to_vec() });
        }
        Ok(readers)
    }

    /// Returns the files that `-var-file` names.
    pub(crate) fn variable_files(&self) -> impl Iterator<Item = PathBuf> {
        self.variables.iter().filter_map(|argument| match argument {
            VariableArg::File(file) => Some(self.dir.join(file)),
            VariableArg::Var(_) => None,
        })
    }

    /// Returns the stamps of the files that are known to matter before anything has been read.
    pub(crate) fn initial_stamps(&self) -> FileStamps {
        let mut files: BTreeSet<_> = self.variable_files().collect();
        files.insert(self.operator_policy.clone().unwrap_or(self.dir.join("bulkhead.toml")));
        FileStamps::take(WatchList { module_dirs: BTreeSet::from([self.dir.clone()]), files })
    }

    /// Reads the project, and repeats that if a file changed meanwhile. Also returns the stamps of the files that it
    /// read, which include every file that the `earlier` stamps cover.
    pub(crate) fn read(&self, earlier: FileStamps) -> (FileStamps, Result<ProjectSnapshot, Diagnostics>) {
        let mut before = earlier.retake();
        for _ in 0..MAX_ATTEMPTS {
            let mut watch_list = before.watch_list().clone();
            let snapshot = self.read_once(&mut watch_list);
            let after = FileStamps::take(watch_list);
            if after == before {
                return (after, snapshot);
            }
            before = after;
        }
        (before, Err(Diagnostic::error("the files kept changing while they were read").into()))
    }

    /// Reads the project, and adds to `watch_list` each file that it learns of.
    fn read_once(&self, watch_list: &mut WatchList) -> Result<ProjectSnapshot, Diagnostics> {
        for file in self.variable_files().chain(self.operator_policy.clone()) {
            if file.metadata().is_ok_and(|metadata| !metadata.is_file()) {
                let error = Diagnostic::error(format!("{} is not a regular file", file.display()));
                return Err(error.detail("`reconcile` reads it again after each change.").into());
            }
        }
        let policy = Policy::choose(self.operator_policy.as_deref(), &self.dir)?;
        watch_list.files.extend(policy.policy_and_component_paths());

        let project = Project::load(&self.dir, &policy, &BackendOptions::Remembered)?;
        watch_list.module_dirs.extend(project.module_dirs());
        watch_list.files.extend(project.setting_files());
        require_configuration(&project, &self.dir)?;

        let inputs = Inputs::gather(project.module(), &self.dir, env::vars_os(), &self.variables)?;
        let warnings = inputs.warnings().iter().cloned().collect();
        let variables = inputs.values(project.module())?;
        Ok(ProjectSnapshot { project, policy, variables, warnings })
    }
}
