//! Terraform's numbers, which are binary floats that are printed and compared by their shortest decimal form.
//!
//! Each number has a precision, as in Terraform: 512 bits if it was parsed from text, 64 bits if it came from an
//! integer such as a count, and 53 bits if it came from an `f64`. A result has the greater precision of its operands.

mod big_float;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, ToPrimitive, Zero};

use self::big_float::BigFloat;

/// The precision in bits of a number that is parsed from text.
const FULL_PRECISION: u32 = 512;
/// A decimal with at most this many digits is unchanged by a round trip through a float of full precision.
const MAX_ROUND_TRIP_DIGITS: u64 = 150;
/// The largest decimal exponent. Numbers print without an exponent, so `1e999999999` would be a gigabyte of zeros.
const MAX_EXPONENT: u64 = 10_000;

/// A finite number with up to about 154 significant decimal digits, whose arithmetic gives the same results as
/// Terraform's.
///
/// Create one from an `i64`, with [`Number::from_f64`], or by parsing a decimal such as `"1.5e3"`. It prints in
/// decimal, with no exponent. Cloning is cheap.
#[derive(Clone)]
pub struct Number(Repr);

/// The representation of a number. A whole number that fits an `i64` is always an `Int`.
#[derive(Clone)]
enum Repr {
    Int { int: i64, precision: u32 },
    Big(Arc<BigNumber>),
}

/// A number that has a fraction, or is too large for an `i64`.
struct BigNumber {
    /// The number's shortest decimal form, without trailing zeros.
    decimal: BigDecimal,
    /// The number as a float, or `None` if that is the float of full precision nearest to `decimal`.
    /// Most numbers are never used in arithmetic, so parsing does not work this out.
    float: Option<BigFloat>,
}

/// The reason why a number could not be parsed or computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NumberError {
    /// The text is not a decimal number.
    #[error("a number is required")]
    Syntax,
    /// The number is too large or too close to zero.
    #[error("the number is out of range: its exponent must be within ±{MAX_EXPONENT}")]
    Range,
    /// The divisor is zero.
    #[error("cannot divide by zero")]
    DivisionByZero,
}

type Result<T = Number> = std::result::Result<T, NumberError>;

