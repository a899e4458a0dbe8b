//! Binary floating-point numbers of any precision, which round and print exactly as Go's `big.Float` does.

use bigdecimal::num_bigint::{BigInt, BigUint, Sign};
use bigdecimal::{BigDecimal, Zero};

/// The number `mantissa × 2^exponent`, which was rounded to `precision` bits. The mantissa is odd or zero.
#[derive(Clone)]
pub(super) struct BigFloat {
    mantissa: BigInt,
    exponent: i64,
    pub(super) precision: u32,
}

impl BigFloat {
    /// Returns the float of `precision` bits that is nearest to `mantissa × 2^exponent`. A tie is rounded to even.
    pub(super) fn new(mantissa: BigInt, exponent: i64, precision: u32) -> Self {
        let (sign, mut magnitude) = mantissa.into_parts();
        let excess_bits = magnitude.bits().saturating_sub(precision.into());
        if excess_bits > 0 {
            let is_at_least_half = magnitude.bit(excess_bits - 1);
            let is_tie = magnitude.trailing_zeros() == Some(excess_bits - 1);
            let is_odd = magnitude.bit(excess_bits);
            let rounds_up = is_at_least_half && (!is_tie || is_odd);
            magnitude = (magnitude >> excess_bits) + u8::from(rounds_up);
        }
        let Some(trailing_zeros) = magnitude.trailing_zeros() else {
            return Self { mantissa: BigInt::zero(), exponent: 0, precision };
        };
        let exponent = exponent + (excess_bits + trailing_zeros) as i64;
        Self { mantissa: BigInt::from_biguint(sign, magnitude >> trailing_zeros), exponent, precision }
    }

    /// Returns the float that is nearest to `dividend / divisor × 2^exponent`.
    fn from_ratio(dividend: &BigInt, divisor: &BigInt, exponent: i64, precision: u32) -> Self {
        let shift = u64::from(precision) + divisor.bits() + 2;
        let shifted_dividend = dividend.magnitude() << shift;
        let quotient = &shifted_dividend / divisor.magnitude();
        // One more bit is set if there is any remainder, so that rounding cannot mistake the result for a tie.
        let has_remainder = &quotient * divisor.magnitude() != shifted_dividend;
        let magnitude = (quotient << 1) + u8::from(has_remainder);
        let mantissa = BigInt::from_biguint(dividend.sign() * divisor.sign(), magnitude);
        Self::new(mantissa, exponent - shift as i64 - 1, precision)
    }

    /// Returns the float that is nearest to `decimal`.
    pub(super) fn from_decimal(decimal: &BigDecimal, precision: u32) -> Self {
        // The decimal is `digits × 10^-scale`, which is `digits × 5^-scale × 2^-scale`.
        let (digits, scale) = decimal.as_bigint_and_scale();
        let power_of_five = BigInt::from(5).pow(scale.unsigned_abs() as u32);
        if scale > 0 {
            Self::from_ratio(&digits, &power_of_five, -scale, precision)
        } else {
            Self::new(&*digits * power_of_five, -scale, precision)
        }
    }

    pub(super) fn negated(&self) -> Self {
        Self { mantissa: -&self.mantissa, ..*self }
    }

    pub(super) fn add(&self, other: &Self, precision: u32) -> Self {
        let exponent = self.exponent.min(other.exponent);
        let aligned_mantissa = |float: &Self| &float.mantissa << (float.exponent - exponent);
        Self::new(aligned_mantissa(self) + aligned_mantissa(other), exponent, precision)
    }

    pub(super) fn subtract(&self, other: &Self, precision: u32) -> Self {
        self.add(&other.negated(), precision)
    }

    pub(super) fn multiply(&self, other: &Self, precision: u32) -> Self {
        Self::new(&self.mantissa * &other.mantissa, self.exponent + other.exponent, precision)
    }

    /// Divides this float by `other`, which must not be zero.
    pub(super) fn divide(&self, other: &Self, precision: u32) -> Self {
        Self::from_ratio(&self.mantissa, &other.mantissa, self.exponent - other.exponent, precision)
    }

    /// Returns the smallest precision that holds this float exactly.
    pub(super) fn min_precision(&self) -> u32 {
        self.mantissa.bits() as u32
    }

