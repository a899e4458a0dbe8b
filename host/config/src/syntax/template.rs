//! Lowers strings, heredocs and template files: escapes, strip markers and indentation.

use std::ops::Range;

use bulkhead_model::{Diagnostic, Span, Str, Value};
use hcl_edit::template::{Directive, Element, Strip, Template};

use super::lower::Lowering;
use super::{Expr, For, Kind, Result, span};
use crate::source::normalize;

/// A template laid flat, because stripping and indentation take no notice of how directives nest.
enum Token {
    /// Outside quotes, one line at most: a strip marker reaches no further.
    Literal(String),
    Interpolation(Expr),
    If(Expr),
    Else,
    For(Option<Str>, Str, Expr),
    End,
}

struct Tokens {
    list: Vec<Token>,
    /// The part of the source between the delimiters.
    content: Range<usize>,
    quoted: bool,
    strips_next: bool,
}

impl Tokens {
    fn new(content: Range<usize>, quoted: bool) -> Self {
        Self { list: Vec::new(), content, quoted, strips_next: false }
    }

    fn push_literal(&mut self, text: &str) {
        let text = if std::mem::take(&mut self.strips_next) { text.trim_start() } else { text };
        self.list.push(Token::Literal(text.to_owned()));
    }

    fn push(&mut self, token: Token, strip: Strip) {
        if let (true, Some(Token::Literal(before))) = (strip.strip_start(), self.list.last_mut()) {
            before.truncate(before.trim_end().len());
        }
        self.strips_next = strip.strip_end();
        self.list.push(token);
    }

    /// Takes from each line the indentation that all of them share. Blank lines have no say.
    fn dedent(&mut self) {
        let (mut shared, mut lines, mut starts_line) = (usize::MAX, Vec::new(), true);
        for token in &mut self.list {
            let Token::Literal(text) = token else {
                shared = if std::mem::take(&mut starts_line) { 0 } else { shared };
                continue;
            };
            let is_blank = text.ends_with('\n') && text.trim().is_empty();
            if std::mem::replace(&mut starts_line, text.ends_with('\n')) && !is_blank {
                shared = shared.min(text.chars().take_while(|c| c.is_whitespace()).count());
                lines.push(text);
            }
        }
        for text in lines {
            *text = text.chars().skip(shared).collect();
        }
    }

    fn finish(mut self, span: Span) -> Expr {
        // `"${x}"` is `x` itself, whatever its type.
        if let [Token::Interpolation(_)] = self.list[..]
            && let Some(Token::Interpolation(only)) = self.list.pop()
        {
            return only;
        }
        nest(&mut self.list.into_iter(), &span).0
    }
}

/// Builds a template of the tokens up to the next `Else` or `End`, and says whether it was `Else`.
fn nest(tokens: &mut impl Iterator<Item = Token>, span: &Span) -> (Expr, bool) {
    let expr = |kind| Expr { kind, span: span.clone() };
    let literal = |text: &str| expr(Kind::Literal(Value::String(normalize(text))));
    let (mut parts, mut text) = (Vec::new(), String::new());
    let at_else = loop {
        let part = match tokens.next() {
            Some(Token::Literal(more)) => {
                text += &more;
                continue;
            }
            Some(Token::Interpolation(part)) => part,
            Some(Token::If(condition)) => {
                let (then, has_else) = nest(tokens, span);
                let otherwise = if has_else { nest(tokens, span).0 } else { literal("") };
                expr(Kind::Conditional(Box::new([condition, then, otherwise])))
            }
            Some(Token::For(key_name, value_name, collection)) => {
                let value = nest(tokens, span).0;
                let each = For { key_name, value_name, collection, key: None, value, groups: false, condition: None };
                expr(Kind::Join(Box::new(expr(Kind::For(Box::new(each))))))
            }
            Some(Token::Else) => break true,
            Some(Token::End) | None => break false,
        };
        parts.extend((!text.is_empty()).then(|| literal(&std::mem::take(&mut text))));
        parts.push(part);
    };
    if parts.is_empty() {
        return (literal(&text), at_else);
    }
    parts.extend((!text.is_empty()).then(|| literal(&text)));
    (expr(Kind::Template(parts.into())), at_else)
}

