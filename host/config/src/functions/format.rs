//! The functions `format` and `formatlist`, which are Go's `printf` for the language's values.

use bigdecimal::{BigDecimal, RoundingMode, Signed, Zero};
use bulkhead_model::{Number, Type, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::collections::has_unknown_length;
use super::encodings::encode_json;
use super::{Args, Function, FunctionError, FunctionResult, Kind, string_value};
use crate::limits::{self, SizeMeter};

/// The largest width, precision or argument position in a verb.
const MAX_NUMBER_IN_VERB: usize = 10_000;
/// The precision of a floating-point verb that does not give one.
const DEFAULT_PRECISION: usize = 6;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("format", &[Kind::String, Kind::AnyOrNull], Kind::String, format).variadic(1),
    Function::new("formatlist", &[Kind::String, Kind::AnyOrNull], Kind::StringList, formatlist)
        .variadic(1)
        .allow_unknown(),
];

fn format(args: &Args) -> FunctionResult {
    format_values(args.string(0), &args.values[1..])
}

fn formatlist(args: &Args) -> FunctionResult {
    let columns = &args.values[1..];
    let has_unknown_shape = |column: &Value| match column {
        Value::Unknown(ty) => !ty.is_primitive(),
        _ => has_unknown_length(column),
    };
    if columns.iter().any(has_unknown_shape) {
        return Ok(Value::Unknown(Type::list(Type::String)));
    }
    let mut lengths = columns.iter().filter_map(Value::elements).map(|elements| elements.len());
    let row_count = lengths.next().unwrap_or(1);
    if lengths.any(|length| length != row_count) {
        return Err(FunctionError::new("all lists must have the same length"));
    }

    let mut meter = SizeMeter::default();
    let mut lines = Vec::new();
    for row_index in 0..row_count {
        // An argument that is not a list is repeated in every row.
        let cell = |column: &Value| match column.elements() {
            Some(elements) => elements[row_index].clone(),
            None => column.clone(),
        };
        let row: Vec<Value> = columns.iter().map(cell).collect();
        let line = if row.iter().all(Value::is_wholly_known) {
            format_values(args.string(0), &row)?
        } else {
            Value::Unknown(Type::String)
        };
        meter.add(&line)?;
        lines.push(line);
    }
    Ok(Value::list(Type::String, lines))
}

/// Formats `values` according to `spec`. In errors, the value at index `n` is the call's argument `n + 1`.
fn format_values(spec: &str, values: &[Value]) -> FunctionResult {
    let mut output = String::new();
    let mut rest = spec;
    let mut next_index = 0;
    let mut used_count = 0;
    while let Some((literal, after_percent)) = rest.split_once('%') {
        output += literal;
        if let Some(after_escape) = after_percent.strip_prefix('%') {
            output.push('%');
            rest = after_escape;
            continue;
        }
        let (verb, after_verb) = Verb::parse(after_percent)?;
        rest = after_verb;
        let index = verb.value_index.unwrap_or(next_index);
        let value =
            values.get(index).ok_or_else(|| FunctionError::new("the format needs more values than are given"))?;
        output += &verb.format(value).map_err(|error| error.at_argument(index + 1))?;
        limits::check_string_bytes(output.len())?;
        next_index = index + 1;
        used_count = used_count.max(next_index);
    }
    if used_count < values.len() {
        return Err(FunctionError::new("the format does not use this value").at_argument(used_count + 1));
    }
    string_value(output + rest)
}

/// One placeholder in a format, which is written `%[flags][width][.precision][[position]]letter`.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    /// The index of the value to format, if the verb gives a position. Positions start at 1, but this index starts at
    /// 0.
    value_index: Option<usize>,
    letter: char,
}

