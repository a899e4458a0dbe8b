//! `bulkhead plugin push`, which publishes a provider in an OCI registry.

use std::path::Path;

use bulkhead_model::{Diagnostic, printable};
use bulkhead_packages::{Repository, Version, parse_release_tag, parse_version};
use bulkhead_registry::{Downloader, Pushed, push_component};

use crate::PluginCommands;
use crate::files::file_error;

impl PluginCommands {
    /// Runs `plugin push`: publishes the component in `file` as `oci://HOST/REPOSITORY:VERSION`.
    ///
    /// The reference to its manifest goes to stdout, for `cosign sign`.
    pub async fn push(&self, file: &Path, reference: &str) -> Result<(), Diagnostic> {
        let (repository, tag) = split_tag(reference);
        let repository = Repository::parse(repository).map_err(Diagnostic::error)?;
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let provider = self.load_without_grants(&stem, Some(file)).await?;
        let version = choose_version(tag, &provider.schema().version)?;
        let component = std::fs::read(self.dir.join(file)).map_err(|error| file_error("read", file, &error))?;

        let downloader = Downloader::new(|_| {});
        let push = push_component(&downloader, &repository, &version, component);
        let Pushed { manifest, is_new } = self.interrupt.unless_stopped(push).await??;
        if is_new {
            self.console.print_stderr(&format!("Pushed version {version} to {repository}.\n"));
        } else {
            self.console.print_stderr(&format!("{repository} already has these bytes as version {version}.\n"));
        }
        self.console.print_data(&format!("{}/{}@{}\n", repository.host(), repository.path(), manifest.to_oci()));
        Ok(())
    }
}

/// Splits a reference into its repository and its tag. A colon before the repository's name belongs to the host.
fn split_tag(reference: &str) -> (&str, Option<&str>) {
    match reference.rsplit_once(':') {
        Some((repository, tag)) if repository.matches('/').count() > 2 && !tag.contains('/') => (repository, Some(tag)),
        _ => (reference, None),
    }
}

/// Returns the version to publish. The `tag` and the component's `own_version` must agree, if both are there.
fn choose_version(tag: Option<&str>, own_version: &str) -> Result<Version, Diagnostic> {
    let Some(tag) = tag else {
        let error = Diagnostic::error("the component does not say which version it is");
        return parse_version(own_version).ok_or(error.hint("add the version, as in `oci://HOST/REPOSITORY:1.2.3`"));
    };
    let Some(version) = parse_release_tag(&tag.replace('_', "+")) else {
        return Err(Diagnostic::error(format!("the tag {tag:?} is not a version, such as 1.2.3")));
    };
    if !own_version.is_empty() && parse_version(own_version).as_ref() != Some(&version) {
        return Err(Diagnostic::error(printable(&format!(
            "the tag is {tag}, but the component's version is {own_version}"
        )))
        .hint("change the tag, or change the version in the provider's source and build it again"));
    }
    Ok(version)
}
