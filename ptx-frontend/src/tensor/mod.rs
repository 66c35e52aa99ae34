//! Tensor-core instructions, and the copies that feed them.

mod copy;
mod dot;
mod double;
mod element;
#[cfg(target_arch = "x86_64")]
mod exact;
mod fragment;
mod map_edit;
mod matrix_move;
mod mma;
mod product;
mod quad_pair;
mod sparse;
mod tensor_map;
#[cfg(test)]
mod tests;
mod wgmma;
mod wmma;

pub(crate) use dot::outer_loop;
pub(crate) use product::widen_halves;
pub use tensor_map::{ElementType, TensorMap, TensorShape, Traversal};

use crate::Result;
use crate::lower::Builder;
use crate::syntax::ast::Instruction;

/// Lowers `instruction` if it is one of this module's, and tells whether it was.
pub(crate) fn lower<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<bool> {
    match instruction.opcode {
        "mma" => mma::lower(builder, instruction)?,
        "wmma" if instruction.has("mma") => wmma::lower_product(builder, instruction)?,
        "wmma" => fragment::lower_transfer(builder, instruction)?,
        "wgmma" => wgmma::lower(builder, instruction)?,
        "ldmatrix" | "stmatrix" | "movmatrix" => matrix_move::lower(builder, instruction)?,
        "cp" if instruction.has("tensor") => copy::lower(builder, instruction)?,
        "tensormap" => map_edit::lower(builder, instruction)?,
        _ => return Ok(false),
    }
    Ok(true)
}
