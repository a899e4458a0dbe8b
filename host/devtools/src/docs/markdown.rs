//! Markdown around text that a provider wrote, which can neither break a table nor bring HTML.
//!
//! No `<` of the provider's is written, even in a code span: a link, a table or a stray backtick nearby can undo one.

use std::fmt::Display;

use bulkhead_model::printable;
use bulkhead_views::render::text::one_line;

/// A description. Its Markdown stays, but for HTML, which becomes text.
pub(super) fn prose(text: &str) -> String {
    let text = printable(text.trim());
    // A code span shows `&lt;` as it is, so it is written anew where its ends are plain.
    let is_paired = text.lines().all(|line| line.matches('`').count() % 2 == 0);
    if !is_paired || text.contains("``") || text.contains("\\`") {
        return text.replace('<', "&lt;");
    }
    let parts = text.split('`').zip([false, true].into_iter().cycle());
    parts.map(|(part, is_code)| if is_code { code(part) } else { part.replace('<', "&lt;") }).collect()
}

/// A code span that shows `text` exactly.
pub(super) fn code(text: impl Display) -> String {
    let text = one_line(text);
    if text.contains('<') {
        let escaped = text.chars().map(|c| match c {
            '<' => "&lt;".to_owned(),
            '\\' | '`' | '*' | '_' | '[' | ']' | '&' | '|' | '~' | '$' => format!("&#{};", u32::from(c)),
            _ => c.to_string(),
        });
        return format!("<code>{}</code>", String::from_iter(escaped));
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let (fence, margin) = ("`".repeat(longest_run + 1), if longest_run > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{margin}{text}{margin}{fence}")
}

/// A [`list`] of code spans.
pub(super) fn codes(items: impl IntoIterator<Item = impl Display>, conjunction: &str) -> String {
    list(items.into_iter().map(code).collect(), conjunction)
}

/// `a, b and c`.
pub(super) fn list(items: Vec<String>, conjunction: &str) -> String {
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// A table of the columns that have anything in them, or nothing if there are no rows.
pub(super) fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return String::new();
    }
    let columns: Vec<_> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let line = |row: &[String; N]| {
        let cells = columns.iter().map(|&column| row[column].replace('|', r"\|").replace('\n', " "));
        format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
    };
    let top = [line(&head.map(str::to_owned)), "|---".repeat(columns.len()) + "|"];
    top.into_iter().chain(rows.iter().map(line)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_providers_text_stays_text() {
        assert_eq!(prose("<b> and `<id>`"), "&lt;b> and <code>&lt;id></code>");
        assert_eq!(prose("`<b>``"), "`&lt;b>``");
        assert_eq!([code("a`b"), code("a\nb")], ["`` a`b ``", r"`a\nb`"]);
        let rows = [["a|b\nc".to_owned(), String::new()]].into_iter();
        assert_eq!(table(["Head", "Unused"], rows), "| Head |\n|---|\n| a\\|b c |");
    }

    #[test]
    fn a_code_span_that_is_undone_brings_no_html() {
        let after_a_stray_backtick = format!("{} {}", prose("`"), code("<img>"));
        for page in [prose("[link](`) <img> `"), prose("a `table|<img>`\n-|-"), after_a_stray_backtick] {
            assert!(page.contains("&lt;img>") && !page.contains("<img"), "{page}");
        }
        assert_eq!(code("(?<a>.*)"), "<code>(?&lt;a>.&#42;)</code>");
    }
}
