//! Reads `modules.json`, the manifest in which `tofu get` and `terraform get` list the remote modules that they have
//! fetched.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bulkhead_model::{Diagnostic, ModuleAddr};
use serde_json::Value as Json;

use crate::module::ModuleCall;
use crate::source::FileRules;

const FETCH_HINT: &str = "Bulkhead downloads nothing: run `tofu get` or `terraform get` first";

pub(super) struct ModuleManifest<'a> {
    project: &'a Path,
    file: PathBuf,
    rules: FileRules,
    /// The manifest's entries, which are read when first needed. An entry's key is the names of the calls that lead to
    /// its module, with dots between them.
    entries: Option<HashMap<String, Json>>,
}

impl<'a> ModuleManifest<'a> {
    pub(super) fn new(project: &'a Path, data_dir: &Path, rules: FileRules) -> Self {
        Self { project, file: data_dir.join("modules/modules.json"), rules, entries: None }
    }

    /// Returns the directory of the module at `path`, if it was fetched for the `source` and `version` in `call`.
    pub(super) fn directory_of(&mut self, path: &ModuleAddr, call: &ModuleCall) -> Result<String, Diagnostic> {
        let entries = match &mut self.entries {
            Some(entries) => entries,
            None => self.entries.insert(self.read_entries()?),
        };
        let call_names: Vec<&str> = path.0.iter().map(|(name, _)| &**name).collect();
        let not_fetched = || Diagnostic::error(format!("{path} has not been fetched")).hint(FETCH_HINT);
        let entry = entries.get(&call_names.join(".")).ok_or_else(not_fetched)?;
        let dir = entry["Dir"].as_str().ok_or_else(not_fetched)?;

        let source_matches = is_same_source(&call.source, entry["Source"].as_str().unwrap_or_default());
        let version_matches = match (&call.version, entry["Version"].as_str()) {
            (None, _) => true,
            (Some(constraint), Some(version)) => satisfies(version, constraint),
            (Some(_), None) => false,
        };
        if !source_matches || !version_matches {
            let error = Diagnostic::error(format!("{path} was fetched for another `source` or `version`"));
            return Err(error.hint(FETCH_HINT));
        }
        Ok(dir.to_owned())
    }

    fn read_entries(&self) -> Result<HashMap<String, Json>, Diagnostic> {
        let mut entries = HashMap::new();
        if !self.file.exists() {
            return Ok(entries);
        }
        let path_in_project = self.file.strip_prefix(self.project).unwrap_or(&self.file);
        let source = self.rules.read(self.project, path_in_project)?;
        let json: Json = serde_json::from_str(&source.text)
            .map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", source.name)).hint(FETCH_HINT))?;
        let Some(modules) = json["Modules"].as_array() else { return Ok(entries) };
        for entry in modules {
            if let Some(key) = entry["Key"].as_str() {
                entries.insert(key.to_owned(), entry.clone());
            }
        }
        Ok(entries)
    }
}

/// Returns whether a module's `source` as it is `written` in the configuration is the one `listed` in the manifest.
///
/// The manifest has sources in full, such as `git::https://github.com/a/b.git` for `github.com/a/b`, and with the
/// registry's host. So this requires only that all the segments which were written are there, in order.
fn is_same_source(written: &str, listed: &str) -> bool {
    let has_query = written.contains('?');
    if has_query != listed.contains('?') {
        return false;
    }
    if !has_query && source_segments(written).last() != source_segments(listed).last() {
        return false;
    }
    let mut remaining_listed = source_segments(listed);
    source_segments(written).all(|segment| remaining_listed.any(|listed_segment| listed_segment == segment))
}

fn source_segments(source: &str) -> impl Iterator<Item = String> {
    let segments = source.split(['/', ':', '@', '?', '&']).filter(|segment| !segment.is_empty() && *segment != ".");
    segments.map(|segment| segment.trim_end_matches(".git").to_lowercase())
}

/// Returns whether a version meets a constraint such as `>= 1.2, < 2` or `~> 1.2.0`. Returns false if either
/// does not parse.
fn satisfies(version: &str, constraint: &str) -> bool {
    let Some(version) = Version::parse(version) else { return false };
    constraint.split(',').all(|clause| version.satisfies_clause(clause.trim()))
}

/// A version such as `1.2.3-beta`, which may have any number of numbers.
struct Version<'a> {
    numbers: Vec<u64>,
    /// The text after the dash, which is empty for a release.
    pre_release: &'a str,
}

impl<'a> Version<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let without_build = text.trim().trim_start_matches('v').split('+').next()?;
        let (release, pre_release) = without_build.split_once('-').unwrap_or((without_build, ""));
        let numbers = release.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        Some(Self { numbers, pre_release })
    }

    /// Compares the first three numbers. A missing number counts as zero. A pre-release comes before its release.
    fn compare(&self, other: &Self) -> Ordering {
        let sort_key = |version: &Self| {
            let numbers = [0, 1, 2].map(|index| version.numbers.get(index).copied().unwrap_or(0));
            let is_release = version.pre_release.is_empty();
            (numbers, is_release, version.pre_release)
        };
        sort_key(self).cmp(&sort_key(other))
    }

    /// Returns whether this version meets one clause of a constraint, such as `>= 1.2`.
    fn satisfies_clause(&self, clause: &'a str) -> bool {
        let Some(bound_start) = clause.find(|c: char| c.is_ascii_alphanumeric()) else { return false };
        let (operator, bound) = clause.split_at(bound_start);
        let Some(bound) = Self::parse(bound) else { return false };
        let order = self.compare(&bound);
        match operator.trim() {
            "" | "=" => order.is_eq(),
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            "~>" => {
                // Only the last number of the bound may grow, and never the major version.
                let fixed_count = bound.numbers.len().max(2) - 1;
                order.is_ge() && self.numbers.starts_with(&bound.numbers[..fixed_count])
            }
            _ => false,
        }
    }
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
