//! Terraform's numbers: binary floats that are written, and told apart, by their shortest decimal form.
//!
//! Each has a precision. What is read from text has 512 bits, what is counted 64, and what comes
//! from a 64-bit float 53. A result has the greater precision of its operands.

mod binary;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, ToPrimitive, Zero};

use self::binary::Binary;

/// The precision of a number that is read from text.
const FULL: u32 = 512;
/// A decimal with no more digits than this is the shortest form of the float nearest to it.
const FAITHFUL_DIGITS: u64 = 150;
/// Numbers print without an exponent, so `1e999999999` would be a gigabyte of zeros.
const MAX_EXPONENT: u64 = 10_000;

/// A finite number with about 154 significant decimal digits.
#[derive(Clone)]
pub struct Number(Repr);

/// `Wide` never holds what `Int` can.
#[derive(Clone)]
enum Repr {
    Int { int: i64, precision: u32 },
    Wide(Arc<Wide>),
}

struct Wide {
    /// The shortest form, without trailing zeros.
    written: BigDecimal,
    /// Absent if it is the float of full precision nearest to `written`: most numbers are only passed on.
    binary: Option<Binary>,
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
            Repr::Int { int, .. } => Some(int),
            Repr::Wide(_) => None,
        }
    }

    /// Whether it is `other`, precision included, as far as that can be seen at a glance.
    pub(crate) fn is_copy_of(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Repr::Int { int: a, precision: own }, Repr::Int { int: b, precision }) => (a, own) == (b, precision),
            (Repr::Wide(a), Repr::Wide(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Whether it has no fraction.
    pub fn is_whole(&self) -> bool {
        match &self.0 {
            Repr::Int { .. } => true,
            Repr::Wide(wide) => wide.binary.as_ref().map_or_else(|| wide.written.is_integer(), Binary::is_whole),
        }
    }

    /// The nearest 64-bit float.
    pub fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// A 64-bit float, if it is finite.
    pub fn from_f64(float: f64) -> Option<Self> {
        Self::from_binary(Binary::nearest(&float.try_into().ok()?, f64::MANTISSA_DIGITS)).ok()
    }

    /// The number as it is written.
    #[doc(hidden)]
    pub fn to_decimal(&self) -> BigDecimal {
        match &self.0 {
            Repr::Int { int, .. } => BigDecimal::from(*int),
            Repr::Wide(wide) => wide.written.clone(),
        }
    }

    /// The number as it is held, which for `0.1` is a little more.
    #[doc(hidden)]
    pub fn to_exact_decimal(&self) -> BigDecimal {
        self.binary().exact()
    }

    /// `-self`.
    pub fn negated(&self) -> Result {
        match self.to_i64().and_then(i64::checked_neg) {
            Some(int) => Ok(Self(Repr::Int { int, precision: self.precision() })),
            None => Self::from_binary(self.binary().negated()),
        }
    }

    /// The nearest whole number that is not greater.
    pub fn floor(&self) -> Result {
        match self.0 {
            Repr::Int { .. } => Ok(self.clone()),
            Repr::Wide(_) => Self::from_binary(Binary::new(self.binary().floor(), 0, self.precision())),
        }
    }

    /// `self + other`.
    pub fn checked_add(&self, other: &Self) -> Result {
        self.combine(other, i64::checked_add, Binary::plus)
    }

    /// `self - other`.
    pub fn checked_sub(&self, other: &Self) -> Result {
        self.combine(other, i64::checked_sub, |a, b, precision| a.plus(&b.negated(), precision))
    }

    /// `self * other`. A product takes as much more precision as it needs, up to the full.
    pub fn checked_mul(&self, other: &Self) -> Result {
        self.combine(other, i64::checked_mul, |a, b, precision| {
            let mut product = a.times(b, FULL);
            product.precision = precision.max(product.bits());
            product
        })
    }

    /// `self / other`.
    pub fn checked_div(&self, other: &Self) -> Result {
        if other.to_i64() == Some(0) {
            return Err(NumberError::DivisionByZero);
        }
        self.combine(other, |a, b| (a.checked_rem(b)? == 0).then(|| a / b), Binary::over)
    }

    /// `self % other`, with the sign and the precision of `self`. By zero, all of `self` remains.
    pub fn checked_rem(&self, other: &Self) -> Result {
        let own = self.precision();
        match (self.to_i64(), other.to_i64()) {
            (_, Some(0)) => Ok(self.clone()),
            (Some(a), Some(b)) if own >= i64::BITS => Ok(Self(Repr::Int { int: a.wrapping_rem(b), precision: own })),
            _ => {
                let (a, b) = (self.binary(), other.binary());
                let fits = Binary::new(a.over(&b, own.max(b.precision)).truncated(), 0, own);
                Self::from_binary(a.plus(&b.times(&fits, own).negated(), own))
            }
        }
    }

    fn combine(
        &self,
        other: &Self,
        narrow: impl Fn(i64, i64) -> Option<i64>,
        wide: impl Fn(&Binary, &Binary, u32) -> Binary,
    ) -> Result {
        let precision = self.precision().max(other.precision());
        match self.to_i64().zip(other.to_i64()).and_then(|(a, b)| narrow(a, b)) {
            Some(int) if precision >= i64::BITS => Ok(Self(Repr::Int { int, precision })),
            _ => Self::from_binary(wide(&self.binary(), &other.binary(), precision)),
        }
    }

    fn precision(&self) -> u32 {
        match &self.0 {
            Repr::Int { precision, .. } => *precision,
            Repr::Wide(wide) => wide.binary.as_ref().map_or(FULL, |binary| binary.precision),
        }
    }

    fn binary(&self) -> Binary {
        match &self.0 {
            Repr::Int { int, precision } => Binary::new((*int).into(), 0, *precision),
            Repr::Wide(wide) => wide.binary.clone().unwrap_or_else(|| Binary::nearest(&wide.written, FULL)),
        }
    }

    fn from_binary(binary: Binary) -> Result {
        let precision = binary.precision;
        if let Some(int) = binary.is_whole().then(|| binary.floor().to_i64()).flatten() {
            return Ok(Self(Repr::Int { int, precision }));
        }
        Ok(Self::written_as(in_range(binary.shortest())?, precision, Some(binary)))
    }

    fn written_as(written: BigDecimal, precision: u32, binary: Option<Binary>) -> Self {
        Self(match written.to_i64().filter(|_| written.is_integer()) {
            Some(int) => Repr::Int { int, precision },
            None => Repr::Wide(Arc::new(Wide { written, binary })),
        })
    }
}

fn in_range(decimal: BigDecimal) -> Result<BigDecimal> {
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

/// A whole number keeps all its bits.
#[doc(hidden)]
impl TryFrom<BigInt> for Number {
    type Error = NumberError;

    fn try_from(whole: BigInt) -> Result {
        let precision = u32::try_from(whole.bits()).map_err(|_| NumberError::Range)?;
        Self::from_binary(Binary::new(whole, 0, precision.max(i64::BITS)))
    }
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result {
        if let Ok(int) = text.parse::<i64>() {
            return Ok(Self(Repr::Int { int, precision: FULL }));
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
        let decimal = in_range(BigDecimal::new(unscaled, fraction.len() as i64 - i64::from(exponent)))?;
        if decimal.digits() <= FAITHFUL_DIGITS {
            return Ok(Self::written_as(decimal, FULL, None));
        }
        Self::from_binary(Binary::nearest(&decimal, FULL))
    }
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
            Repr::Wide(wide) => wide.written.as_bigint_and_scale().hash(state),
        }
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Repr::Int { int: a, .. }, Repr::Int { int: b, .. }) => a.cmp(b),
            (Repr::Wide(a), Repr::Wide(b)) => a.written.cmp(&b.written),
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
            Repr::Wide(wide) => wide.written.write_plain_string(f),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
