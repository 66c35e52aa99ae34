//! A kernel's operations with their timing worked out for one kind of SM.
//!
//! As on the hardware, a dependence on a result of fixed latency becomes a stall count, and one on any other result a
//! wait on the scoreboard.

use std::sync::Arc;

use heddle_ptx::machine::{Flow, MachineCode, MachineOp, MachineReg, Unit};
use serde::{Deserialize, Serialize};

use super::parameters::Pipes;
use super::pipes::{Cost, MAX_PIPES, Pipe};
use super::scoreboard::{self, SLOTS, SlotSet};

/// The slot of an operation that has no result to track. It is written, and never awaited.
pub(super) const UNTRACKED: u8 = SLOTS as u8;

/// How many operations past a branch's target can still depend on one before the branch.
const BRANCH_REACH: usize = 16;

/// What issuing an operation involves, beyond taking its pipe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Action {
    #[default]
    Nothing,
    /// Its result is tracked, and takes `latency`.
    Result,
    Memory,
    Shuffle,
    /// A barrier, a fence or an asynchronous operation: its unit tells.
    Synchronize,
}

/// All that the SM reads to issue an operation.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[repr(align(4))]
pub(super) struct TimedOp {
    pub waits: SlotSet,
    pub latency: u16,
    /// The cycles for which the pipe accepts no other operation.
    pub interval: u16,
    /// The cycles until the warp can issue again.
    pub stall: u16,
    pub pipe: u8,
    pub slot: u8,
    pub action: Action,
}

/// A kernel, ready to issue.
#[derive(Clone, Default)]
pub(crate) struct Program {
    pub(super) ops: Arc<[TimedOp]>,
    pub(super) code: Arc<MachineCode>,
}

impl Program {
    /// Fails with the name of a unit that the code needs and the SM lacks, and the line that needs it.
    pub fn new(code: Arc<MachineCode>, pipes: &Pipes) -> Result<Self, (String, u32)> {
        let costs = costs(&code.ops, pipes)?;
        let entries = scoreboard::plan(&code.ops, is_tracked);
        let mut stalls = stalls(&code.ops, &costs, pipes);
        overlap_barriers(&code.ops, &mut stalls, pipes);
        let narrow = |cycles: u32| cycles.try_into().unwrap_or(u16::MAX);
        let timed = |index: usize| TimedOp {
            waits: entries[index].waits,
            latency: narrow(costs[index].latency),
            interval: narrow(costs[index].interval),
            stall: narrow(stalls[index]),
            pipe: costs[index].pipe,
            slot: entries[index].slot.unwrap_or(UNTRACKED),
            action: match code.ops[index].unit {
                Unit::Memory => Action::Memory,
                Unit::Shuffle => Action::Shuffle,
                Unit::Barrier | Unit::Fence | Unit::AsyncTensor { .. } | Unit::Commit(_) | Unit::Await(..) => {
                    Action::Synchronize
                }
                _ if entries[index].slot.is_some() => Action::Result,
                _ => Action::Nothing,
            },
        };
        Ok(Self { ops: (0..code.ops.len()).map(timed).collect(), code })
    }
}

fn is_tracked(op: &MachineOp) -> bool {
    use Unit::*;
    matches!(op.unit, Memory | Shuffle | Reduce | Special | Convert | SpecialRegister | Barrier | Plugin(_))
}

/// Each operation's cost. A move goes to the ALU or the multiplier, whichever has had fewer operations lately. Some
/// half-precision arithmetic goes to the tensor core.
fn costs(ops: &[MachineOp], pipes: &Pipes) -> Result<Vec<Cost>, (String, u32)> {
    const REMEMBERED_OPS: i32 = 8;
    const FP16_PER_TENSOR: u32 = 4;
    let (mut alu_lead, mut fp16_ops) = (0, 0);
    let cost = |(index, op): (usize, &MachineOp)| {
        let unit = if op.unit == Unit::Move && alu_lead > 0 && pipes.imad.lanes > 0 { Unit::Imad } else { op.unit };
        let mut cost = pipes.cost(unit).map_err(|lacking| (lacking, op.line))?;
        if op.reads_constants {
            cost.pipe = Pipe::Constant as u8;
        }
        cost.interval = cost.interval.max(match op.flow {
            Flow::Indirect => pipes.indirect_interval,
            Flow::Branch(target) if target as usize > index => 0,
            _ if op.unit == Unit::Branch => pipes.taken_branch,
            _ => 0,
        });
        if op.unit == Unit::Fp16 && pipes.tensor.f16 > 0 {
            fp16_ops += 1;
            cost.pipe = if fp16_ops % FP16_PER_TENSOR == 0 { Pipe::Tensor as u8 } else { cost.pipe };
        }
        alu_lead += match Pipe::at(cost.pipe) {
            Pipe::Alu => 1,
            Pipe::Imad => -1,
            _ => 0,
        };
        alu_lead = alu_lead.clamp(-REMEMBERED_OPS, REMEMBERED_OPS);
        Ok(cost)
    };
    ops.iter().enumerate().map(cost).collect()
}

