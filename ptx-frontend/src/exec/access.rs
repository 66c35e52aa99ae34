//! One lane's checked access to any space.

use std::sync::atomic::Ordering;

use super::call::groups;
use super::context::Context;
use super::log::Filter;
use super::outbox::{Remote, Request};
use super::warp::{read_column, write_column};
use super::{FaultKind, Trap, window};
use crate::ir::{AddressSpace, MemoryOp, Order, Scope};
use crate::isa::{Registers, Row, Slot};
use crate::machine::{Access, AccessKind, Addresses, LaneMask, OpIndex, Space, WARP_SIZE};
use crate::memory::{Region, Translation};

/// What an address names.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Device(u64),
    Shared(u32),
    /// An offset in the shared memory of the cluster's block of this rank.
    Remote(u32, u32),
    Local(u32),
    Param(u32),
}

/// Each lane's address.
pub fn addresses(space: AddressSpace, base: Slot, offset: i32, registers: &Registers) -> [u64; WARP_SIZE] {
    let low = &registers.row(base).0;
    if !space.is_wide() {
        return low.map(|low| low.wrapping_add_signed(offset).into());
    }
    let high = &registers.row(base.word(1)).0;
    std::array::from_fn(|lane| (u64::from(high[lane]) << 32 | u64::from(low[lane])).wrapping_add_signed(offset.into()))
}

#[inline]
pub fn check_alignment(lane: usize, address: u64, alignment: usize) -> Result<(), Trap> {
    if address as usize & (alignment - 1) == 0 {
        return Ok(());
    }
    Err(Trap::new(
        FaultKind::MisalignedAddress,
        lane,
        format!("address {address:#x} is misaligned: it must be a multiple of {alignment}"),
    ))
}

/// Where the hardware keeps `bytes` of a lane's local memory, from the start of its warp's.
#[inline(always)]
pub fn interleaved(address: u32, lane: usize, bytes: u32) -> u32 {
    let unit = bytes.max(4);
    (address & !(unit - 1)).wrapping_mul(WARP_SIZE as u32) + lane as u32 * unit + (address & (unit - 1))
}

#[cold]
pub fn outside(lane: usize, space: &str, address: u32, bytes: usize, end: usize) -> Trap {
    let cause = format!(
        "an access to {bytes} bytes at {space} address {address:#x} is out of range: that memory ends at {end:#x}"
    );
    Trap::new(FaultKind::IllegalAddress, lane, cause)
}

impl<'a> Context<'a> {
    #[inline]
    pub fn target(&self, space: AddressSpace, address: u64) -> Target {
        let low = address as u32;
        match if space == AddressSpace::Generic { window::space_of(address) } else { space } {
            AddressSpace::Shared => match window::remote_place(low) {
                Some((rank, offset)) if rank == self.block.rank => Target::Shared(offset),
                Some((rank, offset)) if rank < self.block.cluster_blocks => Target::Remote(rank, offset),
                _ => Target::Shared(low),
            },
            AddressSpace::Local => Target::Local(low),
            AddressSpace::Param => Target::Param(low),
            _ => Target::Device(address),
        }
    }

    #[inline]
    pub fn read(&mut self, lane: usize, space: AddressSpace, address: u64, into: &mut [u8]) -> Result<(), Trap> {
        match self.target(space, address) {
            Target::Device(address) => {
                let (region, filter) = self.region(lane, address, into.len(), false)?;
                region.read(address, into);
                if self.outbox.log.may_have_stores(filter) {
                    self.outbox.log.overlay(address, into);
                }
            }
            Target::Shared(offset) => into.copy_from_slice(self.shared(lane, offset, into.len())?),
            Target::Local(offset) => read_column(self.local(lane, offset, into.len())?, lane, offset as usize, into),
            Target::Param(offset) => {
                let arguments = &self.launch.info().arguments;
                let bytes = arguments.get(offset as usize..offset as usize + into.len());
                into.copy_from_slice(
                    bytes.ok_or_else(|| outside(lane, "parameter", offset, into.len(), arguments.len()))?,
                );
            }
            Target::Remote(..) => {
                return Err(Trap::new(
                    FaultKind::InvalidAddressSpace,
                    lane,
                    "the instruction cannot read another block's shared memory",
                ));
            }
        }
        Ok(())
    }

    #[inline]
    pub fn write(&mut self, lane: usize, space: AddressSpace, address: u64, from: &[u8]) -> Result<(), Trap> {
        match self.target(space, address) {
            Target::Device(address) => {
                let (region, filter) = self.region(lane, address, from.len(), true)?;
                self.outbox.log.write(address, from, filter, region.kind().is_host_visible());
            }
            Target::Shared(offset) => self.shared(lane, offset, from.len())?.copy_from_slice(from),
            Target::Local(offset) => write_column(self.local(lane, offset, from.len())?, lane, offset as usize, from),
            Target::Remote(rank, offset) => {
                self.request(lane, Request::Remote { rank, offset, action: Remote::Write(from.into()) })
            }
            Target::Param(_) => {
                return Err(Trap::new(FaultKind::InvalidAddressSpace, lane, "a kernel's parameters cannot be written"));
            }
        }
        Ok(())
    }

