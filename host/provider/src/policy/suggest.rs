//! Writes the narrowest policy that allows what some audit logs show.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bulkhead_model::printable;

use super::backend::DEFAULT_STATE_PATH;
use super::binding::binding_line;
use super::draft::{Draft, DraftTable, header};
use super::{Endpoint, VARIABLE_PREFIX};
use crate::audit::{Access, Connection, Decision, Entry, FileAction};

/// A policy that is being put together from the entries of audit logs.
#[derive(Default)]
pub struct Suggestion {
    allowed: Draft,
    /// The requests that the recorded policy called reads. Only the operator can say that they are.
    read_candidates: Draft,
    denied: Draft,
    /// What each provider did that no line of policy can be written for.
    remarks: BTreeMap<String, BTreeSet<String>>,
    secret_variables: BTreeSet<String>,
    /// Whether some project has a `backend` block, and whether some project has none.
    has_backend_block: bool,
    has_default_backend: bool,
}

impl Suggestion {
    /// Takes one entry of a log into account.
    pub fn add(&mut self, entry: &Entry) {
        let Entry { provider, address, access, decision, needs, .. } = entry;
        if let Access::Project { backend, settings, secret_variables } = access {
            return self.add_project(backend.as_deref(), settings, secret_variables);
        }

        let name = ["providers".to_owned(), provider.clone()];
        let table = self.allowed.table(name.clone());
        if *decision == Decision::Deny {
            for line in needs {
                self.denied.table(name.clone()).add_line(address, line);
            }
            return;
        }

        if let Access::Http { http_read: Some(rule), .. } = access {
            self.read_candidates.table(name).allow("http_read", vec![rule.as_str()]);
        }
        if let Err(remark) = allow(table, address, access) {
            self.remarks.entry(provider.clone()).or_default().insert(remark);
        }
    }

    fn add_project(
        &mut self,
        backend: Option<&str>,
        settings: &BTreeMap<String, serde_json::Value>,
        secrets: &[String],
    ) {
        self.secret_variables.extend(secrets.iter().cloned());
        match backend {
            Some(kind) => {
                self.allowed.table(["backend".to_owned(), kind.to_owned()]).merge_settings(settings);
                self.has_backend_block = true;
            }
            None => self.has_default_backend = true,
        }
    }

    /// Returns the text of the policy.
    pub fn into_text(mut self) -> String {
        // Once a policy names a backend, it has to name the default one too.
        if self.has_backend_block && self.has_default_backend {
            let settings = BTreeMap::from([("path".to_owned(), DEFAULT_STATE_PATH.into())]);
            self.add_project(Some("local"), &settings, &[]);
        }

        let mut paragraphs = vec!["version = 1\n".to_owned()];
        if !self.secret_variables.is_empty() {
            let mut table = DraftTable::default();
            table.set("secret", Vec::from_iter(self.secret_variables));
            paragraphs.push(format!("[variables]\n{}", table.into_lines(None)));
        }

        for (name, table) in self.allowed.into_tables() {
            let mut text = format!("{}\n{}", header(&name), table.into_lines(None));
            let candidates = self.read_candidates.take_table(&name).into_lines(None);
            text += &commented_out("A plan sent these requests. Allow them only if they change nothing:", &candidates);
            let denied = self.denied.take_table(&name).into_lines(None);
            text += &commented_out("These were denied. Add those that you trust the provider with:", &denied);
            for remark in self.remarks.remove(&name[1]).unwrap_or_default() {
                text += &format!("# {}\n", printable(&remark).replace('\n', " "));
            }
            paragraphs.push(text);
        }
        paragraphs.join("\n")
    }
}

/// Adds the grants that `access` needs to `table`. An error is a remark about a grant that cannot be written.
fn allow(table: &mut DraftTable, address: &str, access: &Access) -> Result<(), String> {
    match access {
        Access::Provider { source, sha256 } => {
            if let Some(source) = source {
                table.set("source", source.as_str());
                table.set("sha256", sha256.as_str());
            }
        }
        Access::Http { method, url, sigv4, connection, .. } => {
            if !table.add_request("http", address, method, url) {
                return Err(format!("No rule can be suggested for {method} {url}."));
            }
            if let Some(service) = sigv4 {
                table.allow("sigv4", vec![service.as_str()]);
            }
            allow_connection(table, url, connection)?;
        }
        Access::Tcp { endpoint, connection } => {
            let endpoint = allow_connection(table, endpoint, connection)?;
            table.allow("net", vec![endpoint]);
        }
        Access::File { action, path } => allow_file(table, *action, path)?,
        Access::Env { variable } => table.allow("env", vec![variable.as_str()]),
        Access::Reveal { attribute } => table.allow("reveal", vec![attribute.as_str()]),
        Access::Login { .. } | Access::Project { .. } => {}
    }
    Ok(())
}

/// Adds the grants for the way in which `url` was connected to, and returns its endpoint.
fn allow_connection(table: &mut DraftTable, url: &str, connection: &Connection) -> Result<String, String> {
    let endpoint = Endpoint::parse(url).ok_or_else(|| format!("No grant can be suggested for {url}."))?.to_string();
    for credential in &connection.credentials {
        table.add_line("", &binding_line(credential, &endpoint));
        if !credential.starts_with(VARIABLE_PREFIX) {
            table.allow("env", vec![credential.as_str()]);
        }
    }
    if connection.unverified_tls {
        table.allow("unverified_tls", true);
    }
    Ok(endpoint)
}

fn allow_file(table: &mut DraftTable, action: FileAction, path: &str) -> Result<(), String> {
    if path.contains("(redacted)") {
        return Err("A file has a secret in its path. Add its directory to `allow.dirs`.".to_owned());
    }
    let path = Path::new(path);
    let dir = if action == FileAction::CreateDirectories { path } else { path.parent().unwrap_or(path) };
    let dir = if dir.as_os_str().is_empty() { ".".into() } else { dir.to_string_lossy().into_owned() };
    let access = if matches!(action, FileAction::Inspect | FileAction::Read) { "read" } else { "write" };
    table.allow("dirs", toml::Table::from_iter([(dir, access.into())]));
    Ok(())
}

/// Returns `lines` as comments under a `heading`, or nothing if there are no lines.
fn commented_out(heading: &str, lines: &str) -> String {
    if lines.is_empty() {
        return String::new();
    }
    [heading].into_iter().chain(lines.lines()).map(|line| format!("# {line}\n")).collect()
}
