//! Passes that work on instructions together with their machine operations.

mod dependences;
mod frames;
mod predicate;
mod pressure;
mod reconverge;
mod schedule;
mod spill;

use super::analysis::Divergence;
use crate::ir::{Function, Inst, Opcode};
use crate::syntax::Type;

/// Returns the registers that a thread would need. Instructions keep their order unless `reorders`.
pub fn run(function: &mut Function, divergence: &Divergence, reorders: bool) -> u32 {
    if reorders {
        predicate::run(function, divergence);
    }
    let registers =
        if reorders { schedule::run(function, divergence) } else { pressure::as_written(function, divergence) };
    spill::run(function, divergence);
    frames::save_registers(function);
    reconverge::run(function, divergence);
    attach_timing_only(function);
    registers
}

/// Gives the operations that have no instruction of their own to a neighbour.
fn attach_timing_only(function: &mut Function) {
    for index in 0..function.blocks.len() {
        let mut insts: Vec<Inst> = Vec::with_capacity(function.blocks[index].insts.len());
        let mut waiting = Vec::new();
        for mut inst in std::mem::take(&mut function.blocks[index].insts) {
            if inst.is_timing_only() {
                // What follows an ordered instruction must not run with it.
                let host = insts.last_mut().filter(|last| !last.opcode.effects().ordered);
                host.map_or(&mut waiting, |host| &mut host.machine).append(&mut inst.machine);
                continue;
            }
            if matches!(inst.opcode, Opcode::Jump(_)) && !waiting.is_empty() {
                // A jump may fall through and vanish.
                let unused = function.new_register(Type::Pred);
                insts.push(Inst { machine: std::mem::take(&mut waiting), ..function.clear(unused, inst.line) });
            }
            inst.machine.splice(..0, waiting.drain(..));
            insts.push(inst);
        }
        function.blocks[index].insts = insts;
    }
}
