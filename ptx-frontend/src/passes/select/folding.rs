//! Finds the instructions that the hardware does within another: three-input adds and logic, fused multiply-adds,
//! operand modifiers, chained comparisons and predicated updates.

use smallvec::SmallVec;

use crate::ir::{Inst, Operand};
use crate::isa::{Flags, Form, Op, Rounding};
use crate::passes::analysis::{Definition, Values};
use crate::syntax::Type;

pub type Leaves = SmallVec<[Operand; 4]>;

const MOST_INPUTS: usize = 3;

pub struct Folder<'a> {
    values: &'a Values,
    /// For each value seen so far, what its machine operation reads.
    leaves: Vec<Leaves>,
}

impl<'a> Folder<'a> {
    pub fn new(values: &'a Values, registers: usize) -> Self {
        Self { values, leaves: vec![Leaves::new(); registers] }
    }

    /// What the machine operation for `inst` reads in place of its sources.
    pub fn fold(&mut self, form: Form, inst: &Inst) -> Leaves {
        let mut leaves: Leaves = inst.srcs.iter().map(|&source| self.without_modifiers(form, source)).collect();
        for position in (0..leaves.len()).rev() {
            let operand = leaves[position];
            let (Some(reg), Some(inner)) = (operand.reg(), self.values.producer(operand)) else { continue };
            if self.leaves[reg.index()].is_empty() || !self.absorbs(form, &leaves, operand, inner) {
                continue;
            }
            let mut merged = leaves.clone();
            merged.remove(position);
            let is_logic = is_logic(form.op) && is_logic(inner.form.op);
            merged.extend(self.leaves[reg.index()].iter().filter(|leaf| !is_logic || !leaves.contains(leaf)).copied());
            if merged.len() <= MOST_INPUTS + usize::from(form.op == Op::Selp) {
                leaves = merged;
                if !is_logic {
                    break;
                }
            }
        }
        self.leaves[inst.dsts[0].index()] = leaves.clone();
        leaves
    }

    fn absorbs(&self, form: Form, srcs: &[Operand], operand: Operand, inner: &Definition) -> bool {
        use Op::*;
        let same_kind = inner.form.ty.bits() == form.ty.bits() && inner.form.ty.is_float() == form.ty.is_float();
        match (form.op, inner.form.op) {
            (Add | Sub, Mul) if form.ty.is_float() => may_contract(form) && may_contract(inner.form) && same_kind,
            _ if !self.values.is_read_once(operand) => false,
            (Selp, Add | Sub | Mul) => {
                same_kind && form.ty.rows() == 1 && srcs.iter().all(|source| source.reg().is_some())
            }
            _ if form.ty.is_float() => false,
            (Add | Sub, Add | Sub) | (Min | Max, Add) => same_kind && inner.form.is_plain(),
            (Add, Shr) => same_kind && form.ty.rows() == 1 && inner.srcs[1].constant().is_some(),
            (Setp { .. }, And) => same_kind && srcs[1].constant() == Some(0),
            (And | Or | Xor, Setp { combine: None, .. }) => inner.form.ty.rows() == 1,
            (outer, inner_op) => is_logic(outer) && is_logic(inner_op) && same_kind,
        }
    }

    /// Negation, magnitude, inversion and sign extension cost nothing on the way into most operations.
    fn without_modifiers(&self, form: Form, mut operand: Operand) -> Operand {
        use Op::*;
        let takes_floats = match form.op {
            Cvt(from) => from.is_float(),
            Mov | Pack(_) | Unpack(_) => false,
            _ => form.ty.is_float(),
        };
        // A negated magnitude is two.
        for _ in 0..2 {
            let Some(inner) = self.values.producer(operand) else { break };
            let is_free = match inner.form.op {
                Neg | Abs if inner.form.ty.is_float() => takes_floats,
                Neg => matches!(form.op, Add | Sub | Mad) && !takes_floats,
                Not => inner.form.ty == Type::Pred && form.op != Mov || is_logic(form.op),
                Cvt(Type::S32) => inner.is(inner.form.op, 64) && form.op == Add && !takes_floats,
                _ => false,
            };
            if is_free {
                operand = inner.srcs[0];
            }
        }
        operand
    }
}

fn is_logic(op: Op) -> bool {
    matches!(op, Op::And | Op::Or | Op::Xor | Op::Not)
}

fn may_contract(form: Form) -> bool {
    form.rounding == Rounding::Unstated && !form.has(Flags::SAT)
}
