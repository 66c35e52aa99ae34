//! What each form computes for one thread, as pure functions.
//!
//! Where the manual leaves a result open, or the H100 departs from it, these follow the H100.

pub(super) mod approximate;
pub(super) mod bits;
pub(super) mod compare;
mod convert;
pub(super) mod double;
mod float;
pub(super) mod format;
pub(super) mod integer;
pub(super) mod rounding;
mod video;

use super::{Flags, Form, Op};
use crate::syntax::Type;

/// The sources or results of a form. Sources are extended with zeros; results may have junk above their width.
pub(super) type Values = [u64; 4];

/// Computes any form whose operands have at most 64 bits. Negated predicates are already negated.
pub(super) fn compute(form: &Form, sources: Values) -> Values {
    let [a, b, c, d] = sources;
    let ty = form.ty;
    let result = match form.op {
        Op::Mov => a,
        Op::Pack(parts) => {
            let width = ty.bits() / u32::from(parts);
            sources[..parts.into()].iter().rev().fold(0, |whole, part| whole << width | part)
        }
        Op::Unpack(parts) => {
            return [0, 1, 2, 3].map(|part| a.unbounded_shr(part * ty.bits() / u32::from(parts)));
        }
        Op::Selp => [b, a][c as usize],
        Op::Slct(sign) => [b, a][usize::from(compare::is_not_negative(form, sign, c))],
        Op::Setp { compare, combine, .. } => {
            let [p, q] = compare::setp(form, compare, combine, a, b, c != 0);
            return [p.into(), q.into(), 0, 0];
        }
        Op::Set { compare, combine, to } => compare::set(form, compare, combine, to, [a, b, c]),
        Op::Testp(test) => compare::testp(test, ty, a).into(),
        Op::Lop3(table, combine) => {
            let word = bits::lop3(table, a as u32, b as u32, c as u32);
            return [word.into(), compare::join(combine, word != 0, d != 0).into(), 0, 0];
        }
        Op::Cvt(from) => convert::cvt(form, from, a, b),
        Op::CvtPack(width) => convert::pack(ty, width.into(), a, b, c),
        Op::Video(video) => video::compute(form, &video, a as u32, b as u32, c as u32).into(),
        _ if form.has(Flags::CARRY_IN | Flags::CARRY_OUT) => return integer::with_carry(form, sources),
        _ if ty.is_packed() => {
            let element = Form { ty: ty.element(), ..*form };
            let half = |shift: u32| compute(&element, sources.map(|pair| pair >> shift & 0xffff))[0] & 0xffff;
            half(0) | half(16) << 16
        }
        _ if ty == Type::F64 => double::compute(form, a, b, c),
        _ if ty.is_float() => float::compute(form, a, b, c),
        _ => integer::compute(form, sources),
    };
    [result, 0, 0, 0]
}
