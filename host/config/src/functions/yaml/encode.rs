//! YAML to the byte as Terraform writes it, since any other layout would plan a change.

use bulkhead_model::Value;

use crate::functions::{Answer, string};
use crate::limits::{self, Meter};

/// A quoted string is folded at the first space past this column.
const WIDTH: usize = 80;
/// The most bytes in a key that needs no `?`.
const SIMPLE_KEY: usize = 128;

pub(super) fn document(value: &Value) -> Answer {
    Meter::default().add(value)?;
    let mut writer = Writer::default();
    writer.node(value, None, false)?;
    writer.indent(0);
    // A bare word does not show where it ends.
    if matches!(value, Value::Bool(_) | Value::Number(_) | Value::Null(_)) {
        writer.text += "...\n";
    }
    string(writer.text)
}

#[derive(Default)]
struct Writer {
    text: String,
    column: usize,
    /// Whether the line has more than indentation and the `-`, `?` and `:` that count as such.
    begun: bool,
}

impl Writer {
    /// `outer` is the indentation of the collection that holds `value`, and `keyed` whether that is a mapping.
    fn node(&mut self, value: &Value, outer: Option<usize>, keyed: bool) -> Answer<()> {
        limits::string(self.text.len())?;
        let inner = outer.map_or(0, |outer| outer + 2);
        match (value, value.elements(), value.fields()) {
            (Value::String(text), ..) => self.scalar(text, inner.max(2))?,
            (_, Some([]), _) => self.word("[]"),
            (_, Some(items), _) => {
                let indent = outer.filter(|_| keyed && self.begun).unwrap_or(inner);
                for item in items {
                    self.indicator("-", indent);
                    self.node(item, Some(indent), false)?;
                }
            }
            (_, _, Some(fields)) if fields.is_empty() => self.word("{}"),
            (_, _, Some(fields)) => {
                for (key, value) in fields {
                    if key.len() <= SIMPLE_KEY && !key.contains(is_break) {
                        self.indent(inner);
                        self.quoted(key, None)?;
                        self.put(':');
                    } else {
                        self.indicator("?", inner);
                        self.scalar(key, inner + 2)?;
                        self.indicator(":", inner);
                    }
                    self.node(value, Some(inner), true)?;
                }
            }
            _ => self.word(&value.to_string()),
        }
        Ok(())
    }

    fn scalar(&mut self, text: &str, indent: usize) -> Answer<()> {
        let ends_line_with_space = text.split(is_break).any(|line| line.ends_with(' '));
        if !text.contains('\n') || ends_line_with_space || !text.chars().all(is_printable) {
            return self.quoted(text, Some(indent));
        }
        let width = if text.starts_with(' ') || text.starts_with(is_break) { "2" } else { "" };
        let chomping = match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        };
        self.word(&format!("|{width}{chomping}"));
        self.line_break('\n');
        for c in text.chars() {
            if is_break(c) {
                limits::string(self.text.len())?;
                self.line_break(c);
                continue;
            }
            if !self.begun {
                self.indent(indent);
            }
            self.put(c);
        }
        Ok(())
    }

    /// Folds it if there is an indentation to go on at.
    fn quoted(&mut self, text: &str, fold: Option<usize>) -> Answer<()> {
        self.word("\"");
        for (at, c) in text.char_indices() {
            let may_fold =
                c == ' ' && self.column > WIDTH && at > 0 && at + 1 < text.len() && !text[..at].ends_with(' ');
            if let Some(indent) = fold.filter(|_| may_fold) {
                limits::string(self.text.len())?;
                self.indent(indent);
                if text[at + 1..].starts_with(' ') {
                    self.put('\\');
                }
            } else if is_printable(c) && !is_break(c) && c != '"' && c != '\\' {
                self.put(c);
            } else {
                format!("\\{}", escape(c)).chars().for_each(|c| self.put(c));
            }
        }
        self.put('"');
        Ok(())
    }

    fn indicator(&mut self, indicator: &str, indent: usize) {
        self.indent(indent);
        self.word(indicator);
        self.begun = false;
    }

    /// Moves to column `indent`, on a new line unless this one can still serve.
    fn indent(&mut self, indent: usize) {
        if self.begun || self.column > indent {
            self.line_break('\n');
        }
        self.text.extend(std::iter::repeat_n(' ', indent - self.column));
        self.column = indent;
    }

    fn word(&mut self, word: &str) {
        if self.column > 0 && !self.text.ends_with(' ') {
            self.put(' ');
        }
        word.chars().for_each(|c| self.put(c));
    }

    fn put(&mut self, c: char) {
        self.text.push(c);
        (self.column, self.begun) = (self.column + 1, true);
    }

    fn line_break(&mut self, c: char) {
        self.text.push(c);
        (self.column, self.begun) = (0, false);
    }
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

/// What follows the backslash.
fn escape(c: char) -> String {
    match c {
        '"' | '\\' => c.to_string(),
        '\0' => "0".to_owned(),
        '\x07'..='\r' => char::from(b"abtnvfr"[c as usize - 7]).to_string(),
        '\x1b' => "e".to_owned(),
        '\u{85}' => "N".to_owned(),
        '\u{2028}' => "L".to_owned(),
        '\u{2029}' => "P".to_owned(),
        ..='\u{ff}' => format!("x{:02X}", u32::from(c)),
        '\u{100}'..='\u{ffff}' => format!("u{:04X}", u32::from(c)),
        _ => format!("U{:08X}", u32::from(c)),
    }
}
