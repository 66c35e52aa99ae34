//! Arithmetic on f32, f16 and bf16.

use super::approximate;
use super::format::Format;
use super::rounding::Direction;
use crate::isa::{Flags, Form, Op, Rounding};

/// The NaN with which tensor copies fill what is out of bounds, less its sign.
const OUT_OF_BOUNDS: u64 = 0x7ff7;

pub fn compute(form: &Form, a: u64, b: u64, c: u64) -> u64 {
    let format = Format::of(form.ty);
    let [a, b, c] = [a, b, c].map(|bits| format.flush(form.flags, bits));
    let [x, y, z] = [a, b, c].map(|bits| format.widen(bits));
    let direction = Direction::of(form.rounding);
    // Products are exact in f64. A quotient or root is never so near a narrower number that f64 would hide the gap.
    let wide = match form.op {
        Op::Add => direction.odd_sum(x, y),
        Op::Sub => direction.odd_sum(x, -y),
        Op::Mul => x * y,
        Op::Fma if form.has(Flags::OOB) && [a, b].map(|bits| format.magnitude(bits)).contains(&OUT_OF_BOUNDS) => 0.0,
        Op::Fma => direction.odd_sum(x * y, z),
        Op::MulAdd { negate_product, negate_addend } => {
            let product = format.widen(format.narrow(x * y, Rounding::Nearest, form.flags.without(Flags::SAT)));
            direction.odd_sum(if negate_product { -product } else { product }, if negate_addend { -z } else { z })
        }
        Op::Div if form.rounding == Rounding::Approx => x / f64::from(approximate::divisor(y as f32)),
        Op::Div => x / y,
        Op::Rcp => 1.0 / x,
        Op::Sqrt => x.sqrt(),
        Op::Rsqrt => approximate::rsqrt(x as f32).into(),
        Op::Sin => approximate::sin(x),
        Op::Cos => approximate::cos(x),
        Op::Lg2 => approximate::lg2(x),
        Op::Ex2 => approximate::ex2(x),
        Op::Tanh => approximate::tanh(x),
        Op::Abs => x.abs(),
        Op::Neg => -x,
        Op::Min | Op::Max => extreme(form, x, y),
        Op::Copysign => return (a & format.sign()) | format.magnitude(b),
        other => unreachable!("decoding refuses {other:?} on {}", form.ty),
    };
    format.narrow(wide, form.rounding, form.flags)
}

/// `min` or `max`, for which -0 is less than +0, and a NaN loses to a number unless there is `.NaN`.
pub fn extreme(form: &Form, x: f64, y: f64) -> f64 {
    if form.has(Flags::XORSIGN_ABS) {
        let size = extreme(&Form { flags: form.flags.without(Flags::XORSIGN_ABS), ..*form }, x.abs(), y.abs());
        return if x.is_sign_negative() == y.is_sign_negative() { size } else { -size };
    }
    let takes_x = if x.is_nan() || y.is_nan() {
        x.is_nan() == form.has(Flags::NAN)
    } else {
        x.total_cmp(&y).is_lt() == (form.op == Op::Min)
    };
    if takes_x { x } else { y }
}