impl<'a> Verb<'a> {
    /// Parses the text that follows a `%`. Returns the verb, and the text that follows it.
    fn parse(text: &'a str) -> FunctionResult<(Self, &'a str)> {
        let invalid = || {
            let problem = "the format has a `%` that starts no valid verb; write `%%` for a percent sign";
            FunctionError::new(problem).at_argument(0)
        };
        let mut rest = text.trim_start_matches(['0', '#', '-', '+', ' ']);
        let flags = &text[..text.len() - rest.len()];
        let width = take_number(&mut rest)?;

        let mut precision = None;
        if let Some(after_dot) = rest.strip_prefix('.') {
            rest = after_dot;
            precision = Some(take_number(&mut rest)?);
        }

        let mut value_index = None;
        if let Some(after_bracket) = rest.strip_prefix('[') {
            rest = after_bracket;
            let position = take_number(&mut rest)?;
            value_index = Some(position.checked_sub(1).ok_or_else(invalid)?);
            rest = rest.strip_prefix(']').ok_or_else(invalid)?;
        }

        match rest.chars().next() {
            Some(letter) if "vtbdoxXeEfgGsq".contains(letter) => {
                Ok((Self { flags, width, precision, value_index, letter }, &rest[1..]))
            }
            _ => Err(invalid()),
        }
    }

    fn has_flag(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn format(&self, value: &Value) -> FunctionResult<String> {
        if value.is_null() && self.letter != 'v' {
            return Err(FunctionError::new("only `%v` can format null"));
        }
        match self.letter {
            'v' => Ok(self.pad_text(self.format_default(value)?)),
            't' => Ok(value.convert(&Type::Bool)?.to_string()),
            's' => Ok(self.pad_text(self.truncated_string(value)?)),
            'q' => {
                let text = self.truncated_string(value)?;
                Ok(self.pad_text(encode_json(&text.into())?))
            }
            _ => {
                let number = value.convert(&Type::Number)?;
                self.format_number(number.as_number().unwrap_or(&0.into()))
            }
        }
    }

    /// Formats a value for `%v`. Strings and numbers are written plainly, unless the `#` flag asks for JSON.
    fn format_default(&self, value: &Value) -> FunctionResult<String> {
        match value {
            Value::String(text) if !self.has_flag('#') => Ok(text.to_string()),
            Value::Number(number) if !self.has_flag('#') => {
                let decimal = number.to_decimal();
                let sign = if decimal.is_negative() { "-" } else { "" };
                Ok(format!("{sign}{}", general_notation(&decimal.abs(), None)))
            }
            _ => encode_json(value),
        }
    }

    /// Converts a value to a string of at most as many characters as the precision, unless that is zero.
    fn truncated_string(&self, value: &Value) -> FunctionResult<String> {
        let string = value.convert(&Type::String)?;
        let max_characters = match self.precision {
            None | Some(0) => usize::MAX,
            Some(precision) => precision,
        };
        Ok(string.as_str().unwrap_or_default().graphemes(true).take(max_characters).collect())
    }

    fn pad_text(&self, text: String) -> String {
        let filler = if self.has_flag('0') { "0" } else { " " };
        let padding = filler.repeat(self.width.saturating_sub(text.graphemes(true).count()));
        if self.has_flag('-') { text + &padding } else { padding + &text }
    }

    fn format_number(&self, number: &Number) -> FunctionResult<String> {
        // The number's exact binary value decides which way a seeming tie, such as 2.675, is rounded.
        let exact = number.to_exact_decimal();
        let magnitude = exact.abs();
        let digits = match self.letter.to_ascii_lowercase() {
            'f' => fixed_notation(&magnitude, self.precision.unwrap_or(DEFAULT_PRECISION)),
            'e' => scientific_notation(&magnitude, self.precision.unwrap_or(DEFAULT_PRECISION)),
            'g' if self.precision.is_none() => general_notation(&number.to_decimal().abs(), None),
            'g' => general_notation(&magnitude, self.precision),
            _ => self.integer_digits(&magnitude)?,
        };
        let text = self.pad_number(self.sign(exact.is_negative()), self.radix_prefix(), &digits);
        Ok(if self.letter.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text })
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        if is_negative {
            "-"
        } else if self.has_flag('+') {
            "+"
        } else if self.has_flag(' ') {
            " "
        } else {
            ""
        }
    }