    pub(super) fn is_whole(&self) -> bool {
        self.exponent >= 0
    }

    /// Rounds down to a whole number.
    pub(super) fn floor(&self) -> BigInt {
        if self.is_whole() { &self.mantissa << self.exponent } else { &self.mantissa >> -self.exponent }
    }

    /// Rounds towards zero to a whole number.
    pub(super) fn truncated(&self) -> BigInt {
        if self.mantissa.sign() == Sign::Minus { -self.negated().floor() } else { self.floor() }
    }

    pub(super) fn to_exact_decimal(&self) -> BigDecimal {
        let (digits, scale) = to_scaled_integer(self.mantissa.magnitude().clone(), self.exponent);
        BigDecimal::new(BigInt::from_biguint(self.mantissa.sign(), digits), scale)
    }

    /// Returns the decimal with the fewest digits that rounds to this float.
    ///
    /// Every number between two bounds does, which lie half a unit in the last place below and above the float.
    pub(super) fn to_shortest_decimal(&self) -> BigDecimal {
        if self.mantissa.is_zero() {
            return BigDecimal::zero();
        }
        // After this shift, the lowest bit of the mantissa stands for half a unit in the last place.
        let shift = self.precision + 1 - self.min_precision();
        let mantissa = self.mantissa.magnitude() << shift;
        let exponent = self.exponent - i64::from(shift);
        // Ties are rounded to even, so the bounds themselves round to this float only if it is even.
        let includes_bounds = !mantissa.bit(1);
        let (lower, _) = to_decimal_digits(&mantissa - 1u8, exponent);
        let (upper, _) = to_decimal_digits(&mantissa + 1u8, exponent);
        let (digits, decimal_point) = to_decimal_digits(mantissa, exponent);

        let (length, rounds_up) = shortest_prefix(&digits, &lower, &upper, includes_bounds);
        let prefix = BigUint::from_radix_be(&digits[..length], 10).unwrap_or_default() + u8::from(rounds_up);
        BigDecimal::new(BigInt::from_biguint(self.mantissa.sign(), prefix), length as i64 - decimal_point)
    }
}

/// Finds the shortest prefix of `digits` that, rounded down or up, lies between the bounds `lower` and `upper`.
///
/// Returns the length of the prefix, and whether to round it up.
fn shortest_prefix(digits: &[u8], lower: &[u8], upper: &[u8], includes_bounds: bool) -> (usize, bool) {
    for (index, &digit) in digits.iter().enumerate() {
        let length = index + 1;
        let lower_digit = lower.get(index).copied().unwrap_or(0);
        let upper_digit = upper.get(index).copied().unwrap_or(0);
        let can_round_down = lower_digit != digit || (includes_bounds && length == lower.len());
        let can_round_up = upper_digit != digit && (includes_bounds || digit + 1 < upper_digit || length < upper.len());
        if !can_round_down && !can_round_up {
            continue;
        }
        let is_up_nearer = match digits[length..] {
            [] => return (length, false),
            // A tie is rounded to even.
            [5] => digit % 2 == 1,
            [next_digit, ..] => next_digit >= 5,
        };
        return (length, can_round_up && (is_up_nearer || !can_round_down));
    }
    (digits.len(), false)
}

/// Returns the digits of `mantissa × 2^exponent` as a whole number, and how many of them follow the decimal point.
fn to_scaled_integer(mantissa: BigUint, exponent: i64) -> (BigUint, i64) {
    if exponent >= 0 {
        (mantissa << exponent, 0)
    } else {
        (mantissa * BigUint::from(5u8).pow(-exponent as u32), -exponent)
    }
}

/// Returns the digits of `mantissa × 2^exponent` without trailing zeros, and how many places precede the decimal point.
fn to_decimal_digits(mantissa: BigUint, exponent: i64) -> (Vec<u8>, i64) {
    let (integer, scale) = to_scaled_integer(mantissa, exponent);
    let mut digits = integer.to_radix_be(10);
    let decimal_point = digits.len() as i64 - scale;
    while digits.last() == Some(&0) {
        digits.pop();
    }
    (digits, decimal_point)
}
