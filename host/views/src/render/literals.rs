//! Hides possible secrets in a source line that an error shows. Literal text becomes asterisks, and the code and the
//! length in bytes stay the same.

/// The text that takes the place of each hidden byte.
const MASK: &str = "*";

/// Masks the text of the strings in a line of code. Keys stay, and so does the code inside `${ }`.
pub(super) fn mask_strings(line: &str) -> String {
    mask_literals(line, Vec::new())
}

/// Masks a line of a heredoc or a template file. Only white space and the code inside `${ }` and `%{ }` stay.
pub(super) fn mask_template(line: &str) -> String {
    mask_literals(line, vec![Scope::Template])
}

/// A construct that has been opened and not yet closed.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Template,
    String,
    /// A string that names an attribute or an element.
    Key,
    /// Code inside braces: an object, or an interpolation or directive in a string.
    Braces,
}

/// Masks `line`. `scopes` are those that are open at its start, outermost first.
fn mask_literals(line: &str, mut scopes: Vec<Scope>) -> String {
    // Masking keeps the length, so the length of `shown` is also the position in `line`.
    let mut shown = String::new();
    while let Some(next) = line[shown.len()..].chars().next() {
        let (before, rest) = line.split_at(shown.len());
        match scopes.last().copied() {
            None | Some(Scope::Braces) => {
                match next {
                    '"' if is_key(before, rest) => scopes.push(Scope::Key),
                    '"' => scopes.push(Scope::String),
                    '{' => scopes.push(Scope::Braces),
                    '}' => {
                        scopes.pop();
                    }
                    _ => {}
                }
                shown.push(next);
            }
            Some(Scope::String | Scope::Key) if next == '"' => {
                scopes.pop();
                shown.push(next);
            }
            Some(_) if rest.starts_with("${") || rest.starts_with("%{") => {
                scopes.push(Scope::Braces);
                shown += &rest[..2];
            }
            Some(Scope::Key) => shown.push(next),
            Some(Scope::Template) if matches!(next, ' ' | '\t') => shown.push(next),
            Some(Scope::Template | Scope::String) => shown += &MASK.repeat(literal_length(rest)),
        }
    }
    shown
}

/// Returns the length in bytes of the character or the escape that `text` begins with.
///
/// An escape is masked as a whole, so that `\"` does not end a string and `$${` does not begin an interpolation.
fn literal_length(text: &str) -> usize {
    let is_escape = text.starts_with('\\') || text.starts_with("$${") || text.starts_with("%%{");
    let characters = if is_escape { 2 } else { 1 };
    text.chars().take(characters).map(char::len_utf8).sum()
}

/// Returns whether the string that begins `rest` is an index, as in `a["b"]`, or a key, as in `"b" = 1`.
fn is_key(before: &str, rest: &str) -> bool {
    if let Some(indexed) = before.strip_suffix('[')
        && indexed.ends_with(|c: char| c.is_alphanumeric() || c == ']')
    {
        return true;
    }
    let Some((_string, after)) = rest[1..].split_once('"') else { return false };
    let after = after.trim_start();
    after.starts_with('=') && !after.starts_with("==") && !after.starts_with("=>")
}

/// Masks the user information and the query of each URL in `line`. Either may hold a credential.
pub(super) fn mask_url_credentials(line: &str) -> String {
    let mut shown = line.to_owned();
    for (separator_start, separator) in line.match_indices("://") {
        let start = separator_start + separator.len();
        let after_scheme = line[start..].split(['"', ' ']).next().unwrap_or_default();
        let query_offset = after_scheme.find('?').map_or(after_scheme.len(), |question_mark| question_mark + 1);
        let user_info_length = after_scheme[..query_offset].rfind('@').unwrap_or(0);

        let user_info = start..start + user_info_length;
        let query = start + query_offset..start + after_scheme.len();
        for range in [user_info, query] {
            shown.replace_range(range.clone(), &mask_template(&line[range]));
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_literal_text_is_masked() {
        assert_eq!(
            mask_strings(r#"a = { "k" = "p\"é${f(b["c"], "d")}$${x}" } # "unclosed"#),
            r#"a = { "k" = "*****${f(b["c"], "*")}*****" } # "********"#
        );
        assert_eq!(mask_template("  key: hunter2 ${var.a}"), "  **** ******* ${var.a}");
        assert_eq!(
            mask_url_credentials(r#"uri = "https://app:pw@${var.host}/v1?key=abc""#),
            r#"uri = "https://******@${var.host}/v1?*******""#
        );
    }
}
