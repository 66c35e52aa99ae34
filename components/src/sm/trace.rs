//! What a warp has executed ahead of its timing, kept for the SM to replay.

use std::ops::Range;

use heddle_ptx::machine::MachineCode;
use heddle_ptx::machine::{Access, AccessKind, AsyncGroup, CacheHint, LaneMask, Observer, OpIndex, Space, Token};
use serde::{Deserialize, Serialize};

use super::coalescer::Touched;
use super::patterns::{Analyser, first_of_each_address};
use super::pipes::Pipe;

/// The most instructions that a warp runs ahead.
pub(super) const RUN_AHEAD: u32 = 256;
/// A warp stops running ahead once this many entries describe its accesses.
const MAX_ENTRIES: usize = 96;

/// Consecutive operations with the same lanes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Run {
    pub first: OpIndex,
    pub end: OpIndex,
    pub lanes: LaneMask,
}

/// One access, once coalesced.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Summary {
    pub op: OpIndex,
    /// Which of the trace's runs the operation is in.
    pub run: u16,
    /// The [`Entry::Line`]s that follow.
    pub lines: u16,
    /// Passes through the banks; for constants, distinct addresses.
    pub passes: u16,
    pub conflicts: u8,
    pub pipe: u8,
    pub kind: AccessKind,
    pub space: Space,
    pub hint: CacheHint,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Entry {
    Access(Summary),
    Line(Touched),
    Started { op: OpIndex, run: u16, group: AsyncGroup, token: Token },
}

/// A 32-bit register as an operation left it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Written {
    pub op: OpIndex,
    pub run: u16,
    pub lanes: [u32; 32],
}

const _: () = assert!(size_of::<Entry>() <= 16);

#[derive(Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub(super) struct Trace {
    pub runs: Vec<Run>,
    pub entries: Vec<Entry>,
    /// Only if a trace file is to show them.
    pub values: Vec<Written>,
}

/// Fills a [`Trace`].
pub(super) struct Recorder<'a> {
    pub trace: &'a mut Trace,
    pub code: &'a MachineCode,
    pub analyser: Analyser,
    pub keeps_values: bool,
}

impl Observer for Recorder<'_> {
    #[inline]
    fn executed(&mut self, ops: Range<OpIndex>, lanes: LaneMask) {
        if !ops.is_empty() {
            self.trace.runs.push(Run { first: ops.start, end: ops.end, lanes });
        }
    }

    fn accessed(&mut self, access: &Access<'_>) -> bool {
        let &Access { op, kind, space, hint, .. } = access;
        let run = self.trace.runs.len() as u16;
        let is_update = matches!(kind, AccessKind::Atomic | AccessKind::Reduce);
        let merged;
        let access = if is_update && self.code.ops[op as usize].merges_lanes {
            merged = Access { lanes: first_of_each_address(access), ..*access };
            &merged
        } else {
            access
        };
        let summary =
            Summary { op, run, lines: 0, passes: 0, conflicts: 0, pipe: pipe_of(space) as u8, kind, space, hint };
        if space == Space::Texture {
            self.record_texels(access, summary);
        } else {
            let entries = &mut self.trace.entries;
            let at = entries.len();
            entries.push(Entry::Access(summary));
            let passes = self.analyser.analyse(access, |line| entries.push(Entry::Line(line)));
            let (lines, passes, conflicts) =
                ((entries.len() - at - 1) as u16, passes.total as u16, passes.conflicts as u8);
            entries[at] = Entry::Access(Summary { lines, passes, conflicts, ..summary });
        }
        self.trace.entries.len() < MAX_ENTRIES
    }

    fn wants_values(&self) -> bool {
        self.keeps_values
    }

    fn wrote(&mut self, op: OpIndex, registers: &[[u32; 32]]) {
        let run = self.trace.runs.len() as u16;
        self.trace.values.extend(registers.iter().map(|&lanes| Written { op, run, lanes }));
    }

    fn started(&mut self, op: OpIndex, group: AsyncGroup, token: Token) {
        self.trace.entries.push(Entry::Started { op, run: self.trace.runs.len() as u16, group, token });
    }
}

#[inline]
fn pipe_of(space: Space) -> Pipe {
    match space {
        Space::Shared | Space::RemoteShared => Pipe::Shared,
        Space::Constant => Pipe::Constant,
        Space::Texture => Pipe::Texture,
        _ => Pipe::Global,
    }
}

impl Recorder<'_> {
    /// The texels of one fetch make one access, in which each line is read once.
    #[inline(never)]
    fn record_texels(&mut self, access: &Access<'_>, summary: Summary) {
        let entries = &mut self.trace.entries;
        let latest = entries.iter().rposition(|entry| !matches!(entry, Entry::Line(_)));
        let same_fetch = |&at: &usize| matches!(entries[at], Entry::Access(open) if (open.op, open.run) == (summary.op, summary.run));
        let at = latest.filter(same_fetch).unwrap_or_else(|| {
            entries.push(Entry::Access(summary));
            entries.len() - 1
        });
        self.analyser.analyse(access, |line| {
            let known = entries[at..].iter_mut().find_map(|entry| match entry {
                Entry::Line(known) if known.address == line.address => Some(known),
                _ => None,
            });
            match known {
                Some(known) => known.sectors |= line.sectors,
                None => entries.push(Entry::Line(line)),
            }
        });
        let lines = (entries.len() - at - 1) as u16;
        entries[at] = Entry::Access(Summary { lines, passes: lines, ..summary });
    }
}
