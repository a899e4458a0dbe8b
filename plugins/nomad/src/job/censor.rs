//! Redacts Nomad's error message about a sensitive jobspec, so that it can be shown.
//!
//! Bulkhead hides a sensitive value only where it appears whole, but Nomad quotes pieces of a jobspec
//! and what the jobspec has computed from its variables.

use std::collections::BTreeSet;

const ELLIPSIS: &str = "…";
/// The prefix with which Nomad's parser gives a line and column.
const POSITION_PREFIX: &str = "input.hcl:";

/// Returns `message` without its quoted text, and without any word of the `secrets`.
pub(super) fn censor<'a>(message: &str, secrets: impl Iterator<Item = &'a str>) -> String {
    let secret_words: BTreeSet<_> = secrets.flat_map(words).map(str::to_lowercase).collect();
    let mut redacted = String::new();
    for token in without_quotations(message).split_inclusive(char::is_whitespace) {
        let text = token.trim_end();
        let is_safe =
            text.starts_with(POSITION_PREFIX) || !words(text).any(|word| secret_words.contains(&word.to_lowercase()));
        if is_safe {
            redacted.push_str(token);
        } else {
            let trailing_whitespace = &token[text.len()..];
            redacted.push_str(ELLIPSIS);
            redacted.push_str(trailing_whitespace);
        }
    }
    redacted
}

/// Returns the lines of a jobspec, each without its leading keyword. Nomad's messages need the keywords to make sense.
pub(super) fn values(jobspec: &str) -> impl Iterator<Item = &str> {
    jobspec.lines().map(|line| line.split_once(['=', '"', '{']).map_or(line, |(_, value)| value))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Replaces the text between each pair of double quotes or backticks with an ellipsis.
fn without_quotations(text: &str) -> String {
    let mut kept = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        kept.push(character);
        if matches!(character, '"' | '`') {
            let quote = character;
            while let Some(quoted) = characters.next()
                && quoted != quote
            {
                if quoted == '\\' {
                    characters.next();
                }
            }
            kept.push_str(ELLIPSIS);
            kept.push(quote);
        }
    }
    kept
}
