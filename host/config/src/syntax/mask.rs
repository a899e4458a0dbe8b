//! Masks a text: makes a copy of exactly the same length, which hcl-edit reads as Terraform reads the original.
//!
//! | hcl-edit | So the copy has |
//! |---|---|
//! | ends and dedents heredocs differently, and skips escapes inside directives | quoted `x`s for all literal text |
//! | reads numbers as floats | zeros for numbers |
//! | refuses some line breaks inside brackets | spaces for those line breaks, and for comments |
//! | takes quadratic time over an object's keys, and refuses a repeated one | `[k, v]` for `{k = v}` |
//!
//! Every offset in the copy is valid in the original, so [lowering](super::lower) can read the overwritten parts from
//! there. Since this pass knows where each string and bracket opened, it also reports those that are never closed.

use std::ops::Range;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Source};

use super::errors::{nested_too_deeply, unexpected_token};
use super::{Result, char_span};
use crate::limits;

/// A file is parsed in chunks of about this size, which are cut between top-level blocks.
const CHUNK_BYTES: usize = 16 << 10;

const PARENTHESES_HINT: &str = "an expression can go on over several lines only inside parentheses";

/// The kind of text that is being masked.
pub(super) enum InputKind {
    Body,
    Expression,
    Template,
}

/// The masked copy of a text.
pub(super) struct MaskedText {
    pub(super) text: String,
    /// The offsets at which one chunk ends and the next begins.
    chunk_boundaries: Vec<usize>,
}

impl MaskedText {
    /// Returns the ranges of the text that can each be parsed as a body of their own.
    pub(super) fn chunks(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = std::iter::once(0).chain(self.chunk_boundaries.iter().copied());
        let ends = self.chunk_boundaries.iter().copied().chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| start..end)
    }
}

pub(super) fn mask(source: &Arc<Source>, kind: InputKind) -> Result<MaskedText> {
    let outermost_context = match kind {
        InputKind::Body => Context::Body { in_value: false },
        // Line breaks are ignored as they are inside brackets, but there is no bracket to close.
        InputKind::Expression => Context::Brackets { closer: 0 },
        InputKind::Template => Context::Text(TextKind::File),
    };
    let original = source.text.as_bytes();
    let mut masker = Masker {
        source,
        original,
        masked: original.to_vec(),
        position: 0,
        context: outermost_context,
        context_start: 0,
        outer_contexts: Vec::new(),
        previous_token: b'\n',
        token_count: 0,
        chunk_boundaries: Vec::new(),
    };
    while masker.position < original.len() {
        match masker.context {
            Context::Text(text_kind) | Context::Directive { text_kind, .. } => masker.scan_text(text_kind)?,
            _ => masker.scan_code()?,
        }
    }
    if !masker.outer_contexts.is_empty() {
        return Err(masker.unclosed_error());
    }
    // Only whole characters were overwritten, and only with ASCII, so the copy is still valid UTF-8.
    let text = String::from_utf8_lossy(&masker.masked).into_owned();
    Ok(MaskedText { text, chunk_boundaries: masker.chunk_boundaries })
}

/// The innermost construct that encloses the current position.
#[derive(Clone, Copy, PartialEq)]
enum Context<'a> {
    /// A file or a block. `in_value` is true from an argument's `=` to the end of its line.
    Body { in_value: bool },
    /// Any construct in which line breaks mean nothing. `closer` is the byte that ends it.
    Brackets { closer: u8 },
    /// An object. `open_conditionals` counts the `?` in the current item that still wait for their `:`.
    Object { item: ItemState, open_conditionals: usize },
    /// The literal text of a string or a template.
    Text(TextKind<'a>),
    /// The literal text between `%{ if }` or `%{ for }` and its `end_keyword`.
    Directive { text_kind: TextKind<'a>, end_keyword: &'static str },
}

/// The position within an object's current `key = value` item.
#[derive(Clone, Copy, PartialEq)]
enum ItemState {
    BeforeFirstKey,
    BeforeKey,
    InKey,
    BeforeValue,
    InValue,
}

