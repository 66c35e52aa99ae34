//! Which registers may differ between the lanes of a warp, and which branches may split it. Only timing rests on this.

use super::Dominators;
use crate::ir::{AddressSpace, BlockId, Collective, Function, Inst, Opcode, Operand, Reg, Special};
use crate::isa::{Form, Op};

/// How a register's value is spread over a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    /// One copy, in a uniform register.
    Scalar,
    /// The same in every lane.
    Uniform,
    /// Anything.
    Divergent,
}

pub struct Divergence {
    spreads: Vec<Spread>,
    /// For each block, whether it may run with only some of the warp's live lanes.
    partial: Vec<bool>,
}

impl Divergence {
    pub fn of(function: &Function) -> Self {
        let joins = Dominators::backwards(function);
        let mut found = Self {
            spreads: vec![Spread::Scalar; function.registers.len()],
            partial: vec![!function.is_kernel; function.blocks.len()],
        };
        function.parameters.iter().for_each(|reg| found.spreads[reg.index()] = Spread::Divergent);
        let mut writes = vec![0_u32; function.registers.len()];
        function.insts().flat_map(|inst| &inst.dsts).for_each(|reg| writes[reg.index()] += 1);
        let mut has_split = vec![false; function.blocks.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (id, block) in (0..).map(BlockId).zip(&function.blocks) {
                for inst in &block.insts {
                    let result = found.result(inst);
                    for reg in &inst.dsts {
                        let spread = match (found.partial[id.index()], writes[reg.index()]) {
                            (false, _) => result,
                            (true, 1) => result.max(Spread::Uniform),
                            (true, _) => Spread::Divergent,
                        };
                        changed |= spread > found.spreads[reg.index()];
                        found.spreads[reg.index()] = found.spreads[reg.index()].max(spread);
                    }
                    if found.splits(inst) && !std::mem::replace(&mut has_split[id.index()], true) {
                        found.mark_partial(function, id, joins.parent(id));
                        changed = true;
                    }
                }
            }
        }
        found
    }

    /// A register that is newer than the analysis counts as divergent.
    pub fn spread(&self, operand: Operand) -> Spread {
        operand.reg().map_or(Spread::Scalar, |reg| *self.spreads.get(reg.index()).unwrap_or(&Spread::Divergent))
    }

    pub fn set_scalar(&mut self, reg: Reg) {
        self.spreads.resize(self.spreads.len().max(reg.index() + 1), Spread::Divergent);
        self.spreads[reg.index()] = Spread::Scalar;
    }

    /// Whether it is a terminator at which lanes may part.
    pub fn splits(&self, inst: &Inst) -> bool {
        inst.opcode.targets().len() > 1 && self.widest_use(inst) == Spread::Divergent
    }

    fn widest_use(&self, inst: &Inst) -> Spread {
        inst.uses().map(|reg| self.spread(reg.into())).max().unwrap_or(Spread::Scalar)
    }

    fn result(&self, inst: &Inst) -> Spread {
        match &inst.opcode {
            Opcode::Compute(form) if has_scalar_form(form) => self.widest_use(inst),
            Opcode::Load(memory) if memory.space == AddressSpace::Const => self.widest_use(inst),
            Opcode::Load(memory) if matches!(memory.space, AddressSpace::Local | AddressSpace::Generic) => {
                Spread::Divergent
            }
            Opcode::Compute(_) | Opcode::Load(_) => self.widest_use(inst).max(Spread::Uniform),
            Opcode::Special(Special::Thread(_) | Special::Lane | Special::LaneMask(_)) => Spread::Divergent,
            Opcode::Special(Special::Clock | Special::GlobalTimer) => Spread::Uniform,
            Opcode::Special(_) => Spread::Scalar,
            Opcode::Collective(Collective::Vote(_) | Collective::Reduce(..)) | Opcode::Barrier(_) => Spread::Uniform,
            _ => Spread::Divergent,
        }
    }

    fn mark_partial(&mut self, function: &Function, branch: BlockId, join: Option<BlockId>) {
        let mut work = function.blocks[branch.index()].successors().to_vec();
        while let Some(block) = work.pop() {
            if Some(block) != join && !std::mem::replace(&mut self.partial[block.index()], true) {
                work.extend(function.blocks[block.index()].successors());
            }
        }
    }
}

/// Whether ptxas gives it to the uniform datapath when it can.
fn has_scalar_form(form: &Form) -> bool {
    use Op::*;
    match form.op {
        Cvt(from) => from.is_integer() && form.ty.is_integer(),
        Mov | Add | Sub | Neg | Mul | MulWide | Mad | MadWide | And | Or | Xor | Not | Shl | Shr | Pack(_)
        | Unpack(_) => !form.ty.is_float() && form.ty.rows() > 0,
        _ => false,
    }
}
