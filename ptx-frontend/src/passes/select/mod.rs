//! Chooses the machine operations of each instruction. A machine value has the number of the register that it is for.

mod arithmetic;
pub mod detours;
mod emit;
mod folding;
mod memory;
mod sequences;

use rustc_hash::{FxHashMap, FxHashSet};

use self::arithmetic::Choice;
use self::emit::{Emitter, Reads, Shared};
use self::folding::Folder;
use self::sequences::{ALL, BARRIER_REDUCE, ELECT_LANE, INTEGER_RECIPROCAL, NEXT_LANE, WARP_REDUCE, step};
use super::analysis::{Divergence, Spread, Values};
use crate::ir::graph::reverse_postorder;
use crate::ir::{AddressSpace, BarrierOp, Block, BlockId, Collective, Function, Inst, Opcode, Operand, Special};
use crate::isa::{Form, Op};
use crate::machine::{MachineOp, MachineReg, Unit};
use crate::syntax::Type;

pub fn run(function: &mut Function, divergence: &mut Divergence) {
    let (values, order) = (Values::of(function), reverse_postorder(function));
    let folder = Folder::new(&values, function.registers.len());
    let emitter = Emitter::new(function, divergence);
    let mut selector = Selector {
        emitter,
        folder,
        values: &values,
        constant_lines: FxHashSet::default(),
        low_halves: FxHashMap::default(),
    };
    order.iter().for_each(|&block| selector.select_block(block));
    drop_unread(function, &order);
    function.blocks.iter_mut().for_each(pair_zeroes);
    if function.is_kernel {
        let entry = &mut function.blocks[BlockId::ENTRY.index()].insts;
        let stack_pointer = MachineOp::new("LDC", Unit::Uniform, [], []);
        entry.insert(0, Inst::timing_only(vec![stack_pointer], entry[0].line));
    }
}

/// Takes their operations from the computations that were folded into all their users.
fn drop_unread(function: &mut Function, order: &[BlockId]) {
    let mut reads = vec![0_u32; function.registers.len()];
    function
        .insts()
        .flat_map(|inst| &inst.machine)
        .flat_map(|op| &op.reads)
        .for_each(|value| reads[value.0 as usize] += 1);
    for block in order.iter().rev() {
        for inst in function.blocks[block.index()].insts.iter_mut().rev() {
            let mut results =
                inst.machine.iter().rev().find(|op| !op.writes.is_empty()).into_iter().flat_map(|op| &op.writes);
            if matches!(inst.opcode, Opcode::Compute(_)) && results.all(|value| reads[value.0 as usize] == 0) {
                inst.machine.drain(..).flat_map(|op| op.reads).for_each(|value| reads[value.0 as usize] -= 1);
            }
        }
    }
}

/// The hardware zeroes two registers at once.
fn pair_zeroes(block: &mut Block) {
    let mut has_spare_half = false;
    for inst in block.insts.iter_mut().filter(|inst| inst.as_copy().is_some_and(|(_, from)| from.constant() == Some(0)))
    {
        inst.machine.retain(|op| {
            has_spare_half ^= op.unit == Unit::Move;
            has_spare_half || op.unit != Unit::Move
        });
    }
}

/// A vote needs its predicate as early as a guard.
fn on_predicate(mut ops: Vec<MachineOp>) -> Vec<MachineOp> {
    ops[0].is_guarded = !ops[0].reads.is_empty();
    ops
}

/// Puts a bulk copy into the loop that runs it for one lane at a time.
fn elect_lanes(emitter: &mut Emitter, mut ops: Vec<MachineOp>) -> Vec<MachineOp> {
    let [copy] = &mut ops[..] else { return ops };
    if !copy.mnemonic.starts_with("UTMA") && !copy.mnemonic.starts_with("UBLK") {
        return ops;
    }
    let [elected, remaining] = [(); 2].map(|()| emitter.function.new_register(Type::Pred));
    let before = emitter.steps(ELECT_LANE, &[elected], std::slice::from_ref(&copy.reads));
    copy.guard(&[elected.into()]);
    [before, ops, emitter.steps(NEXT_LANE, &[remaining], &[])].concat()
}