/// The way in which a piece of literal text is delimited.
#[derive(Clone, Copy, PartialEq)]
enum TextKind<'a> {
    Quoted,
    Heredoc { delimiter: &'a str },
    File,
}

/// A scanner that reads the original text and overwrites parts of the copy as it goes.
struct Masker<'a> {
    source: &'a Arc<Source>,
    original: &'a [u8],
    masked: Vec<u8>,
    position: usize,
    context: Context<'a>,
    /// The offset at which `context` was opened.
    context_start: usize,
    /// The contexts around `context`, innermost last, each with the offset at which it was opened.
    outer_contexts: Vec<(Context<'a>, usize)>,
    /// The first byte of the previous token.
    previous_token: u8,
    /// The number of tokens in the current top-level block or argument.
    token_count: usize,
    chunk_boundaries: Vec<usize>,
}

impl<'a> Masker<'a> {
    /// Consumes one token, space or comment outside a string.
    fn scan_code(&mut self) -> Result<()> {
        match self.original[self.position..] {
            [b' ' | b'\t', ..] => self.position += 1,
            [b'\r', b'\n', ..] => self.overwrite(1, b' '),
            [b'\n', ..] => self.scan_line_break()?,
            [b'#', ..] | [b'/', b'/', ..] => {
                let length = self.count_while(self.position, |byte| byte != b'\n' && byte != b'\r');
                self.overwrite(length, b' ');
            }
            [b'/', b'*', ..] => match self.block_comment_length(self.position) {
                Some(length) => self.overwrite(length, b' '),
                None => return Err(self.error_here("this comment is never closed").hint("end it with `*/`")),
            },
            [first_byte, ..] => {
                self.count_token()?;
                self.scan_token()?;
                // The `*` of a splat is not an operator, so it is recorded as a token that can end an expression.
                let is_splat = self.previous_token == b'.' && first_byte == b'*';
                self.previous_token = if is_splat { b']' } else { first_byte };
            }
            [] => {}
        }
        Ok(())
    }

    fn scan_token(&mut self) -> Result<()> {
        let rest = &self.original[self.position..];
        let is_consumed = self.track_object_item()?;
        if is_consumed {
            return Ok(());
        }
        // A header is the name of an argument, or the type and labels of a block.
        let in_header = self.context == Context::Body { in_value: false };
        match *rest {
            [b'"', ..] => self.open(Context::Text(TextKind::Quoted), 1)?,
            [b'{', ..] if in_header => self.open(Context::Body { in_value: false }, 1)?,
            [closer @ (b')' | b']' | b'}'), ..] => self.close_bracket(closer)?,
            [b'=', ..] if in_header => {
                self.context = Context::Body { in_value: true };
                self.position += 1;
            }
            [first, ..] if is_name_byte(first) && !first.is_ascii_digit() && first != b'-' => {
                self.position += self.count_while(self.position, is_name_byte);
            }
            _ if in_header => {
                let error = unexpected_token(self.source, self.position);
                let continues_previous_line = self.previous_token == b'\n' && b"?:+-*/&|.".contains(&rest[0]);
                return Err(if continues_previous_line { error.hint(PARENTHESES_HINT) } else { error });
            }
            [b'{', ..] => self.open(Context::Object { item: ItemState::BeforeFirstKey, open_conditionals: 0 }, 1)?,
            [b'[', ..] => self.open(Context::Brackets { closer: b']' }, 1)?,
            [b'(', ..] => self.open(Context::Brackets { closer: b')' }, 1)?,
            [b'<', b'<', ..] => self.open_heredoc()?,
            [b'0'..=b'9', ..] => self.scan_number(),
            [b'=' | b'!' | b'<' | b'>', b'=', ..] | [b':', b':', ..] => self.position += 2,
            _ => self.position += 1,
        }
        Ok(())
    }

