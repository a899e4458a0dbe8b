//! Sorts the elements of a set as Terraform does. Users see this order wherever a set is converted to a list.
//!
//! Terraform orders strings, numbers and bools by value. It orders collections and objects by a *sort key*, which is a
//! text that it derives from each. This file must produce exactly the same keys.

use std::fmt::{Result, Write};

use bigdecimal::{BigDecimal, RoundingMode};

use super::Value;
use crate::Number;

/// Sorts values that have one type and no sensitive parts. Known values come first, then unknown ones, then nulls.
pub(super) fn sort(values: &mut [Value]) {
    values.sort();
    let known_count = values.partition_point(|value| !value.is_unknown() && !value.is_null());
    let known = &mut values[..known_count];
    if known.len() > 1 && (known[0].elements().is_some() || known[0].fields().is_some()) {
        known.sort_by_cached_key(sort_key);
    }
}

fn sort_key(value: &Value) -> String {
    let mut key = String::new();
    match write_key(&mut key, value) {
        Ok(()) => key,
        Err(_) => String::new(),
    }
}

fn write_key(key: &mut String, value: &Value) -> Result {
    let (open, close) = match value {
        Value::Sensitive(inner) => return write_key(key, inner),
        Value::Unknown(_) => return key.write_char('?'),
        Value::Null(_) => return key.write_char('~'),
        Value::Bool(flag) => return key.write_char(if *flag { 'T' } else { 'F' }),
        Value::Number(number) => return write_number(key, number),
        Value::String(text) => return write_quoted(key, text),
        Value::List(..) | Value::Set(..) => ('[', ']'),
        Value::Map(..) => ('{', '}'),
        Value::Tuple(_) | Value::Object(_) => ('<', '>'),
    };
    key.push(open);
    for element in value.elements().unwrap_or_default() {
        write_key(key, element)?;
        key.push(';');
    }
    if let Some(fields) = value.fields() {
        for (name, field) in fields {
            if let Value::Map(..) = value {
                write_quoted(key, name)?;
                key.push(':');
            }
            write_key(key, field)?;
            key.push(';');
        }
    }
    key.write_char(close)
}

/// Writes `number` as Go's `%.10g` does: rounded to ten digits, and with an exponent if it is very large or small.
fn write_number(key: &mut String, number: &Number) -> Result {
    const SIGNIFICANT_DIGITS: i64 = 10;
    if let Some(int) = number.to_i64()
        && int.unsigned_abs() < 10u64.pow(SIGNIFICANT_DIGITS as u32)
    {
        return write!(key, "{int}");
    }
    let decimal = number.to_decimal();
    let excess_digits = decimal.digits() as i64 - SIGNIFICANT_DIGITS;
    let rounded_scale = decimal.fractional_digit_count() - excess_digits;
    let rounded = decimal.with_scale_round(rounded_scale, RoundingMode::HalfEven).normalized();
    let exponent = rounded.digits() as i64 - 1 - rounded.fractional_digit_count();
    if (-4..SIGNIFICANT_DIGITS).contains(&exponent) {
        return rounded.write_plain_string(key);
    }
    let (digits, scale) = rounded.into_bigint_and_scale();
    BigDecimal::new(digits, scale + exponent).write_plain_string(key)?;
    write!(key, "e{exponent:+03}")
}

/// Writes `text` as Go's `%q` does: in double quotes, with Go's escapes.
fn write_quoted(key: &mut String, text: &str) -> Result {
    /// The letters that stand for the characters from U+0007 to U+000D after a backslash.
    const ESCAPE_LETTERS: &[u8; 7] = b"abtnvfr";
    key.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => write!(key, "\\{c}")?,
            ' '..='~' => key.push(c),
            '\x07'..='\r' => write!(key, "\\{}", char::from(ESCAPE_LETTERS[c as usize - 0x07]))?,
            _ if c.is_ascii() => write!(key, "\\x{:02x}", u32::from(c))?,
            _ if c.is_control() || c.is_whitespace() => write!(key, "\\u{:04x}", u32::from(c))?,
            _ => key.push(c),
        }
    }
    key.write_char('"')
}
