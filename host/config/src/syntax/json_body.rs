//! Turns parsed JSON objects into bodies and blocks.
//!
//! JSON does not say which objects are blocks. So a body starts out with arguments only, and the blocks are
//! [extracted](Body::with_json_blocks) once it is known which names are blocks: first those of the language itself,
//! and later those in a provider's schema.

use std::borrow::Cow;
use std::collections::HashSet;

use bulkhead_model::{Diagnostic, Span, Str, Value};

use super::{Argument, Block, Body, Expr, ExprKind, Result, char_span, is_json};

/// The name of a property that is a comment.
pub(super) const COMMENT_KEY: &str = "//";

impl Body {
    /// Returns a body with one argument for each property of a JSON `object`.
    pub(super) fn from_json(object: &Expr, header: Span) -> Result<Self> {
        let Some(properties) = properties_of(object) else {
            return Err(Diagnostic::error("a JSON object is required here").at(&object.span));
        };
        let mut body = Self::empty(header);
        for (key, value) in properties {
            if key.as_text() != Some(COMMENT_KEY) {
                let name = property_name(key);
                body.arguments.push(Argument { name, name_span: key.span.clone(), value: value.clone() });
            }
        }
        Ok(body)
    }

    /// Returns this body with some of its JSON properties turned into blocks. `label_count` gives the number of labels
    /// for a name that is a block, and `None` for any other name.
    ///
    /// Whatever is in the native syntax stays as it is. After an override, one body can have parts in both syntaxes.
    pub(crate) fn with_json_blocks(&self, label_count: impl Fn(&str) -> Option<usize>) -> Result<Cow<'_, Self>> {
        if !self.arguments.iter().any(is_json_property) {
            return Ok(Cow::Borrowed(self));
        }
        let mut body = self.clone();
        body.extract_json_blocks(label_count)?;
        body.check_json_arguments()?;
        Ok(Cow::Owned(body))
    }

    /// Turns into blocks the JSON properties for which `label_count` gives a number of labels.
    pub(super) fn extract_json_blocks(&mut self, label_count: impl Fn(&str) -> Option<usize>) -> Result<()> {
        for argument in std::mem::take(&mut self.arguments) {
            match label_count(&argument.name) {
                Some(count) if is_json_property(&argument) => {
                    self.add_json_blocks(&argument.name, &[], count, &argument.name_span, &argument.value)?;
                }
                _ => self.arguments.push(argument),
            }
        }
        self.blocks.sort_by_key(|block| block.body.span.range.start);
        Ok(())
    }

    /// Checks that no argument, and no key inside one, is set twice. Blocks may repeat, so they must have been
    /// extracted first.
    pub(super) fn check_json_arguments(&self) -> Result<()> {
        self.check_unique_arguments()?;
        for argument in &self.arguments {
            check_unique_keys(&argument.value)?;
        }
        Ok(())
    }

    /// Adds the blocks of type `name` that `json` describes, given the `labels` that lead to it.
    ///
    /// Each of the `label_count` labels is one level of objects. Below them comes a body, or an array of bodies.
    fn add_json_blocks(
        &mut self,
        name: &Str,
        labels: &[Str],
        label_count: usize,
        header: &Span,
        json: &Expr,
    ) -> Result<()> {
        if labels.len() < label_count {
            let properties = properties_of(json).unwrap_or_default();
            if properties.is_empty() {
                return Err(missing_label(name, label_count, &json.span));
            }
            for (label, inner) in properties {
                let longer_labels = [labels, &[property_name(label)]].concat();
                self.add_json_blocks(name, &longer_labels, label_count, &label.span, inner)?;
            }
            return Ok(());
        }
        match &json.kind {
            ExprKind::Literal(Value::Null(_)) => Ok(()),
            ExprKind::Tuple(bodies) if json.source_text().starts_with('[') => {
                for body in bodies {
                    self.add_json_block(name, labels, char_span(&header.source, body.span.range.start), body)?;
                }
                Ok(())
            }
            _ => self.add_json_block(name, labels, header.clone(), json),
        }
    }

    fn add_json_block(&mut self, name: &Str, labels: &[Str], header: Span, object: &Expr) -> Result<()> {
        let body = Self::from_json(object, header)?;
        self.blocks.push(Block { name: name.clone(), labels: labels.into(), body });
        Ok(())
    }
}

fn is_json_property(argument: &Argument) -> bool {
    is_json(&argument.name_span.source)
}

/// Returns the properties of a JSON object, or of an array of objects, which is how JSON repeats a name.
fn properties_of(json: &Expr) -> Option<Vec<&(Expr, Expr)>> {
    // A template in a string can be parsed into an object or a tuple too, and that does not count.
    let is_written_in_json = json.source_text().starts_with(['{', '[']);
    match &json.kind {
        ExprKind::Literal(Value::Null(_)) => Some(Vec::new()),
        ExprKind::Object(entries) if is_written_in_json => Some(entries.iter().collect()),
        ExprKind::Tuple(objects) if is_written_in_json => {
            let mut properties = Vec::new();
            for object in objects {
                properties.extend(properties_of(object)?);
            }
            Some(properties)
        }
        _ => None,
    }
}

/// Returns the name of an argument or a label. If `key` was parsed as a template, its source text is the name,
/// because only a key inside a value can be a template.
fn property_name(key: &Expr) -> Str {
    key.as_text().unwrap_or(key.source_text().trim_matches('"')).into()
}

/// Refuses an object in a JSON value that has the same key twice. The native syntax allows that.
fn check_unique_keys(value: &Expr) -> Result<()> {
    // A value from a template, or from an override file in the native syntax, follows the native rules.
    if value.source_text().starts_with('"') || !is_json(&value.span.source) {
        return Ok(());
    }
    match &value.kind {
        ExprKind::Tuple(elements) => {
            for element in elements {
                check_unique_keys(element)?;
            }
        }
        ExprKind::Object(entries) => {
            let mut seen = HashSet::new();
            for (key, inner) in entries {
                if let Some(name) = key.as_text()
                    && !seen.insert(name)
                {
                    return Err(Diagnostic::error("this key is set twice").at(&key.span));
                }
                check_unique_keys(inner)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn missing_label(name: &str, label_count: usize, span: &Span) -> Diagnostic {
    let opening = "{ \"LABEL\": ".repeat(label_count);
    let closing = " }".repeat(label_count);
    let example = format!("\"{name}\": {opening}{{ … }}{closing}");
    Diagnostic::error(format!("a `{name}` block needs a label here"))
        .hint(format!("write it like `{example}`; a \"//\" comment is allowed only in the innermost object"))
        .at(span)
}
