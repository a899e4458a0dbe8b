//! Finds a provider's folder, which holds its source, the component that is built from that, and its example.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bulkhead_model::Diagnostic;

use crate::files::file_error;
use crate::options::Language;

/// A prefix that a package's name may have, and that is not part of the provider's name.
const PACKAGE_PREFIX: &str = "bulkhead-provider-";
/// The prefix of the last part of a Go provider's module path.
const GO_PREFIX: &str = "terraform-provider-";
const MAX_NAME_LENGTH: usize = 40;

/// For each language, the manifest that marks a provider's folder, and the JSON Pointer of the package's name in it.
const MANIFESTS: [(Language, &str, &str); 3] = [
    (Language::Rust, "Cargo.toml", "/package/name"),
    (Language::Python, "pyproject.toml", "/project/name"),
    (Language::Js, "package.json", "/name"),
];

/// The folder in which someone develops a provider.
pub(crate) struct ProviderFolder {
    pub(crate) root: PathBuf,
    /// The provider's name, with which the names of its resource types start.
    pub(crate) name: String,
    pub(crate) language: Language,
}

impl ProviderFolder {
    /// Finds the provider's folder that is `dir` or contains it.
    pub(crate) fn find(dir: &Path) -> Result<Self, Diagnostic> {
        let dir = dir.canonicalize().map_err(|error| file_error("open", dir, &error))?;
        for root in dir.ancestors() {
            // This comes first, because some Go providers also have a package.json, for their tools.
            if let Some(name) = go_provider_name(root)? {
                check_name(&name)?;
                return Ok(Self { root: root.to_owned(), name, language: Language::Go });
            }
            for (language, file_name, name_pointer) in MANIFESTS {
                let manifest = root.join(file_name);
                let Some(package) = package_name(&manifest, name_pointer)? else { continue };
                let name = package.strip_prefix(PACKAGE_PREFIX).unwrap_or(&package);
                if let Err(error) = check_name(name) {
                    return Err(error.detail(format!("The name comes from {}.", manifest.display())));
                }
                return Ok(Self { root: root.to_owned(), name: name.to_owned(), language });
            }
        }
        Err(Diagnostic::error(format!("{} is not in a provider's folder", dir.display()))
            .detail("No Cargo.toml, pyproject.toml or package.json in it or above it has a package name,\nand no go.mod is that of a terraform-provider-NAME.")
            .hint("create a provider with `bulkhead plugin new NAME`"))
    }

    /// Returns the path at which `plugin build` puts the component.
    pub(crate) fn component(&self) -> PathBuf {
        self.root.join(format!("{}.wasm", self.name))
    }

    /// Returns the path of the component, or an error if it has not been built.
    pub(crate) fn require_component(&self) -> Result<PathBuf, Diagnostic> {
        let component = self.component();
        if !component.exists() {
            let error = Diagnostic::error(format!("{}.wasm has not been built", self.name));
            return Err(error.hint("run `bulkhead plugin build`"));
        }
        Ok(component)
    }

    /// Returns the directory of the example configuration that uses the provider.
    pub(crate) fn example(&self) -> PathBuf {
        self.root.join("example")
    }
}

/// Checks that `name` can be both the last part of a source address and the first part of a resource type's name.
pub(crate) fn check_name(name: &str) -> Result<(), Diagnostic> {
    let invalid = || Diagnostic::error(format!("{name:?} cannot be a provider's name"));
    if name.split('-').next() == Some("terraform") {
        return Err(invalid().hint("name it after what it manages: Terraform reserves the word `terraform`"));
    }
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    let starts_with_letter = name.starts_with(|c: char| c.is_ascii_lowercase());
    if starts_with_letter && name.split('-').all(is_word) && name.len() <= MAX_NAME_LENGTH {
        return Ok(());
    }
    Err(invalid().hint(format!(
        "use up to {MAX_NAME_LENGTH} lower-case letters and digits, a letter first, with single dashes between words"
    )))
}

/// Returns NAME if `dir` is a Go module whose path, or else whose folder, is called `terraform-provider-NAME`.
fn go_provider_name(dir: &Path) -> Result<Option<String>, Diagnostic> {
    let manifest = dir.join("go.mod");
    if !manifest.is_file() {
        return Ok(None);
    }
    let text = fs::read_to_string(&manifest).map_err(|error| file_error("read", &manifest, &error))?;
    let module_path = text.lines().find_map(|line| line.trim().strip_prefix("module")?.split_whitespace().next());
    let folder_name = dir.file_name().and_then(|name| name.to_str());
    let mut candidates = module_path.unwrap_or_default().trim_matches('"').rsplit('/').chain(folder_name);
    Ok(candidates.find_map(|part| part.strip_prefix(GO_PREFIX)).map(str::to_ascii_lowercase))
}

/// Returns the string at `name_pointer` in `manifest`, or `None` if there is no such file or no such string.
fn package_name(manifest: &Path, name_pointer: &str) -> Result<Option<String>, Diagnostic> {
    if !manifest.is_file() {
        return Ok(None);
    }
    let parsed = read_manifest(manifest).map_err(|error| file_error("read", manifest, &error))?;
    let name = parsed.pointer(name_pointer).and_then(|name| name.as_str());
    Ok(name.map(str::to_owned))
}

/// Reads a manifest in JSON or in TOML.
fn read_manifest(manifest: &Path) -> io::Result<serde_json::Value> {
    let text = fs::read_to_string(manifest)?;
    if manifest.extension().is_some_and(|extension| extension == "json") {
        serde_json::from_str(&text).map_err(io::Error::other)
    } else {
        toml::from_str(&text).map_err(io::Error::other)
    }
}
