//! Lowers strings, heredocs and template files, and handles their escapes, strip markers (`~`) and indentation.
//!
//! A template is first flattened into a list of tokens, because stripping and indentation take no notice of how
//! directives nest. The tokens are then built into an expression.

use std::borrow::Cow;
use std::ops::Range;

use bulkhead_model::{Diagnostic, Span, Str, Value};
use hcl_edit::template::{Directive, Element, Strip, Template};

use super::lower::Lowering;
use super::{Expr, ExprKind, ForExpr, Result, span};
use crate::unicode::normalize;

/// One piece of a flattened template.
enum Token {
    /// Literal text. In a heredoc or a file it is at most one line, because a strip marker reaches no further.
    Literal(String),
    Interpolation(Expr),
    If(Expr),
    Else,
    For {
        key_name: Option<Str>,
        value_name: Str,
        collection: Expr,
    },
    /// An `endif` or an `endfor`.
    End,
}

/// A template that is being flattened.
struct FlatTemplate {
    tokens: Vec<Token>,
    /// The part of the source between the template's delimiters.
    content: Range<usize>,
    is_quoted: bool,
    /// Whether the last token ended with a strip marker.
    strips_next_literal: bool,
}

impl FlatTemplate {
    /// Starts a template that is written in quotes, and so has backslash escapes.
    fn quoted(content: Range<usize>) -> Self {
        Self { is_quoted: true, ..Self::unquoted(content) }
    }

    /// Starts a template that is a heredoc or a whole text.
    fn unquoted(content: Range<usize>) -> Self {
        Self { tokens: Vec::new(), content, is_quoted: false, strips_next_literal: false }
    }

    fn push_literal(&mut self, text: &str) {
        let text = if self.strips_next_literal { text.trim_start() } else { text };
        self.strips_next_literal = false;
        self.tokens.push(Token::Literal(text.to_owned()));
    }

    /// Adds an interpolation or a directive, and applies its strip markers.
    fn push(&mut self, token: Token, strip: Strip) {
        if strip.strip_start()
            && let Some(Token::Literal(previous)) = self.tokens.last_mut()
        {
            previous.truncate(previous.trim_end().len());
        }
        self.strips_next_literal = strip.strip_end();
        self.tokens.push(token);
    }

    /// Removes from each line the indentation that all lines share. Blank lines are ignored.
    fn dedent(&mut self) {
        let mut shared_indent = usize::MAX;
        let mut line_starts = Vec::new();
        let mut is_at_line_start = true;
        for token in &mut self.tokens {
            let Token::Literal(text) = token else {
                if is_at_line_start {
                    shared_indent = 0;
                }
                is_at_line_start = false;
                continue;
            };
            let ends_line = text.ends_with('\n');
            let is_blank = ends_line && text.trim().is_empty();
            if is_at_line_start && !is_blank {
                let indent = text.chars().take_while(|c| c.is_whitespace()).count();
                shared_indent = shared_indent.min(indent);
                line_starts.push(text);
            }
            is_at_line_start = ends_line;
        }
        for text in line_starts {
            *text = text.chars().skip(shared_indent).collect();
        }
    }

    fn into_expr(mut self, span: Span) -> Expr {
        // `"${x}"` is `x` itself, whatever its type.
        if let [Token::Interpolation(_)] = self.tokens[..]
            && let Some(Token::Interpolation(only)) = self.tokens.pop()
        {
            return only;
        }
        build_section(&mut self.tokens.into_iter(), &span).expr
    }
}

/// The part of a template up to an `else`, the end of a directive, or the end of the template.
struct Section {
    expr: Expr,
    ends_at_else: bool,
}

/// Builds an expression from the tokens up to the next `Else` or `End` that is not inside a nested directive.
fn build_section(tokens: &mut impl Iterator<Item = Token>, span: &Span) -> Section {
    let expr = |kind| Expr { kind, span: span.clone() };
    let literal = |text: &str| expr(ExprKind::Literal(Value::String(normalize(text))));
    let mut parts = Vec::new();
    let mut pending_text = String::new();
    let ends_at_else = loop {
        let part = match tokens.next() {
            Some(Token::Literal(text)) => {
                pending_text += &text;
                continue;
            }
            Some(Token::Interpolation(part)) => part,
            Some(Token::If(condition)) => {
                let true_section = build_section(tokens, span);
                let false_result =
                    if true_section.ends_at_else { build_section(tokens, span).expr } else { literal("") };
                expr(ExprKind::Conditional(Box::new([condition, true_section.expr, false_result])))
            }
            Some(Token::For { key_name, value_name, collection }) => {
                let value = build_section(tokens, span).expr;
                let for_expr =
                    ForExpr { key_name, value_name, collection, key: None, value, is_grouping: false, condition: None };
                let strings = expr(ExprKind::For(Box::new(for_expr)));
                expr(ExprKind::TemplateJoin(Box::new(strings)))
            }
            Some(Token::Else) => break true,
            Some(Token::End) | None => break false,
        };
        if !pending_text.is_empty() {
            parts.push(literal(&pending_text));
            pending_text.clear();
        }
        parts.push(part);
    };
    if parts.is_empty() {
        return Section { expr: literal(&pending_text), ends_at_else };
    }
    if !pending_text.is_empty() {
        parts.push(literal(&pending_text));
    }
    Section { expr: expr(ExprKind::Template(parts.into())), ends_at_else }
}

