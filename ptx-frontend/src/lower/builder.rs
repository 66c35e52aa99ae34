//! The state of one function's translation, and the ways to add instructions to it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::modifiers::Modifiers;
use super::names::{Meaning, Names, RegisterName};
use super::unit::Unit;
use crate::exec::builtin::Builtin;
use crate::ir::{BlockId, Extension, Function, Guard, Inst, Opcode, Operand, Reg};
use crate::isa::{Form, Op};
use crate::link::{FunctionId, Program};
use crate::syntax::Type;
use crate::syntax::ast::{self, Module};

/// Builds the IR of one function.
pub(crate) struct Builder<'a> {
    pub(super) unit: &'a mut Unit,
    pub(super) program: &'a Program,
    pub(super) id: FunctionId,
    pub(super) function: Function,
    pub(super) names: Names<'a>,
    /// The virtual register of each element of each declared register that was used.
    pub(super) registers: FxHashMap<(RegisterName, u32), Reg>,
    pub(super) declarations: u32,
    /// The latest declaration of each variable in memory.
    pub(super) variables: FxHashMap<&'a str, &'a ast::Variable>,
    pub(super) carry: Option<Reg>,
    /// Where each of the function's results is until it returns.
    pub(super) results: Vec<(&'a ast::Variable, Meaning<'a>)>,
    /// The blocks in the order in which they were started; the last is the current one.
    pub(super) started: Vec<BlockId>,
    /// The modifiers, guard and line of the instruction that is being translated.
    pub(super) modifiers: Modifiers<'a>,
    pub(super) guard: Option<Guard>,
    pub(super) line: u32,
}

impl<'a> Builder<'a> {
    pub(super) fn new(unit: &'a mut Unit, program: &'a Program, id: FunctionId) -> Self {
        let declaration = program.function(id);
        let mut function = Function { is_kernel: declaration.is_kernel, ..Function::default() };
        Self {
            started: vec![function.new_block()],
            unit,
            program,
            id,
            function,
            names: Names::default(),
            registers: FxHashMap::default(),
            declarations: 0,
            variables: FxHashMap::default(),
            carry: None,
            results: Vec::new(),
            modifiers: Modifiers::default(),
            guard: None,
            line: declaration.line,
        }
    }

    /// Adds an instruction that brings its own meaning.
    pub fn extension(
        &mut self,
        extension: impl Extension + 'static,
        dsts: impl IntoIterator<Item = Reg>,
        srcs: impl IntoIterator<Item = Operand>,
    ) {
        self.emit(Opcode::Extension(Arc::new(extension)), dsts, srcs);
    }

    pub(super) fn builtin(&mut self, builtin: Builtin, dsts: &[Reg], srcs: &[Operand]) {
        self.extension(builtin, dsts.iter().copied(), srcs.iter().copied());
    }

    pub(super) fn declaration(&self) -> &'a ast::Function {
        self.program.function(self.id)
    }

    pub(super) fn ptx(&self) -> &'a Module {
        self.program.module(self.program.function_module(self.id))
    }

    /// The instructions of the current block.
    pub(super) fn insts(&mut self) -> &mut Vec<Inst> {
        &mut self.function.blocks[self.started[self.started.len() - 1].index()].insts
    }

    /// Adds an instruction, with the guard and line of the one being translated.
    pub fn emit(
        &mut self,
        opcode: Opcode,
        dsts: impl IntoIterator<Item = Reg>,
        srcs: impl IntoIterator<Item = Operand>,
    ) {
        let inst = Inst { guard: self.guard, ..Inst::new(opcode, dsts, srcs, self.line) };
        self.insts().push(inst);
    }

    pub fn compute(&mut self, op: Op, ty: Type, dst: Reg, srcs: &[Operand]) {
        self.emit(Opcode::Compute(Form::new(op, ty)), [dst], srcs.iter().copied());
    }

    /// Adds a register.
    pub fn temporary(&mut self, ty: Type) -> Reg {
        self.function.new_register(ty)
    }

    /// Computes a new register, in every lane.
    pub(super) fn derive(&mut self, opcode: Opcode, ty: Type, srcs: &[Operand]) -> Operand {
        let reg = self.function.new_register(ty);
        let inst = Inst::new(opcode, [reg], srcs.iter().copied(), self.line);
        self.insts().push(inst);
        reg.into()
    }

    /// The same for a form with no modifier.
    pub fn value(&mut self, op: Op, ty: Type, srcs: &[Operand]) -> Operand {
        let form = Form::new(op, ty);
        self.derive(Opcode::Compute(form), form.destination_types()[0], srcs)
    }

    /// `base + offset`, for an address of 32 or 64 bits.
    pub(super) fn offset(&mut self, base: Operand, ty: Type, offset: i64) -> Operand {
        match base {
            _ if offset == 0 => base,
            Operand::Imm(_, bits) => Operand::Imm(ty, bits.wrapping_add_signed(offset) & ty.mask()),
            _ => self.value(Op::Add, integer(ty), &[base, Operand::Imm(ty, offset as u64 & ty.mask())]),
        }
    }

    /// Ends the current block, and goes on in `next`.
    pub(super) fn terminate(&mut self, opcode: Opcode, srcs: impl IntoIterator<Item = Operand>, next: BlockId) {
        self.emit(opcode, [], srcs);
        self.guard = None;
        self.started.push(next);
    }

    /// Puts the blocks in the order of the source.
    pub(super) fn finish(mut self) -> Function {
        let mut places = vec![BlockId::ENTRY; self.function.blocks.len()];
        (0..).zip(&self.started).for_each(|(place, block)| places[block.index()] = BlockId(place));
        let blocks = self.started.iter().map(|block| std::mem::take(&mut self.function.blocks[block.index()]));
        self.function.blocks = blocks.collect();
        for last in self.function.blocks.iter_mut().filter_map(|block| block.insts.last_mut()) {
            last.opcode.targets_mut().iter_mut().for_each(|target| *target = places[target.index()]);
        }
        self.function
    }
}

/// The type in which addresses as wide as `ty` are added.
pub(super) fn integer(ty: Type) -> Type {
    if ty.bits() > 32 { Type::S64 } else { Type::S32 }
}
