//! The syntax tree of expressions. It is compact, and can be shared between threads.

use bulkhead_model::{Span, Step, Str, Value};
pub(crate) use hcl_edit::expr::{BinaryOperator, UnaryOperator};

use crate::reference::{Reference, ReferenceUse};

/// An expression that has not been evaluated.
#[derive(Debug, Clone)]
pub struct Expr {
    pub(crate) kind: ExprKind,
    pub(crate) span: Span,
}

#[derive(Debug, Clone)]
pub(crate) enum ExprKind {
    Literal(Value),
    /// A string template, whose parts are concatenated.
    Template(Box<[Expr]>),
    /// A template's `for` directive. The inner expression gives a tuple of strings, which are concatenated.
    TemplateJoin(Box<Expr>),
    Tuple(Box<[Expr]>),
    /// An object, as pairs of a key and a value.
    Object(Box<[(Expr, Expr)]>),
    Reference(Reference),
    /// A variable of an enclosing `for`, or the iterator of an enclosing `dynamic` block.
    BoundVariable(Str),
    /// Any other name: a variable of a template file, a keyword such as `string`, or a mistake.
    Name(Str),
    /// An expression followed by attributes, indexes or splats.
    Traversal(Box<Expr>, Box<[TraversalStep]>),
    Call(Box<FunctionCall>),
    Unary(UnaryOperator, Box<Expr>),
    Binary(BinaryOperator, Box<[Expr; 2]>),
    /// A conditional, as its condition, its true result and its false result.
    Conditional(Box<[Expr; 3]>),
    For(Box<ForExpr>),
}

/// One step of a traversal. The steps are kept in a flat list, so that a long chain does not make the tree deep.
#[derive(Debug, Clone)]
pub(crate) enum TraversalStep {
    Attribute(Str, Span),
    Index(Expr),
    /// A splat, which applies this many of the following steps to each element.
    Splat(usize, Span),
}

#[derive(Debug, Clone)]
pub(crate) struct FunctionCall {
    pub(crate) name: Str,
    pub(crate) name_span: Span,
    pub(crate) arguments: Box<[Expr]>,
    /// Whether the last argument is followed by `...`.
    pub(crate) expands_last_argument: bool,
}

/// A `for` expression. Its fullest form is `{ for key_name, value_name in collection : key => value... if condition }`.
#[derive(Debug, Clone)]
pub(crate) struct ForExpr {
    pub(crate) key_name: Option<Str>,
    pub(crate) value_name: Str,
    pub(crate) collection: Expr,
    /// The key of each entry if the result is an object, and `None` if the result is a tuple.
    pub(crate) key: Option<Expr>,
    pub(crate) value: Expr,
    /// Whether the value is followed by `...`, which groups the values that have the same key.
    pub(crate) is_grouping: bool,
    pub(crate) condition: Option<Expr>,
}

