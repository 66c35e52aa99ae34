//! Replaces a loop whose trips are known, and few, with a copy of its body for each.

use rustc_hash::FxHashMap;

use super::branches;
use crate::ir::graph::{predecessors, reverse_postorder};
use crate::ir::{Block, BlockId, Function, Inst, Opcode, Operand, Reg};
use crate::isa::{Form, Op};
use crate::passes::analysis::{Dominators, Loops};

/// The most instructions that ptxas flattens, in one trip and in all.
const LONGEST_BODY: usize = 80;
const LONGEST_RESULT: usize = 650;

pub fn run(function: &mut Function) {
    let (dominators, order) = (Dominators::of(function), reverse_postorder(function));
    let (loops, predecessors) = (Loops::of(function, &dominators), predecessors(function, &order));
    let mut bodies: Vec<Vec<BlockId>> = vec![Vec::new(); function.blocks.len()];
    for &block in &order {
        loops.around(block).for_each(|header| bodies[header.index()].push(block));
    }
    let mut layout: Vec<Vec<BlockId>> = (0..bodies.len() as u32).map(|block| vec![BlockId(block)]).collect();
    let mut changed = false;
    for body in bodies.iter().filter(|body| !body.is_empty()) {
        let candidate = Loop { function, dominators: &dominators, predecessors: &predecessors, header: body[0], body };
        if let Some(exit) = candidate.exit() {
            layout[body[body.len() - 1].index()].extend(exit.flatten(function, body[0], body));
            changed = true;
        }
    }
    if changed {
        branches::reorder(function, &layout.concat());
        super::simplify_again(function);
    }
}

/// The branch that ends a loop.
struct Exit {
    block: BlockId,
    stay: BlockId,
    leave: BlockId,
    /// How often it is reached.
    trips: usize,
}

impl Exit {
    /// The blocks of `body` make the first trip. Returns those of the others.
    fn flatten(&self, function: &mut Function, header: BlockId, body: &[BlockId]) -> Vec<BlockId> {
        let mut blocks = body.to_vec();
        for &block in body.iter().cycle().take(body.len() * (self.trips - 1)) {
            blocks.push(BlockId(function.blocks.len() as u32));
            function.blocks.push(function.blocks[block.index()].clone());
        }
        let place: FxHashMap<BlockId, usize> = body.iter().copied().zip(0..).collect();
        for (position, block) in blocks.iter().enumerate() {
            let trip = position / body.len();
            let Some(last) = function.blocks[block.index()].insts.last_mut() else { continue };
            if body[position % body.len()] == self.block {
                *last = Inst::jump(if trip + 1 < self.trips { self.stay } else { self.leave }, last.line);
            }
            for target in last.opcode.targets_mut() {
                // The last trip leaves before it comes to its back edge.
                let trip = (trip + usize::from(*target == header)).min(self.trips - 1);
                *target = place.get(target).map_or(*target, |place| blocks[trip * body.len() + place]);
            }
        }
        blocks.split_off(body.len())
    }
}

struct Loop<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    predecessors: &'a [Vec<BlockId>],
    header: BlockId,
    /// In reverse postorder.
    body: &'a [BlockId],
}

/// A computation on a register and a constant, and where it is.
struct Simple {
    form: Form,
    reg: Reg,
    constant: u64,
    block: BlockId,
    position: usize,
}

impl Loop<'_> {
    fn insts(&self, block: BlockId) -> &[Inst] {
        &self.function.blocks[block.index()].insts
    }

    fn exit(&self) -> Option<Exit> {
        let blocks = || self.body.iter().map(|block| &self.function.blocks[block.index()]);
        let length: usize = blocks().map(|block| block.insts.len()).sum();
        let closes_inner_loop = |(position, block): (usize, &Block)| {
            block.successors().iter().any(|target| self.body[1..=position].contains(target))
        };
        if length > LONGEST_BODY
            || blocks().any(|block| block.keep_rolled)
            || blocks().enumerate().any(closes_inner_loop)
        {
            return None;
        }
        self.body.iter().find_map(|&block| self.counted_exit(block, LONGEST_RESULT / length))
    }

    fn counted_exit(&self, block: BlockId, most_trips: usize) -> Option<Exit> {
        let branch = self.insts(block).last()?;
        let (&Opcode::Branch([taken, other]), Some(guard)) = (&branch.opcode, branch.guard) else { return None };
        let (stay, leave, leaves_if) = match [taken, other].map(|target| self.body.contains(&target)) {
            [true, false] => (taken, other, guard.negated),
            [false, true] => (other, taken, !guard.negated),
            _ => return None,
        };
        let test = self.only_writer(guard.predicate).filter(|test| test.block == block)?;
        let step = self.only_writer(test.reg).filter(|step| step.reg == test.reg)?;
        let steps_first = if step.block == block {
            step.position < test.position
        } else {
            self.dominators.is_dominated(block, step.block)
        };
        let mut counter = self.initial_value(test.reg)?;
        let stepped = |counter| Some(step.form.evaluate(&[counter, step.constant])?[0]);
        for trips in 1..=most_trips {
            let next = stepped(counter)?;
            if (test.form.evaluate(&[if steps_first { next } else { counter }, test.constant])?[0] != 0) == leaves_if {
                return Some(Exit { block, stay, leave, trips });
            }
            counter = next;
        }
        None
    }

    /// The one instruction of the loop that writes `reg`, if it is simple and every trip runs it.
    fn only_writer(&self, reg: Reg) -> Option<Simple> {
        let insts = self.body.iter().flat_map(|&block| self.insts(block).iter().enumerate().map(move |it| (block, it)));
        let mut writers = insts.filter(|(_, (_, inst))| inst.dsts.contains(&reg));
        let (block, (position, inst)) = writers.next().filter(|_| writers.next().is_none())?;
        let (&Opcode::Compute(form), &[Operand::Reg(reg), Operand::Imm(_, constant)]) = (&inst.opcode, &*inst.srcs)
        else {
            return None;
        };
        let is_latch = |latch: &&BlockId| self.function.blocks[latch.index()].successors().contains(&self.header);
        let always_runs = self.body.iter().filter(is_latch).all(|&latch| self.dominators.is_dominated(latch, block));
        let is_simple = matches!(form.op, Op::Add | Op::Shl | Op::Shr | Op::Setp { .. }) && !form.ty.is_float();
        (always_runs && is_simple && inst.guard.is_none() && inst.dsts.len() == 1).then_some(Simple {
            form,
            reg,
            constant,
            block,
            position,
        })
    }

    /// The constant that `reg` holds on the only way into the loop.
    fn initial_value(&self, reg: Reg) -> Option<u64> {
        let mut entries = self.predecessors[self.header.index()].iter().filter(|block| !self.body.contains(block));
        let mut block = *entries.next().filter(|_| entries.next().is_none())?;
        loop {
            if let Some(writer) = self.insts(block).iter().rfind(|inst| inst.dsts.contains(&reg)) {
                return writer.as_copy()?.1.constant();
            }
            let &[only] = self.predecessors[block.index()].as_slice() else { return None };
            block = only;
        }
    }
}
