//! Launching kernels.

use std::sync::Arc;

use heddle_ptx::Dimensions;

use crate::driver::{Command, StreamId};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, In, Out, Word};
use crate::ffi::call::{Call, conclude};
use crate::ffi::status::{Face, Status};
use crate::ffi::thread::{Configuration, with_thread};
use crate::module::{KernelCall, Shape};

/// A `dim3`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Dim3(pub Dimensions);

/// A pointer to each argument of a kernel.
pub(super) type ArgumentPointers = Array<Array<u8>>;

/// The two ways in which a program hands over arguments. It uses one.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Arguments {
    pub pointers: ArgumentPointers,
    /// Pairs of a `CU_LAUNCH_PARAM_*` and its value, which give all arguments as one buffer.
    pub extra: Array<Word>,
}

/// A `cudaLaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: u32,
    value: AttributeValue,
}

/// A `cudaLaunchAttributeValue`.
pub(super) type AttributeValue = [u64; 8];

pub(super) const COOPERATIVE: u32 = 2;
pub(super) const CLUSTER_DIMENSION: u32 = 4;
pub(super) const PRIORITY: u32 = 8;
/// These record an event at some point of a launch. Its end is the latest that is allowed.
const EVENT_ATTRIBUTES: [u32; 2] = [7, 12];

/// A `cudaLaunchConfig_t`, or with `u32` a `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Config<SharedBytes> {
    grid: Dimensions,
    block: Dimensions,
    shared_bytes: SharedBytes,
    stream: StreamId,
    attributes: Array<Attribute>,
    attribute_count: u32,
}

impl<SharedBytes: Copy + Into<u64>> Config<SharedBytes> {
    pub(super) fn shape(&self) -> Result<Shape> {
        let mut shape = Shape::new(self.grid, self.block, self.shared_bytes.into());
        for Attribute { id, value } in self.attributes.read(self.attribute_count as usize)? {
            apply_attribute(&mut shape, id, &value);
        }
        Ok(shape)
    }

    fn launch(&self, call: &mut Call, function: u64, arguments: Arguments) -> Result {
        call.launch(function, self.shape()?, arguments, self.stream)?;
        for Attribute { id, value } in self.attributes.read(self.attribute_count as usize)? {
            if EVENT_ATTRIBUTES.contains(&id) {
                let stream = call.stream(self.stream)?;
                call.record_event(crate::driver::EventId::from_bits(value[0]), stream)?;
            }
        }
        Ok(())
    }
}

/// Attributes that are only hints change nothing.
pub(super) fn apply_attribute(shape: &mut Shape, id: u32, value: &AttributeValue) {
    let [first, second, third, ..]: [u32; 16] = bytemuck::cast(*value);
    match id {
        COOPERATIVE => shape.is_cooperative = first != 0,
        CLUSTER_DIMENSION => shape.cluster = Some([first, second, third]),
        PRIORITY => shape.priority = Some(first.cast_signed()),
        _ => {}
    }
}

impl Arguments {
    fn of_pointers(pointers: ArgumentPointers) -> Self {
        Self { pointers, extra: Array::default() }
    }

    /// Copies the arguments of `kernel`, whose parameters give the sizes.
    fn pack(self, kernel: &heddle_ptx::Kernel) -> Result<Arc<[u8]>> {
        let mut packed = vec![0; kernel.argument_bytes()];
        if self.extra.is_null() {
            for (index, parameter) in kernel.parameters().iter().enumerate() {
                self.pointers.element(index).get()?.read_into(&mut packed[parameter.offset..][..parameter.bytes])?;
            }
        } else {
            require(self.pointers.is_null())?;
            let (buffer, bytes) = self.buffer()?;
            Code::LaunchOutOfResources.unless(bytes <= packed.len().next_multiple_of(8))?;
            let length = bytes.min(packed.len());
            buffer.read_into(&mut packed[..length])?;
        }
        Ok(packed.into())
    }

    fn buffer(self) -> Result<(Array<u8>, usize)> {
        const END: u64 = 0;
        const BUFFER_POINTER: u64 = 1;
        const BUFFER_SIZE: u64 = 2;
        let (mut buffer, mut bytes, mut index) = (Array::default(), 0, 0);
        loop {
            match self.extra.element(index).get()?.bits() {
                END => return Ok((buffer, bytes)),
                BUFFER_POINTER => buffer = self.extra.element(index + 1).get()?.array(),
                BUFFER_SIZE => bytes = self.extra.element(index + 1).get()?.input().get()?,
                _ => return Err(Code::InvalidValue.into()),
            }
            index += 2;
        }
    }
}

