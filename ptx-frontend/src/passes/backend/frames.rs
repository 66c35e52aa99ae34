//! The stack traffic with which a function keeps its caller's registers. The words moved mean nothing.

use rustc_hash::FxHashSet;

use crate::ir::liveness::Liveness;
use crate::ir::{AddressSpace, BlockId, Function, Inst, MemoryOp, Opcode, Operand, Reg, Special};
use crate::machine::{MachineOp, Unit};
use crate::syntax::Type;

/// Beside its values, a function that calls keeps its return address, the memory descriptor and two `BSSY` registers.
const BOOKKEEPING_WORDS: u32 = 6;

pub fn save_registers(function: &mut Function) {
    let Some(words) = function.saves_registers.then(|| words_kept_across_calls(function)).flatten() else { return };
    let words = words + BOOKKEEPING_WORDS;
    let first = reserve(function, words);
    for index in 0..function.blocks.len() {
        let Some(&Inst { opcode: Opcode::Return, line, .. }) = function.blocks[index].insts.last() else { continue };
        let mut frame = Frame::open(function, line);
        (0..words).for_each(|word| frame.load(first + word, function.new_register(Type::B32)));
        function.blocks[index].insert_before_terminator(frame.insts);
    }
    let mut frame = Frame::open(function, function.blocks[BlockId::ENTRY.index()].insts[0].line);
    (0..words).for_each(|word| frame.store(first + word));
    function.blocks[BlockId::ENTRY.index()].insts.splice(..0, frame.insts);
}

/// The most words that are live across a call, if there is any. The slow path of a division or root is one.
fn words_kept_across_calls(function: &Function) -> Option<u32> {
    let liveness = Liveness::of(function);
    let mut most = None;
    for (id, block) in (0..).map(BlockId).zip(&function.blocks) {
        let mut live: FxHashSet<Reg> = liveness.live_out(id).iter().copied().collect();
        for inst in block.insts.iter().rev() {
            inst.dsts.iter().filter(|_| inst.guard.is_none()).for_each(|reg| _ = live.remove(reg));
            if !inst.opcode.is_terminator() && inst.machine.iter().any(|op| op.unit == Unit::Branch) {
                most = most.max(Some(live.iter().map(|&reg| function.register_type(reg).rows() as u32).sum()));
            }
            live.extend(inst.uses());
        }
    }
    most
}

/// Grows the frame, and returns the number of the first new word.
fn reserve(function: &mut Function, words: u32) -> u32 {
    let first = function.frame_bytes.div_ceil(4);
    function.frame_bytes = 4 * (first + words);
    first
}

/// A run of accesses to the frame.
struct Frame {
    base: Reg,
    line: u32,
    insts: Vec<Inst>,
}

impl Frame {
    fn open(function: &mut Function, line: u32) -> Self {
        let base = function.new_register(Type::B32);
        let machine = vec![MachineOp::new("IADD3", Unit::Move, [base.into()], [])];
        Self {
            base,
            line,
            insts: vec![Inst { machine, ..Inst::new(Opcode::Special(Special::FrameBase), [base], [], line) }],
        }
    }

    fn store(&mut self, word: u32) {
        let machine = vec![MachineOp::new("STL", Unit::Memory, [], [self.base.into()])];
        let sources = [self.base.into(), Operand::word(0)];
        self.insts.push(Inst { machine, ..Inst::new(Opcode::Store(word_at(word)), [], sources, self.line) });
    }

    fn load(&mut self, word: u32, into: Reg) {
        let machine = vec![MachineOp::new("LDL", Unit::Memory, [into.into()], [self.base.into()])];
        self.insts
            .push(Inst { machine, ..Inst::new(Opcode::Load(word_at(word)), [into], [self.base.into()], self.line) });
    }
}

fn word_at(word: u32) -> MemoryOp {
    MemoryOp { offset: 4 * word as i32, ..MemoryOp::new(AddressSpace::Local, Type::B32) }
}
