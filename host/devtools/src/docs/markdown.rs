//! Puts text that a provider wrote into Markdown, in such a way that it can neither break a table nor inject HTML.
//!
//! A `<` from the provider is always escaped, even in a code span. A link, a table or a stray backtick nearby can stop
//! a code span from being parsed as one, and its contents would then be HTML.

use std::fmt::Display;

use bulkhead_model::printable;
use bulkhead_views::render::text::one_line;

/// Returns a description with its Markdown intact, but with any HTML in it turned into text.
pub(super) fn prose(text: &str) -> String {
    let text = printable(text.trim());
    // A code span would show `&lt;` literally, so `code` rewrites each span. Rewriting is possible only if it is
    // certain where the spans start and end.
    let are_backticks_paired = text.lines().all(|line| line.matches('`').count() % 2 == 0);
    if !are_backticks_paired || text.contains("``") || text.contains("\\`") {
        return text.replace('<', "&lt;");
    }
    let mut markdown = String::new();
    for (index, part) in text.split('`').enumerate() {
        let is_code = index % 2 == 1;
        markdown += &if is_code { code(part) } else { part.replace('<', "&lt;") };
    }
    markdown
}

/// Returns a code span that shows exactly `text`.
pub(super) fn code(text: impl Display) -> String {
    let text = one_line(text);
    if text.contains('<') {
        return html_code(&text);
    }
    let longest_backtick_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_backtick_run + 1);
    let padding = if longest_backtick_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Returns a `<code>` element, in which every character that means something to HTML or Markdown is escaped.
fn html_code(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '<' => escaped += "&lt;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '&' | '|' | '~' | '$' => escaped += &format!("&#{};", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    format!("<code>{escaped}</code>")
}

/// Returns a [`word_list`] in which each item is a code span.
pub(super) fn code_list(items: impl IntoIterator<Item = impl Display>, conjunction: &str) -> String {
    let spans: Vec<String> = items.into_iter().map(code).collect();
    word_list(&spans, conjunction)
}

/// Joins `items` as a sentence would, such as "a, b and c".
pub(super) fn word_list(items: &[String], conjunction: &str) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} {conjunction} {last}", others.join(", ")),
    }
}

/// Returns a table without the columns that are empty in every row, or an empty string if there are no rows.
pub(super) fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return String::new();
    }
    let used_columns: Vec<_> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let format_row = |row: &[String; N]| {
        let cells: Vec<_> = used_columns.iter().map(|&column| escape_cell(&row[column])).collect();
        format!("| {} |", cells.join(" | "))
    };
    let heading_line = format_row(&headings.map(str::to_owned));
    let separator_line = "|---".repeat(used_columns.len()) + "|";
    let mut lines = vec![heading_line, separator_line];
    lines.extend(rows.iter().map(format_row));
    lines.join("\n")
}

fn escape_cell(text: &str) -> String {
    text.replace('|', r"\|").replace('\n', " ")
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
