//! What nvcc's stubs register, mostly before `main`. It is only remembered until a call uses it.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::Arc;

use heddle_ptx::memory::Kind;
use parking_lot::Mutex;

use super::arguments::{Text, Word};
use super::call::Call;
use super::process;
use crate::binary::DeviceCode;
use crate::driver::ContextId;
use crate::error::{Code, Result};
use crate::module::{Contents, FunctionId, Library, LibraryId, LibraryKernelId, ModuleId};

/// A kernel, variable or reference of a fat binary. The program names it by an address of its own.
#[derive(Clone)]
pub(crate) struct Entity {
    /// The address of the fat binary's wrapper, which is also its handle.
    binary: u64,
    pub name: Arc<str>,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Kernel,
    Variable,
    /// The program reaches it through this pointer, which is filled in when the module is loaded.
    ManagedVariable(Word),
    /// A texture reference, with its `textureReference` and its `cudaTextureReadMode`.
    Texture {
        declaration: Word,
        reads_fractions: u32,
    },
}

static ENTITIES: Mutex<BTreeMap<u64, Entity>> = Mutex::new(BTreeMap::new());

pub(crate) fn register(binary: u64, key: u64, name: Text, role: Role) {
    if let Ok(name) = name.get() {
        // An inline kernel that several sources define has one host stub; the first registration stands.
        ENTITIES.lock().entry(key).or_insert_with(|| Entity { binary, name: name.into(), role });
    }
}

pub(crate) fn unregister(binary: u64) {
    ENTITIES.lock().retain(|_, entity| entity.binary != binary);
    let Some(mut host) = process::started().map(|driver| driver.enter()) else { return };
    if let Some(library) = host.modules.registered.remove(&binary) {
        // The library was listed, so it exists.
        let _ = host.unload_library(library);
    }
}

pub(crate) fn entity(key: u64) -> Option<Entity> {
    ENTITIES.lock().get(&key).cloned()
}

/// The name of the program or library that holds `address`.
fn file_holding(address: u64) -> String {
    // SAFETY: all-zero is a valid `Dl_info`; `dladdr` takes any address, and gives a name that ends in NUL.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const c_void, &raw mut info) == 0 || info.dli_fname.is_null() {
            return "a registered fat binary".to_owned();
        }
        CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned()
    }
}

impl Call {
    fn library_of_binary(&mut self, binary: u64) -> LibraryId {
        let modules = &mut self.modules;
        *modules.registered.entry(binary).or_insert_with(|| {
            // SAFETY: the program keeps a fat binary until it unregisters it, which unloads this library.
            let code = unsafe { DeviceCode::from_wrapper(binary as *const c_void) };
            modules.libraries.insert(Library::new(file_holding(binary), Contents::Registered(code)))
        })
    }

    /// A registered fat binary's module in a context, loaded now if it never was.
    pub(crate) fn module_of_binary(&mut self, binary: u64, context: ContextId) -> Result<ModuleId> {
        let library = self.library_of_binary(binary);
        let was_loaded = self.modules.libraries.get(library)?.is_loaded_in(context);
        let module = self.module_of_library(library, context)?;
        if !was_loaded {
            for entity in ENTITIES.lock().values().filter(|entity| entity.binary == binary) {
                if let Role::ManagedVariable(pointer) = entity.role {
                    pointer.output().offer(self.modules.loaded.get(module)?.variable(&entity.name)?.address);
                }
            }
        }
        Ok(module)
    }

    /// The module of a registered entity, in the thread's context.
    pub(crate) fn module_of(&mut self, entity: &Entity) -> Result<ModuleId> {
        let context = self.context()?;
        self.module_of_binary(entity.binary, context)
    }

    /// The function that a `CUfunction`, a `CUkernel` or the address of a kernel's host stub stands for.
    pub(crate) fn function(&mut self, handle: u64) -> Result<FunctionId> {
        let function = FunctionId::from_bits(handle);
        if self.modules.functions.contains(function) {
            return self.status_of(self.context_of_function(function)?).map(|()| function);
        }
        let context = self.context()?;
        self.function_in(handle, context)
    }

    /// The function that a `CUkernel` or the address of a host stub stands for in a context.
    pub(crate) fn function_in(&mut self, handle: u64, context: ContextId) -> Result<FunctionId> {
        let kernel = LibraryKernelId::from_bits(handle);
        if self.modules.library_kernels.contains(kernel) {
            return self.function_of_kernel(kernel, context);
        }
        let entity = entity(handle).filter(|entity| matches!(entity.role, Role::Kernel));
        let entity = entity.ok_or(if handle == 0 { Code::InvalidDeviceFunction } else { Code::InvalidHandle })?;
        let module = self.module_of_binary(entity.binary, context)?;
        self.function_named(module, &entity.name)
    }

    /// The address and the size of the variable that the program knows as `symbol`.
    pub(crate) fn symbol(&mut self, symbol: u64) -> Result<(u64, u64)> {
        if let Some(entity) = entity(symbol) {
            let module = self.module_of(&entity)?;
            let variable = self.modules.loaded.get(module)?.variable(&entity.name).map_err(|_| Code::InvalidSymbol)?;
            return Ok((variable.address, variable.bytes));
        }
        // The program knows a `__managed__` variable by where it really is.
        let context = self.context()?;
        Code::InvalidSymbol
            .unless(self.address_space().allocation(symbol).is_some_and(|known| known.kind == Kind::Managed))?;
        let managed = ENTITIES
            .lock()
            .values()
            .filter(|entity| matches!(entity.role, Role::ManagedVariable(_)))
            .cloned()
            .collect::<Vec<_>>();
        for entity in managed {
            let module = self.module_of_binary(entity.binary, context)?;
            let variable = self.modules.loaded.get(module)?.variable(&entity.name)?;
            if variable.address == symbol {
                return Ok((variable.address, variable.bytes));
            }
        }
        Err(Code::InvalidSymbol.into())
    }
}
