//! The parameter space.
//!
//! A kernel's parameters are constants of the launch. Those of a call travel as 32-bit words in registers, and move
//! to the stack only if the callee takes their address.

use rustc_hash::FxHashSet;

use super::Builder;
use super::names::Meaning;
use crate::ir::{AddressSpace, Function, Inst, MemoryOp, Opcode, Operand, Reg, Uniform};
use crate::isa::{Compare, Flags, Form, Op, Permute};
use crate::syntax::ast::{self, Variable};
use crate::syntax::{StateSpace, Type};
use crate::{Error, Result};

/// The most bytes of a kernel's parameters together, or of one parameter of a call.
const MAX_PARAMETER_BYTES: u64 = 32 << 10;

/// The words in which a parameter travels.
pub(super) fn word_count(parameter: &Variable) -> u32 {
    let in_registers = parameter.ty.rows().max(1) as u32 * parameter.vector;
    if parameter.space == StateSpace::Reg { in_registers } else { parameter.size.div_ceil(4) as u32 }
}

impl<'a> Builder<'a> {
    /// Declares the function's parameters and results.
    pub(super) fn receive_parameters(&mut self, addressed: &FxHashSet<&str>) -> Result<()> {
        let signature = &self.declaration().signature;
        if self.function.is_kernel {
            let (offsets, bytes) = signature.parameter_layout();
            check_size(bytes)?;
            for (parameter, offset) in signature.parameters.iter().zip(offsets) {
                self.variables.insert(&parameter.name, parameter);
                self.names.declare(&parameter.name, None, Meaning::Argument(offset as u32))?;
            }
            return Ok(());
        }
        let home = |variable: &Variable| match variable.space {
            StateSpace::Param if addressed.contains(variable.name.as_str()) => StateSpace::Local,
            space => space,
        };
        for parameter in &signature.parameters {
            check_size(parameter.size)?;
            let meaning = self.declare_parameter(parameter, home(parameter))?;
            let words: Vec<_> = (0..word_count(parameter)).map(|_| self.function.new_register(Type::B32)).collect();
            self.function.parameters.extend(&words);
            self.set_words(meaning, &words);
        }
        for result in &signature.returns {
            check_size(result.size)?;
            let meaning = self.declare_parameter(result, home(result))?;
            self.results.push((result, meaning));
        }
        Ok(())
    }

    /// On the stack, a parameter takes whole words.
    fn declare_parameter(&mut self, parameter: &'a Variable, home: StateSpace) -> Result<Meaning<'a>> {
        let meaning = self.declare_variable(parameter, home)?;
        self.function.frame_bytes = self.function.frame_bytes.next_multiple_of(4);
        Ok(meaning)
    }

    pub(super) fn parameter_words(&mut self, variable: &Variable) -> Result<Meaning<'a>> {
        check_size(variable.size)?;
        let (first, count) = (Reg(self.function.registers.len() as u32), word_count(variable));
        for _ in 0..count {
            let word = self.function.new_register(Type::B32);
            // A store of one byte reads the rest of its word, which must not seem live before here.
            if variable.ty.bits() < 32 {
                self.compute(Op::Mov, Type::B32, word, &[Operand::word(0)]);
            }
        }
        Ok(Meaning::Words { first, count })
    }

    /// The `count` words of a variable or a register that is passed or returned.
    pub(super) fn words(&mut self, meaning: Meaning<'a>, count: u32) -> Vec<Operand> {
        let mut words = Vec::new();
        match meaning {
            Meaning::Words { first, count } => {
                words.extend((first.0..first.0 + count).map(|reg| Operand::Reg(Reg(reg))))
            }
            Meaning::Local(offset) => {
                let base = self.frame_address(offset, Type::B32);
                words.extend((0..count).map(|word| self.derive(Opcode::Load(stack_word(word)), Type::B32, &[base])));
            }
            Meaning::Register(register) => {
                for element in 0..register.vector {
                    let value = self.virtual_register(register, element);
                    words.extend(self.split(value.into(), register.ty));
                }
            }
            _ => {}
        }
        words
    }

