//! `bulkhead.toml`: which providers there are, and what each may do.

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

use bulkhead_model::{Diagnostic, Source, Span, Value, codes};

pub use self::bundled::{Bundled, check_bundled_source};
pub use self::component::{Fetched, fetch};
pub use self::configured::UsersEndpoints;
pub use self::endpoint::{Endpoint, Scheme};
pub use self::file::{Access, Allow, Dirs};
use self::file::{Entry, PolicyFile};
pub use self::grants::{Grants, Origin};
pub use self::limits::{Limit, Limits, RunLimits};
pub use self::pattern::Pattern;

/// The providers that a run may load, with their grants and limits.
pub struct Policy {
    project: PathBuf,
    path: PathBuf,
    source: Arc<Source>,
    file: PolicyFile,
    is_operators: bool,
}

impl Policy {
    /// The project's own `bulkhead.toml`, which need not exist. It adds to the default grants of
    /// bundled providers.
    pub fn for_project(project: &Path) -> Result<Self, Diagnostic> {
        let path = project.join("bulkhead.toml");
        let text = if path.symlink_metadata().is_ok() { file::read(&path)? } else { String::new() };
        Self::parse(project, &path, Source { name: "bulkhead.toml".into(), text }, false)
    }

    /// An operator's policy, for running a project that is not trusted. It is the only source of
    /// providers and grants: the project's own file and the bundled defaults count for nothing.
    pub fn from_operator(file: &Path, project: &Path) -> Result<Self, Diagnostic> {
        let source = Source { name: file.display().to_string(), text: file::read(file)? };
        let policy = Self::parse(project, file, source, true)?;
        for (name, Entry { allow, .. }) in &policy.file.providers {
            let from_configuration = [("net_from", &allow.net_from), ("net_beside", &allow.net_beside)];
            if let Some((key, _)) = from_configuration.iter().find(|(_, attributes)| !attributes.is_empty()) {
                return Err(Diagnostic::error(format!("`allow.{key}` is refused in an operator's policy"))
                    .detail("The configuration could then send this provider's credentials to any server.")
                    .hint("list the endpoints under `allow.net`")
                    .at(&policy.span(name.span())));
            }
        }
        Ok(policy)
    }

    /// The operator's policy if there is one, and otherwise the project's own. The path of the `operators` file
    /// starts where the command was typed, and never inside the project.
    #[doc(hidden)]
    pub fn choose(operators: Option<&Path>, project: &Path) -> Result<Self, Diagnostic> {
        match operators {
            Some(file) => Self::from_operator(file, project),
            None => Self::for_project(project),
        }
    }

    /// The policy with the text `source`, as if it were in the file at `path`.
    #[doc(hidden)]
    pub fn parse(project: &Path, path: &Path, source: Source, is_operators: bool) -> Result<Self, Diagnostic> {
        let missing = |error| Diagnostic::error(format!("cannot open `{}`: {error}", project.display()));
        let source = Arc::new(source);
        let file = PolicyFile::parse(&source)?;
        let path = std::path::absolute(path).map_err(missing)?;
        Ok(Self { project: project.canonicalize().map_err(missing)?, path, source, file, is_operators })
    }

    /// Whether this is an operator's policy, under which the configuration is not trusted.
    #[doc(hidden)]
    pub fn is_operators(&self) -> bool {
        self.is_operators
    }

    /// The limits on a whole run, from the top-level `[limits]` table.
    pub fn run_limits(&self) -> RunLimits {
        self.file.limits.run_limits()
    }

