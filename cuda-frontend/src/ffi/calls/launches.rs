//! Launching kernels.

use heddle_ptx::Dimensions;

use super::launch_arguments::{ArgumentPointers, Arguments};
use super::launch_attributes::Config;
use crate::driver::{Command, StreamId};
use crate::error::{Code, Result};
use crate::ffi::arguments::{Array, In, Out, Word};
use crate::ffi::call::Call;
use crate::ffi::entry::conclude;
use crate::ffi::status::{Face, Status};
use crate::ffi::thread::{Configuration, with_thread};
use crate::module::{KernelCall, Shape};

/// A `dim3`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Dim3(pub Dimensions);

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

    pub(super) fn launch(&mut self, function: u64, shape: Shape, arguments: Arguments, stream: StreamId) -> Result {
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
