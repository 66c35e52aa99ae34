//! Modules, and the linker that makes images for them.

use std::ffi::c_void;

use crate::binary::{DeviceCode, image_at};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, Out, Text, Word};
use crate::ffi::call::Call;
use crate::module::{ErrorLog, FunctionId, Link, LinkId, ModuleId};

/// Points to PTX, a cubin or a fat binary, which says itself how long it is.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(super) struct ImagePointer(*const c_void);

impl ImagePointer {
    pub(super) fn bytes(&self) -> Result<&[u8]> {
        require(!self.0.is_null())?;
        // SAFETY: the program vouches for the image, for the length of the call.
        unsafe { image_at(self.0) }.map_err(|error| Code::InvalidImage.because(error))
    }
}

pub(super) fn read_file(path: Text) -> Result<Vec<u8>> {
    let path = path.path()?;
    std::fs::read(path).map_err(|error| Code::FileNotFound.because(format!("cannot read {}: {error}", path.display())))
}

/// Answers the `CUjit_option`s that ask for something, and gives the way to answer with an error later.
fn error_log(count: u32, options: Array<u32>, values: Array<Word>) -> Result<ErrorLog> {
    const WALL_TIME: u32 = 2;
    const INFO_LOG: u32 = 3;
    const ERROR_LOG: u32 = 5;
    let options = options.read(count as usize)?;
    let value_of = |option| options.iter().position(|&given| given == option).map(|index| values.element(index));
    // A log's option is followed, in the numbering, by that of its size.
    let log = |option| Some((value_of(option)?.get().ok()?, value_of(option + 1)?.get().ok()?.bits() as u32));
    let write = |(buffer, room): (Word, u32), text: &str| buffer.array().write_text(room as usize, text).unwrap_or(0);
    value_of(WALL_TIME).unwrap_or_default().cast().offer(0.0_f32);
    let error_log = log(ERROR_LOG);
    for option in [INFO_LOG, ERROR_LOG] {
        if let Some(log) = log(option) {
            write(log, "");
        }
    }
    Ok(Box::new(move |text| _ = error_log.map(|log| write(log, text))))
}

fn logged<T>(log: &ErrorLog, outcome: Result<T>) -> Result<T> {
    outcome.inspect_err(|error| log(&error.to_string()))
}

impl Call {
    fn load(&mut self, origin: &str, image: &[u8]) -> Result<ModuleId> {
        let context = self.context()?;
        let image = self.read_image(origin, DeviceCode::parse(image))?;
        self.load_module(context, image)
    }

    fn link_input(&mut self, link: LinkId, kind: u32, origin: &str, input: &[u8]) -> Result {
        const LIBRARY: u32 = 4;
        const NVVM: u32 = 5;
        let outcome = match kind {
            // Programs link the device runtime like this, and heddle has its own.
            LIBRARY if origin.contains("cudadevrt") => Ok(()),
            LIBRARY | NVVM => {
                Err(Code::NotSupported.because(format!("{origin}: archives and NVVM IR cannot be linked")))
            }
            _ => self.add_to_link(link, origin, input),
        };
        logged(&self.modules.links.get(link)?.error_log, outcome)
    }

    fn functions_of(&mut self, module: ModuleId) -> Result<Vec<FunctionId>> {
        let kernels: Vec<_> = self.modules.loaded.get(module)?.code.kernels().collect();
        kernels.iter().map(|kernel| self.function_named(module, kernel.name())).collect()
    }

    pub(super) fn give_variable(&self, module: ModuleId, name: Text, address: Out<u64>, bytes: Out<u64>) -> Result {
        let variable = self.modules.loaded.get(module)?.variable(&name.get()?)?;
        address.offer(variable.address);
        bytes.offer(variable.bytes);
        Ok(())
    }
}

entry_points! {
    fn cuModuleLoadData | cuModuleLoadFatBinary(call, module: Out<ModuleId>, image: ImagePointer) {
        module.with(|| call.load("module", image.bytes()?))
    }
    fn cuModuleLoadDataEx(
        call, module: Out<ModuleId>, image: ImagePointer, option_count: u32, options: Array<u32>, values: Array<Word>,
    ) {
        let log = error_log(option_count, options, values)?;
        module.with(|| logged(&log, call.load("module", image.bytes()?)))
    }
    fn cuModuleLoad(call, module: Out<ModuleId>, path: Text) {
        module.with(|| call.load(&path.get()?, &read_file(path)?))
    }
    fn cuModuleUnload(call, module: ModuleId) {
        let context = call.modules.loaded.get(module)?.context;
        call.drain(context).and_then(|()| call.unload_module(module))
    }
    fn cuModuleGetLoadingMode(_call, mode: Out<u32>) {
        const LAZY: u32 = 2;
        mode.set(LAZY)
    }
    fn cuModuleGetFunction(call, function: Out<FunctionId>, module: ModuleId, name: Text) {
        function.with(|| call.function_named(module, &name.get()?))
    }
    fn cuModuleGetFunctionCount(call, count: Out<u32>, module: ModuleId) {
        count.set(call.functions_of(module)?.len() as u32)
    }
    fn cuModuleEnumerateFunctions(call, functions: Array<FunctionId>, room: u32, module: ModuleId) {
        let all = call.functions_of(module)?;
        functions.write(&all[..all.len().min(room as usize)])
    }
    fn cuModuleGetGlobal_v2(call, address: Out<u64>, bytes: Out<u64>, module: ModuleId, name: Text) {
        call.give_variable(module, name, address, bytes)
    }

    fn cuLinkCreate | cuLinkCreate_v2(
        call, option_count: u32, options: Array<u32>, values: Array<Word>, link: Out<LinkId>,
    ) {
        let log = error_log(option_count, options, values)?;
        link.with(|| call.context().map(|_| call.modules.links.insert(Link::new(log))))
    }
    fn cuLinkAddData | cuLinkAddData_v2(call, link: LinkId, kind: u32, data: Array<u8>, bytes: usize, name: Text) {
        require(bytes > 0 && bytes as u64 <= crate::binary::MAX_ENTRY_BYTES)?;
        let mut input = vec![0; bytes];
        data.read_into(&mut input)?;
        call.link_input(link, kind, &name.get().unwrap_or("link input".into()), &input)
    }
    fn cuLinkAddFile | cuLinkAddFile_v2(call, link: LinkId, kind: u32, path: Text) {
        call.link_input(link, kind, &path.get()?, &read_file(path)?)
    }
    fn cuLinkComplete(call, link: LinkId, image: Out<*const u8>, bytes: Out<usize>) {
        let context = call.context()?;
        let product = call.complete_link(context, link).map(|product| (product.as_ptr(), product.len()));
        let (start, length) = logged(&call.modules.links.get(link)?.error_log, product)?;
        bytes.offer(length);
        image.set(start)
    }
    fn cuLinkDestroy(call, link: LinkId) { call.modules.links.remove(link).map(drop) }
}
