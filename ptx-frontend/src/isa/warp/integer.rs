//! Kernels for integer arithmetic and bit operations.

use super::SimdLevel;
use super::lane::{Extension, Words, lanewise};
use super::pair::pairwise;
use super::simd::Handler;
use crate::isa::scalar::rounding::{Direction, low_word};
use crate::isa::scalar::{bits, integer};
use crate::isa::{Flags, Form, Op, Permute, Rounding};
use crate::syntax::Type;

pub(super) fn kernel(level: SimdLevel, form: &Form) -> Option<Handler> {
    if form.has(Flags::SAT | Flags::RELU) || form.ty.is_packed() {
        return None;
    }
    match (form.ty.bits(), form.has(Flags::CARRY_IN | Flags::CARRY_OUT)) {
        (32, true) => carry_chain(level, form),
        (64, true) => wide_carry_chain(level, form),
        (64, _) => two_words(level, form),
        (32, _) => whole_word(level, form).or_else(|| up_to_a_word(level, form)),
        _ => up_to_a_word(level, form),
    }
}

/// These serve 16 bits too: either the junk above cannot reach the low bits, or they extend their sources.
#[rustfmt::skip]
fn up_to_a_word(level: SimdLevel, form: &Form) -> Option<Handler> {
    Some(match form.op {
        Op::Add => lanewise!(level, |a: u32, b: u32| -> u32 { a.wrapping_add(b) }),
        Op::Sub => lanewise!(level, |a: u32, b: u32| -> u32 { a.wrapping_sub(b) }),
        Op::Mul => lanewise!(level, |a: u32, b: u32| -> u32 { a.wrapping_mul(b) }),
        Op::Mad => lanewise!(level, |a: u32, b: u32, c: u32| -> u32 { a.wrapping_mul(b).wrapping_add(c) }),
        Op::Neg => lanewise!(level, |a: u32| -> u32 { a.wrapping_neg() }),
        Op::And => lanewise!(level, |a: u32, b: u32| -> u32 { a & b }),
        Op::Or => lanewise!(level, |a: u32, b: u32| -> u32 { a | b }),
        Op::Xor => lanewise!(level, |a: u32, b: u32| -> u32 { a ^ b }),
        Op::Not => lanewise!(level, |a: u32| -> u32 { !a }),
        Op::Shl => lanewise!(level, |a: u32, b: u32| -> u32 { a.wrapping_shl(b) & u32::from(b < 32).wrapping_neg() }),
        Op::Shr if form.ty.is_signed() => lanewise!(level, form => let unused = 32 - form.ty.bits();
            |a: i32, b: u32| -> i32 { a << unused >> unused >> b.min(31) }),
        Op::Shr => lanewise!(level, form => let used = form.ty.mask() as u32;
            |a: u32, b: u32| -> u32 { (a & used).wrapping_shr(b) & u32::from(b < 32).wrapping_neg() }),
        Op::Abs => lanewise!(level, form => let ty = Extension::of(form.ty);
            |a: u32| -> u32 { (ty.apply(a) as i32).unsigned_abs() }),
        Op::Min => lanewise!(level, form => let ty = Extension::of(form.ty);
            |a: u32, b: u32| -> u32 { if ty.rank(a) < ty.rank(b) { a } else { b } }),
        Op::Max => lanewise!(level, form => let ty = Extension::of(form.ty);
            |a: u32, b: u32| -> u32 { if ty.rank(a) > ty.rank(b) { a } else { b } }),
        Op::MulWide => lanewise!(level, form => let ty = Extension::of(form.ty);
            |a: u32, b: u32| -> u32 { ty.apply(a).wrapping_mul(ty.apply(b)) }),
        Op::Div => lanewise!(level, form => let ty = Extension::of(form.ty);
            |a: u32, b: u32| -> u32 { divide(ty, a, b).0 }),
        Op::Rem => lanewise!(level, form => let ty = Extension::of(form.ty);
            |a: u32, b: u32| -> u32 { divide(ty, a, b).1 }),
        _ => return None,
    })
}

/// Quotient and remainder. Hosts have no vector integer division, but f64 is exact enough for 32 bits.
#[inline(always)]
fn divide(ty: Extension, a: u32, b: u32) -> (u32, u32) {
    let ratio = ty.value(a) / ty.value(b);
    let quotient = low_word(Direction::of(Rounding::Zero).integral(ratio));
    if ty.apply(b) == 0 { (u32::MAX, u32::MAX) } else { (quotient, a.wrapping_sub(quotient.wrapping_mul(b))) }
}

#[inline(always)]
fn wide(a: u32, b: u32) -> Words {
    [a.wrapping_mul(b), ((u64::from(a) * u64::from(b)) >> 32) as u32]
}

#[inline(always)]
fn signed_wide(a: i32, b: i32) -> Words {
    [a.wrapping_mul(b) as u32, ((i64::from(a) * i64::from(b)) >> 32) as u32]
}

