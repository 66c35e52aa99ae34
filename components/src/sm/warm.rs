//! Loads what a window will touch into the host's cache, all at once.
//!
//! Every other SM has run since this one last did, so its state is far away, and fetching it line by line as it is
//! needed would take most of the simulator's time. Nothing here changes the model.

use heddle_engine::Context;

use super::Sm;
use super::bits::ones;
use super::trace::Entry;
use crate::warm::warm;

/// An SM that shares its island has windows of one cycle, and is not warmed for each.
pub(super) const SHORTEST_WINDOW: u64 = 16;
/// The entries of a trace that a warp is likely to reach soon.
const ENTRIES_AHEAD: usize = 12;

impl Sm {
    /// Each step follows the pointers that the one before has asked for.
    pub(super) fn warm(&self, context: &Context) {
        warm(self);
        warm(&self.sub_cores[..]);
        warm(&self.residents[..]);
        let running = self.live & !self.parked & !self.owed;
        self.warm_warps(running);
        self.l1.warm_fills(context);
        let answered = self.l1.answered_warps(context) & self.owed;
        self.warm_warps(answered);
        self.sub_cores.iter().for_each(|sub_core| sub_core.warm());
        for warp in ones(running).chain(ones(answered)).map(|index| &self.warps[index]) {
            warp.trace.runs.get(usize::from(warp.runs_begun)).into_iter().for_each(warm);
            let ahead = &warp.trace.entries[warp.entry as usize..];
            warm(&ahead[..ahead.len().min(ENTRIES_AHEAD)]);
        }
    }

    pub(super) fn warm_warps(&self, warps: u64) {
        ones(warps).for_each(|index| warm(&self.warps[index]));
    }

    /// The warp's next operation is an access through the L1.
    #[inline]
    pub(super) fn warm_access(&self, index: usize) {
        let warp = &self.warps[index];
        let ahead = &warp.trace.entries[warp.entry as usize..];
        ahead.get(ENTRIES_AHEAD).into_iter().for_each(warm);
        for entry in ahead.iter().skip(1) {
            let Entry::Line(line) = entry else { return };
            self.l1.warm_line(line.address);
        }
    }
}