    /// Updates an object's state for the next token, and does nothing outside an object. Returns whether it consumed
    /// the token, which it does only for the `=` or `:` after a key.
    fn track_object_item(&mut self) -> Result<bool> {
        let Context::Object { item, open_conditionals } = &mut self.context else { return Ok(false) };
        let rest = &self.original[self.position..];
        match (*item, rest) {
            // These braces hold a `for` expression, and not keys and values.
            (ItemState::BeforeFirstKey, [b'f', b'o', b'r', next, ..]) if !is_name_byte(*next) => {
                self.context = Context::Brackets { closer: b'}' };
            }
            (_, [b'=', b'=', ..] | [b':', b':', ..]) => {}
            (_, [b'?', ..]) => *open_conditionals += 1,
            (_, [b':', ..]) if *open_conditionals > 0 => *open_conditionals -= 1,
            (ItemState::InKey, [b'=' | b':', ..]) => {
                *item = ItemState::BeforeValue;
                self.overwrite(1, b',');
                return Ok(true);
            }
            (_, [b',' | b'}', ..]) => self.end_object_item()?,
            (ItemState::BeforeFirstKey | ItemState::BeforeKey, _) => *item = ItemState::InKey,
            (ItemState::BeforeValue, _) => *item = ItemState::InValue,
            (ItemState::InKey | ItemState::InValue, _) => {}
        }
        Ok(false)
    }

    fn end_object_item(&mut self) -> Result<()> {
        match self.context {
            Context::Object { item: ItemState::InKey, .. } => {
                Err(self.error_here("expected `=` and a value after the key"))
            }
            Context::Object { item: ItemState::BeforeValue, .. } => Err(self.error_here("expected a value after `=`")),
            _ => {
                self.context = Context::Object { item: ItemState::BeforeKey, open_conditionals: 0 };
                Ok(())
            }
        }
    }

    fn scan_line_break(&mut self) -> Result<()> {
        let ends_value =
            matches!(self.context, Context::Body { in_value: true } | Context::Object { item: ItemState::InValue, .. });
        let follows_operator = b"=?:+-*/%&|<>!.".contains(&self.previous_token);
        if ends_value && follows_operator {
            return Err(self.error_here("the line ends where an expression should follow").hint(PARENTHESES_HINT));
        }
        match self.context {
            Context::Body { .. } => {
                self.context = Context::Body { in_value: false };
                self.previous_token = b'\n';
                self.position += 1;
                if self.outer_contexts.is_empty() {
                    self.end_top_level_line();
                }
            }
            Context::Object { item: ItemState::InKey | ItemState::BeforeValue | ItemState::InValue, .. } => {
                self.end_object_item()?;
                self.overwrite(1, b',');
            }
            _ => self.overwrite(1, b' '),
        }
        Ok(())
    }

    /// Resets the count of tokens, and ends the current chunk if it is long enough.
    fn end_top_level_line(&mut self) {
        self.token_count = 0;
        let chunk_start = self.chunk_boundaries.last().copied().unwrap_or(0);
        if self.position - chunk_start > CHUNK_BYTES {
            self.chunk_boundaries.push(self.position);
        }
    }

    fn scan_number(&mut self) {
        let end_of_digits = |start| start + self.count_while(start, |byte| byte.is_ascii_digit());
        let mut end = end_of_digits(self.position);
        if self.previous_token == b'.' {
            // This is a legacy index, as in `list.0`, which the parser must see as it is.
            self.position = end;
            return;
        }
        let has_fraction =
            matches!(self.original[end..], [b'.', b'0'..=b'9', ..] | [b'.', b'e' | b'E', b'0'..=b'9', ..]);
        if has_fraction {
            end = end_of_digits(end + 1);
        }
        let has_exponent = matches!(
            self.original[end..],
            [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..]
        );
        if has_exponent {
            end = end_of_digits(end + 2);
        }
        self.overwrite(end - self.position, b'0');
    }

