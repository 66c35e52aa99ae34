//! Decides, once for a kernel, which results each operation must wait for.
//!
//! As on the hardware, a result of unknown latency is tracked in one of a few slots of its warp, and an operation
//! carries the set of slots that it awaits. Issuing then needs no look-up by register.

use std::collections::BTreeMap;

use heddle_ptx::machine::{Flow, MachineOp, MachineReg};

/// The results that a warp can track apart. Any more share a slot.
pub(super) const SLOTS: usize = 16;

/// One bit for each slot.
pub(super) type SlotSet = u16;

/// What the scoreboard does for one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Entry {
    /// The slots that must be clear before it issues.
    pub waits: SlotSet,
    /// The slot that tracks its result.
    pub slot: Option<u8>,
}

/// The results in flight at one point of the code.
struct InFlight {
    slots_of: Vec<SlotSet>,
    registers: Vec<MachineReg>,
}

impl InFlight {
    fn add(&mut self, register: MachineReg, slots: SlotSet) {
        let known = &mut self.slots_of[register.0 as usize];
        if *known == 0 {
            self.registers.push(register);
        }
        *known |= slots;
    }

    fn clear(&mut self, slots: SlotSet) {
        if slots != 0 {
            self.registers.retain(|register| {
                let known = &mut self.slots_of[register.0 as usize];
                *known &= !slots;
                *known != 0
            });
        }
    }

    fn busy(&self) -> SlotSet {
        self.registers.iter().fold(0, |busy, register| busy | self.slots_of[register.0 as usize])
    }

    /// The slots that `op` must wait for.
    fn needed_by(&self, op: &MachineOp) -> SlotSet {
        match op.flow {
            Flow::Indirect => self.busy(),
            _ => {
                op.reads.iter().chain(&op.writes).fold(0, |slots, register| slots | self.slots_of[register.0 as usize])
            }
        }
    }

    fn issue(&mut self, op: &MachineOp, slot: Option<u8>) {
        if let Some(slot) = slot {
            op.writes.iter().for_each(|&register| self.add(register, 1 << slot));
        }
    }
}

/// One more than the highest register number in `ops`.
pub(super) fn register_count(ops: &[MachineOp]) -> usize {
    ops.iter()
        .flat_map(|op| op.reads.iter().chain(&op.writes))
        .map(|register| register.0 as usize + 1)
        .max()
        .unwrap_or(0)
}

/// An entry for each of `ops`, of which `is_tracked` picks those whose latency is not fixed.
pub(super) fn plan(ops: &[MachineOp], is_tracked: impl Fn(&MachineOp) -> bool) -> Vec<Entry> {
    let mut in_flight = InFlight { slots_of: vec![0; register_count(ops)], registers: Vec::new() };
    let mut entries = assign_slots(ops, is_tracked, &mut in_flight);
    find_waits(ops, &mut entries, &mut in_flight);
    entries
}

/// Hands out free slots in rotation, in layout order. If none is free, a result joins the latest of its kind.
fn assign_slots(ops: &[MachineOp], is_tracked: impl Fn(&MachineOp) -> bool, in_flight: &mut InFlight) -> Vec<Entry> {
    let mut latest = 0;
    let mut latest_of_kind = BTreeMap::new();
    let assign = |op: &MachineOp| {
        in_flight.clear(in_flight.needed_by(op));
        let slot = (is_tracked(op) && !op.writes.is_empty()).then(|| {
            let free = (!in_flight.busy()).rotate_right(u32::from(latest) + 1);
            if free != 0 {
                latest = (latest + 1 + free.trailing_zeros() as u8) % SLOTS as u8;
                latest_of_kind.insert(op.mnemonic, latest);
            }
            latest_of_kind.get(op.mnemonic).copied().unwrap_or(latest)
        });
        in_flight.issue(op, slot);
        Entry { waits: 0, slot }
    };
    ops.iter().map(assign).collect()
}

