//! Adds the stores and loads of values that don't fit in registers.
//!
//! The real compiler's stack size tells whether it spilled, and bounds how much at once. Where the registers run out, the
//! value that is next needed last makes room. Only timing sees this: the executor keeps every value.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::frames;
use super::pressure::{self, Operands, Pressure, RESERVED_REGISTERS};
use crate::ir::{BlockId, Function, Opcode};
use crate::machine::MachineReg;
use crate::passes::analysis::Divergence;

/// How many instructions ahead of its use a value is loaded again.
const RELOAD_DISTANCE: usize = 8;
/// The words of the stack are not all in use at once, but at least one in so many is.
const MOST_WORDS_PER_SPILL: u32 = 4;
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
    let peak = pressure::as_written(function, divergence);
    let capacity =
        registers.clamp(peak.saturating_sub(words), peak.saturating_sub(words.div_ceil(MOST_WORDS_PER_SPILL)));
    let capacity = capacity.saturating_sub(RESERVED_REGISTERS);
    let mut pressure = Pressure::new(function, divergence);
    let first_word = frames::reserve(function, words);
    let mut slots: FxHashMap<u32, u32> = FxHashMap::default();
    for block in (0..function.blocks.len() as u32).map(BlockId) {
        let operands = pressure.begin(&function.blocks[block.index()].insts, block);
        let mut moves = plan(&pressure, block, &operands, capacity);
        moves.sort_by_key(|planned| planned.before);
        let insts = std::mem::take(&mut function.blocks[block.index()].insts);
        let (find_frame, base) = frames::frame_base(function, insts[0].line);
        let mut output = Vec::from_iter((!moves.is_empty()).then_some(find_frame));
        let mut moves = moves.into_iter().peekable();
        for (position, inst) in insts.into_iter().enumerate() {
            while let Some(Move { value, is_load, .. }) = moves.next_if(|planned| planned.before == position) {
                let next_slot = slots.len() as u32 % words;
                let word = first_word + *slots.entry(value).or_insert(next_slot);
                for _ in 0..pressure.words_of(value) {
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

fn plan(pressure: &Pressure, block: BlockId, operands: &[Operands], capacity: u32) -> Vec<Move> {
    let mut uses: FxHashMap<u32, Vec<usize>> =
        pressure.liveness.live_out(block).iter().map(|reg| (reg.0, vec![NEVER])).collect();
    for (position, operands) in operands.iter().enumerate().rev() {
        operands.reads.iter().for_each(|&value| uses.entry(value).or_default().push(position));
    }
    let next_use = |uses: &FxHashMap<u32, Vec<usize>>, value| uses.get(&value).and_then(|uses| uses.last().copied());
    let (mut resident, mut moves, mut written) = (Resident::default(), Vec::new(), FxHashSet::default());
    let mut evicted_at: FxHashMap<u32, usize> = FxHashMap::default();
    for reg in pressure.liveness.live_in(block) {
        resident.set(reg.0, pressure.words_of(reg.0), next_use(&uses, reg.0));
    }
    for (position, operands) in operands.iter().enumerate() {
        while resident.words > capacity
            && let Some(&(_, value)) = resident.by_next_use.last()
        {
            resident.set(value, pressure.words_of(value), None);
            evicted_at.insert(value, position);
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
            written.insert(value);
        }
    }
    moves
}
