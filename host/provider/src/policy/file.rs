//! The syntax of `bulkhead.toml`, and the errors for a file that does not follow it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use bulkhead_model::encoding::{wide_encoding, without_byte_order_mark};
use bulkhead_model::{Diagnostic, ProviderSource, Source, Span, codes};
use bulkhead_packages::{Constraint, Repository};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Error, IgnoredAny};
use toml::Spanned;

use super::limits::LimitsTable;
use super::{HttpRule, Pattern};

const VERSION: u64 = 1;

/// The part of a policy of any version that tells whether this Bulkhead can read the rest.
#[derive(Default, Deserialize)]
#[serde(default)]
struct VersionHeader {
    #[serde(deserialize_with = "check_version")]
    version: (),
}

/// The contents of a whole policy file.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PolicyFile {
    version: IgnoredAny,
    pub(super) limits: LimitsTable,
    pub(super) backend: BTreeMap<String, toml::Table>,
    pub(super) remote_state: BTreeMap<String, Vec<toml::Table>>,
    pub(super) variables: VariablesTable,
    pub(super) providers: BTreeMap<Spanned<String>, ProviderTable>,
    pub(super) namespaces: BTreeMap<NamespaceName, NamespaceTable>,
    pub(super) modules: Option<ModulesTable>,
}

/// The name of a `[namespaces.NAME]` table, which is a source address without its type name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct NamespaceName(ProviderSource);

/// One `[namespaces.NAME]` table.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct NamespaceTable {
    /// The start of the names of its providers' repositories.
    #[serde(rename = "source", deserialize_with = "deserialize_repository_prefix")]
    pub(super) repository: Repository,
    #[serde(default, deserialize_with = "deserialize_keys")]
    pub(super) keys: Vec<String>,
}

/// The `[modules]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct ModulesTable {
    /// The patterns of the sources that `init` may download modules from.
    pub(super) allow: Vec<String>,
}

/// The `[variables]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct VariablesTable {
    /// The names of the root module's variables that hold the operator's secrets.
    #[serde(deserialize_with = "deserialize_variable_names")]
    pub(super) secret: Vec<String>,
}

/// One `[providers.NAME]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct ProviderTable {
    pub(super) source: Option<String>,
    pub(super) sha256: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) version: Option<Constraint>,
    #[serde(deserialize_with = "deserialize_keys")]
    pub(super) keys: Vec<String>,
    pub(super) allow: Allow,
    #[serde(deserialize_with = "LimitsTable::deserialize_for_provider")]
    pub(super) limits: LimitsTable,
}

/// The `allow` table, which says what a provider may reach. By default it may reach nothing.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Allow {
    /// The endpoints that the provider may connect to.
    pub net: Vec<Pattern>,
    /// The attributes of the `provider` block whose endpoints the provider may connect to.
    pub net_from: Vec<String>,
    /// The attributes that grant their endpoints and also other hosts under the same parent domain.
    pub net_beside: Vec<String>,
    /// The HTTP requests that the provider may send to endpoints that it was not granted as a whole.
    #[serde(deserialize_with = "deserialize_rules_with_endpoints")]
    pub http: Vec<HttpRule>,
    /// The HTTP requests that change nothing, although their method is not GET, HEAD or OPTIONS.
    pub http_read: Vec<HttpRule>,
    /// The environment variables that the provider may use.
    pub env: Vec<String>,
    /// The only endpoints that may get each of these credentials, which are environment variables or `var.NAME`.
    pub send: BTreeMap<String, Vec<Pattern>>,
    /// The directories that the provider may read or write.
    pub dirs: Dirs,
    /// The secret attributes whose values the provider may see.
    pub reveal: Vec<String>,
    /// The AWS services for which the host signs the provider's requests.
    pub sigv4: Vec<String>,
    /// Whether the provider may turn off the verification of TLS certificates.
    pub unverified_tls: bool,
}

/// The directories that a provider was granted, as the policy writes them.
pub type Dirs = BTreeMap<String, Access>;

/// What a provider may do in a directory. Writing includes reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// The provider may read files.
    Read,
    /// The provider may read, write and remove files.
    Write,
}

impl PolicyFile {
    /// Parses a policy. The version is checked first, so that a newer file is not refused for its unknown keys.
    pub(super) fn parse(source: &Arc<Source>) -> Result<Self, Diagnostic> {
        parse_toml::<VersionHeader>(source)?;
        parse_toml(source)
    }
}

impl NamespaceName {
    /// Returns whether the provider with this `address` is in the namespace.
    pub(super) fn contains(&self, address: &ProviderSource) -> bool {
        ProviderSource { type_name: address.type_name.clone(), ..self.0.clone() }.is(address)
    }
}

impl TryFrom<String> for NamespaceName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match ProviderSource::parse(&format!("{name}/any")) {
            Some(address) => Ok(Self(address)),
            None => Err(format!("{name:?} is not a namespace, such as \"acme\" or \"example.com/acme\"")),
        }
    }
}

