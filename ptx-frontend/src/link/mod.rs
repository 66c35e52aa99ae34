//! Joins modules into a program, in which each name means one function or variable.

mod resolve;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::syntax::ast::{Function, Module, Variable};

/// A module of a [`Program`], numbered in the order given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModuleId(pub u32);

/// A kernel or device function of a [`Program`], numbered from 0 without gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FunctionId(pub u32);

/// A module-scope variable of a [`Program`], numbered from 0 without gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VariableId(pub u32);

/// What a name at module scope means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// A kernel or device function.
    Function(FunctionId),
    /// A variable.
    Variable(VariableId),
}

/// A declaration: its module, and its index among that module's functions or variables.
#[derive(Clone, Copy, Debug)]
struct Declaration {
    module: ModuleId,
    index: usize,
}

/// Linked modules.
///
/// A name that no module defines stays a declaration: a function with no body (`vprintf`, or one that is missing),
/// or a variable whose linkage is `Extern` (dynamic shared memory, or one that is missing). Only its use is an error.
#[derive(Debug)]
pub struct Program {
    modules: Vec<Module>,
    /// What each module's names mean.
    scopes: Vec<FxHashMap<String, Symbol>>,
    functions: Vec<Declaration>,
    variables: Vec<Declaration>,
}

impl Program {
    /// Links modules. A name that is not file-local means its strong definition, else its largest common one, else
    /// its first weak one.
    pub fn link(modules: Vec<Module>) -> Result<Self> {
        resolve::link(modules)
    }

    /// The modules, in the order given.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// One module.
    pub fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id.0 as usize]
    }

    /// What `name` means in the code of `module`.
    pub fn resolve(&self, module: ModuleId, name: &str) -> Option<Symbol> {
        self.scopes[module.0 as usize].get(name).copied()
    }

    /// What `name` means to the host: the first module that knows it decides, file-local names included.
    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.scopes.iter().find_map(|scope| scope.get(name).copied())
    }

    /// The kernel called `name`, if it is defined.
    pub fn kernel(&self, name: &str) -> Option<FunctionId> {
        let Symbol::Function(id) = self.find(name)? else { return None };
        let function = self.function(id);
        (function.is_kernel && function.is_defined()).then_some(id)
    }

    /// One function.
    pub fn function(&self, id: FunctionId) -> &Function {
        let Declaration { module, index } = self.functions[id.0 as usize];
        &self.module(module).functions[index]
    }

    /// The module in which the names in a function's body are resolved.
    pub fn function_module(&self, id: FunctionId) -> ModuleId {
        self.functions[id.0 as usize].module
    }

    /// One variable.
    pub fn variable(&self, id: VariableId) -> &Variable {
        let Declaration { module, index } = self.variables[id.0 as usize];
        &self.module(module).variables[index]
    }

    /// The module in which the names in a variable's initializer are resolved.
    pub fn variable_module(&self, id: VariableId) -> ModuleId {
        self.variables[id.0 as usize].module
    }

    /// Every kernel and device function.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = (FunctionId, &Function)> {
        (0..self.functions.len() as u32).map(|id| (FunctionId(id), self.function(FunctionId(id))))
    }

    /// Every kernel that is defined.
    pub fn kernels(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        self.functions().filter(|(_, function)| function.is_kernel && function.is_defined())
    }

    /// Every variable at module scope.
    pub fn variables(&self) -> impl ExactSizeIterator<Item = (VariableId, &Variable)> {
        (0..self.variables.len() as u32).map(|id| (VariableId(id), self.variable(VariableId(id))))
    }
}

#[cfg(test)]
mod tests;
