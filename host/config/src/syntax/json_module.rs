//! Applies the language's rules to a `.tf.json` file: which properties are the language's own blocks, and whether a
//! string is a template, an expression or only text.
//!
//! In this file, `iterators` always holds the iterator names of the enclosing `dynamic` blocks.

use std::sync::Arc;

use bulkhead_model::{Source, Str};

use super::json_body::COMMENT_KEY;
use super::{
    Block, Body, Expr, ExprKind, Result, TemplateContext, json, parse_expr_on_this_thread,
    parse_template_on_this_thread,
};

/// The block type that stands for the top level of a file.
const TOP_LEVEL: &str = "";

pub(super) fn parse(source: &Arc<Source>) -> Result<Body> {
    let mut body = json::parse(source)?;
    interpret_body(&mut body, TOP_LEVEL, &[])?;
    Ok(body)
}

/// Returns how many labels `name` takes, if it is one of the language's blocks inside a block of type `parent`.
fn label_count(parent: &str, name: &str) -> Option<usize> {
    match (parent, name) {
        (TOP_LEVEL, "resource" | "data" | "ephemeral" | "action") => Some(2),
        (TOP_LEVEL, "provider" | "variable" | "output" | "module" | "check")
        | ("terraform", "backend" | "provider_meta" | "state_store")
        | ("resource" | "removed", "provisioner")
        | ("resource" | "data" | "provider", "dynamic") => Some(1),
        (TOP_LEVEL, "terraform" | "locals" | "moved" | "removed" | "import")
        | ("terraform", "required_providers" | "cloud" | "encryption")
        | ("variable", "validation")
        | ("resource" | "data" | "removed", "lifecycle")
        | ("resource" | "removed", "connection")
        | ("lifecycle" | "output", "precondition" | "postcondition") => Some(0),
        _ => None,
    }
}

/// Extracts the language's blocks from the body of a `block_type` block, and parses the strings in its arguments.
fn interpret_body(body: &mut Body, block_type: &str, iterators: &[Str]) -> Result<()> {
    body.extract_json_blocks(|name| label_count(block_type, name))?;
    // In these bodies a schema may later find more blocks, whose names are allowed to repeat.
    let has_schema = matches!(block_type, "resource" | "data" | "provider" | "backend" | "dynamic");
    if !has_schema {
        body.check_json_arguments()?;
    }
    for argument in &mut body.arguments {
        let value = &mut argument.value;
        match (block_type, &*argument.name) {
            ("variable", "default") | ("variable" | "output", "description") => {}
            ("variable", "type")
            | ("resource" | "data" | "module" | "output", "depends_on")
            | ("lifecycle", "ignore_changes" | "replace_triggered_by")
            | ("moved" | "removed" | "import", "from" | "to") => parse_strings_as_expressions(value)?,
            ("dynamic", "for_each") => parse_strings_as_templates(value, &[])?,
            _ => parse_strings_as_templates(value, iterators)?,
        }
    }
    for block in &mut body.blocks {
        let iterator = iterator_of(block);
        interpret_body(&mut block.body, &block.name, iterator.as_slice())?;
    }
    Ok(())
}

/// Returns the name of a `dynamic` block's iterator, or `None` for any other block.
fn iterator_of(block: &Block) -> Option<Str> {
    if &*block.name != "dynamic" {
        return None;
    }
    match block.body.argument("iterator").and_then(Expr::as_text) {
        Some(name) => Some(name.into()),
        None => block.labels.first().cloned(),
    }
}

/// Parses a string, or each string in an array, as an expression in the native syntax.
pub(super) fn parse_strings_as_expressions(json: &mut Expr) -> Result<()> {
    let ExprKind::Tuple(elements) = &mut json.kind else { return reparse_string(json, parse_expr_on_this_thread) };
    for element in elements {
        parse_strings_as_expressions(element)?;
    }
    Ok(())
}

/// Parses every string in `json` as a template, including the names of properties.
fn parse_strings_as_templates(json: &mut Expr, iterators: &[Str]) -> Result<()> {
    let is_template = json.as_text().is_some_and(|text| text.contains("${") || text.contains("%{"));
    if is_template {
        let context = TemplateContext::Module { iterators };
        return reparse_string(json, |source| parse_template_on_this_thread(source, context));
    }
    match &mut json.kind {
        ExprKind::Tuple(elements) => {
            for element in elements {
                parse_strings_as_templates(element, iterators)?;
            }
        }
        ExprKind::Object(entries) => {
            for (key, value) in entries {
                match key.as_text() {
                    Some(COMMENT_KEY) => {}
                    Some("dynamic") => parse_strings_in_dynamic(value, None, iterators)?,
                    _ => parse_strings_in_property(key, value, iterators)?,
                }
            }
        }
        _ => {}
    }
    Ok(())
}

fn parse_strings_in_property(key: &mut Expr, value: &mut Expr, iterators: &[Str]) -> Result<()> {
    parse_strings_as_templates(key, iterators)?;
    parse_strings_as_templates(value, iterators)
}

/// Parses the strings under a property named `dynamic` that lies deep in a body. `label` is `None` until the level of
/// objects that gives the label has been passed.
///
/// Only a schema can tell whether these are `dynamic` blocks. If they turn out to be a map, an iterator that nothing
/// mentions does no harm.
fn parse_strings_in_dynamic(json: &mut Expr, label: Option<&Str>, iterators: &[Str]) -> Result<()> {
    match (&mut json.kind, label) {
        (ExprKind::Tuple(elements), _) => {
            for element in elements {
                parse_strings_in_dynamic(element, label, iterators)?;
            }
        }
        (ExprKind::Object(entries), None) => {
            for (key, value) in entries {
                let label = Str::from(key.as_text().unwrap_or_default());
                parse_strings_in_dynamic(value, Some(&label), iterators)?;
                parse_strings_as_templates(key, iterators)?;
            }
        }
        (ExprKind::Object(entries), Some(label)) => {
            let iterator_property = entries.iter().find(|(key, _)| key.as_text() == Some("iterator"));
            let iterator = match iterator_property.and_then(|(_, value)| value.as_text()) {
                Some(name) => Str::from(name),
                None => label.clone(),
            };
            let inner_iterators = [iterators, &[iterator]].concat();
            for (key, value) in entries {
                match key.as_text() {
                    Some(COMMENT_KEY) => {}
                    Some("content" | "labels") => parse_strings_as_templates(value, &inner_iterators)?,
                    _ => parse_strings_in_property(key, value, iterators)?,
                }
            }
        }
        _ => parse_strings_as_templates(json, iterators)?,
    }
    Ok(())
}

/// Replaces a string with the expression that `parse` makes of its text, and leaves any other value as it is.
///
/// JSON's escapes shift the offsets in that text, so every part of the result gets the location of the whole string.
fn reparse_string(json: &mut Expr, parse: impl FnOnce(&Arc<Source>) -> Result<Expr>) -> Result<()> {
    let Some(text) = json.as_text() else { return Ok(()) };
    let span = json.span.clone();
    let source = Arc::new(Source { name: String::new(), text: text.to_owned() });
    *json = parse(&source).map_err(|error| error.at(&span))?;
    json.relocate(&span);
    Ok(())
}