#[rustfmt::skip]
fn whole_word(level: SimdLevel, form: &Form) -> Option<Handler> {
    Some(match (form.op, form.ty.is_signed()) {
        (Op::MulWide, false) => lanewise!(level, |a: u32, b: u32| -> Words { wide(a, b) }),
        (Op::MulWide, true) => lanewise!(level, |a: i32, b: i32| -> Words { signed_wide(a, b) }),
        (Op::MadWide, false) => lanewise!(level, |a: u32, b: u32, c: Words| -> Words {
            add(wide(a, b), c)
        }),
        (Op::MadWide, true) => lanewise!(level, |a: i32, b: i32, c: Words| -> Words {
            add(signed_wide(a, b), c)
        }),
        (Op::MulHi, false) => lanewise!(level, |a: u32, b: u32| -> u32 { wide(a, b)[1] }),
        (Op::MulHi, true) => lanewise!(level, |a: i32, b: i32| -> u32 { signed_wide(a, b)[1] }),
        (Op::Mul24, _) => lanewise!(level, form => let signed = form.ty.is_signed();
            |a: u32, b: u32| -> i32 { integer::element(a, signed, 24, 0).wrapping_mul(integer::element(b, signed, 24, 0)) }),
        (Op::Sad, _) => lanewise!(level, form => let ty = Extension::of(form.ty);
            |a: u32, b: u32, c: u32| -> u32 { ty.rank(a).abs_diff(ty.rank(b)).wrapping_add(c) }),
        (Op::Dp4a(_), _) => lanewise!(level, form => let signs = [form.ty.is_signed(), form.op == Op::Dp4a(Type::S32)];
            |a: u32, b: u32, c: u32| -> u32 { integer::dp4a(signs, a, b, c) }),
        (Op::Lop3(_, None), _) => lanewise!(level, form => let table = if let Op::Lop3(table, _) = form.op { table } else { 0 };
            |a: u32, b: u32, c: u32| -> u32 { bits::lop3(table, a, b, c) }),
        (Op::ShfLeft, _) => lanewise!(level, form => let clamp = form.has(Flags::CLAMP);
            |a: u32, b: u32, c: u32| -> u32 { bits::funnel_left(clamp, a, b, c) }),
        (Op::ShfRight, _) => lanewise!(level, form => let clamp = form.has(Flags::CLAMP);
            |a: u32, b: u32, c: u32| -> u32 { bits::funnel_right(clamp, a, b, c) }),
        (Op::Popc, _) => lanewise!(level, |a: u32| -> u32 { a.count_ones() }),
        (Op::Clz, _) => lanewise!(level, |a: u32| -> u32 { a.leading_zeros() }),
        (Op::Bfind, false) => lanewise!(level, |a: u32| -> u32 { 31u32.wrapping_sub(a.leading_zeros()) }),
        (Op::BfindShift, false) => lanewise!(level, |a: u32| -> u32 { if a == 0 { u32::MAX } else { a.leading_zeros() } }),
        (Op::Brev, _) => lanewise!(level, |a: u32| -> u32 { a.reverse_bits() }),
        (Op::Bfe, false) => lanewise!(level, |a: u32, b: u32, c: u32| -> u32 { bits::extract32(false, a, b, c) }),
        (Op::Bfe, true) => lanewise!(level, |a: u32, b: u32, c: u32| -> u32 { bits::extract32(true, a, b, c) }),
        (Op::Bfi, _) => lanewise!(level, |a: u32, b: u32, c: u32, d: u32| -> u32 { bits::insert32(a, b, c, d) }),
        (Op::Prmt(Permute::Generic), _) => lanewise!(level, |a: u32, b: u32, c: u32| -> u32 { bits::permute(a, b, c) }),
        _ => return None,
    })
}

#[inline(always)]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let partial = a.wrapping_add(b);
    let sum = partial.wrapping_add(carry.into());
    (sum, (partial < a) | (sum < partial))
}

#[inline(always)]
fn add_words(a: Words, b: Words, carry: bool) -> (Words, bool) {
    let (low, carry) = add_with_carry(a[0], b[0], carry);
    let (high, carry) = add_with_carry(a[1], b[1], carry);
    ([low, high], carry)
}

#[inline(always)]
fn add(a: Words, b: Words) -> Words {
    add_words(a, b, false).0
}

#[inline(always)]
fn subtract(a: Words, b: Words) -> Words {
    [a[0].wrapping_sub(b[0]), a[1].wrapping_sub(b[1]).wrapping_sub((a[0] < b[0]).into())]
}

