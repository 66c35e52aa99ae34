//! Unrolls small counted loops as ptxas does: four trips at a time while they last, then two, then the loop as it was.

use super::branches;
use crate::ir::{AddressSpace, Block, BlockId, Function, Guard, Inst, Opcode, Operand, Reg};
use crate::isa::{BoolOp, Compare, Form, Op};
use crate::syntax::Type;

/// The longest bodies that ptxas unrolls, without loads to overlap and with them.
const LONGEST_BODY: usize = 21;
const LONGEST_BODY_WITH_LOADS: usize = 42;
const FACTOR: u32 = 4;

pub fn run(function: &mut Function) {
    let count = function.blocks.len();
    let mut order = Vec::new();
    for block in (0..count as u32).map(BlockId) {
        order.push(block);
        if let Some(counted) = Counted::find(function, block).filter(|_| pays(&function.blocks[block.index()])) {
            order.extend(counted.unroll(function, block));
        }
    }
    if function.blocks.len() > count {
        branches::reorder(function, &order);
        super::simplify_again(function);
    }
}

fn pays(block: &Block) -> bool {
    let (mut loaded, mut stored) = (Vec::new(), Vec::new());
    let (_, body) = block.insts.split_last().expect("a block has a terminator");
    for inst in body {
        match &inst.opcode {
            _ if inst.opcode.effects().ordered => return false,
            Opcode::Compute(form) if matches!(form.op, Op::Div | Op::Rem | Op::Sqrt | Op::Rcp) => return false,
            Opcode::Compute(_) => {}
            Opcode::Load(memory) => loaded.push((memory.space, memory.read_only)),
            Opcode::Store(memory) => stored.push(memory.space),
            _ => return false,
        }
    }
    // ptxas leaves a loop that only copies, where each load must wait for the last trip's store.
    let may_alias = |a, b| a == b || a == AddressSpace::Generic || b == AddressSpace::Generic;
    let waits = |&(space, read_only): &(_, bool)| !read_only && stored.iter().any(|&other| may_alias(space, other));
    let longest = if loaded.is_empty() { LONGEST_BODY } else { LONGEST_BODY_WITH_LOADS };
    let only_copies = loaded.len() <= stored.len() && loaded.iter().any(waits);
    !block.keep_rolled && !only_copies && block.insts.len() <= longest
}

/// A loop of one block that goes round again while `counter compare limit`, after adding `step` to the counter.
struct Counted {
    counter: Reg,
    step: i32,
    compare: Compare,
    ty: Type,
    limit: Operand,
    exit: BlockId,
    line: u32,
}

impl Counted {
    fn find(function: &Function, id: BlockId) -> Option<Self> {
        let insts = &function.blocks[id.index()].insts;
        let last = insts.last()?;
        let (&Opcode::Branch([taken, other]), Some(guard)) = (&last.opcode, last.guard) else { return None };
        let (exit, repeats_if) = match (taken == id, other == id) {
            (true, false) => (other, !guard.negated),
            (false, true) => (taken, guard.negated),
            _ => return None,
        };
        let writers = |reg: Reg| insts.iter().enumerate().filter(move |(_, inst)| inst.dsts.contains(&reg));
        let only_writer = |reg| {
            let mut writers = writers(reg);
            let (position, inst) = writers.next().filter(|_| writers.next().is_none())?;
            let Opcode::Compute(form) = inst.opcode else { return None };
            let is_simple =
                form.is_plain() && inst.guard.is_none() && matches!(form.ty, Type::S32 | Type::U32 | Type::B32);
            is_simple.then_some((position, form, &inst.srcs))
        };
        let (tested_at, test, tested) = only_writer(guard.predicate)?;
        let Op::Setp { compare, combine: None, pair: false } = test.op else { return None };
        let (counter, limit) = (tested[0].reg()?, tested[1]);
        let (stepped_at, add, added) = only_writer(counter)?;
        let step = added.get(1)?.constant()? as i32;
        let compare = if repeats_if { compare } else { opposite(compare)? };
        let approaches = match compare {
            Compare::Lt | Compare::Le => step > 0,
            Compare::Gt | Compare::Ge => step < 0,
            _ => compare == Compare::Ne && step != 0,
        };
        let is_counted = add.op == Op::Add && added[0] == counter.into() && stepped_at < tested_at && approaches;
        let is_invariant = limit.reg().is_none_or(|reg| writers(reg).next().is_none());
        (is_counted && is_invariant && step.checked_mul(FACTOR as i32).is_some()).then_some(Self {
            counter,
            step,
            compare,
            ty: test.ty,
            limit,
            exit,
            line: last.line,
        })
    }

