//! The `[backend.KIND]` and `[[remote_state.KIND]]` tables of a policy, which restrict where a configuration may keep
//! its state, and which other states it may read.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, Value, codes};
use regex::Regex;
use serde_json::Value as Json;

use super::Policy;
use super::draft::{DraftTable, header};

/// The path of the state, if a configuration has no `backend` block.
pub(super) const DEFAULT_STATE_PATH: &str = "terraform.tfstate";

const DEFAULT_WORKSPACE: &str = "default";

/// The text in a setting that stands for the project's directory, relative to its repository.
const PROJECT_PLACEHOLDER: &str = "{project}";

/// The characters that a `*` matches. None of them can end the host or the path of a URL, or start another parameter.
const NAME_CHARACTERS: &str = r"\w.\-";

#[doc(hidden)]
impl Policy {
    /// Checks a `backend` block. An operator's policy, and any other that names a backend, must have a
    /// `[backend.KIND]` table that has exactly the settings of the block, each with a value that matches.
    pub fn check_backend(&self, kind: &str, settings: &Value) -> Result<(), Diagnostic> {
        if !self.is_operator_policy && self.file.backend.is_empty() {
            return Ok(());
        }

        let hint = format!("to permit it, give {} a [backend.{kind}] table with the same settings", self.source.name);
        let denial = |summary: String| Diagnostic::error(summary).hint(&hint).code(codes::DENIED);
        let Some(permitted) = self.file.backend.get(kind) else {
            return Err(denial(format!("the policy does not permit the backend {kind:?}")));
        };

        match self.first_unpermitted_setting(permitted, settings) {
            Some(name) => Err(denial(format!("the backend's `{name}` is not the one that the policy permits"))),
            None => Ok(()),
        }
    }

    /// Returns whether the policy has a table for any other project's state.
    pub fn lists_remote_states(&self) -> bool {
        !self.file.remote_state.is_empty()
    }

    /// Checks the `config` and the `workspace` of a `terraform_remote_state` block. An operator's policy, and any other
    /// that names such a state, must have a table that matches. The error shows one with the `public_settings`.
    pub fn check_remote_state(
        &self,
        kind: &str,
        settings: &Value,
        workspace: &str,
        public_settings: &BTreeMap<String, Json>,
    ) -> Result<(), Diagnostic> {
        if !self.is_operator_policy && !self.lists_remote_states() {
            return Ok(());
        }
        for table in self.file.remote_state.get(kind).into_iter().flatten() {
            let mut permitted = table.clone();
            let workspaces = permitted.remove("workspace").unwrap_or(DEFAULT_WORKSPACE.into());
            let is_workspace_permitted =
                workspaces.as_str().is_some_and(|pattern| matches_pattern(pattern, workspace, ""));
            if is_workspace_permitted && self.first_unpermitted_setting(&permitted, settings).is_none() {
                return Ok(());
            }
        }

        let mut table = DraftTable::default();
        table.merge_settings(public_settings);
        if workspace != DEFAULT_WORKSPACE {
            table.set("workspace", workspace);
        }
        let table = format!("[[remote_state.{kind}]]\n{}", table.into_lines(None));
        Err(Diagnostic::error("the policy does not permit reading this state")
            .hint(format!("if you expect that, add this to {}:\n{}", self.source.name, table.trim_end()))
            .code(codes::DENIED))
    }

    /// Returns the name of the first setting in which the configured `settings` do not match the `permitted` ones.
    fn first_unpermitted_setting<'a>(&self, permitted: &'a toml::Table, settings: &'a Value) -> Option<&'a str> {
        let configured_names = settings.fields().into_iter().flatten().map(|(name, _)| &**name);
        configured_names.chain(permitted.keys().map(String::as_str)).find(|name| {
            let configured = settings.field(name);
            // A setting that the policy leaves out is null.
            let permitted = serde_json::to_value(permitted.get(*name)).unwrap_or_default();
            !self.permits_setting(&permitted, &configured.to_json(&configured.ty()))
        })
    }

    /// Checks that the configuration may do without a `backend` block. Once a policy names a backend, leaving the
    /// block out is not a way around it.
    pub fn check_default_backend(&self) -> Result<(), Diagnostic> {
        let default_settings = Value::object([("path", Value::from(DEFAULT_STATE_PATH))]);
        if self.file.backend.is_empty() || self.check_backend("local", &default_settings).is_ok() {
            return Ok(());
        }
        let detail = format!("With no `backend` block, the backend is `local` and its path is {DEFAULT_STATE_PATH}.");
        self.check_backend("local", &Value::NULL).map_err(|denial| denial.detail(detail))
    }

