//! The sensitive strings that a whole run has met, from its variables, local values and resources.
//!
//! A call is given only the result of an expression, such as `"postgres://app:${var.password}@db"`.
//! A server may quote the password alone, and then only the run can recognise it.

use std::collections::BTreeSet;
use std::ops::{Bound, Range, RangeInclusive};

use bulkhead_model::schema::{Block, Presence};
use bulkhead_model::{Path, Value};
use parking_lot::RwLock;

use super::spellings::{MIN_SECRET_LENGTH, spellings};

/// The lengths of the strings that are kept. Longer texts are documents, which nobody repeats whole.
const KEPT_LENGTHS: RangeInclusive<usize> = MIN_SECRET_LENGTH..=4096;
/// The number of strings that are kept. Any further string is redacted only in the calls that are given it.
const MAX_STRINGS: usize = 100_000;

/// A set of strings to redact, which grows while calls are using it.
#[doc(hidden)]
#[derive(Default)]
pub struct SensitiveStrings(RwLock<BTreeSet<Vec<u8>>>);

impl SensitiveStrings {
    /// Adds the sensitive strings in `value`.
    pub fn add(&self, value: &Value) {
        for text in sensitive_strings_in(value) {
            if text.trim().len() <= *KEPT_LENGTHS.end() {
                self.add_text(text);
            }
        }
    }

    /// Adds a sensitive string, or the start of a long one.
    pub(super) fn add_text(&self, text: &str) {
        let text = text.trim();
        self.add_whole_text(&text[..text.floor_char_boundary(*KEPT_LENGTHS.end())]);
    }

    /// Adds a sensitive string of any length. Returns `false` if the set is full.
    pub(super) fn add_whole_text(&self, text: &str) -> bool {
        let text = text.trim();
        let mut known = self.0.write();
        if text.len() < MIN_SECRET_LENGTH || known.contains(text.as_bytes()) {
            return true;
        }
        let has_room = known.len() < MAX_STRINGS;
        if has_room {
            known.extend(spellings(text).map(String::into_bytes));
        }
        has_room
    }

    /// Returns the offset at which each occurrence of a sensitive string starts in `text`.
    pub(super) fn occurrences_in(&self, text: &str) -> Vec<usize> {
        let mut found = Vec::new();
        self.find(text.as_bytes(), &mut found);
        found.into_iter().map(|range| range.start).collect()
    }

    /// Returns whether `text` contains one of the sensitive strings.
    pub(super) fn occurs_in(&self, text: &str) -> bool {
        !self.occurrences_in(text).is_empty()
    }

    /// Adds to `found` the range of each occurrence of a sensitive string in `text`.
    fn find(&self, text: &[u8], found: &mut Vec<Range<usize>>) {
        self.find_starting_before(text, text.len(), found);
    }

    /// Adds to `found` the range of each occurrence that starts before `end`, however far it goes on.
    pub(super) fn find_starting_before(&self, text: &[u8], end: usize, found: &mut Vec<Range<usize>>) {
        let known = self.0.read();
        if known.is_empty() {
            return;
        }
        let mut start = 0;
        while start < end {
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
        let sensitive_arguments = sensitive_strings_in(&object);
        if sensitive_arguments.is_empty() {
            return object;
        }
        let mut paths = Vec::new();
        for (name, attribute) in block.attributes() {
            let value = object.field(name);
            if attribute.presence != Presence::Computed || value.is_sensitive() {
                continue;
            }
            if self.shares_secret(value.as_str().unwrap_or_default(), &sensitive_arguments) {
                paths.push(Path::attribute(name.clone()));
            }
        }
        object.with_sensitive_paths(&paths)
    }

    /// Returns whether `text` contains a sensitive string that one of the `arguments` also contains, in any spelling.
    fn shares_secret(&self, text: &str, arguments: &[&str]) -> bool {
        let mut found = Vec::new();
        self.find(text.as_bytes(), &mut found);
        for range in found {
            let Some(secret) = text.get(range) else { continue };
            for spelling in spellings(secret) {
                if arguments.iter().any(|argument| argument.contains(&spelling)) {
                    return true;
                }
            }
        }
        false
    }
}

/// Returns the length of the longest of the `known` strings that `text` starts with.
fn longest_prefix(known: &BTreeSet<Vec<u8>>, mut text: &[u8]) -> Option<usize> {
    while text.len() >= MIN_SECRET_LENGTH {
        // A prefix of the text sorts no later than the text itself.
        let nearest = known.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
        let shared_length = common_prefix_length(nearest, text);
        if shared_length == nearest.len() {
            return Some(shared_length);
        }
        // Any string that does match is no longer than what these two share.
        text = &text[..shared_length];
    }
    None
}

/// Returns the number of bytes at the start of `left` and `right` that are equal.
pub(super) fn common_prefix_length(left: &[u8], right: &[u8]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

fn sensitive_strings_in(value: &Value) -> Vec<&str> {
    let mut strings = Vec::new();
    if value.has_sensitive() {
        collect_sensitive_strings(value, false, &mut strings);
    }
    strings
}

fn collect_sensitive_strings<'a>(value: &'a Value, is_inside_mark: bool, strings: &mut Vec<&'a str>) {
    let is_sensitive = is_inside_mark || value.is_sensitive();
    if is_sensitive && let Some(text) = value.as_str() {
        strings.push(text);
    }
    for (_, child) in value.children() {
        collect_sensitive_strings(child, is_sensitive, strings);
    }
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
