//! Libraries and their kernels.

use std::ffi::c_char;

use super::modules::{ImagePointer, read_file};
use crate::error::Result;
use crate::ffi::arguments::{Array, Out, Text};
use crate::ffi::call::Call;
use crate::module::{Contents, Library, LibraryId, LibraryKernelId, ModuleId};

impl Call {
    fn add_library(&mut self, origin: &str, image: Vec<u8>) -> LibraryId {
        self.modules.libraries.insert(Library::new(origin.to_owned(), Contents::Bytes(image)))
    }

    fn current_module(&mut self, library: LibraryId) -> Result<ModuleId> {
        let context = self.context()?;
        self.module_of_library(library, context)
    }

    fn kernels_of(&mut self, library: LibraryId) -> Result<Vec<LibraryKernelId>> {
        let image = self.image_of_library(library)?;
        image.kernel_names().map(|name| self.library_kernel(library, name)).collect()
    }
}

entry_points! {
    fn cuLibraryLoadData | cudaLibraryLoadData(call, library: Out<LibraryId>, image: ImagePointer) {
        library.with(|| Ok(call.add_library("library", image.bytes()?.to_vec())))
    }
    fn cuLibraryLoadFromFile | cudaLibraryLoadFromFile(call, library: Out<LibraryId>, path: Text) {
        library.with(|| Ok(call.add_library(&path.get()?, read_file(path)?)))
    }
    fn cuLibraryUnload | cudaLibraryUnload(call, library: LibraryId) { call.unload_library(library) }
    fn cuLibraryGetModule(call, module: Out<ModuleId>, library: LibraryId) {
        module.with(|| call.current_module(library))
    }
    fn cuLibraryGetKernel | cudaLibraryGetKernel(call, kernel: Out<LibraryKernelId>, library: LibraryId, name: Text) {
        kernel.with(|| call.library_kernel(library, &name.get()?))
    }
    fn cuLibraryGetKernelCount | cudaLibraryGetKernelCount(call, count: Out<u32>, library: LibraryId) {
        count.set(call.image_of_library(library)?.kernel_names().count() as u32)
    }
    fn cuLibraryEnumerateKernels | cudaLibraryEnumerateKernels(
        call, kernels: Array<LibraryKernelId>, room: u32, library: LibraryId,
    ) {
        let all = call.kernels_of(library)?;
        kernels.write(&all[..all.len().min(room as usize)])
    }
    fn cuLibraryGetGlobal | cudaLibraryGetGlobal | cuLibraryGetManaged | cudaLibraryGetManaged(
        call, address: Out<u64>, bytes: Out<u64>, library: LibraryId, name: Text,
    ) {
        let module = call.current_module(library)?;
        call.give_variable(module, name, address, bytes)
    }
    fn cuKernelGetLibrary(call, library: Out<LibraryId>, kernel: LibraryKernelId) {
        library.set(call.modules.library_kernels.get(kernel)?.library)
    }
    fn cuKernelGetName(call, name: Out<*const c_char>, kernel: LibraryKernelId) {
        if let Ok(kernel) = call.modules.library_kernels.get(kernel) {
            return name.set(kernel.name.as_ptr());
        }
        // The runtime hands out the address of a host stub as a kernel.
        let function = call.function(kernel.bits())?;
        name.set(call.modules.functions.get(function)?.name.as_ptr())
    }
}
