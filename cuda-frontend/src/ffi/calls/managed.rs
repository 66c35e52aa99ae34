//! Hints about managed memory.

use crate::driver::{Command, StreamId};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, Word};
use crate::ffi::call::Call;
use crate::ffi::version::runtime_version;
use crate::memory::{Advice, Location};

/// A `cudaMemLocation`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct MemoryLocation {
    kind: u32,
    id: i32,
}

const DEVICE_KIND: u32 = 1;
const HOST_KIND: u32 = 2;

impl MemoryLocation {
    pub(super) fn of_device(device: usize) -> Self {
        Self { kind: DEVICE_KIND, id: device as i32 }
    }

    /// The argument of the calls that took a device's number before CUDA 13, and a location since.
    fn of_word(word: Word) -> Self {
        let (low, high) = (word.bits() as u32, (word.bits() >> 32) as i32);
        if runtime_version() >= 13000 { Self { kind: low, id: high } } else { Location(low.cast_signed()).into() }
    }

    /// The device that it must be.
    pub(super) fn device(self, call: &Call) -> Result<usize> {
        require(self.kind == DEVICE_KIND).and_then(|()| call.ordinal(self.id))
    }

    fn processor(self, call: &Call) -> Result<Location> {
        match self.kind {
            DEVICE_KIND => self.device(call).map(|_| Location(self.id)),
            // The host, or one of its NUMA nodes.
            HOST_KIND..=4 => Ok(Location::HOST),
            _ => Err(Code::InvalidValue.into()),
        }
    }
}

impl From<Location> for MemoryLocation {
    fn from(location: Location) -> Self {
        let kind = match location {
            Location::NOWHERE => 0,
            Location::HOST => HOST_KIND,
            _ => DEVICE_KIND,
        };
        Self { kind, id: location.0 }
    }
}

impl Call {
    fn take_advice(&mut self, address: Word, bytes: u64, advice: u32, location: MemoryLocation) -> Result {
        let advice = match advice {
            1 | 2 => Advice::ReadMostly(advice == 1),
            3 => Advice::Prefer(location.processor(self)?),
            4 => Advice::Prefer(Location::NOWHERE),
            5 | 6 => Advice::AccessedBy(location.processor(self)?, advice == 5),
            _ => return Err(Code::InvalidValue.into()),
        };
        self.context()?;
        self.advise(address.bits(), bytes, advice)
    }

    fn prefetch(&mut self, address: Word, bytes: u64, location: MemoryLocation, stream: StreamId) -> Result {
        let (stream, location) = (self.stream(stream)?, location.processor(self)?);
        self.advise(address.bits(), bytes, Advice::Prefetched(location))?;
        if self.live_frontier(stream)?.is_some() { Ok(()) } else { self.submit(stream, Command::Empty) }
    }

    fn give_range_attribute(
        &self,
        answer: Array<i32>,
        room: usize,
        attribute: u32,
        address: Word,
        bytes: u64,
    ) -> Result {
        const ACCESSED_BY: u32 = 3;
        require(room >= 4 && room.is_multiple_of(4) && (room == 4 || attribute == ACCESSED_BY))?;
        let advice = self.advice_for(address.bits(), bytes)?;
        let mut values = match attribute {
            1 => vec![advice.read_mostly.into()],
            2 | 6 => vec![advice.preferred.0],
            ACCESSED_BY => advice.accessed_by.iter().map(|location| location.0).collect(),
            4 | 8 => vec![advice.last_prefetch.0],
            5 => vec![MemoryLocation::from(advice.preferred).kind.cast_signed()],
            7 => vec![MemoryLocation::from(advice.last_prefetch).kind.cast_signed()],
            _ => return Err(Code::InvalidValue.into()),
        };
        values.resize(room / 4, Location::NOWHERE.0);
        answer.write(&values)
    }
}

