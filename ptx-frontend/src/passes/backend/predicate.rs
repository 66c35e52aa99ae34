//! Replaces a branch around a few instructions with guards.

use crate::ir::graph::{predecessors, reverse_postorder};
use crate::ir::liveness::Liveness;
use crate::ir::{BlockId, Function, Guard, Inst, Opcode, Reg};
use crate::machine::Unit;
use crate::passes::analysis::Divergence;
use crate::passes::rewrite::branches;

/// The longest side of a branch that ptxas predicates, in machine operations, if lanes may part there and if not.
const LONGEST_DIVERGENT: usize = 8;
const LONGEST_UNIFORM: usize = 5;
/// Each round takes one level of nesting.
const ROUNDS: usize = 3;

pub fn run(function: &mut Function, divergence: &Divergence) {
    for _ in 0..ROUNDS {
        let order = reverse_postorder(function);
        let predecessors = predecessors(function, &order);
        let shapes: Vec<Shape> =
            order.iter().filter_map(|&block| Shape::at(function, block, &predecessors, divergence)).collect();
        if shapes.is_empty() {
            return;
        }
        let liveness = Liveness::of(function);
        shapes.iter().for_each(|shape| shape.flatten(function, &liveness));
        branches::join_blocks(function);
        branches::drop_unreachable(function);
    }
}

/// A branch whose sides meet again at once. A side is `join` itself if it is empty.
struct Shape {
    head: BlockId,
    guard: Guard,
    sides: [BlockId; 2],
    join: BlockId,
}

impl Shape {
    fn at(function: &Function, head: BlockId, predecessors: &[Vec<BlockId>], divergence: &Divergence) -> Option<Self> {
        let branch = function.blocks[head.index()].insts.last()?;
        let (&Opcode::Branch(sides), Some(guard)) = (&branch.opcode, branch.guard) else { return None };
        let longest = if divergence.splits(branch) { LONGEST_DIVERGENT } else { LONGEST_UNIFORM };
        let after = sides.map(|side| {
            let (last, body) = function.blocks[side.index()].insts.split_last()?;
            let Opcode::Jump(next) = last.opcode else { return None };
            let is_short = body.iter().map(|inst| inst.machine.len()).sum::<usize>() <= longest;
            let is_simple = body.iter().all(|inst| takes_guard(inst) && !inst.dsts.contains(&guard.predicate));
            (is_short && is_simple && predecessors[side.index()].len() == 1 && side != BlockId::ENTRY).then_some(next)
        });
        let join = match after {
            [Some(first), Some(second)] if first == second => first,
            [Some(first), _] if first == sides[1] => first,
            [_, Some(second)] if second == sides[0] => second,
            _ => return None,
        };
        Some(Self { head, guard, sides, join })
    }

    fn flatten(&self, function: &mut Function, liveness: &Liveness) {
        let guards = [self.guard, Guard { negated: !self.guard.negated, ..self.guard }];
        let mut insts = std::mem::take(&mut function.blocks[self.head.index()].insts);
        let Some(mut last) = insts.pop() else { return };
        let predicate = last.machine.last_mut().map(|op| std::mem::take(&mut op.reads)).unwrap_or_default();
        for index in (0..2).filter(|&index| self.sides[index] != self.join) {
            let is_live_at = |block: BlockId, reg: &Reg| liveness.live_in(block).binary_search(reg).is_ok();
            let outlasts = |reg: &Reg| is_live_at(self.join, reg) || is_live_at(self.sides[1 - index], reg);
            let mut body = std::mem::take(&mut function.blocks[self.sides[index].index()].insts);
            body.pop();
            for mut inst in body {
                inst.machine.iter_mut().for_each(|op| op.guard(&predicate));
                // A guarded write keeps the old value alive, so scratch registers are written in every lane.
                if !matches!(inst.opcode, Opcode::Compute(_)) || inst.dsts.iter().any(outlasts) {
                    let is_scratch = |reg: &&Reg| !outlasts(reg) && inst.uses().all(|read| read != **reg);
                    insts.extend(inst.dsts.iter().filter(is_scratch).map(|&reg| function.clear(reg, inst.line)));
                    inst.guard = Some(guards[index]);
                }
                insts.push(inst);
            }
        }
        (last.opcode, last.guard) = (Opcode::Jump(self.join), None);
        insts.push(last);
        function.blocks[self.head.index()].insts = insts;
    }
}

fn takes_guard(inst: &Inst) -> bool {
    let effects = inst.opcode.effects();
    let is_access = matches!(inst.opcode, Opcode::Load(_) | Opcode::Store(_) | Opcode::Atomic(..));
    let branches = inst.machine.iter().any(|op| op.unit == Unit::Branch);
    inst.guard.is_none() && !effects.convergent && (is_access || !effects.ordered) && !branches
}
