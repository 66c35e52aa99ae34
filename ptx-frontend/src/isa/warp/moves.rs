//! Kernels that only move bits, and the logic of predicates.

use super::lane::{Words, lanewise, select};
use super::simd::Handler;
use super::{Operation, SimdLevel};
use crate::isa::{Form, Op, Registers, Row};
use crate::syntax::Type;

/// The handler of a function of the masks of two predicates.
macro_rules! on_masks {
    (|$a:ident, $b:pat_param| $body:expr) => {
        Handler::portable(|operation, registers, mask| {
            let ($a, $b) = (registers.predicate(operation.sources[0]), registers.predicate(operation.sources[1]));
            registers.set_predicate(operation.destinations[0], $body, mask);
        })
    };
}

#[rustfmt::skip]
pub(super) fn kernel(level: SimdLevel, form: &Form) -> Option<Handler> {
    Some(match (form.op, form.ty.bits()) {
        (Op::Mov, 1) => on_masks!(|a, _| a),
        (Op::Not, 1) => on_masks!(|a, _| !a),
        (Op::And, 1) => on_masks!(|a, b| a & b),
        (Op::Or, 1) => on_masks!(|a, b| a | b),
        (Op::Xor, 1) => on_masks!(|a, b| a ^ b),
        (_, 128) => Handler::portable(move_128_bits),
        (Op::Mov, 64) => lanewise!(level, |a: Words| -> Words { a }),
        (Op::Mov, _) => lanewise!(level, |a: u32| -> u32 { a }),
        (Op::Selp, 64) => lanewise!(level, |a: Words, b: Words, p: bool| -> Words {
            [select(p, a[0], b[0]), select(p, a[1], b[1])]
        }),
        (Op::Selp, _) => lanewise!(level, |a: u32, b: u32, p: bool| -> u32 { select(p, a, b) }),
        (Op::Pack(2), 64) => lanewise!(level, |low: u32, high: u32| -> Words { [low, high] }),
        (Op::Pack(2), 32) => lanewise!(level, |low: u32, high: u32| -> u32 { (low & 0xffff) | high << 16 }),
        (Op::Unpack(2), 64) => lanewise!(level, |a: Words| -> (u32, u32) { (a[0], a[1]) }),
        (Op::Unpack(2), 32) => lanewise!(level, |a: u32| -> (u32, u32) { (a, a >> 16) }),
        _ => return None,
    })
}

fn move_128_bits(operation: &Operation, registers: &mut Registers, mask: u32) {
    const ROWS: usize = Type::B128.rows();
    let (source_rows, destination_rows) = match operation.form.op {
        Op::Pack(parts) => (ROWS / usize::from(parts), ROWS),
        Op::Unpack(parts) => (ROWS, ROWS / usize::from(parts)),
        _ => (ROWS, ROWS),
    };
    let rows: [Row; ROWS] =
        std::array::from_fn(|row| *registers.row(operation.sources[row / source_rows].word(row % source_rows)));
    for (row, value) in rows.iter().enumerate() {
        registers.set_row(operation.destinations[row / destination_rows].word(row % destination_rows), value, mask);
    }
}