/// When each register's fixed-latency result is ready, for a warp that runs alone.
struct Results<'a> {
    ready: Vec<(u64, Pipe)>,
    issued: Vec<u64>,
    pipes: &'a Pipes,
}

impl Results<'_> {
    fn operands_ready(&self, op: &MachineOp, cost: Cost) -> u64 {
        let ready = |&(cycle, from): &(u64, Pipe)| {
            let delay = match (from, Pipe::at(cost.pipe)) {
                (Pipe::None, _) | (Pipe::Fp32, Pipe::Imad) | (Pipe::Imad, Pipe::Fp32) => 0,
                (Pipe::Fp16, Pipe::Tensor) | (Pipe::Tensor, Pipe::Fp16) if op.unit == Unit::Fp16 => 0,
                (from, to) if from == to => 0,
                _ => self.pipes.forwarding,
            };
            cycle + u64::from(delay)
        };
        let result = |register: &MachineReg| self.ready[register.0 as usize];
        let to_guard = u64::from(self.pipes.alu.latency + self.pipes.forwarding + self.pipes.predicate_to_branch);
        let guard = op.reads.last().filter(|guard| op.is_guarded && result(guard).1 != Pipe::None);
        let guard = guard.map(|guard| self.issued[guard.0 as usize] + to_guard);
        op.reads.iter().map(|register| ready(&result(register))).chain(guard).max().unwrap_or(0)
    }
}

/// The cycles from each operation's issue until the next one's operands are ready.
fn stalls(ops: &[MachineOp], costs: &[Cost], pipes: &Pipes) -> Vec<u32> {
    let registers = scoreboard::register_count(ops);
    let mut results = Results { ready: vec![(0, Pipe::None); registers], issued: vec![0; registers], pipes };
    let mut pipe_free = [0; MAX_PIPES];
    let mut now = 0;
    let stall = |(index, (op, &cost)): (usize, (&MachineOp, &Cost))| {
        now = pipe_free[usize::from(cost.pipe)].max(now);
        pipe_free[usize::from(cost.pipe)] = now + u64::from(cost.interval);
        let fixed = !is_tracked(op) && !matches!(op.unit, Unit::AsyncTensor { .. });
        let result = if fixed { (now + u64::from(cost.latency), Pipe::at(cost.pipe)) } else { (0, Pipe::None) };
        for register in &op.writes {
            (results.ready[register.0 as usize], results.issued[register.0 as usize]) = (result, now);
        }

        let mut next = now + if op.unit == Unit::Branch { u64::from(cost.latency.max(1)) } else { 1 };
        next += u64::from(match (op.unit, op.flow) {
            (_, Flow::Indirect) => pipes.indirect_branch,
            (Unit::Branch, Flow::Next) => pipes.taken_branch,
            _ => 0,
        });
        let ready_at = |at: usize| ops.get(at).map_or(0, |op| results.operands_ready(op, costs[at]));
        if !matches!(op.flow, Flow::Jump(_) | Flow::End) {
            next = next.max(ready_at(index + 1));
        }
        // Lanes rejoin only once their last result has been written back.
        let rejoins = |op: &MachineOp| op.unit == Unit::Branch && op.flow == Flow::Next && !op.is_guarded;
        if fixed && !op.writes.is_empty() && ops.get(index + 1).is_some_and(rejoins) {
            next = next.max(now + u64::from(pipes.alu.latency + pipes.write_back));
        }
        if let Flow::Branch(target) | Flow::Jump(target) = op.flow {
            let covered = |distance: usize| distance as u64 + u64::from(pipes.taken_branch);
            let needed = (0..BRANCH_REACH)
                .map(|distance| ready_at(target as usize + distance).saturating_sub(covered(distance)));
            next = needed.fold(next, u64::max);
        }
        (next - std::mem::replace(&mut now, next)) as u32
    };
    ops.iter().zip(costs).enumerate().map(stall).collect()
}

