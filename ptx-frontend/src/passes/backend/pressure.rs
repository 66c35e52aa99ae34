//! Counts the hardware registers in use as the instructions of a block run, in any order.

use smallvec::SmallVec;

use crate::ir::liveness::Liveness;
use crate::ir::{BlockId, Function, Inst, Reg};
use crate::machine::MachineReg;
use crate::passes::analysis::{Divergence, Spread};

/// The stack pointer, two that the hardware reserves, and what the allocator wastes on alignment.
pub const RESERVED_REGISTERS: u32 = 4;

/// The registers that a thread needs if no instruction moves.
pub fn as_written(function: &Function, divergence: &Divergence) -> u32 {
    let mut pressure = Pressure::new(function, divergence);
    for (id, block) in (0..).map(BlockId).zip(&function.blocks) {
        pressure.begin(&block.insts, id).iter().for_each(|operands| pressure.run(operands));
    }
    pressure.registers()
}

/// The values that an instruction's operations take from outside it and leave behind, each once.
pub struct Operands {
    pub reads: SmallVec<[u32; 4]>,
    pub writes: SmallVec<[u32; 4]>,
}

#[derive(Clone, Copy, Default)]
struct Value {
    words: i32,
    reads_left: u32,
    is_live: bool,
    is_scalar: bool,
}

pub struct Pressure {
    pub liveness: Liveness,
    values: Vec<Value>,
    touched: Vec<u32>,
    /// The words that are live now.
    pub words: i32,
    peak: i32,
}

impl Pressure {
    pub fn new(function: &Function, divergence: &Divergence) -> Self {
        let value = |reg: Reg| {
            let is_scalar = divergence.spread(reg.into()) == Spread::Scalar;
            let words = if is_scalar { 0 } else { function.register_type(reg).rows() as i32 };
            Value { words, is_scalar, ..Value::default() }
        };
        let values = (0..function.registers.len() as u32).map(Reg).map(value).collect();
        Self { liveness: Liveness::of(function), values, touched: Vec::new(), words: 0, peak: 0 }
    }

    /// What a thread needs for all that has run.
    pub fn registers(&self) -> u32 {
        self.peak as u32 + RESERVED_REGISTERS
    }

    /// The registers that a value takes.
    pub fn words_of(&self, number: u32) -> u32 {
        self.values[number as usize].words as u32
    }

    /// Whether a value is in a uniform register.
    pub fn is_scalar(&self, number: u32) -> bool {
        self.values[number as usize].is_scalar
    }

    /// Begins a block, and returns the operands of each of its instructions.
    pub fn begin(&mut self, insts: &[Inst], block: BlockId) -> Vec<Operands> {
        for number in self.touched.drain(..) {
            (self.values[number as usize].reads_left, self.values[number as usize].is_live) = (0, false);
        }
        let operands: Vec<Operands> = insts.iter().map(|inst| self.operands(inst)).collect();
        let live_out = self.liveness.live_out(block).iter().map(|reg| reg.0);
        for number in operands.iter().flat_map(|operands| &operands.reads).copied().chain(live_out) {
            self.values[number as usize].reads_left += 1;
            self.touched.push(number);
        }
        self.words = self.liveness.live_in(block).iter().map(|reg| self.values[reg.index()].make_live()).sum();
        operands
    }

    fn operands(&self, inst: &Inst) -> Operands {
        let (mut reads, mut writes) = (SmallVec::<[u32; 4]>::new(), SmallVec::<[u32; 4]>::new());
        let takes_room = |value: &&MachineReg| self.values[value.0 as usize].words > 0;
        for op in &inst.machine {
            reads.extend(op.reads.iter().filter(takes_room).map(|value| value.0).filter(|read| !writes.contains(read)));
            writes.extend(op.writes.iter().filter(takes_room).map(|value| value.0));
        }
        for list in [&mut reads, &mut writes] {
            list.sort_unstable();
            list.dedup();
        }
        Operands { reads, writes }
    }

    /// How many more words would be live after an instruction.
    pub fn growth(&self, operands: &Operands) -> i32 {
        let value = |&number: &u32| self.values[number as usize];
        let born = operands.writes.iter().map(value).filter(|value| !value.is_live && value.reads_left > 0);
        let ended = operands.reads.iter().map(value).filter(|value| value.is_live && value.reads_left == 1);
        born.map(|value| value.words).chain(ended.map(|value| -value.words)).sum()
    }

    pub fn run(&mut self, operands: &Operands) {
        for &number in &operands.reads {
            let value = &mut self.values[number as usize];
            value.reads_left -= 1;
            if value.reads_left == 0 && std::mem::take(&mut value.is_live) {
                self.words -= value.words;
            }
        }
        self.words += operands.writes.iter().map(|&number| self.values[number as usize].make_live()).sum::<i32>();
        self.peak = self.peak.max(self.words);
    }
}

impl Value {
    /// Returns the words that this adds.
    fn make_live(&mut self) -> i32 {
        if self.reads_left > 0 && !std::mem::replace(&mut self.is_live, true) { self.words } else { 0 }
    }
}
