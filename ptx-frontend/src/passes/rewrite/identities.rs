//! Algebra that holds for every input. Floating-point arithmetic is only ever evaluated, never rearranged.

use smallvec::{SmallVec, smallvec};

use super::propagate::Walk;
use crate::ir::{Function, Inst, Opcode, Operand};
use crate::isa::{Form, Op};
use crate::syntax::Type;

enum Simpler {
    Same(Operand),
    Other(Form, SmallVec<[Operand; 4]>),
}

use Simpler::{Other, Same};

/// Simplifies an instruction by one step, if it can.
pub(super) fn apply(inst: &mut Inst, walk: &Walk, function: &Function) -> bool {
    let (&Opcode::Compute(form), &[result]) = (&inst.opcode, inst.dsts.as_slice()) else { return false };
    if form.op == Op::Mov || function.register_type(result).rows() != form.destination_types()[0].rows() {
        return false;
    }
    match evaluated(form, &inst.srcs).or_else(|| rearranged(form, &inst.srcs, walk)) {
        Some(Same(source)) => *inst = Inst { guard: inst.guard, ..function.copy(result, source, inst.line) },
        Some(Other(form, srcs)) => (inst.opcode, inst.srcs) = (Opcode::Compute(form), srcs),
        None => return false,
    }
    true
}

fn evaluated(form: Form, srcs: &[Operand]) -> Option<Simpler> {
    let constants: SmallVec<[u64; 4]> = srcs.iter().map(|source| source.constant()).collect::<Option<_>>()?;
    Some(Same(Operand::Imm(form.destination_types()[0], form.evaluate(&constants)?[0])))
}

fn rearranged(form: Form, srcs: &[Operand], walk: &Walk) -> Option<Simpler> {
    use Op::*;
    let ty = form.ty;
    if !form.is_plain() {
        return None;
    }
    match (form.op, srcs) {
        (Selp, &[a, b, Operand::Imm(_, holds)]) => Some(Same(if holds != 0 { a } else { b })),
        _ if ty.is_float() || ty.is_packed() => None,
        (Cvt(from), &[a]) if from.is_integer() && ty.bits() >= 32 && from.bits() >= ty.bits() => Some(Same(a)),
        (Add | Mul | MulWide | And | Or | Xor, &[a @ Operand::Imm(..), b]) if b.constant().is_none() => {
            Some(Other(form, smallvec![b, a]))
        }
        (Setp { combine: None, .. }, &[a, Operand::Imm(_, value)]) => tested_selection(form, a, value, walk),
        (Shl | Shr, &[a, Operand::Imm(_, count)]) => with_constant(form, a, count & Type::U32.mask(), walk),
        (_, &[a, Operand::Imm(_, value)]) => with_constant(form, a, value & ty.mask(), walk),
        (Add, &[a, b]) => offset_sum(form, a, b, walk).or_else(|| offset_sum(form, b, a, walk)),
        _ => None,
    }
}

/// A test of a choice between two constants is the predicate that chose, or its inverse.
fn tested_selection(test: Form, a: Operand, constant: u64, walk: &Walk) -> Option<Simpler> {
    let choice = walk.values.definition(a, walk.block).filter(|choice| choice.is(Op::Selp, test.ty.bits()))?;
    let outcome = |side: usize| Some(test.evaluate(&[choice.srcs[side].constant()?, constant])?[0] != 0);
    match (outcome(0)?, outcome(1)?) {
        (true, false) => Some(Same(choice.srcs[2])),
        (false, true) => Some(Other(Form::new(Op::Not, Type::Pred), smallvec![choice.srcs[2]])),
        _ => None,
    }
}

/// `a op constant`
fn with_constant(form: Form, a: Operand, constant: u64, walk: &Walk) -> Option<Simpler> {
    use Op::*;
    let ty = form.ty;
    match (form.op, constant) {
        (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul, 1) => Some(Same(a)),
        (Mul | And, 0) => Some(Same(Operand::Imm(ty, 0))),
        (And, _) if constant == ty.mask() => Some(Same(a)),
        (Xor, 1) if ty == Type::Pred => Some(Other(Form::new(Not, ty), smallvec![a])),
        (Sub, _) => Some(plus(a, constant.wrapping_neg(), ty)),
        (Add, _) => {
            let (base, step) = as_offset(a, ty, walk)?;
            Some(plus(base, step.wrapping_add(constant), ty))
        }
        (Shl, ..31) => scaled(form, a, constant, 1 << constant, walk),
        (Mul, ..0x8000_0000) => scaled(form, a, constant, constant, walk),
        _ => None,
    }
}

/// `a * factor`, written as `a op constant`.
fn scaled(form: Form, a: Operand, constant: u64, factor: u64, walk: &Walk) -> Option<Simpler> {
    if let Some(widened) = walk.values.definition(a, walk.block)
        && let Op::Cvt(from @ (Type::S32 | Type::U32)) = widened.form.op
        && widened.is(widened.form.op, 64)
        && form.ty.bits() == 64
    {
        return Some(Other(Form::new(Op::MulWide, from), smallvec![widened.srcs[0], Operand::word(factor as u32)]));
    }
    let (base, step) = as_offset(a, form.ty, walk)?;
    let constant_type = form.source_types()[1];
    let product = walk.computed(form, &[base, untyped(constant_type, constant)])?;
    Some(plus(product.into(), step.wrapping_mul(factor), form.ty))
}

/// `(base + step) + b` is a constant away from `base + b`, which may be at hand.
fn offset_sum(form: Form, a: Operand, b: Operand, walk: &Walk) -> Option<Simpler> {
    let (base, step) = as_offset(a, form.ty, walk)?;
    let sum = walk.computed(form, &[base, b]).or_else(|| walk.computed(form, &[b, base]))?;
    Some(plus(sum.into(), step, form.ty))
}

fn as_offset(operand: Operand, ty: Type, walk: &Walk) -> Option<(Operand, u64)> {
    let sum = walk.values.definition(operand, walk.block).filter(|sum| sum.is(Op::Add, ty.bits()))?;
    Some((sum.srcs[0], sum.srcs[1].constant()?))
}

fn plus(base: Operand, step: u64, ty: Type) -> Simpler {
    let ty = match ty.bits() {
        16 => Type::S16,
        32 => Type::S32,
        _ => Type::S64,
    };
    Other(Form::new(Op::Add, ty), smallvec![base, untyped(ty, step)])
}

/// A constant in the one spelling under which equal ones compare equal.
pub(super) fn untyped(ty: Type, value: u64) -> Operand {
    Operand::Imm(Type::of_bits(ty.bits()).unwrap_or(ty), value & ty.mask())
}
