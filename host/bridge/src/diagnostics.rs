//! Converts Bulkhead's diagnostics and attribute paths to the protocol's.
//!
//! Terraform adds the resource's address and the source lines to a diagnostic itself.

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Path, Step, Type, printable};

use bulkhead_protocol::proto::{self, SEVERITY_ERROR, SEVERITY_WARNING, Selector};

/// Converts a diagnostic. `block` is the schema of the provider, resource or data source that it is about.
pub(crate) fn to_proto(diagnostic: &Diagnostic, block: &Block) -> proto::Diagnostic {
    let path = diagnostic.path.as_ref().filter(|path| !path.steps().is_empty());
    proto::Diagnostic {
        severity: if diagnostic.is_error() { SEVERITY_ERROR } else { SEVERITY_WARNING },
        summary: printable(&diagnostic.summary).into(),
        detail: printable(&detail(diagnostic, path)).into(),
        attribute: path.map(|path| attribute_path(&prefix_in_source(path, block), block.ty())),
    }
}

/// Returns the text that Terraform shows below the summary.
fn detail(diagnostic: &Diagnostic, path: Option<&Path>) -> String {
    let mut paragraphs = Vec::new();
    // Terraform cannot point at a line of the policy, nor at an attribute that the user left out, so the text names
    // both.
    if let Some(span) = &diagnostic.span {
        paragraphs.push(format!("In {span}."));
    }
    if let Some(path) = path
        && !diagnostic.summary.contains(&format!("`{path}`"))
    {
        paragraphs.push(format!("Attribute: {path}"));
    }
    if let Some(detail) = &diagnostic.detail {
        paragraphs.push(detail.clone());
    }
    if let Some(hint) = &diagnostic.hint {
        paragraphs.push(format!("Hint: {hint}"));
    }
    // Terraform wraps a line unless it is indented, which would spoil a backtrace or a line of policy.
    let indented: Vec<_> = paragraphs.iter().map(|paragraph| paragraph.replace('\n', "\n  ")).collect();
    indented.join("\n\n")
}

/// Returns as much of `path` as Terraform can find in the source: nested blocks, then an argument, then one element of
/// that argument. Given a longer path, Terraform points at the whole resource.
fn prefix_in_source(path: &Path, block: &Block) -> Path {
    // This becomes `None` once the path has reached an argument.
    let mut current_block = Some(block);
    let mut has_element = false;
    let mut length = 0;
    for step in path.steps() {
        match (current_block, step) {
            (Some(block), Step::Attribute(name)) => current_block = nested_block(block, name),
            (Some(_), Step::Key(_) | Step::Index(_)) => {}
            (None, Step::Key(_) | Step::Index(_)) if !has_element => has_element = true,
            (None, _) => break,
        }
        length += 1;
    }
    path.steps()[..length].iter().cloned().collect()
}

/// Returns the schema of the nested block `name`, or `None` if that name is not a block's.
fn nested_block<'a>(block: &'a Block, name: &str) -> Option<&'a Block> {
    let nested = block.attributes().get(name)?.nested.as_ref()?;
    if nested.is_block { Some(&nested.block) } else { None }
}

/// Converts as much of `path` as Terraform can follow in a value of type `ty`. The elements of a set have no address.
pub(crate) fn attribute_path(path: &Path, mut ty: &Type) -> proto::AttributePath {
    let mut steps = Vec::new();
    for step in path.steps() {
        if matches!(ty, Type::Set(_)) {
            break;
        }
        let Some(member_type) = ty.member(step) else { break };
        ty = member_type;
        let selector = match step {
            Step::Attribute(name) => Selector::Attribute(name.to_string()),
            Step::Key(key) => Selector::Key(key.to_string()),
            Step::Index(index) => Selector::Index(*index as i64),
        };
        steps.push(proto::Step { selector: Some(selector) });
    }
    proto::AttributePath { steps }
}