    fn radix_prefix(&self) -> &'static str {
        if !self.has_flag('#') {
            return "";
        }
        match self.letter {
            'b' => "0b",
            'o' => "0",
            'x' | 'X' => "0x",
            _ => "",
        }
    }

    fn pad_number(&self, sign: &str, prefix: &str, digits: &str) -> String {
        let width = self.width;
        let is_float = "eEfgG".contains(self.letter);
        // An integer with a precision already has its leading zeros.
        let pads_with_zeros = self.has_flag('0') && (is_float || self.precision.is_none());
        if pads_with_zeros && !self.has_flag('-') {
            let digits_width = width.saturating_sub(sign.len() + prefix.len());
            return format!("{sign}{prefix}{digits:0>digits_width$}");
        }
        let unpadded = format!("{sign}{prefix}{digits}");
        if self.has_flag('-') { format!("{unpadded:<width$}") } else { format!("{unpadded:>width$}") }
    }

    fn integer_digits(&self, magnitude: &BigDecimal) -> FunctionResult<String> {
        if !magnitude.is_integer() {
            return Err(FunctionError::new("this verb needs a whole number"));
        }
        let radix = match self.letter {
            'b' => 2,
            'o' => 8,
            'd' => 10,
            _ => 16,
        };
        let (integer, _scale) = magnitude.with_scale(0).into_bigint_and_scale();
        let digits = integer.to_str_radix(radix);
        let min_digits = self.precision.unwrap_or(0);
        Ok(format!("{digits:0>min_digits$}"))
    }
}

/// Removes the digits at the start of `text`, and returns their value. Returns zero if there are none.
fn take_number(text: &mut &str) -> FunctionResult<usize> {
    let digit_count = text.bytes().take_while(u8::is_ascii_digit).count();
    let (digits, rest) = text.split_at(digit_count);
    *text = rest;
    if digits.is_empty() {
        return Ok(0);
    }
    match digits.parse() {
        Ok(number) if number <= MAX_NUMBER_IN_VERB => Ok(number),
        _ => {
            let problem = format!("a number in the format exceeds the limit of {MAX_NUMBER_IN_VERB}");
            Err(FunctionError::fatal(problem).at_argument(0))
        }
    }
}

/// Returns the power of ten of a number's leading digit.
fn leading_exponent(number: &BigDecimal) -> i64 {
    if number.is_zero() { 0 } else { number.digits() as i64 - 1 - number.fractional_digit_count() }
}

fn round_to_significant_digits(number: &BigDecimal, digit_count: usize) -> BigDecimal {
    let scale = digit_count as i64 - 1 - leading_exponent(number);
    number.with_scale_round(scale, RoundingMode::HalfEven).normalized()
}

/// Formats a number that is not negative as `%f` does.
fn fixed_notation(number: &BigDecimal, decimals: usize) -> String {
    let (scaled, _scale) = number.with_scale_round(decimals as i64, RoundingMode::HalfEven).into_bigint_and_scale();
    let min_digits = decimals + 1;
    let digits = format!("{:0>min_digits$}", scaled.to_string());
    let (whole, fraction) = digits.split_at(digits.len() - decimals);
    if fraction.is_empty() { digits } else { format!("{whole}.{fraction}") }
}

/// Formats a number that is not negative as `%e` does.
fn scientific_notation(number: &BigDecimal, decimals: usize) -> String {
    let rounded = round_to_significant_digits(number, decimals + 1);
    let exponent = leading_exponent(&rounded);
    let (digits, scale) = rounded.into_bigint_and_scale();
    let mantissa = BigDecimal::new(digits, scale + exponent);
    format!("{}e{exponent:+03}", fixed_notation(&mantissa, decimals))
}

/// Formats a number that is not negative as `%g` does: without trailing zeros, and in scientific notation if it is
/// very large or very small.
fn general_notation(number: &BigDecimal, precision: Option<usize>) -> String {
    let precision = precision.map(|digit_count| digit_count.max(1));
    let rounded = match precision {
        Some(digit_count) => round_to_significant_digits(number, digit_count),
        None => number.normalized(),
    };
    let fixed_exponents = -4..precision.unwrap_or(DEFAULT_PRECISION) as i64;
    if fixed_exponents.contains(&leading_exponent(&rounded)) {
        fixed_notation(&rounded, rounded.fractional_digit_count().max(0) as usize)
    } else {
        scientific_notation(&rounded, rounded.digits() as usize - 1)
    }
}
