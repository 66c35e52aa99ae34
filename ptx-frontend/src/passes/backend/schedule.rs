//! List scheduling: starts long chains, loads above all, as early as the registers allow.

use std::cmp::Reverse;

use super::dependences::{Builder, Graph, is_boundary};
use super::pressure::{self, Operands, Pressure, RESERVED_REGISTERS};
use crate::ir::{AddressSpace, Block, BlockId, Function, Inst, Opcode};
use crate::machine::Unit;
use crate::passes::analysis::Divergence;

/// Up to this many registers cost no occupancy, so ptxas uses them freely.
const FREE_REGISTERS: u32 = 32;
const ALLOCATION_UNIT: u32 = 8;
/// Only the oldest so many ready instructions compete, which keeps the cost linear.
const WINDOW: usize = 48;
/// A result for a uniform register costs no thread a register, but the executor a row. So it rises past at most so many
/// instructions that are still to run; a constant, which ptxas loads right before its use, past fewer.
const SCALAR_RISE: usize = 160;
const CONSTANT_RISE: usize = 8;

/// Returns the registers that a thread needs.
pub fn run(function: &mut Function, divergence: &Divergence) -> u32 {
    let estimate = || pressure::as_written(function, divergence).max(FREE_REGISTERS).next_multiple_of(ALLOCATION_UNIT);
    let allowed = function.compiled_registers.unwrap_or_else(estimate);
    function.blocks.iter_mut().for_each(open_sequences);
    let mut scheduler = Scheduler {
        builder: Builder::new(function.registers.len()),
        pressure: Pressure::new(function, divergence),
        budget: allowed.saturating_sub(RESERVED_REGISTERS) as i32,
    };
    for (id, block) in (0..).map(BlockId).zip(&mut function.blocks) {
        let operands = scheduler.pressure.begin(&block.insts, id);
        let order = scheduler.order_block(&block.insts, &operands);
        let mut insts: Vec<Option<Inst>> = block.insts.drain(..).map(Some).collect();
        block.insts.extend(order.into_iter().filter_map(|index| insts[index].take()));
    }
    scheduler.pressure.registers().min(allowed)
}

/// Lets each operation of a computation move by itself, so that sequences can interleave.
fn open_sequences(block: &mut Block) {
    for mut inst in std::mem::take(&mut block.insts) {
        if matches!(inst.opcode, Opcode::Compute(_) | Opcode::Collective(_)) && !is_boundary(&inst) {
            let leading = inst.machine.drain(..inst.machine.len().saturating_sub(1));
            block.insts.extend(leading.map(|op| Inst::timing_only(vec![op], inst.line)));
        }
        block.insts.push(inst);
    }
}

struct Scheduler {
    builder: Builder,
    pressure: Pressure,
    budget: i32,
}

impl Scheduler {
    fn farthest_rise(&self, inst: &Inst) -> usize {
        match inst.opcode {
            _ if inst.dsts.is_empty() || inst.dsts.iter().any(|reg| !self.pressure.is_scalar(reg.0)) => usize::MAX,
            Opcode::Load(_) => CONSTANT_RISE,
            _ => SCALAR_RISE,
        }
    }

    fn order_block(&mut self, insts: &[Inst], operands: &[Operands]) -> Vec<usize> {
        let mut order = Vec::with_capacity(insts.len());
        for (end, _) in insts.iter().enumerate().filter(|(_, inst)| is_boundary(inst)) {
            let start = order.len();
            order.extend(
                self.order_region(&insts[start..end], &operands[start..end]).into_iter().map(|index| start + index),
            );
            self.pressure.run(&operands[end]);
            order.push(end);
        }
        order
    }

