//! Instructions that bring their own meaning and timing.

use std::fmt::Debug;
use std::sync::Arc;

use crate::exec::{Trap, WarpView};
use crate::machine::{MachineOp, MachineReg};

/// What an instruction does beyond its registers. Start from [`Effects::NONE`], and set fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    /// It reads memory that the kernel may write.
    pub reads: bool,
    /// It writes memory, or must be kept for another reason when its results are unused.
    pub writes: bool,
    /// It synchronises or reads the time: nothing moves across it, and it runs only once timing has caught up.
    pub ordered: bool,
    /// Its result depends on which lanes run it together. An extension waits for the rest of the warp.
    pub convergent: bool,
}

impl Effects {
    /// A function of its sources alone.
    pub const NONE: Self = Self { reads: false, writes: false, ordered: false, convergent: false };

    /// Whether the instruction can go if its results are unused.
    pub fn is_removable(self) -> bool {
        !self.writes && !self.ordered
    }
}

/// An instruction that the IR knows only by its operands and effects.
pub trait Extension: Debug + Send + Sync {
    /// What it does beyond its registers.
    fn effects(&self) -> Effects;

    /// The operations that the hardware runs for it. `writes` has a value for each destination and `reads` one for
    /// each source, `None` for a constant. The caller adds the guard.
    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp>;

    /// Runs it in the lanes of `warp`, of which there is at least one. A destination may share rows with a source,
    /// so read all sources first.
    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap>;
}

/// Replaces the calls to a `__noinline__` device function with an instruction. Register one with
/// `inventory::submit!`.
///
/// The instruction's sources are the function's arguments and its destinations the results, both as 32-bit words, low
/// word first.
#[non_exhaustive]
pub struct PluginInstruction {
    /// The function's name in the PTX.
    pub function: &'static str,
    /// Makes the instruction.
    pub build: fn() -> Arc<dyn Extension>,
}

impl PluginInstruction {
    /// What `build` makes takes the place of each call to `function`.
    pub const fn new(function: &'static str, build: fn() -> Arc<dyn Extension>) -> Self {
        Self { function, build }
    }
}

inventory::collect!(PluginInstruction);
