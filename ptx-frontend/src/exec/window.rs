//! Where the other spaces, and functions, appear among generic addresses.

use crate::ir::AddressSpace;
use crate::link::FunctionId;
use crate::memory::UNUSED_ADDRESSES;

/// Each window is all the addresses with one high word.
const fn window(index: u64) -> u64 {
    UNUSED_ADDRESSES.start + (index << 32)
}

pub const SHARED: u64 = window(0);
pub const LOCAL: u64 = window(1);
pub const PARAM: u64 = window(2);
const FUNCTIONS: u64 = window(3);
const FUNCTION_STRIDE: u64 = 16;
/// The device addresses that timing sees for local memory.
pub const LOCAL_BACKING: u64 = window(256);

/// The shared memory that the driver keeps at the start of each block's.
pub const RESERVED_SHARED_BYTES: u32 = 1024;
/// From this bit up, a shared address is 0 for the block's own memory, or else one more than a rank in its cluster.
pub const RANK_SHIFT: u32 = 24;

/// What `cvta` adds to an address of `space`.
pub fn base(space: AddressSpace) -> u64 {
    match space {
        AddressSpace::Shared => SHARED,
        AddressSpace::Local => LOCAL,
        AddressSpace::Param => PARAM,
        AddressSpace::Generic | AddressSpace::Global | AddressSpace::Const => 0,
    }
}

/// The space that a generic address is in.
#[inline]
pub fn space_of(address: u64) -> AddressSpace {
    match address >> 32 << 32 {
        SHARED => AddressSpace::Shared,
        LOCAL => AddressSpace::Local,
        PARAM => AddressSpace::Param,
        _ => AddressSpace::Global,
    }
}

/// The value of a pointer to a function or kernel.
pub fn function_address(function: FunctionId) -> u64 {
    FUNCTIONS + u64::from(function.0) * FUNCTION_STRIDE
}

/// The number that a pointer to a function holds, which may name none.
pub fn function_at(address: u64) -> Option<FunctionId> {
    let offset = u32::try_from(address.checked_sub(FUNCTIONS)?).ok()?;
    offset.is_multiple_of(FUNCTION_STRIDE as u32).then_some(FunctionId(offset / FUNCTION_STRIDE as u32))
}

/// The rank and the offset that a shared address names, unless it is in the block's own memory.
#[inline]
pub fn remote_place(address: u32) -> Option<(u32, u32)> {
    Some(((address >> RANK_SHIFT).checked_sub(1)?, address % (1 << RANK_SHIFT)))
}
