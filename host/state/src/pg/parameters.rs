//! Connection strings, in both of libpq's forms, and the variables that they fall back on.
//!
//! Any part of a malformed string may be a piece of its password, so errors quote none of it.

use std::collections::BTreeMap;

use bulkhead_model::Diagnostic;
use bulkhead_net::Env;
use bulkhead_sys::identity;
use percent_encoding::percent_decode_str;

/// The parameters of the connection, and their variables.
const KNOWN: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("client_encoding", "PGCLIENTENCODING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("sslcert", "PGSSLCERT"),
    ("sslinline", ""),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("user", "PGUSER"),
];

/// Terraform's driver passes these on to the server.
pub(super) const SERVER_SETTINGS: &[&str] = &["datestyle", "role", "search_path", "statement_timeout", "timezone"];

/// Going on without one of these would reach another server, or trust it more than was meant.
const UNSUPPORTED: &[(&str, &str)] = &[
    ("gssencmode", "PGGSSENCMODE"),
    ("krbspn", ""),
    ("krbsrvname", "PGKRBSRVNAME"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslpassword", ""),
];

pub(super) struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub(super) fn read(text: &str, env: &Env) -> Result<Self, Diagnostic> {
        let url = ["postgres://", "postgresql://"].iter().find_map(|scheme| text.trim().strip_prefix(scheme));
        let written = url.map_or_else(|| pairs(text), url_parts).ok_or_else(|| {
            Diagnostic::error("`conn_str` is neither a postgres:// URL nor a list of key=value")
                .hint("in a URL, percent-encode the password; in a list, put values with spaces in single quotes")
        })?;
        let variables = KNOWN.iter().chain(UNSUPPORTED);
        let variables = variables.filter_map(|(name, variable)| Some((name.to_string(), env.get(*variable)?.clone())));
        let all = Self(variables.chain(written).filter(|(_, value)| !value.is_empty()).collect());
        all.0.iter().try_for_each(|(name, value)| check(name, value))?;
        Ok(all)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// One of `choices`, if the parameter is set.
    pub(super) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Diagnostic> {
        let choose = |text| {
            choices.iter().find(|(word, _)| *word == text).map(|(_, choice)| *choice).ok_or_else(|| {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                invalid(name, &format!("one of {}", words.join(", ")))
            })
        };
        self.get(name).map(choose).transpose()
    }

    pub(super) fn user(&self) -> String {
        self.get("user").map_or_else(identity::user_name, Into::into)
    }

    pub(super) fn database(&self) -> String {
        self.get("dbname").map_or_else(|| self.user(), Into::into)
    }
}

pub(super) fn invalid(name: &str, expected: &str) -> Diagnostic {
    let error = Diagnostic::error(format!("the connection's `{name}` must be {expected}"));
    match KNOWN.iter().find(|(known, variable)| *known == name && !variable.is_empty()) {
        Some((_, variable)) => error.hint(format!("it comes from `conn_str`, or else from {variable}")),
        None => error,
    }
}

fn check(name: &str, value: &str) -> Result<(), Diagnostic> {
    let names = || KNOWN.iter().map(|(name, _)| *name).chain(SERVER_SETTINGS.iter().copied());
    if names().any(|known| known == name) {
        return if value.contains('\0') { Err(invalid(name, "text with no NUL in it")) } else { Ok(()) };
    }
    match UNSUPPORTED.iter().find(|(unsupported, _)| *unsupported == name) {
        Some(("gssencmode" | "load_balance_hosts", _)) if value == "disable" => Ok(()),
        Some((_, "")) => Err(Diagnostic::error(format!("the connection parameter `{name}` is not supported"))),
        Some((_, variable)) => {
            Err(Diagnostic::error(format!("the connection parameter `{name}` ({variable}) is not supported")))
        }
        None => {
            let is_name = name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            let which = if is_name { format!("the parameter `{name}`") } else { "a parameter".into() };
            Err(Diagnostic::error(format!("`conn_str` has {which} that Bulkhead does not know"))
                .hint("a setting of the server goes in `options`, as in options='-c work_mem=8MB'")
                .suggest(name, names()))
        }
    }
}

/// `key=value key = 'quoted \' value'`.
fn pairs(text: &str) -> Option<Vec<(String, String)>> {
    let (mut found, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let (name, after) = rest.split_once('=')?;
        let name = Some(name.trim_end()).filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'))?;
        let quoted = after.trim_start().strip_prefix('\'');
        let (mut characters, mut value) = (quoted.unwrap_or(after.trim_start()).chars(), String::new());
        loop {
            match (characters.next(), quoted) {
                (Some('\\'), _) => value.push(characters.next()?),
                (Some('\''), Some(_)) | (None, None) => break,
                (Some(c), None) if c.is_whitespace() => break,
                (next, _) => value.push(next?),
            }
        }
        found.push((name.into(), value));
        rest = characters.as_str().trim_start();
    }
    Some(found)
}

/// `user:password@host:port,host:port/dbname?key=value`, where every part is optional.
fn url_parts(url: &str) -> Option<Vec<(String, String)>> {
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let (authority, database) = url.split_once('/').unwrap_or((url, ""));
    let (login, addresses) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    // That is a password with a slash in it, whose parts would be taken for a port and a database.
    if database.contains('@') {
        return None;
    }
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let decode = |text: &str| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
    let parts = parts.into_iter().map(|(name, text)| Some((name.into(), decode(text)?)));
    let query = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_once('=')?;
        Some((decode(name)?, decode(&value.replace('+', " "))?))
    });
    parts.chain(query).collect()
}

fn host_and_port(address: &str) -> (&str, &str) {
    match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, rest)) => (host, rest.strip_prefix(':').unwrap_or(rest)),
        None => address.split_once(':').unwrap_or((address, "")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let env = [("PGHOST", "from-env"), ("PGPORT", "")].map(|(name, value)| (name.into(), value.into()));
        let all = Parameters::read(text, &env.into()).map_err(|error| error.summary)?;
        Ok(all.0.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("|"))
    }

    #[test]
    fn both_forms_are_read_and_win_over_variables() {
        for (text, expected) in [
            ("", "host=from-env"),
            ("postgres:///db", "dbname=db|host=from-env"),
            ("postgresql://a:p%2F+@x@[::1]:1,b:2", "host=::1,b|password=p/+@x|port=1,2|user=a"),
            ("postgres://%2Frun/?options=-c+a%3Db", "host=/run|options=-c a=b"),
            (r" host = h password='a \' b' user=c\ d", "host=h|password=a ' b|user=c d"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn errors_quote_no_part_of_a_password() {
        for text in
            ["postgres://a:1/canary@h/db", "postgres://a:x?canary@h", "password='canary", "mysql://a:canary@h?a=b"]
        {
            assert!(!read(text).expect_err(text).contains("canary"));
        }
    }
}