    /// Consumes the first line of a heredoc, and turns it into the start of a quoted string.
    fn open_heredoc(&mut self) -> Result<()> {
        let line = self.rest_of_line();
        let delimiter = line.trim_start_matches('<').trim_start_matches('-').trim_end_matches(['\r', '\n']);
        if delimiter.is_empty() || !delimiter.bytes().all(is_name_byte) {
            let error = self.error_here("a heredoc starts with `<<NAME` or `<<-NAME`, and then a new line");
            return Err(error.hint("nothing may follow the name, not even a space"));
        }
        self.masked[self.position] = b'"';
        self.open(Context::Text(TextKind::Heredoc { delimiter }), 1)?;
        self.overwrite(line.len() - 1, b'x');
        Ok(())
    }

    /// Consumes some literal text inside a string, or the marker that interrupts or ends it.
    fn scan_text(&mut self, text_kind: TextKind<'a>) -> Result<()> {
        if let TextKind::Heredoc { delimiter } = text_kind
            && self.original[self.position - 1] == b'\n'
            && self.rest_of_line().trim() == delimiter
        {
            // The last byte of the delimiter becomes the closing quote.
            self.overwrite(self.rest_of_line().trim_end().len() - 1, b'x');
            self.masked[self.position] = b'"';
            return self.close_text();
        }
        match (text_kind, &self.original[self.position..]) {
            (_, [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => self.overwrite(3, b'x'),
            (_, [b'$', b'{', ..]) => self.open(Context::Brackets { closer: b'}' }, 2)?,
            (_, [b'%', b'{', ..]) => self.open_directive(text_kind)?,
            (TextKind::Quoted, [b'"', ..]) => self.close_text()?,
            (TextKind::Quoted, [b'\n' | b'\r', ..]) => return Err(self.unclosed_error()),
            (TextKind::Quoted, [b'\\', b'"' | b'\\', ..]) => self.overwrite(2, b'x'),
            (_, [b'\n', ..]) => self.overwrite(1, b'x'),
            _ => {
                let is_ordinary = |byte| !b"$%\"\\\r\n".contains(&byte);
                let length = 1 + self.count_while(self.position + 1, is_ordinary);
                self.overwrite(length, b'x');
            }
        }
        Ok(())
    }

    /// Consumes a `%{`, and opens or closes a directive according to the keyword that follows.
    fn open_directive(&mut self, text_kind: TextKind<'a>) -> Result<()> {
        let keyword = self.directive_keyword();
        match (keyword, self.context) {
            ("if", _) => self.open(Context::Directive { text_kind, end_keyword: "endif" }, 0)?,
            ("for", _) => self.open(Context::Directive { text_kind, end_keyword: "endfor" }, 0)?,
            ("else", Context::Directive { end_keyword: "endif", .. }) => {}
            (_, Context::Directive { end_keyword, .. }) if keyword == end_keyword => self.leave_context(),
            ("else" | "endif" | "endfor", _) => {
                return Err(self.error_here(&format!("this `%{{ {keyword} }}` has nothing to match it")));
            }
            _ => {
                let error = self.error_here("expected `if`, `else`, `endif`, `for` or `endfor` after `%{`");
                return Err(error.hint("write `%%{` for a literal `%{`"));
            }
        }
        self.open(Context::Brackets { closer: b'}' }, 2)
    }

    /// Returns the first word after the `%{` at the current position, skipping strip markers, spaces and comments.
    fn directive_keyword(&self) -> &'a str {
        let mut start = self.position + 2;
        loop {
            start += self.count_while(start, |byte| byte == b'~' || byte.is_ascii_whitespace());
            let comment_length = match self.original[start..] {
                [b'#', ..] | [b'/', b'/', ..] => self.count_while(start, |byte| byte != b'\n'),
                [b'/', b'*', ..] if let Some(length) = self.block_comment_length(start) => length,
                _ => break,
            };
            start += comment_length;
        }
        let length = self.count_while(start, is_name_byte);
        &self.source.text[start..start + length]
    }

    /// Enters `context`, and consumes the `opener_length` bytes that open it.
    fn open(&mut self, context: Context<'a>, opener_length: usize) -> Result<()> {
        // A string and its interpolation are two levels here, but only one for the parser.
        if self.outer_contexts.len() > 2 * limits::MAX_NESTING + 1 {
            return Err(nested_too_deeply(self.source, self.position));
        }
        self.outer_contexts.push((self.context, self.context_start));
        self.context = context;
        self.context_start = self.position;
        self.position += opener_length;
        Ok(())
    }

    fn close_bracket(&mut self, closer: u8) -> Result<()> {
        if self.outer_contexts.is_empty() {
            return Err(self.error_here(&format!("this `{}` has nothing to close", char::from(closer))));
        }
        let expected = match self.context {
            Context::Brackets { closer } => closer,
            _ => b'}',
        };
        if closer != expected {
            let line = char_span(self.source, self.context_start).line();
            let hint = format!("first close the bracket from line {line} with `{}`", char::from(expected));
            return Err(unexpected_token(self.source, self.position).hint(hint));
        }
        if let Context::Object { .. } = self.context {
            self.masked[self.context_start] = b'[';
            self.masked[self.position] = b']';
        }
        self.position += 1;
        self.leave_context();
        Ok(())
    }

    fn close_text(&mut self) -> Result<()> {
        if let Context::Directive { .. } = self.context {
            return Err(self.unclosed_error());
        }
        self.position += 1;
        self.previous_token = b'"';
        self.leave_context();
        Ok(())
    }

    fn leave_context(&mut self) {
        if let Some((context, start)) = self.outer_contexts.pop() {
            self.context = context;
            self.context_start = start;
        }
    }

    /// Returns the error for a current context that is never closed.
    fn unclosed_error(&self) -> Diagnostic {
        let (construct, hint) = match self.context {
            Context::Text(TextKind::Heredoc { delimiter }) => {
                ("heredoc", format!("end it with `{delimiter}` alone on a line"))
            }
            Context::Text(_) => ("string", "end it with `\"` on the same line, or use a heredoc".to_owned()),
            Context::Directive { end_keyword, .. } => ("directive", format!("end it with `%{{ {end_keyword} }}`")),
            Context::Brackets { closer } => ("bracket", format!("end it with `{}`", char::from(closer))),
            Context::Object { .. } => ("object", "end it with `}`".to_owned()),
            Context::Body { .. } => ("block", "end it with `}`".to_owned()),
        };
        self.error_at(self.context_start, &format!("this {construct} is never closed")).hint(hint)
    }

    fn count_token(&mut self) -> Result<()> {
        self.token_count += 1;
        if self.token_count <= limits::MAX_BLOCK_TOKENS {
            return Ok(());
        }
        let summary = format!("this block has more than the limit of {} tokens", limits::MAX_BLOCK_TOKENS);
        Err(Diagnostic::error(summary).at(&char_span(self.source, self.position)))
    }

    fn error_here(&self, problem: &str) -> Diagnostic {
        self.error_at(self.position, problem)
    }

    fn error_at(&self, offset: usize, problem: &str) -> Diagnostic {
        Diagnostic::error(format!("syntax error: {problem}")).at(&char_span(self.source, offset))
    }

    /// Returns the rest of the current line, including its line break.
    fn rest_of_line(&self) -> &'a str {
        self.source.text[self.position..].split_inclusive('\n').next().unwrap_or_default()
    }

    /// Returns the length of the `/* … */` comment at `start`, or `None` if it is never closed.
    fn block_comment_length(&self, start: usize) -> Option<usize> {
        let content_length = self.source.text[start + "/*".len()..].find("*/")?;
        Some("/*".len() + content_length + "*/".len())
    }

    /// Returns the number of consecutive bytes from `start` that satisfy `predicate`.
    fn count_while(&self, start: usize, predicate: impl Fn(u8) -> bool) -> usize {
        self.original[start..].iter().take_while(|byte| predicate(**byte)).count()
    }

    /// Consumes `length` bytes, and replaces each of them with `byte` in the copy.
    fn overwrite(&mut self, length: usize, byte: u8) {
        self.masked[self.position..self.position + length].fill(byte);
        self.position += length;
    }
}

/// Returns whether a name can contain this byte. Characters beyond ASCII are left for the parser to check.
fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-' || !byte.is_ascii()
}
