//! Shortens jumps, turns branches to the end into guarded exits, joins blocks and drops those that nothing reaches.

use crate::ir::graph::{predecessors, reverse_postorder};
use crate::ir::{BlockId, Function, Guard, Inst, Opcode};

/// Bounds the chase through jumps, which may form a cycle.
const LONGEST_CHAIN: usize = 8;

pub fn tidy(function: &mut Function) {
    for index in 0..function.blocks.len() {
        shorten_terminator(function, BlockId(index as u32));
    }
    join_blocks(function);
    drop_unreachable(function);
}

pub fn drop_unreachable(function: &mut Function) {
    let mut order = reverse_postorder(function);
    order.sort_unstable();
    reorder(function, &order);
}

/// Keeps only the blocks of `order`, in that order.
pub fn reorder(function: &mut Function, order: &[BlockId]) {
    let mut renumbered = vec![BlockId::ENTRY; function.blocks.len()];
    (0..).zip(order).for_each(|(new, old)| renumbered[old.index()] = BlockId(new));
    function.blocks = order.iter().map(|old| std::mem::take(&mut function.blocks[old.index()])).collect();
    for last in function.blocks.iter_mut().filter_map(|block| block.insts.last_mut()) {
        last.opcode.targets_mut().iter_mut().for_each(|target| *target = renumbered[target.index()]);
    }
}

/// Appends each block to its only predecessor, if that just jumps to it.
pub fn join_blocks(function: &mut Function) {
    let order = reverse_postorder(function);
    let predecessors = predecessors(function, &order);
    for block in order {
        while let Some(&Opcode::Jump(next)) = function.blocks[block.index()].insts.last().map(|last| &last.opcode)
            && predecessors[next.index()].len() == 1
            && next != BlockId::ENTRY
        {
            let absorbed = std::mem::take(&mut function.blocks[next.index()]);
            let joined = &mut function.blocks[block.index()];
            joined.keep_rolled |= absorbed.keep_rolled;
            joined.insts.pop();
            joined.insts.extend(absorbed.insts);
        }
    }
}

fn shorten_terminator(function: &mut Function, block: BlockId) {
    let Some(mut last) = function.blocks[block.index()].insts.last().cloned() else { return };
    for target in last.opcode.targets_mut() {
        for _ in 0..LONGEST_CHAIN {
            let Some(&Opcode::Jump(next)) = only_opcode(function, *target) else { break };
            *target = next;
        }
    }
    let exits = |target| matches!(only_opcode(function, target), Some(Opcode::Exit));
    let mut early_exit = None;
    match (&last.opcode, last.guard) {
        (&Opcode::Jump(target), _) if exits(target) => last.opcode = Opcode::Exit,
        (&Opcode::Branch([taken, other]), _) if taken == other => last = Inst::jump(taken, last.line),
        (&Opcode::Branch([taken, other]), Some(guard)) if exits(taken) || exits(other) => {
            let (onward, negated) = if exits(taken) { (other, guard.negated) } else { (taken, !guard.negated) };
            // A loop's last branch stays one instruction.
            if onward > block {
                let guard = Some(Guard { negated, ..guard });
                early_exit = Some(Inst { guard, ..Inst::new(Opcode::ExitIf, [], [], last.line) });
                last = Inst::jump(onward, last.line);
            }
        }
        _ => {}
    }
    let insts = &mut function.blocks[block.index()].insts;
    insts.pop();
    insts.extend(early_exit.into_iter().chain([last]));
}

fn only_opcode(function: &Function, block: BlockId) -> Option<&Opcode> {
    if let [only] = function.blocks[block.index()].insts.as_slice() { Some(&only.opcode) } else { None }
}
