//! Blots out the literal text in a quoted line of source, and leaves its code and its length as they are.

/// What stands in for each hidden byte.
const BLOT: &str = "*";

/// A line of code, without the text of its strings. Keys, and what is inside `${ }`, stay.
pub(super) fn blot_strings(line: &str) -> String {
    blot(line, false)
}

/// A line of a heredoc or a template file, with only what is inside `${ }` and `%{ }` left.
pub(super) fn blot_template(line: &str) -> String {
    blot(line, true)
}

/// What a part of a line is inside.
#[derive(Clone, Copy, PartialEq)]
enum Inside {
    Template,
    String,
    /// A string that names an attribute or an element.
    Key,
    Braces,
}

fn blot(line: &str, is_template: bool) -> String {
    let mut open = if is_template { vec![Inside::Template] } else { Vec::new() };
    let mut shown = String::new();
    while let Some(next) = line[shown.len()..].chars().next() {
        let (before, rest) = line.split_at(shown.len());
        match (open.last().copied(), next) {
            (Some(Inside::String | Inside::Key), '"') | (Some(Inside::Braces), '}') => _ = open.pop(),
            (Some(Inside::Template | Inside::String | Inside::Key), '$' | '%') if rest[1..].starts_with('{') => {
                open.push(Inside::Braces);
                shown += &rest[..2];
                continue;
            }
            (Some(Inside::Key), _) | (Some(Inside::Template), ' ' | '\t') => {}
            (Some(Inside::Template | Inside::String), _) => {
                // An escaped quote does not end the string, and `$${` begins no interpolation.
                let is_escape = next == '\\' || rest.starts_with("$${") || rest.starts_with("%%{");
                let length: usize = rest.chars().take(if is_escape { 2 } else { 1 }).map(char::len_utf8).sum();
                shown += &BLOT.repeat(length);
                continue;
            }
            (_, '"') => open.push(if is_key(before, rest) { Inside::Key } else { Inside::String }),
            (_, '{') => open.push(Inside::Braces),
            _ => {}
        }
        shown.push(next);
    }
    shown
}

/// Whether the string that begins `rest` is an index, as in `a["b"]`, or a key, as in `"b" = 1`.
fn is_key(before: &str, rest: &str) -> bool {
    let is_index =
        before.strip_suffix('[').is_some_and(|base| base.ends_with(|c: char| c.is_alphanumeric() || c == ']'));
    let after = rest[1..].split_once('"').map_or("", |(_, after)| after.trim_start());
    is_index || (after.starts_with('=') && !after.starts_with("==") && !after.starts_with("=>"))
}

/// Any line, without the logins and the queries of its URLs. Either may hold a credential.
pub(super) fn blot_url_credentials(line: &str) -> String {
    let mut shown = line.to_owned();
    for (at, _) in line.match_indices("://") {
        let start = at + "://".len();
        let url = line[start..].split(['"', ' ']).next().unwrap_or_default();
        let query = url.find('?').map_or(url.len(), |mark| mark + 1);
        let login = url[..query].rfind('@').unwrap_or(0);
        for part in [start..start + login, start + query..start + url.len()] {
            shown.replace_range(part.clone(), &blot_template(&line[part]));
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_literal_text_goes() {
        assert_eq!(
            blot_strings(r#"a = { "k" = "p\"é${f(b["c"], "d")}$${x}" } # "unclosed"#),
            r#"a = { "k" = "*****${f(b["c"], "*")}*****" } # "********"#
        );
        assert_eq!(blot_template("  key: hunter2 ${var.a}"), "  **** ******* ${var.a}");
        assert_eq!(
            blot_url_credentials(r#"uri = "https://app:pw@${var.host}/v1?key=abc""#),
            r#"uri = "https://******@${var.host}/v1?*******""#
        );
    }
}
