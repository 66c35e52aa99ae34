//! From an instruction as written to a checked form and its operands.

mod legality;
mod modifiers;
mod opcodes;
mod video;

use smallvec::SmallVec;

use self::modifiers::Modifiers;
pub use self::opcodes::OPCODES;
use super::{Flags, Form, Op};
use crate::syntax::ast::{Immediate, Instruction, Operand};
use crate::syntax::{Class, Type};
use crate::{Error, Result};

/// An operand of a decoded instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument<'a> {
    /// A `Name` or `Component`; as a source also an `Offset` or `Element`, which stands for an address.
    Named(Operand<'a>),
    /// A source's bits, already in its type.
    Immediate(u64),
    /// The carry flag: a predicate of the thread that has no name.
    Carry,
    /// A destination that is dropped.
    Sink,
}

/// A checked instruction, whose operands line up with [`Form::destination_types`] and [`Form::source_types`].
#[derive(Clone, Debug, PartialEq)]
pub struct Decoded<'a> {
    /// The operation.
    pub form: Form,
    /// What it writes.
    pub destinations: SmallVec<[Argument<'a>; 2]>,
    /// What it reads.
    pub sources: SmallVec<[Argument<'a>; 4]>,
}

/// An instruction's operands, with pairs and vectors taken apart.
struct Operands<'a> {
    destinations: SmallVec<[Operand<'a>; 2]>,
    sources: SmallVec<[Operand<'a>; 5]>,
}

type RegisterType<'f, 'a> = &'f dyn Fn(&Operand<'a>) -> Option<Type>;

/// Decodes and checks a register-to-register instruction, less its guard; `None` if it is of another kind, as is a
/// `mov.v2` or `mov.v4`. The error has no place yet.
///
/// `register_type` gives the declared type of a `Name` or `Component` that is a scalar register, and `None` for any
/// other (special registers, variables), which is then not checked. A register may be wider than its operand only
/// in a `cvt`: a source is then its low bits.
pub fn decode<'a>(
    instruction: &Instruction<'a>,
    register_type: &dyn Fn(&Operand<'a>) -> Option<Type>,
) -> Result<Option<Decoded<'a>>> {
    let is_vector_move = instruction.opcode == "mov" && (instruction.has("v2") || instruction.has("v4"));
    if is_vector_move || OPCODES.binary_search(&instruction.opcode).is_err() {
        return Ok(None);
    }
    let named = |error: Error| Error::new(error.kind(), format!("`{:.80}` {}", instruction.mnemonic(), error.cause()));
    decode_known(instruction, register_type).map(Some).map_err(named)
}

fn decode_known<'a>(instruction: &Instruction<'a>, register_type: RegisterType<'_, 'a>) -> Result<Decoded<'a>> {
    let Some((destination, sources)) = instruction.operands.split_first() else {
        return Err(Error::invalid("needs operands"));
    };
    let mut operands = Operands {
        destinations: match destination {
            Operand::Pair(first, second) => [(**first).clone(), (**second).clone()].into(),
            other => [unbraced(other)].into_iter().collect(),
        },
        sources: sources.iter().map(unbraced).collect(),
    };
    let mut modifiers = Modifiers::new(&instruction.modifiers)?;
    let mut form = if instruction.opcode.starts_with('v') {
        video::form(instruction.opcode, &mut modifiers, &mut operands)?
    } else {
        opcodes::form(instruction.opcode, &mut modifiers, &mut operands)?
    };
    modifiers.finish()?;
    legality::check(&form)?;

    let result_register = operands.destinations.first().and_then(register_type);
    if matches!(form.op, Op::Cvt(_)) && form.ty.bits() < 64 && result_register.is_some_and(|ty| ty.bits() == 64) {
        form = form.with(Flags::WIDE_RESULT);
    }
    let destinations = destinations(&form, operands.destinations, register_type)?;
    let sources = self::sources(&mut form, operands.sources, register_type)?;
    Ok(Decoded { form, destinations, sources })
}

