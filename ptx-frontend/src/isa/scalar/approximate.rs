//! The functions of the special-function unit, for arguments that fit in f32.
//!
//! The hardware's results are a few ulps from the true ones; these are the true ones to about 2^-32, so they round
//! well within the manual's bounds. They use only IEEE arithmetic and no branch: the same bits on any host, in
//! vector code too.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

use super::rounding::{low_word, nearest_integral, power_of_two};

/// `1 / n!` for `n` = `first`, `first + step`, ...
const fn reciprocal_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let mut coefficients = [1.0; N];
    let mut index = 0;
    while index < N {
        let mut factor = first + index * step;
        while factor > 1 {
            coefficients[index] /= factor as f64;
            factor -= 1;
        }
        index += 1;
    }
    coefficients
}

/// A polynomial with an even number of terms, lowest first, taken in pairs to halve the chain of dependences.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[N - 2] + coefficients[N - 1] * x;
    for pair in (0..N / 2 - 1).rev() {
        sum = sum * (x * x) + (coefficients[2 * pair] + coefficients[2 * pair + 1] * x);
    }
    sum
}

/// In f32, which hosts divide much faster. A Newton step takes out the error of the first two roundings.
#[inline(always)]
pub fn rsqrt(x: f32) -> f32 {
    let estimate = 1.0 / x.sqrt();
    let root = x * estimate;
    let error = (-x.mul_add(estimate, -root)).mul_add(estimate, (-root).mul_add(estimate, 1.0));
    if error.is_nan() { estimate } else { (0.5 * estimate).mul_add(error, estimate) }
}

/// `div.approx` multiplies by a reciprocal, which is flushed to zero for a divisor above 2^126.
#[inline(always)]
pub fn divisor(y: f32) -> f32 {
    if y.abs() > 1.0 / f32::MIN_POSITIVE { f32::INFINITY.copysign(y) } else { y }
}

/// 2^x as `scale * (1 + fraction)`, which keeps the precision of a small fraction.
#[inline(always)]
fn exponential(x: f64) -> (f64, f64) {
    let x = x.clamp(-300.0, 300.0);
    let whole = nearest_integral(x);
    let rest = (x - whole) * LN_2;
    (power_of_two(low_word(whole) as i32), rest * polynomial(rest, const { reciprocal_factorials::<8>(1, 1) }))
}

#[inline(always)]
pub fn ex2(x: f64) -> f64 {
    let (scale, fraction) = exponential(x);
    scale * (1.0 + fraction)
}

#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    let (scale, fraction) = exponential(x * (2.0 * LOG2_E));
    let less_one = scale * fraction + (scale - 1.0);
    (less_one / (less_one + 2.0)).copysign(x)
}

#[inline(always)]
pub fn lg2(x: f64) -> f64 {
    // x = 2^exponent * m, with m within a factor of root two of 1.
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i64 >> 52;
    let m = f64::from_bits(x.to_bits().wrapping_sub((exponent as u64) << 52));
    let s = (m - 1.0) / (m + 1.0);
    let atanh = s * polynomial(s * s, [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0]);
    let ordinary = f64::from(exponent as i32) + atanh * (2.0 * LOG2_E);
    let special = if x == 0.0 {
        f64::NEG_INFINITY
    } else if x < 0.0 {
        f64::NAN
    } else {
        x
    };
    if (x > 0.0) & (x < f64::INFINITY) { ordinary } else { special }
}

/// sin(pi * t)
#[inline(always)]
fn sin_of_half_turns(t: f64) -> f64 {
    // Past this the hardware has no fraction left either.
    let t = if t.abs() > 1e15 { t * 0.0 } else { t };
    let whole = nearest_integral(t);
    let angle = if whole == 0.0 { t } else { t - whole } * PI;
    let sine = angle * polynomial(-angle * angle, const { reciprocal_factorials::<8>(1, 2) });
    if low_word(whole) & 1 == 0 { sine } else { -sine }
}

#[inline(always)]
pub fn sin(x: f64) -> f64 {
    let flushed = if x.abs() < f32::MIN_POSITIVE.into() { x * 0.0 } else { x };
    sin_of_half_turns(flushed * FRAC_1_PI)
}

#[inline(always)]
pub fn cos(x: f64) -> f64 {
    sin_of_half_turns(x * FRAC_1_PI + 0.5)
}
