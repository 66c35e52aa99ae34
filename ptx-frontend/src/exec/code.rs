//! A lowered kernel, in the form that the executor runs.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::transfer::{Atomic, Transfer};
use crate::Resources;
use crate::ir::{BarrierOp, Collective, Effects, Extension, Special, Uniform};
use crate::isa::{Operation, Pool, Registers, Slot};
use crate::link::FunctionId;
use crate::machine::{LaneMask, MachineCode, OpIndex};
use crate::syntax::ast::SourceLocation;

/// The position of an [`Op`] in its [`Executable`].
pub type Pc = u32;

/// The lines of PTX at which the place in the program's own source changes, in order.
pub type Locations = Vec<(u32, Option<SourceLocation>)>;

/// A kernel and all the functions that it can call.
pub struct Executable {
    pub ops: Vec<Op>,
    /// One for each operation.
    pub notes: Vec<Note>,
    /// For each operation, those of the first 64 rows that a run from there is likely to touch.
    pub rows_ahead: Vec<u64>,
    /// The kernel first, and all in the order of their operations.
    pub routines: Vec<Routine>,
    pub routine_indices: FxHashMap<FunctionId, u32>,
    pub machine: Arc<MachineCode>,
    /// The constants, and room for `uniforms`.
    pub pool: Pool,
    pub uniforms: Vec<(Uniform, Slot)>,
    pub dynamic_shared_alignment: u32,
    pub frame_alignment: u32,
    /// Whether streams that the kernel makes can wait for each other.
    pub joins_streams: bool,
    /// The instructions that fail a launch that reaches them.
    pub unsupported: Vec<crate::Error>,
    /// What it takes here, whatever the real compiler made of it.
    pub resources: Resources,
}

impl Executable {
    pub fn routine_at(&self, pc: Pc) -> &Routine {
        &self.routines[self.routines.partition_point(|routine| routine.entry <= pc) - 1]
    }
}

/// One function.
pub struct Routine {
    pub function: FunctionId,
    pub entry: Pc,
    /// What one activation takes of the register file and of the stack.
    pub rows: u32,
    /// The first of those rows, which alone hold values across its calls. A callee's rows begin after them.
    pub kept_rows: u32,
    pub predicates: u32,
    pub frame_bytes: u32,
    /// Where its arguments go.
    pub parameters: Box<[Slot]>,
    pub locations: Locations,
}

/// One instruction, bound to its registers.
pub struct Op {
    pub action: Action,
    pub guard: Slot,
    /// Whether it runs only as the first operation of a run.
    pub ordered: bool,
    /// Its machine operations go from here to those of the next.
    pub machine: OpIndex,
}

/// What only messages and traces need of an [`Op`].
pub struct Note {
    /// Its line of PTX.
    pub line: u32,
    /// Its destinations, with the rows of each: none for a predicate.
    pub results: SmallVec<[(Slot, u8); 4]>,
}

/// What an [`Op`] does. The operands are those of the [`crate::ir::Opcode`] that it comes from.
#[repr(u8)]
pub enum Action {
    Compute(Operation),
    Transfer(Transfer),
    Atomic(Box<Atomic>),
    Special(Special, Slot),
    Collective(Collective, Box<Operands>),
    Barrier(BarrierOp, Box<Operands>),
    /// With the first of the machine operations that are its own.
    Extension(Effects, Arc<dyn Extension>, Box<Operands>, OpIndex),
    Detour(Detour),
    Branch(Pc),
    Switch(Slot, Box<[Pc]>),
    Call(Box<Call>),
    Return(Box<[Slot]>),
    Exit,
}

/// Machine operations that run only for the lanes in which a float is zero, subnormal or not finite.
pub struct Detour {
    /// The word that has its exponent, and the bits of that.
    pub word: Slot,
    pub exponent: u32,
    pub ops: Range<OpIndex>,
}

impl Detour {
    #[inline(always)]
    pub fn lanes(&self, registers: &Registers) -> LaneMask {
        let is_unusual = |word: u32| word & self.exponent == 0 || word & self.exponent == self.exponent;
        (0..)
            .zip(registers.row(self.word).0)
            .fold(0, |lanes, (lane, word)| lanes | LaneMask::from(is_unusual(word)) << lane)
    }
}

pub struct Operands {
    pub dsts: Box<[Slot]>,
    pub srcs: Box<[Slot]>,
}

pub struct Call {
    /// The callee, unless the first source points to it.
    pub routine: Option<u32>,
    pub operands: Operands,
}