impl Call {
    /// Checks a launch of whatever `handle` stands for, and copies its arguments.
    pub(super) fn checked_call(&mut self, handle: u64, shape: Shape, arguments: Arguments) -> Result<KernelCall> {
        let function = self.function(handle)?;
        let arguments = arguments.pack(&self.modules.functions.get(function)?.kernel)?;
        Ok(KernelCall { declared_as: handle, ..self.kernel_call(function, shape, arguments)? })
    }

    pub(super) fn submit_call(&mut self, call: KernelCall, stream: StreamId) -> Result {
        let stream = self.stream(stream)?;
        Code::InvalidHandle.unless(self.streams.get(stream)?.context == self.context_of_function(call.function)?)?;
        self.reread_declared_textures();
        self.submit(stream, Command::Kernel(call))
    }

    fn launch(&mut self, function: u64, shape: Shape, arguments: Arguments, stream: StreamId) -> Result {
        let call = self.checked_call(function, shape, arguments).inspect_err(|error| {
            // A graph that lacked the launch would be wrong.
            if let Ok(stream) = self.stream(stream) {
                self.break_capture(stream, error.code);
            }
        })?;
        self.submit_call(call, stream)
    }
}

pub(super) fn push_configuration(grid: Dim3, block: Dim3, shared_bytes: u64, stream: StreamId) -> Status {
    let configuration =
        Configuration { shape: Shape::new(grid.0, block.0, shared_bytes), stream, arguments: Vec::new() };
    with_thread(|thread| thread.configurations.push(configuration));
    Status::SUCCESS
}

pub(super) fn pop_configuration() -> Result<Configuration> {
    with_thread(|thread| thread.configurations.pop()).ok_or_else(|| Code::MissingConfiguration.into())
}

direct_entry_points! {
    fn __cudaPushCallConfiguration(grid: Dim3, block: Dim3, shared_bytes: u64, stream: StreamId) -> Status {
        push_configuration(grid, block, shared_bytes, stream)
    }
    fn __cudaPopCallConfiguration(
        grid: Out<Dim3>, block: Out<Dim3>, shared_bytes: Out<u64>, stream: Out<StreamId>,
    ) -> Status {
        let popped = pop_configuration().map(|configuration| {
            grid.offer(Dim3(configuration.shape.grid));
            block.offer(Dim3(configuration.shape.block));
            shared_bytes.offer(configuration.shape.shared_bytes);
            stream.offer(configuration.stream);
        });
        conclude(Face::Runtime, popped)
    }
}

entry_points! {
    fn cudaLaunchKernel/ptsz | __cudaLaunchKernel/ptsz(
        call, function: Word, grid: Dim3, block: Dim3, arguments: ArgumentPointers, shared_bytes: u64, stream: StreamId,
    ) {
        call.launch(
            function.bits(),
            Shape::new(grid.0, block.0, shared_bytes),
            Arguments::of_pointers(arguments),
            stream,
        )
    }
    fn cudaLaunchCooperativeKernel/ptsz(
        call, function: Word, grid: Dim3, block: Dim3, arguments: ArgumentPointers, shared_bytes: u64, stream: StreamId,
    ) {
        let shape = Shape { is_cooperative: true, ..Shape::new(grid.0, block.0, shared_bytes) };
        call.launch(function.bits(), shape, Arguments::of_pointers(arguments), stream)
    }
    fn cudaLaunchKernelExC/ptsz(call, config: In<Config<u64>>, function: Word, arguments: ArgumentPointers) {
        config.get()?.launch(call, function.bits(), Arguments::of_pointers(arguments))
    }

    fn cuLaunchKernel/ptsz(
        call, function: Word, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: StreamId, pointers: ArgumentPointers, extra: Array<Word>,
    ) {
        let shape = Shape::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes.into());
        call.launch(function.bits(), shape, Arguments { pointers, extra }, stream)
    }
    fn cuLaunchCooperativeKernel/ptsz(
        call, function: Word, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: StreamId, arguments: ArgumentPointers,
    ) {
        let shape = Shape::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes.into());
        call.launch(function.bits(), Shape { is_cooperative: true, ..shape }, Arguments::of_pointers(arguments), stream)
    }
    fn cuLaunchKernelEx/ptsz(
        call, config: In<Config<u32>>, function: Word, pointers: ArgumentPointers, extra: Array<Word>,
    ) {
        config.get()?.launch(call, function.bits(), Arguments { pointers, extra })
    }
}
