//! Keeps secrets out of whatever is printed.
//!
//! A guest chooses the text and can choose secrets too, and redaction cannot be interrupted. So each text is
//! searched once, for a bounded number of short patterns.

use std::collections::VecDeque;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use bulkhead_model::Value;
use parking_lot::Mutex;

use super::OperatorSecrets;
use super::run_strings::{SensitiveStrings, common_prefix_length};
use super::secret_texts::{Collector, MAX_SECRETS, MAX_TOKEN_LENGTH};
use super::spellings::MIN_SECRET_LENGTH;

/// The number of bytes at the start of a secret that are searched for. A match is then redacted for as long as the
/// text goes on matching the secret.
const SEARCHED_PREFIX_LENGTH: usize = 64;
/// The number of credentials, such as OAuth tokens, that are remembered out of those that a long run picks up.
const MAX_DERIVED_SECRETS: usize = 256;

/// A set of texts to redact, ready to be searched for.
#[derive(Default)]
pub struct Secrets {
    /// Every spelling of every secret, sorted.
    spellings: Vec<String>,
    /// The searcher for the spellings, or `None` if there are none or too many.
    searcher: Option<AhoCorasick>,
    /// Whether a match is redacted for the secret's full length, so that nobody learns how far a guess went on to
    /// match.
    redacts_full_length: bool,
    /// The texts that count only where they appear whole, because an untrusted configuration chose a part of them.
    whole_texts: SensitiveStrings,
}

impl Secrets {
    /// Collects the sensitive parts of `values`, and the credentials in their URLs.
    pub fn from_values(values: &[Value], operator_secrets: Option<&OperatorSecrets>) -> Self {
        let mut collector = Collector::new(operator_secrets);
        for value in values {
            collector.add_value(value, false);
        }
        Self { whole_texts: collector.whole_texts, ..Self::new(collector.spellings) }
    }

    /// Collects the operator's secrets themselves.
    pub(super) fn from_bare_texts<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let values: Vec<Value> = texts.map(|text| Value::from(text).into_sensitive()).collect();
        Self { redacts_full_length: true, ..Self::from_values(&values, None) }
    }

    fn new(mut spellings: Vec<String>) -> Self {
        let is_searchable = spellings.len() <= MAX_SECRETS;
        if is_searchable {
            spellings.retain(|spelling| spelling.len() >= MIN_SECRET_LENGTH);
        }
        spellings.sort_unstable();
        spellings.dedup();
        let searcher = if is_searchable && !spellings.is_empty() { build_searcher(&spellings) } else { None };
        Self { spellings, searcher, ..Self::default() }
    }

    /// Adds to `found` the range of each secret that starts before `end` in `text`.
    pub(super) fn find_starting_before(&self, text: &[u8], end: usize, found: &mut Vec<Range<usize>>) {
        self.whole_texts.find_starting_before(text, end, found);
        // The search goes past the end, so that it also finds a secret that truncation would split.
        let text = &text[..text.len().min(end + SEARCHED_PREFIX_LENGTH)];
        let Some(searcher) = &self.searcher else {
            // If there are secrets that cannot be searched for, any part of the text could be one.
            if !self.spellings.is_empty() {
                found.push(0..text.len());
            }
            return;
        };
        let mut position = 0;
        while let Some(hit) = searcher.find(&text[position..]) {
            let start = position + hit.start();
            let length = if self.redacts_full_length && hit.len() == SEARCHED_PREFIX_LENGTH {
                self.longest_starting_with(&text[start..start + hit.len()])
            } else {
                hit.len().max(self.longest_match(&text[start..]))
            };
            position = text.len().min(start + length);
            found.push(start..position);
        }
    }

    /// Returns the length of the longest spelling that starts with `prefix`.
    fn longest_starting_with(&self, prefix: &[u8]) -> usize {
        let matching = self.spellings.iter().filter(|spelling| spelling.as_bytes().starts_with(prefix));
        matching.map(String::len).max().unwrap_or(prefix.len())
    }

    /// Returns the greatest number of bytes that the start of `text` shares with the start of any spelling.
    fn longest_match(&self, text: &[u8]) -> usize {
        // In sorted order, the spelling that shares most with the text is next to where the text would go.
        let index = self.spellings.partition_point(|spelling| spelling.as_bytes() < text);
        let neighbours = self.spellings.iter().skip(index.saturating_sub(1)).take(2);
        neighbours.map(|spelling| common_prefix_length(spelling.as_bytes(), text)).max().unwrap_or(0)
    }
}

fn build_searcher(spellings: &[String]) -> Option<AhoCorasick> {
    let prefixes = spellings.iter().map(|spelling| &spelling.as_bytes()[..spelling.len().min(SEARCHED_PREFIX_LENGTH)]);
    // This kind is the quickest to build, and most searchers are used only once.
    let kind = AhoCorasickKind::NoncontiguousNFA;
    AhoCorasick::builder().kind(Some(kind)).match_kind(MatchKind::LeftmostLongest).build(prefixes).ok()
}

/// Removes the secrets of one provider configuration from text.
#[derive(Default)]
pub struct Redactor {
    /// The secrets in the `provider` block.
    configured: Secrets,
    derived: Mutex<DerivedSecrets>,
    /// Whether the `provider` block may have one of the operator's secrets, with text of its own around it.
    has_operator_secrets: bool,
}

