//! A block's named barriers.

use serde::{Deserialize, Serialize};

use super::block::{Block, WarpMask};
use super::code::{Action, Operands};
use super::context::Context;
use super::storage::RegisterFile;
use super::warp::{Path, PathState};
use super::{FaultKind, Trap, ones};
use crate::ir::BarrierOp;
use crate::isa::{Registers, Row};
use crate::machine::{LaneMask, Stop, WARP_SIZE, Wait};

const BARRIERS: usize = 16;

/// The threads that took part in a reduction, and those whose predicate held.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    threads: u16,
    holding: u16,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Barrier {
    /// The warps that it waits for; 0 means all.
    pub expected: u16,
    pub arrivals: u16,
    pub arrived: WarpMask,
    pub waiting: WarpMask,
    tally: Tally,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Barriers {
    /// As many as the block has used.
    pub named: Vec<Barrier>,
    /// For each warp, the outcome of its last reduction.
    outcomes: Vec<Tally>,
}

/// What a barrier operation asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NamedBarrier {
    op: BarrierOp,
    number: usize,
    warps: u16,
}

impl NamedBarrier {
    #[inline(always)]
    pub fn read(op: BarrierOp, operands: &Operands, registers: &Registers, lanes: LaneMask) -> Result<Self, Trap> {
        let lane = lanes.trailing_zeros() as usize % WARP_SIZE;
        let (number, threads) =
            (registers.row(operands.srcs[0]).0[lane] as usize, registers.row(operands.srcs[1]).0[lane]);
        if number < BARRIERS && threads.is_multiple_of(WARP_SIZE as u32) && threads <= u16::MAX.into() {
            return Ok(Self { op, number, warps: threads as u16 / WARP_SIZE as u16 });
        }
        let cause =
            format!("barrier {number} cannot wait for {threads} threads: there are {BARRIERS}, for whole warps");
        Err(Trap::new(FaultKind::IllegalInstruction, lane, cause))
    }
}

impl Block {
    /// Completes a barrier if enough warps have arrived, or all that have not exited.
    #[inline]
    fn release(&mut self, number: usize) {
        let barrier = &mut self.barriers.named[number];
        if self.live & !barrier.arrived != 0 && (barrier.expected == 0 || barrier.arrivals < barrier.expected) {
            return;
        }
        let Barrier { waiting, tally, .. } = std::mem::take(barrier);
        self.woken |= waiting;
        if tally.threads != 0 {
            self.barriers.outcomes.resize(WarpMask::BITS as usize, Tally::default());
            ones(waiting.into()).for_each(|warp| self.barriers.outcomes[warp] = tally);
        }
    }

    /// Completes the barriers that waited only for a warp that has exited.
    pub fn release_barriers(&mut self) {
        (0..self.barriers.named.len()).for_each(|number| self.release(number));
    }
}

impl Context<'_> {
    /// Lets the warp arrive. All its paths are at barrier operations.
    pub fn arrive_at_barrier(&mut self, file: &mut RegisterFile) -> Result<Option<Stop>, Trap> {
        let (mut chosen, mut tally) = (None, Tally::default());
        for index in 0..self.warp.paths.len() {
            let path = self.warp.paths[index];
            let Action::Barrier(op, operands) = &self.ops[path.pc as usize].action else { continue };
            let registers = self.registers(file, path.frame);
            self.pc = path.pc;
            let named = NamedBarrier::read(*op, operands, &registers, path.lanes)?;
            if *chosen.get_or_insert(named) != named {
                let cause = "the lanes of one warp wait at different barriers";
                return Err(Trap::new(FaultKind::IllegalInstruction, path.lanes.trailing_zeros() as usize, cause));
            }
            self.record(path.pc..path.pc + 1, path.lanes);
            self.warp.paths[index] = match operands.srcs.get(2) {
                Some(&predicate) => {
                    tally.threads += path.lanes.count_ones() as u16;
                    tally.holding += (registers.predicate(predicate) & path.lanes).count_ones() as u16;
                    Path { state: PathState::Reducing, ..path }
                }
                None => Path { pc: path.pc + 1, state: PathState::Ready, ..path },
            };
        }
        Ok(chosen.is_some_and(|named| !self.arrive(named, tally)).then_some(Stop::Waiting(Wait::Barrier)))
    }

    /// Counts the warp's arrival, and tells whether it can go on.
    #[inline(always)]
    pub fn arrive(&mut self, NamedBarrier { op, number, warps }: NamedBarrier, tally: Tally) -> bool {
        let me = 1 << self.warp.index;
        let named = &mut self.block.barriers.named;
        if named.len() <= number {
            named.resize(number + 1, Barrier::default());
        }
        let barrier = &mut named[number];
        barrier.expected = warps;
        barrier.arrivals = barrier.arrivals.saturating_add(1);
        barrier.arrived |= me;
        barrier.waiting |= if op == BarrierOp::Arrive { 0 } else { me };
        barrier.tally.threads += tally.threads;
        barrier.tally.holding += tally.holding;
        self.block.release(number);
        let goes_on = op == BarrierOp::Arrive || self.block.woken & me != 0;
        self.block.woken &= !me;
        goes_on
    }

    /// Gives all paths the outcome of the reduction that they waited for.
    pub fn finish_reduction(&mut self, file: &mut RegisterFile) {
        let Tally { threads, holding } = self.block.barriers.outcomes[usize::from(self.warp.index)];
        for path in std::mem::take(&mut self.warp.paths) {
            if let Action::Barrier(op, operands) = &self.ops[path.pc as usize].action {
                let (mut registers, to) = (self.registers(file, path.frame), operands.dsts[0]);
                let holds = if *op == BarrierOp::All { holding == threads } else { holding != 0 };
                match op {
                    BarrierOp::Count => registers.set_row(to, &Row::splat(holding.into()), path.lanes),
                    _ => registers.set_predicate(to, u32::from(holds).wrapping_neg(), path.lanes),
                }
            }
            self.warp.add(Path { pc: path.pc + 1, state: PathState::Ready, ..path });
        }
    }
}
