//! Conversions.

use super::format::Format;
use super::integer;
use super::rounding::{Direction, power_of_two, shift_right};
use crate::isa::{Flags, Form, Rounding};
use crate::syntax::Type;

/// The bits of an f32 that a tf32 lacks.
const TF32_PADDING: u32 = 13;

pub fn cvt(form: &Form, from: Type, a: u64, b: u64) -> u64 {
    let to = form.ty;
    if to.is_packed() {
        let element = Form { ty: to.element(), ..*form };
        let source = from.element();
        let (low, high) = if from.is_packed() { (a & source.mask(), a >> source.bits()) } else { (b, a) };
        return cvt(&element, source, low, 0) | cvt(&element, source, high, 0) << element.ty.bits();
    }
    match (from.is_float(), to.is_float()) {
        (false, false) if form.has(Flags::SAT) => {
            integer::saturate(to.is_signed(), to.bits(), integer::value(from, a)) as u64
        }
        (false, false) => to.extend(from.extend(a)),
        (false, true) => from_integer(form, integer::value(from, a)),
        (true, false) => to_integer(form, from, source_value(form, from, a)),
        (true, true) if to == Type::TF32 => to_tf32(form, a),
        (true, true) => between_floats(form, from, a),
    }
}

fn source_value(form: &Form, from: Type, bits: u64) -> f64 {
    let format = Format::of(from);
    let flushes = from == Type::F32 && form.ty != Type::F16;
    let value = format.widen(if flushes { format.flush(form.flags, bits) } else { bits });
    if form.has(Flags::INTEGRAL) { Direction::of(form.rounding).integral(value) } else { value }
}

fn from_integer(form: &Form, value: i128) -> u64 {
    let format = Format::of(form.ty);
    let magnitude = value.unsigned_abs() as u64;
    let excess = (64 - magnitude.leading_zeros()).saturating_sub(format.mantissa_bits + 1);
    let size = shift_right(magnitude, excess, value < 0, form.rounding) as f64 * power_of_two(excess as i32);
    format.narrow(if value < 0 { -size } else { size }, form.rounding, form.flags)
}

fn to_integer(form: &Form, from: Type, value: f64) -> u64 {
    let to = form.ty;
    if value.is_nan() && (from == Type::F64 || to.bits() == 64) {
        return to.extend(1 << (to.bits() - 1));
    }
    integer::saturate(to.is_signed(), to.bits(), value as i128) as u64
}

fn between_floats(form: &Form, from: Type, bits: u64) -> u64 {
    let to = form.ty;
    let (source, target) = (Format::of(from), Format::of(to));
    if form.flags == Flags::NONE {
        match (from, to) {
            (Type::F32, Type::F32) | (Type::F64, Type::F64) => return bits,
            (Type::BF16, Type::F32) => return bits << 16,
            _ => {}
        }
    }
    if source.is_nan(bits) && [from, to].contains(&Type::F64) && !form.has(Flags::SAT) {
        let bits = if from == Type::F32 && form.has(Flags::FTZ) { source.nan() } else { bits };
        let payload = (bits << (64 - source.mantissa_bits) | 1 << 63) >> (64 - target.mantissa_bits);
        return payload | target.infinity() | if bits & source.sign() == 0 { 0 } else { target.sign() };
    }
    let flags = if to == Type::F32 { form.flags } else { form.flags.without(Flags::FTZ) };
    target.narrow(source_value(form, from, bits), form.rounding, flags)
}

fn to_tf32(form: &Form, bits: u64) -> u64 {
    let (source, target) = (Format::of(Type::F32), Format::of(Type::TF32));
    let narrow = if form.rounding == Rounding::NearestAway && source.is_nan(bits) {
        // Integer code does this rounding, and it takes a NaN for an infinity.
        (bits >> TF32_PADDING) - u64::from(form.has(Flags::SATFINITE))
    } else {
        target.narrow(source.widen(bits), form.rounding, form.flags)
    };
    narrow << TF32_PADDING
}

/// `cvt.pack.sat`: `a` above `b`, below what fits of `c`.
pub fn pack(ty: Type, width: u32, a: u64, b: u64, c: u64) -> u64 {
    let field =
        |bits| integer::saturate(ty.is_signed(), width, integer::value(Type::S32, bits)) as u64 & !(u64::MAX << width);
    (c << width | field(a)) << width | field(b)
}
