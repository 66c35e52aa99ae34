//! `wgmma`. Each warp computes its 16 rows at once, so the fence, commit and wait matter only to timing.

use super::element::{Element, Shape, constant, destinations, no_such_form, sources};
use super::matrix_move::{ROW_BYTES, check_row, transpose};
use super::mma::is_sparse;
use super::product::{Product, Tile};
use super::sparse::Metadata;
use crate::exec::{Trap, WarpView};
use crate::ir::{Effects, Extension};
use crate::isa::Row;
use crate::lower::{Builder, exactly};
use crate::machine::{AsyncGroup, MachineOp, MachineReg, MatrixElement, MatrixWork, Unit};
use crate::syntax::Type;
use crate::syntax::ast::{self, Instruction};
use crate::{Error, Result};

pub(super) fn lower<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    let unit = match instruction.modifiers.first().copied() {
        Some("mma_async") => return lower_product(builder, instruction),
        Some("fence") => Unit::Control,
        Some("commit_group") => Unit::Commit(AsyncGroup::Tensor),
        Some("wait_group") => {
            let pending = constant(&exactly::<1>(&instruction.operands)?[0], "the number of pending groups")?;
            Unit::Await(AsyncGroup::Tensor, pending.clamp(0, 255) as u8)
        }
        _ => return Err(no_such_form(instruction)),
    };
    builder.extension(GroupControl(unit), [], []);
    Ok(())
}

fn lower_product<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    let (Shape { m, n, k }, sparse) = (Shape::of(instruction)?, is_sparse(instruction));
    let [sum, a, b] = Element::all_of(instruction)[..] else { return Err(no_such_form(instruction)) };
    let mut product =
        Product { native_fp8: a.bits() == 8, ..Product::of(instruction, [sum, a, b, sum], k >> u32::from(sparse))? };
    if m != 64 || n > 256 || !n.is_multiple_of(8) || product.words != 8 || matches!(a.bits(), 4 | 64) {
        return Err(no_such_form(instruction));
    }
    let mut operands = instruction.operands.iter();
    let mut next = || operands.next().ok_or_else(|| Error::invalid("`wgmma.mma_async` lacks operands"));
    let (d, a_operand, count) = (next()?, next()?, sum.registers(16 * n));
    let a_in_registers = matches!(a_operand, ast::Operand::Vector(_));
    let mut srcs = match a_in_registers {
        true => sources(builder, a_operand, Type::B32, 4)?,
        false => vec![builder.source(a_operand, Type::B64)?],
    };
    srcs.push(builder.source(next()?, Type::B64)?);
    let mut selector = None;
    if sparse {
        srcs.push(builder.source(next()?, Type::B32)?);
        selector = Some(product.selector(next()?)?);
    }
    srcs.push(builder.source(next()?, Type::Pred)?);
    if sum != Element::S32 {
        product.negate = constant(next()?, "A's scale")?.is_negative() != constant(next()?, "B's scale")?.is_negative();
    }
    let mut transposed = [false; 2];
    for transposed in transposed.iter_mut().skip(a_in_registers.into()).filter(|_| a.bits() == 16) {
        *transposed = constant(next()?, "a transposition")? != 0;
    }
    if next().is_ok() {
        return Err(Error::invalid("`wgmma.mma_async` has too many operands"));
    }
    srcs.extend(sources(builder, d, Type::B32, count)?);
    let dsts = destinations(builder, d, Type::B32, count)?;
    builder.extension(Wgmma { product, tiles: n as usize / 8, a_in_registers, transposed, selector }, dsts, srcs);
    Ok(())
}

/// `wgmma.fence`, `wgmma.commit_group` or `wgmma.wait_group`.
#[derive(Debug)]
struct GroupControl(Unit);

impl Extension for GroupControl {
    fn effects(&self) -> Effects {
        Effects { reads: true, writes: true, ordered: matches!(self.0, Unit::Await(..)), convergent: true }
    }

    fn expand(&self, _: &[MachineReg], _: &[Option<MachineReg>]) -> Vec<MachineOp> {
        vec![MachineOp::new("WARPGROUP", self.0, [], [])]
    }

    fn execute(&self, _: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        Ok(())
    }
}

/// Where a matrix lies in shared memory, as 8 × 16-byte core matrices.
struct Descriptor {
    start: usize,
    leading_offset: usize,
    stride_offset: usize,
    /// The line of 128 bytes at which the swizzle's pattern starts.
    base_offset: usize,
    /// The 16-byte chunks over which a swizzle spreads: 1 if there is none.
    chunks: usize,
    /// Whether memory is contiguous along m or n, not along k.
    transposed: bool,
}

