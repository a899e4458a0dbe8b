//! The text of the operator's secrets, by which the host recognises them once they have been through a provider.
//!
//! The operator's secrets are the policy's secret variables, and the credentials that an operator's policy grants.
//! The configuration language cannot take one apart, so a secret appears either whole or in an encoding that the
//! evaluator has reported here.
//!
//! A configuration can put any text before a secret, and can watch what is marked or redacted. If the start of such a
//! text were enough to recognise it, the configuration could test its guesses at the secret one character at a time. So
//! only the bare secrets are recognised by a part, and everything that was made from one only as a whole.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bulkhead_model::Value;
use bulkhead_model::schema::{Block, Presence};
use parking_lot::RwLock;

use super::{Secrets, SensitiveStrings};

/// The length of the shortest credential, or part of a secret, that is recognised. A shorter one is too often a word.
const MIN_FRAGMENT_LENGTH: usize = 8;
/// The length of the longest encoding of a secret. Every text that a provider returns is compared with each encoding.
const MAX_ENCODING_LENGTH: usize = 256 << 10;

/// The operator's secrets that one run has met.
#[doc(hidden)]
#[derive(Default)]
pub struct OperatorSecrets {
    /// The texts that give each secret variable away, by the variable's name.
    variables: RwLock<BTreeMap<String, SensitiveStrings>>,
    /// The granted credentials, and the strings inside a secret that is a JSON document. The same text may well appear
    /// in a configuration by chance, so these are looked for only in what a provider has computed.
    fragments: SensitiveStrings,
    bare: RwLock<BareSecrets>,
}

/// The secrets as the operator gave them, with nothing added by a configuration.
#[derive(Default)]
struct BareSecrets {
    texts: BTreeSet<String>,
    searchable: Secrets,
}

impl OperatorSecrets {
    /// Adds the value of the secret variable `name`.
    pub fn add_variable(&self, name: &str, value: &Value) {
        let mut variables = self.variables.write();
        let known = variables.entry(name.to_owned()).or_default();
        for text in texts_in(value) {
            self.add_bare(&text);
            known.add_text(&text);
            // A secret in the host of a URL is sent in lower case.
            known.add_text(&text.to_lowercase());
            if let Ok(json) = serde_json::from_str(&text)
                && let Ok(document) = Value::from_untyped_json(&json)
            {
                document.children().flat_map(|(_, part)| texts_in(part)).for_each(|part| self.add_credential(&part));
            }
        }
    }

    /// Adds the value of an environment variable that the policy grants as a credential.
    pub fn add_credential(&self, text: &str) {
        if text.trim().len() >= MIN_FRAGMENT_LENGTH {
            self.fragments.add_text(text);
            self.add_bare(text);
        }
    }

    fn add_bare(&self, text: &str) {
        let mut bare = self.bare.write();
        if bare.texts.insert(text.to_owned()) {
            bare.searchable = Secrets::from_bare_texts(bare.texts.iter().map(String::as_str));
        }
    }

