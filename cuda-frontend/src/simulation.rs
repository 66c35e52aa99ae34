//! Simulations driven from Rust, with no CUDA program.

use std::sync::Arc;

use heddle_components::gpu::{KernelRecord, Properties};
use heddle_engine::Topology;
use heddle_ptx::Dimensions;

use crate::Settings;
use crate::driver::{Command, Console, ContextId, Driver, Host, StreamId};
use crate::error::{Code, Result};
use crate::memory::Source;
use crate::module::{Attribute, FunctionId, Image, ModuleId, Shape};
use crate::records::Record;

/// A simulated GPU with one context and one stream. Simulations share nothing, so a process can have several.
///
/// The `heddle` crate has an example.
pub struct Simulation {
    pub(crate) driver: Driver,
    pub(crate) context: ContextId,
    stream: StreamId,
}

/// PTX that has been loaded into one [`Simulation`].
#[derive(Clone, Debug)]
pub struct Module(pub(crate) ModuleId);

/// The shape and the arguments of a launch.
#[derive(Clone, Debug)]
pub struct Launch {
    shape: Shape,
    arguments: Vec<Vec<u8>>,
}

impl Launch {
    /// A launch of `grid` blocks of `block` threads, with no arguments yet.
    pub fn new(grid: Dimensions, block: Dimensions) -> Self {
        Self { shape: Shape::new(grid, block, 0), arguments: Vec::new() }
    }

    /// Adds the next argument, as its little-endian bytes.
    #[must_use]
    pub fn argument(mut self, bytes: &[u8]) -> Self {
        self.arguments.push(bytes.to_vec());
        self
    }

    /// Gives each block dynamic shared memory, up to all that the GPU allows.
    #[must_use]
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.shape.shared_bytes = bytes.into();
        self
    }

    /// Groups the blocks into clusters of this shape.
    #[must_use]
    pub fn cluster(mut self, blocks: Dimensions) -> Self {
        self.shape.cluster = Some(blocks);
        self
    }

    /// Makes all blocks resident together, so that the grid can synchronise.
    #[must_use]
    pub fn cooperative(mut self) -> Self {
        self.shape.is_cooperative = true;
        self
    }
}

impl Simulation {
    /// Builds the GPU that `settings` describe.
    pub fn new(settings: &Settings) -> Result<Self> {
        Self::of_driver(Driver::new(settings.clone(), None, Console::Library)?)
    }

    /// Builds `topology` in place of [`Settings::gpu`]. The other settings apply.
    pub fn with_topology(topology: Topology, settings: &Settings) -> Result<Self> {
        Self::of_driver(Driver::new(settings.clone(), Some(topology), Console::Library)?)
    }

    fn of_driver(driver: Driver) -> Result<Self> {
        let context = driver.enter().retain_primary(0)?;
        let stream = driver.enter().legacy_stream(context)?;
        Ok(Self { driver, context, stream })
    }

    /// The GPU's data sheet.
    pub fn properties(&self) -> Properties {
        self.driver.enter().devices[0].properties.clone()
    }

    /// Parses, checks and loads PTX. `name` stands for it in messages.
    pub fn load_ptx(&self, name: &str, text: &str) -> Result<Module> {
        let mut host = self.driver.enter();
        host.load_module(self.context, Arc::new(Image::of_texts(vec![(name.into(), text.into())])?)).map(Module)
    }

    /// Allocates device memory, and gives its address.
    pub fn allocate(&self, bytes: u64) -> Result<u64> {
        let mut host = self.driver.enter();
        let (free, capacity) = (host.address_space().available(), host.address_space().capacity());
        if bytes > free {
            let cause = format!("out of simulated memory: {bytes} bytes are wanted, and {free} of {capacity} are free");
            return Err(Code::OutOfMemory.because(cause));
        }
        host.allocate(self.context, Source::Device, bytes)
    }

    /// Waits for queued kernels, then frees an allocation.
    pub fn free(&self, address: u64) -> Result {
        self.driver.enter().free(address, |source| source == Source::Device)
    }

