//! Functions on numbers.

use bigdecimal::num_bigint::{BigInt, Sign};
use bulkhead_model::{Number, NumberError, Type, Value};

use super::Sort::{Any, List, Num};
use super::{Answer, Args, Fault, Function, function};

/// Terraform's own limit.
const RANGE_LENGTH: usize = 1024;

pub(super) const FUNCTIONS: &[Function] = &[
    function("abs", &[Num], Num, abs),
    function("ceil", &[Num], Num, |args| Ok(args.number(0)?.negated()?.floor()?.negated()?.into())),
    function("floor", &[Num], Num, |args| Ok(args.number(0)?.floor()?.into())),
    function("log", &[Num, Num], Num, |args| float(args, |number, base| number.ln() / base.ln())),
    function("max", &[Num], Num, |args| Ok(args.values.iter().max().unwrap_or(args.get(0)).clone())).at_least(1),
    function("min", &[Num], Num, |args| Ok(args.values.iter().min().unwrap_or(args.get(0)).clone())).at_least(1),
    function("parseint", &[Any, Num], Num, parseint),
    function("pow", &[Num, Num], Num, |args| float(args, f64::powf)),
    function("range", &[Num], List, range).arity(1, 3),
    function("signum", &[Num], Num, |args| Ok(args.whole(0)?.signum().into())),
    function("sum", &[Any], Num, sum),
];

fn abs(args: &Args) -> Answer {
    let number = args.number(0)?;
    Ok(if *number < 0.into() { number.negated()? } else { number.clone() }.into())
}

/// Terraform computes these with 64-bit floats too.
fn float(args: &Args, compute: fn(f64, f64) -> f64) -> Answer {
    let result = compute(args.number(0)?.to_f64(), args.number(1)?.to_f64());
    Number::from_f64(result).map(Value::from).ok_or_else(|| Fault::new("the result is not a finite number"))
}

fn parseint(args: &Args) -> Answer {
    let text = args.get(0).as_str().ok_or_else(|| args.wrong(0, "a string"))?;
    let base = args.whole(1)?;
    if !(2..=62).contains(&base) {
        return Err(Fault::new("the base must be from 2 to 62").of(1));
    }
    let digit = |c: char| {
        // Past base 36, capitals are digits of their own.
        let value = c.to_digit(36)? + if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 };
        (i64::from(value) < base).then_some(value as u8)
    };
    let digits: Option<Vec<u8>> = text.strip_prefix(['+', '-']).unwrap_or(text).chars().map(digit).collect();
    let invalid = || Fault::new("the string is not a whole number in that base").quoting(args.get(0)).of(0);
    let digits = digits.filter(|digits| !digits.is_empty()).ok_or_else(invalid)?;
    // Conversion is quadratic, and no number in range has this many digits, even in binary.
    if digits.len() > 40_000 {
        return Err(NumberError::Range.into());
    }
    let sign = if text.starts_with('-') { Sign::Minus } else { Sign::Plus };
    Ok(Number::try_from(BigInt::from_radix_be(sign, &digits, base as u32).ok_or_else(invalid)?)?.into())
}

fn range(args: &Args) -> Answer {
    let zero = Number::from(0);
    let (start, end) =
        if args.values.len() == 1 { (&zero, args.number(0)?) } else { (args.number(0)?, args.number(1)?) };
    let step = args.get(2).as_number().cloned().unwrap_or_else(|| if end < start { -1 } else { 1 }.into());
    if step == zero || (start != end && (step < zero) != (end < start)) {
        return Err(Fault::new("the step must lead from the start towards the end").of(2));
    }
    let (mut next, mut values) = (start.clone(), Vec::new());
    while if step < zero { next > *end } else { next < *end } {
        if values.len() == RANGE_LENGTH {
            return Err(Fault::new(format!("the result would pass the limit of {RANGE_LENGTH} numbers")));
        }
        values.push(next.clone().into());
        next = next.checked_add(&step)?;
    }
    Ok(Value::list(Type::Number, values))
}

fn sum(args: &Args) -> Answer {
    let mut total = None;
    for element in args.elements(0)? {
        let Ok(Value::Number(next)) = element.convert(&Type::Number) else {
            return Err(Fault::new("every element must be a number").of(0));
        };
        total = Some(total.map_or(Ok(next.clone()), |total| next.checked_add(&total))?);
    }
    total.map(Value::from).ok_or_else(|| Fault::new("the list is empty").of(0))
}
