//! Writes YAML byte for byte as Terraform does, since any other layout would show up as a change in a plan.

use bulkhead_model::{Fields, Value};

use crate::functions::{FunctionResult, string_value};
use crate::limits::{self, SizeMeter};

/// The number of spaces by which each level is indented.
const INDENT_STEP: usize = 2;
/// The column after which a quoted string is folded at its next space.
const FOLD_COLUMN: usize = 80;
/// The most bytes in a key that is written without a `?` before it.
const MAX_SIMPLE_KEY_BYTES: usize = 128;

pub(super) fn encode_document(value: &Value) -> FunctionResult {
    SizeMeter::default().add(value)?;
    let mut encoder = Encoder::default();
    encoder.write_node(value, Parent::Document)?;
    encoder.move_to_column(0);
    // An unquoted scalar does not show where it ends, so it is followed by the marker for the end of a document.
    if matches!(value, Value::Bool(_) | Value::Number(_) | Value::Null(_)) {
        encoder.output += "...\n";
    }
    string_value(encoder.output)
}

/// The construct that directly holds a node.
#[derive(Clone, Copy)]
enum Parent {
    Document,
    Sequence { indent: usize },
    Mapping { indent: usize },
}

#[derive(Default)]
struct Encoder {
    output: String,
    column: usize,
    /// Whether the current line has more than indentation. The indicators `-`, `?` and `:` at the start of a line
    /// count as indentation.
    line_has_content: bool,
}

impl Encoder {
    fn write_node(&mut self, value: &Value, parent: Parent) -> FunctionResult<()> {
        limits::check_string_bytes(self.output.len())?;
        let indent = match parent {
            Parent::Document => 0,
            Parent::Sequence { indent } | Parent::Mapping { indent } => indent + INDENT_STEP,
        };
        if let Value::String(text) = value {
            self.write_string(text, indent.max(INDENT_STEP))
        } else if let Some(elements) = value.elements() {
            match parent {
                // A sequence that follows a key on the same line is indented no further than that key.
                Parent::Mapping { indent: key_indent } if self.line_has_content => {
                    self.write_sequence(elements, key_indent)
                }
                _ => self.write_sequence(elements, indent),
            }
        } else if let Some(fields) = value.fields() {
            self.write_mapping(fields, indent)
        } else {
            self.write_token(&value.to_string());
            Ok(())
        }
    }

    fn write_sequence(&mut self, elements: &[Value], indent: usize) -> FunctionResult<()> {
        if elements.is_empty() {
            self.write_token("[]");
        }
        for element in elements {
            self.write_indicator("-", indent);
            self.write_node(element, Parent::Sequence { indent })?;
        }
        Ok(())
    }

    fn write_mapping(&mut self, fields: &Fields, indent: usize) -> FunctionResult<()> {
        if fields.is_empty() {
            self.write_token("{}");
        }
        for (key, value) in fields {
            if key.len() <= MAX_SIMPLE_KEY_BYTES && !key.contains(is_line_break) {
                self.move_to_column(indent);
                self.write_quoted(key, None)?;
                self.write_char(':');
            } else {
                self.write_indicator("?", indent);
                self.write_string(key, indent + INDENT_STEP)?;
                self.write_indicator(":", indent);
            }
            self.write_node(value, Parent::Mapping { indent })?;
        }
        Ok(())
    }

    /// Writes a string as a literal block if it has several lines and allows that, and otherwise in quotes.
    fn write_string(&mut self, text: &str, indent: usize) -> FunctionResult<()> {
        let has_trailing_space = text.split(is_line_break).any(|line| line.ends_with(' '));
        if text.contains('\n') && !has_trailing_space && text.chars().all(is_printable) {
            self.write_literal_block(text, indent)
        } else {
            self.write_quoted(text, Some(indent))
        }
    }

