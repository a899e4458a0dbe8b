//! The list that `tofu get` and `terraform get` keep of the remote modules that they have fetched.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bulkhead_model::{Diagnostic, ModuleAddr};
use serde_json::Value as Json;

use crate::{FileRules, ModuleCall};

const FETCH: &str = "Bulkhead downloads nothing: run `tofu get` or `terraform get` first";

pub(super) struct Installed<'a> {
    project: &'a Path,
    manifest: PathBuf,
    rules: FileRules,
    /// By the names of the calls, with dots between them. It is read when first needed.
    entries: Option<HashMap<String, Json>>,
}

impl<'a> Installed<'a> {
    pub(super) fn new(project: &'a Path, data_dir: &Path, rules: FileRules) -> Self {
        Self { project, manifest: data_dir.join("modules/modules.json"), rules, entries: None }
    }

    /// The directory of the module at `path`.
    pub(super) fn find(&mut self, path: &ModuleAddr, call: &ModuleCall) -> Result<String, Diagnostic> {
        let entries = match &mut self.entries {
            Some(entries) => entries,
            None => self.entries.insert(self.read()?),
        };
        let key = path.0.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(".");
        let Some((entry, dir)) = entries.get(&key).and_then(|entry| Some((entry, entry["Dir"].as_str()?))) else {
            return Err(Diagnostic::error(format!("{path} has not been fetched")).hint(FETCH));
        };
        let (source, version) = (entry["Source"].as_str().unwrap_or_default(), entry["Version"].as_str());
        let allows = |constraint: &str| version.is_some_and(|version| satisfies(version, constraint));
        if !is_same_source(&call.source, source) || !call.version.as_deref().is_none_or(allows) {
            return Err(Diagnostic::error(format!("{path} was fetched for another `source` or `version`")).hint(FETCH));
        }
        Ok(dir.to_owned())
    }

    fn read(&self) -> Result<HashMap<String, Json>, Diagnostic> {
        if !self.manifest.exists() {
            return Ok(HashMap::new());
        }
        let source =
            self.rules.read(self.project, self.manifest.strip_prefix(self.project).unwrap_or(&self.manifest))?;
        let json: Json = serde_json::from_str(&source.text)
            .map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", source.name)).hint(FETCH))?;
        let entries = json["Modules"].as_array().into_iter().flatten();
        Ok(entries.filter_map(|entry| Some((entry["Key"].as_str()?.to_owned(), entry.clone()))).collect())
    }
}

/// The list has sources in full, as `git::https://github.com/a/b.git` for `github.com/a/b`, and with
/// the registry's host. So this asks only that all the words which were written are there, in order.
fn is_same_source(written: &str, listed: &str) -> bool {
    fn words(source: &str) -> impl Iterator<Item = String> {
        let words = source.split(['/', ':', '@', '?', '&']).filter(|word| !word.is_empty() && *word != ".");
        words.map(|word| word.trim_end_matches(".git").to_lowercase())
    }
    let mut rest = words(listed);
    written.contains('?') == listed.contains('?')
        && (written.contains('?') || words(written).last() == words(listed).last())
        && words(written).all(|word| rest.any(|other| other == word))
}

/// Whether a version meets a constraint such as `>= 1.2, < 2` or `~> 1.2.0`.
fn satisfies(version: &str, constraint: &str) -> bool {
    fn numbers(text: &str) -> Option<(Vec<u64>, &str)> {
        let text = text.trim().trim_start_matches('v').split('+').next()?;
        let (release, pre_release) = text.split_once('-').unwrap_or((text, ""));
        Some((release.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?, pre_release))
    }
    let padded = |parts: &[u64]| [0, 1, 2].map(|index| parts.get(index).copied().unwrap_or(0));
    let meets = |clause: &str| {
        let (operator, bound) = clause.trim().split_at(clause.trim().find(|c: char| c.is_ascii_alphanumeric())?);
        let ((own, own_tag), (bound, bound_tag)) = (numbers(version)?, numbers(bound)?);
        let order = (padded(&own), own_tag.is_empty(), own_tag).cmp(&(padded(&bound), bound_tag.is_empty(), bound_tag));
        Some(match operator.trim() {
            "" | "=" => order.is_eq(),
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            "~>" => order.is_ge() && own.starts_with(&bound[..bound.len().max(2) - 1]),
            _ => false,
        })
    };
    constraint.split(',').all(|clause| meets(clause) == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_matches_its_full_form_and_no_other() {
        assert!(is_same_source("acme/queue/aws", "registry.example.com/acme/queue/aws"));
        assert!(is_same_source("example.com/a/b//sub?ref=v1", "git::https://example.com/a/b.git//sub?ref=v1"));
        for listed in
            ["git::https://example.com/a/b.git?ref=v2", "git::https://example.com/a/b.git//sub", "example.com/a/c"]
        {
            assert!(!is_same_source("example.com/a/b", listed), "{listed}");
            assert!(!is_same_source("example.com/a/b?ref=v1", listed), "{listed}");
        }
    }

    #[test]
    fn versions_are_held_to_their_constraints() {
        for constraint in ["1.4.2", "= v1.4.2", ">= 1.2, < 2", "~> 1.2", "~> 1.4.0", "!= 1.4.1"] {
            assert!(satisfies("1.4.2", constraint), "{constraint}");
        }
        for constraint in ["1.4", "~> 1.3.0", "~> 1.5", "> 1.4.2", ">= 1, < 1.4", "latest", ""] {
            assert!(!satisfies("1.4.2", constraint), "{constraint}");
        }
    }
}
