//! The configuration that a check runs, and the reasons not to run it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use bulkhead_config::{Inputs, VariableArg};
use bulkhead_engine::{BackendOptions, Change, Project, Variables, require_configuration};
use bulkhead_model::{Diagnostic, Diagnostics, Mode, shell_word};
use bulkhead_provider::{Policy, Provider};
use bulkhead_state::State;
use bulkhead_views::render::text::first_few;

/// The values that the update step applies.
pub(super) const UPDATE_FILE: &str = "update.tfvars";

pub(super) struct Example {
    pub(super) policy: Policy,
    /// The configuration twice over, each with a state of its own.
    pub(super) projects: [Project; 2],
    pub(super) base: Variables,
    pub(super) update: Option<Variables>,
}

impl Example {
    pub(super) fn load(
        dir: &Path,
        policy: Policy,
        states: [PathBuf; 2],
        given: Vec<VariableArg>,
    ) -> Result<Self, Diagnostics> {
        let [main, side] = states.map(|state| Project::load(dir, &policy, &BackendOptions::Scratch(state)));
        let projects = [main?, side?];
        require_configuration(&projects[0], dir)
            .map_err(|error| error.hint("name the directory of a configuration that uses the provider"))?;
        let module = projects[0].module();
        if let Some(kept) = module.resources.values().find(|resource| resource.lifecycle.prevent_destroy) {
            return Err(Diagnostic::error("the check cannot clean up a resource with `prevent_destroy`")
                .at(&kept.span)
                .into());
        }
        refuse_applied(dir)?;

        let values = |arguments: &[VariableArg]| Inputs::gather(module, dir, env::vars_os(), arguments)?.values(module);
        let changed = [&given[..], &[VariableArg::File(UPDATE_FILE.into())]].concat();
        let (base, update) = (values(&given)?, dir.join(UPDATE_FILE).exists().then(|| values(&changed)).transpose()?);
        Ok(Self { policy, projects, base, update })
    }
}

/// The check's objects would have the same names, and a provider that overwrites would then delete the user's.
fn refuse_applied(dir: &Path) -> Result<(), Diagnostic> {
    let state = fs::read(dir.join("terraform.tfstate")).ok().and_then(|json| State::from_json(&json).ok());
    let objects = state.iter().flat_map(State::addresses).filter(|addr| addr.resource.mode == Mode::Managed);
    let objects: Vec<_> = objects.collect();
    if objects.is_empty() {
        return Ok(());
    }
    Err(Diagnostic::error("the example has been applied, and the check would make the same objects")
        .detail(format!("Its terraform.tfstate has {}.", first_few(objects.iter())))
        .hint(format!("first run: bulkhead -chdir={} destroy", shell_word(&dir.to_string_lossy()))))
}

/// Refuses a first plan that has nothing to check, or that would lead the check to delete what it did not make.
pub(super) fn admit(objects: &[Change], provider: Option<&str>) -> Result<(), Diagnostic> {
    if let Some(change) = objects.iter().find(|change| change.importing.is_some()) {
        let error = Diagnostic::error("the example imports this object, and the check would delete it");
        return Err(error.subject(&change.addr).hint("remove the `import` block: the check imports by itself"));
    }
    if !objects.iter().any(|change| provider.is_none_or(|name| change.provider.type_name() == name)) {
        let of = provider.map(|name| format!(" of the provider {name:?}")).unwrap_or_default();
        return Err(Diagnostic::error(format!("the example has no resource{of}")).hint("give it one of each type"));
    }
    Ok(())
}

/// The resource types that the check will say nothing about.
pub(super) fn untried(provider: &dyn Provider, objects: &[Change]) -> Option<Diagnostic> {
    let is_used = |name: &str| objects.iter().any(|object| *object.addr.resource.type_name == *name);
    let unused: Vec<_> = provider.schema().resources.keys().filter(|name| !is_used(name)).collect();
    let warning = Diagnostic::warning(format!("the example has no {}", first_few(unused.iter())));
    (!unused.is_empty()).then(|| warning.hint("only the types that it uses are checked"))
}
