//! One kernel of a loaded module.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{KernelState, LoadedModule};
use crate::Result;
use crate::link::FunctionId;
use crate::lower::{self, Executable};
use crate::syntax::Source;
use crate::syntax::ast::{Directives, Function, Module};

/// Where a parameter lies in a kernel's argument bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its first byte.
    pub offset: usize,
    /// Its size.
    pub bytes: usize,
}

/// What a kernel takes of an SM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resources {
    /// Registers for each thread.
    pub registers: u32,
    /// Static shared memory for each block, without what the driver reserves.
    pub shared_bytes: u32,
    /// Local memory for each thread.
    pub local_bytes: u32,
    /// The module's constant memory.
    pub constant_bytes: u32,
    /// Whether these come from the PTX, for want of the compiler's own figures.
    pub estimated: bool,
}

/// A kernel. It keeps its module loaded.
#[derive(Debug)]
pub struct Kernel {
    module: LoadedModule,
    id: FunctionId,
    parameters: Vec<Parameter>,
    argument_bytes: usize,
}

impl Kernel {
    pub(super) fn new(module: LoadedModule, id: FunctionId) -> Self {
        let signature = &module.program().function(id).signature;
        let (offsets, argument_bytes) = signature.parameter_layout();
        let parameters = (offsets.iter().zip(&signature.parameters))
            .map(|(&offset, parameter)| Parameter { offset: offset as usize, bytes: parameter.size as usize })
            .collect();
        Self { module, id, parameters, argument_bytes: argument_bytes as usize }
    }

    /// The name, as mangled.
    pub fn name(&self) -> &str {
        &self.declaration().name
    }

    /// The module that it belongs to.
    pub fn module(&self) -> &LoadedModule {
        &self.module
    }

    /// Its number in the module's program.
    pub fn id(&self) -> FunctionId {
        self.id
    }

    /// The parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The size of all arguments together.
    pub fn argument_bytes(&self) -> usize {
        self.argument_bytes
    }

    /// Its launch bounds and cluster shape.
    pub fn directives(&self) -> &Directives {
        &self.declaration().directives
    }

    /// The PTX file that defines it, with its version and target.
    pub fn ptx(&self) -> &Module {
        self.module.program().module(self.module.program().function_module(self.id))
    }

    /// The text of that file.
    pub fn source(&self) -> &Arc<Source> {
        &self.declaration().source
    }

    /// What it takes of an SM. An estimate needs the kernel lowered, which may fail.
    pub fn resources(&self) -> Result<Resources> {
        match self.state().measured.get() {
            Some(measured) => Ok(*measured),
            None => Ok(self.executable()?.resources),
        }
    }

    /// Supplies the compiler's own figures, in place of an estimate. Only the first call counts.
    pub fn set_resources(&self, registers: u32, shared_bytes: u32, local_bytes: u32) {
        let constant_bytes = self.module.variables().constant_bytes();
        let resources = Resources { registers, shared_bytes, local_bytes, constant_bytes, estimated: false };
        self.state().measured.get_or_init(|| resources);
    }

    /// Lowers the kernel now if it never was, so that an error in its PTX shows before a launch is queued.
    pub fn prepare(&self) -> Result<()> {
        self.executable().map(drop)
    }

    /// The valid instructions that heddle lacks, in the kernel or in what it can call. They fail only a launch that
    /// reaches them.
    pub fn unsupported(&self) -> Result<&[crate::Error]> {
        Ok(&self.executable()?.unsupported)
    }

    pub(crate) fn executable(&self) -> Result<&Arc<Executable>> {
        let KernelState { executable, measured } = self.state();
        let lowered =
            executable.get_or_init(|| lower::compile(&self.module, self.id, measured.get().copied()).map(Arc::new));
        lowered.as_ref().map_err(Clone::clone)
    }

    fn declaration(&self) -> &Function {
        self.module.program().function(self.id)
    }

    fn state(&self) -> &KernelState {
        &self.module.0.kernels[self.id.0 as usize]
    }
}