    /// Fills a variable or a register that is received from `words`.
    pub(super) fn set_words(&mut self, meaning: Meaning<'a>, words: &[Reg]) {
        let words: Vec<_> = words.iter().map(|&word| Operand::Reg(word)).collect();
        match meaning {
            Meaning::Words { first, .. } => {
                (first.0..).zip(words).for_each(|(reg, word)| self.compute(Op::Mov, Type::B32, Reg(reg), &[word]));
            }
            Meaning::Local(offset) => {
                let base = self.frame_address(offset, Type::B32);
                (0..)
                    .zip(words)
                    .for_each(|(index, word)| self.emit(Opcode::Store(stack_word(index)), [], [base, word]));
            }
            Meaning::Register(register) => {
                for (element, words) in (0..register.vector).zip(words.chunks(register.ty.rows().max(1))) {
                    let (reg, value) = (self.virtual_register(register, element), self.join(words, register.ty));
                    self.compute(Op::Mov, plain(register.ty), reg, &[value]);
                }
            }
            _ => {}
        }
    }

    /// A value as words, low word first.
    pub(super) fn split(&mut self, value: Operand, ty: Type) -> Vec<Operand> {
        match ty.rows() {
            0 => vec![self.value(Op::Selp, Type::B32, &[Operand::word(1), Operand::word(0), value])],
            1 => vec![value],
            rows => {
                let half = plain(if rows == 2 { Type::B32 } else { Type::B64 });
                let halves = [(); 2].map(|()| self.function.new_register(half));
                let unpack =
                    Inst::new(Opcode::Compute(Form::new(Op::Unpack(2), plain(ty))), halves, [value], self.line);
                self.insts().push(unpack);
                halves.into_iter().flat_map(|part| self.split(part.into(), half)).collect()
            }
        }
    }

    fn join(&mut self, words: &[Operand], ty: Type) -> Operand {
        match *words {
            [word] if ty == Type::Pred => self.compare(Compare::Ne, Type::U32, word, Operand::word(0)),
            [word] => word,
            _ => {
                let halves: Vec<_> = words.chunks(words.len() / 2).map(|half| self.join(half, Type::B64)).collect();
                self.value(Op::Pack(2), plain(ty), &halves)
            }
        }
    }

    /// The first register and the byte offset that an address names, if it is in a call's parameter.
    pub(super) fn in_words(&self, address: &ast::Operand<'a>, memory: &MemoryOp) -> Result<Option<(Reg, u32)>> {
        let ast::Operand::Address(Some(name), offset) = *address else { return Ok(None) };
        let Some(Meaning::Words { first, count }) = self.names.find(name) else { return Ok(None) };
        if offset < 0 || offset > i64::from(count) * 4 - i64::from(memory.lane_bytes()) {
            return Err(Error::invalid(format!("the access is outside the parameter `{name}`")));
        }
        Ok(Some((first, offset as u32)))
    }

    /// The members of a packed structure may be at any offset, and so span one word more than they fill.
    pub(super) fn load_words(&mut self, (first, start): (Reg, u32), ty: Type, dsts: &[Reg]) {
        for (offset, &dst) in (start..).step_by(ty.bytes() as usize).zip(dsts) {
            let last = (offset + ty.bytes() - 1) / 4;
            let word = |index: u32| Operand::Reg(Reg(first.0 + index.min(last)));
            let words = (offset / 4..).take(ty.rows()).map(|index| match offset % 4 * 8 {
                0 => word(index),
                shift => self.value(Op::ShfRight, Type::B32, &[word(index), word(index + 1), Operand::word(shift)]),
            });
            let words: Vec<_> = words.collect();
            let value = self.join(&words, ty);
            let form = extension(ty, self.function.register_type(dst));
            self.emit(Opcode::Compute(form), [dst], [value]);
        }
    }

