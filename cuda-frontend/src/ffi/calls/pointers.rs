//! What CUDA knows of an address.

use heddle_ptx::memory::{Allocation, Kind};

use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, Out, Word};
use crate::ffi::call::Call;
use crate::ffi::version::runtime_version;
use crate::memory::{Location, Source};

/// `cudaMemoryType`, of which `CUmemorytype` shares the first two.
const HOST: u32 = 1;
const DEVICE: u32 = 2;
const MANAGED: u32 = 3;

/// A `cudaPointerAttributes`, up to its reserved part.
#[derive(Clone, Copy)]
#[repr(C)]
struct Description {
    memory_type: u32,
    device: i32,
    device_pointer: u64,
    host_pointer: u64,
}

/// The same before CUDA 10.
#[derive(Clone, Copy)]
#[repr(C)]
struct OldDescription(Description, [u32; 1]);

/// The same in CUDA 10, with both an old and a new type.
#[derive(Clone, Copy)]
#[repr(C)]
struct TransitionalDescription([u32; 3], [u64; 2], u32);

/// The value of a `CUpointer_attribute`, in the size that it has in C.
enum Value {
    Int(u32),
    Word(u64),
}

fn physical_type(kind: Kind) -> u32 {
    if matches!(kind, Kind::Pinned | Kind::Registered) { HOST } else { DEVICE }
}

fn describe(address: u64, allocation: Option<Allocation>) -> Description {
    let Some(Allocation { kind, device, .. }) = allocation else {
        return Description { memory_type: 0, device: Location::NOWHERE.0, device_pointer: 0, host_pointer: address };
    };
    Description {
        memory_type: if kind == Kind::Managed { MANAGED } else { physical_type(kind) },
        device: device as i32,
        device_pointer: address,
        host_pointer: if kind.is_host_visible() { address } else { 0 },
    }
}

impl Call {
    /// An attribute of an address. One that CUDA does not know has them all as zero.
    fn pointer_attribute(&self, attribute: u32, address: u64) -> Result<Value> {
        let (allocation, owner) = (self.address_space().allocation(address), self.owner(address));
        let word = |of: &dyn Fn(Allocation) -> u64| Value::Word(allocation.map_or(0, of));
        let int = |of: &dyn Fn(Allocation) -> u32| Value::Int(allocation.map_or(0, of));
        Ok(match attribute {
            1 => word(&|known| owner.map_or(self.devices[known.device].primary, |owner| owner.context).bits()),
            2 => int(&|known| physical_type(known.kind)),
            3 => word(&|_| address),
            4 => word(&|known| describe(address, Some(known)).host_pointer),
            // Synchronous copies, being mapped.
            6 | 13 => int(&|_| 1),
            7 | 20 => word(&|known| owner.map_or(known.start, |owner| owner.serial)),
            8 => int(&|known| (known.kind == Kind::Managed).into()),
            9 => Value::Int(describe(address, allocation).device.cast_unsigned()),
            // Sharing with other processes and devices, and decompression.
            10 | 15 | 21 => Value::Int(0),
            11 | 19 => word(&|known| known.start),
            12 | 18 => word(&|known| known.bytes),
            14 => Value::Word(0),
            // Reading and writing.
            16 => int(&|_| 3),
            17 => {
                word(&|_| if let Some(Source::Pool(pool)) = owner.map(|owner| owner.source) { pool.bits() } else { 0 })
            }
            _ => return Err(Code::InvalidValue.into()),
        })
    }

    fn give_pointer_attribute(&self, answer: Word, attribute: u32, address: u64) -> Result {
        match self.pointer_attribute(attribute, address)? {
            Value::Int(value) => answer.output().set(value),
            Value::Word(value) => answer.output().set(value),
        }
    }
}

entry_points! {
    fn cudaPointerGetAttributes(call, answer: Out<Description>, address: Word) {
        call.any_context()?;
        let allocation = call.address_space().allocation(address.bits());
        let description @ Description { memory_type, device, device_pointer, host_pointer } =
            describe(address.bits(), allocation);
        if runtime_version() >= 11000 {
            return answer.set(description);
        }
        let (old_type, is_managed) =
            (physical_type(allocation.ok_or(Code::InvalidValue)?.kind), (memory_type == MANAGED).into());
        if runtime_version() >= 10000 {
            let types = [old_type, memory_type, device.cast_unsigned()];
            return answer.cast().set(TransitionalDescription(types, [device_pointer, host_pointer], is_managed));
        }
        let description = Description { memory_type: old_type, ..description };
        if runtime_version() >= 6000 {
            answer.cast().set(OldDescription(description, [is_managed]))
        } else {
            answer.set(description)
        }
    }
    fn cuPointerGetAttribute(call, answer: Word, attribute: u32, address: Word) {
        const HOST_POINTER: u32 = 4;
        let allocation = call.address_space().allocation(address.bits()).ok_or(Code::InvalidValue)?;
        require(attribute != HOST_POINTER || allocation.kind.is_host_visible())?;
        call.give_pointer_attribute(answer, attribute, address.bits())
    }
    fn cuPointerGetAttributes(call, count: u32, attributes: Array<u32>, answers: Array<Word>, address: Word) {
        let questions = attributes.read(count as usize)?.into_iter().zip(answers.read(count as usize)?);
        { questions }.try_for_each(|(attribute, answer)| call.give_pointer_attribute(answer, attribute, address.bits()))
    }
    // The one that can be set asks for synchronous copies to be so, which they are.
    fn cuPointerSetAttribute(call, _value: Word, _attribute: u32, address: Word) {
        require(call.address_space().allocation(address.bits()).is_some())
    }
    fn cuMemGetAddressRange_v2(call, start: Out<u64>, bytes: Out<u64>, address: Word) {
        let allocation = call.address_space().allocation(address.bits()).ok_or(Code::NotFound)?;
        start.offer(allocation.start);
        bytes.offer(allocation.bytes);
        Ok(())
    }

    fn cudaGetSymbolAddress(call, address: Out<u64>, symbol: Word) { address.set(call.symbol(symbol.bits())?.0) }
    fn cudaGetSymbolSize(call, bytes: Out<u64>, symbol: Word) { bytes.set(call.symbol(symbol.bits())?.1) }
}
