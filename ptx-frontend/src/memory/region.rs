//! Checked access to the bytes of one allocation.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use bytemuck::Pod;

use super::Kind;

/// Where a kernel's access lands.
#[derive(Clone, Copy, Debug)]
pub enum Translation<'m> {
    /// Wholly inside this allocation.
    Allocated(Region<'m>),
    /// Outside any allocation but inside this mapped page, so the hardware wouldn't notice.
    Padding(Region<'m>),
    /// An illegal address.
    Unmapped,
}

/// A range of addresses backed by contiguous host memory.
///
/// Other threads may write the same bytes, as on a GPU, so contents are copied in and out and never borrowed.
/// Accessors panic for an address outside the region: test [`Region::contains`] first.
#[derive(Clone, Copy, Debug)]
pub struct Region<'m> {
    start: u64,
    bytes: u64,
    /// What to add to an address, wrapping, for its host address and for its timing address.
    to_host: u64,
    to_timing: u64,
    kind: Kind,
    writable: bool,
    memory: PhantomData<&'m ()>,
}

impl<'m> Region<'m> {
    /// # Safety
    /// For `'m`, `bytes` at `host` must be readable, and writable if `writable`.
    #[inline]
    pub(super) unsafe fn new(start: u64, bytes: u64, host: u64, timing: u64, kind: Kind, writable: bool) -> Self {
        let (to_host, to_timing) = (host.wrapping_sub(start), timing.wrapping_sub(start));
        Region { start, bytes, to_host, to_timing, kind, writable, memory: PhantomData }
    }

    /// The first address.
    #[inline]
    pub fn start(&self) -> u64 {
        self.start
    }

    /// The address after the last.
    #[inline]
    pub fn end(&self) -> u64 {
        self.start + self.bytes
    }

    /// What sort of memory this is.
    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether the device may store here.
    #[inline]
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Whether all of `bytes` at `address` are inside.
    #[inline]
    pub fn contains(&self, address: u64, bytes: u64) -> bool {
        let offset = address.wrapping_sub(self.start);
        offset <= self.bytes && bytes <= self.bytes - offset
    }

    /// The address that timing models see. It is the same on every run, wherever the host put the memory, and for
    /// device memory it is `address` itself.
    #[inline]
    pub fn timing_address(&self, address: u64) -> u64 {
        address.wrapping_add(self.to_timing)
    }

    /// Where `address` lives in the host. Unchecked: valid only for what [`Region::contains`].
    #[inline]
    pub fn host_pointer(&self, address: u64) -> *mut u8 {
        address.wrapping_add(self.to_host) as *mut u8
    }

    /// The value at `address`.
    #[inline]
    pub fn load<T: Pod>(&self, address: u64) -> T {
        // SAFETY: the bytes are inside the region, and any bits are a valid `T`.
        unsafe { self.readable(address, size_of::<T>()).cast::<T>().read_unaligned() }
    }

    /// The values at `base` plus each of `offsets`. An offset past the region reads its last value.
    #[inline(always)]
    pub fn gather<T: Pod, const N: usize>(&self, base: u64, offsets: &[u32; N]) -> [T; N] {
        let start = self.readable(base, size_of::<T>());
        let last = (self.end() - base - size_of::<T>() as u64).min(u32::MAX.into()) as u32;
        let mut values = [T::zeroed(); N];
        for (value, &offset) in values.iter_mut().zip(offsets) {
            // SAFETY: even the value at `last` is inside the region, and any bits are a valid `T`.
            *value = unsafe { start.add(offset.min(last) as usize).cast::<T>().read_unaligned() };
        }
        values
    }

    /// Writes `value` at `address`.
    #[inline]
    pub fn store<T: Pod>(&self, address: u64, value: T) {
        // SAFETY: the bytes are inside the region, which is writable.
        unsafe { self.writable(address, size_of::<T>()).cast::<T>().write_unaligned(value) }
    }

    /// Fills `into` from `address`.
    #[inline]
    pub fn read(&self, address: u64, into: &mut [u8]) {
        // SAFETY: the bytes are inside the region; `into` may be part of it, which `copy` allows.
        unsafe { std::ptr::copy(self.readable(address, into.len()), into.as_mut_ptr(), into.len()) }
    }

    /// Writes `from` at `address`.
    #[inline]
    pub fn write(&self, address: u64, from: &[u8]) {
        // SAFETY: the bytes are inside the region, which is writable; `copy` allows overlap.
        unsafe { std::ptr::copy(from.as_ptr(), self.writable(address, from.len()), from.len()) }
    }

    pub(super) fn fill(&self, address: u64, byte: u8, bytes: usize) {
        // SAFETY: the bytes are inside the region, which is writable.
        unsafe { self.writable(address, bytes).write_bytes(byte, bytes) }
    }

    pub(super) fn copy_from(&self, address: u64, source: &Region<'_>, from: u64, bytes: usize) {
        // SAFETY: both ranges are inside their regions; `copy` allows overlap.
        unsafe { std::ptr::copy(source.readable(from, bytes), self.writable(address, bytes), bytes) }
    }

    /// The aligned 16 bits at `address`, for updates that race with the host.
    #[inline]
    pub fn atomic_u16(&self, address: u64) -> &'m AtomicU16 {
        // SAFETY: the word is aligned, writable and alive for `'m`.
        unsafe { AtomicU16::from_ptr(self.aligned(address)) }
    }

    /// The aligned 32 bits at `address`, for updates that race with the host.
    #[inline]
    pub fn atomic_u32(&self, address: u64) -> &'m AtomicU32 {
        // SAFETY: the word is aligned, writable and alive for `'m`.
        unsafe { AtomicU32::from_ptr(self.aligned(address)) }
    }

    /// The aligned 64 bits at `address`, for updates that race with the host.
    #[inline]
    pub fn atomic_u64(&self, address: u64) -> &'m AtomicU64 {
        // SAFETY: the word is aligned, writable and alive for `'m`.
        unsafe { AtomicU64::from_ptr(self.aligned(address)) }
    }

    #[inline]
    fn readable(&self, address: u64, bytes: usize) -> *mut u8 {
        assert!(self.contains(address, bytes as u64), "the access lies inside its region");
        self.host_pointer(address)
    }

    #[inline]
    fn writable(&self, address: u64, bytes: usize) -> *mut u8 {
        assert!(self.writable, "the region is writable");
        self.readable(address, bytes)
    }

    #[inline]
    fn aligned<T>(&self, address: u64) -> *mut T {
        let pointer = self.writable(address, size_of::<T>()).cast::<T>();
        assert!(pointer.is_aligned(), "an atomic access is aligned");
        pointer
    }
}
