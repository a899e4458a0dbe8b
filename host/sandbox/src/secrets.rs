//! Keeps secrets out of the guest, and out of whatever is printed.

use std::cmp::Reverse;
use std::sync::Mutex;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_model::schema::Block;
use bulkhead_model::{Path, Value};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::locked;

/// Shorter secrets would blot out ordinary words and numbers.
const SHORTEST: usize = 4;
/// Bounds the tokens that a long run picks up.
const MOST_LEARNED: usize = 256;

/// A provider's configuration as its guests see it: each secret string is replaced by its pointer.
pub(crate) fn seal(block: &Block, config: &Value) -> Value {
    fn walk(value: &Value, path: &Path, inside_secret: bool) -> Value {
        let is_secret = inside_secret || value.is_sensitive();
        match value.peel() {
            Value::String(_) if is_secret => path.to_pointer().into(),
            bare => bare.map_children(|step, child| walk(child, &path.join(step), is_secret)),
        }
    }
    let bare = config.without_sensitivity();
    walk(
        &block.map_attributes(&bare, &|attribute, value| value.sensitive_if(attribute.secret)),
        &Path::default(),
        false,
    )
}

/// Removes known secrets from text.
#[derive(Default)]
pub(crate) struct Redactor {
    config: Vec<String>,
    learned: Mutex<Vec<String>>,
}

impl Redactor {
    pub(crate) fn new(config: &Value) -> Self {
        let mut found = Vec::new();
        collect(config, false, &mut found);
        Self { config: found, learned: Mutex::default() }
    }

    /// Adds a credential that the host has derived or been given, such as an OAuth token.
    pub(crate) fn learn(&self, secret: &str) {
        let mut learned = locked(&self.learned);
        if !learned.iter().any(|known| known == secret) {
            learned.insert(0, secret.to_owned());
            learned.truncate(MOST_LEARNED);
        }
    }

    /// `text` without the provider's secrets, nor the sensitive parts of `values`.
    pub(crate) fn redact(&self, text: &str, values: &[Value]) -> String {
        let mut secrets = [self.config.clone(), locked(&self.learned).clone()].concat();
        values.iter().for_each(|value| collect(value, false, &mut secrets));
        secrets.retain(|secret| (SHORTEST..=text.len()).contains(&secret.len()));
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "(redacted)"))
    }
}

/// Gathers the sensitive strings of a value, and the credentials in its URLs, as they may be spelt.
fn collect(value: &Value, inside_sensitive: bool, found: &mut Vec<String>) {
    let is_sensitive = inside_sensitive || value.is_sensitive();
    value.children().for_each(|(_, child)| collect(child, is_sensitive, found));
    let Some(text) = value.as_str().map(str::trim) else { return };
    if is_sensitive {
        let in_url: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
        let in_json = serde_json::Value::from(text).to_string();
        // What follows "Bearer " or "user:" may be quoted by itself.
        let last_word = text.rsplit([' ', ':']).next().filter(|word| word.len() >= 2 * SHORTEST);
        // So may the strings in a JSON document, any of which could be what made it sensitive.
        let document = text.starts_with(['{', '[']).then(|| serde_json::from_str(text).ok()).flatten();
        let document = document.and_then(|json| Value::from_untyped_json(&json).ok());
        document.iter().for_each(|document| collect(document, true, found));
        let last_word = last_word.filter(|_| document.is_none());
        found.extend(last_word.into_iter().chain([text, &in_json[1..in_json.len() - 1]]).map(str::to_owned));
        found.extend([in_url.replace('+', "%20"), in_url]);
    }
    if text.starts_with("http")
        && let Ok(url) = Url::parse(text)
    {
        let user = Some(url.username()).filter(|_| url.password().is_none());
        let query = url.query().into_iter().flat_map(|query| query.split('&')).filter_map(|pair| pair.split_once('='));
        let tokens = query.map(|(_, token)| token).filter(|token| token.len() >= 2 * SHORTEST);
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
