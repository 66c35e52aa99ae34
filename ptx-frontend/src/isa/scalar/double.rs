//! Arithmetic on f64, which alone carries NaN payloads through.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::float;
use super::format::Format;
use super::rounding::power_of_two;
use crate::isa::{Flags, Form, Op, Rounding};

/// The result of an invalid operation.
const INVALID: u64 = 0xfff8 << 48;
const QUIET: u64 = 1 << 51;

/// `result`, or if that is a NaN the first NaN among `operands`, quieted.
#[inline(always)]
pub fn propagate<const N: usize>(result: f64, operands: [f64; N]) -> f64 {
    let mut nan = INVALID;
    for index in (0..N).rev() {
        nan = if operands[index].is_nan() { operands[index].to_bits() } else { nan };
    }
    f64::from_bits(if result.is_nan() { nan | QUIET } else { result.to_bits() })
}

/// A `mul` and then an `add` or `sub`.
#[inline(always)]
pub fn mul_add(negate_product: bool, negate_addend: bool, a: f64, b: f64, c: f64) -> f64 {
    let product = propagate(a * b, [b, a]);
    let sum = if negate_product { -product } else { product } + if negate_addend { -c } else { c };
    propagate(sum, if negate_product { [product, c] } else { [c, product] })
}

pub fn compute(form: &Form, a: u64, b: u64, c: u64) -> u64 {
    let [x, y, z] = [a, b, c].map(f64::from_bits);
    let [p, q, r] = [a, b, c].map(|bits| Double::from_bits(bits.into()));
    let host = |result: rustc_apfloat::StatusAnd<Double>| f64::from_bits(result.value.to_bits() as u64);
    let round = match form.rounding {
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
        _ => Round::NearestTiesToEven,
    };
    let upper_words = form.rounding == Rounding::Approx && form.has(Flags::FTZ);
    let result = match form.op {
        Op::Rcp if upper_words => return on_upper_word(a, f64::recip),
        Op::Rsqrt if upper_words => return on_upper_word(a, rough_rsqrt),
        Op::Add => propagate(host(p.add_r(q, round)), [y, x]),
        Op::Sub => propagate(host(p.sub_r(q, round)), [y, x]),
        Op::Mul => propagate(host(p.mul_r(q, round)), [y, x]),
        Op::Fma => propagate(host(p.mul_add_r(q, r, round)), [y, z, x]),
        Op::MulAdd { negate_product, negate_addend } => mul_add(negate_product, negate_addend, x, y, z),
        Op::Div => propagate(host(p.div_r(q, round)), [x, y]),
        Op::Rcp => propagate(host(Double::from_bits(Format::F64.one().into()).div_r(p, round)), [x]),
        Op::Sqrt => propagate(sqrt(x, form.rounding), [x]),
        Op::Rsqrt => propagate(rsqrt(x), [x]),
        Op::Abs => propagate(x.abs(), [x]),
        Op::Neg => propagate(-x, [x]),
        Op::Min | Op::Max => propagate(float::extreme(form, x, y), [y, x]),
        Op::Copysign => y.copysign(x),
        other => unreachable!("decoding refuses {other:?} on .f64"),
    };
    result.to_bits()
}

/// An approximation that reads and gives only the upper word of an f64, and flushes subnormals.
#[inline(always)]
pub fn on_upper_word(a: u64, function: impl Fn(f64) -> f64) -> u64 {
    const UPPER: u64 = u64::MAX << 32;
    let flush = |x: f64| if x.abs() < f64::MIN_POSITIVE { 0f64.copysign(x) } else { x };
    let result = flush(function(flush(f64::from_bits(a & UPPER))));
    (if result.is_nan() { Format::F64.nan() } else { result.to_bits().wrapping_add(1 << 31) }) & UPPER
}

/// A power of four that lifts a small number to where the error of its square root is not too small for f64.
fn lift(x: f64) -> f64 {
    if x < 1e-200 { power_of_two(400) } else { 1.0 }
}

fn sqrt(x: f64, rounding: Rounding) -> f64 {
    let nearest = x.sqrt();
    let lifted = nearest * lift(x).sqrt();
    let excess = lifted.mul_add(lifted, -x * lift(x));
    match rounding {
        Rounding::Zero | Rounding::Down if excess > 0.0 => nearest.next_down(),
        Rounding::Up if excess < 0.0 => nearest.next_up(),
        _ => nearest,
    }
}

#[inline(always)]
pub fn rough_rsqrt(x: f64) -> f64 {
    1.0 / x.sqrt()
}

/// Two roundings can be more than an ulp off, so a Newton step follows them.
#[inline(always)]
pub fn rsqrt(x: f64) -> f64 {
    let estimate = rough_rsqrt(x);
    let root = x * estimate;
    let error = (-x.mul_add(estimate, -root)).mul_add(estimate, (-root).mul_add(estimate, 1.0));
    if error.is_nan() { estimate } else { (0.5 * estimate).mul_add(error, estimate) }
}