    /// Checks a `backend` block. An operator's policy, and any other that names a backend, must have a
    /// `[backend.KIND]` table that holds exactly the settings of the block.
    #[doc(hidden)]
    pub fn check_backend(&self, kind: &str, settings: &Value) -> Result<(), Diagnostic> {
        if !self.is_operators && self.file.backend.is_empty() {
            return Ok(());
        }
        let hint = format!("to permit it, give {} a [backend.{kind}] table with the same settings", self.source.name);
        let refuse = |summary: String| Err(Diagnostic::error(summary).hint(&hint).code(codes::DENIED));
        let Some(permitted) = self.file.backend.get(kind) else {
            return refuse(format!("the policy does not permit the backend {kind:?}"));
        };
        let configured = settings.fields().into_iter().flatten().map(|(name, _)| &**name);
        let differs = |name: &&str| {
            let json = permitted.get(*name).and_then(|value| serde_json::to_value(value).ok()).unwrap_or_default();
            settings.field(name).to_json(&settings.field(name).ty()) != json
        };
        match configured.chain(permitted.keys().map(String::as_str)).find(differs) {
            Some(name) => refuse(format!("the backend's `{name}` is not the one that the policy permits")),
            None => Ok(()),
        }
    }

    /// Checks that the configuration may do without a `backend` block. Once a policy
    /// names a backend, leaving the block out is no way round it.
    #[doc(hidden)]
    pub fn check_default_backend(&self) -> Result<(), Diagnostic> {
        if self.file.backend.is_empty() { Ok(()) } else { self.check_backend("local", &Value::NULL) }
    }

    /// The project's directory, with no symlink in its path.
    #[doc(hidden)]
    pub fn project(&self) -> &Path {
        &self.project
    }

    /// The policy itself and the components that it names.
    #[doc(hidden)]
    pub fn own_files(&self) -> impl Iterator<Item = PathBuf> {
        let sources = self.file.providers.values().filter_map(|entry| entry.source.as_deref());
        sources.map(|source| self.beside(source)).chain([self.path.clone()])
    }

    /// All that the policy says about the provider with this type name.
    #[doc(hidden)]
    pub fn grants(&self, name: &str, bundled: &[Bundled]) -> Result<Grants, Diagnostic> {
        let listed = self.file.providers.get_key_value(name);
        let entry = listed.map(|(_, entry)| entry.clone()).unwrap_or_default();
        let built_in = bundled.iter().find(|provider| provider.name == name);
        let (origin, defaults) = match (&entry.source, built_in) {
            (Some(written), _) => (Origin::File { path: self.beside(written), written: written.clone() }, ""),
            (None, Some(provider)) if !self.is_operators => (Origin::Bundled(provider.component), provider.grants),
            (None, Some(provider)) if listed.is_some() || provider.is_builtin() => {
                (Origin::Bundled(provider.component), "")
            }
            (None, _) => return Err(self.unknown(name, bundled)),
        };
        let defaults: Entry = file::parse(&Arc::new(Source { name: format!("{name}.toml"), text: defaults.into() }))?;
        Ok(Grants {
            name: name.to_owned(),
            origin,
            sha256: entry.sha256,
            allow: defaults.allow.and(entry.allow),
            limits: Limits::layered([&defaults.limits, &self.file.limits, &entry.limits]),
            file: self.source.name.clone(),
            entry: listed.map(|(name, _)| self.span(name.span())),
        })
    }

    fn unknown(&self, name: &str, bundled: &[Bundled]) -> Diagnostic {
        let file = &self.source.name;
        let names: Vec<&str> = bundled.iter().filter(|it| !it.is_builtin()).map(|it| it.name).collect();
        let error = if self.is_operators {
            Diagnostic::error(format!("the policy does not list the provider {name:?}"))
                .hint(format!("to allow it, add a [providers.{name}] table to {file}"))
        } else {
            Diagnostic::error(format!("there is no provider {name:?}"))
                .detail(format!("It has no `source` in {file}, and the bundled providers are: {}.", names.join(", ")))
                .hint(format!("name its component in {file}:\n[providers.{name}]\nsource = \"path/to/{name}.wasm\""))
        };
        error.code(codes::UNKNOWN_PROVIDER)
    }

    fn beside(&self, written: &str) -> PathBuf {
        self.path.parent().unwrap_or(&self.project).join(written)
    }

    fn span(&self, range: std::ops::Range<usize>) -> Span {
        Span { source: self.source.clone(), range }
    }
}
