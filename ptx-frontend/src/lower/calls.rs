//! Branches, calls and returns.

use super::Builder;
use super::names::Meaning;
use super::operands::{exactly, undeclared, undefined};
use super::parameters::word_count;
use crate::exec::FaultKind;
use crate::exec::builtin::{Builtin, runtime};
use crate::ir::{Callee, Opcode, Operand, PluginInstruction};
use crate::link::{FunctionId, Symbol};
use crate::syntax::Type;
use crate::syntax::ast::{self, Signature, Variable};
use crate::{Error, Result};

/// The functions with these prefixes are the driver's. Its device runtime names many that a program never reaches.
const DRIVER_PREFIXES: [&str; 3] = ["__cuda_syscall", "cnp", "__cudaCDP"];

/// The words that a function takes and returns.
fn shape(signature: &Signature) -> [usize; 2] {
    [&signature.parameters, &signature.returns].map(|list| list.iter().map(|item| word_count(item) as usize).sum())
}

impl<'a> Builder<'a> {
    pub(super) fn branch(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        self.modifiers.take("uni");
        let [ast::Operand::Name(label)] = exactly(operands)? else { return Err(Error::invalid("expected a label")) };
        let (target, next) = (self.label(label)?, self.function.new_block());
        let opcode = if self.guard.is_some() { Opcode::Branch([target, next]) } else { Opcode::Jump(target) };
        self.terminate(opcode, [], next);
        Ok(())
    }

    pub(super) fn indexed_branch(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        self.modifiers.require(&[("idx", ())])?;
        self.modifiers.take("uni");
        let [index, list] = exactly(operands)?;
        let Some(Meaning::BranchTargets(labels)) = self.meaning(list) else {
            return Err(Error::invalid("expected the label of a `.branchtargets` list"));
        };
        let targets = labels.iter().map(|label| self.label(label)).collect::<Result<_>>()?;
        let index = self.source(index, Type::U32)?;
        self.guarded_terminator(|_| Ok((Opcode::Switch(targets), vec![index])))
    }