    pub(super) fn store_words(&mut self, (first, start): (Reg, u32), ty: Type, values: &[Operand]) {
        let parts: Vec<_> = values.iter().flat_map(|&value| self.split(value, ty)).collect();
        let size = ty.bytes().min(4);
        for (offset, part) in (start..).step_by(size as usize).zip(parts) {
            for index in offset / 4..=(offset + size - 1) / 4 {
                // Each nibble picks a byte: 0 to 3 of the word, 4 to 7 of the part.
                let pick = |byte: u32| {
                    (4 * index + byte).checked_sub(offset).filter(|&of| of < size).map_or(byte, |of| 4 + of)
                };
                let word = Reg(first.0 + index);
                match (0..4).map(|byte| pick(byte) << (4 * byte)).sum() {
                    0x7654 => self.compute(Op::Mov, Type::B32, word, &[part]),
                    selector => {
                        self.compute(
                            Op::Prmt(Permute::Generic),
                            Type::B32,
                            word,
                            &[word.into(), part, Operand::word(selector)],
                        );
                    }
                }
            }
        }
    }
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_PARAMETER_BYTES { Err(Error::limit("parameters may take at most 32 KiB")) } else { Ok(()) }
}

fn stack_word(index: u32) -> MemoryOp {
    MemoryOp { offset: index as i32 * 4, ..MemoryOp::new(AddressSpace::Local, Type::B32) }
}

/// The type in which a `ty` is copied.
fn plain(ty: Type) -> Type {
    if ty == Type::Pred { ty } else { Type::of_bits(ty.bits().max(32)).unwrap_or(ty) }
}

/// What a load does to put a `loaded` in a register of type `declared`.
fn extension(loaded: Type, declared: Type) -> Form {
    let from = match (loaded.is_signed(), loaded.bits()) {
        _ if loaded.bits() >= declared.bits() => return Form::new(Op::Mov, plain(loaded)),
        (true, _) => loaded,
        (false, 8) => Type::U8,
        (false, 16) => Type::U16,
        (false, _) => Type::U32,
    };
    let form = Form::new(Op::Cvt(from), if loaded.is_signed() { Type::S32 } else { Type::U32 });
    if declared.bits() > 32 { form.with(Flags::WIDE_RESULT) } else { form }
}

/// Turns the loads from constant places in a kernel's arguments into moves, also where the address has gone through
/// registers that are written just once.
pub(super) fn fold_argument_loads(function: &mut Function) {
    let mut definitions = vec![0; function.registers.len()];
    function.insts().flat_map(|inst| &inst.dsts).for_each(|reg| definitions[reg.index()] += 1);
    let mut known = vec![None; function.registers.len()];
    for block in &mut function.blocks {
        for inst in std::mem::take(&mut block.insts) {
            let constant = |index: usize| match *inst.srcs.get(index)? {
                Operand::Imm(_, bits) => Some(bits),
                Operand::Reg(reg) => known[reg.index()],
                Operand::Uniform(_) => None,
            };
            match (&inst.opcode, constant(0)) {
                (Opcode::Load(memory), Some(base)) if memory.space == AddressSpace::Param && memory.ty.bits() <= 64 => {
                    let start = (base as u32).wrapping_add_signed(memory.offset);
                    block.insts.extend((0..).zip(&inst.dsts).map(|(element, &dst)| {
                        let offset = start.wrapping_add(element * memory.ty.bytes());
                        let form = Form::new(Op::Mov, plain(function.registers[dst.index()]));
                        let argument = Operand::Uniform(Uniform::Argument { offset, ty: memory.ty });
                        Inst { guard: inst.guard, ..Inst::new(Opcode::Compute(form), [dst], [argument], inst.line) }
                    }));
                    continue;
                }
                (Opcode::Compute(form), Some(first))
                    if form.is_plain() && matches!(form.ty, Type::B64 | Type::U64 | Type::S64) =>
                {
                    let value = match form.op {
                        Op::Mov => Some(first),
                        Op::Add => constant(1).map(|second| first.wrapping_add(second)),
                        _ => None,
                    };
                    let dst = inst.dsts[0].index();
                    known[dst] = value.filter(|_| definitions[dst] == 1);
                }
                _ => {}
            }
            block.insts.push(inst);
        }
    }
}
