//! One walk that forwards copies, constants and arguments, folds constants and address offsets, and reuses what has
//! been computed already.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::identities;
use crate::ir::graph::reverse_postorder;
use crate::ir::{BlockId, Effects, Function, Inst, Opcode, Operand, Reg, Special};
use crate::isa::{Form, Op};
use crate::passes::analysis::{Dominators, Values};
use crate::syntax::Type;

/// The hardware's address offsets have 24 bits.
const OFFSETS: std::ops::Range<i64> = -(1 << 23)..1 << 23;

pub fn run(function: &mut Function) {
    let mut walk = Walk {
        values: Values::of(function),
        dominators: Dominators::of(function),
        block: BlockId::ENTRY,
        forwarded: vec![None; function.registers.len()],
        known: FxHashMap::default(),
    };
    for block in reverse_postorder(function) {
        walk.block = block;
        let mut insts = std::mem::take(&mut function.blocks[block.index()].insts);
        insts.retain_mut(|inst| walk.rewrite(inst, function));
        function.blocks[block.index()].insts = insts;
    }
    super::branches::tidy(function);
}

#[derive(PartialEq, Eq, Hash)]
enum Expression {
    Compute(Form, SmallVec<[Operand; 4]>),
    Special(Special),
}

pub(super) struct Walk {
    pub values: Values,
    pub block: BlockId,
    dominators: Dominators,
    forwarded: Vec<Option<Operand>>,
    known: FxHashMap<Expression, (Reg, BlockId)>,
}

impl Walk {
    /// Returns whether the instruction stays.
    fn rewrite(&mut self, inst: &mut Inst, function: &Function) -> bool {
        for source in &mut inst.srcs {
            *source = match *source {
                Operand::Reg(reg) => self.forwarded[reg.index()].unwrap_or(*source),
                Operand::Imm(ty, value) if matches!(inst.opcode, Opcode::Compute(_)) => identities::untyped(ty, value),
                other => other,
            };
        }
        if !self.resolve_guard(inst) {
            return false;
        }
        self.fold_offset(inst);
        while identities::apply(inst, self, function) {}
        self.reuse(inst, function);
        self.values.record(inst, self.block);
        if let Some((to, from)) = inst.as_copy()
            && self.values.is_value(to)
            && self.values.is_fixed(from)
        {
            self.forwarded[to.index()] = in_place_of(to, from, function);
        }
        true
    }

    /// Returns whether the instruction may run.
    fn resolve_guard(&self, inst: &mut Inst) -> bool {
        let Some(guard) = &mut inst.guard else { return true };
        match self.forwarded[guard.predicate.index()] {
            Some(Operand::Reg(reg)) => guard.predicate = reg,
            Some(Operand::Imm(_, value)) => {
                let holds = (value != 0) != guard.negated;
                inst.guard = None;
                let Opcode::Branch(targets) = inst.opcode else { return holds };
                inst.opcode = Opcode::Jump(targets[usize::from(!holds)]);
                return true;
            }
            _ => {}
        }
        if let Some(inverse) = self.values.definition(guard.predicate.into(), self.block)
            && inverse.form == Form::new(Op::Not, Type::Pred)
            && let Operand::Reg(predicate) = inverse.srcs[0]
        {
            (guard.predicate, guard.negated) = (predicate, !guard.negated);
        }
        true
    }

    fn fold_offset(&self, inst: &mut Inst) {
        let (Opcode::Load(memory) | Opcode::Store(memory) | Opcode::Atomic(memory, _)) = &mut inst.opcode else {
            return;
        };
        if let Some(sum) = self.values.definition(inst.srcs[0], self.block)
            && (sum.is(Op::Add, 64) || sum.is(Op::Add, 32) && !memory.space.is_wide())
            && let Some(step) = sum.srcs[1].constant()
        {
            let step = if memory.space.is_wide() { step as i64 } else { i64::from(step as i32) };
            let offset = step.saturating_add(memory.offset.into());
            if OFFSETS.contains(&offset) {
                (inst.srcs[0], memory.offset) = (sum.srcs[0], offset as i32);
            }
        }
    }

    /// Turns an instruction into a copy if its result is at hand.
    fn reuse(&mut self, inst: &mut Inst, function: &Function) {
        let (&[result], None) = (inst.dsts.as_slice(), inst.guard) else { return };
        if !self.values.is_value(result) || !inst.srcs.iter().all(|&source| self.values.is_fixed(source)) {
            return;
        }
        let expression = match inst.opcode {
            Opcode::Compute(form) if form.op != Op::Mov => Expression::Compute(form, inst.srcs.clone()),
            Opcode::Special(special) if inst.opcode.effects() == Effects::NONE => Expression::Special(special),
            _ => return,
        };
        let same_width = |reg: &Reg| function.register_type(*reg).bits() == function.register_type(result).bits();
        match self.look_up(&expression).filter(same_width) {
            Some(earlier) => *inst = function.copy(result, earlier.into(), inst.line),
            None => drop(self.known.insert(expression, (result, self.block))),
        }
    }

    /// The value that holds this computation's result here, if any does.
    pub fn computed(&self, form: Form, srcs: &[Operand]) -> Option<Reg> {
        self.look_up(&Expression::Compute(form, srcs.into()))
    }

    fn look_up(&self, expression: &Expression) -> Option<Reg> {
        let &(reg, block) = self.known.get(expression)?;
        self.dominators.is_dominated(self.block, block).then_some(reg)
    }
}

/// What readers of `to` can read instead, once it is a copy of `from`.
fn in_place_of(to: Reg, from: Operand, function: &Function) -> Option<Operand> {
    let ty = function.register_type(to);
    match from {
        Operand::Reg(reg) => (function.register_type(reg).bits() == ty.bits()).then_some(from),
        Operand::Imm(_, value) if ty == Type::Pred => Some(Operand::Imm(ty, u64::from(value != 0))),
        _ if !(16..=64).contains(&ty.bits()) => None,
        Operand::Imm(_, value) => Some(identities::untyped(ty, value)),
        Operand::Uniform(_) => Some(from),
    }
}