impl Lowering<'_> {
    /// Lowers a quoted string or a heredoc. `template` is `None` if it has only literal text.
    pub(super) fn lower_string(&mut self, template: Option<&Template>, span: Span) -> Result<Expr> {
        let Range { start, end } = span.range;
        let source_text = &self.source.text[start..end];
        let is_heredoc = source_text.starts_with('<');
        let mut flat = if is_heredoc
            && let Some(first_newline) = source_text.find('\n')
            && let Some(last_newline) = source_text.rfind('\n')
        {
            FlatTemplate::unquoted(start + first_newline + 1..start + last_newline + 1)
        } else {
            FlatTemplate::quoted(start + 1..end - 1)
        };
        match template {
            Some(template) => self.flatten(template, &mut flat)?,
            None => self.flatten_literal(start..end, &mut flat)?,
        }
        if source_text.starts_with("<<-") {
            flat.dedent();
        }
        Ok(flat.into_expr(span))
    }

    /// Lowers a source that is one template from start to end, with no delimiters.
    pub(super) fn lower_whole_template(mut self, template: &Template) -> Result<Expr> {
        let mut flat = FlatTemplate::unquoted(0..self.source.text.len());
        self.flatten(template, &mut flat)?;
        Ok(flat.into_expr(span(self.source, 0..0)))
    }

    fn flatten(&mut self, template: &Template, flat: &mut FlatTemplate) -> Result<()> {
        for element in template.iter() {
            match element {
                Element::Literal(literal) => self.flatten_literal(self.range(literal), flat)?,
                Element::Interpolation(interpolation) => {
                    let expr = self.lower_expr(&interpolation.expr)?;
                    flat.push(Token::Interpolation(expr), interpolation.strip);
                }
                Element::Directive(directive) => self.flatten_directive(directive, flat)?,
            }
        }
        Ok(())
    }

    fn flatten_directive(&mut self, directive: &Directive, flat: &mut FlatTemplate) -> Result<()> {
        match directive {
            Directive::If(directive) => {
                let condition = self.lower_expr(&directive.if_expr.cond_expr)?;
                flat.push(Token::If(condition), directive.if_expr.strip);
                self.flatten(&directive.if_expr.template, flat)?;
                if let Some(else_expr) = &directive.else_expr {
                    flat.push(Token::Else, else_expr.strip);
                    self.flatten(&else_expr.template, flat)?;
                }
                flat.push(Token::End, directive.endif_expr.strip);
            }
            Directive::For(directive) => {
                let header = &directive.for_expr;
                let collection = self.lower_expr(&header.collection_expr)?;
                self.with_for_variables(
                    header.key_var.as_ref(),
                    &header.value_var,
                    |lowering, key_name, value_name| {
                        flat.push(Token::For { key_name, value_name, collection }, header.strip);
                        lowering.flatten(&header.template, flat)
                    },
                )?;
                flat.push(Token::End, directive.endfor_expr.strip);
            }
        }
        Ok(())
    }

    fn flatten_literal(&self, range: Range<usize>, flat: &mut FlatTemplate) -> Result<()> {
        // To the parser, a heredoc's first and last lines are literal text too.
        let range = range.start.max(flat.content.start)..range.end.min(flat.content.end);
        if flat.is_quoted {
            flat.push_literal(&self.unescape(range)?);
            return Ok(());
        }
        // A heredoc's line endings come from the editor or the checkout, so CRLF becomes LF. A template file's line
        // endings are part of its content.
        let is_heredoc = flat.content.start > 0;
        for line in self.source.text.get(range).unwrap_or_default().split_inclusive('\n') {
            match line.strip_suffix("\r\n") {
                Some(text) if is_heredoc => flat.push_literal(&unescape_template_markers(&format!("{text}\n"))),
                _ => flat.push_literal(&unescape_template_markers(line)),
            }
        }
        Ok(())
    }

    /// Returns the text at `range`, which lies inside a quoted string, with its escape sequences decoded.
    pub(super) fn unescape(&self, range: Range<usize>) -> Result<String> {
        let mut rest = &self.source.text[range.clone()];
        let mut text = String::with_capacity(rest.len());
        while let Some((before, after)) = rest.split_once('\\') {
            let Some((character, length)) = parse_escape(after) else {
                let backslash = range.end - after.len() - 1;
                let sequence = backslash..self.source.text.ceil_char_boundary(backslash + 2);
                return Err(Diagnostic::error("syntax error: this is not an escape sequence")
                    .hint(r#"write `\\` for a backslash; the others are \n, \r, \t, \", \uNNNN and \UNNNNNNNN"#)
                    .at(&span(self.source, sequence)));
            };
            text += &unescape_template_markers(before);
            text.push(character);
            rest = &after[length..];
        }
        Ok(text + &unescape_template_markers(rest))
    }
}

/// Replaces `$${` with `${`, and `%%{` with `%{`.
fn unescape_template_markers(text: &str) -> Cow<'_, str> {
    if text.contains('{') { text.replace("$${", "${").replace("%%{", "%{").into() } else { text.into() }
}

/// Parses what follows a backslash. Returns the character that is meant, and the number of bytes that were read.
fn parse_escape(text: &str) -> Option<(char, usize)> {
    match text.chars().next()? {
        'n' => Some(('\n', 1)),
        'r' => Some(('\r', 1)),
        't' => Some(('\t', 1)),
        '"' => Some(('"', 1)),
        '\\' => Some(('\\', 1)),
        'u' => parse_unicode_escape(text, 4),
        'U' => parse_unicode_escape(text, 8),
        _ => None,
    }
}

/// Parses a `u` or a `U` that is followed by `digit_count` hexadecimal digits.
fn parse_unicode_escape(text: &str, digit_count: usize) -> Option<(char, usize)> {
    let digits = text.get(1..=digit_count)?;
    if !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let code_point = u32::from_str_radix(digits, 16).ok()?;
    Some((char::from_u32(code_point)?, digit_count + 1))
}
