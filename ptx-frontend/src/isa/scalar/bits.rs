//! Logic, shifts and bit fields.

use super::Values;
use crate::isa::{Flags, Form, Op, Permute};
use crate::syntax::Type;

/// What `bfind` and `fns` give when there is no such bit.
const NOT_FOUND: u32 = u32::MAX;

pub fn compute(form: &Form, [a, b, c, d]: Values) -> u64 {
    let ty = form.ty;
    let clamp = form.has(Flags::CLAMP);
    let (x, y, z) = (a as u32, b as u32, c as u32);
    match form.op {
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Cnot => (a == 0).into(),
        Op::Shl => a.unbounded_shl(y),
        Op::Shr if ty.is_signed() => (ty.extend(a) as i64).unbounded_shr(y) as u64,
        Op::Shr => a.unbounded_shr(y),
        Op::ShfLeft => funnel_left(clamp, x, y, z).into(),
        Op::ShfRight => funnel_right(clamp, x, y, z).into(),
        Op::Popc => a.count_ones().into(),
        Op::Clz => (a.leading_zeros() - (64 - ty.bits())).into(),
        Op::Bfind => highest_bit(ty, a).unwrap_or(NOT_FOUND).into(),
        Op::BfindShift => highest_bit(ty, a).map_or(NOT_FOUND, |bit| ty.bits() - 1 - bit).into(),
        Op::Fns => nth_set_bit(x, y, z as i32).unwrap_or(NOT_FOUND).into(),
        Op::Brev => a.reverse_bits() >> (64 - ty.bits()),
        Op::Bfe if ty.bits() == 32 => extract32(ty.is_signed(), x, y, z).into(),
        Op::Bfe => extract64(ty.is_signed(), a, y, z),
        Op::Bfi if ty.bits() == 32 => insert32(x, y, z, d as u32).into(),
        Op::Bfi => insert64(a, b, z, d as u32),
        Op::Bmsk => low_ones(amount(clamp, y)).unbounded_shl(amount(clamp, x)).into(),
        Op::Szext => extract32(ty.is_signed(), x, 0, amount(clamp, y)).into(),
        Op::Prmt(mode) => permute(x, y, selectors(mode, z)).into(),
        other => unreachable!("decoding refuses {other:?} on {ty}"),
    }
}

/// A bit count from 0 to 32.
#[inline(always)]
fn amount(clamp: bool, count: u32) -> u32 {
    (count & if clamp { u32::MAX } else { 31 }).min(32)
}

#[inline(always)]
fn low_ones(count: u32) -> u32 {
    !u32::MAX.unbounded_shl(count)
}

#[inline(always)]
pub fn funnel_left(clamp: bool, low: u32, high: u32, count: u32) -> u32 {
    let count = amount(clamp, count);
    high.unbounded_shl(count) | low.unbounded_shr(32 - count)
}

#[inline(always)]
pub fn funnel_right(clamp: bool, low: u32, high: u32, count: u32) -> u32 {
    let count = amount(clamp, count);
    low.unbounded_shr(count) | high.unbounded_shl(32 - count)
}

/// Bit `4a + 2b + c` of the table, at each position.
#[inline(always)]
pub fn lop3(table: u8, a: u32, b: u32, c: u32) -> u32 {
    #[inline(always)]
    fn pick(by: u32, one: u32, zero: u32) -> u32 {
        (by & one) | (!by & zero)
    }
    let entry = |index: u8| u32::from(table >> index & 1).wrapping_neg();
    let pair = |index: u8| pick(c, entry(index + 1), entry(index));
    pick(a, pick(b, pair(6), pair(4)), pick(b, pair(2), pair(0)))
}

/// The highest bit that differs from the sign.
fn highest_bit(ty: Type, bits: u64) -> Option<u32> {
    let value = ty.extend(bits);
    if ty.is_signed() && (value as i64) < 0 { !value } else { value }.checked_ilog2()
}

fn nth_set_bit(mask: u32, base: u32, offset: i32) -> Option<u32> {
    let is_set = |bit: &u32| mask >> bit & 1 != 0;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    match offset {
        i32::MIN => Some(0),
        _ if base > 31 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    }
}

#[inline(always)]
pub fn extract32(signed: bool, word: u32, position: u32, length: u32) -> u32 {
    let (position, length) = (position & 0xff, length & 0xff);
    let shifted = if signed { (word as i32 >> position.min(31)) as u32 } else { word.unbounded_shr(position) };
    let mask = low_ones(length);
    let sign = if signed { mask ^ mask >> 1 } else { 0 };
    ((shifted & mask) ^ sign).wrapping_sub(sign)
}

/// Unlike the 32-bit form, this uses all the bits of the position and the length.
fn extract64(signed: bool, word: u64, position: u32, length: u32) -> u64 {
    let shifted = if signed { (word as i64).unbounded_shr(position) as u64 } else { word.unbounded_shr(position) };
    let mask = !u64::MAX.unbounded_shl(length);
    let sign = if signed { mask ^ mask >> 1 } else { 0 };
    ((shifted & mask) ^ sign).wrapping_sub(sign)
}

#[inline(always)]
pub fn insert32(field: u32, word: u32, position: u32, length: u32) -> u32 {
    let mask = low_ones(length & 0xff).unbounded_shl(position & 0xff);
    (word & !mask) | (field.wrapping_shl(position) & mask)
}

fn insert64(field: u64, word: u64, position: u32, length: u32) -> u64 {
    let mask = (!u64::MAX.unbounded_shl(length)).unbounded_shl(position);
    (word & !mask) | (field.wrapping_shl(position) & mask)
}

/// The generic selectors that do what a mode of `prmt` does.
fn selectors(mode: Permute, control: u32) -> u32 {
    let choices = match mode {
        Permute::Generic => return control,
        Permute::F4e => [0x3210, 0x4321, 0x5432, 0x6543],
        Permute::B4e => [0x5670, 0x6701, 0x7012, 0x0123],
        Permute::Rc8 => [0x0000, 0x1111, 0x2222, 0x3333],
        Permute::Ecl => [0x3210, 0x3211, 0x3222, 0x3333],
        Permute::Ecr => [0x0000, 0x1110, 0x2210, 0x3210],
        Permute::Rc16 => [0x1010, 0x3232, 0x1010, 0x3232],
    };
    choices[control as usize & 3]
}

/// Each of four nibbles picks a byte of `b:a`; its top bit spreads that byte's sign.
#[inline(always)]
pub fn permute(a: u32, b: u32, selectors: u32) -> u32 {
    #[inline(always)]
    fn byte(a: u32, b: u32, selector: u32) -> u32 {
        let byte = if selector & 4 == 0 { a } else { b } >> ((selector & 3) * 8) & 0xff;
        if selector & 8 == 0 { byte } else { (byte >> 7).wrapping_neg() & 0xff }
    }
    byte(a, b, selectors)
        | byte(a, b, selectors >> 4) << 8
        | byte(a, b, selectors >> 8) << 16
        | byte(a, b, selectors >> 12) << 24
}
