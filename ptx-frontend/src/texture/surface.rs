//! `suld`, `sust` and `sured`.

use super::geometry::{Geometry, HANDLE, LAYER, X};
use super::{ChannelKind, Format, Image, binding};
use crate::exec::{FaultKind, Trap, WarpView};
use crate::ir::{AddressSpace, AtomicOp, Effects, Extension};
use crate::isa::{LANES, Row, lanes};
use crate::lower::{Builder, exactly};
use crate::machine::{Access, AccessKind, Addresses, CacheHint, MachineOp, MachineReg, Space, Unit};
use crate::syntax::Type;
use crate::syntax::ast::Instruction;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Load,
    Store,
    Reduce(AtomicOp),
}

/// What an access outside the surface does.
#[derive(Clone, Copy, Debug)]
enum Outside {
    Trap,
    Clamp,
    Zero,
}

/// Reads a place, and then the elements that it stores.
#[derive(Debug)]
struct SurfaceAccess {
    action: Action,
    is_layered: bool,
    /// x counts texels and the elements are channels, where otherwise it counts bytes and they are plain bits.
    is_formatted: bool,
    ty: Type,
    count: usize,
    outside: Outside,
}

const VALUES: usize = X + 3;

pub(super) fn lower<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    let wrong = || Error::invalid(format!("`{}` is no surface access that PTX has", instruction.mnemonic()));
    let action = match instruction.opcode {
        "suld" => Action::Load,
        "sust" => Action::Store,
        _ => Action::Reduce(instruction.modifiers.iter().find_map(|name| AtomicOp::from_name(name)).ok_or_else(wrong)?),
    };
    let outside = if instruction.has("clamp") {
        Outside::Clamp
    } else if instruction.has("zero") {
        Outside::Zero
    } else {
        Outside::Trap
    };
    let count = if instruction.has("v4") { 4 } else { 1 + usize::from(instruction.has("v2")) };
    let ty = instruction.types().next().filter(|ty| (8..=64).contains(&ty.bits()) && ty.bytes() as usize * count <= 16);
    let (geometry, ty, is_formatted) = (Geometry::of(instruction)?, ty.ok_or_else(wrong)?, instruction.has("p"));
    if is_formatted && action == Action::Load {
        return Err(wrong());
    }
    let access = SurfaceAccess { action, is_layered: geometry.is_layered, is_formatted, ty, count, outside };
    let [first, second] = exactly(&instruction.operands)?;
    let mut srcs = geometry.place(builder, if action == Action::Load { second } else { first })?;
    let mut dsts = Vec::new();
    for element in builder.vector(if action == Action::Load { first } else { second }, count as u8)? {
        match action {
            Action::Load => dsts.push(builder.wide_destination(&element, ty)?),
            _ => srcs.push(builder.source(&element, ty)?),
        }
    }
    builder.extension(access, dsts, srcs);
    Ok(())
}

impl SurfaceAccess {
    /// The byte column and the row of a lane's `bytes`; `None` if they are outside, to no effect.
    fn locate(
        &self,
        warp: &WarpView<'_, '_>,
        lane: usize,
        image: &Image,
        bytes: i64,
    ) -> Result<Option<[u32; 2]>, Trap> {
        let coordinate = |source: usize| i64::from(warp.source(source).0[lane] as i32);
        let (scale, [width, height, depth]) =
            (if self.is_formatted { bytes } else { 1 }, image.levels[0].size.map(i64::from));
        let at = [coordinate(X) * scale, coordinate(X + 1), coordinate(if self.is_layered { LAYER } else { X + 2 })];
        if at[0] % bytes != 0 {
            let cause = format!("byte {} of a surface's row is not aligned to {bytes} bytes", at[0]);
            return Err(Trap::new(FaultKind::MisalignedAddress, lane, cause));
        }
        let last = [(width * i64::from(image.format.bytes()) / bytes - 1) * bytes, height - 1, depth - 1];
        let clamped @ [column, y, z] = [0, 1, 2].map(|axis| at[axis].min(last[axis]).max(0));
        match self.outside {
            Outside::Zero if clamped != at => Ok(None),
            Outside::Trap if clamped != at => {
                Err(Trap::new(FaultKind::IllegalAddress, lane, format!("{at:?} is outside the surface")))
            }
            _ => Ok(Some([column as u32, (z * height + y) as u32])),
        }
    }

