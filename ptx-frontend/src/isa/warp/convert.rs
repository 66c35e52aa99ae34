//! Kernels for conversions.

use super::SimdLevel;
use super::float::{Flush, is_directed, saturate};
use super::half::{BF16, F16, Half};
use super::lane::{Extension, Words, lanewise, select};
use super::simd::Handler;
use crate::isa::scalar::double::propagate;
use crate::isa::scalar::rounding::{Direction, low_word};
use crate::isa::{Flags, Form, Op, Rounding};
use crate::syntax::Type;

#[inline(always)]
fn source(form: &Form) -> Extension {
    Extension::of(if let Op::Cvt(from) = form.op { from } else { form.ty })
}

pub(super) fn kernel(level: SimdLevel, form: &Form, from: Type) -> Option<Handler> {
    match (from.is_float(), form.ty.is_float()) {
        _ if form.has(Flags::WIDE_RESULT) => None,
        (false, false) if form.flags == Flags::NONE => Some(between_integers(level, form, from)),
        (false, true) if !form.has(Flags::SAT) => from_integer(level, form, from),
        (true, false) => to_integer(level, form, from),
        (true, true) => between_floats(level, form, from),
        _ => None,
    }
}

#[rustfmt::skip]
fn between_integers(level: SimdLevel, form: &Form, from: Type) -> Handler {
    match (form.ty.bits(), from.bits()) {
        (64, 64) => lanewise!(level, |a: Words| -> Words { a }),
        (32, 32 | 64) => lanewise!(level, |a: u32| -> u32 { a }),
        (64, _) => lanewise!(level, form => let from = source(form); |a: u32| -> Words { [from.apply(a), from.high_word(a)] }),
        _ => lanewise!(level, form => let (to, from) = (Extension::of(form.ty), source(form));
            |a: u32| -> u32 { to.apply(from.apply(a)) }),
    }
}

#[rustfmt::skip]
fn from_integer(level: SimdLevel, form: &Form, from: Type) -> Option<Handler> {
    Some(match (form.ty, from, is_directed(form)) {
        (Type::F32, Type::S32, false) => lanewise!(level, |a: i32| -> f32 { a as f32 }),
        (Type::F32, Type::S64, false) => lanewise!(level, |a: i64| -> f32 { a as f32 }),
        (Type::F32, Type::U64, false) => lanewise!(level, |a: u64| -> f32 { a as f32 }),
        (Type::F64, Type::S64, false) => lanewise!(level, |a: i64| -> f64 { a as f64 }),
        (Type::F64, Type::U64, false) => lanewise!(level, |a: u64| -> f64 { a as f64 }),
        (_, Type::S64 | Type::U64, _) => return None,
        (Type::F32, _, false) => lanewise!(level, form => let from = source(form); |a: u32| -> f32 { from.value(a) as f32 }),
        (Type::F32, _, true) => lanewise!(level, form => let from = source(form); let direction = Direction::of(form.rounding);
            |a: u32| -> f32 { direction.single(from.value(a)) }),
        (Type::F64, ..) => lanewise!(level, form => let from = source(form); |a: u32| -> f64 { from.value(a) }),
        (Type::F16, _, false) => lanewise!(level, form => let from = source(form);
            |a: u32| -> u32 { F16::narrow(from.value(a) as f32) }),
        _ => return None,
    })
}

/// Rounds and saturates to an integer of up to 32 bits.
#[derive(Clone, Copy)]
struct ToWord {
    direction: Direction,
    least: f64,
    greatest: f64,
}

impl ToWord {
    #[inline(always)]
    fn of(form: &Form) -> Self {
        let span = f64::from(form.ty.mask() as u32);
        let least = if form.ty.is_signed() { -0.5 * (span + 1.0) } else { 0.0 };
        Self { direction: Direction::of(form.rounding), least, greatest: least + span }
    }

    #[inline(always)]
    fn apply(self, x: f64, nan: u32) -> u32 {
        let bounded = if x < self.least {
            self.least
        } else if x > self.greatest {
            self.greatest
        } else {
            x
        };
        if x.is_nan() { nan } else { low_word(self.direction.integral(bounded)) }
    }
}

