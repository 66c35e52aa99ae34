//! `mma` and `mma.sp`.

use super::double::DoubleMma;
use super::element::{Element, Shape, constant, destinations, no_such_form, sources};
use super::product::{Product, Tile};
use super::quad_pair::QuadPairMma;
use super::sparse::Metadata;
use crate::exec::{Trap, WarpView};
use crate::ir::{Effects, Extension};
use crate::isa::{Row, SimdLevel};
use crate::lower::{Builder, exactly};
use crate::machine::{MachineOp, MachineReg, MatrixElement, MatrixWork, Unit};
use crate::syntax::Type;
use crate::syntax::ast::{self, Instruction};
use crate::{Error, Result};

/// Reads A, B, the addends and, if sparse, the metadata.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mma {
    pub product: Product,
    /// 16, or 8 for the forms that have only the upper half of A and of the sums.
    pub rows: u32,
    pub selector: Option<usize>,
}

impl Product {
    /// The product of `k` elements that `instruction` names by the types of D, A, B and C.
    pub(super) fn of(instruction: &Instruction<'_>, [sum, a, b, addend]: [Element; 4], k: u32) -> Result<Product> {
        let is_valid = a.family() == b.family() && a.adds_up_in(sum) && a.adds_up_in(addend);
        let is_later = instruction.modifiers.iter().any(|name| name.starts_with("kind::") || *name == "block_scale");
        if !is_valid || is_later || (a != Element::F64 && ![128, 256].contains(&(k * a.bits()))) {
            return Err(no_such_form(instruction));
        }
        let (saturate, exclusive) = (instruction.has("satfinite"), instruction.has("xor"));
        let words = (k * a.bits() / 32) as usize;
        Ok(Product { a, b, addend, sum, words, saturate, exclusive, ..Product::COMMON })
    }

    /// Checks the constant that picks the lanes whose metadata counts.
    pub(super) fn selector(&self, operand: &ast::Operand<'_>) -> Result<usize> {
        let count = Metadata::selectors(self.words, self.a.bits() >= 16);
        let selector = usize::try_from(constant(operand, "the sparsity selector")?).ok().filter(|&value| value < count);
        selector.ok_or_else(|| Error::invalid(format!("the sparsity selector of this shape must be below {count}")))
    }
}

pub(super) fn is_sparse(instruction: &Instruction<'_>) -> bool {
    instruction.has("sp") || instruction.has("sp::ordered_metadata")
}

pub(super) fn lower<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    let shape @ Shape { m, n, k } = Shape::of(instruction)?;
    let types: [Element; 4] = Element::all_of(instruction).try_into().map_err(|_| no_such_form(instruction))?;
    let [sum, a_type, b_type, addend] = types;
    let (matrices, sparsity) = match is_sparse(instruction) {
        true => exactly::<6>(&instruction.operands)
            .map(|[d, a, b, c, metadata, selector]| ([d, a, b, c], Some((metadata, selector))))?,
        false => (exactly::<4>(&instruction.operands)?.each_ref(), None),
    };
    let layouts: Vec<bool> = instruction.modifiers.iter().filter_map(|name| is_row_major(name)).collect();
    let is_quad_pair = (m, n, k, a_type) == (8, 8, 4, Element::F16);
    let (stored_k, copies) = (if sparsity.is_some() { k / 2 } else { k }, if is_quad_pair { 4 } else { 1 });
    let product = Product::of(instruction, types, if is_quad_pair { 8 } else { stored_k })?;
    let has_shape = match a_type {
        _ if is_quad_pair => sparsity.is_none() && layouts.len() == 2,
        _ if layouts != [true, false] => false,
        Element::F64 => sparsity.is_none() && matches!((m, k), (8, 4) | (16, 4 | 8 | 16)),
        _ if sparsity.is_some() => m == 16 && a_type != Element::B1,
        _ => m == 16 || (m == 8 && sum == Element::S32 && product.words == 4),
    };
    if n != 8 || !has_shape {
        return Err(no_such_form(instruction));
    }

    let mut srcs = Vec::new();
    for (operand, (element, count)) in
        matrices[1..].iter().zip([(a_type, m * stored_k), (b_type, k * n), (addend, m * n)])
    {
        srcs.extend(sources(builder, operand, element.register(), element.registers(count * copies))?);
    }
    let dsts = destinations(builder, matrices[0], sum.register(), sum.registers(m * n * copies))?;
    if is_quad_pair {
        builder.extension(QuadPairMma { along_k: [layouts[0], !layouts[1]], addend, sum }, dsts, srcs);
    } else if a_type == Element::F64 {
        builder.extension(DoubleMma::new(shape, instruction), dsts, srcs);
    } else {
        let selector = sparsity.map(|(_, selector)| product.selector(selector)).transpose()?;
        srcs.extend(sparsity.map(|(metadata, _)| builder.source(metadata, Type::B32)).transpose()?);
        builder.extension(Mma { product, rows: m, selector }, dsts, srcs);
    }
    Ok(())
}

