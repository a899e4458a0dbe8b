//! The state of evaluating one expression, the limits on it, and the evaluation of the simpler kinds of expression.

use bulkhead_model::{Fields, Span, Str, Type, Value};

use super::error::{EvalError, EvalResult, describe, invalid_name};
use super::scope::Scope;
use super::secrets::SecretGuard;
use super::time_limit::TimeLimit;
use crate::errors::with_default_span;
use crate::functions::FileAccess;
use crate::limits::{self, LimitExceeded, SizeMeter};
use crate::reference::Reference;
use crate::syntax::{Expr, ExprKind};
use crate::unicode::normalize;

/// One attempt to evaluate a top-level expression.
pub(super) struct Evaluation<'a> {
    pub(super) scope: &'a dyn Scope,
    /// The access that functions have to files, or `None` where functions may not be called at all.
    pub(super) files: Option<&'a FileAccess>,
    /// The variables of the enclosing `for`s, `dynamic` blocks and template file, innermost last.
    pub(super) bindings: Vec<(Str, Value)>,
    /// Whether errors must quote no value. It is set where a value that is not marked as sensitive may still be a
    /// secret, as in a `for` over a sensitive list.
    pub(super) redacts_values: bool,
    /// Whether `templatefile` or `templatestring` is rendering a template.
    pub(super) in_template: bool,
    pub(super) depth: usize,
    pub(super) time_limit: TimeLimit,
    pub(super) secrets: SecretGuard<'a>,
    iterations: usize,
    /// The bytes in the strings that have been evaluated, and are waiting to become part of a larger value.
    pending_text_bytes: usize,
}

impl<'a> Evaluation<'a> {
    pub(super) fn new(
        scope: &'a dyn Scope,
        files: Option<&'a FileAccess>,
        bindings: Vec<(Str, Value)>,
        time_limit: TimeLimit,
    ) -> Self {
        Self {
            scope,
            files,
            bindings,
            redacts_values: false,
            in_template: false,
            depth: 0,
            time_limit,
            secrets: SecretGuard::default(),
            iterations: 0,
            pending_text_bytes: 0,
        }
    }

    /// Evaluates `expr`, and checks the size of its value. This is for a value that is about to get a name, because
    /// a name can be used many times to build something bigger.
    pub(super) fn eval_and_check_size(&mut self, expr: &Expr) -> EvalResult {
        let value = self.eval(expr)?;
        // A value that already has a name was checked when it got that name.
        if !matches!(expr.kind, ExprKind::Reference(_) | ExprKind::BoundVariable(_) | ExprKind::Literal(_)) {
            SizeMeter::default().add(&value).map_err(|limit| EvalError::limit_exceeded(limit, &expr.span))?;
        }
        Ok(value)
    }

    pub(super) fn eval(&mut self, expr: &Expr) -> EvalResult {
        let span = &expr.span;
        let pending_before = self.pending_text_bytes;
        let result = self.one_level_deeper(span, |this| match &expr.kind {
            ExprKind::Literal(value) => Ok(value.clone()),
            ExprKind::Template(parts) => this.eval_template(parts, span),
            ExprKind::TemplateJoin(for_expr) => this.eval_template_join(for_expr),
            ExprKind::Tuple(elements) => this.eval_all(elements).map(Value::tuple),
            ExprKind::Object(entries) => this.eval_object(entries),
            ExprKind::Reference(reference) => this.eval_reference(reference, span),
            ExprKind::BoundVariable(name) | ExprKind::Name(name) => this.eval_variable(name, span),
            ExprKind::Traversal(base, steps) => this.eval(base).and_then(|value| this.traverse(value, base, steps)),
            ExprKind::Call(call) => this.eval_call(call, span),
            ExprKind::Unary(operator, operand) => this.eval_unary(*operator, operand),
            ExprKind::Binary(operator, operands) => this.eval_binary(*operator, operands, span),
            ExprKind::Conditional(parts) => this.eval_conditional(parts, span),
            ExprKind::For(for_expr) => this.eval_for(for_expr, span),
        });
        self.count_pending_text(pending_before, result, span)
    }

    /// Counts the text in `result` against the limit for one value, and passes `result` on. Text is counted as it is
    /// made, because a value that is measured only when it is complete may never fit in memory.
    fn count_pending_text(&mut self, pending_before: usize, result: EvalResult, span: &Span) -> EvalResult {
        match &result {
            // A collection may keep the strings of its subexpressions, so they stay counted.
            Ok(value) if value.elements().is_some() || value.fields().is_some() => {}
            Ok(value) => self.pending_text_bytes = pending_before + value.as_str().map_or(0, str::len),
            Err(_) => self.pending_text_bytes = pending_before,
        }
        limits::check_value_bytes(self.pending_text_bytes).map_err(|limit| EvalError::limit_exceeded(limit, span))?;
        result
    }

    /// Runs `evaluate`, and counts it as one level against the limit on depth.
    pub(super) fn one_level_deeper(
        &mut self,
        span: &Span,
        evaluate: impl FnOnce(&mut Self) -> EvalResult,
    ) -> EvalResult {
        if self.depth >= limits::MAX_EVALUATION_DEPTH {
            return Err(too_deep(span));
        }
        self.depth += 1;
        let result = evaluate(self);
        self.depth -= 1;
        result
    }

