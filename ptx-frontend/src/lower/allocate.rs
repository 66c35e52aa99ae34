//! Gives virtual registers their rows and predicates. The fewer rows a warp touches, the faster it runs.

use crate::ir::liveness::Liveness;
use crate::ir::{BlockId, Function, Opcode, Operand, Reg};
use crate::isa::{Op, Slot};
use crate::{Error, Result};

/// Where a function's registers are.
pub(super) struct Allocation {
    /// By register. One that nothing reads is the sink.
    pub slots: Vec<Slot>,
    pub rows: u32,
    /// The first rows, which have all the values that outlive a call.
    pub kept_rows: u32,
    pub predicates: u32,
}

/// The first and the last point at which a register holds a value. An instruction reads at an even point and writes at
/// the next.
#[derive(Clone, Copy)]
struct Interval {
    start: u32,
    end: u32,
    is_read: bool,
    outlives_a_call: bool,
    /// The register that it is a copy of, whose place it had best take over.
    original: Option<Reg>,
}

fn intervals(function: &Function, order: &[BlockId]) -> Vec<Interval> {
    let liveness = Liveness::of(function);
    let mut intervals =
        vec![
            Interval { start: u32::MAX, end: 0, is_read: false, outlives_a_call: false, original: None };
            function.registers.len()
        ];
    let cover = |interval: &mut Interval, point: u32| {
        (interval.start, interval.end) = (interval.start.min(point), interval.end.max(point));
    };
    function.parameters.iter().for_each(|reg| cover(&mut intervals[reg.index()], 0));
    let (mut point, mut calls) = (0, Vec::new());
    for &block in order {
        liveness.live_in(block).iter().for_each(|reg| cover(&mut intervals[reg.index()], point));
        for inst in &function.blocks[block.index()].insts {
            // Only these are sure to read all their sources before they write.
            let may_overlap = matches!(inst.opcode, Opcode::Compute(_) | Opcode::Load(_));
            for reg in inst.uses() {
                cover(&mut intervals[reg.index()], point + u32::from(!may_overlap));
                intervals[reg.index()].is_read = true;
            }
            inst.dsts.iter().for_each(|reg| cover(&mut intervals[reg.index()], point + 1));
            if let (Opcode::Compute(form), [dst], [Operand::Reg(source)]) =
                (&inst.opcode, &inst.dsts[..], &inst.srcs[..])
                && form.op == Op::Mov
            {
                intervals[dst.index()].original.get_or_insert(*source);
            }
            calls.extend(matches!(inst.opcode, Opcode::Call(..)).then_some(point));
            point += 2;
        }
        liveness.live_out(block).iter().for_each(|reg| cover(&mut intervals[reg.index()], point - 1));
    }
    for interval in &mut intervals {
        let next_call = calls.get(calls.partition_point(|&call| call < interval.start));
        interval.outlives_a_call = next_call.is_some_and(|call| interval.end > call + 1);
    }
    intervals
}

/// Rows or predicates: the first point at which each is free.
#[derive(Default)]
struct Bank(Vec<u32>);

impl Bank {
    /// The bank's places are numbered from `base`.
    fn take(&mut self, base: usize, width: usize, interval: Interval, preferred: Option<usize>) -> Result<usize> {
        let preferred = preferred.and_then(|place| place.checked_sub(base));
        let is_free = |first: &usize| self.0.iter().skip(*first).take(width).all(|&free| free <= interval.start);
        let first = preferred.filter(is_free).or_else(|| (0..self.0.len()).find(is_free)).unwrap_or(self.0.len());
        if base + first + width > Slot::LIMIT {
            return Err(Error::limit(format!(
                "a function may keep at most {} words in registers at once",
                Slot::LIMIT
            )));
        }
        self.0.resize(self.0.len().max(first + width), 0);
        self.0[first..first + width].fill(interval.end + 1);
        Ok(base + first)
    }
}

/// A linear scan over the blocks in `order`.
pub(super) fn allocate(function: &Function, order: &[BlockId]) -> Result<Allocation> {
    let intervals = intervals(function, order);
    let mut by_start: Vec<_> = (0..intervals.len()).filter(|&reg| intervals[reg].is_read).collect();
    by_start.sort_by_key(|&reg| intervals[reg].start);
    let mut slots = vec![Slot::SINK; intervals.len()];
    let (mut kept, mut others, mut predicates) = (Bank::default(), Bank::default(), Bank::default());
    let is_kept = |reg: usize| intervals[reg].outlives_a_call && function.registers[reg].rows() > 0;
    by_start.sort_by_key(|&reg| !is_kept(reg));
    for reg in by_start {
        let (interval, first) = (intervals[reg], if is_kept(reg) { 0 } else { kept.0.len() });
        let preferred = interval.original.map(|original| slots[original.index()]).filter(|&slot| slot != Slot::SINK);
        let preferred = preferred.map(Slot::index);
        slots[reg] = match function.registers[reg].rows() {
            0 => Slot::predicate(predicates.take(0, 1, interval, preferred)?),
            width if is_kept(reg) => Slot::row(kept.take(first, width, interval, preferred)?),
            width => Slot::row(others.take(first, width, interval, preferred)?),
        };
    }
    let kept_rows = kept.0.len() as u32;
    Ok(Allocation { slots, rows: kept_rows + others.0.len() as u32, kept_rows, predicates: predicates.0.len() as u32 })
}