    /// Learns that `result` was computed from `arguments`, and so gives away any secret that they hold.
    /// An error says why the result could not be recognised later.
    pub fn add_derived(&self, arguments: &[Value], result: &str) -> Result<(), &'static str> {
        let texts: Vec<String> = arguments.iter().flat_map(texts_in).collect();
        for known in self.variables.read().values().chain([&self.fragments]) {
            let count_in_arguments: usize = texts.iter().map(|text| known.occurrences_in(text).len()).sum();
            if count_in_arguments == 0 {
                continue;
            }
            let starts = known.occurrences_in(result);
            if starts.iter().any(|start| ends_in_open_escape(&result.as_bytes()[..*start])) {
                return Err("it would follow a backslash or a `%`, and so be read as a part of an escape sequence");
            }
            if (1..count_in_arguments).contains(&starts.len()) {
                return Err("one copy of it would be altered, and another would not");
            }
            if starts.is_empty() && result.len() > MAX_ENCODING_LENGTH {
                return Err("its encoding would be over the limit of 256 KiB");
            }
            if starts.is_empty() && !known.add_whole_text(result) {
                return Err("it has been encoded in too many different ways");
            }
        }
        Ok(())
    }

    /// Returns the names of the secret variables that are somewhere in `values`.
    pub fn variables_in<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
        let variables = self.variables.read();
        if variables.is_empty() {
            return BTreeSet::new();
        }
        let texts: Vec<String> = values.into_iter().flat_map(texts_in).collect();
        let found = variables.iter().filter(|(_, known)| texts.iter().any(|text| known.occurs_in(text)));
        found.map(|(name, _)| name.clone()).collect()
    }

    /// Returns whether `text`, which a provider has built from its `inputs`, holds one of the secrets.
    pub fn occur_in(&self, text: &str, inputs: &[Value]) -> bool {
        let is_marked_fragment =
            |value: &Value| value.is_sensitive() && texts_in(value).iter().any(|text| self.fragments.occurs_in(text));
        self.has_variable(text)
            || (self.fragments.occurs_in(text) && inputs.iter().any(|input| input.any(&is_marked_fragment)))
    }

    /// Marks each part of `object` that holds one of the secrets.
    pub fn mark(&self, block: &Block, object: &Value) -> Value {
        block.map_attributes(object, &|attribute, value| {
            let is_computed = attribute.presence == Presence::Computed;
            mark_where(&value, &|text| self.has_variable(text) || (is_computed && self.fragments.occurs_in(text)))
        })
    }

    /// Marks the whole of an output's `value` if it holds a secret variable.
    pub fn mark_output(&self, value: &Value) -> Value {
        value.clone().sensitive_if(mark_where(value, &|text| self.has_variable(text)).has_sensitive())
    }

    /// Returns whether `text` has one of the secrets in it.
    pub(super) fn are_held_by(&self, text: &str) -> bool {
        self.has_variable(text) || self.fragments.occurs_in(text)
    }

    /// Adds to `found` the range of each secret, and of each encoding of one, that starts before `end` in `text`.
    pub(super) fn find_starting_before(&self, text: &[u8], end: usize, found: &mut Vec<Range<usize>>) {
        self.bare.read().searchable.find_starting_before(text, end, found);
        for known in self.variables.read().values().chain([&self.fragments]) {
            known.find_starting_before(text, end, found);
        }
    }

    fn has_variable(&self, text: &str) -> bool {
        self.variables.read().values().any(|known| known.occurs_in(text))
    }
}

/// Marks each string or number in `value` that `is_secret`, and each map with such a key.
fn mark_where(value: &Value, is_secret: &impl Fn(&str) -> bool) -> Value {
    match value {
        Value::Sensitive(_) => value.clone(),
        Value::String(text) => value.clone().sensitive_if(is_secret(text)),
        Value::Number(number) => value.clone().sensitive_if(is_secret(&number.to_string())),
        Value::Map(_, fields) | Value::Object(fields) if fields.keys().any(|key| is_secret(key)) => {
            value.clone().into_sensitive()
        }
        _ => value.map_children(|_, child| mark_where(child, is_secret)),
    }
}

/// Returns each string and each number in `value`, as text.
fn texts_in(value: &Value) -> Vec<String> {
    match value.peel() {
        Value::String(text) => vec![text.to_string()],
        Value::Number(number) => vec![number.to_string()],
        other => other.children().flat_map(|(_, child)| texts_in(child)).collect(),
    }
}

/// Returns whether `text` ends in the middle of an escape sequence of JSON or of a URL. Whoever decodes that would
/// change the first character of a secret that follows, and the rest would no longer be recognised.
fn ends_in_open_escape(text: &[u8]) -> bool {
    let digit_count = text.iter().rev().take_while(|byte| byte.is_ascii_hexdigit()).count();
    let before_digits = &text[..text.len() - digit_count];
    let ends_in_backslash = |text: &[u8]| text.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;

    ends_in_backslash(text)
        || (digit_count < 4 && before_digits.strip_suffix(b"u").is_some_and(ends_in_backslash))
        || (digit_count < 2 && before_digits.ends_with(b"%"))
}
