//! Keeps secrets out of whatever is printed.
//!
//! A guest chooses the text and can choose secrets too, and redaction cannot be interrupted. So each text is
//! searched once, for a bounded number of short patterns.

use std::collections::VecDeque;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_model::Value;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use url::Url;

use super::run_strings::{SensitiveStrings, common_prefix_length};
use super::spellings::{MIN_SECRET_LENGTH, spellings};

/// The number of bytes at the start of a secret that are searched for. A match is then redacted for as long as the
/// text goes on matching the secret.
const SEARCHED_PREFIX_LENGTH: usize = 64;
/// The number of spellings that can be searched for. With more than this, the whole text is redacted instead.
const MAX_SECRETS: usize = 20_000;
/// The number of credentials, such as OAuth tokens, that are remembered out of those that a long run picks up.
const MAX_DERIVED_SECRETS: usize = 256;
/// The length of the longest token. A derived secret is cut to this, and a longer string is not split into parts.
const MAX_TOKEN_LENGTH: usize = 16 << 10;
/// The length of the shortest part of a secret, or of a URL's query, that is redacted by itself.
const MIN_PART_LENGTH: usize = 2 * MIN_SECRET_LENGTH;

/// A set of texts to redact, ready to be searched for.
#[derive(Default)]
pub struct Secrets {
    /// Every spelling of every secret, sorted.
    spellings: Vec<String>,
    /// The searcher for the spellings, or `None` if there are none or too many.
    searcher: Option<AhoCorasick>,
}

impl Secrets {
    /// Collects the sensitive parts of `values`, and the credentials in their URLs.
    pub fn from_values(values: &[Value]) -> Self {
        let mut secrets = Vec::new();
        for value in values {
            collect_secrets(value, false, &mut secrets);
        }
        Self::new(secrets)
    }

    fn new(mut spellings: Vec<String>) -> Self {
        let is_searchable = spellings.len() <= MAX_SECRETS;
        if is_searchable {
            spellings.retain(|spelling| spelling.len() >= MIN_SECRET_LENGTH);
        }
        spellings.sort_unstable();
        spellings.dedup();
        let searcher = if is_searchable && !spellings.is_empty() { build_searcher(&spellings) } else { None };
        Self { spellings, searcher }
    }

    /// Adds to `found` the range of each secret in `text`.
    fn find(&self, text: &[u8], found: &mut Vec<Range<usize>>) {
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
            let end = start + hit.len().max(self.longest_match(&text[start..]));
            found.push(start..end);
            position = end;
        }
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
}

/// The latest credentials that the host has computed or fetched for a provider configuration.
#[derive(Default)]
struct DerivedSecrets {
    newest_first: VecDeque<String>,
    searchable: Secrets,
}

impl Redactor {
    /// Collects the secrets in the value of a `provider` block.
    pub fn new(config: &Value) -> Self {
        Self { configured: Secrets::from_values(std::slice::from_ref(config)), derived: Mutex::default() }
    }

    /// Adds a credential that the host has computed or fetched, such as an OAuth token.
    pub fn add_secret(&self, secret: &str) {
        let secret = &secret[..secret.floor_char_boundary(MAX_TOKEN_LENGTH)];
        let mut derived = self.derived.lock();
        if derived.newest_first.iter().any(|known| known == secret) {
            return;
        }
        derived.newest_first.push_front(secret.to_owned());
        derived.newest_first.truncate(MAX_DERIVED_SECRETS);
        derived.searchable = Secrets::new(derived.newest_first.iter().cloned().collect());
    }

    /// Returns the first `max_bytes` of `text`, with each secret replaced by `(redacted)`.
    ///
    /// The secrets are those of this provider configuration, of the call's `inputs`, and of the whole `run`.
    pub fn redact(&self, text: &str, max_bytes: usize, inputs: &Secrets, run: Option<&SensitiveStrings>) -> String {
        let end = text.floor_char_boundary(max_bytes);
        // The search goes past the end, so that it also finds a secret that truncation would split.
        let searched = &text.as_bytes()[..text.len().min(end + SEARCHED_PREFIX_LENGTH)];
        let mut found = Vec::new();
        self.configured.find(searched, &mut found);
        self.derived.lock().searchable.find(searched, &mut found);
        inputs.find(searched, &mut found);
        if let Some(run) = run {
            run.find(searched, &mut found);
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

/// Collects every spelling of the sensitive strings in `value`, and of the credentials in its URLs.
fn collect_secrets(value: &Value, is_inside_mark: bool, secrets: &mut Vec<String>) {
    if secrets.len() > MAX_SECRETS {
        return;
    }
    let is_sensitive = is_inside_mark || value.is_sensitive();
    for (_, child) in value.children() {
        collect_secrets(child, is_sensitive, secrets);
    }
    let Some(text) = value.as_str().map(str::trim) else { return };
    if is_sensitive {
        collect_sensitive_text(text, secrets);
    }
    if text.starts_with("http")
        && let Ok(url) = Url::parse(text)
    {
        collect_url_credentials(&url, secrets);
    }
}

/// Collects the spellings of a sensitive `text`, and those parts of it that a message may quote by themselves.
fn collect_sensitive_text(text: &str, secrets: &mut Vec<String>) {
    // Any of the strings in a JSON document could be what made the document sensitive.
    if let Some(document) = parse_json_document(text) {
        collect_secrets(&document, true, secrets);
        secrets.extend(spellings(text));
        return;
    }
    // The last word is what follows "Bearer " or "user:".
    if let Some(last_word) = text.rsplit([' ', ':']).next()
        && last_word.len() >= MIN_PART_LENGTH
    {
        secrets.push(last_word.to_owned());
    }
    secrets.extend(spellings(text));
    let may_be_path_or_url = text.len() <= MAX_TOKEN_LENGTH && !text.contains(char::is_whitespace);
    if may_be_path_or_url {
        let parts = text.split(['/', ':', '@', '?', '&', '=']);
        secrets.extend(parts.filter(|part| part.len() >= MIN_PART_LENGTH).map(str::to_owned));
    }
}

fn parse_json_document(text: &str) -> Option<Value> {
    if !text.starts_with(['{', '[']) {
        return None;
    }
    let json = serde_json::from_str(text).ok()?;
    Value::from_untyped_json(&json).ok()
}

/// Collects the password of a URL, or else its user name, and each long value in its query.
fn collect_url_credentials(url: &Url, secrets: &mut Vec<String>) {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut add = |secret: &str| secrets.extend([secret.to_owned(), decode(secret)]);
    add(url.password().unwrap_or(url.username()));
    for pair in url.query().unwrap_or_default().split('&') {
        if let Some((_, value)) = pair.split_once('=')
            && value.len() >= MIN_PART_LENGTH
        {
            add(value);
        }
    }
    // The user and password are sent as a basic `Authorization` header, which a server may quote.
    if url.password().is_some() || !url.username().is_empty() {
        let user_and_password = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        secrets.push(BASE64_STANDARD.encode(decode(&user_and_password)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(secrets: &[&str], text: &str, max_bytes: usize) -> String {
        let secrets = Value::tuple(secrets.iter().map(|secret| Value::from(*secret))).into_sensitive();
        Redactor::new(&secrets).redact(text, max_bytes, &Secrets::default(), None)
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
}