    /// `ret` or `exit`.
    pub(super) fn leave(&mut self, exits: bool, operands: &[ast::Operand<'a>]) -> Result<()> {
        self.modifiers.take("uni");
        let [] = exactly(operands)?;
        if self.guard.is_some() && (exits || self.function.is_kernel) {
            self.emit(Opcode::ExitIf, [], []);
            return Ok(());
        }
        self.guarded_terminator(|builder| if exits { Ok((Opcode::Exit, Vec::new())) } else { builder.returning() })
    }

    /// The terminator that ends the function, and its sources.
    pub(super) fn returning(&mut self) -> Result<(Opcode, Vec<Operand>)> {
        let results = self.results.clone().into_iter();
        let words = results.flat_map(|(result, meaning)| self.words(meaning, word_count(result))).collect();
        Ok((if self.function.is_kernel { Opcode::Exit } else { Opcode::Return }, words))
    }

    /// Adds a terminator that can have no guard, behind a branch if need be.
    fn guarded_terminator(&mut self, make: impl FnOnce(&mut Self) -> Result<(Opcode, Vec<Operand>)>) -> Result<()> {
        let next = self.function.new_block();
        if self.guard.is_some() {
            let taken = self.function.new_block();
            self.terminate(Opcode::Branch([taken, next]), [], taken);
        }
        let (opcode, srcs) = make(self)?;
        self.terminate(opcode, srcs, next);
        Ok(())
    }

    fn meaning(&self, operand: &ast::Operand<'a>) -> Option<Meaning<'a>> {
        if let ast::Operand::Name(name) = operand { self.names.find(name) } else { None }
    }

    pub(super) fn call(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        self.modifiers.take("uni");
        let (results, rest) = leading_list(operands);
        let Some((callee @ ast::Operand::Name(name), rest)) = rest.split_first() else {
            return Err(Error::invalid("expected a function, or a register that points to one"));
        };
        let (arguments, rest) = leading_list(rest);
        let (direct, signature, mut srcs) = if self.register_type(callee).is_some() {
            let [prototype] = exactly(rest).map_err(|_| Error::invalid("an indirect call needs a prototype"))?;
            (None, self.indirect_signature(prototype)?, vec![self.source(callee, Type::U64)?])
        } else {
            let (id, []) = (self.device_function(name)?, exactly(rest)?);
            (Some(id), &self.program.function(id).signature, Vec::new())
        };
        if (arguments.len(), results.len()) != (signature.parameters.len(), signature.returns.len()) {
            let (takes, returns) = (signature.parameters.len(), signature.returns.len());
            return Err(Error::invalid(format!("the function takes {takes} argument(s) and returns {returns}")));
        }

        for (argument, parameter) in arguments.iter().zip(&signature.parameters) {
            let words = match self.meaning(argument) {
                Some(meaning) => self.words(meaning, word_count(parameter)),
                None => self.source(argument, parameter.ty).map(|value| self.split(value, parameter.ty))?,
            };
            check_words(words.len() as u32, parameter)?;
            srcs.extend(words);
        }
        let dsts: Vec<_> = (0..shape(signature)[1]).map(|_| self.function.new_register(Type::B32)).collect();
        let opcode = match direct {
            Some(id) => self.direct_call(id)?,
            None => Opcode::Call(Callee::Indirect),
        };
        self.emit(opcode, dsts.iter().copied(), srcs);

        let mut words = &dsts[..];
        for (operand, result) in results.iter().zip(&signature.returns) {
            let meaning = self.meaning(operand);
            let count = match meaning {
                Some(Meaning::Words { count, .. }) => count,
                Some(Meaning::Register(register)) => register.ty.rows().max(1) as u32 * register.vector,
                None if *operand == ast::Operand::Sink => word_count(result),
                _ => return Err(Error::invalid("a result goes to a register or to a `.param` variable")),
            };
            check_words(count, result)?;
            let (own, rest) = words.split_at(count as usize);
            meaning.into_iter().for_each(|meaning| self.set_words(meaning, own));
            words = rest;
        }
        Ok(())
    }

    fn device_function(&self, name: &str) -> Result<FunctionId> {
        match self.module_symbol(name) {
            Some(Symbol::Function(id)) if !self.program.function(id).is_kernel => Ok(id),
            Some(_) => Err(Error::invalid(format!("`{name}` is not a device function"))),
            None => Err(undeclared(name)),
        }
    }

    /// What a call to a named function becomes: a plug-in instruction, a service of the runtime, or a real call.
    fn direct_call(&mut self, id: FunctionId) -> Result<Opcode> {
        let function = self.program.function(id);
        let name = function.name.as_str();
        if let Some(plugin) = inventory::iter::<PluginInstruction>().find(|plugin| plugin.function == name) {
            return Ok(Opcode::Extension((plugin.build)()));
        }
        let builtin = if let Some(service) = runtime::find(name, function.is_defined()) {
            if shape(&function.signature) != service.shape {
                return Err(Error::invalid(format!("`{name}` is declared with other parameters than CUDA's")));
            }
            self.unit.joins_streams |= service.joins_streams;
            service.builtin()
        } else if function.is_defined() {
            self.unit.add_call(self.id, id);
            return Ok(Opcode::Call(Callee::Direct(id)));
        } else {
            if self.unit.undefined_call.is_none() && !DRIVER_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                self.unit.undefined_call = Some(undefined(name).at(&self.declaration().source, self.line));
            }
            Builtin::fault(
                FaultKind::Unsupported,
                format!("the kernel calls `{name}`, which neither its program nor heddle defines"),
            )
        };
        Ok(Opcode::Extension(std::sync::Arc::new(builtin)))
    }

    /// The signature of an indirect call. Every function that it may reach joins the kernel.
    fn indirect_signature(&mut self, prototype: &ast::Operand<'a>) -> Result<&'a Signature> {
        let example = match (self.meaning(prototype), prototype) {
            (Some(Meaning::CallTargets(names)), _) => names.first(),
            (None, ast::Operand::Name(table)) => match self.module_symbol(table) {
                Some(Symbol::Variable(id)) => {
                    self.program.variable(id).initializer.relocations.first().map(|r| &r.symbol)
                }
                _ => None,
            },
            _ => None,
        };
        let signature = match (self.meaning(prototype), example) {
            (Some(Meaning::Prototype(signature)), _) => signature,
            (_, Some(name)) => &self.program.function(self.device_function(name)?).signature,
            _ => {
                return Err(Error::invalid(
                    "expected a `.callprototype`, a `.calltargets` list or a table of functions",
                ));
            }
        };
        self.unit.has_indirect_calls = true;
        for &id in self.unit.module.clone().address_taken_functions() {
            if shape(&self.program.function(id).signature) == shape(signature) {
                self.unit.add_call(self.id, id);
            }
        }
        Ok(signature)
    }
}

/// The items of a leading `(a, b)`, and the other operands.
fn leading_list<'o, 'a>(operands: &'o [ast::Operand<'a>]) -> (&'o [ast::Operand<'a>], &'o [ast::Operand<'a>]) {
    match operands {
        [ast::Operand::List(items), rest @ ..] => (items, rest),
        _ => (&[], operands),
    }
}

fn check_words(count: u32, parameter: &Variable) -> Result<()> {
    if count == word_count(parameter) {
        return Ok(());
    }
    Err(Error::invalid(format!("an operand has another size than the function's `{}`", parameter.name)))
}
