//! Reads `modules.json`, the manifest in which `tofu get` and `terraform get` list the remote modules that they have
//! fetched. It serves the modules that the lock file does not have.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bulkhead_model::Diagnostic;
use bulkhead_packages::parse_version;
use serde_json::{Value as Json, json};

use super::Tree;
use super::remote::RemoteCall;
use crate::source::FileRules;

const FETCH_HINT: &str = "run `bulkhead init`, or `tofu get` for a kind of source that Bulkhead cannot download";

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

    /// Returns the directory of a module, if it was fetched for the `source` and `version` in `call`.
    pub(super) fn directory_of(&mut self, call: &RemoteCall) -> Result<String, Diagnostic> {
        let entries = match &mut self.entries {
            Some(entries) => entries,
            None => self.entries.insert(self.read_entries()?),
        };
        let key = &call.key;
        let not_fetched = || Diagnostic::error(format!("the module {key:?} is not installed")).hint(FETCH_HINT);
        // What Bulkhead has installed is used only through the lock file, so that it is always verified.
        let entry = entries.get(key).filter(|entry| entry.get("Bulkhead").is_none()).ok_or_else(not_fetched)?;
        let dir = entry["Dir"].as_str().ok_or_else(not_fetched)?;

        let source_matches = is_same_source(&call.source, entry["Source"].as_str().unwrap_or_default());
        let version = entry["Version"].as_str().and_then(parse_version);
        let version_matches = version.map_or(call.constraint.is_empty(), |version| call.constraint.allows(&version));
        if !source_matches || !version_matches {
            let error = Diagnostic::error(format!("the module {key:?} was fetched for another `source` or `version`"));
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

impl Tree {
    /// Returns the manifest's entries for the root module and the local ones, by their keys. OpenTofu downloads a
    /// module again if the manifest lacks its caller.
    pub fn local_manifest_entries(&self) -> impl Iterator<Item = (String, Json)> {
        self.modules().filter_map(|(id, node)| {
            let source = match self.call(id) {
                Some(call) => call.local_source()?,
                None => String::new(),
            };
            let key = Vec::from_iter(node.path.0.iter().map(|(name, _)| &**name)).join(".");
            Some((key.clone(), json!({ "Key": key, "Source": source.trim_end_matches('/'), "Dir": &*node.dir })))
        })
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
}
