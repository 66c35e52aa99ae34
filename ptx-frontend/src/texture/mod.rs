//! Textures and surfaces: what is bound to a launch, and the instructions that use it.

mod bindings;
mod cube;
mod fetch;
mod filter;
mod footprint;
mod geometry;
mod image;
mod plain;
mod query;
mod sampler;
mod srgb;
mod surface;
mod texel;

pub use bindings::{Binding, TextureBindings, reference_handle};
pub use image::{ChannelKind, Format, Image, Level, Shape};
pub use sampler::{AddressMode, Filter, Sampler};

use crate::Result;
use crate::exec::{FaultKind, Trap, WarpView};
use crate::isa::LANES;
use crate::lower::Builder;
use crate::machine::LaneMask;
use crate::syntax::ast::Instruction;

/// A value for each lane.
type Lanes<T> = [T; LANES];

/// Builds [`Lanes`] in a form that the compiler vectorises.
#[inline(always)]
fn each<T: Copy + Default>(value: impl Fn(usize) -> T) -> Lanes<T> {
    let mut values = [T::default(); LANES];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

#[inline(always)]
fn mask_of(holds: impl Fn(usize) -> bool) -> LaneMask {
    // Read through memory, which the compiler reduces with vectors.
    std::hint::black_box(&each(|lane| u32::from(holds(lane)) << lane)).iter().fold(0, |mask, bit| mask | bit)
}

/// Lowers `instruction` if it is one of this module's, and tells whether it was.
pub(crate) fn lower<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<bool> {
    match instruction.opcode {
        "tex" | "tld4" => fetch::lower(builder, instruction)?,
        "txq" | "suq" | "istypep" => query::lower(builder, instruction)?,
        "suld" | "sust" | "sured" => surface::lower(builder, instruction)?,
        _ => return Ok(false),
    }
    Ok(true)
}

/// What the handle in `lane` of a source names.
#[inline]
fn binding<'b>(warp: &WarpView<'_, 'b>, source: usize, lane: usize) -> Result<&'b Binding, Trap> {
    let handle = warp.source_u64(source, lane);
    let cause = || format!("no texture or surface was bound to the handle {handle:#x} at the launch");
    warp.info().textures.get(handle).ok_or_else(|| Trap::new(FaultKind::IllegalAddress, lane, cause()))
}