    fn order_region(&mut self, insts: &[Inst], operands: &[Operands]) -> Vec<usize> {
        let graph = self.builder.build(insts);
        let latencies: Vec<u32> = insts.iter().map(latency).collect();
        let heights = heights(&graph, &latencies);
        let mut waits_for = vec![0_u32; insts.len()];
        graph.iter().flatten().for_each(|edge| waits_for[edge.to as usize] += 1);
        // Youngest first, so that changes are near the end.
        let mut ready: Vec<usize> = (0..insts.len()).rev().filter(|&index| waits_for[index] == 0).collect();
        let (mut earliest, mut now, mut order) = (vec![0; insts.len()], 0, Vec::with_capacity(insts.len()));
        let rises: Vec<usize> = insts.iter().map(|inst| self.farthest_rise(inst)).collect();
        let pipes: Vec<(usize, u32)> = insts.iter().map(pipe).collect();
        let mut pipe_free = [0; PIPES];
        while let Some(oldest) = ready.len().checked_sub(1) {
            // The oldest may always go: the order as written fits, or nothing does.
            let fits = |&position: &usize| {
                let growth = self.pressure.growth(&operands[ready[position]]);
                let has_room = growth <= 0 || self.pressure.words + growth <= self.budget;
                position == oldest || has_room && ready[position] - ready[oldest] <= rises[ready[position]]
            };
            let urgency = |&position: &usize| {
                let index = ready[position];
                let start = earliest[index].max(now).max(pipe_free[pipes[index].0]);
                (!insts[index].machine.is_empty(), start, Reverse(heights[index]))
            };
            let chosen =
                ready.remove((0..ready.len()).rev().take(WINDOW).filter(fits).min_by_key(urgency).unwrap_or(oldest));
            let mut start = earliest[chosen];
            if !insts[chosen].machine.is_empty() {
                let (pipe, interval) = pipes[chosen];
                start = start.max(now).max(pipe_free[pipe]);
                pipe_free[pipe] = start + interval;
                now = start + insts[chosen].machine.len() as u32;
            }
            for edge in &graph[chosen] {
                let next = edge.to as usize;
                // A result that stays in its pipe saves a cycle.
                let saved = u32::from(pipes[chosen].1 > 0 && pipes[chosen] == pipes[next]);
                let wait = if edge.needs_result { latencies[chosen] - saved } else { 0 };
                earliest[next] = earliest[next].max(start + wait);
                waits_for[next] -= 1;
                if waits_for[next] == 0 {
                    ready.insert(ready.partition_point(|&other| other > next), next);
                }
            }
            self.pressure.run(&operands[chosen]);
            order.push(chosen);
        }
        sink_free_instructions(&mut order, insts, &graph);
        order
    }
}

/// Moves each instruction that has no machine operation to just before the first that needs it, so that its result
/// holds a row of the executor no longer than it must.
fn sink_free_instructions(order: &mut [usize], insts: &[Inst], graph: &Graph) {
    let mut places = vec![0; insts.len()];
    order.iter().enumerate().for_each(|(place, &index)| places[index] = place);
    for index in (0..insts.len()).rev().filter(|&index| insts[index].machine.is_empty()) {
        places[index] = graph[index].iter().map(|edge| places[edge.to as usize]).min().unwrap_or(places[index]);
    }
    order.sort_by_key(|&index| (places[index], index));
}

/// For each instruction, the cycles from its start to the end of the longest chain behind it.
fn heights(graph: &Graph, latencies: &[u32]) -> Vec<u32> {
    let mut heights = latencies.to_vec();
    for (index, edges) in graph.iter().enumerate().rev() {
        for edge in edges {
            let wait = if edge.needs_result { latencies[index] } else { 1 };
            heights[index] = heights[index].max(wait + heights[edge.to as usize]);
        }
    }
    heights
}

const PIPES: usize = 4;

/// Which of the narrow pipes the compiler expects an instruction to hold, and for how long.
fn pipe(inst: &Inst) -> (usize, u32) {
    match inst.machine.first().map(|op| op.unit) {
        Some(Unit::Alu) => (1, 2),
        Some(Unit::Imad) => (2, 2),
        Some(Unit::ImadWide | Unit::ImadHigh) => (2, 4),
        Some(Unit::Fp64) => (3, 2),
        _ => (0, 0),
    }
}

/// What the compiler expects, which has nothing to do with the GPU that is simulated.
fn latency(inst: &Inst) -> u32 {
    let is_on_chip = match &inst.opcode {
        Opcode::Load(memory) | Opcode::Atomic(memory, _) => {
            matches!(memory.space, AddressSpace::Shared | AddressSpace::Const | AddressSpace::Param)
        }
        Opcode::Extension(_) => inst.machine.iter().any(|op| op.mnemonic.starts_with("LDS")),
        _ => true,
    };
    let latencies = inst.machine.iter().map(|op| match op.unit {
        Unit::Memory if op.writes.is_empty() => 1,
        Unit::Memory if !is_on_chip => 300,
        Unit::Alu if op.mnemonic.ends_with("SETP") => 13,
        Unit::Memory | Unit::Shuffle | Unit::SpecialRegister | Unit::Tensor(_) => 26,
        Unit::Reduce => 36,
        Unit::Special | Unit::Convert => 18,
        Unit::Fp64 | Unit::Fp16 | Unit::ImadWide | Unit::ImadHigh | Unit::Uniform => 8,
        _ => 5,
    });
    latencies.sum()
}
