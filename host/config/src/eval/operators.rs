//! Operators and the conditional.

use bulkhead_model::{Number, Span, Type, Value};

use super::branches::common_type;
use super::{Failure, Outcome, Run, describe, primitive};
use crate::Expr;
use crate::functions::equals;
use crate::syntax::{BinaryOperator as Op, UnaryOperator};

const OPERAND: &str = "the operand";

impl Run<'_> {
    pub(super) fn unary(&mut self, operator: UnaryOperator, operand: &Expr) -> Outcome {
        let ty = if operator == UnaryOperator::Not { Type::Bool } else { Type::Number };
        let value = self.primitive(operand, &ty, OPERAND)?;
        match value.peel() {
            Value::Bool(flag) => Ok(Value::from(!flag).sensitive_if(value.is_sensitive())),
            Value::Number(number) => match number.negated() {
                Ok(negated) => Ok(Value::from(negated).sensitive_if(value.is_sensitive())),
                Err(error) => Err(Failure::new(error.to_string(), &operand.span)),
            },
            _ => Ok(value),
        }
    }

    pub(super) fn binary(&mut self, operator: Op, operands: &[Expr; 2], span: &Span) -> Outcome {
        let outcomes = [self.eval(&operands[0]), self.eval(&operands[1])];
        combine(operator, outcomes, [&operands[0].span, &operands[1].span], span)
    }

    /// Both results are evaluated, since both have a say in the type. Only the chosen one may fail.
    pub(super) fn conditional(&mut self, [condition, then, otherwise]: &[Expr; 3], span: &Span) -> Outcome {
        let condition = self.primitive(condition, &Type::Bool, "the condition")?;
        choose(&condition, [self.eval(then), self.eval(otherwise)], span)
    }
}

fn combine(operator: Op, [left, right]: [Outcome; 2], spans: [&Span; 2], span: &Span) -> Outcome {
    let number = |outcome: Outcome, span| primitive(&outcome?, &Type::Number, OPERAND, span);
    match operator {
        Op::And | Op::Or => logic(operator == Op::Or, [left, right], spans),
        Op::Eq | Op::NotEq => {
            let (left, right) = (left?, right?);
            let result =
                equals(&left, &right).map_or(Value::Unknown(Type::Bool), |same| (same == (operator == Op::Eq)).into());
            Ok(result.sensitive_if(left.has_sensitive() || right.has_sensitive()))
        }
        _ => arithmetic(operator, &number(left, spans[0])?, &number(right, spans[1])?, span),
    }
}

/// `||` if `decisive` is true, else `&&`. As in OpenTofu, a decisive side makes it moot that the
/// other has no value, and so does an unknown one for now; and `&&` takes null for false.
fn logic(decisive: bool, outcomes: [Outcome; 2], spans: [&Span; 2]) -> Outcome {
    let (mut sides, mut failure) = (Vec::new(), None);
    for (outcome, span) in outcomes.into_iter().zip(spans) {
        match outcome {
            Ok(null) if null.is_null() && !decisive => sides.push(Value::from(false).sensitive_if(null.is_sensitive())),
            Ok(null) if null.is_null() => failure = failure.or(primitive(&null, &Type::Bool, OPERAND, span).err()),
            Ok(value) => sides.push(primitive(&value, &Type::Bool, OPERAND, span)?),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    let result = if sides.iter().any(|side| side.as_bool() == Some(decisive)) {
        decisive.into()
    } else if sides.iter().any(Value::is_unknown) {
        Value::Unknown(Type::Bool)
    } else {
        failure.map_or(Ok((!decisive).into()), Err)?
    };
    Ok(result.sensitive_if(sides.iter().any(Value::is_sensitive)))
}

fn arithmetic(operator: Op, left: &Value, right: &Value, span: &Span) -> Outcome {
    let numbers = left.as_number().zip(right.as_number());
    let compare =
        |test: fn(&Number, &Number) -> bool| Ok(numbers.map_or(Value::Unknown(Type::Bool), |(a, b)| test(a, b).into()));
    let compute = |apply: fn(&Number, &Number) -> Result<Number, _>| {
        numbers.map_or(Ok(Value::Unknown(Type::Number)), |(a, b)| apply(a, b).map(Value::from))
    };
    let result = match operator {
        Op::Less => compare(Number::lt),
        Op::LessEq => compare(Number::le),
        Op::Greater => compare(Number::gt),
        Op::GreaterEq => compare(Number::ge),
        Op::Plus => compute(Number::checked_add),
        Op::Minus => compute(Number::checked_sub),
        Op::Mul => compute(Number::checked_mul),
        Op::Div => compute(Number::checked_div),
        _ => compute(Number::checked_rem),
    };
    let result = result.map_err(|error| Failure::new(error.to_string(), span))?;
    Ok(result.sensitive_if(left.is_sensitive() || right.is_sensitive()))
}

fn choose(condition: &Value, [then, otherwise]: [Outcome; 2], span: &Span) -> Outcome {
    let (then, otherwise) = match condition.as_bool() {
        Some(true) => (then?, otherwise.unwrap_or(Value::UNKNOWN)),
        Some(false) => (then.unwrap_or(Value::UNKNOWN), otherwise?),
        None => (then.unwrap_or(Value::UNKNOWN), otherwise.unwrap_or(Value::UNKNOWN)),
    };
    let inconsistent = || {
        let summary =
            format!("the two results have no type in common: {} and {}", describe(&then), describe(&otherwise));
        Failure::new(summary, span).hint("give both the same type, and objects the same types of attributes")
    };
    let ty = match [then.peel(), otherwise.peel()] {
        [Value::Unknown(Type::Dynamic), _] | [_, Value::Unknown(Type::Dynamic)] => Type::Dynamic,
        _ => common_type(then.ty(), otherwise.ty()).ok_or_else(inconsistent)?,
    };
    let result = match condition.as_bool() {
        Some(flag) => if flag { &then } else { &otherwise }.convert(&ty).map_err(|_| inconsistent())?,
        None if then.is_null() && otherwise.is_null() => Value::Null(ty),
        // Marks inside a result come back once it is known. On the whole, they would spread to its keys and plain parts.
        None => Value::Unknown(ty),
    };
    Ok(result.sensitive_if(condition.is_sensitive() || then.is_sensitive() || otherwise.is_sensitive()))
}
