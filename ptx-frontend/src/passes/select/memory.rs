//! The machine operations for loads, stores and atomics.

use rustc_hash::FxHashSet;

use super::emit::{Emitter, Reads, Shared};
use super::sequences::{LOAD_ARGUMENT, SHARED_ATOMIC_LOOP, SHARED_COUNT, SHARED_WINDOW, WARP_ATOMIC, WARP_REDUCTION};
use crate::ir::{AddressSpace, AtomicOp, Inst, MemoryOp, Opcode};
use crate::machine::{Arithmetic, MachineOp, Unit};
use crate::passes::analysis::Spread;

const CONSTANT_LINE_BYTES: u64 = 64;

/// `constant_lines` are those that the block has loaded so far.
pub fn select(
    emitter: &mut Emitter,
    inst: &Inst,
    memory: MemoryOp,
    constant_lines: &mut FxHashSet<u64>,
) -> Vec<MachineOp> {
    let ([load, store, reduce, atomic], context) = match memory.space {
        AddressSpace::Generic => (["LD", "ST", "RED", "ATOM"], Some((Shared::GlobalDescriptor, LOAD_ARGUMENT))),
        AddressSpace::Global => (["LDG", "STG", "REDG", "ATOMG"], Some((Shared::GlobalDescriptor, LOAD_ARGUMENT))),
        AddressSpace::Shared => (["LDS", "STS", "ATOMS", "ATOMS"], Some((Shared::Window, SHARED_WINDOW))),
        AddressSpace::Local => (["LDL", "STL", "RED", "ATOM"], None),
        AddressSpace::Const | AddressSpace::Param => return constant(emitter, inst, memory, constant_lines),
    };
    let mut reads =
        if memory.space.is_wide() { emitter.read_register(inst.srcs[0]) } else { emitter.read(inst.srcs[0]) };
    reads.extend(context.map(|(what, steps)| emitter.scalar(what, steps)));
    if let Opcode::Atomic(_, operation) = inst.opcode
        && let Some(ops) = special_atomic(emitter, inst, memory, operation, &reads)
    {
        return ops;
    }
    let mnemonic = match inst.opcode {
        Opcode::Load(_) => load,
        Opcode::Store(_) => store,
        _ if inst.dsts.is_empty() => reduce,
        _ => atomic,
    };
    reads.extend(inst.srcs[1..].iter().flat_map(|&source| emitter.read_register(source)));
    let op = MachineOp::new(mnemonic, Unit::Memory, inst.dsts.iter().map(|&reg| reg.into()), reads);
    let arithmetic = match inst.opcode {
        Opcode::Atomic(..) if memory.ty.is_float() && memory.ty.bytes() == 8 => Arithmetic::Double,
        Opcode::Atomic(..) if memory.ty.is_float() => Arithmetic::Float,
        _ => Arithmetic::Integer,
    };
    vec![MachineOp { arithmetic, compares: matches!(inst.opcode, Opcode::Atomic(_, AtomicOp::Cas)), ..op }]
}

/// At a fixed address, only the first load of a line can miss, and the others stay off the memory pipe.
fn constant(emitter: &mut Emitter, inst: &Inst, memory: MemoryOp, lines: &mut FxHashSet<u64>) -> Vec<MachineOp> {
    let line = inst.srcs[0].constant().map(|base| base.wrapping_add_signed(memory.offset.into()) / CONSTANT_LINE_BYTES);
    if line.is_none_or(|line| lines.insert(line)) {
        let mut load = emitter.single("LDC", Unit::Memory, inst);
        load.iter_mut().for_each(|op| op.reads_constants = true);
        load
    } else {
        emitter.single("ULDC", Unit::Uniform, inst)
    }
}

fn special_atomic(
    emitter: &mut Emitter,
    inst: &Inst,
    memory: MemoryOp,
    operation: AtomicOp,
    address: &Reads,
) -> Option<Vec<MachineOp>> {
    use AtomicOp::*;
    let (is_shared, is_word) = (memory.space == AddressSpace::Shared, !memory.ty.is_float() && memory.ty.bits() == 32);
    let is_same = |position: usize| emitter.divergence.spread(inst.srcs[position]) != Spread::Divergent;
    let adds = operation == Add && !memory.ty.is_float() && (is_word || is_same(1));
    let reduces = is_word && inst.dsts.is_empty() && matches!(operation, Add | Min | Max | And | Or | Xor);
    let (steps, merges_lanes) = if is_shared && !is_word && !matches!(operation, Exch | Cas) {
        (SHARED_ATOMIC_LOOP, false)
    } else if is_shared && reduces && operation == Add && inst.srcs[1].constant() == Some(1) {
        (SHARED_COUNT, true)
    } else if is_same(0) && (adds || reduces) {
        (if inst.dsts.is_empty() { WARP_REDUCTION } else { WARP_ATOMIC }, true)
    } else {
        return None;
    };
    let sources = [address.clone(), emitter.read(inst.srcs[1])];
    let mut ops = emitter.steps(steps, &inst.dsts, &sources);
    ops.iter_mut().for_each(|op| op.merges_lanes = merges_lanes && op.unit == Unit::Memory);
    Some(ops)
}
