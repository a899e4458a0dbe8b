//! `format` and `formatlist`: Go's `printf`, for the language's values.

use bigdecimal::{BigDecimal, RoundingMode, Signed, Zero};
use bulkhead_model::{Number, Type, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::Sort::{Open, Text, Texts};
use super::encodings::json_text;
use super::{Answer, Args, Fault, Function, function, string};
use crate::limits::{self, Exceeded, Meter};

/// The largest width or precision.
const WIDTH: usize = 10_000;

pub(super) const FUNCTIONS: &[Function] = &[
    function("format", &[Text, Open], Text, |args| format(args.text(0), &args.values[1..])).at_least(1),
    function("formatlist", &[Text, Open], Texts, formatlist).at_least(1).partial(),
];

fn formatlist(args: &Args) -> Answer {
    let values = &args.values[1..];
    let has_unknown_shape = |value: &Value| match value {
        Value::Unknown(ty) => !ty.is_primitive(),
        other => super::collections::has_unknown_length(other),
    };
    if values.iter().any(has_unknown_shape) {
        return Ok(Value::Unknown(Type::list(Type::String)));
    }
    let mut lengths = values.iter().filter_map(Value::elements).map(<[_]>::len);
    let rows = lengths.next().unwrap_or(1);
    if lengths.any(|length| length != rows) {
        return Err(Fault::new("all lists must have the same length"));
    }
    let mut meter = Meter::default();
    let lines = (0..rows).map(|row| {
        let row: Vec<Value> =
            values.iter().map(|value| value.elements().map_or(value, |all| &all[row]).clone()).collect();
        let line = if row.iter().all(Value::is_wholly_known) {
            format(args.text(0), &row)?
        } else {
            Value::Unknown(Type::String)
        };
        meter.add(&line)?;
        Ok(line)
    });
    Ok(Value::list(Type::String, lines.collect::<Answer<Vec<_>>>()?))
}

fn format(mut pattern: &str, values: &[Value]) -> Answer {
    let (mut text, mut next, mut used) = (String::new(), 0, 0);
    while let Some((before, after)) = pattern.split_once('%') {
        text += before;
        if let Some(rest) = after.strip_prefix('%') {
            text.push('%');
            pattern = rest;
            continue;
        }
        let verb;
        (verb, pattern) = Verb::parse(after)?;
        let position = verb.position.unwrap_or(next);
        let value = values.get(position).ok_or_else(|| Fault::new("the format needs more values than are given"))?;
        text += &verb.apply(value).map_err(|fault| fault.of(position + 1))?;
        limits::string(text.len())?;
        next = position + 1;
        used = used.max(next);
    }
    if used < values.len() {
        return Err(Fault::new("the format does not use this value").of(used + 1));
    }
    string(text + pattern)
}

/// `%[flags][width][.precision][[position]]letter`.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    position: Option<usize>,
    letter: char,
}

impl<'a> Verb<'a> {
    /// Reads what follows a `%`, and returns what follows the verb.
    fn parse(text: &'a str) -> Answer<(Self, &'a str)> {
        let invalid =
            || Fault::new("the format has a `%` that starts no valid verb; write `%%` for a percent sign").of(0);
        let (flags, rest) = text.split_at(text.len() - text.trim_start_matches(['0', '#', '-', '+', ' ']).len());
        let (width, rest) = leading_number(rest)?;
        let (precision, rest) = match rest.strip_prefix('.') {
            Some(rest) => leading_number(rest).map(|(precision, rest)| (Some(precision), rest))?,
            None => (None, rest),
        };
        let (position, rest) = match rest.strip_prefix('[').map(leading_number).transpose()? {
            Some((position, rest)) => {
                (Some(position.checked_sub(1).ok_or_else(invalid)?), rest.strip_prefix(']').ok_or_else(invalid)?)
            }
            None => (None, rest),
        };
        let letter = rest.chars().next().filter(|letter| "vtbdoxXeEfgGsq".contains(*letter)).ok_or_else(invalid)?;
        Ok((Self { flags, width, precision, position, letter }, &rest[1..]))
    }

    fn apply(&self, value: &Value) -> Answer<String> {
        if value.is_null() && self.letter != 'v' {
            return Err(Fault::new("only `%v` can format null"));
        }
        let text = match (self.letter, value) {
            ('v', Value::String(text)) if !self.flags.contains('#') => text.to_string(),
            ('v', Value::Number(number)) if !self.flags.contains('#') => {
                let number = number.to_decimal();
                format!("{}{}", if number.is_negative() { "-" } else { "" }, general(&number.abs(), None))
            }
            ('v', _) => json_text(value)?,
            ('t', _) => return Ok(value.convert(&Type::Bool)?.to_string()),
            ('s' | 'q', _) => {
                let text = value.convert(&Type::String)?;
                let limit = self.precision.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
                let text: String = text.as_str().unwrap_or_default().graphemes(true).take(limit).collect();
                if self.letter == 'q' { json_text(&text.into())? } else { text }
            }
            _ => return self.number(value.convert(&Type::Number)?.as_number().unwrap_or(&0.into())),
        };
        let padding = if self.flags.contains('0') { "0" } else { " " };
        let padding = padding.repeat(self.width.saturating_sub(text.graphemes(true).count()));
        Ok(if self.flags.contains('-') { text + &padding } else { padding + &text })
    }

