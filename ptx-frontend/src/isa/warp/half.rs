//! Kernels for f16 and bf16 arithmetic, done in f32. A single value runs as a pair whose upper half is junk.

use super::SimdLevel;
use super::float::{max, min};
use super::lane::lanewise;
use super::simd::Handler;
use crate::isa::scalar::approximate;
use crate::isa::scalar::rounding::Direction;
use crate::isa::{Flags, Form, Op, Rounding};
use crate::syntax::Type;

const NAN: u32 = 0x7fff;
const SIGN: u32 = 0x8000;

/// A 16-bit format. f32 has over twice its precision, so rounding a sum or product twice does no harm.
pub(super) trait Half {
    /// The value in the low half of a word.
    fn widen(bits: u32) -> f32;
    /// Rounds to nearest.
    fn narrow(x: f32) -> u32;
    /// `a * b + c`, rounded to odd.
    fn odd_fma(a: f32, b: f32, c: f32) -> f32;
}

pub(super) struct F16;
pub(super) struct BF16;

/// How much greater the exponent bias of f32 is than that of f16, in place.
const REBIAS: u32 = (127 - 15) << 23;
const F16_LEAST_NORMAL: f32 = 1.0 / 16384.0;

impl Half for F16 {
    #[inline(always)]
    fn widen(bits: u32) -> f32 {
        let magnitude = bits & !SIGN & 0xffff;
        let size = if magnitude < 0x400 {
            (magnitude as i32 as f32 * (F16_LEAST_NORMAL / 1024.0)).to_bits()
        } else {
            (magnitude << 13) + if magnitude < 0x7c00 { REBIAS } else { 2 * REBIAS }
        };
        f32::from_bits(size | (bits & SIGN) << 16)
    }

    #[inline(always)]
    fn narrow(x: f32) -> u32 {
        let magnitude = x.abs().to_bits();
        // The last bit of 0.5 is worth the least f16, so this addition does the rounding.
        let subnormal = (x.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
        let normal = (magnitude + 0xfff + (magnitude >> 13 & 1)).wrapping_sub(REBIAS) >> 13;
        let size = if x.abs() < F16_LEAST_NORMAL { subnormal } else { normal.min(0x7c00) };
        if x.is_nan() { NAN } else { size | (x.to_bits() >> 16 & SIGN) }
    }

    #[inline(always)]
    fn odd_fma(a: f32, b: f32, c: f32) -> f32 {
        let product = a * b;
        let sum = product + c;
        let c_part = sum - product;
        let error = (product - (sum - c_part)) + (c - c_part);
        to_odd(sum, error.abs() > 0.0, (error < 0.0) != (sum < 0.0))
    }
}

impl Half for BF16 {
    #[inline(always)]
    fn widen(bits: u32) -> f32 {
        f32::from_bits(bits << 16)
    }

    #[inline(always)]
    fn narrow(x: f32) -> u32 {
        let bits = x.to_bits();
        if x.is_nan() { NAN } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16 }
    }

    /// The product may be outside the range of f32.
    #[inline(always)]
    fn odd_fma(a: f32, b: f32, c: f32) -> f32 {
        odd(Direction::of(Rounding::Nearest).odd_sum(f64::from(a) * f64::from(b), c.into()))
    }
}

/// `x`, rounded to odd.
#[inline(always)]
fn odd(x: f64) -> f32 {
    let nearest = x as f32;
    to_odd(nearest, f64::from(nearest) != x, f64::from(nearest).abs() > x.abs())
}

#[inline(always)]
fn to_odd(nearest: f32, inexact: bool, overshot: bool) -> f32 {
    f32::from_bits(nearest.to_bits().wrapping_sub((inexact & overshot).into()) | u32::from(inexact))
}

pub(super) fn kernel(level: SimdLevel, form: &Form) -> Option<Handler> {
    /// The handler of a function of each half's values, in which `H` is the format.
    macro_rules! halves {
        (|$($source:ident),+| $body:expr) => {
            if form.ty.element() == Type::F16 { halves!(F16, $($source),+; $body) } else { halves!(BF16, $($source),+; $body) }
        };
        ($format:ty, $($source:ident),+; $body:expr) => {{
            type H = $format;
            #[inline(always)]
            fn half($($source: u32),+) -> u32 {
                $(let $source = H::widen($source);)+
                H::narrow($body)
            }
            lanewise!(level, |$($source: u32),+| -> u32 { half($($source),+) | half($($source >> 16),+) << 16 })
        }};
    }
    if form.flags != Flags::NONE {
        return None;
    }
    Some(match form.op {
        Op::Add => halves!(|a, b| a + b),
        Op::Sub => halves!(|a, b| a - b),
        Op::Mul => halves!(|a, b| a * b),
        Op::Fma => halves!(|a, b, c| H::odd_fma(a, b, c)),
        Op::Neg => halves!(|a| -a),
        Op::Abs => halves!(|a| a.abs()),
        Op::Min => halves!(|a, b| min(a, b)),
        Op::Max => halves!(|a, b| max(a, b)),
        Op::Ex2 => halves!(|a| odd(approximate::ex2(a.into()))),
        Op::Tanh => halves!(|a| odd(approximate::tanh(a.into()))),
        _ => return None,
    })
}