#[rustfmt::skip]
fn to_integer(level: SimdLevel, form: &Form, from: Type) -> Option<Handler> {
    Some(match (form.ty, from) {
        (Type::S64, Type::F64) => lanewise!(level, form => let direction = Direction::of(form.rounding);
            |a: f64| -> i64 { if a.is_nan() { i64::MIN } else { direction.integral(a) as i64 } }),
        (Type::S64 | Type::U64, _) => return None,
        (Type::S32, Type::F32) if form.rounding == Rounding::Zero => lanewise!(level, |a: f32| -> u32 { truncate(a) }),
        (_, Type::F32) => lanewise!(level, form => let to = ToWord::of(form); let flush = Flush::of(form);
            |a: f32| -> u32 { to.apply(flush.apply(a).into(), 0) }),
        (_, Type::F64) => lanewise!(level, form => let to = ToWord::of(form);
            let nan = form.ty.extend(1 << (form.ty.bits() - 1)) as u32; |a: f64| -> u32 { to.apply(a, nan) }),
        _ => return None,
    })
}

#[rustfmt::skip]
fn between_floats(level: SimdLevel, form: &Form, from: Type) -> Option<Handler> {
    use Type::{F32, F64};
    let flags = if from == form.ty { form.flags.without(Flags::FTZ) } else { form.flags };
    Some(match (form.ty, from, flags) {
        (F32, F32, Flags::INTEGRAL) => lanewise!(level, form => let direction = Direction::of(form.rounding);
            let flush = Flush::of(form); |a: f32| -> f32 { direction.integral(flush.apply(a).into()) as f32 }),
        (F64, F64, Flags::INTEGRAL) => lanewise!(level, form => let direction = Direction::of(form.rounding);
            |a: f64| -> f64 { propagate(direction.integral(a), [a]) }),
        (F32, F32, Flags::SAT) => lanewise!(level, form => let flush = Flush::of(form); |a: f32| -> f32 { saturate(flush.apply(a)) }),
        _ if is_directed(form) => return None,
        (F64, F32, Flags::NONE) => lanewise!(level, |a: u32| -> u64 { widen(a) }),
        (F64, F32, Flags::FTZ) => lanewise!(level, form => let flush = Flush::of(form);
            |a: f32| -> u64 { widen(if a.is_nan() { 0x7fff_ffff } else { flush.apply(a).to_bits() }) }),
        (F32, F64, Flags::NONE | Flags::FTZ) => lanewise!(level, form => let flush = Flush::of(form); |a: f64| -> u32 {
            let nan = (a.to_bits() >> 32) as u32 & 1 << 31 | (a.to_bits() >> 29) as u32 & 0x3f_ffff | 0x7fc0_0000;
            if a.is_nan() { nan } else { flush.narrow(a).to_bits() }
        }),
        (F32, Type::F16, Flags::NONE | Flags::FTZ) => lanewise!(level, |a: u32| -> f32 { F16::widen(a) }),
        (F32, Type::BF16, Flags::NONE) => lanewise!(level, |a: u32| -> u32 { a << 16 }),
        (Type::F16, F32, Flags::NONE | Flags::FTZ) => lanewise!(level, |a: f32| -> u32 { F16::narrow(a) }),
        (Type::BF16, F32, Flags::NONE) => lanewise!(level, |a: f32| -> u32 { BF16::narrow(a) }),
        (Type::F16x2, F32, Flags::NONE) => lanewise!(level, |a: f32, b: f32| -> u32 { F16::narrow(a) << 16 | F16::narrow(b) }),
        (Type::BF16x2, F32, Flags::NONE) => lanewise!(level, |a: f32, b: f32| -> u32 { BF16::narrow(a) << 16 | BF16::narrow(b) }),
        (Type::TF32, F32, Flags::NONE) if form.rounding == Rounding::NearestAway => lanewise!(level, |a: f32| -> u32 {
            a.to_bits().wrapping_add(if a.is_finite() { 0x1000 } else { 0 }) & !0x1fff
        }),
        _ => return None,
    })
}

/// `x as i32`, which as a cast would not vectorise.
#[inline(always)]
fn truncate(x: f32) -> u32 {
    let exponent = x.to_bits() >> 23 & 0xff;
    let size = (x.to_bits() << 8 | 1 << 31) >> 158u32.wrapping_sub(exponent).min(31);
    let limit = i32::MAX as u32 + u32::from(x < 0.0);
    let size = select(x.abs() >= 1.0, select(exponent < 158, size, limit), 0);
    select(x < 0.0, size.wrapping_neg(), size)
}

/// An f32 as an f64. Rust does not promise that a cast keeps a NaN's sign and payload.
#[inline(always)]
fn widen(bits: u32) -> u64 {
    let x = f32::from_bits(bits);
    let nan = u64::from(bits >> 31) << 63 | u64::from(bits & 0x3f_ffff) << 29 | 0x7ff8 << 48;
    if x.is_nan() { nan } else { f64::from(x).to_bits() }
}