entry_points! {
    fn cudaMemAdvise(call, address: Word, bytes: u64, advice: u32, location: Word) {
        call.take_advice(address, bytes, advice, MemoryLocation::of_word(location))
    }
    fn cuMemAdvise(call, address: Word, bytes: u64, advice: u32, device: Location) {
        call.take_advice(address, bytes, advice, device.into())
    }
    fn cudaMemAdvise_v2 | cuMemAdvise_v2(call, address: Word, bytes: u64, advice: u32, location: MemoryLocation) {
        call.take_advice(address, bytes, advice, location)
    }

    fn cudaMemPrefetchAsync/ptsz(
        call, address: Word, bytes: u64, location: Word, old_stream: StreamId, stream: StreamId,
    ) {
        let stream = if runtime_version() >= 13000 { stream } else { old_stream };
        call.prefetch(address, bytes, MemoryLocation::of_word(location), stream)
    }
    fn cuMemPrefetchAsync/ptsz(call, address: Word, bytes: u64, device: Location, stream: StreamId) {
        call.prefetch(address, bytes, device.into(), stream)
    }
    fn cudaMemPrefetchAsync_v2/ptsz | cuMemPrefetchAsync_v2/ptsz(
        call, address: Word, bytes: u64, location: MemoryLocation, _flags: u32, stream: StreamId,
    ) {
        call.prefetch(address, bytes, location, stream)
    }
    fn cudaMemPrefetchBatchAsync/ptsz | cuMemPrefetchBatchAsync/ptsz | cudaMemDiscardAndPrefetchBatchAsync/ptsz
        | cuMemDiscardAndPrefetchBatchAsync/ptsz(
        call, addresses: Array<Word>, sizes: Array<u64>, count: usize, locations: Array<MemoryLocation>,
        firsts: Array<usize>, location_count: usize, _flags: u64, stream: StreamId,
    ) {
        // Each location holds from the range that `firsts` gives until the next location's.
        let firsts = firsts.read(location_count)?;
        (0..count).try_for_each(|index| {
            let location = firsts.iter().rposition(|&first| first <= index).ok_or(Code::InvalidValue)?;
            let (address, bytes) = (addresses.element(index).get()?, sizes.element(index).get()?);
            call.prefetch(address, bytes, locations.element(location).get()?, stream)
        })
    }
    // What is discarded may hold anything afterwards, and so also what it held.
    fn cudaMemDiscardBatchAsync/ptsz | cuMemDiscardBatchAsync/ptsz(
        call, addresses: Array<Word>, sizes: Array<u64>, count: usize, _flags: u64, stream: StreamId,
    ) {
        call.stream(stream)?;
        let mut ranges = addresses.read(count)?.into_iter().zip(sizes.read(count)?);
        ranges.try_for_each(|(address, bytes)| call.advice_for(address.bits(), bytes).map(drop))
    }
    fn cudaStreamAttachMemAsync/ptsz | cuStreamAttachMemAsync/ptsz(
        call, stream: StreamId, address: Word, _bytes: u64, flags: u32,
    ) {
        call.stream(stream)?;
        require(matches!(flags, 1 | 2 | 4)).and(call.advice_for(address.bits(), 1).map(drop))
    }

    fn cudaMemRangeGetAttribute | cuMemRangeGetAttribute(
        call, answer: Array<i32>, room: usize, attribute: u32, address: Word, bytes: u64,
    ) {
        call.give_range_attribute(answer, room, attribute, address, bytes)
    }
    fn cudaMemRangeGetAttributes | cuMemRangeGetAttributes(
        call, answers: Array<Array<i32>>, rooms: Array<usize>, attributes: Array<u32>, count: usize, address: Word,
        bytes: u64,
    ) {
        (0..count).try_for_each(|index| {
            let (answer, room) = (answers.element(index).get()?, rooms.element(index).get()?);
            call.give_range_attribute(answer, room, attributes.element(index).get()?, address, bytes)
        })
    }
}
