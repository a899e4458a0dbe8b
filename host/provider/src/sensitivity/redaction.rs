//! Keeps secrets out of whatever is printed.
//!
//! Guests choose the text and can choose secrets too, and none of this can be interrupted. So each
//! text is searched once, for a bounded number of short patterns.

use std::collections::VecDeque;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_model::Value;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use url::Url;

use super::run_strings::{MIN_SECRET_LENGTH, SensitiveStrings, spellings};

/// A secret is found by this many of its first bytes, and hidden for as long as it goes on matching.
const SEARCHED: usize = 64;
/// With more spellings than this to look for, the whole text is hidden instead.
const MAX_SECRETS: usize = 20_000;
/// Bounds on the tokens that a long run picks up.
const MAX_LEARNED: usize = 256;
const LONGEST_LEARNED: usize = 16 << 10;

/// Texts to hide.
#[derive(Default)]
pub struct Secrets {
    spellings: Vec<String>,
    /// None if there is nothing to look for, or too much.
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// The sensitive parts of `values`, and the credentials in their URLs.
    pub fn of(values: &[Value]) -> Self {
        let mut found = Vec::new();
        values.iter().for_each(|value| collect(value, false, &mut found));
        Self::new(found)
    }

    fn new(mut spellings: Vec<String>) -> Self {
        let is_searchable = spellings.len() <= MAX_SECRETS;
        spellings.retain(|spelling| spelling.len() >= MIN_SECRET_LENGTH || !is_searchable);
        spellings.sort_unstable();
        spellings.dedup();
        let starts = spellings.iter().map(|spelling| &spelling.as_bytes()[..spelling.len().min(SEARCHED)]);
        let mut builder = AhoCorasick::builder();
        // The kind that is quickest to build: most are used once.
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).match_kind(MatchKind::LeftmostLongest);
        let finder = (is_searchable && !spellings.is_empty()).then(|| builder.build(starts).ok()).flatten();
        Self { spellings, finder }
    }

    /// Where the secrets are in `text`.
    fn find(&self, text: &[u8], found: &mut Vec<Range<usize>>) {
        let Some(finder) = &self.finder else {
            return found.extend((!self.spellings.is_empty()).then_some(0..text.len()));
        };
        let mut from = 0;
        while let Some(hit) = finder.find(&text[from..]) {
            let (start, rest) = (from + hit.start(), &text[from + hit.start()..]);
            // In sorted order, the spelling that shares most with the text is next to where it would go.
            let place = self.spellings.partition_point(|spelling| spelling.as_bytes() < rest);
            let shared = |spelling: &String| spelling.bytes().zip(rest).take_while(|(a, b)| a == *b).count();
            let longest = self.spellings.iter().skip(place.saturating_sub(1)).take(2).map(shared).max();
            from = start + hit.len().max(longest.unwrap_or(0));
            found.push(start..from);
        }
    }
}

/// The secrets of one provider configuration.
#[derive(Default)]
pub struct Redactor {
    config: Secrets,
    learned: Mutex<(VecDeque<String>, Secrets)>,
}

impl Redactor {
    /// Gathers the secrets in the value of a `provider` block.
    pub fn new(config: &Value) -> Self {
        Self { config: Secrets::of(std::slice::from_ref(config)), learned: Mutex::default() }
    }

    /// Adds a credential that the host has derived or been given, such as an OAuth token.
    pub fn learn(&self, secret: &str) {
        let secret = &secret[..secret.floor_char_boundary(LONGEST_LEARNED)];
        let (newest_first, secrets) = &mut *self.learned.lock();
        if !newest_first.iter().any(|known| known == secret) {
            newest_first.push_front(secret.to_owned());
            newest_first.truncate(MAX_LEARNED);
            *secrets = Secrets::new(newest_first.iter().cloned().collect());
        }
    }

