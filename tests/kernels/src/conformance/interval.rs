//! The results that WGSL allows, by its section "Floating Point Accuracy".

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::types::Scalar;

/// The allowed results, from `low` to `high`. Both are NaN if any result is allowed.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub ty: Scalar,
    pub low: f64,
    pub high: f64,
}

impl Scalar {
    /// The bits in a float type's fraction, and the exponent of its least normal value.
    fn precision(self) -> (i32, i32) {
        match self {
            Self::F16 => (10, -14),
            _ => (23, -126),
        }
    }

    pub(super) fn least_normal(self) -> f64 {
        2_f64.powi(self.precision().1)
    }

    pub(super) fn greatest(self) -> f64 {
        match self {
            Self::F16 => 65_504.0,
            _ => f32::MAX.into(),
        }
    }

    /// The distance between this float type's values near `x`.
    fn ulp(self, x: f64) -> f64 {
        let (fraction, least) = self.precision();
        let exponent = (x.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        2_f64.powi(exponent.max(least) - fraction)
    }

    /// `f32` for an `f32`, and `f16` for an `f16`.
    pub(super) fn either(self, f32: f64, f16: f64) -> f64 {
        if self == Self::F16 { f16 } else { f32 }
    }

    /// Any result.
    pub(super) fn anything(self) -> Interval {
        self.exactly(f64::NAN)
    }

    pub(super) fn exactly(self, x: f64) -> Interval {
        Interval {
            ty: self,
            low: x,
            high: x,
        }
    }

    /// The least interval that holds each of `values` when it is rounded either way, or flushed to zero.
    pub(super) fn rounded<const N: usize>(self, values: [f64; N]) -> Interval {
        if !values.iter().all(|x| x.abs() <= self.greatest()) {
            return self.anything();
        }
        let low = values.into_iter().fold(f64::MAX, f64::min);
        let high = values.into_iter().fold(f64::MIN, f64::max);
        let low = (low / self.ulp(low)).floor() * self.ulp(low);
        let high = (high / self.ulp(high)).ceil() * self.ulp(high);
        let is_subnormal = |x: f64| x.abs() < self.least_normal();
        Interval {
            ty: self,
            low: if is_subnormal(low) { low.min(0.0) } else { low },
            high: if is_subnormal(high) {
                high.max(0.0)
            } else {
                high
            },
        }
    }
}

impl Interval {
    pub fn is_bounded(self) -> bool {
        self.low <= self.high
    }

    pub fn contains(self, x: f64) -> bool {
        (self.low..=self.high).contains(&x)
    }

    fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// A constant of the same type.
    pub fn number(self, x: f64) -> Self {
        self.ty.rounded([x])
    }

    /// A monotonic function of it, correctly rounded.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let results = self.ty.rounded([function(self.low), function(self.high)]);
        results.only_if(self.is_bounded())
    }

    /// WGSL says nothing of the result unless `condition` holds.
    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { self.ty.anything() }
    }

    pub fn within(self, error: f64) -> Self {
        self.ty.rounded([self.low - error, self.high + error])
    }

    pub fn ulps(self, count: f64) -> Self {
        let error = |x| count * self.ty.ulp(x);
        self.ty
            .rounded([self.low - error(self.low), self.high + error(self.high)])
    }

    /// The worse of two accuracies.
    pub fn or(self, other: Self) -> Self {
        self.ty
            .rounded([self.low, self.high, other.low, other.high])
    }

    /// Whether it is within the range for which a divisor has a stated accuracy.
    fn is_divisor(self) -> bool {
        let range = self.ty.least_normal()..=self.ty.least_normal().recip();
        !self.contains(0.0) && range.contains(&self.low.abs()) && range.contains(&self.high.abs())
    }

    fn corners(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        let [a, b, c, d] = [self.low, self.high, other.low, other.high];
        self.ty
            .rounded([(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| function(x, y)))
    }

    pub fn inverse_sqrt(self) -> Self {
        self.map(|x| x.sqrt().recip()).ulps(2.0)
    }

    pub fn sqrt(self) -> Self {
        self.number(1.0) / self.inverse_sqrt()
    }

    /// `exp` or `exp2`.
    pub fn exponential(self, function: fn(f64) -> f64) -> Self {
        let ulps = self.ty.either(3.0, 1.0) + 2.0 * self.magnitude();
        self.map(function).ulps(ulps)
    }

    /// `log` or `log2`.
    pub fn logarithm(self, function: fn(f64) -> f64) -> Self {
        let (exact, error) = (self.map(function), self.ty.either(-21.0, -7.0).exp2());
        match self.high >= 0.5 && self.low <= 2.0 {
            true if self.low >= 0.5 && self.high <= 2.0 => exact.within(error),
            true => exact.within(error).or(exact.ulps(3.0)),
            false => exact.ulps(3.0),
        }
    }

    /// `sin` or `cos` of one number.
    pub fn wave(self, function: fn(f64) -> f64) -> Self {
        let error = self.ty.either(-11.0, -7.0).exp2();
        (self.map(function).within(error)).only_if(self.magnitude() <= std::f64::consts::PI)
    }

    pub fn atan2(self, x: Self) -> Self {
        let is_normal = !self.contains(0.0);
        let exact = self.corners(x, f64::atan2);
        (exact.ulps(self.ty.either(4096.0, 5.0))).only_if(is_normal && x.is_divisor())
    }

    /// The sum of some terms, in any order.
    pub fn sum(terms: impl Iterator<Item = Self>) -> Self {
        let terms: Vec<Self> = terms.collect();
        let total = |of: fn(&Self) -> f64| terms.iter().map(of).sum::<f64>();
        let ty = terms[0].ty;
        let largest = total(|term| term.magnitude());
        let sum = ty.rounded([total(|term| term.low), total(|term| term.high)]);
        (sum.within((terms.len() - 1) as f64 * ty.ulp(largest))).only_if(largest < ty.greatest())
    }

    pub fn dot(a: &[Self], b: &[Self]) -> Self {
        Self::sum(a.iter().zip(b).map(|(&a, &b)| a * b))
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(|x| -x)
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        // An `f64` may round the sum too, and then the true one is on either side of it.
        let sum = |a: f64, b: f64, outward: fn(f64) -> f64| match a + b {
            sum if sum - a == b && sum - b == a => sum,
            sum => outward(sum),
        };
        self.ty.rounded([
            sum(self.low, other.low, f64::next_down),
            sum(self.high, other.high, f64::next_up),
        ])
    }
}

impl Sub for Interval {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Interval {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.corners(other, f64::mul)
    }
}

impl Div for Interval {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        (self.corners(other, f64::div).ulps(2.5)).only_if(other.is_divisor())
    }
}
