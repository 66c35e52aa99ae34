//! Small ways to make and inspect instructions, for passes.

use crate::ir::{Block, BlockId, Function, Inst, Opcode, Operand, Reg};
use crate::isa::{Form, Op};
use crate::machine::{MachineOp, MachineReg};
use crate::syntax::Type;

impl Operand {
    /// Its bits, if it is a constant.
    pub fn constant(self) -> Option<u64> {
        if let Self::Imm(_, value) = self { Some(value) } else { None }
    }
}

impl From<Reg> for MachineReg {
    fn from(reg: Reg) -> Self {
        Self(reg.0)
    }
}

impl Inst {
    /// A terminator that goes to `target`.
    pub fn jump(target: BlockId, line: u32) -> Self {
        Self::new(Opcode::Jump(target), [], [], line)
    }

    /// The registers that it reads, its guard included, to be changed.
    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Reg> {
        let sources =
            self.srcs.iter_mut().filter_map(|source| if let Operand::Reg(reg) = source { Some(reg) } else { None });
        sources.chain(self.guard.as_mut().map(|guard| &mut guard.predicate))
    }

    /// Its destination and source, if it is a plain move with no guard.
    pub fn as_copy(&self) -> Option<(Reg, Operand)> {
        let is_move = matches!(self.opcode, Opcode::Compute(form) if form.op == Op::Mov && form.is_plain());
        (is_move && self.guard.is_none()).then(|| Some((*self.dsts.first()?, self.srcs[0])))?
    }

    /// Holds machine operations that have no instruction of their own, until they are scheduled.
    pub(super) fn timing_only(machine: Vec<MachineOp>, line: u32) -> Self {
        Self { machine, ..Self::new(Opcode::Compute(Form::new(Op::Mov, Type::B32)), [], [], line) }
    }

    pub(super) fn is_timing_only(&self) -> bool {
        matches!(self.opcode, Opcode::Compute(_)) && self.dsts.is_empty()
    }
}

impl Block {
    /// Adds instructions at its end.
    pub fn insert_before_terminator(&mut self, insts: impl IntoIterator<Item = Inst>) {
        let end = self.insts.len() - 1;
        self.insts.splice(end..end, insts);
    }
}

impl Function {
    /// An instruction that fills `to` from `from`.
    pub fn copy(&self, to: Reg, from: Operand, line: u32) -> Inst {
        let ty = match self.register_type(to).rows() {
            0 => Type::Pred,
            1 => Type::B32,
            2 => Type::B64,
            _ => Type::B128,
        };
        Inst::new(Opcode::Compute(Form::new(Op::Mov, ty)), [to], [from], line)
    }

    /// An instruction that zeroes `reg`.
    pub fn clear(&self, reg: Reg, line: u32) -> Inst {
        let zero = Operand::Imm(Type::B64, 0);
        match self.register_type(reg) {
            Type::B128 => Inst::new(Opcode::Compute(Form::new(Op::Pack(2), Type::B128)), [reg], [zero; 2], line),
            ty => self.copy(reg, Operand::Imm(ty, 0), line),
        }
    }
}