/// Follows every path, until what may be in flight at each branch target is settled.
fn find_waits(ops: &[MachineOp], entries: &mut [Entry], in_flight: &mut InFlight) {
    let target_of = |op: &MachineOp| match op.flow {
        Flow::Branch(target) | Flow::Jump(target) => Some(target as usize),
        _ => None,
    };
    let mut at_targets: BTreeMap<usize, BTreeMap<MachineReg, SlotSet>> =
        ops.iter().filter_map(target_of).map(|target| (target, BTreeMap::new())).collect();
    let mut unsettled = true;
    while std::mem::take(&mut unsettled) {
        in_flight.clear(SlotSet::MAX);
        for (index, (op, entry)) in ops.iter().zip(&mut *entries).enumerate() {
            at_targets.get(&index).into_iter().flatten().for_each(|(&register, &slots)| in_flight.add(register, slots));
            entry.waits |= in_flight.needed_by(op);
            in_flight.clear(entry.waits);
            in_flight.issue(op, entry.slot);
            if let Some(target) = target_of(op) {
                let known = at_targets.entry(target).or_default();
                for &register in &in_flight.registers {
                    let (slots, known) = (in_flight.slots_of[register.0 as usize], known.entry(register).or_default());
                    unsettled |= target <= index && slots & !*known != 0;
                    *known |= slots;
                }
            }
            if matches!(op.flow, Flow::Jump(_) | Flow::End) {
                in_flight.clear(SlotSet::MAX);
            }
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use heddle_ptx::machine::Unit;

    use super::*;

    pub(in crate::sm) fn op(unit: Unit, writes: &[u32], reads: &[u32]) -> MachineOp {
        MachineOp::new("OP", unit, writes.iter().copied().map(MachineReg), reads.iter().copied().map(MachineReg))
    }

    pub(in crate::sm) fn branch(target: u32, reads: &[u32]) -> MachineOp {
        let mut branch = op(Unit::Branch, &[], reads);
        branch.is_guarded = !reads.is_empty();
        branch.flow = Flow::Branch(target);
        branch
    }

    fn plan_loads(ops: &[MachineOp]) -> Vec<Entry> {
        plan(ops, |op| op.unit == Unit::Memory)
    }

    fn bit(entry: Entry) -> SlotSet {
        1 << entry.slot.unwrap()
    }

    #[test]
    fn only_the_first_use_of_a_load_waits() {
        let loads = [op(Unit::Memory, &[0], &[]), op(Unit::Memory, &[1], &[])];
        let uses = [op(Unit::Alu, &[2], &[0]), op(Unit::Alu, &[3], &[0, 1])];
        let entries = plan_loads(&[loads, uses].concat());
        assert_ne!(entries[0].slot, entries[1].slot);
        assert_eq!([entries[2].waits, entries[3].waits], [bit(entries[0]), bit(entries[1])]);
    }

    #[test]
    fn a_load_at_the_end_of_a_loop_is_awaited_at_its_top() {
        let entries = plan_loads(&[op(Unit::Alu, &[1], &[0]), op(Unit::Memory, &[0], &[1]), branch(0, &[])]);
        assert_eq!(entries[0].waits, bit(entries[1]));
    }

    #[test]
    fn a_skipped_use_does_not_excuse_a_later_one() {
        let ops = [op(Unit::Memory, &[0], &[]), branch(3, &[]), op(Unit::Alu, &[1], &[0]), op(Unit::Alu, &[2], &[0])];
        let entries = plan_loads(&ops);
        assert_eq!(entries[3].waits, bit(entries[0]));
    }

    #[test]
    fn surplus_loads_share_the_latest_slot() {
        let entries = plan_loads(&(0..20).map(|register| op(Unit::Memory, &[register], &[])).collect::<Vec<_>>());
        assert_eq!(entries[19].slot, entries[SLOTS - 1].slot);
        assert_ne!(entries[19].slot, entries[0].slot);
    }
}
