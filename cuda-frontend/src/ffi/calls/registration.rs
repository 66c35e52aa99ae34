//! The calls with which nvcc's stubs announce fat binaries, kernels and variables.

use crate::error::Code;
use crate::ffi::arguments::{Out, Text, Word};
use crate::ffi::entry::{conclude, enter};
use crate::ffi::registry::{Role, entity, register, unregister};
use crate::ffi::status::{Face, Status};

direct_entry_points! {
    fn __cudaRegisterFatBinary(wrapper: u64) -> u64 { wrapper }
    fn __cudaRegisterFatBinaryEnd(_binary: u64) -> () {}
    fn __cudaUnregisterFatBinary(binary: u64) -> () { unregister(binary) }

    fn __cudaRegisterFunction(binary: u64, stub: u64, _device_function: Word, name: Text) -> () {
        register(binary, stub, name, Role::Kernel)
    }
    fn __cudaRegisterVar(binary: u64, shadow: u64, _device_address: Word, name: Text) -> () {
        register(binary, shadow, name, Role::Variable)
    }
    fn __cudaRegisterManagedVar(binary: u64, pointer: Word, _device_address: Word, name: Text) -> () {
        register(binary, pointer.bits(), name, Role::ManagedVariable(pointer))
    }
    // The host's side of these needs nothing of a simulated device.
    fn __cudaRegisterHostVar | __cudaRegisterUnifiedTable(_binary: u64) -> () {}

    // Called before the host first touches a `__managed__` variable.
    fn __cudaInitModule(binary: u64) -> bool {
        let status = enter("__cudaInitModule", &[], &mut |call| {
            let context = call.context()?;
            call.module_of_binary(binary, context).map(drop)
        });
        status == Status::SUCCESS
    }

    // A stub keeps this handle across resets, so it is the stub's own address.
    fn __cudaGetKernel | cudaGetKernel(kernel: Out<u64>, stub: u64) -> Status {
        conclude(Face::Runtime, kernel.with(|| entity(stub).map(|_| stub).ok_or(Code::InvalidDeviceFunction.into())))
    }
}
