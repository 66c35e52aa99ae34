//! Stack traffic, such as that with which a function keeps its caller's registers. The words moved mean nothing.

use rustc_hash::FxHashSet;

use crate::ir::liveness::Liveness;
use crate::ir::{AddressSpace, BlockId, Function, Inst, MemoryOp, Opcode, Operand, Reg, Special};
use crate::machine::{MachineOp, MachineReg, Unit};
use crate::syntax::Type;

/// Beside its values, a function that calls keeps its return address, the memory descriptor and two `BSSY` registers.
const BOOKKEEPING_WORDS: u32 = 6;

pub fn save_registers(function: &mut Function) {
    let Some(words) = function.saves_registers.then(|| words_kept_across_calls(function)).flatten() else { return };
    let words = words + BOOKKEEPING_WORDS;
    let first = reserve(function, words);
    for index in 0..function.blocks.len() {
        let Some(&Inst { opcode: Opcode::Return, line, .. }) = function.blocks[index].insts.last() else { continue };
        let (step, base) = step_stack(function, line);
        let loads: Vec<Inst> = (first..first + words).map(|word| load(function, base, word, None, line)).collect();
        function.blocks[index].insert_before_terminator([step].into_iter().chain(loads));
    }
    let line = function.blocks[BlockId::ENTRY.index()].insts[0].line;
    let (step, base) = step_stack(function, line);
    let stores = (first..first + words).map(|word| store(base, word, base.into(), line));
    function.blocks[BlockId::ENTRY.index()].insts.splice(..0, [step].into_iter().chain(stores));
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
pub fn reserve(function: &mut Function, words: u32) -> u32 {
    let first = function.frame_bytes.div_ceil(4);
    function.frame_bytes = 4 * (first + words);
    first
}

/// An instruction that finds the frame, and the register in which it leaves the address.
pub fn frame_base(function: &mut Function, line: u32) -> (Inst, Reg) {
    let base = function.new_register(Type::B32);
    (Inst::new(Opcode::Special(Special::FrameBase), [base], [], line), base)
}

/// The same, as the step of the stack pointer that begins or ends a function.
fn step_stack(function: &mut Function, line: u32) -> (Inst, Reg) {
    let (inst, base) = frame_base(function, line);
    (Inst { machine: vec![MachineOp::new("IADD3", Unit::Move, [base.into()], [])], ..inst }, base)
}

/// Writes a word of the frame, once `value` is ready.
pub fn store(base: Reg, word: u32, value: MachineReg, line: u32) -> Inst {
    let machine = vec![MachineOp::new("STL", Unit::Memory, [], [value])];
    Inst { machine, ..Inst::new(Opcode::Store(word_at(word)), [], [base.into(), Operand::word(0)], line) }
}

/// Reads a word of the frame, and holds up the readers of `value`.
pub fn load(function: &mut Function, base: Reg, word: u32, value: Option<MachineReg>, line: u32) -> Inst {
    let unused = function.new_register(Type::B32);
    let machine = vec![MachineOp::new("LDL", Unit::Memory, [value.unwrap_or(unused.into())], [])];
    Inst { machine, ..Inst::new(Opcode::Load(word_at(word)), [unused], [base.into()], line) }
}

fn word_at(word: u32) -> MemoryOp {
    MemoryOp { offset: 4 * word as i32, moves_nothing: true, ..MemoryOp::new(AddressSpace::Local, Type::B32) }
}
