//! The declarations of one module: what the configuration files of one directory say.

mod address;
mod blocks;
mod call;
mod check;
pub(crate) mod files;
mod lifecycle;
mod overrides;
mod provider;
pub(crate) mod reader;
mod refactoring;
mod settings;

use std::collections::BTreeMap;
use std::path::Path;

use bulkhead_model::{Diagnostics, ProviderSource, ResourceAddr, Span, Str};

pub use self::address::Address;
pub use self::call::ModuleCall;
pub use self::lifecycle::{Condition, Lifecycle, Trigger};
pub use self::provider::ProviderRef;
pub use self::refactoring::{Import, Moved, Removed};
use crate::{Body, Expr, FileRules, Mention, Variable, source};

/// The declarations of one directory.
///
/// In a module that has loaded, every reference names something declared, `count` and `each` stand
/// only where they have a value, and every function exists.
/// Cycles are left to whoever orders the work.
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
    /// Those files as they were read.
    pub sources: Vec<std::sync::Arc<bulkhead_model::Source>>,
    /// The rules that they were read under.
    pub rules: FileRules,
}

/// A `backend` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Backend {
    /// Its label, such as `local`.
    pub kind: Str,
    /// Its settings, which refer to nothing: decode them with [`NoScope`](crate::NoScope).
    pub body: Body,
}

/// An entry of `required_providers`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Requirement {
    /// Which provider is meant.
    pub source: ProviderSource,
    /// The version constraint, as written.
    pub version: Option<Str>,
    /// The `configuration_aliases`, which the caller must pass.
    pub aliases: Vec<ProviderRef>,
    /// The entry's name.
    pub span: Span,
}

/// A `provider` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Provider {
    /// What the provider's schema describes.
    pub body: Body,
    /// The block's header.
    pub span: Span,
}

/// A `resource` or `data` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Resource {
    /// Its mode and labels.
    pub addr: ResourceAddr,
    /// Its `provider` argument, or what its type implies.
    pub provider: ProviderRef,
    /// Its `count` or `for_each`.
    pub repetition: Repetition,
    /// The entries of `depends_on`. They are not for evaluating: each holds one reference.
    pub depends_on: Vec<Expr>,
    /// Its `lifecycle` block.
    pub lifecycle: Lifecycle,
    /// What the resource type's schema describes.
    pub body: Body,
    /// The block's header.
    pub span: Span,
}

/// How many instances a block has.
#[derive(Debug, Clone)]
pub enum Repetition {
    /// One.
    Single,
    /// As many as `count` says.
    Count(Expr),
    /// One for each key of `for_each`.
    ForEach(Expr),
}

/// An entry of a `locals` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Local {
    /// Its value.
    pub value: Expr,
    /// Its name.
    pub span: Span,
}

/// An `output` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Output {
    /// Its value.
    pub value: Expr,
    /// Whether it is declared sensitive.
    pub sensitive: bool,
    /// What it is for.
    pub description: Option<Str>,
    /// What must hold before it is evaluated.
    pub preconditions: Vec<Condition>,
    /// The entries of `depends_on`. They are not for evaluating: each holds one reference.
    pub depends_on: Vec<Expr>,
    /// The block's header.
    pub span: Span,
}

impl Module {
    /// Reads the configuration files of `dir`.
    pub fn load(dir: &Path) -> Result<Self, Diagnostics> {
        Self::load_under(dir, FileRules::default())
    }

    /// The same under a policy's `rules`, which then hold for the module's variable files too.
    pub fn load_under(dir: &Path, rules: FileRules) -> Result<Self, Diagnostics> {
        Self::load_in(dir, Path::new(""), rules)
    }

    /// Reads the module in `dir`, whose files are named from the `project`.
    pub(crate) fn load_in(project: &Path, dir: &Path, rules: FileRules) -> Result<Self, Diagnostics> {
        let names = files::list(&project.join(dir))?;
        let module = Self::assemble(names.into_iter().map(|name| rules.read(project, &dir.join(name))))?;
        Ok(Self { rules, ..module })
    }

    /// Reads one file that is already in memory.
    pub fn parse(name: &str, text: &str) -> Result<Self, Diagnostics> {
        Self::assemble([source::decode(text.into(), name.into(), FileRules::default().limit)])
    }

    /// How many declarations it has, itself among them.
    pub fn size(&self) -> usize {
        1 + self.resources.len() + self.variables.len() + self.locals.len() + self.outputs.len() + self.providers.len()
    }

    /// The provider that a local name stands for.
    pub fn provider_source(&self, local_name: &str) -> ProviderSource {
        match self.required_providers.get(local_name) {
            Some(requirement) => requirement.source.clone(),
            None => ProviderSource::implied(local_name),
        }
    }
}

impl Repetition {
    /// The expression of `count` or `for_each`.
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Single => None,
            Self::Count(expr) | Self::ForEach(expr) => Some(expr),
        }
    }
}

impl Resource {
    /// All that the block refers to: in its meta-arguments, its `lifecycle` and its body.
    pub fn references(&self) -> Vec<Mention<'_>> {
        let meta = self.repetition.expr().into_iter().chain(&self.depends_on).chain(self.lifecycle.expressions());
        let meta = meta.chain(self.lifecycle.postconditions.iter().flat_map(Condition::expressions));
        meta.flat_map(Expr::references).chain(self.body.references()).collect()
    }
}

impl Output {
    /// All that the block refers to: in its value, its conditions and `depends_on`.
    pub fn references(&self) -> Vec<Mention<'_>> {
        self.expressions().flat_map(Expr::references).collect()
    }

    fn expressions(&self) -> impl Iterator<Item = &Expr> {
        [&self.value]
            .into_iter()
            .chain(&self.depends_on)
            .chain(self.preconditions.iter().flat_map(Condition::expressions))
    }
}