impl Lowering<'_> {
    /// Lowers a quoted string or a heredoc. It has a `template` unless it is all literal.
    pub(super) fn string(&mut self, template: Option<&Template>, span: Span) -> Result<Expr> {
        let Range { start, end } = span.range;
        let written = &self.source.text[start..end];
        let mut tokens = match written.find('\n').zip(written.rfind('\n')).filter(|_| written.starts_with('<')) {
            Some((first, last)) => Tokens::new(start + first + 1..start + last + 1, false),
            None => Tokens::new(start + 1..end - 1, true),
        };
        match template {
            Some(template) => self.flatten(template, &mut tokens)?,
            None => self.literal(start..end, &mut tokens)?,
        }
        if written.starts_with("<<-") {
            tokens.dedent();
        }
        Ok(tokens.finish(span))
    }

    /// Lowers a text that is all one template.
    pub(super) fn whole_template(mut self, template: &Template) -> Result<Expr> {
        let mut tokens = Tokens::new(0..self.source.text.len(), false);
        self.flatten(template, &mut tokens)?;
        Ok(tokens.finish(span(self.source, 0..0)))
    }

    fn flatten(&mut self, template: &Template, tokens: &mut Tokens) -> Result<()> {
        template.iter().try_for_each(|element| match element {
            Element::Literal(literal) => self.literal(self.range(literal), tokens),
            Element::Interpolation(inner) => {
                tokens.push(Token::Interpolation(self.expr(&inner.expr)?), inner.strip);
                Ok(())
            }
            Element::Directive(directive) => self.directive(directive, tokens),
        })
    }

    fn directive(&mut self, directive: &Directive, tokens: &mut Tokens) -> Result<()> {
        match directive {
            Directive::If(choice) => {
                tokens.push(Token::If(self.expr(&choice.if_expr.cond_expr)?), choice.if_expr.strip);
                self.flatten(&choice.if_expr.template, tokens)?;
                if let Some(otherwise) = &choice.else_expr {
                    tokens.push(Token::Else, otherwise.strip);
                    self.flatten(&otherwise.template, tokens)?;
                }
                tokens.push(Token::End, choice.endif_expr.strip);
            }
            Directive::For(each) => {
                let head = &each.for_expr;
                let collection = self.expr(&head.collection_expr)?;
                self.binding((head.key_var.as_ref(), &head.value_var), |this, key, value| {
                    tokens.push(Token::For(key, value, collection), head.strip);
                    this.flatten(&head.template, tokens)
                })?;
                tokens.push(Token::End, each.endfor_expr.strip);
            }
        }
        Ok(())
    }

    fn literal(&self, range: Range<usize>, tokens: &mut Tokens) -> Result<()> {
        // To the parser, a heredoc's first and last lines are literal text too.
        let range = range.start.max(tokens.content.start)..range.end.min(tokens.content.end);
        if tokens.quoted {
            tokens.push_literal(&self.unescape(range)?);
            return Ok(());
        }
        // A heredoc's line ends are those of its editor or checkout. A template file's are its content.
        let is_heredoc = tokens.content.start > 0;
        for line in self.source.text.get(range).unwrap_or_default().split_inclusive('\n') {
            match line.strip_suffix("\r\n").filter(|_| is_heredoc) {
                Some(bare) => tokens.push_literal(&unescape_markers(&format!("{bare}\n"))),
                None => tokens.push_literal(&unescape_markers(line)),
            }
        }
        Ok(())
    }

    /// The text that a stretch of a quoted string stands for.
    pub(super) fn unescape(&self, range: Range<usize>) -> Result<String> {
        let mut rest = &self.source.text[range.clone()];
        let mut text = String::with_capacity(rest.len());
        while let Some((before, after)) = rest.split_once('\\') {
            let Some((character, length)) = escape(after) else {
                let start = range.end - after.len() - 1;
                return Err(Diagnostic::error("syntax error: this is not an escape sequence")
                    .hint(r#"write `\\` for a backslash; the others are \n, \r, \t, \", \uNNNN and \UNNNNNNNN"#)
                    .at(&span(self.source, start..self.source.text.ceil_char_boundary(start + 2))));
            };
            text += &unescape_markers(before);
            text.push(character);
            rest = &after[length..];
        }
        Ok(text + &unescape_markers(rest))
    }
}

fn unescape_markers(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains('{') { text.replace("$${", "${").replace("%%{", "%{").into() } else { text.into() }
}

/// Reads what follows a backslash: the character meant, and how many bytes stand for it.
fn escape(text: &str) -> Option<(char, usize)> {
    let code = |length: usize| {
        let digits = text.get(1..=length).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, length + 1))
    };
    match text.chars().next()? {
        'n' => Some(('\n', 1)),
        'r' => Some(('\r', 1)),
        't' => Some(('\t', 1)),
        same @ ('"' | '\\') => Some((same, 1)),
        'u' => code(4),
        'U' => code(8),
        _ => None,
    }
}
