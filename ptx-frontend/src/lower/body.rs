//! Walks a function's statements, and hands each instruction to whoever knows it.

use rustc_hash::FxHashSet;

use super::Builder;
use super::modifiers::Modifiers;
use super::names::{Meaning, RegisterName};
use super::operands::{exactly, undeclared};
use super::unit::{Unit, append};
use crate::exec::builtin::Builtin;
use crate::exec::code::Locations;
use crate::exec::{FaultKind, MAX_STACK_BYTES};
use crate::ir::{BlockId, Function, Guard, Opcode, Operand, Reg};
use crate::isa::{self, Argument, Decoded, Op};
use crate::link::{FunctionId, Symbol};
use crate::syntax::ast::{self, Instruction, Statement, Variable};
use crate::syntax::{StateSpace, Type};
use crate::{Error, ErrorKind, Result, tensor, texture};

/// Instructions of GPUs after the H100, and those that need several GPUs behind a switch.
const UNSUPPORTED_OPCODES: [&str; 3] = ["tcgen05", "clusterlaunchcontrol", "multimem"];
/// How many unsupported instructions a kernel lists: finding an excerpt takes a pass over the text.
const LISTED_UNSUPPORTED: usize = 8;
/// From this target on, PTX may have forms that heddle has never heard of.
const FIRST_UNKNOWN_TARGET: u32 = 100;

/// Translates one function to the IR.
pub(super) fn translate(unit: &mut Unit, id: FunctionId) -> Result<(Function, Locations)> {
    let module = unit.module.clone();
    let declaration = module.program().function(id);
    let statements = declaration.parse_body()?;
    let mut builder = Builder::new(unit, module.program(), id);
    builder.body(&statements).map_err(|error| error.at(&declaration.source, builder.line))?;
    let mut function = builder.finish();
    super::parameters::fold_argument_loads(&mut function);
    drop_unread_atomic_results(&mut function);
    let files = &module.program().module(module.program().function_module(id)).files;
    Ok((function, super::locations::of(&statements, files)))
}

fn instructions<'s, 'a>(statements: &'s [Statement<'a>]) -> impl Iterator<Item = &'s Instruction<'a>> {
    statements.iter().filter_map(|statement| match statement {
        Statement::Instruction(instruction) => Some(instruction),
        _ => None,
    })
}

/// The labels of each scope, in the order in which the scopes open. A branch may come before its label.
fn labels_by_scope<'a>(statements: &[Statement<'a>]) -> Vec<Vec<(&'a str, u32)>> {
    let (mut scopes, mut open) = (vec![Vec::new()], vec![0]);
    for statement in statements {
        match *statement {
            Statement::Open => {
                open.push(scopes.len());
                scopes.push(Vec::new());
            }
            Statement::Close => drop(open.pop()),
            Statement::Label { name, line } => scopes[open.last().copied().unwrap_or(0)].push((name, line)),
            _ => {}
        }
    }
    scopes
}

/// An atomic whose old value nobody reads need not wait for it. A compare-and-swap still does, since the thread's
/// next load must see who won.
fn drop_unread_atomic_results(function: &mut Function) {
    let mut is_read = vec![false; function.registers.len()];
    function.insts().flat_map(|inst| inst.uses()).for_each(|reg| is_read[reg.index()] = true);
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        if matches!(inst.opcode, Opcode::Atomic(_, op) if op != crate::ir::AtomicOp::Cas)
            && !inst.dsts.iter().any(|reg| is_read[reg.index()])
        {
            inst.dsts.clear();
        }
    }
}

