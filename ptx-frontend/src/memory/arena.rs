//! Host address space that backs one zone of simulated memory.
//!
//! An arena only grows, and stays readable and writable until it is dropped. So a kernel that races with a free
//! can meet stale bytes or zeros, but never a host fault.

use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

use super::{MAX_CAPACITY, MemoryError, PAGE_BYTES};

/// Arenas take slots of [`MAX_CAPACITY`] bytes here, far from where Linux puts anything by itself.
const SLOTS: Range<u64> = 0x0100_0000_0000 / MAX_CAPACITY..0x4000_0000_0000 / MAX_CAPACITY;
const ANONYMOUS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

pub(super) struct Arena {
    base: u64,
    bytes: u64,
}

impl Arena {
    /// Claims the lowest free slot, for memory whose host address the program sees.
    pub fn claim_lowest() -> Result<Arena, MemoryError> {
        Self::claim(SLOTS)
    }

    /// Claims the highest free slot, which leaves the low ones the same from run to run.
    pub fn claim_highest() -> Result<Arena, MemoryError> {
        Self::claim(SLOTS.rev())
    }

    fn claim(slots: impl Iterator<Item = u64>) -> Result<Arena, MemoryError> {
        let base = slots.map(|slot| slot * MAX_CAPACITY).find(|&base| map_if_free(base, PAGE_BYTES));
        let base = base.ok_or_else(|| MemoryError::Host("no address space is free".into()))?;
        Ok(Arena { base, bytes: PAGE_BYTES })
    }

    pub fn base(&self) -> u64 {
        self.base
    }

    /// Makes the first `bytes` usable. They cost nothing until touched.
    pub fn grow_to(&mut self, bytes: u64) -> Result<(), MemoryError> {
        if bytes > self.bytes {
            if bytes > MAX_CAPACITY || !map_if_free(self.base + self.bytes, bytes - self.bytes) {
                return Err(MemoryError::last_os_error());
            }
            self.bytes = bytes;
        }
        Ok(())
    }

    /// Asks for huge host pages, which take 512 times fewer faults to fill.
    pub fn prefer_huge_pages(&self, offset: u64, bytes: u64) {
        // SAFETY: the range is this arena's, and the advice changes no contents.
        unsafe { libc::madvise(self.pointer(offset, bytes), bytes as usize, libc::MADV_HUGEPAGE) };
    }

    /// Gives a range's host memory back. It then reads as zeros.
    pub fn clear(&self, offset: u64, bytes: u64) {
        // SAFETY: the range is this arena's, and is only ever reached through raw pointers.
        unsafe {
            libc::mmap(self.pointer(offset, bytes), bytes as usize, READ_WRITE, ANONYMOUS | libc::MAP_FIXED, -1, 0)
        };
    }

    /// Shows part of `file` at `offset`, until that is cleared.
    pub fn alias(&self, offset: u64, bytes: u64, file: &File, file_offset: u64) -> Result<(), MemoryError> {
        let (at, flags) = (self.pointer(offset, bytes), libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: the range is this arena's, and is only ever reached through raw pointers.
        let mapped = unsafe { libc::mmap(at, bytes as usize, READ_WRITE, flags, file.as_raw_fd(), file_offset as i64) };
        if mapped == at { Ok(()) } else { Err(MemoryError::last_os_error()) }
    }

    fn pointer(&self, offset: u64, bytes: u64) -> *mut libc::c_void {
        assert!(offset + bytes <= self.bytes, "the range lies inside the arena");
        (self.base + offset) as *mut libc::c_void
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: regions borrow the address space that owns this arena, so none is left.
        unsafe { libc::munmap(self.base as *mut libc::c_void, self.bytes as usize) };
    }
}

/// Zeroed memory that can be shown at several addresses.
pub(super) fn shareable_memory(bytes: u64) -> Result<File, MemoryError> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"heddle".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(MemoryError::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    file.set_len(bytes).map_err(|error| MemoryError::Host(error.to_string()))?;
    Ok(file)
}

fn map_if_free(address: u64, bytes: u64) -> bool {
    let wanted = address as *mut libc::c_void;
    // SAFETY: MAP_FIXED_NOREPLACE never replaces a mapping. Kernels that lack it map elsewhere, which is undone.
    unsafe {
        let mapped = libc::mmap(wanted, bytes as usize, READ_WRITE, ANONYMOUS | libc::MAP_FIXED_NOREPLACE, -1, 0);
        if mapped != wanted && mapped != libc::MAP_FAILED {
            libc::munmap(mapped, bytes as usize);
        }
        mapped == wanted
    }
}
