//! What defines each register.
//!
//! A register that one unguarded instruction writes is a *value*; any other is a *variable*. Once variables are split,
//! a value's definition dominates its uses, so it can stand in for any copy of it.

use smallvec::SmallVec;

use crate::ir::{BlockId, Function, Inst, Opcode, Operand, Reg};
use crate::isa::{Form, Op};

/// The computation that gives a value.
#[derive(Clone, Debug)]
pub struct Definition {
    pub form: Form,
    pub srcs: SmallVec<[Operand; 4]>,
}

impl Definition {
    /// Whether it is `op` with no modifier, on a scalar integer of `bits` bits.
    pub fn is(&self, op: Op, bits: u32) -> bool {
        let ty = self.form.ty;
        self.form.op == op && self.form.is_plain() && ty.bits() == bits && !ty.is_float() && !ty.is_packed()
    }
}

#[derive(Clone, Default)]
struct Entry {
    writes: u32,
    reads: u32,
    block: Option<BlockId>,
    /// Whether it is copied from or to a variable, whose place it will share.
    tied: bool,
    definition: Option<Definition>,
}

pub struct Values(Vec<Entry>);

impl Values {
    pub fn of(function: &Function) -> Self {
        let mut values = Self(vec![Entry::default(); function.registers.len()]);
        for parameter in &function.parameters {
            values.0[parameter.index()] = Entry { writes: 1, block: Some(BlockId::ENTRY), ..Entry::default() };
        }
        for inst in function.insts() {
            inst.uses().for_each(|reg| values.0[reg.index()].reads += 1);
            inst.dsts.iter().for_each(|reg| values.0[reg.index()].writes += 1 + u32::from(inst.guard.is_some()));
        }
        for (id, block) in (0..).map(BlockId).zip(&function.blocks) {
            for inst in &block.insts {
                values.record(inst, id);
                match inst.as_copy() {
                    Some((to, Operand::Reg(from))) if !values.is_value(to) => values.0[from.index()].tied = true,
                    Some((to, Operand::Reg(from))) if !values.is_value(from) => values.0[to.index()].tied = true,
                    _ => {}
                }
            }
        }
        values
    }

    /// Notes an instruction as it now stands.
    pub fn record(&mut self, inst: &Inst, block: BlockId) {
        for reg in &inst.dsts {
            let entry = &mut self.0[reg.index()];
            entry.block = Some(block);
            if let (Opcode::Compute(form), 1, 1) = (&inst.opcode, entry.writes, inst.dsts.len()) {
                entry.definition = Some(Definition { form: *form, srcs: inst.srcs.clone() });
            }
        }
    }

    pub fn is_value(&self, reg: Reg) -> bool {
        self.0[reg.index()].writes == 1
    }

    /// Whether an operand is the same wherever it can be read.
    pub fn is_fixed(&self, operand: Operand) -> bool {
        operand.reg().is_none_or(|reg| self.is_value(reg))
    }

    pub fn is_read_once(&self, operand: Operand) -> bool {
        operand.reg().is_some_and(|reg| self.0[reg.index()].reads == 1)
    }

    /// The block that defines a value.
    pub fn block(&self, reg: Reg) -> Option<BlockId> {
        self.0[reg.index()].block.filter(|_| self.is_value(reg))
    }

    /// The computation of a value, whose sources may have changed since.
    pub fn producer(&self, operand: Operand) -> Option<&Definition> {
        self.0[operand.reg()?.index()].definition.as_ref()
    }

    /// The computation of a value, if `block` can read its sources instead at no cost.
    pub fn definition(&self, operand: Operand, block: BlockId) -> Option<&Definition> {
        let is_local = self.block(operand.reg()?) == Some(block);
        let reaches = |reg: Reg| self.is_value(reg) && (is_local || !self.0[reg.index()].tied);
        self.producer(operand).filter(|found| found.srcs.iter().all(|source| source.reg().is_none_or(reaches)))
    }
}
