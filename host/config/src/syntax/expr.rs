//! Expressions, as a tree that is compact and can be shared between threads.

use bulkhead_model::{Span, Step, Str, Value};
pub(crate) use hcl_edit::expr::{BinaryOperator, UnaryOperator};

use crate::{Mention, Reference};

/// An expression that has not been evaluated.
#[derive(Debug, Clone)]
pub struct Expr {
    pub(crate) kind: Kind,
    pub(crate) span: Span,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Literal(Value),
    /// Parts to be joined into a string.
    Template(Box<[Expr]>),
    /// A template's `for` directive: a tuple of strings to be joined.
    Join(Box<Expr>),
    Tuple(Box<[Expr]>),
    Object(Box<[(Expr, Expr)]>),
    Reference(Reference),
    /// A variable of a `for`.
    Bound(Str),
    /// Any other name: a variable of a template file, a keyword such as `string`, or a mistake.
    Name(Str),
    Traversal(Box<Expr>, Box<[Access]>),
    Call(Box<Call>),
    Unary(UnaryOperator, Box<Expr>),
    Binary(BinaryOperator, Box<[Expr; 2]>),
    Conditional(Box<[Expr; 3]>),
    For(Box<For>),
}

/// One step of a traversal. The steps lie flat, so that no chain of them makes the tree deep.
#[derive(Debug, Clone)]
pub(crate) enum Access {
    Attribute(Str, Span),
    Index(Expr),
    /// Applies this many of the following steps to each element.
    Splat(usize, Span),
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub(crate) name: Str,
    pub(crate) name_span: Span,
    pub(crate) arguments: Box<[Expr]>,
    /// Whether the last argument is followed by `...`.
    pub(crate) expands: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct For {
    pub(crate) key_name: Option<Str>,
    pub(crate) value_name: Str,
    pub(crate) collection: Expr,
    /// Present when the result is an object.
    pub(crate) key: Option<Expr>,
    pub(crate) value: Expr,
    pub(crate) groups: bool,
    pub(crate) condition: Option<Expr>,
}

impl Expr {
    /// Where it is written.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// All that it refers to, in the order written, repeats included.
    pub fn references(&self) -> Vec<Mention<'_>> {
        let mut found = Vec::new();
        self.walk(&mut |expr| found.extend(expr.mention()));
        found
    }

    pub(crate) fn mention(&self) -> Option<Mention<'_>> {
        if let Kind::Reference(reference) = &self.kind { Some(Mention { reference, span: &self.span }) } else { None }
    }

    /// Visits this expression and all those inside it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        let mut inside = |expr: &'a Self| expr.walk(visit);
        match &self.kind {
            Kind::Literal(_) | Kind::Reference(_) | Kind::Bound(_) | Kind::Name(_) => {}
            Kind::Template(parts) | Kind::Tuple(parts) => parts.iter().for_each(inside),
            Kind::Join(inner) | Kind::Unary(_, inner) => inside(inner),
            Kind::Object(entries) => entries.iter().flat_map(|(key, value)| [key, value]).for_each(inside),
            Kind::Traversal(base, steps) => {
                inside(base);
                for step in steps {
                    if let Access::Index(key) = step {
                        inside(key);
                    }
                }
            }
            Kind::Call(call) => call.arguments.iter().for_each(inside),
            Kind::Binary(_, operands) => operands.iter().for_each(inside),
            Kind::Conditional(parts) => parts.iter().for_each(inside),
            Kind::For(each) => {
                [&each.collection]
                    .into_iter()
                    .chain(&each.key)
                    .chain([&each.value])
                    .chain(&each.condition)
                    .for_each(inside);
            }
        }
    }

    /// Says that this expression and all its parts are written at `span`.
    pub(super) fn move_to(&mut self, span: &Span) {
        self.span = span.clone();
        let inside = |expr: &mut Self| expr.move_to(span);
        match &mut self.kind {
            Kind::Literal(_) | Kind::Reference(_) | Kind::Bound(_) | Kind::Name(_) => {}
            Kind::Template(parts) | Kind::Tuple(parts) => parts.iter_mut().for_each(inside),
            Kind::Join(inner) | Kind::Unary(_, inner) => inside(inner),
            Kind::Object(entries) => entries.iter_mut().flat_map(|(key, value)| [key, value]).for_each(inside),
            Kind::Traversal(base, steps) => {
                inside(base);
                for step in steps {
                    match step {
                        Access::Index(key) => inside(key),
                        Access::Attribute(_, own) | Access::Splat(_, own) => *own = span.clone(),
                    }
                }
            }
            Kind::Call(call) => {
                call.name_span = span.clone();
                call.arguments.iter_mut().for_each(inside);
            }
            Kind::Binary(_, operands) => operands.iter_mut().for_each(inside),
            Kind::Conditional(parts) => parts.iter_mut().for_each(inside),
            Kind::For(each) => {
                let For { collection, key, value, condition, .. } = &mut **each;
                [collection, value].into_iter().chain(key).chain(condition).for_each(inside);
            }
        }
    }

    /// The text, if this is a string with nothing interpolated.
    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Kind::Literal(value) = &self.kind { value.as_str() } else { None }
    }

    /// The expression as written.
    pub(crate) fn source_text(&self) -> &str {
        self.span.source.text.get(self.span.range.clone()).unwrap_or_default()
    }

    /// The expression for the part of the value at `step`, if that part is written out.
    pub(crate) fn part(&self, step: &Step) -> Option<&Self> {
        match (&self.kind, step) {
            (Kind::Tuple(elements), Step::Index(index)) => elements.get(*index),
            (Kind::Object(entries), Step::Attribute(name) | Step::Key(name)) => {
                entries.iter().rfind(|(key, _)| key.as_text() == Some(name)).map(|(_, value)| value)
            }
            _ => None,
        }
    }

    /// The innermost expression that is written out on the way along `steps`.
    pub(crate) fn nearest(&self, steps: &[Step]) -> &Self {
        match steps.split_first().and_then(|(step, rest)| Some((self.part(step)?, rest))) {
            Some((part, rest)) => part.nearest(rest),
            None => self,
        }
    }
}
