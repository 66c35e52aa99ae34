//! Libraries: device code that belongs to no context, and becomes a module in each one that uses it.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Arc;

use super::{FunctionId, Image, ModuleId};
use crate::binary::{BinaryError, DeviceCode};
use crate::driver::{ContextId, State};
use crate::error::{Code, Result};
use crate::handle::{Handle, Kind, Resource};

pub(crate) type LibraryId = Handle<Library>;
pub(crate) type LibraryKernelId = Handle<LibraryKernel>;

pub(crate) struct Library {
    /// The file or call that it came from.
    origin: String,
    contents: Contents,
    kernels: BTreeMap<String, LibraryKernelId>,
    pub(super) modules: BTreeMap<ContextId, ModuleId>,
}

/// A library's code, which is left alone until something in it is used.
pub(crate) enum Contents {
    /// A fat binary in the program's own memory, until the program unregisters it.
    Registered(Result<DeviceCode<'static>, BinaryError>),
    Bytes(Vec<u8>),
    Read(Arc<Image>),
}

/// A kernel of a library, in whichever context it is launched.
pub(crate) struct LibraryKernel {
    pub library: LibraryId,
    pub name: CString,
}

impl Resource for Library {
    const KIND: Kind = Kind::Library;
}

impl Resource for LibraryKernel {
    const KIND: Kind = Kind::LibraryKernel;
}

impl Library {
    pub(crate) fn new(origin: String, contents: Contents) -> Self {
        Self { origin, contents, kernels: BTreeMap::new(), modules: BTreeMap::new() }
    }

    pub(crate) fn is_loaded_in(&self, context: ContextId) -> bool {
        self.modules.contains_key(&context)
    }
}

impl State {
    pub(crate) fn image_of_library(&mut self, id: LibraryId) -> Result<Arc<Image>> {
        let Library { origin, contents, .. } = self.modules.libraries.get(id)?;
        let image = match contents {
            Contents::Read(image) => return Ok(Arc::clone(image)),
            Contents::Registered(code) => self.read_image(origin, code.clone())?,
            Contents::Bytes(bytes) => self.read_image(origin, DeviceCode::parse(bytes))?,
        };
        self.modules.libraries.get_mut(id)?.contents = Contents::Read(Arc::clone(&image));
        Ok(image)
    }

    /// A library's module in a context, loaded now if it never was.
    pub(crate) fn module_of_library(&mut self, library: LibraryId, context: ContextId) -> Result<ModuleId> {
        if let Some(&module) = self.modules.libraries.get(library)?.modules.get(&context) {
            return Ok(module);
        }
        let image = self.image_of_library(library)?;
        let module = self.load_module(context, image)?;
        self.modules.libraries.get_mut(library)?.modules.insert(context, module);
        Ok(module)
    }

    pub(crate) fn library_kernel(&mut self, library: LibraryId, name: &str) -> Result<LibraryKernelId> {
        if let Some(&kernel) = self.modules.libraries.get(library)?.kernels.get(name) {
            return Ok(kernel);
        }
        Code::NotFound.unless(self.image_of_library(library)?.kernel_names().any(|known| known == name))?;
        let kernel = LibraryKernel { library, name: CString::new(name).unwrap_or_default() };
        let kernel = self.modules.library_kernels.insert(kernel);
        self.modules.libraries.get_mut(library)?.kernels.insert(name.to_owned(), kernel);
        Ok(kernel)
    }

    pub(crate) fn function_of_kernel(&mut self, kernel: LibraryKernelId, context: ContextId) -> Result<FunctionId> {
        let LibraryKernel { library, name } = self.modules.library_kernels.get(kernel)?;
        let (library, name) = (*library, name.to_string_lossy().into_owned());
        let module = self.module_of_library(library, context)?;
        self.function_named(module, &name)
    }

    pub(crate) fn unload_library(&mut self, library: LibraryId) -> Result {
        let Library { kernels, modules, .. } = self.modules.libraries.remove(library)?;
        for kernel in kernels.into_values() {
            self.modules.library_kernels.remove(kernel)?;
        }
        modules.into_values().try_for_each(|module| self.unload_module(module))
    }
}
