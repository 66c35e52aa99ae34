//! What can be observed of a launch beyond its counters. Observing changes no cycle.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use heddle_engine::{Choices, Cycle};
use heddle_ptx::exec::Launch;
use heddle_ptx::machine::{LaneMask, MachineCode, OpIndex};
use serde::{Deserialize, Serialize};

use super::{LineRecord, TraceOptions};
use crate::sm::Stall;

/// What to record beyond the default statistics.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Observe {
    /// Figures for each line of PTX.
    pub lines: bool,
    /// Where and when each block ran.
    pub blocks: bool,
    /// Traces of instructions and memory requests.
    #[doc(hidden)]
    pub trace: TraceOptions,
    /// Leaves out of all records the counters, metrics and links, since nobody will read them.
    #[doc(hidden)]
    pub omit_counters: bool,
}

impl Observe {
    pub(crate) fn watches_issues(&self) -> bool {
        self.lines || self.trace.is_on()
    }
}

/// Warp instructions issued over the course of a launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Activity {
    /// The length of each interval.
    pub interval_cycles: u64,
    /// What the SMs reported in each.
    pub warp_instructions: Vec<u64>,
}

impl Activity {
    const SHORTEST_INTERVAL: Cycle = 1024;
    const MOST_INTERVALS: u64 = 64;

    pub(crate) fn add(&mut self, cycle: Cycle, warp_instructions: u64) {
        self.interval_cycles = self.interval_cycles.max(Self::SHORTEST_INTERVAL);
        while cycle / self.interval_cycles >= Self::MOST_INTERVALS {
            self.interval_cycles *= 2;
            self.warp_instructions = self.warp_instructions.chunks(2).map(|pair| pair.iter().sum()).collect();
        }
        let interval = (cycle / self.interval_cycles) as usize;
        if interval >= self.warp_instructions.len() {
            self.warp_instructions.resize(interval + 1, 0);
        }
        self.warp_instructions[interval] += warp_instructions;
    }
}

/// Where and when one block ran, in cycles from its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockSpan {
    /// The SM.
    pub sm: u32,
    /// When the dispatcher placed it.
    pub start: u64,
    /// When the dispatcher heard of its end.
    pub end: u64,
}

/// One issue, for the profile.
pub(crate) struct Issue<'a> {
    pub op: OpIndex,
    pub lanes: LaneMask,
    /// What the warp waited for before it.
    pub stalls: &'a [(Stall, u64)],
    pub sectors: u64,
    pub bank_conflicts: u64,
}

/// Counts for each operation of a launch, to which all SMs add. Sums don't depend on their order.
#[derive(Serialize, Deserialize)]
pub(crate) struct LineProfile(Vec<OpCounts>);

#[derive(Default, Serialize, Deserialize)]
struct OpCounts {
    warp_instructions: AtomicU64,
    thread_instructions: AtomicU64,
    sectors: AtomicU64,
    bank_conflicts: AtomicU64,
    stalls: [AtomicU64; Stall::ALL.len()],
}

impl LineProfile {
    pub fn new(code: &MachineCode) -> Self {
        Self(code.ops.iter().map(|_| OpCounts::default()).collect())
    }

    pub fn add(&self, issue: &Issue<'_>) {
        let counts = &self.0[issue.op as usize];
        let figures = [
            (&counts.warp_instructions, 1),
            (&counts.thread_instructions, issue.lanes.count_ones().into()),
            (&counts.sectors, issue.sectors),
            (&counts.bank_conflicts, issue.bank_conflicts),
        ];
        let stalls = issue.stalls.iter().map(|&(stall, cycles)| (&counts.stalls[stall.index()], cycles));
        for (count, more) in figures.into_iter().chain(stalls).filter(|(_, more)| *more > 0) {
            count.fetch_add(more, Relaxed);
        }
    }

    /// The lines that ran, in order.
    pub fn lines(&self, launch: &Launch) -> Vec<LineRecord> {
        let mut lines = BTreeMap::new();
        for (op, counts) in (0..).zip(&self.0).filter(|(_, counts)| counts.warp_instructions.load(Relaxed) > 0) {
            let (at, number) = (launch.locate(op), launch.code().ops[op as usize].line);
            let line = lines.entry((at.ptx.name(), number)).or_insert_with(|| LineRecord {
                line: number,
                text: at.ptx.excerpt(number),
                source: at.source.map(|(file, line)| (file.to_owned(), line)),
                ..LineRecord::default()
            });
            line.warp_instructions += counts.warp_instructions.load(Relaxed);
            line.thread_instructions += counts.thread_instructions.load(Relaxed);
            line.sectors += counts.sectors.load(Relaxed);
            line.bank_conflicts += counts.bank_conflicts.load(Relaxed);
            for (stall, cycles) in Stall::ALL.iter().zip(&counts.stalls).filter(|(_, cycles)| cycles.load(Relaxed) > 0)
            {
                *line.stall_cycles.entry(stall.key()).or_default() += cycles.load(Relaxed);
            }
        }
        lines.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn activity_coarsens_and_loses_nothing() {
        let mut activity = Activity::default();
        (0..1000).for_each(|step| activity.add(step * 1000, 3));
        assert_eq!(activity.interval_cycles, 16384);
        assert_eq!(activity.warp_instructions.iter().sum::<u64>(), 3000);
    }
}
