//! Loads the example configuration that a check runs, and refuses one that is unsafe or pointless to check.

use std::path::{Path, PathBuf};
use std::{env, fs};

use bulkhead_config::{Inputs, VariableArg};
use bulkhead_engine::{BackendOptions, Change, Project, Variables, require_configuration};
use bulkhead_model::{Diagnostic, Diagnostics, Mode, shell_word};
use bulkhead_provider::{Policy, Provider};
use bulkhead_state::State;
use bulkhead_views::render::text::first_few;

/// The file in the example that holds the variables for the update step.
pub(super) const UPDATE_FILE: &str = "update.tfvars";

/// The directories in which the check keeps its two states.
pub(super) struct StateDirs {
    pub(super) main: PathBuf,
    pub(super) side: PathBuf,
}

/// An example that has been loaded.
pub(super) struct Example {
    pub(super) policy: Policy,
    /// The configuration, with the main state as its backend.
    pub(super) main_project: Project,
    /// The same configuration, with the side state as its backend.
    pub(super) side_project: Project,
    pub(super) initial_variables: Variables,
    /// The initial variables with those of [`UPDATE_FILE`] on top, if the example has that file.
    pub(super) update_variables: Option<Variables>,
}

impl Example {
    /// Loads the example in `dir`. `variable_args` are the `-var` and `-var-file` flags of the command.
    pub(super) fn load(
        dir: &Path,
        policy: Policy,
        state_dirs: StateDirs,
        mut variable_args: Vec<VariableArg>,
    ) -> Result<Self, Diagnostics> {
        let main_project = Project::load(dir, &policy, &BackendOptions::Scratch(state_dirs.main))?;
        let side_project = Project::load(dir, &policy, &BackendOptions::Scratch(state_dirs.side))?;
        require_configuration(&main_project, dir)
            .map_err(|error| error.hint("name the directory of a configuration that uses the provider"))?;
        let module = main_project.module();
        if let Some(protected) = module.resources.values().find(|resource| resource.lifecycle.prevent_destroy) {
            let error = Diagnostic::error("the check cannot clean up a resource with `prevent_destroy`");
            return Err(error.at(&protected.span).into());
        }
        refuse_applied_example(dir)?;

        let variables_from = |args: &[VariableArg]| Inputs::gather(module, dir, env::vars_os(), args)?.values(module);
        let initial_variables = variables_from(&variable_args)?;
        let update_variables = if dir.join(UPDATE_FILE).exists() {
            variable_args.push(VariableArg::File(UPDATE_FILE.into()));
            Some(variables_from(&variable_args)?)
        } else {
            None
        };
        Ok(Self { policy, main_project, side_project, initial_variables, update_variables })
    }
}

/// Fails if the example's own local state has objects.
///
/// The check's objects would have the same names as those. A provider whose create overwrites an existing object would
/// take over the user's, and the check would then delete them.
fn refuse_applied_example(dir: &Path) -> Result<(), Diagnostic> {
    let Ok(json) = fs::read(dir.join("terraform.tfstate")) else { return Ok(()) };
    let Ok(state) = State::from_json(&json) else { return Ok(()) };
    let objects: Vec<_> = state.addresses().filter(|addr| addr.resource.mode == Mode::Managed).collect();
    if objects.is_empty() {
        return Ok(());
    }
    Err(Diagnostic::error("the example has been applied, and the check would make the same objects")
        .detail(format!("Its terraform.tfstate has {}.", first_few(objects.iter())))
        .hint(format!("first run: bulkhead -chdir={} destroy", shell_word(&dir.to_string_lossy()))))
}

/// Fails if the example's first plan has nothing to check, or would lead the check to delete an object that it did not
/// create.
pub(super) fn check_first_plan(changes: &[Change], provider_name: Option<&str>) -> Result<(), Diagnostic> {
    if let Some(change) = changes.iter().find(|change| change.importing.is_some()) {
        return Err(Diagnostic::error("the example imports this object, and the check would delete it")
            .subject(&change.addr)
            .hint("remove the `import` block: the check tests import on the objects that it creates"));
    }
    let summary = match provider_name {
        Some(name) if !changes.iter().any(|change| change.provider.type_name() == name) => {
            format!("the example has no resource of the provider {name:?}")
        }
        None if changes.is_empty() => "the example has no resource".to_owned(),
        _ => return Ok(()),
    };
    Err(Diagnostic::error(summary).hint("add one resource of each type that you want to check"))
}

/// Returns a warning about the resource types of `provider` that none of the `changes` uses, if there are any.
pub(super) fn unused_types_warning(provider: &dyn Provider, changes: &[Change]) -> Option<Diagnostic> {
    let is_used = |type_name: &str| changes.iter().any(|change| &*change.addr.resource.type_name == type_name);
    let unused: Vec<_> = provider.schema().resources.keys().filter(|type_name| !is_used(type_name)).collect();
    if unused.is_empty() {
        return None;
    }
    let warning = Diagnostic::warning(format!("the example has no {}", first_few(unused.iter())));
    Some(warning.hint("only the types that it uses are checked"))
}
