//! The routines to which a division, a reciprocal or a root turns when its result is zero, subnormal or not finite.

use crate::isa::{Form, Op};
use crate::machine::{Flow, MachineOp, MachineReg, Unit};
use crate::syntax::Type;

/// The routine for a zero, if `form` has one. It sorts its operands into classes by
/// a series of tests.
pub fn of(form: Form) -> Option<Vec<MachineOp>> {
    // The operations before each branch.
    let tests: &[u32] = match (form.op, form.ty) {
        (Op::Div, Type::F32) => &[11, 3, 1, 3, 2, 1],
        (Op::Div, Type::F64) => &[44, 2, 2, 2, 6],
        (Op::Rcp, Type::F32) => &[4, 2, 2],
        (Op::Rcp, Type::F64) => &[2, 3, 3],
        (Op::Sqrt, Type::F32) => &[2],
        (Op::Sqrt, Type::F64) => &[10, 1, 2],
        _ => return None,
    };
    let transfer = |mnemonic| MachineOp { flow: Flow::Indirect, ..MachineOp::new(mnemonic, Unit::Branch, [], []) };
    let mut ops = vec![MachineOp::new("MOV", Unit::Move, [], []), transfer("CALL")];
    for &length in tests {
        // Two chains, of which one ends in the predicate.
        let value = |step: u32| MachineReg(step % 2);
        ops.extend((0..length).rev().map(|step| match step {
            0 => MachineOp::new("ISETP", Unit::Alu, [value(step)], [value(step)]),
            _ => MachineOp::new("LOP3", Unit::Move, [value(step)], [value(step)]),
        }));
        let mut branch = MachineOp::new("BRA", Unit::Branch, [], []);
        branch.guard(&[value(0)]);
        ops.push(branch);
    }
    ops.extend([MachineOp::new("MOV", Unit::Move, [], []), transfer("RET")]);
    ops.extend([MachineOp::new("MOV", Unit::Move, [], []), MachineOp::new("BSYNC", Unit::Branch, [], [])]);
    Some(ops)
}
