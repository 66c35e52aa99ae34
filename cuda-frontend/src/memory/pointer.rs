//! Addresses that the host program vouches for.

use std::fmt;

use heddle_ptx::memory::{Memory, MemoryError};

use super::{Blocking, CopyRequest, Place};
use crate::driver::{Host, StreamId};
use crate::error::Result;

/// An address from the program: of the simulated address space, or else of the program's own memory.
///
/// The program promises, as it does to CUDA, that its own memory is valid for as much as it asks to have copied.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Pointer(u64);

impl Pointer {
    pub(crate) fn address(self) -> u64 {
        self.0
    }

    pub(crate) fn is_null(self) -> bool {
        self.0 == 0
    }

    /// Further into the memory that the program vouches for.
    pub(crate) fn offset(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// Whether the process has pages at all of `bytes` from here.
    pub(super) fn is_mapped(self, bytes: u64) -> bool {
        const PAGE_BYTES: u64 = 4096;
        let into_page = self.0 % PAGE_BYTES;
        let (start, length) = (self.0 - into_page, bytes.saturating_add(into_page));
        // SAFETY: an asynchronous `msync` touches no memory; it only fails where nothing is mapped.
        unsafe { libc::msync(start as *mut libc::c_void, length as usize, libc::MS_ASYNC) == 0 }
    }

    /// Lets kernels reach `bytes` of the program's own memory from here.
    pub(super) fn register(self, memory: &Memory, bytes: u64, is_read_only: bool) -> Result<(), MemoryError> {
        // SAFETY: CUDA requires the program to keep the range until it unregisters it, which waits for the devices.
        unsafe { memory.register(self.0, bytes, is_read_only) }
    }

    /// Lends `bytes` of the program's own memory from here.
    pub(super) fn read<R>(self, bytes: u64, reader: impl FnOnce(&[u8]) -> R) -> R {
        // SAFETY: the program vouches for what it asks to have copied, and `reader` cannot keep the slice.
        reader(unsafe { std::slice::from_raw_parts(self.0 as *const u8, bytes as usize) })
    }

    /// Lends `bytes` of the program's own memory from here, to be overwritten.
    pub(super) fn write<R>(self, bytes: u64, writer: impl FnOnce(&mut [u8]) -> R) -> R {
        // SAFETY: as for `read`; the program waits in its call until the copy has finished.
        writer(unsafe { std::slice::from_raw_parts_mut(self.0 as *mut u8, bytes as usize) })
    }

    /// Copies `bytes` within the program's own memory. The ranges may overlap.
    pub(super) fn copy_from(self, source: Self, bytes: u64) {
        // SAFETY: the program vouches for both ranges.
        unsafe { std::ptr::copy(source.0 as *const u8, self.0 as *mut u8, bytes as usize) }
    }
}

/// The only pointers that are not the program's. Each is to a slice that outlives its copy, which is waited for.
impl Host<'_> {
    pub(crate) fn write_device(&mut self, stream: StreamId, address: u64, bytes: &[u8]) -> Result {
        let from = Place::Host(Pointer(bytes.as_ptr().expose_provenance() as u64));
        self.copy(stream, CopyRequest::linear(Place::Device(address), from, bytes.len() as u64), Blocking::Synchronous)
    }

    pub(crate) fn read_device(&mut self, stream: StreamId, address: u64, bytes: &mut [u8]) -> Result {
        let to = Place::Host(Pointer(bytes.as_mut_ptr().expose_provenance() as u64));
        self.copy(stream, CopyRequest::linear(to, Place::Device(address), bytes.len() as u64), Blocking::Synchronous)
    }
}

impl fmt::Debug for Pointer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}
