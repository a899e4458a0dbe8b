//! The policy, `bulkhead.toml`, which says which providers there are and what each may do.
//!
//! A policy is either the project's own, or an *operator's*: one from outside the project, given with `-policy`, for
//! running a configuration that is not trusted.

mod backend;
mod bundled;
mod component;
mod configured;
mod endpoint;
mod file;
mod grants;
mod limits;
mod package;
mod pattern;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Source, Span, codes};

pub use self::bundled::{Bundled, check_bundled_source};
pub use self::component::{ComponentBytes, read_component};
pub use self::configured::ConfiguredEndpoints;
pub use self::endpoint::{Endpoint, Scheme};
pub use self::file::{Access, Allow, Dirs};
use self::file::{PolicyFile, ProviderTable};
pub use self::grants::{ComponentOrigin, Grants};
pub use self::limits::{Limit, Limits, RunLimits};
pub use self::pattern::Pattern;

/// The providers that a run may load, with their grants and limits.
pub struct Policy {
    /// The project's directory, with no symlink in its path.
    project: PathBuf,
    /// The absolute path of the policy file, which need not exist.
    path: PathBuf,
    source: Arc<Source>,
    file: PolicyFile,
    is_operator_policy: bool,
}

impl Policy {
    /// Reads the project's own `bulkhead.toml`, which need not exist. Its grants add to the default grants of
    /// bundled providers.
    pub fn for_project(project: &Path) -> Result<Self, Diagnostic> {
        let path = project.join("bulkhead.toml");
        let text = if path.symlink_metadata().is_ok() { file::read_text(&path)? } else { String::new() };
        Self::parse(project, &path, Source { name: "bulkhead.toml".into(), text }, false)
    }

    /// Reads an operator's policy, for running a project that is not trusted. That policy is the only source of
    /// providers and grants: the project's own file and the default grants of bundled providers are ignored.
    pub fn from_operator(file: &Path, project: &Path) -> Result<Self, Diagnostic> {
        let source = Source { name: file.display().to_string(), text: file::read_text(file)? };
        let policy = Self::parse(project, file, source, true)?;
        for (name, table) in &policy.file.providers {
            for (key, attributes) in [("net_from", &table.allow.net_from), ("net_beside", &table.allow.net_beside)] {
                if !attributes.is_empty() {
                    return Err(Diagnostic::error(format!("`allow.{key}` is refused in an operator's policy"))
                        .detail("The configuration could then send this provider's credentials to any server.")
                        .hint("list the endpoints under `allow.net`")
                        .at(&policy.span(name.span())));
                }
            }
        }
        Ok(policy)
    }

    /// Reads the operator's policy if there is one, and otherwise the project's own. A relative `operator_file`
    /// starts from the directory in which the command was typed, never from the project.
    #[doc(hidden)]
    pub fn choose(operator_file: Option<&Path>, project: &Path) -> Result<Self, Diagnostic> {
        match operator_file {
            Some(file) => Self::from_operator(file, project),
            None => Self::for_project(project),
        }
    }

    /// Parses the text in `source`, as if it had been read from the file at `path`.
    #[doc(hidden)]
    pub fn parse(project: &Path, path: &Path, source: Source, is_operator_policy: bool) -> Result<Self, Diagnostic> {
        let cannot_open = |error| Diagnostic::error(format!("cannot open `{}`: {error}", project.display()));
        let source = Arc::new(source);
        let file = PolicyFile::parse(&source)?;
        let path = std::path::absolute(path).map_err(cannot_open)?;
        let project = project.canonicalize().map_err(cannot_open)?;
        Ok(Self { project, path, source, file, is_operator_policy })
    }

    /// Returns whether this is an operator's policy, under which the configuration is not trusted.
    #[doc(hidden)]
    pub fn is_operator_policy(&self) -> bool {
        self.is_operator_policy
    }

    /// Returns the limits on a whole run, from the top-level `[limits]` table.
    pub fn run_limits(&self) -> RunLimits {
        self.file.limits.run_limits()
    }

    /// Returns the project's directory, with no symlink in its path.
    #[doc(hidden)]
    pub fn project(&self) -> &Path {
        &self.project
    }

    /// Returns the paths of the components that the policy names, and of the policy file itself.
    #[doc(hidden)]
    pub fn policy_and_component_paths(&self) -> impl Iterator<Item = PathBuf> {
        let sources = self.file.providers.values().filter_map(|table| table.source.as_deref());
        sources.map(|source| self.resolve_source(source)).chain([self.path.clone()])
    }

    /// Returns everything that the policy says about the provider with this type name.
    #[doc(hidden)]
    pub fn grants(&self, name: &str, bundled: &[Bundled]) -> Result<Grants, Diagnostic> {
        let (table, table_span) = match self.file.providers.get_key_value(name) {
            Some((key, table)) => (table.clone(), Some(self.span(key.span()))),
            None => (ProviderTable::default(), None),
        };
        let is_listed = table_span.is_some();
        let bundled_provider = bundled.iter().find(|provider| provider.name == name);
        let (origin, default_grants) = match (table.source, bundled_provider) {
            (Some(source), _) => (ComponentOrigin::File { path: self.resolve_source(&source), source }, ""),
            (None, Some(provider)) if !self.is_operator_policy => {
                (ComponentOrigin::Bundled(provider.component), provider.grants)
            }
            (None, Some(provider)) if is_listed || provider.is_builtin() => {
                (ComponentOrigin::Bundled(provider.component), "")
            }
            (None, _) => return Err(self.unknown_provider_error(name, bundled)),
        };
        let default_grants = Arc::new(Source { name: format!("{name}.toml"), text: default_grants.into() });
        let defaults: ProviderTable = file::parse_toml(&default_grants)?;
        Ok(Grants {
            name: name.to_owned(),
            origin,
            sha256: table.sha256,
            allow: defaults.allow.merge(table.allow),
            limits: Limits::from_tables([&defaults.limits, &self.file.limits, &table.limits]),
            policy_file: self.source.name.clone(),
            table_span,
        })
    }

    fn unknown_provider_error(&self, name: &str, bundled: &[Bundled]) -> Diagnostic {
        let file = &self.source.name;
        if self.is_operator_policy {
            return Diagnostic::error(format!("the policy does not list the provider {name:?}"))
                .hint(format!("to allow it, add a [providers.{name}] table to {file}"))
                .code(codes::UNKNOWN_PROVIDER);
        }
        let names: Vec<&str> =
            bundled.iter().filter(|provider| !provider.is_builtin()).map(|provider| provider.name).collect();
        Diagnostic::error(format!("there is no provider {name:?}"))
            .detail(format!("It has no `source` in {file}, and the bundled providers are: {}.", names.join(", ")))
            .hint(format!("name its component in {file}:\n[providers.{name}]\nsource = \"path/to/{name}.wasm\""))
            .code(codes::UNKNOWN_PROVIDER)
    }

    /// Returns the absolute path of a provider's `source`, which is relative to the policy file.
    fn resolve_source(&self, source: &str) -> PathBuf {
        self.path.parent().unwrap_or(&self.project).join(source)
    }

    fn span(&self, range: std::ops::Range<usize>) -> Span {
        Span { source: self.source.clone(), range }
    }
}
