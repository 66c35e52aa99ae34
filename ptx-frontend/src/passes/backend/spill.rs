//! Adds the stores and loads of values that don't fit in registers.
//!
//! The real compiler's stack size tells how many words it spilled, so the registers are cut until as many spill here.
//! Where they run out, the value that is next needed last makes room.
//! Only timing sees this: the executor keeps every value.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::frames;
use super::pressure::{self, Operands, Pressure};
use crate::ir::{BlockId, Function, Opcode, Reg};
use crate::machine::MachineReg;
use crate::passes::analysis::Divergence;

/// How many instructions ahead of its use a value is loaded again.
const RELOAD_DISTANCE: usize = 8;
const NEVER: usize = usize::MAX;

pub fn run(function: &mut Function, divergence: &Divergence) {
    let (Some(registers), Some(local_bytes)) = (function.compiled_registers, function.compiled_local_bytes) else {
        return;
    };
    let words = local_bytes.saturating_sub(function.frame_bytes.next_multiple_of(8)) / 4;
    // With calls, the rest of the stack is the callees'.
    if words == 0 || !function.is_kernel || function.insts().any(|inst| matches!(inst.opcode, Opcode::Call(_))) {
        return;
    }
    let mut pressure = Pressure::new(function, divergence);
    let ids = || (0..).map(BlockId);
    let blocks: Vec<Vec<Operands>> =
        ids().zip(&function.blocks).map(|(id, it)| pressure.begin(&it.insts, id)).collect();
    let plans = |capacity: u32, in_memory: &FxHashSet<u32>| -> Vec<Plan> {
        ids().zip(&blocks).map(|(id, operands)| plan(&pressure, id, operands, capacity, in_memory)).collect()
    };
    let fills_stack = |&capacity: &u32| {
        let evicted: FxHashSet<u32> =
            plans(capacity, &FxHashSet::default()).into_iter().flat_map(|it| it.evicted).collect();
        evicted.iter().map(|&value| pressure.words_of(value)).sum::<u32>() >= words
    };
    let capacities: Vec<u32> = (registers / 2..=pressure::as_written(function, divergence)).collect();
    let Some(&capacity) = capacities.get(capacities.partition_point(fills_stack).saturating_sub(1)) else { return };
    let in_memory = plans(capacity, &FxHashSet::default()).into_iter().flat_map(|plan| plan.idle).collect();

    let first_word = frames::reserve(function, words);
    let (mut slots, mut next_slot) = (FxHashMap::default(), 0);
    for (block, Plan { mut moves, .. }) in ids().zip(plans(capacity, &in_memory)) {
        moves.sort_by_key(|planned| planned.before);
        let insts = std::mem::take(&mut function.blocks[block.index()].insts);
        let (find_frame, base) = frames::frame_base(function, insts[0].line);
        let mut output = Vec::from_iter((!moves.is_empty()).then_some(find_frame));
        let mut moves = moves.into_iter().peekable();
        for (position, inst) in insts.into_iter().enumerate() {
            while let Some(Move { value, is_load, .. }) = moves.next_if(|planned| planned.before == position) {
                let width = pressure.words_of(value);
                let slot = *slots.entry(value).or_insert_with(|| {
                    next_slot += width;
                    next_slot - width
                });
                for word in (slot..slot + width).map(|word| first_word + word % words) {
                    output.push(match is_load {
                        true => frames::load(function, base, word, Some(MachineReg(value)), inst.line),
                        false => frames::store(base, word, MachineReg(value), inst.line),
                    });
                }
            }
            output.push(inst);
        }
        function.blocks[block.index()].insts = output;
    }
}

/// What one block spills.
#[derive(Default)]
struct Plan {
    moves: Vec<Move>,
    evicted: Vec<u32>,
    /// Those of the evicted values that only pass through the block.
    idle: Vec<u32>,
}

struct Move {
    before: usize,
    value: u32,
    is_load: bool,
}

/// The values that are in registers.
#[derive(Default)]
struct Resident {
    by_next_use: BTreeSet<(usize, u32)>,
    next_uses: FxHashMap<u32, usize>,
    words: u32,
}

impl Resident {
    /// Returns whether the value was there.
    fn set(&mut self, value: u32, words: u32, next_use: Option<usize>) -> bool {
        let was_there = self.next_uses.remove(&value).is_some_and(|old| self.by_next_use.remove(&(old, value)));
        self.words -= if was_there { words } else { 0 };
        if let Some(next_use) = next_use {
            self.next_uses.insert(value, next_use);
            self.by_next_use.insert((next_use, value));
            self.words += words;
        }
        was_there
    }
}

/// The values `in_memory` are there whenever a block begins.
fn plan(pressure: &Pressure, block: BlockId, operands: &[Operands], capacity: u32, in_memory: &FxHashSet<u32>) -> Plan {
    let mut uses: FxHashMap<u32, Vec<usize>> =
        pressure.liveness.live_out(block).iter().map(|reg| (reg.0, vec![NEVER])).collect();
    for (position, operands) in operands.iter().enumerate().rev() {
        operands.reads.iter().for_each(|&value| uses.entry(value).or_default().push(position));
    }
    let next_use = |uses: &FxHashMap<u32, Vec<usize>>, value| uses.get(&value).and_then(|uses| uses.last().copied());
    let passes_through = |reg: &&Reg| next_use(&uses, reg.0) == Some(NEVER);
    let idle: FxHashSet<u32> =
        pressure.liveness.live_in(block).iter().filter(passes_through).map(|reg| reg.0).collect();
    let (mut resident, mut plan, mut written) = (Resident::default(), Plan::default(), FxHashSet::default());
    let moves = &mut plan.moves;
    let mut evicted_at: FxHashMap<u32, usize> = FxHashMap::default();
    for reg in pressure.liveness.live_in(block) {
        if in_memory.contains(&reg.0) {
            evicted_at.insert(reg.0, 0);
        } else {
            resident.set(reg.0, pressure.words_of(reg.0), next_use(&uses, reg.0));
        }
    }
    for (position, operands) in operands.iter().enumerate() {
        while resident.words > capacity
            && let Some(&(_, value)) = resident.by_next_use.last()
        {
            resident.set(value, pressure.words_of(value), None);
            evicted_at.insert(value, position);
            plan.evicted.push(value);
            plan.idle.extend(idle.get(&value));
            moves.extend(written.remove(&value).then_some(Move { before: position, value, is_load: false }));
        }
        for &value in &operands.reads {
            uses.entry(value).and_modify(|uses| _ = uses.pop());
            resident.set(value, pressure.words_of(value), next_use(&uses, value));
            let reload = |since: usize| Move {
                before: position.saturating_sub(RELOAD_DISTANCE).max(since),
                value,
                is_load: true,
            };
            moves.extend(evicted_at.remove(&value).map(reload));
        }
        for &value in &operands.writes {
            resident.set(value, pressure.words_of(value), next_use(&uses, value));
            evicted_at.remove(&value);
            if in_memory.contains(&value) {
                moves.push(Move { before: position + 1, value, is_load: false });
            } else {
                written.insert(value);
            }
        }
    }
    plan
}