    /// Makes `header` the entry of the unrolled loops, and returns the new blocks in order.
    fn unroll(&self, function: &mut Function, header: BlockId) -> [BlockId; 6] {
        let blocks = [(); 6].map(|()| function.new_block());
        let [four, after_four, before_two, two, after_two, one] = blocks;
        let mut original = std::mem::take(&mut function.blocks[header.index()]);
        let body = &original.insts[..original.insts.len() - 1];
        let repeated = |trips| (0..trips).flat_map(|_| body.iter().cloned());
        let contents = [
            (header, self.if_trips_remain(function, FACTOR, [four, before_two])),
            (four, repeated(FACTOR).chain(self.if_trips_remain(function, FACTOR, [four, after_four])).collect()),
            (after_four, self.if_repeats(function, before_two)),
            (before_two, self.if_trips_remain(function, 2, [two, one])),
            (two, repeated(2).chain([Inst::jump(after_two, self.line)]).collect()),
            (after_two, self.if_repeats(function, one)),
        ];
        contents.into_iter().for_each(|(block, insts)| function.blocks[block.index()].insts = insts);
        let targets = original.insts.last_mut().into_iter().flat_map(|last| last.opcode.targets_mut());
        targets.filter(|target| **target == header).for_each(|target| *target = one);
        function.blocks[one.index()] = original;
        blocks
    }

    /// Takes the first target only if the loop is sure to make `trips` more trips.
    fn if_trips_remain(&self, function: &mut Function, trips: u32, targets: [BlockId; 2]) -> Vec<Inst> {
        let (distance, is_far) = (function.new_register(Type::B32), function.new_register(Type::Pred));
        let ends = if self.step > 0 { [self.limit, self.counter.into()] } else { [self.counter.into(), self.limit] };
        let mut insts = vec![self.compute(Op::Sub, Type::S32, distance, &ends)];
        let mut sources = vec![distance.into(), Operand::word(self.step.unsigned_abs() * (trips - 1))];
        // Past the limit, the distance wraps round. An inequality test wraps with it.
        let combine = (self.compare != Compare::Ne).then(|| {
            let (test, repeats) = self.test(function);
            insts.push(test);
            sources.push(repeats.into());
            BoolOp::And
        });
        insts.push(self.compute(Op::Setp { compare: Compare::Gt, combine, pair: false }, Type::U32, is_far, &sources));
        insts.push(self.branch(is_far, targets));
        insts
    }

    fn if_repeats(&self, function: &mut Function, target: BlockId) -> Vec<Inst> {
        let (test, repeats) = self.test(function);
        vec![test, self.branch(repeats, [target, self.exit])]
    }

    fn test(&self, function: &mut Function) -> (Inst, Reg) {
        let repeats = function.new_register(Type::Pred);
        let op = Op::Setp { compare: self.compare, combine: None, pair: false };
        (self.compute(op, self.ty, repeats, &[self.counter.into(), self.limit]), repeats)
    }

    fn compute(&self, op: Op, ty: Type, result: Reg, sources: &[Operand]) -> Inst {
        Inst::new(Opcode::Compute(Form::new(op, ty)), [result], sources.iter().copied(), self.line)
    }

    fn branch(&self, predicate: Reg, targets: [BlockId; 2]) -> Inst {
        Inst {
            guard: Some(Guard { predicate, negated: false }),
            ..Inst::new(Opcode::Branch(targets), [], [], self.line)
        }
    }
}

fn opposite(compare: Compare) -> Option<Compare> {
    use Compare::*;
    [(Lt, Ge), (Le, Gt), (Eq, Ne)]
        .into_iter()
        .flat_map(|(a, b)| [(a, b), (b, a)])
        .find(|pair| pair.0 == compare)
        .map(|pair| pair.1)
}
