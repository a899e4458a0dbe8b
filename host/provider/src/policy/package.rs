//! Components that are packaged for Terraform, and the check that a package holds what the policy allows to run.

use std::collections::BTreeSet;
use std::path::Path;

use bulkhead_model::{Diagnostic, Source, codes};
use bulkhead_packages::LOCK_FILE_NAME;
use toml::Spanned;

use super::component::{read_component, sha256_of_file};
use super::{Bundled, ComponentOrigin, Policy};

const REPACKAGE_HINT: &str = "run `bulkhead mirror` again, then `init -upgrade`";

#[doc(hidden)]
impl Policy {
    /// Returns a policy that lists only the provider `name`, and grants it nothing. The provider is the file `source`,
    /// or else a bundled provider.
    pub fn for_one(project: &Path, name: &str, source: Option<&Path>) -> Result<Self, Diagnostic> {
        let quote = |text: &str| serde_json::Value::from(text).to_string();
        let mut text = format!("[providers.{}]\n", quote(name));
        if let Some(file) = source {
            text += &format!("source = {}\n", quote(&file.to_string_lossy()));
        }
        Self::parse(project, &project.join("bulkhead.toml"), Source { name: "bulkhead.toml".into(), text }, true)
    }

    /// Returns the type names of all providers that may run under this policy, except Terraform's built-in provider.
    pub fn provider_names<'a>(&'a self, bundled: &[Bundled]) -> BTreeSet<&'a str> {
        let mut names: BTreeSet<&str> = self.file.providers.keys().map(|name| name.get_ref().as_str()).collect();
        let locked_names = self.lock.providers.keys().map(String::as_str);
        names.extend(locked_names.filter(|name| matches!(self.download_named(name), Ok(Some(_)))));
        for provider in bundled {
            if provider.is_builtin() {
                names.remove(provider.name);
            } else if !self.is_operator_policy {
                names.insert(provider.name);
            }
        }
        names
    }

    /// Returns the bytes of a provider's `source`, checked against its `sha256`, or `None` for a bundled provider.
    pub fn source_of(&self, name: &str, bundled: &[Bundled]) -> Result<Option<Vec<u8>>, Diagnostic> {
        let grants = self.grants(name, bundled)?;
        let component = read_component(&grants).map_err(|error| grants.with_provider_subject(error))?;
        match grants.origin {
            ComponentOrigin::File { .. } | ComponentOrigin::Downloaded(_) => Ok(Some(component.bytes.into_owned())),
            ComponentOrigin::Bundled(_) => Ok(None),
        }
    }

    /// Takes the provider `name` from the file `packaged`, which must be the component that the policy means. It must
    /// equal the provider's `source` or, where there is no such file, have the digest that the policy or the lock file
    /// pins.
    pub fn with_packaged(mut self, name: &str, packaged: &Path) -> Result<Self, Diagnostic> {
        let table = self.file.providers.get(name).cloned().unwrap_or_default();
        let file = &self.source.name;
        let provider_error = |summary: String| Diagnostic::error(summary).subject(format_args!("provider {name:?}"));
        let actual = sha256_of_file(packaged).map_err(|error| {
            let summary = format!("cannot read the packaged component: {error}");
            provider_error(summary).hint(REPACKAGE_HINT).code(codes::COMPONENT)
        })?;

        // A lock file vouches for a package only as far as the project is trusted. Beyond that, the proof is in the
        // cache.
        let download = self.download_named(name)?;
        let must_read_source = match &download {
            Some(download) => !download.keys.is_empty() || (self.is_operator_policy && table.sha256.is_none()),
            None => table.source.as_deref().is_some_and(|source| self.resolve_source(source).exists()),
        };
        let (expected, expected_label) = match (download, table.sha256) {
            _ if must_read_source => {
                let grants = self.grants(name, &[])?;
                let component = read_component(&grants).map_err(|error| grants.with_provider_subject(error))?;
                (component.sha256, component.label)
            }
            (Some(download), None) => {
                (download.require_locked()?.sha256.to_string(), format!("the one in {LOCK_FILE_NAME}"))
            }
            (_, Some(pinned)) => (pinned, format!("the one that {file} pins")),
            (None, None) => {
                let summary = format!("{file} does not say that the packaged component is the one to run");
                return Err(provider_error(summary)
                    .detail("It gives this provider neither a `source` that exists nor a `sha256`.")
                    .hint(format!("to run it, merge this into [providers.{name}] in {file}:\nsha256 = \"{actual}\""))
                    .code(codes::DIGEST));
            }
        };
        if !expected.eq_ignore_ascii_case(&actual) {
            let summary = format!("the installed package is stale: its component is not {expected_label}");
            return Err(provider_error(summary)
                .detail(format!("wanted:   {expected}\npackaged: {actual}"))
                .hint(REPACKAGE_HINT)
                .code(codes::DIGEST));
        }

        if !must_read_source {
            let table = self.file.providers.entry(Spanned::new(0..0, name.to_owned())).or_default();
            table.source = Some(self.project.join(packaged).to_string_lossy().into_owned());
        }
        // Whichever file is read next, these are the only bytes that can run.
        if let Some(table) = self.file.providers.get_mut(name) {
            table.sha256 = Some(actual);
        }
        Ok(self)
    }
}
