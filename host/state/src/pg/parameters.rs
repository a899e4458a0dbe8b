//! The parameters of a connection, from the connection string and from libpq's environment variables.
//!
//! Any part of a malformed connection string may be a piece of its password, so errors quote none of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bulkhead_model::Diagnostic;
use bulkhead_net::Env;
use bulkhead_sys::identity;

use super::conn_str;
use crate::BackendSetup;

/// The supported parameters, each with the environment variable that it falls back on.
const SUPPORTED: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", Some("PGCLIENTENCODING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslinline", None),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("user", Some("PGUSER")),
];

/// The parameters that are passed on to the server as settings, as Terraform's driver does.
pub(super) const SERVER_SETTINGS: &[&str] = &["datestyle", "role", "search_path", "statement_timeout", "timezone"];

/// The parameters that are refused, each with its environment variable. Ignoring one of them would reach another
/// server, or trust the server more than the user meant to.
const UNSUPPORTED: &[(&str, Option<&str>)] = &[
    ("gssencmode", Some("PGGSSENCMODE")),
    ("krbspn", None),
    ("krbsrvname", Some("PGKRBSRVNAME")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslpassword", None),
];

/// The parameters that are set, by name. No value is empty.
pub(super) struct Parameters(BTreeMap<String, String>);

impl Parameters {
    /// Parses and checks `conn_str`. A parameter that it leaves out or empty is taken from `env`.
    pub(super) fn parse(conn_str: &str, env: &Env) -> Result<Self, Diagnostic> {
        let Some(written) = conn_str::parse(conn_str) else {
            return Err(Diagnostic::error("`conn_str` is neither a postgres:// URL nor a list of key=value")
                .hint("in a URL, percent-encode the password; in a list, put values with spaces in single quotes"));
        };
        let mut parameters = BTreeMap::new();
        for (name, variable) in SUPPORTED.iter().chain(UNSUPPORTED) {
            if let Some(variable) = variable
                && let Some(value) = env.get(*variable)
                && !value.is_empty()
            {
                parameters.insert(name.to_string(), value.clone());
            }
        }
        for (name, value) in written {
            if !value.is_empty() {
                parameters.insert(name, value);
            }
        }
        for (name, value) in &parameters {
            check_parameter(name, value)?;
        }
        Ok(Self(parameters))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Returns the items of a comma-separated parameter, or none if it is not set.
    pub(super) fn list(&self, name: &str) -> Vec<&str> {
        match self.get(name) {
            Some(value) => value.split(',').collect(),
            None => Vec::new(),
        }
    }

    /// Returns the value that `choices` pairs with the parameter's text, if the parameter is set.
    pub(super) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Diagnostic> {
        let Some(text) = self.get(name) else { return Ok(None) };
        if let Some((_, choice)) = choices.iter().find(|(word, _)| *word == text) {
            return Ok(Some(*choice));
        }
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        Err(invalid_parameter(name, &format!("one of {}", words.join(", "))))
    }

    /// Returns the path that a parameter names, or else `default_in_home` in the home directory if that file exists.
    pub(super) fn file_path(&self, setup: &BackendSetup<'_>, name: &str, default_in_home: &str) -> Option<PathBuf> {
        if let Some(path) = self.get(name) {
            return Some(setup.project.join(path));
        }
        let path = Path::new(setup.env.get("HOME")?).join(default_in_home);
        if path.exists() { Some(path) } else { None }
    }

    /// Returns the role to log in as, which defaults to the operating system's user name.
    pub(super) fn user(&self) -> String {
        match self.get("user") {
            Some(user) => user.into(),
            None => identity::user_name(),
        }
    }

    /// Returns the name of the database, which defaults to the name of the role.
    pub(super) fn database(&self) -> String {
        match self.get("dbname") {
            Some(database) => database.into(),
            None => self.user(),
        }
    }
}

/// Returns the error for a parameter whose value is not valid. `expected` is a phrase that follows "must be".
pub(super) fn invalid_parameter(name: &str, expected: &str) -> Diagnostic {
    let error = Diagnostic::error(format!("the connection's `{name}` must be {expected}"));
    match SUPPORTED.iter().find(|(supported, _)| *supported == name) {
        Some((_, Some(variable))) => error.hint(format!("it comes from `conn_str`, or else from {variable}")),
        _ => error,
    }
}

fn supported_names() -> impl Iterator<Item = &'static str> {
    SUPPORTED.iter().map(|(name, _)| *name).chain(SERVER_SETTINGS.iter().copied())
}

fn check_parameter(name: &str, value: &str) -> Result<(), Diagnostic> {
    if supported_names().any(|supported| supported == name) {
        if value.contains('\0') {
            return Err(invalid_parameter(name, "text with no NUL in it"));
        }
        return Ok(());
    }
    if matches!(name, "gssencmode" | "load_balance_hosts") && value == "disable" {
        return Ok(());
    }
    match UNSUPPORTED.iter().find(|(unsupported, _)| *unsupported == name) {
        Some((_, Some(variable))) => {
            Err(Diagnostic::error(format!("the connection parameter `{name}` ({variable}) is not supported")))
        }
        Some((_, None)) => Err(Diagnostic::error(format!("the connection parameter `{name}` is not supported"))),
        None => Err(unknown_parameter(name)),
    }
}

fn unknown_parameter(name: &str) -> Diagnostic {
    let is_safe_to_quote = name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let parameter = if is_safe_to_quote { format!("the parameter `{name}`") } else { "a parameter".into() };
    Diagnostic::error(format!("`conn_str` has {parameter} that Bulkhead does not know"))
        .hint("a setting of the server goes in `options`, as in options='-c work_mem=8MB'")
        .suggest(name, supported_names())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the parameters as `name=value|name=value`, or the summary of the error.
    fn parse(conn_str: &str) -> Result<String, String> {
        let env = [("PGHOST", "from-env"), ("PGPORT", "")].map(|(name, value)| (name.into(), value.into()));
        let parameters = Parameters::parse(conn_str, &env.into()).map_err(|error| error.summary)?;
        let pairs: Vec<_> = parameters.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        Ok(pairs.join("|"))
    }

    #[test]
    fn both_forms_are_read_and_win_over_variables() {
        for (conn_str, expected) in [
            ("", "host=from-env"),
            ("postgres:///db", "dbname=db|host=from-env"),
            ("postgresql://a:p%2F+@x@[::1]:1,b:2", "host=::1,b|password=p/+@x|port=1,2|user=a"),
            ("postgres://%2Frun/?options=-c+a%3Db", "host=/run|options=-c a=b"),
            (r" host = h password='a \' b' user=c\ d", "host=h|password=a ' b|user=c d"),
        ] {
            assert_eq!(parse(conn_str).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn errors_quote_no_part_of_a_password() {
        for conn_str in
            ["postgres://a:1/canary@h/db", "postgres://a:x?canary@h", "password='canary", "mysql://a:canary@h?a=b"]
        {
            assert!(!parse(conn_str).expect_err(conn_str).contains("canary"));
        }
    }
}
