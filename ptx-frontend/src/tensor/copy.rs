//! Tensor copies between global and shared memory.

use std::ops::Range;

use bytemuck::Zeroable;

use super::element::{no_such_form, sources};
use super::tensor_map::{ElementType, TensorMap};
use crate::exec::{FaultKind, Trap, WarpView};
use crate::ir::{AddressSpace, AtomicOp, Effects, Extension};
use crate::isa::lanes;
use crate::lower::Builder;
use crate::machine::{Access, AccessKind, Addresses, AsyncGroup, CacheHint, MachineOp, MachineReg, Unit};
use crate::syntax::Type;
use crate::syntax::ast::{self, Instruction};
use crate::{Error, Result};

const CHUNK: usize = 16;
const NAN_FILL: [u8; 2] = 0x7ff7u16.to_le_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Direction {
    Load { multicasts: bool },
    Store(Option<AtomicOp>),
    Prefetch,
}

/// Reads the map's address, the coordinates and any im2col offsets; then the shared address, the `mbarrier` and
/// the blocks of a multicast, as far as it has those.
#[derive(Debug)]
struct TensorCopy {
    direction: Direction,
    rank: usize,
    is_im2col: bool,
    offsets: usize,
}

pub(super) fn lower<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    let is_later =
        |name: &&str| name.starts_with("tile::") || name.starts_with("im2col::") || name.starts_with("cta_group");
    let rank = ["1d", "2d", "3d", "4d", "5d"].iter().position(|name| instruction.has(name));
    let rank =
        1 + rank.filter(|_| !instruction.modifiers.iter().any(is_later)).ok_or_else(|| no_such_form(instruction))?;
    let direction = match instruction {
        _ if instruction.has("prefetch") => Direction::Prefetch,
        _ if instruction.has("bulk_group") => {
            Direction::Store(instruction.modifiers.iter().find_map(|name| AtomicOp::from_name(name)))
        }
        _ => Direction::Load { multicasts: instruction.has("multicast::cluster") },
    };
    let is_im2col = instruction.has("im2col") || instruction.has("im2col_no_offs");
    let offsets = if instruction.has("im2col") { rank.saturating_sub(2) } else { 0 };

    let wrong = || Error::invalid("the operands do not fit this form of tensor copy");
    let (tensor, shared, rest) = match (direction, &instruction.operands[..]) {
        (Direction::Load { .. }, [to, tensor, mbarrier, rest @ ..]) => (tensor, vec![to, mbarrier], rest),
        (Direction::Store(_), [tensor, from, rest @ ..]) => (tensor, vec![from], rest),
        (Direction::Prefetch, [tensor, rest @ ..]) => (tensor, vec![], rest),
        _ => return Err(wrong()),
    };
    let ast::Operand::Coordinates(tensor) = tensor else { return Err(wrong()) };
    let ([map, coordinates], mut rest) = (tensor.as_array().ok_or_else(wrong)?, rest.iter());
    let mut srcs = vec![builder.plain_address(map, AddressSpace::Generic)?];
    srcs.extend(sources(builder, coordinates, Type::B32, rank)?);
    if offsets > 0 {
        srcs.extend(sources(builder, rest.next().ok_or_else(wrong)?, Type::B16, offsets)?);
    }
    for address in shared {
        srcs.push(builder.plain_address(address, AddressSpace::Shared)?);
    }
    if direction == (Direction::Load { multicasts: true }) {
        srcs.push(builder.source(rest.next().ok_or_else(wrong)?, Type::B16)?);
    }
    if rest.len() > usize::from(instruction.has("L2::cache_hint")) {
        return Err(wrong());
    }
    builder.extension(TensorCopy { direction, rank, is_im2col, offsets }, [], srcs);
    Ok(())
}

/// One lane's copy, worked out from its map.
struct Plan {
    lane: usize,
    element: ElementType,
    nan_fill: bool,
    /// For each row, the address of its bytes that lie inside the tensor.
    rows: Vec<Option<u64>>,
    row_bytes: usize,
    /// The bytes of a row that lie inside the tensor.
    inside: Range<usize>,
    /// The bytes from row to row in shared memory: a swizzled row takes the swizzle's whole width.
    pitch: usize,
    swizzle_mask: usize,
}

