//! A program in a device's memory, its kernels, and their launches.

mod info;
mod kernel;
mod variables;

use std::sync::{Arc, OnceLock};

pub use info::{Dimensions, KernelInfo};
pub use kernel::{Kernel, Parameter, Resources};
pub use variables::VariableInfo;
use variables::Variables;

use crate::Result;
use crate::link::{FunctionId, Program, Symbol};
use crate::lower::{self, Executable};
use crate::memory::Memory;

/// How a module's kernels are lowered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadOptions {
    /// Whether to optimise as ptxas would. This changes timing, and no result.
    pub optimize: bool,
}

impl Default for LoadOptions {
    fn default() -> Self {
        Self { optimize: true }
    }
}

/// A linked program whose variables have their place in a device's memory.
///
/// Clones share the module. The variables are freed with the last clone or [`Kernel`].
#[derive(Clone)]
pub struct LoadedModule(Arc<Image>);

struct Image {
    program: Program,
    options: LoadOptions,
    variables: Variables,
    kernels: Vec<KernelState>,
    address_taken: OnceLock<Vec<FunctionId>>,
}

/// What becomes known of a kernel after loading.
#[derive(Default)]
struct KernelState {
    executable: OnceLock<Result<Arc<Executable>>>,
    measured: OnceLock<Resources>,
}

impl LoadedModule {
    /// Places and initialises the variables. No kernel is lowered before its first use.
    pub fn load(program: Program, memory: Arc<Memory>, options: LoadOptions) -> Result<Self> {
        Self::load_at(program, memory, options, &[])
    }

    /// Loads with the variables where [`Self::variable_blocks`] said that they were in another run.
    #[doc(hidden)]
    pub fn load_at(program: Program, memory: Arc<Memory>, options: LoadOptions, blocks: &[u64]) -> Result<Self> {
        let variables = Variables::place(&program, memory, blocks)?;
        let kernels = program.functions().map(|_| KernelState::default()).collect();
        Ok(Self(Arc::new(Image { program, options, variables, kernels, address_taken: OnceLock::new() })))
    }

    /// The addresses of the allocations that hold the variables.
    #[doc(hidden)]
    pub fn variable_blocks(&self) -> &[u64] {
        self.0.variables.blocks()
    }

    /// The program.
    pub fn program(&self) -> &Program {
        &self.0.program
    }

    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Option<Arc<Kernel>> {
        self.program().kernel(name).map(|id| self.kernel_by_id(id))
    }

    /// Every kernel.
    pub fn kernels(&self) -> impl Iterator<Item = Arc<Kernel>> {
        self.program().kernels().map(|(id, _)| self.kernel_by_id(id))
    }

    /// The global, constant or managed variable called `name`.
    pub fn variable(&self, name: &str) -> Option<VariableInfo> {
        let Symbol::Variable(id) = self.program().find(name)? else { return None };
        self.0.variables.get(id)
    }

    /// Checks every function's body, at a cost in proportion to the module's size. An instruction that is valid but
    /// unsupported is no error.
    pub fn validate(&self) -> Result<()> {
        let mut defined = self.program().functions().filter(|(_, function)| function.is_defined());
        defined.try_for_each(|(id, _)| lower::check(self, id))
    }

    pub(crate) fn kernel_by_id(&self, id: FunctionId) -> Arc<Kernel> {
        Arc::new(Kernel::new(self.clone(), id))
    }

    /// The device functions that an indirect call may reach.
    pub(crate) fn address_taken_functions(&self) -> &[FunctionId] {
        self.0.address_taken.get_or_init(|| lower::address_taken_functions(self.program()))
    }

    pub(crate) fn options(&self) -> LoadOptions {
        self.0.options
    }

    pub(crate) fn variables(&self) -> &Variables {
        &self.0.variables
    }
}

impl std::fmt::Debug for LoadedModule {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.program().modules().iter().map(|module| module.source.name())).finish()
    }
}
