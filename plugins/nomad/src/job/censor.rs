//! Makes Nomad's complaint about a sensitive jobspec fit to show.
//!
//! The host hides a sensitive value only where it appears whole, but Nomad quotes pieces of a jobspec
//! and what the jobspec has computed from its variables.

use std::collections::BTreeSet;

const HIDDEN: &str = "…";
/// How the parser starts a line and column.
const PLACE: &str = "input.hcl:";

/// `complaint` without what it has in quotes, and without any word of the `secrets`.
pub(super) fn censor<'a>(complaint: &str, secrets: impl Iterator<Item = &'a str>) -> String {
    let secret: BTreeSet<_> = secrets.flat_map(words).map(str::to_lowercase).collect();
    let is_safe =
        |token: &str| token.starts_with(PLACE) || !words(token).any(|word| secret.contains(&word.to_lowercase()));
    let shown = |token: &str| {
        let text = token.trim_end();
        if is_safe(text) { token.to_owned() } else { format!("{HIDDEN}{}", &token[text.len()..]) }
    };
    without_quotations(complaint).split_inclusive(char::is_whitespace).map(shown).collect()
}

/// The lines of a jobspec, each without its leading keyword, which Nomad's messages need.
pub(super) fn values(jobspec: &str) -> impl Iterator<Item = &str> {
    jobspec.lines().map(|line| line.split_once(['=', '"', '{']).map_or(line, |(_, value)| value))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn without_quotations(text: &str) -> String {
    let (mut kept, mut chars) = (String::new(), text.chars());
    while let Some(mark) = chars.next() {
        kept.push(mark);
        if matches!(mark, '"' | '`') {
            while let Some(quoted) = chars.next().filter(|quoted| *quoted != mark) {
                if quoted == '\\' {
                    chars.next();
                }
            }
            kept.extend(HIDDEN.chars().chain([mark]));
        }
    }
    kept
}
