//! The operation that each opcode names.

use super::Operands;
use super::modifiers::{COMPARISONS, Modifiers, after_hopper};
use crate::isa::{BoolOp, Compare, Flags, FloatTest, Form, Op, Permute, Rounding};
use crate::syntax::ast::{Immediate, Operand};
use crate::syntax::{Class, Type};
use crate::{Error, Result};

/// Every opcode that [`decode`](super::decode) knows, in order.
#[rustfmt::skip]
pub const OPCODES: [&str; 77] = [
    "abs", "add", "addc", "and", "bfe", "bfi", "bfind", "bmsk", "brev", "clz", "cnot", "copysign", "cos", "cvt", "div",
    "dp2a", "dp4a", "ex2", "fma", "fns", "lg2", "lop3", "mad", "mad24", "madc", "max", "min", "mov", "mul", "mul24",
    "neg", "not", "or", "popc", "prmt", "rcp", "rem", "rsqrt", "sad", "selp", "set", "setp", "shf", "shl", "shr", "sin",
    "slct", "sqrt", "sub", "subc", "szext", "tanh", "testp", "vabsdiff", "vabsdiff2", "vabsdiff4", "vadd", "vadd2",
    "vadd4", "vavrg2", "vavrg4", "vmad", "vmax", "vmax2", "vmax4", "vmin", "vmin2", "vmin4", "vset", "vset2", "vset4",
    "vshl", "vshr", "vsub", "vsub2", "vsub4", "xor",
];

const BOOL_OPS: [(&str, BoolOp); 3] = [("and", BoolOp::And), ("or", BoolOp::Or), ("xor", BoolOp::Xor)];

const UNSIGNED_COMPARISONS: [(&str, Compare); 4] =
    [("lo", Compare::Lt), ("ls", Compare::Le), ("hi", Compare::Gt), ("hs", Compare::Ge)];

const PERMUTES: [(&str, Permute); 6] = [
    ("f4e", Permute::F4e),
    ("b4e", Permute::B4e),
    ("rc8", Permute::Rc8),
    ("ecl", Permute::Ecl),
    ("ecr", Permute::Ecr),
    ("rc16", Permute::Rc16),
];

const FLOAT_TESTS: [(&str, FloatTest); 6] = [
    ("finite", FloatTest::Finite),
    ("infinite", FloatTest::Infinite),
    ("number", FloatTest::Number),
    ("notanumber", FloatTest::NotANumber),
    ("normal", FloatTest::Normal),
    ("subnormal", FloatTest::Subnormal),
];

/// The form of anything but a video instruction. Takes from `operands` whatever is part of the form.
pub(super) fn form(opcode: &str, modifiers: &mut Modifiers, operands: &mut Operands) -> Result<Form> {
    let (op, ty) = match opcode {
        "cvt" if modifiers.has("pack") => cvt_pack(modifiers)?,
        "cvt" | "slct" | "set" | "dp4a" | "dp2a" => with_two_types(opcode, modifiers)?,
        "add" | "sub" | "fma" if matches!(modifiers.types[..], [Type::F32, Type::F16 | Type::BF16]) => {
            return Err(after_hopper());
        }
        _ => {
            let [ty] = modifiers.types()?;
            (with_one_type(opcode, ty, modifiers, operands)?, ty)
        }
    };
    let carry = if matches!(opcode, "addc" | "subc" | "madc") { Flags::CARRY_IN } else { Flags::NONE };
    Ok(Form { rounding: modifiers.rounding, ..Form::new(op, ty) }.with(modifiers.flags | carry))
}

