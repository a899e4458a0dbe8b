//! Reads the configuration files of one directory into a [`Module`].
//!
//! [`load`] drives the work. Each kind of block has a file that defines its type and reads it with a
//! [`BodyReader`](reader::BodyReader).

mod address;
mod call;
mod check;
mod condition;
pub(crate) mod files;
mod lifecycle;
mod load;
mod locals;
mod meta_arguments;
mod output;
mod overrides;
mod provider;
mod reader;
mod refactoring;
mod resource;
mod settings;
mod type_constraint;
mod variable;

use std::collections::BTreeMap;
use std::sync::Arc;

use bulkhead_model::{ProviderSource, ResourceAddr, Source, Str};

pub use self::address::Address;
pub use self::call::ModuleCall;
pub use self::condition::Condition;
pub use self::lifecycle::{Lifecycle, Trigger};
pub use self::locals::Local;
pub use self::meta_arguments::Repetition;
pub use self::output::Output;
pub use self::provider::{Provider, ProviderRef};
pub(crate) use self::refactoring::has_no_keys;
pub use self::refactoring::{Import, Moved, Removed};
pub use self::resource::Resource;
pub use self::settings::{Backend, Requirement};
pub use self::variable::Variable;
use crate::source::FileRules;

/// The declarations of one directory.
///
/// In a module that has loaded, every reference names something that is declared, `count` and `each` are used only
/// where they have a value, and every function exists. Cycles are left for whoever orders the work to find.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Module {
    /// The `backend` block.
    pub backend: Option<Backend>,
    /// The entries of `required_providers`, by local name.
    pub required_providers: BTreeMap<Str, Requirement>,
    /// The `provider` blocks. A provider's default configuration need not have one.
    pub providers: BTreeMap<ProviderRef, Provider>,
    /// The `resource` and `data` blocks.
    pub resources: BTreeMap<ResourceAddr, Resource>,
    /// The `variable` blocks.
    pub variables: BTreeMap<Str, Variable>,
    /// The entries of all `locals` blocks.
    pub locals: BTreeMap<Str, Local>,
    /// The `output` blocks.
    pub outputs: BTreeMap<Str, Output>,
    /// The `module` blocks.
    pub calls: BTreeMap<Str, ModuleCall>,
    /// The `moved` blocks.
    pub moved: Vec<Moved>,
    /// The `removed` blocks.
    pub removed: Vec<Removed>,
    /// The `import` blocks.
    pub imports: Vec<Import>,
    /// The names of the files that were read. A directory without any gives an empty module.
    pub files: Vec<String>,
    /// The text of the files that were read.
    pub sources: Vec<Arc<Source>>,
    /// The rules under which the files were read.
    pub rules: FileRules,
}

impl Module {
    /// Returns the number of declarations in the module, counting the module itself as one.
    pub fn size(&self) -> usize {
        1 + self.resources.len() + self.variables.len() + self.locals.len() + self.outputs.len() + self.providers.len()
    }

    /// Returns the source address of the provider that has this local name.
    pub fn provider_source(&self, local_name: &str) -> ProviderSource {
        match self.required_providers.get(local_name) {
            Some(requirement) => requirement.source.clone(),
            None => ProviderSource::implied(local_name),
        }
    }

    pub(crate) fn variable_names(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().map(|name| &**name)
    }
}
