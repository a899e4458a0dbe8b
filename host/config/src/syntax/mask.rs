//! Makes a copy of the text, byte for byte as long, that hcl-edit reads as Terraform reads the original.
//!
//! | hcl-edit | So the copy has |
//! |---|---|
//! | ends and dedents heredocs differently, and skips escapes inside directives | quoted `x`s for all literal text |
//! | reads numbers as floats | zeros |
//! | refuses some line breaks inside brackets | spaces for those, and for comments |
//! | takes quadratic time over an object's keys, and refuses a repeated one | `[k, v]` for `{k = v}` |
//!
//! Lowering takes what was hidden from the original. Since this pass knows where each string and
//! bracket opened, it also gives the errors for those that never close.

use std::ops::Range;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Source};

use super::{Result, point, too_deep, unexpected};
use crate::limits;

/// A file is parsed in pieces of about this size, cut between top-level blocks.
const PIECE_BYTES: usize = 16 << 10;

/// What the text as a whole is.
pub(super) enum Start {
    Body,
    Expression,
    Template,
}

pub(super) struct Masked {
    pub(super) text: String,
    cuts: Vec<usize>,
}

impl Masked {
    pub(super) fn pieces(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = self.cuts.iter().copied().chain([self.text.len()]);
        [0].into_iter().chain(self.cuts.iter().copied()).zip(ends).map(|(start, end)| start..end)
    }
}

pub(super) fn mask(source: &Arc<Source>, start: Start) -> Result<Masked> {
    let outermost = match start {
        Start::Body => Context::Body { in_value: false },
        Start::Expression => Context::Brackets(0),
        Start::Template => Context::Text(Text::File),
    };
    let bytes = source.text.as_bytes();
    let mut masker = Masker {
        source,
        bytes,
        copy: bytes.to_vec(),
        at: 0,
        context: outermost,
        opened: 0,
        outer: Vec::new(),
        last: b'\n',
        tokens: 0,
        cuts: Vec::new(),
    };
    while masker.at < bytes.len() {
        match masker.context {
            Context::Text(text) | Context::Directive(text, _) => masker.text(text)?,
            _ => masker.code()?,
        }
    }
    if !masker.outer.is_empty() {
        return Err(masker.unclosed());
    }
    // Only whole characters were overwritten, and with ASCII.
    Ok(Masked { text: String::from_utf8_lossy(&masker.copy).into_owned(), cuts: masker.cuts })
}

#[derive(Clone, Copy, PartialEq)]
enum Context<'a> {
    Body {
        in_value: bool,
    },
    /// Anything in which line breaks mean nothing, with the byte that closes it.
    Brackets(u8),
    /// `questions` counts the `?` that still wait for their `:`.
    Object {
        item: Item,
        questions: usize,
    },
    Text(Text<'a>),
    /// The text between `%{ if }` or `%{ for }` and the keyword that ends it.
    Directive(Text<'a>, &'static str),
}

/// How far an object's current item has come.
#[derive(Clone, Copy, PartialEq)]
enum Item {
    BeforeFirst,
    BeforeKey,
    Key,
    BeforeValue,
    Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Text<'a> {
    Quoted,
    Heredoc(&'a str),
    File,
}

struct Masker<'a> {
    source: &'a Arc<Source>,
    bytes: &'a [u8],
    copy: Vec<u8>,
    at: usize,
    context: Context<'a>,
    /// Where `context` began.
    opened: usize,
    outer: Vec<(Context<'a>, usize)>,
    /// The first byte of the last token.
    last: u8,
    tokens: usize,
    cuts: Vec<usize>,
}

impl<'a> Masker<'a> {
    /// Takes one token, or a stretch of space, outside a string.
    fn code(&mut self) -> Result<()> {
        match self.bytes[self.at..] {
            [b' ' | b'\t', ..] => self.at += 1,
            [b'\r', b'\n', ..] => self.fill(1, b' '),
            [b'\n', ..] => self.line_break()?,
            [b'#', ..] | [b'/', b'/', ..] => self.fill(self.run(self.at, |byte| byte != b'\n' && byte != b'\r'), b' '),
            [b'/', b'*', ..] => match self.source.text[self.at + 2..].find("*/") {
                Some(length) => self.fill(length + 4, b' '),
                None => return Err(self.error(self.at, "this comment is never closed").hint("end it with `*/`")),
            },
            [first, ..] => {
                self.count_token()?;
                self.token()?;
                // The `*` of a splat is no operator.
                self.last = if (self.last, first) == (b'.', b'*') { b']' } else { first };
            }
            [] => {}
        }
        Ok(())
    }

