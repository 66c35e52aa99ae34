//! Tells the by-line profile and the traces what an SM does. None of this runs unless one of them is wanted.

use heddle_engine::Cycle;

use super::Sm;
use super::counters::Stall;
use super::trace::Entry;
use crate::gpu::Issue;

impl Sm {
    #[cold]
    pub(super) fn watch_issue(&mut self, index: usize, now: Cycle, stalls: &[(Stall, u64)]) {
        let warp = &self.warps[index];
        let resident = &self.residents[usize::from(warp.resident)];
        let op = &resident.program.code.ops[warp.next as usize];
        if let Some(extension) = &mut self.extension {
            extension.issued(now, super::WarpId(index as u8), op);
        }
        let Some(profile) = resident.launch.as_ref().and_then(|launch| launch.profile.as_ref()) else { return };
        let lanes = warp.trace.runs[usize::from(warp.runs_begun) - 1].lanes;
        let mut issue = Issue { op: warp.next, lanes, stalls, sectors: 0, bank_conflicts: 0 };
        for entry in warp.own_entries() {
            match entry {
                Entry::Access(access) => issue.bank_conflicts += u64::from(access.conflicts),
                Entry::Line(line) => issue.sectors += u64::from(line.sectors.count_ones()),
                Entry::Started { .. } => {}
            }
        }
        profile.add(&issue);
    }
}
