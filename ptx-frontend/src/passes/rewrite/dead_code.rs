//! Removes instructions whose results nothing needs, and the unwanted results of atomics.

use smallvec::SmallVec;

use crate::ir::{Function, Inst, Opcode, Reg};

pub fn remove(function: &mut Function) {
    let mut writers: Vec<SmallVec<[&Inst; 2]>> = vec![SmallVec::new(); function.registers.len()];
    let mut work: Vec<Reg> = Vec::new();
    for inst in function.insts() {
        if inst.opcode.effects().is_removable() {
            inst.dsts.iter().for_each(|reg| writers[reg.index()].push(inst));
        } else {
            work.extend(inst.uses());
        }
    }
    let mut is_needed = vec![false; function.registers.len()];
    while let Some(reg) = work.pop() {
        if !std::mem::replace(&mut is_needed[reg.index()], true) {
            work.extend(writers[reg.index()].iter().flat_map(|inst| inst.uses()));
        }
    }
    drop(writers);
    for block in &mut function.blocks {
        block.insts.retain_mut(|inst| {
            let has_use = inst.dsts.iter().any(|reg| is_needed[reg.index()]);
            if !has_use && matches!(inst.opcode, Opcode::Atomic(..)) {
                inst.dsts.clear();
            }
            has_use || !inst.opcode.effects().is_removable()
        });
    }
}
