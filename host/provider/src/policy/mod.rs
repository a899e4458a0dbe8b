//! The policy, `bulkhead.toml`, which says which providers there are and what each may do.
//!
//! A policy is either the project's own, or an *operator's*: one from outside the project, given with `-policy`, for
//! running a configuration that is not trusted.

mod backend;
mod binding;
mod bundled;
mod component;
mod configured;
mod describe;
mod download;
mod draft;
mod edit;
mod endpoint;
mod file;
mod generalize;
mod grants;
mod http;
mod limits;
mod package;
mod pattern;
mod repository;
mod suggest;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, ProviderSource, Source, Span, codes};
use bulkhead_packages::{Cache, LOCK_FILE_NAME, LockFile};

pub use self::binding::VARIABLE_PREFIX;
pub use self::bundled::{Bundled, Upstream, check_bundled_source};
use self::bundled::{is_mirror_address, short_address};
pub use self::component::{ComponentBytes, DAMAGED_DOWNLOAD, read_component};
pub use self::configured::{ConfiguredEndpoints, strings_at};
pub use self::describe::GrantDescription;
pub use self::download::Download;
pub use self::endpoint::{Endpoint, Scheme};
pub use self::file::{Access, Allow, Dirs};
use self::file::{PolicyFile, ProviderTable};
pub use self::grants::{ComponentOrigin, Grants, merge_denials};
pub use self::http::{Effect, Header, HttpRequest, HttpRule, Intent, Login};
pub use self::limits::{Limit, Limits, RunLimits};
pub use self::pattern::Pattern;
pub use self::suggest::Suggestion;

/// The providers that a run may load, with their grants and limits.
#[derive(Clone)]
pub struct Policy {
    /// The project's directory, with no symlink in its path.
    project: PathBuf,
    /// The repository that holds the project.
    checkout: PathBuf,
    /// The directory that an untrusted project may read from: its repository, or else only the project.
    root: PathBuf,
    /// The absolute path of the policy file, which need not exist.
    path: PathBuf,
    source: Arc<Source>,
    file: PolicyFile,
    /// The project's lock file, which is no more trusted than the project.
    lock: LockFile,
    is_operator_policy: bool,
}

impl Policy {
    /// Reads the project's own `bulkhead.toml`, which need not exist. Its grants add to the default grants of
    /// bundled providers.
    pub fn for_project(project: &Path) -> Result<Self, Diagnostic> {
        let path = project.join("bulkhead.toml");
        let text = if path.symlink_metadata().is_ok() { file::read_text(&path)? } else { String::new() };
        Self::parse(project, &path, Source { name: "bulkhead.toml".into(), text }, false)?.with_lock_file()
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
        policy.with_lock_file()
    }

    fn with_lock_file(self) -> Result<Self, Diagnostic> {
        let lock = LockFile::read(&self.project)?;
        Ok(self.with_lock(lock))
    }

    /// Uses `lock` in place of the project's lock file.
    #[doc(hidden)]
    pub fn with_lock(self, lock: LockFile) -> Self {
        Self { lock, ..self }
    }

    /// Returns the versions of the project's downloaded providers and modules.
    #[doc(hidden)]
    pub fn lock(&self) -> &LockFile {
        &self.lock
    }

    /// Returns the patterns of the sources that modules may be downloaded from, or `None` if any source will do.
    #[doc(hidden)]
    pub fn module_sources(&self) -> Option<&[String]> {
        match &self.file.modules {
            Some(table) => Some(&table.allow),
            None if self.is_operator_policy => Some(&[]),
            None => None,
        }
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
        let checkout = repository::find_checkout(&project);
        let root = repository::choose_root(&checkout, &project, &path);
        Ok(Self { project, checkout, root, path, source, file, lock: LockFile::default(), is_operator_policy })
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

    /// Returns the directory that the project may read modules and files from, if this is an operator's policy.
    #[doc(hidden)]
    pub fn root(&self) -> Option<&Path> {
        if self.is_operator_policy { Some(&self.root) } else { None }
    }

    /// Returns whether the file at `path` may have been put there by the author of an untrusted change.
    #[doc(hidden)]
    pub fn is_untrusted_path(&self, path: &Path) -> bool {
        self.is_operator_policy && path.starts_with(&self.checkout)
    }

    /// Returns the names of the root module's variables that hold the operator's secrets.
    #[doc(hidden)]
    pub fn secret_variables(&self) -> &[String] {
        &self.file.variables.secret
    }

    /// Returns the name of the policy file, as the user would write it.
    #[doc(hidden)]
    pub fn file_name(&self) -> &str {
        &self.source.name
    }

    /// Returns the files that decide which code runs: the policy, the components and keys that it names, and the lock
    /// file.
    #[doc(hidden)]
    pub fn policy_and_component_paths(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.path.clone(), self.project.join(LOCK_FILE_NAME)];
        let providers = self.file.providers.values();
        paths.extend(providers.clone().filter_map(|table| Some(self.resolve_source(table.source.as_ref()?))));
        let namespace_keys = self.file.namespaces.values().flat_map(|namespace| &namespace.keys);
        paths
            .extend(providers.flat_map(|table| &table.keys).chain(namespace_keys).filter_map(|key| self.key_path(key)));
        paths
    }