/// The latest credentials that the host has computed or fetched for a provider configuration.
#[derive(Default)]
struct DerivedSecrets {
    newest_first: VecDeque<String>,
    searchable: Secrets,
}

impl Redactor {
    /// Collects the secrets in the value of a `provider` block.
    pub fn new(config: &Value, operator_secrets: Option<&OperatorSecrets>) -> Self {
        let configured = Secrets::from_values(std::slice::from_ref(config), operator_secrets);
        Self { configured, derived: Mutex::default(), has_operator_secrets: operator_secrets.is_some() }
    }

    /// Adds a credential that the host has computed or fetched, such as an OAuth token.
    pub fn add_secret(&self, secret: &str) {
        // The host may have computed the credential from such a text, as it does a basic `Authorization` header.
        let max_length = if self.has_operator_secrets { secret.len() } else { MAX_TOKEN_LENGTH };
        let secret = &secret[..secret.floor_char_boundary(max_length)];
        let mut derived = self.derived.lock();
        if derived.newest_first.iter().any(|known| known == secret) {
            return;
        }
        derived.newest_first.push_front(secret.to_owned());
        derived.newest_first.truncate(MAX_DERIVED_SECRETS);
        derived.searchable = if self.has_operator_secrets {
            let whole_texts = SensitiveStrings::default();
            for secret in &derived.newest_first {
                whole_texts.add_whole_text(secret);
            }
            Secrets { whole_texts, ..Secrets::default() }
        } else {
            Secrets::new(derived.newest_first.iter().cloned().collect())
        };
    }

    /// Returns the first `max_bytes` of `text`, with each secret replaced by `(redacted)`.
    ///
    /// The secrets are those of this provider configuration, of the call's `inputs`, of the whole run, and of the
    /// operator.
    pub fn redact(
        &self,
        text: &str,
        max_bytes: usize,
        inputs: &Secrets,
        run_strings: Option<&SensitiveStrings>,
        operator_secrets: Option<&OperatorSecrets>,
    ) -> String {
        let end = text.floor_char_boundary(max_bytes);
        let bytes = text.as_bytes();
        let mut found = Vec::new();
        self.configured.find_starting_before(bytes, end, &mut found);
        self.derived.lock().searchable.find_starting_before(bytes, end, &mut found);
        inputs.find_starting_before(bytes, end, &mut found);
        if let Some(run_strings) = run_strings {
            run_strings.find_starting_before(bytes, end, &mut found);
        }
        if let Some(operator_secrets) = operator_secrets {
            operator_secrets.find_starting_before(bytes, end, &mut found);
        }
        found.sort_unstable_by_key(|range| range.start);

        let mut redacted = String::new();
        // The text before this position has been copied or redacted.
        let mut position = 0;
        for range in found.into_iter().filter(|range| range.start < end) {
            if range.start >= position {
                redacted.push_str(&text[position..range.start]);
                redacted.push_str("(redacted)");
            }
            position = position.max(text.ceil_char_boundary(range.end));
        }
        redacted.push_str(&text[position.min(end)..end]);
        if end < text.len() {
            redacted.push('…');
        }
        redacted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(secrets: &[&str], text: &str, max_bytes: usize) -> String {
        let secrets = Value::tuple(secrets.iter().map(|secret| Value::from(*secret))).into_sensitive();
        Redactor::new(&secrets, None).redact(text, max_bytes, &Secrets::default(), None, None)
    }

    #[test]
    fn the_marker_is_not_itself_redacted() {
        assert_eq!(redact(&["reda", "cted"].repeat(50), "a reda b", 100), "a (redacted) b");
    }

    #[test]
    fn a_secret_is_hidden_to_its_end_even_across_the_cut() {
        let [one, two] = ["one", "two"].map(|end| format!("{}{end}", "é".repeat(100)));
        assert_eq!(redact(&[&one, &two], &format!("<{two}|{one}>"), 1000), "<(redacted)|(redacted)>");
        assert_eq!(redact(&[&one], &format!("<{one}>"), 9), "<(redacted)…");
    }

    #[test]
    fn with_too_many_secrets_nothing_is_shown() {
        let secrets: Vec<String> = (0..MAX_SECRETS).map(|index| format!("secret{index}")).collect();
        let secrets: Vec<&str> = secrets.iter().map(String::as_str).collect();
        assert_eq!(redact(&secrets, "secret19999 and more", 100), "(redacted)");
    }

    #[test]
    fn what_is_redacted_never_shows_how_much_of_a_guess_is_right() {
        let secret = format!("{}hunter2", "known-".repeat(20));
        let operator_secrets = OperatorSecrets::default();
        operator_secrets.add_variable("key", &Value::from(secret.as_str()));

        let padding = "0".repeat(70);
        let padded = Value::from(format!("{padding}{secret}")).into_sensitive();
        let redactor = Redactor::new(&padded, Some(&operator_secrets));
        redactor.add_secret(&format!("1{padding}{secret}"));
        let inputs = Secrets::from_values(&[padded], Some(&operator_secrets));
        let redact = |text: String| redactor.redact(&text, 1000, &inputs, None, Some(&operator_secrets));

        assert_eq!(redact(format!("1{padding}kn~")), format!("1{padding}kn~"));
        assert_eq!(redact(format!("<{secret}>")), "<(redacted)>");
        assert_eq!(redact(format!("<{}>", secret.replace("ter2", "gry!"))), "<(redacted)>");
    }
}
