//! Lowers hcl-edit's syntax tree, which means converting it into ours.
//!
//! hcl-edit parses the [masked](super::mask) text, so strings and numbers are read from the original source here.

use std::ops::Range;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Number, Source, Span, Str, Value};
use hcl_edit::expr::{self as hcl, Expression, TraversalOperator};
use hcl_edit::structure::{self, BlockLabel, Structure};
use hcl_edit::{Decorated, Ident};

use super::errors::unexpected_token;
use super::{Argument, Block, Body, Expr, ExprKind, ForExpr, FunctionCall, Result, TraversalStep, UnaryOperator, span};
use crate::reference::Reference;
use crate::unicode::normalize;

/// The state of lowering one parsed chunk of a source.
pub(super) struct Lowering<'a> {
    pub(super) source: &'a Arc<Source>,
    /// The offset in the source at which the parsed chunk starts.
    offset: usize,
    /// The variables of the enclosing `for`s, and the iterators of the enclosing `dynamic` blocks.
    pub(super) bound_variables: Vec<Str>,
    /// Whether names such as `var.x` are references. In a template file they are not.
    pub(super) has_references: bool,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(source: &'a Arc<Source>, offset: usize) -> Self {
        Self { source, offset, bound_variables: Vec::new(), has_references: true }
    }

    /// Adds the arguments and blocks of `parsed` to `body`.
    pub(super) fn lower_body(&mut self, body: &mut Body, parsed: &structure::Body) -> Result<()> {
        for structure in parsed {
            self.lower_structure(body, structure)?;
        }
        Ok(())
    }

    /// Adds one argument or block to `body`.
    fn lower_structure(&mut self, body: &mut Body, structure: &Structure) -> Result<()> {
        match structure {
            Structure::Attribute(attribute) => body.arguments.push(Argument {
                name: normalize(attribute.key.as_str()),
                name_span: self.span(&attribute.key),
                value: self.lower_expr(&attribute.value)?,
            }),
            Structure::Block(block) => body.blocks.push(self.lower_block(block)?),
        }
        Ok(())
    }

    /// Lowers the body of a `dynamic` block, whose iterator has a value everywhere except in `for_each`.
    fn lower_dynamic_body(&mut self, body: &mut Body, parsed: &structure::Body, label: &Str) -> Result<()> {
        let explicit_iterator = parsed.get_attribute("iterator").and_then(|attribute| attribute.value.as_variable());
        let iterator: Str = match explicit_iterator {
            Some(name) => name.as_str().into(),
            None => label.clone(),
        };
        for structure in parsed {
            match structure.as_attribute() {
                Some(attribute) if attribute.key.as_str() == "iterator" => {
                    let span = self.span(&attribute.value);
                    if explicit_iterator.is_none() {
                        let error = Diagnostic::error("`iterator` must be a single name").at(&span);
                        return Err(error.hint("write it like `iterator = rule`, with no quotes"));
                    }
                    // The name is not a reference, so it is kept as a string, which is how JSON has it too.
                    let value = Expr { kind: ExprKind::Literal(Value::String(iterator.clone())), span };
                    let name_span = self.span(&attribute.key);
                    body.arguments.push(Argument { name: "iterator".into(), name_span, value });
                }
                Some(attribute) if attribute.key.as_str() == "for_each" => self.lower_structure(body, structure)?,
                _ => {
                    self.bound_variables.push(iterator.clone());
                    self.lower_structure(body, structure)?;
                    self.bound_variables.pop();
                }
            }
        }
        Ok(())
    }

    fn lower_block(&mut self, block: &structure::Block) -> Result<Block> {
        let mut header = self.span(&block.ident);
        let mut labels = Vec::with_capacity(block.labels.len());
        for label in &block.labels {
            let range = self.range(label);
            header.range.end = range.end;
            let text = match label {
                BlockLabel::Ident(name) => normalize(name.as_str()),
                BlockLabel::String(_) => {
                    let between_quotes = range.start + 1..range.end - 1;
                    normalize(&self.unescape(between_quotes)?)
                }
            };
            labels.push(text);
        }
        let mut body = Body::empty(header);
        match (block.ident.as_str(), labels.as_slice()) {
            ("dynamic", [label]) => self.lower_dynamic_body(&mut body, &block.body, label)?,
            _ => self.lower_body(&mut body, &block.body)?,
        }
        body.arguments.shrink_to_fit();
        Ok(Block { name: block.ident.as_str().into(), labels, body })
    }

    pub(super) fn lower_expr(&mut self, expr: &Expression) -> Result<Expr> {
        let span = self.span(expr);
        let kind = match expr {
            Expression::Null(_) => ExprKind::Literal(Value::NULL),
            Expression::Bool(boolean) => ExprKind::Literal((*boolean.value()).into()),
            Expression::Number(_) => self.lower_number(&span)?,
            Expression::String(_) => return self.lower_string(None, span),
            Expression::StringTemplate(template) => return self.lower_string(Some(template), span),
            Expression::Array(items) if self.source.text[span.range.start..].starts_with('{') => {
                self.lower_object(items)?
            }
            Expression::Array(items) => ExprKind::Tuple(self.lower_all(items.iter())?),
            Expression::Parenthesis(parenthesis) => return self.lower_expr(parenthesis.inner()),
            Expression::Variable(name) => self.lower_name(name),
            Expression::Traversal(traversal) => self.lower_traversal(traversal)?,
            Expression::FuncCall(call) => self.lower_call(call)?,
            Expression::UnaryOp(unary) => {
                let operand = self.lower_expr(&unary.expr)?;
                ExprKind::Unary(*unary.operator.value(), Box::new(operand))
            }
            Expression::BinaryOp(binary) => {
                let operands = [self.lower_expr(&binary.lhs_expr)?, self.lower_expr(&binary.rhs_expr)?];
                ExprKind::Binary(*binary.operator.value(), Box::new(operands))
            }
            Expression::Conditional(conditional) => {
                let condition = self.lower_expr(&conditional.cond_expr)?;
                let true_result = self.lower_expr(&conditional.true_expr)?;
                let false_result = self.lower_expr(&conditional.false_expr)?;
                ExprKind::Conditional(Box::new([condition, true_result, false_result]))
            }
            Expression::ForExpr(for_expr) => self.lower_for(for_expr)?,
            // Masking turns every object into an array, and every heredoc into a quoted string.
            Expression::Object(_) | Expression::HeredocTemplate(_) => {
                return Err(unexpected_token(self.source, span.range.start));
            }
        };
        Ok(Expr { kind, span })
    }

    fn lower_all<'e>(&mut self, exprs: impl Iterator<Item = &'e Expression>) -> Result<Box<[Expr]>> {
        exprs.map(|expr| self.lower_expr(expr)).collect()
    }

    fn lower_name(&self, name: &str) -> ExprKind {
        if self.bound_variables.iter().any(|variable| &**variable == name) {
            ExprKind::BoundVariable(name.into())
        } else if name == "self" && self.has_references {
            ExprKind::Reference(Reference::SelfObject)
        } else {
            ExprKind::Name(name.into())
        }
    }

    fn lower_number(&self, span: &Span) -> Result<ExprKind> {
        let parse_literal = |digits: &str| match digits.parse::<Number>() {
            Ok(number) => Ok(ExprKind::Literal(number.into())),
            Err(error) => Err(Diagnostic::error(error.to_string()).at(span)),
        };
        let text = &self.source.text[span.range.clone()];
        let Some(after_sign) = text.strip_prefix('-') else { return parse_literal(text) };
        // The parser takes a minus sign as part of the number, even with spaces or a comment in between.
        let digits = after_sign.rsplit([' ', '\t', '\n', '/']).next().unwrap_or(after_sign);
        let magnitude = Expr { kind: parse_literal(digits)?, span: span.clone() };
        Ok(ExprKind::Unary(UnaryOperator::Neg, Box::new(magnitude)))
    }

    /// Lowers an object, which masking has turned into an array of its keys and values in turn.
    fn lower_object(&mut self, items: &hcl::Array) -> Result<ExprKind> {
        let keys = items.iter().step_by(2);
        let values = items.iter().skip(1).step_by(2);
        let mut entries = Vec::with_capacity(items.len() / 2);
        for (key, value) in keys.zip(values) {
            entries.push((self.lower_object_key(key)?, self.lower_expr(value)?));
        }
        Ok(ExprKind::Object(entries.into()))
    }

    fn lower_object_key(&mut self, key: &Expression) -> Result<Expr> {
        let span = self.span(key);
        let kind = match key {
            Expression::Variable(_) | Expression::Null(_) | Expression::Bool(_) => {
                ExprKind::Literal(Value::String(normalize(&self.source.text[span.range.clone()])))
            }
            // Only a module's `providers` argument can have a key such as `aws.west`. Evaluating it is an error.
            Expression::Traversal(traversal) if is_dotted_name(traversal) => {
                ExprKind::Name(self.source.text[span.range.clone()].into())
            }
            _ => return self.lower_expr(key),
        };
        Ok(Expr { kind, span })
    }

    fn lower_traversal(&mut self, traversal: &hcl::Traversal) -> Result<ExprKind> {
        let mut base = self.lower_expr(&traversal.expr)?;
        let mut operators = traversal.operators.as_slice();
        if self.has_references
            && traversal.expr.is_variable()
            && let ExprKind::Name(root) = &base.kind
            && let Some((reference, operators_used)) = parse_reference(root, operators)
        {
            base.kind = ExprKind::Reference(reference);
            base.span.range.end = self.range(&operators[operators_used - 1]).end;
            operators = &operators[operators_used..];
        }
        if operators.is_empty() {
            return Ok(base.kind);
        }
        let mut steps = Vec::with_capacity(operators.len());
        for (index, operator) in operators.iter().enumerate() {
            steps.push(self.lower_traversal_step(operator, &operators[index + 1..])?);
        }
        Ok(ExprKind::Traversal(Box::new(base), steps.into()))
    }

    fn lower_traversal_step(
        &mut self,
        operator: &Decorated<TraversalOperator>,
        following: &[Decorated<TraversalOperator>],
    ) -> Result<TraversalStep> {
        let span = self.span(operator);
        let step = match operator.value() {
            TraversalOperator::GetAttr(name) => TraversalStep::Attribute(normalize(name.as_str()), span),
            TraversalOperator::Index(key) => TraversalStep::Index(self.lower_expr(key)?),
            TraversalOperator::LegacyIndex(index) => {
                let index = i64::try_from(*index.value()).unwrap_or(i64::MAX);
                TraversalStep::Index(Expr { kind: ExprKind::Literal(index.into()), span })
            }
            TraversalOperator::FullSplat(_) => TraversalStep::Splat(following.len(), span),
            // The legacy splat, `.*`, applies only to the following steps that are written with a dot.
            TraversalOperator::AttrSplat(_) => {
                let has_dot = |next: &&Decorated<TraversalOperator>| {
                    matches!(next.value(), TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                };
                TraversalStep::Splat(following.iter().take_while(has_dot).count(), span)
            }
        };
        Ok(step)
    }

    fn lower_call(&mut self, call: &hcl::FuncCall) -> Result<ExprKind> {
        let name_parts: Vec<_> = call.name.namespace.iter().chain([&call.name.name]).collect();
        let mut name_span = self.span(name_parts[0]);
        name_span.range.end = self.range(&call.name.name).end;
        let name = name_parts.iter().map(|part| part.as_str()).collect::<Vec<_>>().join("::");
        Ok(ExprKind::Call(Box::new(FunctionCall {
            name: name.strip_prefix("core::").unwrap_or(&name).into(),
            name_span,
            arguments: self.lower_all(call.args.iter())?,
            expands_last_argument: call.args.expand_final(),
        })))
    }

    fn lower_for(&mut self, for_expr: &hcl::ForExpr) -> Result<ExprKind> {
        let intro = &for_expr.intro;
        let collection = self.lower_expr(&intro.collection_expr)?;
        self.with_for_variables(intro.key_var.as_ref(), &intro.value_var, |lowering, key_name, value_name| {
            let key = match &for_expr.key_expr {
                Some(key) => Some(lowering.lower_expr(key)?),
                None => None,
            };
            let value = lowering.lower_expr(&for_expr.value_expr)?;
            let condition = match &for_expr.cond {
                Some(condition) => Some(lowering.lower_expr(&condition.expr)?),
                None => None,
            };
            let is_grouping = for_expr.grouping;
            let lowered = ForExpr { key_name, value_name, collection, key, value, is_grouping, condition };
            Ok(ExprKind::For(Box::new(lowered)))
        })
    }

    /// Runs `lower` with the variables of a `for` in scope, and passes it their names.
    pub(super) fn with_for_variables<T>(
        &mut self,
        key_variable: Option<&Decorated<Ident>>,
        value_variable: &Decorated<Ident>,
        lower: impl FnOnce(&mut Self, Option<Str>, Str) -> Result<T>,
    ) -> Result<T> {
        let key_name = key_variable.map(|name| Str::from(name.as_str()));
        let value_name = Str::from(value_variable.as_str());
        let outer_variable_count = self.bound_variables.len();
        if let Some(key_name) = &key_name {
            self.bound_variables.push(key_name.clone());
        }
        self.bound_variables.push(value_name.clone());
        let lowered = lower(self, key_name, value_name);
        self.bound_variables.truncate(outer_variable_count);
        lowered
    }

    /// Returns the byte range of a parsed node in the whole source.
    pub(super) fn range(&self, node: &impl hcl_edit::Span) -> Range<usize> {
        let range = node.span().unwrap_or_default();
        self.offset + range.start..self.offset + range.end
    }

    pub(super) fn span(&self, node: &impl hcl_edit::Span) -> Span {
        span(self.source, self.range(node))
    }
}

