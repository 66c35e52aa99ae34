//! Resolves and checks the operands of an instruction.

use super::Builder;
use super::names::{Meaning, RegisterName};
use crate::exec::window;
use crate::ir::{AddressSpace, Opcode, Operand, Reg, Special, Uniform};
use crate::isa::Op;
use crate::link::Symbol;
use crate::syntax::ast::{self, Linkage};
use crate::syntax::{Class, StateSpace, Type};
use crate::texture::reference_handle;
use crate::{Error, ErrorKind, Result};

impl<'a> Builder<'a> {
    /// A scalar of type `ty`: a register, a constant, a special register, `!p`, or a symbol's address or handle.
    pub fn source(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<Operand> {
        if let Some(reg) = self.register(operand, ty)? {
            return Ok(reg.into());
        }
        match *operand {
            ast::Operand::Immediate(value) => Ok(Operand::Imm(ty, value.to_bits(ty)?)),
            ast::Operand::Not(name) if ty == Type::Pred => {
                let predicate = self.source(&ast::Operand::Name(name), ty)?;
                Ok(self.value(Op::Not, ty, &[predicate]))
            }
            ast::Operand::Component(name, component) => {
                self.special_register(name, Some(component), ty)?.ok_or_else(|| undeclared(name))
            }
            ast::Operand::Name(name) => match self.special_register(name, None, ty)? {
                Some(value) => Ok(value),
                None => self.symbol_value(name, 0, ty),
            },
            ast::Operand::Offset(name, offset) if self.register_type(&ast::Operand::Name(name)).is_some() => {
                let base = self.source(&ast::Operand::Name(name), ty)?;
                Ok(self.offset(base, ty, offset))
            }
            ast::Operand::Offset(name, offset) => self.symbol_value(name, offset, ty),
            ast::Operand::Element { array, register, index } => {
                let (base, offset) = self.element(array, register, index, ty)?;
                Ok(self.offset(base, ty, offset))
            }
            _ => Err(Error::invalid(format!("expected a register or a constant of type {ty}"))),
        }
    }

    /// The elements of `{a, b}` or of a vector register. A scalar is one element.
    pub fn sources(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<Vec<Operand>> {
        self.elements(operand).iter().map(|element| self.source(element, ty)).collect()
    }

    /// A register just as wide as `ty`, or a sink.
    pub fn destination(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<Reg> {
        let reg = self.wide_destination(operand, ty)?;
        let declared = self.function.register_type(reg);
        if declared.rows() == ty.rows() { Ok(reg) } else { Err(mismatch(operand, declared, ty)) }
    }

    /// The same for each element of a vector.
    pub fn destinations(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<Vec<Reg>> {
        self.elements(operand).iter().map(|element| self.destination(element, ty)).collect()
    }

    /// `[base+offset]` or a bare name, as a base and an offset. The base has 64 bits if the space is wide; else only
    /// its low 32 count.
    pub fn address(&mut self, operand: &ast::Operand<'a>, space: AddressSpace) -> Result<(Operand, i32)> {
        let ty = if space.is_wide() { Type::B64 } else { Type::B32 };
        let (name, (base, offset)) = match *operand {
            ast::Operand::Address(None, offset) => return Ok((Operand::Imm(ty, offset as u64 & ty.mask()), 0)),
            ast::Operand::Address(Some(name), offset) | ast::Operand::Offset(name, offset) => {
                (name, (self.base(name, space, ty)?, offset))
            }
            ast::Operand::Name(name) => (name, (self.base(name, space, ty)?, 0)),
            ast::Operand::Element { array, register, index } => (array, self.element(array, register, index, ty)?),
            _ => return Err(Error::invalid("expected an address, as in `[register+offset]`")),
        };
        let window = match self.symbol_space(name) {
            Some(home) if space == AddressSpace::Generic => window::base(home),
            Some(home) if home != space => return Err(Error::invalid(format!("`{name}` is in another state space"))),
            _ => 0,
        };
        let base = self.offset(base, ty, window as i64);
        Ok(match i32::try_from(offset) {
            Ok(offset) => (base, offset),
            Err(_) => (self.offset(base, ty, offset), 0),
        })
    }

    /// The same with the offset added.
    pub fn plain_address(&mut self, operand: &ast::Operand<'a>, space: AddressSpace) -> Result<Operand> {
        let (base, offset) = self.address(operand, space)?;
        Ok(self.offset(base, if space.is_wide() { Type::U64 } else { Type::U32 }, offset.into()))
    }

    /// The declared type of an operand that is a scalar register.
    pub fn register_type(&self, operand: &ast::Operand<'a>) -> Option<Type> {
        self.register_element(operand).map(|(register, _)| register.ty)
    }

    /// A register at least as wide as `ty`, or a sink.
    pub fn wide_destination(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<Reg> {
        match (self.register(operand, ty)?, operand) {
            (Some(reg), _) => Ok(reg),
            (None, ast::Operand::Sink) => Ok(self.function.new_register(ty)),
            (None, ast::Operand::Name(name)) if self.names.find(name).is_none() => Err(undeclared(name)),
            _ => Err(Error::invalid(format!("the destination must be a register of type {ty}"))),
        }
    }

    /// `d|p`, where `|p` may be left out.
    pub(super) fn destination_pair(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<[Reg; 2]> {
        let (value, predicate) = match operand {
            ast::Operand::Pair(value, predicate) => (&**value, &**predicate),
            _ => (operand, &ast::Operand::Sink),
        };
        Ok([self.destination(value, ty)?, self.destination(predicate, Type::Pred)?])
    }

    pub(super) fn elements(&self, operand: &ast::Operand<'a>) -> Vec<ast::Operand<'a>> {
        let components =
            |name, count| ["x", "y", "z", "w"].into_iter().take(count).map(move |c| ast::Operand::Component(name, c));
        match *operand {
            ast::Operand::Vector(ref elements) => elements.clone(),
            ast::Operand::Name(name) => match self.names.find(name) {
                Some(Meaning::Register(RegisterName { vector: count @ 2.., .. })) => {
                    components(name, count as usize).collect()
                }
                None if super::special::is_vector(name) => components(name, 4).collect(),
                _ => vec![operand.clone()],
            },
            _ => vec![operand.clone()],
        }
    }

    /// The elements of an operand that must have `count`.
    pub fn vector(&self, operand: &ast::Operand<'a>, count: u8) -> Result<Vec<ast::Operand<'a>>> {
        let elements = self.elements(operand);
        if elements.len() != usize::from(count) {
            return Err(Error::invalid(format!("expected {count} element(s), found {}", elements.len())));
        }
        Ok(elements)
    }

    /// The register that `operand` is, whatever its type.
    pub(super) fn scalar_register(&mut self, operand: &ast::Operand<'a>) -> Option<Reg> {
        self.register_element(operand).map(|(register, element)| self.virtual_register(register, element))
    }

    pub(super) fn virtual_register(&mut self, register: RegisterName, element: u32) -> Reg {
        *self.registers.entry((register, element)).or_insert_with(|| self.function.new_register(register.ty))
    }

    /// The local address of a variable of this function.
    pub(super) fn frame_address(&mut self, offset: u32, ty: Type) -> Operand {
        if self.function.is_kernel {
            return Operand::Imm(ty, offset.into());
        }
        let base = self.derive(Opcode::Special(Special::FrameBase), Type::U32, &[]);
        let address = self.offset(base, Type::U32, offset.into());
        self.widened(address, ty)
    }

    /// A 32-bit value, extended with zeros if `ty` is wider.
    pub(super) fn widened(&mut self, value: Operand, ty: Type) -> Operand {
        if ty.bits() > 32 { self.value(Op::Cvt(Type::U32), Type::U64, &[value]) } else { value }
    }

    pub(super) fn module_symbol(&self, name: &str) -> Option<Symbol> {
        self.program.resolve(self.program.function_module(self.id), name)
    }

    /// What `name` means within the function, and among the module's symbols.
    fn look_up(&self, name: &'a str) -> (Option<Meaning<'a>>, Option<Symbol>) {
        match self.names.find(name) {
            Some(Meaning::Hoisted(id)) => (None, Some(Symbol::Variable(id))),
            meaning => (meaning, self.module_symbol(name)),
        }
    }

    /// The space of the variable that `name` is.
    pub(super) fn symbol_space(&self, name: &'a str) -> Option<AddressSpace> {
        let (meaning, symbol) = self.look_up(name);
        match meaning {
            Some(Meaning::Shared(_)) => Some(AddressSpace::Shared),
            Some(Meaning::Local(_)) => Some(AddressSpace::Local),
            Some(Meaning::Argument(_)) => Some(AddressSpace::Param),
            Some(_) => None,
            None => match symbol? {
                Symbol::Variable(id) => match self.program.variable(id).space {
                    StateSpace::Shared => Some(AddressSpace::Shared),
                    StateSpace::Const => Some(AddressSpace::Const),
                    _ => Some(AddressSpace::Global),
                },
                Symbol::Function(_) => None,
            },
        }
    }

    fn register_element(&self, operand: &ast::Operand<'a>) -> Option<(RegisterName, u32)> {
        let (ast::Operand::Name(name) | ast::Operand::Component(name, _)) = *operand else { return None };
        let Meaning::Register(register) = self.names.find(name)? else { return None };
        let element = match *operand {
            ast::Operand::Component(_, component) if register.vector > 1 => component_index(component)?,
            ast::Operand::Name(_) if register.vector == 1 => 0,
            _ => return None,
        };
        (element < register.vector).then_some((register, element))
    }

    /// The register that `operand` is, if any, which must be able to hold a `ty`.
    fn register(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<Option<Reg>> {
        let Some((register, element)) = self.register_element(operand) else { return Ok(None) };
        let fits = match (register.ty.class(), ty.class()) {
            (Class::Predicate, wanted) | (wanted, Class::Predicate) => wanted == Class::Predicate,
            (Class::Float, Class::Signed | Class::Unsigned) | (Class::Signed | Class::Unsigned, Class::Float) => false,
            (Class::Float, Class::Float) => register.ty.bits() == ty.bits(),
            _ => register.ty.bits() >= ty.bits(),
        };
        if fits { Ok(Some(self.virtual_register(register, element))) } else { Err(mismatch(operand, register.ty, ty)) }
    }

    /// The register or the variable that an address counts from.
    fn base(&mut self, name: &'a str, space: AddressSpace, ty: Type) -> Result<Operand> {
        let operand = ast::Operand::Name(name);
        if self.register_type(&operand).is_none_or(|declared| declared.bits() != 32 || !space.is_wide()) {
            return self.source(&operand, ty);
        }
        // A short pointer to a constant lacks the high word that all constants share.
        let high = if space == AddressSpace::Const { self.unit.module.variables().constants().start >> 32 } else { 0 };
        let low = self.source(&operand, Type::U32)?;
        Ok(self.value(Op::Pack(2), Type::B64, &[low, Operand::word(high as u32)]))
    }

    /// `array[register+index]`, as a base and an offset.
    fn element(&mut self, array: &'a str, register: Option<&'a str>, index: i64, ty: Type) -> Result<(Operand, i64)> {
        let stride = match self.module_symbol(array) {
            Some(Symbol::Variable(id)) if self.names.find(array).is_none() => Some(self.program.variable(id)),
            _ => self.variables.get(array).copied(),
        };
        let stride = stride.map(|variable| variable.ty.bytes() * variable.vector).ok_or_else(|| undeclared(array))?;
        let mut base = self.symbol_value(array, 0, ty)?;
        if let Some(register) = register {
            let srcs = [self.source(&ast::Operand::Name(register), Type::S32)?, Operand::word(stride), base];
            base = self.value(if ty.bits() > 32 { Op::MadWide } else { Op::Mad }, Type::S32, &srcs);
        }
        Ok((base, index.wrapping_mul(stride.into())))
    }

    /// The address of a variable in its own space, or of a function; or the handle of a texture.
    fn symbol_value(&mut self, name: &'a str, offset: i64, ty: Type) -> Result<Operand> {
        let constant = |address: u64| Operand::Imm(ty, address & ty.mask());
        let address = match self.look_up(name) {
            (None, None) => return Err(undeclared(name)),
            _ if ty.is_float() || !matches!(ty.bits(), 32 | 64) => {
                return Err(Error::invalid(format!("`{name}` cannot be an operand of type {ty}")));
            }
            (Some(Meaning::Shared(address) | Meaning::Argument(address)), _) => constant(address.into()),
            (Some(Meaning::Local(offset)), _) => self.frame_address(offset, ty),
            (Some(_), _) => return Err(Error::invalid(format!("`{name}` is neither a scalar nor has it an address"))),
            (None, Some(Symbol::Function(id))) => constant(window::function_address(id)),
            (None, Some(Symbol::Variable(id))) => {
                let variable = self.program.variable(id);
                match variable.space {
                    _ if variable.ty.class() == Class::Opaque => constant(reference_handle(name)),
                    StateSpace::Shared if variable.linkage == Linkage::Extern => {
                        self.unit.dynamic_shared_alignment = self.unit.dynamic_shared_alignment.max(variable.align);
                        Operand::Uniform(Uniform::DynamicSharedStart)
                    }
                    StateSpace::Shared => constant(self.unit.shared_address(id)?.into()),
                    StateSpace::Local => return Err(Error::unsupported("a local variable at module scope")),
                    _ => constant(self.unit.module.variables().get(id).ok_or_else(|| undefined(name))?.address),
                }
            }
        };
        Ok(self.offset(address, ty, offset))
    }
}

/// The element that `.x` or `.r` picks.
pub(super) fn component_index(component: &str) -> Option<u32> {
    let position = ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|name| *name == component)?;
    Some(position as u32 % 4)
}

/// The operands of an instruction that must have `N`.
pub(crate) fn exactly<'o, 'a, const N: usize>(operands: &'o [ast::Operand<'a>]) -> Result<&'o [ast::Operand<'a>; N]> {
    operands.try_into().map_err(|_| Error::invalid(format!("expected {N} operand(s), found {}", operands.len())))
}

pub(super) fn undeclared(name: &str) -> Error {
    Error::invalid(format!("`{name}` is not declared"))
}

pub(super) fn undefined(name: &str) -> Error {
    Error::new(ErrorKind::Link, format!("`{name}` is declared, but no module defines it"))
}

fn mismatch(operand: &ast::Operand<'_>, declared: Type, wanted: Type) -> Error {
    let (ast::Operand::Name(name) | ast::Operand::Component(name, _)) = operand else {
        return Error::invalid(format!("expected an operand of type {wanted}"));
    };
    Error::invalid(format!("`{name}` has type {declared}, where {wanted} is needed"))
}