    fn write_literal_block(&mut self, text: &str, indent: usize) -> FunctionResult<()> {
        // If the text starts with white space, a reader cannot work out the block's indentation from its first line.
        let indentation_indicator = if text.starts_with(' ') || text.starts_with(is_line_break) { "2" } else { "" };
        // This indicator tells a reader whether to strip the final line breaks, keep them all, or keep one.
        let chomping_indicator = match text.strip_suffix(is_line_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_line_break) => "+",
            Some(_) => "",
        };
        self.write_token(&format!("|{indentation_indicator}{chomping_indicator}"));
        self.write_line_break('\n');
        for character in text.chars() {
            if is_line_break(character) {
                limits::check_string_bytes(self.output.len())?;
                self.write_line_break(character);
                continue;
            }
            if !self.line_has_content {
                self.move_to_column(indent);
            }
            self.write_char(character);
        }
        Ok(())
    }

    /// Writes a string in double quotes. If `fold_indent` is given, long lines are folded, and go on at that column.
    fn write_quoted(&mut self, text: &str, fold_indent: Option<usize>) -> FunctionResult<()> {
        self.write_token("\"");
        for (offset, character) in text.char_indices() {
            if let Some(indent) = fold_indent
                && self.column > FOLD_COLUMN
                && is_fold_point(text, offset)
            {
                limits::check_string_bytes(self.output.len())?;
                self.move_to_column(indent);
                // A space at the start of the new line would be taken for indentation, unless it is escaped.
                if text[offset + 1..].starts_with(' ') {
                    self.write_char('\\');
                }
            } else if is_printable(character) && !is_line_break(character) && !matches!(character, '"' | '\\') {
                self.write_char(character);
            } else {
                self.write_char('\\');
                self.write_str(&escape_code(character));
            }
        }
        self.write_char('"');
        Ok(())
    }

    fn write_indicator(&mut self, indicator: &str, indent: usize) {
        self.move_to_column(indent);
        self.write_token(indicator);
        self.line_has_content = false;
    }

    /// Moves to `column`, on a new line unless the current line has only indentation and has not passed that column.
    fn move_to_column(&mut self, column: usize) {
        if self.line_has_content || self.column > column {
            self.write_line_break('\n');
        }
        self.output.extend(std::iter::repeat_n(' ', column - self.column));
        self.column = column;
    }

    /// Writes `token`, with a space before it if that is needed to separate it from the previous one.
    fn write_token(&mut self, token: &str) {
        if self.column > 0 && !self.output.ends_with(' ') {
            self.write_char(' ');
        }
        self.write_str(token);
    }

    fn write_str(&mut self, text: &str) {
        for character in text.chars() {
            self.write_char(character);
        }
    }

    fn write_char(&mut self, character: char) {
        self.output.push(character);
        self.column += 1;
        self.line_has_content = true;
    }

    fn write_line_break(&mut self, line_break: char) {
        self.output.push(line_break);
        self.column = 0;
        self.line_has_content = false;
    }
}

/// Returns whether a line break can replace the character at `offset`. The character must be a space which follows no
/// other space, and is at neither end of `text`.
fn is_fold_point(text: &str, offset: usize) -> bool {
    let (before, rest) = text.split_at(offset);
    rest.starts_with(' ') && rest.len() > 1 && !before.is_empty() && !before.ends_with(' ')
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && character != '\u{feff}'
}

/// Returns what follows the backslash in the escape sequence for `character`.
fn escape_code(character: char) -> String {
    let letter = match character {
        '"' | '\\' => character,
        '\0' => '0',
        '\x07' => 'a',
        '\x08' => 'b',
        '\t' => 't',
        '\n' => 'n',
        '\x0b' => 'v',
        '\x0c' => 'f',
        '\r' => 'r',
        '\x1b' => 'e',
        '\u{85}' => 'N',
        '\u{2028}' => 'L',
        '\u{2029}' => 'P',
        ..='\u{ff}' => return format!("x{:02X}", u32::from(character)),
        '\u{100}'..='\u{ffff}' => return format!("u{:04X}", u32::from(character)),
        _ => return format!("U{:08X}", u32::from(character)),
    };
    letter.to_string()
}
