//! JSON text as expressions that know their place, and such expressions as bodies.
//!
//! JSON does not say which objects are blocks. A body starts with arguments only, and whoever knows
//! better [picks out](Body::with_blocks) the blocks: first the language, later a provider's schema.

use std::borrow::Cow;
use std::collections::HashSet;
use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Number, Source, Span, Str, Value};
use serde_json::value::RawValue;

use super::{Argument, Block, Body, Expr, Kind, Result, is_json, point, span, too_deep};
use crate::limits;
use crate::source::normalize;

/// The name of a property that is a comment.
pub(super) const COMMENT: &str = "//";

/// Parses a file as a body without blocks, whose strings mean just what they say.
pub(super) fn parse(source: &Arc<Source>) -> Result<Body> {
    check_limits(source)?;
    serde_json::from_str::<&RawValue>(&source.text).map_err(|error| explain(&error, source))?;
    match value(source, &mut tokens(&source.text).peekable())? {
        // A `null` here is an export that failed, not a wish to destroy everything.
        Expr { kind: Kind::Literal(_), span } => Err(Diagnostic::error("the file must hold a JSON object").at(&span)),
        object => Body::of_json(&object, span(source, 0..0)),
    }
}

/// Where the brackets, strings and other values are. In valid JSON, commas and colons add nothing.
fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    let is_filler = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':');
    let is_bracket = |byte: &u8| matches!(byte, b'[' | b']' | b'{' | b'}');
    std::iter::from_fn(move || {
        let start = end + bytes.get(end..)?.iter().position(|byte| !is_filler(byte))?;
        end = start + 1;
        if bytes[start] == b'"' {
            while let Some(&byte) = bytes.get(end) {
                end += if byte == b'\\' { 2 } else { 1 };
                if byte == b'"' {
                    break;
                }
            }
        } else if !is_bracket(&bytes[start]) {
            end += bytes[end..].iter().take_while(|byte| !is_filler(byte) && !is_bracket(byte)).count();
        }
        Some(start..end)
    })
}

