//! Joins an integer product or shift with the addition that uses it: `IMAD`, `IMAD.WIDE` and `LEA`.

use smallvec::{SmallVec, smallvec};

use crate::ir::{BlockId, Function, Inst, Opcode, Operand};
use crate::isa::{Form, Op};
use crate::passes::analysis::Values;
use crate::syntax::Type;

pub fn run(function: &mut Function) {
    let first_product = function.registers.len();
    split_wide(function);
    let values = Values::of(function);
    for (id, block) in (0..).map(BlockId).zip(&mut function.blocks) {
        for inst in &mut block.insts {
            if let Opcode::Compute(form) = inst.opcode
                && inst.uses().all(|reg| reg.index() < first_product)
                && form == Form::new(Op::Add, form.ty)
                && form.ty.is_integer()
                && !form.ty.is_packed()
            {
                let (a, b) = (inst.srcs[0], inst.srcs[1]);
                let (a, b) = if values.is_read_once(a) { (a, b) } else { (b, a) };
                let fused = |product, addend| multiply_add(form, product, addend, &values, id);
                if let Some((form, srcs)) = fused(a, b).or_else(|| fused(b, a)) {
                    (inst.opcode, inst.srcs) = (Opcode::Compute(form), srcs);
                }
            }
        }
    }
    super::dead_code::remove(function);
}

/// ptxas splits a `mad.wide` that the program spells out, and never joins it again.
fn split_wide(function: &mut Function) {
    for index in 0..function.blocks.len() {
        for mut inst in std::mem::take(&mut function.blocks[index].insts) {
            if let Opcode::Compute(form @ Form { op: Op::MadWide, ty: Type::S32 | Type::U32, .. }) = inst.opcode
                && form.is_plain()
                && inst.srcs[1].reg().is_some()
            {
                let (product, multiply) = (function.new_register(Type::B64), Form::new(Op::MulWide, form.ty));
                let factors = [inst.srcs[0], inst.srcs[1]];
                function.blocks[index].insts.push(Inst::new(Opcode::Compute(multiply), [product], factors, inst.line));
                inst.opcode = Opcode::Compute(Form::new(Op::Add, Type::S64));
                inst.srcs = smallvec![product.into(), inst.srcs[2]];
            }
            function.blocks[index].insts.push(inst);
        }
    }
}

fn multiply_add(
    sum: Form,
    product: Operand,
    addend: Operand,
    values: &Values,
    block: BlockId,
) -> Option<(Form, SmallVec<[Operand; 4]>)> {
    let bits = sum.ty.bits();
    let found = values.definition(product, block)?;
    let &[a, b] = found.srcs.as_slice() else { return None };
    let is_near = values.block(product.reg()?) == Some(block);
    if found.is(Op::MulWide, 32) && bits == 64 {
        Some((Form::new(Op::MadWide, found.form.ty), smallvec![a, b, addend]))
    } else if found.is(Op::Mul, bits) && (is_near && bits < 64 || values.is_read_once(product)) {
        Some((Form::new(Op::Mad, sum.ty), smallvec![a, b, addend]))
    } else if found.is(Op::Shl, bits) && (is_near || bits == 64) {
        let count = b.constant().filter(|&count| count < bits.into())?;
        Some((Form::new(Op::Mad, sum.ty), smallvec![a, Operand::Imm(sum.ty, 1 << count), addend]))
    } else {
        None
    }
}
