//! Tells an extension, the by-line profile and the traces of each issue. None of this runs unless one is wanted.

use std::io::{self, Write};

use heddle_engine::{Context, Cycle};
use heddle_ptx::machine::{AccessKind, MachineOp};

use super::counters::Stall;
use super::trace::Entry;
use super::warp::Warp;
use super::{Sm, WarpId};
use crate::gpu::Issue;

impl Sm {
    #[cold]
    pub(super) fn watch_issue(&mut self, index: usize, stalls: [(Stall, u64); 3], context: &Context) {
        self.is_disturbed = true;
        let warp = &self.warps[index];
        let resident = &self.residents[usize::from(warp.resident)];
        let op = &resident.program.code.ops[warp.next as usize];
        if let Some(extension) = &mut self.extension {
            extension.issued(context.now(), WarpId(index as u8), op);
        }
        let Some(launch) = &resident.launch else { return };
        if let Some(profile) = &launch.profile {
            let mut issue =
                Issue { op: warp.next, lanes: warp.lanes(), stalls: &stalls, sectors: 0, bank_conflicts: 0 };
            for entry in warp.own_entries() {
                match entry {
                    Entry::Access(access) => issue.bank_conflicts += u64::from(access.conflicts),
                    Entry::Line(line) => issue.sectors += u64::from(line.sectors.count_ones()),
                    Entry::Started { .. } => {}
                }
            }
            profile.add(&issue);
        }
        if let Some(started_at) = launch.traced_from {
            // Buffers in memory take whatever is written.
            self.trace_issue(index, op, self.clock.cycle_at(context.time() - started_at)).ok();
        }
    }

    fn trace_issue(&self, index: usize, op: &MachineOp, cycle: Cycle) -> io::Result<()> {
        let warp = &self.warps[index];
        let block = warp.block_index;
        if !self.shared.observe.trace.takes(block, cycle) {
            return Ok(());
        }
        let who = format_args!("{},{cycle},{},{block},{index},{}", warp.job.0, self.index, op.line);
        if let Some(tracer) = &self.shared.instruction_trace {
            let row = &mut *tracer.buffer(self.index);
            write!(row, "{who},{},0x{:08x},", op.mnemonic, warp.lanes())?;
            write_values(row, warp)?;
            writeln!(row)?;
        }
        let Some(tracer) = &self.shared.memory_trace else { return Ok(()) };
        let mut operation = "";
        for entry in warp.own_entries() {
            match *entry {
                Entry::Access(access) => {
                    operation = match access.kind {
                        AccessKind::Store | AccessKind::AsyncStore(_) => "write",
                        AccessKind::Atomic => "atomic",
                        AccessKind::Reduce => "reduce",
                        _ => "read",
                    }
                }
                Entry::Line(line) => {
                    writeln!(tracer.buffer(self.index), "{who},{operation},{:#x},{}", { line.address }, line.sectors)?
                }
                Entry::Started { .. } => {}
            }
        }
        Ok(())
    }
}

/// Each 32-bit register that the operation wrote: its active lanes with spaces between, and `/` before the next.
fn write_values(row: &mut Vec<u8>, warp: &Warp) -> io::Result<()> {
    let own = warp.trace.values.iter().filter(|written| (written.op, written.run + 1) == (warp.next, warp.runs_begun));
    for (number, written) in own.enumerate() {
        for (position, lane) in super::ones(warp.lanes().into()).enumerate() {
            let separator = if position > 0 {
                " "
            } else if number > 0 {
                "/"
            } else {
                ""
            };
            write!(row, "{separator}0x{:x}", written.lanes[lane])?;
        }
    }
    Ok(())
}