    /// The bytes that a lane stores.
    fn bytes_to_store(&self, warp: &WarpView<'_, '_>, lane: usize, format: Format) -> [u8; 16] {
        let element = |index: usize| match index {
            _ if index >= self.count => 0,
            _ if self.ty.bits() == 64 => warp.source_u64(VALUES + index, lane),
            _ => u64::from(warp.source(VALUES + index).0[lane]) & self.ty.mask(),
        };
        let converts = self.is_formatted && self.action == Action::Store;
        let size = if converts { format.channel_bytes.into() } else { self.ty.bytes() as usize };
        let mut bytes = [0; 16];
        for (index, bytes) in bytes.chunks_mut(size).enumerate().take(4) {
            let value = if converts { to_channel(format, element(index) as u32).into() } else { element(index) };
            bytes.copy_from_slice(&value.to_le_bytes()[..size]);
        }
        bytes
    }

    /// The type of a reduction. A formatted one is signed if the surface is.
    fn reduced_type(&self, format: Format) -> Type {
        match (self.ty, self.is_formatted && format.kind == ChannelKind::Signed) {
            (Type::B32, true) => Type::S32,
            (Type::B32, false) => Type::U32,
            (Type::B64, true) => Type::S64,
            (Type::B64, false) => Type::U64,
            (ty, _) => ty,
        }
    }
}

/// A 32-bit value as the nearest one that a channel holds.
fn to_channel(format: Format, bits: u32) -> u32 {
    let unused = 32 - 8 * u32::from(format.channel_bytes);
    match format.kind {
        ChannelKind::Float if unused > 0 => half::f16::from_f32(f32::from_bits(bits)).to_bits().into(),
        ChannelKind::Signed => (bits as i32).clamp(i32::MIN >> unused, i32::MAX >> unused) as u32,
        _ => bits.min(u32::MAX >> unused),
    }
}

impl Extension for SurfaceAccess {
    fn effects(&self) -> Effects {
        Effects { reads: self.action != Action::Store, writes: self.action != Action::Load, ..Effects::NONE }
    }

    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        let mnemonic = match self.action {
            Action::Load => "SULD",
            Action::Store => "SUST",
            Action::Reduce(_) => "SURED",
        };
        vec![MachineOp::new(mnemonic, Unit::Memory, writes.iter().copied(), reads.iter().flatten().copied())]
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        let (mut loaded, mut addresses, mut inside, mut lane_bytes) = ([[0u8; 16]; LANES], [0; LANES], 0, 0);
        for lane in lanes(warp.lanes()) {
            let image = &binding(warp, HANDLE, lane)?.image;
            let is_texel = self.is_formatted && self.action == Action::Store;
            lane_bytes = if is_texel { image.format.bytes() } else { self.ty.bytes() * self.count as u32 };
            let Some([column, row]) = self.locate(warp, lane, image, lane_bytes.into())? else { continue };
            let (level, space, size) = (image.levels[0], AddressSpace::Global, lane_bytes as usize);
            let address =
                level.address.wrapping_add(u64::from(row).wrapping_mul(level.pitch)).wrapping_add(column.into());
            match self.action {
                Action::Load => warp.read(lane, space, address, &mut loaded[lane][..size])?,
                Action::Store => {
                    warp.write(lane, space, address, &self.bytes_to_store(warp, lane, image.format)[..size])?
                }
                Action::Reduce(op) => {
                    let bytes = self.bytes_to_store(warp, lane, image.format);
                    warp.reduce(lane, space, address, op, self.reduced_type(image.format), &bytes[..size])?;
                }
            }
            // Arrays are device memory, whose addresses timing sees as they are.
            addresses[lane] = level.address + u64::from(image.timing_offset(level.pitch as u32, column, row));
            inside |= 1 << lane;
        }
        let (kind, space) = match self.action {
            Action::Load => (AccessKind::Load, Space::Texture),
            Action::Store => (AccessKind::Store, Space::Global),
            Action::Reduce(_) => (AccessKind::Reduce, Space::Global),
        };
        if inside != 0 {
            let addresses = Addresses::Scattered(&addresses);
            warp.report(Access { op: 0, kind, space, hint: CacheHint::All, lanes: inside, lane_bytes, addresses });
        }
        for index in 0..if self.action == Action::Load { self.count } else { 0 } {
            let element = |bytes: [u8; 16]| {
                (u128::from_le_bytes(bytes) >> (index as u32 * self.ty.bits())) as u64 & self.ty.mask()
            };
            for word in 0..self.ty.rows() {
                warp.set_word(index, word, &Row(loaded.map(|bytes| (element(bytes) >> (32 * word)) as u32)));
            }
        }
        Ok(())
    }
}
