//! How many low bits of each register are sure to be zero.

use crate::ir::{Function, Inst, Opcode, Operand, Uniform};
use crate::isa::Op;

/// No access is wider than 16 bytes.
const MOST: u32 = 4;

pub struct Alignment(Vec<u32>);

impl Alignment {
    /// Starts from the best case, so that a pointer that steps round a loop keeps its alignment.
    pub fn of(function: &Function) -> Self {
        let mut alignment = Self(vec![MOST; function.registers.len()]);
        function.parameters.iter().for_each(|reg| alignment.0[reg.index()] = 0);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for inst in function.insts() {
                let zeros = alignment.result(inst);
                for reg in &inst.dsts {
                    changed |= zeros < alignment.0[reg.index()];
                    alignment.0[reg.index()] = alignment.0[reg.index()].min(zeros);
                }
            }
        }
        alignment
    }

    /// A power of two that divides the operand.
    pub fn bytes(&self, operand: Operand) -> u32 {
        1 << self.zeros(operand)
    }

    fn zeros(&self, operand: Operand) -> u32 {
        match operand {
            Operand::Reg(reg) => self.0[reg.index()],
            Operand::Imm(_, value) => value.trailing_zeros().min(MOST),
            Operand::Uniform(Uniform::DynamicSharedStart) => MOST,
            Operand::Uniform(_) => 0,
        }
    }

    fn result(&self, inst: &Inst) -> u32 {
        let Opcode::Compute(form) = inst.opcode else { return 0 };
        if !form.is_plain() || form.ty.is_float() {
            return 0;
        }
        let source = |index: usize| self.zeros(inst.srcs[index]);
        match form.op {
            Op::Mov | Op::Neg => source(0),
            Op::Cvt(from) if from.is_integer() => source(0),
            Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Selp | Op::Min | Op::Max => source(0).min(source(1)),
            Op::And => source(0).max(source(1)),
            Op::Mul | Op::MulWide => source(0) + source(1),
            Op::Mad | Op::MadWide => (source(0) + source(1)).min(source(2)),
            Op::Shl => source(0) + inst.srcs[1].constant().map_or(0, |shift| (shift as u32).min(MOST)),
            _ => 0,
        }
    }
}
