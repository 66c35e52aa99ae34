//! From the syntax tree to code that runs.
#![allow(unused, missing_docs)]

use std::sync::Arc;

use crate::ir::{AddressSpace, Extension, Operand, Reg};
use crate::link::FunctionId;
use crate::syntax::{Type, ast};
use crate::{Error, LoadedModule, Resources, Result};

pub(crate) struct Executable {
    pub resources: Resources,
}

pub(crate) fn compile(module: &LoadedModule, kernel: FunctionId) -> Result<Executable> {
    Err(Error::unsupported("no lowering"))
}

pub(crate) fn check(module: &LoadedModule, function: FunctionId) -> Result<()> {
    Ok(())
}

pub(crate) struct Builder<'a>(&'a ());

impl<'a> Builder<'a> {
    /// A scalar of type `ty`: register, constant, special register, `!p`, or a symbol's address or handle.
    pub fn source(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<Operand> {
        unimplemented!()
    }
    /// The elements of `{a, b}` or of a vector register; a scalar is one element.
    pub fn sources(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<Vec<Operand>> {
        unimplemented!()
    }
    pub fn destination(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<Reg> {
        unimplemented!()
    }
    pub fn destinations(&mut self, operand: &ast::Operand<'a>, ty: Type) -> Result<Vec<Reg>> {
        unimplemented!()
    }
    /// `[base+offset]` or a bare name, as a base (64 bits if the space is wide, else use its low 32) and an offset.
    pub fn address(&mut self, operand: &ast::Operand<'a>, space: AddressSpace) -> Result<(Operand, i32)> {
        unimplemented!()
    }
    /// The declared type of an operand that is a scalar register.
    pub fn register_type(&self, operand: &ast::Operand<'a>) -> Option<Type> {
        None
    }
    /// Adds an instruction, with the guard and line of the one being lowered.
    pub fn extension(
        &mut self,
        extension: impl Extension + 'static,
        dsts: impl IntoIterator<Item = Reg>,
        srcs: impl IntoIterator<Item = Operand>,
    ) {
    }
}
