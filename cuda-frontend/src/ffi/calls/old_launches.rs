//! Launches that are set up call by call: those of the runtime before CUDA 9.2, and of the driver before 4.0.

use super::launches::{Dim3, pop_configuration, push_configuration};
use crate::driver::StreamId;
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, Word};
use crate::ffi::call::Call;
use crate::ffi::entry::conclude;
use crate::ffi::status::{Face, Status};
use crate::ffi::thread::with_thread;
use crate::module::{FunctionId, Shape};

/// The most that a kernel's arguments can take.
const MAX_ARGUMENT_BYTES: usize = 32764;

/// The part of a launch's arguments that one of them goes to.
fn slot(arguments: &mut Vec<u8>, offset: usize, bytes: usize) -> Result<&mut [u8]> {
    let end = offset.saturating_add(bytes);
    require(end <= MAX_ARGUMENT_BYTES)?;
    arguments.resize(arguments.len().max(end), 0);
    Ok(&mut arguments[offset..end])
}

impl Call {
    fn launch_packed(
        &mut self,
        function: FunctionId,
        shape: Shape,
        mut arguments: Vec<u8>,
        stream: StreamId,
    ) -> Result {
        arguments.resize(self.modules.functions.get(function)?.kernel.argument_bytes(), 0);
        let call = self.kernel_call(function, shape, arguments.into())?;
        self.submit_call(call, stream)
    }

    fn prepared(&mut self, function: FunctionId) -> Result<&mut (Shape, Vec<u8>)> {
        Ok(&mut self.modules.functions.get_mut(function)?.prepared)
    }

    fn launch_prepared(&mut self, function: FunctionId, width: u32, height: u32, stream: StreamId) -> Result {
        let (shape, arguments) = self.prepared(function)?.clone();
        self.launch_packed(function, Shape { grid: [width, height, 1], ..shape }, arguments, stream)
    }

    fn set_word(&mut self, function: FunctionId, offset: u32, word: [u8; 4]) -> Result {
        slot(&mut self.prepared(function)?.1, offset as usize, word.len()).map(|slot| slot.copy_from_slice(&word))
    }
}

direct_entry_points! {
    fn cudaConfigureCall(grid: Dim3, block: Dim3, shared_bytes: u64, stream: StreamId) -> Status {
        push_configuration(grid, block, shared_bytes, stream)
    }
    fn cudaSetupArgument(argument: Array<u8>, bytes: usize, offset: usize) -> Status {
        let outcome = with_thread(|thread| {
            let configuration = thread.configurations.last_mut().ok_or(Code::MissingConfiguration)?;
            argument.read_into(slot(&mut configuration.arguments, offset, bytes)?)
        });
        conclude(Face::Runtime, outcome)
    }
    // Every device has doubles, so there is nothing to convert.
    fn cudaSetDoubleForDevice | cudaSetDoubleForHost(_value: Word) -> Status { Status::SUCCESS }
}

entry_points! {
    fn cudaLaunch/ptsz(call, function: Word) {
        let configuration = pop_configuration()?;
        let function = call.function(function.bits())?;
        call.launch_packed(function, configuration.shape, configuration.arguments, configuration.stream)
    }

    fn cuFuncSetBlockShape(call, function: FunctionId, x: u32, y: u32, z: u32) {
        call.prepared(function).map(|(shape, _)| shape.block = [x, y, z])
    }
    fn cuFuncSetSharedSize(call, function: FunctionId, bytes: u32) {
        call.prepared(function).map(|(shape, _)| shape.shared_bytes = bytes.into())
    }
    fn cuParamSetSize(call, function: FunctionId, bytes: u32) {
        slot(&mut call.prepared(function)?.1, 0, bytes as usize).map(drop)
    }
    fn cuParamSeti(call, function: FunctionId, offset: u32, value: u32) {
        call.set_word(function, offset, value.to_le_bytes())
    }
    fn cuParamSetf(call, function: FunctionId, offset: u32, value: f32) {
        call.set_word(function, offset, value.to_le_bytes())
    }
    fn cuParamSetv(call, function: FunctionId, offset: u32, value: Array<u8>, bytes: u32) {
        value.read_into(slot(&mut call.prepared(function)?.1, offset as usize, bytes as usize)?)
    }
    // A kernel sees every reference of its module anyway.
    fn cuParamSetTexRef(call, function: FunctionId, _unit: i32, _reference: Word) { call.prepared(function).map(drop) }
    fn cuLaunch(call, function: FunctionId) { call.launch_prepared(function, 1, 1, StreamId::NULL) }
    fn cuLaunchGrid(call, function: FunctionId, width: u32, height: u32) {
        call.launch_prepared(function, width, height, StreamId::NULL)
    }
    fn cuLaunchGridAsync(call, function: FunctionId, width: u32, height: u32, stream: StreamId) {
        call.launch_prepared(function, width, height, stream)
    }
}