    fn token(&mut self) -> Result<()> {
        let rest = &self.bytes[self.at..];
        if matches!(self.context, Context::Object { .. }) && self.object_token()? {
            return Ok(());
        }
        let in_header = self.context == Context::Body { in_value: false };
        match *rest {
            [b'"', ..] => self.open(Context::Text(Text::Quoted), 1)?,
            [b'{', ..] if in_header => self.open(Context::Body { in_value: false }, 1)?,
            [closer @ (b')' | b']' | b'}'), ..] => self.close(closer)?,
            [b'=', ..] if in_header => (self.context, self.at) = (Context::Body { in_value: true }, self.at + 1),
            [first, ..] if is_word(first) && !first.is_ascii_digit() && first != b'-' => {
                self.at += self.run(self.at, is_word);
            }
            _ if in_header => {
                let error = unexpected(self.source, self.at);
                let continues = self.last == b'\n' && b"?:+-*/&|.".contains(&rest[0]);
                return Err(if continues { error.hint(WRAP_HINT) } else { error });
            }
            [b'{', ..] => self.open(Context::Object { item: Item::BeforeFirst, questions: 0 }, 1)?,
            [b'[', ..] => self.open(Context::Brackets(b']'), 1)?,
            [b'(', ..] => self.open(Context::Brackets(b')'), 1)?,
            [b'<', b'<', ..] => self.heredoc()?,
            [b'0'..=b'9', ..] => self.number(),
            [b'=' | b'!' | b'<' | b'>', b'=', ..] | [b':', b':', ..] => self.at += 2,
            _ => self.at += 1,
        }
        Ok(())
    }

    /// Follows an object's keys and values. Returns whether it took the token.
    fn object_token(&mut self) -> Result<bool> {
        let Context::Object { item, questions } = &mut self.context else { return Ok(false) };
        let rest = &self.bytes[self.at..];
        match (*item, rest) {
            (Item::BeforeFirst, [b'f', b'o', b'r', next, ..]) if !is_word(*next) => {
                self.context = Context::Brackets(b'}');
            }
            (_, [b'=', b'=', ..] | [b':', b':', ..]) => {}
            (_, [b'?', ..]) => *questions += 1,
            (_, [b':', ..]) if *questions > 0 => *questions -= 1,
            (Item::Key, [b'=' | b':', ..]) => {
                *item = Item::BeforeValue;
                self.fill(1, b',');
                return Ok(true);
            }
            (_, [b',' | b'}', ..]) => self.end_item()?,
            (Item::BeforeFirst | Item::BeforeKey, _) => *item = Item::Key,
            (Item::BeforeValue, _) => *item = Item::Value,
            (Item::Key | Item::Value, _) => {}
        }
        Ok(false)
    }

    fn end_item(&mut self) -> Result<()> {
        match self.context {
            Context::Object { item: Item::Key, .. } => {
                Err(self.error(self.at, "expected `=` and a value after the key"))
            }
            Context::Object { item: Item::BeforeValue, .. } => Err(self.error(self.at, "expected a value after `=`")),
            _ => {
                self.context = Context::Object { item: Item::BeforeKey, questions: 0 };
                Ok(())
            }
        }
    }