fn check_limits(source: &Arc<Source>) -> Result<()> {
    let mut depth = 0_usize;
    for (count, token) in tokens(&source.text).enumerate() {
        match source.text.as_bytes()[token.start] {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > limits::NESTING {
            return Err(too_deep().at(&point(source, token.start)));
        }
        if count >= limits::BLOCK_TOKENS {
            let summary = format!("this file has more than the limit of {} tokens", limits::BLOCK_TOKENS);
            return Err(Diagnostic::error(summary).hint("split it into several files").at(&point(source, token.start)));
        }
    }
    Ok(())
}

/// Takes the next value of a text that is known to be valid.
fn value(source: &Arc<Source>, tokens: &mut Peekable<impl Iterator<Item = Range<usize>>>) -> Result<Expr> {
    let mut span = span(source, tokens.next().unwrap_or_default());
    let text = &source.text[span.range.clone()];
    let kind = match text {
        "null" => Kind::Literal(Value::NULL),
        "true" | "false" => Kind::Literal((text == "true").into()),
        "[" | "{" => {
            let is_closer = |token: &Range<usize>| matches!(&source.text[token.clone()], "]" | "}");
            let mut items = Vec::new();
            span.range.end = loop {
                match tokens.next_if(is_closer) {
                    Some(closer) => break closer.end,
                    None => items.push(value(source, tokens)?),
                }
            };
            let mut items = items.into_iter();
            match text {
                "[" => Kind::Tuple(items.collect()),
                _ => Kind::Object(std::iter::from_fn(|| items.next().zip(items.next())).collect()),
            }
        }
        _ if text.starts_with('"') => match serde_json::from_str::<String>(text) {
            Ok(text) => Kind::Literal(Value::String(normalize(&text))),
            Err(_) => return Err(Diagnostic::error("invalid JSON: a `\\u` escape is half of a pair").at(&span)),
        },
        _ => match text.parse::<Number>() {
            Ok(number) => Kind::Literal(number.into()),
            Err(error) => return Err(Diagnostic::error(error.to_string()).at(&span)),
        },
    };
    Ok(Expr { kind, span })
}

fn explain(error: &serde_json::Error, source: &Arc<Source>) -> Diagnostic {
    let text = &source.text;
    if text.trim().is_empty() {
        let error = Diagnostic::error("invalid JSON: the file is empty");
        return error.hint("write `{}`, or remove it").at(&point(source, 0));
    }
    let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let at = point(source, (line_start + error.column()).saturating_sub(1));
    let (before, rest) = text.split_at(at.range.start);
    let message = error.to_string();
    let problem = message.split(" at line ").next().unwrap_or_default();
    let invalid = |problem: &str| Diagnostic::error(format!("invalid JSON: {problem}")).at(&at);
    match rest.chars().next().unwrap_or_default() {
        _ if error.is_eof() => invalid("the file ends too soon").hint("a string or a bracket is never closed"),
        _ if problem.contains("escape") => invalid(problem).hint(r"write `\\` for a backslash"),
        _ if problem.contains("control") => {
            invalid("a string holds a line break or another control character").hint(r"write it like `\n` or `\t`")
        }
        ']' | '}' if before.trim_end().ends_with(',') => invalid("a comma after the last item").hint("remove it"),
        '/' | '#' => invalid("it has no comments").hint("in a block, a property named \"//\" is one"),
        '\'' | '‘' | '’' | '“' | '”' => invalid(problem).hint("strings take straight double quotes: \"…\""),
        c if !c.is_ascii_graphic() && !c.is_ascii_whitespace() && !c.is_alphanumeric() => {
            invalid(&format!("unexpected character U+{:04X}", u32::from(c))).hint("retype it: it may be invisible")
        }
        '`' => invalid("unexpected backtick").hint("remove the Markdown fence around it"),
        _ if matches!(problem, "expected value" | "expected ident") => {
            invalid("expected a value").hint("text takes double quotes; the only bare words are true, false and null")
        }
        _ if problem == "trailing characters" => invalid("more follows the end of its one value"),
        _ => invalid(problem),
    }
}

impl Expr {
    /// The properties of a JSON object, or of an array of them, which is the way to repeat a name.
    fn properties(&self) -> Option<Vec<&(Self, Self)>> {
        let is_plain = self.source_text().starts_with(['{', '[']);
        match &self.kind {
            Kind::Literal(Value::Null(_)) => Some(Vec::new()),
            Kind::Object(entries) if is_plain => Some(entries.iter().collect()),
            Kind::Tuple(objects) if is_plain => {
                Some(objects.iter().map(Self::properties).collect::<Option<Vec<_>>>()?.concat())
            }
            _ => None,
        }
    }

    /// A property's name. Only in a value can it be a template.
    fn name(&self) -> Str {
        self.as_text().unwrap_or(self.source_text().trim_matches('"')).into()
    }

    /// Refuses an object in a JSON value that has a name twice, as the native syntax does not.
    fn check_json_keys(&self) -> Result<()> {
        match &self.kind {
            // It came from a template, or from an override file in the native syntax.
            _ if self.source_text().starts_with('"') || !is_json(&self.span.source) => Ok(()),
            Kind::Tuple(elements) => elements.iter().try_for_each(Self::check_json_keys),
            Kind::Object(entries) => {
                let mut seen = HashSet::new();
                entries.iter().try_for_each(|(key, value)| match key.as_text() {
                    Some(name) if !seen.insert(name) => Err(Diagnostic::error("this key is set twice").at(&key.span)),
                    _ => value.check_json_keys(),
                })
            }
            _ => Ok(()),
        }
    }
}

impl Body {
    fn of_json(object: &Expr, header: Span) -> Result<Self> {
        let properties = object.properties();
        let properties =
            properties.ok_or_else(|| Diagnostic::error("a JSON object is required here").at(&object.span))?;
        let arguments = properties.into_iter().filter(|(key, _)| key.as_text() != Some(COMMENT));
        let arguments = arguments.map(|(key, value)| Argument {
            name: key.name(),
            name_span: key.span.clone(),
            value: value.clone(),
        });
        Ok(Self { arguments: arguments.collect(), ..Self::empty(header) })
    }

    /// This body with blocks in place of the JSON properties for which `labels` gives a number of
    /// labels. What is in the native syntax stays as it is: after an override, a body can have both.
    pub(crate) fn with_blocks(&self, labels: impl Fn(&str) -> Option<usize>) -> Result<Cow<'_, Self>> {
        if !self.arguments.iter().any(|argument| is_json(&argument.name_span.source)) {
            return Ok(Cow::Borrowed(self));
        }
        let mut body = self.clone();
        body.pick_blocks(labels)?;
        body.check_json_values()?;
        Ok(Cow::Owned(body))
    }

    pub(super) fn pick_blocks(&mut self, labels: impl Fn(&str) -> Option<usize>) -> Result<()> {
        for argument in std::mem::take(&mut self.arguments) {
            match labels(&argument.name).filter(|_| is_json(&argument.name_span.source)) {
                Some(count) => self.add_blocks(&argument.name, &[], count, &argument.name_span, &argument.value)?,
                None => self.arguments.push(argument),
            }
        }
        self.blocks.sort_by_key(|block| block.body.span.range.start);
        Ok(())
    }

    /// Checks the arguments, once no block is left among them.
    pub(super) fn check_json_values(&self) -> Result<()> {
        self.check_unique()?;
        self.arguments.iter().try_for_each(|argument| argument.value.check_json_keys())
    }

    /// Each label is one level of objects. Below them stands a body, or an array of bodies.
    fn add_blocks(&mut self, name: &Str, labels: &[Str], count: usize, header: &Span, json: &Expr) -> Result<()> {
        if labels.len() < count {
            let properties = json.properties().filter(|properties| !properties.is_empty()).ok_or_else(|| {
                let shape = format!("\"{name}\": {}{{ … }}{}", "{ \"LABEL\": ".repeat(count), " }".repeat(count));
                let error = Diagnostic::error(format!("a `{name}` block needs a label here")).at(&json.span);
                error.hint(format!("write it like `{shape}`; a \"//\" comment can stand only in the innermost object"))
            })?;
            return properties.into_iter().try_for_each(|(label, inner)| {
                self.add_blocks(name, &[labels, &[label.name()]].concat(), count, &label.span, inner)
            });
        }
        let mut add = |json: &Expr, header: Span| {
            self.blocks.push(Block { name: name.clone(), labels: labels.into(), body: Self::of_json(json, header)? });
            Ok(())
        };
        match &json.kind {
            Kind::Literal(Value::Null(_)) => Ok(()),
            Kind::Tuple(bodies) if json.source_text().starts_with('[') => {
                bodies.iter().try_for_each(|body| add(body, point(&header.source, body.span.range.start)))
            }
            _ => add(json, header.clone()),
        }
    }
}