impl Number {
    /// Returns the number as an `i64`, if it is whole and in range.
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Int { int, .. } => Some(int),
            Repr::Big(_) => None,
        }
    }

    /// Returns whether this number is a clone of `other`, with the same precision.
    ///
    /// Big numbers are compared by pointer, so the test is cheap, but may be false for two equal numbers.
    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Repr::Int { int: a, precision: a_precision }, Repr::Int { int: b, precision: b_precision }) => {
                a == b && a_precision == b_precision
            }
            (Repr::Big(a), Repr::Big(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Returns whether the number has no fractional part.
    pub fn is_whole(&self) -> bool {
        match &self.0 {
            Repr::Int { .. } => true,
            Repr::Big(big) => match &big.float {
                Some(float) => float.is_whole(),
                None => big.decimal.is_integer(),
            },
        }
    }

    /// Returns the `f64` that is nearest to this number.
    pub fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// Converts an `f64` to a number. Returns `None` if it is infinite or NaN.
    pub fn from_f64(float: f64) -> Option<Self> {
        let decimal = BigDecimal::try_from(float).ok()?;
        Self::from_big_float(BigFloat::from_decimal(&decimal, f64::MANTISSA_DIGITS)).ok()
    }

    /// Returns the number's shortest decimal form, which is how it prints.
    #[doc(hidden)]
    pub fn to_decimal(&self) -> BigDecimal {
        match &self.0 {
            Repr::Int { int, .. } => BigDecimal::from(*int),
            Repr::Big(big) => big.decimal.clone(),
        }
    }

    /// Returns the exact value of the binary float, which for `0.1` is slightly more than one tenth.
    #[doc(hidden)]
    pub fn to_exact_decimal(&self) -> BigDecimal {
        self.to_big_float().to_exact_decimal()
    }

    /// Returns `-self`.
    pub fn negated(&self) -> Result {
        match self.to_i64().and_then(i64::checked_neg) {
            Some(int) => Ok(Self(Repr::Int { int, precision: self.precision() })),
            None => Self::from_big_float(self.to_big_float().negated()),
        }
    }

    /// Returns the greatest whole number that is not greater than this number.
    pub fn floor(&self) -> Result {
        match self.0 {
            Repr::Int { .. } => Ok(self.clone()),
            Repr::Big(_) => Self::from_big_float(BigFloat::new(self.to_big_float().floor(), 0, self.precision())),
        }
    }

    /// Returns `self + other`, or an error if the sum is out of range.
    pub fn checked_add(&self, other: &Self) -> Result {
        self.calculate(other, i64::checked_add, BigFloat::add)
    }

    /// Returns `self - other`, or an error if the difference is out of range.
    pub fn checked_sub(&self, other: &Self) -> Result {
        self.calculate(other, i64::checked_sub, BigFloat::subtract)
    }

    /// Returns `self * other`, or an error if the product is out of range.
    ///
    /// The product gets more precision than its operands if it needs that, up to 512 bits.
    pub fn checked_mul(&self, other: &Self) -> Result {
        self.calculate(other, i64::checked_mul, |a, b, precision| {
            let mut product = a.multiply(b, FULL_PRECISION);
            product.precision = precision.max(product.min_precision());
            product
        })
    }

    /// Returns `self / other`, or an error if `other` is zero or the quotient is out of range.
    pub fn checked_div(&self, other: &Self) -> Result {
        if other.to_i64() == Some(0) {
            return Err(NumberError::DivisionByZero);
        }
        self.calculate(other, divide_exactly, BigFloat::divide)
    }

    /// Returns `self % other`, which has the sign and the precision of `self`. If `other` is zero, returns `self`.
    pub fn checked_rem(&self, other: &Self) -> Result {
        let precision = self.precision();
        match (self.to_i64(), other.to_i64()) {
            (_, Some(0)) => Ok(self.clone()),
            (Some(a), Some(b)) if precision >= i64::BITS => Ok(Self(Repr::Int { int: a.wrapping_rem(b), precision })),
            _ => {
                let dividend = self.to_big_float();
                let divisor = other.to_big_float();
                let quotient = dividend.divide(&divisor, precision.max(divisor.precision));
                let whole_quotient = BigFloat::new(quotient.truncated(), 0, precision);
                let multiple = divisor.multiply(&whole_quotient, precision);
                Self::from_big_float(dividend.subtract(&multiple, precision))
            }
        }
    }

    /// Applies an arithmetic operator: with `on_ints` if that gives an exact result, and otherwise with `on_floats`.
    fn calculate(
        &self,
        other: &Self,
        on_ints: impl Fn(i64, i64) -> Option<i64>,
        on_floats: impl Fn(&BigFloat, &BigFloat, u32) -> BigFloat,
    ) -> Result {
        let precision = self.precision().max(other.precision());
        // With fewer than 64 bits, the result may have to be rounded.
        if precision >= i64::BITS
            && let (Some(a), Some(b)) = (self.to_i64(), other.to_i64())
            && let Some(int) = on_ints(a, b)
        {
            return Ok(Self(Repr::Int { int, precision }));
        }
        Self::from_big_float(on_floats(&self.to_big_float(), &other.to_big_float(), precision))
    }

    fn precision(&self) -> u32 {
        match &self.0 {
            Repr::Int { precision, .. } => *precision,
            Repr::Big(big) => match &big.float {
                Some(float) => float.precision,
                None => FULL_PRECISION,
            },
        }
    }

    fn to_big_float(&self) -> BigFloat {
        match &self.0 {
            Repr::Int { int, precision } => BigFloat::new((*int).into(), 0, *precision),
            Repr::Big(big) => match &big.float {
                Some(float) => float.clone(),
                None => BigFloat::from_decimal(&big.decimal, FULL_PRECISION),
            },
        }
    }

    fn from_big_float(float: BigFloat) -> Result {
        let precision = float.precision;
        if float.is_whole()
            && let Some(int) = float.floor().to_i64()
        {
            return Ok(Self(Repr::Int { int, precision }));
        }
        let decimal = normalize_in_range(float.to_shortest_decimal())?;
        Ok(Self::from_shortest_decimal(decimal, precision, Some(float)))
    }

    fn from_shortest_decimal(decimal: BigDecimal, precision: u32, float: Option<BigFloat>) -> Self {
        if let Some(int) = decimal.to_i64()
            && decimal.is_integer()
        {
            return Self(Repr::Int { int, precision });
        }
        Self(Repr::Big(Arc::new(BigNumber { decimal, float })))
    }
}

/// Returns `a / b` if that is a whole number that fits an `i64`.
fn divide_exactly(a: i64, b: i64) -> Option<i64> {
    if a.checked_rem(b)? == 0 { Some(a / b) } else { None }
}

/// Returns `decimal` without trailing zeros, or an error if its exponent is out of range.
fn normalize_in_range(decimal: BigDecimal) -> Result<BigDecimal> {
    let exponent = i128::from(decimal.digits()) - 1 - i128::from(decimal.fractional_digit_count());
    if !decimal.is_zero() && exponent.unsigned_abs() > u128::from(MAX_EXPONENT) {
        return Err(NumberError::Range);
    }
    Ok(decimal.normalized())
}

impl From<i64> for Number {
    fn from(int: i64) -> Self {
        Self(Repr::Int { int, precision: i64::BITS })
    }
}

/// Converts a whole number exactly, with as much precision as it needs.
#[doc(hidden)]
impl TryFrom<BigInt> for Number {
    type Error = NumberError;

    fn try_from(whole: BigInt) -> Result {
        let precision = u32::try_from(whole.bits()).map_err(|_| NumberError::Range)?;
        Self::from_big_float(BigFloat::new(whole, 0, precision.max(i64::BITS)))
    }
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result {
        if let Ok(int) = text.parse::<i64>() {
            return Ok(Self(Repr::Int { int, precision: FULL_PRECISION }));
        }
        let decimal = normalize_in_range(parse_decimal(text)?)?;
        if decimal.digits() <= MAX_ROUND_TRIP_DIGITS {
            return Ok(Self::from_shortest_decimal(decimal, FULL_PRECISION, None));
        }
        Self::from_big_float(BigFloat::from_decimal(&decimal, FULL_PRECISION))
    }
}

/// Parses a decimal with an optional sign, fraction and exponent, such as `-1.5e3`.
fn parse_decimal(text: &str) -> Result<BigDecimal> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned_mantissa = without_sign(mantissa);
    let (whole, fraction) = unsigned_mantissa.split_once('.').unwrap_or((unsigned_mantissa, ""));
    let unsigned_exponent = without_sign(exponent);

    let lacks_digits = (whole.is_empty() && fraction.is_empty()) || unsigned_exponent.is_empty();
    if lacks_digits || !is_all_digits(whole) || !is_all_digits(fraction) || !is_all_digits(unsigned_exponent) {
        return Err(NumberError::Syntax);
    }
    // The time to parse the digits is quadratic in their number.
    if text.len() as u64 > 2 * MAX_EXPONENT {
        return Err(NumberError::Range);
    }
    let exponent: i32 = exponent.parse().map_err(|_| NumberError::Range)?;
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    let digits = format!("{sign}{whole}{fraction}").parse().map_err(|_| NumberError::Syntax)?;
    Ok(BigDecimal::new(digits, fraction.len() as i64 - i64::from(exponent)))
}

fn without_sign(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn is_all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Repr::Int { int, .. } => int.hash(state),
            Repr::Big(big) => big.decimal.as_bigint_and_scale().hash(state),
        }
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Repr::Int { int: a, .. }, Repr::Int { int: b, .. }) => a.cmp(b),
            (Repr::Big(a), Repr::Big(b)) => a.decimal.cmp(&b.decimal),
            _ => self.to_decimal().cmp(&other.to_decimal()),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Int { int, .. } => int.fmt(f),
            Repr::Big(big) => big.decimal.write_plain_string(f),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