    fn line_break(&mut self) -> Result<()> {
        let ends_value =
            matches!(self.context, Context::Body { in_value: true } | Context::Object { item: Item::Value, .. });
        if ends_value && b"=?:+-*/%&|<>!.".contains(&self.last) {
            return Err(self.error(self.at, "the line ends where an expression should follow").hint(WRAP_HINT));
        }
        match self.context {
            Context::Body { .. } => {
                (self.context, self.last) = (Context::Body { in_value: false }, b'\n');
                self.at += 1;
                if self.outer.is_empty() {
                    self.tokens = 0;
                    if self.at - self.cuts.last().unwrap_or(&0) > PIECE_BYTES {
                        self.cuts.push(self.at);
                    }
                }
            }
            Context::Object { item: Item::Key | Item::BeforeValue | Item::Value, .. } => {
                self.end_item()?;
                self.fill(1, b',');
            }
            _ => self.fill(1, b' '),
        }
        Ok(())
    }

    fn number(&mut self) {
        let digits = |from| from + self.run(from, |byte| byte.is_ascii_digit());
        let mut end = digits(self.at);
        if self.last == b'.' {
            // An index in the old style, as in `list.0`.
            self.at = end;
            return;
        }
        if let [b'.', b'0'..=b'9', ..] | [b'.', b'e' | b'E', b'0'..=b'9', ..] = self.bytes[end..] {
            end = digits(end + 1);
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = self.bytes[end..] {
            end = digits(end + 2);
        }
        self.fill(end - self.at, b'0');
    }

    fn heredoc(&mut self) -> Result<()> {
        let line = self.line();
        let delimiter = line.trim_start_matches('<').trim_start_matches('-').trim_end_matches(['\r', '\n']);
        if delimiter.is_empty() || !delimiter.bytes().all(is_word) {
            let error = self.error(self.at, "a heredoc starts with `<<NAME` or `<<-NAME`, and then a new line");
            return Err(error.hint("nothing may follow the name, not even a space"));
        }
        self.copy[self.at] = b'"';
        self.open(Context::Text(Text::Heredoc(delimiter)), 1)?;
        self.fill(line.len() - 1, b'x');
        Ok(())
    }

    /// Takes one step inside a string.
    fn text(&mut self, text: Text<'a>) -> Result<()> {
        if let Text::Heredoc(delimiter) = text
            && self.bytes[self.at - 1] == b'\n'
            && self.line().trim() == delimiter
        {
            self.fill(self.line().trim_end().len() - 1, b'x');
            self.copy[self.at] = b'"';
            return self.close_text();
        }
        match (text, &self.bytes[self.at..]) {
            (_, [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => self.fill(3, b'x'),
            (_, [b'$', b'{', ..]) => self.open(Context::Brackets(b'}'), 2)?,
            (_, [b'%', b'{', ..]) => self.directive(text)?,
            (Text::Quoted, [b'"', ..]) => self.close_text()?,
            (Text::Quoted, [b'\n' | b'\r', ..]) => return Err(self.unclosed()),
            (Text::Quoted, [b'\\', b'"' | b'\\', ..]) => self.fill(2, b'x'),
            (_, [b'\n', ..]) => self.fill(1, b'x'),
            _ => self.fill(1 + self.run(self.at + 1, |byte| !b"$%\"\\\r\n".contains(&byte)), b'x'),
        }
        Ok(())
    }

    fn directive(&mut self, text: Text<'a>) -> Result<()> {
        let mut start = self.at + 2;
        loop {
            start += self.run(start, |byte| byte == b'~' || byte.is_ascii_whitespace());
            start += match self.bytes[start..] {
                [b'#', ..] | [b'/', b'/', ..] => self.run(start, |byte| byte != b'\n'),
                [b'/', b'*', ..] if let Some(length) = self.source.text[start + 2..].find("*/") => length + 4,
                _ => break,
            };
        }
        let keyword = &self.source.text[start..start + self.run(start, is_word)];
        match (keyword, self.context) {
            ("if", _) => self.open(Context::Directive(text, "endif"), 0)?,
            ("for", _) => self.open(Context::Directive(text, "endfor"), 0)?,
            ("else", Context::Directive(_, "endif")) => {}
            (_, Context::Directive(_, end)) if keyword == end => self.leave(),
            ("else" | "endif" | "endfor", _) => {
                return Err(self.error(self.at, &format!("this `%{{ {keyword} }}` has nothing to match it")));
            }
            _ => {
                let error = self.error(self.at, "expected `if`, `else`, `endif`, `for` or `endfor` after `%{`");
                return Err(error.hint("write `%%{` for a literal `%{`"));
            }
        }
        self.open(Context::Brackets(b'}'), 2)
    }

    fn open(&mut self, context: Context<'a>, length: usize) -> Result<()> {
        // A string and its interpolation are two levels here, and one for the parser.
        if self.outer.len() > 2 * limits::NESTING + 1 {
            return Err(too_deep().at(&point(self.source, self.at)));
        }
        self.outer.push((self.context, self.opened));
        (self.context, self.opened) = (context, self.at);
        self.at += length;
        Ok(())
    }

    fn close(&mut self, closer: u8) -> Result<()> {
        if self.outer.is_empty() {
            return Err(self.error(self.at, &format!("this `{}` has nothing to close", char::from(closer))));
        }
        let expected = if let Context::Brackets(expected) = self.context { expected } else { b'}' };
        if closer != expected {
            let line = point(self.source, self.opened).line();
            let hint = format!("what opens on line {line} needs its `{}` first", char::from(expected));
            return Err(unexpected(self.source, self.at).hint(hint));
        }
        if let Context::Object { .. } = self.context {
            (self.copy[self.opened], self.copy[self.at]) = (b'[', b']');
        }
        self.at += 1;
        self.leave();
        Ok(())
    }

    fn close_text(&mut self) -> Result<()> {
        if let Context::Directive(..) = self.context {
            return Err(self.unclosed());
        }
        (self.at, self.last) = (self.at + 1, b'"');
        self.leave();
        Ok(())
    }

    fn leave(&mut self) {
        if let Some(outer) = self.outer.pop() {
            (self.context, self.opened) = outer;
        }
    }

    fn unclosed(&self) -> Diagnostic {
        let (what, hint) = match self.context {
            Context::Text(Text::Heredoc(delimiter)) => {
                ("heredoc", format!("end it with `{delimiter}` alone on a line"))
            }
            Context::Text(_) => ("string", "end it with `\"` on the same line, or use a heredoc".to_owned()),
            Context::Directive(_, end) => ("directive", format!("end it with `%{{ {end} }}`")),
            Context::Brackets(closer) => ("bracket", format!("end it with `{}`", char::from(closer))),
            Context::Object { .. } => ("object", "end it with `}`".to_owned()),
            Context::Body { .. } => ("block", "end it with `}`".to_owned()),
        };
        self.error(self.opened, &format!("this {what} is never closed")).hint(hint)
    }

    fn count_token(&mut self) -> Result<()> {
        self.tokens += 1;
        if self.tokens <= limits::BLOCK_TOKENS {
            return Ok(());
        }
        let summary = format!("this block has more than the limit of {} tokens", limits::BLOCK_TOKENS);
        Err(Diagnostic::error(summary).at(&point(self.source, self.at)))
    }

    fn error(&self, offset: usize, problem: &str) -> Diagnostic {
        Diagnostic::error(format!("syntax error: {problem}")).at(&point(self.source, offset))
    }

    /// The rest of the line, with its line break.
    fn line(&self) -> &'a str {
        self.source.text[self.at..].split_inclusive('\n').next().unwrap_or_default()
    }

    /// How many bytes in a row pass `test`, starting at `from`.
    fn run(&self, from: usize, test: impl Fn(u8) -> bool) -> usize {
        self.bytes[from..].iter().take_while(|byte| test(**byte)).count()
    }

    fn fill(&mut self, length: usize, byte: u8) {
        self.copy[self.at..self.at + length].fill(byte);
        self.at += length;
    }
}

const WRAP_HINT: &str = "an expression can go on over several lines only inside parentheses";

/// Whether a name can hold this byte. The parser judges characters beyond ASCII.
fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-' || !byte.is_ascii()
}
