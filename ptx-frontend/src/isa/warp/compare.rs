//! Kernels for `setp` and `set`.
//!
//! One kernel serves all the comparisons of a type: it finds the lanes that are less, equal and greater, and a few
//! operations on those masks do the rest.

use super::float::Flush;
use super::half::{BF16, F16, Half};
use super::lane::{Extension, Source, Words};
use super::simd::{Handler, Kernel, Simd};
use super::{Operation, SimdLevel};
use crate::isa::scalar::compare::{join, truth};
use crate::isa::{Compare, Flags, Form, LANES, Op, Registers, Row};
use crate::syntax::Type;

/// The mask of the lanes in which a test of two sources holds.
macro_rules! lanes_where {
    ($simd:ident, $operation:ident, $registers:ident, |$a:ident, $b:ident: $ty:ty| $test:expr) => {{
        let $a = <$ty as Source>::load($registers, $operation.sources[0]);
        let $b = <$ty as Source>::load($registers, $operation.sources[1]);
        let mut row = Row::default();
        for lane in 0..LANES {
            let ($a, $b) = (<$ty as Source>::get($a, lane), <$ty as Source>::get($b, lane));
            row.0[lane] = u32::from($test).wrapping_neg();
        }
        $simd::sign_mask(&row)
    }};
}

/// The handler that tests each lane for less, equal and (where values can be unordered) greater.
macro_rules! order {
    ($level:expr, $($form:ident => let $name:ident = $value:expr;)?
     |$a:ident, $b:ident: $ty:ty| $less:expr, $equal:expr $(, $greater:expr)?) => {{
        struct Order;
        impl Kernel for Order {
            #[inline(always)]
            fn run<S: Simd>(operation: &Operation, registers: &mut Registers, mask: u32) {
                $(let $form = operation.form(); let $name = $value;)?
                let less = lanes_where!(S, operation, registers, |$a, $b: $ty| $less);
                let equal = lanes_where!(S, operation, registers, |$a, $b: $ty| $equal);
                let greater = !(less | equal) $(& lanes_where!(S, operation, registers, |$a, $b: $ty| $greater))?;
                finish(operation, registers, mask, [less, equal, greater]);
            }
        }
        $level.handler::<Order>()
    }};
}

#[rustfmt::skip]
pub(super) fn kernel(level: SimdLevel, form: &Form) -> Option<Handler> {
    Some(match (form.ty, form.flags) {
        (Type::F32, Flags::NONE) => order!(level, |a, b: f32| a < b, a == b, a > b),
        (Type::F32, _) => order!(level, form => let f = Flush::of(form);
            |a, b: f32| f.apply(a) < f.apply(b), f.apply(a) == f.apply(b), f.apply(a) > f.apply(b)),
        (Type::F64, _) => order!(level, |a, b: f64| a < b, a == b, a > b),
        (Type::F16, Flags::NONE) => order!(level, _form => let f = F16::widen; |a, b: u32| f(a) < f(b), f(a) == f(b), f(a) > f(b)),
        (Type::BF16, _) => order!(level, _form => let f = BF16::widen; |a, b: u32| f(a) < f(b), f(a) == f(b), f(a) > f(b)),
        (Type::S32, _) => order!(level, |a, b: i32| a < b, a == b),
        (Type::U32 | Type::B32, _) => order!(level, |a, b: u32| a < b, a == b),
        (Type::S16 | Type::U16 | Type::B16, _) => order!(level, form => let ty = Extension::of(form.ty);
            |a, b: u32| ty.rank(a) < ty.rank(b), ty.rank(a) == ty.rank(b)),
        (Type::S64 | Type::U64 | Type::B64, _) => order!(level, form => let sign = u32::from(form.ty.is_signed()) << 31;
            |a, b: Words| (a[1] ^ sign < b[1] ^ sign) | ((a[1] == b[1]) & (a[0] < b[0])), (a[1] == b[1]) & (a[0] == b[0])),
        _ => return None,
    })
}

#[inline(always)]
fn finish(operation: &Operation, registers: &mut Registers, mask: u32, [less, equal, greater]: [u32; 3]) {
    let (Op::Setp { compare, combine, .. } | Op::Set { compare, combine, .. }) = operation.form.op else { return };
    let accepts = |outcome: Compare| u32::from(compare as u8 & outcome as u8 != 0).wrapping_neg();
    let holds = (less & accepts(Compare::Lt))
        | (equal & accepts(Compare::Eq))
        | (greater & accepts(Compare::Gt))
        | (!(less | equal | greater) & accepts(Compare::Nan));
    if let Op::Setp { combine: None, pair: false, .. } = operation.form.op {
        registers.set_predicate(operation.destinations[0], holds, mask);
    } else {
        let other = registers.predicate(operation.sources[2]);
        write_results(operation, registers, mask, [join(combine, holds, other), join(combine, !holds, other)]);
    }
}

#[inline(never)]
fn write_results(operation: &Operation, registers: &mut Registers, mask: u32, [first, second]: [u32; 2]) {
    if let Op::Set { to, .. } = operation.form.op {
        let mut row = Row::default();
        row.merge(&Row::splat(truth(to) as u32), first);
        registers.set_row(operation.destinations[0], &row, mask);
    } else {
        registers.set_predicate(operation.destinations[0], first, mask);
        registers.set_predicate(operation.destinations[1], second, mask);
    }
}
