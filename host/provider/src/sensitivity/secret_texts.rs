//! Works out which texts would give away the secrets in a value: each of their spellings, and those of their parts that
//! a message may quote by themselves.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_model::Value;
use percent_encoding::percent_decode_str;
use url::Url;

use super::spellings::{MIN_SECRET_LENGTH, spellings};
use super::{OperatorSecrets, SensitiveStrings};

/// The number of spellings that can be searched for. With more than this, the whole text is redacted instead.
pub(super) const MAX_SECRETS: usize = 20_000;
/// The length of the longest token. A derived secret is cut to this, and a longer string is not split into parts.
pub(super) const MAX_TOKEN_LENGTH: usize = 16 << 10;
/// The length of the shortest part of a secret, or of a URL's query, that is redacted by itself.
const MIN_PART_LENGTH: usize = 2 * MIN_SECRET_LENGTH;

/// Gathers the texts to redact.
pub(super) struct Collector<'a> {
    operator_secrets: Option<&'a OperatorSecrets>,
    /// The texts that are redacted even where only their start appears.
    pub(super) spellings: Vec<String>,
    /// The texts that hold one of the operator's secrets. [`OperatorSecrets`] says why these count only as a whole.
    pub(super) whole_texts: SensitiveStrings,
}

impl<'a> Collector<'a> {
    pub(super) fn new(operator_secrets: Option<&'a OperatorSecrets>) -> Self {
        Self { operator_secrets, spellings: Vec::new(), whole_texts: SensitiveStrings::default() }
    }

    /// Adds every spelling of the sensitive strings in `value`, and of the credentials in its URLs.
    pub(super) fn add_value(&mut self, value: &Value, is_inside_mark: bool) {
        if self.spellings.len() > MAX_SECRETS {
            return;
        }
        let is_sensitive = is_inside_mark || value.is_sensitive();
        for (_, child) in value.children() {
            self.add_value(child, is_sensitive);
        }
        let Some(text) = value.as_str().map(str::trim) else { return };
        let url = if text.starts_with("http") { Url::parse(text).ok() } else { None };

        if self.holds_operator_secret(text) {
            return self.add_text_with_operator_secret(text, url.as_ref());
        }
        if is_sensitive {
            self.add_sensitive_text(text);
        }
        if let Some(url) = url {
            self.add_url_credentials(&url);
        }
    }

    fn holds_operator_secret(&self, text: &str) -> bool {
        self.operator_secrets.is_some_and(|secrets| secrets.are_held_by(text))
    }

    /// Adds `text` but none of its parts, since a part could end in the middle of the operator's secret.
    fn add_text_with_operator_secret(&mut self, text: &str, url: Option<&Url>) {
        self.whole_texts.add_whole_text(text);
        if let Some(login) = url.and_then(login_in)
            && self.holds_operator_secret(&login)
        {
            self.whole_texts.add_whole_text(&BASE64_STANDARD.encode(login));
        }
    }

    fn add_sensitive_text(&mut self, text: &str) {
        self.spellings.extend(spellings(text));
        // Any of the strings in a JSON document could be what made the document sensitive.
        if let Some(document) = parse_json_document(text) {
            return self.add_value(&document, true);
        }
        // The last word is what follows "Bearer " or "user:".
        if let Some(last_word) = text.rsplit([' ', ':']).next()
            && last_word.len() >= MIN_PART_LENGTH
        {
            self.spellings.push(last_word.to_owned());
        }
        let may_be_path_or_url = text.len() <= MAX_TOKEN_LENGTH && !text.contains(char::is_whitespace);
        if may_be_path_or_url {
            let parts = text.split(['/', ':', '@', '?', '&', '=']);
            self.spellings.extend(parts.filter(|part| part.len() >= MIN_PART_LENGTH).map(str::to_owned));
        }
    }

    /// Adds the password of a URL, or else its user name, and each long value in its query.
    fn add_url_credentials(&mut self, url: &Url) {
        let mut add = |secret: &str| self.spellings.extend([secret.to_owned(), percent_decode(secret)]);
        add(url.password().unwrap_or(url.username()));
        for pair in url.query().unwrap_or_default().split('&') {
            if let Some((_, value)) = pair.split_once('=')
                && value.len() >= MIN_PART_LENGTH
            {
                add(value);
            }
        }
        self.spellings.extend(login_in(url).map(|login| BASE64_STANDARD.encode(login)));
    }
}

/// Returns the `USER:PASSWORD` of a URL. That is sent in a basic `Authorization` header, which a server may quote.
fn login_in(url: &Url) -> Option<String> {
    if url.password().is_none() && url.username().is_empty() {
        return None;
    }
    Some(percent_decode(&format!("{}:{}", url.username(), url.password().unwrap_or_default())))
}

fn percent_decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn parse_json_document(text: &str) -> Option<Value> {
    if !text.starts_with(['{', '[']) {
        return None;
    }
    let json = serde_json::from_str(text).ok()?;
    Value::from_untyped_json(&json).ok()
}
