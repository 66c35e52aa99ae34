//! The machine operations for each register-to-register form.

use super::sequences::*;
use crate::ir::Operand;
use crate::isa::{Flags, Form, Op, Rounding};
use crate::machine::Unit::{self, *};
use crate::syntax::Type;

/// What the hardware runs for an instruction.
#[derive(Clone, Copy)]
pub enum Choice {
    /// Nothing, where its result can just name its sources' registers.
    Rename,
    /// This operation so many times over, on every source.
    Each(&'static str, Unit, u8),
    Steps(Sequence),
}

use Choice::{Each, Rename, Steps};

fn one(mnemonic: &'static str, unit: Unit) -> Choice {
    Each(mnemonic, unit, 1)
}

/// `inputs` counts the sources once other instructions are folded in.
pub fn choose(form: Form, srcs: &[Operand], inputs: usize) -> Choice {
    use Op::*;
    let words = form.ty.rows().max(1) as u8;
    match form.op {
        Mov => Rename,
        Pack(parts) if form.ty.bits() / u32::from(parts) < 32 => Each("PRMT", Alu, parts - words),
        Unpack(4) if form.ty.bits() < 128 => Each("PRMT", Alu, 4 - words),
        Pack(_) | Unpack(_) => Rename,
        Selp => Each("SEL", Alu, words),
        Slct(_) => Each("SEL", Alu, words + 1),
        Cvt(from) => conversion(form, from),
        _ if form.ty == Type::Pred => one("PLOP3", Alu),
        _ if form.ty.is_float() => floating(form, inputs),
        _ => integer(form, srcs, inputs),
    }
}

fn integer(form: Form, srcs: &[Operand], inputs: usize) -> Choice {
    use Op::*;
    let is_wide = form.ty.bits() == 64;
    let words = 1 + u8::from(is_wide);
    let constant = srcs.get(1).and_then(|source| source.constant());
    let is_shift = constant.is_some_and(u64::is_power_of_two);
    match (form.op, is_wide) {
        (Add | Sub | Neg, false) if inputs < 3 && form.is_plain() => one("IADD3", Move),
        (Add | Sub | Neg, false) => one("IADD3", Alu),
        (Add | Sub | Neg, true) => Steps(ADD_64),
        (Mul | Mad, false) if is_shift => one("LEA", Move),
        (Mul | Mad, true) if is_shift => Steps(SHIFT_ADD_64),
        (Mul | Mad, false) => one("IMAD", Imad),
        (Mul | Mad, true) => Steps(MULTIPLY_64),
        (MulWide | MadWide | MulHi | MadHi, false) if form.ty.bits() == 16 => one("IMAD", Imad),
        (MulWide | MadWide, _) => one("IMAD.WIDE", ImadWide),
        (MulHi | MadHi, false) => one("IMAD.HI", ImadHigh),
        (MulHi | MadHi, true) => Steps(MULTIPLY_HIGH_64),
        (Mul24 | Mul24Hi | Mad24 | Mad24Hi, _) => Steps(MULTIPLY_24),
        (Div | Rem, false) if constant.is_some() => Steps(DIVIDE_BY_CONSTANT),
        (Div | Rem, true) if constant.is_some() => Steps(DIVIDE_64_BY_CONSTANT),
        (Div | Rem, false) => Steps(if form.ty.is_signed() { SIGNED_REMAINDER } else { REMAINDER }),
        (Div | Rem, true) => Steps(DIVIDE_64),
        (Dp4a(_) | Dp2aLo(_) | Dp2aHi(_), _) => one("IDP", Imad),
        (Min | Max | Abs, true) => Steps(EXTREME_64),
        (Min | Max, false) => one("VIMNMX", Alu),
        (Setp { .. }, false) => one("ISETP", Alu),
        (Setp { .. }, true) | (Set { .. }, _) => Steps(COMPARE_64),
        (Shl, false) if constant.is_some() => one("IMAD.SHL", Move),
        (Shl | Shr, true) if constant.is_some_and(|count| count >= 32) => one("SHF", Alu),
        (Shl | Shr | ShfLeft | ShfRight, _) => Each("SHF", Alu, words),
        (Popc, true) => Steps(COUNT_BITS_64),
        (Popc, false) => one("POPC", Special),
        (Clz, _) => Steps(COUNT_ZEROS),
        (Bfind | BfindShift | Fns, _) => Each("FLO", Special, words),
        (Brev, _) => Each("BREV", Special, words),
        (Bfe | Bfi, _) => Steps(BIT_FIELD),
        (Video(_), _) => Steps(VIDEO),
        (Prmt(_), _) => one("PRMT", Alu),
        (Abs, false) => one("IABS", Alu),
        _ => Each("LOP3", Alu, words),
    }
}

fn floating(form: Form, inputs: usize) -> Choice {
    use Op::*;
    let ([add, multiply, fused, compare], unit) = match form.ty {
        Type::F32 => (["FADD", "FMUL", "FFMA", "FSETP"], Fp32),
        Type::F64 => (["DADD", "DMUL", "DFMA", "DSETP"], Fp64),
        _ => (["HADD2", "HMUL2", "HFMA2", "HSETP2"], Fp16),
    };
    match form.op {
        Add | Sub | Neg | Abs if inputs < 3 => one(add, unit),
        Mul => one(multiply, unit),
        Setp { .. } | Set { .. } | Testp(_) => one(compare, if unit == Fp32 { Alu } else { unit }),
        Min | Max if unit == Fp64 => Steps(EXTREME_F64),
        Min | Max => one("FMNMX", Alu),
        Copysign => one("LOP3", Alu),
        Div | Rcp | Sqrt | Rsqrt | Sin | Cos | Lg2 | Ex2 | Tanh => transcendental(form),
        _ => one(fused, unit),
    }
}

fn transcendental(form: Form) -> Choice {
    use Op::*;
    let (flushes, is_approximate) = (form.has(Flags::FTZ), form.rounding == Rounding::Approx);
    Steps(match (form.op, form.ty) {
        (_, Type::F64) if flushes => return one("MUFU.64H", Special),
        (Div, Type::F64) => DIVIDE_F64,
        (Rcp, Type::F64) => RECIPROCAL_F64,
        (_, Type::F64) => ROOT_F64,
        (_, ty) if ty.is_packed() => MUFU_PAIR,
        (Div, _) if form.rounding == Rounding::Full => DIVIDE_FULL_RANGE,
        (Div, _) if is_approximate && flushes => DIVIDE_FLUSHED,
        (Div, _) if is_approximate => DIVIDE_APPROXIMATE,
        (Div, _) => DIVIDE_F32,
        (Rcp, _) if !is_approximate => RECIPROCAL_F32,
        (Sqrt, _) if !is_approximate => ROOT_F32,
        (Sin | Cos, _) => SINE,
        (Rcp | Sqrt | Rsqrt | Lg2 | Ex2, Type::F32) if !flushes => SCALED_MUFU,
        _ => return one("MUFU", Special),
    })
}

fn conversion(form: Form, from: Type) -> Choice {
    let to = form.ty;
    match (from.is_float(), to.is_float()) {
        (false, false) if form.has(Flags::SAT) => one("I2I", Convert),
        (false, false) if from.bits() >= 32 && !(from.is_signed() && to.bits() > from.bits()) => Rename,
        (false, false) if from.bits() >= 32 => one("SHF", Alu),
        (false, false) => one("PRMT", Alu),
        (false, true) if to == Type::F32 && from.bits() <= 32 => one("I2FP", Alu),
        (false, true) => one("I2F", Convert),
        (true, false) => one("F2I", Convert),
        _ if form.has(Flags::INTEGRAL) => one("FRND", Convert),
        _ if from == Type::F64 || to == Type::F64 => one("F2F", Convert),
        _ if to == Type::TF32 => Steps(ROUND_TO_TF32),
        _ if from == Type::F16 && to == Type::F32 => one("HADD2.F32", Fp16),
        _ if from == to => one("FADD", Fp32),
        _ => one("F2FP", Alu),
    }
}
