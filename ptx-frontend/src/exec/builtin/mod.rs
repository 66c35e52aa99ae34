//! The instructions and runtime calls that are too rare to have an opcode of their own.

pub(crate) mod address;
pub(crate) mod copy;
pub(crate) mod mbarrier;
pub(crate) mod ordering;
mod printf;
pub(crate) mod runtime;

use super::{FaultKind, Trap, WarpView, access};
use crate::ir::{AddressSpace, Effects, Extension};
use crate::machine::{MachineOp, MachineReg, Unit, WARP_SIZE};

/// Stays in its place among the accesses, but may run ahead of timing.
const TOUCHES_MEMORY: Effects = Effects { reads: true, writes: true, ..Effects::NONE };
const ORDERED: Effects = Effects { ordered: true, ..Effects::NONE };

type Meaning = dyn Fn(&mut WarpView<'_, '_>) -> Result<(), Trap> + Send + Sync;

/// An instruction that is one machine operation.
pub struct Builtin {
    mnemonic: &'static str,
    unit: Unit,
    effects: Effects,
    meaning: Box<Meaning>,
}

impl Builtin {
    fn new(
        mnemonic: &'static str,
        unit: Unit,
        effects: Effects,
        meaning: impl Fn(&mut WarpView<'_, '_>) -> Result<(), Trap> + Send + Sync + 'static,
    ) -> Self {
        Self { mnemonic, unit, effects, meaning: Box::new(meaning) }
    }

    /// Fails the launch.
    pub fn fault(kind: FaultKind, cause: String) -> Self {
        Self::new("BPT.TRAP", Unit::Control, ORDERED, move |warp| {
            Err(Trap::new(kind, warp.first_lane(), cause.clone()))
        })
    }

    /// Takes an issue slot, and changes nothing.
    pub fn inert(mnemonic: &'static str) -> Self {
        Self::new(mnemonic, Unit::Control, Effects { writes: true, ..Effects::NONE }, |_| Ok(()))
    }
}

impl std::fmt::Debug for Builtin {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.mnemonic)
    }
}

impl Extension for Builtin {
    fn effects(&self) -> Effects {
        self.effects
    }

    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        vec![MachineOp::new(self.mnemonic, self.unit, writes.iter().copied(), reads.iter().flatten().copied())]
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        (self.meaning)(warp)
    }
}

/// An address operand: which source is its base, and what is added.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub source: usize,
    pub space: AddressSpace,
    pub offset: i32,
}

impl WarpView<'_, '_> {
    fn first_lane(&self) -> usize {
        self.lanes.trailing_zeros() as usize
    }

    fn addresses(&self, pointer: Pointer) -> [u64; WARP_SIZE] {
        access::addresses(pointer.space, self.operands.srcs[pointer.source], pointer.offset, &self.registers)
    }
}
