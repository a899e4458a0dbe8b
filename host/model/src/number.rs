//! Exact decimal numbers, as wide as Terraform's.

use std::cmp::Ordering;
use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::sync::Arc;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

/// Terraform keeps 512 bits, which hold this many decimal digits.
const DIGITS: NonZeroU64 = NonZeroU64::new(154).unwrap();
/// Numbers print without an exponent, so `1e999999999` would be a gigabyte of zeros.
const MAX_EXPONENT: u64 = 10_000;

/// A number with up to 154 significant decimal digits.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Number(Repr);

/// `Wide` never holds what `Int` can, so equal numbers have equal representations.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Int(i64),
    Wide(Arc<BigDecimal>),
}

/// Why a number could not be read or computed.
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
    /// The number, if it is whole and fits.
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Int(int) => Some(int),
            Repr::Wide(_) => None,
        }
    }

    /// Whether it has no fraction.
    pub fn is_whole(&self) -> bool {
        match &self.0 {
            Repr::Int(_) => true,
            Repr::Wide(wide) => wide.is_integer(),
        }
    }

    /// The nearest float.
    pub fn to_f64(&self) -> f64 {
        self.to_decimal().to_f64().unwrap_or(f64::NAN)
    }

    /// The number in a form that offers further arithmetic. `try_from` is the way back.
    pub fn to_decimal(&self) -> BigDecimal {
        match &self.0 {
            Repr::Int(int) => BigDecimal::from(*int),
            Repr::Wide(wide) => BigDecimal::clone(wide),
        }
    }

    /// `self + other`.
    pub fn checked_add(&self, other: &Self) -> Result {
        self.combine(other, i64::checked_add, |a, b| a + b)
    }

    /// `self - other`.
    pub fn checked_sub(&self, other: &Self) -> Result {
        self.combine(other, i64::checked_sub, |a, b| a - b)
    }

    /// `self * other`.
    pub fn checked_mul(&self, other: &Self) -> Result {
        self.combine(other, i64::checked_mul, |a, b| a * b)
    }

    /// `self / other`, rounded to the digits that a number holds.
    pub fn checked_div(&self, other: &Self) -> Result {
        let exact = |a: i64, b: i64| (a.checked_rem(b)? == 0).then(|| a / b);
        self.combine(other.nonzero()?, exact, |a, b| {
            // `BigDecimal`'s own division stops at 100 digits.
            let shift = DIGITS.get() + b.digits() + 2;
            let (a, a_scale) = a.into_bigint_and_scale();
            let (b, b_scale) = b.into_bigint_and_scale();
            let widened = a * bigdecimal::num_bigint::BigInt::from(10).pow(shift as u32);
            BigDecimal::new(widened / b, a_scale - b_scale + shift as i64)
        })
    }

    /// `self % other`, with the sign of `self`.
    pub fn checked_rem(&self, other: &Self) -> Result {
        self.combine(other.nonzero()?, i64::checked_rem, |a, b| a % b)
    }

    fn nonzero(&self) -> Result<&Self> {
        if self.0 == Repr::Int(0) { Err(NumberError::DivisionByZero) } else { Ok(self) }
    }

    fn combine(
        &self,
        other: &Self,
        narrow: impl Fn(i64, i64) -> Option<i64>,
        wide: impl Fn(BigDecimal, BigDecimal) -> BigDecimal,
    ) -> Result {
        match self.to_i64().zip(other.to_i64()).and_then(|(a, b)| narrow(a, b)) {
            Some(int) => Ok(int.into()),
            None => wide(self.to_decimal(), other.to_decimal()).try_into(),
        }
    }
}

impl From<i64> for Number {
    fn from(int: i64) -> Self {
        Self(Repr::Int(int))
    }
}

impl TryFrom<BigDecimal> for Number {
    type Error = NumberError;

    fn try_from(mut decimal: BigDecimal) -> Result {
        if decimal.is_zero() {
            return Ok(0.into());
        }
        let exponent = i128::from(decimal.digits()) - 1 - i128::from(decimal.fractional_digit_count());
        if exponent.unsigned_abs() > u128::from(MAX_EXPONENT) {
            return Err(NumberError::Range);
        }
        if decimal.digits() > DIGITS.get() {
            decimal = decimal.with_precision_round(DIGITS, RoundingMode::HalfEven);
        }
        let decimal = decimal.normalized();
        Ok(match decimal.to_i64().filter(|_| decimal.is_integer()) {
            Some(int) => int.into(),
            None => Self(Repr::Wide(Arc::new(decimal))),
        })
    }
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result {
        if let Ok(int) = text.parse::<i64>() {
            return Ok(int.into());
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let power = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if whole.len() + fraction.len() == 0 || power.is_empty() || ![whole, fraction, power].into_iter().all(digits) {
            return Err(NumberError::Syntax);
        }
        // Parsing is quadratic in the length.
        if text.len() as u64 > 2 * MAX_EXPONENT {
            return Err(NumberError::Range);
        }
        let exponent: i32 = exponent.parse().map_err(|_| NumberError::Range)?;
        let sign = if mantissa.starts_with('-') { "-" } else { "" };
        let unscaled = format!("{sign}{whole}{fraction}").parse().map_err(|_| NumberError::Syntax)?;
        BigDecimal::new(unscaled, fraction.len() as i64 - i64::from(exponent)).try_into()
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Repr::Int(a), Repr::Int(b)) => a.cmp(b),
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
            Repr::Int(int) => int.fmt(f),
            Repr::Wide(wide) => wide.write_plain_string(f),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