struct Selector<'a> {
    emitter: Emitter<'a>,
    folder: Folder<'a>,
    values: &'a Values,
    constant_lines: FxHashSet<u64>,
    /// For each 64-bit sum of the block, its lower half, which is ready first.
    low_halves: FxHashMap<MachineReg, MachineReg>,
}

impl Selector<'_> {
    fn select_block(&mut self, block: BlockId) {
        self.emitter.block = block;
        self.constant_lines.clear();
        self.low_halves.clear();
        for mut inst in std::mem::take(&mut self.emitter.function.blocks[block.index()].insts) {
            self.emitter.line = inst.line;
            inst.machine = self.select(&inst);
            self.forward_low_halves(&mut inst);
            if matches!(inst.opcode, Opcode::Barrier(barrier) if barrier != BarrierOp::Arrive) {
                inst.machine[0].awaits_block = true;
            }
            if let Some(guard) = inst.guard {
                let predicate = self.emitter.read(guard.predicate.into());
                inst.machine.iter_mut().for_each(|op| op.guard(&predicate));
            }
            self.emitter.output.push(inst);
        }
        self.emitter.function.blocks[block.index()].insts = std::mem::take(&mut self.emitter.output);
    }

    /// Lets a chain of 64-bit sums overlap, as their halves do.
    fn forward_low_halves(&mut self, inst: &mut Inst) {
        let mut half = None;
        if let [low, high] = &mut inst.machine[..]
            && high.mnemonic == "IADD3.X"
        {
            low.reads.iter_mut().for_each(|read| *read = *self.low_halves.get(read).unwrap_or(read));
            half = low.writes.first().copied();
        }
        for &reg in &inst.dsts {
            self.low_halves.remove(&reg.into());
            self.low_halves.extend(half.map(|half| (reg.into(), half)));
        }
    }

    /// A load of constants names its array itself, so only the offset is computed.
    fn constant_offset(&self, address: Operand) -> Option<Operand> {
        let sum = self.values.producer(address).filter(|sum| sum.is(Op::Add, 64))?;
        let base = sum.srcs.iter().position(|source| source.reg().is_none())?;
        Some(sum.srcs[1 - base]).filter(|offset| offset.reg().is_some())
    }

    fn select(&mut self, inst: &Inst) -> Vec<MachineOp> {
        if let Opcode::Load(memory) = inst.opcode
            && memory.space == AddressSpace::Const
            && let Some(offset) = self.constant_offset(inst.srcs[0])
        {
            let load = Inst::new(inst.opcode.clone(), inst.dsts.iter().copied(), [offset], inst.line);
            return memory::select(&mut self.emitter, &load, memory, &mut self.constant_lines);
        }
        let emitter = &mut self.emitter;
        let (mnemonic, unit) = match &inst.opcode {
            Opcode::Compute(form) => return self.compute(*form, inst),
            Opcode::Load(memory) | Opcode::Store(memory) | Opcode::Atomic(memory, _) => {
                return memory::select(emitter, inst, *memory, &mut self.constant_lines);
            }
            Opcode::Extension(extension) => {
                let writes: Vec<MachineReg> = inst.dsts.iter().map(|&reg| reg.into()).collect();
                let reads: Vec<_> = inst.srcs.iter().map(|&source| emitter.read(source).first().copied()).collect();
                return elect_lanes(emitter, extension.expand(&writes, &reads));
            }
            Opcode::Call(_) => return self.transfer("CALL", inst),
            Opcode::Return => return self.transfer("RET", inst),
            Opcode::Barrier(_) if !inst.dsts.is_empty() => return on_predicate(emitter.sequence(BARRIER_REDUCE, inst)),
            Opcode::Collective(Collective::Vote(_)) => return on_predicate(emitter.single("VOTE", Unit::Alu, inst)),
            Opcode::Collective(Collective::Reduce(..)) => return emitter.sequence(WARP_REDUCE, inst),
            Opcode::Barrier(_) => ("BAR", Unit::Barrier),
            Opcode::Collective(Collective::Sync) => ("WARPSYNC", Unit::Control),
            Opcode::Collective(Collective::Shuffle(_)) => ("SHFL", Unit::Shuffle),
            Opcode::Collective(Collective::MatchAny(_) | Collective::MatchAll(_)) => ("MATCH", Unit::Shuffle),
            Opcode::Collective(_) | Opcode::Special(Special::ActiveMask) => ("VOTE", Unit::Alu),
            Opcode::Special(Special::Clock | Special::GlobalTimer) => ("CS2R", Unit::Alu),
            Opcode::Special(Special::FrameBase) => ("IADD3", Unit::Move),
            Opcode::Special(_) => ("S2R", Unit::SpecialRegister),
            Opcode::ExitIf | Opcode::Exit => ("EXIT", Unit::Control),
            Opcode::Switch(_) => ("BRX", Unit::Branch),
            Opcode::Jump(_) | Opcode::Branch(_) => ("BRA", Unit::Branch),
        };
        emitter.single(mnemonic, unit, inst)
    }

    fn compute(&mut self, form: Form, inst: &Inst) -> Vec<MachineOp> {
        let leaves = self.folder.fold(form, inst);
        let choice = arithmetic::choose(form, &inst.srcs, leaves.len());
        // An operation has room for one constant, and for the upper half of a double.
        let first_constant = leaves.iter().position(|leaf| leaf.constant().is_some_and(|bits| bits != 0));
        let mut sources = Vec::with_capacity(leaves.len());
        for (position, &leaf) in leaves.iter().enumerate() {
            let is_long =
                form.ty.is_float() && form.ty.rows() == 2 && leaf.constant().is_some_and(|bits| bits as u32 != 0);
            let fits = Some(position) == first_constant && !is_long || !matches!(choice, Choice::Each(..));
            sources.push(if fits { self.emitter.read(leaf) } else { self.emitter.read_register(leaf) });
        }
        if matches!(form.op, Op::Div | Op::Rem) && form.ty.is_integer() && form.ty.rows() == 1 {
            self.use_reciprocal(inst.srcs[1], &mut sources[1]);
        }
        let steps: &[_] = match choice {
            Choice::Rename if inst.dsts.iter().all(|&reg| self.values.is_value(reg)) => {
                inst.dsts.iter().for_each(|&reg| self.emitter.rename(reg, sources.iter().flatten().copied().collect()));
                return Vec::new();
            }
            Choice::Rename => &[step("MOV", Unit::Move, ALL).times(form.ty.rows().max(1) as u8)],
            Choice::Each(mnemonic, unit, count) => &[step(mnemonic, unit, ALL).times(count)],
            Choice::Steps(sequence) => sequence,
        };
        let mut ops = self.emitter.steps(steps, &inst.dsts, &sources);
        if self.emitter.divergence.spread(inst.dsts[0].into()) == Spread::Scalar {
            ops.iter_mut().for_each(|op| op.unit = Unit::Uniform);
        }
        ops
    }

    /// Replaces a divisor with its reciprocal, which outlasts a loop if the divisor does.
    fn use_reciprocal(&mut self, divisor: Operand, reads: &mut Reads) {
        if divisor.constant().is_none() {
            let made_in = divisor.reg().map(|reg| self.values.block(reg).unwrap_or(self.emitter.block));
            if !self.values.is_fixed(divisor) {
                self.emitter.forget(Shared::Reciprocal(divisor));
            }
            let input = std::mem::take(reads);
            reads.push(self.emitter.share(Shared::Reciprocal(divisor), INTEGER_RECIPROCAL, input, made_in.as_slice()));
        }
    }

    /// A call or return first moves its words to the registers where the other side expects them.
    fn transfer(&mut self, mnemonic: &'static str, inst: &Inst) -> Vec<MachineOp> {
        let mut words: Vec<Reads> = inst.srcs.iter().map(|&source| self.emitter.read(source)).collect();
        if matches!(inst.opcode, Opcode::Call(_)) {
            // The return address.
            words.push(Reads::new());
        }
        let moves = words.into_iter().map(|reads| MachineOp::new("MOV", Unit::Move, [self.emitter.temporary()], reads));
        moves.chain([MachineOp::new(mnemonic, Unit::Branch, inst.dsts.iter().map(|&reg| reg.into()), [])]).collect()
    }
}
