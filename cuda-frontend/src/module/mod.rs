//! Device code: images, the modules that they become in a context, and the functions in those.

mod function;
mod image;
mod launch;
mod library;
mod link;
mod occupancy;

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_ptx::link::Program;
use heddle_ptx::texture::TextureBindings;
use heddle_ptx::{LoadOptions, LoadedModule, VariableInfo};

pub(crate) use function::{Attribute, CachePreference, DEFAULT_SHARED_BYTES, Function, FunctionId};
pub(crate) use image::Image;
pub(crate) use launch::{KernelCall, MAX_BLOCK, MAX_BLOCK_THREADS, MAX_GRID, Shape};
pub(crate) use library::{Contents, Library, LibraryId, LibraryKernel, LibraryKernelId};
pub(crate) use link::{ErrorLog, Link, LinkId};

use crate::driver::{ContextId, State};
use crate::error::{Code, Result};
use crate::handle::{Handle, Kind, Resource, Table};

pub(crate) type ModuleId = Handle<Module>;

/// All the device code of a process.
#[derive(Default)]
pub(crate) struct Modules {
    pub libraries: Table<Library>,
    pub library_kernels: Table<LibraryKernel>,
    pub loaded: Table<Module>,
    pub functions: Table<Function>,
    pub links: Table<Link>,
    /// The library of each fat binary that the runtime has used, by the address of its wrapper.
    pub registered: BTreeMap<u64, LibraryId>,
}

/// An image in a context, with variables of its own.
pub(crate) struct Module {
    pub context: ContextId,
    pub code: LoadedModule,
    /// What its texture and surface references are bound to.
    pub references: TextureBindings,
    image: Arc<Image>,
    /// Those that have been asked for.
    functions: BTreeMap<String, FunctionId>,
}

impl Resource for Module {
    const KIND: Kind = Kind::Module;
}

impl Module {
    pub(crate) fn variable(&self, name: &str) -> Result<VariableInfo> {
        self.code.variable(name).ok_or_else(|| Code::NotFound.into())
    }
}

impl State {
    pub(crate) fn load_module(&mut self, context: ContextId, image: Arc<Image>) -> Result<ModuleId> {
        self.load_module_at(context, image, &[])
    }

    /// `blocks` are the addresses that its variables had in a recorded run.
    pub(crate) fn load_module_at(&mut self, context: ContextId, image: Arc<Image>, blocks: &[u64]) -> Result<ModuleId> {
        let memory = Arc::clone(&self.device_of(context)?.memory);
        let load = || {
            let code =
                LoadedModule::load_at(Program::link(image.sources.clone())?, memory, LoadOptions::default(), blocks)?;
            // What nvcc made is checked kernel by kernel, on first use.
            if image.is_text { code.validate().map(|()| code) } else { Ok(code) }
        };
        let code = load().map_err(|error| image.refusal(&error))?;
        let references = TextureBindings::default();
        Ok(self.modules.loaded.insert(Module { context, code, references, image, functions: BTreeMap::new() }))
    }

    /// Queued launches keep what they need of it.
    pub(crate) fn unload_module(&mut self, module: ModuleId) -> Result {
        for function in self.modules.loaded.remove(module)?.functions.into_values() {
            self.modules.functions.remove(function)?;
        }
        Ok(())
    }

    pub(crate) fn unload_modules_of(&mut self, context: ContextId) {
        let Modules { libraries, loaded, functions, .. } = &mut self.modules;
        loaded.retain(|module| module.context != context);
        functions.retain(|function| loaded.contains(function.module));
        for library in libraries.values_mut() {
            library.modules.remove(&context);
        }
    }

    pub(crate) fn function_named(&mut self, id: ModuleId, name: &str) -> Result<FunctionId> {
        let module = self.modules.loaded.get_mut(id)?;
        if let Some(&function) = module.functions.get(name) {
            return Ok(function);
        }
        let kernel = module.code.kernel(name).ok_or(Code::NotFound)?;
        let cubin = module.image.cubin.as_ref();
        if let Some(compiled) = cubin.and_then(|cubin| cubin.kernels.get(name)) {
            kernel.set_resources(compiled.registers, compiled.shared_bytes, compiled.local_bytes);
        }
        let function =
            self.modules.functions.insert(Function::new(id, kernel, cubin.map(|cubin| cubin.constant_bytes)));
        module.functions.insert(name.to_owned(), function);
        Ok(function)
    }

    pub(crate) fn context_of_function(&self, function: FunctionId) -> Result<ContextId> {
        Ok(self.modules.loaded.get(self.modules.functions.get(function)?.module)?.context)
    }
}
