//! Binary floats of any precision, rounded and printed as Go's `big.Float` does it.

use bigdecimal::num_bigint::{BigInt, BigUint, Sign};
use bigdecimal::{BigDecimal, Zero};

/// `mantissa × 2^exponent`, which was rounded to `precision` bits. The mantissa is odd or zero.
#[derive(Clone)]
pub(super) struct Binary {
    mantissa: BigInt,
    exponent: i64,
    pub(super) precision: u32,
}

impl Binary {
    /// The float nearest to `mantissa × 2^exponent`. A tie goes to the even one.
    pub(super) fn new(mantissa: BigInt, exponent: i64, precision: u32) -> Self {
        let (sign, mut magnitude) = mantissa.into_parts();
        let excess = magnitude.bits().saturating_sub(precision.into());
        if excess > 0 {
            let is_tie = magnitude.trailing_zeros() == Some(excess - 1);
            let up = magnitude.bit(excess - 1) && (!is_tie || magnitude.bit(excess));
            magnitude = (magnitude >> excess) + u8::from(up);
        }
        let Some(zeros) = magnitude.trailing_zeros() else {
            return Self { mantissa: BigInt::zero(), exponent: 0, precision };
        };
        let exponent = exponent + (excess + zeros) as i64;
        Self { mantissa: BigInt::from_biguint(sign, magnitude >> zeros), exponent, precision }
    }

    /// The float nearest to `dividend / divisor × 2^exponent`.
    fn quotient(dividend: &BigInt, divisor: &BigInt, exponent: i64, precision: u32) -> Self {
        let shift = u64::from(precision) + divisor.bits() + 2;
        let widened = dividend.magnitude() << shift;
        let whole = &widened / divisor.magnitude();
        // A last bit stands for any remainder, so that it cannot pass for a tie.
        let inexact = &whole * divisor.magnitude() != widened;
        let mantissa = BigInt::from_biguint(dividend.sign() * divisor.sign(), (whole << 1) + u8::from(inexact));
        Self::new(mantissa, exponent - shift as i64 - 1, precision)
    }

    pub(super) fn nearest(decimal: &BigDecimal, precision: u32) -> Self {
        let (digits, scale) = decimal.as_bigint_and_scale();
        let fives = BigInt::from(5).pow(scale.unsigned_abs() as u32);
        if scale > 0 {
            Self::quotient(&digits, &fives, -scale, precision)
        } else {
            Self::new(&*digits * fives, -scale, precision)
        }
    }

    pub(super) fn negated(&self) -> Self {
        Self { mantissa: -&self.mantissa, ..*self }
    }

    pub(super) fn plus(&self, other: &Self, precision: u32) -> Self {
        let exponent = self.exponent.min(other.exponent);
        let aligned = |float: &Self| &float.mantissa << (float.exponent - exponent);
        Self::new(aligned(self) + aligned(other), exponent, precision)
    }

    pub(super) fn times(&self, other: &Self, precision: u32) -> Self {
        Self::new(&self.mantissa * &other.mantissa, self.exponent + other.exponent, precision)
    }

    /// `other` must not be zero.
    pub(super) fn over(&self, other: &Self, precision: u32) -> Self {
        Self::quotient(&self.mantissa, &other.mantissa, self.exponent - other.exponent, precision)
    }

    /// The least precision that holds it.
    pub(super) fn bits(&self) -> u32 {
        self.mantissa.bits() as u32
    }

    pub(super) fn is_whole(&self) -> bool {
        self.exponent >= 0
    }

    /// The nearest whole number that is not greater.
    pub(super) fn floor(&self) -> BigInt {
        if self.is_whole() { &self.mantissa << self.exponent } else { &self.mantissa >> -self.exponent }
    }

    /// The nearest whole number towards zero.
    pub(super) fn truncated(&self) -> BigInt {
        if self.mantissa.sign() == Sign::Minus { -self.negated().floor() } else { self.floor() }
    }

    pub(super) fn exact(&self) -> BigDecimal {
        let (digits, scale) = decimal(self.mantissa.magnitude().clone(), self.exponent);
        BigDecimal::new(BigInt::from_biguint(self.mantissa.sign(), digits), scale)
    }

    /// The fewest decimal digits that lie within half a last place of it.
    pub(super) fn shortest(&self) -> BigDecimal {
        if self.mantissa.is_zero() {
            return BigDecimal::zero();
        }
        let shift = self.precision + 1 - self.bits();
        let (halves, exponent) = (self.mantissa.magnitude() << shift, self.exponent - i64::from(shift));
        // A bound itself would be rounded to this float only if this one is even.
        let inclusive = !halves.bit(1);
        let [(lower, _), (own, point), (upper, _)] =
            [&halves - 1u8, halves.clone(), &halves + 1u8].map(|mantissa| digits(mantissa, exponent));
        let cut = own.iter().enumerate().find_map(|(at, &digit)| {
            let [below, above] = [&lower, &upper].map(|bound| bound.get(at).copied().unwrap_or(0));
            let may_drop = below != digit || (inclusive && at + 1 == lower.len());
            let may_raise = above != digit && (inclusive || digit + 1 < above || at + 1 < upper.len());
            let rest = &own[at + 1..];
            let nearer_above = if rest == [5] { digit % 2 == 1 } else { rest.first() >= Some(&5) };
            (may_drop || may_raise).then_some((at + 1, may_raise && !rest.is_empty() && (nearer_above || !may_drop)))
        });
        let (length, raise) = cut.unwrap_or((own.len(), false));
        let kept = BigUint::from_radix_be(&own[..length], 10).unwrap_or_default() + u8::from(raise);
        BigDecimal::new(BigInt::from_biguint(self.mantissa.sign(), kept), length as i64 - point)
    }
}

/// `mantissa × 2^exponent` as a whole number, and how many of its digits follow the point.
fn decimal(mantissa: BigUint, exponent: i64) -> (BigUint, i64) {
    if exponent >= 0 {
        (mantissa << exponent, 0)
    } else {
        (mantissa * BigUint::from(5u8).pow(-exponent as u32), -exponent)
    }
}

/// The same as digits without trailing zeros, and how many places come before the point.
fn digits(mantissa: BigUint, exponent: i64) -> (Vec<u8>, i64) {
    let (whole, scale) = decimal(mantissa, exponent);
    let mut digits = whole.to_radix_be(10);
    let point = digits.len() as i64 - scale;
    while digits.pop_if(|digit| *digit == 0).is_some() {}
    (digits, point)
}