/// `{a}` is `a`.
fn unbraced<'a>(operand: &Operand<'a>) -> Operand<'a> {
    match operand {
        Operand::Vector(items) if items.len() == 1 => items[0].clone(),
        other => other.clone(),
    }
}

fn check_count(what: &str, expected: usize, found: usize) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    Err(Error::invalid(format!("takes {expected} {what}{}, not {found}", if expected == 1 { "" } else { "s" })))
}

fn destinations<'a>(
    form: &Form,
    operands: SmallVec<[Operand<'a>; 2]>,
    register_type: RegisterType<'_, 'a>,
) -> Result<SmallVec<[Argument<'a>; 2]>> {
    let types = form.destination_types();
    let carry = form.has(Flags::CARRY_OUT).then_some(Ok(Argument::Carry));
    check_count("destination", types.len() - carry.iter().len(), operands.len())?;
    let argument = |(operand, ty)| match operand {
        Operand::Sink => Ok(Argument::Sink),
        Operand::Name(_) | Operand::Component(..) => {
            register(form, operand, if matches!(form.op, Op::Cvt(_)) { form.ty } else { ty }, register_type)
        }
        _ => Err(Error::invalid("needs a register as its destination")),
    };
    operands.into_iter().zip(types).map(argument).chain(carry).collect()
}

fn sources<'a>(
    form: &mut Form,
    operands: SmallVec<[Operand<'a>; 5]>,
    register_type: RegisterType<'_, 'a>,
) -> Result<SmallVec<[Argument<'a>; 4]>> {
    let types = form.source_types();
    let carry = form.has(Flags::CARRY_IN).then_some(Ok(Argument::Carry));
    check_count("source", types.len() - carry.iter().len(), operands.len())?;
    let argument = |(index, (operand, ty)): (usize, (Operand<'a>, Type))| match operand {
        Operand::Name(_) | Operand::Component(..) => register(form, operand, ty, register_type),
        Operand::Offset(..) | Operand::Element { .. } if !ty.is_float() => Ok(Argument::Named(operand)),
        Operand::Not(name) if ty == Type::Pred => {
            form.negated |= 1 << index;
            register(form, Operand::Name(name), ty, register_type)
        }
        // It could mean a value or its bits.
        Operand::Immediate(Immediate::Integer(value)) if value != 0 && matches!(ty, Type::F32 | Type::F64) => {
            Err(Error::invalid(format!("needs {ty}, not an integer constant")))
        }
        Operand::Immediate(immediate) => {
            let refused = |_| Error::invalid(format!("needs {ty}, not a floating-point constant"));
            immediate.to_bits(ty).map(Argument::Immediate).map_err(refused)
        }
        _ => Err(Error::invalid(format!("needs a {ty} register or constant as source {}", index + 1))),
    };
    operands.into_iter().zip(types).enumerate().map(argument).chain(carry).collect()
}

/// Checks a register's declared type against its operand's.
fn register<'a>(
    form: &Form,
    operand: Operand<'a>,
    ty: Type,
    register_type: RegisterType<'_, 'a>,
) -> Result<Argument<'a>> {
    let (Some(declared), Operand::Name(name) | Operand::Component(name, _)) = (register_type(&operand), &operand)
    else {
        return Ok(Argument::Named(operand));
    };
    let may_be_wider = matches!(form.op, Op::Cvt(_)) && !declared.is_float() && declared.bits() <= 64;
    let size_fits = declared.bits() == ty.bits() || (may_be_wider && declared.bits() > ty.bits());
    // Narrow floats have no registers of their own, and are kept in any of their size.
    let untyped = |ty: Type| ty.class() == Class::Bits || (ty.is_float() && !matches!(ty, Type::F32 | Type::F64));
    if size_fits && (untyped(declared) || untyped(ty) || declared.is_float() == ty.is_float()) {
        return Ok(Argument::Named(operand));
    }
    Err(Error::invalid(format!("needs {ty} where `{name:.80}` is a {declared} register")))
}
