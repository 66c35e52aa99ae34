//! `tensormap.replace` and `tensormap.cp_fenceproxy`, which become plain loads and stores of a [`TensorMap`].

use std::mem::offset_of;

use super::element::{constant, lane, no_such_form, space_of};
use super::tensor_map::TensorMap;
use crate::ir::{AddressSpace, MemoryOp, Opcode, Operand, Order};
use crate::isa::Op;
use crate::lower::{Builder, exactly};
use crate::syntax::Type::{self, B8, B32, B64, U32};
use crate::syntax::ast::Instruction;
use crate::{Error, Result};

/// For each field: its name, offset and type, how many it has, and whether it is stored less one.
const FIELDS: [(&str, usize, Type, i64, bool); 10] = [
    ("global_address", offset_of!(TensorMap, address), B64, 1, false),
    ("rank", offset_of!(TensorMap, last_dimension), B8, 1, false),
    ("box_dim", offset_of!(TensorMap, last_in_box), B8, 5, true),
    ("global_dim", offset_of!(TensorMap, last_index), B32, 5, true),
    ("global_stride", offset_of!(TensorMap, strides), B64, 4, false),
    ("element_stride", offset_of!(TensorMap, skipped), B8, 5, true),
    ("elemtype", offset_of!(TensorMap, element), B8, 1, false),
    ("interleave_layout", offset_of!(TensorMap, interleave), B8, 1, false),
    ("swizzle_mode", offset_of!(TensorMap, swizzle), B8, 1, false),
    ("fill_mode", offset_of!(TensorMap, nan_fill), B8, 1, false),
];

pub(super) fn lower<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    if instruction.has("cp_fenceproxy") {
        return publish(builder, instruction);
    }
    let field = FIELDS.into_iter().find(|field| instruction.has(field.0));
    let (name, start, ty, count, is_less_one) = field.ok_or_else(|| no_such_form(instruction))?;
    let (map, index, value) = match &instruction.operands[..] {
        [map, value] if count == 1 => (map, 0, value),
        [map, index, value] if count > 1 => (map, constant(index, "the dimension")?, value),
        _ => return Err(Error::invalid(format!("the operands do not fit the field `{name}`"))),
    };
    if !(0..count).contains(&index) {
        return Err(Error::invalid(format!("the field `{name}` has no dimension {index}")));
    }
    let space = space_of(instruction);
    let (address, offset) = builder.address(map, space)?;
    let mut value = builder.source(value, if ty == B64 { B64 } else { B32 })?;
    if is_less_one {
        value = builder.value(Op::Sub, U32, &[value, Operand::word(1)]);
    }
    let offset = offset.wrapping_add(start as i32 + index as i32 * ty.bytes() as i32);
    builder.emit(Opcode::Store(MemoryOp { offset, ..MemoryOp::new(space, ty) }), [], [address, value]);
    Ok(())
}

/// Each lane copies one word from shared to global memory.
fn publish<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    let [to, from, _] = exactly(&instruction.operands)?;
    let (to, from) =
        (builder.plain_address(to, AddressSpace::Global)?, builder.plain_address(from, AddressSpace::Shared)?);
    let lane = lane(builder);
    let from = builder.value(Op::Mad, U32, &[lane, Operand::word(4), from]);
    let to = builder.value(Op::MadWide, U32, &[lane, Operand::word(4), to]);
    let word = builder.temporary(B32);
    builder.emit(Opcode::Load(MemoryOp::new(AddressSpace::Shared, B32)), [word], [from]);
    let release = MemoryOp { order: Order::Release, ..MemoryOp::new(AddressSpace::Global, B32) };
    builder.emit(Opcode::Store(release), [], [to, word.into()]);
    Ok(())
}
