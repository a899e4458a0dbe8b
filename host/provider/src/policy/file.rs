//! The syntax of `bulkhead.toml`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use bulkhead_model::encoding::{wide_encoding, without_byte_order_mark};
use bulkhead_model::{Diagnostic, Source, Span, codes};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Error, IgnoredAny};
use toml::Spanned;

use super::Pattern;
use super::limits::LimitsTable;

const VERSION: u64 = 1;

/// Enough of any policy to tell whether the rest can be read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    #[serde(deserialize_with = "known_version")]
    version: (),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PolicyFile {
    version: IgnoredAny,
    pub(super) limits: LimitsTable,
    pub(super) backend: BTreeMap<String, toml::Table>,
    pub(super) providers: BTreeMap<Spanned<String>, Entry>,
}

/// One `[providers.NAME]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Entry {
    pub(super) source: Option<String>,
    pub(super) sha256: Option<String>,
    pub(super) allow: Allow,
    #[serde(deserialize_with = "LimitsTable::for_one_provider")]
    pub(super) limits: LimitsTable,
}

/// What a provider may reach. Nothing, by default.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Allow {
    /// The endpoints that it may connect to.
    pub net: Vec<Pattern>,
    /// The attributes of its `provider` block whose endpoints it may connect to.
    pub net_from: Vec<String>,
    /// The attributes that grant their endpoints and also other hosts under the same parent domain.
    pub net_beside: Vec<String>,
    /// The environment variables that it may use.
    pub env: Vec<String>,
    /// The directories that it may read or write.
    pub dirs: Dirs,
    /// The secret attributes whose values it may see.
    pub reveal: Vec<String>,
    /// The AWS services for which the host signs its requests.
    pub sigv4: Vec<String>,
    /// Whether it may turn off the check of certificates.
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
    pub(super) fn parse(source: &Arc<Source>) -> Result<Self, Diagnostic> {
        parse::<Header>(source).and_then(|_| parse(source))
    }
}

impl Allow {
    /// Both sets of grants. One never takes away from the other.
    pub(super) fn and(mut self, more: Self) -> Self {
        self.net.extend(more.net);
        self.net_from.extend(more.net_from);
        self.net_beside.extend(more.net_beside);
        self.env.extend(more.env);
        self.reveal.extend(more.reveal);
        self.sigv4.extend(more.sigv4);
        self.unverified_tls |= more.unverified_tls;
        for (dir, access) in more.dirs {
            self.dirs.entry(dir).and_modify(|held| *held = access.max(*held)).or_insert(access);
        }
        self
    }
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    match u64::deserialize(deserializer)? {
        VERSION => Ok(()),
        other => Err(D::Error::custom(format!("it has version {other}, and this Bulkhead reads {VERSION}"))),
    }
}

pub(super) fn read(path: &Path) -> Result<String, Diagnostic> {
    let unreadable = |cause: &str| Diagnostic::error(format!("cannot read the policy `{}`: {cause}", path.display()));
    // Nobody is going to write to a pipe that merely lies in the project.
    if path.ends_with("bulkhead.toml") && path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        return Err(unreadable("it is not a regular file"));
    }
    let bytes = std::fs::read(path).map_err(|error| unreadable(&error.to_string()))?;
    let misencoded = |cause: &str| unreadable(cause).hint("save it as UTF-8");
    if let Some(encoding) = wide_encoding(&bytes) {
        return Err(misencoded(&format!("it is {encoding}")));
    }
    let text = String::from_utf8(bytes).map_err(|_| misencoded("it is not UTF-8"))?;
    Ok(without_byte_order_mark(&text).to_owned())
}

pub(super) fn parse<T: DeserializeOwned>(source: &Arc<Source>) -> Result<T, Diagnostic> {
    toml::from_str(&source.text).map_err(|error| {
        // serde offers the expected names only inside its message.
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        let diagnostic = match quoted.next().filter(|_| error.message().starts_with("unknown field")) {
            Some(key) => {
                let known: Vec<&str> = quoted.collect();
                let listed = format!("the keys here are: {}", known.join(", "));
                Diagnostic::error(format!("the policy has no key `{key}`")).hint(listed).suggest(key, known)
            }
            None => {
                let mut invalid = Diagnostic::error(format!("invalid policy: {}", error.message().trim()));
                invalid.hint = error.span().and_then(|span| lookalike(&source.text, span.start));
                invalid
            }
        };
        diagnostic.at(&Span { source: source.clone(), range: error.span().unwrap_or_default() }).code(codes::POLICY)
    })
}

/// Names a character on the line of `offset` that is not what it seems, as pasted text often has.
fn lookalike(text: &str, offset: usize) -> Option<String> {
    let start = text.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next()?.chars().find_map(|c| match c {
        '\r' => Some("end lines with LF or CRLF".to_owned()),
        '‘' | '’' | '“' | '”' => Some("strings take straight quotes: \"…\"".to_owned()),
        _ if (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{200b}' | '\u{feff}') => {
            Some(format!("retype the line: it has the invisible character U+{:04X}", u32::from(c)))
        }
        _ => None,
    })
}