impl TensorCopy {
    fn plan(&self, warp: &mut WarpView<'_, '_>, lane: usize) -> Result<Plan, Trap> {
        let illegal = |cause| Trap::new(FaultKind::IllegalInstruction, lane, cause);
        let mut map = TensorMap::zeroed();
        warp.read(lane, AddressSpace::Generic, warp.source_u64(0, lane), bytemuck::bytes_of_mut(&mut map))?;
        let element = map.check(self.rank, self.is_im2col).map_err(illegal)?;
        let (mut origin, mut offsets) = ([0; 5], [0; 5]);
        (0..self.rank).for_each(|axis| origin[axis] = (warp.source(1 + axis).0[lane] as i32).into());
        (1..=self.offsets).for_each(|axis| offsets[axis] = (warp.source(self.rank + axis).0[lane] as u16).into());

        let unit = if map.interleave == 0 { element.scalar().bytes().into() } else { 8i64 << map.interleave };
        if origin[0] * unit % CHUNK as i64 != 0 {
            return Err(illegal("a tensor copy starts at a column that is not a multiple of 16 bytes"));
        }
        let is_store = matches!(self.direction, Direction::Store(_));
        if is_store && origin.iter().any(|&index| index < 0) {
            return Err(illegal("a tensor store starts at a negative coordinate"));
        }
        let count = i64::from(map.last_in_box[0]) + 1;
        let [start, mut end] =
            [0, i64::from(map.last_index[0]) + 1].map(|index| (index - origin[0]).clamp(0, count) * unit);
        if is_store {
            // The hardware writes whole chunks, even past the end of a row.
            end = ((end as usize).next_multiple_of(CHUNK) as i64).min(count * unit);
        }
        let first = |row: u64| row.wrapping_add_signed(origin[0] * unit + start);
        let (row_bytes, swizzle_bytes) = ((count * unit) as usize, CHUNK << map.swizzle);
        Ok(Plan {
            lane,
            element,
            nan_fill: map.nan_fill != 0,
            rows: map.rows(origin, offsets).map(|row| row.filter(|_| start < end).map(first)).collect(),
            row_bytes,
            inside: start as usize..end as usize,
            pitch: row_bytes.next_multiple_of(swizzle_bytes),
            swizzle_mask: swizzle_bytes - CHUNK,
        })
    }

    fn shared_address(&self, warp: &WarpView<'_, '_>, lane: usize) -> Result<u32, Trap> {
        let address = warp.source(1 + self.rank + self.offsets).0[lane];
        if !address.is_multiple_of(128) {
            let cause = format!("the box at shared address {address:#x} is not aligned to 128 bytes");
            return Err(Trap::new(FaultKind::MisalignedAddress, lane, cause));
        }
        Ok(address)
    }

    fn load(&self, warp: &mut WarpView<'_, '_>, plan: &Plan, multicasts: bool) -> Result<(), Trap> {
        let (lane, address) = (plan.lane, self.shared_address(warp, plan.lane)?);
        let mut image = plan.read_rows(warp)?;
        plan.swizzle(&mut image, address);
        let after = |count: usize| warp.source(1 + self.rank + self.offsets + count).0[lane];
        let (mbarrier, bytes) = (after(1), (plan.rows.len() * plan.row_bytes) as u32);
        let in_block = |rank: usize| [address, mbarrier].map(|address| warp.map_shared(address, rank as u32));
        let targets =
            if multicasts { lanes(after(2) & 0xffff).map(in_block).collect() } else { vec![[address, mbarrier]] };
        for [address, mbarrier] in targets {
            if plan.pitch == plan.row_bytes {
                warp.write(lane, AddressSpace::Shared, address.into(), &image)?;
            } else {
                for offset in (0..image.len()).step_by(CHUNK).filter(|offset| offset % plan.pitch < plan.row_bytes) {
                    let offset = plan.swizzled(offset, address);
                    warp.write(
                        lane,
                        AddressSpace::Shared,
                        u64::from(address) + offset as u64,
                        &image[offset..][..CHUNK],
                    )?;
                }
            }
            warp.complete_transaction(lane, mbarrier, bytes)?;
        }
        Ok(())
    }