fn with_one_type(opcode: &str, ty: Type, modifiers: &mut Modifiers, operands: &mut Operands) -> Result<Op> {
    if matches!(opcode, "shf" | "bmsk" | "szext") {
        modifiers.clamp_or_wrap()?;
    }
    Ok(match opcode {
        "mov" => mov(ty, operands)?,
        "add" | "addc" => Op::Add,
        "sub" | "subc" => Op::Sub,
        "mul" if ty.is_float() => Op::Mul,
        "mul" => modifiers.require(&[("lo", Op::Mul), ("hi", Op::MulHi), ("wide", Op::MulWide)])?,
        "fma" if modifiers.rounding == Rounding::Unstated => {
            return Err(Error::invalid("needs a rounding such as .rn"));
        }
        "fma" => Op::Fma,
        "mad" if ty.is_float() => Op::Fma,
        "mad" | "madc" => modifiers.require(&[("lo", Op::Mad), ("hi", Op::MadHi), ("wide", Op::MadWide)])?,
        "mul24" => modifiers.require(&[("lo", Op::Mul24), ("hi", Op::Mul24Hi)])?,
        "mad24" => modifiers.require(&[("lo", Op::Mad24), ("hi", Op::Mad24Hi)])?,
        "min" | "max" if ty == Type::F32 && operands.sources.len() == 3 => return Err(after_hopper()),
        "min" => Op::Min,
        "max" => Op::Max,
        "sad" => Op::Sad,
        "div" => Op::Div,
        "rem" => Op::Rem,
        "abs" => Op::Abs,
        "neg" => Op::Neg,
        "and" => Op::And,
        "or" => Op::Or,
        "xor" => Op::Xor,
        "not" => Op::Not,
        "cnot" => Op::Cnot,
        "lop3" => Op::Lop3(lookup_table(operands)?, modifiers.take(&BOOL_OPS[..2])),
        "shl" => Op::Shl,
        "shr" => Op::Shr,
        "shf" => modifiers.require(&[("l", Op::ShfLeft), ("r", Op::ShfRight)])?,
        "popc" => Op::Popc,
        "clz" => Op::Clz,
        "bfind" => modifiers.take(&[("shiftamt", Op::BfindShift)]).unwrap_or(Op::Bfind),
        "fns" => Op::Fns,
        "brev" => Op::Brev,
        "bfe" => Op::Bfe,
        "bfi" => Op::Bfi,
        "bmsk" => Op::Bmsk,
        "szext" => Op::Szext,
        "prmt" => Op::Prmt(modifiers.take(&PERMUTES).unwrap_or(Permute::Generic)),
        "setp" => {
            let pair = operands.destinations.len() > 1;
            Op::Setp { compare: comparison(ty, modifiers)?, combine: modifiers.take(&BOOL_OPS), pair }
        }
        "selp" => Op::Selp,
        "testp" => Op::Testp(modifiers.require(&FLOAT_TESTS)?),
        "copysign" => Op::Copysign,
        "rcp" => Op::Rcp,
        "sqrt" => Op::Sqrt,
        "rsqrt" => Op::Rsqrt,
        "sin" => Op::Sin,
        "cos" => Op::Cos,
        "lg2" => Op::Lg2,
        "ex2" => Op::Ex2,
        "tanh" => Op::Tanh,
        _ => return Err(Error::invalid("is not an instruction")),
    })
}

fn with_two_types(opcode: &str, modifiers: &mut Modifiers) -> Result<(Op, Type)> {
    let [first, second] = modifiers.types()?;
    let op = match opcode {
        "set" => {
            let op = Op::Set { compare: comparison(second, modifiers)?, combine: modifiers.take(&BOOL_OPS), to: first };
            return Ok((op, second));
        }
        "cvt" => Op::Cvt(second),
        "slct" => Op::Slct(second),
        "dp4a" => Op::Dp4a(second),
        _ => modifiers.require(&[("lo", Op::Dp2aLo(second)), ("hi", Op::Dp2aHi(second))])?,
    };
    Ok((op, first))
}

fn comparison(ty: Type, modifiers: &mut Modifiers) -> Result<Compare> {
    match ty.class() {
        Class::Float => modifiers.require(&COMPARISONS),
        Class::Bits => modifiers.require(&COMPARISONS[..2]),
        Class::Unsigned => {
            modifiers.take(&UNSIGNED_COMPARISONS).map_or_else(|| modifiers.require(&COMPARISONS[..6]), Ok)
        }
        _ => modifiers.require(&COMPARISONS[..6]),
    }
}

fn mov(ty: Type, operands: &mut Operands) -> Result<Op> {
    let count = |parts: &[Operand]| match parts.len() as u32 {
        count @ (2 | 4) if ty.bits() >= 8 * count => Ok(count as u8),
        count => Err(Error::invalid(format!("cannot split {ty} into {count} parts"))),
    };
    Ok(match (&operands.destinations[..], &operands.sources[..]) {
        ([Operand::Vector(parts)], _) => {
            let op = Op::Unpack(count(parts)?);
            operands.destinations = parts.iter().cloned().collect();
            op
        }
        (_, [Operand::Vector(parts)]) => {
            let op = Op::Pack(count(parts)?);
            operands.sources = parts.iter().cloned().collect();
            op
        }
        _ => Op::Mov,
    })
}

fn lookup_table(operands: &mut Operands) -> Result<u8> {
    let Some(&Operand::Immediate(Immediate::Integer(table))) = operands.sources.get(3) else {
        return Err(Error::invalid("needs a constant table after its three sources"));
    };
    operands.sources.remove(3);
    // An expression such as `~0xf0` has ones above the table.
    Ok(table as u8)
}

fn cvt_pack(modifiers: &mut Modifiers) -> Result<(Op, Type)> {
    use Type::{B32, S8, S16, S32, U8, U16, U32};
    let sub_byte = [("u4", (4, U32)), ("s4", (4, S32)), ("u2", (2, U32)), ("s2", (2, S32))];
    let (width, ty) = match modifiers.types[..] {
        [U16, S32] => (16, U32),
        [S16, S32] => (16, S32),
        [U8, S32, B32] => (8, U32),
        [S8, S32, B32] => (8, S32),
        [S32, B32] => modifiers.require(&sub_byte)?,
        _ => return Err(Error::invalid("packs .s32 into integers of 16, 8, 4 or 2 bits")),
    };
    Ok((Op::CvtPack(width), ty))
}