    /// The allocation that holds `address`.
    #[inline(always)]
    pub fn allocation(&mut self, address: u64) -> Option<Region<'a>> {
        for region in self.recent.iter().flatten() {
            if address.wrapping_sub(region.start()) < region.end() - region.start() {
                return Some(*region);
            }
        }
        let region = self.device.memory.region(address);
        self.recent = [region, self.recent[0]];
        region
    }

    /// The device memory behind an access.
    #[inline]
    pub fn region(
        &mut self,
        lane: usize,
        address: u64,
        bytes: usize,
        writes: bool,
    ) -> Result<(Region<'a>, Filter), Trap> {
        match self.allocation(address) {
            Some(region) if region.contains(address, bytes as u64) && (!writes || region.is_writable()) => {
                Ok((region, Filter::of(&region)))
            }
            _ => self.stray(lane, address, bytes, writes).map(|page| (page, Filter::ALL)),
        }
    }

    /// The hardware checks only whole pages, and well-known programs rely on that.
    #[cold]
    fn stray(&mut self, lane: usize, address: u64, bytes: usize, writes: bool) -> Result<Region<'a>, Trap> {
        let what = |place| {
            format!("a {} of {bytes} bytes at address {address:#x} {place}", if writes { "write" } else { "read" })
        };
        let place = match self.device.memory.translate(address, bytes as u64) {
            Translation::Allocated(region) | Translation::Padding(region) if writes && !region.is_writable() => {
                "is to read-only memory"
            }
            Translation::Padding(page) if !self.device.strict.load(Ordering::Relaxed) => {
                self.warn(lane, || what("is outside every allocation, though in a mapped page"));
                return Ok(page);
            }
            _ => "is outside every allocation",
        };
        Err(Trap::new(FaultKind::IllegalAddress, lane, what(place)))
    }

    #[inline]
    pub fn shared(&mut self, lane: usize, offset: u32, bytes: usize) -> Result<&mut [u8], Trap> {
        let end = self.block.shared().len();
        self.block.shared_range(offset, bytes).ok_or_else(|| outside(lane, "shared", offset, bytes, end))
    }

    fn local(&mut self, lane: usize, offset: u32, bytes: usize) -> Result<&mut [Row], Trap> {
        let end = self.launch.stack_limit as usize;
        self.stack_to(offset as usize + bytes).ok_or_else(|| outside(lane, "local", offset, bytes, end))
    }

    /// The warp's local memory, grown to hold `end` bytes of each lane if the stack is that large.
    #[inline(always)]
    pub fn stack_to(&mut self, end: usize) -> Option<&mut [Row]> {
        if end > self.launch.stack_limit as usize {
            return None;
        }
        if self.stack.len() * 4 < end {
            self.stack.resize(end.div_ceil(4), Row::default());
        }
        Some(self.stack)
    }

    /// The address at which timing sees the warp's local memory.
    #[inline]
    pub fn local_base(&self) -> u64 {
        window::LOCAL_BACKING + (self.sm * self.device.warp_slots + self.slot) as u64 * self.launch.local_stride
    }

    /// The space and the address that timing sees for `bytes` of a lane.
    #[inline]
    pub fn resolve(&self, lane: usize, space: AddressSpace, address: u64, bytes: u32) -> (Space, u64) {
        match self.target(space, address) {
            Target::Device(address) => {
                let seen_at = match self.device.memory.translate(address, 1) {
                    Translation::Allocated(region) | Translation::Padding(region) => region.timing_address(address),
                    Translation::Unmapped => address,
                };
                (if space == AddressSpace::Const { Space::Constant } else { Space::Global }, seen_at)
            }
            Target::Shared(offset) => (Space::Shared, offset.into()),
            Target::Remote(_, offset) => (Space::RemoteShared, offset.into()),
            Target::Local(offset) => (Space::Local, self.local_base() + u64::from(interleaved(offset, lane, bytes))),
            Target::Param(offset) => (Space::Constant, window::PARAM + u64::from(offset)),
        }
    }

    /// Tells timing of an access, once for each space that its lanes reach.
    pub fn report_lanes(
        &mut self,
        op: Option<OpIndex>,
        kind: AccessKind,
        memory: &MemoryOp,
        mask: LaneMask,
        addresses: &[u64; WARP_SIZE],
    ) {
        let Some(op) = op.filter(|_| self.observer.is_some()) else { return };
        let (lane_bytes, mut spaces, mut seen_at) = (memory.lane_bytes(), [Space::Global; WARP_SIZE], [0; WARP_SIZE]);
        for lane in crate::isa::lanes(mask) {
            (spaces[lane], seen_at[lane]) = self.resolve(lane, memory.space, addresses[lane], lane_bytes);
        }
        for (space, lanes) in groups(mask, |lane| spaces[lane]) {
            let addresses = Addresses::Scattered(&seen_at);
            self.report(&Access { op, kind, space, hint: memory.hint, lanes, lane_bytes, addresses });
        }
    }

    /// Whether an access must let earlier stores commit first. Other SMs see a whole commit at once, but not the host.
    pub fn releases_to_host(&self, memory: &MemoryOp) -> bool {
        matches!(memory.order, Order::Release | Order::AcqRel)
            && memory.scope == Scope::Sys
            && !self.outbox.log.is_empty()
    }

    /// Makes an operation whose addresses are not known yet wait for the atomics that its block has queued, and tells
    /// whether it does.
    #[inline]
    pub fn follows_queued_update(&mut self) -> bool {
        self.outbox.updating_blocks >> self.warp.block_slot & 1 != 0 && self.retry_after_commit()
    }
}
