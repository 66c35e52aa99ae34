//! `wmma.mma`, which becomes the few `mma` instructions that ptxas makes of it.

use super::double::DoubleMma;
use super::element::{Element, Shape, destinations, no_such_form, sources};
use super::fragment::{Fragment, Matrix};
use super::mma::Mma;
use super::product::Product;
use crate::Result;
use crate::ir::{Operand, Reg};
use crate::isa::Op;
use crate::lower::{Builder, exactly};
use crate::syntax::Type;
use crate::syntax::ast::Instruction;

pub(super) fn lower_product<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    let shape = Shape::of(instruction)?;
    let types = match Element::all_of(instruction)[..] {
        [sum, addend] => [sum, Element::F16, Element::F16, addend],
        [sum, a, b, addend] => [sum, a, b, addend],
        _ => return Err(no_such_form(instruction)),
    };
    let [d, rest @ ..] = exactly::<4>(&instruction.operands)?;
    let count = |matrix, element| {
        Fragment::of(matrix, shape, element).ok_or_else(|| no_such_form(instruction)).map(|f| f.registers())
    };
    let mut srcs = [const { Vec::new() }; 3];
    for (index, matrix) in [Matrix::A, Matrix::B, Matrix::Sums].into_iter().enumerate() {
        let element = types[1 + index];
        srcs[index] = sources(builder, &rest[index], element.register(), count(matrix, element)?)?;
    }
    let dsts = destinations(builder, d, types[0].register(), count(Matrix::Sums, types[0])?)?;
    let product = Product::of(instruction, types, if types[1] == Element::Tf32 { 4 } else { shape.k })?;
    if product.a == Element::F64 {
        builder.extension(DoubleMma::new(shape, instruction), dsts, srcs.concat());
    } else if shape.m * shape.n == 64 {
        builder.extension(Mma { product, rows: 8, selector: None }, dsts, srcs.concat());
    } else {
        keep_from_overwriting(builder, &mut srcs, &dsts);
        multiply_in_halves(builder, shape, product, srcs, &dsts);
    }
    Ok(())
}

/// Copies the sources that the first half's results would overwrite before the second half reads them.
fn keep_from_overwriting(builder: &mut Builder<'_>, [a, b, addends]: &mut [Vec<Operand>; 3], dsts: &[Reg]) {
    let (early, half) = (&dsts[..dsts.len() / 2], addends.len() / 2);
    for source in a.iter_mut().chain(b).chain(&mut addends[half..]) {
        if source.reg().is_some_and(|reg| early.contains(&reg)) {
            *source = builder.value(Op::Mov, Type::B32, &[*source]);
        }
    }
}

/// Each half of the sums is one 16 × 8 tile. An 8 × 32 product is the transpose of a 32 × 8 one.
fn multiply_in_halves(
    builder: &mut Builder<'_>,
    shape: Shape,
    mut product: Product,
    srcs: [Vec<Operand>; 3],
    dsts: &[Reg],
) {
    let [mut a, mut b, addends] = srcs;
    if shape.m == 8 {
        (a, b, product.a, product.b) = (b, a, product.b, product.a);
    }
    let steps = if product.a == Element::Tf32 { 2 } else { 1 };
    let (a_count, b_count) = (product.words / 2, product.words / 4);
    for (half, (addends, dsts)) in addends.chunks(addends.len() / 2).zip(dsts.chunks(dsts.len() / 2)).enumerate() {
        let (a_tile, b_tile) = if shape.m == 16 { (0, half) } else { (half, 0) };
        let mut addends = addends.to_vec();
        for step in 0..steps {
            let a = &a[(a_tile * steps + step) * a_count..][..a_count];
            let b = &b[(b_tile * steps + step) * b_count..][..b_count];
            let sums: Vec<Reg> =
                dsts.iter().map(|&dst| if step + 1 == steps { dst } else { builder.temporary(Type::B32) }).collect();
            builder.extension(Mma { product, rows: 16, selector: None }, sums.clone(), [a, b, &addends].concat());
            addends = sums.into_iter().map(Operand::Reg).collect();
        }
    }
}
