//! A provider's folder: its source, the component that is built from that, and its example.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bulkhead_model::Diagnostic;

use crate::options::Language;

/// A package may have this before the provider's name.
const PREFIX: &str = "bulkhead-provider-";

/// The file that marks a folder as written in each language, and the keys of the name in it.
const MANIFESTS: [(Language, &str, &str); 3] = [
    (Language::Rust, "Cargo.toml", "/package/name"),
    (Language::Python, "pyproject.toml", "/project/name"),
    (Language::Js, "package.json", "/name"),
];

pub(crate) struct Folder {
    pub(crate) root: PathBuf,
    /// The provider's type name.
    pub(crate) name: String,
    pub(crate) language: Language,
}

impl Folder {
    /// The provider's folder that `dir` is, or is in.
    pub(crate) fn find(dir: &Path) -> Result<Self, Diagnostic> {
        let dir = dir.canonicalize().map_err(|error| cannot("open", dir, &error))?;
        for root in dir.ancestors() {
            for (language, file, pointer) in MANIFESTS {
                let manifest = root.join(file);
                let Some(package) = package_name(&manifest, pointer)? else { continue };
                let name = package.strip_prefix(PREFIX).unwrap_or(&package);
                check_name(name).map_err(|error| error.detail(format!("It is the name in {}.", manifest.display())))?;
                return Ok(Self { root: root.to_owned(), name: name.to_owned(), language });
            }
        }
        Err(Diagnostic::error(format!("{} is not in a provider's folder", dir.display()))
            .detail("No Cargo.toml, pyproject.toml or package.json names a package, here or above.")
            .hint("`bulkhead plugin new NAME` starts one"))
    }

    /// Where `plugin build` puts the component.
    pub(crate) fn component(&self) -> PathBuf {
        self.root.join(format!("{}.wasm", self.name))
    }

    /// The component, which must have been built.
    pub(crate) fn built(&self) -> Result<PathBuf, Diagnostic> {
        let unbuilt = || Diagnostic::error(format!("{}.wasm has not been built", self.name));
        Some(self.component()).filter(|file| file.exists()).ok_or_else(|| unbuilt().hint("run `bulkhead plugin build`"))
    }

    /// The configuration that shows the provider at work.
    pub(crate) fn example(&self) -> PathBuf {
        self.root.join("example")
    }
}

/// Refuses what cannot be the last part of a source address and the first part of a resource type.
pub(crate) fn check_name(name: &str) -> Result<(), Diagnostic> {
    if name.split('-').next() == Some("terraform") {
        return Err(Diagnostic::error(format!("{name:?} cannot be a provider's name"))
            .hint("name it after what it manages: Terraform keeps `terraform` for itself"));
    }
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    if name.starts_with(|c: char| c.is_ascii_lowercase()) && name.split('-').all(is_word) && name.len() <= 40 {
        return Ok(());
    }
    Err(Diagnostic::error(format!("{name:?} cannot be a provider's name"))
        .hint("use up to 40 lower-case letters and digits, a letter first, with single dashes between words"))
}

pub(crate) fn cannot(verb: &str, path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot {verb} {}: {error}", path.display()))
}

fn package_name(manifest: &Path, pointer: &str) -> Result<Option<String>, Diagnostic> {
    if !manifest.is_file() {
        return Ok(None);
    }
    let text = fs::read_to_string(manifest).map_err(|error| cannot("read", manifest, &error))?;
    let parsed: io::Result<serde_json::Value> = match manifest.extension().is_some_and(|it| it == "json") {
        true => serde_json::from_str(&text).map_err(io::Error::other),
        false => toml::from_str(&text).map_err(io::Error::other),
    };
    let parsed = parsed.map_err(|error| cannot("read", manifest, &error))?;
    Ok(parsed.pointer(pointer).and_then(|name| name.as_str()).map(str::to_owned))
}
