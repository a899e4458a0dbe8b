//! The order of a set's elements, which shows wherever a set becomes a list.
//!
//! Terraform orders strings, numbers and bools by value, and all else by a text that it makes of each.

use std::fmt::{Result, Write};

use bigdecimal::RoundingMode;

use crate::{Number, Value};

/// Sorts values of one type that have no sensitive parts. Unknown ones come last but for null.
pub(crate) fn sort(values: &mut [Value]) {
    values.sort();
    let known = values.partition_point(|value| !value.is_unknown() && !value.is_null());
    if known > 1 && (values[0].elements().is_some() || values[0].fields().is_some()) {
        values[..known].sort_by_cached_key(|value| {
            let mut key = String::new();
            write_key(&mut key, value).map(|()| key).unwrap_or_default()
        });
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
    for element in value.elements().into_iter().flatten() {
        write_key(key, element)?;
        key.push(';');
    }
    for (name, field) in value.fields().into_iter().flatten() {
        if let Value::Map(..) = value {
            write_quoted(key, name)?;
            key.push(':');
        }
        write_key(key, field)?;
        key.push(';');
    }
    key.write_char(close)
}

/// Go's `%.10g`.
fn write_number(key: &mut String, number: &Number) -> Result {
    const DIGITS: i64 = 10;
    if let Some(int) = number.to_i64().filter(|int| int.unsigned_abs() < 10u64.pow(DIGITS as u32)) {
        return write!(key, "{int}");
    }
    let decimal = number.to_decimal();
    let surplus = decimal.digits() as i64 - DIGITS;
    let rounded = decimal.with_scale_round(decimal.fractional_digit_count() - surplus, RoundingMode::HalfEven);
    let rounded = rounded.normalized();
    let power = rounded.digits() as i64 - 1 - rounded.fractional_digit_count();
    if (-4..DIGITS).contains(&power) {
        return rounded.write_plain_string(key);
    }
    let (digits, scale) = rounded.into_bigint_and_scale();
    bigdecimal::BigDecimal::new(digits, scale + power).write_plain_string(key)?;
    write!(key, "e{power:+03}")
}

/// Go's `%q`.
fn write_quoted(key: &mut String, text: &str) -> Result {
    key.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => write!(key, "\\{c}"),
            ' '..='~' => key.write_char(c),
            '\x07'..='\r' => write!(key, "\\{}", char::from(b"abtnvfr"[c as usize - 7])),
            _ if c.is_ascii() => write!(key, "\\x{:02x}", u32::from(c)),
            _ if c.is_control() || c.is_whitespace() => write!(key, "\\u{:04x}", u32::from(c)),
            _ => key.write_char(c),
        }?;
    }
    key.write_char('"')
}
