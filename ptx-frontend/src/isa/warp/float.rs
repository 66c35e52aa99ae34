//! Kernels for f32 and f64 arithmetic.

use super::SimdLevel;
use super::lane::lanewise;
use super::pair::pairwise;
use super::simd::Handler;
use crate::isa::scalar::approximate;
use crate::isa::scalar::double::{self, propagate};
use crate::isa::scalar::rounding::Direction;
use crate::isa::{Flags, Form, Op, Rounding};

/// `.ftz` on f32, known only at run time.
#[derive(Clone, Copy)]
pub(super) struct Flush {
    /// What is smaller than this becomes a zero.
    least: f32,
}

impl Flush {
    const ALWAYS: Self = Self { least: f32::MIN_POSITIVE };

    #[inline(always)]
    pub fn of(form: &Form) -> Self {
        if form.has(Flags::FTZ) { Self::ALWAYS } else { Self { least: 0.0 } }
    }

    #[inline(always)]
    pub fn apply(self, x: f32) -> f32 {
        if x.abs() < self.least { 0f32.copysign(x) } else { x }
    }

    /// Flushes a rounded result. Twice the result, rounded, still has all its bits just below the least normal number.
    #[inline(always)]
    fn result(self, result: f32, doubled: f32) -> f32 {
        if doubled.abs() < 2.0 * self.least { 0f32.copysign(result) } else { result }
    }

    /// Rounds a result to nearest, and flushes it.
    #[inline(always)]
    pub fn narrow(self, x: f64) -> f32 {
        self.result(x as f32, (x + x) as f32)
    }
}

#[inline(always)]
pub(super) fn saturate(x: f32) -> f32 {
    if x > 0.0 { x.min(1.0) } else { 0.0 }
}

/// Whether a `MulAdd` negates its product, and its addend.
#[inline(always)]
fn negations(form: &Form) -> (bool, bool) {
    match form.op {
        Op::MulAdd { negate_product, negate_addend } => (negate_product, negate_addend),
        _ => (false, false),
    }
}

#[inline(always)]
fn negate_if(negate: bool, x: f32) -> f32 {
    f32::from_bits(x.to_bits() ^ u32::from(negate) << 31)
}

/// The lesser of two floats, or the greater. -0 is less than +0, and a NaN loses to a number.
macro_rules! extreme {
    ($ty:ident, $a:ident $wins:tt $b:ident, $tie:tt) => {{
        let tie = $ty::from_bits($a.to_bits() $tie $b.to_bits());
        if $a == $b { tie } else if ($a $wins $b) | $b.is_nan() { $a } else { $b }
    }};
}

#[inline(always)]
pub(super) fn min(a: f32, b: f32) -> f32 {
    extreme!(f32, a < b, |)
}

#[inline(always)]
pub(super) fn max(a: f32, b: f32) -> f32 {
    extreme!(f32, a > b, &)
}

pub(super) fn is_directed(form: &Form) -> bool {
    matches!(form.rounding, Rounding::Zero | Rounding::Down | Rounding::Up)
}

pub(super) fn single(level: SimdLevel, form: &Form) -> Option<Handler> {
    match form.flags {
        Flags::NONE | Flags::FTZ if is_directed(form) => directed(level, form),
        Flags::NONE => unflushed(level, form).or_else(|| maybe_flushed(level, form)),
        Flags::FTZ => maybe_flushed(level, form),
        _ => None,
    }
}

/// The commonest forms, which pay nothing for `.ftz`.
#[rustfmt::skip]
fn unflushed(level: SimdLevel, form: &Form) -> Option<Handler> {
    Some(match form.op {
        Op::Add => lanewise!(level, |a: f32, b: f32| -> f32 { a + b }),
        Op::Sub => lanewise!(level, |a: f32, b: f32| -> f32 { a - b }),
        Op::Mul => lanewise!(level, |a: f32, b: f32| -> f32 { a * b }),
        Op::Fma => lanewise!(level, |a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) }),
        Op::MulAdd { .. } => lanewise!(level, form => let (product, addend) = negations(form);
            |a: f32, b: f32, c: f32| -> f32 { negate_if(product, a * b) + negate_if(addend, c) }),
        Op::Div if form.rounding != Rounding::Approx => lanewise!(level, |a: f32, b: f32| -> f32 { a / b }),
        Op::Copysign => lanewise!(level, |a: f32, b: f32| -> u32 { b.copysign(a).to_bits() }),
        _ => return None,
    })
}