#[rustfmt::skip]
fn two_words(level: SimdLevel, form: &Form) -> Option<Handler> {
    Some(match (form.op, form.ty.is_signed()) {
        (Op::Add, _) => lanewise!(level, |a: Words, b: Words| -> Words { add(a, b) }),
        (Op::Sub, _) => lanewise!(level, |a: Words, b: Words| -> Words { subtract(a, b) }),
        (Op::Neg, _) => lanewise!(level, |a: Words| -> Words { subtract([0, 0], a) }),
        (Op::And, _) => lanewise!(level, |a: Words, b: Words| -> Words { [a[0] & b[0], a[1] & b[1]] }),
        (Op::Or, _) => lanewise!(level, |a: Words, b: Words| -> Words { [a[0] | b[0], a[1] | b[1]] }),
        (Op::Xor, _) => lanewise!(level, |a: Words, b: Words| -> Words { [a[0] ^ b[0], a[1] ^ b[1]] }),
        (Op::Not, _) => lanewise!(level, |a: Words| -> Words { [!a[0], !a[1]] }),
        (Op::Mul, _) => pairwise!(level, |a: u64, b: u64| -> u64 { a.wrapping_mul(b) }),
        (Op::Mad, _) => pairwise!(level, |a: u64, b: u64, c: u64| -> u64 { a.wrapping_mul(b).wrapping_add(c) }),
        (Op::MulHi, false) => lanewise!(level, |a: u64, b: u64| -> u64 { integer::mul_hi(Type::U64, a, b) as u64 }),
        (Op::MulHi, true) => lanewise!(level, |a: u64, b: u64| -> u64 { integer::mul_hi(Type::S64, a, b) as u64 }),
        (Op::Div, _) => lanewise!(level, form => let signed = form.ty.is_signed();
            |a: u64, b: u64| -> u64 { integer::div(signed, a, b) }),
        (Op::Rem, _) => lanewise!(level, form => let signed = form.ty.is_signed();
            |a: u64, b: u64| -> u64 { integer::rem(signed, a, b) }),
        (Op::Shl, _) => pairwise!(level, |a: u64, b: u32| -> u64 { a.wrapping_shl(b) & u64::from(b < 64).wrapping_neg() }),
        (Op::Shr, false) => pairwise!(level, |a: u64, b: u32| -> u64 { a.wrapping_shr(b) & u64::from(b < 64).wrapping_neg() }),
        (Op::Shr, true) => pairwise!(level, |a: u64, b: u32| -> u64 { (a as i64 >> b.min(63)) as u64 }),
        (Op::Abs, _) => lanewise!(level, |a: i64| -> u64 { a.unsigned_abs() }),
        (Op::Min, _) => pairwise!(level, form => let sign = u64::from(form.ty.is_signed()) << 63;
            |a: u64, b: u64| -> u64 { (a ^ sign).min(b ^ sign) ^ sign }),
        (Op::Max, _) => pairwise!(level, form => let sign = u64::from(form.ty.is_signed()) << 63;
            |a: u64, b: u64| -> u64 { (a ^ sign).max(b ^ sign) ^ sign }),
        (Op::Popc, _) => lanewise!(level, |a: Words| -> u32 { a[0].count_ones() + a[1].count_ones() }),
        (Op::Clz, _) => lanewise!(level, |a: u64| -> u32 { a.leading_zeros() }),
        _ => return None,
    })
}

/// A step with no carry in reads a false predicate, and one with no carry out writes to a sink.
#[rustfmt::skip]
fn carry_chain(level: SimdLevel, form: &Form) -> Option<Handler> {
    Some(match (form.op, form.ty.is_signed()) {
        (Op::Add, _) => lanewise!(level, |a: u32, b: u32, carry: bool| -> (u32, bool) { add_with_carry(a, b, carry) }),
        (Op::Sub, _) => lanewise!(level, form => let first = !form.has(Flags::CARRY_IN);
            |a: u32, b: u32, carry: bool| -> (u32, bool) { add_with_carry(a, !b, carry | first) }),
        (Op::Mad, _) => lanewise!(level, |a: u32, b: u32, c: u32, carry: bool| -> (u32, bool) {
            add_with_carry(a.wrapping_mul(b), c, carry)
        }),
        (Op::MadHi, false) => lanewise!(level, |a: u32, b: u32, c: u32, carry: bool| -> (u32, bool) {
            add_with_carry(wide(a, b)[1], c, carry)
        }),
        _ => return None,
    })
}

#[rustfmt::skip]
fn wide_carry_chain(level: SimdLevel, form: &Form) -> Option<Handler> {
    Some(match form.op {
        Op::Add => lanewise!(level, |a: Words, b: Words, carry: bool| -> (Words, bool) { add_words(a, b, carry) }),
        Op::Sub => lanewise!(level, form => let first = !form.has(Flags::CARRY_IN);
            |a: Words, b: Words, carry: bool| -> (Words, bool) { add_words(a, [!b[0], !b[1]], carry | first) }),
        _ => return None,
    })
}