    /// Returns the folder of downloaded providers and modules, which no provider may read or write.
    #[doc(hidden)]
    pub fn download_cache_path() -> Option<PathBuf> {
        Some(Cache::of_user().ok()?.root().to_owned())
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
        let (origin, default_grants) = match (self.download_named(name)?, table.source.clone(), bundled_provider) {
            (Some(download), _, _) => (ComponentOrigin::Downloaded(Box::new(download)), ""),
            (None, Some(source), _) => (ComponentOrigin::File { path: self.resolve_source(&source), source }, ""),
            (None, None, Some(provider)) if !self.is_operator_policy || is_listed || provider.is_builtin() => {
                (ComponentOrigin::Bundled(provider.component), provider.grants)
            }
            (None, None, _) => return Err(self.unknown_provider_error(name, None, bundled)),
        };

        let default_grants = Arc::new(Source { name: format!("{name}.toml"), text: default_grants.into() });
        let mut defaults: ProviderTable = file::parse_toml(&default_grants)?;
        // This list grants no endpoint, and so it is the only default that holds under an operator's policy.
        let bundled_reads = std::mem::take(&mut defaults.allow.http_read);
        if self.is_operator_policy {
            defaults = ProviderTable::default();
        }

        let grants = Grants {
            name: name.to_owned(),
            origin,
            limits: self.limits_of(&defaults, &table),
            sha256: table.sha256,
            allow: defaults.allow.merge(table.allow),
            bundled_reads,
            is_from_operator: self.is_operator_policy,
            policy_file: self.source.name.clone(),
            table_span,
        };
        grants.check_bindings(self.secret_variables())?;
        Ok(grants)
    }

    fn limits_of(&self, defaults: &ProviderTable, table: &ProviderTable) -> Limits {
        Limits::from_tables([&defaults.limits, &self.file.limits, &table.limits])
    }

    /// Returns the error for a provider that the policy does not have. It says how to get the one with this `address`.
    #[doc(hidden)]
    pub fn unknown_provider_error(
        &self,
        name: &str,
        address: Option<&ProviderSource>,
        bundled: &[Bundled],
    ) -> Diagnostic {
        let address = address.filter(|address| !is_mirror_address(address));
        if let Some(Ok(Some(download))) = address.map(|address| self.download_for(address))
            && let Err(error) = download.require_locked()
        {
            return error;
        }
        let file = &self.source.name;
        if self.is_operator_policy {
            let error = Diagnostic::error(format!("the policy does not list the provider {name:?}"))
                .hint(format!("to allow it, add a [providers.{name}] table to {file}"))
                .code(codes::UNKNOWN_PROVIDER);
            // Only the operator knows the `source` of a provider that is not bundled.
            let is_bundled = bundled.iter().any(|provider| provider.name == name);
            return if is_bundled { error.missing_grant(["providers", name], "") } else { error };
        }
        let names: Vec<&str> =
            bundled.iter().filter(|provider| !provider.is_builtin()).map(|provider| provider.name).collect();
        Diagnostic::error(format!("there is no provider {name:?}"))
            .detail(format!("It has no `source` in {file}, and the bundled providers are: {}.", names.join(", ")))
            .hint(format!(
                "to build it from its Go source, run `bulkhead plugin add {}`\n\
                 or name its component, as a file or as `oci://HOST/REPOSITORY`, in {file}:\n\
                 [providers.{name}]\nsource = \"path/to/{name}.wasm\"",
                address.map_or(format!("NAMESPACE/{name}"), short_address)
            ))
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
