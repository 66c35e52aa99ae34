//! Computes in 32 bits what has no use for its upper half, as with the addresses of shared and local memory.

use smallvec::SmallVec;

use crate::ir::{Function, Inst, Opcode, Reg};
use crate::isa::{Form, Op};
use crate::syntax::Type;

pub fn run(function: &mut Function) {
    let is_narrow = find_narrow(function);
    let mut changed = false;
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        if let Some(form) = low_half(inst).filter(|_| is_narrow[inst.dsts[0].index()]) {
            inst.opcode = Opcode::Compute(form);
            inst.srcs.truncate(form.source_types().len());
            function.registers[inst.dsts[0].index()] = Type::B32;
            changed = true;
        }
    }
    if changed {
        super::propagate::run(function);
        super::dead_code::remove(function);
    }
}

/// The 64-bit registers that can lose their upper half.
fn find_narrow(function: &Function) -> Vec<bool> {
    let mut is_narrow: Vec<bool> = function.registers.iter().map(|ty| ty.bits() == 64).collect();
    let mut inputs: Vec<SmallVec<[Reg; 4]>> = vec![SmallVec::new(); is_narrow.len()];
    let mut wide = Vec::new();
    for inst in function.insts() {
        if low_half(inst).is_some() && is_narrow[inst.dsts[0].index()] {
            inputs[inst.dsts[0].index()].extend(inst.uses());
        } else {
            wide.extend(&inst.dsts);
            wide.extend(inst.srcs.iter().skip(narrow_sources(inst)).filter_map(|source| source.reg()));
        }
    }
    while let Some(reg) = wide.pop() {
        if std::mem::take(&mut is_narrow[reg.index()]) {
            wide.extend(&inputs[reg.index()]);
        }
    }
    is_narrow
}

/// How many of the first sources are read as 32 bits at most.
fn narrow_sources(inst: &Inst) -> usize {
    match &inst.opcode {
        Opcode::Load(memory) | Opcode::Store(memory) | Opcode::Atomic(memory, _) => {
            usize::from(!memory.space.is_wide())
        }
        Opcode::Compute(form) => form.source_types().iter().take_while(|ty| ty.bits() <= 32).count(),
        _ => 0,
    }
}

/// What gives the lower half of a 64-bit result from the lower halves of the sources.
fn low_half(inst: &Inst) -> Option<Form> {
    use Op::*;
    let Opcode::Compute(form) = inst.opcode else { return None };
    if !form.is_plain() || form.ty.is_float() {
        return None;
    }
    let (op, ty) = match (form.op, form.ty.bits()) {
        (Add | Sub | Mul | Mad | Neg, 64) => (form.op, Type::S32),
        (Mov | Shl | And | Or | Xor | Not | Selp, 64) => (form.op, Type::B32),
        (Cvt(Type::S32 | Type::U32) | Pack(2), 64) => (Mov, Type::B32),
        (MulWide, 32) => (Mul, Type::S32),
        (MadWide, 32) => (Mad, Type::S32),
        _ => return None,
    };
    Some(Form::new(op, ty))
}
