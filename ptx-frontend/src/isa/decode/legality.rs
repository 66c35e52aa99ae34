//! The types, roundings and flags that each operation allows.

use super::modifiers::{FLAGS, ROUNDINGS};
use crate::isa::{Flags, Form, Op, Rounding};
use crate::syntax::Type::{self, *};
use crate::{Error, Result};

/// What an operation allows on one type: its roundings and its flags.
type Allowed = (&'static [Rounding], Flags);

const NONE: &[Rounding] = &[Rounding::Unstated];
const APPROX: &[Rounding] = &[Rounding::Approx];
const NEAREST: &[Rounding] = &[Rounding::Nearest];
const NEAREST_OR_NONE: &[Rounding] = &[Rounding::Nearest, Rounding::Unstated];
const NEAREST_OR_ZERO: &[Rounding] = &[Rounding::Nearest, Rounding::Zero];
const IEEE: &[Rounding] = &[Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up];
const IEEE_OR_NONE: &[Rounding] =
    &[Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up, Rounding::Unstated];
const IEEE_OR_APPROX: &[Rounding] =
    &[Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up, Rounding::Approx];
const DIVISION: &[Rounding] =
    &[Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up, Rounding::Approx, Rounding::Full];
const TO_TF32: &[Rounding] = &[Rounding::NearestAway, Rounding::Nearest, Rounding::Zero];

/// The error's cause reads on from the instruction's name.
pub(super) fn check(form: &Form) -> Result<()> {
    let allowed = match form.op {
        Op::Cvt(from) => conversion(form, from),
        _ if form.ty.is_float() => float(form),
        op => integer(op, form.ty).map(|flags| (NONE, flags)),
    };
    let Some((roundings, flags)) = allowed.filter(|_| second_type_fits(form)) else {
        return Err(Error::invalid(match form.op {
            Op::Cvt(_) | Op::Set { .. } | Op::Slct(_) | Op::Dp4a(_) | Op::Dp2aLo(_) | Op::Dp2aHi(_) => {
                "does not exist for this pair of types".to_owned()
            }
            _ => format!("does not exist for {}", form.ty),
        }));
    };
    let integral = if flags.any(Flags::INTEGRAL) { Flags::INTEGRAL } else { Flags::NONE };
    if !roundings.contains(&form.rounding) || form.has(Flags::INTEGRAL) != flags.any(Flags::INTEGRAL) {
        let fitting =
            ROUNDINGS.iter().filter(|(_, (rounding, flag))| roundings.contains(rounding) && *flag == integral);
        let names: Vec<_> = fitting.map(|(name, _)| format!(".{name}")).collect();
        let cause =
            if names.is_empty() { "takes no rounding".to_owned() } else { format!("takes {}", names.join(" or ")) };
        return Err(Error::invalid(cause));
    }
    match form.flags.without(flags) {
        Flags::NONE => Ok(()),
        excess => Err(Error::invalid(match FLAGS.iter().find(|(_, flag)| excess.any(*flag)) {
            Some((name, _)) => format!("cannot take `.{name}`"),
            None => "has no form with a carry".to_owned(),
        })),
    }
}

fn second_type_fits(form: &Form) -> bool {
    match form.op {
        Op::Slct(sign) => matches!(sign, S32 | F32),
        Op::Dp4a(b) | Op::Dp2aLo(b) | Op::Dp2aHi(b) => matches!(b, U32 | S32),
        Op::Set { to, .. } if form.ty.is_packed() => matches!(to, U32 | S32) || to == form.ty,
        Op::Set { to: U16 | S16, .. } => matches!(form.ty, F16 | BF16),
        Op::Set { to, .. } => matches!(to, U32 | S32 | F32 | F16 | BF16),
        _ => true,
    }
}

fn integer(op: Op, ty: Type) -> Option<Flags> {
    use Op::*;
    let carry = Flags::CARRY_IN | Flags::CARRY_OUT;
    Some(match (op, ty) {
        (Add | Sub | MadHi, S32) => carry | Flags::SAT,
        (Add | Sub | Mad | MadHi, U32 | S32 | U64 | S64) => carry,
        (Min | Max, S32 | S16x2) => Flags::RELU,
        (Mad24Hi, S32) | (CvtPack(_), _) => Flags::SAT,
        (Video(_), _) => Flags::SAT | Flags::CLAMP,
        (ShfLeft | ShfRight | Bmsk, B32) | (Szext, U32 | S32) => Flags::CLAMP,
        (Slct(F32), B16 | B32 | B64 | U16 | U32 | U64 | S16 | S32 | S64) => Flags::FTZ,
        (Add | Min | Max, U16x2 | S16x2)
        | (Add | Sub | Mul | MulHi | Mad | MadHi | Sad | Div | Rem | Min | Max, U16 | U32 | U64 | S16 | S32 | S64)
        | (MulWide | MadWide, U16 | U32 | S16 | S32)
        | (Mul24 | Mul24Hi | Mad24 | Mad24Hi | Dp4a(_) | Dp2aLo(_) | Dp2aHi(_), U32 | S32)
        | (Abs | Neg, S16 | S32 | S64)
        | (Mov | And | Or | Xor | Not, Pred)
        | (And | Or | Xor | Not | Cnot | Shl, B16 | B32 | B64)
        | (Mov | Pack(_) | Unpack(_), B16 | B32 | B64 | B128)
        | (
            Mov | Shr | Setp { .. } | Set { .. } | Selp | Slct(_),
            B16 | B32 | B64 | U16 | U32 | U64 | S16 | S32 | S64,
        )
        | (Lop3(..) | Fns | Prmt(_), B32)
        | (Popc | Clz | Brev | Bfi, B32 | B64)
        | (Bfind | BfindShift | Bfe, U32 | U64 | S32 | S64) => Flags::NONE,
        _ => return None,
    })
}

fn float(form: &Form) -> Option<Allowed> {
    use Op::*;
    let ftz_sat = Flags::FTZ | Flags::SAT;
    let extremes = Flags::NAN | Flags::XORSIGN_ABS;
    Some(match (form.op, form.ty.element()) {
        // Up to PTX 3.1, `mad` needed no rounding.
        (Add | Sub | Mul | Fma, F32) => (IEEE_OR_NONE, ftz_sat),
        (Add | Sub | Mul | Fma, F64) => (IEEE_OR_NONE, Flags::NONE),
        (Add | Sub | Mul, F16) => (NEAREST_OR_NONE, ftz_sat),
        (Add | Sub | Mul, BF16) => (NEAREST_OR_NONE, Flags::NONE),
        (Fma, F16) => (NEAREST, ftz_sat | Flags::RELU | Flags::OOB),
        (Fma, BF16) => (NEAREST, Flags::RELU | Flags::OOB),
        (Div, F32) => (DIVISION, Flags::FTZ),
        (Div | Sqrt, F64) => (IEEE, Flags::NONE),
        (Rcp | Sqrt, F32) | (Rcp, F64) => (IEEE_OR_APPROX, Flags::FTZ),
        (Rsqrt, F32 | F64) | (Sin | Cos | Lg2 | Ex2, F32) | (Ex2, BF16) => (APPROX, Flags::FTZ),
        (Tanh, F32 | F16 | BF16) | (Ex2, F16) => (APPROX, Flags::NONE),
        (Min | Max, F32 | F16) => (NONE, extremes | Flags::FTZ),
        (Min | Max, BF16) => (NONE, extremes),
        (Abs | Neg | Setp { .. } | Set { .. }, F32 | F16) | (Slct(F32), F32 | F64) => (NONE, Flags::FTZ),
        (Abs | Neg | Setp { .. } | Set { .. }, F64 | BF16)
        | (Min | Max, F64)
        | (Mov | Selp | Slct(_) | Testp(_) | Copysign, F32 | F64) => (NONE, Flags::NONE),
        _ => return None,
    })
}

fn conversion(form: &Form, from: Type) -> Option<Allowed> {
    let to = form.ty;
    let is_integer = |ty: Type| ty.is_integer() && !ty.is_packed();
    let general = if [from, to].contains(&F32) { Flags::FTZ | Flags::SAT } else { Flags::SAT };
    let narrowing = Flags::RELU | Flags::SATFINITE;
    Some(match (to, from) {
        _ if is_integer(to) && is_integer(from) => (NONE, Flags::SAT),
        (F16 | BF16 | F32 | F64, _) if is_integer(from) => (IEEE, general),
        (_, F16 | BF16 | F32 | F64) if is_integer(to) => (IEEE, general | Flags::INTEGRAL),
        (F16 | BF16 | F32 | F64, _) if to == from && form.has(Flags::INTEGRAL) => (IEEE, general | Flags::INTEGRAL),
        (F16 | BF16 | F32 | F64, _) if to == from => (NONE, general),
        (F16 | BF16, F32) => (IEEE, general | narrowing),
        (F16 | BF16 | F32, F64) => (IEEE, general),
        (F16 | F32 | F64, BF16) | (BF16, F16) => (IEEE_OR_NONE, general),
        (F32 | F64, F16) | (F64, F32) => (NONE, general),
        (F16x2 | BF16x2, F32) => (NEAREST_OR_ZERO, narrowing),
        (TF32, F32) => (TO_TF32, narrowing),
        (E4M3x2 | E5M2x2, F32 | F16x2) if form.has(Flags::SATFINITE) => (NEAREST, narrowing),
        (F16x2, E4M3x2 | E5M2x2) => (NEAREST, Flags::RELU),
        _ => return None,
    })
}