impl<'a> Builder<'a> {
    fn body(&mut self, statements: &'a [Statement<'a>]) -> Result<()> {
        let addressed = instructions(statements).filter(|instruction| matches!(instruction.opcode, "mov" | "cvta"));
        let addressed: FxHashSet<&str> = addressed
            .filter_map(|instruction| match instruction.operands.get(1)? {
                ast::Operand::Name(name) | ast::Operand::Offset(name, _) => Some(*name),
                ast::Operand::Element { array, .. } => Some(*array),
                _ => None,
            })
            .collect();
        self.receive_parameters(&addressed)?;

        let mut scopes = labels_by_scope(statements).into_iter();
        self.open_scope(scopes.next().unwrap_or_default())?;
        for statement in statements {
            self.guard = None;
            match statement {
                Statement::Open => self.open_scope(scopes.next().unwrap_or_default())?,
                Statement::Close => self.names.close(),
                Statement::Label { name, .. } => {
                    let block = self.label(name)?;
                    self.terminate(Opcode::Jump(block), [], block);
                }
                Statement::Registers(registers) => {
                    self.line = registers.line;
                    self.declare_register(registers.name, registers.count, registers.ty, registers.vector)?;
                }
                Statement::Variable(variable) => drop(self.declare_variable(variable, variable.space)?),
                Statement::Prototype { name, signature } => {
                    self.names.declare(name, None, Meaning::Prototype(signature))?
                }
                Statement::BranchTargets { name, targets } => {
                    self.names.declare(name, None, Meaning::BranchTargets(targets))?;
                }
                Statement::CallTargets { name, targets } => {
                    self.names.declare(name, None, Meaning::CallTargets(targets))?
                }
                Statement::Pragma(pragma) => {
                    let current = self.started[self.started.len() - 1];
                    self.function.blocks[current.index()].keep_rolled |= *pragma == "nounroll";
                }
                Statement::Instruction(instruction) => self.instruction(instruction)?,
                Statement::Inlined { .. } => {}
            }
        }
        self.guard = None;
        let (opcode, results) = self.returning()?;
        self.emit(opcode, [], results);
        Ok(())
    }

    fn open_scope(&mut self, labels: Vec<(&'a str, u32)>) -> Result<()> {
        self.names.open();
        for (name, line) in labels {
            let block = self.function.new_block();
            self.names.declare(name, None, Meaning::Label(block)).inspect_err(|_| self.line = line)?;
        }
        Ok(())
    }

    pub(super) fn declare_register(
        &mut self,
        name: &'a str,
        count: Option<u32>,
        ty: Type,
        vector: u32,
    ) -> Result<Meaning<'a>> {
        self.declarations += 1;
        let meaning = Meaning::Register(RegisterName { declaration: self.declarations, number: 0, ty, vector });
        self.names.declare(name, count, meaning).map(|()| meaning)
    }

    /// Declares a variable that lives in `space`.
    pub(super) fn declare_variable(&mut self, variable: &'a Variable, space: StateSpace) -> Result<Meaning<'a>> {
        self.line = variable.line;
        self.variables.insert(&variable.name, variable);
        let meaning = match space {
            StateSpace::Reg => return self.declare_register(&variable.name, None, variable.ty, variable.vector),
            StateSpace::Shared if variable.linkage == ast::Linkage::Extern => self.hoisted(variable)?,
            StateSpace::Shared => Meaning::Shared(self.unit.allocate_shared(variable)?),
            StateSpace::Param => self.parameter_words(variable)?,
            StateSpace::Local => {
                self.unit.frame_alignment = self.unit.frame_alignment.max(variable.align);
                let offset = append(&mut self.function.frame_bytes, variable, MAX_STACK_BYTES);
                Meaning::Local(
                    offset.ok_or_else(|| Error::limit("a function's local variables may take at most 512 KiB"))?,
                )
            }
            StateSpace::Global | StateSpace::Const => self.hoisted(variable)?,
        };
        self.names.declare(&variable.name, None, meaning).map(|()| meaning)
    }

    fn hoisted(&self, variable: &Variable) -> Result<Meaning<'a>> {
        match self.module_symbol(&self.program.function(self.id).hoisted_name(variable)) {
            Some(Symbol::Variable(id)) => Ok(Meaning::Hoisted(id)),
            _ => Err(undeclared(&variable.name)),
        }
    }

    pub(super) fn label(&self, name: &'a str) -> Result<BlockId> {
        match self.names.find(name) {
            Some(Meaning::Label(block)) => Ok(block),
            Some(_) => Err(Error::invalid(format!("`{name}` is not a label"))),
            None => Err(undeclared(name)),
        }
    }

    /// Translates an instruction. One that is valid but unsupported becomes a fault for the threads that reach it.
    fn instruction(&mut self, instruction: &Instruction<'a>) -> Result<()> {
        self.line = instruction.line;
        if let Some(ast::Guard { predicate, negated }) = instruction.guard {
            let predicate = self.destination(&ast::Operand::Name(predicate), Type::Pred)?;
            self.guard = Some(Guard { predicate, negated });
        }
        let (blocks, insts) = (self.started.len(), self.insts().len());
        match self.dispatch(instruction) {
            Err(error)
                if blocks == self.started.len()
                    && (error.kind() == ErrorKind::Unsupported || self.ptx().target >= FIRST_UNKNOWN_TARGET) =>
            {
                self.insts().truncate(insts);
                let cause = format!("heddle cannot run `{}`: {}", instruction.mnemonic(), error.cause());
                if self.unit.unsupported.len() < LISTED_UNSUPPORTED {
                    let source = &self.program.function(self.id).source;
                    self.unit.unsupported.push(Error::unsupported(&cause).at(source, self.line));
                }
                self.builtin(Builtin::fault(FaultKind::Unsupported, cause), &[], &[]);
                Ok(())
            }
            result => result,
        }
    }

    fn dispatch(&mut self, instruction: &Instruction<'a>) -> Result<()> {
        if UNSUPPORTED_OPCODES.contains(&instruction.opcode) {
            return Err(Error::unsupported("it needs hardware that is not modelled"));
        }
        let spelled_out = self.with_vectors_spelled_out(instruction);
        let instruction = spelled_out.as_ref().unwrap_or(instruction);
        if let Some(decoded) = isa::decode(instruction, &|operand| self.register_type(operand))? {
            return self.register_form(decoded);
        }
        if tensor::lower(self, instruction)? || texture::lower(self, instruction)? {
            return Ok(());
        }
        self.modifiers = Modifiers(instruction.modifiers[..].into());
        let operands = &instruction.operands[..];
        match instruction.opcode {
            "mov" => self.move_vector(operands),
            "ld" | "ldu" => self.load(operands),
            "st" | "red" if instruction.has("async") => self.async_store(instruction.opcode == "red", operands),
            "st" if instruction.has("bulk") => Err(Error::unsupported("it needs a GPU after the H100")),
            "st" => self.store(operands),
            "atom" => self.atomic(true, operands),
            "red" => self.atomic(false, operands),
            "cvta" => self.convert_address(operands),
            "isspacep" => self.test_space(operands),
            "mapa" => self.map_address(operands),
            "getctarank" => self.rank_of_address(operands),
            "prefetch" | "prefetchu" | "applypriority" | "discard" => self.cache_control(instruction.opcode, operands),
            "createpolicy" => self.create_policy(operands),
            "alloca" | "stacksave" | "stackrestore" => self.stack(instruction.opcode, operands),
            "bra" => self.branch(operands),
            "brx" => self.indexed_branch(operands),
            "call" => self.call(operands),
            "ret" | "exit" => self.leave(instruction.opcode == "exit", operands),
            "bar" | "barrier" => self.barrier(operands),
            "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => {
                self.collective(instruction.opcode, operands)
            }
            "fence" | "membar" => self.fence(instruction.opcode == "membar", operands),
            "mbarrier" => self.mbarrier(operands),
            "cp" => self.copy(operands),
            opcode => self.miscellaneous(opcode, operands),
        }?;
        self.modifiers.0.first().map_or(Ok(()), |modifier| {
            Err(Error::invalid(format!("`.{modifier}` is not a modifier of this `{}`", instruction.opcode)))
        })
    }

    /// A `mov` that packs or unpacks a vector register, with that register's elements in its place.
    fn with_vectors_spelled_out(&self, instruction: &Instruction<'a>) -> Option<Instruction<'a>> {
        let is_vector = |operand: &ast::Operand<'a>| {
            matches!(operand, ast::Operand::Name(name)
                if matches!(self.names.find(name), Some(Meaning::Register(RegisterName { vector: 2.., .. }))))
        };
        (instruction.opcode == "mov" && instruction.operands.iter().any(is_vector)).then(|| {
            let operands = instruction.operands.iter().map(|operand| ast::Operand::Vector(self.elements(operand)));
            Instruction { operands: operands.collect(), ..instruction.clone() }
        })
    }

    fn register_form(&mut self, Decoded { form, destinations, sources }: Decoded<'a>) -> Result<()> {
        let srcs = sources.iter().zip(form.source_types()).map(|(source, ty)| match source {
            Argument::Named(operand) => match self.scalar_register(operand) {
                Some(reg) => Ok(reg.into()),
                None => self.source(operand, ty),
            },
            Argument::Immediate(bits) => Ok(Operand::Imm(ty, *bits)),
            Argument::Carry => Ok(self.carry().into()),
            Argument::Sink => Ok(Operand::Imm(ty, 0)),
        });
        let srcs = srcs.collect::<Result<Vec<_>>>()?;
        let dsts = destinations.iter().zip(form.destination_types()).map(|(destination, ty)| match destination {
            Argument::Named(operand) => self.scalar_register(operand).map_or_else(|| self.destination(operand, ty), Ok),
            Argument::Carry => Ok(self.carry()),
            Argument::Immediate(_) | Argument::Sink => Ok(self.function.new_register(ty)),
        });
        let dsts = dsts.collect::<Result<Vec<_>>>()?;
        self.emit(Opcode::Compute(form), dsts, srcs);
        Ok(())
    }

    fn carry(&mut self) -> Reg {
        *self.carry.get_or_insert_with(|| self.function.new_register(Type::Pred))
    }

    /// `mov.v2` and `mov.v4`, whose operands may overlap.
    fn move_vector(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        let [to, from] = exactly(operands)?;
        let (count, ty) = (self.modifiers.vector(), self.modifiers.ty(super::memory::DATA_TYPES)?);
        let mut copies = Vec::new();
        for element in self.vector(from, count)? {
            let value = self.source(&element, ty)?;
            copies.push(self.value(Op::Mov, ty, &[value]));
        }
        for (element, copy) in self.vector(to, count)?.iter().zip(copies) {
            let reg = self.destination(element, ty)?;
            self.compute(Op::Mov, ty, reg, &[copy]);
        }
        Ok(())
    }
}