/// Whether a modifier is `.row`; `None` unless it is that or `.col`.
pub(super) fn is_row_major(modifier: &str) -> Option<bool> {
    matches!(modifier, "row" | "col").then_some(modifier == "row")
}

pub(super) fn tensor_op(
    element: MatrixElement,
    multiply_adds: u32,
    writes: &[MachineReg],
    reads: &[Option<MachineReg>],
) -> MachineOp {
    let mnemonic = match element {
        MatrixElement::F64 => "DMMA",
        MatrixElement::Int8 | MatrixElement::Int4 => "IMMA",
        MatrixElement::Bit => "BMMA",
        _ => "HMMA",
    };
    let unit = Unit::Tensor(MatrixWork { element, multiply_adds });
    MachineOp::new(mnemonic, unit, writes.iter().copied(), reads.iter().flatten().copied())
}

impl Mma {
    /// How many registers hold A, B and the addends.
    fn register_counts(&self) -> [usize; 3] {
        let (words, rows) = (self.product.words, self.rows as usize);
        let b = if self.selector.is_some() { words / 2 } else { words / 4 };
        [words * rows / 32, b, self.product.addend.registers(8 * self.rows)]
    }
}

/// `count` sources from `first` on, and zeros after them.
#[inline(always)]
fn padded(warp: &WarpView<'_, '_>, first: usize, count: usize) -> [Row; 4] {
    let row = |index: usize| if index < count { warp.source(first + index) } else { &const { Row::splat(0) } };
    [*row(0), *row(1), *row(2), *row(3)]
}

/// Does the commonest product by its short route, and tells whether that could.
#[cfg(target_arch = "x86_64")]
fn multiply_exactly(warp: &mut WarpView<'_, '_>) -> bool {
    let simd = SimdLevel::best();
    simd.run(
        #[inline(always)]
        || {
            let a = [warp.source(0), warp.source(1), warp.source(2), warp.source(3)];
            let addends = [warp.source(6), warp.source(7), warp.source(8), warp.source(9)];
            let (b, mut sums) = ([warp.source(4), warp.source(5)], [Row::default(); 4]);
            let is_exact = super::exact::multiply_add(simd, a, b, addends, &mut sums);
            if is_exact {
                for (index, row) in sums.iter().enumerate() {
                    warp.set(index, row);
                }
            }
            is_exact
        },
    )
}

impl Extension for Mma {
    fn effects(&self) -> Effects {
        Effects { convergent: true, ..Effects::NONE }
    }

    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        let element = self.product.a.family().unwrap_or(MatrixElement::F16);
        let multiply_adds = self.rows * 8 * self.product.words as u32 * 32 / self.product.a.bits();
        // Hopper's `mma` lacks the narrowest types: ptxas unpacks each register, and multiplies in two halves.
        let (wider, mnemonic, per_register) = match element {
            MatrixElement::Fp8 => (MatrixElement::F16, "F2FP", 2),
            MatrixElement::Int4 => (MatrixElement::Int8, "LOP3", 20),
            _ => return vec![tensor_op(element, multiply_adds, writes, reads)],
        };
        let [a, b, _] = self.register_counts();
        let unpack = |&read: &Option<MachineReg>| vec![MachineOp::new(mnemonic, Unit::Alu, [], read); per_register];
        let mut ops: Vec<MachineOp> = reads[..a + b].iter().flat_map(unpack).collect();
        let first_half: Vec<_> = writes.iter().copied().map(Some).collect();
        ops.extend([reads, &first_half].map(|reads| tensor_op(wider, multiply_adds / 2, writes, reads)));
        if element == MatrixElement::Fp8 {
            ops.extend(writes.iter().map(|&sum| MachineOp::new("FADD", Unit::Fp32, [sum], [sum])));
        }
        ops
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        #[cfg(target_arch = "x86_64")]
        if self.product == Product::COMMON && self.selector.is_none() && multiply_exactly(warp) {
            return Ok(());
        }
        let [a_count, b_count, addend_count] = self.register_counts();
        SimdLevel::best().run(
            #[inline(always)]
            || {
                let a = &padded(warp, 0, a_count);
                let tile = &mut [Tile {
                    b: padded(warp, a_count, b_count),
                    sums: padded(warp, a_count + b_count, addend_count),
                }];
                let metadata = self
                    .selector
                    .map(|selector| Metadata { words: warp.source(a_count + b_count + addend_count), selector });
                self.product.apply(a, metadata.as_ref(), tile);
                for (index, row) in tile[0].sums[..self.product.sum.registers(8 * self.rows)].iter().enumerate() {
                    warp.set(index, row);
                }
            },
        );
        Ok(())
    }
}