/// A warp blocks only some cycles after a barrier, so the arithmetic that follows it runs while the warp waits.
fn overlap_barriers(ops: &[MachineOp], stalls: &mut [u32], pipes: &Pipes) {
    use Unit::*;
    for barrier in (0..ops.len()).filter(|&index| ops[index].awaits_block) {
        let (mut elapsed, mut slots) = (stalls[barrier], 0);
        for (op, stall) in ops.iter().zip(&mut *stalls).skip(barrier + 1) {
            if elapsed > pipes.barrier_shadow || !matches!(op.unit, Alu | Move | Imad | Fp32 | Uniform) {
                break;
            }
            elapsed += std::mem::replace(stall, 1);
            slots += 1;
        }
        stalls[barrier] = elapsed.max(pipes.barrier).saturating_sub(slots).max(1);
    }
}

#[cfg(test)]
mod tests {
    use heddle_ptx::machine::{MatrixElement, MatrixWork};

    use super::*;
    use crate::sm::scoreboard::tests::{branch, op};

    fn program(ops: Vec<MachineOp>, pipes: &Pipes) -> Result<Program, (String, u32)> {
        let mut code = MachineCode::default();
        code.ops = ops;
        Program::new(Arc::new(code), pipes)
    }

    fn stalls_of(ops: Vec<MachineOp>) -> Vec<u16> {
        program(ops, &Pipes::default()).unwrap().ops.iter().map(|op| op.stall).collect()
    }

    const MMA: Unit = Unit::Tensor(MatrixWork::new(MatrixElement::F16, 16 * 8 * 16));

    #[test]
    fn independent_work_hides_a_fixed_latency() {
        let ops = vec![op(Unit::Fp32, &[0], &[]), op(Unit::Fp32, &[1], &[]), op(Unit::Fp32, &[2], &[0])];
        assert_eq!(stalls_of(ops), [1, 3, 1]);
    }

    #[test]
    fn a_branch_waits_long_for_its_predicate() {
        assert_eq!(stalls_of(vec![op(Unit::Alu, &[0], &[]), branch(0, &[0])]), [13, 5]);
    }

    #[test]
    fn so_does_a_guarded_operation_but_not_a_select() {
        let mut guarded = op(Unit::Alu, &[1], &[0]);
        assert_eq!(stalls_of(vec![op(Unit::Alu, &[0], &[]), guarded.clone()]), [4, 1]);
        guarded.is_guarded = true;
        assert_eq!(stalls_of(vec![op(Unit::Alu, &[0], &[]), guarded]), [13, 1]);
    }

    #[test]
    fn a_barrier_hides_only_the_arithmetic_right_behind_it() {
        let mut ops = vec![op(Unit::Fp32, &[0], &[0]); 5];
        ops[0] = op(Unit::Barrier, &[], &[]);
        ops[0].awaits_block = true;
        assert_eq!(stalls_of(ops), [12, 1, 1, 4, 1]);
    }

    #[test]
    fn a_dependence_round_a_loop_holds_the_branch() {
        let [first, branch] = stalls_of(vec![op(MMA, &[0], &[0]), branch(0, &[])])[..] else { panic!() };
        assert_eq!(u32::from(first + branch) + Pipes::default().taken_branch, 25);
    }

    #[test]
    fn moves_balance_the_integer_pipes() {
        let program = program((0..8).map(|register| op(Unit::Move, &[register], &[])).collect(), &Pipes::default());
        assert_eq!(program.unwrap().ops.iter().filter(|op| op.pipe == Pipe::Imad as u8).count(), 4);
    }

    #[test]
    fn a_missing_unit_is_named() {
        let mut pipes = Pipes::default();
        pipes.tensor.f16 = 0;
        assert_eq!(program(vec![op(MMA, &[0], &[])], &pipes).err().unwrap().0, "tensor core for F16");
    }
}
