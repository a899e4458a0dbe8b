//! Translates regular expressions from Go's dialect, which Terraform uses, into that of the regex crate.
//!
//! The dialects differ in these ways. In Go:
//!
//! - `\d`, `\s`, `\w` and `\b` know only ASCII.
//! - `\Q…\E` quotes the text inside it.
//! - Character classes do not nest or combine, so `[`, `&` and `~` inside one are literal.
//! - A brace that starts no repetition is literal.

/// The translation of the start of a pattern.
struct Translation {
    text: String,
    /// The number of bytes of the Go pattern that `text` stands for.
    consumed: usize,
}

impl Translation {
    /// Returns a translation that keeps the first `length` bytes of `pattern` as they are.
    fn unchanged(pattern: &str, length: usize) -> Self {
        Self { text: pattern[..length].to_owned(), consumed: length }
    }

    /// Returns a translation that makes an ASCII character literal.
    fn escaped(character: char) -> Self {
        Self { text: format!(r"\{character}"), consumed: 1 }
    }
}

pub(super) fn translate(go_pattern: &str) -> String {
    let mut output = String::new();
    let mut rest = go_pattern;
    // Inside a character class, this is the offset in `output` at which the members of the class start.
    let mut class_start: Option<usize> = None;
    while let Some(character) = rest.chars().next() {
        let translation = match (character, class_start) {
            ('\\', _) => translate_escape(rest),
            ('[', None) => {
                let opener_length = if rest.starts_with("[^") { 2 } else { 1 };
                class_start = Some(output.len() + opener_length);
                Translation::unchanged(rest, opener_length)
            }
            // This is a named class, such as `[:alpha:]`.
            ('[', Some(_))
                if rest.starts_with("[:")
                    && let Some(end) = rest.find(":]") =>
            {
                Translation::unchanged(rest, end + ":]".len())
            }
            // A `]` closes the class, unless it is the first member.
            (']', Some(start)) if output.len() > start => {
                class_start = None;
                Translation::unchanged(rest, 1)
            }
            ('-', Some(start)) if !can_start_range(&output[start..]) => Translation::escaped(character),
            ('[' | ']' | '&' | '~', Some(_)) => Translation::escaped(character),
            ('{', None) if !starts_repetition(&rest[1..]) => Translation::escaped(character),
            _ => Translation::unchanged(rest, character.len_utf8()),
        };
        output += &translation.text;
        rest = &rest[translation.consumed..];
    }
    output
}

/// Returns whether the `members` of a class so far end in a single character, and not in a dash or a nested class.
fn can_start_range(members: &str) -> bool {
    match members.strip_suffix(['-', ']']) {
        Some(before) => before.ends_with('\\'),
        None => !members.is_empty(),
    }
}

/// Translates the escape sequence that `pattern` starts with.
fn translate_escape(pattern: &str) -> Translation {
    let Some(escaped) = pattern[1..].chars().next() else { return Translation::unchanged(pattern, 1) };
    let length = 1 + escaped.len_utf8();
    let rest = &pattern[length..];
    let text = match escaped {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        's' => r"[\t\n\f\r ]",
        'S' => r"[^\t\n\f\r ]",
        'w' => "[0-9A-Za-z_]",
        'W' => "[^0-9A-Za-z_]",
        'b' => r"(?-u:\b)",
        'B' => r"(?-u:\B)",
        // To the regex crate, these would be word boundaries.
        '<' => "<",
        '>' => ">",
        'Q' => {
            let (quoted, after_quote) = rest.split_once(r"\E").unwrap_or((rest, ""));
            return Translation { text: regex::escape(quoted), consumed: pattern.len() - after_quote.len() };
        }
        'p' | 'P' | 'x' if rest.starts_with('{') => {
            let length = pattern.find('}').map_or(pattern.len(), |closing_brace| closing_brace + 1);
            return Translation::unchanged(pattern, length);
        }
        _ => return Translation::unchanged(pattern, length),
    };
    Translation { text: text.to_owned(), consumed: length }
}

/// Returns whether the text after a `{` starts with `n}`, `n,}` or `n,m}`.
fn starts_repetition(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    if !text.starts_with(is_digit) {
        return false;
    }
    let after_minimum = text.trim_start_matches(is_digit);
    let after_comma = after_minimum.strip_prefix(',').unwrap_or(after_minimum);
    after_comma.trim_start_matches(is_digit).starts_with('}')
}
