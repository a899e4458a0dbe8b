//! The meta-arguments that several kinds of block share: `count`, `for_each` and `depends_on`.

use bulkhead_model::Diagnostic;

use super::reader::BodyReader;
use crate::reference::{Reference, ReferenceUse};
use crate::syntax::{self, Expr, ExprKind, TraversalStep};

/// The way in which a block says how many instances it has.
#[derive(Debug, Clone)]
pub enum Repetition {
    /// The block has neither `count` nor `for_each`, and so has one instance.
    Single,
    /// The block has as many instances as its `count` says.
    Count(Expr),
    /// The block has one instance for each key of its `for_each`.
    ForEach(Expr),
}

impl Repetition {
    /// Returns the expression of `count` or `for_each`.
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Single => None,
            Self::Count(expr) | Self::ForEach(expr) => Some(expr),
        }
    }

    /// Returns whether the block has `count` or `for_each`.
    pub(crate) fn is_repeated(&self) -> bool {
        self.expr().is_some()
    }

    pub(super) fn references(&self) -> Vec<ReferenceUse<'_>> {
        self.expr().map(Expr::references).unwrap_or_default()
    }

    pub(super) fn read(reader: &mut BodyReader) -> Result<Self, Diagnostic> {
        match (reader.take_optional("count"), reader.take_optional("for_each")) {
            (None, None) => Ok(Self::Single),
            (Some(count), None) => Ok(Self::Count(count)),
            (None, Some(for_each)) => Ok(Self::ForEach(for_each)),
            (Some(_), Some(for_each)) => {
                Err(Diagnostic::error("`count` and `for_each` cannot both be set").at(for_each.span()))
            }
        }
    }
}

pub(super) fn read_depends_on(reader: &mut BodyReader) -> Result<Vec<Expr>, Diagnostic> {
    let invalid = |expr: &Expr| {
        Diagnostic::error("`depends_on` must be a list of references to whole objects")
            .hint("write it like `depends_on = [local_file.page]`, with no attribute")
            .at(expr.span())
    };
    let Some(mut list) = reader.take_optional("depends_on") else { return Ok(Vec::new()) };
    syntax::unquote_references(&mut list)?;
    let ExprKind::Tuple(entries) = list.kind else { return Err(invalid(&list)) };
    if let Some(entry) = entries.iter().find(|entry| !names_whole_object(entry)) {
        return Err(invalid(entry));
    }
    Ok(entries.into())
}

/// Returns whether an entry of `depends_on` names a whole declaration, one instance of it, or an output of a module.
fn names_whole_object(entry: &Expr) -> bool {
    let ExprKind::Traversal(base, steps) = &entry.kind else { return matches!(entry.kind, ExprKind::Reference(_)) };
    let is_literal = |key: &Expr| matches!(key.kind, ExprKind::Literal(_));
    match (&base.kind, &steps[..]) {
        (ExprKind::Reference(_), [TraversalStep::Index(key)]) => is_literal(key),
        (ExprKind::Reference(Reference::Module { .. }), [TraversalStep::Attribute(..)]) => true,
        (ExprKind::Reference(Reference::Module { .. }), [TraversalStep::Index(key), TraversalStep::Attribute(..)]) => {
            is_literal(key)
        }
        // This is not a valid reference at all. It is let through because the check of names has a better error for it.
        (ExprKind::Name(_), _) => true,
        _ => false,
    }
}
