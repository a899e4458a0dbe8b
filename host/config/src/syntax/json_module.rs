//! What the language makes of a `.tf.json` file: which properties are its own blocks, and whether a
//! string is a template, an expression or only text.

use std::sync::Arc;

use bulkhead_model::{Source, Str};

use super::json::{self, COMMENT};
use super::{Body, Expr, Kind, Result, expression, template};

pub(super) fn parse(source: &Arc<Source>) -> Result<Body> {
    let mut body = json::parse(source)?;
    read_body(&mut body, "", &[])?;
    Ok(body)
}

/// How many labels `name` takes, if it is one of the language's blocks inside a `parent` block.
fn labels(parent: &str, name: &str) -> Option<usize> {
    match (parent, name) {
        ("", "resource" | "data" | "ephemeral" | "action") => Some(2),
        ("", "provider" | "variable" | "output" | "module" | "check")
        | ("terraform", "backend" | "provider_meta" | "state_store")
        | ("resource" | "removed", "provisioner")
        | ("resource" | "data" | "provider", "dynamic") => Some(1),
        ("", "terraform" | "locals" | "moved" | "removed" | "import")
        | ("terraform", "required_providers" | "cloud" | "encryption")
        | ("variable", "validation")
        | ("resource" | "data" | "removed", "lifecycle")
        | ("resource" | "removed", "connection")
        | ("lifecycle" | "output", "precondition" | "postcondition") => Some(0),
        _ => None,
    }
}

/// `bound` holds the iterators of the `dynamic` blocks around.
fn read_body(body: &mut Body, kind: &str, bound: &[Str]) -> Result<()> {
    body.pick_blocks(|name| labels(kind, name))?;
    // In these a schema may yet find blocks, whose names can repeat.
    if !matches!(kind, "resource" | "data" | "provider" | "backend" | "dynamic") {
        body.check_json_values()?;
    }
    for argument in &mut body.arguments {
        match (kind, &*argument.name) {
            ("variable", "default") | ("variable" | "output", "description") => {}
            ("variable", "type")
            | ("resource" | "data" | "module" | "output", "depends_on")
            | ("lifecycle", "ignore_changes" | "replace_triggered_by")
            | ("moved" | "removed" | "import", "from" | "to") => read_expressions(&mut argument.value)?,
            ("dynamic", "for_each") => read_templates(&mut argument.value, &[])?,
            _ => read_templates(&mut argument.value, bound)?,
        }
    }
    body.blocks.iter_mut().try_for_each(|block| {
        let named = block.body.argument("iterator").and_then(Expr::as_text).map(Str::from);
        let iterator = named.or(block.labels.first().cloned()).filter(|_| &*block.name == "dynamic");
        read_body(&mut block.body, &block.name, iterator.as_slice())
    })
}

/// Reads a string, or each in an array, as the native syntax that it holds.
pub(super) fn read_expressions(json: &mut Expr) -> Result<()> {
    match &mut json.kind {
        Kind::Tuple(elements) => elements.iter_mut().try_for_each(read_expressions),
        _ => reparse(json, expression),
    }
}

/// Reads every string as a template, the names of properties included.
fn read_templates(json: &mut Expr, bound: &[Str]) -> Result<()> {
    let is_template = json.as_text().is_some_and(|text| text.contains("${") || text.contains("%{"));
    match &mut json.kind {
        Kind::Tuple(elements) => elements.iter_mut().try_for_each(|element| read_templates(element, bound)),
        Kind::Object(entries) => entries.iter_mut().try_for_each(|(key, value)| match key.as_text() {
            Some(COMMENT) => Ok(()),
            Some("dynamic") => read_dynamic(value, None, bound),
            _ => read_templates(key, bound).and_then(|()| read_templates(value, bound)),
        }),
        _ if is_template => reparse(json, |source| template(source, Some(bound))),
        _ => Ok(()),
    }
}

/// Reads what may be `dynamic` blocks deep in a body. If it is a map after all, an iterator that
/// nothing mentions does no harm.
fn read_dynamic(json: &mut Expr, label: Option<&Str>, bound: &[Str]) -> Result<()> {
    match (&mut json.kind, label) {
        (Kind::Tuple(elements), _) => elements.iter_mut().try_for_each(|element| read_dynamic(element, label, bound)),
        (Kind::Object(entries), None) => entries.iter_mut().try_for_each(|(key, value)| {
            read_dynamic(value, Some(&key.as_text().unwrap_or_default().into()), bound)?;
            read_templates(key, bound)
        }),
        (Kind::Object(entries), Some(label)) => {
            let named = entries.iter().find(|(key, _)| key.as_text() == Some("iterator"));
            let iterator = named.and_then(|(_, name)| name.as_text()).map_or(label.clone(), Str::from);
            let inside = [bound, &[iterator]].concat();
            entries.iter_mut().try_for_each(|(key, value)| match key.as_text() {
                Some(COMMENT) => Ok(()),
                Some("content" | "labels") => read_templates(value, &inside),
                _ => read_templates(key, bound).and_then(|()| read_templates(value, bound)),
            })
        }
        _ => read_templates(json, bound),
    }
}

/// Replaces a string with what `parse` makes of its text. Escapes have moved that text about, so
/// every part takes the place of the whole string.
fn reparse(json: &mut Expr, parse: impl FnOnce(&Arc<Source>) -> Result<Expr>) -> Result<()> {
    let Some(text) = json.as_text() else { return Ok(()) };
    let place = json.span.clone();
    let source = Arc::new(Source { name: String::new(), text: text.to_owned() });
    *json = parse(&source).map_err(|error| error.at(&place))?;
    json.move_to(&place);
    Ok(())
}
