//! Evaluates unary and binary operators.

use bulkhead_model::{Number, NumberError, Span, Type, Value};

use super::error::{EvalError, EvalResult};
use super::evaluation::{Evaluation, to_primitive};
use super::secrets::refusal;
use crate::functions::equals;
use crate::syntax::{BinaryOperator, Expr, UnaryOperator};

/// The name of an operand in error messages.
const OPERAND: &str = "the operand";

impl Evaluation<'_> {
    pub(super) fn eval_unary(&mut self, operator: UnaryOperator, operand: &Expr) -> EvalResult {
        let ty = if operator == UnaryOperator::Not { Type::Bool } else { Type::Number };
        let value = self.eval_primitive(operand, &ty, OPERAND)?;
        negate(value, &operand.span)
    }

    /// Evaluates both operands. Whether an error in one of them matters is for the operator to decide.
    pub(super) fn eval_binary(&mut self, operator: BinaryOperator, operands: &[Expr; 2], span: &Span) -> EvalResult {
        let results = [self.eval(&operands[0]), self.eval(&operands[1])];
        self.apply_unless_secret(operator, results, operands, span)
    }

    fn apply_unless_secret(
        &self,
        operator: BinaryOperator,
        results: [EvalResult; 2],
        operands: &[Expr; 2],
        span: &Span,
    ) -> EvalResult {
        let is_equality = matches!(operator, BinaryOperator::Eq | BinaryOperator::NotEq);
        let tests_for_null = is_equality && results.iter().flatten().any(|value| matches!(value, Value::Null(_)));
        let mut has_secret_part = false;
        for (result, operand) in results.iter().zip(operands) {
            let Ok(value) = result else { continue };
            has_secret_part |= self.secrets.has_secret(value, operand);
            // That an object is not null says nothing about the secrets inside it.
            if has_secret_part && (!tests_for_null || self.secrets.is_secret(value, operand)) {
                return Err(refusal("be compared or calculated with", &operand.span));
            }
        }
        let result = apply_binary(operator, results, operands, span)?;
        Ok(if has_secret_part { result.without_sensitivity() } else { result })
    }
}

/// Negates a bool or a number. An unknown value stays as it is.
fn negate(value: Value, span: &Span) -> EvalResult {
    let negated = match value.peel() {
        Value::Bool(boolean) => Value::from(!boolean),
        Value::Number(number) => number.negated().map_err(|error| EvalError::new(error.to_string(), span))?.into(),
        _ => return Ok(value),
    };
    Ok(negated.sensitive_if(value.is_sensitive()))
}

fn apply_binary(operator: BinaryOperator, results: [EvalResult; 2], operands: &[Expr; 2], span: &Span) -> EvalResult {
    match operator {
        BinaryOperator::And | BinaryOperator::Or => apply_logical(operator, results, operands),
        BinaryOperator::Eq | BinaryOperator::NotEq => {
            let [left, right] = results;
            Ok(apply_equality(operator, &left?, &right?))
        }
        _ => {
            let [left, right] = results;
            let left = to_primitive(&left?, &Type::Number, OPERAND, &operands[0].span)?;
            let right = to_primitive(&right?, &Type::Number, OPERAND, &operands[1].span)?;
            let result =
                apply_numeric(operator, &left, &right).map_err(|error| EvalError::new(error.to_string(), span))?;
            Ok(result.sensitive_if(left.is_sensitive() || right.is_sensitive()))
        }
    }
}

fn apply_equality(operator: BinaryOperator, left: &Value, right: &Value) -> Value {
    let result = match equals(left, right) {
        Some(is_equal) if operator == BinaryOperator::Eq => Value::from(is_equal),
        Some(is_equal) => Value::from(!is_equal),
        None => Value::Unknown(Type::Bool),
    };
    result.sensitive_if(left.has_sensitive() || right.has_sensitive())
}

/// Applies `&&` or `||`.
///
/// As in OpenTofu, an error in one operand is ignored if the other decides the result alone, or is unknown and so
/// may yet decide it. Also as in OpenTofu, `&&` treats null as false.
fn apply_logical(operator: BinaryOperator, results: [EvalResult; 2], operands: &[Expr; 2]) -> EvalResult {
    let deciding_value = operator == BinaryOperator::Or;
    let mut values = Vec::new();
    let mut first_error = None;
    for (result, operand) in results.into_iter().zip(operands) {
        match result {
            Ok(null) if null.is_null() && operator == BinaryOperator::And => {
                values.push(Value::from(false).sensitive_if(null.is_sensitive()));
            }
            Ok(value) => match to_primitive(&value, &Type::Bool, OPERAND, &operand.span) {
                Ok(boolean) => values.push(boolean),
                Err(error) if value.is_null() => {
                    first_error.get_or_insert(error);
                }
                // An operand of the wrong type is an error whatever the other operand is.
                Err(error) => return Err(error),
            },
            Err(error) => {
                first_error.get_or_insert(error);
            }
        }
    }
    let result = if values.iter().any(|value| value.as_bool() == Some(deciding_value)) {
        Value::from(deciding_value)
    } else if values.iter().any(Value::is_unknown) {
        Value::Unknown(Type::Bool)
    } else if let Some(error) = first_error {
        return Err(error);
    } else {
        Value::from(!deciding_value)
    };
    Ok(result.sensitive_if(values.iter().any(Value::is_sensitive)))
}

/// Applies a comparison or an arithmetic operator to two numbers, either of which may be unknown.
fn apply_numeric(operator: BinaryOperator, left: &Value, right: &Value) -> Result<Value, NumberError> {
    let compare = |test: fn(&Number, &Number) -> bool| match (left.as_number(), right.as_number()) {
        (Some(left), Some(right)) => Value::from(test(left, right)),
        _ => Value::Unknown(Type::Bool),
    };
    let compute =
        |operation: fn(&Number, &Number) -> Result<Number, NumberError>| match (left.as_number(), right.as_number()) {
            (Some(left), Some(right)) => operation(left, right).map(Value::from),
            _ => Ok(Value::Unknown(Type::Number)),
        };
    match operator {
        BinaryOperator::Less => Ok(compare(Number::lt)),
        BinaryOperator::LessEq => Ok(compare(Number::le)),
        BinaryOperator::Greater => Ok(compare(Number::gt)),
        BinaryOperator::GreaterEq => Ok(compare(Number::ge)),
        BinaryOperator::Plus => compute(Number::checked_add),
        BinaryOperator::Minus => compute(Number::checked_sub),
        BinaryOperator::Mul => compute(Number::checked_mul),
        BinaryOperator::Div => compute(Number::checked_div),
        // Only `%` is left, because the caller handles the logical and equality operators.
        _ => compute(Number::checked_rem),
    }
}