    /// Makes the hint of a backend's `denial` show a table that permits the backend with these `settings`.
    pub fn with_table_to_permit(
        &self,
        denial: Diagnostic,
        kind: &str,
        settings: &BTreeMap<String, Json>,
    ) -> Diagnostic {
        let mut table = DraftTable::default();
        table.merge_settings(settings);
        let table = format!("{}\n{}", header(&["backend".to_owned(), kind.to_owned()]), table.into_lines(None));
        denial.hint(format!("if you expect this backend, merge this into {}:\n{}", self.source.name, table.trim_end()))
    }

    fn permits_setting(&self, permitted: &Json, configured: &Json) -> bool {
        match (permitted, configured) {
            (Json::String(pattern), Json::String(text)) => matches_pattern(pattern, text, &self.project_in_checkout()),
            (Json::Array(permitted), Json::Array(configured)) => {
                permitted.len() == configured.len()
                    && permitted.iter().zip(configured).all(|(permitted, value)| self.permits_setting(permitted, value))
            }
            (Json::Object(permitted_fields), Json::Object(configured_fields)) => {
                let mut names = permitted_fields.keys().chain(configured_fields.keys());
                names.all(|name| self.permits_setting(&permitted[name], &configured[name]))
            }
            _ => permitted == configured,
        }
    }

    /// Returns the path of the project from the top of its repository, such as `envs/prod`.
    fn project_in_checkout(&self) -> String {
        let relative = self.project.strip_prefix(&self.checkout).unwrap_or(&self.project);
        relative.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
    }
}

/// Returns whether `text` matches a `pattern`, in which `*` stands for a part of a name, `**` for a part of a path, and
/// [`PROJECT_PLACEHOLDER`] for `project`. No wildcard lets a path climb with `..`, or become absolute.
fn matches_pattern(pattern: &str, text: &str, project: &str) -> bool {
    let count_dot_segments = |path: &str| path.split('/').filter(|segment| matches!(*segment, "." | "..")).count();
    if count_dot_segments(text) != count_dot_segments(pattern) || text.starts_with('/') != pattern.starts_with('/') {
        return false;
    }

    let escape = regex::escape;
    let placeholder = escape(PROJECT_PLACEHOLDER);
    let project_and_slash = if project.is_empty() { String::new() } else { escape(project) + "/" };
    let expression = escape(pattern)
        .replace(r"\*\*/", &format!("(?:[{NAME_CHARACTERS}]+/)*"))
        .replace(r"\*\*", &format!("[{NAME_CHARACTERS}/]*"))
        .replace(r"\*", &format!("[{NAME_CHARACTERS}]*"))
        .replace(&format!("{placeholder}/"), &project_and_slash)
        .replace(&placeholder, &escape(project));
    pattern == text && !pattern.contains(PROJECT_PLACEHOLDER)
        || Regex::new(&format!("^{expression}$")).is_ok_and(|regex| regex.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::matches_pattern;

    #[test]
    fn a_wildcard_never_leads_to_another_folder_or_server() {
        for (pattern, text, is_match) in [
            ("*.tfstate", "prod-1.tfstate", true),
            ("*.tfstate", "../b/b.tfstate", false),
            ("*.tfstate", "b/b.tfstate", false),
            ("*/a.tfstate", "../a.tfstate", false),
            ("**/a.tfstate", "a.tfstate", true),
            ("**.tfstate", "envs/a/b.tfstate", true),
            ("**.tfstate", "/etc/b.tfstate", false),
            ("https://*.example/**", "https://state.example/a/b", true),
            ("https://*.example/**", "https://evil.test#.example/a", false),
            ("https://state.example/a/*", "https://state.example/a/%2e%2e", false),
            ("{project}/state", "envs/a/state", true),
            ("{project}/state", "envs/b/state", false),
            ("{project}/state", "{project}/state", false),
        ] {
            assert_eq!(matches_pattern(pattern, text, "envs/a"), is_match, "{pattern} {text}");
        }
        assert!(matches_pattern("{project}/state", "state", ""));
    }
}