    fn number(&self, number: &Number) -> Answer<String> {
        // The number as it is held decides which way a seeming tie such as 2.675 rounds.
        let exact = number.to_exact_decimal();
        let sign = match exact.is_negative() {
            true => "-",
            false => ["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or_default(),
        };
        let (magnitude, is_float) = (exact.abs(), "eEfgG".contains(self.letter));
        let digits = match self.letter.to_ascii_lowercase() {
            'f' => fixed(&magnitude, self.precision.unwrap_or(6)),
            'e' => scientific(&magnitude, self.precision.unwrap_or(6)),
            'g' if self.precision.is_none() => general(&number.to_decimal().abs(), None),
            'g' => general(&magnitude, self.precision),
            _ => self.integer(&magnitude)?,
        };
        let prefix = match self.letter {
            _ if !self.flags.contains('#') => "",
            'b' => "0b",
            'o' => "0",
            'x' | 'X' => "0x",
            _ => "",
        };
        let width = self.width;
        let text = if self.flags.contains('-') {
            format!("{:<width$}", format!("{sign}{prefix}{digits}"))
        } else if self.flags.contains('0') && (is_float || self.precision.is_none()) {
            format!("{sign}{prefix}{digits:0>rest$}", rest = width.saturating_sub(sign.len() + prefix.len()))
        } else {
            format!("{:>width$}", format!("{sign}{prefix}{digits}"))
        };
        Ok(if self.letter.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text })
    }

    fn integer(&self, magnitude: &BigDecimal) -> Answer<String> {
        if !magnitude.is_integer() {
            return Err(Fault::new("this verb needs a whole number"));
        }
        let radix = match self.letter {
            'b' => 2,
            'o' => 8,
            'd' => 10,
            _ => 16,
        };
        let digits = magnitude.with_scale(0).into_bigint_and_scale().0.to_str_radix(radix);
        Ok(format!("{digits:0>fewest$}", fewest = self.precision.unwrap_or(0)))
    }
}

/// The digits that `text` starts with, or zero, and what follows them.
fn leading_number(text: &str) -> Answer<(usize, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = &text[..text.len() - rest.len()];
    match if digits.is_empty() { Ok(0) } else { digits.parse() } {
        Ok(number) if number <= WIDTH => Ok((number, rest)),
        _ => Err(Fault::from(Exceeded(format!("a number in the format passes the limit of {WIDTH}"))).of(0)),
    }
}

/// The power of ten of the leading digit.
fn exponent(number: &BigDecimal) -> i64 {
    if number.is_zero() { 0 } else { number.digits() as i64 - 1 - number.fractional_digit_count() }
}

fn significant(number: &BigDecimal, digits: usize) -> BigDecimal {
    number.with_scale_round(digits as i64 - 1 - exponent(number), RoundingMode::HalfEven).normalized()
}

fn fixed(number: &BigDecimal, decimals: usize) -> String {
    let digits = number.with_scale_round(decimals as i64, RoundingMode::HalfEven).into_bigint_and_scale().0.to_string();
    let digits = format!("{digits:0>fewest$}", fewest = decimals + 1);
    let (whole, fraction) = digits.split_at(digits.len() - decimals);
    if fraction.is_empty() { digits } else { format!("{whole}.{fraction}") }
}

fn scientific(number: &BigDecimal, decimals: usize) -> String {
    let rounded = significant(number, decimals + 1);
    let power = exponent(&rounded);
    let (digits, scale) = rounded.into_bigint_and_scale();
    format!("{}e{power:+03}", fixed(&BigDecimal::new(digits, scale + power), decimals))
}

/// `%g`: scientific for large and small numbers, and without trailing zeros.
fn general(number: &BigDecimal, precision: Option<usize>) -> String {
    let precision = precision.map(|digits| digits.max(1));
    let rounded = precision.map_or_else(|| number.normalized(), |digits| significant(number, digits));
    if (-4..precision.unwrap_or(6) as i64).contains(&exponent(&rounded)) {
        fixed(&rounded, rounded.fractional_digit_count().max(0) as usize)
    } else {
        scientific(&rounded, rounded.digits() as usize - 1)
    }
}
