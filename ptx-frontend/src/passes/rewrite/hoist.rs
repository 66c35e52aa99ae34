//! Moves computations that give the same result on every trip out of their loop.

use crate::ir::graph::reverse_postorder;
use crate::ir::{Effects, Function, Inst, Opcode};
use crate::isa::Op;
use crate::passes::analysis::{Dominators, Loops, Values};

/// Each result holds a register for the whole loop, so ptxas hoists only so many.
const MOST_PER_LOOP: u32 = 12;

pub fn run(function: &mut Function) {
    let loops = Loops::of(function, &Dominators::of(function));
    let mut values = Values::of(function);
    let mut hoisted = vec![0; function.blocks.len()];
    for block in reverse_postorder(function) {
        let Some(header) = loops.innermost(block) else { continue };
        let Some(preheader) = loops.preheader(header) else { continue };
        let is_invariant = |inst: &mut Inst| {
            let is_outside = |reg| values.block(reg).is_some_and(|at| !loops.contains(header, at));
            let moves = hoisted[header.index()] < MOST_PER_LOOP
                && is_cheap(&inst.opcode)
                && inst.dsts.iter().all(|&reg| values.is_value(reg))
                && inst.uses().all(is_outside);
            if moves {
                values.record(inst, preheader);
                hoisted[header.index()] += 1;
            }
            moves
        };
        let moved: Vec<Inst> = function.blocks[block.index()].insts.extract_if(.., is_invariant).collect();
        function.blocks[preheader.index()].insert_before_terminator(moved);
    }
}

/// Whether it can run where it might not have been needed.
fn is_cheap(opcode: &Opcode) -> bool {
    match opcode {
        Opcode::Compute(form) => !matches!(form.op, Op::Div | Op::Rem | Op::Sqrt | Op::Rcp),
        Opcode::Special(_) => opcode.effects() == Effects::NONE,
        _ => false,
    }
}
