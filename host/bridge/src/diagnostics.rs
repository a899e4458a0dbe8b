//! Our diagnostics and paths in Terraform's form. It adds the address and the source itself.

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Path, Step, Type, printable};

use crate::proto::{self, Selector};

const ERROR: i32 = 1;
const WARNING: i32 = 2;

/// `block` is what the diagnostic is about.
pub(crate) fn diagnostic(ours: Diagnostic, block: &Block) -> proto::Diagnostic {
    // Terraform cannot point at a line of the policy, nor at an attribute that the user left out.
    let place = ours.span.as_ref().map(|span| format!("In {span}."));
    let about = ours.path.as_ref().filter(|path| !path.steps().is_empty());
    let unnamed =
        about.filter(|path| !ours.summary.contains(&format!("`{path}`"))).map(|path| format!("Attribute: {path}"));
    let hint = ours.hint.as_ref().map(|hint| format!("Hint: {hint}"));
    let paragraphs = [place, unnamed, ours.detail.clone(), hint].into_iter().flatten();
    // Terraform wraps a line unless it is indented, which would spoil a backtrace or a line of policy.
    let paragraphs = paragraphs.map(|text| text.replace('\n', "\n  "));
    proto::Diagnostic {
        severity: if ours.is_error() { ERROR } else { WARNING },
        summary: printable(&ours.summary).into(),
        detail: printable(&paragraphs.collect::<Vec<_>>().join("\n\n")).into(),
        attribute: about.map(|path| attribute_path(&in_source(path, block), block.ty())),
    }
}

/// As much of `path` as Terraform can find in the source: blocks, an argument, and one element of that.
/// Given more, it points at the whole resource.
fn in_source(path: &Path, block: &Block) -> Path {
    let mut inside = Some(block);
    let mut has_element = false;
    let found = path.steps().iter().take_while(|step| match (step, inside) {
        (Step::Attribute(name), Some(block)) => {
            let nested = block.attributes().get(name).and_then(|attribute| attribute.nested.as_ref());
            inside = nested.filter(|nested| nested.is_block).map(|nested| &nested.block);
            true
        }
        (Step::Attribute(_), None) => false,
        (_, Some(_)) => true,
        (_, None) => !std::mem::replace(&mut has_element, true),
    });
    found.cloned().collect()
}

/// As much of `path` as Terraform can follow in a value of type `ty`: the elements of a set have no address.
pub(crate) fn attribute_path(path: &Path, mut ty: &Type) -> proto::AttributePath {
    let steps = path.steps().iter().map_while(|step| {
        ty = ty.member(step).filter(|_| !matches!(ty, Type::Set(_)))?;
        let selector = match step {
            Step::Attribute(name) => Selector::Attribute(name.to_string()),
            Step::Key(key) => Selector::Key(key.to_string()),
            Step::Index(index) => Selector::Index(*index as i64),
        };
        Some(proto::Step { selector: Some(selector) })
    });
    proto::AttributePath { steps: steps.collect() }
}
