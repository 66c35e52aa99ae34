//! `txq`, `suq` and `istypep`.

use super::{AddressMode, Binding, ChannelKind, Filter, Shape, binding};
use crate::exec::{Trap, WarpView};
use crate::ir::{Effects, Extension, Operand};
use crate::isa::{Row, lanes};
use crate::lower::Builder;
use crate::machine::{MachineOp, MachineReg, Unit};
use crate::syntax::Type;
use crate::syntax::ast::{self, Instruction};
use crate::{Error, Result};

/// Answers from a binding and a level of detail.
type Answer = fn(&Binding, usize) -> u32;

const QUERIES: [(&str, Answer); 15] = [
    ("width", |binding, level| size(binding, level, 0)),
    ("height", |binding, level| size(binding, level, 1)),
    ("depth", |binding, level| size(binding, level, 2)),
    ("array_size", |binding, _| match binding.image.shape {
        Shape::Layered => size(binding, 0, 2),
        Shape::Cubemap => size(binding, 0, 2) / 6,
        _ => 0,
    }),
    ("num_mipmap_levels", |binding, _| binding.image.levels.len() as u32),
    ("num_samples", |_, _| 0),
    ("channel_data_type", |binding, _| channel_data_type(binding)),
    ("channel_order", |binding, _| [0x10b0, 0x10b2, 0x10b5][usize::from(binding.image.format.channels / 2)]),
    ("memory_layout", |binding, _| matches!(binding.image.shape, Shape::Buffer | Shape::Pitched).into()),
    ("normalized_coords", |binding, _| binding.sampler.is_some_and(|sampler| sampler.normalized_coordinates).into()),
    ("force_unnormalized_coords", |_, _| 0),
    ("filter_mode", |binding, _| binding.sampler.is_some_and(|sampler| sampler.filter == Filter::Linear).into()),
    ("addr_mode_0", |binding, _| address_mode(binding, 0)),
    ("addr_mode_1", |binding, _| address_mode(binding, 1)),
    ("addr_mode_2", |binding, _| address_mode(binding, 2)),
];

fn size(binding: &Binding, level: usize, axis: usize) -> u32 {
    binding.image.levels.get(level).map_or(0, |level| level.size[axis])
}

/// OpenCL's number for the format.
fn channel_data_type(binding: &Binding) -> u32 {
    let (format, is_normalized) =
        (binding.image.format, binding.sampler.is_some_and(|sampler| sampler.normalized_values));
    let for_bytes = match (format.kind, is_normalized) {
        (ChannelKind::Signed, true) => 0x10d0,
        (ChannelKind::Unsigned, true) => 0x10d2,
        (ChannelKind::Signed, false) => 0x10d7,
        (ChannelKind::Unsigned, false) => 0x10da,
        (ChannelKind::Float, _) => 0x10dc,
    };
    for_bytes + format.channel_bytes.ilog2()
}

fn address_mode(binding: &Binding, axis: usize) -> u32 {
    match binding.sampler.unwrap_or_default().address_modes[axis] {
        AddressMode::Wrap => 0,
        AddressMode::Mirror => 1,
        AddressMode::Clamp => 3,
        AddressMode::Border => 4,
    }
}

/// Reads a handle and a level.
#[derive(Debug)]
enum Query {
    Attribute(Answer),
    IsOfType(Type),
}

pub(super) fn lower<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    let wrong = || Error::invalid(format!("`{}` is no query that PTX has", instruction.mnemonic()));
    let (query, result) = match instruction.opcode {
        "istypep" => (Query::IsOfType(instruction.types().next().ok_or_else(wrong)?), Type::Pred),
        _ => (Query::Attribute(QUERIES.iter().find(|(name, _)| instruction.has(name)).ok_or_else(wrong)?.1), Type::B32),
    };
    let (to, handle, level) = match &instruction.operands[..] {
        [to, handle] => (to, handle, Operand::word(0)),
        [to, handle, level] if instruction.has("level") => (to, handle, builder.source(level, Type::B32)?),
        _ => return Err(wrong()),
    };
    let handle = match *handle {
        ast::Operand::Address(Some(name), 0) => builder.source(&ast::Operand::Name(name), Type::B64)?,
        _ => builder.source(handle, Type::B64)?,
    };
    let to = builder.destination(to, result)?;
    builder.extension(query, [to], [handle, level]);
    Ok(())
}

impl Extension for Query {
    fn effects(&self) -> Effects {
        Effects { reads: true, ..Effects::NONE }
    }

    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        vec![MachineOp::new("TXQ", Unit::SpecialRegister, writes.iter().copied(), reads.iter().flatten().copied())]
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        match *self {
            Query::Attribute(answer) => {
                let mut answers = Row::default();
                for lane in lanes(warp.lanes()) {
                    answers.0[lane] = answer(binding(warp, 0, lane)?, warp.source(1).0[lane] as usize);
                }
                warp.set(0, &answers);
            }
            Query::IsOfType(ty) => {
                let type_of = |binding: &Binding| if binding.sampler.is_some() { Type::TexRef } else { Type::SurfRef };
                let holds = |&lane: &usize| warp.info().textures.get(warp.source_u64(0, lane)).map(type_of) == Some(ty);
                warp.set_predicate(0, lanes(warp.lanes()).filter(holds).fold(0, |mask, lane| mask | 1 << lane));
            }
        }
        Ok(())
    }
}