    fn store(&self, warp: &mut WarpView<'_, '_>, plan: &Plan, reduction: Option<AtomicOp>) -> Result<(), Trap> {
        let (lane, address) = (plan.lane, self.shared_address(warp, plan.lane)?);
        let mut image = vec![0; plan.rows.len() * plan.pitch];
        warp.read(lane, AddressSpace::Shared, address.into(), &mut image)?;
        plan.swizzle(&mut image, address);
        for (row, bytes) in plan.rows.iter().zip(image.chunks(plan.pitch)) {
            let (Some(row), bytes) = (*row, &bytes[plan.inside.clone()]) else { continue };
            match reduction {
                Some(op) => warp.reduce(lane, AddressSpace::Global, row, op, plan.element.reduced_as(), bytes)?,
                None => warp.write(lane, AddressSpace::Global, row, bytes)?,
            }
        }
        Ok(())
    }
}

impl Plan {
    /// The box as it is to lie in shared memory, before any swizzle.
    fn read_rows(&self, warp: &mut WarpView<'_, '_>) -> Result<Vec<u8>, Trap> {
        let mut image = if self.nan_fill { NAN_FILL } else { [0; 2] }.repeat(self.rows.len() * self.pitch / 2);
        for (row, bytes) in self.rows.iter().zip(image.chunks_mut(self.pitch)) {
            let (Some(row), bytes) = (*row, &mut bytes[self.inside.clone()]) else { continue };
            warp.read(self.lane, AddressSpace::Global, row, bytes)?;
            if matches!(self.element, ElementType::Tf32 | ElementType::Tf32Ftz) {
                bytes
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .for_each(|word| *word = round_to_tf32(u32::from_le_bytes(*word)).to_le_bytes());
            }
        }
        Ok(image)
    }

    /// Where the swizzle puts the chunk at `offset` of a box at shared address `start`, and the other way round.
    fn swizzled(&self, offset: usize, start: u32) -> usize {
        offset ^ ((start as usize + offset) >> 3 & self.swizzle_mask)
    }

    fn swizzle(&self, image: &mut [u8], start: u32) {
        let chunks = image.as_chunks_mut::<CHUNK>().0;
        for index in 0..if self.swizzle_mask == 0 { 0 } else { chunks.len() } {
            let partner = self.swizzled(index * CHUNK, start) / CHUNK;
            if partner > index {
                chunks.swap(index, partner);
            }
        }
    }

    /// Reports the rows in global memory, adjacent ones as one range.
    fn report(&self, warp: &mut WarpView<'_, '_>, kind: AccessKind) {
        let (rows, bytes): (Vec<u64>, _) = (self.rows.iter().flatten().copied().collect(), self.inside.len());
        for run in rows.chunk_by(|row, next| row.wrapping_add(bytes as u64) == *next) {
            let (space, start) = warp.resolve(AddressSpace::Global, run[0]);
            let addresses = Addresses::Range { start, bytes: (run.len() * bytes) as u32 };
            let (hint, lanes) = (CacheHint::BypassL1, 1 << self.lane);
            warp.report(Access { op: 0, kind, space, hint, lanes, lane_bytes: CHUNK as u32, addresses });
        }
    }
}

/// To nearest even, as the copy engine converts.
fn round_to_tf32(bits: u32) -> u32 {
    if f32::from_bits(bits).is_nan() { 0x7fff_e000 } else { (bits + 0xfff + (bits >> 13 & 1)) & !0x1fff }
}

impl Extension for TensorCopy {
    fn effects(&self) -> Effects {
        Effects { reads: true, writes: true, ordered: true, convergent: false }
    }

    fn expand(&self, _: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        let mnemonic = match self.direction {
            Direction::Load { .. } => "UTMALDG",
            Direction::Store(None) => "UTMASTG",
            Direction::Store(Some(_)) => "UTMAREDG",
            Direction::Prefetch => "UTMAPF",
        };
        vec![MachineOp::new(mnemonic, Unit::Memory, [], reads.iter().flatten().copied())]
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        for lane in lanes(warp.lanes()) {
            let plan = self.plan(warp, lane)?;
            if warp.is_observed() {
                plan.report(
                    warp,
                    match self.direction {
                        Direction::Load { .. } => AccessKind::AsyncLoad(AsyncGroup::Bulk),
                        Direction::Store(_) => AccessKind::AsyncStore(AsyncGroup::Bulk),
                        Direction::Prefetch => AccessKind::Prefetch,
                    },
                );
            }
            match self.direction {
                Direction::Load { multicasts } => self.load(warp, &plan, multicasts)?,
                Direction::Store(reduction) => self.store(warp, &plan, reduction)?,
                Direction::Prefetch => {}
            }
        }
        Ok(())
    }
}