    /// Counts repeated work against the limit on iterations, and checks the time limit.
    pub(super) fn count_iterations(&mut self, count: usize, span: &Span) -> EvalResult<()> {
        self.time_limit.check(self.scope, span)?;
        self.iterations += count;
        if self.iterations <= limits::MAX_ITERATIONS {
            return Ok(());
        }
        let summary = format!("the expression takes more than the limit of {} iterations", limits::MAX_ITERATIONS);
        Err(EvalError::limit_exceeded(LimitExceeded(summary), span))
    }

    /// Runs `evaluate`. If `is_sensitive`, the errors that arise in it quote no value at all.
    pub(super) fn redacting_if<T>(&mut self, is_sensitive: bool, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let redacted_before = self.redacts_values;
        self.redacts_values |= is_sensitive;
        let result = evaluate(self);
        self.redacts_values = redacted_before;
        result
    }

    /// Formats a key or an index for an error message, or a placeholder if it may be a secret.
    pub(super) fn quote(&self, value: &Value) -> String {
        value.clone().sensitive_if(self.redacts_values).to_string()
    }

    pub(super) fn eval_all(&mut self, exprs: &[Expr]) -> EvalResult<Vec<Value>> {
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            values.push(self.eval(expr)?);
        }
        Ok(values)
    }

    /// Evaluates `expr`, which is a condition, a key or an operand, and converts its value with [`to_primitive`].
    pub(super) fn eval_primitive(&mut self, expr: &Expr, ty: &Type, role: &str) -> EvalResult {
        let value = self.eval(expr)?;
        self.secrets.check_decision(&value, expr, role)?;
        to_primitive(&value, ty, role, &expr.span)
    }

    fn eval_reference(&self, reference: &Reference, span: &Span) -> EvalResult {
        self.scope.resolve(reference).map_err(|error| EvalError::fatal(with_default_span(error, span)))
    }

    fn eval_variable(&self, name: &Str, span: &Span) -> EvalResult {
        match self.bindings.iter().rfind(|(bound_name, _)| bound_name == name) {
            Some((_, value)) => Ok(value.clone()),
            None => Err(EvalError::fatal(invalid_name(name, span))),
        }
    }

    fn eval_template(&mut self, parts: &[Expr], span: &Span) -> EvalResult {
        let mut strings = Vec::with_capacity(parts.len());
        for part in parts {
            strings.push(to_primitive(&self.eval(part)?, &Type::String, "an interpolated value", &part.span)?);
        }
        self.concatenate(&strings, span)
    }

    fn eval_template_join(&mut self, for_expr: &Expr) -> EvalResult {
        let tuple = self.eval(for_expr)?;
        let joined = match tuple.elements() {
            Some(strings) => self.concatenate(strings, &for_expr.span)?,
            None => Value::Unknown(Type::String),
        };
        Ok(joined.sensitive_if(tuple.is_sensitive()))
    }

    fn concatenate(&self, strings: &[Value], span: &Span) -> EvalResult {
        let joined = concatenate(strings, span)?;
        self.secrets.note_derived(strings, &joined, span)?;
        Ok(joined)
    }

    fn eval_object(&mut self, entries: &[(Expr, Expr)]) -> EvalResult {
        let mut fields = Fields::new();
        let mut has_unknown_key = false;
        let mut has_sensitive_key = false;
        for (key_expr, value_expr) in entries {
            let key = self.eval_primitive(key_expr, &Type::String, "a key")?;
            let value = self.eval(value_expr)?;
            has_sensitive_key |= key.is_sensitive();
            if let Value::String(name) = key.peel() {
                fields.insert(name.clone(), value);
            } else {
                has_unknown_key = true;
            }
        }
        let object = if has_unknown_key { Value::UNKNOWN } else { Value::Object(fields.into()) };
        Ok(object.sensitive_if(has_sensitive_key))
    }
}

/// Converts `value` to the primitive type `ty`, and refuses null. `role` names the value in errors, as in "the key".
pub(super) fn to_primitive(value: &Value, ty: &Type, role: &str, span: &Span) -> EvalResult {
    let wrong_type = || EvalError::new(format!("{role} must be a {ty}, but is {}", describe(value)), span);
    if value.is_null() {
        return Err(wrong_type());
    }
    value.convert(ty).map_err(|_| wrong_type())
}

/// Joins strings, any of which may be unknown or sensitive.
fn concatenate(strings: &[Value], span: &Span) -> EvalResult {
    let known_texts: Option<Vec<&str>> = strings.iter().map(Value::as_str).collect();
    let joined = match known_texts {
        Some(texts) => {
            let length = texts.iter().map(|text| text.len()).sum();
            limits::check_string_bytes(length).map_err(|limit| EvalError::limit_exceeded(limit, span))?;
            Value::String(normalize(&texts.concat()))
        }
        None => Value::Unknown(Type::String),
    };
    Ok(joined.sensitive_if(strings.iter().any(Value::is_sensitive)))
}

fn too_deep(span: &Span) -> EvalError {
    let summary = format!("evaluation goes deeper than the limit of {} levels", limits::MAX_EVALUATION_DEPTH);
    EvalError::limit_exceeded(LimitExceeded(summary), span)
}
