//! Functions on numbers.

use bigdecimal::num_bigint::{BigInt, Sign};
use bulkhead_model::{Number, NumberError, Type, Value};

use super::{Args, Function, FunctionError, FunctionResult, Kind};

/// The most numbers that `range` returns. This is Terraform's own limit.
const MAX_RANGE_LENGTH: usize = 1024;
/// The most digits that `parseint` converts, which takes quadratic time. No number that is in range has this many,
/// even in binary.
const MAX_PARSEINT_DIGITS: usize = 40_000;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("abs", &[Kind::Number], Kind::Number, abs),
    Function::new("ceil", &[Kind::Number], Kind::Number, ceil),
    Function::new("floor", &[Kind::Number], Kind::Number, |args| Ok(args.number(0)?.floor()?.into())),
    Function::new("log", &[Kind::Number, Kind::Number], Kind::Number, log),
    Function::new("max", &[Kind::Number], Kind::Number, max).variadic(1),
    Function::new("min", &[Kind::Number], Kind::Number, min).variadic(1),
    Function::new("parseint", &[Kind::Any, Kind::Number], Kind::Number, parseint),
    Function::new("pow", &[Kind::Number, Kind::Number], Kind::Number, |args| compute_as_floats(args, f64::powf)),
    Function::new("range", &[Kind::Number], Kind::List, range).arity(1, 3),
    Function::new("signum", &[Kind::Number], Kind::Number, |args| Ok(args.integer(0)?.signum().into())),
    Function::new("sum", &[Kind::Any], Kind::Number, sum),
];

fn abs(args: &Args) -> FunctionResult {
    let number = args.number(0)?;
    let magnitude = if *number < 0.into() { number.negated()? } else { number.clone() };
    Ok(magnitude.into())
}

fn ceil(args: &Args) -> FunctionResult {
    let negated = args.number(0)?.negated()?;
    Ok(negated.floor()?.negated()?.into())
}

fn log(args: &Args) -> FunctionResult {
    compute_as_floats(args, |number, base| number.ln() / base.ln())
}

fn max(args: &Args) -> FunctionResult {
    Ok(args.values.iter().max().unwrap_or(args.get(0)).clone())
}

fn min(args: &Args) -> FunctionResult {
    Ok(args.values.iter().min().unwrap_or(args.get(0)).clone())
}

/// Applies `operation` to the two arguments as 64-bit floats, which is how Terraform computes `log` and `pow` too.
fn compute_as_floats(args: &Args, operation: fn(f64, f64) -> f64) -> FunctionResult {
    let result = operation(args.number(0)?.to_f64(), args.number(1)?.to_f64());
    Number::from_f64(result).map(Value::from).ok_or_else(|| FunctionError::new("the result is not a finite number"))
}

fn parseint(args: &Args) -> FunctionResult {
    let text = args.get(0).as_str().ok_or_else(|| args.type_error(0, "a string"))?;
    let base = args.integer(1)?;
    if !(2..=62).contains(&base) {
        return Err(FunctionError::new("the base must be from 2 to 62").at_argument(1));
    }
    let base = base as u32;
    let invalid = || args.invalid_value(0, "the string is not a whole number in that base");

    let unsigned_text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut digits = Vec::new();
    for character in unsigned_text.chars() {
        digits.push(digit_value(character, base).ok_or_else(invalid)?);
    }
    if digits.is_empty() {
        return Err(invalid());
    }
    if digits.len() > MAX_PARSEINT_DIGITS {
        return Err(NumberError::Range.into());
    }
    let sign = if text.starts_with('-') { Sign::Minus } else { Sign::Plus };
    let integer = BigInt::from_radix_be(sign, &digits, base).ok_or_else(invalid)?;
    Ok(Number::try_from(integer)?.into())
}

/// Returns the value of `character` as a digit in `base`, if it is one.
fn digit_value(character: char, base: u32) -> Option<u8> {
    let mut value = character.to_digit(36)?;
    // Above base 36, the capital letters are digits of their own, and come after the lowercase letters.
    if base > 36 && character.is_ascii_uppercase() {
        value += 26;
    }
    if value < base { Some(value as u8) } else { None }
}

fn range(args: &Args) -> FunctionResult {
    let zero = Number::from(0);
    let has_start = args.values.len() > 1;
    let start = if has_start { args.number(0)? } else { &zero };
    let end = if has_start { args.number(1)? } else { args.number(0)? };
    let step = match args.get(2).as_number() {
        Some(step) => step.clone(),
        None if end < start => Number::from(-1),
        None => Number::from(1),
    };
    let counts_down = step < zero;
    let leads_away_from_end = start != end && counts_down != (end < start);
    if step == zero || leads_away_from_end {
        return Err(FunctionError::new("the step must lead from the start towards the end").at_argument(2));
    }

    let is_before_end = |number: &Number| if counts_down { number > end } else { number < end };
    let mut numbers = Vec::new();
    let mut next = start.clone();
    while is_before_end(&next) {
        if numbers.len() == MAX_RANGE_LENGTH {
            return Err(FunctionError::new(format!("the result would exceed the limit of {MAX_RANGE_LENGTH} numbers")));
        }
        numbers.push(next.clone().into());
        next = next.checked_add(&step)?;
    }
    Ok(Value::list(Type::Number, numbers))
}

fn sum(args: &Args) -> FunctionResult {
    let to_number = |element: &Value| match element.convert(&Type::Number) {
        Ok(Value::Number(number)) => Ok(number),
        _ => Err(FunctionError::new("every element must be a number").at_argument(0)),
    };
    let Some((first, others)) = args.elements(0)?.split_first() else {
        return Err(FunctionError::new("the list is empty").at_argument(0));
    };
    let mut total = to_number(first)?;
    for element in others {
        total = to_number(element)?.checked_add(&total)?;
    }
    Ok(total.into())
}
