//! Components that travel in a package for Terraform, and how a policy keeps the last word on them.

use std::collections::BTreeSet;
use std::path::Path;

use bulkhead_model::{Diagnostic, Source, codes};

use super::{Bundled, Origin, Policy, component};

#[doc(hidden)]
impl Policy {
    /// A policy whose only entry grants nothing: the provider `name`, from the file `source` or else bundled.
    pub fn for_one(project: &Path, name: &str, source: Option<&Path>) -> Result<Self, Diagnostic> {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let source = source.map(|file| format!("source = {}\n", quoted(&file.to_string_lossy())));
        let text = format!("[providers.{}]\n{}", quoted(name), source.unwrap_or_default());
        Self::parse(project, &project.join("bulkhead.toml"), Source { name: "bulkhead.toml".into(), text }, true)
    }

    /// The type names of all providers that may run under this policy, but for the one that Terraform has built in.
    pub fn provider_names<'a>(&'a self, bundled: &[Bundled]) -> BTreeSet<&'a str> {
        let unlisted = bundled.iter().filter(|_| !self.is_operators).map(|provider| provider.name);
        let names = self.file.providers.keys().map(|name| name.get_ref().as_str()).chain(unlisted);
        names.filter(|name| !bundled.iter().any(|provider| provider.is_builtin() && provider.name == *name)).collect()
    }

    /// The bytes of a provider's `source`, checked against its `sha256`. A bundled provider has none.
    pub fn source_of(&self, name: &str, bundled: &[Bundled]) -> Result<Option<Vec<u8>>, Diagnostic> {
        let grants = self.grants(name, bundled)?;
        let checked = component::fetch(&grants).map_err(|error| grants.blame(error))?;
        Ok(matches!(grants.origin, Origin::File { .. }).then(|| checked.bytes.into_owned()))
    }

    /// Takes the provider `name` from the file `packaged`, which must be the component that the
    /// policy means: equal to its `source` or, where there is no such file, pinned by its `sha256`.
    pub fn with_packaged(mut self, name: &str, packaged: &Path) -> Result<Self, Diagnostic> {
        let entry = self.file.providers.get(name).cloned().unwrap_or_default();
        let file = &self.source.name;
        let refuse = |summary: String| Diagnostic::error(summary).subject(format_args!("provider {name:?}"));
        let repackage = "run `bulkhead mirror` again, then `init -upgrade`";
        let actual = component::digest_of(packaged).map_err(|error| {
            refuse(format!("cannot read the packaged component: {error}")).hint(repackage).code(codes::COMPONENT)
        })?;

        let source = entry.source.as_deref().filter(|source| self.beside(source).exists());
        let (wanted, named) = match (source, entry.sha256) {
            (Some(source), _) => {
                let grants = self.grants(name, &[])?;
                (component::fetch(&grants).map_err(|error| grants.blame(error))?.sha256, format!("`{source}`"))
            }
            (None, Some(pinned)) => (pinned, format!("the one that {file} pins")),
            (None, None) => {
                return Err(refuse(format!("{file} does not say that the packaged component is the one to run"))
                    .detail("It gives this provider neither a `source` that exists nor a `sha256`.")
                    .hint(format!("to run it, merge this into [providers.{name}] in {file}:\nsha256 = \"{actual}\""))
                    .code(codes::DIGEST));
            }
        };
        if !wanted.eq_ignore_ascii_case(&actual) {
            return Err(refuse(format!("the installed package is stale: its component is not {named}"))
                .detail(format!("wanted:   {wanted}\npackaged: {actual}"))
                .hint(repackage)
                .code(codes::DIGEST));
        }

        let absent = source.is_none();
        if let Some(entry) = self.file.providers.get_mut(name) {
            // Whichever file is read next, these are the only bytes that can run.
            entry.sha256 = Some(actual);
            if absent {
                entry.source = Some(self.project.join(packaged).to_string_lossy().into_owned());
            }
        }
        Ok(self)
    }
}
