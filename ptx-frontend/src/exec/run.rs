//! The interpreter: runs a warp's paths, one after another, until the warp must stop.

use std::ops::Range;

use super::barrier::{NamedBarrier, Tally};
use super::code::{Action, Op, Pc};
use super::collective::try_exchange;
use super::context::{Context, Pause};
use super::storage::RegisterFile;
use super::view::WarpView;
use super::warp::{Path, PathState, Pending};
use super::{Trap, rows, transfer};
use crate::ir::{BarrierOp, Special};
use crate::isa::{Registers, Row, Slot};
use crate::machine::{LaneMask, Stop, Wait};

/// Why a path stopped.
enum Event {
    /// It left the addresses that it has to itself, used up the budget, or paused.
    Limit,
    /// Its next operation is ordered.
    Ordered,
    /// These lanes wait at its next operation, in this state.
    Wait(LaneMask, PathState),
    /// These lanes take the branch, call, return or exit that it has just passed.
    Leave(LaneMask),
}

impl Context<'_> {
    #[inline(always)]
    pub fn run(&mut self, file: &mut RegisterFile) -> Result<Stop, Trap> {
        self.warp.sightings.has_run = true;
        if let Some(pending) = self.warp.pending.take() {
            self.deliver(file, pending);
        }
        let traces = !cfg!(without_observers) && self.observer.as_ref().is_some_and(|observer| observer.wants_values());
        loop {
            if self.warp.paths.iter().any(|path| !path.is_runnable())
                && let Some(stop) = self.meet(file)?
            {
                return Ok(stop);
            }
            if self.warp.live == 0 {
                return Ok(Stop::Exited);
            }
            if self.budget == 0 {
                return Ok(Stop::Yielded);
            }
            let Some((mut path, alone)) = self.warp.take_next() else { continue };
            self.frame = path.frame;
            let registers = &mut self.registers(file, path.frame);
            let event = if traces {
                self.interpret_and_trace(registers, &mut path, alone)?
            } else {
                self.interpret(registers, &mut path, alone, false)?
            };
            path.state = PathState::Ready;
            match event {
                Event::Limit => {
                    if let Some(pause) = self.pause {
                        return Ok(self.stop_for(pause, path));
                    }
                    if self.budget == 0 && self.warp.has_spun(false) {
                        path.state = PathState::Parked;
                    }
                    self.warp.add(path);
                }
                Event::Ordered => {
                    if self.warp.has_spun(true) {
                        path.state = PathState::Parked;
                    }
                    self.warp.add(path);
                    return Ok(Stop::Yielded);
                }
                Event::Wait(lanes, state) => {
                    self.warp.add(Path { lanes, state, ..path });
                    self.warp.add(Path { pc: path.pc + 1, lanes: path.lanes & !lanes, ..path });
                }
                Event::Leave(lanes) => {
                    self.warp.add(Path { lanes: path.lanes & !lanes, ..path });
                    self.leave(file, Path { lanes, ..path })?;
                }
            }
        }
    }

    /// A copy of the loop, so that the usual one has no test for tracing.
    #[cold]
    #[inline(never)]
    fn interpret_and_trace(
        &mut self,
        registers: &mut Registers,
        path: &mut Path,
        alone: Range<Pc>,
    ) -> Result<Event, Trap> {
        self.interpret(registers, path, alone, true)
    }

    /// Runs one path while it stays within `alone`. Tracing its values changes nothing else.
    #[inline(always)]
    fn interpret(
        &mut self,
        registers: &mut Registers,
        path: &mut Path,
        alone: Range<Pc>,
        traces: bool,
    ) -> Result<Event, Trap> {
        let (ops, lanes) = (self.ops, path.lanes);
        let (mut start, mut pc) = (path.pc, path.pc);
        self.limit = alone.end;
        let event = loop {
            let op = &ops[pc as usize];
            let mask = if op.guard == Slot::TRUE { lanes } else { lanes & registers.predicate(op.guard) };
            if mask == 0 {
            } else if let Action::Compute(operation) = &op.action {
                operation.execute(registers, mask);
            } else if let (Action::Transfer(transfer), false) = (&op.action, op.ordered) {
                self.pc = pc;
                transfer.execute(self, registers, mask)?;
            } else if let (&Action::Branch(target), true) = (&op.action, mask == lanes) {
                self.record(start..pc + 1, lanes);
                self.warp.looped |= target <= pc;
                (start, pc) = (target, target);
                if self.budget == 0 || pc < alone.start || pc >= self.limit {
                    break Event::Limit;
                }
                continue;
            } else {
                self.pc = pc;
                if op.ordered {
                    if self.has_run || op.machine != ops[start as usize].machine {
                        break Event::Ordered;
                    }
                    if !matches!(op.action, Action::Extension(..) | Action::Special(..)) {
                        self.warp.failed_waits = 0;
                    }
                }
                match &op.action {
                    Action::Transfer(transfer) => transfer.execute(self, registers, mask)?,
                    Action::Detour(detour) => {
                        if let unusual @ 1.. = detour.lanes(registers) & mask {
                            self.record(std::mem::replace(&mut start, pc)..pc, lanes);
                            self.record_machine(detour.ops.clone(), unusual);
                        }
                    }
                    Action::Special(special, to) => self.read_special(*special, *to, registers, mask),
                    Action::Atomic(atomic) => atomic.execute(self, registers, mask)?,
                    Action::Collective(collective, operands) => {
                        if !try_exchange(self.device.simd, *collective, operands, registers, mask, self.warp.live) {
                            break Event::Wait(mask, PathState::Meeting);
                        }
                    }
                    Action::Barrier(op @ (BarrierOp::Sync | BarrierOp::Arrive), operands) if mask == self.warp.live => {
                        if self.observer.is_some() && (self.has_run || pc != start) {
                            break Event::Ordered;
                        }
                        let named = NamedBarrier::read(*op, operands, registers, mask)?;
                        if !self.arrive(named, Tally::default()) {
                            self.pause(Pause::Barrier);
                        }
                    }
                    Action::Barrier(..) => break Event::Wait(mask, PathState::Meeting),
                    Action::Extension(effects, extension, operands, first_op) => {
                        let has_waited = path.state == PathState::Converging && pc == path.pc;
                        if effects.convergent && lanes != self.warp.live && !has_waited {
                            break Event::Wait(lanes, PathState::Converging);
                        }
                        if !((effects.reads || effects.writes) && self.follows_queued_update()) {
                            let registers = Registers {
                                rows: registers.rows,
                                predicates: registers.predicates,
                                pool: registers.pool,
                            };
                            extension.execute(&mut WarpView {
                                context: self,
                                registers,
                                operands,
                                lanes: mask,
                                first_op: *first_op,
                            })?;
                        }
                    }
                    _ => {
                        pc += 1;
                        break Event::Leave(mask);
                    }
                }
            }
            if traces && mask != 0 && self.pause.is_none() {
                self.trace(pc, registers);
            }
            pc += 1;
            if pc >= self.limit {
                pc -= Pc::from(matches!(self.pause, Some(Pause::Retry | Pause::Blocked)));
                break Event::Limit;
            }
        };
        self.record(start..pc, lanes);
        path.pc = pc;
        Ok(event)
    }

    /// Tells the observer what an operation wrote.
    #[cold]
    fn trace(&mut self, pc: Pc, registers: &Registers) {
        let mut words = Vec::new();
        for &(slot, rows) in &self.launch.executable.notes[pc as usize].results {
            words.extend((rows == 0).then(|| std::array::from_fn(|lane| registers.predicate(slot) >> lane & 1)));
            words.extend((0..rows.into()).map(|word| registers.row(slot.word(word)).0));
        }
        let last = (self.ops[pc as usize].machine..self.ops[pc as usize + 1].machine).last();
        if let (Some(observer), Some(op), [_, ..]) = (&mut self.observer, last, &words[..]) {
            observer.wrote(op, &words);
        }
    }

    /// Sends lanes where the current operation takes them.
    fn leave(&mut self, file: &mut RegisterFile, path: Path) -> Result<(), Trap> {
        let Op { action, .. } = &self.ops[self.pc as usize];
        match action {
            Action::Branch(target) => {
                self.warp.looped |= *target <= self.pc;
                self.warp.add(Path { pc: *target, ..path });
            }
            Action::Switch(index, targets) => self.switch(file, path, *index, targets)?,
            Action::Call(call) => self.call(file, path, call)?,
            Action::Return(results) => self.return_from_call(file, path, results),
            _ => {
                self.warp.live &= !path.lanes;
                self.warp.frames.iter_mut().for_each(|frame| frame.lanes &= !path.lanes);
                if self.warp.cluster_arrivals != 0 {
                    self.arrive_at_cluster(0);
                }
            }
        }
        Ok(())
    }

    /// Completes the collectives and barriers that all their lanes have reached.
    fn meet(&mut self, file: &mut RegisterFile) -> Result<Option<Stop>, Trap> {
        let ops = self.ops;
        let at_barrier = |path: &Path| {
            path.state == PathState::Meeting && matches!(ops[path.pc as usize].action, Action::Barrier(..))
        };
        if self.warp.paths.iter().all(at_barrier) {
            if self.has_run && self.observer.is_some() {
                return Ok(Some(Stop::Yielded));
            }
            if let Some(stop) = self.arrive_at_barrier(file)? {
                return Ok(Some(stop));
            }
        }
        if self.warp.paths[0].state == PathState::Reducing {
            self.finish_reduction(file);
        }
        while self.meet_lanes(file, false) {}
        if self.warp.paths.iter().all(|path| path.state == PathState::Meeting) {
            self.meet_lanes(file, true);
        }
        Ok(None)
    }

    #[inline(always)]
    fn stop_for(&mut self, pause: Pause, mut path: Path) -> Stop {
        let stop = match pause {
            Pause::Retry | Pause::Commit => Stop::Waiting(Wait::Commit),
            Pause::Reply(lanes) => {
                self.warp.pending = Some(Pending { pc: self.pc, frame: path.frame, lanes });
                Stop::Waiting(Wait::Commit)
            }
            Pause::Barrier => Stop::Waiting(Wait::Barrier),
            Pause::Sleep(nanoseconds) => {
                self.warp.note_sleep();
                Stop::Sleeping(nanoseconds)
            }
            // Other lanes may be the ones that it waits for.
            Pause::Blocked if self.warp.paths.iter().any(Path::is_runnable) => {
                path.state = PathState::Parked;
                Stop::Yielded
            }
            Pause::Blocked => {
                self.block.remote_waiters |= 1 << self.warp.index;
                Stop::Waiting(Wait::Remote)
            }
        };
        self.warp.add(path);
        stop
    }

    /// Writes the results that the last commit brought.
    fn deliver(&mut self, file: &mut RegisterFile, Pending { pc, frame, lanes }: Pending) {
        let mut registers = self.registers(file, frame);
        let words = self.warp.replies();
        match &self.ops[pc as usize].action {
            Action::Transfer(load) => load.deliver(&mut registers, words, lanes),
            Action::Atomic(atomic) => {
                transfer::unpack(atomic.memory.ty, &atomic.operands.dsts, 0, &mut registers, words, lanes)
            }
            Action::Extension(_, _, operands, _) => {
                operands.dsts.iter().zip(words).for_each(|(&to, word)| registers.set_row(to, word, lanes));
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn read_special(&self, special: Special, to: Slot, registers: &mut Registers, mask: LaneMask) {
        let (block, info) = (&*self.block, self.launch.info());
        let by_lane = |value: &dyn Fn(u32) -> u32| Row(std::array::from_fn(|lane| value(lane as u32)));
        let value = match special {
            Special::Thread(axis) => self.launch.thread_ids[usize::from(self.warp.index)][usize::from(axis)],
            Special::Block(axis) => Row::splat(block.coordinates[usize::from(axis)]),
            Special::Cluster(axis) => {
                Row::splat(block.coordinates[usize::from(axis)] / info.cluster_size()[usize::from(axis)])
            }
            Special::BlockInCluster(axis) => {
                Row::splat(block.coordinates[usize::from(axis)] % info.cluster_size()[usize::from(axis)])
            }
            Special::ClusterRank => Row::splat(block.rank),
            Special::Lane => rows::LANE_NUMBERS,
            Special::LaneMask(compare) => {
                // A comparison is the set of outcomes for which it holds: less, equal, greater.
                let [less, equal, greater] =
                    [1, 2, 4].map(|outcome| u32::from(compare as u32 & outcome != 0).wrapping_neg());
                by_lane(&|lane| less & !(u32::MAX << lane) | equal & 1 << lane | greater & (u32::MAX - 1) << lane)
            }
            Special::WarpSlot => Row::splat(self.slot as u32),
            Special::Sm => Row::splat(self.sm as u32),
            Special::ActiveMask => Row::splat(mask),
            Special::FrameBase => Row::splat(self.warp.frames[self.frame as usize].stack_base),
            Special::Clock | Special::GlobalTimer => {
                let time = if special == Special::Clock { self.clock.cycles } else { self.clock.nanoseconds };
                registers.set_row(to.word(1), &Row::splat((time >> 32) as u32), mask);
                Row::splat(time as u32)
            }
        };
        registers.set_row(to, &value, mask);
    }
}
