//! Small pieces of text: quoting that is safe on a terminal, counts, lists and durations.

use std::fmt::Display;
use std::time::Duration;

use bulkhead_model::printable;

/// Returns `text` as a string literal of the configuration language.
pub fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', r#"\""#).replace('\t', r"\t");
    let without_interpolation = escaped.replace("${", "$${").replace("%{", "%%{");
    format!("\"{}\"", one_line(without_interpolation))
}

/// Returns the name of an attribute or key, in quotes only if it needs them.
pub fn name(text: &str) -> String {
    let is_identifier = text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    if is_identifier { text.to_owned() } else { quoted(text) }
}

/// Returns `text` with escapes in place of line breaks and of any character that could control a terminal.
///
/// Unlike with [`printable`], two texts that differ only in such characters still look different.
pub fn one_line(text: impl Display) -> String {
    let text = text.to_string();
    if needs_no_escapes(&text) {
        return text;
    }
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '\n' => escaped += r"\n",
            '\r' => escaped += r"\r",
            _ if needs_no_escapes(character.encode_utf8(&mut [0; 4])) => escaped.push(character),
            _ => escaped += &format!("\\u{:04x}", u32::from(character)),
        }
    }
    escaped
}

fn needs_no_escapes(text: &str) -> bool {
    !text.contains('\n') && printable(text) == text
}

/// Writes a count with its noun, such as `1 file` or `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Lists the first few items, such as `a`, `a and b`, or `a, b, c and 7 more`.
pub fn first_few(items: impl ExactSizeIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 3;
    let total = items.len();
    // "And 1 more" would be no shorter than the item.
    let shown = if total > SHOWN + 1 { SHOWN } else { total };
    let mut parts: Vec<String> = items.take(shown).map(one_line).collect();
    if total > shown {
        parts.push(format!("{} more", total - shown));
    }
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}

/// Writes a duration for people, such as `4ms`, `2.5s`, `42s` or `3m05s`.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{}ms", time.as_millis()),
        seconds @ 1..10 => format!("{seconds}.{}s", time.subsec_millis() / 100),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_escapes_all_that_could_mislead() {
        assert_eq!(quoted("a\"\\\n\r\t${b} é\u{1b}[2J\u{202e}"), r#""a\"\\\n\r\t$${b} é\u001b[2J\u202e""#);
        assert_eq!([name("a-b_1"), name("1a"), name("")], ["a-b_1", "\"1a\"", "\"\""]);
    }

    #[test]
    fn long_lists_are_cut_short() {
        let lists = [1, 2, 4, 5].map(|count| first_few(0..count));
        assert_eq!(lists, ["0", "0 and 1", "0, 1, 2 and 3", "0, 1, 2 and 2 more"]);
    }
}
