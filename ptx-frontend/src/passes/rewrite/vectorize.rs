//! Merges accesses to neighbouring words of shared, local and constant memory, whose alignment ptxas can prove.

use rustc_hash::FxHashMap;

use crate::ir::{AddressSpace, Function, Inst, MemoryOp, Opcode, Operand, Order, Reg};
use crate::passes::analysis::{Alignment, Values};
use crate::syntax::Type;

const WIDEST_BYTES: u32 = 16;
const WIDEST_CONSTANT_BYTES: u32 = 8;

pub fn run(function: &mut Function) {
    if function.insts().filter_map(candidate).nth(1).is_none() {
        return;
    }
    let (alignment, values) = (Alignment::of(function), Values::of(function));
    let merger = Merger { registers: &function.registers, alignment, values };
    for block in &mut function.blocks {
        let mut insts: Vec<Option<Inst>> = block.insts.drain(..).map(Some).collect();
        merger.merge_pairs(&mut insts, 4);
        merger.merge_pairs(&mut insts, 8);
        block.insts.extend(insts.into_iter().flatten());
    }
}

fn candidate(inst: &Inst) -> Option<MemoryOp> {
    let (Opcode::Load(memory) | Opcode::Store(memory)) = inst.opcode else { return None };
    let is_on_chip = matches!(memory.space, AddressSpace::Shared | AddressSpace::Local | AddressSpace::Const);
    (is_on_chip && memory.order == Order::Weak && memory.ty.bits() >= 32 && inst.guard.is_none()).then_some(memory)
}

/// Where an access is: its space, base register, element size and offset.
type Place = (AddressSpace, Option<Operand>, u32, i64);

/// The accesses that could still move to the point that the scan has reached, or draw a later one up to them.
#[derive(Default)]
struct Open {
    loads: FxHashMap<Place, usize>,
    stores: FxHashMap<Place, usize>,
    /// Stores of one shape from one base can't overlap in part, so they may pass each other.
    store_run: Option<(AddressSpace, Option<Operand>, u32)>,
}

impl Open {
    /// Closes those that can't pass `inst`, which is at `place` if it can be merged itself.
    fn pass(&mut self, inst: &Inst, place: Option<Place>) {
        let effects = inst.opcode.effects();
        let space = match inst.opcode {
            _ if !(effects.reads || effects.writes || effects.ordered) => return,
            Opcode::Load(memory) | Opcode::Store(memory) if !effects.ordered => memory.space,
            _ => AddressSpace::Generic,
        };
        if matches!(space, AddressSpace::Global | AddressSpace::Const | AddressSpace::Param) {
            return;
        }
        let is_apart = |other: &Place, _: &mut usize| space != AddressSpace::Generic && space != other.0;
        let run = place.filter(|_| effects.writes).map(|(space, base, bits, _)| (space, base, bits));
        if std::mem::replace(&mut self.store_run, run) != run || run.is_none() {
            self.stores.retain(is_apart);
        }
        if effects.writes || effects.ordered {
            self.loads.retain(is_apart);
        }
    }
}

struct Merger<'a> {
    registers: &'a [Type],
    alignment: Alignment,
    values: Values,
}

impl Merger<'_> {
    /// Doubles accesses of `bytes` bytes. A later load joins an earlier one; an earlier store waits for a later one.
    fn merge_pairs(&self, insts: &mut [Option<Inst>], bytes: u32) {
        let mut open = Open::default();
        for index in 0..insts.len() {
            let Some(inst) = &insts[index] else { continue };
            let place = self.place(inst, bytes);
            open.pass(inst, place);
            let Some(place @ (space, base, bits, offset)) = place else { continue };
            let is_store = inst.dsts.is_empty();
            let waiting = if is_store { &mut open.stores } else { &mut open.loads };
            if let Some(earlier) = waiting.remove(&(space, base, bits, offset ^ i64::from(bytes))) {
                let (low, high) = if offset & i64::from(bytes) == 0 { (index, earlier) } else { (earlier, index) };
                let merged = insts[low].take().zip(insts[high].take()).map(|(low, high)| joined(low, &high));
                insts[if is_store { index } else { earlier }] = merged;
            } else {
                waiting.insert(place, index);
            }
        }
    }

    fn place(&self, inst: &Inst, bytes: u32) -> Option<Place> {
        let memory = candidate(inst).filter(|memory| memory.lane_bytes() == bytes)?;
        let widest = if memory.space == AddressSpace::Const { WIDEST_CONSTANT_BYTES } else { WIDEST_BYTES };
        let is_whole = |reg: &Reg| self.values.is_value(*reg) && self.registers[reg.index()].bits() == memory.ty.bits();
        let is_movable = inst.srcs.iter().all(|&source| self.values.is_fixed(source)) && inst.dsts.iter().all(is_whole);
        let (base, start) = inst.srcs[0].constant().map_or((Some(inst.srcs[0]), 0), |start| (None, start as i64));
        let offset = start.wrapping_add(memory.offset.into());
        let is_aligned =
            base.is_none_or(|base| self.alignment.bytes(base) >= 2 * bytes) && offset % i64::from(bytes) == 0;
        (is_movable && is_aligned && 2 * bytes <= widest).then_some((memory.space, base, memory.ty.bits(), offset))
    }
}

fn joined(mut low: Inst, high: &Inst) -> Inst {
    if let Opcode::Load(memory) | Opcode::Store(memory) = &mut low.opcode {
        memory.vector *= 2;
    }
    low.dsts.extend_from_slice(&high.dsts);
    low.srcs.extend_from_slice(&high.srcs[1..]);
    low
}
