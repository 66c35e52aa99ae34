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
/// A warp with no more runs left than this is likely to need the executor soon.
const RUNS_AHEAD: usize = 1;
/// The entries of a trace that a warp is likely to reach soon.
const ENTRIES_AHEAD: usize = 24;

impl Sm {
    /// Each step follows the pointers that the one before has asked for.
    #[inline(never)]
    pub(super) fn warm(&mut self, context: &Context) {
        heddle_engine::prefetch(self, std::mem::offset_of!(Sm, sub_cores));
        if self.live == 0 {
            return;
        }
        self.shared.executor.prefetch_core(self.index);
        warm(self.sub_cores());
        warm(&self.residents[..]);
        let running = self.live & !self.parked & !self.owed;
        self.warm_warps(running);
        let answered = self.l1.warm(context) & self.owed;
        self.warm_warps(answered);
        let active = running | answered;
        if active == 0 {
            return;
        }
        self.sub_cores().iter().flat_map(|sub_core| &sub_core.scheduler).for_each(|policy| warm(&**policy));
        let mut ending = 0;
        for index in ones(active) {
            let warp = &self.warps[index];
            let runs = &warp.trace.runs[usize::from(warp.runs_begun)..];
            runs.first().into_iter().for_each(warm);
            ending |= u64::from(runs.len() <= RUNS_AHEAD) << index;
            let ahead = &warp.trace.entries[warp.entry as usize..];
            warm(&ahead[..ahead.len().min(ENTRIES_AHEAD)]);
        }
        if ending != 0 {
            self.shared.executor.core(self.index).prefetch(ending);
        }
    }

    pub(super) fn warm_warps(&self, warps: u64) {
        ones(warps).for_each(|index| warm(&self.warps[index]));
    }

    /// The warp's trace has moved on to another access.
    #[inline(always)]
    pub(super) fn warm_access(&self, index: usize) {
        let warp = &self.warps[index];
        let ahead = &warp.trace.entries[warp.entry as usize..];
        ahead.get(ENTRIES_AHEAD).into_iter().for_each(warm);
        if self.l1.is_warm() {
            return;
        }
        for entry in ahead.iter().skip(1) {
            let Entry::Line(line) = entry else { return };
            self.l1.warm_line(line.address);
        }
    }
}