impl Descriptor {
    fn new(bits: u64, transposed: bool) -> Self {
        let offset = |shift: u32| (bits >> shift & 0x3fff) as usize * ROW_BYTES;
        let (base_offset, chunks) = ((bits >> 49 & 7) as usize, [1, 8, 4, 2][(bits >> 62) as usize]);
        Self {
            start: offset(0),
            leading_offset: offset(16),
            stride_offset: offset(32),
            base_offset,
            chunks,
            transposed,
        }
    }

    /// The core matrix that is `outer` along m or n and `inner` along k, as a register would hold it.
    #[inline]
    fn core_matrix(&self, shared: &[u8], outer: usize, inner: usize) -> Result<Row, Trap> {
        let Self { leading_offset, stride_offset, chunks, .. } = *self;
        let (apart, along) = if self.transposed && chunks > 1 { (inner, outer) } else { (outer, inner) };
        let across = if chunks == 8 && !self.transposed {
            along * ROW_BYTES
        } else {
            along % chunks * ROW_BYTES + along / chunks * leading_offset
        };
        let first = self.start + apart * stride_offset + across;
        let mut matrix = Row::default();
        for (index, row) in bytemuck::cast_mut::<_, [[u8; ROW_BYTES]; 8]>(&mut matrix).iter_mut().enumerate() {
            let plain = first + index * chunks * ROW_BYTES;
            let address = plain ^ (((plain / 128).wrapping_sub(self.base_offset) & (chunks - 1)) * ROW_BYTES);
            match shared.get(address..address + ROW_BYTES) {
                Some(bytes) => row.copy_from_slice(bytes),
                None => check_row(0, address, shared.len())?,
            }
        }
        Ok(if self.transposed { transpose(&matrix) } else { matrix })
    }
}

/// Reads A or its descriptor, B's descriptor, the metadata if sparse, whether to add, and the addends.
#[derive(Debug)]
struct Wgmma {
    product: Product,
    tiles: usize,
    a_in_registers: bool,
    transposed: [bool; 2],
    selector: Option<usize>,
}

impl Wgmma {
    /// The core matrices of B along k.
    fn depth(&self) -> usize {
        if self.selector.is_some() { 4 } else { 2 }
    }
}

impl Extension for Wgmma {
    fn effects(&self) -> Effects {
        Effects { reads: true, writes: true, ordered: false, convergent: true }
    }

    /// The sums are no dependence: products chain inside the tensor core, and only a wait stalls the warp.
    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        let element = self.product.a.family().unwrap_or(MatrixElement::F16);
        let work = MatrixWork { element, multiply_adds: 16 * 8 * self.tiles as u32 * 256 / self.product.a.bits() };
        let core_matrices = if self.a_in_registers { 0 } else { 16 } + self.tiles * self.depth();
        let shared_bytes = (core_matrices * 8 * ROW_BYTES / 4) as u32;
        let unit = Unit::AsyncTensor { work, shared_bytes, is_a_shared: !self.a_in_registers };
        let mnemonic = match element {
            MatrixElement::Fp8 => "QGMMA",
            MatrixElement::Int8 => "IGMMA",
            MatrixElement::Bit => "BGMMA",
            _ => "HGMMA",
        };
        vec![MachineOp::new(mnemonic, unit, [], reads[..reads.len() - writes.len()].iter().flatten().copied())]
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        let (lane, first_row) = (warp.lanes().trailing_zeros() as usize, warp.warp_in_block() as usize % 4 * 2);
        let mut a = [Row::default(); 4];
        for (index, a) in a.iter_mut().enumerate() {
            *a = if self.a_in_registers {
                *warp.source(index)
            } else {
                let descriptor = Descriptor::new(warp.source_u64(0, lane), self.transposed[0]);
                descriptor.core_matrix(warp.shared(), first_row + index % 2, index / 2)?
            };
        }
        let b_source = if self.a_in_registers { 4 } else { 1 };
        let b = Descriptor::new(warp.source_u64(b_source, lane), self.transposed[1]);
        let adds_source = b_source + 1 + usize::from(self.selector.is_some());
        let per_tile = self.product.sum.registers(16 * 8);
        let addends = if warp.source_predicate(adds_source) >> lane & 1 != 0 { per_tile } else { 0 };

        let mut tiles = vec![Tile::default(); self.tiles];
        for (outer, tile) in tiles.iter_mut().enumerate() {
            for (inner, matrix) in tile.b[..self.depth()].iter_mut().enumerate() {
                *matrix = b.core_matrix(warp.shared(), outer, inner)?;
            }
            for (index, row) in tile.sums[..addends].iter_mut().enumerate() {
                *row = *warp.source(adds_source + 1 + outer * per_tile + index);
            }
        }
        let metadata = self.selector.map(|selector| Metadata { words: warp.source(b_source + 1), selector });
        self.product.apply(&a, metadata.as_ref(), &mut tiles);
        tiles.iter().flat_map(|tile| &tile.sums[..per_tile]).enumerate().for_each(|(index, row)| warp.set(index, row));
        Ok(())
    }
}