    /// Waits for queued kernels, then copies `bytes` to device memory.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result {
        self.driver.enter().write_device(self.stream, address, bytes)
    }

    /// Waits for queued kernels, then fills `bytes` from device memory.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result {
        self.driver.enter().read_device(self.stream, address, bytes)
    }

    /// The addresses of a module's global or constant variable.
    pub fn symbol(&self, module: &Module, name: &str) -> Result<std::ops::Range<u64>> {
        let variable = self.driver.enter().modules.loaded.get(module.0)?.variable(name);
        let variable = variable.map_err(|_| Code::NotFound.because(format!("there is no variable `{name}`")))?;
        Ok(variable.address..variable.address + variable.bytes)
    }

    /// The size in bytes of each of a kernel's parameters.
    pub fn parameters(&self, module: &Module, kernel: &str) -> Result<Vec<usize>> {
        let mut host = self.driver.enter();
        let function = function(&mut host, module, kernel)?;
        Ok(host.modules.functions.get(function)?.kernel.parameters().iter().map(|parameter| parameter.bytes).collect())
    }

    /// Queues a kernel. It runs when a later call waits, and that call reports a fault.
    pub fn launch(&self, module: &Module, kernel: &str, launch: &Launch) -> Result {
        let mut host = self.driver.enter();
        host.status_of(self.context)?;
        let function = function(&mut host, module, kernel)?;
        let arguments = pack(&host.modules.functions.get(function)?.kernel, &launch.arguments)?;
        let Shape { grid, block, shared_bytes, .. } = launch.shape;
        let shared = i32::try_from(shared_bytes).unwrap_or(i32::MAX);
        let call = (host.set_function_attribute(function, Attribute::MAX_DYNAMIC_SHARED_BYTES, shared))
            .and_then(|()| host.set_function_attribute(function, Attribute::ALLOWS_LARGE_CLUSTERS, 1))
            .and_then(|()| host.kernel_call(function, launch.shape, arguments.into()));
        let call = call.map_err(|error| {
            let shape = format!("{grid:?} blocks of {block:?} threads with {shared} dynamic shared bytes");
            error.code.because(format!("cannot launch {kernel} as {shape}: {error}"))
        })?;
        host.submit(self.stream, Command::Kernel(call))
    }

    /// Runs every queued kernel.
    pub fn synchronize(&self) -> Result {
        self.driver.enter().synchronize_context(self.context)
    }

    /// What kernels have printed since the last such call.
    pub fn take_output(&self) -> Vec<u8> {
        self.driver.enter().reporter.take_output()
    }

    /// Waits for queued kernels, then gives the statistics of each that has run since the last such call.
    pub fn take_statistics(&self) -> Result<Vec<KernelRecord>> {
        self.synchronize()?;
        let records = self.driver.enter().reporter.take_records().into_iter();
        Ok(records
            .filter_map(|record| if let Record::Kernel(it) = record { Some(it.statistics) } else { None })
            .collect())
    }
}

fn function(host: &mut Host, module: &Module, name: &str) -> Result<FunctionId> {
    host.function_named(module.0, name).map_err(|_| {
        let module = host.modules.loaded.get(module.0).into_iter();
        let known: Vec<_> =
            module.flat_map(|module| module.code.kernels()).map(|kernel| kernel.name().to_owned()).collect();
        Code::NotFound.because(format!("there is no kernel `{name}`; the module has: {}", known.join(", ")))
    })
}

/// Lays arguments out as the kernel expects them.
fn pack(kernel: &heddle_ptx::Kernel, arguments: &[Vec<u8>]) -> Result<Vec<u8>> {
    let wanted: Vec<_> = kernel.parameters().iter().map(|parameter| parameter.bytes).collect();
    let given: Vec<_> = arguments.iter().map(Vec::len).collect();
    if given != wanted {
        let name = kernel.name();
        return Err(Code::InvalidValue.because(format!("{name} takes arguments of {wanted:?} bytes, not {given:?}")));
    }
    let mut packed = vec![0; kernel.argument_bytes()];
    for (parameter, argument) in kernel.parameters().iter().zip(arguments) {
        packed[parameter.offset..][..parameter.bytes].copy_from_slice(argument);
    }
    Ok(packed)
}