/// Parses the reference that starts with the name `root`. Returns it with the number of `operators` that belong to it.
fn parse_reference(root: &str, operators: &[Decorated<TraversalOperator>]) -> Option<(Reference, usize)> {
    // No reference has more than two attributes after its root.
    let mut attributes: Vec<Str> = Vec::new();
    for operator in operators.iter().take(2) {
        let TraversalOperator::GetAttr(name) = operator.value() else { break };
        attributes.push(normalize(name.as_str()));
    }
    let attributes: Vec<&str> = attributes.iter().map(|name| &**name).collect();
    let (mut reference, operators_used) = Reference::parse(root, &attributes)?;

    // In `module.NAME[KEY].OUTPUT`, the output's name comes after a literal key.
    if let Reference::Module { output, is_keyed, .. } = &mut reference
        && let [_module_name, key, after_key, ..] = operators
        && let TraversalOperator::Index(Expression::Number(_) | Expression::String(_)) = key.value()
        && let TraversalOperator::GetAttr(name) = after_key.value()
    {
        *output = Some(name.as_str().into());
        *is_keyed = true;
    }
    Some((reference, operators_used))
}

/// Returns whether a traversal is only names with dots between them.
fn is_dotted_name(traversal: &hcl::Traversal) -> bool {
    let is_attribute = |step: &Decorated<TraversalOperator>| matches!(step.value(), TraversalOperator::GetAttr(_));
    traversal.expr.is_variable() && traversal.operators.iter().all(is_attribute)
}