#[rustfmt::skip]
fn maybe_flushed(level: SimdLevel, form: &Form) -> Option<Handler> {
    /// The handler of a function of flushed sources.
    macro_rules! flushed {
        ($flush:ident, |$($source:ident),+| $body:expr) => {
            lanewise!(level, form => let $flush = Flush::of(form);
                |$($source: f32),+| -> f32 { $(let $source = $flush.apply($source);)+ $body })
        };
    }
    Some(match form.op {
        Op::Add => flushed!(flush, |a, b| flush.apply(a + b)),
        Op::Sub => flushed!(flush, |a, b| flush.apply(a - b)),
        Op::Mul => flushed!(flush, |a, b| flush.result(a * b, (a + a) * b)),
        Op::Fma => flushed!(flush, |a, b, c| flush.result(a.mul_add(b, c), (a + a).mul_add(b, c + c))),
        Op::MulAdd { .. } => lanewise!(level, form => let (product, addend) = negations(form); |a: f32, b: f32, c: f32| -> f32 {
            let flush = Flush::ALWAYS;
            let (a, b, c) = (flush.apply(a), flush.apply(b), flush.apply(c));
            flush.apply(negate_if(product, flush.result(a * b, (a + a) * b)) + negate_if(addend, c))
        }),
        Op::Div if form.rounding == Rounding::Approx => flushed!(flush, |a, b| divide(flush, a, approximate::divisor(b))),
        Op::Div => flushed!(flush, |a, b| divide(flush, a, b)),
        Op::Rcp => flushed!(flush, |a| flush.apply(1.0 / a)),
        Op::Sqrt => flushed!(flush, |a| a.sqrt()),
        Op::Rsqrt => flushed!(flush, |a| approximate::rsqrt(a)),
        Op::Sin => flushed!(flush, |a| flush.narrow(approximate::sin(a.into()))),
        Op::Cos => flushed!(flush, |a| approximate::cos(a.into()) as f32),
        Op::Lg2 => flushed!(flush, |a| approximate::lg2(a.into()) as f32),
        Op::Ex2 => flushed!(flush, |a| flush.apply(approximate::ex2(a.into()) as f32)),
        Op::Tanh => lanewise!(level, |a: f32| -> f32 { approximate::tanh(a.into()) as f32 }),
        Op::Abs => flushed!(flush, |a| a.abs()),
        Op::Neg => flushed!(flush, |a| -a),
        Op::Min => flushed!(flush, |a, b| min(a, b)),
        Op::Max => flushed!(flush, |a, b| max(a, b)),
        _ => return None,
    })
}

#[inline(always)]
fn divide(flush: Flush, a: f32, b: f32) -> f32 {
    flush.result(a / b, (a + a) / b)
}

/// CUDA's `expf`, `logf` and `roundf` use these.
#[rustfmt::skip]
fn directed(level: SimdLevel, form: &Form) -> Option<Handler> {
    /// The handler of a function, in f64 and rounded to odd, of flushed sources.
    macro_rules! rounded {
        ($direction:ident, |$($source:ident),+| $body:expr) => {
            lanewise!(level, form => let flush = Flush::of(form); let $direction = Direction::of(form.rounding);
                |$($source: f32),+| -> f32 {
                    $(let $source = f64::from(flush.apply($source));)+
                    let odd: f64 = $body;
                    flush.result($direction.single(odd), $direction.single(odd + odd))
                })
        };
    }
    Some(match form.op {
        Op::Fma if form.flags == Flags::NONE && form.rounding == Rounding::Down => lanewise!(level, |a: f32, b: f32, c: f32| -> f32 {
            let down = Direction::of(Rounding::Down);
            down.single(down.odd_sum(f64::from(a) * f64::from(b), c.into()))
        }),
        Op::Fma => rounded!(direction, |a, b, c| direction.odd_sum(a * b, c)),
        Op::Add => rounded!(direction, |a, b| direction.odd_sum(a, b)),
        Op::Mul => rounded!(direction, |a, b| a * b),
        _ => return None,
    })
}

#[rustfmt::skip]
pub(super) fn double(level: SimdLevel, form: &Form) -> Option<Handler> {
    if is_directed(form) {
        return None;
    }
    Some(match (form.op, form.rounding == Rounding::Approx && form.has(Flags::FTZ)) {
        (Op::Add, _) => pairwise!(level, |a: f64, b: f64| -> f64 { propagate(a + b, [b, a]) }),
        (Op::Sub, _) => pairwise!(level, |a: f64, b: f64| -> f64 { propagate(a - b, [b, a]) }),
        (Op::Mul, _) => pairwise!(level, |a: f64, b: f64| -> f64 { propagate(a * b, [b, a]) }),
        (Op::Fma, _) => pairwise!(level, |a: f64, b: f64, c: f64| -> f64 { propagate(a.mul_add(b, c), [b, c, a]) }),
        (Op::MulAdd { .. }, _) => pairwise!(level, form => let (product, addend) = negations(form);
            |a: f64, b: f64, c: f64| -> f64 { double::mul_add(product, addend, a, b, c) }),
        (Op::Div, _) => pairwise!(level, |a: f64, b: f64| -> f64 { propagate(a / b, [a, b]) }),
        (Op::Sqrt, _) => pairwise!(level, |a: f64| -> f64 { propagate(a.sqrt(), [a]) }),
        (Op::Rcp, false) => pairwise!(level, |a: f64| -> f64 { propagate(1.0 / a, [a]) }),
        (Op::Rcp, true) => pairwise!(level, |a: u64| -> u64 { double::on_upper_word(a, f64::recip) }),
        (Op::Rsqrt, false) => pairwise!(level, |a: f64| -> f64 { propagate(double::rsqrt(a), [a]) }),
        (Op::Rsqrt, true) => pairwise!(level, |a: u64| -> u64 { double::on_upper_word(a, double::rough_rsqrt) }),
        (Op::Abs, _) => pairwise!(level, |a: f64| -> f64 { propagate(a.abs(), [a]) }),
        (Op::Neg, _) => pairwise!(level, |a: f64| -> f64 { propagate(-a, [a]) }),
        (Op::Min, _) => pairwise!(level, |a: f64, b: f64| -> f64 { propagate(extreme!(f64, a < b, |), [b, a]) }),
        (Op::Max, _) => pairwise!(level, |a: f64, b: f64| -> f64 { propagate(extreme!(f64, a > b, &), [b, a]) }),
        (Op::Copysign, _) => pairwise!(level, |a: f64, b: f64| -> f64 { b.copysign(a) }),
        _ => return None,
    })
}