    /// The first `most` bytes of `text`, without the provider's secrets nor those of the call's `inputs` and its `run`.
    pub fn redact(&self, text: &str, most: usize, inputs: &Secrets, run: Option<&SensitiveStrings>) -> String {
        let end = text.floor_char_boundary(most);
        // A secret that the cut would split has to be found all the same.
        let searched = &text.as_bytes()[..text.len().min(end + SEARCHED)];
        let mut found = Vec::new();
        [&self.config, &self.learned.lock().1, inputs].iter().for_each(|secrets| secrets.find(searched, &mut found));
        if let Some(run) = run {
            run.find(searched, &mut found);
        }
        found.sort_unstable_by_key(|range| range.start);

        let (mut redacted, mut done) = (String::new(), 0);
        for range in found.into_iter().filter(|range| range.start < end) {
            if range.start >= done {
                redacted.extend([&text[done..range.start], "(redacted)"]);
            }
            done = done.max(text.ceil_char_boundary(range.end));
        }
        redacted.extend([&text[done.min(end)..end], if end < text.len() { "…" } else { "" }]);
        redacted
    }
}

/// Gathers the sensitive strings of a value, and the credentials in its URLs, as they may be spelt.
fn collect(value: &Value, inside_sensitive: bool, found: &mut Vec<String>) {
    if found.len() > MAX_SECRETS {
        return;
    }
    let is_sensitive = inside_sensitive || value.is_sensitive();
    value.children().for_each(|(_, child)| collect(child, is_sensitive, found));
    let Some(text) = value.as_str().map(str::trim) else { return };
    if is_sensitive {
        // What follows "Bearer " or "user:" may be quoted by itself.
        let last_word = text.rsplit([' ', ':']).next().filter(|word| word.len() >= 2 * MIN_SECRET_LENGTH);
        // So may the strings in a JSON document, any of which could be what made it sensitive.
        let document = text.starts_with(['{', '[']).then(|| serde_json::from_str(text).ok()).flatten();
        let document = document.and_then(|json| Value::from_untyped_json(&json).ok());
        document.iter().for_each(|document| collect(document, true, found));
        let last_word = last_word.filter(|_| document.is_none());
        found.extend(last_word.map(str::to_owned));
        found.extend(spellings(text));
        // One part of a path or a URL may be quoted by itself too.
        if document.is_none() && text.len() <= LONGEST_LEARNED && !text.contains(char::is_whitespace) {
            let parts = text.split(['/', ':', '@', '?', '&', '=']);
            found.extend(parts.filter(|part| part.len() >= 2 * MIN_SECRET_LENGTH).map(str::to_owned));
        }
    }
    if text.starts_with("http")
        && let Ok(url) = Url::parse(text)
    {
        let user = Some(url.username()).filter(|_| url.password().is_none());
        let query = url.query().into_iter().flat_map(|query| query.split('&')).filter_map(|pair| pair.split_once('='));
        let tokens = query.map(|(_, token)| token).filter(|token| token.len() >= 2 * MIN_SECRET_LENGTH);
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let written = url.password().into_iter().chain(user).chain(tokens);
        found.extend(written.flat_map(|secret| [secret.to_owned(), decode(secret)]));
        // The user and password travel as a basic header, which a server may quote.
        if url.password().is_some() || !url.username().is_empty() {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            found.push(BASE64_STANDARD.encode(decode(&pair)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(secrets: &[&str], text: &str, most: usize) -> String {
        let secrets = Value::tuple(secrets.iter().map(|secret| Value::from(*secret))).into_sensitive();
        Redactor::new(&secrets).redact(text, most, &Secrets::default(), None)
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
        let secrets: Vec<String> = (0..MAX_SECRETS).map(|n| format!("secret{n}")).collect();
        let secrets: Vec<&str> = secrets.iter().map(String::as_str).collect();
        assert_eq!(redact(&secrets, "secret19999 and more", 100), "(redacted)");
    }
}
