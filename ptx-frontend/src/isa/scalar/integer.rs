//! Integer arithmetic of any width.

use super::{Values, bits};
use crate::isa::{Flags, Form, Op};
use crate::syntax::Type;

/// The number that `bits` stand for in an integer type.
#[inline(always)]
pub fn value(ty: Type, bits: u64) -> i128 {
    if ty.is_signed() { (ty.extend(bits) as i64).into() } else { (bits & ty.mask()).into() }
}

/// The least and greatest integers of a width.
pub fn range(signed: bool, width: u32) -> (i128, i128) {
    if signed { (-1 << (width - 1), (1 << (width - 1)) - 1) } else { (0, (1 << width) - 1) }
}

pub fn saturate(signed: bool, width: u32, value: i128) -> i128 {
    let (least, greatest) = range(signed, width);
    value.clamp(least, greatest)
}

/// The upper half of a product.
#[inline(always)]
pub fn mul_hi(ty: Type, a: u64, b: u64) -> i128 {
    value(ty, a).wrapping_mul(value(ty, b)) >> ty.bits()
}

/// Division by zero gives all ones, and so does its remainder.
#[inline(always)]
pub fn div(signed: bool, a: u64, b: u64) -> u64 {
    match b {
        0 => u64::MAX,
        _ if signed => (a as i64).wrapping_div(b as i64) as u64,
        _ => a / b,
    }
}

#[inline(always)]
pub fn rem(signed: bool, a: u64, b: u64) -> u64 {
    if b == 0 { u64::MAX } else { a.wrapping_sub(div(signed, a, b).wrapping_mul(b)) }
}

/// Element `index` of a word that is packed with elements of `width` bits.
#[inline(always)]
pub fn element(word: u32, signed: bool, width: u32, index: u32) -> i32 {
    let sign = u32::from(signed) << (width - 1);
    ((word >> (index * width) & (u32::MAX >> (32 - width))) ^ sign).wrapping_sub(sign) as i32
}

#[inline(always)]
pub fn dp4a([a_signed, b_signed]: [bool; 2], a: u32, b: u32, c: u32) -> u32 {
    let product = |index| element(a, a_signed, 8, index) * element(b, b_signed, 8, index);
    c.wrapping_add_signed(product(0) + product(1) + product(2) + product(3))
}

fn dp2a([a_signed, b_signed]: [bool; 2], a: u32, b: u32, c: u32) -> u32 {
    let product = |index| element(a, a_signed, 16, index) * element(b, b_signed, 8, index);
    c.wrapping_add_signed(product(0) + product(1))
}

pub fn compute(form: &Form, sources: Values) -> u64 {
    let ty = form.ty;
    let [a, b, c, _] = sources;
    let (x, y, z) = (value(ty, a), value(ty, b), value(ty, c));
    let product24 = || {
        let low24 = |word| i128::from(element(word as u32, ty.is_signed(), 24, 0));
        low24(a) * low24(b)
    };
    let signs = |b_type: Type| [ty.is_signed(), b_type.is_signed()];
    let mut exact = match form.op {
        Op::Add => x + y,
        Op::Sub => x - y,
        Op::Mul | Op::MulWide => x.wrapping_mul(y),
        Op::MulHi => mul_hi(ty, a, b),
        Op::Mad | Op::MadWide => x.wrapping_mul(y).wrapping_add(c.into()),
        Op::MadHi => mul_hi(ty, a, b) + z,
        Op::Mul24 => product24(),
        Op::Mul24Hi => product24() >> 16,
        Op::Mad24 => product24() + z,
        Op::Mad24Hi => (product24() >> 16) + z,
        Op::Sad => (x - y).abs() + z,
        Op::Div => div(ty.is_signed(), x as u64, y as u64).into(),
        Op::Rem => rem(ty.is_signed(), x as u64, y as u64).into(),
        Op::Abs => x.abs(),
        Op::Neg => -x,
        Op::Min => x.min(y),
        Op::Max => x.max(y),
        Op::Dp4a(b_type) => dp4a(signs(b_type), a as u32, b as u32, c as u32).into(),
        Op::Dp2aLo(b_type) => dp2a(signs(b_type), a as u32, b as u32, c as u32).into(),
        Op::Dp2aHi(b_type) => dp2a(signs(b_type), a as u32, b as u32 >> 16, c as u32).into(),
        _ => return bits::compute(form, sources),
    };
    if form.has(Flags::SAT) {
        exact = saturate(true, 32, exact);
    }
    if form.has(Flags::RELU) {
        exact = exact.max(0);
    }
    exact as u64
}

/// A step of a carry chain. The hardware subtracts by adding the complement, so its flag is NOT borrow.
pub fn with_carry(form: &Form, [a, b, c, d]: Values) -> Values {
    let ty = form.ty;
    let (left, right, flag) = match form.op {
        Op::Add => (a, b, c),
        Op::Sub => (a, !b, c),
        Op::Mad => (a.wrapping_mul(b), c, d),
        _ => (mul_hi(ty, a, b) as u64, c, d),
    };
    let carry = if form.has(Flags::CARRY_IN) { flag != 0 } else { form.op == Op::Sub };
    let sum = u128::from(left & ty.mask()) + u128::from(right & ty.mask()) + u128::from(carry);
    [sum as u64, (sum >> ty.bits()) as u64, 0, 0]
}
