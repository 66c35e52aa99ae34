//! Builds machine operations, and keeps track of the values that several of them share.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::sequences::{A, ALL, B, GUARD, LAST, LOAD_ARGUMENT, SECOND_LAST, Sequence, Step, THIRD_LAST, step};
use crate::ir::{BlockId, Function, Inst, Operand, Reg};
use crate::machine::{MachineOp, MachineReg, Unit};
use crate::passes::analysis::{Divergence, Dominators, Loops};
use crate::syntax::Type;

pub type Reads = SmallVec<[MachineReg; 4]>;

/// A value that no instruction asks for by itself, and that is made once for all that need it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shared {
    /// An argument or a constant, in a register.
    Operand(Operand),
    /// That of an integer divisor.
    Reciprocal(Operand),
    /// What every access to global memory names.
    GlobalDescriptor,
    /// The address of the block's shared memory.
    Window,
}

pub struct Emitter<'a> {
    pub function: &'a mut Function,
    pub divergence: &'a mut Divergence,
    pub block: BlockId,
    pub line: u32,
    /// The instructions of the current block so far.
    pub output: Vec<Inst>,
    dominators: Dominators,
    loops: Loops,
    /// What stands for each value that has no machine operation of its own.
    renamed: Vec<Option<Reads>>,
    shared: FxHashMap<Shared, (MachineReg, BlockId)>,
}

impl<'a> Emitter<'a> {
    pub fn new(function: &'a mut Function, divergence: &'a mut Divergence) -> Self {
        let dominators = Dominators::of(function);
        let loops = Loops::of(function, &dominators);
        let (renamed, shared) = (vec![None; function.registers.len()], FxHashMap::default());
        Self {
            function,
            divergence,
            block: BlockId::ENTRY,
            line: 0,
            output: Vec::new(),
            dominators,
            loops,
            renamed,
            shared,
        }
    }

    pub fn rename(&mut self, reg: Reg, reads: Reads) {
        self.renamed[reg.index()] = Some(reads);
    }

    /// What an operation waits for if it reads `operand`, a constant being part of the operation.
    pub fn read(&mut self, operand: Operand) -> Reads {
        match operand {
            Operand::Reg(reg) => self.renamed[reg.index()].clone().unwrap_or_else(|| smallvec![reg.into()]),
            Operand::Imm(..) => Reads::new(),
            Operand::Uniform(_) => smallvec![self.scalar(Shared::Operand(operand), LOAD_ARGUMENT)],
        }
    }

    /// The same where only a register will do. Zero has one of its own.
    pub fn read_register(&mut self, operand: Operand) -> Reads {
        let Operand::Imm(ty, 1..) = operand else { return self.read(operand) };
        if ty == Type::Pred {
            return Reads::new();
        }
        smallvec![self.scalar(Shared::Operand(operand), &[step("MOV", Unit::Move, 0).times(ty.rows() as u8)])]
    }

    /// A shared value that takes none of a thread's registers: it is uniform, or cheap to make again.
    pub fn scalar(&mut self, what: Shared, steps: &[Step]) -> MachineReg {
        let value = self.share(what, steps, Reads::new(), &[]);
        self.divergence.set_scalar(Reg(value.0));
        value
    }

    /// Reuses `what`, or else makes it as far out of the loops as the blocks that make its input allow.
    pub fn share(&mut self, what: Shared, steps: &[Step], input: Reads, made_in: &[BlockId]) -> MachineReg {
        if let Some(&(value, block)) = self.shared.get(&what)
            && self.dominators.is_dominated(self.block, block)
        {
            return value;
        }
        let result = self.function.new_register(Type::B32);
        let inst = Inst::timing_only(self.steps(steps, &[result], &[input]), self.line);
        let block = self.loops.hoisted(self.block, made_in);
        if block == self.block {
            self.output.push(inst);
        } else {
            self.function.blocks[block.index()].insert_before_terminator([inst]);
        }
        self.shared.insert(what, (result.into(), block));
        result.into()
    }

    pub fn forget(&mut self, what: Shared) {
        self.shared.remove(&what);
    }

    pub fn temporary(&mut self) -> MachineReg {
        self.function.new_register(Type::B32).into()
    }

    /// The operations of a sequence, whose last result goes to `results`.
    pub fn steps(&mut self, steps: &[Step], results: &[Reg], sources: &[Reads]) -> Vec<MachineOp> {
        let steps: SmallVec<[&Step; 16]> =
            steps.iter().flat_map(|step| std::iter::repeat_n(step, step.repeats.into())).collect();
        let last = steps.iter().rposition(|step| step.has_result());
        let mut earlier: SmallVec<[MachineReg; 16]> = SmallVec::new();
        let mut ops = Vec::with_capacity(steps.len());
        for (position, step) in steps.into_iter().enumerate() {
            let wanted = |&(index, _): &(usize, _)| step.inputs & (ALL | [A, B].get(index).unwrap_or(&0)) != 0;
            let from_sources = sources.iter().enumerate().filter(wanted).flat_map(|(_, reads)| reads);
            let from_steps = earlier.iter().rev().zip([LAST, SECOND_LAST, THIRD_LAST]);
            let from_steps = from_steps.filter(|(_, input)| step.inputs & input != 0).map(|(value, _)| value);
            let mut op = MachineOp::new(step.mnemonic, step.unit, [], from_sources.chain(from_steps).copied());
            op.guard(earlier.last().filter(|_| step.inputs & GUARD != 0).copied().as_slice());
            if Some(position) == last {
                op.writes.extend(results.iter().map(|&reg| MachineReg::from(reg)));
            } else if step.has_result() {
                op.writes.push(self.temporary());
            }
            earlier.extend(op.writes.first().copied());
            ops.push(op);
        }
        ops
    }

    pub fn sequence(&mut self, sequence: Sequence, inst: &Inst) -> Vec<MachineOp> {
        let sources: Vec<Reads> = inst.srcs.iter().map(|&source| self.read(source)).collect();
        self.steps(sequence, &inst.dsts, &sources)
    }

    /// One operation on all of an instruction's operands.
    pub fn single(&mut self, mnemonic: &'static str, unit: Unit, inst: &Inst) -> Vec<MachineOp> {
        let reads: Reads = inst.srcs.iter().flat_map(|&source| self.read(source)).collect();
        vec![MachineOp::new(mnemonic, unit, inst.dsts.iter().map(|&reg| reg.into()), reads)]
    }
}
