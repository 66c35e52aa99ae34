//! Calls, returns and indexed branches.

use smallvec::SmallVec;

use super::code::{Action, Call, Pc};
use super::context::Context;
use super::launch::CALL_BYTES;
use super::storage::RegisterFile;
use super::warp::{Frame, Path};
use super::{FaultKind, MAX_CALL_DEPTH, Trap, window};
use crate::isa::{Row, Slot, lanes};
use crate::machine::LaneMask;
use crate::syntax::Type;

/// Splits lanes into the groups that have the same key.
pub fn groups<K: PartialEq>(mut left: LaneMask, key: impl Fn(usize) -> K) -> impl Iterator<Item = (K, LaneMask)> {
    std::iter::from_fn(move || {
        let first = key(lanes(left).next()?);
        let group = lanes(left).filter(|&lane| key(lane) == first).fold(0, |group, lane| group | 1 << lane);
        left &= !group;
        Some((first, group))
    })
}

impl Context<'_> {
    pub fn switch(&mut self, file: &mut RegisterFile, path: Path, index: Slot, targets: &[Pc]) -> Result<(), Trap> {
        let indices = *self.registers(file, path.frame).row(index);
        for (index, lanes) in groups(path.lanes, |lane| indices.0[lane]) {
            let pc = *targets.get(index as usize).ok_or_else(|| {
                let cause = format!("a branch picks target {index} of {}", targets.len());
                Trap::new(FaultKind::InvalidTarget, lanes.trailing_zeros() as usize, cause)
            })?;
            self.warp.looped |= pc <= self.pc;
            self.warp.add(Path { pc, lanes, ..path });
        }
        Ok(())
    }

    pub fn call(&mut self, file: &mut RegisterFile, path: Path, call: &Call) -> Result<(), Trap> {
        let srcs = &call.operands.srcs;
        if let Some(routine) = call.routine {
            return self.enter(file, path, routine, srcs);
        }
        let registers = self.registers(file, path.frame);
        let pointers: [u64; 32] = std::array::from_fn(|lane| registers.lane(srcs[0], Type::U64, lane));
        for (pointer, lanes) in groups(path.lanes, |lane| pointers[lane]) {
            let routine = window::function_at(pointer).and_then(|id| self.launch.executable.routine_indices.get(&id));
            let routine = *routine.filter(|&&routine| routine != 0).ok_or_else(|| {
                let cause = format!("a call through {pointer:#x}, which points to no function of that signature");
                Trap::new(FaultKind::InvalidTarget, lanes.trailing_zeros() as usize, cause)
            })?;
            self.enter(file, Path { lanes, ..path }, routine, &srcs[1..])?;
        }
        Ok(())
    }

    fn enter(&mut self, file: &mut RegisterFile, path: Path, routine: u32, arguments: &[Slot]) -> Result<(), Trap> {
        let executable = &self.launch.executable;
        let (routine, caller) = (&executable.routines[routine as usize], &self.warp.frames[path.frame as usize]);
        let own_top = |tops: &Row| lanes(path.lanes).map(|lane| tops.0[lane]).max();
        let top = caller.lane_tops.as_deref().and_then(own_top).unwrap_or(caller.stack_top);
        let stack_base = if routine.frame_bytes == 0 { top } else { top.next_multiple_of(executable.frame_alignment) };
        let frame = Frame {
            lanes: path.lanes,
            caller: path.frame,
            call: self.pc,
            depth: caller.depth + 1,
            rows: (caller.callee_rows, caller.callee_rows + routine.rows),
            callee_rows: caller.callee_rows + routine.kept_rows,
            predicates: (caller.predicates.1, caller.predicates.1 + routine.predicates),
            stack_base,
            stack_top: stack_base.saturating_add(routine.frame_bytes),
            lane_tops: None,
        };
        self.check_stack(path.lanes.trailing_zeros() as usize, frame.stack_top.into(), frame.depth)?;
        file.reach(&frame);
        self.copy_words(file, (caller, arguments), (&frame, &routine.parameters), path.lanes);

        let frames = &mut self.warp.frames;
        let index = frames.iter().rposition(|frame| frame.lanes == 0).unwrap_or(frames.len());
        if index == frames.len() {
            frames.push(frame)
        } else {
            frames[index] = frame
        }
        self.warp.add(Path { pc: routine.entry, frame: index as u32, ..path });
        Ok(())
    }

    pub fn check_stack(&self, lane: usize, top: u64, depth: u32) -> Result<(), Trap> {
        let cause = if depth > MAX_CALL_DEPTH {
            format!("the stack overflows: calls may be nested at most {MAX_CALL_DEPTH} deep")
        } else if top.saturating_add((depth * CALL_BYTES).into()) > self.launch.stack_limit.into() {
            let limit = self.launch.info().stack_bytes;
            format!("the stack overflows at a depth of {depth} calls (cudaLimitStackSize is {limit})")
        } else {
            return Ok(());
        };
        Err(Trap::new(FaultKind::StackOverflow, lane, cause))
    }

    pub fn return_from_call(&mut self, file: &mut RegisterFile, path: Path, results: &[Slot]) {
        let frame = &self.warp.frames[path.frame as usize];
        let (caller, call) = (frame.caller, frame.call);
        if let Action::Call(call) = &self.ops[call as usize].action {
            self.copy_words(
                file,
                (frame, results),
                (&self.warp.frames[caller as usize], &call.operands.dsts),
                path.lanes,
            );
        }
        self.warp.frames[path.frame as usize].lanes &= !path.lanes;
        while self.warp.frames.last().is_some_and(|frame| frame.lanes == 0) {
            self.warp.frames.pop();
        }
        self.warp.add(Path { pc: call + 1, frame: caller, ..path });
    }

    fn copy_words(&self, file: &mut RegisterFile, from: (&Frame, &[Slot]), to: (&Frame, &[Slot]), lanes: LaneMask) {
        let pool = self.launch.pool.rows();
        // The two frames share rows, so all are read before any is written.
        let mut words = SmallVec::<[Row; 16]>::new();
        let sources = file.registers(from.0, pool);
        words.extend(from.1.iter().take(to.1.len()).map(|&source| *sources.row(source)));
        let mut destinations = file.registers(to.0, pool);
        words.iter().zip(to.1).for_each(|(word, &destination)| destinations.set_row(destination, word, lanes));
    }
}
