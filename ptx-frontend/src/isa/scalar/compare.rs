//! Comparisons and tests.

use std::cmp::Ordering;
use std::ops::{BitAnd, BitOr, BitXor};

use super::format::Format;
use super::integer;
use crate::isa::{BoolOp, Compare, FloatTest, Form};
use crate::syntax::Type;

/// Joins a comparison's outcome to a predicate: one thread's, or a mask of lanes.
#[inline(always)]
pub fn join<T>(combine: Option<BoolOp>, outcome: T, predicate: T) -> T
where
    T: BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>,
{
    match combine {
        None => outcome,
        Some(BoolOp::And) => outcome & predicate,
        Some(BoolOp::Or) => outcome | predicate,
        Some(BoolOp::Xor) => outcome ^ predicate,
    }
}

/// Whether a comparison holds for operands in this order; `None` is unordered.
pub fn holds(compare: Compare, order: Option<Ordering>) -> bool {
    let outcome = match order {
        Some(Ordering::Less) => Compare::Lt,
        Some(Ordering::Equal) => Compare::Eq,
        Some(Ordering::Greater) => Compare::Gt,
        None => Compare::Nan,
    };
    compare as u8 & outcome as u8 != 0
}

fn order(form: &Form, ty: Type, a: u64, b: u64) -> Option<Ordering> {
    if !ty.is_float() {
        return Some(integer::value(ty, a).cmp(&integer::value(ty, b)));
    }
    let format = Format::of(ty);
    let value = |bits| format.widen(format.flush(form.flags, bits & ty.mask()));
    value(a).partial_cmp(&value(b))
}

pub fn is_not_negative(form: &Form, ty: Type, value: u64) -> bool {
    holds(Compare::Ge, order(form, ty, value, 0))
}

/// The second result is for the upper halves of packed operands, and otherwise for the opposite outcome.
pub fn setp(form: &Form, compare: Compare, combine: Option<BoolOp>, a: u64, b: u64, c: bool) -> [bool; 2] {
    let outcome = |a, b| holds(compare, order(form, form.ty.element(), a, b));
    let first = outcome(a, b);
    let second = if form.ty.is_packed() { outcome(a >> 16, b >> 16) } else { !first };
    [join(combine, first, c), join(combine, second, c)]
}

/// What `set` gives for true, in each element.
pub fn truth(to: Type) -> u64 {
    if to.is_float() { Format::of(to).one() } else { to.mask() }
}

pub fn set(form: &Form, compare: Compare, combine: Option<BoolOp>, to: Type, [a, b, c]: [u64; 3]) -> u64 {
    let [low, high] = setp(form, compare, combine, a, b, c != 0).map(|holds| if holds { truth(to) } else { 0 });
    if form.ty.is_packed() { (low & 0xffff) | high << 16 } else { low }
}

pub fn testp(test: FloatTest, ty: Type, bits: u64) -> bool {
    let format = Format::of(ty);
    let size = format.magnitude(bits);
    let subnormal = size != 0 && size < format.least_normal();
    match test {
        FloatTest::Finite => size < format.infinity(),
        FloatTest::Infinite => size == format.infinity(),
        FloatTest::Number => size <= format.infinity(),
        FloatTest::NotANumber => size > format.infinity(),
        FloatTest::Normal => size < format.infinity() && !subnormal,
        FloatTest::Subnormal => subnormal,
    }
}
