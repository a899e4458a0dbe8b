//! Turns hcl-edit's tree of the masked text into our own tree of the original.

use std::ops::Range;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Number, Source, Span, Str, Value};
use hcl_edit::expr::{self as hcl, Expression, TraversalOperator};
use hcl_edit::structure::{self, BlockLabel, Structure};
use hcl_edit::{Decorated, Ident};

use super::{Access, Argument, Block, Body, Call, Expr, For, Kind, Result, UnaryOperator, span, unexpected};
use crate::Reference;
use crate::source::normalize;

pub(super) struct Lowering<'a> {
    pub(super) source: &'a Arc<Source>,
    /// Where in the source the parsed piece starts.
    offset: usize,
    /// The variables of the enclosing `for`s, and the iterators of the enclosing `dynamic` blocks.
    pub(super) bound: Vec<Str>,
    /// Whether names such as `var.x` are references. In a template file they are not.
    pub(super) has_references: bool,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(source: &'a Arc<Source>, offset: usize) -> Self {
        Self { source, offset, bound: Vec::new(), has_references: true }
    }

    /// Adds the arguments and blocks of `parsed` to `body`.
    pub(super) fn extend(&mut self, body: &mut Body, parsed: &structure::Body) -> Result<()> {
        parsed.iter().try_for_each(|structure| self.add(body, structure))
    }

    fn add(&mut self, body: &mut Body, structure: &Structure) -> Result<()> {
        match structure {
            Structure::Attribute(attribute) => body.arguments.push(Argument {
                name: normalize(attribute.key.as_str()),
                name_span: self.span(&attribute.key),
                value: self.expr(&attribute.value)?,
            }),
            Structure::Block(block) => body.blocks.push(self.block(block)?),
        }
        Ok(())
    }

    /// Lowers the body of a `dynamic` block, whose iterator has a value everywhere but in `for_each`.
    fn dynamic(&mut self, body: &mut Body, parsed: &structure::Body, label: &Str) -> Result<()> {
        let named = parsed.get_attribute("iterator").and_then(|attribute| attribute.value.as_variable());
        let (iterator, outside) = (named.map_or(label.clone(), |name| name.as_str().into()), self.bound.len());
        for structure in parsed {
            match structure.as_attribute().map(|attribute| (attribute.key.as_str(), attribute)) {
                // The name is no reference, so it is kept as text, which is how JSON has it too.
                Some(("iterator", attribute)) if named.is_some() => {
                    let kind = Kind::Literal(Value::String(iterator.clone()));
                    let value = Expr { kind, span: self.span(&attribute.value) };
                    body.arguments.push(Argument {
                        name: "iterator".into(),
                        name_span: self.span(&attribute.key),
                        value,
                    });
                    continue;
                }
                Some(("iterator", attribute)) => {
                    let error = Diagnostic::error("`iterator` must be a single name").at(&self.span(&attribute.value));
                    return Err(error.hint("write it like `iterator = rule`, with no quotes"));
                }
                Some(("for_each", _)) => {}
                _ => self.bound.push(iterator.clone()),
            }
            self.add(body, structure)?;
            self.bound.truncate(outside);
        }
        Ok(())
    }

    fn block(&mut self, block: &structure::Block) -> Result<Block> {
        let mut header = self.span(&block.ident);
        let mut labels = Vec::with_capacity(block.labels.len());
        for label in &block.labels {
            let range = self.range(label);
            header.range.end = range.end;
            labels.push(match label {
                BlockLabel::Ident(name) => normalize(name.as_str()),
                BlockLabel::String(_) => normalize(&self.unescape(range.start + 1..range.end - 1)?),
            });
        }
        let mut body = Body::empty(header);
        match (block.ident.as_str(), &labels[..]) {
            ("dynamic", [label]) => self.dynamic(&mut body, &block.body, label)?,
            _ => self.extend(&mut body, &block.body)?,
        }
        body.arguments.shrink_to_fit();
        Ok(Block { name: block.ident.as_str().into(), labels, body })
    }

    pub(super) fn expr(&mut self, expr: &Expression) -> Result<Expr> {
        let span = self.span(expr);
        let kind = match expr {
            Expression::Null(_) => Kind::Literal(Value::NULL),
            Expression::Bool(flag) => Kind::Literal((*flag.value()).into()),
            Expression::Number(_) => self.number(&span)?,
            Expression::String(_) => return self.string(None, span),
            Expression::StringTemplate(template) => return self.string(Some(template), span),
            Expression::Array(items) if self.source.text[span.range.start..].starts_with('{') => self.object(items)?,
            Expression::Array(items) => Kind::Tuple(self.all(items.iter())?),
            Expression::Parenthesis(inner) => return self.expr(inner.inner()),
            Expression::Variable(name) if self.is_bound(name) => Kind::Bound(name.as_str().into()),
            Expression::Variable(name) if name.as_str() == "self" && self.has_references => {
                Kind::Reference(Reference::Own)
            }
            Expression::Variable(name) => Kind::Name(name.as_str().into()),
            Expression::Traversal(traversal) => self.traversal(traversal)?,
            Expression::FuncCall(call) => self.call(call)?,
            Expression::UnaryOp(unary) => Kind::Unary(*unary.operator.value(), Box::new(self.expr(&unary.expr)?)),
            Expression::BinaryOp(binary) => {
                let operands = [self.expr(&binary.lhs_expr)?, self.expr(&binary.rhs_expr)?];
                Kind::Binary(*binary.operator.value(), Box::new(operands))
            }
            Expression::Conditional(choice) => {
                let condition = self.expr(&choice.cond_expr)?;
                Kind::Conditional(Box::new([condition, self.expr(&choice.true_expr)?, self.expr(&choice.false_expr)?]))
            }
            Expression::ForExpr(each) => self.for_expr(each)?,
            // The mask leaves none of these.
            Expression::Object(_) | Expression::HeredocTemplate(_) => {
                return Err(unexpected(self.source, span.range.start));
            }
        };
        Ok(Expr { kind, span })
    }

    fn all<'e>(&mut self, exprs: impl Iterator<Item = &'e Expression>) -> Result<Box<[Expr]>> {
        exprs.map(|expr| self.expr(expr)).collect()
    }

    fn number(&self, span: &Span) -> Result<Kind> {
        let text = &self.source.text[span.range.clone()];
        // The parser takes a minus sign as part of the number, even with a comment in between.
        let magnitude = text.strip_prefix('-').map(|rest| rest.rsplit([' ', '\t', '\n', '/']).next().unwrap_or(rest));
        let number: Number =
            magnitude.unwrap_or(text).parse().map_err(|error| Diagnostic::error(format!("{error}")).at(span))?;
        let literal = Kind::Literal(number.into());
        Ok(match magnitude {
            Some(_) => Kind::Unary(UnaryOperator::Neg, Box::new(Expr { kind: literal, span: span.clone() })),
            None => literal,
        })
    }

    /// The mask has made an array of the object's keys and values, in turn.
    fn object(&mut self, items: &hcl::Array) -> Result<Kind> {
        let mut entries = Vec::with_capacity(items.len() / 2);
        for (key, value) in items.iter().step_by(2).zip(items.iter().skip(1).step_by(2)) {
            let span = self.span(key);
            let key = match key {
                Expression::Variable(_) | Expression::Null(_) | Expression::Bool(_) => {
                    let name = normalize(&self.source.text[span.range.clone()]);
                    Expr { kind: Kind::Literal(Value::String(name)), span }
                }
                // Only `providers` can have such a key. Evaluating it is an error.
                Expression::Traversal(dotted) if is_dotted_name(dotted) => {
                    Expr { kind: Kind::Name(self.source.text[span.range.clone()].into()), span }
                }
                _ => self.expr(key)?,
            };
            entries.push((key, self.expr(value)?));
        }
        Ok(Kind::Object(entries.into()))
    }

    fn traversal(&mut self, traversal: &hcl::Traversal) -> Result<Kind> {
        let mut base = self.expr(&traversal.expr)?;
        let mut operators = &traversal.operators[..];
        if let (Kind::Name(root), Expression::Variable(_), true) = (&base.kind, &traversal.expr, self.has_references) {
            let attributes = operators.iter().take(2).map_while(|operator| match operator.value() {
                TraversalOperator::GetAttr(name) => Some(normalize(name.as_str())),
                _ => None,
            });
            let attributes: Vec<Str> = attributes.collect();
            if let Some((mut reference, used)) =
                Reference::parse(root, &attributes.iter().map(|name| &**name).collect::<Vec<_>>())
            {
                if let (Reference::Module { output, is_keyed, .. }, [_, key, next, ..]) = (&mut reference, operators)
                    && let TraversalOperator::Index(Expression::Number(_) | Expression::String(_)) = key.value()
                    && let TraversalOperator::GetAttr(name) = next.value()
                {
                    (*output, *is_keyed) = (Some(name.as_str().into()), true);
                }
                base.kind = Kind::Reference(reference);
                base.span.range.end = self.range(&operators[used - 1]).end;
                operators = &operators[used..];
            }
        }
        if operators.is_empty() {
            return Ok(base.kind);
        }
        let steps =
            operators.iter().enumerate().map(|(index, operator)| self.access(operator, &operators[index + 1..]));
        Ok(Kind::Traversal(Box::new(base), steps.collect::<Result<_>>()?))
    }

    fn access(
        &mut self,
        operator: &Decorated<TraversalOperator>,
        rest: &[Decorated<TraversalOperator>],
    ) -> Result<Access> {
        let span = self.span(operator);
        Ok(match operator.value() {
            TraversalOperator::GetAttr(name) => Access::Attribute(normalize(name.as_str()), span),
            TraversalOperator::Index(key) => Access::Index(self.expr(key)?),
            TraversalOperator::LegacyIndex(index) => {
                let index = i64::try_from(*index.value()).unwrap_or(i64::MAX);
                Access::Index(Expr { kind: Kind::Literal(index.into()), span })
            }
            TraversalOperator::FullSplat(_) => Access::Splat(rest.len(), span),
            // The old splat, `.*`, reaches only as far as the dots go.
            TraversalOperator::AttrSplat(_) => {
                let dotted = |next: &&Decorated<TraversalOperator>| {
                    matches!(next.value(), TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                };
                Access::Splat(rest.iter().take_while(dotted).count(), span)
            }
        })
    }

    fn call(&mut self, call: &hcl::FuncCall) -> Result<Kind> {
        let parts: Vec<_> = call.name.namespace.iter().chain([&call.name.name]).collect();
        let mut name_span = self.span(parts[0]);
        name_span.range.end = self.range(&call.name.name).end;
        let name = parts.iter().map(|part| part.as_str()).collect::<Vec<_>>().join("::");
        Ok(Kind::Call(Box::new(Call {
            name: name.strip_prefix("core::").unwrap_or(&name).into(),
            name_span,
            arguments: self.all(call.args.iter())?,
            expands: call.args.expand_final(),
        })))
    }

    fn for_expr(&mut self, each: &hcl::ForExpr) -> Result<Kind> {
        let collection = self.expr(&each.intro.collection_expr)?;
        let names = (each.intro.key_var.as_ref(), &each.intro.value_var);
        self.binding(names, |this, key_name, value_name| {
            Ok(Kind::For(Box::new(For {
                key_name,
                value_name,
                collection,
                key: each.key_expr.as_ref().map(|key| this.expr(key)).transpose()?,
                value: this.expr(&each.value_expr)?,
                groups: each.grouping,
                condition: each.cond.as_ref().map(|condition| this.expr(&condition.expr)).transpose()?,
            })))
        })
    }

    /// Runs `lower` with the variables of a `for` in scope.
    pub(super) fn binding<T>(
        &mut self,
        (key, value): (Option<&Decorated<Ident>>, &Decorated<Ident>),
        lower: impl FnOnce(&mut Self, Option<Str>, Str) -> Result<T>,
    ) -> Result<T> {
        let (key, value): (Option<Str>, Str) = (key.map(|name| name.as_str().into()), value.as_str().into());
        let outside = self.bound.len();
        self.bound.extend(key.iter().chain([&value]).cloned());
        let lowered = lower(self, key, value);
        self.bound.truncate(outside);
        lowered
    }

    fn is_bound(&self, name: &str) -> bool {
        self.bound.iter().any(|bound| &**bound == name)
    }

    pub(super) fn range(&self, node: &impl hcl_edit::Span) -> Range<usize> {
        let range = node.span().unwrap_or_default();
        self.offset + range.start..self.offset + range.end
    }

    pub(super) fn span(&self, node: &impl hcl_edit::Span) -> Span {
        span(self.source, self.range(node))
    }
}

fn is_dotted_name(traversal: &hcl::Traversal) -> bool {
    let is_attribute = |step: &Decorated<TraversalOperator>| matches!(step.value(), TraversalOperator::GetAttr(_));
    traversal.expr.is_variable() && traversal.operators.iter().all(is_attribute)
}
