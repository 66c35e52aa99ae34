//! The slot for a plug-in that couples several parts of an SM.

use heddle_engine::{AnyPolicy, Cycle, NEVER, SlotKind};
use heddle_ptx::machine::MachineOp;

use super::{WarpId, WarpSet, Warps};
use crate::memory::Request;

/// What an extension is told of its SM when it is built.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SmShape {
    /// The SM's index.
    pub sm: usize,
    /// Its sub-cores.
    pub sub_cores: u32,
    /// Its warp slots.
    pub warps: u32,
}

/// One plug-in, with one state, that sees an SM's warps and its L1 and can steer both. Every method is optional.
///
/// A request's `origin.warp` is the slot of the warp that made it.
#[expect(unused_variables, reason = "the names document the defaults")]
pub trait SmExtension: AnyPolicy {
    /// A warp takes its slot.
    fn started(&mut self, now: Cycle, warp: WarpId) {}

    /// A warp leaves its slot.
    fn finished(&mut self, now: Cycle, warp: WarpId) {}

    /// A warp issues an operation.
    fn issued(&mut self, now: Cycle, warp: WarpId, op: &MachineOp) {}

    /// A load finds its line in the L1.
    fn hit(&mut self, now: Cycle, request: &Request) {}

    /// A load does not.
    fn missed(&mut self, now: Cycle, request: &Request) {}

    /// Sectors of the line at `address` arrive in the L1.
    fn filled(&mut self, now: Cycle, address: u64) {}

    /// The line at `address` leaves the L1 to make room for `by`.
    fn evicted(&mut self, now: Cycle, address: u64, by: &Request) {}

    /// Whether a load goes past the L1.
    fn bypasses(&mut self, request: &Request) -> bool {
        false
    }

    /// The warps that may not issue. Asked in every cycle in which one is ready.
    fn held(&self) -> WarpSet {
        WarpSet::default()
    }

    /// The warps that may not issue an access to global, local or texture memory.
    fn held_from_memory(&self) -> WarpSet {
        WarpSet::default()
    }

    /// One of `warps.ready` to issue, or `None` to leave the choice to the sub-core's scheduler.
    fn pick(&mut self, warps: &Warps<'_>) -> Option<WarpId> {
        None
    }

    /// The cycle at which [`SmExtension::timer`] is next due. Timers run only while the SM holds a block.
    fn next_timer(&self) -> Cycle {
        NEVER
    }

    /// That cycle has come.
    fn timer(&mut self, now: Cycle) {}
}

impl SlotKind for dyn SmExtension {
    const NAME: &str = "SM extension";
    type Setup = SmShape;
}
