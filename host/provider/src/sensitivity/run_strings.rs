//! The sensitive strings that a whole run has met, from its variables, local values and resources.
//!
//! A call is given only the result of an expression, such as `"postgres://app:${var.password}@db"`.
//! A server may quote the password alone, and then only the run can recognise it.

use std::collections::BTreeSet;
use std::ops::{Bound, Range, RangeInclusive};

use bulkhead_model::schema::{Block, Presence};
use bulkhead_model::{Path, Value};
use parking_lot::RwLock;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// The length of the shortest secret that is hidden. Shorter ones would blot out ordinary words and numbers.
pub(super) const MIN_SECRET_LENGTH: usize = 4;
/// Longer texts are documents, which nobody repeats whole.
const LENGTHS: RangeInclusive<usize> = MIN_SECRET_LENGTH..=4096;
/// Past this many, further strings are hidden only in the calls that are given them.
const MAX_STRINGS: usize = 100_000;

/// A set of strings to hide, which grows while calls are using it.
#[doc(hidden)]
#[derive(Default)]
pub struct SensitiveStrings(RwLock<BTreeSet<Vec<u8>>>);

impl SensitiveStrings {
    /// Adds the sensitive strings in `value`.
    pub fn add(&self, value: &Value) {
        for text in sensitive_strings_in(value) {
            let text = text.trim();
            let mut known = self.0.write();
            if LENGTHS.contains(&text.len()) && known.len() < MAX_STRINGS && !known.contains(text.as_bytes()) {
                known.extend(spellings(text).map(String::into_bytes));
            }
        }
    }

    /// Adds to `found` where the strings are in `text`.
    pub(super) fn find(&self, text: &[u8], found: &mut Vec<Range<usize>>) {
        let known = self.0.read();
        if known.is_empty() {
            return;
        }
        let mut start = 0;
        while start < text.len() {
            match longest_prefix(&known, &text[start..]) {
                Some(length) => {
                    found.push(start..start + length);
                    start += length;
                }
                None => start += 1,
            }
        }
    }

    /// Marks each computed string of `object`, such as its id, that repeats a secret from one of its own arguments.
    pub(super) fn mark_repeated(&self, block: &Block, object: Value) -> Value {
        let arguments = sensitive_strings_in(&object);
        if arguments.is_empty() {
            return object;
        }
        let mut repeating = Vec::new();
        for (name, attribute) in block.attributes() {
            let value = object.field(name);
            if attribute.presence != Presence::Computed || value.is_sensitive() {
                continue;
            }
            let text = value.as_str().unwrap_or_default();
            let mut found = Vec::new();
            self.find(text.as_bytes(), &mut found);
            let mut secrets = found.into_iter().filter_map(|range| text.get(range)).flat_map(spellings);
            if secrets.any(|secret| arguments.iter().any(|argument| argument.contains(&secret))) {
                repeating.push(Path::attribute(name.clone()));
            }
        }
        object.with_sensitive_paths(&repeating)
    }
}

/// What the path of a URL cannot hold as it is.
const ESCAPED_IN_PATH: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// A text as it is, and as it is written in JSON, by `jsonencode`, and in the query and the path of a URL.
pub(super) fn spellings(text: &str) -> [String; 6] {
    let in_query: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
    let in_path = utf8_percent_encode(text, ESCAPED_IN_PATH).to_string();
    let quoted = serde_json::Value::from(text).to_string();
    let in_json = quoted[1..quoted.len() - 1].to_owned();
    let encoded = in_json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    [text.to_owned(), in_json, encoded, in_path, in_query.replace('+', "%20"), in_query]
}

/// The length of the longest of the `known` strings that `text` starts with.
fn longest_prefix(known: &BTreeSet<Vec<u8>>, mut text: &[u8]) -> Option<usize> {
    while text.len() >= MIN_SECRET_LENGTH {
        let nearest = known.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
        let shared = nearest.iter().zip(text).take_while(|(a, b)| a == b).count();
        if shared == nearest.len() {
            return Some(shared);
        }
        // Any string that does match is no longer than what these two share.
        text = &text[..shared];
    }
    None
}

fn sensitive_strings_in(value: &Value) -> Vec<&str> {
    fn collect<'a>(value: &'a Value, is_inside_mark: bool, found: &mut Vec<&'a str>) {
        let is_sensitive = is_inside_mark || value.is_sensitive();
        if is_sensitive {
            found.extend(value.as_str());
        }
        for (_, child) in value.children() {
            collect(child, is_sensitive, found);
        }
    }
    let mut found = Vec::new();
    if value.has_sensitive() {
        collect(value, false, &mut found);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_found_beside_a_longer_one_that_starts_like_it() {
        let strings = SensitiveStrings::default();
        strings.add(&Value::tuple(["hunter", "hunter2-admin", "abc"].map(Value::from)).into_sensitive());
        strings.add(&Value::from("public"));
        let text = "public abc hunter3 hunter2-admin!";
        let mut found = Vec::new();
        strings.find(text.as_bytes(), &mut found);
        assert_eq!(found.into_iter().map(|range| &text[range]).collect::<Vec<_>>(), ["hunter", "hunter2-admin"]);
    }
}