impl Expr {
    /// Returns the place where the expression is written.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// Returns every reference in the expression in the order written, including repeated ones.
    pub fn references(&self) -> Vec<ReferenceUse<'_>> {
        let mut mentions = Vec::new();
        self.walk(&mut |expr| expr.push_mention(&mut mentions));
        mentions
    }

    /// Adds this expression to `mentions` if it is itself a reference.
    pub(crate) fn push_mention<'a>(&'a self, mentions: &mut Vec<ReferenceUse<'a>>) {
        if let ExprKind::Reference(reference) = &self.kind {
            mentions.push(ReferenceUse { reference, span: &self.span });
        }
    }

    /// Visits this expression and all those inside it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        match &self.kind {
            ExprKind::Literal(_) | ExprKind::Reference(_) | ExprKind::BoundVariable(_) | ExprKind::Name(_) => {}
            ExprKind::Template(parts) | ExprKind::Tuple(parts) => walk_all(parts, visit),
            ExprKind::TemplateJoin(inner) | ExprKind::Unary(_, inner) => inner.walk(visit),
            ExprKind::Object(entries) => {
                for (key, value) in entries {
                    key.walk(visit);
                    value.walk(visit);
                }
            }
            ExprKind::Traversal(base, steps) => {
                base.walk(visit);
                for step in steps {
                    if let TraversalStep::Index(key) = step {
                        key.walk(visit);
                    }
                }
            }
            ExprKind::Call(call) => walk_all(&call.arguments, visit),
            ExprKind::Binary(_, operands) => walk_all(operands.as_slice(), visit),
            ExprKind::Conditional(parts) => walk_all(parts.as_slice(), visit),
            ExprKind::For(for_expr) => {
                for_expr.collection.walk(visit);
                if let Some(key) = &for_expr.key {
                    key.walk(visit);
                }
                for_expr.value.walk(visit);
                if let Some(condition) = &for_expr.condition {
                    condition.walk(visit);
                }
            }
        }
    }

    /// Sets the location of this expression, and of all its parts, to `span`.
    pub(super) fn relocate(&mut self, span: &Span) {
        self.span = span.clone();
        match &mut self.kind {
            ExprKind::Literal(_) | ExprKind::Reference(_) | ExprKind::BoundVariable(_) | ExprKind::Name(_) => {}
            ExprKind::Template(parts) | ExprKind::Tuple(parts) => relocate_all(parts, span),
            ExprKind::TemplateJoin(inner) | ExprKind::Unary(_, inner) => inner.relocate(span),
            ExprKind::Object(entries) => {
                for (key, value) in entries {
                    key.relocate(span);
                    value.relocate(span);
                }
            }
            ExprKind::Traversal(base, steps) => {
                base.relocate(span);
                for step in steps {
                    match step {
                        TraversalStep::Index(key) => key.relocate(span),
                        TraversalStep::Attribute(_, step_span) | TraversalStep::Splat(_, step_span) => {
                            *step_span = span.clone();
                        }
                    }
                }
            }
            ExprKind::Call(call) => {
                call.name_span = span.clone();
                relocate_all(&mut call.arguments, span);
            }
            ExprKind::Binary(_, operands) => relocate_all(operands.as_mut_slice(), span),
            ExprKind::Conditional(parts) => relocate_all(parts.as_mut_slice(), span),
            ExprKind::For(for_expr) => {
                for_expr.collection.relocate(span);
                if let Some(key) = &mut for_expr.key {
                    key.relocate(span);
                }
                for_expr.value.relocate(span);
                if let Some(condition) = &mut for_expr.condition {
                    condition.relocate(span);
                }
            }
        }
    }

    /// Returns the text of a string literal, which is a string with nothing interpolated.
    pub(crate) fn as_text(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Literal(value) => value.as_str(),
            _ => None,
        }
    }

    /// Returns the expression as it is written in the source.
    pub(crate) fn source_text(&self) -> &str {
        self.span.source.text.get(self.span.range.clone()).unwrap_or_default()
    }

    /// Returns the expression for the element or attribute at `step`, if this expression writes it out.
    pub(crate) fn child(&self, step: &Step) -> Option<&Self> {
        match (&self.kind, step) {
            (ExprKind::Tuple(elements), Step::Index(index)) => elements.get(*index),
            (ExprKind::Object(entries), Step::Attribute(name) | Step::Key(name)) => {
                let (_, value) = entries.iter().rfind(|(key, _)| key.as_text() == Some(name))?;
                Some(value)
            }
            _ => None,
        }
    }

    /// Follows `steps` as far as the value is written out, and returns the expression that it arrives at.
    pub(crate) fn innermost_along(&self, steps: &[Step]) -> &Self {
        let mut innermost = self;
        for step in steps {
            let Some(child) = innermost.child(step) else { break };
            innermost = child;
        }
        innermost
    }
}

fn walk_all<'a>(exprs: &'a [Expr], visit: &mut dyn FnMut(&'a Expr)) {
    for expr in exprs {
        expr.walk(visit);
    }
}

fn relocate_all(exprs: &mut [Expr], span: &Span) {
    for expr in exprs {
        expr.relocate(span);
    }
}