impl Allow {
    /// Returns the grants of the policy's `table` on top of these default grants.
    ///
    /// HTTP rules replace the default endpoints, since a rule could never narrow an endpoint that is granted as a
    /// whole.
    pub(super) fn merge(mut self, table: Self) -> Self {
        if !table.http.is_empty() {
            self.net.clear();
            self.net_from.clear();
        }
        self.net.extend(table.net);
        self.net_from.extend(table.net_from);
        self.net_beside.extend(table.net_beside);
        self.http.extend(table.http);
        self.http_read.extend(table.http_read);
        self.env.extend(table.env);
        self.send.extend(table.send);
        self.reveal.extend(table.reveal);
        self.sigv4.extend(table.sigv4);
        self.unverified_tls |= table.unverified_tls;
        for (dir, access) in table.dirs {
            let granted = self.dirs.entry(dir).or_insert(access);
            *granted = access.max(*granted);
        }
        self
    }
}

fn deserialize_repository_prefix<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Repository, D::Error> {
    Repository::parse_prefix(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

/// Refuses an empty list, which looks as if it trusted nobody, and would trust anybody.
fn deserialize_keys<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let keys = Vec::<String>::deserialize(deserializer)?;
    if keys.is_empty() {
        return Err(D::Error::custom("`keys` is empty: name a key, or remove the line to require no signature"));
    }
    Ok(keys)
}

fn deserialize_rules_with_endpoints<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<HttpRule>, D::Error> {
    let rules = Vec::<HttpRule>::deserialize(deserializer)?;
    match rules.iter().find(|rule| rule.endpoints().is_none()) {
        Some(rule) => {
            Err(D::Error::custom(format!("the rule \"{rule}\" needs a whole URL, such as https://HOST/PATH")))
        }
        None => Ok(rules),
    }
}

/// Refuses what cannot be the name of a variable, such as `var.token`, since that would leave the secret unprotected.
fn deserialize_variable_names<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    let is_name_character = |character: char| character.is_alphanumeric() || matches!(character, '_' | '-');
    for name in &names {
        if name.is_empty() || name.starts_with("TF_VAR_") || !name.chars().all(is_name_character) {
            let advice = "write it as in its `variable` block, with no `var.` or `TF_VAR_` before it";
            return Err(D::Error::custom(format!("{name:?} is not the name of a variable: {advice}")));
        }
    }
    Ok(names)
}

fn check_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    match u64::deserialize(deserializer)? {
        VERSION => Ok(()),
        other => Err(D::Error::custom(format!("it has version {other}, and this Bulkhead reads {VERSION}"))),
    }
}

/// Reads the text of a policy file, without a byte order mark.
pub(super) fn read_text(path: &Path) -> Result<String, Diagnostic> {
    let unreadable = |cause: &str| Diagnostic::error(format!("cannot read the policy `{}`: {cause}", path.display()));
    // Reading a named pipe that merely lies in the project would block forever, since nobody is going to write to it.
    if path.ends_with("bulkhead.toml") && is_special_file(path) {
        return Err(unreadable("it is not a regular file"));
    }
    let bytes = std::fs::read(path).map_err(|error| unreadable(&error.to_string()))?;
    let wrong_encoding = |cause: &str| unreadable(cause).hint("save it as UTF-8");
    if let Some(encoding) = wide_encoding(&bytes) {
        return Err(wrong_encoding(&format!("it is {encoding}")));
    }
    let text = String::from_utf8(bytes).map_err(|_| wrong_encoding("it is not UTF-8"))?;
    Ok(without_byte_order_mark(&text).to_owned())
}

fn is_special_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Parses a policy, or a part of one. An error points into `source`.
pub(super) fn parse_toml<T: DeserializeOwned>(source: &Arc<Source>) -> Result<T, Diagnostic> {
    toml::from_str(&source.text).map_err(|error| {
        let span = Span { source: source.clone(), range: error.span().unwrap_or_default() };
        describe_toml_error(&error, &source.text).at(&span).code(codes::POLICY)
    })
}

fn describe_toml_error(error: &toml::de::Error, text: &str) -> Diagnostic {
    let message = error.message();
    // serde gives the unknown key, and then the valid keys, only inside its message, each between backticks.
    let mut quoted_names = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown field")
        && let Some(key) = quoted_names.next()
    {
        let valid_keys: Vec<&str> = quoted_names.collect();
        let hint = format!("the valid keys here are: {}", valid_keys.join(", "));
        return Diagnostic::error(format!("the policy has no key `{key}`")).hint(hint).suggest(key, valid_keys);
    }
    let mut diagnostic = Diagnostic::error(format!("invalid policy: {}", message.trim()));
    if let Some(span) = error.span() {
        diagnostic.hint = confusable_character_hint(text, span.start);
    }
    diagnostic
}

/// Returns a hint if the line at `offset` has a character that is invisible or looks like another, as pasted text
/// often does.
fn confusable_character_hint(text: &str, offset: usize) -> Option<String> {
    let line_start = text.get(..offset)?.rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[line_start..].lines().next()?;
    line.chars().find_map(|character| match character {
        '\r' => Some("end lines with LF or CRLF".to_owned()),
        '‘' | '’' | '“' | '”' => Some("strings take straight quotes: \"…\"".to_owned()),
        _ if is_invisible(character) => {
            Some(format!("retype the line: it has the invisible character U+{:04X}", u32::from(character)))
        }
        _ => None,
    })
}

fn is_invisible(character: char) -> bool {
    let is_unusual_space = character.is_whitespace() && !character.is_ascii();
    is_unusual_space || matches!(character, '\u{200b}' | '\u{feff}')
}
