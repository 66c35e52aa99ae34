//! Adds the `BSSY` that names where lanes will meet again, and the `BSYNC` at which they do.

use crate::ir::graph::reverse_postorder;
use crate::ir::{Function, Inst, Opcode};
use crate::machine::{MachineOp, Unit};
use crate::passes::analysis::{Divergence, Dominators, Loops};

pub fn run(function: &mut Function, divergence: &Divergence) {
    let (joins, loops) = (Dominators::backwards(function), Loops::of(function, &Dominators::of(function)));
    let mut is_join = vec![false; function.blocks.len()];
    for block in reverse_postorder(function) {
        let branch = function.blocks[block.index()].insts.last().filter(|last| divergence.splits(last));
        let (Some(line), Some(join)) = (branch.map(|branch| branch.line), joins.parent(block)) else { continue };
        let only_exits = matches!(function.blocks[join.index()].insts[0].opcode, Opcode::Exit);
        if only_exits || std::mem::replace(&mut is_join[join.index()], true) {
            continue;
        }
        let marker = |mnemonic, unit| Inst::timing_only(vec![MachineOp::new(mnemonic, unit, [], [])], line);
        function.blocks[loops.hoisted(block, &[join]).index()]
            .insert_before_terminator([marker("BSSY", Unit::Control)]);
        function.blocks[join.index()].insts.insert(0, marker("BSYNC", Unit::Branch));
    }
}
